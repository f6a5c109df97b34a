//! MKL's triangular solves, its ILU(0), and LAPACK's tridiagonal solve. It has no IC(0).

use std::ffi::{c_int, c_void};

use anyhow::Result;
use spargo::{Context, Dtype, Scalar, Storage, factor::Factorisation};

use super::{Descriptor, EXPECTED_CALLS, Handle, Mkl, NON_TRANSPOSE, ROW_MAJOR, letter, named};
use crate::bench::{
    clock::{self, Timing},
    peer::{Attempt, call, check, pointer},
    solver::{Problem, Task},
};

/// A lower triangle with its diagonal stored.
const LOWER: Descriptor = Descriptor([23, 40, 50]);

impl Mkl {
    pub(super) fn solvers<T: Scalar>(&self, cx: &mut Context, problem: &mut Problem) -> Vec<Attempt> {
        let (name, timing) = match problem.task {
            Task::Solve(width) => {
                return self.both_ways(|optimises| self.time_solve::<T>(cx, problem, width as c_int, optimises));
            }
            Task::Analysis => {
                // SAFETY: the handle is live.
                let analyse = |(matrix, _owner)| unsafe { self.analyse(matrix, 1) };
                ("optimising", clock::wall(cx, |_| self.matrix(problem.csr()).and_then(analyse)))
            }
            Task::Factor(Factorisation::Lu) if T::DTYPE == Dtype::F64 => ("dcsrilu0", self.time_lu(cx, problem)),
            Task::Factor(_) => return Vec::new(),
            Task::Tridiagonal => ("gtsv", self.time_tridiagonal::<T>(cx, problem)),
        };
        self.rest();
        vec![Attempt::new(name, 0, timing)]
    }

    /// # Safety
    /// The handle must be live.
    unsafe fn analyse(&self, matrix: Handle, width: c_int) -> Result<()> {
        // SAFETY: the signatures are the header's, and as the caller promises.
        unsafe {
            if width == 1 {
                call!(self.library, "mkl_sparse_set_sv_hint", matrix, NON_TRANSPOSE, LOWER, EXPECTED_CALLS)
            } else {
                call!(
                    self.library,
                    "mkl_sparse_set_sm_hint",
                    matrix,
                    NON_TRANSPOSE,
                    LOWER,
                    ROW_MAJOR,
                    width,
                    EXPECTED_CALLS
                )
            }?;
            self.optimise(matrix)
        }
    }

    fn time_solve<T: Scalar>(
        &self,
        cx: &mut Context,
        problem: &mut Problem,
        width: c_int,
        optimises: bool,
    ) -> Result<Timing> {
        let ((matrix, _matrix), one) = (self.matrix(problem.csr())?, 1.cast::<T>());
        let (b, x) = (pointer(&problem.input)?, pointer(&problem.output)?);
        // SAFETY: the signatures are the header's, and the problem's arrays outlive the handle.
        unsafe {
            let single = self
                .library
                .get::<unsafe extern "C" fn(_, _, _, _, _, _) -> c_int>(named(T::DTYPE, "trsv")?.as_str())?;
            let several = self.library.get::<unsafe extern "C" fn(_, _, _, _, _, _, _, _, _, _) -> c_int>(
                named(T::DTYPE, "trsm")?.as_str(),
            )?;
            if optimises {
                self.analyse(matrix, width)?;
            }
            let solve = || match width {
                1 => single(NON_TRANSPOSE, one, matrix, LOWER, b, x),
                _ => several(NON_TRANSPOSE, one, matrix, LOWER, ROW_MAJOR, b, width, width, x, width),
            };
            Ok(problem.time(cx, 0, |_, _, _| check("the solve", solve()))?.0)
        }
    }

    fn time_lu(&self, cx: &mut Context, problem: &mut Problem) -> Result<Timing> {
        let pattern = problem.csr().pattern;
        let [offsets, indices] = [pattern.offsets, pattern.indices].map(|array| {
            cx.to_vec::<c_int>(array).map(|array| array.into_iter().map(|own| own + 1).collect::<Vec<_>>())
        });
        // With zeros for its settings it prints nothing, and stops at a zero pivot.
        let (offsets, indices, order, settings, limits) =
            (offsets?, indices?, c_int::try_from(problem.order)?, [0 as c_int; 128], [0f64; 128]);
        let (values, into) = (pointer(&problem.input)?, pointer(&problem.output)?);
        // SAFETY: the signature is that of `mkl_rci.h`, and the arrays are as long as the matrix, in base one, needs.
        unsafe {
            let factorise =
                self.library.get::<unsafe extern "C" fn(*const c_int, _, _, _, _, _, _, *mut c_int)>("dcsrilu0")?;
            let call = |_: &mut Context, _: &_, _: &mut _| {
                let mut status = 0;
                factorise(
                    &order,
                    values,
                    offsets.as_ptr(),
                    indices.as_ptr(),
                    into,
                    settings.as_ptr(),
                    limits.as_ptr(),
                    &mut status,
                );
                check("dcsrilu0", status)
            };
            Ok(problem.time(cx, 0, call)?.0)
        }
    }

    fn time_tridiagonal<T: Scalar>(&self, cx: &mut Context, problem: &mut Problem) -> Result<Timing> {
        let (order, start, name) = (
            c_int::try_from(problem.order)?,
            pointer(&problem.output)?.cast::<T>(),
            format!("{}gtsv", letter(T::DTYPE)?),
        );
        let [x, lower, middle, upper] = [0, problem.order + 1, 2 * problem.order, 3 * problem.order]
            .map(|first| start.wrapping_add(first).cast::<c_void>());
        // SAFETY: the signature is that of `mkl_lapack.h`, and it overwrites only the output's copy of the system.
        unsafe {
            let solve =
                self.library
                    .get::<unsafe extern "C" fn(*const c_int, *const c_int, _, _, _, _, *const c_int, *mut c_int)>(
                        name.as_str(),
                    )?;
            let call = |_: &mut Context, _: &_, _: &mut _| {
                let mut status = 0;
                solve(&order, &1, lower, middle, upper, x, &order, &mut status);
                check(&name, status)
            };
            Ok(problem.time(cx, problem.input.len(), call)?.0)
        }
    }
}
