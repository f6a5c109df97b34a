//! Plain versions of each operation: the oracle for every back end. They expect valid arguments.

use crate::{Csr, Dtype, HostSlice, Number, Op, Pattern, Storage, Strided, c64, spmv::Operands, with_type};

/// The row and column of each entry, from zero, in storage order.
pub fn entries<'a>(pattern: Pattern<HostSlice<'a>>) -> impl Iterator<Item = (usize, usize)> + 'a {
    let at = move |array: HostSlice<'_>, position| array.get(position).int() as usize - pattern.base as usize;
    (0..pattern.rows).flat_map(move |row| {
        (at(pattern.offsets, row)..at(pattern.offsets, row + 1)).map(move |entry| (row, at(pattern.indices, entry)))
    })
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
    fn add(&mut self, factors: &[Number]) {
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
pub fn spmv(op: Op, a: Csr<HostSlice<'_>>, operands: &SpmvOperands<'_>) -> Vec<Sum> {
    let Operands { alpha, x, beta, y } = *operands;
    let element = |vector: Strided<HostSlice<'_>>, index| vector.data.get(vector.position(index));
    let mut sums = vec![Sum::default(); y.len];
    for (entry, (row, col)) in entries(a.pattern).enumerate() {
        let (row, col) = op.shape(row, col);
        let mut value = a.values.get(entry);
        if op.conjugates() && a.values.dtype().is_complex() {
            value = value.complex().conj().into();
        }
        sums[row].add(&[alpha, value, element(x, col)]);
    }
    if beta != Number::Int(0) {
        sums.iter_mut().enumerate().for_each(|(row, sum)| sum.add(&[beta, element(y, row)]));
    }
    sums
}
