//! Products with dense matrices: `C = α·op(A)·B + β·C`, SDDMM, and what graph layers need beside them.
//!
//! The three modes and the types are those of [`spmv`](crate::spmv). A [`Dense`] operand has any strides and its own op,
//! and [`Operands::on_the_left`] puts the sparse matrix on the right.
//!
//! ```
//! use spargo::{Context, Device, Matrix, Op, Order, Parts, spmm::{Dense, Operands}};
//!
//! let mut cx = Context::new(&Device::cpu()?)?;
//! let a = Matrix::upload(&cx, Parts::csr((2, 2), &[0, 2, 3][..], &[0, 1, 1][..], &[1f32, 2.0, 3.0][..]))?;
//! let (b, mut c) = (vec![1f32, 10.0, 1.0, 10.0], vec![0f32; 4]);
//! let operands = Operands::new(Dense::new((2, 2), Order::RowMajor, &b), Dense::new((2, 2), Order::RowMajor, &mut c));
//! a.spmm(&mut cx, Op::None, operands)?;
//! assert_eq!(c, [3.0, 30.0, 3.0, 30.0]);
//! # Ok::<(), spargo::Error>(())
//! ```

mod batch;
mod graph;
mod one_shot;
mod plans;
mod run;
mod sddmm;

pub use batch::Batched;
pub use graph::{reduce, softmax};
pub(crate) use one_shot::is_direct;
pub use one_shot::{one_shot, one_shot_needs};
pub use plans::{Analysed, Packed};
pub use sddmm::{sddmm, sddmm_batch};
pub use spargo_core::spmm::{Batch, Dense, Reduction};

use crate::{View, ViewMut};

/// The dense side of a product: `Operands::new(b, c).scaled(alpha, beta)`.
pub type Operands<'a> = spargo_core::spmm::Operands<View<'a>, ViewMut<'a>>;

/// The dense side of SDDMM: `Factors::new(u, v).scaled(alpha, beta)`.
pub type Factors<'a> = spargo_core::spmm::Factors<View<'a>>;
