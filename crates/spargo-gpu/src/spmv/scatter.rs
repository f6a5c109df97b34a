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
        rows::Index,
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
    let (parts, units) = (Parts::value(), Units::value());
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
        factors[step] = number::mul(p.values.oriented(factors[step]), number::mul(p.alpha, input));
    }
    #[unroll]
    for step in 0..depth {
        if unit() + step * units < entries {
            let cell = (p.first + p.tiles.pattern.clamped(indices[step]) * p.stride) * parts;
            #[unroll]
            for part in 0..parts {
                add(&p.sums[cell + part], number::part(factors[step], part), p.adds_natively);
            }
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
    let grid = tiles.shape.grid(tiles.count);
    let streams = values.data.size() + tiles.pattern.indices.size() > stream.hardware().cache / 2;
    let grid = Grid { tuning: Tuning { streams, ..grid.tuning }, ..grid };
    debug_assert_eq!(dtype, y.data.dtype().accumulator());
    // SAFETY: as the caller promises; rows and columns are clamped to the matrix.
    unsafe {
        finish(stream, None, if wide.is_some() { Number::Int(0) } else { beta }, sums)?;
        stream.launch::<Scatter>(scatter_tile::expand, grid, &args)?;
        if wide.is_some() { finish(stream, wide, beta, y) } else { Ok(()) }
    }
}
