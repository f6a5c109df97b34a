//! The rules of a valid structure, apart from the device that scans the arrays.

use std::ops::RangeInclusive;

use crate::{Error, HostSlice, Layout, Result, Scalar, Storage, Strided, Structure, bands::Triplets, with_type};

/// The scans that validation needs, run where arrays of type `S` live.
pub trait Inspect<S> {
    /// One element of an index array.
    fn element(&self, array: S, position: usize) -> Result<i64>;

    /// The first position whose element is less than the one before, or past it by other than a `multiple`.
    fn first_bad_step(&self, array: S, multiple: usize) -> Result<Option<usize>>;

    /// The first element that is outside `allowed`. The stride is positive.
    fn first_outside(&self, vector: Strided<S>, allowed: RangeInclusive<i64>) -> Result<Option<usize>>;
}

fn invalid<T>(array: &'static str, position: usize, value: i64, expected: String) -> Result<T> {
    Err(Error::InvalidEntry { array, position, value, expected })
}

impl<S: Storage + Copy> Structure<S> {
    /// Checks the layout, the offsets and the indices. Where there are offsets, it returns the indices that they reach.
    pub fn validate(&self, device: &impl Inspect<S>) -> Result<Option<usize>> {
        self.check_layout()?;
        let (base, range) = (self.base as i64, self.layout.format().index_range(self.shape()));
        let (rows, cols) = ((self.rows, "rows"), (self.cols, "columns"));
        let check = |name, array: Strided<S>, (count, what): (usize, &str), is_padded: bool| {
            let allowed = if is_padded { -1 } else { base }..=count as i64 - 1 + base;
            let Some(position) = device.first_outside(array, allowed)?.map(|index| array.position(index)) else {
                return Ok(());
            };
            let expected = format!("one of {count} {what} in base {base}{}", if is_padded { ", or -1" } else { "" });
            invalid(name, position, device.element(array.data, position)?, expected)
        };
        let whole = Strided::whole;
        match self.layout {
            Layout::Csr { offsets, indices }
            | Layout::Csc { offsets, indices }
            | Layout::Bsr { offsets, indices, .. }
            | Layout::Bsc { offsets, indices, .. }
            | Layout::SlicedEll { offsets, indices, .. } => {
                let height = if let Layout::SlicedEll { height, .. } = self.layout { Some(height) } else { None };
                let len = self.validate_offsets(device, offsets, indices.len(), height.unwrap_or(1))?;
                return check("indices", Strided { len, ..whole(indices) }, range, height.is_some())
                    .map(|()| Some(len));
            }
            Layout::Ell { indices, .. } | Layout::Hyb { indices, .. } => check("indices", whole(indices), cols, true)?,
            Layout::BlockedEll { indices, .. } => check("indices", whole(indices), range, true)?,
            Layout::Vector { indices } => return check("indices", whole(indices), range, false).map(|()| None),
            Layout::Coo { .. } | Layout::CooPairs { .. } | Layout::Dense { .. } => {}
        }
        if let Some(Triplets { rows: Some(row_indices), cols: Some(col_indices), .. }) = self.triplets(false) {
            let names = if row_indices.stride == 1 { ["rows", "cols"] } else { ["pairs"; 2] };
            check(names[0], row_indices, rows, false)?;
            check(names[1], col_indices, cols, false)?;
        }
        Ok(None)
    }

    fn validate_offsets(&self, device: &impl Inspect<S>, offsets: S, room: usize, multiple: usize) -> Result<usize> {
        let (base, offset) =
            ((self.base as i64).wrapping_add(self.skipped as i64), |position| device.element(offsets, position));
        let first = offset(0)?;
        if first != base || base < 0 {
            return invalid("offsets", 0, first, format!("{base}, the declared base"));
        }
        if let Some(position) = device.first_bad_step(offsets, multiple)? {
            let steps = if multiple > 1 { format!(", and past it by a multiple of {multiple}") } else { String::new() };
            let expected = format!("at least the offset before it, {}{steps}", offset(position - 1)?);
            return invalid("offsets", position, offset(position)?, expected);
        }
        let last = offset(offsets.len() - 1)?;
        if (last - base) as usize > room {
            let expected = format!("at most {}, for {room} entries in base {base}", room as i64 + base);
            return invalid("offsets", offsets.len() - 1, last, expected);
        }
        Ok((last - base) as usize)
    }
}

/// Scans arrays in host memory.
pub struct OnHost;

impl Inspect<HostSlice<'_>> for OnHost {
    fn element(&self, array: HostSlice<'_>, position: usize) -> Result<i64> {
        Ok(array.get(position).int())
    }

    fn first_bad_step(&self, array: HostSlice<'_>, multiple: usize) -> Result<Option<usize>> {
        let is_bad =
            |from: i64, to: i64| to < from || multiple > 1 && !to.abs_diff(from).is_multiple_of(multiple as u64);
        with_type!(array.dtype(), I in [i32, i64] => {
            Ok(array.typed::<I>()?.windows(2).position(|pair| is_bad(pair[0].cast(), pair[1].cast())).map(|before| before + 1))
        })
    }

    fn first_outside(&self, vector: Strided<HostSlice<'_>>, allowed: RangeInclusive<i64>) -> Result<Option<usize>> {
        // A scan that may stop at any element does not vectorise, so adjacent ones are first tried a block at a time.
        const BLOCK: usize = 1024;
        with_type!(vector.data.dtype(), I in [i32, i64] => {
            let (least, greatest): (I, I) = (allowed.start().cast(), allowed.end().cast());
            let outside = |index: &I| (*index < least) | (*index > greatest);
            let indices = &vector.data.typed::<I>()?[vector.first..];
            let adjacent = &indices[..if vector.is_contiguous() { vector.len } else { 0 }];
            let good = BLOCK * adjacent.chunks_exact(BLOCK).take_while(|block| !block.iter().fold(false, |any, i| any | outside(i))).count();
            Ok((good..vector.len).find(|index| outside(&indices[index * vector.stride as usize])))
        })
    }
}
