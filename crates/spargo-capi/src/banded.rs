//! Tridiagonal and pentadiagonal systems.

use spargo::{
    Dtype, Order,
    banded::{self, Pivoting},
};

use crate::{Data, Dense, Result, Work};

/// How several systems lie. Each has the distance that the caller gives.
#[derive(Clone, Copy, Debug)]
pub enum Systems {
    /// One matrix, and right-hand sides that lie this far apart.
    Shared(usize),
    /// Systems that lie this far apart.
    Strided(usize),
    /// Systems side by side, whose equations lie this far apart.
    Interleaved(usize),
}

impl Systems {
    /// The diagonals and then the right-hand sides, checked.
    pub fn operands(self, (order, count): (usize, usize), arrays: &[Data]) -> Result<Vec<Dense>> {
        let operand = |(position, array): (usize, &Data)| match self {
            Self::Shared(_) if position + 1 < arrays.len() => Dense::vector(if count == 0 { 0 } else { order }, *array),
            Self::Shared(step) | Self::Strided(step) => Dense::new((order, count), Order::ColumnMajor, step, *array),
            Self::Interleaved(step) => Dense::new((order, count), Order::RowMajor, step, *array),
        };
        arrays.iter().enumerate().map(operand).collect()
    }
}

impl Work {
    /// Replaces the last of `arrays` by the solutions of `count` systems, whose diagonals are the others.
    pub fn solve_banded(
        &mut self,
        pivoting: Pivoting,
        systems: Systems,
        (order, count): (usize, usize),
        arrays: &[Data],
    ) -> Result {
        let mut operands = systems.operands((order, count), arrays)?;
        let Some(x) = operands.pop().filter(|_| count > 0) else { return Ok(()) };
        let x = self.dense_mut(x, 1)?;
        let diagonals = operands.into_iter().map(|diagonal| self.dense(diagonal, 1)).collect::<Result<Vec<_>>>()?;
        // The vendors have no way to report a singular system.
        Ok(self.with_scratch([(Dtype::I32, count)], |cx, [singular]| {
            banded::queue(cx, &diagonals, pivoting, x, singular)
        })?)
    }
}
