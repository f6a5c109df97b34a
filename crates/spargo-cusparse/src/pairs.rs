//! The generic sums and products of two sparse matrices.

use spargo_capi::{Address, Job, Stage, Work};

use crate::prelude::*;

/// `α·op(A)·op(B) + β·C`. A `C` that is read has the product's own pattern, or none yet.
fn product(handle: &Work, factors: [(Op, Sparse); 2], beta: Data, c: Sparse) -> Result<Job> {
    let has_addend = c.nnz > 0 && !c.values.address.is_null() && handle.number(beta)? != 0.into();
    Ok(Job::Product(factors, has_addend.then_some(c)))
}

/// Answers a call whose null buffer asks for its size, and says whether it was one.
fn is_query(size: &Query, buffer: Address) -> Result<bool> {
    if buffer.is_null() { size.set(WORKSPACE_BYTES).map(|()| true) } else { Ok(false) }
}

routines! {
    "SpGEMM_workEstimation" (handle: Idle, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<SpMat>, b: Get<SpMat>,
        beta: AnyScalar, c: Mut<SpMat>, compute: DataType, alg: SpgemmAlg, descr: I, size: Query, buffer: AnyOut)
        => is_query(&size, buffer).map(drop);
    "SpGEMM_estimateMemory" (handle: Idle, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<SpMat>, b: Get<SpMat>,
        beta: AnyScalar, c: Mut<SpMat>, compute: DataType, alg: SpgemmAlg, descr: I, fraction: Float, size: Query,
        buffer: AnyOut, next_size: Option<Query>)
        => is_query(&size, buffer).and(next_size.map_or(Ok(()), |size| size.set(WORKSPACE_BYTES)));
    "SpGEMM_compute" (handle: H, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<SpMat>, b: Get<SpMat>,
        beta: AnyScalar, c: Mut<SpMat>, compute: DataType, alg: SpgemmAlg, descr: I, size: Query, buffer: AnyOut) => {
        if is_query(&size, buffer)? {
            return Ok(());
        }
        let (factors, scalars) = ([(op_a, a.get()), (op_b, b.get())], [Some(alpha.of(compute)), Some(beta.of(compute))]);
        let job = product(&handle, factors, beta.of(compute), c.get())?;
        c.set_count(handle.pair(Stage::Hold, job, scalars, c.get(), Some(&descr))?)
    };
    "SpGEMM_copy" (handle: H, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<SpMat>, b: Get<SpMat>, beta: AnyScalar,
        c: Mut<SpMat>, compute: DataType, alg: SpgemmAlg, descr: I) => handle.deliver_held(c.get(), &descr);

    "SpGEMMreuse_workEstimation" (handle: Idle, op_a: Trans, op_b: Trans, a: Get<SpMat>, b: Get<SpMat>, c: Mut<SpMat>,
        alg: SpgemmAlg, descr: I, size: Query, buffer: AnyOut) => is_query(&size, buffer).map(drop);
    "SpGEMMreuse_nnz" (handle: H, op_a: Trans, op_b: Trans, a: Get<SpMat>, b: Get<SpMat>, c: Mut<SpMat>, alg: SpgemmAlg,
        descr: I, size2: Query, buffer2: AnyOut, size3: Query, buffer3: AnyOut, size4: Query, buffer4: AnyOut) => {
        if is_query(&size2, buffer2)? & is_query(&size3, buffer3)? & is_query(&size4, buffer4)? {
            return Ok(());
        }
        let (job, shape) = (Job::Product([(op_a, a.get()), (op_b, b.get())], None), Sparse { major: Data::NONE, ..c.get() });
        c.set_count(handle.pair(Stage::Count, job, [None; 2], shape, Some(&descr))?)
    };
    "SpGEMMreuse_copy" (handle: H, op_a: Trans, op_b: Trans, a: Get<SpMat>, b: Get<SpMat>, c: Mut<SpMat>, alg: SpgemmAlg,
        descr: I, size: Query, buffer: AnyOut) => {
        if is_query(&size, buffer)? {
            return Ok(());
        }
        let job = Job::Product([(op_a, a.get()), (op_b, b.get())], None);
        handle.pair(Stage::Write(Arrays::PATTERN), job, [None; 2], c.get(), Some(&descr)).map(drop)
    };
    "SpGEMMreuse_compute" (handle: H, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Get<SpMat>, b: Get<SpMat>,
        beta: AnyScalar, c: Mut<SpMat>, compute: DataType, alg: SpgemmAlg, descr: I) => {
        let (factors, scalars) = ([(op_a, a.get()), (op_b, b.get())], [Some(alpha.of(compute)), Some(beta.of(compute))]);
        let job = product(&handle, factors, beta.of(compute), c.get())?;
        handle.pair(Stage::Write(Arrays::VALUES), job, scalars, c.get(), Some(&descr)).map(drop)
    };

    "SpGEAM_bufferSize" (handle: Idle, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Mut<SpMat>, beta: AnyScalar,
        b: Mut<SpMat>, c: Mut<SpMat>, compute: DataType, alg: SpgeamAlg, descr: I, size: Query) => size.set(WORKSPACE_BYTES);
    "SpGEAM_nnz" (handle: H, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Mut<SpMat>, beta: AnyScalar, b: Mut<SpMat>,
        c: Mut<SpMat>, compute: DataType, alg: SpgeamAlg, descr: I, buffer: AnyOut)
        => c.set_count(handle.pair(Stage::Count, Job::Sum([(op_a, a.get()), (op_b, b.get())]), [None; 2], c.get(), Some(&descr))?);
    "SpGEAM" (handle: H, op_a: Trans, op_b: Trans, alpha: AnyScalar, a: Mut<SpMat>, beta: AnyScalar, b: Mut<SpMat>,
        c: Mut<SpMat>, compute: DataType, alg: SpgeamAlg, descr: I, buffer: AnyOut) => {
        let (job, scalars) = (Job::Sum([(op_a, a.get()), (op_b, b.get())]), [Some(alpha.of(compute)), Some(beta.of(compute))]);
        handle.pair(Stage::Write(Arrays::ALL), job, scalars, c.get(), Some(&descr)).map(drop)
    };
}
