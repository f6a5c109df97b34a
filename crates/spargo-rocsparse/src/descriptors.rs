//! The generic routines' descriptors of matrices and vectors.

use spargo::{Block, Order};
use spargo_capi::Address;

use crate::prelude::*;

fn family(format: Format) -> Family {
    match format {
        Format::Coo => Family::Coo,
        Format::CooPairs => Family::Pairs,
        Format::Csc => Family::Csc,
        Format::Ell => Family::Ell,
        Format::BlockedEll(_) => Family::BlockedEll,
        Format::Bsr(_) => Family::Bsr,
        Format::SlicedEll(_) => Family::SlicedEll,
        _ => Family::Csr,
    }
}

fn is(wanted: Family) -> impl FnOnce(Format) -> bool {
    move |format| family(format) == wanted
}

fn created(descr: Slot<spargo_capi::Described<Sparse>>, a: Sparse) -> Result {
    descr.fill(a.checked()?)
}

routines! {
    "create_spvec_descr" | "create_const_spvec_descr" (descr: New<SpVec>, size: Size64, nnz: Size64, indices: AnyOut,
        values: AnyOut, index_type: IndexType, base: IndexBase, data_type: DataType) => {
        Cause::Size.unless(nnz <= size, "nnz is more than the size")?;
        created(descr, Descr::from(base).vector(size, nnz, [values.of(data_type), indices.of(index_type)]))
    };
    "destroy_spvec_descr" (descr: Old<SpVec>) => Ok(());
    "spvec_get" | "const_spvec_get" (descr: Mut<SpVec>, size: Put<Size64>, nnz: Put<Size64>, indices: Put<AnyOut>,
        values: Put<AnyOut>, index_type: Put<IndexType>, base: Put<IndexBase>, data_type: Put<DataType>) => {
        let x = descr.get();
        put!(size = x.rows, nnz = x.nnz, indices = x.indices, values = x.values, index_type = x.indices.dtype,
            base = x.descr.base, data_type = x.values.dtype)
    };
    "spvec_get_index_base" (descr: Get<SpVec>, base: Put<IndexBase>) => base.set(descr.get().descr.base);
    "spvec_get_values" | "const_spvec_get_values" (descr: Mut<SpVec>, values: Put<AnyOut>) => values.set(descr.get().values);
    "spvec_set_values" (descr: Mut<SpVec>, values: AnyScalarOut) => descr.set_values(values);

    "create_coo_descr" | "create_const_coo_descr" (descr: New<SpMat>, rows: Size64, cols: Size64, nnz: Size64,
        row_indices: AnyOut, col_indices: AnyOut, values: AnyOut, index_type: IndexType, base: IndexBase,
        data_type: DataType) => {
        let arrays = [row_indices.of(index_type), col_indices.of(index_type), values.of(data_type)];
        created(descr, Descr::from(base).with(Format::Coo, [rows, cols, nnz], arrays))
    };
    "create_coo_aos_descr" (descr: New<SpMat>, rows: Size64, cols: Size64, nnz: Size64, pairs: AnyOut, values: AnyOut,
        index_type: IndexType, base: IndexBase, data_type: DataType) => {
        let arrays = [Data::NONE, pairs.of(index_type), values.of(data_type)];
        created(descr, Descr::from(base).with(Format::CooPairs, [rows, cols, nnz], arrays))
    };
    // hipSPARSE calls the last of these, to allow null offsets.
    "create_csr_descr" | "create_const_csr_descr" | "create_csr_descr_SWDEV_453599" (descr: New<SpMat>, rows: Size64,
        cols: Size64, nnz: Size64, offsets: AnyOut, indices: AnyOut, values: AnyOut, offset_type: IndexType,
        index_type: IndexType, base: IndexBase, data_type: DataType) => {
        let arrays = [offsets.of(offset_type), indices.of(index_type), values.of(data_type)];
        created(descr, Descr::from(base).with(Format::Csr, [rows, cols, nnz], arrays))
    };
    "create_csc_descr" | "create_const_csc_descr" (descr: New<SpMat>, rows: Size64, cols: Size64, nnz: Size64,
        offsets: AnyOut, indices: AnyOut, values: AnyOut, offset_type: IndexType, index_type: IndexType, base: IndexBase,
        data_type: DataType) => {
        let arrays = [offsets.of(offset_type), indices.of(index_type), values.of(data_type)];
        created(descr, Descr::from(base).with(Format::Csc, [rows, cols, nnz], arrays))
    };
    "create_bsr_descr" (descr: New<SpMat>, mb: Size64, nb: Size64, nnzb: Size64, dir: Dir, block: Dim64, offsets: AnyOut,
        indices: AnyOut, values: AnyOut, offset_type: IndexType, index_type: IndexType, base: IndexBase,
        data_type: DataType) => {
        let arrays = [offsets.of(offset_type), indices.of(index_type), values.of(data_type)];
        let format = Format::Bsr(Block { order: dir, ..Block::new(block, block) });
        created(descr, Descr::from(base).with(format, [mb, nb, nnzb], arrays))
    };
    "create_ell_descr" (descr: New<SpMat>, rows: Size64, cols: Size64, indices: AnyOut, values: AnyOut, width: Size64,
        index_type: IndexType, base: IndexBase, data_type: DataType)
        => created(descr, Descr::from(base).ell([rows, cols, width], [values.of(data_type), indices.of(index_type)]));
    "create_bell_descr" | "create_const_bell_descr" (descr: New<SpMat>, rows: Size64, cols: Size64, dir: Dir,
        block: Dim64, ell_cols: Size64, indices: AnyOut, values: AnyOut, index_type: IndexType, base: IndexBase,
        data_type: DataType) => {
        let ell = Descr::from(base).ell([rows, cols, ell_cols], [values.of(data_type), indices.of(index_type)]);
        created(descr, Sparse { format: Format::BlockedEll(block), block_order: Some(dir), ..ell })
    };
    "create_sell_descr" | "create_const_sell_descr" (descr: New<SpMat>, rows: Size64, cols: Size64, nnz: Size64,
        height: Dim64, slots: Size64, offsets: AnyOut, indices: AnyOut, values: AnyOut, offset_type: IndexType,
        index_type: IndexType, base: IndexBase, data_type: DataType) => {
        let arrays = [offsets.of(offset_type), indices.of(index_type), values.of(data_type)];
        created(descr, Sparse { extent: slots, ..Descr::from(base).with(Format::SlicedEll(height), [rows, cols, nnz], arrays) })
    };
    "destroy_spmat_descr" (descr: Old<SpMat>) => Ok(());

    "coo_get" | "const_coo_get" (descr: Mut<SpMat>, rows: Put<Size64>, cols: Put<Size64>, nnz: Put<Size64>,
        row_indices: Put<AnyOut>, col_indices: Put<AnyOut>, values: Put<AnyOut>, index_type: Put<IndexType>,
        base: Put<IndexBase>, data_type: Put<DataType>) => {
        let a = descr.get().in_format(is(Family::Coo))?;
        put!(rows = a.rows, cols = a.cols, nnz = a.nnz, row_indices = a.major, col_indices = a.indices, values = a.values,
            index_type = a.indices.dtype, base = a.descr.base, data_type = a.values.dtype)
    };
    "coo_aos_get" | "const_coo_aos_get" (descr: Mut<SpMat>, rows: Put<Size64>, cols: Put<Size64>, nnz: Put<Size64>,
        pairs: Put<AnyOut>, values: Put<AnyOut>, index_type: Put<IndexType>, base: Put<IndexBase>,
        data_type: Put<DataType>) => {
        let a = descr.get().in_format(is(Family::Pairs))?;
        put!(rows = a.rows, cols = a.cols, nnz = a.nnz, pairs = a.indices, values = a.values,
            index_type = a.indices.dtype, base = a.descr.base, data_type = a.values.dtype)
    };
    "csr_get" | "const_csr_get" | "csc_get" | "const_csc_get" (descr: Mut<SpMat>, rows: Put<Size64>, cols: Put<Size64>,
        nnz: Put<Size64>, offsets: Put<AnyOut>, indices: Put<AnyOut>, values: Put<AnyOut>, offset_type: Put<IndexType>,
        index_type: Put<IndexType>, base: Put<IndexBase>, data_type: Put<DataType>) => {
        let a = descr.get().in_format(|format| matches!(format, Format::Csr | Format::Csc | Format::Bsr(_)))?;
        put!(rows = a.rows, cols = a.cols, nnz = a.nnz, offsets = a.major, indices = a.indices, values = a.values,
            offset_type = a.major.dtype, index_type = a.indices.dtype, base = a.descr.base, data_type = a.values.dtype)
    };
    "bsr_get" | "const_bsr_get" (descr: Mut<SpMat>, mb: Put<Size64>, nb: Put<Size64>, nnzb: Put<Size64>, dir: Put<Dir>,
        block: Put<Size64>, offsets: Put<AnyOut>, indices: Put<AnyOut>, values: Put<AnyOut>, offset_type: Put<IndexType>,
        index_type: Put<IndexType>, base: Put<IndexBase>, data_type: Put<DataType>) => {
        let a = descr.get().in_format(is(Family::Bsr))?;
        put!(mb = a.rows, nb = a.cols, nnzb = a.nnz, dir = a.block().order, block = a.block().height, offsets = a.major,
            indices = a.indices, values = a.values, offset_type = a.major.dtype, index_type = a.indices.dtype,
            base = a.descr.base, data_type = a.values.dtype)
    };
    "ell_get" | "const_ell_get" (descr: Mut<SpMat>, rows: Put<Size64>, cols: Put<Size64>, indices: Put<AnyOut>,
        values: Put<AnyOut>, width: Put<Size64>, index_type: Put<IndexType>, base: Put<IndexBase>,
        data_type: Put<DataType>) => {
        let a = descr.get().in_format(is(Family::Ell))?;
        put!(rows = a.rows, cols = a.cols, indices = a.indices, values = a.values, width = a.extent,
            index_type = a.indices.dtype, base = a.descr.base, data_type = a.values.dtype)
    };
    "bell_get" | "const_bell_get" (descr: Mut<SpMat>, rows: Put<Size64>, cols: Put<Size64>, dir: Put<Dir>,
        block: Put<Size64>, ell_cols: Put<Size64>, indices: Put<AnyOut>, values: Put<AnyOut>, index_type: Put<IndexType>,
        base: Put<IndexBase>, data_type: Put<DataType>) => {
        let a = descr.get().in_format(is(Family::BlockedEll))?;
        put!(rows = a.rows, cols = a.cols, dir = a.block_order.unwrap_or(Order::RowMajor), block = a.height(),
            ell_cols = a.extent, indices = a.indices, values = a.values, index_type = a.indices.dtype,
            base = a.descr.base, data_type = a.values.dtype)
    };
    "sell_get" | "const_sell_get" (descr: Mut<SpMat>, rows: Put<Size64>, cols: Put<Size64>, nnz: Put<Size64>,
        height: Put<Size64>, slots: Put<Size64>, offsets: Put<AnyOut>, indices: Put<AnyOut>, values: Put<AnyOut>,
        offset_type: Put<IndexType>, index_type: Put<IndexType>, base: Put<IndexBase>, data_type: Put<DataType>) => {
        let a = descr.get().in_format(is(Family::SlicedEll))?;
        put!(rows = a.rows, cols = a.cols, nnz = a.nnz, height = a.height(), slots = a.extent, offsets = a.major,
            indices = a.indices, values = a.values, offset_type = a.major.dtype, index_type = a.indices.dtype,
            base = a.descr.base, data_type = a.values.dtype)
    };

    "coo_set_pointers" (descr: Mut<SpMat>, row_indices: AnyOut, col_indices: AnyOut, values: AnyOut)
        => descr.replace(descr.over(is(Family::Coo), [row_indices, col_indices, values])?.checked()?);
    "coo_aos_set_pointers" (descr: Mut<SpMat>, pairs: AnyOut, values: AnyOut)
        => descr.replace(descr.over(is(Family::Pairs), [Address::NULL, pairs, values])?.checked()?);
    "csr_set_pointers" | "csc_set_pointers" | "bsr_set_pointers" (descr: Mut<SpMat>, offsets: AnyOut, indices: AnyOut,
        values: AnyOut)
        => descr.replace(descr.over(|format| matches!(format, Format::Csr | Format::Csc | Format::Bsr(_)), [offsets, indices, values])?.checked()?);
    "ell_set_pointers" (descr: Mut<SpMat>, indices: AnyOut, values: AnyOut)
        => descr.replace(descr.over(is(Family::Ell), [Address::NULL, indices, values])?.checked()?);

    "spmat_get_size" (descr: Get<SpMat>, rows: Put<Size64>, cols: Put<Size64>, nnz: Put<Size64>)
        => put!(rows = descr.get().rows, cols = descr.get().cols, nnz = descr.get().nnz);
    "spmat_get_format" (descr: Get<SpMat>, format: Put<FormatName>) => format.set(family(descr.get().format));
    "spmat_get_index_base" (descr: Get<SpMat>, base: Put<IndexBase>) => base.set(descr.get().descr.base);
    "spmat_get_values" | "const_spmat_get_values" (descr: Mut<SpMat>, values: Put<AnyOut>) => values.set(descr.get().values);
    "spmat_set_values" (descr: Mut<SpMat>, values: AnyScalarOut) => descr.set_values(values);
    "spmat_get_nnz" (descr: Get<SpMat>, nnz: Put<Size64>) => nnz.set(descr.get().nnz);
    "spmat_set_nnz" (descr: Mut<SpMat>, nnz: Size64) => {
        let is_padded = matches!(descr.get().format, Format::Ell | Format::BlockedEll(_));
        Cause::Value.unless(!is_padded, "the count follows from the width").and_then(|()| descr.set_count(nnz))
    };
    "spmat_get_strided_batch" (descr: Get<SpMat>, count: Put<Size>) => count.set(descr.get().batch.count);
    "spmat_set_strided_batch" (descr: Mut<SpMat>, count: Int) => {
        let old = descr.get().batch;
        descr.set_batch(count, [old.offsets, old.indices, old.values].map(|step| step as i64))
    };
    "coo_set_strided_batch" (descr: Mut<SpMat>, count: Int, stride: Int64) => descr.set_batch(count, [0, stride, stride]);
    "csr_set_strided_batch" | "csc_set_strided_batch" (descr: Mut<SpMat>, count: Int, offsets_stride: Int64,
        entries_stride: Int64) => descr.set_batch(count, [offsets_stride, entries_stride, entries_stride]);
    "spmat_get_attribute" (descr: Get<SpMat>, attribute: AttributeName, data: AnyScalarOut, size: Bytes) => {
        let own = descr.get().descr;
        match attribute {
            Attribute::Fill => Put::<FillMode>::sized(data, size)?.set(own.triangle),
            Attribute::Diagonal => Put::<DiagType>::sized(data, size)?.set(own.diagonal),
            Attribute::Kind => Put::<MatrixType>::sized(data, size)?.set(own.kind),
            Attribute::Storage => Put::<Sorted>::sized(data, size)?.set(own.is_sorted),
        }
    };
    "spmat_set_attribute" (descr: Mut<SpMat>, name: AttributeName, data: AnyScalar, size: Bytes) => {
        let mut own = descr.get().descr;
        match name {
            Attribute::Fill => own.triangle = attribute::<FillMode>(data, size)?,
            Attribute::Diagonal => own.diagonal = attribute::<DiagType>(data, size)?,
            Attribute::Kind => own.kind = attribute::<MatrixType>(data, size)?,
            Attribute::Storage => own.is_sorted = attribute::<Sorted>(data, size)?,
        }
        descr.change(|a| a.descr = own)
    };

    "create_dnvec_descr" | "create_const_dnvec_descr" (descr: New<DnVec>, size: Size64, values: AnyOut,
        data_type: DataType) => descr.fill(Dense::vector(size, values.of(data_type))?);
    "destroy_dnvec_descr" (descr: Old<DnVec>) => Ok(());
    "dnvec_get" | "const_dnvec_get" (descr: Mut<DnVec>, size: Put<Size64>, values: Put<AnyOut>, data_type: Put<DataType>)
        => put!(size = descr.get().rows, values = descr.get().values, data_type = descr.get().values.dtype);
    "dnvec_get_values" | "const_dnvec_get_values" (descr: Mut<DnVec>, values: Put<AnyOut>) => values.set(descr.get().values);
    "dnvec_set_values" (descr: Mut<DnVec>, values: AnyScalarOut) => descr.set_values(values);

    "create_dnmat_descr" | "create_const_dnmat_descr" (descr: New<DnMat>, rows: Size64, cols: Size64, ld: Size64,
        values: AnyOut, data_type: DataType, order: DenseOrder)
        => descr.fill(Dense::new((rows, cols), order, ld, values.of(data_type))?);
    "destroy_dnmat_descr" (descr: Old<DnMat>) => Ok(());
    "dnmat_get" | "const_dnmat_get" (descr: Mut<DnMat>, rows: Put<Size64>, cols: Put<Size64>, ld: Put<Size64>,
        values: Put<AnyOut>, data_type: Put<DataType>, order: Put<DenseOrder>) => {
        let b = descr.get();
        put!(rows = b.rows, cols = b.cols, ld = b.leading, values = b.values, data_type = b.values.dtype, order = b.order)
    };
    "dnmat_get_values" | "const_dnmat_get_values" (descr: Mut<DnMat>, values: Put<AnyOut>) => values.set(descr.get().values);
    "dnmat_set_values" (descr: Mut<DnMat>, values: AnyScalarOut) => descr.set_values(values);
    "dnmat_get_strided_batch" (descr: Get<DnMat>, count: Put<Size>, stride: Put<Size64>)
        => put!(count = descr.get().batch.0, stride = descr.get().batch.1);
    "dnmat_set_strided_batch" (descr: Mut<DnMat>, count: Int, stride: Int64) => descr.set_batch(count, stride);
}
