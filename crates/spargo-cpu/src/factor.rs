//! ILU(0) and IC(0), a row at a time against a dense copy of that row, in the order of the [levels](crate::levels).

use std::{ops::Range, slice};

use fearless_simd::dispatch;
use spargo_core::{
    HostSlice, HostSliceMut, Index, Pattern, Result, Storage, Triangle,
    solve::{Boost, Factorisation, Pass},
    zeroed,
};

use crate::{
    Cpu,
    arena::prefetch,
    combine::modulus,
    csr::{Rows, span, with_index_types},
    field::{Field, Shared, with_field},
    levels::{Order, Turn},
};

/// A row that is this many times as long as the one that meets it is searched, not read.
const SEARCHED: usize = 16;
/// About how many entries of a solve take as long as one here.
const COST: usize = 8;
/// How many slots ahead the rows that one names are asked for.
const AHEAD: usize = 2;

/// The order in which the rows of one pattern are found.
pub struct Schedule(Order);

impl Schedule {
    /// For a square, canonical pattern, which for Cholesky has nothing above its diagonal.
    pub fn new(cpu: &Cpu, pattern: Pattern<HostSlice<'_>>) -> Result<Self> {
        with_index_types!(pattern, O, I => Order::new(cpu, Rows::<O, I>::new(pattern)?, Triangle::Lower)).map(Self)
    }

    /// Runs `pass`. `middles` has the first entry of each row that is not left of the diagonal.
    ///
    /// # Safety
    /// The pattern must be the one that it was made for, with a value for each entry in each array.
    pub unsafe fn run(
        &self,
        cpu: &Cpu,
        kind: Factorisation,
        (pattern, middles): (Pattern<HostSlice<'_>>, HostSlice<'_>),
        pass: Pass<HostSlice<'_>, HostSliceMut<'_>>,
    ) -> Result<()> {
        with_index_types!(pattern, O, I => with_field!(pass.a.dtype(), T => {
            let Pass { a, old, boost, into } = pass.try_map(HostSlice::typed::<T>, HostSliceMut::typed::<T>)?;
            let (rows, middles, into) = (Rows::<O, I>::new(pattern)?, middles.typed()?, Shared::new(into));
            Factors { rows, middles, boost, old, into }.run(cpu, &self.0, kind, a)
        }))
    }
}

/// What the rows of one pass share.
struct Factors<'a, O, I, T> {
    rows: Rows<'a, O, I>,
    middles: &'a [O],
    boost: Option<Boost>,
    old: Option<&'a [T]>,
    into: Shared<T>,
}

#[inline(always)]
fn quotient<T: Field>(sum: T, pivot: T) -> T {
    if pivot == T::ZERO { T::ZERO } else { sum.over(pivot) }
}

/// Calls `visit` with each of `columns` that is among `wanted` and its value, and maybe with the others.
#[inline(always)]
fn meet<I: Index, T: Field>(columns: &[I], values: &[T], wanted: &[I], mut visit: impl FnMut(usize, T)) {
    if columns.len() > SEARCHED * (wanted.len() + 1) {
        for found in wanted.iter().filter_map(|col| columns.binary_search(col).ok()) {
            visit(columns[found].position(), values[found]);
        }
    } else {
        columns.iter().zip(values).for_each(|(col, &value)| visit(col.position(), value));
    }
}

impl<O: Index, I: Index, T: Field> Factors<'_, O, I, T> {
    fn run(&self, cpu: &Cpu, order: &Order, kind: Factorisation, a: &[T]) -> Result<()> {
        let (slots, count) = (order.slots::<I>()?, self.middles.len());
        // The threads' dense rows stay within a few times the size of the values.
        let workers = order.workers(COST).min(2 + 2 * a.len() / count);
        order.run(
            cpu,
            workers,
            || zeroed::<T>(count),
            |dense, turn| {
                // SAFETY: this thread alone has the turn's rows.
                let own = |entries: Range<usize>| unsafe {
                    slice::from_raw_parts_mut(self.into.at(entries.start), entries.len())
                };
                dispatch!(cpu.level, _ => match turn {
                    Turn::Begin(window) => {
                        let entries = span(self.rows.offsets, window.rows.clone());
                        own(entries.clone()).copy_from_slice(&a[entries]);
                    }
                    Turn::Work(stretch) => for slot in stretch.slots.clone() {
                        slots.get(slot + AHEAD).into_iter().for_each(|&later| self.ask_for(later));
                        let [row, left] = slots[slot].map(I::position);
                        match kind {
                            Factorisation::Lu => self.eliminate(row, left, dense, own(self.rows.entries(row))),
                            Factorisation::Cholesky => self.project(row, left, dense, own(self.rows.entries(row))),
                        }
                    },
                    Turn::End(_) => {}
                })
            },
        )
    }

    /// Asks for the rows that a slot names, unless they are near enough to be in the cache.
    #[inline(always)]
    fn ask_for(&self, [row, left]: [I; 2]) {
        const NEAR: usize = 1 << 11;
        for inner in self.rows.columns(row.position())[..left.position()]
            .iter()
            .take_while(|inner| inner.position() + NEAR < row.position())
        {
            let middle = self.middles[inner.position()].position();
            prefetch(self.into.at(middle).cast());
            prefetch(self.rows.indices.as_ptr().wrapping_add(middle).cast());
        }
    }

    /// The columns and the factors of some entries of a row that the current one names.
    #[inline(always)]
    fn earlier(&self, entries: Range<usize>) -> (&[I], &[T]) {
        // SAFETY: such a row is done, so no thread writes it.
        let done = || unsafe { slice::from_raw_parts(self.into.at(entries.start), entries.len()) };
        (&self.rows.indices[entries.clone()], self.old.map_or_else(done, |old| &old[entries.clone()]))
    }

    /// The pivot of such a row, and the columns and the factors after it.
    #[inline(always)]
    fn upper(&self, row: usize) -> (T, &[I], &[T]) {
        match self.earlier(self.middles[row].position()..self.rows.offsets[row + 1].position()) {
            ([col, columns @ ..], [pivot, values @ ..]) if col.position() == row => (*pivot, columns, values),
            (columns, values) => (T::ZERO, columns, values),
        }
    }

    /// One row of ILU(0), in place, with `left` entries before its diagonal. What falls outside its pattern in `dense` is
    /// never read.
    #[inline(always)]
    fn eliminate(&self, row: usize, left: usize, dense: &mut [T], values: &mut [T]) {
        let (columns, first) = (self.rows.columns(row), self.rows.entries(row).start);
        columns.iter().zip(&*values).for_each(|(col, &value)| dense[col.position()] = value);
        for (own, inner) in columns[..left].iter().map(|col| col.position()).enumerate() {
            let (pivot, others, factors) = self.upper(inner);
            values[own] = quotient(dense[inner], pivot);
            let factor = self.old.map_or(values[own], |old| old[first + own]);
            meet(others, factors, &columns[own + 1..], |col, value| dense[col] = dense[col].minus(factor.times(value)));
        }
        columns[left..].iter().zip(&mut values[left..]).for_each(|(col, value)| *value = dense[col.position()]);
        if let Some(boost) = self.boost
            && columns.get(left) == Some(&I::at(row))
            && modulus(values[left].cast()) <= boost.tolerance
        {
            values[left] = T::from_number(boost.value);
        }
    }

    /// The same for IC(0). `dense` is zero between rows.
    #[inline(always)]
    fn project(&self, row: usize, left: usize, dense: &mut [T], values: &mut [T]) {
        let (columns, first, mut squares) = (self.rows.columns(row), self.rows.entries(row).start, T::ZERO);
        for (own, col) in columns[..left].iter().map(|col| col.position()).enumerate() {
            let ((others, factors), mut sum) =
                (self.earlier(self.rows.entries(col).start..self.middles[col].position()), values[own]);
            meet(others, factors, &columns[..own], |inner, value| {
                sum = sum.minus(dense[inner].times(value.conjugate()))
            });
            values[own] = quotient(sum, self.upper(col).0);
            dense[col] = self.old.map_or(values[own], |old| old[first + own]);
            squares = squares.plus(dense[col].times(dense[col].conjugate()));
        }
        columns[..left].iter().for_each(|col| dense[col.position()] = T::ZERO);
        if let Some(value) = values.get_mut(left) {
            let pivot = value.minus(squares).cast::<f64>();
            let pivot =
                self.boost.filter(|boost| pivot <= boost.tolerance).map_or(pivot, |boost| boost.value.complex().re);
            *value = if pivot > 0.0 { T::from_number(pivot.sqrt().into()) } else { T::ZERO };
        }
    }
}
