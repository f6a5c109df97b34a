//! A product straight from the caller's arrays.

use fearless_simd::dispatch;
use spargo_core::{Csr, HostSlice, Op, Pattern, Result, Storage};

use super::{
    Operands,
    driver::{Buffers, Kernel, drive},
    rows::{Shifted, sum_rows},
    scatter::scatter,
    tiles::{Cutter, Tile, segment_ends, with_columns},
    values::Values,
};
use crate::{
    Cpu,
    lanes::{Sum, with_sum},
};

/// Sets `sums` from a tile of a pattern that may be invalid.
pub(super) fn sum_given<T: Sum>(
    cpu: &Cpu,
    pattern: &Pattern<HostSlice<'_>>,
    tile: &Tile,
    values: &[T],
    x: &[T],
    sums: &mut [T],
    ends: &mut Vec<u16>,
) {
    assert!(values.len() == tile.entries.len());
    dispatch!(cpu.level, _ => segment_ends(pattern, tile, ends));
    let x = Shifted::new(x, (pattern.base as usize).wrapping_neg());
    // SAFETY: the caller's columns are not trusted, and the ends are clamped to the tile.
    if !with_columns!(pattern, tile.entries.clone(), columns => unsafe { sum_rows(cpu.level, ends, columns, values, x, sums) })
    {
        sums.fill(T::ZERO);
    }
}

#[derive(Clone, Copy)]
struct OneShot<'a> {
    pattern: &'a Pattern<HostSlice<'a>>,
    cutter: Cutter<'a>,
    values: Values<'a>,
}

// SAFETY: a tile's whole rows lie between its two cuts, and the cuts are in order.
unsafe impl Kernel for OneShot<'_> {
    fn count(&self) -> usize {
        self.cutter.count()
    }

    fn tile(&mut self, number: usize) -> Tile {
        self.cutter.tile(number)
    }

    fn sums<T: Sum>(&self, cpu: &Cpu, _: usize, tile: &Tile, x: &[T], sums: &mut [T], buffers: &mut Buffers) {
        let values = self.values.get(tile.entries.clone(), &mut buffers.values);
        sum_given(cpu, self.pattern, tile, values, x, sums, &mut buffers.ends);
    }
}

/// `y = α·op(A)·x + β·y`. If the offsets or indices are invalid, `y` is meaningless but nothing else is harmed.
pub fn one_shot(cpu: &Cpu, op: Op, a: Csr<HostSlice<'_>>, operands: Operands<'_>) -> Result<()> {
    let values = Values { array: a.values, conjugate: op.conjugates() };
    with_sum!(operands.y.data.dtype(), T => if op.transposes() {
        scatter::<T>(cpu, &a.pattern, None, values, operands)
    } else {
        drive::<T>(cpu, OneShot { pattern: &a.pattern, cutter: Cutter::new(a.pattern), values }, operands)
    })
}
