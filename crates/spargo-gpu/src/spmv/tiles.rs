//! The product of one tile: a cube multiplies its entries into shared memory, then sums them row by row.

use cubecl::prelude::*;

use super::{
    joining::{Joining, JoiningArgs, Share},
    segments::Segments,
    tiling::{ENTRY, INSIDE, ORIGIN, ROW, TileShape},
    values::Values,
};
use crate::{
    cube::{
        Record,
        dense::{Input, Output},
        memory::{Reuse, await_inputs, load_if},
        number::{self, Sum},
        of_record, plane,
        rows::{Index, Rows, RowsArgs},
        unit,
    },
    runtime::{Plane, Units, params},
};

define_scalar!(pub(super) SliceNumber);

/// Where a tile finds its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Columns {
    /// In the pattern.
    Given,
    /// In 16 bits, less the tile's origin.
    Narrow,
    /// The same, with 16 bits more for the tiles whose cuts have no origin.
    Halves,
}

params! {
    pub(super) struct Tiles(TilesArgs) {
        pattern: Rows(RowsArgs),
        count: usize,
        cut_records: Box<[Record]>,
        low_halves: Box<[u16]>,
        high_halves: Box<[u16]>,
        joining: Joining(JoiningArgs),
        /// Where the pattern holds only the rows that slices left over: those slices, of `1 << slice_bits` rows each.
        slices: Box<[SliceNumber]>,
        slice_bits: usize,
        /// Where the entries' values start.
        first_value: usize,
    }
    comptime {
        shape: TileShape,
        /// Nothing is read before `await_inputs`, because the pattern and the cuts may not be ready.
        waits_first: bool,
        columns: Columns,
        splits_rows: bool,
        is_leftover: bool,
    }
}

/// What one cube works on. Whatever the offsets hold, it lies inside the arrays and fits the tile's shape.
#[derive(CubeType, Clone, Copy)]
pub(super) struct Tile {
    pub row: usize,
    pub entry: usize,
    pub entries: usize,
    /// The rows that end in this tile.
    pub ending: usize,
    /// Those, and the row that goes on into the next tile.
    pub segments: usize,
    /// The first row began in an earlier tile and ends in this one.
    pub has_head: bool,
    pub origin: usize,
}

#[cube]
impl Tiles {
    pub fn locate(&self, tile: usize) -> Tile {
        if comptime![self.waits_first] {
            await_inputs();
        }
        let (from, to) = (self.cut_records[tile], self.cut_records[tile + 1]);
        let capacity = comptime![self.shape.capacity()];
        let (row, entry) = (of_record(from, ROW), of_record(from, ENTRY));
        let ending = min(max(of_record(to, ROW), row) - row, capacity);
        Tile {
            row,
            entry,
            entries: min(max(of_record(to, ENTRY), entry) - entry, capacity),
            ending,
            segments: ending + select(row + ending < self.pattern.rows, of_record(to, INSIDE), 0usize),
            has_head: of_record(from, INSIDE) == 1 && ending > 0,
            origin: of_record(from, ORIGIN),
        }
    }

    /// Where in the tile `segment` starts.
    pub fn bound(&self, tile: &Tile, segment: usize) -> usize {
        min(max(self.pattern.start(tile.row + segment), tile.entry) - tile.entry, tile.entries)
    }

    fn put(&self, y: &mut Output, row: usize, sum: Sum) {
        if comptime![self.is_leftover] {
            let group = row >> self.slice_bits;
            y.put(row + ((usize::cast_from(self.slices[group]) - group) << self.slice_bits), sum);
        } else {
            y.put(row, sum);
        }
    }

    /// Gives `segments` the product of each of the tile's entries. Its marks are made while the loads are in flight.
    /// Returns what [`Joining::start`] does.
    fn multiply(
        &self,
        tile: &Tile,
        share: &Share,
        values: &Values,
        x: &Input,
        segments: &mut Segments,
        bounds: &mut [u16],
    ) -> u32 {
        let width = Plane::value();
        let depth = comptime![self.shape.depth];
        let first = segments.first_product();
        // Each loop only issues loads, so that all of a unit's are in flight before it waits for one.
        let mut indices = Array::<Index>::new(depth);
        let mut lows = Array::<u16>::new(depth);
        let mut highs = Array::<u16>::new(depth);
        #[unroll]
        for step in 0..depth {
            let ahead = comptime![step * width];
            let live = first + ahead < tile.entries;
            if comptime![self.columns == Columns::Given] {
                indices[step] = self.pattern.index_once(tile.entry + first, ahead, live);
            } else {
                lows[step] = load_if(&self.low_halves, tile.entry + first, ahead, live, Reuse::Never);
                let has_high = comptime![self.columns == Columns::Halves].runtime() && live && tile.origin == 0;
                highs[step] = if comptime![self.columns == Columns::Halves] {
                    load_if(&self.high_halves, tile.entry + first, ahead, has_high, Reuse::Never)
                } else {
                    0u16.runtime()
                };
            }
        }
        let mut factors = Array::<Sum>::new(depth);
        if comptime![values.settled || self.waits_first] {
            self.load_values(tile, first, values, &mut factors);
        }
        let mut segment = unit();
        while segment < tile.segments {
            let (start, end) = (self.bound(tile, segment), self.bound(tile, segment + 1));
            bounds[segment] = end as u16;
            segments.mark(start, end);
            segment += Units::value();
        }
        if comptime![!self.waits_first] {
            await_inputs();
            if comptime![!values.settled] {
                self.load_values(tile, first, values, &mut factors);
            }
        }
        // Products past the tile's entries follow its last end, so whatever they hold reaches no sum.
        let has_entries = first - plane::lane() < tile.entries;
        let mut inputs = Array::<Sum>::new(depth);
        #[unroll]
        for step in 0..depth {
            let column = if comptime![self.columns == Columns::Given] {
                self.pattern.clamped(indices[step])
            } else {
                max(tile.origin, 1usize) - 1 + lows[step] as usize + ((highs[step] as usize) << 16)
            };
            inputs[step] = x.get_if(column, has_entries);
        }
        let ticket = self.joining.start(share);
        sync_cube();
        #[unroll]
        for step in 0..depth {
            segments.set(step, number::mul(values.oriented(factors[step]), inputs[step]));
        }
        ticket
    }

    fn load_values(&self, tile: &Tile, first: usize, values: &Values, factors: &mut Array<Sum>) {
        let width = Plane::value();
        #[unroll]
        for step in 0..comptime![self.shape.depth] {
            let ahead = comptime![step * width];
            factors[step] =
                values.get(self.first_value + tile.entry + first, ahead, first + ahead < tile.entries, Reuse::Never);
        }
    }

    /// Plane 0 has the share in the row that ends in this tile, and plane 1 in the one that goes on.
    fn share(&self, tile: &Tile) -> Share {
        let pitch = comptime![self.shape.pitch()];
        let side = plane::in_cube();
        let mut share = Share { leads: false, first_tile: 0usize, last_tile: 0usize };
        if comptime![self.splits_rows].runtime()
            && select(side == 0, tile.has_head, side == 1 && tile.segments > tile.ending)
        {
            let row = tile.row + side * tile.ending;
            share.leads = plane::lane() == 0;
            share.first_tile = (self.pattern.start(row) + row) / pitch;
            share.last_tile = (self.pattern.start(row + 1) + row) / pitch;
        }
        share
    }

    pub fn product(&mut self, number: usize, values: &Values, x: &Input, y: &mut Output) {
        let mut segments = Segments::new(self.shape);
        let tile = self.locate(number);
        // Where each segment ends.
        let mut bounds = Shared::<[u16]>::new_slice(comptime![self.shape.capacity() + 1]);
        let share = self.share(&tile);
        let ticket = self.multiply(&tile, &share, values, x, &mut segments, &mut bounds);
        segments.add_up();
        if comptime![self.splits_rows].runtime() && (tile.has_head || tile.segments > tile.ending) {
            let segment = plane::in_cube() * tile.ending;
            let mut part = number::zero();
            if share.leads {
                part = segment_sum(&segments, &bounds, segment);
            }
            let (completes, sum) = self.joining.finish(&share, ticket, number, part);
            if completes {
                self.put(y, tile.row + segment, sum);
            }
        }
        // The last planes go first, because the first ones may have had rows to join.
        let mut segment = usize::cast_from(tile.has_head) + (unit() ^ (Units::value() - Plane::value()));
        while segment < tile.ending {
            self.put(y, tile.row + segment, segment_sum(&segments, &bounds, segment));
            segment += Units::value();
        }
    }
}

#[cube]
fn segment_sum(segments: &Segments, bounds: &[u16], segment: usize) -> Sum {
    let start = select(segment > 0, bounds[max(segment, 1usize) - 1] as usize, 0usize);
    segments.sum(start, bounds[segment] as usize)
}
