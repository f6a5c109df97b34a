//! Cutting a CSR pattern into tiles of equal work, and narrowing each tile's columns.
//!
//! Each row and each entry counts as one unit of work. A cut inside a short row moves back to the row's start, so only
//! long rows are shared between tiles.

use cubecl::prelude::*;
use spargo_core::{
    Dtype, Pattern, Result, Storage,
    spmv::{Strategy, percent},
};

use crate::{
    cube::{
        Record,
        memory::await_inputs,
        of_record, plane, record,
        rows::{Rows, RowsArgs},
        unit, unit_in_grid,
    },
    runtime::{Buffer, Grid, Overlap, Span, Stream, Tuning, Units, params},
};

// A cut's fields: its row and entry, whether it is inside the row, and the next tile's least column plus one, or zero
// if that tile's columns are not narrow.
pub(super) const ROW: usize = 0;
pub(super) const ENTRY: usize = 1;
pub(super) const INSIDE: usize = 2;
pub(super) const ORIGIN: usize = 3;

/// The size of a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TileShape {
    pub units: usize,
    /// The most entries that one unit takes.
    pub depth: usize,
    /// The longest row that is never cut.
    pub long: usize,
}

impl TileShape {
    /// Deep tiles keep many loads in flight, but a small matrix needs shallow ones to occupy the device.
    pub fn choose(stream: &Stream, work: usize, values: Dtype) -> Self {
        let hardware = stream.hardware();
        // A deep tile must hold complex doubles, whatever the values, but is slow with them.
        let may_be_deep = hardware.shared >= 1280 * hardware.plane && values != Dtype::C64;
        let (planes, depth) = match 16 * work / hardware.units {
            0..9 => (8, 2),
            9..18 => (8, 4),
            18..128 => (8, 8),
            _ => (4, 8),
        };
        let (units, depth) = (planes * hardware.plane, if may_be_deep { depth } else { depth.min(4) });
        Self { units, depth, long: units * depth / 8 }
    }

    /// A kernel has the registers of its hungriest part, so deep tiles would slow the slices that share it.
    pub fn beside_slices(self) -> Self {
        let depth = self.depth.min(if self.depth < 8 { 2 } else { 4 });
        Self { depth, long: self.long * depth / self.depth, ..self }
    }

    /// The most work that a tile holds.
    pub fn capacity(self) -> usize {
        self.units * self.depth
    }

    /// The work from one cut to the next, before they move.
    pub fn pitch(self) -> usize {
        self.capacity() - self.long
    }

    pub fn tiles(self, pattern: &RowsArgs<'_>) -> usize {
        (pattern.rows + pattern.room).div_ceil(self.pitch())
    }

    pub fn grid(self, cubes: usize) -> Grid {
        Grid { cubes, units: self.units, reach: 0, tuning: Tuning { overlap: Overlap::Late, ..Tuning::default() } }
    }
}

/// The cut before tile `tile`. Each group of `lanes` lanes finds one, and the whole plane must call it.
#[cube]
fn find_cut(pattern: &Rows, tile: usize, #[comptime] shape: TileShape, #[comptime] lanes: usize) -> Record {
    let work = tile * comptime![shape.pitch()];
    let row = pattern.row_at_work(work, lanes);
    let (start, end) = (pattern.start(row), pattern.start(row + 1));
    let entry = select(end > start + comptime![shape.long], min(work - row, end), start);
    record(row, entry, usize::cast_from(entry > start), 0usize)
}

params! {
    pub(super) struct Cutting(CuttingArgs) {
        pattern: Rows(RowsArgs),
        tiles: usize,
        cuts: Box<[Record]>,
        /// Counters to clear, one for each tile.
        tallies: Box<[u32]>,
    }
    comptime {
        shape: TileShape,
        clears: bool,
        lanes: usize,
    }
}

#[cube]
fn find_cuts(p: &mut Cutting, cube: usize) {
    await_inputs();
    let tile = unit_in_grid(cube) / comptime![p.lanes];
    let cut = find_cut(&p.pattern, min(tile, p.tiles), p.shape, p.lanes);
    if tile <= p.tiles && unit() % comptime![p.lanes] == 0 {
        p.cuts[tile] = cut;
        if comptime![p.clears] {
            if tile < p.tiles {
                p.tallies[tile] = 0u32;
            }
        }
    }
}

/// The type and length of the array of cuts.
pub(super) fn cuts_layout(stream: &Stream, pattern: &RowsArgs<'_>, shape: TileShape) -> (Dtype, usize) {
    (stream.position_type(pattern.rows.max(pattern.room).max(pattern.cols)), 4 * (shape.tiles(pattern) + 1))
}

/// Finds every cut, and clears `tallies`.
///
/// # Safety
/// `cuts` must be as [`cuts_layout`] says, `tallies` must have a counter for each tile, and nothing else may use them.
pub(super) unsafe fn cut(
    stream: &Stream,
    pattern: RowsArgs<'_>,
    shape: TileShape,
    cuts: Span<'_>,
    tallies: Option<Span<'_>>,
) -> Result<()> {
    let tiles = shape.tiles(&pattern);
    // More lanes take fewer steps to find a cut, but load far more offsets.
    let lanes = if tiles * 128 <= stream.hardware().units { stream.hardware().plane } else { 8 };
    let grid = Grid { units: 128, ..shape.grid(((tiles + 1) * lanes).div_ceil(128)) };
    let args = CuttingArgs {
        pattern,
        tiles,
        cuts,
        tallies: tallies.unwrap_or(Span::UNUSED),
        shape,
        clears: tallies.is_some(),
        lanes,
    };
    // SAFETY: as the caller promises; the pattern is read with clamps.
    unsafe { stream.launch::<Cutting>(find_cuts::expand, grid, &args) }
}

params! {
    struct Narrowing(NarrowingArgs) {
        pattern: Rows(RowsArgs),
        cuts: Box<[Record]>,
        narrowed: Box<[Record]>,
        low_halves: Box<[u16]>,
        high_halves: Box<[u16]>,
        /// The tiles that are narrow, and the cuts that are inside a row.
        summary: Box<[Atomic<u32>]>,
    }
    comptime {
        narrows: bool,
    }
}

#[cube]
fn narrow_columns(p: &mut Narrowing, tile: usize) {
    let (from, to) = (p.cuts[tile], p.cuts[tile + 1]);
    let (start, end) = (of_record(from, ENTRY), of_record(to, ENTRY));
    let mut origin = 0usize;
    if comptime![p.narrows] {
        let extremes = Shared::<[Atomic<u32>]>::new_slice(2usize);
        if unit() == 0 {
            extremes[0].store(u32::MAX);
            extremes[1].store(0u32);
        }
        let mut least = u32::MAX.runtime();
        let mut greatest = 0u32;
        for entry in range_stepped(start + unit(), end, Units::value()) {
            least = min(least, p.pattern.column(entry) as u32);
            greatest = max(greatest, p.pattern.column(entry) as u32);
        }
        least = plane::least(least);
        greatest = plane::greatest(greatest);
        sync_cube();
        if plane::lane() == 0 {
            extremes[0].fetch_min(least);
            extremes[1].fetch_max(greatest);
        }
        sync_cube();
        greatest = extremes[1].load();
        least = min(extremes[0].load(), greatest);
        if greatest - least <= 0xffff {
            origin = least as usize + 1;
        }
        for entry in range_stepped(start + unit(), end, Units::value()) {
            let column = p.pattern.column(entry) + 1 - max(origin, 1usize);
            p.low_halves[entry] = column as u16;
            if origin == 0 {
                p.high_halves[entry] = (column >> 16) as u16;
            }
        }
    }
    if unit() == 0 {
        p.narrowed[tile] = record(of_record(from, ROW), start, of_record(from, INSIDE), origin);
        if of_record(to, ROW) == p.pattern.rows {
            p.narrowed[tile + 1] = to;
        }
        p.summary[0].fetch_add(u32::cast_from(origin > 0));
        p.summary[1].fetch_add(of_record(from, INSIDE) as u32);
    }
}

/// A valid pattern's cuts and narrow columns, made once for many products.
pub(super) struct Tiling {
    pub shape: TileShape,
    pub tiles: usize,
    pub cuts: Buffer,
    /// Each entry's column in halves. A narrow tile has only low ones, less its least column.
    pub low_halves: Option<Buffer>,
    pub high_halves: Option<Buffer>,
    pub narrow_tiles: usize,
    pub splits_rows: bool,
}

impl Tiling {
    /// Waits for the stream.
    pub fn new(
        stream: &Stream,
        pattern: Pattern<Span<'_>>,
        shape: TileShape,
        strategy: Option<Strategy>,
    ) -> Result<Self> {
        let pattern = RowsArgs::new(pattern);
        let (tiles, (position, len)) = (shape.tiles(&pattern), cuts_layout(stream, &pattern, shape));
        let (plain, cuts) = (stream.allocate(position, len)?, stream.allocate(position, len)?);
        let narrows = strategy != Some(Strategy::Tiles) && u32::try_from(pattern.cols).is_ok();
        let halves = || narrows.then(|| stream.allocate(Dtype::F16, pattern.room)).transpose();
        let (low_halves, high_halves) = (halves()?, halves()?);
        let summary = stream.zeroed(Dtype::I32, 2)?;
        let args = NarrowingArgs {
            pattern,
            cuts: plain.span(),
            narrowed: cuts.span(),
            low_halves: Span::or_unused(low_halves.as_ref()),
            high_halves: Span::or_unused(high_halves.as_ref()),
            summary: summary.span(),
            narrows,
        };
        // SAFETY: the arrays are new and sized for these tiles, and cuts never pass the pattern's room.
        unsafe {
            cut(stream, pattern, shape, plain.span(), None)?;
            stream.launch::<Narrowing>(narrow_columns::expand, Grid::cubes(stream.hardware(), tiles), &args)?;
        }
        let [narrow_tiles, split_cuts] = stream.counts(summary.span())?;
        // A tile that is not narrow loads twice for each column.
        let low_halves = low_halves.filter(|_| strategy.is_some() || 4 * narrow_tiles >= tiles);
        let high_halves = high_halves.filter(|_| low_halves.is_some() && narrow_tiles < tiles);
        let narrow_tiles = if low_halves.is_some() { narrow_tiles } else { 0 };
        Ok(Self { shape, tiles, cuts, low_halves, high_halves, narrow_tiles, splits_rows: split_cuts > 0 })
    }

    /// Describes a plan in which tiles take every row.
    pub fn describe(&self, reason: &str) -> (Strategy, String) {
        let strategy = if self.low_halves.is_some() { Strategy::NarrowTiles } else { Strategy::Tiles };
        let narrow = percent(self.narrow_tiles, self.tiles);
        (strategy, format!("{reason}; {narrow} of {} tiles have 16-bit columns", self.tiles))
    }

    pub fn size(&self) -> usize {
        [&self.low_halves, &self.high_halves].into_iter().flatten().chain([&self.cuts]).map(Storage::size).sum()
    }
}
