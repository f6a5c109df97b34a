//! The generic routines with dense operands.

use crate::prelude::*;

routines! {
    "Axpby" (handle: H, alpha: AnyScalar, x: Get<SpVec>, beta: AnyScalar, y: Mut<DnVec>) => {
        let dtype = y.get().values.dtype.accumulator();
        handle.axpby(alpha.of(dtype), Some(beta.of(dtype)), (x.get(), y.get()))
    };
    "Gather" (handle: H, y: Get<DnVec>, x: Mut<SpVec>) => handle.gather_vector((x.get(), y.get()));
    "Scatter" (handle: H, x: Get<SpVec>, y: Mut<DnVec>) => handle.scatter((x.get(), y.get()));
    "Rot" (handle: H, c: AnyScalar, s: AnyScalar, x: Mut<SpVec>, y: Mut<DnVec>)
        => handle.rotate([c, s].map(|scalar| scalar.of(y.get().values.dtype.accumulator())), (x.get(), y.get()));
    "SpVV_bufferSize" (handle: Idle, op: Trans, x: Get<SpVec>, y: Get<DnVec>, result: Any, compute: DataType,
        size: Query) => size.set(WORKSPACE_BYTES);
    "SpVV" (handle: H, op: Trans, x: Get<SpVec>, y: Get<DnVec>, result: AnyScalarOut, compute: DataType, buffer: AnyOut)
        => handle.dot(op, (x.get(), y.get()), result.of(compute));

    "SpMV_bufferSize" (handle: Idle, op: Trans, alpha: AnyScalar, a: Get<SpMat>, x: Get<DnVec>, beta: AnyScalar,
        y: Mut<DnVec>, compute: DataType, alg: SpmvAlg, size: Query)
        => size.workspace(a.get().check_product([op, Op::None], [x.get(), y.get()]));
    "SpMV_preprocess" (handle: H, op: Trans, alpha: AnyScalar, a: Get<SpMat>, x: Get<DnVec>, beta: AnyScalar,
        y: Mut<DnVec>, compute: DataType, alg: SpmvAlg, buffer: AnyOut) => handle.analyse_spmv(op, a.get(), (&a.info, buffer));
    "SpMV" (handle: H, op: Trans, alpha: AnyScalar, a: Get<SpMat>, x: Get<DnVec>, beta: AnyScalar, y: Mut<DnVec>,
        compute: DataType, alg: SpmvAlg, buffer: AnyOut)
        => handle.spmv(op, [alpha.of(compute), beta.of(compute)], a.get(), Some((&a.info, buffer)), [x.get(), y.get()]);

    "SpMM_bufferSize" (handle: Idle, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<SpMat>, b: Get<DnMat>,
        beta: AnyScalar, c: Mut<DnMat>, compute: DataType, alg: SpmmAlg, size: Query)
        => size.workspace(a.get().check_product([op_a, op_b], [b.get(), c.get()]));
    "SpMM_preprocess" (handle: H, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<SpMat>, b: Get<DnMat>,
        beta: AnyScalar, c: Mut<DnMat>, compute: DataType, alg: SpmmAlg, buffer: AnyOut)
        => handle.analyse_spmm(op_a, a.get(), (&a.info, buffer));
    "SpMM" (handle: H, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<SpMat>, b: Get<DnMat>, beta: AnyScalar,
        c: Mut<DnMat>, compute: DataType, alg: SpmmAlg, buffer: AnyOut) => {
        let scalars = [alpha.of(compute), beta.of(compute)];
        handle.spmm([op_a, op_b], scalars, a.get(), Some((&a.info, buffer)), [b.get(), c.get()])
    };

    "SDDMM_bufferSize" (handle: Idle, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<DnMat>, b: Get<DnMat>,
        beta: AnyScalar, c: Mut<SpMat>, compute: DataType, alg: SddmmAlg, size: Query) => size.set(WORKSPACE_BYTES);
    "SDDMM_preprocess" (handle: Idle, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<DnMat>, b: Get<DnMat>,
        beta: AnyScalar, c: Mut<SpMat>, compute: DataType, alg: SddmmAlg, buffer: AnyOut) => Ok(());
    "SDDMM" (handle: H, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<DnMat>, b: Get<DnMat>, beta: AnyScalar,
        c: Mut<SpMat>, compute: DataType, alg: SddmmAlg, buffer: AnyOut)
        => handle.sddmm([op_a, op_b], [alpha.of(compute), beta.of(compute)], [a.get(), b.get()], c.get());

    // Until the solve, a program may leave out its dense operands.
    "SpSV_bufferSize" (handle: Idle, op: Trans, alpha: Any, a: Get<SpMat>, x: Option<Get<DnVec>>, y: Option<Mut<DnVec>>,
        compute: DataType, alg: SpsvAlg, descr: I, size: Query) => size.set(WORKSPACE_BYTES);
    "SpSV_analysis" (handle: H, op: Trans, alpha: Any, a: Get<SpMat>, x: Option<Get<DnVec>>, y: Option<Mut<DnVec>>,
        compute: DataType, alg: SpsvAlg, descr: I, buffer: AnyOut) => handle.analyse_solve(op, a.get(), &descr);
    "SpSV_solve" (handle: H, op: Trans, alpha: AnyScalar, a: Get<SpMat>, x: Get<DnVec>, y: Mut<DnVec>, compute: DataType,
        alg: SpsvAlg, descr: I) => handle.solve([op, Op::None], alpha.of(compute), a.get(), &descr, [x.get(), y.get()]);
    "SpSV_updateMatrix" (handle: H, descr: I, values: AnyScalarOut, part: SpsvUpdate) => handle.update_solve(&descr, values, part);
    "SpSM_bufferSize" (handle: Idle, op_a: Trans, op_b: Trans, alpha: Any, a: Get<SpMat>, b: Get<DnMat>, c: Mut<DnMat>,
        compute: DataType, alg: SpsmAlg, descr: I, size: Query) => size.set(WORKSPACE_BYTES);
    "SpSM_analysis" (handle: H, op_a: Trans, op_b: Trans, alpha: Any, a: Get<SpMat>, b: Get<DnMat>, c: Mut<DnMat>,
        compute: DataType, alg: SpsmAlg, descr: I, buffer: AnyOut) => handle.analyse_solve(op_a, a.get(), &descr);
    "SpSM_solve" (handle: H, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<SpMat>, b: Get<DnMat>, c: Mut<DnMat>,
        compute: DataType, alg: SpsmAlg, descr: I)
        => handle.solve([op_a, op_b], alpha.of(compute), a.get(), &descr, [b.get(), c.get()]);
    "SpSM_updateMatrix" (handle: H, descr: I, values: AnyScalarOut, part: SpsmUpdate) => handle.update_solve(&descr, values, part);

    "SparseToDense_bufferSize" (handle: Idle, a: Get<SpMat>, b: Mut<DnMat>, alg: ToDenseAlg, size: Query)
        => size.set(WORKSPACE_BYTES);
    "SparseToDense" (handle: H, a: Get<SpMat>, b: Mut<DnMat>, alg: ToDenseAlg, buffer: AnyOut)
        => handle.write_dense(a.get(), b.get());
    "DenseToSparse_bufferSize" (handle: Idle, a: Get<DnMat>, b: Mut<SpMat>, alg: ToSparseAlg, size: Query)
        => size.set(WORKSPACE_BYTES);
    "DenseToSparse_analysis" (handle: H, a: Get<DnMat>, b: Mut<SpMat>, alg: ToSparseAlg, buffer: AnyOut)
        => b.set_count(handle.count_nonzero(a.get())?);
    "DenseToSparse_convert" (handle: H, a: Get<DnMat>, b: Mut<SpMat>, alg: ToSparseAlg, buffer: AnyOut)
        => handle.write_nonzero(a.get(), b.get());
}
