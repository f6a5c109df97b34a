//! Sparse times sparse, and sums, in the steps that let the caller allocate the result.

use spargo::{
    Array, Number, Op, PatternRef, Storage, View, ViewMut,
    elementwise::{self, Elementwise},
    spgemm,
};

use crate::{Arrays, Cause, Data, Info, Result, Sparse, Work};

/// What is computed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Job {
    /// `α·op(A)·op(B)`, plus `β·D` if there is one.
    Product([(Op, Sparse); 2], Option<Sparse>),
    /// `α·op(A) + β·op(B)`
    Sum([(Op, Sparse); 2]),
    /// `β·D`
    Scaled(Sparse),
}

/// One step towards a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Finds the pattern anew, and writes the offsets if they are not null.
    Count,
    /// Finds the pattern anew and the values, and keeps both.
    Hold,
    /// Writes these arrays, and keeps the plan for new values.
    Write(Arrays),
    /// Writes these arrays, and drops the plan, which is as large as the result.
    Finish(Arrays),
}

enum Plan {
    Product(Box<spgemm::Plan<'static>>),
    Sum(Box<elementwise::Plan<'static>>),
}

pub(crate) struct Paired {
    job: Job,
    plan: Plan,
    held: Option<Array>,
}

impl Job {
    /// The sum of the terms that are there.
    pub fn of_terms(product: Option<[(Op, Sparse); 2]>, addend: Option<Sparse>) -> Result<Self> {
        match (product, addend) {
            (Some(factors), addend) => Ok(Self::Product(factors, addend)),
            (None, Some(addend)) => Ok(Self::Scaled(addend)),
            (None, None) => Cause::Pointer.fail("alpha and beta are both null"),
        }
    }

    /// The same job with `change` done to each operand.
    pub fn try_map(self, change: impl Fn(Sparse) -> Result<Sparse>) -> Result<Self> {
        let both =
            |[(a_op, a), (b_op, b)]: [(Op, Sparse); 2]| Ok::<_, crate::Fault>([(a_op, change(a)?), (b_op, change(b)?)]);
        Ok(match self {
            Self::Product(factors, addend) => Self::Product(both(factors)?, addend.map(&change).transpose()?),
            Self::Sum(terms) => Self::Sum(both(terms)?),
            Self::Scaled(addend) => Self::Scaled(change(addend)?),
        })
    }

    /// A plan serves values of any type.
    fn key(self) -> Result<Self> {
        self.try_map(|a| Ok(Sparse { values: Data::NONE, ..a.key() }))
    }
}

impl Plan {
    fn new(w: &Work, job: Job) -> Result<Self> {
        let pattern = |a: Sparse| Ok::<_, crate::Fault>(PatternRef::new(w, w.structure(a)?)?);
        let both = |[(a_op, a), (b_op, b)]: [(Op, Sparse); 2]| {
            let first = pattern(a)?;
            Ok::<_, crate::Fault>(((a_op, first), (b_op, if a.key() == b.key() { first } else { pattern(b)? })))
        };
        let sum = |terms| {
            let (a, b) = both(terms)?;
            Ok(Self::Sum(elementwise::Plan::new(w, Elementwise::Sum, a, b)?.into()))
        };
        match job {
            Job::Product(factors, addend) => {
                let (a, b) = both(factors)?;
                Ok(Self::Product(spgemm::Plan::new(w, a, b, addend.map(pattern).transpose()?)?.into()))
            }
            Job::Sum(terms) => sum(terms),
            Job::Scaled(addend) => sum([(Op::None, addend); 2]),
        }
    }

    fn pattern(&self) -> PatternRef<'_> {
        match self {
            Self::Product(plan) => plan.pattern(),
            Self::Sum(plan) => plan.pattern(),
        }
    }

    fn run(&self, w: &mut Work, job: Job, scalars: [Option<Data>; 2], (into, place): (ViewMut<'_>, Data)) -> Result {
        let [alpha, beta] = scalars.map(|scalar| scalar.map_or(Ok(Number::Int(0)), |scalar| w.number(scalar)));
        let (alpha, beta, [a, b, d]) = match job {
            Job::Product([(_, a), (_, b)], addend) => (alpha?, beta?, [a, b, addend.unwrap_or(b)]),
            Job::Sum([(_, a), (_, b)]) => (alpha?, beta?, [a, b, b]),
            Job::Scaled(addend) => (beta?, 0.into(), [addend; 3]),
        };
        // An operand whose values the result replaces is read from a copy.
        let replaced = [a, b, d].into_iter().find(|own| own.values == place && !into.is_empty());
        let copy = replaced.map(|own| Ok::<_, crate::Fault>(w.cast(w.values(own)?, place.dtype)?)).transpose()?;
        let values = |own: Sparse| -> Result<View<'_>> {
            copy.as_ref().filter(|_| own.values == place).map_or_else(|| w.values(own), |copy| Ok(copy.view()))
        };
        let (a, b, d) = (values(a)?, values(b)?, values(d)?);
        Ok(match self {
            Self::Product(plan) => {
                plan.run(w, alpha, a, b, matches!(job, Job::Product(_, Some(_))).then_some((beta, d)), into)
            }
            Self::Sum(plan) => plan.run(w, (alpha, a), (beta, b), into),
        }?)
    }
}

impl Work {
    /// Takes one step towards `c`, and returns the number of its entries. With no `info` the handle keeps the plan.
    pub fn pair(
        &mut self,
        stage: Stage,
        job: Job,
        scalars: [Option<Data>; 2],
        c: Sparse,
        info: Option<&Info>,
    ) -> Result<usize> {
        let key = job.key()?;
        let old = info.unwrap_or(&self.state.info).find(|kept| kept.paired.take());
        let mut paired = match old.filter(|old| old.job == key && !matches!(stage, Stage::Count | Stage::Hold)) {
            Some(old) => old,
            None => Paired { job: key, plan: Plan::new(self, job)?, held: None },
        };
        let (pattern, len) = (paired.plan.pattern().structure(), paired.plan.pattern().nnz());
        let count = len / c.block().area();
        let has_blocks = pattern.layout.format() == c.format
            || c.block().area() == 1 && pattern.layout.format() == spargo::Format::Csr;
        Cause::Unsupported.unless(
            has_blocks && matches!(c.format, spargo::Format::Csr | spargo::Format::Bsr(_)),
            "the result must be CSR, or BSR like the operands",
        )?;
        Cause::Size.unless(pattern.shape() == c.shape(), "the result has another shape than its descriptor")?;
        match stage {
            Stage::Count if c.major.address.is_null() => {}
            Stage::Count => self.deliver_pattern(pattern, Sparse { nnz: count, ..c }, Arrays::OFFSETS)?,
            Stage::Hold => {
                let mut held = self.allocate(c.values.dtype, len)?;
                paired.plan.run(self, job, scalars, (held.view_mut(), Data::NONE))?;
                paired.held = Some(held);
            }
            Stage::Write(arrays) | Stage::Finish(arrays) => {
                Cause::Size.unless(count <= c.nnz, "the result has more entries than its descriptor")?;
                if arrays.values {
                    let into = self.view_mut(c.values, len)?;
                    paired.plan.run(self, job, scalars, (into, c.values))?;
                }
                self.deliver_pattern(pattern, c, arrays)?;
            }
        }
        if !matches!(stage, Stage::Finish(_)) {
            info.unwrap_or(&self.state.info).open().get().paired = Some(paired);
        }
        Ok(count)
    }

    /// Writes what [`Stage::Hold`] has kept, and drops it.
    pub fn deliver_held(&self, c: Sparse, info: &Info) -> Result {
        let Some(Paired { plan, held: Some(values), .. }) = info.find(|kept| kept.paired.take()) else {
            return Cause::Value.fail("no product has been computed since the last copy");
        };
        self.deliver_pattern(plan.pattern().structure(), c, Arrays::ALL)?;
        self.write_array(&values, c.values)
    }

    /// The first step of a typed routine, which writes the offsets and the count of entries.
    pub fn count_pair(&mut self, job: Job, c: Sparse, info: Option<&Info>, count: Data) -> Result {
        c.major.holding(c.rows)?;
        let entries = self.pair(Stage::Count, job, [None; 2], c, info)?;
        self.put(count, entries)
    }

    /// The last step of a typed routine, whose result has its offsets already.
    pub fn finish_pair(&mut self, job: Job, scalars: [Option<Data>; 2], c: Sparse, info: Option<&Info>) -> Result {
        c.major.holding(c.rows)?;
        self.pair(Stage::Finish(Arrays::ENTRIES), job, scalars, c, info).map(drop)
    }
}
