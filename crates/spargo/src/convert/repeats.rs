//! Adding up repeated entries, in an order that is the same on every device.

use spargo_core::{Base, Combination, Pattern, Result, Sortedness, Storage};

use super::{Held, Lines};
use crate::{Array, Context, View, ViewMut, spmv::Operands};

/// The most terms that are added one after another. A longer run is cut, so that its parts can be added in parallel.
const LONGEST: usize = 256;

/// A sorted pattern in base zero without its repeats, and the offsets of each new entry's run among the old ones.
pub(super) fn merge(cx: &Context, pattern: Pattern<View<'_>>) -> Result<(Pattern<Array>, Array)> {
    let runs = cx.filter(pattern.indices.len() + 1, |f, entry| {
        let (offsets, indices) = (f.input(pattern.offsets), f.input(pattern.indices));
        offsets.at(offsets.rank(entry)).equals(entry) | !indices.at(entry).equals(indices.at(entry - 1))
    })?;
    let offsets =
        cx.map(runs.dtype(), pattern.offsets.len(), |f, row| f.input(&runs).rank(f.input(pattern.offsets).at(row)))?;
    let indices = cx.gather(pattern.indices, runs.len() - 1, |f, entry| f.input(&runs).at(entry))?;
    Ok((pattern.with(offsets, indices), runs))
}

/// The offsets of the runs that each round of adding makes one.
pub(super) struct Rounds(Vec<Array>);

impl Rounds {
    pub fn new(cx: &Context, mut runs: Array, mut terms: usize) -> Result<Self> {
        let mut rounds = Vec::new();
        while terms > LONGEST && cx.greatest(terms, runs.len() - 1, |f, run| f.input(&runs).run(run).1)? > LONGEST {
            let parts = cx.filter(terms + 1, |f, term| {
                let runs = f.input(&runs);
                !(term - runs.at(runs.owner(term))).div_rem(LONGEST).1
            })?;
            runs = cx.map(parts.dtype(), runs.len(), |f, run| f.input(&parts).rank(f.input(&runs).at(run)))?;
            terms = parts.len() - 1;
            rounds.push(parts);
        }
        rounds.push(runs);
        Ok(Self(rounds))
    }

    /// The number of sums.
    pub fn count(&self) -> usize {
        self.0.last().map_or(0, |runs| runs.len() - 1)
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(Storage::size).sum()
    }

    /// Sets each element of `into` to the sum of its run. `order` has the terms' positions in `values`, from one.
    pub fn add_up(
        &self,
        cx: &Context,
        values: View<'_>,
        mut order: Option<View<'_>>,
        mut into: ViewMut<'_>,
    ) -> Result<()> {
        let (sum, mut terms) = (values.dtype().accumulator(), Held::Borrowed(values));
        for (round, runs) in (1..).zip(&self.0) {
            let how = Combination {
                runs: Some(runs.view()),
                from: order.take(),
                base: Base::One,
                ..Combination::plain(runs.len() - 1, sum)
            };
            let mut sums = (round < self.0.len()).then(|| cx.allocate(sum, how.len)).transpose()?;
            cx.combine(how, Operands::new(&terms, sums.as_mut().map_or(into.reborrow(), Array::view_mut)))?;
            terms = sums.map_or(terms, Held::Owned);
        }
        Ok(())
    }
}

impl Lines<'_> {
    /// Takes the repeats out of the pattern of sorted lines, if there are any. The values are left as they were.
    pub(super) fn merge_pattern(&mut self, cx: &Context) -> Result<Option<Rounds>> {
        if self.sortedness == Sortedness::Canonical {
            return Ok(None);
        }
        let (merged, runs) = merge(cx, self.view().pattern)?;
        self.csr.pattern = Pattern::new(merged.rows, merged.cols, merged.offsets.into(), merged.indices.into());
        self.sortedness = Sortedness::Canonical;
        Rounds::new(cx, runs, self.csr.values.len()).map(Some)
    }

    /// The same matrix in base zero, sorted and with its repeats added up.
    pub fn canonical(self, cx: &Context) -> Result<Self> {
        let mut lines = self.sorted(cx)?;
        if let Some(rounds) = lines.merge_pattern(cx)? {
            let mut sums = cx.allocate(lines.csr.values.dtype(), rounds.count())?;
            rounds.add_up(cx, lines.csr.values.view(), None, sums.view_mut())?;
            lines.csr.values = sums.into();
        }
        Ok(lines)
    }
}
