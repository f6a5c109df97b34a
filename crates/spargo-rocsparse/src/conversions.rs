//! The typed conversions, sorts and permutations.

use spargo::Order::RowMajor;
use spargo_capi::WORKSPACE_BYTES;

use crate::prelude::*;

const NONE: Data = Data::NONE;

routines! {
    "coo2csr" (handle: H, rows: Ints, nnz: Size, m: Size, offsets: IntsOut, base: IndexBase)
        => handle.compress_rows((rows, nnz), (offsets, m), base);
    "csr2coo" (handle: H, offsets: Ints, nnz: Size, m: Size, rows: IntsOut, base: IndexBase)
        => handle.expand_rows((offsets, m), (rows, nnz), base);
    "csr2csc_buffer_size" (handle: Idle, m: Size, n: Size, nnz: Size, offsets: Ints, indices: Ints, action: Action,
        buffer_size: Query) => buffer_size.workspace(Descr::default().csr([m, n, nnz], [indices, offsets, indices]).checked());
    sdcz "csr2csc" (handle: H, m: Size, n: Size, nnz: Size, values: In, offsets: Ints, indices: Ints, new_values: Out,
        new_indices: IntsOut, new_offsets: IntsOut, action: Action, base: IndexBase, buffer: Buffer) => {
        let a = Descr::from(base).csr([m, n, nnz], [values, offsets, indices]);
        handle.transpose(a, [new_values, new_offsets, new_indices], action)
    };
    sdcz "gebsr2gebsc_buffer_size" (handle: Idle, mb: Size, nb: Size, nnzb: Size, values: In, offsets: Ints,
        indices: Ints, height: Dim, width: Dim, buffer_size: Query)
        => buffer_size.workspace(Descr::default().csr([mb, nb, nnzb], [values, offsets, indices]).checked());
    sdcz "gebsr2gebsc" (handle: H, mb: Size, nb: Size, nnzb: Size, values: In, offsets: Ints, indices: Ints, height: Dim,
        width: Dim, new_values: Out, new_indices: IntsOut, new_offsets: IntsOut, action: Action, base: IndexBase,
        buffer: Buffer) => {
        let a = Descr::from(base).gebsr(RowMajor, [height, width], [mb, nb, nnzb], [values, offsets, indices]);
        handle.transpose(a, [new_values, new_offsets, new_indices], action)
    };

    "csr2bsr_nnz" (handle: H, dir: Dir, m: Size, n: Size, descr: D, offsets: Ints, indices: Ints, block: Dim,
        new_descr: D, new_offsets: IntsOut, nnzb: Count) => {
        let a = descr.csr([m, n, UNKNOWN], [NONE, offsets, indices]);
        handle.count_into(a, a.reblocked(new_descr, dir, [block; 2], [NONE, new_offsets, NONE]), nnzb)
    };
    sdcz "csr2bsr" (handle: H, dir: Dir, m: Size, n: Size, descr: D, values: In, offsets: Ints, indices: Ints,
        block: Dim, new_descr: D, new_values: Out, new_offsets: IntsOut, new_indices: IntsOut) => {
        let a = descr.csr([m, n, UNKNOWN], [values, offsets, indices]);
        handle.convert_all(a, a.reblocked(new_descr, dir, [block; 2], [new_values, new_offsets, new_indices]))
    };
    sdcz "csr2gebsr_buffer_size" (handle: Idle, dir: Dir, m: Size, n: Size, descr: D, values: In, offsets: Ints,
        indices: Ints, height: Dim, width: Dim, buffer_size: Query) => buffer_size.workspace(offsets.holding(m));
    "csr2gebsr_nnz" (handle: H, dir: Dir, m: Size, n: Size, descr: D, offsets: Ints, indices: Ints, new_descr: D,
        new_offsets: IntsOut, height: Dim, width: Dim, nnzb: Count, buffer: AnyOut) => {
        let a = descr.csr([m, n, UNKNOWN], [NONE, offsets, indices]);
        handle.count_into(a, a.reblocked(new_descr, dir, [height, width], [NONE, new_offsets, NONE]), nnzb)
    };
    sdcz "csr2gebsr" (handle: H, dir: Dir, m: Size, n: Size, descr: D, values: In, offsets: Ints, indices: Ints,
        new_descr: D, new_values: Out, new_offsets: IntsOut, new_indices: IntsOut, height: Dim, width: Dim,
        buffer: AnyOut) => {
        let a = descr.csr([m, n, UNKNOWN], [values, offsets, indices]);
        handle.convert_all(a, a.reblocked(new_descr, dir, [height, width], [new_values, new_offsets, new_indices]))
    };
    sdcz "bsr2csr" (handle: H, dir: Dir, mb: Size, nb: Size, descr: D, values: In, offsets: Ints, indices: Ints,
        block: Dim, new_descr: D, new_values: Out, new_offsets: IntsOut, new_indices: IntsOut) => {
        let a = descr.bsr(dir, block, [mb, nb, UNKNOWN], [values, offsets, indices]);
        handle.convert_all(a, a.reblocked(new_descr, dir, [1; 2], [new_values, new_offsets, new_indices]))
    };
    sdcz "gebsr2csr" (handle: H, dir: Dir, mb: Size, nb: Size, descr: D, values: In, offsets: Ints, indices: Ints,
        height: Dim, width: Dim, new_descr: D, new_values: Out, new_offsets: IntsOut, new_indices: IntsOut) => {
        let a = descr.gebsr(dir, [height, width], [mb, nb, UNKNOWN], [values, offsets, indices]);
        handle.convert_all(a, a.reblocked(new_descr, dir, [1; 2], [new_values, new_offsets, new_indices]))
    };
    sdcz "gebsr2gebsr_buffer_size" (handle: Idle, dir: Dir, mb: Size, nb: Size, nnzb: Size, descr: D, values: In,
        offsets: Ints, indices: Ints, height: Dim, width: Dim, new_height: Dim, new_width: Dim, buffer_size: Query)
        => buffer_size.workspace(descr.csr([mb, nb, nnzb], [values, offsets, indices]).checked());
    "gebsr2gebsr_nnz" (handle: H, dir: Dir, mb: Size, nb: Size, nnzb: Size, descr: D, offsets: Ints, indices: Ints,
        height: Dim, width: Dim, new_descr: D, new_offsets: IntsOut, new_height: Dim, new_width: Dim, new_nnzb: Count,
        buffer: AnyOut) => {
        let a = descr.gebsr(dir, [height, width], [mb, nb, nnzb], [NONE, offsets, indices]);
        handle.count_into(a, a.reblocked(new_descr, dir, [new_height, new_width], [NONE, new_offsets, NONE]), new_nnzb)
    };
    sdcz "gebsr2gebsr" (handle: H, dir: Dir, mb: Size, nb: Size, nnzb: Size, descr: D, values: In, offsets: Ints,
        indices: Ints, height: Dim, width: Dim, new_descr: D, new_values: Out, new_offsets: IntsOut,
        new_indices: IntsOut, new_height: Dim, new_width: Dim, buffer: AnyOut) => {
        let a = descr.gebsr(dir, [height, width], [mb, nb, nnzb], [values, offsets, indices]);
        handle.convert_all(a, a.reblocked(new_descr, dir, [new_height, new_width], [new_values, new_offsets, new_indices]))
    };
    sdcz "bsrpad_value" (handle: H, m: Size, mb: Size, nnzb: Size, block: Dim, value: Value, descr: D, values: Out,
        offsets: Ints, indices: Ints)
        => handle.pad_diagonal(descr.bsr(RowMajor, block, [mb, mb, nnzb], [values, offsets, indices]), m, value);

    "csr2ell_width" (handle: H, m: Size, descr: D, offsets: Ints, new_descr: D, width: Count)
        => handle.put(width, handle.longest_row(offsets, m)?);
    sdcz "csr2ell" (handle: H, m: Size, descr: D, values: In, offsets: Ints, indices: Ints, new_descr: D, width: Size,
        new_values: Out, new_indices: IntsOut) => {
        let a = descr.csr([m, UNKNOWN, UNKNOWN], [values, offsets, indices]);
        handle.convert_all(a, new_descr.ell([m, UNKNOWN, width], [new_values, new_indices]))
    };
    "ell2csr_nnz" (handle: H, m: Size, n: Size, descr: D, width: Size, indices: Ints, new_descr: D,
        new_offsets: IntsOut, nnz: Count)
        => handle.count_into(descr.ell([m, n, width], [NONE, indices]), new_descr.csr([m, n, UNKNOWN], [NONE, new_offsets, NONE]), nnz);
    sdcz "ell2csr" (handle: H, m: Size, n: Size, descr: D, width: Size, values: In, indices: Ints, new_descr: D,
        new_values: Out, new_offsets: Ints, new_indices: IntsOut) => {
        let into = new_descr.csr([m, n, UNKNOWN], [new_values, new_offsets.holding(m)?, new_indices]);
        handle.convert(descr.ell([m, n, width], [values, indices]), into, Arrays::ENTRIES).map(drop)
    };
    sdcz "csr2hyb" (handle: H, m: Size, n: Size, descr: D, values: In, offsets: Ints, indices: Ints, hyb: Mut<Hyb>,
        width: Int, partition: Partition) => {
        let width = match partition {
            Width::Mean => None,
            Width::Given => Some(usize::try_from(width).or_else(|_| Cause::Size.fail("width is negative"))?),
            Width::Longest => Some(handle.longest_row(offsets, m)?),
        };
        handle.keep_as_hybrid(descr.csr([m, n, UNKNOWN], [values, offsets, indices]), width, &hyb)
    };
    "hyb2csr_buffer_size" (handle: Idle, descr: D, hyb: Get<Hyb>, offsets: Ints, buffer_size: Query)
        => buffer_size.set(WORKSPACE_BYTES);
    sdcz "hyb2csr" (handle: H, descr: D, hyb: Get<Hyb>, values: Out, offsets: IntsOut, indices: IntsOut, buffer: AnyOut)
        => handle.write_owned(&hyb, descr, [values, offsets, indices]);

    sdcz "nnz" (handle: H, dir: Dir, m: Size, n: Size, descr: D, a: In, ld: Size, counts: IntsOut, nnz: Count)
        => handle.count_lines(dir, Dense::by_columns(Op::None, (m, n), ld, a)?, counts, nnz);
    sdcz "dense2csr" (handle: H, m: Size, n: Size, descr: D, a: In, ld: Size, counts: Ints, values: Out,
        offsets: IntsOut, indices: IntsOut)
        => handle.write_nonzero(Dense::by_columns(Op::None, (m, n), ld, a)?, descr.csr([m, n, UNKNOWN], [values, offsets, indices]));
    sdcz "dense2csc" (handle: H, m: Size, n: Size, descr: D, a: In, ld: Size, counts: Ints, values: Out,
        offsets: IntsOut, indices: IntsOut)
        => handle.write_nonzero(Dense::by_columns(Op::None, (m, n), ld, a)?, descr.csc([m, n, UNKNOWN], [values, offsets, indices]));
    sdcz "dense2coo" (handle: H, m: Size, n: Size, descr: D, a: In, ld: Size, counts: Ints, values: Out, rows: IntsOut,
        cols: IntsOut)
        => handle.write_nonzero(Dense::by_columns(Op::None, (m, n), ld, a)?, descr.coo([m, n, UNKNOWN], [values, rows, cols]));
    sdcz "csr2dense" (handle: H, m: Size, n: Size, descr: D, values: In, offsets: Ints, indices: Ints, a: Out, ld: Size)
        => handle.write_dense(descr.csr([m, n, UNKNOWN], [values, offsets, indices]), Dense::by_columns(Op::None, (m, n), ld, a)?);
    sdcz "csc2dense" (handle: H, m: Size, n: Size, descr: D, values: In, offsets: Ints, indices: Ints, a: Out, ld: Size)
        => handle.write_dense(descr.csc([m, n, UNKNOWN], [values, offsets, indices]), Dense::by_columns(Op::None, (m, n), ld, a)?);
    sdcz "coo2dense" (handle: H, m: Size, n: Size, nnz: Size, descr: D, values: In, rows: Ints, cols: Ints, a: Out,
        ld: Size) => handle.write_dense(descr.coo([m, n, nnz], [values, rows, cols]), Dense::by_columns(Op::None, (m, n), ld, a)?);

    "csrsort_buffer_size" | "cscsort_buffer_size" | "coosort_buffer_size" (handle: Idle, m: Size, n: Size, nnz: Size,
        major: Ints, indices: Ints, buffer_size: Query) => buffer_size.workspace(major.holding(nnz).and(indices.holding(nnz)));
    "csrsort" (handle: H, m: Size, n: Size, nnz: Size, descr: Get<MatDescr>, offsets: Ints, indices: IntsOut,
        permutation: IntsOut, buffer: Buffer) => handle.sort(descr.get().csr([m, n, nnz], [permutation, offsets, indices]));
    "cscsort" (handle: H, m: Size, n: Size, nnz: Size, descr: Get<MatDescr>, offsets: Ints, indices: IntsOut,
        permutation: IntsOut, buffer: Buffer) => handle.sort(descr.get().csc([m, n, nnz], [permutation, offsets, indices]));
    "coosort_by_row" (handle: H, m: Size, n: Size, nnz: Size, rows: IntsOut, cols: IntsOut, permutation: IntsOut,
        buffer: Buffer) => handle.sort_triplets((rows, m), (cols, n), nnz, permutation);
    "coosort_by_column" (handle: H, m: Size, n: Size, nnz: Size, rows: IntsOut, cols: IntsOut, permutation: IntsOut,
        buffer: Buffer) => handle.sort_triplets((cols, n), (rows, m), nnz, permutation);
    "create_identity_permutation" (handle: H, n: Size, permutation: IntsOut) => handle.identity(permutation, n);
    "set_identity_permutation" (handle: H, n: Size64, permutation: AnyOut, index_type: IndexType)
        => handle.identity(permutation.of(index_type), n);
    "inverse_permutation" (handle: H, n: Size, permutation: Ints, inverse: IntsOut, base: IndexBase)
        => handle.inverse(permutation, inverse, n, base);
}
