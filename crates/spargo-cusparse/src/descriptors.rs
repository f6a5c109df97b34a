//! The generic routines' descriptors of matrices and vectors.

use spargo::Block;

use crate::prelude::*;

/// The format with blocks and slices of one, which is how [`FormatName`] knows it.
fn family(format: Format) -> Format {
    match format {
        Format::BlockedEll(_) => Format::BlockedEll(1),
        Format::SlicedEll(_) => Format::SlicedEll(1),
        Format::Bsr(_) => Format::Bsr(Block::SCALAR),
        plain => plain,
    }
}

fn is_compressed(format: Format) -> bool {
    matches!(format, Format::Csr | Format::Csc | Format::Bsr(_))
}

routines! {
    "CreateSpVec" | "CreateConstSpVec" (descr: New<SpVec>, size: Size64, nnz: Size64, indices: AnyOut, values: AnyOut,
        index_type: IndexType, base: IndexBase, data_type: DataType)
        => descr.fill(Descr::from(base).vector(size, nnz, [values.of(data_type), indices.of(index_type)]));
    "DestroySpVec" | "DestroySpMat" (descr: Option<Old<SpMat>>) => Ok(());
    "SpVecGet" | "ConstSpVecGet" (descr: Mut<SpVec>, size: Put<Size64>, nnz: Put<Size64>, indices: Put<AnyOut>,
        values: Put<AnyOut>, index_type: Put<IndexType>, base: Put<IndexBase>, data_type: Put<DataType>) => {
        let x = descr.get();
        put!(size = x.rows, nnz = x.nnz, indices = x.indices, values = x.values, index_type = x.indices.dtype,
            base = x.descr.base, data_type = x.values.dtype)
    };
    "SpVecGetIndexBase" | "SpMatGetIndexBase" (descr: Get<SpMat>, base: Put<IndexBase>) => base.set(descr.get().descr.base);
    "SpVecGetValues" | "ConstSpVecGetValues" | "SpMatGetValues" | "ConstSpMatGetValues" (descr: Mut<SpMat>,
        values: Put<AnyOut>) => values.set(descr.get().values);
    "SpVecSetValues" | "SpMatSetValues" (descr: Mut<SpMat>, values: AnyOut) => descr.set_values(values);

    "CreateCoo" | "CreateConstCoo" (descr: New<SpMat>, rows: Size64, cols: Size64, nnz: Size64, row_indices: AnyOut,
        col_indices: AnyOut, values: AnyOut, index_type: IndexType, base: IndexBase, data_type: DataType) => {
        let arrays = [row_indices.of(index_type), col_indices.of(index_type), values.of(data_type)];
        descr.fill(Descr::from(base).with(Format::Coo, [rows, cols, nnz], arrays))
    };
    "CreateCsr" | "CreateConstCsr" (descr: New<SpMat>, rows: Size64, cols: Size64, nnz: Size64, offsets: AnyOut,
        indices: AnyOut, values: AnyOut, offset_type: IndexType, index_type: IndexType, base: IndexBase,
        data_type: DataType)
        => descr.fill(Descr::from(base).csr([rows, cols, nnz], [values.of(data_type), offsets.of(offset_type), indices.of(index_type)]));
    "CreateCsc" | "CreateConstCsc" (descr: New<SpMat>, rows: Size64, cols: Size64, nnz: Size64, offsets: AnyOut,
        indices: AnyOut, values: AnyOut, offset_type: IndexType, index_type: IndexType, base: IndexBase,
        data_type: DataType)
        => descr.fill(Descr::from(base).csc([rows, cols, nnz], [values.of(data_type), offsets.of(offset_type), indices.of(index_type)]));
    "CreateBsr" | "CreateConstBsr" (descr: New<SpMat>, mb: Size64, nb: Size64, nnzb: Size64, height: Dim64, width: Dim64,
        offsets: AnyOut, indices: AnyOut, values: AnyOut, offset_type: IndexType, index_type: IndexType, base: IndexBase,
        data_type: DataType, order: DenseOrder) => {
        let arrays = [offsets.of(offset_type), indices.of(index_type), values.of(data_type)];
        descr.fill(Descr::from(base).with(Format::Bsr(Block { height, width, order }), [mb, nb, nnzb], arrays))
    };
    "CreateBlockedEll" | "CreateConstBlockedEll" (descr: New<SpMat>, rows: Size64, cols: Size64, block: Dim64,
        ell_cols: Size64, indices: AnyOut, values: AnyOut, index_type: IndexType, base: IndexBase, data_type: DataType) => {
        let ell = Descr::from(base).ell([rows, cols, ell_cols], [values.of(data_type), indices.of(index_type)]);
        descr.fill(Sparse { format: Format::BlockedEll(block), ..ell })
    };
    "CreateSlicedEll" | "CreateConstSlicedEll" (descr: New<SpMat>, rows: Size64, cols: Size64, nnz: Size64,
        slots: Size64, height: Dim64, offsets: AnyOut, indices: AnyOut, values: AnyOut, offset_type: IndexType,
        index_type: IndexType, base: IndexBase, data_type: DataType) => {
        let arrays = [offsets.of(offset_type), indices.of(index_type), values.of(data_type)];
        descr.fill(Sparse { extent: slots, ..Descr::from(base).with(Format::SlicedEll(height), [rows, cols, nnz], arrays) })
    };

    "CooGet" | "ConstCooGet" (descr: Mut<SpMat>, rows: Put<Size64>, cols: Put<Size64>, nnz: Put<Size64>,
        row_indices: Put<AnyOut>, col_indices: Put<AnyOut>, values: Put<AnyOut>, index_type: Put<IndexType>,
        base: Put<IndexBase>, data_type: Put<DataType>) => {
        let a = descr.get().in_format(|format| format == Format::Coo)?;
        put!(rows = a.rows, cols = a.cols, nnz = a.nnz, row_indices = a.major, col_indices = a.indices, values = a.values,
            index_type = a.indices.dtype, base = a.descr.base, data_type = a.values.dtype)
    };
    "CsrGet" | "ConstCsrGet" | "CscGet" | "ConstCscGet" (descr: Mut<SpMat>, rows: Put<Size64>, cols: Put<Size64>,
        nnz: Put<Size64>, offsets: Put<AnyOut>, indices: Put<AnyOut>, values: Put<AnyOut>, offset_type: Put<IndexType>,
        index_type: Put<IndexType>, base: Put<IndexBase>, data_type: Put<DataType>) => {
        let a = descr.get().in_format(is_compressed)?;
        put!(rows = a.rows, cols = a.cols, nnz = a.nnz, offsets = a.major, indices = a.indices, values = a.values,
            offset_type = a.major.dtype, index_type = a.indices.dtype, base = a.descr.base, data_type = a.values.dtype)
    };
    "BlockedEllGet" | "ConstBlockedEllGet" (descr: Mut<SpMat>, rows: Put<Size64>, cols: Put<Size64>, block: Put<Size64>,
        ell_cols: Put<Size64>, indices: Put<AnyOut>, values: Put<AnyOut>, index_type: Put<IndexType>,
        base: Put<IndexBase>, data_type: Put<DataType>) => {
        let a = descr.get().in_format(|format| matches!(format, Format::BlockedEll(_)))?;
        put!(rows = a.rows, cols = a.cols, block = a.height(), ell_cols = a.extent, indices = a.indices,
            values = a.values, index_type = a.indices.dtype, base = a.descr.base, data_type = a.values.dtype)
    };
    "CooSetPointers" (descr: Mut<SpMat>, row_indices: AnyOut, col_indices: AnyOut, values: AnyOut)
        => descr.replace(descr.over(|format| format == Format::Coo, [row_indices, col_indices, values])?);
    "CsrSetPointers" | "CscSetPointers" (descr: Mut<SpMat>, offsets: AnyOut, indices: AnyOut, values: AnyOut)
        => descr.replace(descr.over(is_compressed, [offsets, indices, values])?);

    "SpMatGetSize" (descr: Get<SpMat>, rows: Put<Size64>, cols: Put<Size64>, nnz: Put<Size64>)
        => put!(rows = descr.get().rows, cols = descr.get().cols, nnz = descr.get().nnz);
    "SpMatGetFormat" (descr: Get<SpMat>, format: Put<FormatName>) => format.set(family(descr.get().format));
    "SpMatGetStridedBatch" (descr: Get<SpMat>, count: Put<Size>) => count.set(descr.get().batch.count);
    "CooSetStridedBatch" (descr: Mut<SpMat>, count: Int, stride: Int64) => descr.set_batch(count, [0, stride, stride]);
    "CsrSetStridedBatch" (descr: Mut<SpMat>, count: Int, offsets_stride: Int64, entries_stride: Int64)
        => descr.set_batch(count, [offsets_stride, entries_stride, entries_stride]);
    "BsrSetStridedBatch" (descr: Mut<SpMat>, count: Int, offsets_stride: Int64, indices_stride: Int64,
        values_stride: Int64) => descr.set_batch(count, [offsets_stride, indices_stride, values_stride]);
    "SpMatGetAttribute" (descr: Get<SpMat>, is_diagonal: IsDiagonal, data: AnyScalarOut, size: Bytes) => match is_diagonal {
        true => Put::<DiagType>::sized(data, size)?.set(descr.get().descr.diagonal),
        false => Put::<FillMode>::sized(data, size)?.set(descr.get().descr.triangle),
    };
    "SpMatSetAttribute" (descr: Mut<SpMat>, is_diagonal: IsDiagonal, data: AnyScalarOut, size: Bytes) => match is_diagonal {
        true => attribute::<DiagType>(data, size).and_then(|diagonal| descr.change(|a| a.descr.diagonal = diagonal)),
        false => attribute::<FillMode>(data, size).and_then(|triangle| descr.change(|a| a.descr.triangle = triangle)),
    };

    "CreateDnVec" | "CreateConstDnVec" (descr: New<DnVec>, size: Size64, values: AnyOut, data_type: DataType)
        => descr.fill(Dense::unchecked((size, 1), spargo::Order::ColumnMajor, size, values.of(data_type))?);
    "CreateDnMat" | "CreateConstDnMat" (descr: New<DnMat>, rows: Size64, cols: Size64, ld: Size64, values: AnyOut,
        data_type: DataType, order: DenseOrder) => descr.fill(Dense::unchecked((rows, cols), order, ld, values.of(data_type))?);
    "DestroyDnVec" | "DestroyDnMat" (descr: Option<Old<DnMat>>) => Ok(());
    "DnVecGet" | "ConstDnVecGet" (descr: Mut<DnVec>, size: Put<Size64>, values: Put<AnyOut>, data_type: Put<DataType>)
        => put!(size = descr.get().rows, values = descr.get().values, data_type = descr.get().values.dtype);
    "DnMatGet" | "ConstDnMatGet" (descr: Mut<DnMat>, rows: Put<Size64>, cols: Put<Size64>, ld: Put<Size64>,
        values: Put<AnyOut>, data_type: Put<DataType>, order: Put<DenseOrder>) => {
        let b = descr.get();
        put!(rows = b.rows, cols = b.cols, ld = b.leading, values = b.values, data_type = b.values.dtype, order = b.order)
    };
    "DnVecGetValues" | "ConstDnVecGetValues" | "DnMatGetValues" | "ConstDnMatGetValues" (descr: Mut<DnMat>,
        values: Put<AnyOut>) => values.set(descr.get().values);
    "DnVecSetValues" | "DnMatSetValues" (descr: Mut<DnMat>, values: AnyOut) => descr.set_values(values);
    "DnMatGetStridedBatch" (descr: Get<DnMat>, count: Put<Size>, stride: Put<Size64>)
        => put!(count = descr.get().batch.0, stride = descr.get().batch.1);
    "DnMatSetStridedBatch" (descr: Mut<DnMat>, count: Int, stride: Int64) => descr.set_batch(count, stride);
}
