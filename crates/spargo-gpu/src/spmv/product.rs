//! The one launch that multiplies by tiles, by slices, or by both.

use cubecl::prelude::*;
use spargo_core::{Dtype, Result, Storage};

use super::{
    Operands,
    joining::JoiningArgs,
    partials::{Targets, TargetsArgs},
    slices::{Slices, SlicesArgs},
    tiles::{Columns, Tiles, TilesArgs},
    tiling::TileShape,
    values::{Values, ValuesArgs},
};
use crate::{
    cube::{
        dense::{Input, InputArgs, Output, OutputArgs},
        memory::admit_next,
        plane,
        rows::RowsArgs,
    },
    runtime::{Grid, Overlap, Span, Stream, Tuning, params},
};

/// Planning for no more units than this lets the compiler keep all of a unit's loads in flight.
const RESIDENT: usize = 1024;

params! {
    struct Product(ProductArgs) {
        tiles: Tiles(TilesArgs),
        slices: Slices(SlicesArgs),
        targets: Targets(TargetsArgs),
        values: Values(ValuesArgs),
        x: Input(InputArgs),
        y: Output(OutputArgs),
    }
    comptime {
        has_tiles: bool,
        has_slices: bool,
    }
}

/// Tiles come first, because the long rows among them take longest.
#[cube]
fn spmv(p: &mut Product, cube: usize) {
    admit_next();
    let is_tile =
        if comptime![p.has_tiles && p.has_slices] { cube < p.tiles.count } else { comptime![p.has_tiles].runtime() };
    if is_tile {
        p.tiles.product(cube, &p.values, &p.x, &mut p.y);
    } else {
        p.slices.product(plane::in_grid(cube - p.tiles.count), &p.values, &p.x, &mut p.targets, &mut p.y);
    }
}

impl<'a> TilesArgs<'a> {
    /// Tiles that have no cuts or workspace yet, and sum in `sum`.
    pub fn new(pattern: RowsArgs<'a>, shape: TileShape, sum: Dtype) -> Self {
        Self {
            pattern,
            count: shape.tiles(&pattern),
            cut_records: Span::UNUSED,
            low_halves: Span::UNUSED,
            high_halves: Span::UNUSED,
            joining: JoiningArgs { tallies: Span::UNUSED, mail: Span::UNUSED, sum, polls: false },
            slices: Span::UNUSED,
            slice_bits: 0,
            first_value: 0,
            shape,
            waits_first: true,
            columns: Columns::Given,
            splits_rows: false,
            is_leftover: false,
        }
    }
}

/// Queues the product. With no tiles, `tiles` still gives the size of a cube.
///
/// # Safety
/// The arguments must describe one matrix, the operands must fit it, and nothing else may use `y` or the workspace.
pub(super) unsafe fn launch(
    stream: &Stream,
    tiles: TilesArgs<'_>,
    slices: Option<(SlicesArgs<'_>, TargetsArgs<'_>)>,
    values: ValuesArgs<'_>,
    Operands { alpha, x, beta, y }: Operands<'_>,
) -> Result<()> {
    let none = SlicesArgs {
        heads: Span::UNUSED,
        codes: Span::UNUSED,
        count: 0,
        rows: 0,
        last_column: 0,
        shape: Default::default(),
    };
    let unlisted = TargetsArgs::new(None, Span::UNUSED.retyped(y.data.dtype().accumulator()));
    let (slices, targets) = slices.unwrap_or((none, unlisted));
    let planes = slices.count.div_ceil(slices.shape.run.max(1));
    let cubes = tiles.count + (planes * stream.hardware().plane).div_ceil(tiles.shape.units);
    let streams = values.data.size() + slices.codes.size() + 4 * tiles.pattern.room > stream.hardware().cache / 5 * 4;
    let tuning = Tuning {
        // Small tiles lose more to a waiting neighbour than they gain from its early start.
        overlap: if streams || slices.count > 0 { Overlap::Early } else { Overlap::Late },
        streams,
        resident: if streams && !values.settled { 0 } else { RESIDENT },
    };
    let grid = Grid { tuning, ..tiles.shape.grid(cubes) };
    let (x, y) = (InputArgs::new(x), OutputArgs::new(y, alpha, beta));
    let args =
        ProductArgs { tiles, slices, targets, values, x, y, has_tiles: tiles.count > 0, has_slices: slices.count > 0 };
    // SAFETY: as the caller promises.
    unsafe { stream.launch::<Product>(spmv::expand, grid, &args) }
}
