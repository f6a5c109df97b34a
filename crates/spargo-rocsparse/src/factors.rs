//! The incomplete factorisations, and colouring.

use spargo::factor::Factorisation::{Cholesky, Lu};

use crate::prelude::*;

routines! {
    sdcz "csrilu0_buffer_size" | "csric0_buffer_size" (handle: Idle, m: Size, nnz: Size, descr: D, values: In,
        offsets: Ints, indices: Ints, info: I, buffer_size: Query)
        => buffer_size.workspace(descr.csr([m, m, nnz], [values, offsets, indices]).checked());
    sdcz "csrilu0_analysis" (handle: H, m: Size, nnz: Size, descr: D, values: In, offsets: Ints, indices: Ints, info: I,
        analysis: Reuse, policy: Policy, buffer: Buffer)
        => handle.analyse_factors(Lu, descr.csr([m, m, nnz], [values, offsets, indices]), &info);
    sdcz "csric0_analysis" (handle: H, m: Size, nnz: Size, descr: D, values: In, offsets: Ints, indices: Ints, info: I,
        analysis: Reuse, policy: Policy, buffer: Buffer)
        => handle.analyse_factors(Cholesky, descr.csr([m, m, nnz], [values, offsets, indices]), &info);
    sdcz "csrilu0" (handle: H, m: Size, nnz: Size, descr: D, values: Out, offsets: Ints, indices: Ints, info: I,
        policy: Policy, buffer: Buffer) => handle.factorise(Lu, descr.csr([m, m, nnz], [values, offsets, indices]), &info);
    sdcz "csric0" (handle: H, m: Size, nnz: Size, descr: D, values: Out, offsets: Ints, indices: Ints, info: I,
        policy: Policy, buffer: Buffer)
        => handle.factorise(Cholesky, descr.csr([m, m, nnz], [values, offsets, indices]), &info);

    sdcz "bsrilu0_buffer_size" | "bsric0_buffer_size" (handle: Idle, dir: Dir, mb: Size, nnzb: Size, descr: D,
        values: In, offsets: Ints, indices: Ints, block: Dim, info: I, buffer_size: Query)
        => buffer_size.workspace(descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]).checked());
    sdcz "bsrilu0_analysis" (handle: H, dir: Dir, mb: Size, nnzb: Size, descr: D, values: In, offsets: Ints,
        indices: Ints, block: Dim, info: I, analysis: Reuse, policy: Policy, buffer: Buffer)
        => handle.analyse_factors(Lu, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info);
    sdcz "bsric0_analysis" (handle: H, dir: Dir, mb: Size, nnzb: Size, descr: D, values: In, offsets: Ints,
        indices: Ints, block: Dim, info: I, analysis: Reuse, policy: Policy, buffer: Buffer)
        => handle.analyse_factors(Cholesky, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info);
    sdcz "bsrilu0" (handle: H, dir: Dir, mb: Size, nnzb: Size, descr: D, values: Out, offsets: Ints, indices: Ints,
        block: Dim, info: I, policy: Policy, buffer: Buffer)
        => handle.factorise(Lu, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info);
    sdcz "bsric0" (handle: H, dir: Dir, mb: Size, nnzb: Size, descr: D, values: Out, offsets: Ints, indices: Ints,
        block: Dim, info: I, policy: Policy, buffer: Buffer)
        => handle.factorise(Cholesky, descr.bsr(dir, block, [mb, mb, nnzb], [values, offsets, indices]), &info);

    "csrilu0_zero_pivot" | "csric0_zero_pivot" | "bsrilu0_zero_pivot" | "bsric0_zero_pivot" (handle: H, info: I,
        position: Count) => handle.factor_pivot(&info, position);
    "csrilu0_singular_pivot" | "csric0_singular_pivot" (handle: H, info: I, position: Count)
        => handle.singular_pivot(&info, position);
    "csrilu0_set_tolerance" | "csric0_set_tolerance" (handle: Idle, info: I, tolerance: Double) => {
        Cause::Value.unless(tolerance >= 0.0, "tolerance is negative")?;
        info.change(|inputs| inputs.tolerance = tolerance)
    };
    "csrilu0_get_tolerance" | "csric0_get_tolerance" (handle: Idle, info: I, tolerance: Put<Double>)
        => tolerance.set(info.inputs().tolerance);
    "csrilu0_clear" | "csric0_clear" | "bsrilu0_clear" | "bsric0_clear" (handle: Idle, info: I) => info.forget_factors();
    sdcz "csrilu0_numeric_boost" | "bsrilu0_numeric_boost" (handle: Idle, info: I, enable: Int,
        tolerance: Option<RealIn>, value: Option<Scalar>) => info.set_boost(enable != 0, tolerance, value);
    f32 "dscsrilu0_numeric_boost" | "dsbsrilu0_numeric_boost" (handle: Idle, info: I, enable: Int,
        tolerance: Option<DoubleIn>, value: Option<Scalar>) => info.set_boost(enable != 0, tolerance, value);
    c32 "dccsrilu0_numeric_boost" | "dcbsrilu0_numeric_boost" (handle: Idle, info: I, enable: Int,
        tolerance: Option<DoubleIn>, value: Option<Scalar>) => info.set_boost(enable != 0, tolerance, value);

    "csritilu0_buffer_size" (handle: Idle, alg: SweepAlg, options: Int, sweeps: Int, m: Size, nnz: Size, offsets: Ints,
        indices: Ints, base: IndexBase, data_type: DataType, buffer_size: Query)
        => buffer_size.workspace(sweeps_for(options, sweeps).and(Descr::from(base).csr([m, m, nnz], [indices, offsets, indices]).checked()));
    "csritilu0_preprocess" (handle: H, alg: SweepAlg, options: Int, sweeps: Int, m: Size, nnz: Size, offsets: Ints,
        indices: Ints, base: IndexBase, data_type: DataType, buffer_size: Bytes, buffer: Buffer) => {
        sweeps_for(options, sweeps)?;
        handle.check_diagonal(Descr::from(base).csr([m, m, nnz], [indices, offsets, indices]))
    };
    sdcz "csritilu0_compute" (handle: H, alg: SweepAlg, options: Int, sweeps: Put<Size>, tolerance: Real, m: Size,
        nnz: Size, offsets: Ints, indices: Ints, values: In, factors: Out, base: IndexBase, buffer_size: Bytes,
        buffer: Buffer) => {
        let a = Descr::from(base).csr([m, m, nnz], [values, offsets, indices]);
        sweeps.set(handle.factorise_by_sweeps(a, factors, tolerance, sweeps_for(options, sweeps.get())?)?)
    };
    sdcz "csritilu0_compute_ex" (handle: H, alg: SweepAlg, options: Int, sweeps: Put<Size>, free_sweeps: Size,
        tolerance: Real, m: Size, nnz: Size, offsets: Ints, indices: Ints, values: In, factors: Out, base: IndexBase,
        buffer_size: Bytes, buffer: Buffer) => {
        let a = Descr::from(base).csr([m, m, nnz], [values, offsets, indices]);
        sweeps.set(handle.factorise_by_sweeps(a, factors, tolerance, sweeps_for(options, sweeps.get())?)?)
    };
    sdcz "csritilu0_history" (handle: H, alg: SweepAlg, sweeps: Put<Size>, history: RealsOut, buffer_size: Bytes,
        buffer: Buffer) => sweeps.set(handle.sweep_history(history)?);

    sdcz "csrcolor" (handle: H, m: Size, nnz: Size, descr: D, values: In, offsets: Ints, indices: Ints,
        fraction: RealIn, count: Put<Size>, colors: IntsOut, order: IntsOut, info: I)
        => count.set(handle.colour(descr.csr([m, m, nnz], [values, offsets, indices]), colors, order)?);
}

fn sweeps_for(options: i32, sweeps: i32) -> Result<usize> {
    Cause::Value.unless(options.min(sweeps) >= 0, "the options or the sweeps are negative").map(|()| sweeps as usize)
}
