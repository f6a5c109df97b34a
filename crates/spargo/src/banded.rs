//! Tridiagonal and pentadiagonal systems.
//!
//! Each column of `x` is a right-hand side, which its solution replaces. The diagonals go from the lowest to the highest,
//! and row `i` of each holds a coefficient of equation `i`. Those that fall outside the matrix are ignored. A diagonal has a
//! column for each system, or one for all. So a strided batch is column-major, and an interleaved one is row-major.
//!
//! ```
//! use spargo::{Context, Device, Order, banded::{self, Pivoting}, spmm::Dense};
//!
//! let mut cx = Context::new(&Device::cpu()?)?;
//! // [[0, 1], [2, 3]]
//! let (diagonals, mut x) = ([[0.0, 2.0], [0.0, 3.0], [1.0, 0.0]], vec![1.0, 7.0]);
//! let diagonals = diagonals.each_ref().map(|diagonal| Dense::new((2, 1), Order::RowMajor, &diagonal[..]));
//! banded::solve(&mut cx, &diagonals, Pivoting::Partial, Dense::new((2, 1), Order::RowMajor, &mut x))?;
//! assert_eq!(x, [2.0, 1.0]);
//! # Ok::<(), spargo::Error>(())
//! ```

pub use spargo_core::solve::Pivoting;
use spargo_core::{Dtype, Error, Result, Storage, spmm::Dense};

use crate::{Context, View, ViewMut, context::Backend, overlap, triangular::check_field};

/// `diagonal` with a column for each of `x`.
fn spread<'a>(cx: &Context, diagonal: Dense<View<'a>>, x: Dense<View<'_>>) -> Result<Dense<View<'a>>> {
    let Dense { rows, cols, strides, conjugates, .. } = diagonal;
    if rows != x.rows || cols != x.cols && cols != 1 {
        return Err(Error::Shape(format!("X is {} × {}, but a diagonal is {rows} × {cols}", x.rows, x.cols)));
    }
    if diagonal.data.dtype() != x.data.dtype() {
        return Err(Error::Type(format!("X is {}, but a diagonal is {}", x.data.dtype(), diagonal.data.dtype())));
    }
    if conjugates {
        return Err(Error::Argument("a diagonal cannot be conjugated".into()));
    }
    cx.check_place(diagonal.data)?;
    diagonal.check_bounds("a diagonal", 1)?;
    overlap::check("X", overlap::reach(x, 1), &[overlap::reach(diagonal, 1)])?;
    Ok(Dense { cols: x.cols, strides: (strides.0, if cols == 1 { 0 } else { strides.1 }), ..diagonal })
}

/// As [`solve`], which on a GPU is only queued. Each i32 of `singular` is set to whether its system met a zero pivot.
pub fn queue(
    cx: &mut Context,
    diagonals: &[Dense<View<'_>>],
    pivoting: Pivoting,
    x: Dense<ViewMut<'_>>,
    singular: ViewMut<'_>,
) -> Result<()> {
    if !matches!(diagonals.len(), 3 | 5) {
        return Err(Error::Argument(format!("a band has 3 or 5 diagonals, not {}", diagonals.len())));
    }
    if (singular.dtype(), singular.len()) != (Dtype::I32, x.cols) {
        return Err(Error::Shape(format!("{} systems need as many flags of i32, not {singular:?}", x.cols)));
    }
    check_field("X", x.data.dtype())?;
    x.check_output("X", 1)?;
    let diagonals =
        diagonals.iter().map(|diagonal| spread(cx, *diagonal, x.with(x.data.view()))).collect::<Result<Vec<_>>>()?;
    if x.rows == 0 || x.cols == 0 {
        return cx.each(x.cols, |f, system| f.output(singular).store(system, 0));
    }
    match &mut cx.0 {
        Backend::Cpu(cpu) => {
            let diagonals = diagonals
                .iter()
                .map(|diagonal| diagonal.try_map(|data| data.0.on_host()))
                .collect::<Result<Vec<_>>>()?;
            spargo_cpu::banded::solve(
                cpu,
                &diagonals,
                pivoting,
                x.try_map(|data| data.0.on_host())?,
                singular.0.on_host()?.typed()?,
            )
        }
        Backend::Gpu(stream, workspace) => {
            let gpu = stream.gpu();
            let diagonals = diagonals
                .iter()
                .map(|diagonal| diagonal.try_map(|data| data.0.on_gpu(gpu)))
                .collect::<Result<Vec<_>>>()?;
            let (x, singular) = (x.try_map(|data| data.0.on_gpu(gpu))?, singular.0.on_gpu(gpu)?);
            // SAFETY: all was checked above, and the outputs are borrowed mutably.
            unsafe { spargo_gpu::banded::solve(stream, workspace, &diagonals, pivoting, x, singular) }
        }
    }
}

/// Solves, and waits for that. If a system meets a zero pivot the error names the first, and the others are solved.
pub fn solve(cx: &mut Context, diagonals: &[Dense<View<'_>>], pivoting: Pivoting, x: Dense<ViewMut<'_>>) -> Result<()> {
    let mut singular = cx.allocate(Dtype::I32, x.cols)?;
    queue(cx, diagonals, pivoting, x, singular.view_mut())?;
    let flags = cx.into_host(singular)?.into_vec::<i32>()?;
    flags.iter().position(|&flag| flag != 0).map_or(Ok(()), |system| Err(Error::Singular { system }))
}
