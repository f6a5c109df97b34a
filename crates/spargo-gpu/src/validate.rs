//! Scans of index arrays for validation, on the device that holds them.

use std::ops::Range;

use cubecl::prelude::*;
use spargo_core::{Dtype, Inspect, Result, Storage};

use crate::{
    cube::{rows::Index, unit_in_grid},
    runtime::{Grid, Span, Stream, params},
};

/// Positions are found with 32-bit atomics, so longer arrays are scanned in parts.
const PART: usize = 1 << 29;

params! {
    struct Search(SearchArgs) {
        array: Box<[Index]>,
        len: usize,
        /// The least and the greatest element allowed.
        bounds: Box<[Index]>,
        /// The distance of the first fault from the end, or zero.
        found: Box<[Atomic<u32>]>,
    }
    comptime {
        descents: bool,
    }
}

#[cube]
fn find_fault(p: &mut Search, cube: usize) {
    let position = unit_in_grid(cube);
    if position < p.len {
        let element = p.array[position];
        let faulty = if comptime![p.descents] {
            p.array[position + 1] < element
        } else {
            element < p.bounds[0] || element > p.bounds[1]
        };
        if faulty {
            p.found[0].fetch_max((p.len - position) as u32);
        }
    }
}

/// The first of `len` positions that is outside `bounds` or, with none, is followed by a descent.
fn search(stream: &Stream, array: Span<'_>, len: usize, bounds: Option<Span<'_>>) -> Result<Option<usize>> {
    let found = stream.zeroed(Dtype::I32, 1)?;
    let (descents, bounds) = (bounds.is_none(), bounds.unwrap_or(Span::UNUSED.retyped(array.dtype())));
    for start in (0..len).step_by(PART) {
        let len = PART.min(len - start);
        let array = array.slice(start..start + len + usize::from(descents));
        let args = SearchArgs { array, len, bounds, found: found.span(), descents };
        // SAFETY: the slice above holds all that the kernel reads.
        unsafe { stream.launch::<Search>(find_fault::expand, Grid::covering(stream.hardware(), len), &args) }?;
        let [from_end] = stream.counts(found.span())?;
        if from_end > 0 {
            return Ok(Some(start + len - from_end));
        }
    }
    Ok(None)
}

impl Inspect<Span<'_>> for Stream {
    fn element(&self, array: &Span<'_>, position: usize) -> Result<i64> {
        Ok(self.download(array.slice(position..position + 1))?.view().get(0).int())
    }

    fn first_descent(&self, array: &Span<'_>) -> Result<Option<usize>> {
        Ok(search(self, *array, array.len().saturating_sub(1), None)?.map(|before| before + 1))
    }

    fn first_outside(&self, array: &Span<'_>, len: usize, allowed: Range<u64>) -> Result<Option<usize>> {
        let bounds = [allowed.start as i64, allowed.end.wrapping_sub(1) as i64];
        let bounds = self.upload(spargo_core::HostSlice::from(&bounds[..]).cast(array.dtype())?.view())?;
        search(self, *array, len, Some(bounds.span()))
    }
}
