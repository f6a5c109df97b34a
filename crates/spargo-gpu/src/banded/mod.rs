//! Tridiagonal and pentadiagonal systems on a GPU.

mod elimination;
mod merging;

use cubecl::prelude::*;
use spargo_core::{Number, Result, Storage, solve::Pivoting, spmm::Dense};

use crate::{
    Span, Stream, Workspace,
    cube::{
        field::{self, Table, TableArgs},
        number::{self, Sum},
    },
    runtime::params,
};

type Tables = Sequence<Table>;
type TablesArgs<'a> = &'a [TableArgs<'a>];

params! {
    /// Systems whose solutions replace their right-hand sides.
    struct Systems(SystemsArgs) {
        /// The coefficients of each equation, from left to right.
        diagonals: Tables(TablesArgs),
        x: Table(TableArgs),
        rows: usize,
        count: usize,
        singular: Box<[i32]>,
        zero: Sum,
    }
}

/// Clears `col` in the rows below that number, after bringing the largest there up if it `pivots`.
///
/// The rows have `width` elements each. Returns whether the pivot is zero.
#[cube]
fn clear_column(
    rows: &mut Array<Sum>,
    #[comptime] height: usize,
    #[comptime] width: usize,
    #[comptime] col: usize,
    #[comptime] pivots: bool,
) -> bool {
    let top = comptime![col * width];
    if pivots {
        #[unroll]
        for row in comptime![col + 1]..height {
            let is_larger = field::weight(rows[row * width + col]) > field::weight(rows[top + col]);
            #[unroll]
            for own in col..width {
                let (upper, lower) = (rows[top + own], rows[row * width + own]);
                rows[top + own] = select(is_larger, lower, upper);
                rows[row * width + own] = select(is_larger, upper, lower);
            }
        }
    }
    let inverse = field::over(field::one(), rows[top + col]);
    #[unroll]
    for row in comptime![col + 1]..height {
        let factor = field::over_inverted(rows[row * width + col], rows[top + col], inverse);
        #[unroll]
        for own in comptime![col + 1]..width {
            rows[row * width + own] = rows[row * width + own] - number::mul(factor, rows[top + own]);
        }
    }
    field::is_zero(rows[top + col])
}

/// Queues the replacing of each column of `x` by its solution, and sets its element of `singular` to whether it met a zero
/// pivot.
///
/// # Safety
/// The three or five diagonals must have the type and the shape of `x`, which has elements, and all must lie inside their
/// arrays. Nothing else may use the outputs.
pub unsafe fn solve(
    stream: &Stream,
    workspace: &mut Workspace,
    diagonals: &[Dense<Span<'_>>],
    pivoting: Pivoting,
    x: Dense<Span<'_>>,
    singular: Span<'_>,
) -> Result<()> {
    let diagonals: Vec<_> = diagonals.iter().copied().map(TableArgs::new).collect();
    let zero = (Number::Int(0), x.data.dtype());
    let systems =
        SystemsArgs { diagonals: &diagonals, x: TableArgs::new(x), rows: x.rows, count: x.cols, singular, zero };
    // A unit for each system must keep a good part of the device busy.
    // SAFETY: as the caller promises.
    unsafe {
        if diagonals.len() > 3 || x.cols >= stream.hardware().units / 32 {
            elimination::solve(stream, workspace, systems, pivoting)
        } else {
            merging::solve(stream, workspace, systems)
        }
    }
}
