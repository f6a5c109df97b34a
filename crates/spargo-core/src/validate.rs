//! The rules of a valid pattern, apart from the device that scans the arrays.

use std::ops::Range;

use crate::{Error, HostSlice, Index, Pattern, Result, Storage, with_type};

/// The scans that validation needs, run where arrays of type `S` live.
pub trait Inspect<S> {
    /// One element of an index array.
    fn element(&self, array: &S, position: usize) -> Result<i64>;

    /// The first position whose element is less than the one before.
    fn first_descent(&self, array: &S) -> Result<Option<usize>>;

    /// The first of the leading `len` positions whose element is outside `allowed`.
    fn first_outside(&self, array: &S, len: usize, allowed: Range<u64>) -> Result<Option<usize>>;
}

impl<S: Storage> Pattern<S> {
    /// Checks the layout, offsets and indices, and returns the number of entries.
    pub fn validate(&self, device: &impl Inspect<S>) -> Result<usize> {
        self.check_layout()?;
        let base = self.base as i64;
        let offset = |position| device.element(&self.offsets, position);
        let invalid = |array, position, value, expected| Err(Error::InvalidEntry { array, position, value, expected });

        let first = offset(0)?;
        if first != base {
            return invalid("offsets", 0, first, format!("{base}, the declared base"));
        }
        if let Some(position) = device.first_descent(&self.offsets)? {
            let expected = format!("at least the offset before it, {}", offset(position - 1)?);
            return invalid("offsets", position, offset(position)?, expected);
        }
        let (last, room) = (offset(self.rows)?, self.indices.len());
        let entries = (last - base) as usize;
        if entries > room {
            let expected = format!("at most {}, for {room} entries in base {base}", room as i64 + base);
            return invalid("offsets", self.rows, last, expected);
        }
        let allowed = base as u64..self.cols as u64 + base as u64;
        if let Some(position) = device.first_outside(&self.indices, entries, allowed)? {
            let expected = format!("one of {} columns in base {base}", self.cols);
            return invalid("indices", position, device.element(&self.indices, position)?, expected);
        }
        Ok(entries)
    }
}

/// Scans arrays in host memory.
pub struct OnHost;

impl Inspect<HostSlice<'_>> for OnHost {
    fn element(&self, array: &HostSlice<'_>, position: usize) -> Result<i64> {
        Ok(array.get(position).int())
    }

    fn first_descent(&self, array: &HostSlice<'_>) -> Result<Option<usize>> {
        with_type!(array.dtype(), I in [i32, i64] => {
            Ok(array.typed::<I>()?.windows(2).position(|pair| pair[1] < pair[0]).map(|before| before + 1))
        })
    }

    fn first_outside(&self, array: &HostSlice<'_>, len: usize, allowed: Range<u64>) -> Result<Option<usize>> {
        // A scan that may stop at any element does not vectorise, so find the block first.
        const BLOCK: usize = 1024;
        with_type!(array.dtype(), I in [i32, i64] => {
            let outside = |index: &I| !allowed.contains(&(index.position() as u64));
            let indices = &array.typed::<I>()?[..len];
            let block = indices.chunks(BLOCK).position(|block| block.iter().fold(false, |any, i| any | outside(i)));
            Ok(block.and_then(|block| Some(block * BLOCK + indices[block * BLOCK..].iter().position(outside)?)))
        })
    }
}
