//! Light rows. Each lane of a team follows a few rows of the right matrix, and at each step the team takes their least
//! column. While rows are counted, those that do not suit the team are listed for other launches.

use cubecl::prelude::*;
use spargo_core::{Result, Storage};

use super::factors::{Factors, FactorsArgs, Goal, Listed};
use crate::{
    cube::{
        memory::{Reuse, await_inputs},
        number::{self, Sum},
        plane,
        rows::{Index, Offset},
        unit, unit_in_grid,
    },
    runtime::{Grid, Plane, Span, Stream, Units, params},
};

/// A row of the left matrix is long if it has more entries than this for each lane of a plane.
pub(super) const LONG: usize = 4;
/// The tallies of a count: the entries, the rows in each list, and the most entries of a row that was passed on.
pub(super) const TALLIES: usize = 5;

/// The lanes that take one row, and the left matrix's entries that each holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Team {
    pub lanes: usize,
    depth: usize,
}

impl Team {
    /// The smallest that holds this many entries, or else the largest.
    pub fn holding(stream: &Stream, entries: usize) -> Self {
        let (entries, depth) = (entries.next_power_of_two().clamp(8, LONG * stream.hardware().plane), LONG);
        Self { lanes: entries / depth, depth }
    }

    pub fn entries(self) -> usize {
        self.lanes * self.depth
    }

    /// The steps whose results it writes together.
    fn run(self) -> usize {
        self.lanes.max(16)
    }
}

params! {
    pub(super) struct Merge(MergeArgs) {
        factors: Factors(FactorsArgs),
        /// For each row: the entries that its team can hold, as a power of two, or zero if none has counted it.
        teams: Box<[i8]>,
        /// A row is heavy if it meets one with more entries than this, or with zero, in any case.
        widest: usize,
        /// The rows that a larger team can hold, the heavy ones, and the long ones.
        passed: Box<[Listed]>,
        heavy: Box<[Listed]>,
        long: Box<[Listed]>,
    }
    comptime {
        team: Team,
    }
}

#[cube]
impl Merge {
    /// Notes a row's `count` if its team `keeps` it, and otherwise lists it. Every unit must call it.
    fn record(&mut self, row: usize, len: usize, leads: bool, keeps: bool, count: usize) {
        let total = Shared::<[Atomic<u32>]>::new_slice(1usize);
        if unit() == 0 {
            total[0usize].store(0u32);
        }
        sync_cube();
        if leads {
            self.teams[row] = select(keeps, comptime![self.team.entries().ilog2() as i8], 0i8);
            if keeps {
                self.factors.c.offsets[row] = Offset::cast_from(count);
                total[0usize].fetch_add(count as u32);
            } else if len > LONG * Plane::value() {
                self.long[self.factors.tallies[3usize].fetch_add(1i64) as usize] = Listed::cast_from(row);
            } else if len > comptime![self.team.entries()] && self.widest > 0 {
                self.passed[self.factors.tallies[1usize].fetch_add(1i64) as usize] = Listed::cast_from(row);
                self.factors.tallies[4usize].fetch_max(len as i64);
            } else {
                self.heavy[self.factors.tallies[2usize].fetch_add(1i64) as usize] = Listed::cast_from(row);
            }
        }
        sync_cube();
        if unit() == 0 {
            self.factors.tallies[0usize].fetch_add(total[0usize].load() as i64);
        }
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
    // The results of a run of steps wait in shared memory, so that the plane writes each team's side by side.
    let (units, run) = (Units::value(), comptime![p.team.run()]);
    let cells = comptime![if p.factors.goal == Goal::Counts { 1 } else { units / lanes * (run + 1) }];
    let mut cols = Shared::<[usize]>::new_slice(cells);
    let mut sums = Shared::<[Sum]>::new_slice(comptime![if has_values { cells } else { 1 }]);
    await_inputs();
    let (item, member, none) = (unit_in_grid(cube) / lanes, unit() % lanes, p.factors.b.cols);
    let (row, live) = (p.factors.list.row(item), item < p.factors.list.len);
    let (start, len) = (p.factors.a.start(row), p.factors.a.start(row + 1) - p.factors.a.start(row));
    let mut keeps = live && len <= comptime![p.team.entries()];
    if comptime![p.factors.goal != Goal::Counts] {
        keeps &= p.teams[row] == comptime![p.team.entries().ilog2() as i8];
    }
    let end = select(live && len <= comptime![p.team.entries()], start + len, start);
    let mut is_heavy = p.widest == 0;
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
        is_heavy |= to - from > p.widest;
        if has_values {
            factors[own] = p.factors.left.get(entry, 0usize, entry < end, Reuse::Never);
            values[own] = p.factors.right.get_if(from, from < to);
        }
    }
    if comptime![p.factors.goal == Goal::Counts] {
        let heavy = plane::count_in_group(is_heavy, lanes);
        keeps &= heavy == 0;
    }
    #[unroll]
    for own in 0..depth {
        heads[own] = select(keeps, heads[own], none);
    }
    let mut place = if comptime![p.factors.goal == Goal::Counts] { 0usize.runtime() } else { p.factors.c.start(row) };
    let mut least = least_head(&heads, p.team);
    let mut goes_on = plane::votes(least < none) != 0;
    while goes_on {
        let mut turn = 0usize;
        while goes_on && turn < run {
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
            } else {
                let cell = unit() / lanes * (run + 1) + turn;
                if has_values {
                    sum = number::sum_lanes(sum, lanes);
                }
                if member == 0 {
                    cols[cell] = least;
                    if has_values {
                        sums[cell] = sum;
                    }
                }
                plane::sync();
            }
            least = least_head(&heads, p.team);
            goes_on = plane::votes(least < none) != 0;
            turn += 1;
        }
        if comptime![p.factors.goal != Goal::Counts] {
            for pass in 0..run / lanes {
                let number = pass * Plane::value() + plane::lane();
                let (team, step) = (number / run, number % run);
                let (cell, entry) = (
                    ((unit() - plane::lane()) / lanes + team) * (run + 1) + step,
                    plane::from_lane::<usize>(place, team * lanes) + step,
                );
                if step < turn && cols[cell] < none {
                    if comptime![p.factors.goal.has_columns()] {
                        p.factors.c.indices[entry] = Index::cast_from(cols[cell]);
                    }
                    if has_values {
                        p.factors.into.put(entry, sums[cell]);
                    }
                }
                plane::sync();
            }
            place += run;
        }
    }
    if comptime![p.factors.goal == Goal::Counts] {
        p.record(row, len, live && member == 0, keeps, place);
    }
}

impl<'a> MergeArgs<'a> {
    /// For a launch that lists no rows.
    pub fn new(factors: FactorsArgs<'a>, team: Team, teams: Span<'a>) -> Self {
        let none = Span::sized(factors.list.rows.dtype(), 0);
        Self { factors, teams, widest: 0, passed: none, heavy: none, long: none, team }
    }

    /// Queues the counting of the listed rows, or the writing of those that this team has counted.
    ///
    /// # Safety
    /// Both factors must have entries, the outputs must suit the goal, and the lists must have room.
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        let team: Team = self.team;
        // Half the usual size keeps the widest results of the smallest teams within shared memory.
        let (hardware, units) = (stream.hardware(), 4 * stream.hardware().plane);
        let grid =
            Grid { units, ..Grid::cubes(hardware, (self.factors.list.len * team.lanes).div_ceil(units)) }.overlapping();
        // SAFETY: as the caller promises.
        unsafe { stream.launch::<Merge>(merge_rows::expand, grid, self) }
    }
}
