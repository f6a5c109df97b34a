//! The typed triangular solves.

use crate::prelude::*;

/// The iterative solves substitute, which is exact. They report that as one sweep, whose change is zero.
pub fn report_exact(sweeps: Put<Size>, history: Option<Data>) -> Result {
    let count = sweeps.get().clamp(0, 1) as usize;
    history.map_or(Ok(()), |history| history.write((0..count).map(|_| 0.into()))).and(sweeps.set(count))
}

routines! {
    sdcz "csrsv_buffer_size" | "csritsv_buffer_size" (handle: Idle, op: Trans, m: Size, nnz: Size, descr: D, values: In,
        offsets: Ints, indices: Ints, info: I, buffer_size: Query)
        => buffer_size.workspace(descr.csr([m, m, nnz], [values, offsets, indices]).checked());
    sdcz "csrsv_analysis" | "csritsv_analysis" (handle: H, op: Trans, m: Size, nnz: Size, descr: D, values: In,
        offsets: Ints, indices: Ints, info: I, analysis: Reuse, policy: Policy, buffer: Buffer)
        => handle.analyse_solve(op, descr.csr([m, m, nnz], [values, offsets, indices]), &info);
    sdcz "csrsv_solve" (handle: H, op: Trans, m: Size, nnz: Size, alpha: Scalar, descr: D, values: In, offsets: Ints,
        indices: Ints, info: I, x: In, y: Out, policy: Policy, buffer: Buffer)
        => handle.solve_vector(op, alpha, descr.csr([m, m, nnz], [values, offsets, indices]), &info, [x, y]);
    sdcz "csritsv_solve" (handle: H, sweeps: Put<Size>, tolerance: Option<RealIn>, history: Option<RealsOut>, op: Trans,
        m: Size, nnz: Size, alpha: Scalar, descr: D, values: In, offsets: Ints, indices: Ints, info: I, x: In, y: Out,
        policy: Policy, buffer: Buffer) => {
        handle.solve_vector(op, alpha, descr.csr([m, m, nnz], [values, offsets, indices]), &info, [x, y])?;
        report_exact(sweeps, history)
    };
    sdcz "csritsv_solve_ex" (handle: H, sweeps: Put<Size>, free_sweeps: Size, tolerance: Option<RealIn>,
        history: Option<RealsOut>, op: Trans, m: Size, nnz: Size, alpha: Scalar, descr: D, values: In, offsets: Ints,
        indices: Ints, info: I, x: In, y: Out, policy: Policy, buffer: Buffer) => {
        handle.solve_vector(op, alpha, descr.csr([m, m, nnz], [values, offsets, indices]), &info, [x, y])?;
        report_exact(sweeps, history)
    };
    "csrsv_zero_pivot" | "csritsv_zero_pivot" (handle: H, descr: Option<Get<MatDescr>>, info: I, position: Count)
        => handle.solve_pivot(&info, position);
    "csrsv_clear" | "csritsv_clear" (handle: Idle, descr: Get<MatDescr>, info: I) => info.forget_solves();

    sdcz "bsrsv_buffer_size" (handle: Idle, dir: Dir, op: Trans, mb: Size, nnzb: Size, descr: D, values: In,
        offsets: Ints, indices: Ints, block: Dim, info: I, buffer_size: Query)
        => buffer_size.workspace(descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]).checked());
    sdcz "bsrsv_analysis" (handle: H, dir: Dir, op: Trans, mb: Size, nnzb: Size, descr: D, values: In, offsets: Ints,
        indices: Ints, block: Dim, info: I, analysis: Reuse, policy: Policy, buffer: Buffer)
        => handle.analyse_solve(op, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info);
    sdcz "bsrsv_solve" (handle: H, dir: Dir, op: Trans, mb: Size, nnzb: Size, alpha: Scalar, descr: D, values: In,
        offsets: Ints, indices: Ints, block: Dim, info: I, x: In, y: Out, policy: Policy, buffer: Buffer)
        => handle.solve_vector(op, alpha, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info, [x, y]);

    sdcz "csrsm_buffer_size" (handle: Idle, op_a: Trans, op_b: Trans, m: Size, count: Size, nnz: Size, alpha: Scalar,
        descr: D, values: In, offsets: Ints, indices: Ints, b: In, ldb: Size, info: I, policy: Policy, buffer_size: Query)
        => buffer_size.workspace(Dense::by_columns(op_b, (m, count), ldb, b).and(descr.csr([m, m, nnz], [values, offsets, indices]).checked()));
    sdcz "csrsm_analysis" (handle: H, op_a: Trans, op_b: Trans, m: Size, count: Size, nnz: Size, alpha: Scalar,
        descr: D, values: In, offsets: Ints, indices: Ints, b: In, ldb: Size, info: I, analysis: Reuse, policy: Policy,
        buffer: Buffer) => {
        Dense::by_columns(op_b, (m, count), ldb, b)?;
        handle.analyse_solve(op_a, descr.csr([m, m, nnz], [values, offsets, indices]), &info)
    };
    sdcz "csrsm_solve" (handle: H, op_a: Trans, op_b: Trans, m: Size, count: Size, nnz: Size, alpha: Scalar, descr: D,
        values: In, offsets: Ints, indices: Ints, b: Out, ldb: Size, info: I, policy: Policy, buffer: Buffer) => {
        let a = descr.csr([m, m, nnz], [values, offsets, indices]);
        handle.solve_columns([op_a, op_b], alpha, a, &info, count, [(b, ldb); 2])
    };

    sdcz "bsrsm_buffer_size" (handle: Idle, dir: Dir, op_a: Trans, op_x: Trans, mb: Size, count: Size, nnzb: Size,
        descr: D, values: In, offsets: Ints, indices: Ints, block: Dim, info: I, buffer_size: Query)
        => buffer_size.workspace(descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]).checked());
    sdcz "bsrsm_analysis" (handle: H, dir: Dir, op_a: Trans, op_x: Trans, mb: Size, count: Size, nnzb: Size, descr: D,
        values: In, offsets: Ints, indices: Ints, block: Dim, info: I, analysis: Reuse, policy: Policy, buffer: Buffer)
        => handle.analyse_solve(op_a, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info);
    sdcz "bsrsm_solve" (handle: H, dir: Dir, op_a: Trans, op_x: Trans, mb: Size, count: Size, nnzb: Size, alpha: Scalar,
        descr: D, values: In, offsets: Ints, indices: Ints, block: Dim, info: I, b: In, ldb: Size, x: Out, ldx: Size,
        policy: Policy, buffer: Buffer) => {
        let a = descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]);
        handle.solve_columns([op_a, op_x], alpha, a, &info, count, [(b, ldb), (x, ldx)])
    };
    "bsrsv_zero_pivot" | "csrsm_zero_pivot" | "bsrsm_zero_pivot" (handle: H, info: I, position: Count)
        => handle.solve_pivot(&info, position);
    "bsrsv_clear" | "csrsm_clear" | "bsrsm_clear" (handle: Idle, info: I) => info.forget_solves();
}
