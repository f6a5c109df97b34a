//! The typed routines that say what is wrong with a matrix.

use spargo::{Base, Triangle};
use spargo_capi::{Kind, WORKSPACE_BYTES};

use crate::prelude::*;

fn descr(base: Base, kind: Kind, triangle: Triangle, is_sorted: bool) -> Descr {
    Descr { kind, triangle, is_sorted, ..base.into() }
}

routines! {
    sdcz "check_matrix_csr_buffer_size" | "check_matrix_csc_buffer_size" | "check_matrix_coo_buffer_size" (handle: Idle,
        m: Size, n: Size, nnz: Size, values: In, major: Ints, indices: Ints, base: IndexBase, kind: MatrixType,
        fill: FillMode, storage: Sorted, buffer_size: Query)
        => buffer_size.workspace(Descr::default().coo([m, n, nnz], [values, major, indices]).checked());
    sdcz "check_matrix_csr" (handle: H, m: Size, n: Size, nnz: Size, values: In, offsets: Ints, indices: Ints,
        base: IndexBase, kind: MatrixType, fill: FillMode, storage: Sorted, status: Put<DataStatus>, buffer: Buffer)
        => status.set(handle.inspect(descr(base, kind, fill, storage).csr([m, n, nnz], [values, offsets, indices]))?);
    sdcz "check_matrix_csc" (handle: H, m: Size, n: Size, nnz: Size, values: In, offsets: Ints, indices: Ints,
        base: IndexBase, kind: MatrixType, fill: FillMode, storage: Sorted, status: Put<DataStatus>, buffer: Buffer)
        => status.set(handle.inspect(descr(base, kind, fill, storage).csc([m, n, nnz], [values, offsets, indices]))?);
    sdcz "check_matrix_coo" (handle: H, m: Size, n: Size, nnz: Size, values: In, rows: Ints, cols: Ints, base: IndexBase,
        kind: MatrixType, fill: FillMode, storage: Sorted, status: Put<DataStatus>, buffer: Buffer)
        => status.set(handle.inspect(descr(base, kind, fill, storage).coo([m, n, nnz], [values, rows, cols]))?);
    sdcz "check_matrix_ell_buffer_size" (handle: Idle, m: Size, n: Size, width: Size, values: In, indices: Ints,
        base: IndexBase, kind: MatrixType, fill: FillMode, storage: Sorted, buffer_size: Query)
        => buffer_size.workspace(Descr::default().ell([m, n, width], [values, indices]).checked());
    sdcz "check_matrix_ell" (handle: H, m: Size, n: Size, width: Size, values: In, indices: Ints, base: IndexBase,
        kind: MatrixType, fill: FillMode, storage: Sorted, status: Put<DataStatus>, buffer: Buffer)
        => status.set(handle.inspect(descr(base, kind, fill, storage).ell([m, n, width], [values, indices]))?);
    sdcz "check_matrix_gebsr_buffer_size" | "check_matrix_gebsc_buffer_size" (handle: Idle, dir: Dir, mb: Size, nb: Size,
        nnzb: Size, height: Dim, width: Dim, values: In, offsets: Ints, indices: Ints, base: IndexBase, kind: MatrixType,
        fill: FillMode, storage: Sorted, buffer_size: Query)
        => buffer_size.workspace(Descr::default().coo([mb, nb, nnzb], [values, offsets, indices]).checked());
    sdcz "check_matrix_gebsr" (handle: H, dir: Dir, mb: Size, nb: Size, nnzb: Size, height: Dim, width: Dim, values: In,
        offsets: Ints, indices: Ints, base: IndexBase, kind: MatrixType, fill: FillMode, storage: Sorted,
        status: Put<DataStatus>, buffer: Buffer) => {
        let a = descr(base, kind, fill, storage).gebsr(dir, [height, width], [mb, nb, nnzb], [values, offsets, indices]);
        status.set(handle.inspect(a)?)
    };
    sdcz "check_matrix_gebsc" (handle: H, dir: Dir, mb: Size, nb: Size, nnzb: Size, height: Dim, width: Dim, values: In,
        offsets: Ints, indices: Ints, base: IndexBase, kind: MatrixType, fill: FillMode, storage: Sorted,
        status: Put<DataStatus>, buffer: Buffer) => {
        let a = descr(base, kind, fill, storage).gebsr(dir, [height, width], [mb, nb, nnzb], [Data::NONE; 3]);
        status.set(handle.inspect(a.by_columns([values, offsets, indices]))?)
    };
    "check_matrix_hyb_buffer_size" (handle: Idle, hyb: Get<Hyb>, base: IndexBase, kind: MatrixType, fill: FillMode,
        storage: Sorted, buffer_size: Query) => buffer_size.set(WORKSPACE_BYTES);
    "check_matrix_hyb" (handle: H, hyb: Get<Hyb>, base: IndexBase, kind: MatrixType, fill: FillMode, storage: Sorted,
        status: Put<DataStatus>, buffer: AnyOut) => status.set(handle.inspect_owned(&hyb, descr(base, kind, fill, storage))?);
}
