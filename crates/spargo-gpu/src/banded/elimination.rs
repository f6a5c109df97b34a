//! Elimination down the band, with a unit for each system.

use cubecl::prelude::*;
use spargo_core::{Result, solve::Pivoting};

use super::{Systems, SystemsArgs, clear_column};
use crate::{
    Stream, Workspace,
    cube::{
        field,
        memory::await_inputs,
        number::{self, Sum},
        unit_in_grid,
    },
    runtime::{Grid, params},
};

params! {
    struct Elimination(EliminationArgs) {
        systems: Systems(SystemsArgs),
        /// The rows of the upper factors, with the systems side by side.
        upper: Box<[Sum]>,
    }
    comptime {
        pivots: bool,
    }
}

/// Sets row `own` of `rows` to equation `first + own` from column `first` on. Outside the system that is zero.
#[cube]
fn load(systems: &Systems, system: usize, first: usize, #[comptime] own: usize, rows: &mut Array<Sum>) {
    let width = systems.diagonals.len();
    let (row, start) = (min(first + own, systems.rows - 1), comptime![own * (width + 1)]);
    #[unroll]
    for col in 0..width {
        let diagonal = comptime![col + width / 2 - own];
        rows[start + col] = number::zero();
        if comptime![diagonal < width] {
            let value = systems.diagonals[diagonal].get(row, system);
            rows[start + col] = select(first + comptime![own.max(col)] < systems.rows, value, number::zero());
        }
    }
    rows[start + width] = select(first + own < systems.rows, systems.x.get(row, system), number::zero());
}

#[cube]
fn eliminate(p: &mut Elimination, cube: usize) {
    let width = p.systems.diagonals.len();
    let (half, pitch, count) = (comptime![width / 2], comptime![width + 1], p.systems.count);
    await_inputs();
    let system = min(unit_in_grid(cube), count - 1);
    if system == unit_in_grid(cube) {
        let mut rows = Array::<Sum>::new(comptime![(half + 1) * pitch]);
        let mut met_zero = false;
        #[unroll]
        for own in 0..half {
            load(&p.systems, system, 0usize, own, &mut rows);
        }
        for row in 0..p.systems.rows {
            load(&p.systems, system, row, half, &mut rows);
            met_zero |= clear_column(&mut rows, comptime![half + 1], pitch, 0usize, p.pivots);
            #[unroll]
            for col in 0..width {
                p.upper[(row * width + col) * count + system] = rows[col];
            }
            p.systems.x.set(row, system, rows[width]);
            #[unroll]
            for own in 0..half {
                #[unroll]
                for col in 1..width {
                    rows[own * pitch + col - 1] = rows[(own + 1) * pitch + col];
                }
                rows[own * pitch + width - 1] = number::zero();
                rows[own * pitch + width] = rows[(own + 1) * pitch + width];
            }
        }
        let mut later = Array::<Sum>::new(width);
        #[unroll]
        for col in 0..width {
            later[col] = number::zero();
        }
        for turn in 0..p.systems.rows {
            let row = p.systems.rows - 1 - min(turn, p.systems.rows - 1);
            let mut rest = p.systems.x.get(row, system);
            #[unroll]
            for back in 1..width {
                let col = comptime![width - back];
                later[col] = later[col - 1];
                rest -= number::mul(p.upper[(row * width + col) * count + system], later[col]);
            }
            later[0usize] = field::over(rest, p.upper[row * width * count + system]);
            p.systems.x.set(row, system, later[0usize]);
        }
        p.systems.singular[system] = i32::cast_from(met_zero);
    }
}

/// # Safety
/// As for [`super::solve`].
pub(super) unsafe fn solve(
    stream: &Stream,
    workspace: &mut Workspace,
    systems: SystemsArgs<'_>,
    pivoting: Pivoting,
) -> Result<()> {
    let len = (systems.rows * systems.count).saturating_mul(systems.diagonals.len());
    let (_, [upper]) = workspace.carve(stream, 0, [(systems.zero.1, len)])?;
    let (args, grid) = (
        EliminationArgs { systems, upper, pivots: pivoting == Pivoting::Partial },
        Grid::covering(stream.hardware(), systems.count),
    );
    // SAFETY: as the caller promises.
    unsafe { stream.launch::<Elimination>(eliminate::expand, grid.overlapping(), &args) }
}
