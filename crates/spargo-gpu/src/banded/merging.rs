//! A long tridiagonal system, by elimination with partial pivoting in the order of a tree.
//!
//! Two adjacent equations form a link, between the pair of unknowns that it starts in and the pair that it ends in. Two
//! links merge into one when the pair between them is eliminated, with pivots from all four equations. That fails only if
//! the system is singular. A unit merges four links, which leaves a system of links that is a quarter as long. Once that is
//! solved, the unit merges them again and substitutes.

use cubecl::prelude::*;
use spargo_core::{Result, Storage};

use super::{Systems, SystemsArgs, clear_column};
use crate::{
    Span, Stream, Workspace,
    cube::{
        field::{self, Table, TableArgs},
        memory::await_inputs,
        number::{self, Sum},
        unit_in_grid,
    },
    runtime::{Grid, params},
};

/// The links of one unit.
const LINKS: usize = 4;
/// An equation of a link has four coefficients and a right-hand side. While links merge, the pair between them comes first.
const TERMS: usize = 5;
const WIDTH: usize = TERMS + 2;

params! {
    struct Merging(MergingArgs) {
        /// They have three diagonals, or else four coefficients in each equation.
        systems: Systems(SystemsArgs),
        /// The merged links, with a column for each term of each system, and two rows for each unit.
        merged: Table(TableArgs),
        groups: usize,
    }
    comptime {
        substitutes: bool,
        is_last: bool,
    }
}

/// A term of equation `row`, which is the second of its link if `odd`. Equations past the end set their unknowns to zero.
#[cube]
fn term(systems: &Systems, system: usize, row: usize, #[comptime] odd: usize, #[comptime] term: usize) -> Sum {
    let (count, own) = (systems.diagonals.len(), min(row, systems.rows - 1));
    let mut value = number::zero();
    if comptime![term == TERMS - 1] {
        value = systems.x.get(own, system);
    } else if comptime![count == 4] {
        value = systems.diagonals[term].get(own, system);
    } else if comptime![term >= odd && term - odd < 3] {
        let diagonal = comptime![term - odd];
        value = select(row + diagonal - 1 < systems.rows, systems.diagonals[diagonal].get(own, system), value);
    }
    select(row < systems.rows, value, if comptime![term == odd + 1] { field::one() } else { number::zero() })
}

#[cube]
impl Merging {
    /// The solved unknown at `row` of the merged system. Those outside it are zero.
    fn solved(&self, system: usize, row: usize) -> Sum {
        let value = self.merged.get(min(row, 2 * self.groups - 1), system * TERMS + comptime![TERMS - 1]);
        select(row < 2 * self.groups, value, number::zero())
    }

    fn put(&mut self, system: usize, row: usize, value: Sum) {
        if row < self.systems.rows {
            self.systems.x.set(row, system, value);
        }
    }

    fn merge(&mut self, system: usize, group: usize) {
        let first = 2 * LINKS * group;
        // The link so far, and the two pivot rows of each merge.
        let mut link = Array::<Sum>::new(comptime![2 * TERMS]);
        let mut kept = Array::<Sum>::new(comptime![2 * WIDTH * LINKS]);
        let mut met_zero = false;
        #[unroll]
        for own in 0..comptime![2 * TERMS] {
            link[own] =
                term(&self.systems, system, first + own / TERMS, comptime![own / TERMS], comptime![own % TERMS]);
        }
        #[unroll]
        for next in 1..LINKS {
            let mut rows = Array::<Sum>::new(comptime![4 * WIDTH]);
            #[unroll]
            for odd in 0..2usize {
                let (left, right, row) = (comptime![odd * WIDTH], comptime![(2 + odd) * WIDTH], first + 2 * next + odd);
                #[unroll]
                for own in 0..2usize {
                    rows[left + own] = link[odd * TERMS + 2 + own];
                    rows[left + 2 + own] = link[odd * TERMS + own];
                    rows[left + 4 + own] = number::zero();
                    rows[right + own] = term(&self.systems, system, row, odd, own);
                    rows[right + 2 + own] = number::zero();
                    rows[right + 4 + own] = term(&self.systems, system, row, odd, comptime![2 + own]);
                }
                rows[left + 6] = link[odd * TERMS + 4];
                rows[right + 6] = term(&self.systems, system, row, odd, 4usize);
            }
            met_zero |= clear_column(&mut rows, 4usize, WIDTH, 0usize, true);
            met_zero |= clear_column(&mut rows, 4usize, WIDTH, 1usize, true);
            #[unroll]
            for own in 0..comptime![2 * WIDTH] {
                kept[2 * WIDTH * next + own] = rows[own];
            }
            // A link of zeros makes every later merge of it singular too.
            #[unroll]
            for own in 0..comptime![2 * TERMS] {
                link[own] = select(met_zero, number::zero(), rows[(2 + own / TERMS) * WIDTH + 2 + own % TERMS]);
            }
        }
        if comptime![!self.substitutes] {
            #[unroll]
            for own in 0..comptime![2 * TERMS] {
                self.merged.set(2 * group + own / TERMS, system * TERMS + own % TERMS, link[own]);
            }
        } else {
            // The pair that the link starts in, and the one that it ends in.
            let mut ends = Array::<Sum>::new(4usize);
            if comptime![self.is_last] {
                let mut rows = Array::<Sum>::new(6usize);
                #[unroll]
                for own in 0..6usize {
                    rows[own] = link[comptime![own / 3 * TERMS + [1, 2, 4][own % 3]]];
                }
                met_zero |= clear_column(&mut rows, 2usize, 3usize, 0usize, true);
                self.systems.singular[system] = i32::cast_from(met_zero || field::is_zero(rows[4usize]));
                ends[0usize] = number::zero();
                ends[3usize] = number::zero();
                ends[2usize] = field::over(rows[5usize], rows[4usize]);
                ends[1usize] = field::over(rows[2usize] - number::mul(rows[1usize], ends[2usize]), rows[0usize]);
            } else {
                #[unroll]
                for own in 0..4usize {
                    ends[own] = self.solved(system, 2 * group + own - 1);
                }
            }
            self.put(system, first, ends[1usize]);
            self.put(system, first + comptime![2 * LINKS - 1], ends[2usize]);
            #[unroll]
            for back in 1..LINKS {
                let (upper, lower) =
                    (comptime![2 * WIDTH * (LINKS - back)], comptime![2 * WIDTH * (LINKS - back) + WIDTH]);
                let mut one = kept[upper + 6];
                let mut other = kept[lower + 6];
                #[unroll]
                for own in 0..4usize {
                    one -= number::mul(kept[upper + 2 + own], ends[own]);
                    other -= number::mul(kept[lower + 2 + own], ends[own]);
                }
                ends[3usize] = field::over(other, kept[lower + 1]);
                ends[2usize] = field::over(one - number::mul(kept[upper + 1], ends[3usize]), kept[upper]);
                self.put(system, first + comptime![2 * (LINKS - back) - 1], ends[2usize]);
                self.put(system, first + comptime![2 * (LINKS - back)], ends[3usize]);
            }
        }
    }
}

#[cube]
fn merge_links(p: &mut Merging, cube: usize) {
    await_inputs();
    let number = min(unit_in_grid(cube), p.groups * p.systems.count - 1);
    if number == unit_in_grid(cube) {
        p.merge(number / p.groups, number % p.groups);
    }
}

fn groups(rows: usize) -> usize {
    rows.div_ceil(2 * LINKS)
}

/// # Safety
/// As for [`super::solve`], and `scratch` must have room for all merged systems.
unsafe fn solve_in(stream: &Stream, systems: SystemsArgs<'_>, scratch: Span<'_>) -> Result<()> {
    let groups = groups(systems.rows);
    let (rows, is_last) = (2 * groups, groups == 1);
    let len = if is_last { 0 } else { rows * TERMS * systems.count };
    let merged = TableArgs { data: scratch.slice(0..len), first: 0, down: 1, across: rows };
    let [terms @ .., x] = std::array::from_fn::<_, TERMS, _>(|term| TableArgs {
        data: scratch.slice(0..len),
        first: term * rows,
        down: 1,
        across: TERMS * rows,
    });
    let (args, grid) = (
        MergingArgs { systems, merged, groups, substitutes: true, is_last },
        Grid::covering(stream.hardware(), groups * systems.count).overlapping(),
    );
    // SAFETY: as the caller promises. The tables of the merged system share an array, but no element.
    unsafe {
        if !is_last {
            stream.launch::<Merging>(merge_links::expand, grid, &MergingArgs { substitutes: false, ..args })?;
            solve_in(stream, SystemsArgs { diagonals: &terms, x, rows, ..systems }, scratch.slice(len..scratch.len()))?;
        }
        stream.launch::<Merging>(merge_links::expand, grid, &args)
    }
}

/// # Safety
/// As for [`super::solve`].
pub(super) unsafe fn solve(stream: &Stream, workspace: &mut Workspace, systems: SystemsArgs<'_>) -> Result<()> {
    let merged = std::iter::successors(Some(systems.rows), |&rows| (groups(rows) > 1).then(|| 2 * groups(rows)));
    let (_, [scratch]) =
        workspace.carve(stream, 0, [(systems.zero.1, merged.skip(1).sum::<usize>() * TERMS * systems.count)])?;
    // SAFETY: as the caller promises.
    unsafe { solve_in(stream, systems, scratch) }
}
