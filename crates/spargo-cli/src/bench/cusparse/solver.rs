//! cuSPARSE's triangular and tridiagonal solves, and its incomplete factorisations.

use std::{ffi::c_int, ptr};

use anyhow::Result;
use spargo::{Context, Dtype, Order, Storage, factor::Factorisation, spmm::Dense};

use super::{Cusparse, Handle, Scalars, data_type, named};
use crate::bench::{
    clock::{self, Timing},
    peer::{Attempt, call, pointer},
    solver::{Problem, Task},
};

/// The attributes that say which triangle and which diagonal. With zero for each, those are the lower and the stored one.
const ATTRIBUTES: [c_int; 2] = [0, 1];
/// No op, and the default algorithm.
const PLAIN: c_int = 0;

impl Cusparse {
    pub(super) fn solvers(&self, cx: &mut Context, problem: &mut Problem) -> Vec<Attempt> {
        match problem.task {
            Task::Solve(width) => vec![Attempt::new("default", 0, self.time_solve(cx, problem, width))],
            Task::Analysis => vec![Attempt::new("default", 0, self.time_solve(cx, problem, 1))],
            Task::Factor(kind) => [("no levels", 0), ("levels", 1)]
                .map(|(name, policy)| Attempt::new(name, 0, self.time_factors(cx, problem, kind, policy)))
                .to_vec(),
            Task::Tridiagonal => vec![Attempt::new("gtsv2", 0, self.time_tridiagonal(cx, problem))],
        }
    }

    fn time_solve(&self, cx: &mut Context, problem: &mut Problem, width: usize) -> Result<Timing> {
        let (a, dtype) = (self.csr(problem.csr().pattern, problem.csr().values)?, problem.input.dtype());
        let (_a, scalars, shape) = (
            self.owning("cusparseDestroySpMat", a),
            Scalars::new(dtype)?,
            Dense::<()>::new((problem.order, width), Order::RowMajor, ()),
        );
        let sides = [problem.input.view(), problem.output.view()];
        let [vectors_b, vectors_x] = sides.map(|side| self.vector(side));
        let [dense_b, dense_x] = sides.map(|side| self.dense(shape.with(side), Order::RowMajor));
        let (vectors, matrices, one) = ([vectors_b?, vectors_x?], [dense_b?, dense_x?], scalars.pointers()[0]);
        let (routine, destroy, [b, x]) = match width {
            1 => ("cusparseSpSV", "cusparseSpSV_destroyDescr", [vectors[0].0, vectors[1].0]),
            _ => ("cusparseSpSM", "cusparseSpSM_destroyDescr", [matrices[0].0, matrices[1].0]),
        };
        // SAFETY: the signatures are the header's and the descriptors are live. The steps differ only in their last
        // pointer, which the solve lacks and so ignores.
        unsafe {
            for attribute in ATTRIBUTES {
                call!(
                    self.library,
                    "cusparseSpMatSetAttribute",
                    a,
                    attribute,
                    ptr::from_mut(&mut (0 as c_int)),
                    size_of::<c_int>()
                )?;
            }
            let step = |suffix: &str, plan: Handle, last: Handle| -> Result<()> {
                let (name, kind) = (format!("{routine}_{suffix}"), data_type(dtype));
                match width {
                    1 => call!(self.library, &name, self.handle, PLAIN, one, a, b, x, kind, PLAIN, plan, last),
                    _ => call!(self.library, &name, self.handle, PLAIN, PLAIN, one, a, b, x, kind, PLAIN, plan, last),
                }
            };
            let analyse = |cx: &Context| -> Result<_> {
                let (mut plan, mut bytes): (Handle, usize) = (ptr::null_mut(), 0);
                call!(self.library, &format!("{routine}_createDescr"), &mut plan => *mut Handle)?;
                let owner = self.owning(destroy, plan);
                step("bufferSize", plan, ptr::from_mut(&mut bytes).cast())?;
                let buffer = cx.allocate(Dtype::I8, bytes)?;
                step("analysis", plan, pointer(&buffer)?).map(|()| (plan, owner, buffer))
            };
            if problem.task == Task::Analysis {
                return clock::wall(cx, |cx| analyse(cx).map(drop));
            }
            let (plan, _plan, _buffer) = analyse(cx)?;
            Ok(problem.time(cx, 0, |_, _, _| step("solve", plan, ptr::null_mut()))?.0)
        }
    }

    fn time_factors(
        &self,
        cx: &mut Context,
        problem: &mut Problem,
        kind: Factorisation,
        policy: c_int,
    ) -> Result<Timing> {
        let (routine, create, destroy) = match kind {
            Factorisation::Lu => ("csrilu02", "cusparseCreateCsrilu02Info", "cusparseDestroyCsrilu02Info"),
            Factorisation::Cholesky => ("csric02", "cusparseCreateCsric02Info", "cusparseDestroyCsric02Info"),
        };
        let (a, name) = (problem.csr(), named(problem.input.dtype(), routine));
        let (order, len, offsets, indices) = (
            c_int::try_from(problem.order)?,
            c_int::try_from(a.values.len())?,
            pointer(a.pattern.offsets)?,
            pointer(a.pattern.indices)?,
        );
        let (values, into, mut plan, mut bytes): (_, _, Handle, c_int) =
            (pointer(a.values)?, pointer(&problem.output)?, ptr::null_mut(), 0);
        // SAFETY: the signatures are the header's, and it overwrites only the output's copy of the values.
        unsafe {
            call!(self.library, create, &mut plan => *mut Handle)?;
            let _plan = self.owning(destroy, plan);
            call!(
                self.library,
                &format!("{name}_bufferSize"),
                self.handle,
                order,
                len,
                self.general,
                values,
                offsets,
                indices,
                plan,
                ptr::from_mut(&mut bytes)
            )?;
            let buffer = cx.allocate(Dtype::I8, bytes as usize)?;
            let step = |name: &str, values: Handle| -> Result<()> {
                call!(
                    self.library,
                    name,
                    self.handle,
                    order,
                    len,
                    self.general,
                    values,
                    offsets,
                    indices,
                    plan,
                    policy,
                    pointer(&buffer)?
                )
            };
            step(&format!("{name}_analysis"), values)?;
            Ok(problem.time(cx, len as usize, |_, _, _| step(&name, into))?.0)
        }
    }

    fn time_tridiagonal(&self, cx: &mut Context, problem: &mut Problem) -> Result<Timing> {
        let (order, name, x) =
            (c_int::try_from(problem.order)?, named(problem.input.dtype(), "gtsv2"), pointer(&problem.output)?);
        let [lower, middle, upper] =
            [1, 2, 3].map(|own| problem.input.view().slice(own * problem.order..problem.input.len()).and_then(pointer));
        let (lower, middle, upper, mut bytes) = (lower?, middle?, upper?, 0usize);
        let step = |name: &str, last: Handle| -> Result<()> {
            // SAFETY: the signatures are the header's. The two steps differ only in what their last pointer points to.

            unsafe { call!(self.library, name, self.handle, order, 1 as c_int, lower, middle, upper, x, order, last) }
        };
        step(&format!("{name}_bufferSizeExt"), ptr::from_mut(&mut bytes).cast())?;
        let buffer = cx.allocate(Dtype::I8, bytes)?;
        Ok(problem.time(cx, problem.order, |_, _, _| step(&name, pointer(&buffer)?))?.0)
    }
}
