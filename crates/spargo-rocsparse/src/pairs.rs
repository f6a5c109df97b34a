//! The typed sums and products of two sparse matrices. CSR goes as BSR with blocks of one element.

use spargo::Order;
use spargo_capi::{Info, Job, Stage};

use crate::prelude::*;

type Blocks = (Order, usize);

const SINGLE: Blocks = (Order::RowMajor, 1);
const NONE: Data = Data::NONE;

/// An operand's descriptor, its count, and its values, offsets and indices. That of an absent term is null.
type Operand = (Option<Descr>, usize, [Data; 3]);

fn operand((order, size): Blocks, (rows, cols): (usize, usize), (descr, nnz, arrays): Operand) -> Result<Sparse> {
    let a = descr.map_or_else(
        || Cause::Pointer.fail("a descriptor is null"),
        |descr| Ok(descr.bsr(order, size, [rows, cols, nnz], arrays)),
    )?;
    // Only the numeric step takes values.
    if arrays[0] == NONE { a.pattern().checked().map(|_| a) } else { a.checked() }
}

fn sum(blocks: Blocks, shape: (usize, usize), [a, b]: [Operand; 2]) -> Result<Job> {
    Ok(Job::Sum([(Op::None, operand(blocks, shape, a)?), (Op::None, operand(blocks, shape, b)?)]))
}

/// The job with the terms that `info` has been told of.
fn product(
    info: &Info,
    blocks: Blocks,
    [op_a, op_b]: [Op; 2],
    [m, n, k]: [usize; 3],
    [a, b, d]: [Operand; 3],
) -> Result<Job> {
    let [has_product, has_addend] = info.inputs().terms;
    let factors = || {
        Ok::<_, spargo_capi::Fault>([
            (op_a, operand(blocks, op_a.shape(m, k), a)?),
            (op_b, operand(blocks, op_b.shape(k, n), b)?),
        ])
    };
    Job::of_terms(has_product.then(factors).transpose()?, has_addend.then(|| operand(blocks, (m, n), d)).transpose()?)
}

/// A term is there if its scalar is.
fn note_terms(info: &Info, scalars: [Option<Data>; 2]) -> Result {
    info.change(|inputs| inputs.terms = scalars.map(|scalar| scalar.is_some()))
}

routines! {
    "csrgeam_nnz" (handle: H, m: Size, n: Size, descr_a: D, nnz_a: Size, offsets_a: Ints, indices_a: Ints, descr_b: D,
        nnz_b: Size, offsets_b: Ints, indices_b: Ints, descr_c: D, offsets_c: IntsOut, nnz_c: Count) => {
        let terms = [(Some(descr_a), nnz_a, [NONE, offsets_a, indices_a]), (Some(descr_b), nnz_b, [NONE, offsets_b, indices_b])];
        handle.count_pair(sum(SINGLE, (m, n), terms)?, descr_c.csr([m, n, 0], [NONE, offsets_c, NONE]), None, nnz_c)
    };
    sdcz "csrgeam" (handle: H, m: Size, n: Size, alpha: Scalar, descr_a: D, nnz_a: Size, values_a: In, offsets_a: Ints,
        indices_a: Ints, beta: Scalar, descr_b: D, nnz_b: Size, values_b: In, offsets_b: Ints, indices_b: Ints,
        descr_c: D, values_c: Out, offsets_c: Ints, indices_c: IntsOut) => {
        let terms = [(Some(descr_a), nnz_a, [values_a, offsets_a, indices_a]), (Some(descr_b), nnz_b, [values_b, offsets_b, indices_b])];
        let c = descr_c.csr([m, n, UNKNOWN], [values_c, offsets_c, indices_c]);
        handle.finish_pair(sum(SINGLE, (m, n), terms)?, [Some(alpha), Some(beta)], c, None)
    };
    "bsrgeam_nnzb" (handle: H, dir: Dir, mb: Size, nb: Size, block: Dim, descr_a: D, nnzb_a: Size, offsets_a: Ints,
        indices_a: Ints, descr_b: D, nnzb_b: Size, offsets_b: Ints, indices_b: Ints, descr_c: D, offsets_c: IntsOut,
        nnzb_c: Count) => {
        let terms = [(Some(descr_a), nnzb_a, [NONE, offsets_a, indices_a]), (Some(descr_b), nnzb_b, [NONE, offsets_b, indices_b])];
        let c = descr_c.bsr(dir, block, [mb, nb, 0], [NONE, offsets_c, NONE]);
        handle.count_pair(sum((dir, block), (mb, nb), terms)?, c, None, nnzb_c)
    };
    sdcz "bsrgeam" (handle: H, dir: Dir, mb: Size, nb: Size, block: Dim, alpha: Scalar, descr_a: D, nnzb_a: Size,
        values_a: In, offsets_a: Ints, indices_a: Ints, beta: Scalar, descr_b: D, nnzb_b: Size, values_b: In,
        offsets_b: Ints, indices_b: Ints, descr_c: D, values_c: Out, offsets_c: Ints, indices_c: IntsOut) => {
        let terms = [(Some(descr_a), nnzb_a, [values_a, offsets_a, indices_a]), (Some(descr_b), nnzb_b, [values_b, offsets_b, indices_b])];
        let c = descr_c.bsr(dir, block, [mb, nb, UNKNOWN], [values_c, offsets_c, indices_c]);
        handle.finish_pair(sum((dir, block), (mb, nb), terms)?, [Some(alpha), Some(beta)], c, None)
    };

    sdcz "csrgemm_buffer_size" (handle: Idle, op_a: Trans, op_b: Trans, m: Size, n: Size, k: Size, alpha: Option<Scalar>,
        descr_a: Option<D>, nnz_a: Size, offsets_a: Ints, indices_a: Ints, descr_b: Option<D>, nnz_b: Size,
        offsets_b: Ints, indices_b: Ints, beta: Option<Scalar>, descr_d: Option<D>, nnz_d: Size, offsets_d: Ints,
        indices_d: Ints, info: I, buffer_size: Query) => {
        note_terms(&info, [alpha, beta])?;
        buffer_size.workspace(product(&info, SINGLE, [op_a, op_b], [m, n, k], [(descr_a, nnz_a, [NONE, offsets_a, indices_a]),
            (descr_b, nnz_b, [NONE, offsets_b, indices_b]), (descr_d, nnz_d, [NONE, offsets_d, indices_d])]))
    };
    "csrgemm_nnz" (handle: H, op_a: Trans, op_b: Trans, m: Size, n: Size, k: Size, descr_a: Option<D>, nnz_a: Size,
        offsets_a: Ints, indices_a: Ints, descr_b: Option<D>, nnz_b: Size, offsets_b: Ints, indices_b: Ints,
        descr_d: Option<D>, nnz_d: Size, offsets_d: Ints, indices_d: Ints, descr_c: D, offsets_c: IntsOut, nnz_c: Count,
        info: I, buffer: AnyOut) => {
        let job = product(&info, SINGLE, [op_a, op_b], [m, n, k], [(descr_a, nnz_a, [NONE, offsets_a, indices_a]),
            (descr_b, nnz_b, [NONE, offsets_b, indices_b]), (descr_d, nnz_d, [NONE, offsets_d, indices_d])])?;
        handle.count_pair(job, descr_c.csr([m, n, 0], [NONE, offsets_c, NONE]), Some(&info), nnz_c)
    };
    sdcz "csrgemm" (handle: H, op_a: Trans, op_b: Trans, m: Size, n: Size, k: Size, alpha: Option<Scalar>,
        descr_a: Option<D>, nnz_a: Size, values_a: In, offsets_a: Ints, indices_a: Ints, descr_b: Option<D>, nnz_b: Size,
        values_b: In, offsets_b: Ints, indices_b: Ints, beta: Option<Scalar>, descr_d: Option<D>, nnz_d: Size,
        values_d: In, offsets_d: Ints, indices_d: Ints, descr_c: D, values_c: Out, offsets_c: Ints, indices_c: IntsOut,
        info: I, buffer: AnyOut) => {
        let job = product(&info, SINGLE, [op_a, op_b], [m, n, k], [(descr_a, nnz_a, [values_a, offsets_a, indices_a]),
            (descr_b, nnz_b, [values_b, offsets_b, indices_b]), (descr_d, nnz_d, [values_d, offsets_d, indices_d])])?;
        handle.finish_pair(job, [alpha, beta], descr_c.csr([m, n, UNKNOWN], [values_c, offsets_c, indices_c]), Some(&info))
    };
    "csrgemm_symbolic" (handle: H, op_a: Trans, op_b: Trans, m: Size, n: Size, k: Size, descr_a: Option<D>, nnz_a: Size,
        offsets_a: Ints, indices_a: Ints, descr_b: Option<D>, nnz_b: Size, offsets_b: Ints, indices_b: Ints,
        descr_d: Option<D>, nnz_d: Size, offsets_d: Ints, indices_d: Ints, descr_c: D, nnz_c: Size, offsets_c: Ints,
        indices_c: IntsOut, info: I, buffer: AnyOut) => {
        let job = product(&info, SINGLE, [op_a, op_b], [m, n, k], [(descr_a, nnz_a, [NONE, offsets_a, indices_a]),
            (descr_b, nnz_b, [NONE, offsets_b, indices_b]), (descr_d, nnz_d, [NONE, offsets_d, indices_d])])?;
        let c = descr_c.csr([m, n, nnz_c], [NONE, offsets_c, indices_c]);
        handle.pair(Stage::Write(Arrays::INDICES), job, [None; 2], c, Some(&info)).map(drop)
    };
    sdcz "csrgemm_numeric" (handle: H, op_a: Trans, op_b: Trans, m: Size, n: Size, k: Size, alpha: Option<Scalar>,
        descr_a: Option<D>, nnz_a: Size, values_a: In, offsets_a: Ints, indices_a: Ints, descr_b: Option<D>, nnz_b: Size,
        values_b: In, offsets_b: Ints, indices_b: Ints, beta: Option<Scalar>, descr_d: Option<D>, nnz_d: Size,
        values_d: In, offsets_d: Ints, indices_d: Ints, descr_c: D, nnz_c: Size, values_c: Out, offsets_c: Ints,
        indices_c: Ints, info: I, buffer: AnyOut) => {
        let job = product(&info, SINGLE, [op_a, op_b], [m, n, k], [(descr_a, nnz_a, [values_a, offsets_a, indices_a]),
            (descr_b, nnz_b, [values_b, offsets_b, indices_b]), (descr_d, nnz_d, [values_d, offsets_d, indices_d])])?;
        let c = descr_c.csr([m, n, nnz_c], [values_c, offsets_c, indices_c]);
        handle.pair(Stage::Write(Arrays::VALUES), job, [alpha, beta], c, Some(&info)).map(drop)
    };

    sdcz "bsrgemm_buffer_size" (handle: Idle, dir: Dir, op_a: Trans, op_b: Trans, mb: Size, nb: Size, kb: Size,
        block: Dim, alpha: Option<Scalar>, descr_a: Option<D>, nnzb_a: Size, offsets_a: Ints, indices_a: Ints,
        descr_b: Option<D>, nnzb_b: Size, offsets_b: Ints, indices_b: Ints, beta: Option<Scalar>, descr_d: Option<D>,
        nnzb_d: Size, offsets_d: Ints, indices_d: Ints, info: I, buffer_size: Query) => {
        note_terms(&info, [alpha, beta])?;
        buffer_size.workspace(product(&info, (dir, block), [op_a, op_b], [mb, nb, kb], [(descr_a, nnzb_a, [NONE, offsets_a, indices_a]),
            (descr_b, nnzb_b, [NONE, offsets_b, indices_b]), (descr_d, nnzb_d, [NONE, offsets_d, indices_d])]))
    };
    "bsrgemm_nnzb" (handle: H, dir: Dir, op_a: Trans, op_b: Trans, mb: Size, nb: Size, kb: Size, block: Dim,
        descr_a: Option<D>, nnzb_a: Size, offsets_a: Ints, indices_a: Ints, descr_b: Option<D>, nnzb_b: Size,
        offsets_b: Ints, indices_b: Ints, descr_d: Option<D>, nnzb_d: Size, offsets_d: Ints, indices_d: Ints, descr_c: D,
        offsets_c: IntsOut, nnzb_c: Count, info: I, buffer: AnyOut) => {
        let job = product(&info, (dir, block), [op_a, op_b], [mb, nb, kb], [(descr_a, nnzb_a, [NONE, offsets_a, indices_a]),
            (descr_b, nnzb_b, [NONE, offsets_b, indices_b]), (descr_d, nnzb_d, [NONE, offsets_d, indices_d])])?;
        handle.count_pair(job, descr_c.bsr(dir, block, [mb, nb, 0], [NONE, offsets_c, NONE]), Some(&info), nnzb_c)
    };
    sdcz "bsrgemm" (handle: H, dir: Dir, op_a: Trans, op_b: Trans, mb: Size, nb: Size, kb: Size, block: Dim,
        alpha: Option<Scalar>, descr_a: Option<D>, nnzb_a: Size, values_a: In, offsets_a: Ints, indices_a: Ints,
        descr_b: Option<D>, nnzb_b: Size, values_b: In, offsets_b: Ints, indices_b: Ints, beta: Option<Scalar>,
        descr_d: Option<D>, nnzb_d: Size, values_d: In, offsets_d: Ints, indices_d: Ints, descr_c: D, values_c: Out,
        offsets_c: Ints, indices_c: IntsOut, info: I, buffer: AnyOut) => {
        let job = product(&info, (dir, block), [op_a, op_b], [mb, nb, kb], [(descr_a, nnzb_a, [values_a, offsets_a, indices_a]),
            (descr_b, nnzb_b, [values_b, offsets_b, indices_b]), (descr_d, nnzb_d, [values_d, offsets_d, indices_d])])?;
        let c = descr_c.bsr(dir, block, [mb, nb, UNKNOWN], [values_c, offsets_c, indices_c]);
        handle.finish_pair(job, [alpha, beta], c, Some(&info))
    };
}
