//! Tasks that read each other's results.
//!
//! A result is posted over a blank, whose bits are all ones. No result has those bits, whatever the input holds.
//! Cubes take their tasks by ticket as they start, and a task waits only for earlier ones, which are therefore running
//! or done. A device that does not keep running cubes moving gets a launch for each stage of tasks, and nothing polls.

use std::ops::Range;

use cubecl::prelude::*;
use spargo_core::{Result, Storage};

use super::{
    memory::{arrive, await_inputs, load_fresh, store_fresh},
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

/// The result at `index`, which may still be blank.
#[cube]
pub fn peek(mail: &[Real], index: usize) -> Sum {
    let parts = Parts::value();
    let re = load_fresh::<Real>(mail, index * parts);
    if comptime![parts == 2] { number::from_parts(re, load_fresh::<Real>(mail, 2 * index + 1)) } else { Sum::new(re) }
}

/// A NaN that looks blank is posted as another NaN.
#[cube]
pub fn post(mail: &mut [Real], index: usize, number: Sum) {
    let parts = Parts::value();
    let bits = Real::size_bits();
    let other = if comptime![bits == 32] {
        Real::reinterpret(i32::MAX.runtime())
    } else {
        Real::reinterpret(i64::MAX.runtime())
    };
    #[unroll]
    for own in 0..parts {
        let part = number::part::<Real, Parts>(number, own);
        store_fresh::<Real>(mail, index * parts + own, select(is_blank_part(part), other, part));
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
