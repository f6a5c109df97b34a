//! The typed solves and factorisations, and colouring.

use spargo::{
    banded::Pivoting,
    factor::Factorisation::{Cholesky, Lu},
};
use spargo_capi::Systems;

use crate::prelude::*;

routines! { typed:
    sdcz "bsrsv2_bufferSize" (handle: Idle, dir: Dir, op: Trans, mb: Size, nnzb: Size, descr: D, values: Out,
        offsets: Ints, indices: Ints, block: Dim, info: I, size: IntQuery) => size.set(WORKSPACE_BYTES);
    sdcz "bsrsv2_bufferSizeExt" (handle: Idle, dir: Dir, op: Trans, mb: Size, nnzb: Size, descr: D, values: Out,
        offsets: Ints, indices: Ints, block: Dim, info: I, size: Query) => size.set(WORKSPACE_BYTES);
    sdcz "bsrsv2_analysis" (handle: H, dir: Dir, op: Trans, mb: Size, nnzb: Size, descr: D, values: In, offsets: Ints,
        indices: Ints, block: Dim, info: I, policy: Policy, buffer: AnyOut)
        => handle.analyse_solve(op, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info);
    sdcz "bsrsv2_solve" (handle: H, dir: Dir, op: Trans, mb: Size, nnzb: Size, alpha: Scalar, descr: D, values: In,
        offsets: Ints, indices: Ints, block: Dim, info: I, b: In, x: Out, policy: Policy, buffer: AnyOut)
        => handle.solve_vector(op, alpha, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info, [b, x]);
    sdcz "bsrsm2_bufferSize" (handle: Idle, dir: Dir, op_a: Trans, op_x: Trans, mb: Size, count: Size, nnzb: Size,
        descr: D, values: Out, offsets: Ints, indices: Ints, block: Dim, info: I, size: IntQuery) => size.set(WORKSPACE_BYTES);
    sdcz "bsrsm2_bufferSizeExt" (handle: Idle, dir: Dir, op_a: Trans, op_x: Trans, mb: Size, count: Size, nnzb: Size,
        descr: D, values: Out, offsets: Ints, indices: Ints, block: Dim, info: I, size: Query) => size.set(WORKSPACE_BYTES);
    sdcz "bsrsm2_analysis" (handle: H, dir: Dir, op_a: Trans, op_x: Trans, mb: Size, count: Size, nnzb: Size, descr: D,
        values: In, offsets: Ints, indices: Ints, block: Dim, info: I, policy: Policy, buffer: AnyOut)
        => handle.analyse_solve(op_a, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info);
    sdcz "bsrsm2_solve" (handle: H, dir: Dir, op_a: Trans, op_x: Trans, mb: Size, count: Size, nnzb: Size, alpha: Scalar,
        descr: D, values: In, offsets: Ints, indices: Ints, block: Dim, info: I, b: In, ldb: Size, x: Out, ldx: Size,
        policy: Policy, buffer: AnyOut) => {
        let a = descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]);
        handle.solve_columns([op_a, op_x], alpha, a, &info, count, [(b, ldb), (x, ldx)])
    };
    "Xbsrsv2_zeroPivot" | "Xbsrsm2_zeroPivot" (handle: H, info: I, position: Count) => handle.solve_pivot(&info, position);

    sdcz "csrilu02_bufferSize" | "csric02_bufferSize" (handle: Idle, m: Size, nnz: Size, descr: D, values: Out,
        offsets: Ints, indices: Ints, info: I, size: IntQuery) => size.set(WORKSPACE_BYTES);
    sdcz "csrilu02_bufferSizeExt" | "csric02_bufferSizeExt" (handle: Idle, m: Size, nnz: Size, descr: D, values: Out,
        offsets: Ints, indices: Ints, info: I, size: Query) => size.set(WORKSPACE_BYTES);
    sdcz "csrilu02_analysis" (handle: H, m: Size, nnz: Size, descr: D, values: In, offsets: Ints, indices: Ints, info: I,
        policy: Policy, buffer: AnyOut) => handle.analyse_factors(Lu, descr.csr([m, m, nnz], [values, offsets, indices]), &info);
    sdcz "csric02_analysis" (handle: H, m: Size, nnz: Size, descr: D, values: In, offsets: Ints, indices: Ints, info: I,
        policy: Policy, buffer: AnyOut)
        => handle.analyse_factors(Cholesky, descr.csr([m, m, nnz], [values, offsets, indices]), &info);
    sdcz "csrilu02" (handle: H, m: Size, nnz: Size, descr: D, values: Out, offsets: Ints, indices: Ints, info: I,
        policy: Policy, buffer: AnyOut) => handle.factorise(Lu, descr.csr([m, m, nnz], [values, offsets, indices]), &info);
    sdcz "csric02" (handle: H, m: Size, nnz: Size, descr: D, values: Out, offsets: Ints, indices: Ints, info: I,
        policy: Policy, buffer: AnyOut) => handle.factorise(Cholesky, descr.csr([m, m, nnz], [values, offsets, indices]), &info);
    sdcz "bsrilu02_bufferSize" | "bsric02_bufferSize" (handle: Idle, dir: Dir, mb: Size, nnzb: Size, descr: D,
        values: Out, offsets: Ints, indices: Ints, block: Dim, info: I, size: IntQuery) => size.set(WORKSPACE_BYTES);
    sdcz "bsrilu02_bufferSizeExt" | "bsric02_bufferSizeExt" (handle: Idle, dir: Dir, mb: Size, nnzb: Size, descr: D,
        values: Out, offsets: Ints, indices: Ints, block: Dim, info: I, size: Query) => size.set(WORKSPACE_BYTES);
    sdcz "bsrilu02_analysis" (handle: H, dir: Dir, mb: Size, nnzb: Size, descr: D, values: Out, offsets: Ints,
        indices: Ints, block: Dim, info: I, policy: Policy, buffer: AnyOut)
        => handle.analyse_factors(Lu, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info);
    sdcz "bsric02_analysis" (handle: H, dir: Dir, mb: Size, nnzb: Size, descr: D, values: In, offsets: Ints,
        indices: Ints, block: Dim, info: I, policy: Policy, buffer: AnyOut)
        => handle.analyse_factors(Cholesky, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info);
    sdcz "bsrilu02" (handle: H, dir: Dir, mb: Size, nnzb: Size, descr: D, values: Out, offsets: Ints, indices: Ints,
        block: Dim, info: I, policy: Policy, buffer: AnyOut)
        => handle.factorise(Lu, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info);
    sdcz "bsric02" (handle: H, dir: Dir, mb: Size, nnzb: Size, descr: D, values: Out, offsets: Ints, indices: Ints,
        block: Dim, info: I, policy: Policy, buffer: AnyOut)
        => handle.factorise(Cholesky, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info);
    "Xcsrilu02_zeroPivot" | "Xcsric02_zeroPivot" | "Xbsrilu02_zeroPivot" | "Xbsric02_zeroPivot" (handle: H, info: I,
        position: Count) => handle.factor_pivot(&info, position);
    sdcz "csrilu02_numericBoost" | "bsrilu02_numericBoost" (handle: Idle, info: I, enable: Int,
        tolerance: Option<DoubleIn>, value: Option<ScalarOut>) => info.set_boost(enable != 0, tolerance, value);

    sdcz "gtsv2_bufferSizeExt" | "gtsv2_nopivot_bufferSizeExt" (handle: Idle, m: Size, n: Size, dl: In, d: In, du: In,
        b: In, ldb: Size, size: Query) => size.set(WORKSPACE_BYTES);
    sdcz "gtsv2" (handle: H, m: Size, n: Size, dl: In, d: In, du: In, b: Out, ldb: Size, buffer: AnyOut)
        => handle.solve_banded(Pivoting::Partial, Systems::Shared(ldb), (m, n), &[dl, d, du, b]);
    sdcz "gtsv2_nopivot" (handle: H, m: Size, n: Size, dl: In, d: In, du: In, b: Out, ldb: Size, buffer: AnyOut)
        => handle.solve_banded(Pivoting::None, Systems::Shared(ldb), (m, n), &[dl, d, du, b]);
    sdcz "gtsv2StridedBatch_bufferSizeExt" (handle: Idle, m: Size, dl: In, d: In, du: In, x: In, count: Size,
        stride: Size, size: Query) => size.set(WORKSPACE_BYTES);
    sdcz "gtsv2StridedBatch" (handle: H, m: Size, dl: In, d: In, du: In, x: Out, count: Size, stride: Size,
        buffer: AnyOut) => handle.solve_banded(Pivoting::None, Systems::Strided(stride), (m, count), &[dl, d, du, x]);
    sdcz "gtsvInterleavedBatch_bufferSizeExt" (handle: Idle, alg: Size, m: Size, dl: In, d: In, du: In, x: In,
        count: Size, size: Query) => size.set(WORKSPACE_BYTES);
    sdcz "gtsvInterleavedBatch" (handle: H, alg: Size, m: Size, dl: Out, d: Out, du: Out, x: Out, count: Size,
        buffer: AnyOut) => {
        let pivoting = if alg == 0 { Pivoting::None } else { Pivoting::Partial };
        handle.solve_banded(pivoting, Systems::Interleaved(count), (m, count), &[dl, d, du, x])
    };
    sdcz "gpsvInterleavedBatch_bufferSizeExt" (handle: Idle, alg: Size, m: Size, ds: In, dl: In, d: In, du: In, dw: In,
        x: In, count: Size, size: Query) => size.set(WORKSPACE_BYTES);
    sdcz "gpsvInterleavedBatch" (handle: H, alg: Size, m: Size, ds: Out, dl: Out, d: Out, du: Out, dw: Out, x: Out,
        count: Size, buffer: AnyOut)
        => handle.solve_banded(Pivoting::Partial, Systems::Interleaved(count), (m, count), &[ds, dl, d, du, dw, x]);

    sdcz "csrcolor" (handle: H, m: Size, nnz: Size, descr: D, values: In, offsets: Ints, indices: Ints, fraction: RealIn,
        count: Put<Size>, colors: IntsOut, order: IntsOut, info: I)
        => count.set(handle.colour(descr.csr([m, m, nnz], [values, offsets, indices]), colors, order)?);
}
