//! The values of rows whose columns are known. A task is a run of one row's entries, which lie in shared memory while
//! the terms go by. Terms that meet in one place take turns, in their order.
//!
//! One plane takes a task, or for a long row of the left matrix, each plane of a cube takes a share. With blocks, there
//! is a task for each element of the block.

use cubecl::prelude::*;
use spargo_core::{Dtype, Pattern, Result, Storage, spgemm::Blocks};

use super::factors::{Factors, FactorsArgs, ListArgs, share};
use crate::{
    Buffer,
    cube::{
        memory::await_inputs,
        number::{self, Sum},
        plane, unit,
    },
    primitives::{Ascending, AscendingArgs, each},
    runtime::{Grid, Plane, Span, Stream, Units, params},
    scan,
};

/// The entries of a task for each lane, and the same in the largest cubes.
const DEPTH: usize = 8;
const SHALLOW: usize = 2;

params! {
    struct Summing(SummingArgs) {
        factors: Factors(FactorsArgs),
        /// The first task of each listed row.
        tasks: Ascending(AscendingArgs),
        /// The columns of a left block, of the left matrix and of a block of the result, and the areas of the blocks.
        depth: usize,
        inner: usize,
        width: usize,
        left_area: usize,
        right_area: usize,
        area: usize,
        /// From one row of a block to the next, and from one column to the next.
        left_down: usize,
        left_across: usize,
        right_down: usize,
        right_across: usize,
        down: usize,
        across: usize,
    }
    comptime {
        by_cube: bool,
        lane_entries: usize,
        has_blocks: bool,
    }
}

#[cube]
impl Summing {
    /// Row `i` and column `j` of the product of two entries.
    fn term(&self, left: usize, right: usize, i: usize, j: usize) -> Sum {
        let mut sum = number::zero();
        if comptime![self.has_blocks] {
            let (factors, values) =
                (left * self.left_area + i * self.left_down, right * self.right_area + j * self.right_across);
            for k in 0..min(self.depth, self.inner - self.factors.a.column(left) * self.depth) {
                sum = number::mul_add(
                    self.factors.left.at(factors + k * self.left_across),
                    self.factors.right.get(values + k * self.right_down),
                    sum,
                );
            }
        } else {
            sum = number::mul(self.factors.left.at(left), self.factors.right.get(right));
        }
        sum
    }
}

#[cube]
fn sum_tasks(p: &mut Summing, cube: usize) {
    let (units, width) = (Units::value(), Plane::value());
    let (capacity, parts) = (comptime![p.lane_entries * width], comptime![if p.by_cube { units / width } else { 1 }]);
    let mut columns = Shared::<[usize]>::new_slice(comptime![p.lane_entries * units]);
    let mut sums = Shared::<[Sum]>::new_slice(comptime![p.lane_entries * units]);
    await_inputs();
    let (number, own) = (if comptime![p.by_cube] { cube } else { plane::in_grid(cube) }, plane::in_cube() * capacity);
    let (task, i, j) = (number / p.area, number % p.area / p.width, number % p.width);
    if task < p.tasks.at(p.factors.list.len) {
        let item = p.tasks.owner(&p.tasks.bracket(task, task), task);
        let row = p.factors.list.row(item);
        let first = p.factors.c.start(row) + (task - p.tasks.at(item)) * capacity;
        let len = min(p.factors.c.start(row + 1) - first, capacity);
        for place in range_stepped(plane::lane(), len, width) {
            columns[own + place] = p.factors.c.column(first + place);
            sums[own + place] = number::zero();
        }
        plane::sync();
        let (start, end, low, high) =
            (p.factors.a.start(row), p.factors.a.start(row + 1), columns[own], columns[own + len - 1] + 1);
        let part = share(start, end, plane::in_cube() % parts, parts);
        for entry in range_stepped(part.first, end, part.stride) {
            let batch = p.factors.batch(entry, end, low, high);
            for number in range_stepped(part.first_term, batch.total, part.term_stride) {
                let (lane, right) = batch.term(number + plane::lane());
                let (col, term) = (p.factors.b.column(right), p.term(entry + lane, right, i, j));
                let mut place = 0usize;
                #[unroll]
                for level in 0..comptime![capacity.ilog2() as usize] {
                    let probe = min(place + comptime![capacity >> (level + 1)], len - 1);
                    place = select(columns[own + probe] <= col, probe, place);
                }
                plane::sync();
                let mut waits = number + plane::lane() < batch.total && columns[own + place] == col;
                let mut earlier = plane::peers(place, waits, comptime![capacity.ilog2() as usize])
                    & ((1u32 << plane::lane() as u32) - 1);
                while plane::votes(waits) != 0 {
                    if waits && earlier == 0 {
                        sums[own + place] += term;
                        waits = false;
                    }
                    earlier &= earlier - 1;
                    plane::sync();
                }
            }
        }
        if comptime![p.by_cube] {
            sync_cube()
        } else {
            plane::sync()
        }
        for place in range_stepped(unit() % comptime![parts * width], len, comptime![parts * width]) {
            let mut sum = number::zero();
            #[unroll]
            for other in 0..parts {
                sum += sums[(plane::in_cube() / parts * parts + other) * capacity + place];
            }
            p.factors.into.put((first + place) * p.area + i * p.down + j * p.across, sum);
        }
    }
}

/// The tasks of some rows.
pub(super) struct Tasks {
    /// The first of each row, unless there are no rows.
    firsts: Option<Buffer>,
    /// At least their number.
    bound: usize,
    by_cube: bool,
    depth: usize,
}

impl Tasks {
    /// For the result `c`, whose indices are not read.
    ///
    /// # Safety
    /// The list must be written out, and have only rows of the result.
    pub unsafe fn new(stream: &Stream, list: ListArgs<'_>, c: Pattern<Span<'_>>, by_cube: bool) -> Result<Self> {
        let (hardware, offsets, entries) = (stream.hardware(), c.offsets, c.indices.len());
        // Few long rows with a narrow result leave most of the device idle.
        let is_narrow = c.cols <= DEPTH * hardware.plane && list.len * hardware.plane < hardware.units / 8;
        let depth = if by_cube && is_narrow { SHALLOW } else { DEPTH };
        let capacity = depth * hardware.plane;
        if list.len == 0 || entries == 0 {
            return Ok(Self { firsts: None, bound: 0, by_cube, depth });
        }
        let mut firsts = stream.allocate(Dtype::index_for(list.len + entries / capacity), list.len + 1)?;
        // SAFETY: the output is new.
        unsafe {
            each(stream, list.len + 1, |f, item| {
                let row = f.input(list.rows).at(item);
                f.output(firsts.span()).store(
                    item,
                    item.below(list.len).choose((f.input(offsets).run(row).1 + (capacity - 1)) / capacity, 0),
                );
            })?;
        }
        scan(stream, &mut firsts)?;
        // Waiting takes less time than a large launch that is mostly idle.
        let bound = Some(list.len + entries / capacity).filter(|&bound| bound < stream.hardware().units / capacity);
        let bound = bound.map_or_else(|| stream.total(firsts.span()), Ok)?;
        Ok(Self { firsts: Some(firsts), bound, by_cube, depth })
    }

    pub fn bytes(&self) -> usize {
        self.firsts.as_ref().map_or(0, Storage::size)
    }

    /// # Safety
    /// `factors` must have the list and the result that the tasks were made for, and all values.
    pub unsafe fn launch(&self, stream: &Stream, factors: FactorsArgs<'_>, blocks: Blocks) -> Result<()> {
        let (hardware, product) = (stream.hardware(), blocks.product());
        let [(left_down, left_across), (right_down, right_across), (down, across)] =
            [blocks.a, blocks.b, product].map(|block| (block.strides().0 as usize, block.strides().1 as usize));
        let args = SummingArgs {
            factors,
            tasks: AscendingArgs::new(Span::or_unused(self.firsts.as_ref())),
            depth: blocks.a.width,
            inner: blocks.inner,
            width: product.width,
            left_area: blocks.a.area(),
            right_area: blocks.b.area(),
            area: product.area(),
            left_down,
            left_across,
            right_down,
            right_across,
            down,
            across,
            by_cube: self.by_cube,
            lane_entries: self.depth,
            has_blocks: !blocks.are_scalar(),
        };
        let tasks = self.bound * product.area();
        let grid =
            if self.by_cube { Grid::cubes(hardware, tasks) } else { Grid::covering(hardware, tasks * hardware.plane) };
        let grid = if self.depth == SHALLOW { grid.largest(hardware) } else { grid };
        // SAFETY: as the caller promises.
        unsafe { stream.launch::<Summing>(sum_tasks::expand, grid.overlapping(), &args) }
    }
}
