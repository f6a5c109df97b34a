//! The typed routines that drop small entries.

use spargo_capi::Cut::{Percent, Threshold};

use crate::prelude::*;

const NONE: Data = Data::NONE;

fn dense(m: usize, n: usize, a: Data, ld: usize) -> Result<Dense> {
    Dense::by_columns(Op::None, (m, n), ld, a)
}

routines! {
    sdcz "nnz_compress" (handle: H, m: Size, descr: D, values: In, offsets: Ints, counts: IntsOut, nnz: Count,
        tolerance: Value)
        => handle.count_survivors(descr.csr([m, UNKNOWN, UNKNOWN], [values, offsets, NONE]), Threshold(tolerance), counts, nnz);
    sdcz "csr2csr_compress" (handle: H, m: Size, n: Size, descr: D, values: In, offsets: Ints, indices: Ints, nnz: Size,
        counts: Ints, new_values: Out, new_offsets: IntsOut, new_indices: IntsOut, tolerance: Value) => {
        let into = descr.csr([m, n, UNKNOWN], [new_values, new_offsets, new_indices]);
        handle.prune(descr.csr([m, n, nnz], [values, offsets, indices]), Threshold(tolerance), into, Arrays::ALL).map(drop)
    };

    sd "prune_csr2csr_buffer_size" (handle: Idle, m: Size, n: Size, nnz: Size, descr: D, values: In, offsets: Ints,
        indices: Ints, threshold: In, new_descr: D, new_values: In, new_offsets: Ints, new_indices: Ints,
        buffer_size: Query) => buffer_size.workspace(descr.csr([m, n, nnz], [values, offsets, indices]).checked());
    sd "prune_csr2csr_nnz" (handle: H, m: Size, n: Size, nnz: Size, descr: D, values: In, offsets: Ints, indices: Ints,
        threshold: Scalar, new_descr: D, new_offsets: IntsOut, new_nnz: Count, buffer: AnyOut) => {
        let (a, into) = (descr.csr([m, n, nnz], [values, offsets, indices]), new_descr.csr([m, n, UNKNOWN], [NONE, new_offsets, NONE]));
        handle.put(new_nnz, handle.prune(a.checked()?, Threshold(handle.number(threshold)?), into, Arrays::OFFSETS)?)
    };
    sd "prune_csr2csr" (handle: H, m: Size, n: Size, nnz: Size, descr: D, values: In, offsets: Ints, indices: Ints,
        threshold: Scalar, new_descr: D, new_values: Out, new_offsets: Ints, new_indices: IntsOut, buffer: AnyOut) => {
        let (a, into) = (descr.csr([m, n, nnz], [values, offsets, indices]), new_descr.csr([m, n, UNKNOWN], [new_values, new_offsets, new_indices]));
        handle.prune(a, Threshold(handle.number(threshold)?), into, Arrays::ENTRIES).map(drop)
    };
    sd "prune_csr2csr_by_percentage_buffer_size" (handle: Idle, m: Size, n: Size, nnz: Size, descr: D, values: In,
        offsets: Ints, indices: Ints, percentage: Value, new_descr: D, new_values: In, new_offsets: Ints,
        new_indices: Ints, info: I, buffer_size: Query)
        => buffer_size.workspace(Percent(percentage).checked().and(descr.csr([m, n, nnz], [values, offsets, indices]).checked()));
    sd "prune_csr2csr_nnz_by_percentage" (handle: H, m: Size, n: Size, nnz: Size, descr: D, values: In, offsets: Ints,
        indices: Ints, percentage: Value, new_descr: D, new_offsets: IntsOut, new_nnz: Count, info: I, buffer: Buffer) => {
        let (a, into) = (descr.csr([m, n, nnz], [values, offsets, indices]), new_descr.csr([m, n, UNKNOWN], [NONE, new_offsets, NONE]));
        handle.put(new_nnz, handle.prune(a.checked()?, Percent(percentage), into, Arrays::OFFSETS)?)
    };
    sd "prune_csr2csr_by_percentage" (handle: H, m: Size, n: Size, nnz: Size, descr: D, values: In, offsets: Ints,
        indices: Ints, percentage: Value, new_descr: D, new_values: Out, new_offsets: Ints, new_indices: IntsOut, info: I,
        buffer: Buffer) => {
        let (a, into) = (descr.csr([m, n, nnz], [values, offsets, indices]), new_descr.csr([m, n, UNKNOWN], [new_values, new_offsets, new_indices]));
        handle.prune(a, Percent(percentage), into, Arrays::ENTRIES).map(drop)
    };

    sd "prune_dense2csr_buffer_size" (handle: Idle, m: Size, n: Size, a: In, lda: Size, threshold: In, descr: D,
        values: In, offsets: Ints, indices: Ints, buffer_size: Query) => buffer_size.workspace(dense(m, n, a, lda));
    sd "prune_dense2csr_nnz" (handle: H, m: Size, n: Size, a: In, lda: Size, threshold: Scalar, descr: D,
        offsets: IntsOut, nnz: Count, buffer: AnyOut) => {
        let (a, into) = (dense(m, n, a, lda)?, descr.csr([m, n, UNKNOWN], [NONE, offsets, NONE]));
        handle.put(nnz, handle.prune_dense(a, Threshold(handle.number(threshold)?), into, Arrays::OFFSETS)?)
    };
    sd "prune_dense2csr" (handle: H, m: Size, n: Size, a: In, lda: Size, threshold: Scalar, descr: D, values: Out,
        offsets: Ints, indices: IntsOut, buffer: AnyOut) => {
        let (a, into) = (dense(m, n, a, lda)?, descr.csr([m, n, UNKNOWN], [values, offsets, indices]));
        handle.prune_dense(a, Threshold(handle.number(threshold)?), into, Arrays::ENTRIES).map(drop)
    };
    sd "prune_dense2csr_by_percentage_buffer_size" (handle: Idle, m: Size, n: Size, a: In, lda: Size, percentage: Value,
        descr: D, values: In, offsets: Ints, indices: Ints, info: I, buffer_size: Query)
        => buffer_size.workspace(Percent(percentage).checked().and(dense(m, n, a, lda)));
    sd "prune_dense2csr_nnz_by_percentage" (handle: H, m: Size, n: Size, a: In, lda: Size, percentage: Value, descr: D,
        offsets: IntsOut, nnz: Count, info: I, buffer: Buffer) => {
        let into = descr.csr([m, n, UNKNOWN], [NONE, offsets, NONE]);
        handle.put(nnz, handle.prune_dense(dense(m, n, a, lda)?, Percent(percentage), into, Arrays::OFFSETS)?)
    };
    sd "prune_dense2csr_by_percentage" (handle: H, m: Size, n: Size, a: In, lda: Size, percentage: Value, descr: D,
        values: Out, offsets: Ints, indices: IntsOut, info: I, buffer: Buffer) => {
        let into = descr.csr([m, n, UNKNOWN], [values, offsets, indices]);
        handle.prune_dense(dense(m, n, a, lda)?, Percent(percentage), into, Arrays::ENTRIES).map(drop)
    };
}
