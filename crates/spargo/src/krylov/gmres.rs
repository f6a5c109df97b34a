//! One cycle of GMRES, preconditioned on the right. The basis is built on the device by modified Gram–Schmidt, and the host
//! solves the small least-squares problem.

use spargo_core::{
    Result, c64,
    step::{ONE, Step, Term},
};

use super::{
    Stop,
    run::{NORM, OWN, R, Run, X},
};

/// The vectors and the scalars of its own that it needs.
pub(super) fn needs(restart: usize) -> (usize, usize) {
    (restart + 1, column(restart) - column(0))
}

/// The first scalar of a column of the Hessenberg matrix. Its last holds a square.
fn column(number: usize) -> usize {
    NORM + 1 + number.saturating_mul(number + 3) / 2
}

/// The Hessenberg matrix and the first residual, rotated so that the matrix is triangular.
struct Rotated {
    columns: Vec<Vec<c64>>,
    rotations: Vec<(c64, f64)>,
    side: Vec<c64>,
}

impl Rotated {
    /// Takes a column, and returns the norm of the residual. It refuses one that adds nothing or is not finite.
    fn push(&mut self, entries: &[c64]) -> Result<f64, Stop> {
        let last = self.columns.len();
        let (mut column, below) = (entries[..=last].to_vec(), entries[last + 1].re.sqrt());
        for (row, &(cosine, sine)) in self.rotations.iter().enumerate() {
            (column[row], column[row + 1]) =
                (cosine.conj() * column[row] + sine * column[row + 1], cosine * column[row + 1] - sine * column[row]);
        }
        let pivot = column[last].norm().hypot(below);
        if !pivot.is_finite() || pivot == 0.0 {
            return Err(if pivot == 0.0 { Stop::Breakdown } else { Stop::NotFinite });
        }
        let (cosine, sine, side) = (column[last] / pivot, below / pivot, self.side[last]);
        (column[last], self.side[last]) = (pivot.into(), cosine.conj() * side);
        self.side.push(-sine * side);
        self.rotations.push((cosine, sine));
        self.columns.push(column);
        Ok(sine * side.norm())
    }

    /// The weight of each vector of the basis.
    fn solve(mut self) -> Vec<c64> {
        self.side.pop();
        for (last, column) in self.columns.iter().enumerate().rev() {
            let weight = self.side[last] / column[last].re;
            (0..last).for_each(|row| self.side[row] -= column[row] * weight);
            self.side[last] = weight;
        }
        self.side
    }
}

/// Sets `into` to `from` over the root of the scalar `square`.
fn normalise(run: &mut Run<'_>, from: usize, square: usize, into: usize) -> Result<()> {
    run.step(Step { updates: &[(into, &[Term::of(from).by(ONE, square)])], roots: true, ..Step::default() })
}

/// Adds a vector to the basis, and fills in this column.
fn extend(run: &mut Run<'_>, number: usize) -> Result<()> {
    let (new, first, z) = (OWN + number + 1, column(number), run.precondition(OWN + number)?);
    run.multiply(z, new)?;
    run.products(&[(first, OWN, new)])?;
    for old in 0..=number {
        let updates = &[(new, &[Term::of(new), Term::of(OWN + old).times(-1).by(first + old, ONE)][..])];
        run.step(Step { updates, products: &[(first + old + 1, OWN + old + 1, new)], ..Step::default() })?;
    }
    normalise(run, new, first + number + 1, new)
}

/// Builds the basis, and returns why it ended.
fn build(run: &mut Run<'_>, restart: usize, rotated: &mut Rotated) -> Result<Stop> {
    normalise(run, R, NORM, OWN)?;
    while let batch @ 1.. = run.batch().min(restart - rotated.columns.len()) {
        let numbers = rotated.columns.len()..rotated.columns.len() + batch;
        numbers.clone().try_for_each(|number| extend(run, number))?;
        let entries = run.space.read(run.cx, column(numbers.start)..column(numbers.end))?;
        for number in numbers.clone() {
            run.iterations += 1;
            match rotated.push(&entries[column(number) - column(numbers.start)..]) {
                Err(stop) => return Ok(stop),
                Ok(residual) if !run.may_go_on(residual) => return Ok(Stop::Interrupted),
                Ok(residual) if residual <= run.goal => return Ok(Stop::Converged),
                Ok(_) => {}
            }
        }
    }
    Ok(Stop::Limit)
}

pub(super) fn cycle(run: &mut Run<'_>, restart: usize, residual: f64) -> Result<Stop> {
    let mut rotated = Rotated { columns: Vec::new(), rotations: Vec::new(), side: vec![residual.into()] };
    let stop = build(run, restart, &mut rotated)?;
    let terms: Vec<_> =
        rotated.solve().into_iter().zip(OWN..).map(|(weight, vector)| Term::of(vector).times(weight)).collect();
    let Some((&first, rest)) = terms.split_first() else { return Ok(stop) };
    run.space.start(run.cx, 0.0)?;
    run.update(R, &[first])?;
    rest.chunks(2).try_for_each(|pair| run.update(R, &[&[Term::of(R)], pair].concat()))?;
    let z = run.precondition(R)?;
    run.update(X, &[Term::of(X), Term::of(z)])?;
    run.show().map(|()| stop)
}
