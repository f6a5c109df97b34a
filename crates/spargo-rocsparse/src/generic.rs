//! The generic routines that take all their settings as arguments.

use spargo_capi::{Address, Job, Stage, WORKSPACE_BYTES};

use crate::{prelude::*, solves::report_exact};

/// Answers the stage that asks for the size of the workspace.
fn sized(size: Option<Query>) -> Result {
    size.map_or_else(|| Cause::Pointer.fail("buffer_size is null"), |size| size.set(WORKSPACE_BYTES))
}

routines! {
    "axpby" (handle: H, alpha: AnyScalar, x: Get<SpVec>, beta: AnyScalar, y: Mut<DnVec>) => {
        let dtype = y.get().values.dtype.accumulator();
        handle.axpby(alpha.of(dtype), Some(beta.of(dtype)), (x.get(), y.get()))
    };
    "gather" (handle: H, y: Get<DnVec>, x: Mut<SpVec>) => handle.gather_vector((x.get(), y.get()));
    "scatter" (handle: H, x: Get<SpVec>, y: Mut<DnVec>) => handle.scatter((x.get(), y.get()));
    "rot" (handle: H, c: AnyScalar, s: AnyScalar, x: Mut<SpVec>, y: Mut<DnVec>)
        => handle.rotate([c, s].map(|scalar| scalar.of(y.get().values.dtype)), (x.get(), y.get()));
    "spvv" (handle: H, op: Trans, x: Get<SpVec>, y: Get<DnVec>, result: AnyScalarOut, compute: DataType,
        buffer_size: Option<Query>, buffer: AnyOut)
        => if buffer.is_null() { sized(buffer_size) } else { handle.dot(op, (x.get(), y.get()), result.of(compute)) };

    "spmv" (handle: H, op: Trans, alpha: AnyScalar, a: Get<SpMat>, x: Get<DnVec>, beta: AnyScalar, y: Mut<DnVec>,
        compute: DataType, alg: SpmvAlg, stage: SpmvStage, buffer_size: Option<Query>, buffer: AnyOut) => {
        let plans = (&a.info, Address::NULL);
        match stage {
            Step::Size => sized(buffer_size),
            Step::Analyse if alg => handle.analyse_spmv(op, a.get(), plans),
            Step::Analyse => a.info.forget_analyses(),
            _ => handle.spmv(op, [alpha.of(compute), beta.of(compute)], a.get(), Some(plans), [x.get(), y.get()]),
        }
    };
    "spmm" (handle: H, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<SpMat>, b: Get<DnMat>, beta: AnyScalar,
        c: Mut<DnMat>, compute: DataType, alg: SpmmAlg, stage: SpmmStage, buffer_size: Option<Query>, buffer: AnyOut) => {
        let (plans, scalars) = ((&a.info, Address::NULL), [alpha.of(compute), beta.of(compute)]);
        match stage {
            Step::Size => sized(buffer_size),
            Step::Analyse => handle.analyse_spmm(op_a, a.get(), plans),
            _ => handle.spmm([op_a, op_b], scalars, a.get(), Some(plans), [b.get(), c.get()]),
        }
    };
    "sddmm_buffer_size" (handle: Idle, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<DnMat>, b: Get<DnMat>,
        beta: AnyScalar, c: Mut<SpMat>, compute: DataType, alg: SddmmAlg, buffer_size: Query)
        => buffer_size.set(WORKSPACE_BYTES);
    "sddmm_preprocess" (handle: Idle, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<DnMat>, b: Get<DnMat>,
        beta: AnyScalar, c: Mut<SpMat>, compute: DataType, alg: SddmmAlg, buffer: AnyOut) => Ok(());
    "sddmm" (handle: H, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<DnMat>, b: Get<DnMat>, beta: AnyScalar,
        c: Mut<SpMat>, compute: DataType, alg: SddmmAlg, buffer: AnyOut)
        => handle.sddmm([op_a, op_b], [alpha.of(compute), beta.of(compute)], [a.get(), b.get()], c.get());

    "spsv" (handle: H, op: Trans, alpha: AnyScalar, a: Get<SpMat>, x: Get<DnVec>, y: Mut<DnVec>, compute: DataType,
        alg: SpsvAlg, stage: SpsvStage, buffer_size: Option<Query>, buffer: AnyOut) => match stage {
        Step::Size => sized(buffer_size),
        Step::Analyse => handle.analyse_solve(op, a.get(), &a.info),
        _ => handle.solve([op, Op::None], alpha.of(compute), a.get(), &a.info, [x.get(), y.get()]),
    };
    "spsm" (handle: H, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<SpMat>, b: Get<DnMat>, c: Mut<DnMat>,
        compute: DataType, alg: SpsmAlg, stage: SpsmStage, buffer_size: Option<Query>, buffer: AnyOut) => match stage {
        Step::Size => sized(buffer_size),
        Step::Analyse => handle.analyse_solve(op_a, a.get(), &a.info),
        _ => handle.solve([op_a, op_b], alpha.of(compute), a.get(), &a.info, [b.get(), c.get()]),
    };
    "spitsv" (handle: H, sweeps: Put<Size>, tolerance: Any, history: AnyOut, op: Trans, alpha: AnyScalar, a: Mut<SpMat>,
        x: Mut<DnVec>, y: Mut<DnVec>, compute: DataType, alg: SpitsvAlg, stage: SpitsvStage, buffer_size: Option<Query>,
        buffer: AnyOut) => match stage {
        Step::Size => sized(buffer_size),
        Step::Analyse => handle.analyse_solve(op, a.get(), &a.info),
        _ => {
            handle.solve([op, Op::None], alpha.of(compute), a.get(), &a.info, [x.get(), y.get()])?;
            report_exact(sweeps, (!history.is_null()).then_some(history.of(compute.real())))
        }
    };

    "spgemm" (handle: H, op_a: Trans, op_b: Trans, alpha: Option<AnyScalar>, a: Get<SpMat>, b: Get<SpMat>,
        beta: Option<AnyScalar>, d: Get<SpMat>, c: Mut<SpMat>, compute: DataType, alg: SpgemmAlg, stage: SpgemmStage,
        buffer_size: Option<Query>, buffer: AnyOut) => {
        let job = Job::of_terms(alpha.map(|_| [(op_a, a.get()), (op_b, b.get())]), beta.map(|_| d.get()))?;
        let scalars = [alpha, beta].map(|scalar| scalar.map(|scalar| scalar.of(compute)));
        let mut take = |stage| handle.pair(stage, job, scalars, c.get(), Some(&c.info));
        match stage {
            Step::Size => sized(buffer_size),
            Step::Analyse => c.set_count(take(Stage::Count)?),
            Step::Symbolic => take(Stage::Write(Arrays::PATTERN)).map(drop),
            Step::Numeric => take(Stage::Write(Arrays::VALUES)).map(drop),
            _ => take(Stage::Finish(Arrays::ALL)).map(drop),
        }
    };

    "sparse_to_dense" (handle: H, a: Get<SpMat>, b: Mut<DnMat>, alg: ToDenseAlg, buffer_size: Option<Query>,
        buffer: AnyOut) => if buffer.is_null() { sized(buffer_size) } else { handle.write_dense(a.get(), b.get()) };
    "dense_to_sparse" (handle: H, a: Get<DnMat>, b: Mut<SpMat>, alg: ToSparseAlg, buffer_size: Option<Query>,
        buffer: AnyOut) => match (buffer.is_null(), &buffer_size) {
        (true, _) => sized(buffer_size),
        (false, None) => b.set_count(handle.count_nonzero(a.get())?),
        (false, Some(_)) => handle.write_nonzero(a.get(), b.get()),
    };
    "check_spmat" (handle: H, a: Get<SpMat>, status: Put<DataStatus>, stage: CheckStage, buffer_size: Option<Query>,
        buffer: AnyOut) => if stage == Step::Size { sized(buffer_size) } else { status.set(handle.inspect(a.get())?) };
}
