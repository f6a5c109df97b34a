//! Triangular solves on the CPU.
//!
//! The rows are cut into windows, and each window is sorted by level and length. Neighbours then seldom wait for each
//! other, and their loops end alike. Threads take windows in turn, each trailing the one before by a few levels.

mod order;
mod substitute;

use std::ops::Range;

use spargo_core::{
    Dtype, HostSlice, HostSliceMut, HostVec, Index, Pattern, Result, Storage, Triangle,
    solve::{Diagonal, Sides},
    with_type,
};

use self::order::Order;
use crate::{
    Cpu,
    csr::{Rows, take, with_index_types},
    field::{Field, with_field},
};

/// One triangle of a matrix, in the order of its solution.
pub struct Plan {
    triangle: Triangle,
    order: Order,
    /// Those of the entries beside the diagonal, and for each slot its pivot unless they are ones.
    values: HostVec,
    pivots: HostVec,
}

/// The entries of `row` that lie strictly inside `triangle`, and the one on the diagonal.
#[inline(always)]
fn split<O: Index, I: Index>(rows: Rows<'_, O, I>, triangle: Triangle, row: usize) -> (Range<usize>, Option<usize>) {
    let (entries, columns) = (rows.entries(row), rows.columns(row));
    let left = columns.partition_point(|col| col.position() < row);
    let (middle, has_pivot) = (entries.start + left, columns.get(left) == Some(&I::at(row)));
    let strict =
        if triangle == Triangle::Lower { entries.start..middle } else { middle + usize::from(has_pivot)..entries.end };
    (strict, has_pivot.then_some(middle))
}

/// Copies a row's part of `from`, so that the entries nearest the diagonal come last.
#[inline(always)]
fn copy_row<T: Copy>(triangle: Triangle, from: &[T], into: &mut [T]) {
    match triangle {
        Triangle::Lower => into.iter_mut().zip(from).for_each(|(to, from)| *to = *from),
        Triangle::Upper => into.iter_mut().zip(from.iter().rev()).for_each(|(to, from)| *to = *from),
    }
}

impl Plan {
    /// For a square, canonical pattern. Its values are zero until [`Plan::update`].
    pub fn new(
        cpu: &Cpu,
        pattern: Pattern<HostSlice<'_>>,
        triangle: Triangle,
        diagonal: Diagonal,
        dtype: Dtype,
    ) -> Result<Self> {
        let order = with_index_types!(pattern, O, I => Order::new(cpu, Rows::<O, I>::new(pattern)?, triangle))?;
        let pivots = HostVec::zeroed(dtype, if diagonal == Diagonal::Unit { 0 } else { pattern.rows })?;
        Ok(Self { triangle, values: HostVec::zeroed(dtype, order.indices.len())?, pivots, order })
    }

    /// The memory that it owns.
    pub fn bytes(&self) -> usize {
        self.order.rows.size() + self.order.indices.size() + self.values.size() + self.pivots.size()
    }

    /// The rows in the longest chain of dependences.
    pub fn levels(&self) -> usize {
        self.order.levels
    }

    /// Takes values on the pattern that it was made for.
    pub fn update(&mut self, cpu: &Cpu, pattern: Pattern<HostSlice<'_>>, values: HostSlice<'_>) -> Result<()> {
        with_index_types!(pattern, O, I => with_field!(self.values.dtype(), T => {
            self.update_in::<O, I, T>(cpu, Rows::new(pattern)?, values.typed()?)
        }))
    }

    fn update_in<O: Index, I: Index, T: Field>(&mut self, cpu: &Cpu, rows: Rows<'_, O, I>, from: &[T]) -> Result<()> {
        let (slots, triangle) = (self.order.slots::<I>()?, self.triangle);
        let (mut values, mut pivots) = (self.values.view_mut().typed::<T>()?, self.pivots.view_mut().typed::<T>()?);
        let tasks = self.order.windows.iter().map(|window| {
            (
                &slots[window.slots.clone()],
                take(&mut values, window.entries.len()),
                take(&mut pivots, window.slots.len()),
            )
        });
        cpu.team.each(tasks.collect(), |(slots, mut values, pivots)| {
            for (own, [row, _]) in slots.iter().enumerate() {
                let (strict, pivot) = split(rows, triangle, row.position());
                copy_row(triangle, &from[strict.clone()], take(&mut values, strict.len()));
                if let Some(into) = pivots.get_mut(own) {
                    *into = pivot.map_or(T::ZERO, |entry| from[entry]);
                }
            }
        });
        Ok(())
    }

    /// The lowest row whose pivot is zero or missing.
    pub fn zero_pivot(&self) -> Result<Option<usize>> {
        with_field!(self.pivots.dtype(), T => {
            let zeros = self.pivots.view().typed::<T>()?.iter().enumerate().filter(|(_, pivot)| pivot.weight() == 0.0);
            Ok(zeros.map(|(slot, _)| self.order.rows.view().position(2 * slot)).min())
        })
    }

    /// Solves for sides of its own type and order.
    pub fn solve(&self, cpu: &Cpu, sides: Sides<HostSlice<'_>, HostSliceMut<'_>>) -> Result<()> {
        sides.x.check_output("X", 1)?;
        assert!(2 * sides.x.rows == self.order.rows.len());
        with_type!(self.order.rows.dtype(), I in [i32, i64] => with_field!(self.values.dtype(), T => {
            substitute::solve::<I, T>(cpu, self, sides.try_map(HostSlice::typed, HostSliceMut::typed)?)
        }))
    }
}
