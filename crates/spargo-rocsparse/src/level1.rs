//! The typed routines on sparse vectors.

use spargo::Base;
use spargo_capi::Work;

use crate::prelude::*;

fn vectors(handle: &Work, nnz: usize, base: Base, [values, indices, y]: [Data; 3]) -> Result<(Sparse, Dense)> {
    handle.measured(Descr::from(base).vector(UNKNOWN, nnz, [values, indices]), y)
}

fn dot(handle: &mut Work, op: Op, nnz: usize, base: Base, arrays: [Data; 3], result: Data) -> Result {
    let vectors = vectors(handle, nnz, base, arrays)?;
    handle.dot(op, vectors, result)
}

routines! {
    sdcz "axpyi" (handle: H, nnz: Size, alpha: Scalar, values: In, indices: Ints, y: Out, base: IndexBase)
        => handle.axpby(alpha, None, vectors(&handle, nnz, base, [values, indices, y])?);
    sdcz "doti" (handle: H, nnz: Size, values: In, indices: Ints, y: In, result: ScalarOut, base: IndexBase)
        => dot(&mut handle, Op::None, nnz, base, [values, indices, y], result);
    cz "dotci" (handle: H, nnz: Size, values: In, indices: Ints, y: In, result: ScalarOut, base: IndexBase)
        => dot(&mut handle, Op::Adjoint, nnz, base, [values, indices, y], result);
    sdcz "gthr" (handle: H, nnz: Size, y: In, values: Out, indices: Ints, base: IndexBase)
        => handle.gather_vector(vectors(&handle, nnz, base, [values, indices, y])?);
    sdcz "gthrz" (handle: H, nnz: Size, y: Out, values: Out, indices: Ints, base: IndexBase)
        => handle.gather_and_clear(vectors(&handle, nnz, base, [values, indices, y])?);
    sd "roti" (handle: H, nnz: Size, values: Out, indices: Ints, y: Out, c: Scalar, s: Scalar, base: IndexBase)
        => handle.rotate([c, s], vectors(&handle, nnz, base, [values, indices, y])?);
    sdcz "sctr" (handle: H, nnz: Size, values: In, indices: Ints, y: Out, base: IndexBase)
        => handle.scatter(vectors(&handle, nnz, base, [values, indices, y])?);
    i32 "isctr" (handle: H, nnz: Size, values: In, indices: Ints, y: Out, base: IndexBase)
        => handle.scatter(vectors(&handle, nnz, base, [values, indices, y])?);
}
