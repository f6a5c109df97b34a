//! Valid CSR patterns in base zero with their types known, and how threads share their rows.

use std::ops::Range;

use spargo_core::{HostSlice, Index, Pattern, Result, Storage};

#[derive(Clone, Copy)]
pub(crate) struct Rows<'a, O, I> {
    pub offsets: &'a [O],
    pub indices: &'a [I],
}

impl<'a, O: Index, I: Index> Rows<'a, O, I> {
    pub fn new(pattern: Pattern<HostSlice<'a>>) -> Result<Self> {
        Ok(Self { offsets: pattern.offsets.typed()?, indices: pattern.indices.typed()? })
    }

    #[inline(always)]
    pub fn entries(&self, row: usize) -> Range<usize> {
        span(self.offsets, row..row + 1)
    }

    #[inline(always)]
    pub fn columns(&self, row: usize) -> &'a [I] {
        &self.indices[self.entries(row)]
    }
}

/// The entries of these rows.
#[inline(always)]
pub(crate) fn span<O: Index>(offsets: &[O], rows: Range<usize>) -> Range<usize> {
    offsets[rows.start].position()..offsets[rows.end].position()
}

/// Evaluates `$body` with `$O` and `$I` naming the types of the pattern's offsets and indices.
macro_rules! with_index_types {
    ($pattern:expr, $O:ident, $I:ident => $body:expr) => {
        match (
            spargo_core::Storage::dtype(&$pattern.offsets).size(),
            spargo_core::Storage::dtype(&$pattern.indices).size(),
        ) {
            (4, _) => {
                type $O = i32;
                type $I = i32;
                $body
            }
            (_, 4) => {
                type $O = i64;
                type $I = i32;
                $body
            }
            _ => {
                type $O = i64;
                type $I = i64;
                $body
            }
        }
    };
}
pub(crate) use with_index_types;

/// All rows, in runs of about `pitch` entries and no more than that many rows.
pub(crate) fn runs(pattern: &Pattern<HostSlice<'_>>, pitch: usize) -> Vec<Range<usize>> {
    let by_entries = (0..pattern.indices.len()).step_by(pitch).map(|entry| pattern.row_of(entry));
    let mut cuts: Vec<usize> = by_entries.chain((0..pattern.rows).step_by(pitch)).chain([pattern.rows]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// Takes the first `len` elements off `rest`, or all that are left.
pub(crate) fn take<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    rest.split_off_mut(..len.min(rest.len())).unwrap_or_default()
}
