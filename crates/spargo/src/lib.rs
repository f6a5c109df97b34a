//! A sparse BLAS for CPUs and GPUs.
//!
//! Work runs in a [`Context`] on a [`Device`]. A matrix either owns its arrays ([`CsrMatrix`]) and packs itself into
//! the fastest layout, or borrows them ([`CsrRef`]). The [`spmv`] module has the three ways to multiply.
//!
//! ```
//! use spargo::{Context, Csr, CsrMatrix, Device, Dtype, Op, spmv::Operands};
//!
//! let mut cx = Context::new(&Device::open("cpu")?)?; // or "cuda", "vulkan", "auto"
//! // [[1, 2], [0, 3]]
//! let a = CsrMatrix::upload(&cx, Csr::new(2, 2, &[0, 2, 3][..], &[0, 1, 1][..], &[1.0, 2.0, 3.0][..]))?;
//! let x = cx.upload(&[1.0, 1.0][..])?;
//! let mut y = cx.zeros(Dtype::F64, 2)?;
//! a.spmv(&mut cx, Op::None, Operands::new(&x, &mut y).scaled(2, 0))?;
//! assert_eq!(cx.to_vec::<f64>(&y)?, [6.0, 6.0]);
//! # Ok::<(), spargo::Error>(())
//! ```

mod array;
mod context;
mod csr;
mod device;
mod matrix;
pub mod spmv;

pub use array::{Array, View, ViewMut};
pub use context::{Context, Needs};
pub use csr::{CsrRef, PatternRef};
pub use device::Device;
pub use matrix::CsrMatrix;
pub use spargo_core::{
    Base, Csr, Dtype, Error, HostSlice, HostSliceMut, HostVec, Number, Op, Pattern, Result, Scalar, Storage, Strided,
    bf16, c32, c64, f16, reference,
};
pub use spargo_cpu::Isa;
pub use spargo_gpu::Graph;
