//! The columns of heavy rows. A cube marks them in a bitmap, one window of columns at a time, and reads them in order.

use cubecl::prelude::*;
use spargo_core::Result;

use super::factors::{Factors, FactorsArgs, Goal, share};
use crate::{
    cube::{
        memory::await_inputs,
        plane,
        rows::{Index, Offset},
        unit,
    },
    primitives::sum_before,
    runtime::{Grid, Plane, Stream, Units},
};

/// The words of the bitmap for each lane of a plane. Eight cubes of this size fit on one multiprocessor.
const WORDS: usize = 192;

/// The columns that one bitmap covers.
pub(super) fn window(plane: usize) -> usize {
    32 * WORDS * plane
}

/// The least `value` of all units, each of which must call it.
#[cube]
fn least_in_cube(value: usize) -> usize {
    let (units, width) = (Units::value(), Plane::value());
    let planes = comptime![units / width];
    let mut leasts = Shared::<[usize]>::new_slice(planes);
    let mut least = plane::least_in_group::<usize>(value, width);
    if plane::lane() == 0 {
        leasts[plane::in_cube()] = least;
    }
    sync_cube();
    #[unroll]
    for other in 0..planes {
        least = min(least, leasts[other]);
    }
    sync_cube();
    least
}

#[cube]
fn mark_rows(p: &mut Factors, cube: usize) {
    let (units, width) = (Units::value(), Plane::value());
    let planes = comptime![units / width];
    let bitmap = Shared::<[Atomic<u32>]>::new_slice(comptime![WORDS * width]);
    await_inputs();
    let (row, cols) = (p.list.row(cube), p.b.cols);
    let (start, end) = (p.a.start(row), p.a.start(row + 1));
    let mut next = cols;
    let mut margin = cols;
    for entry in range_stepped(start + unit(), end, units) {
        let (from, to) = p.met_by(entry, end);
        next = min(next, p.head(from, to));
        margin = min(margin, select(from < to, cols - 1 - p.head(max(to, 1usize) - 1, to), cols));
    }
    let limit = cols - least_in_cube(margin);
    let mut low = least_in_cube(next);
    let own = share(start, end, plane::in_cube(), planes);
    let mut place = if comptime![p.goal == Goal::Counts] { 0usize.runtime() } else { p.c.start(row) };
    while low < cols {
        let high = min(low + comptime![window(width)], limit);
        // Each plane reads this many words.
        let words = (high - low).div_ceil(32 * units) * width;
        for word in range_stepped(unit(), words * planes, units) {
            bitmap[word].store(0u32);
        }
        sync_cube();
        next = cols;
        let mut first = own.first;
        // Long rows with a narrow result soon mark all of it, and the rest of their terms can add nothing.
        let can_fill = high == limit && high - low <= 32 * width;
        while first < end {
            let batch = p.batch(first, end, low, high);
            next = min(next, batch.next);
            for number in range_stepped(own.first_term, batch.total, own.term_stride) {
                let (_, entry) = batch.term(number + plane::lane());
                let bit = p.b.column(entry) - low;
                if number + plane::lane() < batch.total {
                    bitmap[bit / 32].fetch_or(1u32 << (bit % 32) as u32);
                }
                plane::sync();
            }
            first += own.stride;
            if can_fill && first < end {
                let marked = plane::total(bitmap[plane::lane()].load().count_ones() as usize);
                first = select(marked == high - low, end, first);
            }
        }
        sync_cube();
        let first = plane::in_cube() * words;
        let mut count = 0usize;
        for word in range_stepped(first + plane::lane(), first + words, width) {
            count += bitmap[word].load().count_ones() as usize;
        }
        let (before, all) = sum_before::<usize>(count);
        if comptime![p.goal != Goal::Counts] {
            let mut written = place + plane::from_lane::<usize>(before, 0usize);
            for word in range_stepped(first + plane::lane(), first + words, width) {
                let mut bits = bitmap[word].load();
                if plane::votes(bits != 0) != 0 {
                    let running = plane::running_sum::<usize>(bits.count_ones() as usize);
                    for entry in written + running - bits.count_ones() as usize..written + running {
                        p.c.indices[entry] =
                            Index::cast_from(low + 32 * word + ((bits - 1) & !bits).count_ones() as usize);
                        bits &= bits - 1;
                    }
                    plane::sync();
                    written += plane::from_lane::<usize>(running, width - 1);
                }
            }
        }
        place += all;
        low = least_in_cube(next);
    }
    if comptime![p.goal == Goal::Counts] {
        if unit() == 0 {
            p.c.offsets[row] = Offset::cast_from(place);
            p.tallies[0usize].fetch_add(place as i64);
        }
    }
}

/// Queues the counting or the writing of the listed rows' columns.
///
/// # Safety
/// Both factors must have entries, and the outputs must suit the goal.
pub(super) unsafe fn launch(stream: &Stream, factors: FactorsArgs<'_>, are_long: bool) -> Result<()> {
    let grid = Grid::cubes(stream.hardware(), factors.list.len).overlapping();
    let grid = if are_long && grid.cubes * grid.units < stream.hardware().units {
        grid.largest(stream.hardware())
    } else {
        grid
    };
    // SAFETY: as the caller promises.
    unsafe { stream.launch::<Factors>(mark_rows::expand, grid, &factors) }
}
