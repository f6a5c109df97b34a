//! Dense vectors.

use crate::{Error, Result, Storage, formula::Expr};

/// A vector whose elements lie a fixed distance apart in an array.
#[derive(Clone, Copy, Debug)]
pub struct Strided<S> {
    /// The array.
    pub data: S,
    /// The number of elements in the vector.
    pub len: usize,
    /// Where element 0 lies in the array.
    pub first: usize,
    /// The distance from one element to the next. It may be negative, and zero in an input.
    pub stride: isize,
}

impl<S> Strided<S> {
    /// Where element `index` lies in the array.
    #[inline(always)]
    pub fn position(&self, index: usize) -> usize {
        self.first.wrapping_add(index.wrapping_mul(self.stride as usize))
    }

    /// As [`Strided::position`], in a formula.
    pub fn locate<'f>(&self, index: Expr<'f>) -> Expr<'f> {
        index * self.stride + self.first
    }

    /// Whether the elements are adjacent and in order.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.stride == 1 || self.len <= 1
    }

    /// The same elements of another array.
    #[inline]
    pub fn with<T>(&self, data: T) -> Strided<T> {
        Strided { data, len: self.len, first: self.first, stride: self.stride }
    }

    /// The same vector over other storage, where the conversion can fail.
    #[inline]
    pub fn try_map<T>(self, f: impl FnOnce(S) -> Result<T>) -> Result<Strided<T>> {
        Ok(Strided { data: f(self.data)?, len: self.len, first: self.first, stride: self.stride })
    }
}

impl<S: Storage> Strided<S> {
    /// All of `data`, in order.
    #[inline]
    pub fn whole(data: S) -> Self {
        Self { len: data.len(), first: 0, stride: 1, data }
    }

    /// As [`Strided::check_bounds`], and that no two elements are one.
    #[inline]
    pub fn check_output(&self, name: &str) -> Result<()> {
        self.check_bounds(name)?;
        if self.stride == 0 && self.len > 1 {
            return Err(Error::Argument(format!("{name} has stride 0, so its elements overlap")));
        }
        Ok(())
    }

    /// Checks that every element lies inside the array. `name` is for the message.
    #[inline]
    pub fn check_bounds(&self, name: &str) -> Result<()> {
        let Self { len, first, stride, .. } = *self;
        let room = self.data.len();
        let last = (first as i128).saturating_add((len as i128 - 1) * stride as i128);
        if first <= room && (len == 0 || first < room && (0..room as i128).contains(&last)) {
            return Ok(());
        }
        Err(Error::Shape(format!("{name} takes {len} elements from {first} by {stride}, but its array has {room}")))
    }
}
