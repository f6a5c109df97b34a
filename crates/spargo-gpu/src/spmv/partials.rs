//! Where the sums of sliced lines go, and the second launch that adds up the pieces of each long row.

use cubecl::prelude::*;
use spargo_core::{Result, Storage};

use super::pieces::Pieces;
use crate::{
    cube::{
        dense::{Output, OutputArgs},
        memory::{Reuse, admit_next, await_inputs, load_if},
        number::{self, Sum},
        plane, unit, unit_in_grid,
    },
    runtime::{Grid, Overlap, Plane, Span, Stream, Tuning, Units, params},
};

/// The target of a line whose sum is not wanted.
pub(super) const NOWHERE: u32 = u32::MAX;
/// The loads that a unit has in flight together.
const BATCH: usize = 8;
/// The lanes that add up a row of few pieces. A row of more has a cube.
const LANES: usize = 4;
pub(super) const FEW: usize = LANES * BATCH;

/// A row that is cut, its first piece, and their number.
pub(super) type Join = Vector<u32, Const<4>>;

params! {
    pub(super) struct Targets(TargetsArgs) {
        list: Box<[u32]>,
        /// The sum of each piece.
        partials: Box<[Sum]>,
        rows: usize,
    }
    comptime {
        is_listed: bool,
        has_pieces: bool,
    }
}

impl<'a> TargetsArgs<'a> {
    /// With no pieces, each line is its own row. `partials` must be of the accumulating type even if it is empty.
    pub fn new(pieces: Option<&'a Pieces>, partials: Span<'a>) -> Self {
        let list = Span::or_unused(pieces.map(|pieces| &pieces.targets));
        Self {
            list,
            partials,
            rows: list.len() - partials.len(),
            is_listed: pieces.is_some(),
            has_pieces: !partials.is_empty(),
        }
    }
}

#[cube]
impl Targets {
    /// It may be called before `await_inputs`.
    pub fn of(&self, line: usize, live: bool) -> usize {
        if comptime![self.is_listed] { load_if(&self.list, line, 0usize, live, Reuse::Never) as usize } else { line }
    }

    pub fn put(&mut self, y: &mut Output, target: usize, sum: Sum) {
        if comptime![!self.has_pieces].runtime() || target < self.rows {
            y.put(target, sum);
        } else if target != NOWHERE as usize {
            self.partials[target - self.rows] = sum;
        }
    }
}

params! {
    struct Adding(AddingArgs) {
        joins: Box<[Join]>,
        count: usize,
        many: usize,
        partials: Box<[Sum]>,
        y: Output(OutputArgs),
    }
}

/// The sum of a batch of a row's pieces, `stride` apart from piece `index` on.
#[cube]
fn batch_sum(partials: &[Sum], join: Join, index: usize, #[comptime] stride: usize) -> Sum {
    let (first, count) = (join.extract(1usize) as usize, join.extract(2usize) as usize);
    let mut terms = Array::<Sum>::new(BATCH);
    #[unroll]
    for step in 0..BATCH {
        let ahead = comptime![step * stride];
        terms[step] = load_if(partials, first + index, ahead, index + ahead < count, Reuse::Likely);
    }
    let mut sum = number::zero();
    #[unroll]
    for step in 0..BATCH {
        sum += terms[step];
    }
    sum
}

#[cube]
fn add_pieces(p: &mut Adding, cube: usize) {
    let (units, width) = (Units::value(), Plane::value());
    let planes = comptime![units / width];
    let mut totals = Shared::<[Sum]>::new_slice(planes);
    admit_next();
    let number = select(cube < p.many, cube, p.many + unit_in_grid(cube - p.many) / LANES);
    let join = p.joins[min(number, p.count - 1)];
    await_inputs();
    let mut sum = number::zero();
    let mut leads = unit() == 0;
    if cube < p.many {
        for index in range_stepped(unit(), join.extract(2usize) as usize, BATCH * units) {
            sum += batch_sum(&p.partials, join, index, units);
        }
        sum = number::sum_lanes(sum, width);
        if plane::lane() == 0 {
            totals[plane::in_cube()] = sum;
        }
        sync_cube();
        sum = number::sum_lanes(totals[unit() % planes], planes);
    } else {
        sum = number::sum_lanes(batch_sum(&p.partials, join, unit() % LANES, LANES), LANES);
        leads = unit() % LANES == 0 && number < p.count;
    }
    if leads {
        p.y.put(join.extract(0usize) as usize, sum);
    }
}

/// Queues the rows that were cut.
///
/// # Safety
/// `partials` must hold a sum for each of `pieces`, `y` must have their rows, and nothing else may use `y`.
pub(super) unsafe fn add_up(stream: &Stream, pieces: &Pieces, partials: Span<'_>, y: OutputArgs<'_>) -> Result<()> {
    let (count, many) = (pieces.joins.len() / 4, pieces.many);
    let few = Grid::covering(stream.hardware(), (count - many) * LANES);
    let grid = Grid { cubes: many + few.cubes, tuning: Tuning { overlap: Overlap::Early, ..few.tuning }, ..few };
    // SAFETY: as the caller promises.
    unsafe {
        stream.launch::<Adding>(
            add_pieces::expand,
            grid,
            &AddingArgs { joins: pieces.joins.span(), count, many, partials, y },
        )
    }
}
