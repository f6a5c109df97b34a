//! Exclusive prefix sums.

use cubecl::prelude::*;
use spargo_core::{Result, Storage};

use crate::{
    cube::{Position, plane, unit},
    runtime::{Buffer, Grid, Plane, Span, Stream, Units, params},
};

/// The elements that each unit takes.
const DEPTH: usize = 16;

params! {
    struct Scan(ScanArgs) {
        counts: Box<[Position]>,
        len: usize,
        /// One for each cube: its total on the way up, and the sum of all before it on the way down.
        carries: Box<[Position]>,
    }
    comptime {
        pass: Pass,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Pass {
    Whole,
    Up,
    Down,
}

/// The sum of `value` over the units before this one. Every unit must call it.
#[cube]
pub fn sum_before(value: usize) -> usize {
    let (units, width) = (Units::value(), Plane::value());
    let planes = comptime![units / width];
    let mut totals = Shared::<[usize]>::new_slice(planes);
    let running = plane::running_sum(value);
    if plane::lane() == width - 1 {
        totals[plane::in_cube()] = running;
    }
    sync_cube();
    let mut before = running - value;
    #[unroll]
    for other in 0..planes {
        before += select(other < plane::in_cube(), totals[other], 0usize);
    }
    before
}

#[cube]
fn scan_counts(p: &mut Scan, cube: usize) {
    let first = (cube * Units::value() + unit()) * DEPTH;
    let mut counts = Array::<usize>::new(DEPTH);
    let mut total = 0usize;
    #[unroll]
    for step in 0..DEPTH {
        counts[step] = 0usize;
        if first + step < p.len {
            counts[step] = usize::cast_from(p.counts[first + step]);
        }
        total += counts[step];
    }
    let mut sum = sum_before(total);
    if comptime![p.pass == Pass::Up] {
        if unit() + 1 == Units::value() {
            p.carries[cube] = Position::cast_from(sum + total);
        }
    } else {
        if comptime![p.pass == Pass::Down] {
            sum += usize::cast_from(p.carries[cube]);
        }
        #[unroll]
        for step in 0..DEPTH {
            if first + step < p.len {
                p.counts[first + step] = Position::cast_from(sum);
            }
            sum += counts[step];
        }
    }
}

/// Replaces each count by the sum of those before it. The sums must be at most `largest`.
pub fn scan(stream: &Stream, counts: &mut Buffer, largest: usize) -> Result<()> {
    let (counts, len) = (counts.span(), counts.len());
    let grid = Grid { reach: largest, ..Grid::covering(stream.hardware(), len.div_ceil(DEPTH)) };
    let launch = |pass, carries: Span<'_>| {
        // SAFETY: the kernel stays below `len`, there is a carry for each cube, and `counts` is borrowed mutably.
        unsafe { stream.launch::<Scan>(scan_counts::expand, grid, &ScanArgs { counts, len, carries, pass }) }
    };
    if grid.cubes <= 1 {
        return launch(Pass::Whole, Span::UNUSED.retyped(counts.dtype()));
    }
    let mut carries = stream.allocate(counts.dtype(), grid.cubes)?;
    launch(Pass::Up, carries.span())?;
    scan(stream, &mut carries, largest)?;
    launch(Pass::Down, carries.span())
}
