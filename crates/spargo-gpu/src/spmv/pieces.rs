//! Rows of unlike length, made fit for slices.
//!
//! Long rows are cut into pieces, which are put in the order of their columns so that neighbours share `x`. Whole rows
//! and pieces are then sorted by length within windows, which leaves little padding and keeps most of the locality.

use cubecl::prelude::*;
use spargo_core::{Dtype, Result, Storage};

use super::{
    partials::{FEW, Join, NOWHERE},
    profile::Cuts,
};
use crate::{
    cube::{
        Pair, Position, pair,
        rows::{Rows, RowsArgs},
        unit, unit_in_grid,
    },
    primitives::{scan, sort},
    runtime::{Buffer, Grid, Span, Stream, Units, params},
};

/// The cubes that sort one window between them.
const WINDOW_CUBES: usize = 4;
/// Pieces are ordered by this many leading bits of their first column.
const KEY_BITS: u32 = 16;

params! {
    /// What a slice's lanes walk along: the pattern's rows, or a list of runs of its entries.
    pub(super) struct Lines(LinesArgs) {
        bounds: Box<[Pair]>,
        count: usize,
    }
    comptime {
        is_listed: bool,
    }
}

impl<'a> LinesArgs<'a> {
    pub fn new(pattern: &RowsArgs<'_>, bounds: Option<&'a Buffer>) -> Self {
        Self {
            bounds: Span::or_unused(bounds),
            count: bounds.map_or(pattern.rows, Storage::len),
            is_listed: bounds.is_some(),
        }
    }
}

#[cube]
impl Lines {
    /// Where `line` starts and ends. Lines past the last are empty.
    pub fn of(&self, pattern: &Rows, line: usize) -> (usize, usize) {
        let mut start = 0usize;
        let mut end = 0usize;
        if comptime![!self.is_listed] {
            start = pattern.start(line);
            end = pattern.start(line + 1);
        } else if line < self.count {
            start = self.bounds[line].extract(0usize) as usize;
            end = self.bounds[line].extract(1usize) as usize;
        }
        (start, end)
    }
}

params! {
    struct Cutting(CuttingArgs) {
        pattern: Rows(RowsArgs),
        /// Each row's first piece.
        firsts: Rows(RowsArgs),
        shift: u32,
        bounds: Box<[Pair]>,
        keys: Box<[u32]>,
        /// The rows of many pieces come first. Within each kind, the order changes no sum.
        joins: Box<[Join]>,
        many: usize,
        cursors: Box<[Atomic<u32>]>,
    }
}

#[cube]
fn cut_rows(p: &mut Cutting, cube: usize) {
    let piece = unit_in_grid(cube);
    if piece < p.firsts.room {
        let row = p.firsts.row_of(piece);
        let first = p.firsts.start(row);
        let (index, count) = (piece - first, p.firsts.start(row + 1) - first);
        let len = p.pattern.start(row + 1) - p.pattern.start(row);
        let start = p.pattern.start(row) + index * (len / count) + min(index, len % count);
        p.bounds[piece] = pair(start as u32, (start + len / count + usize::cast_from(index < len % count)) as u32);
        p.keys[piece] = p.pattern.column(start) as u32 >> p.shift;
        if index == 0 {
            let mut join = Join::new(row as u32);
            join.insert(1usize, first as u32);
            join.insert(2usize, count as u32);
            let place = p.cursors[usize::cast_from(count > FEW)].fetch_add(1u32) as usize;
            p.joins[place + select(count > FEW, 0usize, p.many)] = join;
        }
    }
}

params! {
    struct Sorting(SortingArgs) {
        pattern: Rows(RowsArgs),
        /// The longest row that is whole.
        longest: usize,
        pieces: Box<[Pair]>,
        order: Box<[Position]>,
        /// The rows, and then the pieces.
        lines: usize,
        bounds: Box<[Pair]>,
        targets: Box<[u32]>,
    }
}

#[cube]
impl Sorting {
    /// A line's bounds and its target. A row that is cut is empty and has none.
    fn line(&self, line: usize) -> (Pair, u32) {
        let (start, end) = (self.pattern.start(line), self.pattern.start(line + 1));
        let is_whole = end - start <= self.longest;
        let mut bounds = pair(start as u32, select(is_whole, end, start) as u32);
        let mut target = select(is_whole, line as u32, NOWHERE);
        if line >= self.pattern.rows && line < self.lines {
            let piece = usize::cast_from(self.order[line - self.pattern.rows]);
            bounds = self.pieces[piece];
            target = (self.pattern.rows + piece) as u32;
        }
        (bounds, target)
    }
}

#[cube]
fn sort_windows(p: &mut Sorting, cube: usize) {
    let units = Units::value();
    let window = comptime![WINDOW_CUBES * units];
    let first = cube / WINDOW_CUBES * window;
    // Longer lines have greater keys, and of equal ones the earlier.
    let mut keys = Shared::<[u32]>::new_slice(window);
    for place in range_stepped(unit(), window, units) {
        let (bounds, _) = p.line(first + place);
        keys[place] = (bounds.extract(1usize) - bounds.extract(0usize)) * window as u32 + (window - 1 - place) as u32;
    }
    sync_cube();
    let line = unit_in_grid(cube);
    if line < p.lines {
        let own = keys[line - first];
        let mut rank = first;
        for place in 0..min(window, p.lines - first) {
            rank += usize::cast_from(keys[place] > own);
        }
        let (bounds, target) = p.line(line);
        p.bounds[rank] = bounds;
        p.targets[rank] = target;
    }
}

/// The lines of a pattern, and where their sums go.
pub(super) struct Pieces {
    /// The entries of each line. Only packing and updating need them.
    pub bounds: Option<Buffer>,
    /// For each line: a row, or the number of rows plus a piece.
    pub targets: Buffer,
    pub pieces: usize,
    pub joins: Buffer,
    /// The leading joins, which have more than [`FEW`] pieces.
    pub many: usize,
}

impl Pieces {
    /// Cuts the rows as `cuts` says. With none, every row stays whole and must be short.
    ///
    /// The pattern must be valid, with fewer than 2³¹ rows and entries together.
    pub fn new(stream: &Stream, pattern: RowsArgs<'_>, mut cuts: Option<Cuts>) -> Result<Self> {
        let hardware = stream.hardware();
        let (longest, pieces, few, many) =
            cuts.as_ref().map_or((pattern.room, 0, 0, 0), |cuts| (cuts.piece, cuts.pieces, cuts.few, cuts.many));
        let (cut_bounds, joins) =
            (stream.allocate(Dtype::I64, pieces)?, stream.allocate(Dtype::I32, 4 * (few + many))?);
        let mut order = None;
        if let Some(Cuts { counts, .. }) = cuts.as_mut().filter(|_| pieces > 0) {
            scan(stream, counts)?;
            let firsts = RowsArgs { offsets: counts.span(), offset_base: 0, room: pieces, ..pattern };
            let (keys, cursors) = (stream.allocate(Dtype::I32, pieces)?, stream.zeroed(Dtype::I32, 2)?);
            let shift = (pattern.cols.max(1).ilog2() + 1).saturating_sub(KEY_BITS);
            let (bounds, joins) = (cut_bounds.span(), joins.span());
            let args =
                CuttingArgs { pattern, firsts, shift, bounds, keys: keys.span(), joins, many, cursors: cursors.span() };
            // SAFETY: the outputs are new, and were sized from this pattern's lengths.
            unsafe { stream.launch::<Cutting>(cut_rows::expand, Grid::covering(hardware, pieces), &args) }?;
            order = Some(sort(stream, keys.span(), pattern.cols >> shift)?.1);
        }
        let lines = pattern.rows + pieces;
        let (bounds, targets) = (stream.allocate(Dtype::I64, lines)?, stream.allocate(Dtype::I32, lines)?);
        let args = SortingArgs {
            pattern,
            longest,
            pieces: cut_bounds.span(),
            order: Span::or_unused(order.as_ref()),
            lines,
            bounds: bounds.span(),
            targets: targets.span(),
        };
        // SAFETY: the outputs are new, and a window's keys differ, so its ranks are a permutation of its lines.
        unsafe { stream.launch::<Sorting>(sort_windows::expand, Grid::covering(hardware, lines), &args) }?;
        Ok(Self { bounds: Some(bounds), targets, pieces, joins, many })
    }

    pub fn size(&self) -> usize {
        self.bounds.iter().chain([&self.targets, &self.joins]).map(Storage::size).sum()
    }
}
