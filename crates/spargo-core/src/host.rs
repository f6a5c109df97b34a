//! Arrays in host memory whose element type is known at run time.

use std::{any::Any, fmt, ops::Range};

use bytemuck::Zeroable;

use crate::{Dtype, Error, Number, Result, Scalar, Storage, with_type};

/// Asks that a long array lie in huge pages, which spare most of its page faults and address translations.
#[cfg(target_os = "linux")]
pub fn ask_for_huge_pages<T>(array: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = array.as_ptr().cast::<u8>().align_offset(HUGE_PAGE);
    if let len @ 1.. = size_of_val(array).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE {
        // SAFETY: the range is ours, and the advice changes none of its contents. A refusal costs only speed.
        unsafe { libc::madvise(array.as_mut_ptr().byte_add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

/// Only Linux takes such advice.
#[cfg(not(target_os = "linux"))]
pub fn ask_for_huge_pages<T>(_: &mut [T]) {}

/// A vector of `len` zeros, or an error where `vec!` would abort.
pub fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let mut zeros = bytemuck::try_zeroed_vec(len)
        .map_err(|()| Error::OutOfMemory { bytes: len as u128 * size_of::<T>() as u128 })?;
    ask_for_huge_pages(&mut zeros);
    Ok(zeros)
}

fn expect_dtype<T: Scalar>(found: Dtype) -> Result<()> {
    if found == T::DTYPE { Ok(()) } else { Err(Error::Type(format!("the array holds {found}, not {}", T::DTYPE))) }
}

/// A borrowed array.
#[derive(Clone, Copy)]
pub struct HostSlice<'a> {
    bytes: &'a [u8],
    dtype: Dtype,
}

impl<'a> HostSlice<'a> {
    /// The elements, if they are of type `T`.
    #[inline]
    pub fn typed<T: Scalar>(self) -> Result<&'a [T]> {
        expect_dtype::<T>(self.dtype).map(|()| bytemuck::cast_slice(self.bytes))
    }

    /// The elements' bytes.
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// The elements in `range`. Panics if it is out of bounds.
    pub fn slice(self, range: Range<usize>) -> Self {
        let size = self.dtype.size();
        Self { bytes: &self.bytes[range.start * size..range.end * size], ..self }
    }

    /// The element at `index`. Panics if it is out of bounds.
    #[inline]
    pub fn get(self, index: usize) -> Number {
        with_type!(self.dtype, T => bytemuck::cast_slice::<u8, T>(self.bytes)[index].into_number())
    }

    /// The element at `index` of an array of offsets or indices, as [`Index::position`](crate::Index::position) gives it.
    #[inline(always)]
    pub fn position(self, index: usize) -> usize {
        match self.dtype {
            Dtype::I32 => i32::from_ne_bytes(self.bytes.as_chunks().0[index]) as usize,
            _ => i64::from_ne_bytes(self.bytes.as_chunks().0[index]) as usize,
        }
    }

    /// Every element, in order.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Number> + 'a {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// A copy with elements of type `dtype`, converted as [`Scalar::from_number`] does.
    pub fn cast(self, dtype: Dtype) -> Result<HostVec> {
        if dtype != self.dtype {
            return HostVec::collect(dtype, self.iter());
        }
        let mut copy = HostVec::zeroed(dtype, self.len())?;
        copy.view_mut().into_bytes().copy_from_slice(self.bytes);
        Ok(copy)
    }
}

impl<'a, T: Scalar> From<&'a [T]> for HostSlice<'a> {
    #[inline]
    fn from(slice: &'a [T]) -> Self {
        Self { bytes: bytemuck::cast_slice(slice), dtype: T::DTYPE }
    }
}

impl fmt::Debug for HostSlice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}; {}]", self.dtype, self.len())
    }
}

/// A mutably borrowed array.
pub struct HostSliceMut<'a> {
    bytes: &'a mut [u8],
    dtype: Dtype,
}

impl<'a> HostSliceMut<'a> {
    /// The elements, if they are of type `T`.
    #[inline]
    pub fn typed<T: Scalar>(self) -> Result<&'a mut [T]> {
        expect_dtype::<T>(self.dtype).map(|()| bytemuck::cast_slice_mut(self.bytes))
    }

    /// The elements' bytes.
    pub fn into_bytes(self) -> &'a mut [u8] {
        self.bytes
    }

    /// The same elements, read-only.
    pub fn view(&self) -> HostSlice<'_> {
        HostSlice { bytes: self.bytes, dtype: self.dtype }
    }

    /// As [`HostSliceMut::view`], for as long as they were borrowed.
    pub fn into_view(self) -> HostSlice<'a> {
        HostSlice { bytes: self.bytes, dtype: self.dtype }
    }

    /// The same elements, borrowed for a shorter time.
    pub fn reborrow(&mut self) -> HostSliceMut<'_> {
        HostSliceMut { bytes: self.bytes, dtype: self.dtype }
    }

    /// The elements in `range`. Panics if it is out of bounds.
    pub fn slice(self, range: Range<usize>) -> Self {
        let size = self.dtype.size();
        Self { bytes: &mut self.bytes[range.start * size..range.end * size], dtype: self.dtype }
    }

    /// The elements before `index`, and the rest. Panics if it is out of bounds.
    pub fn split_at(self, index: usize) -> (Self, Self) {
        let (front, back) = self.bytes.split_at_mut(index * self.dtype.size());
        (Self { bytes: front, dtype: self.dtype }, Self { bytes: back, dtype: self.dtype })
    }

    /// Replaces the element at `index`. Panics if it is out of bounds.
    #[inline]
    pub fn set(&mut self, index: usize, value: Number) {
        with_type!(self.dtype, T => bytemuck::cast_slice_mut(self.bytes)[index] = T::from_number(value));
    }
}

impl<'a, T: Scalar> From<&'a mut [T]> for HostSliceMut<'a> {
    #[inline]
    fn from(slice: &'a mut [T]) -> Self {
        Self { bytes: bytemuck::cast_slice_mut(slice), dtype: T::DTYPE }
    }
}

/// A `Vec` of some scalar.
trait Elements: Any + Send + Sync {
    fn view(&self) -> HostSlice<'_>;
    fn view_mut(&mut self) -> HostSliceMut<'_>;
}

impl<T: Scalar> Elements for Vec<T> {
    fn view(&self) -> HostSlice<'_> {
        self.as_slice().into()
    }

    fn view_mut(&mut self) -> HostSliceMut<'_> {
        self.as_mut_slice().into()
    }
}

/// An owned array.
pub struct HostVec(Box<dyn Elements>);

impl HostVec {
    /// An array of `len` zeros.
    pub fn zeroed(dtype: Dtype, len: usize) -> Result<Self> {
        with_type!(dtype, T => zeroed::<T>(len).map(Self::from))
    }

    /// An array of `numbers`, converted as [`Scalar::from_number`] does.
    pub fn collect(dtype: Dtype, numbers: impl ExactSizeIterator<Item = Number>) -> Result<Self> {
        let mut array = Self::zeroed(dtype, numbers.len())?;
        let mut elements = array.view_mut();
        numbers.enumerate().for_each(|(index, number)| elements.set(index, number));
        Ok(array)
    }

    /// Borrows the elements.
    pub fn view(&self) -> HostSlice<'_> {
        self.0.view()
    }

    /// Borrows the elements mutably.
    pub fn view_mut(&mut self) -> HostSliceMut<'_> {
        self.0.view_mut()
    }

    /// The elements without a copy, if they are of type `T`.
    pub fn into_vec<T: Scalar>(self) -> Result<Vec<T>> {
        expect_dtype::<T>(self.dtype())?;
        let any: Box<dyn Any> = self.0;
        Ok(*any.downcast().expect("one Rust type for each dtype"))
    }
}

impl<T: Scalar> From<Vec<T>> for HostVec {
    fn from(vec: Vec<T>) -> Self {
        Self(Box::new(vec))
    }
}

impl fmt::Debug for HostVec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

impl Storage for HostSlice<'_> {
    #[inline]
    fn dtype(&self) -> Dtype {
        self.dtype
    }

    #[inline]
    fn len(&self) -> usize {
        self.bytes.len() >> self.dtype.size().trailing_zeros()
    }
}

impl Storage for HostSliceMut<'_> {
    #[inline]
    fn dtype(&self) -> Dtype {
        self.dtype
    }

    #[inline]
    fn len(&self) -> usize {
        self.view().len()
    }
}

impl Storage for HostVec {
    fn dtype(&self) -> Dtype {
        self.view().dtype
    }

    fn len(&self) -> usize {
        self.view().len()
    }
}
