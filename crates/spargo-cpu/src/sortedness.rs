//! How orderly the rows of a pattern are.

use fearless_simd::dispatch;
use spargo_core::{HostSlice, Index, Pattern, Result, Sortedness, Storage, with_type};

use crate::{Cpu, csr::runs};

/// About the entries of one task.
const RUN: usize = 1 << 16;

/// For a valid pattern with no indices past its last offset.
pub fn sortedness(cpu: &Cpu, pattern: Pattern<HostSlice<'_>>) -> Result<Sortedness> {
    let found = cpu.team.map(runs(&pattern, RUN), |rows| with_type!(pattern.indices.dtype(), I in [i32, i64] => {
        let (first, indices) = (pattern.start(rows.start), pattern.indices.typed::<I>()?);
        // Counting all falls and ties vectorises. Those where a row starts are then taken off.
        let mut counts = dispatch!(cpu.level, _ => steps(&indices[first..pattern.start(rows.end)]));
        let (mut last, end) = (first, pattern.start(rows.end));
        for start in rows.map(|row| pattern.start(row)).filter(|&start| std::mem::replace(&mut last, start) < start && start < end) {
            counts = [counts[0] - usize::from(indices[start] < indices[start - 1]), counts[1] - usize::from(indices[start] == indices[start - 1])];
        }
        Ok(match counts {
            [0, 0] => Sortedness::Canonical,
            [0, _] => Sortedness::Sorted,
            _ => Sortedness::Grouped,
        })
    }))?;
    Ok(found.into_iter().max().unwrap_or(Sortedness::Canonical))
}

/// How many indices are less than the one before, and how many equal it.
#[inline(always)]
fn steps<I: Index>(indices: &[I]) -> [usize; 2] {
    let pairs = || indices.iter().zip(indices.get(1..).unwrap_or_default());
    [
        pairs().filter(|(before, index)| index < before).count(),
        pairs().filter(|(before, index)| index == before).count(),
    ]
}
