//! Conversions, set up so that Spargo and its peer make the same new matrix from the same arrays.

use anyhow::{Result, ensure};
use spargo::{
    Array, Block, Context, Csr, Format, HostSlice, HostVec, Matrix, MatrixRef, Order, Parts, Role, Sortedness, Storage,
    Strided, Target, View,
};

use super::{
    case::{Case, Vectors, stored_bytes},
    clock::{self, Timing},
    peer::{self, Peer},
    report::{Details, Record},
};

/// The blocks that are timed.
pub const BLOCK: Block = Block::new(3, 3);
/// The most elements of a matrix that is timed as a dense one.
const DENSE_LIMIT: usize = 1 << 28;
const DENSE: Format = Format::Dense(Order::RowMajor);

pub struct Conversion {
    pub name: &'static str,
    from: Format,
    /// Whether the entries are first shuffled as far as the format allows.
    is_shuffled: bool,
    to: Format,
}

const fn conversion(name: &'static str, from: Format, is_shuffled: bool, to: Format) -> Conversion {
    Conversion { name, from, is_shuffled, to }
}

pub const CONVERSIONS: [Conversion; 11] = [
    conversion("transpose", Format::Csr, false, Format::Csc),
    conversion("sort", Format::Coo, true, Format::Coo),
    conversion("assemble", Format::Coo, true, Format::Csr),
    conversion("csr_sort", Format::Csr, true, Format::Csr),
    conversion("csr_coo", Format::Csr, false, Format::Coo),
    conversion("coo_csr", Format::Coo, false, Format::Csr),
    conversion("csr_bsr", Format::Csr, false, Format::Bsr(BLOCK)),
    conversion("bsr_csr", Format::Bsr(BLOCK), false, Format::Csr),
    conversion("bsr_bsc", Format::Bsr(BLOCK), false, Format::Bsc(BLOCK)),
    conversion("csr_dense", Format::Csr, false, DENSE),
    conversion("dense_csr", DENSE, false, Format::Csr),
];

/// `a` with empty rows and columns up to a multiple of the block, which the vendors' blocks need.
pub fn padded(a: &Csr<HostVec>) -> Result<Csr<HostVec>> {
    let mut copy = a.try_map(|array| array.view().cast(array.dtype()))?;
    let (old, pattern) = (&a.pattern, &mut copy.pattern);
    (pattern.rows, pattern.cols) = (old.rows.next_multiple_of(BLOCK.height), old.cols.next_multiple_of(BLOCK.width));
    pattern.offsets = HostVec::collect(
        old.offsets.dtype(),
        (0..pattern.rows + 1).map(|row| old.offsets.view().get(row.min(old.rows))),
    )?;
    Ok(copy)
}

/// One conversion of one matrix.
pub struct Job<'a> {
    pub from: MatrixRef<'a>,
    pub is_shuffled: bool,
    pub to: Format,
    vectors: &'a mut Vectors,
}

impl Job<'_> {
    /// Times `convert`, and checks what it makes. Returns the largest error in a product with that.
    pub fn time(
        &mut self,
        cx: &mut Context,
        convert: impl Fn(&Context) -> Result<Parts<Array>>,
    ) -> Result<(Timing, f64)> {
        let timing = clock::wall(cx, |cx| convert(cx).map(drop))?;
        let made = Matrix::new(cx, convert(cx)?)?;
        // cuSPARSE leaves the rows from a dense matrix unsorted, which is not held against it.
        let is_sorted = made.view().pattern(cx)?.sortedness() <= Sortedness::Sorted;
        ensure!(is_sorted || self.from.format() == DENSE, "the result is not sorted");
        Ok((timing, self.vectors.verify(cx, made.view())?))
    }
}

/// A seeded shuffle of the entries, or of those within each row.
fn shuffled(cx: &Context, a: Csr<HostSlice<'_>>, ordered: Matrix) -> Result<Matrix> {
    let (rng, mut order) = (&mut fastrand::Rng::with_seed(3), (0..a.values.len() as i64).collect::<Vec<_>>());
    match ordered.format() {
        Format::Csr => {
            (0..a.pattern.rows).for_each(|row| rng.shuffle(&mut order[a.pattern.start(row)..a.pattern.start(row + 1)]))
        }
        _ => rng.shuffle(&mut order),
    }
    let order = Matrix::upload(cx, Parts::vector(order.len(), &order[..], &order[..]))?;
    let (order, Parts { structure, values }) = (order.view().pattern(cx)?, ordered.view().parts());
    let shuffle = |array: View<'_>| {
        let mut moved = cx.allocate(array.dtype(), array.len())?;
        spargo::vector::gather(cx, Strided::whole(array), order, moved.view_mut()).map(|()| moved)
    };
    let layout = structure
        .layout
        .try_map(|role, array| if role == Role::Indices { shuffle(array) } else { cx.cast(array, array.dtype()) })?;
    Ok(Matrix::new(cx, Parts { structure: structure.with(layout), values: shuffle(values)? })?)
}

impl Conversion {
    pub fn has_blocks(&self) -> bool {
        [self.from, self.to].contains(&Format::Bsr(BLOCK))
    }

    /// The record of this conversion, unless the matrix is too large for it.
    pub fn measure(
        &self,
        cx: &mut Context,
        peer: Option<&dyn Peer>,
        case: &mut Case<'_>,
        blank: Record,
    ) -> Result<Option<Record>> {
        if [self.from, self.to].contains(&DENSE)
            && case.a.pattern.rows.saturating_mul(case.a.pattern.cols) > DENSE_LIMIT
        {
            return Ok(None);
        }
        let mut from = MatrixRef::new(cx, case.a.map(Array::view))?
            .convert(cx, Target { keeps_repeats: true, ..self.from.into() })?;
        if self.is_shuffled {
            from = shuffled(cx, case.host, from)?;
        }
        let (from, to) = (from.view(), self.to);
        let mut job = Job { from, is_shuffled: self.is_shuffled, to, vectors: &mut case.vectors };
        let (timing, error) = job.time(cx, |cx| Ok(from.convert(cx, to)?.into_parts()))?;
        let bytes = stored_bytes(from) + stored_bytes(from.convert(cx, to)?.view());
        let bandwidth_share = bytes as f64 / (timing.time_us * 1e-6) / blank.details.copy_bandwidth;
        let details =
            Details { nnz: case.host.values.len(), csr_bytes: stored_bytes(from), bandwidth_share, ..blank.details };
        let mut record = Record { mode: "one-shot".into(), time_us: timing.time_us, error, details, ..blank };
        record.set_peer(peer.and_then(|peer| peer::best(&peer.conversions(cx, &mut job), 0)));
        Ok(Some(record))
    }
}
