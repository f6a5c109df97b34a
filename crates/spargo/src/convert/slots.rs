//! Every format as a list of slots, each with a row, a column and the position of its value.

use spargo_core::{Format, Layout, Order, Sortedness, Storage, Structure, Symmetry, formula::Expr};

use crate::{PatternRef, View, primitives::Formula};

/// One slot, in a formula. It is an entry if it lies inside the shape.
#[derive(Clone, Copy)]
pub(crate) struct Slot<'f> {
    pub row: Expr<'f>,
    pub col: Expr<'f>,
    pub value: Expr<'f>,
    /// Whether it is the conjugate image of a stored entry, in a Hermitian matrix.
    pub conjugates: Option<Expr<'f>>,
}

/// Whether the slots come column by column rather than row by row, if they come in either way.
pub(super) fn direction(PatternRef { structure, sortedness }: &PatternRef<'_>) -> Option<bool> {
    match structure.layout.format() {
        _ if structure.symmetry != Symmetry::General => None,
        Format::Hyb(_) => None,
        Format::Coo | Format::CooPairs => (*sortedness <= Sortedness::Grouped).then_some(false),
        Format::Vector => Some(structure.cols == 1),
        format => Some(matches!(format, Format::Csc | Format::Bsc(_) | Format::Dense(Order::ColumnMajor))),
    }
}

pub(super) fn count(structure: &Structure<View<'_>>) -> usize {
    let stored = if let Layout::Dense { .. } = structure.layout {
        structure.rows * structure.cols
    } else {
        structure.value_count()
    };
    if structure.symmetry == Symmetry::General { stored } else { 2 * stored }
}

/// Whether every slot is sure to be an entry.
pub(super) fn are_all_entries(structure: &Structure<View<'_>>) -> bool {
    structure.symmetry == Symmetry::General
        && match structure.layout.format() {
            Format::Bsr(block) | Format::Bsc(block) => {
                structure.rows.is_multiple_of(block.height) && structure.cols.is_multiple_of(block.width)
            }
            format => !matches!(format, Format::Ell | Format::SlicedEll(_) | Format::BlockedEll(_) | Format::Hyb(_)),
        }
}

/// The slot of this number, which must never fall as the formula's index grows.
pub(crate) fn slot<'f, 'a>(f: &'f Formula<'a>, structure: &Structure<View<'a>>, number: Expr<'f>) -> Slot<'f> {
    let Some(triangle) = structure.symmetry.triangle() else {
        let (row, col, value) = stored(f, structure, number);
        return Slot { row, col, value, conjugates: None };
    };
    let (number, is_image) = number.div_rem(2);
    let (row, col, value) = stored(f, structure, number);
    let depth = if triangle.diagonals(0).contains(&1) { col - row } else { row - col };
    Slot {
        row: is_image.choose(col, row).when(!depth.below(is_image)),
        col: is_image.choose(row, col),
        value,
        conjugates: structure.symmetry.conjugates().then_some(is_image),
    }
}

/// The row, the column and the value's position of a stored slot.
fn stored<'f, 'a>(
    f: &'f Formula<'a>,
    structure: &Structure<View<'a>>,
    number: Expr<'f>,
) -> (Expr<'f>, Expr<'f>, Expr<'f>) {
    let Structure { rows, cols, base, skipped, .. } = *structure;
    let index = |indices: View<'a>, slot| f.input(indices).at(slot) - base;
    // The band that holds a slot, its first slot and their number.
    let band = |offsets: View<'a>, slot: Expr<'f>| {
        let (offsets, first) = (f.input(offsets), f.number(base as usize + skipped));
        let band = offsets.owner(slot + first);
        let (start, len) = offsets.run(band);
        (band, start - first, len)
    };
    let ell = |width: usize, indices| {
        let (row, step) = number.div_rem(width);
        let slot = step * rows + row;
        (row, index(indices, slot), slot)
    };
    let listed = |entry| {
        structure.triplets(false).map_or([entry; 2], |triplets| triplets.stored(f, entry).map(|index| index - base))
    };
    if let Some((pattern, block, is_transposed)) = structure.compressed() {
        let (area, width, (down, across)) = (f.number(block.area()), f.number(block.width), block.strides());
        let (band, start, len) = band(pattern.offsets, number / area);
        let (i, term) = (number - start * area).div_rem(len * width);
        let (link, j) = term.div_rem(width);
        let (major, minor) = (band * block.height + i, index(pattern.indices, start + link) * width + j);
        let value = (start + link) * area + i * down + j * across;
        return if is_transposed { (minor, major, value) } else { (major, minor, value) };
    }
    match structure.layout {
        Layout::Ell { width, indices } => ell(width, indices),
        Layout::Hyb { width, indices, .. } => {
            let ((row, col, value), [listed_row, listed_col]) = (ell(width, indices), listed(number - indices.len()));
            let is_ell = number.below(indices.len());
            (is_ell.choose(row, listed_row), is_ell.choose(col, listed_col), is_ell.choose(value, number))
        }
        Layout::SlicedEll { height, offsets, indices } => {
            let (slice, start, len) = band(offsets, number);
            let (i, step) = (number - start).div_rem(len / height);
            let slot = start + step * height + i;
            (slice * height + i, index(indices, slot), slot)
        }
        Layout::BlockedEll { size, width, indices } => {
            let (row, term) = number.div_rem(width.wrapping_mul(size));
            let (link, j) = term.div_rem(size);
            (row, index(indices, row / size * width + link) * size + j, number)
        }
        Layout::Dense { first, strides } => {
            let order = if structure.layout.format() == Format::Dense(Order::RowMajor) {
                Order::RowMajor
            } else {
                Order::ColumnMajor
            };
            let (row, col) = split(number, order, (rows, cols));
            // Without gaps, finding the elements that are not zero needs no division.
            let is_packed = strides == order.strides(rows, cols);
            (row, col, if is_packed { number } else { row * strides.0 + col * strides.1 } + first)
        }
        _ => {
            let [row, col] = listed(number);
            (row, col, number)
        }
    }
}

/// The row and the column of the element at `place`, in an array of this order and shape.
pub(super) fn split(place: Expr<'_>, order: Order, (rows, cols): (usize, usize)) -> (Expr<'_>, Expr<'_>) {
    let (major, minor) = place.div_rem(if order == Order::RowMajor { cols } else { rows });
    if order == Order::RowMajor { (major, minor) } else { (minor, major) }
}
