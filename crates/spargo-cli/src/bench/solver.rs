//! Direct solves and factorisations, set up so that Spargo and its peer get the same arrays and the same check.

use anyhow::{Result, ensure};
use spargo::{
    Array, Context, Csr, Dtype, Format, HostSlice, HostVec, Matrix, MatrixRef, Number, Op, Order, Parts, Storage,
    Triangle,
    banded::{self, Pivoting},
    c64, elementwise,
    factor::{Factorisation, Plan},
    reference,
    spmm::Dense,
    triangular::{Sides, Solver},
};
use spargo_check::spmv::random_array;

use super::{
    clock::{self, Timing},
    peer::{self, Peer},
    report::{Details, Record},
};

/// What is timed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    /// A lower solve with this many right-hand sides, which are row-major.
    Solve(usize),
    /// The analysis for one.
    Analysis,
    Factor(Factorisation),
    Tridiagonal,
}

pub const TASKS: [(&str, Task); 5] = [
    ("spsv", Task::Solve(1)),
    ("spsv_analysis", Task::Analysis),
    ("spsm", Task::Solve(16)),
    ("ilu0", Task::Factor(Factorisation::Lu)),
    ("ic0", Task::Factor(Factorisation::Cholesky)),
];

/// The entries of a factorisation that are checked, besides the last.
const SAMPLES: usize = 5000;

pub struct Problem {
    pub task: Task,
    pub order: usize,
    /// The matrix, unless it is tridiagonal. Solves and IC(0) get its lower triangle.
    pub a: Option<Matrix>,
    /// The right-hand sides, and for a tridiagonal system then its diagonals. For a factorisation, the values.
    pub input: Array,
    /// It has room for a copy of the input.
    pub output: Array,
}

/// `a` plus a real diagonal that outweighs its row and its column.
fn dominant(cx: &Context, a: Csr<HostSlice<'_>>) -> Result<Matrix> {
    let (order, mut sizes) = (a.pattern.rows, vec![1.0; a.pattern.rows]);
    let mut diagonal = vec![c64::ZERO; order];
    reference::visit_entries(a.into(), |(row, col, value)| {
        [row, col].into_iter().for_each(|own| sizes[own] += value.complex().norm());
        diagonal[row] += if row == col { value.complex() } else { c64::ZERO };
    });
    let values =
        HostVec::collect(a.values.dtype(), sizes.iter().zip(diagonal).map(|(size, own)| Number::Float(size - own)))?;
    let places = HostVec::collect(a.pattern.indices.dtype(), (0..order).map(|own| Number::Int(own as i64)))?;
    let (a, added) = (
        Matrix::upload(cx, a)?,
        Matrix::upload(cx, Parts::coo((order, order), places.view(), places.view(), values.view()))?,
    );
    Ok(elementwise::sum(cx, 1, (Op::None, a.view()), 1, (Op::None, added.view()))?.view().convert(cx, Format::Csr)?)
}

impl Problem {
    pub fn new(cx: &Context, task: Task, a: Csr<HostSlice<'_>>) -> Result<Self> {
        let (order, dtype, mut a) = (a.pattern.rows, a.values.dtype(), dominant(cx, a)?);
        if task != Task::Factor(Factorisation::Lu) {
            a = a.view().triangle(cx, Triangle::Lower, 0)?;
        }
        let input = match task {
            Task::Factor(_) => cx.cast(a.view().parts().values, dtype)?,
            Task::Solve(width) => {
                cx.upload(random_array(&mut fastrand::Rng::with_seed(1), dtype, order * width)?.view())?
            }
            _ => cx.zeros(dtype, order)?,
        };
        Ok(Self { task, order, a: Some(a), output: clock::poison(cx, dtype, input.len())?, input })
    }

    /// Its coefficients are random, so it needs pivoting.
    pub fn tridiagonal(cx: &Context, dtype: Dtype, order: usize) -> Result<Self> {
        let mut input = random_array(&mut fastrand::Rng::with_seed(1), dtype, 4 * order)?;
        // Peers need zeros outside the matrix.
        [order, 4 * order - 1].into_iter().for_each(|outside| input.view_mut().set(outside, 0.into()));
        Ok(Self {
            task: Task::Tridiagonal,
            order,
            a: None,
            input: cx.upload(input.view())?,
            output: clock::poison(cx, dtype, 4 * order)?,
        })
    }

    pub fn csr(&self) -> Csr<spargo::View<'_>> {
        self.a.as_ref().and_then(|a| a.view().parts().into_csr()).expect("only a tridiagonal system has none")
    }

    /// The largest error in the output, as a share of the size of its terms.
    fn verify(&self, cx: &Context) -> Result<f64> {
        let (input, output, order) = (cx.download(&self.input)?, cx.download(&self.output)?, self.order);
        let [b, x] = [&input, &output].map(|array| |position: usize| array.view().get(position).complex());
        let a = self.a.as_ref().map(|a| a.download(cx)).transpose()?;
        let errors: Vec<f64> = match (self.task, a) {
            (Task::Solve(width), Some(a)) => {
                let rests =
                    |col| reference::residuals(a.view(), |row| x(row * width + col), |row| b(row * width + col));
                (0..width).step_by(5).flat_map(rests).map(|(rest, size)| rest / size.max(1e-30)).collect()
            }
            (Task::Factor(kind), Some(a)) => {
                let factors = Csr { values: output.view(), ..a.view().into_csr().expect("it was converted") };
                let place = |entry| (factors.pattern.row_of(entry), factors.pattern.indices.position(entry));
                let entries = (0..input.len()).rev().step_by(input.len() / SAMPLES + 1);
                entries.map(|entry| reference::factor_error(kind, factors, place(entry), b(entry))).collect()
            }
            _ => {
                let size = (0..order).map(|row| x(row).norm()).fold(0.0, f64::max);
                let term = |row: usize, own: usize| b((own + 1) * order + row) * x((row + own).clamp(1, order) - 1);
                (0..order).map(|row| (b(row) - term(row, 0) - term(row, 1) - term(row, 2)).norm() / size).collect()
            }
        };
        let limit = if input.dtype().real() == Dtype::F32 { 1e-3 } else { 1e-11 };
        errors.into_iter().try_fold(0.0, |worst: f64, error| {
            ensure!(error <= limit, "the result is off by {error} of its terms");
            Ok(worst.max(error))
        })
    }

    /// Times `call`, which gets the input and the output, and checks the result. Returns the largest error too.
    ///
    /// One that works in place gets the first `restored` elements of the input afresh, and the time of that is taken off.
    pub fn time(
        &mut self,
        cx: &mut Context,
        restored: usize,
        mut call: impl FnMut(&mut Context, &Array, &mut Array) -> Result<()>,
    ) -> Result<(Timing, f64)> {
        let Self { input, output, task, .. } = self;
        cx.copy(&clock::poison(cx, output.dtype(), output.len())?, &mut *output)?;
        let mut time = |cx: &mut Context, calls: bool| {
            let both = |cx: &mut Context| {
                if restored > 0 {
                    cx.copy(input.view().slice(0..restored)?, output.view_mut().split_at(restored)?.0)?;
                }
                if calls { call(cx, input, output) } else { Ok(()) }
            };
            // A peer's factorisation need not allow capture.
            if let Task::Factor(_) = task { clock::wall(cx, both) } else { clock::time(cx, both) }
        };
        let (copying, timing) = (if restored > 0 { time(cx, false)?.time_us } else { 0.0 }, time(cx, true)?);
        Ok((Timing { time_us: timing.time_us - copying, ..timing }, self.verify(cx)?))
    }

    /// The timing, the largest error, and the time of the plan.
    fn time_spargo(&mut self, cx: &mut Context) -> Result<((Timing, f64), f64)> {
        let (order, matrix) = (self.order, self.a.as_ref().map(|a| a.view().convert(cx, Format::Csr)).transpose()?);
        let analyse = |cx: &mut Context, a: MatrixRef<'_>| {
            clock::wall(cx, |cx| Ok(Solver::new(cx, Triangle::Lower, a).map(drop)?))
        };
        match (self.task, matrix.as_ref().map(Matrix::view)) {
            (Task::Analysis, Some(a)) => Ok(((analyse(cx, a)?, 0.0), 0.0)),
            (Task::Solve(width), Some(a)) => {
                let (plan, solver, shape) = (
                    analyse(cx, a)?,
                    Solver::new(cx, Triangle::Lower, a)?,
                    Dense::<()>::new((order, width), Order::RowMajor, ()),
                );
                let solve = |cx: &mut Context, b: &Array, x: &mut Array| {
                    Ok(solver.solve(cx, Sides::new(shape.with(b.view()), shape.with(x.view_mut())))?)
                };
                Ok((self.time(cx, 0, solve)?, plan.time_us))
            }
            (Task::Factor(kind), Some(a)) => {
                let (plan, plan_us) = clock::time_plan(cx, |cx| Ok(Plan::new(cx, kind, a.pattern(cx)?)?))?;
                Ok((
                    self.time(cx, 0, |cx, values, into| Ok(plan.run(cx, values.view(), None, into.view_mut())?))?,
                    plan_us,
                ))
            }
            _ => {
                let (mut singular, shape) =
                    (cx.zeros(Dtype::I32, 1)?, Dense::<()>::new((order, 1), Order::RowMajor, ()));
                let solve = |cx: &mut Context, input: &Array, x: &mut Array| {
                    let diagonals = [1, 2, 3].map(|own| Dense { first: own * order, ..shape.with(input.view()) });
                    Ok(banded::queue(cx, &diagonals, Pivoting::Partial, shape.with(x.view_mut()), singular.view_mut())?)
                };
                Ok((self.time(cx, order, solve)?, 0.0))
            }
        }
    }

    pub fn measure(mut self, cx: &mut Context, peer: Option<&dyn Peer>, blank: &Record) -> Result<Record> {
        let (((timing, error), plan_us), csr_bytes) =
            (self.time_spargo(cx)?, self.a.as_ref().map_or(0, |a| super::case::stored_bytes(a.view())));
        let (mode, bytes) = match self.task {
            Task::Solve(_) => ("packed", csr_bytes + 2 * self.input.size()),
            Task::Factor(_) => ("analysed", csr_bytes + self.input.size()),
            Task::Analysis | Task::Tridiagonal => ("one-shot", csr_bytes + self.input.size()),
        };
        let bandwidth_share = bytes as f64 / (timing.time_us * 1e-6) / blank.details.copy_bandwidth;
        let nnz = self.a.as_ref().map_or(3 * self.order, Matrix::nnz);
        let details = Details { nnz, csr_bytes, host_us: timing.host_us, bandwidth_share, ..blank.details.clone() };
        let mut record =
            Record { mode: mode.into(), time_us: timing.time_us, plan_us, error, details, ..blank.clone() };
        record.set_peer(peer.and_then(|peer| peer::best(&peer.solver_attempts(cx, &mut self), usize::MAX)));
        Ok(record)
    }
}
