//! The typed products with dense operands.

use crate::prelude::*;

routines! { typed:
    sdcz "bsrmv" (handle: H, dir: Dir, op: Trans, mb: Size, nb: Size, nnzb: Size, alpha: Scalar, descr: D, values: In,
        offsets: Ints, indices: Ints, block: Dim, x: In, beta: Scalar, y: Out)
        => handle.typed_spmv(op, [alpha, beta], descr.bsr(dir, block, [mb, nb, nnzb], [values, offsets, indices]), None, [x, y]);
    sdcz "bsrxmv" (handle: H, dir: Dir, op: Trans, mask_size: Size, mb: Size, nb: Size, nnzb: Size, alpha: Scalar,
        descr: D, values: In, mask: Ints, starts: Ints, ends: Ints, indices: Ints, block: Dim, x: In, beta: Scalar,
        y: Out) => {
        let a = descr.bsr(dir, block, [mb, nb, nnzb], [values, starts, indices]);
        handle.masked_spmv(op, [alpha, beta], a, (mask, mask_size, ends), [x, y])
    };
    sdcz "bsrmm" (handle: H, dir: Dir, op_a: Trans, op_b: Trans, mb: Size, n: Size, kb: Size, nnzb: Size, alpha: Scalar,
        descr: D, values: In, offsets: Ints, indices: Ints, block: Dim, b: In, ldb: Size, beta: Scalar, c: Out,
        ldc: Size) => {
        let a = descr.bsr(dir, block, [mb, kb, nnzb], [values, offsets, indices]);
        handle.typed_spmm([op_a, op_b], [alpha, beta], a, n, [(b, ldb), (c, ldc)])
    };
    sdcz "gemvi_bufferSize" (handle: Idle, op: Trans, m: Size, n: Size, nnz: Size, size: IntQuery) => size.set(WORKSPACE_BYTES);
    sdcz "gemvi" (handle: H, op: Trans, m: Size, n: Size, alpha: Scalar, a: In, lda: Size, nnz: Size, values: In,
        indices: Ints, beta: Scalar, y: Out, base: IndexBase, buffer: AnyOut) => {
        let (a, x) = (Dense::by_columns(Op::None, (m, n), lda, a)?, Descr::from(base).vector(UNKNOWN, nnz, [values, indices]));
        handle.dense_by_sparse(op, [alpha, beta], a, x, y)
    };
}
