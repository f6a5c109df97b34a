//! ILU(0) and IC(0), a row at a time against a dense copy of that row.

use std::ops::Range;

use fearless_simd::dispatch;
use spargo_core::{
    HostSlice, HostSliceMut, Index, Pattern, Result, Storage,
    solve::{Boost, Factorisation, Pass},
    zeroed,
};

use crate::{
    Cpu,
    combine::modulus,
    csr::{self, Rows, span, take, with_index_types},
    field::{Field, with_field},
};

/// A row that is this many times as long as the one that meets it is searched, not read.
const SEARCHED: usize = 16;
/// About the entries in one task of a sweep.
const WORK: usize = 1 << 14;

/// What the rows of one pass share.
struct Factors<'a, O, I> {
    rows: Rows<'a, O, I>,
    /// For each row: its first entry that is not left of the diagonal.
    middles: &'a [O],
    boost: Option<Boost>,
}

/// Runs `pass` on a square, canonical pattern, which for Cholesky has nothing above its diagonal.
pub fn run(
    cpu: &Cpu,
    kind: Factorisation,
    (pattern, middles): (Pattern<HostSlice<'_>>, HostSlice<'_>),
    pass: Pass<HostSlice<'_>, HostSliceMut<'_>>,
) -> Result<()> {
    with_index_types!(pattern, O, I => with_field!(pass.a.dtype(), T => {
        let factors = Factors::<O, I> { rows: Rows::new(pattern)?, middles: middles.typed()?, boost: pass.boost };
        factors.run::<T>(cpu, kind, &pattern, pass.try_map(HostSlice::typed, HostSliceMut::typed)?)
    }))
}

#[inline(always)]
fn quotient<T: Field>(sum: T, pivot: T) -> T {
    if pivot == T::ZERO { T::ZERO } else { sum.over(pivot) }
}

impl<O: Index, I: Index> Factors<'_, O, I> {
    fn run<T: Field>(
        &self,
        cpu: &Cpu,
        kind: Factorisation,
        pattern: &Pattern<HostSlice<'_>>,
        pass: Pass<&[T], &mut [T]>,
    ) -> Result<()> {
        let Pass { a, old, mut into, .. } = pass;
        // Each row of an exact pass needs the ones before it.
        let runs = if old.is_some() { csr::runs(pattern, WORK) } else { std::iter::once(0..pattern.rows).collect() };
        let tasks = runs.into_iter().map(|rows| (take(&mut into, span(self.rows.offsets, rows.clone()).len()), rows));
        let workers = (a.len() / (2 * WORK)).min(1 + a.len() / pattern.rows.max(1));
        cpu.team.each_with(
            tasks.collect(),
            workers,
            || zeroed::<T>(pattern.rows),
            |dense, (into, rows): (_, Range<usize>)| {
                let first = self.rows.offsets[rows.start].position();
                dispatch!(cpu.level, _ => for row in rows {
                    let entries = self.rows.entries(row);
                    let (done, rest) = into.split_at_mut(entries.start - first);
                    let (earlier, own) = (old.unwrap_or(done), &mut rest[..entries.len()]);
                    let (a, old) = (&a[entries.clone()], old.map(|old| &old[entries]));
                    match kind {
                        Factorisation::Lu => self.eliminate(row, (a, old), earlier, dense, own),
                        Factorisation::Cholesky => self.project(row, (a, old), earlier, dense, own),
                    }
                })
            },
        )
    }

    /// The pivot of `row` in `factors`, and the entries after it.
    #[inline(always)]
    fn pivot<T: Field>(&self, row: usize, factors: &[T]) -> (T, Range<usize>) {
        let (middle, end) = (self.middles[row].position(), self.rows.offsets[row + 1].position());
        if middle < end && self.rows.indices[middle].position() == row {
            (factors[middle], middle + 1..end)
        } else {
            (T::ZERO, middle..end)
        }
    }

    /// Calls `visit` with the column and the value of each of `entries` whose column is among `wanted`, and maybe of
    /// the others.
    #[inline(always)]
    fn meet<T: Field>(&self, entries: Range<usize>, factors: &[T], wanted: &[I], mut visit: impl FnMut(usize, T)) {
        let (columns, values) = (&self.rows.indices[entries.clone()], &factors[entries]);
        if columns.len() > SEARCHED * (wanted.len() + 1) {
            for found in wanted.iter().filter_map(|col| columns.binary_search(col).ok()) {
                visit(columns[found].position(), values[found]);
            }
        } else {
            columns.iter().zip(values).for_each(|(col, &value)| visit(col.position(), value));
        }
    }

    /// One row of ILU(0). What falls outside its pattern in `dense` is never read.
    #[inline(always)]
    fn eliminate<T: Field>(
        &self,
        row: usize,
        (a, old): (&[T], Option<&[T]>),
        earlier: &[T],
        dense: &mut [T],
        into: &mut [T],
    ) {
        let (columns, left) = (self.rows.columns(row), self.middles[row].position() - self.rows.entries(row).start);
        columns.iter().zip(a).for_each(|(col, &value)| dense[col.position()] = value);
        for (own, inner) in columns[..left].iter().map(|col| col.position()).enumerate() {
            let (pivot, right) = self.pivot(inner, earlier);
            into[own] = quotient(dense[inner], pivot);
            let factor = old.map_or(into[own], |old| old[own]);
            self.meet(right, earlier, &columns[own + 1..], |col, value| {
                dense[col] = dense[col].minus(factor.times(value))
            });
        }
        columns[left..].iter().zip(&mut into[left..]).for_each(|(col, into)| *into = dense[col.position()]);
        if let Some(boost) = self.boost
            && columns.get(left) == Some(&I::at(row))
            && modulus(into[left].cast()) <= boost.tolerance
        {
            into[left] = T::from_number(boost.value);
        }
    }

    /// One row of IC(0). `dense` is zero between rows.
    #[inline(always)]
    fn project<T: Field>(
        &self,
        row: usize,
        (a, old): (&[T], Option<&[T]>),
        earlier: &[T],
        dense: &mut [T],
        into: &mut [T],
    ) {
        let (columns, left) = (self.rows.columns(row), self.middles[row].position() - self.rows.entries(row).start);
        let mut squares = T::ZERO;
        for (own, col) in columns[..left].iter().map(|col| col.position()).enumerate() {
            let (others, mut sum) = (self.rows.entries(col).start..self.middles[col].position(), a[own]);
            self.meet(others, earlier, &columns[..own], |inner, value| {
                sum = sum.minus(dense[inner].times(value.conjugate()))
            });
            into[own] = quotient(sum, self.pivot(col, earlier).0);
            dense[col] = old.map_or(into[own], |old| old[own]);
            squares = squares.plus(dense[col].times(dense[col].conjugate()));
        }
        columns[..left].iter().for_each(|col| dense[col.position()] = T::ZERO);
        if let Some(into) = into.get_mut(left) {
            let pivot = a[left].minus(squares).cast::<f64>();
            let pivot =
                self.boost.filter(|boost| pivot <= boost.tolerance).map_or(pivot, |boost| boost.value.complex().re);
            *into = if pivot > 0.0 { T::from_number(pivot.sqrt().into()) } else { T::ZERO };
        }
    }
}
