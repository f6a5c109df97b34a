//! ILU(0) and IC(0) of a square matrix of any format.
//!
//! The factors lie on the sorted pattern of the matrix, or for IC(0) on its lower triangle. Every element of a stored block
//! is an entry, so blocks factorise as they would whole.
//!
//! ```
//! use spargo::{Context, Device, Matrix, Parts, factor::{self, Factorisation}};
//!
//! let mut cx = Context::new(&Device::cpu()?)?;
//! let a = Matrix::upload(&cx, Parts::csr((2, 2), &[0, 2, 4][..], &[0, 1, 0, 1][..], &[4.0, 2.0, 2.0, 10.0][..]))?;
//! let l = factor::incomplete(&mut cx, Factorisation::Cholesky, a.view(), None)?;
//! assert_eq!(cx.to_vec::<f64>(l.view().parts().values)?, [2.0, 1.0, 3.0]);
//! # Ok::<(), spargo::Error>(())
//! ```

pub use spargo_core::solve::{Boost, Factorisation};
use spargo_core::{
    Base, Block, Csr, Dtype, Error, Format, Layout, Op, Pattern, Result, Sortedness, Storage, Structure, Triangle,
    solve::Pass,
    step::{FREE, Step, Term},
};
use spargo_gpu::{
    Gpu,
    factor::{Lines, Schedule},
};

use crate::{
    Array, Context, Matrix, MatrixRef, PatternRef, Target, View, ViewMut,
    array::Place,
    borrowed::leading_values,
    context::Backend,
    convert::Held,
    krylov::Space,
    pair::{Outcome, Side, check_run},
    triangular::{check_field, order_of},
};

fn canonical(rows: Pattern<View<'_>>) -> PatternRef<'_> {
    let layout = Layout::Csr { offsets: rows.offsets, indices: rows.indices };
    PatternRef { structure: Structure::new((rows.rows, rows.cols), layout), sortedness: Sortedness::Canonical }
}

/// The CSR matrix that `make` gives for one whose values are the numbers of the entries of `rows`.
fn traced(
    cx: &Context,
    rows: Pattern<View<'_>>,
    make: impl FnOnce(MatrixRef<'_>) -> Result<Matrix>,
) -> Result<Csr<Array>> {
    let numbers = cx.sequence(rows.offsets.dtype(), rows.indices.len())?;
    Ok(make(canonical(rows).with_values(&numbers)?)?.into_parts().into_csr().expect("it keeps the format"))
}

/// A schedule, and for LU the transpose with the place of each entry.
type OnGpu = (Schedule, Option<Csr<Array>>);

/// The pattern of the factors and the order of their entries, for any values on one pattern.
pub struct Plan<'a> {
    kind: Factorisation,
    side: Side<'a>,
    base: Base,
    /// The lower triangle and the place of each of its entries, if that is what is factorised and not all there is.
    lower: Option<Csr<Array>>,
    middles: Array,
    /// There is none with no entries.
    schedule: Option<Place<spargo_cpu::factor::Schedule, OnGpu>>,
}

fn lines_on<'a>(
    gpu: &Gpu,
    rows: Pattern<View<'a>>,
    middles: View<'a>,
    columns: Option<&'a Csr<Array>>,
) -> Result<Lines<'a>> {
    let columns = columns.map(|columns| columns.try_map(|array| array.view().0.on_gpu(gpu))).transpose()?;
    let (rows, middles) = (rows.try_map(|array| array.0.on_gpu(gpu))?, middles.0.on_gpu(gpu)?);
    Ok(Lines { rows, middles, columns: columns.map(|columns| (columns.pattern, columns.values)) })
}

impl<'a> Plan<'a> {
    /// This waits.
    pub fn new(cx: &Context, kind: Factorisation, pattern: PatternRef<'a>) -> Result<Self> {
        let (order, side) = (order_of(pattern)?, Side::new(cx, (Op::None, pattern), Block::SCALAR)?);
        let all = side.rows.map(Held::view);
        let lower = (kind == Factorisation::Cholesky)
            .then(|| traced(cx, all, |a| a.triangle(cx, Triangle::Lower, 0)))
            .transpose()?;
        let lower = lower.filter(|lower| lower.values.len() < all.indices.len());
        let rows = lower.as_ref().map_or(all, |lower| lower.pattern.map(Array::view));
        let middles = cx.map(rows.offsets.dtype(), order, |f, row| {
            let (start, len) = f.input(rows.offsets).run(row);
            f.input(rows.indices).search(start, start + len, row)
        })?;
        let schedule = match &cx.0 {
            _ if rows.indices.is_empty() => None,
            Backend::Cpu(cpu) => {
                Some(Place::Host(spargo_cpu::factor::Schedule::new(cpu, rows.try_map(|array| array.0.on_host())?)?))
            }
            Backend::Gpu(stream, _) => {
                let transpose = |a: MatrixRef<'_>| a.convert(cx, Target { op: Op::Transpose, ..Format::Csr.into() });
                let columns = (kind == Factorisation::Lu).then(|| traced(cx, rows, transpose)).transpose()?;
                let lines = lines_on(stream.gpu(), rows, middles.view(), columns.as_ref())?;
                // SAFETY: a side is valid and canonical, in base zero, and this one is square and has entries.
                let schedule = unsafe { Schedule::new(stream, lines) }?;
                Some(Place::Gpu(stream.gpu(), (schedule, columns)))
            }
        };
        Ok(Self { kind, side, base: pattern.structure.base, lower, middles, schedule })
    }

    fn rows(&self) -> Pattern<View<'_>> {
        self.lower.as_ref().map_or(self.side.rows.map(Held::view), |lower| lower.pattern.map(Array::view))
    }

    /// That of the factors: CSR in base zero.
    pub fn pattern(&self) -> PatternRef<'_> {
        canonical(self.rows())
    }

    /// Where each entry of the factors lies among the matrix's own values, unless that is in the same place.
    ///
    /// A matrix with repeats has no such places.
    pub fn places(&self, cx: &Context) -> Result<Option<Array>> {
        match (self.side.permutation(cx)?, self.lower.as_ref().map(|lower| lower.values.view())) {
            (Some(sorted), Some(lower)) => {
                cx.gather(sorted.view(), lower.len(), |f, entry| f.input(lower).at(entry)).map(Some)
            }
            (None, Some(lower)) => cx.duplicate(lower).map(Some),
            (sorted, None) => Ok(sorted),
        }
    }

    /// Checks the arguments, and calls `work` with the values on the factors' pattern, in their type.
    fn stage(
        &self,
        cx: &mut Context,
        (values, boost): (View<'_>, Option<Boost>),
        into: ViewMut<'_>,
        work: impl FnOnce(&mut Context, View<'_>, ViewMut<'_>) -> Result<()>,
    ) -> Result<()> {
        let (dtype, len) = (into.dtype(), self.rows().indices.len());
        check_field("the factors", dtype)?;
        check_run(cx, &[("the matrix", values)], (1.into(), 0.into()), &into, len)?;
        if let Some(Boost { tolerance, value }) =
            boost.filter(|boost| boost.tolerance.is_nan() || !boost.value.suits(dtype))
        {
            return Err(Error::Argument(format!("pivots of {dtype} up to {tolerance} cannot be replaced by {value}")));
        }
        self.side.stage(cx, values, dtype, |cx, values| {
            let Some(lower) = &self.lower else { return work(cx, values, into) };
            cx.with_scratch([(dtype, len)], |cx, [mut gathered]| {
                cx.each(len, |f, entry| {
                    f.copy((values, f.input(&lower.values).at(entry)), (gathered.reborrow(), entry), None)
                })?;
                work(cx, gathered.view(), into)
            })
        })
    }

    fn pass(&self, cx: &mut Context, pass: Pass<View<'_>, ViewMut<'_>>) -> Result<()> {
        let (rows, middles) = (self.rows(), self.middles.view());
        let Some(schedule) = self.schedule.as_ref().map(Place::as_ref) else { return Ok(()) };
        match &mut cx.0 {
            Backend::Cpu(cpu) => {
                let lines = (rows.try_map(|array| array.0.on_host())?, middles.0.on_host()?);
                let pass = pass.try_map(|array| array.0.on_host(), |array| array.0.on_host())?;
                // SAFETY: the lines are the schedule's own, and `stage` checked the arrays.
                unsafe { schedule.on_host()?.run(cpu, self.kind, lines, pass) }
            }
            Backend::Gpu(stream, workspace) => {
                let gpu = stream.gpu();
                let (schedule, columns) = schedule.on_gpu(gpu)?;
                let lines = lines_on(gpu, rows, middles, columns.as_ref())?;
                let pass = pass.try_map(|array| array.0.on_gpu(gpu), |array| array.0.on_gpu(gpu))?;
                // SAFETY: the lines are the schedule's own, `stage` checked the arrays, and the output is borrowed mutably.
                unsafe { schedule.run(stream, workspace, lines, pass) }
            }
        }
    }

    /// Sets `into` to the factors for these values, which are in the order of the matrix's own entries. Its type sets the
    /// arithmetic. On a GPU that is only queued. A bad pivot becomes zero, which [`Plan::check`] finds.
    pub fn run(&self, cx: &mut Context, values: View<'_>, boost: Option<Boost>, into: ViewMut<'_>) -> Result<()> {
        self.stage(cx, (values, boost), into, |cx, a, into| self.pass(cx, Pass { a, old: None, boost, into }))
    }

    /// As [`Plan::run`] by sweeps, each of which finds all entries at once from the last sweep's. This waits.
    ///
    /// Returns the change that each made, as a share of the factors' norm. It stops at `tolerance` or after `most`.
    pub fn iterate(
        &self,
        cx: &mut Context,
        values: View<'_>,
        boost: Option<Boost>,
        (tolerance, most): (f64, usize),
        into: ViewMut<'_>,
    ) -> Result<Vec<f64>> {
        let mut changes = Vec::new();
        self.stage(cx, (values, boost), into, |cx, a, into| {
            let (mut space, [mut old, mut new]) = (Space::new(cx, a.dtype(), a.len(), 2, 2)?, [0, 1]);
            while changes.len() < most && changes.last().is_none_or(|change| !(..=tolerance).contains(change)) {
                let (from, into) = space.pair(old, new)?;
                self.pass(cx, Pass { a, old: Some(from), boost, into })?;
                let updates = &[(old, &[Term::of(new), Term::of(old).times(-1)][..])];
                space.step(
                    cx,
                    Step { updates, products: &[(FREE, old, old), (FREE + 1, new, new)], ..Step::default() },
                )?;
                let squares = space.read(cx, FREE..FREE + 2)?;
                changes.push(if squares[0].re == 0.0 { 0.0 } else { (squares[0].re / squares[1].re).sqrt() });
                (old, new) = (new, old);
            }
            cx.copy(space.vector(old)?, into)
        })?;
        Ok(changes)
    }

    /// Fails if a pivot of these factors is bad or missing, and names the lowest such row. This waits.
    pub fn check(&self, cx: &Context, factors: View<'_>) -> Result<()> {
        let rows = self.rows();
        let factors = leading_values(factors, rows.indices.len())?;
        let bad = cx.first(rows.rows, |f, row| {
            let middle = f.input(&self.middles).at(row);
            !(middle.below(f.input(rows.offsets).at(row + 1))
                & f.input(rows.indices).at(middle).equals(row)
                & f.is_nonzero(factors, middle))
        })?;
        match (bad.map(|row| row + self.base as usize), self.kind) {
            (None, _) => Ok(()),
            (Some(row), Factorisation::Lu) => Err(Error::ZeroPivot { row }),
            (Some(row), Factorisation::Cholesky) => Err(Error::NotPositive { row }),
        }
    }
}

/// The factors of `a` in its base, as BSR if it is that and otherwise as CSR. A bad pivot is an error. This waits.
pub fn incomplete(cx: &mut Context, kind: Factorisation, a: MatrixRef<'_>, boost: Option<Boost>) -> Result<Matrix> {
    let plan = Plan::new(cx, kind, a.pattern(cx)?)?;
    let (rows, dtype) = (plan.rows(), a.dtype().common(Dtype::F32));
    let mut values = cx.allocate(dtype, rows.indices.len())?;
    plan.run(cx, a.values, boost, values.view_mut())?;
    plan.check(cx, values.view())?;
    let outcome = Outcome { rows: rows.try_map(|array| cx.duplicate(*array))?, block: Block::SCALAR, shape: a.shape() };
    let factors = outcome.into_matrix(cx, values, dtype, plan.base)?;
    if let Format::Bsr(_) = a.format() { factors.view().convert(cx, a.format()) } else { Ok(factors) }
}
