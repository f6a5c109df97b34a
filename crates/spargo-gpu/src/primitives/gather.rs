//! Copies and permutations of arrays of any type.

use cubecl::prelude::*;
use spargo_core::{Result, Storage};

use crate::{
    cube::{
        bits::{Bits, BitsArgs, Word},
        unit_in_grid,
    },
    runtime::{Buffer, Grid, Span, Stream, params},
};

params! {
    struct Gather(GatherArgs) {
        from: Bits(BitsArgs),
        into: Box<[Word]>,
        len: usize,
    }
}

#[cube]
fn gather_elements(p: &mut Gather, cube: usize) {
    let index = unit_in_grid(cube);
    if index < p.len {
        p.from.copy(index, &mut p.into, index);
    }
}

/// Fills `into` from the leading elements of `from`.
///
/// # Safety
/// `from` must have that many elements, and nothing else may use `into`.
pub unsafe fn gather_into(stream: &Stream, from: BitsArgs<'_>, into: Span<'_>) -> Result<()> {
    let (len, grid) = (into.len(), Grid::covering(stream.hardware(), into.len()));
    // SAFETY: as the caller promises.
    unsafe { stream.launch::<Gather>(gather_elements::expand, grid, &GatherArgs { from, into: into.bits(), len }) }
}

/// `array[order]`, or a copy of `array` with no order.
///
/// # Safety
/// Every element of `order` must be a position in `array`.
pub unsafe fn gather(stream: &Stream, array: Span<'_>, order: Option<Span<'_>>) -> Result<Buffer> {
    let copy = stream.allocate(array.dtype(), order.unwrap_or(array).len())?;
    // SAFETY: as the caller promises; `copy` is new.
    unsafe { gather_into(stream, BitsArgs::new(array, order), copy.span()) }.map(|()| copy)
}
