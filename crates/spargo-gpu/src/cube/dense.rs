//! Dense operands, with any stride.

use cubecl::prelude::*;
use spargo_core::{Dtype, Number, Storage, Strided};

use super::{
    memory::{Reuse, prefetch},
    number::{self, Sum},
};
use crate::runtime::{Span, params};

define_scalar!(pub(crate) InputPart);
define_size!(pub(crate) InputLanes);
define_scalar!(pub(crate) OutputPart);
define_size!(pub(crate) OutputLanes);

params! {
    /// A vector that is read.
    pub(crate) struct Input(InputArgs) {
        data: Box<[Vector<InputPart, InputLanes>]>,
        first: usize,
        stride: usize,
    }
    comptime {
        is_adjacent: bool,
        dtype: Dtype,
    }
}

impl<'a> InputArgs<'a> {
    pub fn new(x: Strided<Span<'a>>) -> Self {
        let (dtype, is_adjacent) = (x.data.dtype(), x.is_contiguous());
        if is_adjacent {
            return Self { data: x.data.slice(x.first..x.first + x.len), first: 0, stride: 1, is_adjacent, dtype };
        }
        Self { data: x.data, first: x.first, stride: x.stride as usize, is_adjacent, dtype }
    }
}

#[cube]
impl Input {
    pub fn get(&self, index: usize) -> Sum {
        self.get_if(index, true)
    }

    /// Element `index` if `live`, and otherwise zero.
    pub fn get_if(&self, index: usize, live: bool) -> Sum {
        let position = if comptime![self.is_adjacent] { index } else { self.first + index * self.stride };
        number::load(&self.data, position, 0usize, live, self.dtype, Reuse::Likely)
    }

    /// Asks for element `index` ahead of its use, where that is simple.
    pub fn prefetch(&self, index: usize) {
        if comptime![self.is_adjacent] {
            prefetch(&self.data, index * comptime![self.dtype.parts()] / InputLanes::value(), true);
        }
    }
}

params! {
    /// A vector that becomes `α·sum + β·old`.
    pub(crate) struct Output(OutputArgs) {
        data: Box<[Vector<OutputPart, OutputLanes>]>,
        first: usize,
        stride: usize,
        alpha: Sum,
        beta: Sum,
        /// Whether β is not zero.
        reads_old: bool,
    }
    comptime {
        dtype: Dtype,
    }
}

impl<'a> OutputArgs<'a> {
    pub fn new(y: Strided<Span<'a>>, alpha: Number, beta: Number) -> Self {
        let InputArgs { data, first, stride, dtype, .. } = InputArgs::new(y);
        let sum = dtype.accumulator();
        Self { data, first, stride, alpha: (alpha, sum), beta: (beta, sum), reads_old: beta != Number::Int(0), dtype }
    }
}

#[cube]
impl Output {
    pub fn put(&mut self, index: usize, sum: Sum) {
        self.put_scaled(index, number::mul(self.alpha, sum));
    }

    /// As `put`, for a sum that has met α.
    pub fn put_scaled(&mut self, index: usize, scaled: Sum) {
        let position = self.first + index * self.stride;
        let mut result = scaled;
        if self.reads_old {
            result = number::mul_add(
                self.beta,
                number::load(&self.data, position, 0usize, true, self.dtype, Reuse::Likely),
                result,
            );
        }
        number::store(&mut self.data, position, result, self.dtype);
    }
}
