//! The values of one row of a product, whose columns are known.

use std::mem;

use spargo_core::{Index, Number, Result, spgemm::Values, zeroed};

use super::columns::{AHEAD, upcoming};
use crate::{arena::prefetch, csr::Rows, lanes::Sum};

/// A thread's dense row. With none, each term searches for its place.
pub(super) struct Sums<T> {
    dense: Vec<T>,
    /// Whether every term has a place, which leaves the dense row clear.
    is_exact: bool,
}

impl<T: Sum> Sums<T> {
    pub fn new(cols: usize, is_exact: bool) -> Result<Self> {
        Ok(Self { dense: zeroed(cols)?, is_exact })
    }

    #[inline(always)]
    pub fn row<O: Index, I: Index>(
        &mut self,
        a: Rows<'_, O, I>,
        b: Rows<'_, O, I>,
        terms: &Values<&[T], ()>,
        row: usize,
        columns: &[I],
        into: &mut [T],
    ) {
        let dense = &mut self.dense[..];
        if dense.is_empty() {
            by_search(a, b, terms, row, columns, into);
        } else {
            if !self.is_exact {
                columns.iter().for_each(|col| dense[col.position()] = T::ZERO);
            }
            for entry in a.entries(row) {
                prefetch(terms.b.as_ptr().wrapping_add(upcoming(a, b, entry + AHEAD)).cast());
                let (factor, entries) = (terms.a[entry], b.entries(a.indices[entry].position()));
                for (col, value) in b.indices[entries.clone()].iter().zip(&terms.b[entries]) {
                    let sum = &mut dense[col.position()];
                    *sum = sum.plus(factor.times(*value));
                }
            }
            into.iter_mut().zip(columns).for_each(|(to, col)| *to = mem::replace(&mut dense[col.position()], T::ZERO));
        }
        if terms.alpha != Number::Int(1) {
            let alpha = T::from_number(terms.alpha);
            into.iter_mut().for_each(|sum| *sum = alpha.times(*sum));
        }
    }
}

#[inline(never)]
fn by_search<O: Index, I: Index, T: Sum>(
    a: Rows<'_, O, I>,
    b: Rows<'_, O, I>,
    terms: &Values<&[T], ()>,
    row: usize,
    columns: &[I],
    into: &mut [T],
) {
    let (blocks, product) = (terms.blocks, terms.blocks.product());
    let [left, right, out] = [blocks.a, blocks.b, product]
        .map(|block| (block.area(), block.strides().0 as usize, block.strides().1 as usize));
    into.fill(T::ZERO);
    for entry in a.entries(row) {
        let (inner, mut place) = (a.indices[entry].position(), 0);
        let (depth, factors) =
            (blocks.a.width.min(blocks.inner - inner * blocks.a.width), &terms.a[entry * left.0..][..left.0]);
        for other in b.entries(inner) {
            let col = b.indices[other];
            if columns.get(place) != Some(&col) {
                place += columns[place..].partition_point(|&found| found < col);
                if columns.get(place) != Some(&col) {
                    continue;
                }
            }
            let (values, sums) = (&terms.b[other * right.0..][..right.0], &mut into[place * out.0..][..out.0]);
            for i in 0..product.height {
                for j in 0..product.width {
                    let sum = &mut sums[i * out.1 + j * out.2];
                    *sum = (0..depth).fold(*sum, |sum, k| {
                        sum.plus(factors[i * left.1 + k * left.2].times(values[k * right.1 + j * right.2]))
                    });
                }
            }
            place += 1;
        }
    }
}
