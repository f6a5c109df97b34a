//! Triangular solves, and the iterative methods.

use spargo::{
    Array, Error, Format, Op, Storage,
    factor::Factorisation,
    krylov::{self, Options, Preconditioner, Report},
    triangular::{Sides, Solver, System},
};

use crate::{Cause, Data, Dense, Descr, Info, Kind, Result, Sparse, Work};

/// Which values of a matrix are replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// All of them.
    All,
    /// Those on the diagonal, from a vector.
    Diagonal,
}

pub(crate) struct Solve {
    /// As it was when last used.
    a: Sparse,
    system: System,
    solver: Solver<'static>,
    /// Values that the caller has given in place of the matrix's own.
    replaced: Option<Array>,
    has_solved: bool,
}

/// Writes the position of the pivot that `checked` names, in blocks of `a`, or else −1.
pub(crate) fn report_pivot(w: &Work, checked: Option<(Sparse, spargo::Result<()>)>, position: Data) -> Result {
    match checked {
        Some((a, Err(Error::ZeroPivot { row } | Error::NotPositive { row }))) => {
            let base = a.descr.base as usize;
            let row = (row - base) / a.block().height + base;
            w.put(position, row).and(Cause::ZeroPivot.fail(format!("the pivot of row {row} is zero or missing")))
        }
        Some((_, Err(error))) => Err(error.into()),
        _ => w.put(position, -1),
    }
}

/// Only the triangle is read, whatever the matrix stands for.
fn system_of(op: Op, a: Sparse) -> (System, Sparse) {
    let Descr { triangle, diagonal, .. } = a.descr;
    (System { triangle, diagonal, op, dtype: None }, Sparse { descr: Descr { kind: Kind::General, ..a.descr }, ..a })
}

impl Work {
    fn new_solve(&mut self, system: System, a: Sparse) -> Result<Solve> {
        let matrix = self.matrix(a)?;
        Ok(Solve { a, system, solver: Solver::new(self, system, matrix)?, replaced: None, has_solved: false })
    }

    /// Validates and studies the triangle that `a` names, in place of any earlier analysis of that system. This waits.
    pub fn analyse_solve(&mut self, op: Op, a: Sparse, info: &Info) -> Result {
        let ((system, a), mut opened) = (system_of(op, a), info.open());
        let solves = &mut opened.get().solves;
        solves.retain(|old| old.system != system);
        self.new_solve(system, a).map(|solve| solves.push(solve))
    }

    /// `op(T)·X = α·op(B)` with the matrix's present values. It analyses first if `info` has nothing for this system.
    pub fn solve(&mut self, [op, b_op]: [Op; 2], alpha: Data, a: Sparse, info: &Info, [b, x]: [Dense; 2]) -> Result {
        let ((system, a), mut opened) = (system_of(op, a), info.open());
        let (solves, values) = (&mut opened.get().solves, self.values(a)?);
        let (shares_memory, given, x) = (b.values == x.values, self.dense(b, 1)?.op(b_op), self.dense_mut(x, 1)?);
        match solves.iter().position(|old| old.system == system && old.a.key() == a.key()) {
            Some(position) => {
                solves[position..].rotate_left(1);
                solves
                    .last_mut()
                    .filter(|solve| solve.replaced.is_none())
                    .map_or(Ok(()), |solve| solve.solver.update(self, values))?;
            }
            None => {
                solves.retain(|old| old.system != system);
                solves.push(self.new_solve(system, a)?);
            }
        }
        let solve = solves.last_mut().expect("it was found or made");
        (solve.a, solve.has_solved) = (a, true);
        let is_in_place = shares_memory
            && !given.conjugates
            && (given.rows, given.cols, given.strides) == (x.rows, x.cols, x.strides);
        let copy = (shares_memory && !is_in_place).then(|| self.cast(given.data, given.data.dtype())).transpose()?;
        let b = copy.as_ref().map_or(given, |copy| given.with(copy.view()));
        // With α on the device, the solution first goes to the workspace.
        let has_device_alpha = self.has_gpu_scalars();
        self.scaled((alpha, None), (x, 1), |cx, (alpha, _), x| {
            solve.solver.solve(cx, Sides { alpha, b: (!is_in_place || has_device_alpha).then_some(b), x })
        })
    }

    /// As [`Work::solve`], for a typed routine's vectors.
    pub fn solve_vector(&mut self, op: Op, alpha: Data, a: Sparse, info: &Info, [b, x]: [Data; 2]) -> Result {
        let order = a.shape().0;
        self.solve([op, Op::None], alpha, a, info, [Dense::vector(order, b)?, Dense::vector(order, x)?])
    }

    /// As [`Work::solve`], for a typed routine's `count` sides with their leading dimensions. The second op is that of both.
    pub fn solve_columns(
        &mut self,
        ops: [Op; 2],
        alpha: Data,
        a: Sparse,
        info: &Info,
        count: usize,
        sides: [(Data, usize); 2],
    ) -> Result {
        let order = if ops[1].transposes() { spargo::Order::RowMajor } else { spargo::Order::ColumnMajor };
        let [b, x] = sides.map(|(values, leading)| Dense::new((a.shape().0, count), order, leading, values));
        self.solve([ops[0], Op::new(false, ops[1].conjugates())], alpha, a, info, [b?, x?])
    }

    /// Has later solves use these values, until the next update or analysis.
    pub fn update_solve(&mut self, info: &Info, values: crate::Address, update: Update) -> Result {
        let mut opened = info.open();
        let Some(solve) = opened.get().solves.last_mut() else {
            return Cause::Value.fail("there has been no analysis");
        };
        let (a, values) = (solve.a, values.of(solve.a.values.dtype));
        solve.replaced = match update {
            Update::All if values == a.values => None,
            Update::All => Some(self.cast(self.values(Sparse { values, ..a })?, values.dtype)?),
            Update::Diagonal => {
                Cause::Unsupported.unless(
                    matches!(a.format, Format::Csr | Format::Coo),
                    "the diagonal is updated only in CSR and COO",
                )?;
                let mut all = solve
                    .replaced
                    .take()
                    .map_or_else(|| Ok::<_, crate::Fault>(self.cast(self.values(a)?, values.dtype)?), Ok)?;
                let (major, cols, diagonal) =
                    (self.view(a.major, a.lengths()[0])?, self.view(a.indices, a.nnz)?, self.view(values, a.rows)?);
                self.each(a.nnz, |f, entry| {
                    let (major, base) = (f.input(major), a.descr.base);
                    let row = if a.format == Format::Csr { major.owner(entry + base) } else { major.at(entry) - base };
                    f.copy((diagonal, row), (&mut all, entry.when(f.input(cols).at(entry).equals(row + base))), None);
                })?;
                Some(all)
            }
        };
        Ok(solve.replaced.as_ref().map_or(Ok(()), |values| solve.solver.update(self, values))?)
    }

    /// Reports the first bad pivot of the last solve, or after an analysis the first that is missing. This waits.
    pub fn solve_pivot(&mut self, info: &Info, position: Data) -> Result {
        let mut opened = info.open();
        let Some(solve) = opened.get().solves.last_mut() else { return report_pivot(self, None, position) };
        if !solve.has_solved && solve.replaced.is_none() {
            let ones = self.repeated(1.into(), solve.a.values.dtype, solve.a.lengths()[2])?;
            solve.solver.update(self, &ones)?;
        }
        report_pivot(self, Some((solve.a, solve.solver.check(self))), position)
    }

    /// Solves `A·x = b` from the guess in `x`, with Jacobi's preconditioner or an incomplete factorisation. This waits.
    pub fn iterate(
        &mut self,
        a: Sparse,
        [b, x]: [Dense; 2],
        options: Options<'_>,
        preconditioner: Option<Option<Factorisation>>,
    ) -> Result<Report> {
        let (given, dtype) = (self.matrix(a)?, x.values.dtype);
        let matrix =
            spargo::Matrix::from_pattern(self, given.pattern(self)?, self.cast(given.parts().values, given.dtype())?)?;
        let preconditioner = preconditioner.map(|kind| match kind {
            None => Preconditioner::jacobi(self, given, dtype),
            Some(kind) => Preconditioner::incomplete(self, kind, given, None, dtype),
        });
        let (preconditioner, b, x) =
            (preconditioner.transpose()?, self.dense(b, 1)?.column(), self.dense_mut(x, 1)?.column());
        let options = Options { preconditioner: preconditioner.as_ref().map(|own| own as _), ..options };
        Ok(krylov::solve(self, &matrix, b, x, options)?)
    }
}
