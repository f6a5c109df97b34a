//! The typed conversions, sorts and permutations.

use spargo::Order::RowMajor;
use spargo_capi::Cut::Threshold;

use crate::prelude::*;

const NONE: Data = Data::NONE;

routines! { typed:
    "Xcoo2csr" (handle: H, rows: Ints, nnz: Size, m: Size, offsets: IntsOut, base: IndexBase)
        => handle.compress_rows((rows, nnz), (offsets, m), base);
    "Xcsr2coo" (handle: H, offsets: Ints, nnz: Size, m: Size, rows: IntsOut, base: IndexBase)
        => handle.expand_rows((offsets, m), (rows, nnz), base);
    "Csr2cscEx2_bufferSize" (handle: Idle, m: Size, n: Size, nnz: Size, values: Any, offsets: Ints, indices: Ints,
        new_values: AnyOut, new_offsets: IntsOut, new_indices: IntsOut, data_type: DataType, action: Action,
        base: IndexBase, alg: TransposeAlg, size: Query) => size.set(WORKSPACE_BYTES);
    "Csr2cscEx2" (handle: H, m: Size, n: Size, nnz: Size, values: Any, offsets: Ints, indices: Ints, new_values: AnyOut,
        new_offsets: IntsOut, new_indices: IntsOut, data_type: DataType, action: Action, base: IndexBase,
        alg: TransposeAlg, buffer: AnyOut) => {
        let a = Descr::from(base).csr([m, n, nnz], [values.of(data_type), offsets, indices]);
        handle.transpose(a, [new_values.of(data_type), new_offsets, new_indices], action)
    };
    sdcz "gebsr2gebsc_bufferSize" (handle: Idle, mb: Size, nb: Size, nnzb: Size, values: In, offsets: Ints,
        indices: Ints, height: Dim, width: Dim, size: IntQuery) => size.set(WORKSPACE_BYTES);
    sdcz "gebsr2gebsc_bufferSizeExt" (handle: Idle, mb: Size, nb: Size, nnzb: Size, values: In, offsets: Ints,
        indices: Ints, height: Dim, width: Dim, size: Query) => size.set(WORKSPACE_BYTES);
    sdcz "gebsr2gebsc" (handle: H, mb: Size, nb: Size, nnzb: Size, values: In, offsets: Ints, indices: Ints, height: Dim,
        width: Dim, new_values: Out, new_indices: IntsOut, new_offsets: IntsOut, action: Action, base: IndexBase,
        buffer: AnyOut) => {
        let a = Descr::from(base).gebsr(RowMajor, [height, width], [mb, nb, nnzb], [values, offsets, indices]);
        handle.transpose(a, [new_values, new_offsets, new_indices], action)
    };

    "Xcsr2bsrNnz" (handle: H, dir: Dir, m: Size, n: Size, descr: D, offsets: Ints, indices: Ints, block: Dim,
        new_descr: D, new_offsets: IntsOut, nnzb: Count) => {
        let a = descr.csr([m, n, UNKNOWN], [NONE, offsets, indices]);
        handle.count_into(a, a.reblocked(new_descr, dir, [block; 2], [NONE, new_offsets, NONE]), nnzb)
    };
    sdcz "csr2bsr" (handle: H, dir: Dir, m: Size, n: Size, descr: D, values: In, offsets: Ints, indices: Ints,
        block: Dim, new_descr: D, new_values: Out, new_offsets: IntsOut, new_indices: IntsOut) => {
        let a = descr.csr([m, n, UNKNOWN], [values, offsets, indices]);
        handle.convert_all(a, a.reblocked(new_descr, dir, [block; 2], [new_values, new_offsets, new_indices]))
    };
    sdcz "bsr2csr" (handle: H, dir: Dir, mb: Size, nb: Size, descr: D, values: In, offsets: Ints, indices: Ints,
        block: Dim, new_descr: D, new_values: Out, new_offsets: IntsOut, new_indices: IntsOut) => {
        let a = descr.bsr(dir, block, [mb, nb, UNKNOWN], [values, offsets, indices]);
        handle.convert_all(a, a.reblocked(new_descr, dir, [1; 2], [new_values, new_offsets, new_indices]))
    };

    sdcz "nnz" (handle: H, dir: Dir, m: Size, n: Size, descr: D, a: In, lda: Size, counts: IntsOut, nnz: Count)
        => handle.count_lines(dir, Dense::by_columns(Op::None, (m, n), lda, a)?, counts, nnz);
    sdcz "nnz_compress" (handle: H, m: Size, descr: D, values: In, offsets: Ints, counts: IntsOut, nnz: Count,
        tolerance: Value)
        => handle.count_survivors(descr.csr([m, UNKNOWN, UNKNOWN], [values, offsets, NONE]), Threshold(tolerance), counts, nnz);
    sdcz "csr2csr_compress" (handle: H, m: Size, n: Size, descr: D, values: In, indices: Ints, offsets: Ints, nnz: Size,
        counts: Ints, new_values: Out, new_indices: IntsOut, new_offsets: IntsOut, tolerance: Value) => {
        let into = descr.csr([m, n, UNKNOWN], [new_values, new_offsets, new_indices]);
        handle.prune(descr.csr([m, n, nnz], [values, offsets, indices]), Threshold(tolerance), into, Arrays::ALL).map(drop)
    };

    "CreateIdentityPermutation" (handle: H, n: Size, permutation: IntsOut) => handle.identity(permutation, n);
    "Xcsrsort_bufferSizeExt" | "Xcscsort_bufferSizeExt" | "Xcoosort_bufferSizeExt" (handle: Idle, m: Size, n: Size,
        nnz: Size, major: Ints, indices: Ints, size: Query) => size.set(WORKSPACE_BYTES);
    "Xcsrsort" (handle: H, m: Size, n: Size, nnz: Size, descr: Get<MatDescr>, offsets: Ints, indices: IntsOut,
        permutation: IntsOut, buffer: AnyOut) => handle.sort(descr.get().csr([m, n, nnz], [permutation, offsets, indices]));
    "Xcscsort" (handle: H, m: Size, n: Size, nnz: Size, descr: Get<MatDescr>, offsets: Ints, indices: IntsOut,
        permutation: IntsOut, buffer: AnyOut) => handle.sort(descr.get().csc([m, n, nnz], [permutation, offsets, indices]));
    "XcoosortByRow" (handle: H, m: Size, n: Size, nnz: Size, rows: IntsOut, cols: IntsOut, permutation: IntsOut,
        buffer: AnyOut) => handle.sort_triplets((rows, m), (cols, n), nnz, permutation);
    "XcoosortByColumn" (handle: H, m: Size, n: Size, nnz: Size, rows: IntsOut, cols: IntsOut, permutation: IntsOut,
        buffer: AnyOut) => handle.sort_triplets((cols, n), (rows, m), nnz, permutation);
    sdcz "csru2csr_bufferSizeExt" (handle: Idle, m: Size, n: Size, nnz: Size, values: Out, offsets: Ints,
        indices: IntsOut, info: I, size: Query) => size.set(WORKSPACE_BYTES);
    sdcz "csru2csr" (handle: H, m: Size, n: Size, nnz: Size, descr: D, values: Out, offsets: Ints, indices: IntsOut,
        info: I, buffer: AnyOut) => handle.sort_keeping(descr.csr([m, n, nnz], [values, offsets, indices]), &info);
    sdcz "csr2csru" (handle: H, m: Size, n: Size, nnz: Size, descr: D, values: Out, offsets: Ints, indices: IntsOut,
        info: I, buffer: AnyOut) => handle.unsort(descr.csr([m, n, nnz], [values, offsets, indices]), &info);
}
