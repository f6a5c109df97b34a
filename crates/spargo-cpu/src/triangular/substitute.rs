//! Substitution, for a panel of right-hand sides whose rows are adjacent elements.

use fearless_simd::dispatch;
use spargo_core::{Index, Number, Result, solve::Sides, spmm::Dense, zeroed};

use super::Plan;
use crate::{
    Cpu,
    field::{Field, Shared},
    levels::{Stretch, Turn, Window},
};

/// The widths of panels.
const WIDE: usize = 16;
const NARROW: usize = 4;

struct Solve<'a, I, T> {
    plan: &'a Plan,
    slots: &'a [[I; 2]],
    indices: &'a [I],
    values: &'a [T],
    pivots: &'a [T],
    alpha: Option<T>,
    b: Option<Dense<&'a [T]>>,
    x: Dense<Shared<T>>,
}

/// `x` must lie inside its array, with no overlap, and have the plan's order.
pub(super) fn solve<I: Index, T: Field>(cpu: &Cpu, plan: &Plan, sides: Sides<&[T], &mut [T]>) -> Result<()> {
    let solve = Solve {
        plan,
        slots: plan.order.slots::<I>()?,
        indices: plan.indices.view().typed()?,
        values: plan.values.view().typed()?,
        pivots: plan.pivots.view().typed()?,
        alpha: (sides.alpha != Number::Int(1)).then(|| T::from_number(sides.alpha)),
        b: sides.b,
        x: sides.x.try_map(|data| Ok(Shared::new(data)))?,
    };
    let (mut done, mut scratch) = (0, Vec::new());
    while done < solve.x.cols {
        done += match solve.x.cols - done {
            WIDE.. => solve.panel::<WIDE>(cpu, done, &mut scratch),
            NARROW.. => solve.panel::<NARROW>(cpu, done, &mut scratch),
            _ => solve.panel::<1>(cpu, done, &mut scratch),
        }?;
    }
    Ok(())
}

impl<I: Index, T: Field> Solve<'_, I, T> {
    /// Solves `WIDTH` columns from `first` on, and returns how many that is.
    fn panel<const WIDTH: usize>(&self, cpu: &Cpu, first: usize, scratch: &mut Vec<T>) -> Result<usize> {
        let (x, order) = (self.x.part(0, first..first + WIDTH), &self.plan.order);
        let is_direct = if WIDTH == 1 { x.strides.0 == 1 } else { x.strides.1 == 1 };
        if !is_direct && scratch.is_empty() {
            *scratch = zeroed(x.rows * WIDTH)?;
        }
        let panel =
            if is_direct { x } else { Dense::new((x.rows, WIDTH), spargo_core::Order::RowMajor, Shared::new(scratch)) };
        order.run(
            cpu,
            order.workers(WIDTH.isqrt()),
            || Ok(()),
            |(), turn| {
                // SAFETY: this thread alone has the turn's rows, and those that they read are solved.
                dispatch!(cpu.level, _ => unsafe { match turn {
                Turn::Begin(window) => self.load::<WIDTH>(window, first, &panel, is_direct),
                Turn::Work(stretch) => self.substitute::<WIDTH>(stretch, &panel),
                Turn::End(_) if is_direct => {}
                Turn::End(window) => for row in window.rows.clone() {
                    (0..WIDTH).for_each(|col| *element(&x, row, col) = *element(&panel, row, col));
                },
            } })
            },
        )?;
        Ok(WIDTH)
    }

    /// Puts the window's right-hand sides in `panel`. Going through them in order also brings them into the cache.
    ///
    /// # Safety
    /// No other thread may use these rows.
    #[inline(always)]
    unsafe fn load<const WIDTH: usize>(
        &self,
        window: &Window,
        first: usize,
        panel: &Dense<Shared<T>>,
        is_direct: bool,
    ) {
        let (rows, scaled) = (window.rows.clone(), |value: T| self.alpha.map_or(value, |alpha| alpha.times(value)));
        // SAFETY: the rows lie inside the panel and `x`, and as the caller promises.
        unsafe {
            match self.b {
                None if is_direct && self.alpha.is_none() => {}
                None => rows.for_each(|row| {
                    (0..WIDTH).for_each(|col| *element(panel, row, col) = scaled(*element(&self.x, row, first + col)))
                }),
                Some(b)
                    if self.alpha.is_none()
                        && !b.conjugates
                        && (WIDTH == 1 || b.strides.1 == 1)
                        && [b.strides.0, panel.strides.0] == [WIDTH as isize; 2] =>
                {
                    let from = &b.data[b.position(0, rows.start, first)..][..rows.len() * WIDTH];
                    element(panel, rows.start, 0).copy_from_nonoverlapping(from.as_ptr(), from.len());
                }
                Some(b) => rows.for_each(|row| {
                    (0..WIDTH).for_each(|col| {
                        let value = b.data[b.position(0, row, first + col)];
                        *element(panel, row, col) = scaled(if b.conjugates { value.conjugate() } else { value });
                    })
                }),
            }
        }
    }

    /// # Safety
    /// No other thread may use the stretch's rows, or write those that they read.
    #[inline(always)]
    unsafe fn substitute<const WIDTH: usize>(&self, stretch: &Stretch, panel: &Dense<Shared<T>>) {
        let (origin, pitch) = (element(panel, 0, 0), if WIDTH == 1 { 1 } else { panel.strides.0 });
        let row_of = |row: I| origin.wrapping_offset(row.position() as isize * pitch).cast::<[T; WIDTH]>();
        let (mut entry, pivots) = (stretch.first_entry, self.pivots.get(stretch.slots.clone()).unwrap_or_default());
        let (indices, values) = (self.indices.as_ptr(), self.values.as_ptr());
        // SAFETY: the plan has as many entries as its slots count, and names only rows of the panel.
        unsafe {
            for (own, &[row, len]) in self.slots[stretch.slots.clone()].iter().enumerate() {
                let (mut rest, end) = (*row_of(row), entry + len.position());
                let term = |entry: usize, col: usize| (*values.add(entry)).times((*row_of(*indices.add(entry)))[col]);
                if WIDTH == 1 && end - entry >= 4 {
                    let mut sums = [T::ZERO; 2];
                    while end - entry >= 4 {
                        sums[0] = sums[0].plus(term(entry, 0).plus(term(entry + 1, 0)));
                        sums[1] = sums[1].plus(term(entry + 2, 0).plus(term(entry + 3, 0)));
                        entry += 4;
                    }
                    rest[0] = rest[0].minus(sums[0]).minus(sums[1]);
                }
                while entry < end {
                    for (col, rest) in rest.iter_mut().enumerate() {
                        *rest = rest.minus(term(entry, col));
                    }
                    entry += 1;
                }
                if let Some(&pivot) = pivots.get(own) {
                    rest.iter_mut().for_each(|rest| *rest = rest.over(pivot));
                }
                *row_of(row) = rest;
            }
        }
    }
}

#[inline(always)]
fn element<T>(matrix: &Dense<Shared<T>>, row: usize, col: usize) -> *mut T {
    matrix.data.at(matrix.position(0, row, col))
}
