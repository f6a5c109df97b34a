//! Where each value of a conversion's result came from, kept so that new values can follow.

use spargo_core::{Error, Result, Storage, Structure, formula::Expr};

use super::repeats::Rounds;
use crate::{Array, Context, View, ViewMut, borrowed::leading_values, primitives::Formula};

/// How the values of one matrix become those of its conversion. It serves values of any type.
pub struct Transfer {
    /// The values that it takes.
    pub(super) taken: usize,
    /// One more than the position of each term, negated where it is to be conjugated. Zero is padding.
    pub(super) sources: Array,
    /// Whether some source may be negated, and whether all are conjugated once more.
    pub(super) has_images: bool,
    pub(super) conjugates: bool,
    /// How repeats add up, and then one more than the number of the sum that each slot holds, unless they are in order.
    pub(super) sums: Option<(Rounds, Option<Array>)>,
}

impl Transfer {
    /// For lines that were read for their positions, and keep their repeats.
    pub(crate) fn of_lines(sources: Array, structure: &Structure<View<'_>>) -> Self {
        Self {
            taken: structure.value_count(),
            sources,
            has_images: structure.symmetry.conjugates(),
            conjugates: false,
            sums: None,
        }
    }

    pub(crate) fn taken(&self) -> usize {
        self.taken
    }

    /// The number of values that it gives.
    pub fn count(&self) -> usize {
        self.sums
            .as_ref()
            .map_or(self.sources.len(), |(rounds, places)| places.as_ref().map_or(rounds.count(), Storage::len))
    }

    /// The memory that it owns.
    pub fn bytes(&self) -> usize {
        self.sources.size()
            + self.sums.as_ref().map_or(0, |(rounds, places)| rounds.size() + places.as_ref().map_or(0, Storage::size))
    }

    /// For each new value, the position of the old one, or −1 for padding. There is none if repeats were added up.
    pub fn permutation(&self, cx: &Context) -> Result<Array> {
        if self.sums.is_some() {
            return Err(Error::Argument("the conversion added up repeats, so it is no permutation: keep them".into()));
        }
        cx.map(self.sources.dtype(), self.sources.len(), |f, slot| self.source(f, slot).0)
    }

    /// The position of a term's value, or −1, and whether it is conjugated.
    pub(crate) fn source<'f, 'a>(&'a self, f: &'f Formula<'a>, term: Expr<'f>) -> (Expr<'f>, Expr<'f>) {
        let source = f.input(&self.sources).at(term);
        (source.max(f.number(0) - source) - 1, (source.below(0) ^ self.conjugates) & !!source)
    }

    fn gather(&self, cx: &Context, values: View<'_>, into: ViewMut<'_>) -> Result<()> {
        cx.each(self.sources.len(), |f, slot| {
            let (source, conjugates) = self.source(f, slot);
            f.copy((values, source), (into, slot), Some(conjugates));
        })
    }

    /// Sets `into` to what the conversion would make of `values`.
    ///
    /// It is one pass that neither allocates nor waits, unless repeats are added up for a padded format, are conjugated,
    /// or number hundreds in one place.
    pub fn apply<'a>(&self, cx: &Context, values: impl Into<View<'a>>, into: impl Into<ViewMut<'a>>) -> Result<()> {
        let (values, mut into) = (leading_values(values.into(), self.taken)?, into.into());
        let dtype = values.dtype();
        if (into.dtype(), into.len()) != (dtype, self.count()) {
            return Err(Error::Shape(format!(
                "the conversion gives {} values of {dtype}, which cannot go to {into:?}",
                self.count()
            )));
        }
        let Some((rounds, places)) = &self.sums else { return self.gather(cx, values, into) };
        let mut terms = (self.has_images || self.conjugates && dtype.is_complex())
            .then(|| cx.allocate(dtype, self.sources.len()))
            .transpose()?;
        terms.iter_mut().try_for_each(|terms| self.gather(cx, values, terms.view_mut()))?;
        let order = terms.is_none().then(|| self.sources.view());
        let mut sums = places.as_ref().map(|_| cx.allocate(dtype, rounds.count())).transpose()?;
        rounds.add_up(
            cx,
            terms.as_ref().map_or(values, Array::view),
            order,
            sums.as_mut().map_or(into.reborrow(), Array::view_mut),
        )?;
        let Some((places, sums)) = places.as_ref().zip(sums) else { return Ok(()) };
        cx.each(places.len(), |f, slot| f.copy((&sums, f.input(places).at(slot) - 1), (into.reborrow(), slot), None))
    }
}
