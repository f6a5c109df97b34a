//! A product straight from blocks, the ELL formats or a dense matrix, in one launch.
//!
//! Each row has a few lanes. A row that is much longer than the mean gets its whole plane, or its whole cube.

use std::ops::RangeInclusive;

use cubecl::prelude::*;
use spargo_core::{
    Op, Result, Storage,
    bands::{self, ALL_DIAGONALS, Geometry, Lookup},
};

use super::{
    Operands,
    cells::{self, Cells, CellsArgs},
    values::{Values, ValuesArgs},
};
use crate::{
    cube::{
        dense::{Input, InputArgs, Output, OutputArgs},
        memory::{Reuse, await_inputs, load_if},
        number::{self, Sum},
        plane,
        rows::{Index, Offset},
        unit,
    },
    runtime::{Grid, Plane, Span, Stream, Units, params},
};

/// The terms whose loads one lane has in flight together.
const BATCH: usize = 4;
/// The widest slot that is compiled in, which turns a division into a multiplication.
const FIXED_WIDTH: usize = 16;

define_scalar!(BandNumber);

params! {
    struct Bands(BandsArgs) {
        starts: Box<[Offset]>,
        ends: Box<[Offset]>,
        indices: Box<[Index]>,
        mask: Box<[BandNumber]>,
        /// The rows of the bands that count.
        places: usize,
        rows: usize,
        cols: usize,
        height: usize,
        width: usize,
        base: usize,
        offset_base: usize,
        span: usize,
        slots: usize,
        index_limit: usize,
        first_value: usize,
        band_stride: usize,
        slot_stride: usize,
        row_stride: usize,
        col_stride: usize,
        /// How far the column plus `rows` may be past the row, at the least and at the most.
        lowest: usize,
        highest: usize,
        /// The terms past which a row gets its plane, and its cube.
        long: usize,
        longer: usize,
        values: Values(ValuesArgs),
        x: Input(InputArgs),
        y: Output(OutputArgs),
        cells: Cells(CellsArgs),
    }
    comptime {
        has_bounds: bool,
        has_mask: bool,
        is_interleaved: bool,
        lookup: Lookup,
        /// Zero if `width` is not compiled in.
        fixed_width: usize,
        filters: bool,
        transposes: bool,
        /// Those of a row. With more than a plane has, every row gets a cube.
        lanes: usize,
    }
}

/// One row's slots, which lie inside the arrays whatever the offsets hold.
#[derive(CubeType, Clone, Copy)]
struct Line {
    row: usize,
    slot: usize,
    terms: usize,
    value: usize,
}

#[cube]
impl Bands {
    fn slot_width(&self) -> usize {
        if comptime![self.fixed_width > 0] { comptime![self.fixed_width].runtime() } else { self.width }
    }

    /// A place past the last has a row past the last, and no terms.
    fn line(&self, place: usize) -> Line {
        let number = min(place, self.places - 1) / self.height;
        let within = place - number * self.height;
        let band = if comptime![self.has_mask] { usize::cast_from(self.mask[number]) - self.base } else { number };
        let mut slot = band * self.span;
        let mut end = slot + self.span;
        if comptime![self.has_bounds] {
            slot = min(usize::cast_from(self.starts[band]) - self.offset_base, self.slots);
            end = max(min(usize::cast_from(self.ends[band]) - self.offset_base, self.slots), slot);
        }
        let mut count = end - slot;
        if comptime![self.is_interleaved] {
            count /= self.height;
            slot += within;
        }
        let row = select(place < self.places, band * self.height + within, self.rows);
        let value = self.first_value + band * self.band_stride + within * self.row_stride;
        Line { row, slot, terms: select(row < self.rows, count * self.slot_width(), 0usize), value }
    }

    /// The sum of every `stride`th term from `member` on. A transposed product adds them to `y` instead.
    fn walk(&self, line: &Line, member: usize, #[comptime] stride: usize) -> Sum {
        let mut sum = number::zero();
        if comptime![self.transposes] {
            sum = number::mul(self.cells.alpha, self.x.get_if(line.row, line.terms > 0));
        }
        for first in range_stepped(member, line.terms, BATCH * stride) {
            // Each loop only issues loads, so that all are in flight before the lane waits for one.
            let mut indices = Array::<usize>::new(BATCH);
            let mut factors = Array::<Sum>::new(BATCH);
            let mut cols = Array::<usize>::new(BATCH);
            #[unroll]
            for step in 0..BATCH {
                let term = first + step * stride;
                let mut live = term < line.terms;
                let link =
                    if comptime![self.lookup == Lookup::Neither] { 0usize.runtime() } else { term / self.slot_width() };
                let slot = line.slot + if comptime![self.is_interleaved] { link * self.height } else { link };
                let mut place = slot;
                cols[step] = term - link * self.slot_width();
                indices[step] = self.base;
                if comptime![self.lookup != Lookup::Neither] {
                    indices[step] = usize::cast_from(load_if(&self.indices, slot, 0usize, live, Reuse::Likely));
                }
                if comptime![self.lookup == Lookup::Value] {
                    place = indices[step] - self.base;
                    live &= place < self.index_limit;
                    cols[step] = slot;
                }
                let value = line.value + place * self.slot_stride + (term - link * self.slot_width()) * self.col_stride;
                factors[step] = self.values.get(value, 0usize, live, Reuse::Likely);
            }
            let mut inputs = Array::<Sum>::new(BATCH);
            #[unroll]
            for step in 0..BATCH {
                let index = indices[step] - self.base;
                let col = if comptime![self.lookup == Lookup::Column] {
                    index * self.slot_width() + cols[step]
                } else {
                    cols[step]
                };
                let mut live = first + step * stride < line.terms && index < self.index_limit;
                if comptime![self.filters] {
                    live &= col + self.rows >= line.row + self.lowest && col + self.rows <= line.row + self.highest;
                }
                cols[step] = select(live, col, self.cols);
                inputs[step] =
                    if comptime![self.transposes] { sum } else { self.x.get_if(col, cols[step] < self.cols) };
            }
            #[unroll]
            for step in 0..BATCH {
                let factor = self.values.oriented(factors[step]);
                if comptime![!self.transposes] {
                    sum = number::mul_add_if(cols[step] < self.cols, factor, inputs[step], sum);
                } else if cols[step] < self.cols {
                    self.cells.add(cols[step], number::mul(factor, inputs[step]));
                }
            }
        }
        sum
    }

    fn put(&mut self, line: &Line, leads: bool, sum: Sum) {
        if comptime![!self.transposes] {
            // The row is clamped for lavapipe, as in `load_if`.
            let row = min(line.row, self.rows - 1);
            if leads && line.row < self.rows {
                self.y.put(row, sum);
            }
        }
    }

    /// Every unit must call it.
    fn by_cube(&mut self, place: usize) {
        let (units, width) = (Units::value(), Plane::value());
        let planes = comptime![units / width];
        let mut totals = Shared::<[Sum]>::new_slice(planes);
        let line = self.line(place);
        let sum = number::sum_lanes(self.walk(&line, unit(), units), width);
        if plane::lane() == 0 {
            totals[plane::in_cube()] = sum;
        }
        sync_cube();
        self.put(&line, unit() == 0, number::sum_lanes(totals[unit() % planes], planes));
        sync_cube();
    }

    fn by_lanes(&mut self, cube: usize) {
        let (units, width, lanes) = (Units::value(), Plane::value(), comptime![self.lanes]);
        let line = self.line((cube * units + unit()) / lanes);
        let (leads, is_long) = (unit() % lanes == 0, comptime![self.has_bounds].runtime() && line.terms > self.long);
        let own =
            Line { row: line.row, slot: line.slot, terms: select(is_long, 0usize, line.terms), value: line.value };
        let sum = number::sum_lanes(self.walk(&own, unit() % lanes, lanes), lanes);
        self.put(&line, leads && !is_long, sum);
        if comptime![self.has_bounds] {
            let first = cube * units + plane::in_cube() * width;
            let mut waiting = plane::votes(leads && is_long && line.terms <= self.longer);
            while waiting != 0 {
                let other = self.line((first + waiting.trailing_zeros() as usize) / lanes);
                self.put(&other, plane::lane() == 0, number::sum_lanes(self.walk(&other, plane::lane(), width), width));
                waiting &= waiting - 1;
            }
            let planes = comptime![units / width];
            let mut longest = Shared::<[u32]>::new_slice(planes);
            let votes = plane::votes(leads && line.terms > self.longer);
            if plane::lane() == 0 {
                longest[plane::in_cube()] = votes;
            }
            sync_cube();
            let mut busy = plane::votes(plane::lane() < planes && longest[plane::lane() % planes] != 0);
            while busy != 0 {
                let other = busy.trailing_zeros() as usize;
                waiting = longest[other];
                while waiting != 0 {
                    self.by_cube((cube * units + other * width + waiting.trailing_zeros() as usize) / lanes);
                    waiting &= waiting - 1;
                }
                busy &= busy - 1;
            }
        }
    }
}

#[cube]
fn spmv_bands(p: &mut Bands, cube: usize) {
    let width = Plane::value();
    await_inputs();
    if comptime![p.lanes > width] { p.by_cube(cube) } else { p.by_lanes(cube) }
}

/// Enough lanes that a row takes few batches, and more if the device would otherwise idle.
fn choose_lanes(stream: &Stream, geometry: &Geometry, places: usize, mean: usize) -> usize {
    let hardware = stream.hardware();
    // Where adjacent rows are adjacent in memory, one lane to a row reads whole lines.
    let is_down = geometry.is_interleaved || geometry.strides[2] == 1 && geometry.height >= hardware.plane;
    let wants_more =
        |lanes: usize| mean > lanes * BATCH && places * lanes < hardware.units || !is_down && mean > lanes * 2 * BATCH;
    let lanes =
        (0..hardware.plane.ilog2()).map(|bits| 1 << bits).find(|&lanes| !wants_more(lanes)).unwrap_or(hardware.plane);
    if mean > 8 * lanes * BATCH && places * lanes < hardware.units { 8 * hardware.plane } else { lanes }
}

/// Queues `y = α·op(A)·x + β·y`, with the entries on these diagonals of `A`. Invalid offsets or indices harm nothing
/// but `y`.
///
/// # Safety
/// The layout and the operands must have passed their checks, a mask must be valid, and nothing else may use `y`. If
/// `op` transposes, `y` must be of an accumulating type.
pub unsafe fn bands(
    stream: &Stream,
    op: Op,
    a: bands::Bands<Span<'_>>,
    values: Span<'_>,
    diagonals: RangeInclusive<i64>,
    Operands { alpha, x, beta, y }: Operands<'_>,
) -> Result<()> {
    let Geometry { rows, cols, height, width, base, offset_base, span, slots, index_limit, first_value, .. } =
        a.geometry;
    let [band_stride, slot_stride, row_stride, col_stride] = a.geometry.strides;
    let (hardware, places) = (stream.hardware(), if a.mask.is_some() { a.count() * height } else { rows });
    let mean = a.terms().div_ceil(rows.max(1));
    let lanes = choose_lanes(stream, &a.geometry, places, mean);
    let long = (4 * BATCH * lanes).max(2 * mean);
    let (starts, ends) = a.bounds.unwrap_or((Span::UNUSED, Span::UNUSED));
    let shifted = |diagonal: &i64| diagonal.saturating_add(rows as i64).clamp(0, (rows + cols) as i64) as usize;
    let nothing = spargo_core::Strided::whole(Span::sized(y.data.dtype().accumulator(), 0));
    let args = BandsArgs {
        starts,
        ends,
        indices: a.indices.unwrap_or(Span::UNUSED),
        mask: a.mask.unwrap_or(Span::UNUSED),
        places,
        rows,
        cols,
        height,
        width,
        base,
        offset_base,
        span,
        slots,
        index_limit,
        first_value,
        band_stride,
        slot_stride,
        row_stride,
        col_stride,
        lowest: shifted(diagonals.start()),
        highest: shifted(diagonals.end()),
        long,
        longer: long.max(8 * BATCH * hardware.plane),
        values: ValuesArgs::direct(values, op.conjugates(), y.data.dtype()),
        x: InputArgs::new(x),
        y: OutputArgs::new(if op.transposes() { nothing } else { y }, alpha, beta),
        cells: CellsArgs::new(stream, if op.transposes() { y } else { nothing }, alpha),
        has_bounds: a.bounds.is_some(),
        has_mask: a.mask.is_some(),
        is_interleaved: a.geometry.is_interleaved,
        lookup: a.geometry.lookup,
        fixed_width: if width <= FIXED_WIDTH && a.indices.is_some() { width } else { 0 },
        filters: diagonals != ALL_DIAGONALS,
        transposes: op.transposes(),
        lanes,
    };
    let grid = Grid { reach: a.terms(), ..Grid::covering(hardware, places * lanes).overlapping() };
    // SAFETY: as the caller promises; slots are clamped to the arrays, and columns are checked.
    unsafe {
        if op.transposes() {
            cells::prepare(stream, beta, y)?;
        }
        stream.launch::<Bands>(spmv_bands::expand, grid, &args)
    }
}
