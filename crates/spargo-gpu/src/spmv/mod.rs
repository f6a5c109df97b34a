//! `y = α·op(A)·x + β·y` on a GPU.
//!
//! Two layouts do the work. Tiles cut CSR into equal shares and suit any matrix. Slices put rows side by side and suit
//! rows of like length; a packed plan uses them where they pay, and tiles for the rest, in one launch. Rows of
//! unlike length can be sorted and cut into pieces first, and a second launch then adds up the pieces.

mod bands;
mod cells;
mod choice;
mod joining;
mod one_shot;
mod pack;
mod partials;
mod pieces;
mod plan;
mod product;
mod profile;
mod scatter;
mod segments;
mod slices;
mod slicing;
mod survey;
mod tiles;
mod tiling;
mod triplets;
mod values;

pub use bands::bands;
pub(crate) use cells::{Cells, CellsArgs};
pub use one_shot::{one_shot, one_shot_workspace};
pub use plan::{Analysis, PackedMatrix};
pub(crate) use triplets::{as_rows, staging};
pub use triplets::{triplets, triplets_workspace};
pub(crate) use values::{Values, ValuesArgs};

use crate::Span;

/// The dense operands of a product, in device memory.
pub type Operands<'a> = spargo_core::spmv::Operands<Span<'a>, Span<'a>>;
