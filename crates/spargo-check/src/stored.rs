//! Seeded matrices in every format, as untidy as each allows, and the comparison of a matrix with its entries.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use fastrand::Rng;
use spargo::{
    Base, Block, Context, Dtype, Format, HostVec, Layout, Matrix, MatrixRef, Number, Order, Parts, Role, Sortedness,
    Storage, c64, reference,
};

use crate::{same, spmv::problem::INDEX_TYPES};

const TALL: Block = Block { height: 3, width: 2, order: Order::ColumnMajor };

/// Every format that a matrix of any shape can have.
pub(crate) const FORMATS: [Format; 14] = [
    Format::Csr,
    Format::Csc,
    Format::Coo,
    Format::CooPairs,
    Format::Bsr(Block::new(3, 3)),
    Format::Bsr(TALL),
    Format::Bsc(Block::new(2, 5)),
    Format::Bsc(TALL),
    Format::Ell,
    Format::SlicedEll(4),
    Format::BlockedEll(2),
    Format::Hyb(None),
    Format::Dense(Order::RowMajor),
    Format::Dense(Order::ColumnMajor),
];

/// The sum at each row and column that has an entry.
pub(crate) type Table = BTreeMap<(usize, usize), c64>;

/// Small whole numbers, so that every sum is exact. Some are zero.
pub(crate) fn whole_numbers(rng: &mut Rng, dtype: Dtype, len: usize) -> Result<HostVec> {
    let mut number = |_| {
        Number::Float(c64::new(rng.i8(-3..=3).into(), if dtype.is_complex() { rng.i8(-1..=1).into() } else { 0.0 }))
    };
    Ok(HostVec::collect(dtype, (0..len).map(&mut number))?)
}

/// A layout in base zero, whose lines have up to `longest` entries in any order, with repeats and stray padding.
fn untidy(rng: &mut Rng, format: Format, (rows, cols): (usize, usize), longest: usize) -> Layout<Vec<i64>> {
    let longest = if rows == 0 || cols == 0 { 0 } else { longest };
    let indices = |rng: &mut Rng, len, count: usize, pads: bool| -> Vec<i64> {
        (0..len).map(|_| if pads && rng.u32(..3) == 0 { -1 } else { rng.i64(0..count as i64) }).collect()
    };
    let lines = |rng: &mut Rng, lines: usize, count, multiple: usize| {
        let mut offsets = vec![0];
        (0..lines).for_each(|line| {
            offsets.push(offsets[line] + (rng.usize(..=longest) >> (3 * rng.u32(..2))) as i64 * multiple as i64)
        });
        let indices = indices(rng, offsets[lines] as usize, count, matches!(format, Format::SlicedEll(_)));
        (offsets, indices)
    };
    let (listed, width) = (rows * longest / 2, longest.min(5));
    let (mut row_list, col_list) = (indices(rng, listed, rows, false), indices(rng, listed, cols, false));
    if rng.bool() {
        row_list.sort_unstable();
    }
    let (offsets, compressed) = match format {
        Format::Csr => lines(rng, rows, cols, 1),
        Format::Csc => lines(rng, cols, rows, 1),
        Format::Bsr(block) => lines(rng, rows.div_ceil(block.height), cols.div_ceil(block.width), 1),
        Format::Bsc(block) => lines(rng, cols.div_ceil(block.width), rows.div_ceil(block.height), 1),
        Format::SlicedEll(height) => lines(rng, rows.div_ceil(height), cols, height),
        _ => Default::default(),
    };
    match format {
        Format::Csr => Layout::Csr { offsets, indices: compressed },
        Format::Csc => Layout::Csc { offsets, indices: compressed },
        Format::Bsr(block) => Layout::Bsr { block, offsets, indices: compressed },
        Format::Bsc(block) => Layout::Bsc { block, offsets, indices: compressed },
        Format::SlicedEll(height) => Layout::SlicedEll { height, offsets, indices: compressed },
        Format::Coo => Layout::Coo { rows: row_list, cols: col_list },
        Format::CooPairs => {
            Layout::CooPairs { pairs: row_list.into_iter().zip(col_list).flat_map(<[_; 2]>::from).collect() }
        }
        Format::Ell => Layout::Ell { width, indices: indices(rng, rows * width, cols, true) },
        Format::BlockedEll(size) => Layout::BlockedEll {
            size,
            width,
            indices: indices(rng, rows.div_ceil(size) * width, cols.div_ceil(size), true),
        },
        Format::Hyb(_) => {
            Layout::Hyb { width, indices: indices(rng, rows * width, cols, true), rows: row_list, cols: col_list }
        }
        Format::Vector => Layout::Vector { indices: indices(rng, longest, rows * cols, false) },
        // Backwards along one side, and with gaps.
        Format::Dense(Order::RowMajor) => {
            Layout::Dense { first: 1 + rows * (cols + 2), strides: (-(cols as isize) - 2, 1) }
        }
        Format::Dense(Order::ColumnMajor) => Layout::Dense { first: 2, strides: (1, rows as isize + 1) },
    }
}

/// An untidy matrix in either base, with index types that take turns.
pub(crate) fn random(
    rng: &mut Rng,
    format: Format,
    shape: (usize, usize),
    longest: usize,
    (turn, dtype): (usize, Dtype),
) -> Result<Parts<HostVec>> {
    let (base, (offsets, indices)) = (if rng.bool() { Base::Zero } else { Base::One }, INDEX_TYPES[turn % 3]);
    let layout = untidy(rng, format, shape, longest).try_map(|role, array| {
        let numbers = array
            .into_iter()
            .map(|number| Number::Int(if number < 0 && rng.bool() { -1 } else { number + base as i64 }));
        HostVec::collect(if role == Role::Offsets { offsets } else { indices }, numbers)
    })?;
    let mut a = Parts::new(shape, layout, HostVec::zeroed(dtype, 0)?).in_base(base);
    fill(rng, &mut a, dtype).map(|()| a)
}

/// Gives `a` new values: whole numbers, and NaN wherever they are padding.
pub(crate) fn fill(rng: &mut Rng, a: &mut Parts<HostVec>, dtype: Dtype) -> Result<()> {
    let count = a.view().structure.value_count();
    a.values = HostVec::collect(Dtype::I64, (0..count).map(|position| Number::Int(position as i64)))?;
    let (used, numbers) = (reference::entries(a.view()), whole_numbers(rng, dtype, count)?);
    a.values = HostVec::collect(dtype, (0..count).map(|_| f64::NAN.into()))?;
    for position in used.into_iter().map(|entry| entry.2.int() as usize) {
        a.values.view_mut().set(position, numbers.view().get(position));
    }
    Ok(())
}

/// A dense matrix has no entry where it is zero.
pub(crate) fn table(a: &Parts<HostVec>) -> Table {
    let (mut table, is_dense) = (Table::new(), matches!(a.structure.layout, Layout::Dense { .. }));
    for (row, col, value) in
        reference::entries(a.view()).into_iter().filter(|entry| !is_dense || entry.2 != Number::Int(0))
    {
        *table.entry((row, col)).or_default() += value.complex();
    }
    table
}

/// Fails unless `found` is valid and canonical, and has this shape and these entries. Blocks may have more zeros, and a
/// dense matrix fewer.
pub(crate) fn expect(cx: &Context, found: &Matrix, shape: (usize, usize), expected: &Table) -> Result<()> {
    let (parts, format) = (found.download(cx)?, found.format());
    let sortedness = MatrixRef::new(cx, found.view().parts())?.pattern(cx)?.sortedness();
    let (mut entries, mut expected) = (table(&parts), expected.clone());
    let is_padded = matches!(format, Format::Ell | Format::SlicedEll(_) | Format::BlockedEll(_) | Format::Hyb(_));
    ensure!(
        sortedness == if is_padded { Sortedness::Grouped } else { Sortedness::Canonical },
        "the result is {sortedness:?}"
    );
    if !matches!(format, Format::Dense(_)) {
        same(reference::entries(parts.view()).len(), entries.len(), "entries, with any repeats")?;
    }
    if matches!(format, Format::Bsr(_) | Format::Bsc(_) | Format::BlockedEll(_)) {
        entries.retain(|place, value| expected.contains_key(place) || *value != c64::ZERO);
    } else if matches!(format, Format::Dense(_)) {
        expected.retain(|_, value| *value != c64::ZERO);
    }
    same((found.shape(), entries), (shape, expected), (format, parts.values.len()))
}

/// A real matrix from its rows, as CSR without its zeros.
pub(crate) fn from_rows<const N: usize>(cx: &Context, rows: &[[f64; N]]) -> Result<Matrix> {
    let dense = Matrix::upload(cx, Parts::dense((rows.len(), N), Order::RowMajor, rows.as_flattened()))?;
    Ok(dense.view().convert(cx, Format::Csr)?)
}

/// The elements of a real matrix, row by row.
pub(crate) fn to_rows(cx: &Context, a: MatrixRef<'_>) -> Result<Vec<Vec<f64>>> {
    let mut rows = vec![vec![0.0; a.shape().1]; a.shape().0];
    table(&a.parts().try_map(|array| cx.download(array))?)
        .into_iter()
        .for_each(|((row, col), value)| rows[row][col] = value.re);
    Ok(rows)
}

/// The elements of an array of integers.
pub(crate) fn integers<'a>(cx: &Context, array: impl Into<spargo::View<'a>>) -> Result<Vec<i64>> {
    Ok(cx.download(array)?.view().iter().map(Number::int).collect())
}
