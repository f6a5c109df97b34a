//! A stable radix sort of non-negative integers.

use cubecl::prelude::*;
use spargo_core::{Dtype, Result, Storage};

use super::scan::{scan_in, sum_before, totals_len};
use crate::{
    cube::{Position, memory::await_inputs, plane, unit},
    runtime::{Buffer, Grid, Plane, Span, Stream, Units, params},
    workspace::Temporaries,
};

const DIGIT_BITS: usize = 8;
const DIGITS: usize = 1 << DIGIT_BITS;
/// The keys that each unit takes.
const DEPTH: usize = 8;

define_scalar!(Key);

params! {
    /// One pass, which orders the keys by one digit.
    struct Pass(PassArgs) {
        keys: Box<[Key]>,
        origins: Box<[Position]>,
        len: usize,
        shift: u32,
        /// For each digit and then each cube: how many such keys the cube has, and after the scan, where they go.
        slots: Box<[Position]>,
        cubes: usize,
        sorted_keys: Box<[Key]>,
        sorted_origins: Box<[Position]>,
        /// In the first pass a key's origin is its position.
        is_first: bool,
    }
}

#[cube]
fn digit_of(key: Key, shift: u32) -> usize {
    usize::cast_from(key >> Key::cast_from(shift)) % DIGITS
}

#[cube]
fn count_digits(p: &mut Pass, cube: usize) {
    await_inputs();
    let units = Units::value();
    let counts = Shared::<[Atomic<u32>]>::new_slice(DIGITS);
    for digit in range_stepped(unit(), DIGITS, units) {
        counts[digit].store(0u32);
    }
    sync_cube();
    #[unroll]
    for step in 0..DEPTH {
        let index = (cube * DEPTH + step) * units + unit();
        if index < p.len {
            counts[digit_of(p.keys[index], p.shift)].fetch_add(1u32);
        }
    }
    sync_cube();
    for digit in range_stepped(unit(), DIGITS, units) {
        p.slots[digit * p.cubes + cube] = Position::cast_from(counts[digit].load());
    }
}

/// Orders a cube's keys in shared memory first, so that the keys of one digit are written side by side.
#[cube]
fn move_keys(p: &mut Pass, cube: usize) {
    await_inputs();
    let (units, width) = (Units::value(), Plane::value());
    let planes = comptime![units / width];
    let first = cube * units * DEPTH;
    // For each plane and digit: a count, and later the place in the cube of the first such key.
    let mut counts = Shared::<[u32]>::new_slice(comptime![planes * DIGITS]);
    // For each digit: its place in the output less its place in the cube.
    let mut shifts = Shared::<[usize]>::new_slice(DIGITS);
    // The position in the cube of the key that goes to each place.
    let mut sources = Shared::<[u32]>::new_slice(comptime![units * DEPTH]);
    for index in range_stepped(unit(), planes * DIGITS, units) {
        counts[index] = 0u32;
    }
    sync_cube();

    // Each plane takes adjacent keys in order, which keeps the sort stable.
    let own = plane::in_cube() * width * DEPTH + plane::lane();
    let mut counters = Array::<usize>::new(DEPTH);
    let mut ranks = Array::<u32>::new(DEPTH);
    #[unroll]
    for step in 0..DEPTH {
        let key = p.keys[min(first + own + step * width, p.len - 1)];
        counters[step] = plane::in_cube() * DIGITS + digit_of(key, p.shift);
    }
    #[unroll]
    for step in 0..DEPTH {
        let live = first + own + step * width < p.len;
        let peers = plane::peers(counters[step], live, DIGIT_BITS);
        let earlier = peers & ((1u32 << plane::lane() as u32) - 1);
        ranks[step] = counts[counters[step]] + earlier.count_ones();
        plane::sync();
        if live && earlier == 0 {
            counts[counters[step]] += peers.count_ones();
        }
        plane::sync();
    }
    sync_cube();

    let share = comptime![DIGITS / units];
    let mut total = 0u32;
    for index in 0..share * planes {
        total += counts[index % planes * DIGITS + unit() * share + index / planes];
    }
    let (before, _) = sum_before::<u32>(total);
    let mut place = before as usize;
    for digit in unit() * share..(unit() + 1) * share {
        shifts[digit] = usize::cast_from(p.slots[digit * p.cubes + cube]) - place;
        for other in 0..planes {
            let count = counts[other * DIGITS + digit];
            counts[other * DIGITS + digit] = place as u32;
            place += count as usize;
        }
    }
    sync_cube();

    #[unroll]
    for step in 0..DEPTH {
        if first + own + step * width < p.len {
            sources[(counts[counters[step]] + ranks[step]) as usize] = (own + step * width) as u32;
        }
    }
    sync_cube();
    #[unroll]
    for step in 0..DEPTH {
        let place = step * units + unit();
        if first + place < p.len {
            let source = first + sources[place] as usize;
            let key = p.keys[source];
            let target = shifts[digit_of(key, p.shift)] + place;
            p.sorted_keys[target] = key;
            if p.is_first {
                p.sorted_origins[target] = Position::cast_from(source);
            } else {
                p.sorted_origins[target] = p.origins[source];
            }
        }
    }
}

fn grid(stream: &Stream, len: usize) -> Grid {
    Grid::covering(stream.hardware(), len.div_ceil(DEPTH)).overlapping()
}

/// The arrays that a sort of `len` keys writes: the sorted keys, their origins, and then its scratch.
pub(crate) fn sort_layout(stream: &Stream, key: Dtype, len: usize) -> [(Dtype, usize); 6] {
    let (position, slots) = (stream.position_type(len), DIGITS * grid(stream, len).cubes);
    [(key, len), (position, len), (key, len), (position, len), (position, slots), (position, totals_len(stream, slots))]
}

/// As [`sort`], with no allocation.
///
/// # Safety
/// The arrays must be as [`sort_layout`] says, and nothing else may use them.
pub(crate) unsafe fn sort_in(stream: &Stream, keys: Span<'_>, largest: usize, arrays: [Span<'_>; 6]) -> Result<()> {
    let [final_keys, final_origins, spare_keys, spare_origins, slots, totals] = arrays;
    let (len, grid) = (keys.len(), grid(stream, keys.len()));
    let passes = (usize::BITS - largest.leading_zeros()).div_ceil(DIGIT_BITS as u32).max(1);
    let (mut keys, mut origins) = (keys, Span::UNUSED.retyped(slots.dtype()));
    for pass in 0..passes {
        let (sorted_keys, sorted_origins) =
            if (passes - pass) % 2 == 1 { (final_keys, final_origins) } else { (spare_keys, spare_origins) };
        let (shift, cubes, is_first) = (pass * DIGIT_BITS as u32, grid.cubes, pass == 0);
        let args = PassArgs { keys, origins, len, shift, slots, cubes, sorted_keys, sorted_origins, is_first };
        // SAFETY: as the caller promises. There is a slot for each digit and cube, and once scanned they give each key
        // its own place below `len`.
        unsafe {
            stream.launch::<Pass>(count_digits::expand, grid, &args)?;
            scan_in(stream, slots, totals)?;
            stream.launch::<Pass>(move_keys::expand, grid, &args)?;
        }
        (keys, origins) = (sorted_keys, sorted_origins);
    }
    Ok(())
}

/// `keys` in order, and the position that each had. They must lie from zero to `largest`. Equal ones keep their order.
pub fn sort(stream: &Stream, keys: Span<'_>, largest: usize) -> Result<(Buffer, Buffer)> {
    let [(key, len), (position, _), scratch @ ..] = sort_layout(stream, keys.dtype(), keys.len());
    let (sorted, origins, scratch) =
        (stream.allocate(key, len)?, stream.allocate(position, len)?, Temporaries::new(stream, scratch)?);
    let [a, b, c, d] = scratch.arrays();
    // SAFETY: the arrays are new.
    unsafe { sort_in(stream, keys, largest, [sorted.span(), origins.span(), a, b, c, d]) }.map(|()| (sorted, origins))
}
