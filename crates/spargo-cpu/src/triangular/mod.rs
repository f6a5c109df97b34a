//! Triangular solves on the CPU, from a copy of the triangle in the order of its [levels](crate::levels).

mod substitute;

use spargo_core::{
    Dtype, HostSlice, HostSliceMut, HostVec, Index, Pattern, Result, Scalar, Storage, Triangle,
    solve::{Diagonal, Sides},
    with_type,
};

use crate::{
    Cpu,
    csr::{Rows, take, with_index_types},
    field::{Field, with_field},
    levels::Order,
};

/// One triangle of a matrix, in the order of its solution.
pub struct Plan {
    order: Order,
    /// Those of the entries beside the diagonal, with the nearest last in each row.
    indices: HostVec,
    values: HostVec,
    /// That of each slot, unless they are ones.
    pivots: HostVec,
}

/// Puts an array with an element for each entry of `rows` in the order of the slots. `pivots` may be empty.
fn arrange<O: Index, I: Index, T: Scalar>(
    cpu: &Cpu,
    order: &Order,
    rows: Rows<'_, O, I>,
    from: &[T],
    mut into: &mut [T],
    mut pivots: &mut [T],
) -> Result<()> {
    let slots = order.slots::<I>()?;
    let tasks = order.windows.iter().map(|window| {
        (&slots[window.slots.clone()], take(&mut into, window.entries.len()), take(&mut pivots, window.slots.len()))
    });
    cpu.team.each(tasks.collect(), |(slots, mut into, pivots)| {
        for (own, &[row, len]) in slots.iter().enumerate() {
            let (mut entries, into) = (rows.entries(row.position()), take(&mut into, len.position()));
            let mut next = || if order.triangle == Triangle::Lower { entries.next() } else { entries.next_back() };
            into.iter_mut().zip(std::iter::from_fn(&mut next)).for_each(|(to, entry)| *to = from[entry]);
            if let Some(pivot) = pivots.get_mut(own) {
                *pivot = next().filter(|&entry| rows.indices[entry] == row).map_or(T::zeroed(), |entry| from[entry]);
            }
        }
    });
    Ok(())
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
        with_index_types!(pattern, O, I => {
            let rows = Rows::<O, I>::new(pattern)?;
            let order = Order::new(cpu, rows, triangle)?;
            let mut indices = spargo_core::zeroed::<I>(order.entries)?;
            arrange(cpu, &order, rows, rows.indices, &mut indices, &mut [])?;
            let pivots = HostVec::zeroed(dtype, if diagonal == Diagonal::Unit { 0 } else { pattern.rows })?;
            Ok(Self { indices: indices.into(), values: HostVec::zeroed(dtype, order.entries)?, pivots, order })
        })
    }

    /// The memory that it owns.
    pub fn bytes(&self) -> usize {
        self.order.rows.size() + self.indices.size() + self.values.size() + self.pivots.size()
    }

    /// The rows in the longest chain of dependences.
    pub fn levels(&self) -> usize {
        self.order.levels
    }

    /// Takes values on the pattern that it was made for.
    pub fn update(&mut self, cpu: &Cpu, pattern: Pattern<HostSlice<'_>>, from: HostSlice<'_>) -> Result<()> {
        let (values, pivots) = (self.values.view_mut(), self.pivots.view_mut());
        with_index_types!(pattern, O, I => with_field!(from.dtype(), T => {
            arrange::<O, I, T>(cpu, &self.order, Rows::new(pattern)?, from.typed()?, values.typed()?, pivots.typed()?)
        }))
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
