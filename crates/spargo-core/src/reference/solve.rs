//! The equations that solutions and incomplete factors must meet, which is a check that shares no step with a solver.

use super::visit_entries;
use crate::{Csr, HostSlice, Parts, c64, solve::Factorisation};

/// For each row: the modulus of `b − A·x`, and the sum of the moduli of its terms.
pub fn residuals(a: Parts<HostSlice<'_>>, x: impl Fn(usize) -> c64, b: impl Fn(usize) -> c64) -> Vec<(f64, f64)> {
    let mut sums: Vec<_> = (0..a.structure.rows).map(|row| (b(row), b(row).l1_norm())).collect();
    visit_entries(a, |(row, col, value)| {
        let term = value.complex() * x(col);
        sums[row] = (sums[row].0 - term, sums[row].1 + term.l1_norm());
    });
    sums.into_iter().map(|(rest, size)| (rest.norm(), size)).collect()
}

/// How far the product of the factors is from `value` at one of their entries, as a share of its terms.
///
/// The factors are canonical, in base zero, and have their diagonal.
pub fn factor_error(kind: Factorisation, factors: Csr<HostSlice<'_>>, (row, col): (usize, usize), value: c64) -> f64 {
    let Csr { pattern, values } = factors;
    let at = |row: usize, col: usize| {
        let (mut low, mut high) = (pattern.start(row), pattern.start(row + 1));
        while low < high {
            let middle = low.midpoint(high);
            match pattern.indices.position(middle) {
                found if found == col => return values.get(middle).complex(),
                found if found < col => low = middle + 1,
                _ => high = middle,
            }
        }
        c64::ZERO
    };
    let inners = (pattern.start(row)..pattern.start(row + 1)).map(|entry| pattern.indices.position(entry));
    let terms = inners.take_while(|&inner| inner <= row.min(col)).map(|inner| match kind {
        Factorisation::Lu if inner == row => at(inner, col),
        Factorisation::Lu => at(row, inner) * at(inner, col),
        Factorisation::Cholesky => at(row, inner) * at(col, inner).conj(),
    });
    let (rest, size) = terms.fold((value, value.l1_norm()), |(rest, size), term| (rest - term, size + term.l1_norm()));
    rest.norm() / size.max(1e-30)
}
