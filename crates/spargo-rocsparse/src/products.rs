//! The typed products with dense operands.

use spargo::Order;
use spargo_capi::{Address, Kind, WORKSPACE_BYTES};

use crate::prelude::*;

/// Of the typed routines only `csrmv` takes one triangle for both.
fn mirrored(descr: Descr) -> Result<Descr> {
    Cause::MatrixType.unless(descr.kind != Kind::Hermitian, "descr is Hermitian")?;
    Cause::Unsorted.unless(descr.is_sorted, "descr has the unsorted storage mode").map(|()| descr)
}

routines! {
    sdcz "csrmv_analysis" (handle: H, op: Trans, m: Size, n: Size, nnz: Size, descr: Get<MatDescr>, values: In,
        offsets: Ints, indices: Ints, info: I)
        => handle.analyse_spmv(op, mirrored(descr.get())?.csr([m, n, nnz], [values, offsets, indices]), (&info, Address::NULL));
    sdcz "csrmv" (handle: H, op: Trans, m: Size, n: Size, nnz: Size, alpha: Scalar, descr: Get<MatDescr>, values: In,
        offsets: Ints, indices: Ints, info: Option<I>, x: In, beta: Scalar, y: Out) => {
        let a = mirrored(descr.get())?.csr([m, n, nnz], [values, offsets, indices]);
        handle.typed_spmv(op, [alpha, beta], a, info.as_deref(), [x, y])
    };
    sdcz "bsrmv_analysis" (handle: H, dir: Dir, op: Trans, mb: Size, nb: Size, nnzb: Size, descr: D, values: In,
        offsets: Ints, indices: Ints, block: Dim, info: I)
        => handle.analyse_spmv(op, descr.bsr(dir, block, [mb, nb, nnzb], [values, offsets, indices]), (&info, Address::NULL));
    sdcz "bsrmv" (handle: H, dir: Dir, op: Trans, mb: Size, nb: Size, nnzb: Size, alpha: Scalar, descr: D, values: In,
        offsets: Ints, indices: Ints, block: Dim, info: Option<I>, x: In, beta: Scalar, y: Out) => {
        let a = descr.bsr(dir, block, [mb, nb, nnzb], [values, offsets, indices]);
        handle.typed_spmv(op, [alpha, beta], a, info.as_deref(), [x, y])
    };
    "csrmv_clear" | "bsrmv_clear" (handle: Idle, info: I) => info.forget_analyses();
    sdcz "gebsrmv" (handle: H, dir: Dir, op: Trans, mb: Size, nb: Size, nnzb: Size, alpha: Scalar, descr: D, values: In,
        offsets: Ints, indices: Ints, height: Dim, width: Dim, x: In, beta: Scalar, y: Out) => {
        let a = descr.gebsr(dir, [height, width], [mb, nb, nnzb], [values, offsets, indices]);
        handle.typed_spmv(op, [alpha, beta], a, None, [x, y])
    };
    sdcz "bsrxmv" (handle: H, dir: Dir, op: Trans, mask_size: Size, mb: Size, nb: Size, nnzb: Size, alpha: Scalar,
        descr: D, values: In, mask: Ints, starts: Ints, ends: Ints, indices: Ints, block: Dim, x: In, beta: Scalar,
        y: Out) => {
        let a = descr.bsr(dir, block, [mb, nb, nnzb], [values, starts, indices]);
        handle.masked_spmv(op, [alpha, beta], a, (mask, mask_size, ends), [x, y])
    };
    sdcz "coomv" (handle: H, op: Trans, m: Size, n: Size, nnz: Size, alpha: Scalar, descr: D, values: In, rows: Ints,
        cols: Ints, x: In, beta: Scalar, y: Out)
        => handle.typed_spmv(op, [alpha, beta], descr.coo([m, n, nnz], [values, rows, cols]), None, [x, y]);
    sdcz "ellmv" (handle: H, op: Trans, m: Size, n: Size, alpha: Scalar, descr: D, values: In, indices: Ints,
        width: Size, x: In, beta: Scalar, y: Out)
        => handle.typed_spmv(op, [alpha, beta], descr.ell([m, n, width], [values, indices]), None, [x, y]);
    sdcz "hybmv" (handle: H, op: Trans, alpha: Scalar, descr: D, hyb: Get<Hyb>, x: In, beta: Scalar, y: Out)
        => handle.owned_spmv(op, [alpha, beta], &hyb, [x, y]);
    sdcz "gemvi_buffer_size" (handle: Idle, op: Trans, m: Size, n: Size, nnz: Size, buffer_size: Query)
        => buffer_size.set(WORKSPACE_BYTES);
    sdcz "gemvi" (handle: H, op: Trans, m: Size, n: Size, alpha: Scalar, a: In, lda: Size, nnz: Size, values: In,
        indices: Ints, beta: Scalar, y: Out, base: IndexBase, buffer: AnyOut) => {
        let (a, x) = (Dense::by_columns(Op::None, (m, n), lda, a)?, Descr::from(base).vector(UNKNOWN, nnz, [values, indices]));
        handle.dense_by_sparse(op, [alpha, beta], a, x, y)
    };

    sdcz "csrmm" (handle: H, op_a: Trans, op_b: Trans, m: Size, n: Size, k: Size, nnz: Size, alpha: Scalar, descr: D,
        values: In, offsets: Ints, indices: Ints, b: In, ldb: Size, beta: Scalar, c: Out, ldc: Size) => {
        let a = descr.csr([m, k, nnz], [values, offsets, indices]);
        handle.typed_spmm([op_a, op_b], [alpha, beta], a, n, [(b, ldb), (c, ldc)])
    };
    sdcz "bsrmm" (handle: H, dir: Dir, op_a: Trans, op_b: Trans, mb: Size, n: Size, kb: Size, nnzb: Size, alpha: Scalar,
        descr: D, values: In, offsets: Ints, indices: Ints, block: Dim, b: In, ldb: Size, beta: Scalar, c: Out,
        ldc: Size) => {
        let a = descr.bsr(dir, block, [mb, kb, nnzb], [values, offsets, indices]);
        handle.typed_spmm([op_a, op_b], [alpha, beta], a, n, [(b, ldb), (c, ldc)])
    };
    sdcz "gebsrmm" (handle: H, dir: Dir, op_a: Trans, op_b: Trans, mb: Size, n: Size, kb: Size, nnzb: Size,
        alpha: Scalar, descr: D, values: In, offsets: Ints, indices: Ints, height: Dim, width: Dim, b: In, ldb: Size,
        beta: Scalar, c: Out, ldc: Size) => {
        let a = descr.gebsr(dir, [height, width], [mb, kb, nnzb], [values, offsets, indices]);
        handle.typed_spmm([op_a, op_b], [alpha, beta], a, n, [(b, ldb), (c, ldc)])
    };
    // This is the transpose of a product with the sparse matrix on the left.
    sdcz "gemmi" (handle: H, op_a: Trans, op_b: Trans, m: Size, n: Size, k: Size, nnz: Size, alpha: Scalar, a: In,
        lda: Size, descr: D, values: In, offsets: Ints, indices: Ints, beta: Scalar, c: Out, ldc: Size) => {
        let ((rows, cols), a) = (op_b.shape(k, n), Dense::by_columns(op_a, (m, k), lda, a)?);
        let (b, c) = (descr.csr([rows, cols, nnz], [values, offsets, indices]), Dense::new((n, m), Order::RowMajor, ldc, c)?);
        handle.spmm([op_b.then(Op::Transpose), op_a.then(Op::Transpose)], [alpha, beta], b, None, [a, c])
    };
}
