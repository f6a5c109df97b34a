//! A matrix's values as the product kernels read them.

use cubecl::prelude::*;
use spargo_core::{Dtype, Number, Storage};

use crate::{
    cube::{
        bits::Order,
        memory::{Reuse, await_inputs, load_if, prefetch},
        number::{self, Sum},
    },
    runtime::{Span, params},
};

define_scalar!(pub(crate) ValuePart);
define_size!(pub(crate) ValueLanes);

/// How an entry finds its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lookup {
    Direct,
    /// Through `order`, because the entries are those of the transpose.
    Permuted,
    /// All values are `constant`.
    Constant,
}

params! {
    pub(crate) struct Values(ValuesArgs) {
        data: Box<[Vector<ValuePart, ValueLanes>]>,
        order: Box<[Order]>,
        constant: Sum,
        conjugate: bool,
    }
    comptime {
        dtype: Dtype,
        lookup: Lookup,
        /// No queued work can be writing them, so they may be read before `await_inputs`.
        settled: bool,
    }
}

impl<'a> ValuesArgs<'a> {
    /// The caller's own values, one for each entry, for a product into `y`.
    pub fn direct(data: Span<'a>, conjugate: bool, y: Dtype) -> Self {
        Self {
            data,
            order: Span::UNUSED,
            constant: (Number::Int(0), y.accumulator()),
            conjugate,
            dtype: data.dtype(),
            lookup: Lookup::Direct,
            settled: false,
        }
    }
}

#[cube]
impl Values {
    /// The value at `position + ahead` if `live`, and otherwise any number.
    pub fn get(&self, position: usize, #[comptime] ahead: usize, live: bool, #[comptime] reuse: Reuse) -> Sum {
        if comptime![self.lookup == Lookup::Direct] {
            number::load(&self.data, position, ahead, live, self.dtype, reuse)
        } else if comptime![self.lookup == Lookup::Permuted] {
            let entry = usize::cast_from(load_if(&self.order, position, ahead, live, reuse));
            number::load(&self.data, entry, 0usize, live, self.dtype, Reuse::Likely)
        } else {
            self.constant
        }
    }

    pub fn at(&self, position: usize) -> Sum {
        self.get(position, 0usize, true, Reuse::Likely)
    }

    pub fn prefetch(&self, position: usize, live: bool) {
        if comptime![self.lookup == Lookup::Direct] {
            prefetch(&self.data, position, live);
        }
    }

    /// Applies the op to a value from `get`. It is a step apart, so that many loads can be in flight.
    pub fn oriented(&self, value: Sum) -> Sum {
        number::conjugate_if(value, self.conjugate)
    }

    /// Called before the first `get`.
    pub fn await_values(&self) {
        if comptime![!self.settled] {
            await_inputs();
        }
    }

    /// Called after `await_values`, before the first use of `x`, `y` or the workspace.
    pub fn await_operands(&self) {
        if comptime![self.settled] {
            await_inputs();
        }
    }
}
