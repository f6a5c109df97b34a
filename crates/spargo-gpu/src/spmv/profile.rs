//! A first look at a matrix that is to be packed, which takes one wait.

use cubecl::prelude::*;
use spargo_core::{Dtype, Number, Result, Storage};

use super::partials::FEW;
use crate::{
    cube::{
        Position,
        bits::{Bits, BitsArgs},
        plane,
        rows::{Offset, Rows, RowsArgs},
        unit, unit_in_grid,
    },
    runtime::{Buffer, Grid, Plane, Span, Stream, Units, params},
};

// What is found: the longest row; then the sums, which are the pieces, the rows that are cut into few and into many,
// the steps of slices in row order and the entries of those that have too many; and whether the values differ.
const LONGEST: usize = 0;
const SUMS: usize = 5;
const DIFFER: usize = 6;
const FINDINGS: usize = 7;

params! {
    struct Profiling(ProfilingArgs) {
        pattern: Rows(RowsArgs),
        values: Bits(BitsArgs),
        /// The values to compare.
        compared: usize,
        piece: usize,
        lane_bits: usize,
        max_steps: usize,
        stride: usize,
        counts: Box<[Offset]>,
        findings: Box<[Atomic<Position>]>,
    }
}

#[cube]
fn profile_rows(p: &mut Profiling, cube: usize) {
    let width = Plane::value();
    let shared = Shared::<[Atomic<Position>]>::new_slice(FINDINGS);
    if unit() < FINDINGS {
        shared[unit()].store(Position::from_int(0));
    }
    sync_cube();
    let mut sums = Array::<usize>::new(SUMS);
    #[unroll]
    for index in 0..SUMS {
        sums[index] = 0usize;
    }
    let mut longest = 0u32;
    for first in range_stepped(cube * Units::value(), p.pattern.rows + 1, p.stride) {
        let row = first + unit();
        let len = p.pattern.start(row + 1) - p.pattern.start(row);
        let count = select(len > p.piece, len.div_ceil(p.piece), 0usize);
        if row <= p.pattern.rows {
            p.counts[row] = Offset::cast_from(count);
        }
        let mut in_slice = min(len, i32::MAX as usize) as u32;
        #[unroll]
        for level in 0..comptime![width.ilog2() as usize] {
            let other = plane_shuffle_xor(in_slice, comptime![1u32 << level]);
            in_slice = max(in_slice, select((width >> p.lane_bits) > comptime![1usize << level], other, 0u32));
        }
        let steps = (in_slice as usize).div_ceil(1usize << p.lane_bits);
        longest = max(longest, in_slice);
        sums[0] += count;
        sums[1] += usize::cast_from(count > 0 && count <= FEW);
        sums[2] += usize::cast_from(count > FEW);
        sums[3] += select(steps <= p.max_steps && (row & ((width >> p.lane_bits) - 1)) == 0, steps, 0usize);
        sums[4] += select(steps <= p.max_steps, 0usize, len);
    }
    // Each unit stops at its first difference.
    let mut index = unit_in_grid(cube);
    let mut differs = false;
    while index < p.compared && !differs {
        differs = p.values.differ(index, 0usize);
        index += p.stride;
    }

    let (longest, differing) = (plane::greatest(longest), plane::votes(differs));
    #[unroll]
    for index in 0..SUMS {
        let total = plane::total(sums[index]);
        if plane::lane() == 0 {
            shared[1 + index].fetch_add(Position::cast_from(total));
        }
    }
    if plane::lane() == 0 {
        shared[LONGEST].fetch_max(Position::cast_from(longest));
        shared[DIFFER].fetch_max(Position::cast_from(differing != 0));
    }
    sync_cube();
    if unit() == LONGEST || unit() == DIFFER {
        p.findings[unit()].fetch_max(shared[unit()].load());
    } else if unit() < FINDINGS {
        p.findings[unit()].fetch_add(shared[unit()].load());
    }
}

/// What cutting the long rows into pieces would make.
pub(super) struct Cuts {
    /// The most entries in a piece.
    pub piece: usize,
    /// The pieces of each row that is cut, and then a zero.
    pub counts: Buffer,
    pub pieces: usize,
    /// The rows that are cut into up to [`FEW`] pieces, and into more.
    pub few: usize,
    pub many: usize,
}

pub(super) struct Profile {
    pub longest: usize,
    pub cuts: Cuts,
    /// With the rows in order: the steps of the slices that have few enough, and the entries of the others.
    pub steps: usize,
    pub overlong: usize,
    /// The value, if values were given and all have the same bits.
    pub constant: Option<Number>,
}

impl Profile {
    /// For pieces of up to `piece` entries, and slices of these lanes and steps. The pattern must be valid.
    pub fn new(
        stream: &Stream,
        pattern: RowsArgs<'_>,
        values: Span<'_>,
        piece: usize,
        (lane_bits, max_steps): (usize, usize),
    ) -> Result<Self> {
        let counts = stream.allocate(pattern.offsets.dtype(), pattern.rows + 1)?;
        let findings = stream.zeroed(Dtype::index_for(pattern.room), FINDINGS)?;
        let grid = Grid::covering(stream.hardware(), counts.len().max(values.len() / 4).min(stream.hardware().units));
        let args = ProfilingArgs {
            pattern,
            values: BitsArgs::new(values, None),
            compared: values.len(),
            piece,
            lane_bits,
            max_steps,
            stride: grid.cubes * grid.units,
            counts: counts.span(),
            findings: findings.span(),
        };
        // SAFETY: the outputs are new, with a count for each row and one more, and only `values` is compared.
        unsafe { stream.launch::<Profiling>(profile_rows::expand, grid, &args) }?;
        let [longest, pieces, few, many, steps, overlong, differ] = stream.counts::<FINDINGS>(findings.span())?;
        let constant = (differ == 0 && !values.is_empty()).then(|| stream.download(values.slice(0..1))).transpose()?;
        let cuts = Cuts { piece, counts, pieces, few, many };
        Ok(Self { longest, cuts, steps, overlong, constant: constant.map(|first| first.view().get(0)) })
    }
}
