//! Choosing, slice by slice, how rows would best be stored side by side.

use cubecl::prelude::*;
use spargo_core::{Dtype, Result, Storage};

use super::{
    pieces::{Lines, LinesArgs},
    slices::{DIAGONAL, Form, GROUP, LEFTOVER, NARROW, UNIFORM, WIDE},
};
use crate::{
    cube::{
        Position, Record,
        bits::{Bits, BitsArgs},
        plane, record,
        rows::{Rows, RowsArgs},
        unit,
    },
    primitives::scan,
    runtime::{Buffer, Grid, Plane, Stream, params},
};

// What is counted for each slice. The counts of one kind lie together, so that one scan serves them all.
pub(super) const VALUES: usize = 0;
pub(super) const CODES: usize = 1;
pub(super) const LEFTOVER_SLICES: usize = 2;
pub(super) const LEFTOVER_ENTRIES: usize = 3;
pub(super) const DIAGONAL_SLICES: usize = 4;
const KINDS: usize = 5;

// The time that an entry takes at the least, in a slice and in a tile, as the bytes that memory delivers in it.
const LEAST_STEP_COST: usize = 3;
const LEAST_TILE_COST: usize = 10;

/// The column of a lane that has no entry.
pub(super) const PADDING: u32 = u32::MAX;

/// One lane's way through its share of a row.
#[derive(CubeType, Clone, Copy)]
pub(super) struct Walk {
    pub entry: usize,
    pub end: usize,
}

#[cube]
impl Walk {
    pub fn new(pattern: &Rows, lines: &Lines, slice: usize, lane_bits: usize) -> Walk {
        let (start, end) = lines.of(pattern, (slice * Plane::value() + plane::lane()) >> lane_bits);
        Walk { entry: start + (plane::lane() & ((1usize << lane_bits) - 1)), end }
    }

    /// The column of `entry`, or padding past the row's end.
    pub fn column(&self, pattern: &Rows, entry: usize) -> u32 {
        let mut column = PADDING.runtime();
        if entry < self.end {
            column = pattern.column(entry) as u32;
        }
        column
    }

    /// The leftmost diagonal on which some lane's `entry` lies, as lane 0's column plus the plane's width, or padding
    /// once all rows are spent. With it, whether this lane's entry is on it.
    pub fn next_diagonal(&self, pattern: &Rows, entry: usize) -> (u32, bool) {
        let live = entry < self.end;
        let own = select(live, self.column(pattern, entry) + (Plane::value() - plane::lane()) as u32, PADDING);
        let diagonal = plane::least(own);
        (diagonal, live && own == diagonal)
    }
}

/// What the host lets a slice be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub lane_bits: usize,
    pub max_steps: usize,
    /// The most that it may cost, in sixteenths of what its rows would cost as tiles.
    pub allowance: usize,
    /// The bytes of a stored value: none if they are all the same.
    pub value_size: usize,
    pub diagonals: bool,
    /// Whether a step may store one value for all lanes.
    pub shares_values: bool,
}

params! {
    struct Surveying(SurveyingArgs) {
        pattern: Rows(RowsArgs),
        lines: Lines(LinesArgs),
        values: Bits(BitsArgs),
        value_size: usize,
        slices: usize,
        lane_bits: usize,
        max_steps: usize,
        allowance: usize,
        diagonals: bool,
        shares_values: bool,
        forms: Box<[Record]>,
        counts: Box<[Position]>,
        /// A bit for each kind that occurs, and the most steps.
        extremes: Box<[Atomic<u32>]>,
    }
}

#[cube]
impl Surveying {
    /// Whether the live lanes' entries have one value.
    fn agree(&self, entry: usize, live: bool) -> bool {
        let leader =
            plane::from_lane::<usize>(entry, min(plane::votes(live).trailing_zeros() as usize, Plane::value() - 1));
        let mut differs = false;
        if live {
            differs = self.values.differ(entry, leader);
        }
        plane::votes(differs) == 0
    }

    /// The slice with a column for each entry, and its least column.
    fn by_columns(&self, walk: &Walk, steps: usize) -> (Form, u32) {
        let mut least = PADDING.runtime();
        let mut greatest = 0u32;
        for step in 0..steps {
            let entry = walk.entry + (step << self.lane_bits);
            let column = walk.column(&self.pattern, entry);
            least = min(least, column);
            greatest = max(greatest, select(entry < walk.end, column, 0u32));
        }
        greatest = plane::greatest(greatest);
        least = min(plane::least(least), greatest);
        (Form { kind: select(greatest - least < 0xffff, NARROW, WIDE), steps }, least)
    }

    /// The slice by diagonals, or left over if that takes more than `max_steps`.
    fn by_diagonals(&self, walk: &Walk, max_steps: usize) -> Form {
        let mut is_uniform = self.shares_values;
        let mut entry = walk.entry;
        let mut steps = 0usize;
        while steps <= max_steps {
            let (diagonal, is_on) = walk.next_diagonal(&self.pattern, entry);
            if diagonal == PADDING {
                break;
            }
            if is_uniform {
                is_uniform = self.agree(entry, is_on);
            }
            entry += usize::cast_from(is_on);
            steps += 1;
        }
        Form { kind: select(steps <= max_steps, select(is_uniform, UNIFORM, DIAGONAL), LEFTOVER), steps }
    }

    /// In bytes. A step that moves few still takes its instructions.
    fn cost(&self, form: &Form) -> usize {
        max(value_count(form) * self.value_size + code_count(form) * 8, form.steps * Plane::value() * LEAST_STEP_COST)
    }
}

/// Short runs are rounded up, so that the next slice starts on a sector.
#[cube]
fn value_count(form: &Form) -> usize {
    select(form.kind == UNIFORM, form.steps.div_ceil(4usize) * 4, form.steps * Plane::value())
}

#[cube]
fn code_count(form: &Form) -> usize {
    let per_lane = select(form.kind == NARROW, form.steps.div_ceil(4usize), form.steps.div_ceil(2usize));
    select(form.is_diagonal(), form.steps.div_ceil(GROUP) * GROUP, per_lane * Plane::value())
}

#[cube]
fn survey_slices(p: &mut Surveying, cube: usize) {
    let slice = plane::in_grid(cube);
    if slice < p.slices {
        let rows = Plane::value() >> p.lane_bits;
        let walk = Walk::new(&p.pattern, &p.lines, slice, p.lane_bits);
        let own_steps = (max(walk.end, walk.entry) - walk.entry + (1usize << p.lane_bits) - 1) >> p.lane_bits;
        let entries = plane::total(own_steps);
        let steps = plane::greatest(min(own_steps, p.max_steps + 1) as u32) as usize;

        let mut form = Form { kind: LEFTOVER.runtime(), steps };
        let mut origin = 0u32;
        if steps <= p.max_steps {
            let (by_columns, least) = p.by_columns(&walk, steps);
            let mut best = by_columns.encode();
            origin = least;
            if p.diagonals {
                let by_diagonals = p.by_diagonals(&walk, steps + steps / 2 + 1);
                if by_diagonals.is_diagonal() && steps > 0 && p.cost(&by_diagonals) * 7 <= p.cost(&by_columns) * 8 {
                    best = by_diagonals.encode();
                }
            }
            let chosen = Form::decode(best);
            let tile_cost = max(p.value_size + select(by_columns.kind == NARROW, 2usize, 4usize), LEAST_TILE_COST);
            if p.cost(&chosen) * 16 / p.allowance <= entries * tile_cost + rows * LEAST_TILE_COST {
                form.kind = chosen.kind;
                form.steps = chosen.steps;
            }
        }
        let is_leftover = form.kind == LEFTOVER;
        form.steps = select(is_leftover, 0usize, form.steps);
        if plane::lane() == 0 {
            p.forms[slice] = record(0usize, 0usize, form.encode(), origin as usize);
            p.counts[VALUES * p.slices + slice] =
                Position::cast_from(select(p.value_size > 0, value_count(&form), 0usize));
            p.counts[CODES * p.slices + slice] = Position::cast_from(code_count(&form));
            p.counts[LEFTOVER_SLICES * p.slices + slice] = Position::cast_from(is_leftover);
            p.counts[LEFTOVER_ENTRIES * p.slices + slice] = Position::cast_from(select(is_leftover, entries, 0usize));
            p.counts[DIAGONAL_SLICES * p.slices + slice] = Position::cast_from(form.is_diagonal());
            let kind = u32::cast_from(form.steps > 0 || is_leftover) << form.kind as u32;
            // Looking first spares nearly every slice the atomics.
            if (p.extremes[0].load() & kind) != kind || p.extremes[1].load() < form.steps as u32 {
                p.extremes[0].fetch_or(kind);
                p.extremes[1].fetch_max(form.steps as u32);
            }
            if slice == 0 {
                p.counts[KINDS * p.slices] = Position::from_int(0);
            }
        }
    }
}

/// The scanned count of `kind` before `slice`.
#[cube]
pub(super) fn count_before(counts: &[Position], slices: usize, kind: usize, slice: usize) -> usize {
    usize::cast_from(counts[kind * slices + slice]) - usize::cast_from(counts[kind * slices])
}

params! {
    struct Totalling(TotallingArgs) {
        counts: Box<[Position]>,
        slices: usize,
        extremes: Box<[u32]>,
        totals: Box<[Position]>,
    }
}

/// After the totals comes whether the last slice, which may be short of rows, is left over, and then the extremes.
#[cube]
fn total_counts(p: &mut Totalling, _cube: usize) {
    if unit() < KINDS {
        p.totals[unit()] = Position::cast_from(count_before(&p.counts, p.slices, unit(), p.slices));
    } else if unit() == KINDS {
        let end = (LEFTOVER_SLICES + 1) * p.slices;
        p.totals[KINDS] = p.counts[end] - p.counts[end - 1];
    } else if unit() < KINDS + 3 {
        p.totals[unit()] = Position::cast_from(p.extremes[unit() - KINDS - 1]);
    }
}

/// The form of each slice, and the room that they all need.
pub(super) struct Survey {
    pub slices: usize,
    pub lane_bits: usize,
    pub forms: Buffer,
    pub counts: Buffer,
    pub totals: [usize; KINDS],
    pub leftover_rows: usize,
    /// A bit for each kind of slice that occurs.
    pub kinds: usize,
    pub most_steps: usize,
}

impl Survey {
    /// Waits for the stream. The pattern must be valid, with at least one row and fewer than 2³¹ columns.
    pub fn new(
        stream: &Stream,
        pattern: RowsArgs<'_>,
        lines: LinesArgs<'_>,
        values: BitsArgs<'_>,
        limits: Limits,
    ) -> Result<Self> {
        let Limits { lane_bits, max_steps, allowance, value_size, diagonals, shares_values } = limits;
        let hardware = stream.hardware();
        let slice_rows = hardware.plane >> lane_bits;
        let slices = lines.count.div_ceil(slice_rows);
        // A slice has no more steps than entries, and stores at most a value and a code for each lane of each.
        let by_steps = (pattern.room + 4 * slices).min(slices * 2 * (max_steps + 4)) * 2 * hardware.plane;
        let by_bytes =
            (pattern.room * (value_size + 4).max(LEAST_TILE_COST) + lines.count * LEAST_TILE_COST + slices * 256)
                .saturating_mul(allowance)
                / 16;
        let largest = by_steps.min(by_bytes / value_size.clamp(1, 8)) + pattern.room + 2 * slices;
        let position = stream.position_type(largest);

        let (forms, mut counts) =
            (stream.allocate(position, 4 * slices)?, stream.allocate(position, KINDS * slices + 1)?);
        let extremes = stream.zeroed(Dtype::I32, 2)?;
        let args = SurveyingArgs {
            extremes: extremes.span(),
            pattern,
            lines,
            values,
            value_size,
            slices,
            lane_bits,
            max_steps,
            allowance,
            diagonals: diagonals && lane_bits == 0,
            shares_values,
            forms: forms.span(),
            counts: counts.span(),
        };
        let grid = Grid::covering(hardware, slices * hardware.plane);
        // SAFETY: the outputs are new and sized for these slices, and there is a value for each entry.
        unsafe { stream.launch::<Surveying>(survey_slices::expand, grid, &args) }?;
        scan(stream, &mut counts)?;

        let totals = stream.allocate(position, KINDS + 3)?;
        let args = TotallingArgs { counts: counts.span(), slices, extremes: extremes.span(), totals: totals.span() };
        // SAFETY: the counts end with one more than the slices have.
        unsafe {
            stream.launch::<Totalling>(total_counts::expand, Grid { reach: largest, ..Grid::cubes(hardware, 1) }, &args)
        }?;
        let [totals @ .., last_is_leftover, kinds, most_steps] = stream.counts::<{ KINDS + 3 }>(totals.span())?;
        let leftover_rows =
            totals[LEFTOVER_SLICES] * slice_rows - last_is_leftover * (slices * slice_rows - lines.count);
        Ok(Self { slices, lane_bits, forms, counts, totals, leftover_rows, kinds, most_steps })
    }

    /// The bytes of the slices, with values of `value_size` bytes.
    pub fn size(&self, value_size: usize) -> usize {
        self.totals[VALUES] * value_size + self.totals[CODES] * size_of::<[u32; 2]>() + self.forms.size()
    }
}
