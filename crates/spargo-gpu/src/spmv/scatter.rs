//! The transposed product without a plan: each entry adds its product into `y` atomically.

use cubecl::prelude::*;
use spargo_core::{Result, Storage};

use super::{
    Operands,
    cells::{self, Cells, CellsArgs},
    tiles::{Tiles, TilesArgs},
    values::{Values, ValuesArgs},
};
use crate::{
    cube::{
        dense::{Input, InputArgs},
        memory::Reuse,
        number::{self, Sum},
        rows::Index,
        unit,
    },
    runtime::{Grid, Stream, Tuning, Units, params},
};

params! {
    struct Scatter(ScatterArgs) {
        tiles: Tiles(TilesArgs),
        values: Values(ValuesArgs),
        x: Input(InputArgs),
        y: Cells(CellsArgs),
    }
}

#[cube]
fn scatter_tile(p: &mut Scatter, number: usize) {
    let units = Units::value();
    let depth = comptime![p.tiles.shape.depth];
    let tile = p.tiles.locate(number);
    let entries = select(tile.segments > 0, tile.entries, 0usize);
    let mut factors = Array::<Sum>::new(depth);
    let mut indices = Array::<Index>::new(depth);
    #[unroll]
    for step in 0..depth {
        let ahead = comptime![step * units];
        factors[step] = p.values.get(tile.entry + unit(), ahead, unit() + ahead < entries, Reuse::Never);
        indices[step] = p.tiles.pattern.index_once(tile.entry + unit(), ahead, unit() + ahead < entries);
    }
    let mut bounds = Shared::<[u16]>::new_slice(comptime![p.tiles.shape.capacity() + 1]);
    for segment in range_stepped(unit(), tile.segments, units) {
        bounds[segment] = p.tiles.bound(&tile, segment) as u16;
    }
    sync_cube();
    // The searches go in step, so that their loads overlap too.
    let mut segments = Array::<usize>::new(depth);
    #[unroll]
    for step in 0..depth {
        segments[step] = 0usize;
    }
    let mut span = tile.segments;
    while span > 1 {
        #[unroll]
        for step in 0..depth {
            let middle = segments[step] + span / 2;
            segments[step] = select(bounds[middle] as usize <= unit() + step * units, middle, segments[step]);
        }
        span -= span / 2;
    }
    #[unroll]
    for step in 0..depth {
        let input = p.x.get_if(tile.row + segments[step], unit() + step * units < entries);
        factors[step] = number::mul(p.values.oriented(factors[step]), number::mul(p.y.alpha, input));
    }
    #[unroll]
    for step in 0..depth {
        if unit() + step * units < entries {
            p.y.add(p.tiles.pattern.clamped(indices[step]), factors[step]);
        }
    }
}

/// Queues `y = α·Aᵀ·x + β·y`.
///
/// # Safety
/// The operands must fit the matrix, `y` must be of an accumulating type, and nothing else may use it.
pub(super) unsafe fn launch(
    stream: &Stream,
    tiles: TilesArgs<'_>,
    values: ValuesArgs<'_>,
    Operands { alpha, x, beta, y }: Operands<'_>,
) -> Result<()> {
    let args = ScatterArgs { tiles, values, x: InputArgs::new(x), y: CellsArgs::new(stream, y, alpha) };
    let grid = tiles.shape.grid(tiles.count);
    let streams = values.data.size() + tiles.pattern.indices.size() > stream.hardware().cache / 2;
    let grid = Grid { tuning: Tuning { streams, ..grid.tuning }, ..grid };
    // SAFETY: as the caller promises; rows and columns are clamped to the matrix.
    unsafe {
        cells::prepare(stream, beta, y)?;
        stream.launch::<Scatter>(scatter_tile::expand, grid, &args)
    }
}
