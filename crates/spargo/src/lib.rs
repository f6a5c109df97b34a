//! A sparse BLAS for CPUs and GPUs.
//!
//! Work runs in a [`Context`] on a [`Device`]. A matrix of any [`Format`] either owns its arrays ([`Matrix`]) and packs
//! itself into the fastest layout, or borrows them ([`MatrixRef`]), which has conversions, indexing and the like. The
//! [`spmv`] and [`spmm`] modules have the three ways to multiply by dense operands, [`spgemm`] and [`elementwise`] combine
//! two sparse matrices, and [`vector`] has the operations on sparse vectors. [`triangular`], [`factor`],
//! [`banded`] and [`krylov`] solve systems.
//!
//! ```
//! use spargo::{Context, Device, Dtype, Format, Matrix, Op, Parts, spmv::Operands};
//!
//! let mut cx = Context::new(&Device::open("cpu")?)?; // or "cuda", "vulkan", "auto"
//! // [[1, 2], [0, 3]]
//! let a = Matrix::upload(&cx, Parts::coo((2, 2), &[1, 0, 0][..], &[1, 0, 1][..], &[3.0, 1.0, 2.0][..]))?;
//! let x = cx.upload(&[1.0, 1.0][..])?;
//! let mut y = cx.zeros(Dtype::F64, 2)?;
//! a.spmv(&mut cx, Op::None, Operands::new(&x, &mut y).scaled(2, 0))?;
//! assert_eq!(cx.to_vec::<f64>(&y)?, [6.0, 6.0]);
//!
//! let csc = a.view().convert(&cx, Format::Csc)?;
//! assert_eq!(csc.view().select(&cx, .., -1)?.nnz(), 2);
//! # Ok::<(), spargo::Error>(())
//! ```

mod array;
pub mod banded;
mod blend;
mod borrowed;
mod cast;
mod colour;
mod context;
mod convert;
mod device;
mod edit;
pub mod elementwise;
pub mod factor;
#[cfg(any(feature = "faer", feature = "ndarray", feature = "sprs"))]
pub mod interop;
pub mod krylov;
mod matrix;
mod overlap;
mod pair;
mod primitives;
mod select;
pub mod spgemm;
pub mod spmm;
pub mod spmv;
pub mod triangular;
mod validate;
pub mod vector;

pub use array::{Array, View, ViewMut};
pub use borrowed::{MatrixRef, PatternRef};
pub use colour::Colouring;
pub use context::{Context, Needs};
pub use convert::{Target, Transfer};
pub use device::Device;
pub use edit::Axis;
pub use matrix::Matrix;
pub use primitives::{Formula, Rule};
pub use select::Select;
pub use spargo_core::{
    Base, Block, Csr, Dtype, Error, Format, HostSlice, HostSliceMut, HostVec, Layout, Number, Op, Order, Parts,
    Pattern, Result, Role, Scalar, Sortedness, Storage, Strided, Structure, Symmetry, Triangle, bf16, c32, c64, f16,
    formula, reference, with_type,
};
pub use spargo_cpu::Isa;
pub use spargo_gpu::Graph;
