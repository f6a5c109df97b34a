//! Tridiagonal and pentadiagonal systems, by elimination down the band. Threads take groups of systems.

use std::sync::OnceLock;

use fearless_simd::dispatch;
use spargo_core::{HostSlice, HostSliceMut, Result, Storage, solve::Pivoting, spmm::Dense, zeroed};

use crate::{
    Cpu,
    field::{Field, Shared, with_field},
};

/// The systems that go down together, which hides the wait for each quotient and uses all of an interleaved line.
const GROUP: usize = 8;
/// The rows that make it worth waking a thread.
const ROWS_PER_WORKER: usize = 1 << 12;

/// Replaces each column of `x` by its solution, and sets its element of `singular` to whether it met a zero pivot.
pub fn solve(
    cpu: &Cpu,
    diagonals: &[Dense<HostSlice<'_>>],
    pivoting: Pivoting,
    x: Dense<HostSliceMut<'_>>,
    singular: &mut [i32],
) -> Result<()> {
    x.check_output("X", 1)?;
    assert!(singular.len() == x.cols);
    with_field!(x.data.dtype(), T => {
        let (x, singular) = (x.try_map(|data| data.typed::<T>().map(Shared::new))?, Shared::new(singular));
        let diagonals = diagonals.iter().map(|diagonal| diagonal.try_map(HostSlice::typed)).collect::<Result<Vec<_>>>()?;
        let systems = Systems { diagonals: &diagonals, pivots: pivoting == Pivoting::Partial, x, singular };
        if diagonals.len() == 3 { systems.share::<3>(cpu) } else { systems.share::<5>(cpu) }
    })
}

struct Systems<'a, T> {
    diagonals: &'a [Dense<&'a [T]>],
    pivots: bool,
    x: Dense<Shared<T>>,
    singular: Shared<i32>,
}

/// An equation's coefficients from the column that is next to be eliminated, and its right-hand side.
type Equation<T, const WIDTH: usize> = ([T; WIDTH], T);

impl<T: Field> Systems<'_, T> {
    fn share<const WIDTH: usize>(&self, cpu: &Cpu) -> Result<()> {
        let (Dense { rows, cols, .. }, failure) = (self.x, OnceLock::new());
        // Groups must leave work for every thread.
        let groups = if cols >= GROUP * cpu.threads() { cols / GROUP } else { 0 };
        cpu.team.share(cols - groups * (GROUP - 1), rows * cols / ROWS_PER_WORKER, &|tasks| {
            match zeroed::<[T; WIDTH]>(rows * if groups > 0 { GROUP } else { 1 }) {
                Err(error) => drop(failure.set(error)),
                // SAFETY: each system is in one task, which is drawn once.
                Ok(mut upper) => dispatch!(cpu.level, _ => unsafe { for task in tasks {
                    if task < groups {
                        self.eliminate::<WIDTH, GROUP>(task * GROUP, &mut upper);
                    } else {
                        self.eliminate::<WIDTH, 1>(task + groups * (GROUP - 1), &mut upper);
                    }
                } }),
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    #[inline(always)]
    fn unknown(&self, row: usize, system: usize) -> *mut T {
        self.x.data.at(self.x.position(0, row, system))
    }

    /// Equation `row` from column `first` on. Outside the system it is zero.
    ///
    /// # Safety
    /// No other thread may use the system.
    #[inline(always)]
    unsafe fn equation<const WIDTH: usize>(&self, system: usize, row: usize, first: usize) -> Equation<T, WIDTH> {
        let mut equation = ([T::ZERO; WIDTH], T::ZERO);
        if row < self.x.rows {
            let diagonals = &self.diagonals[first + WIDTH / 2 - row..WIDTH];
            for (own, diagonal) in diagonals.iter().enumerate() {
                if first + own < self.x.rows {
                    equation.0[own] = diagonal.data[diagonal.position(0, row, system)];
                }
            }
            // SAFETY: the row is inside `x`, and as the caller promises.
            equation.1 = unsafe { *self.unknown(row, system) };
        }
        equation
    }

    /// Solves `COUNT` systems from `first` on.
    ///
    /// # Safety
    /// They must exist, and no other thread may use them.
    #[inline(always)]
    unsafe fn eliminate<const WIDTH: usize, const COUNT: usize>(&self, first: usize, upper: &mut [[T; WIDTH]]) {
        let (half, upper) = (WIDTH / 2, &mut upper.as_chunks_mut::<COUNT>().0[..self.x.rows]);
        let (mut pending, mut met_zero) = ([[([T::ZERO; WIDTH], T::ZERO); 2]; COUNT], [false; COUNT]);
        // SAFETY: as the caller promises; every row is inside `x`.
        unsafe {
            for (own, pending) in pending.iter_mut().enumerate() {
                (0..half).for_each(|row| pending[row] = self.equation(first + own, row, 0));
            }
            for (row, upper) in upper.iter_mut().enumerate() {
                for own in 0..COUNT {
                    let mut rows = [pending[own][0], pending[own][1], pending[own][1]];
                    rows[half] = self.equation(first + own, row + half, row);
                    for other in 1..half + 1 {
                        if self.pivots && rows[other].0[0].weight() > rows[0].0[0].weight() {
                            (rows[0], rows[other]) = (rows[other], rows[0]);
                        }
                    }
                    let (pivot, side) = rows[0];
                    for other in 0..half {
                        let ((from, rest), into) = (rows[other + 1], &mut pending[own][other]);
                        let factor = from[0].over(pivot[0]);
                        (1..WIDTH).for_each(|col| into.0[col - 1] = from[col].minus(factor.times(pivot[col])));
                        (into.0[WIDTH - 1], into.1) = (T::ZERO, rest.minus(factor.times(side)));
                    }
                    met_zero[own] |= pivot[0] == T::ZERO;
                    (upper[own], *self.unknown(row, first + own)) = (pivot, side);
                }
            }
            let mut later = [[T::ZERO; WIDTH]; COUNT];
            for (row, upper) in upper.iter().enumerate().rev() {
                for (own, (upper, later)) in upper.iter().zip(&mut later).enumerate() {
                    let x = self.unknown(row, first + own);
                    let mut rest = *x;
                    for col in (1..WIDTH).rev() {
                        later[col] = later[col - 1];
                        rest = rest.minus(upper[col].times(later[col]));
                    }
                    later[0] = rest.over(upper[0]);
                    *x = later[0];
                }
            }
            (0..COUNT).for_each(|own| *self.singular.at(first + own) = met_zero[own].into());
        }
    }
}
