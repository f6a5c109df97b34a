//! Writing the slices that a survey chose, and collecting the rows that it left over.

use cubecl::prelude::*;
use spargo_core::{Dtype, Pattern, Result, Storage};

use super::{
    choice::Choice,
    pieces::{Lines, LinesArgs, Pieces},
    slices::{
        Code, Form, GROUP, Head, HeadField, NARROW, Slice, SliceShape, Slices, SlicesArgs, UNIFORM, WIDE,
        steps_with_entry,
    },
    survey::{CODES, LEFTOVER_ENTRIES, LEFTOVER_SLICES, PADDING, Survey, VALUES, Walk, count_before},
    tiles::SliceNumber,
};
use crate::{
    cube::{
        Position, Record,
        bits::{Bits, BitsArgs, Word},
        of_record, pair, plane,
        rows::{Offset, Rows, RowsArgs},
        unit_in_grid,
    },
    runtime::{Buffer, Grid, Plane, Span, Stream, params},
};

params! {
    struct Coding(CodingArgs) {
        pattern: Rows(RowsArgs),
        lines: Lines(LinesArgs),
        slices: usize,
        lane_bits: usize,
        forms: Box<[Record]>,
        counts: Box<[Position]>,
        heads: Box<[Head]>,
        codes: Box<[Code]>,
        leftover_slices: Box<[SliceNumber]>,
        leftover_offsets: Box<[Offset]>,
    }
}

#[cube]
impl Coding {
    fn before(&self, kind: usize, slice: usize) -> usize {
        count_before(&self.counts, self.slices, kind, slice)
    }

    /// One more than the column of `step` less `least`, or zero if the lane has no entry in it.
    fn mark(&self, walk: &Walk, step: usize, least: u32) -> u32 {
        let column = walk.column(&self.pattern, walk.entry + (step << self.lane_bits));
        select(column == PADDING, 0u32, column + 1 - least)
    }

    fn two_marks(&self, walk: &Walk, step: usize, least: u32) -> u32 {
        self.mark(walk, step, least) | (self.mark(walk, step + 1, least) << 16)
    }

    fn write_diagonals(&mut self, walk: &Walk, steps: usize, first: usize) {
        let width = Plane::value();
        let mut entry = walk.entry;
        for group in range_stepped(0usize, steps, GROUP) {
            let mut column = 0u32;
            let mut bits = 0u32;
            for step in 0..GROUP {
                let (diagonal, is_on) = walk.next_diagonal(&self.pattern, entry);
                column = select(step == plane::lane(), diagonal - width as u32, column);
                bits |= u32::cast_from(is_on) << (plane::lane() / GROUP * GROUP + step) as u32;
                entry += usize::cast_from(is_on);
            }
            #[unroll]
            for level in comptime![GROUP.ilog2()]..comptime![width.ilog2()] {
                bits |= plane_shuffle_xor(bits, comptime![1u32 << level]);
            }
            if plane::lane() < GROUP {
                self.codes[first + group + plane::lane()] = pair(column, bits);
            }
        }
    }

    fn write_leftover(&mut self, slice: usize) {
        let rows = Plane::value() >> self.lane_bits;
        let place = self.before(LEFTOVER_SLICES, slice);
        let shift = self.before(LEFTOVER_ENTRIES, slice) + self.pattern.offset_base - self.pattern.start(slice * rows);
        let row = slice * rows + plane::lane();
        if plane::lane() < rows && row < self.pattern.rows {
            self.leftover_offsets[place * rows + plane::lane() + 1] =
                Offset::cast_from(self.pattern.start(row + 1) + shift);
        }
        if plane::lane() == 0 {
            self.leftover_slices[place] = SliceNumber::cast_from(slice);
            if place == 0 {
                self.leftover_offsets[0] = Offset::cast_from(self.pattern.offset_base);
            }
        }
    }
}

#[cube]
fn write_codes(p: &mut Coding, cube: usize) {
    let width = Plane::value();
    let slice = plane::in_grid(cube);
    if slice < p.slices {
        let (form, least) = (Form::decode(of_record(p.forms[slice], 2usize)), of_record(p.forms[slice], 3usize) as u32);
        let first = p.before(CODES, slice);
        let walk = Walk::new(&p.pattern, &p.lines, slice, p.lane_bits);
        if form.is_diagonal() {
            p.write_diagonals(&walk, form.steps, first);
        } else if form.kind == NARROW {
            for index in 0..form.steps.div_ceil(4usize) {
                let marks = pair(p.two_marks(&walk, 4 * index, least), p.two_marks(&walk, 4 * index + 2, least));
                p.codes[first + index * width + plane::lane()] = marks;
            }
        } else if form.kind == WIDE {
            for index in 0..form.steps.div_ceil(2usize) {
                let columns = pair(p.mark(&walk, 2 * index, least), p.mark(&walk, 2 * index + 1, least));
                p.codes[first + index * width + plane::lane()] = columns;
            }
        } else {
            p.write_leftover(slice);
        }
        if plane::lane() == 0 {
            let mut head = Head::cast_from(p.forms[slice]);
            head.insert(0usize, HeadField::cast_from(p.before(VALUES, slice)));
            head.insert(1usize, HeadField::cast_from(first));
            p.heads[slice] = head;
        }
    }
}

params! {
    struct Filling(FillingArgs) {
        pattern: Rows(RowsArgs),
        lines: Lines(LinesArgs),
        slices: Slices(SlicesArgs),
        lane_bits: usize,
        from: Bits(BitsArgs),
        into: Box<[Word]>,
    }
}

/// Reads the offsets but no indices: the codes say which lanes a diagonal has.
#[cube]
fn write_values(p: &mut Filling, cube: usize) {
    let number = plane::in_grid(cube);
    if number < p.slices.count {
        let slice = Slice::new(p.slices.heads[number]);
        let walk = Walk::new(&p.pattern, &p.lines, number, p.lane_bits);
        let mut entry = walk.entry;
        for step in 0..slice.form.steps {
            let mut live = entry < walk.end;
            if slice.form.is_diagonal() {
                let code = p.slices.codes[slice.first_code + step / GROUP * GROUP + plane::lane() % GROUP];
                live = ((steps_with_entry(code) >> (step % GROUP) as u32) & 1) == 1;
            }
            if slice.form.kind == UNIFORM {
                if plane::votes(live).trailing_zeros() as usize == plane::lane() {
                    p.from.copy(entry, &mut p.into, slice.first_value + step);
                }
            } else if live {
                p.from.copy(entry, &mut p.into, slice.first_value + step * Plane::value() + plane::lane());
            }
            entry += usize::cast_from(live) << p.lane_bits;
        }
    }
}

params! {
    struct Collecting(CollectingArgs) {
        pattern: Rows(RowsArgs),
        leftover: Rows(RowsArgs),
        slices: Box<[SliceNumber]>,
        slice_bits: usize,
        from: Bits(BitsArgs),
        into: Box<[Word]>,
    }
}

#[cube]
fn collect_leftover(p: &mut Collecting, cube: usize) {
    let entry = unit_in_grid(cube);
    if entry < p.leftover.room {
        let group = p.leftover.row_of(entry) >> p.slice_bits;
        let first = p.pattern.start(usize::cast_from(p.slices[group]) << p.slice_bits);
        p.from.copy(first + entry - p.leftover.start(group << p.slice_bits), &mut p.into, entry);
    }
}

fn choose_shape(stream: &Stream, survey: &Survey, values: Dtype) -> SliceShape {
    let hardware = stream.hardware();
    let longest_batch =
        if values == Dtype::C64 && survey.slices * hardware.plane > hardware.units / 4 { 4 } else { GROUP };
    let batch = survey.most_steps.clamp(1, longest_batch);

    let has_many_small = survey.slices * hardware.plane > 4 * hardware.units
        && survey.size(values.size()) < survey.slices * hardware.plane * 48;
    SliceShape {
        lane_bits: survey.lane_bits,
        kinds: survey.kinds,
        batch,
        loops: survey.most_steps > batch,
        run: if has_many_small { 4 } else { 1 },
    }
}

/// A matrix's rows in slices, apart from their values.
pub(super) struct Slicing {
    heads: Buffer,
    codes: Buffer,
    count: usize,
    rows: usize,
    last_column: u32,
    shape: SliceShape,
    /// The rows in a slice, as a power of two.
    pub slice_bits: usize,
    /// The values that the slices store, padding included. Those of the leftover rows follow.
    pub values: usize,
    pub leftover_slices: Buffer,
    leftover_offsets: Buffer,
    leftover_entries: usize,
    pub pieces: Option<Pieces>,
}

impl Slicing {
    /// `choice` must be for this valid pattern.
    pub fn new(
        stream: &Stream,
        pattern: Pattern<Span<'_>>,
        values: Dtype,
        Choice { survey, pieces }: Choice,
    ) -> Result<Self> {
        let (hardware, position) = (stream.hardware(), survey.counts.dtype());
        let slicing = Self {
            heads: stream.allocate(position, 4 * survey.slices)?,
            codes: stream.allocate(Dtype::I64, survey.totals[CODES])?,
            count: survey.slices,
            rows: pieces.as_ref().map_or(pattern.rows, |pieces| pieces.targets.len()),
            pieces,
            last_column: pattern.cols.saturating_sub(1) as u32,
            shape: choose_shape(stream, &survey, values),
            slice_bits: hardware.plane.ilog2() as usize - survey.lane_bits,
            values: survey.totals[VALUES],
            leftover_slices: stream.allocate(position, survey.totals[LEFTOVER_SLICES])?,
            leftover_offsets: stream.allocate(pattern.offsets.dtype(), survey.leftover_rows + 1)?,
            leftover_entries: survey.totals[LEFTOVER_ENTRIES],
        };
        let args = CodingArgs {
            pattern: RowsArgs::new(pattern),
            lines: slicing.lines(&RowsArgs::new(pattern)),
            slices: survey.slices,
            lane_bits: survey.lane_bits,
            forms: survey.forms.span(),
            counts: survey.counts.span(),
            heads: slicing.heads.span(),
            codes: slicing.codes.span(),
            leftover_slices: slicing.leftover_slices.span(),
            leftover_offsets: slicing.leftover_offsets.span(),
        };
        let grid = Grid { reach: slicing.values, ..slicing.grid(stream) };
        // SAFETY: the outputs are new, and the survey counted what each slice writes.
        unsafe { stream.launch::<Coding>(write_codes::expand, grid, &args) }.map(|()| slicing)
    }

    fn lines(&self, pattern: &RowsArgs<'_>) -> LinesArgs<'_> {
        LinesArgs::new(pattern, self.pieces.as_ref().and_then(|pieces| pieces.bounds.as_ref()))
    }

    fn grid(&self, stream: &Stream) -> Grid {
        Grid::covering(stream.hardware(), self.count * stream.hardware().plane)
    }

    pub fn args(&self) -> SlicesArgs<'_> {
        let Self { count, rows, last_column, shape, .. } = *self;
        SlicesArgs { heads: self.heads.span(), codes: self.codes.span(), count, rows, last_column, shape }
    }

    /// The offsets of the leftover rows, if there are any.
    pub fn leftover_offsets(&self) -> Option<Span<'_>> {
        (!self.leftover_slices.is_empty()).then(|| self.leftover_offsets.span())
    }

    pub fn leftover_entries(&self) -> usize {
        self.leftover_entries
    }

    /// Puts each of the slices' values in its place.
    ///
    /// # Safety
    /// `pattern` must have the offsets that were sliced, `from` a value for each entry, and `into` room for
    /// [`Slicing::values`], which nothing else uses.
    pub unsafe fn fill(
        &self,
        stream: &Stream,
        pattern: RowsArgs<'_>,
        from: BitsArgs<'_>,
        into: Span<'_>,
    ) -> Result<()> {
        // One variant of the kernel serves every shape.
        let slices = SlicesArgs { shape: SliceShape::default(), ..self.args() };
        let args = FillingArgs {
            pattern,
            lines: self.lines(&pattern),
            slices,
            lane_bits: self.shape.lane_bits,
            from,
            into: into.bits(),
        };
        // SAFETY: as the caller promises.
        unsafe { stream.launch::<Filling>(write_values::expand, self.grid(stream), &args) }
    }

    /// Copies what `from` holds for the leftover rows' entries.
    ///
    /// # Safety
    /// As for [`Slicing::fill`], with room for the leftover entries.
    pub unsafe fn collect(
        &self,
        stream: &Stream,
        pattern: RowsArgs<'_>,
        from: BitsArgs<'_>,
        into: Span<'_>,
    ) -> Result<()> {
        let offsets = self.leftover_offsets.span();
        let leftover = RowsArgs { offsets, rows: offsets.len() - 1, room: self.leftover_entries, ..pattern };
        let (slices, slice_bits) = (self.leftover_slices.span(), self.slice_bits);
        let args = CollectingArgs { pattern, leftover, slices, slice_bits, from, into: into.bits() };
        // SAFETY: as the caller promises.
        unsafe {
            stream.launch::<Collecting>(
                collect_leftover::expand,
                Grid::covering(stream.hardware(), leftover.room),
                &args,
            )
        }
    }

    pub fn size(&self) -> usize {
        let arrays = [&self.heads, &self.codes, &self.leftover_slices, &self.leftover_offsets];
        arrays.map(Storage::size).iter().sum::<usize>() + self.pieces.as_ref().map_or(0, Pieces::size)
    }
}
