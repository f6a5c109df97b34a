//! Incomplete factorisations, in the caller's own array.

use spargo::{
    Array, Number, PatternRef, Storage,
    factor::{Boost, Factorisation, Plan},
};

use crate::{Cause, Data, Info, Result, Sparse, Work, solve::report_pivot};

pub(crate) struct Factors {
    a: Sparse,
    kind: Factorisation,
    plan: Plan<'static>,
    /// See [`Plan::places`].
    places: Option<Array>,
    /// The last factors, whose pivots a query reads. Until there are any they are ones, so it finds only what is missing.
    values: Array,
}

impl Factors {
    fn new(w: &Work, kind: Factorisation, a: Sparse) -> Result<Self> {
        let plan = Plan::new(w, kind, PatternRef::new(w, w.structure(a)?)?)?;
        let values = w.repeated(1.into(), a.values.dtype, plan.pattern().nnz())?;
        Ok(Self { a: a.key(), kind, places: plan.places(w)?, plan, values })
    }

    fn deliver(&self, w: &Work, into: Data) -> Result {
        let Some(places) = &self.places else { return w.write_array(&self.values, into) };
        let into = w.view_mut(into, self.a.lengths()[2])?;
        Ok(w.each(places.len(), |f, entry| f.copy((&self.values, entry), (into, f.input(places).at(entry)), None))?)
    }
}

impl Work {
    /// Validates and studies the pattern. This waits.
    pub fn analyse_factors(&self, kind: Factorisation, a: Sparse, info: &Info) -> Result {
        info.forget_factors()?;
        info.open().get().factors = Some(Factors::new(self, kind, a.checked()?)?);
        Ok(())
    }

    /// Replaces the values by their factors. It analyses first if `info` has nothing for this pattern.
    pub fn factorise(&mut self, kind: Factorisation, a: Sparse, info: &Info) -> Result {
        let boost = info.inputs().boost.filter(|_| kind == Factorisation::Lu).map(|(tolerance, value)| {
            self.number(tolerance)
                .and_then(|tolerance| Ok(Boost { tolerance: tolerance.complex().re, value: self.number(value)? }))
        });
        let (values, boost, mut opened) = (self.values(a)?, boost.transpose()?, info.open());
        let old = opened.get().factors.take().filter(|old| (old.a, old.kind) == (a.key(), kind));
        let factors = opened.get().factors.insert(old.map_or_else(|| Factors::new(self, kind, a), Ok)?);
        factors.plan.run(self, values, boost, factors.values.view_mut())?;
        factors.deliver(self, a.values)
    }

    /// Reports the first bad pivot of the last factorisation, or after an analysis the first that is missing. This waits.
    pub fn factor_pivot(&self, info: &Info, position: Data) -> Result {
        let checked =
            info.find(|kept| kept.factors.as_ref().map(|own| (own.a, own.plan.check(self, own.values.view()))));
        report_pivot(self, checked, position)
    }

    /// Writes the first row whose pivot is no greater than the tolerance in `info`, or else −1. This waits.
    pub fn singular_pivot(&self, info: &Info, position: Data) -> Result {
        let (tolerance, mut opened) = (info.inputs().tolerance, info.open());
        let Some(Factors { a, plan, values, .. }) = &opened.get().factors else { return self.put(position, -1) };
        let pivots = self.into_host(plan.pattern().with_values(values)?.diagonal(self, 0)?)?;
        let row = pivots.view().iter().position(|pivot| pivot.complex().norm() <= tolerance);
        self.put(position, row.map_or(-1, |row| (row + a.descr.base as usize) as i64))
    }

    /// Sets `into` to ILU(0) by sweeps, until the change is within `tolerance` or there have been `most`. Returns their number.
    pub fn factorise_by_sweeps(&mut self, a: Sparse, into: Data, tolerance: Number, most: usize) -> Result<usize> {
        let (mut factors, values) = (Factors::new(self, Factorisation::Lu, a)?, self.values(a)?);
        self.state.history =
            factors.plan.iterate(self, values, None, (tolerance.complex().re, most), factors.values.view_mut())?;
        factors.deliver(self, into).map(|()| self.state.history.len())
    }

    /// Fails if the pattern is invalid, or lacks an entry of the diagonal. This waits.
    pub fn check_diagonal(&self, a: Sparse) -> Result {
        let factors =
            Factors::new(self, Factorisation::Lu, Sparse { values: a.values.address.of(spargo::Dtype::F32), ..a })?;
        Ok(factors.plan.check(self, factors.values.view())?)
    }

    /// Writes each change in the last [`Work::factorise_by_sweeps`] twice, to the host. Returns the number of sweeps.
    pub fn sweep_history(&self, into: Data) -> Result<usize> {
        let history = &self.state.history;
        Cause::Value.unless(!history.is_empty(), "there has been no sweep")?;
        into.write((0..2 * history.len()).map(|place| history[place / 2].into())).map(|()| history.len())
    }
}
