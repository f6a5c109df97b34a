//! What is learnt from a pattern once: its tiles, and the columns that each has.

use std::ops::Range;

use spargo_core::{
    Csr, HostSlice, Op, Pattern, Result, Storage,
    spmv::{PlanInfo, PlanOptions, Strategy, percent},
};

use super::{
    Operands,
    driver::{Buffers, Kernel, drive},
    one_shot::sum_given,
    rows::{Column, Shifted, sum_rows},
    scatter::{reach, scatter},
    tiles::{Cutter, Tile, column_range, segment_ends, with_columns},
    values::Values,
};
use crate::{
    Cpu,
    lanes::{Sum, with_sum},
};

/// A tile's whole pattern in 16 bits.
struct NarrowTile {
    origin: usize,
    ends: Vec<u16>,
    columns: Vec<u16>,
}

impl NarrowTile {
    fn new(pattern: &Pattern<HostSlice<'_>>, tile: &Tile) -> Option<Self> {
        let origin = column_range(pattern, tile.entries.clone()).filter(|range| range.len() <= 1 << 16)?.start;
        let stored = origin + pattern.base as usize;
        let columns = with_columns!(pattern, tile.entries.clone(), columns => columns.iter().map(|column| (column.get() - stored) as u16).collect());
        let mut ends = Vec::new();
        segment_ends(pattern, tile, &mut ends);
        Some(Self { origin, ends, columns })
    }
}

/// A plan that serves any values on one pattern.
pub struct Analysis {
    cols: usize,
    /// For plain products.
    tiles: Vec<(Tile, Option<NarrowTile>)>,
    /// For transposed ones. They scatter, because fetching the values in the transpose's order is slower still.
    reaches: Vec<Range<usize>>,
    info: PlanInfo,
}

impl Analysis {
    /// `pattern` must be valid, with no indices past its last offset.
    pub fn new(cpu: &Cpu, pattern: Pattern<HostSlice<'_>>, transposes: bool, options: PlanOptions) -> Result<Self> {
        let (cols, tiles) = (pattern.cols, Cutter::new(pattern).tiles());
        if transposes {
            let reaches = cpu.team.map(tiles, |tile| Ok(reach(cpu, &pattern, &tile)))?;
            let reason = format!("each of {} tiles adds to the part of y that it reaches", reaches.len());
            let info = PlanInfo { strategy: Strategy::Tiles, reason, bytes: size_of_val(&reaches[..]) };
            return Ok(Self { cols, tiles: Vec::new(), reaches, info });
        }
        let narrows = options.strategy != Some(Strategy::Tiles);
        let tiles = cpu.team.map(tiles, |tile| {
            let narrow = narrows.then(|| NarrowTile::new(&pattern, &tile)).flatten();
            Ok((tile, narrow))
        })?;
        let narrow = || tiles.iter().filter_map(|(_, narrow)| narrow.as_ref());
        let info = PlanInfo {
            strategy: if narrow().count() > 0 { Strategy::NarrowTiles } else { Strategy::Tiles },
            reason: format!("{} of {} tiles have 16-bit columns", percent(narrow().count(), tiles.len()), tiles.len()),
            bytes: narrow().map(|tile| 2 * (tile.ends.len() + tile.columns.len())).sum::<usize>()
                + size_of_val(&tiles[..]),
        };
        Ok(Self { cols, tiles, reaches: Vec::new(), info })
    }

    /// What it chose, and why.
    pub fn info(&self) -> &PlanInfo {
        &self.info
    }

    /// The product. `a` must have the analysed pattern, and `op` must transpose as the analysis did.
    pub fn run(&self, cpu: &Cpu, op: Op, a: Csr<HostSlice<'_>>, operands: Operands<'_>) -> Result<()> {
        let values = Values { array: a.values, conjugate: op.conjugates() };
        with_sum!(operands.y.data.dtype(), T => if op.transposes() {
            scatter::<T>(cpu, &a.pattern, Some(&self.reaches), values, operands)
        } else {
            drive::<T>(cpu, Analysed { analysis: self, pattern: &a.pattern, values }, operands)
        })
    }
}

#[derive(Clone, Copy)]
struct Analysed<'a> {
    analysis: &'a Analysis,
    pattern: &'a Pattern<HostSlice<'a>>,
    values: Values<'a>,
}

// SAFETY: a tile's whole rows lie between its two cuts, and the cuts are in order.
unsafe impl Kernel for Analysed<'_> {
    fn count(&self) -> usize {
        self.analysis.tiles.len()
    }

    fn tile(&mut self, number: usize) -> Tile {
        self.analysis.tiles[number].0.clone()
    }

    fn sums<T: Sum>(&self, cpu: &Cpu, number: usize, tile: &Tile, x: &[T], sums: &mut [T], buffers: &mut Buffers) {
        let values = self.values.get(tile.entries.clone(), &mut buffers.values);
        let Some(NarrowTile { origin, ends, columns }) = &self.analysis.tiles[number].1 else {
            return sum_given(cpu, self.pattern, tile, values, x, sums, &mut buffers.ends);
        };
        assert_eq!(x.len(), self.analysis.cols);
        // SAFETY: the columns and the ends were checked against this many columns and this tile when they were made.
        unsafe { sum_rows(cpu.level, ends, columns, values, Shifted::new(x, *origin), sums) };
    }
}
