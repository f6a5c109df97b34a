//! Tasks that read each other's results.
//!
//! A result is posted over a blank, whose bits are all ones. No result has those bits, whatever the input holds.
//! Cubes take their tasks by ticket as they start, and a task waits only for earlier ones, which are therefore running
//! or done. A device that does not keep running cubes moving gets a launch for each stage of tasks, and nothing polls.
//!
//! Each unit also posts in its cube's shared memory, which those of the same cube read far sooner. Planes that are far
//! ahead of the results poll a single earlier one, their gate, so that they leave the memory system to the others.

use std::ops::Range;

use cubecl::prelude::*;
use spargo_core::{Result, Storage};

use super::{
    field,
    memory::{arrive, await_inputs, poll_either, store_fresh},
    number::{self, Parts, Real, Sum},
    plane, unit,
};
use crate::{
    primitives::each,
    runtime::{Grid, Plane, Span, Stream, Units, params},
};

/// Queues the filling of `mail` with blanks.
///
/// # Safety
/// Nothing else may use it.
pub(crate) unsafe fn blank(stream: &Stream, mail: Span<'_>) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe { each(stream, mail.bits().len(), |f, word| f.output(mail.bits()).store(word, -1)) }
}

#[cube]
fn is_blank_part(part: Real) -> bool {
    let bits = Real::size_bits();
    if comptime![bits == 32] { i32::reinterpret(part) == -1i32 } else { i64::reinterpret(part) == -1i64 }
}

#[cube]
pub fn is_blank(number: Sum) -> bool {
    let parts = Parts::value();
    is_blank_part(number::part::<Real, Parts>(number, 0usize))
        || is_blank_part(number::part::<Real, Parts>(number, comptime![parts - 1]))
}

/// The polls of a gate after which a plane looks at its own operands anyway.
const PATIENCE: usize = 16;

#[cube]
fn from_bits(#[comptime] narrow: i32, #[comptime] wide: i64) -> Real {
    let bits = Real::size_bits();
    if comptime![bits == 32] { Real::reinterpret(narrow.runtime()) } else { Real::reinterpret(wide.runtime()) }
}

#[cube]
pub fn blank_number() -> Sum {
    Sum::new(from_bits(-1i32, -1i64))
}

/// A blank result for each unit of the cube. It is ready after [`Turns::take`].
#[cube]
pub fn nearby() -> Shared<[Real]> {
    let (units, parts) = (Units::value(), Parts::value());
    let mut near = Shared::<[Real]>::new_slice(comptime![units * parts]);
    field::set(&mut near, unit(), blank_number());
    near
}

/// `old` unless that is blank, and then the result at `index`, which may be too. If `poster` is a unit of this cube, it is
/// the one that posts it.
#[cube]
pub fn poll(mail: &[Real], index: usize, near: &[Real], poster: usize, old: Sum) -> Sum {
    let parts = Parts::value();
    let (is_near, live) = (poster < Units::value(), is_blank(old));
    let re = poll_either::<Real>(mail, index * parts, near, poster * parts, is_near, live, field::real(old));
    if comptime![parts == 2] {
        let im = poll_either::<Real>(mail, 2 * index + 1, near, 2 * poster + 1, is_near, live, old.extract(1usize));
        number::from_parts(re, im)
    } else {
        Sum::new(re)
    }
}

/// Polls the result at `index` for a short while, and returns whether it has come.
#[cube]
pub fn pause(mail: &[Real], index: usize, near: &[Real]) -> bool {
    let mut polls = 0usize;
    let mut is_closed = true;
    while is_closed && polls < PATIENCE {
        is_closed = is_blank(poll(mail, index, near, Units::value(), blank_number()));
        polls += 1;
    }
    !is_closed
}

/// Posts this unit's result. A NaN that looks blank is posted as another NaN.
#[cube]
pub fn post(mail: &mut [Real], index: usize, near: &mut [Real], number: Sum) {
    let parts = Parts::value();
    #[unroll]
    for own in 0..parts {
        let part = number::part::<Real, Parts>(number, own);
        let word = select(is_blank_part(part), from_bits(i32::MAX, i64::MAX), part);
        store_fresh::<Real>(near, unit() * parts + own, word);
        store_fresh::<Real>(mail, index * parts + own, word);
    }
}

params! {
    /// The tasks of one launch, each of which a plane takes.
    pub(crate) struct Turns(TurnsArgs) {
        tally: Box<[Atomic<u32>]>,
        cubes: u32,
        first: usize,
        end: usize,
        /// The tasks that one plane takes in order.
        run: usize,
    }
    comptime {
        polls: bool,
    }
}

impl<'a> TurnsArgs<'a> {
    /// All of `count` tasks at once. `tally` must be zero, and is left so.
    pub fn polling(stream: &Stream, tally: Span<'a>, count: usize) -> (Self, Grid) {
        let grid = Grid::covering(stream.hardware(), count * stream.hardware().plane).overlapping();
        (Self { tally, cubes: grid.cubes as u32, first: 0, end: count, run: 1, polls: true }, grid)
    }

    /// The launches for `count` tasks, each of which may need any earlier one.
    pub fn in_order(stream: &Stream, tally: Span<'a>, count: usize) -> impl Iterator<Item = (Self, Grid)> {
        /// The tasks of one launch where nothing polls.
        const RUN: usize = 16;
        let polls = stream.hardware().keeps_cubes_moving;
        (0..count).step_by(if polls { count.max(1) } else { RUN }).map(move |first| {
            if polls {
                Self::polling(stream, tally, count)
            } else {
                Self::staged(stream, first..count.min(first + RUN), RUN)
            }
        })
    }

    /// Runs of tasks that need nothing from each other. A cube has one plane, which can therefore use its barriers.
    pub fn staged(stream: &Stream, tasks: Range<usize>, run: usize) -> (Self, Grid) {
        let grid = Grid { units: stream.hardware().plane, ..Grid::cubes(stream.hardware(), tasks.len().div_ceil(run)) };
        (
            Self { tally: Span::UNUSED, cubes: 0, first: tasks.start, end: tasks.end, run, polls: false },
            grid.overlapping(),
        )
    }
}

#[cube]
impl Turns {
    /// This plane's first task, and the one after its last. Every unit must call it, in place of `await_inputs`.
    pub fn take(&self, cube: usize) -> (usize, usize) {
        await_inputs();
        let mut number = cube;
        if comptime![self.polls] {
            let mut ticket = Shared::<[u32]>::new_slice(1usize);
            if unit() == 0 {
                ticket[0usize] = arrive(&self.tally[0usize], self.cubes, false);
            }
            sync_cube();
            number = ticket[0usize] as usize;
        }
        let first = self.first + (number * (Units::value() / Plane::value()) + plane::in_cube()) * self.run;
        (first, min(first + self.run, self.end))
    }

    /// Joins the plane's lanes, and has them see what they posted. All must call it.
    pub fn settle(&self) {
        if comptime![self.polls] { plane::sync() } else { sync_storage() }
    }
}
