//! Plain versions of each operation: the oracle for every back end. They expect valid arguments.

mod solve;

use std::collections::BTreeMap;

pub use solve::{factor_error, residuals};

use crate::{
    Block, Dtype, HostSlice, Layout, Number, Op, Parts, Storage, Strided, Structure, c64,
    spmm::{self, Dense},
    spmv::Operands,
    with_type,
};

/// A row and a column, from zero, and a value.
pub type Entry = (usize, usize, Number);

/// Calls `visit` with the row, the column and the value's position of each stored entry, padding aside.
fn visit_stored<'a>(a: Structure<HostSlice<'a>>, visit: &mut dyn FnMut(usize, usize, usize)) {
    // Padding wraps around to a column that no matrix has.
    let at = |array: HostSlice<'_>, position| (array.get(position).int() as usize).wrapping_sub(a.base as usize);
    let run = |offsets, line| at(offsets, line) - a.skipped..at(offsets, line + 1) - a.skipped;
    let slots = |offsets: HostSlice<'a>| -> Vec<_> {
        (0..offsets.len() - 1).flat_map(|line| run(offsets, line).map(move |slot| (line, slot))).collect()
    };
    let mut block =
        |Block { height, width, .. }, (row, col): (usize, usize), first: usize, (down, across): (isize, isize)| {
            for (i, j) in (0..height).flat_map(|i| (0..width).map(move |j| (i, j))) {
                let (row, col) = (row * height + i, col.saturating_mul(width).saturating_add(j));
                if row < a.rows && col < a.cols {
                    visit(row, col, first.wrapping_add_signed(i as isize * down + j as isize * across));
                }
            }
        };
    let mut one = |row, col, position| block(Block::SCALAR, (row, col), position, (0, 0));
    match a.layout {
        Layout::Csr { offsets, indices } => {
            (0..a.rows).for_each(|row| run(offsets, row).for_each(|slot| one(row, at(indices, slot), slot)))
        }
        Layout::Csc { offsets, indices } => {
            (0..a.cols).for_each(|col| run(offsets, col).for_each(|slot| one(at(indices, slot), col, slot)))
        }
        Layout::Coo { rows, cols } => (0..rows.len()).for_each(|slot| one(at(rows, slot), at(cols, slot), slot)),
        Layout::CooPairs { pairs } => {
            (0..pairs.len() / 2).for_each(|slot| one(at(pairs, 2 * slot), at(pairs, 2 * slot + 1), slot))
        }
        Layout::Vector { indices } if a.cols == 1 => {
            (0..indices.len()).for_each(|slot| one(at(indices, slot), 0, slot))
        }
        Layout::Vector { indices } => (0..indices.len()).for_each(|slot| one(0, at(indices, slot), slot)),
        Layout::Ell { indices, .. } => (0..indices.len()).for_each(|slot| one(slot % a.rows, at(indices, slot), slot)),
        Layout::Hyb { indices, rows, cols, .. } => {
            (0..indices.len()).for_each(|slot| one(slot % a.rows, at(indices, slot), slot));
            (0..rows.len()).for_each(|slot| one(at(rows, slot), at(cols, slot), indices.len() + slot));
        }
        Layout::SlicedEll { height, offsets, indices } => {
            slots(offsets)
                .into_iter()
                .for_each(|(slice, slot)| one(slice * height + slot % height, at(indices, slot), slot));
        }
        Layout::Bsr { block: shape, offsets, indices } | Layout::Bsc { block: shape, offsets, indices } => {
            for (line, slot) in slots(offsets) {
                let place = Op::new(matches!(a.layout, Layout::Bsc { .. }), false).shape(line, at(indices, slot));
                block(shape, place, slot * shape.area(), shape.strides());
            }
        }
        Layout::BlockedEll { size, width, indices } => {
            for (slot, row) in (0..indices.len()).map(|slot| (slot, slot / width)) {
                let first = row * size * width * size + slot % width * size;
                block(Block::new(size, size), (row, at(indices, slot)), first, ((width * size) as isize, 1));
            }
        }
        Layout::Dense { first, strides } => block(Block::new(a.rows, a.cols), (0, 0), first, strides),
    }
}

/// `number` conjugated, if it is complex.
pub fn conjugate(number: Number) -> Number {
    if let Number::Float(value) = number { Number::Float(value.conj()) } else { number }
}

/// Calls `visit` with each entry, in storage order. One that a symmetry implies follows its image.
pub fn visit_entries(Parts { structure, values }: Parts<HostSlice<'_>>, mut visit: impl FnMut(Entry)) {
    let symmetry = structure.symmetry;
    visit_stored(structure, &mut |row, col, position| {
        let (value, diagonal) = (values.get(position), col as i64 - row as i64);
        if symmetry.triangle().is_none_or(|triangle| triangle.diagonals(0).contains(&diagonal)) {
            visit((row, col, value));
        }
        if symmetry.triangle().is_some_and(|triangle| triangle.strict().contains(&diagonal)) {
            visit((col, row, if symmetry.conjugates() { conjugate(value) } else { value }));
        }
    });
}

/// What [`visit_entries`] visits.
pub fn entries<'a>(a: impl Into<Parts<HostSlice<'a>>>) -> Vec<Entry> {
    let mut entries = Vec::new();
    visit_entries(a.into(), |entry| entries.push(entry));
    entries
}

/// A sum of products in the widest arithmetic, which knows how far a narrower one may stray from it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum {
    int: i64,
    float: c64,
    magnitude: f64,
    terms: usize,
}

impl Sum {
    /// Adds the product of `factors`.
    pub fn add(&mut self, factors: &[Number]) {
        let product = factors.iter().map(|factor| factor.complex()).reduce(multiply).unwrap_or_default();
        self.int = self.int.wrapping_add(factors.iter().fold(1, |all, factor| factor.int().wrapping_mul(all)));
        self.float += product;
        self.magnitude += product.l1_norm();
        self.terms += 1;
    }

    /// The sum as an element of `dtype`.
    pub fn value(&self, dtype: Dtype) -> Number {
        let wide = if dtype.is_integer() { Number::Int(self.int) } else { Number::Float(self.float) };
        with_type!(dtype, T => <T as crate::Scalar>::from_number(wide).into())
    }

    /// The distance to `found`, an element of `dtype`, as a share of the terms' total size.
    pub fn error(&self, found: Number, dtype: Dtype) -> f64 {
        let (expected, actual) = (self.value(dtype), found.complex());
        if expected == found || !expected.complex().is_finite() && !actual.is_finite() {
            0.0
        } else if dtype.is_integer() || !actual.is_finite() {
            f64::INFINITY
        } else {
            // The floor is where f16 turns subnormal and stops having a relative precision.
            let floor = if dtype == Dtype::F16 { 6.2e-5 } else { f64::MIN_POSITIVE };
            (actual - self.float).norm() / self.magnitude.max(floor)
        }
    }

    /// Whether rounding alone, in any order of summation, explains `found`.
    pub fn admits(&self, found: Number, dtype: Dtype) -> bool {
        let summing = 2.0 * (self.terms + 4) as f64 * epsilon(dtype.accumulator());
        self.error(found, dtype) <= summing + epsilon(dtype)
    }
}

/// Real factors multiply as reals, so that an infinity does not make the imaginary part NaN.
fn multiply(a: c64, b: c64) -> c64 {
    if a.im == 0.0 && b.im == 0.0 { (a.re * b.re).into() } else { a * b }
}

fn epsilon(dtype: Dtype) -> f64 {
    match dtype.real() {
        Dtype::F16 => half::f16::EPSILON.into(),
        Dtype::Bf16 => half::bf16::EPSILON.into(),
        Dtype::F32 => f32::EPSILON.into(),
        Dtype::F64 => f64::EPSILON,
        _ => 0.0,
    }
}

/// The dense side of [`spmv`], where `y` holds the old elements.
pub type SpmvOperands<'a> = Operands<HostSlice<'a>, HostSlice<'a>>;

/// Each element of `α·op(A)·x + β·y`.
pub fn spmv<'a>(op: Op, a: impl Into<Parts<HostSlice<'a>>>, operands: &SpmvOperands<'_>) -> Vec<Sum> {
    let Operands { alpha, x, beta, y } = *operands;
    let element = |vector: Strided<HostSlice<'_>>, index| vector.data.get(vector.position(index));
    let mut sums = vec![Sum::default(); y.len];
    visit_entries(a.into(), |(row, col, value)| {
        let (row, col) = op.shape(row, col);
        sums[row].add(&[alpha, if op.conjugates() { conjugate(value) } else { value }, element(x, col)]);
    });
    if beta != Number::Int(0) {
        sums.iter_mut().enumerate().for_each(|(row, sum)| sum.add(&[beta, element(y, row)]));
    }
    sums
}

/// An element of one member of `matrix`.
pub fn element(matrix: &Dense<HostSlice<'_>>, member: usize, row: usize, col: usize) -> Number {
    let element = matrix.data.get(matrix.position(member, row, col));
    if matrix.conjugates { conjugate(element) } else { element }
}

/// The dense side of [`spmm`], where `C` holds the old elements.
pub type SpmmOperands<'a> = spmm::Operands<HostSlice<'a>, HostSlice<'a>>;

/// Each element of one column of `α·op(A)·B + β·C`, for one member of `B` and `C`.
pub fn spmm(op: Op, a: Parts<HostSlice<'_>>, operands: &SpmmOperands<'_>, member: usize, col: usize) -> Vec<Sum> {
    let spmm::Operands { alpha, b, beta, c } = *operands;
    let mut sums = vec![Sum::default(); c.rows];
    visit_entries(a, |(row, inner, value)| {
        let (row, inner) = op.shape(row, inner);
        sums[row].add(&[
            alpha,
            if op.conjugates() { conjugate(value) } else { value },
            element(&b, member, inner, col),
        ]);
    });
    if beta != Number::Int(0) {
        sums.iter_mut().enumerate().for_each(|(row, sum)| sum.add(&[beta, element(&c, member, row, col)]));
    }
    sums
}

/// The dense side of [`sddmm`].
pub type Factors<'a> = spmm::Factors<HostSlice<'a>>;

/// What `α·U·V + β·A` makes of an entry of `A`, for one member of `U` and `V`.
pub fn sddmm((row, col, old): Entry, Factors { alpha, u, v, beta }: &Factors<'_>, member: usize) -> Sum {
    let mut sum = Sum::default();
    (0..u.cols).for_each(|inner| sum.add(&[*alpha, element(u, member, row, inner), element(v, member, inner, col)]));
    if *beta != Number::Int(0) {
        sum.add(&[*beta, old]);
    }
    sum
}

/// The sum at each row and column of a sparse result.
pub type Sums = BTreeMap<(usize, usize), Sum>;

fn oriented(op: Op, (row, col, value): Entry) -> Entry {
    let (row, col) = op.shape(row, col);
    (row, col, if op.conjugates() { conjugate(value) } else { value })
}

/// Adds `α·op(A)` to `sums`. With α = 0 only the pattern counts.
pub fn add(sums: &mut Sums, alpha: Number, op: Op, a: Parts<HostSlice<'_>>) {
    visit_entries(a, |entry| {
        let (row, col, value) = oriented(op, entry);
        sums.entry((row, col)).or_default().add(&[alpha, if alpha == Number::Int(0) { alpha } else { value }]);
    });
}

/// Each entry of `α·op(A)·op(B)`.
pub fn spgemm(alpha: Number, (left, a): (Op, Parts<HostSlice<'_>>), (right, b): (Op, Parts<HostSlice<'_>>)) -> Sums {
    let (mut rows, mut sums) = (BTreeMap::<usize, Vec<Entry>>::new(), Sums::new());
    entries(b)
        .into_iter()
        .map(|entry| oriented(right, entry))
        .for_each(|entry| rows.entry(entry.0).or_default().push(entry));
    for (row, inner, factor) in entries(a).into_iter().map(|entry| oriented(left, entry)) {
        for &(_, col, value) in rows.get(&inner).into_iter().flatten() {
            sums.entry((row, col)).or_default().add(&[alpha, factor, value]);
        }
    }
    sums
}
