//! Values in the type that a kernel takes.

use std::ops::Range;

use spargo_core::{HostSlice, Scalar, Storage, with_type};

use crate::{dense::convert, lanes::Sum};

/// A growing array that serves any type, kept by each thread from call to call.
#[derive(Default)]
pub(super) struct Scratch(Vec<[u64; 2]>);

impl Scratch {
    /// `len` elements that hold whatever was left there.
    pub fn take<T: Scalar>(&mut self, len: usize) -> &mut [T] {
        let needed = (len * size_of::<T>()).div_ceil(size_of::<[u64; 2]>());
        if self.0.len() < needed {
            self.0.resize(needed, [0; 2]);
        }
        &mut bytemuck::cast_slice_mut(&mut self.0)[..len]
    }
}

/// A matrix's values.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub array: HostSlice<'a>,
    pub conjugate: bool,
}

impl<'a> Values<'a> {
    /// The values of `entries`: the caller's own if they need no change, or else a copy in `scratch`.
    #[inline]
    pub fn get<'b, T: Sum>(self, entries: Range<usize>, scratch: &'b mut Scratch) -> &'b [T]
    where
        'a: 'b,
    {
        let conjugate = self.conjugate && self.array.dtype().is_complex();
        if self.array.dtype() == T::DTYPE && !conjugate {
            return &bytemuck::cast_slice(self.array.bytes())[entries];
        }
        let copy = scratch.take::<T>(entries.len());
        with_type!(self.array.dtype(), A => {
            let array = &bytemuck::cast_slice::<u8, A>(self.array.bytes())[entries];
            copy.iter_mut().zip(array).for_each(|(to, from)| *to = convert(*from));
        });
        if conjugate {
            copy.iter_mut().for_each(|value| *value = value.conjugate());
        }
        copy
    }
}
