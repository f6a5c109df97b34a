//! Validation on the device that holds the arrays, and how orderly their entries are.

use std::ops::RangeInclusive;

use spargo_core::{Inspect, Layout, OnHost, Result, Sortedness, Storage, Strided, Structure};

use crate::{Context, View, context::Backend};

impl Inspect<View<'_>> for Context {
    fn element(&self, array: View<'_>, position: usize) -> Result<i64> {
        Context::element(self, array, position)
    }

    fn first_bad_step(&self, array: View<'_>, multiple: usize) -> Result<Option<usize>> {
        if self.stream().is_none() {
            return OnHost.first_bad_step(array.0.on_host()?, multiple);
        }
        let before = self.first(array.len().saturating_sub(1), |f, position| {
            let (start, len) = f.input(array).run(position);
            (start + len).below(start) | !len.div_rem(multiple).1.equals(0)
        })?;
        Ok(before.map(|before| before + 1))
    }

    fn first_outside(&self, vector: Strided<View<'_>>, allowed: RangeInclusive<i64>) -> Result<Option<usize>> {
        if self.stream().is_none() {
            return OnHost.first_outside(vector.try_map(|array| array.0.on_host())?, allowed);
        }
        self.first(vector.len, |f, index| {
            let element = f.input(vector.data).at(vector.locate(index));
            element.below(*allowed.start()) | element.above(*allowed.end())
        })
    }
}

/// How orderly a valid structure is. Padding hides the order of the ELL formats, and HYB has that of its triplets.
pub(crate) fn sortedness(cx: &Context, structure: &Structure<View<'_>>) -> Result<Sortedness> {
    const LEVELS: [Sortedness; 4] =
        [Sortedness::Canonical, Sortedness::Sorted, Sortedness::Grouped, Sortedness::Unordered];
    let level = if let Some((pattern, ..)) = structure.compressed() {
        if let Backend::Cpu(cpu) = &cx.0 {
            return spargo_cpu::sortedness(cpu, pattern.try_map(|array| array.0.on_host())?);
        }
        cx.greatest(LEVELS.len(), pattern.indices.len().saturating_sub(1), |f, entry| {
            let (offsets, (_, rise)) = (f.input(pattern.offsets), f.input(pattern.indices).run(entry));
            let next = entry + (pattern.offset_base() + 1);
            offsets.at(offsets.rank(next)).equals(next).choose(0, rise.below(0) + rise.below(1))
        })?
    } else if let Some(triplets) = structure.triplets(false) {
        let is_vector = matches!(structure.layout, Layout::Vector { .. });
        let triplets = if is_vector && triplets.cols.is_none() { triplets.transposed() } else { triplets };
        cx.greatest(LEVELS.len(), triplets.count().saturating_sub(1), |f, entry| {
            let ([row, col], [next_row, next_col]) = (triplets.stored(f, entry), triplets.stored(f, entry + 1));
            next_row.equals(row).choose(next_col.below(col) + next_col.below(col + 1), next_row.below(row) * 3)
        })?
    } else {
        0
    };
    let is_padded = matches!(
        structure.layout,
        Layout::Ell { .. } | Layout::SlicedEll { .. } | Layout::BlockedEll { .. } | Layout::Hyb { .. }
    );
    Ok(LEVELS[level].max(if is_padded { Sortedness::Grouped } else { Sortedness::Canonical }))
}
