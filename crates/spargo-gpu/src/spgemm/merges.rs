//! Light rows. Each lane of a team follows a few rows of the right matrix, and at each step the team takes their least
//! column.

use cubecl::prelude::*;
use spargo_core::Result;

use super::factors::{Factors, FactorsArgs, Goal};
use crate::{
    cube::{
        memory::{Reuse, await_inputs},
        number::{self, Sum},
        plane,
        rows::Index,
        unit, unit_in_grid,
    },
    runtime::{Grid, Stream, params},
};

/// The lanes that take one row, and the left matrix's entries that each holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Team {
    pub lanes: usize,
    depth: usize,
}

impl Team {
    pub const fn new(lanes: usize, depth: usize) -> Self {
        Self { lanes, depth }
    }

    pub const fn entries(self) -> usize {
        self.lanes * self.depth
    }
}

params! {
    struct Merge(MergeArgs) {
        factors: Factors(FactorsArgs),
    }
    comptime {
        team: Team,
    }
}

#[cube]
fn least_head(heads: &Array<usize>, #[comptime] team: Team) -> usize {
    let mut least = heads[0usize];
    #[unroll]
    for own in 1..comptime![team.depth] {
        least = min(least, heads[own]);
    }
    plane::least_in_group::<usize>(least, comptime![team.lanes])
}

#[cube]
fn merge_rows(p: &mut Merge, cube: usize) {
    let (lanes, depth, has_values) =
        (comptime![p.team.lanes], comptime![p.team.depth], comptime![p.factors.goal.has_values()]);
    await_inputs();
    let (item, member, none) = (unit_in_grid(cube) / lanes, unit() % lanes, p.factors.b.cols);
    let (row, live) = (p.factors.list.row(item), item < p.factors.list.len);
    let start = p.factors.a.start(row);
    let end = select(live, p.factors.a.start(row + 1), start);
    let mut entries = Array::<usize>::new(depth);
    let mut ends = Array::<usize>::new(depth);
    let mut heads = Array::<usize>::new(depth);
    let mut factors = Array::<Sum>::new(depth);
    let mut values = Array::<Sum>::new(depth);
    #[unroll]
    for own in 0..depth {
        let entry = start + own * lanes + member;
        let (from, to) = p.factors.met_by(entry, end);
        entries[own] = from;
        ends[own] = to;
        heads[own] = p.factors.head(from, to);
        if has_values {
            factors[own] = p.factors.left.get(entry, 0usize, entry < end, Reuse::Never);
            values[own] = p.factors.right.get_if(from, from < to);
        }
    }
    let mut place =
        if comptime![p.factors.goal == Goal::Counts] { 0usize.runtime() } else { p.factors.c.start(row) + member };
    let mut least = least_head(&heads, p.team);
    let mut goes_on = plane::votes(least < none) != 0;
    while goes_on {
        // Each lane keeps the result of one step, so that the team writes them side by side.
        let mut turn = 0usize;
        let mut col = none;
        let mut kept = number::zero();
        while goes_on && turn < lanes {
            let mut sum = number::zero();
            #[unroll]
            for own in 0..depth {
                if heads[own] == least && least < none {
                    entries[own] += 1;
                    heads[own] = p.factors.head(entries[own], ends[own]);
                    if has_values {
                        sum = number::mul_add(factors[own], values[own], sum);
                        values[own] = p.factors.right.get(min(entries[own], p.factors.b.room - 1));
                    }
                }
            }
            plane::sync();
            if comptime![p.factors.goal == Goal::Counts] {
                place += usize::cast_from(least < none);
            } else if has_values {
                kept = select(turn == member, number::sum_lanes(sum, lanes), kept);
            }
            col = select(turn == member, least, col);
            least = least_head(&heads, p.team);
            goes_on = plane::votes(least < none) != 0;
            turn += 1;
        }
        if comptime![p.factors.goal != Goal::Counts] {
            if col < none {
                if comptime![p.factors.goal.has_columns()] {
                    p.factors.c.indices[place] = Index::cast_from(col);
                }
                if has_values {
                    p.factors.into.put(place, kept);
                }
            }
            place += lanes;
        }
    }
    if comptime![p.factors.goal == Goal::Counts] {
        if live && member == 0 {
            p.factors.counts[row] = place as i64;
        }
    }
}

/// Queues the merging of the listed rows.
///
/// # Safety
/// Both factors must have entries, the team must hold each row's, and the outputs must suit the goal.
pub(super) unsafe fn launch(stream: &Stream, team: Team, factors: FactorsArgs<'_>) -> Result<()> {
    let grid = Grid::covering(stream.hardware(), factors.list.len * team.lanes).overlapping();
    // SAFETY: as the caller promises.
    unsafe { stream.launch::<Merge>(merge_rows::expand, grid, &MergeArgs { factors, team }) }
}
