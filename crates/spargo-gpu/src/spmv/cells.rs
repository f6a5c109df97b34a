//! An output to which many units add at once.

use cubecl::prelude::*;
use spargo_core::{Combination, Number, Result, Storage, Strided};

use super::Operands;
use crate::{
    combine,
    cube::{
        dense::InputArgs,
        number::{self, Parts, Real, Sum},
    },
    runtime::{Span, Stream, params},
};

// The accumulating real type where the device can add it atomically, and otherwise an integer of its size.
define_scalar!(pub(crate) Cell);

params! {
    pub(crate) struct Cells(CellsArgs) {
        cells: Box<[Atomic<Cell>]>,
        first: usize,
        stride: usize,
        alpha: Sum,
    }
    comptime {
        adds_natively: bool,
    }
}

#[cube]
fn add(cell: &Atomic<Cell>, term: Real, #[comptime] natively: bool) {
    if natively {
        cell.fetch_add(Cell::cast_from(term));
    } else {
        let mut seen = cell.load();
        loop {
            let expected = seen;
            seen = cell.compare_exchange_weak(expected, Cell::reinterpret(Real::reinterpret(expected) + term));
            if seen == expected {
                break;
            }
        }
    }
}

#[cube]
impl Cells {
    /// Adds a term that has met α.
    pub fn add(&self, index: usize, term: Sum) {
        let parts = Parts::value();
        let cell = (self.first + index * self.stride) * parts;
        #[unroll]
        for part in 0..parts {
            add(&self.cells[cell + part], number::part(term, part), self.adds_natively);
        }
    }
}

impl<'a> CellsArgs<'a> {
    /// `y` must be of an accumulating type.
    pub fn new(stream: &Stream, y: Strided<Span<'a>>, alpha: Number) -> Self {
        let InputArgs { data, first, stride, dtype, .. } = InputArgs::new(y);
        let adds_natively = dtype.is_integer() || stream.hardware().float_atomics;
        Self {
            cells: if adds_natively { data } else { data.bits() },
            first,
            stride,
            alpha: (alpha, dtype),
            adds_natively,
        }
    }
}

/// Queues `y = β·y`, which comes before the terms.
///
/// # Safety
/// `y` must lie inside its array, and nothing else may use it.
pub(super) unsafe fn prepare(stream: &Stream, beta: Number, y: Strided<Span<'_>>) -> Result<()> {
    let operands = Operands::strided(Strided::whole(Span::UNUSED), y).scaled(1, beta);
    let len = if beta == Number::Int(1) { 0 } else { y.len };
    // SAFETY: as the caller promises; `x` is empty.
    unsafe { combine(stream, Combination::plain(len, y.data.dtype()), operands) }
}
