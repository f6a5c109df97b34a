//! Elements as plain bits, for kernels that move or compare them.

use cubecl::prelude::*;
use spargo_core::{Dtype, Storage};

use crate::runtime::{Span, params};

define_scalar!(pub(crate) Word);
define_scalar!(pub(crate) Order);

params! {
    /// An array, read directly or through a permutation.
    pub(crate) struct Bits(BitsArgs) {
        words: Box<[Word]>,
        order: Box<[Order]>,
    }
    comptime {
        dtype: Dtype,
        permuted: bool,
    }
}

impl<'a> BitsArgs<'a> {
    /// Element `i` is `array[order[i]]`, or `array[i]` with no order.
    pub fn new(array: Span<'a>, order: Option<Span<'a>>) -> Self {
        let dtype = array.dtype();
        Self { words: array.bits(), order: order.unwrap_or(Span::UNUSED), dtype, permuted: order.is_some() }
    }
}

#[cube]
impl Bits {
    fn first_word(&self, index: usize) -> usize {
        (if comptime![self.permuted] { usize::cast_from(self.order[index]) } else { index })
            * comptime![self.dtype.parts()]
    }

    pub fn differ(&self, one: usize, other: usize) -> bool {
        let (one, other) = (self.first_word(one), self.first_word(other));
        let mut differ = false;
        #[unroll]
        for part in 0..comptime![self.dtype.parts()] {
            differ |= self.words[one + part] != self.words[other + part];
        }
        differ
    }

    /// Copies element `index` to `into[position]`.
    pub fn copy(&self, index: usize, into: &mut [Word], position: usize) {
        let first = self.first_word(index);
        #[unroll]
        for part in 0..comptime![self.dtype.parts()] {
            into[position * comptime![self.dtype.parts()] + part] = self.words[first + part];
        }
    }
}
