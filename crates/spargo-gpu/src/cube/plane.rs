//! Cooperation between the lanes of a plane. Every lane of the plane must make each call.
//!
//! A plane here is [`Plane`] adjacent lanes, which may be only part of a physical one.

use cubecl::prelude::*;

use super::{unit, unit_in_grid};
use crate::runtime::{Lockstep, Plane, Ptx};

#[cube]
pub fn lane() -> usize {
    unit() % Plane::value()
}

/// This plane's number in its cube.
#[cube]
pub fn in_cube() -> usize {
    unit() / Plane::value()
}

/// This plane's number in the grid.
#[cube]
pub fn in_grid(cube: usize) -> usize {
    unit_in_grid(cube) / Plane::value()
}

/// This unit's item in `turn`, where each unit takes `depth` and those of a plane are adjacent.
#[cube]
pub fn item(cube: usize, #[comptime] turn: usize, #[comptime] depth: usize) -> usize {
    (in_grid(cube) * depth + turn) * Plane::value() + lane()
}

/// Joins the lanes after divergent code, and lets each see what the others wrote to shared memory.
///
/// Lavapipe takes this barrier for one of the whole cube, which planes that loop unequally would break. It needs none.
#[cube]
pub fn sync() {
    let lockstep = Lockstep::value();
    if comptime![lockstep == 0] {
        sync_plane();
    }
}

/// The physical lane at which this plane starts.
#[cube]
fn origin() -> u32 {
    UNIT_POS_PLANE - lane() as u32
}

/// A bit for each lane whose `flag` is set.
#[cube]
pub fn votes(flag: bool) -> u32 {
    let ptx = Ptx::value();
    let width = Plane::value();
    let ballot = plane_ballot(flag);
    if comptime![ptx == 1] {
        ballot.extract(0usize)
    } else {
        (ballot.extract_dynamic(origin() as usize / 32) >> (origin() % 32)) & comptime![u32::MAX >> (32 - width)]
    }
}

/// A bit for each live lane whose `key`, of `bits` bits, is the same as this one's.
#[cube]
pub fn peers(key: usize, live: bool, #[comptime] bits: usize) -> u32 {
    let mut peers = votes(live);
    #[unroll]
    for bit in 0..bits {
        let set = (key >> bit) % 2 == 1;
        let agreeing = votes(set);
        peers &= select(set, agreeing, !agreeing);
    }
    peers
}

/// The lanes whose `flag` is set, in this lane's group of `lanes` adjacent ones.
#[cube]
pub fn count_in_group(flag: bool, #[comptime] lanes: usize) -> usize {
    let own = votes(flag) >> (lane() / lanes * lanes) as u32;
    (own & comptime![u32::MAX >> (32 - lanes)]).count_ones() as usize
}

/// The `value` of lane `source`.
#[cube]
pub fn from_lane<T: CubePrimitive>(value: T, source: usize) -> T {
    let ptx = Ptx::value();
    if comptime![ptx == 1] {
        plane_shuffle(value, source as u32)
    } else {
        plane_shuffle(value, origin() + source as u32)
    }
}

/// The least `value` in this lane's group of `lanes` adjacent ones.
#[cube]
pub fn least_in_group<N: Int>(value: N, #[comptime] lanes: usize) -> N {
    let mut least = value;
    #[unroll]
    for level in 0..comptime![lanes.ilog2()] {
        least = min(least, plane_shuffle_xor(least, comptime![1u32 << level]));
    }
    least
}

#[cube]
pub fn least(value: u32) -> u32 {
    least_in_group::<u32>(value, Plane::value())
}

#[cube]
pub fn greatest(value: u32) -> u32 {
    !least(!value)
}

/// The bits that any lane has set.
#[cube]
pub fn union(bits: u32) -> u32 {
    let width = Plane::value();
    let mut all = bits;
    #[unroll]
    for level in 0..comptime![width.ilog2()] {
        all |= plane_shuffle_xor(all, comptime![1u32 << level]);
    }
    all
}

/// The sum of `value` over this lane and the ones before it.
#[cube]
pub fn running_sum<N: Numeric>(value: N) -> N {
    let width = Plane::value();
    let mut sum = value;
    #[unroll]
    for level in 0..comptime![width.ilog2()] {
        let before = plane_shuffle_up(sum, comptime![1u32 << level]);
        sum += select(lane() >= comptime![1usize << level], before, N::from_int(0));
    }
    sum
}

#[cube]
pub fn total(value: usize) -> usize {
    from_lane::<usize>(running_sum::<usize>(value), Plane::value() - 1)
}
