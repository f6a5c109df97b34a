//! A round of each method that has a short recurrence.

use spargo_core::{
    Result,
    step::{Step, Term},
};

use super::{
    Stop,
    run::{NORM, OWN, R, Run, X},
};

/// The vectors and the scalars of its own that each needs.
pub(super) const CG: (usize, usize) = (2, 3);
pub(super) const BICGSTAB: (usize, usize) = (4, 5);

/// The direction, and its image.
const P: usize = OWN;
const Q: usize = OWN + 1;
/// Two scalars that take turns to hold the product with the residual, and the denominator of a step's length.
const RHO: [usize; 2] = [NORM + 1, NORM + 2];
const CURVATURE: usize = NORM + 3;

/// Moves `X` along `direction` and `R` against its `image`, by the quotient of two scalars, and watches the new norm.
fn advance(
    run: &mut Run<'_>,
    (direction, image): (usize, usize),
    (above, below): (usize, usize),
    also: Option<(usize, usize)>,
    counts: bool,
) -> Result<()> {
    let products = [(NORM, R, R), also.map_or((NORM, R, R), |(into, left)| (into, left, R))];
    run.step(Step {
        updates: &[
            (X, &[Term::of(X), Term::of(direction).by(above, below)]),
            (R, &[Term::of(R), Term::of(image).times(-1).by(above, below)]),
        ],
        products: &products[..1 + usize::from(also.is_some())],
        watches: true,
        counts,
        roots: false,
    })
}

pub(super) fn cg(run: &mut Run<'_>) -> Result<Stop> {
    let z = run.precondition(R)?;
    run.step(Step { updates: &[(P, &[Term::of(z)])], products: &[(RHO[0], R, z)], ..Step::default() })?;
    run.repeat(|run, number| {
        let (old, new) = (RHO[number % 2], RHO[1 - number % 2]);
        run.multiply(P, Q)?;
        run.products(&[(CURVATURE, P, Q)])?;
        advance(run, (P, Q), (old, CURVATURE), (!run.is_preconditioned()).then_some((new, R)), true)?;
        if run.precondition(R)? != R {
            run.products(&[(new, R, z)])?;
        }
        run.update(P, &[Term::of(z), Term::of(P).by(new, old)])
    })
}

pub(super) fn bicgstab(run: &mut Run<'_>) -> Result<Stop> {
    // The first residual, and the image of the one halfway through an iteration.
    const SHADOW: usize = OWN + 2;
    const T: usize = OWN + 3;
    const TS: usize = NORM + 4;
    const TT: usize = NORM + 5;
    run.step(Step {
        updates: &[(P, &[Term::of(R)]), (SHADOW, &[Term::of(R)])],
        products: &[(RHO[0], R, R)],
        ..Step::default()
    })?;
    run.repeat(|run, number| {
        let (old, new) = (RHO[number % 2], RHO[1 - number % 2]);
        let direction = run.precondition(P)?;
        run.multiply(direction, Q)?;
        run.products(&[(CURVATURE, SHADOW, Q)])?;
        advance(run, (direction, Q), (old, CURVATURE), None, true)?;
        let direction = run.precondition(R)?;
        run.multiply(direction, T)?;
        run.products(&[(TS, T, R), (TT, T, T)])?;
        advance(run, (direction, T), (TS, TT), Some((new, SHADOW)), false)?;
        run.update(
            P,
            &[Term::of(R), Term::of(P).by(new, CURVATURE).by(TT, TS), Term::of(Q).times(-1).by(new, CURVATURE)],
        )
    })
}

pub(super) fn richardson(run: &mut Run<'_>) -> Result<Stop> {
    let z = run.precondition(R)?;
    run.iterations += 1;
    run.update(X, &[Term::of(X), Term::of(z)])?;
    run.show().map(|()| Stop::Limit)
}
