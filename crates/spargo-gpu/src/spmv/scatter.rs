//! The transposed product without a plan: each entry adds its product into `y` atomically.

use cubecl::prelude::*;
use spargo_core::{Number, Result, Storage, Strided};

use super::{
    Operands,
    tiles::{Tiles, TilesArgs},
    values::{Values, ValuesArgs},
};
use crate::{
    cube::{
        dense::{Input, InputArgs, Output, OutputArgs},
        memory::{Reuse, await_inputs},
        number::{self, Parts, Real, Sum},
        unit, unit_in_grid,
    },
    runtime::{Grid, Overlap, Span, Stream, Tuning, Units, params},
};

// The accumulating real type where the device can add it atomically, and otherwise an integer of its size.
define_scalar!(Cell);

params! {
    struct Scatter(ScatterArgs) {
        tiles: Tiles(TilesArgs),
        values: Values(ValuesArgs),
        x: Input(InputArgs),
        alpha: Sum,
        sums: Box<[Atomic<Cell>]>,
        first: usize,
        stride: usize,
    }
    comptime {
        adds_natively: bool,
    }
}

#[cube]
fn add(cell: &Atomic<Cell>, term: Real, #[comptime] natively: bool) {
    if natively {
        cell.fetch_add(Cell::cast_from(term));
    } else {
        let mut seen = cell.load();
        loop {
            let expected = seen;
            seen = cell.compare_exchange_weak(expected, Cell::reinterpret(Real::reinterpret(expected) + term));
            if seen == expected {
                break;
            }
        }
    }
}

#[cube]
fn scatter_tile(p: &mut Scatter, number: usize) {
    let parts = Parts::value();
    let tile = p.tiles.locate(number);
    let mut bounds = Shared::<[u16]>::new_slice(comptime![p.tiles.shape.capacity() + 1]);
    for segment in range_stepped(unit(), tile.segments, Units::value()) {
        bounds[segment] = p.tiles.bound(&tile, segment) as u16;
    }
    sync_cube();
    for index in range_stepped(unit(), select(tile.segments > 0, tile.entries, 0usize), Units::value()) {
        let value = p.values.get(tile.entry + index, 0usize, true, Reuse::Never);
        let column = p.tiles.pattern.clamped(p.tiles.pattern.index_once(tile.entry + index, 0usize, true));
        let mut segment = 0usize;
        let mut beyond = tile.segments;
        while beyond - segment > 1 {
            let middle = (segment + beyond) / 2;
            if bounds[middle] as usize <= index {
                segment = middle;
            } else {
                beyond = middle;
            }
        }
        let term = number::mul(p.values.oriented(value), number::mul(p.alpha, p.x.get(tile.row + segment)));
        #[unroll]
        for part in 0..parts {
            add(&p.sums[(p.first + column * p.stride) * parts + part], number::part(term, part), p.adds_natively);
        }
    }
}

params! {
    struct Finish(FinishArgs) {
        sums: Input(InputArgs),
        y: Output(OutputArgs),
        len: usize,
    }
    comptime {
        has_sums: bool,
    }
}

#[cube]
fn finish_vector(p: &mut Finish, cube: usize) {
    await_inputs();
    let index = unit_in_grid(cube);
    if index < p.len {
        p.y.put(index, if comptime![p.has_sums] { p.sums.get(index) } else { number::zero() });
    }
}

/// `y = sums + β·y`
///
/// # Safety
/// `sums` must be as long as `y`, and nothing else may use `y`.
unsafe fn finish(stream: &Stream, sums: Option<Span<'_>>, beta: Number, y: Strided<Span<'_>>) -> Result<()> {
    let args = FinishArgs {
        sums: InputArgs::new(Strided::whole(sums.unwrap_or(Span::UNUSED))),
        y: OutputArgs::new(y, Number::Int(1), beta),
        len: y.len,
        has_sums: sums.is_some(),
    };
    let grid = Grid {
        tuning: Tuning { overlap: Overlap::Late, ..Tuning::default() },
        ..Grid::covering(stream.hardware(), y.len)
    };
    // SAFETY: as the caller promises.
    unsafe { stream.launch::<Finish>(finish_vector::expand, grid, &args) }
}

/// Queues `y = α·Aᵀ·x + β·y`. A `y` that is narrower than its accumulator needs `wide`, to sum in.
///
/// # Safety
/// The operands must fit the matrix, `wide` must be as long as `y`, and nothing else may use either.
pub(super) unsafe fn launch(
    stream: &Stream,
    tiles: TilesArgs<'_>,
    values: ValuesArgs<'_>,
    Operands { alpha, x, beta, y }: Operands<'_>,
    wide: Option<Span<'_>>,
) -> Result<()> {
    let sums = wide.map_or(y, Strided::whole);
    let InputArgs { data, first, stride, dtype, .. } = InputArgs::new(sums);
    let adds_natively = dtype.is_integer() || stream.hardware().float_atomics;
    let cells = if adds_natively { data } else { data.bits() };
    let x = InputArgs::new(x);
    let args = ScatterArgs { tiles, values, x, alpha: (alpha, dtype), sums: cells, first, stride, adds_natively };
    debug_assert_eq!(dtype, y.data.dtype().accumulator());
    // SAFETY: as the caller promises; rows and columns are clamped to the matrix.
    unsafe {
        finish(stream, None, if wide.is_some() { Number::Int(0) } else { beta }, sums)?;
        stream.launch::<Scatter>(scatter_tile::expand, tiles.shape.grid(tiles.count), &args)?;
        if wide.is_some() { finish(stream, wide, beta, y) } else { Ok(()) }
    }
}
