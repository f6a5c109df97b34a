//! The typed sum of two sparse matrices.

use spargo_capi::Job;

use crate::prelude::*;

const NONE: Data = Data::NONE;

routines! { typed:
    sdcz "csrgeam2_bufferSizeExt" (handle: Idle, m: Size, n: Size, alpha: In, descr_a: D, nnz_a: Size, values_a: In,
        offsets_a: Ints, indices_a: Ints, beta: In, descr_b: D, nnz_b: Size, values_b: In, offsets_b: Ints,
        indices_b: Ints, descr_c: D, values_c: In, offsets_c: Ints, indices_c: Ints, size: Query) => size.set(WORKSPACE_BYTES);
    "Xcsrgeam2Nnz" (handle: H, m: Size, n: Size, descr_a: D, nnz_a: Size, offsets_a: Ints, indices_a: Ints, descr_b: D,
        nnz_b: Size, offsets_b: Ints, indices_b: Ints, descr_c: D, offsets_c: IntsOut, nnz_c: Count, buffer: AnyOut) => {
        let terms = [descr_a.csr([m, n, nnz_a], [NONE, offsets_a, indices_a]), descr_b.csr([m, n, nnz_b], [NONE, offsets_b, indices_b])];
        handle.count_pair(Job::Sum(terms.map(|term| (Op::None, term))), descr_c.csr([m, n, 0], [NONE, offsets_c, NONE]), None, nnz_c)
    };
    sdcz "csrgeam2" (handle: H, m: Size, n: Size, alpha: Scalar, descr_a: D, nnz_a: Size, values_a: In, offsets_a: Ints,
        indices_a: Ints, beta: Scalar, descr_b: D, nnz_b: Size, values_b: In, offsets_b: Ints, indices_b: Ints,
        descr_c: D, values_c: Out, offsets_c: IntsOut, indices_c: IntsOut, buffer: AnyOut) => {
        let terms = [descr_a.csr([m, n, nnz_a], [values_a, offsets_a, indices_a]), descr_b.csr([m, n, nnz_b], [values_b, offsets_b, indices_b])];
        let c = descr_c.csr([m, n, UNKNOWN], [values_c, offsets_c, indices_c]);
        handle.finish_pair(Job::Sum(terms.map(|term| (Op::None, term))), [Some(alpha), Some(beta)], c, None)
    };
}
