//! The vector steps of iterative solvers.

use fearless_simd::{Simd, dispatch};
use spargo_core::{
    HostSliceMut, Result, Storage,
    step::{COUNT, GOAL, STOP, Step, Term},
    zeroed,
};

use crate::{
    Cpu,
    field::{Field, Shared, with_field},
    lanes::LANES,
};

/// The elements that pass through all of a step while they are in the first cache. Products add up block by block.
const BLOCK: usize = 512;
/// The blocks of one task, and those that make it worth waking a thread.
const RUN: usize = 8;
const BLOCKS_PER_WORKER: usize = 24;

/// Runs `step` on vectors that lie `pitch` apart, which must be aligned as the steps' module says.
pub fn step(
    cpu: &Cpu,
    step: Step<'_>,
    vectors: HostSliceMut<'_>,
    pitch: usize,
    scalars: HostSliceMut<'_>,
) -> Result<()> {
    assert!(pitch.is_multiple_of(LANES) && step.fits(vectors.len() / pitch, scalars.len()));
    with_field!(vectors.dtype(), T => step_in::<T>(cpu, step, Shared::new(vectors.typed()?), pitch, scalars.typed()?))
}

/// The number that a term's vector is multiplied by, unless a denominator is zero.
fn coefficient<T: Field>(term: &Term, roots: bool, scalars: &[T]) -> Option<T> {
    term.quotients.iter().try_fold(T::from_number(term.factor), |product, &(above, below)| {
        let below = if roots { T::from_number(scalars[below].cast::<f64>().sqrt().into()) } else { scalars[below] };
        (below != T::ZERO).then(|| product.times(scalars[above].over(below)))
    })
}

/// # Safety
/// Each pointer must have `packs` packs, which no other thread writes.
#[inline(always)]
unsafe fn update<S: Simd, T: Field, const TERMS: usize>(
    simd: S,
    into: *mut [T; LANES],
    terms: [(T, *mut [T; LANES]); TERMS],
    packs: usize,
) {
    for pack in 0..packs {
        let mut sum = T::splat(simd, T::ZERO);
        for (factor, vector) in terms {
            // SAFETY: as the caller promises.
            sum = T::mul_add(T::splat(simd, factor), T::pack(simd, unsafe { &*vector.add(pack) }), sum);
        }
        // SAFETY: as the caller promises.
        unsafe { into.add(pack).write(T::unpack(sum)) };
    }
}

/// # Safety
/// As for [`update`]. The packs must be even in number.
#[inline(always)]
unsafe fn product<S: Simd, T: Field>(simd: S, left: *mut [T; LANES], right: *mut [T; LANES], packs: usize) -> T {
    let mut sums = [T::splat(simd, T::ZERO); 2];
    for pair in 0..packs / 2 {
        for (own, sum) in sums.iter_mut().enumerate() {
            // SAFETY: as the caller promises.
            let (mut left, right) = unsafe { (*left.add(2 * pair + own), &*right.add(2 * pair + own)) };
            left.iter_mut().for_each(|element| *element = element.conjugate());
            *sum = T::mul_add(T::pack(simd, &left), T::pack(simd, right), *sum);
        }
    }
    T::total(T::add(sums[0], sums[1]))
}

fn step_in<T: Field>(cpu: &Cpu, step: Step<'_>, vectors: Shared<T>, pitch: usize, scalars: &mut [T]) -> Result<()> {
    let one = T::from_number(1.into());
    let factors: Option<Vec<T>> = step.terms().map(|term| coefficient(term, step.roots, scalars)).collect();
    let Some(factors) = factors.filter(|_| scalars[STOP] == T::ZERO) else {
        scalars[STOP] = one;
        return Ok(());
    };
    let mut totals = zeroed::<[T; 2]>(pitch.div_ceil(RUN * BLOCK))?;
    let (count, shared) = (totals.len(), Shared::new(&mut totals));
    cpu.team.share(count, pitch / (BLOCKS_PER_WORKER * BLOCK), &|runs| {
        // SAFETY: the step fits the array, and each run of elements is drawn once.
        dispatch!(cpu.level, simd => unsafe { for run in runs {
            let mut sums = [T::ZERO; 2];
            for first in (run * RUN * BLOCK..pitch.min((run + 1) * RUN * BLOCK)).step_by(BLOCK) {
                let at = |vector: usize| vectors.at(vector * pitch + first).cast();
                let (packs, mut done) = (BLOCK.min(pitch - first) / LANES, 0);
                for &(into, terms) in step.updates {
                    let term = |own: usize| (factors[done + own], at(terms[own].vector));
                    match terms.len() {
                        1 => update(simd, at(into), [term(0)], packs),
                        2 => update(simd, at(into), [term(0), term(1)], packs),
                        _ => update(simd, at(into), [term(0), term(1), term(2)], packs),
                    }
                    done += terms.len();
                }
                for (sum, &(_, left, right)) in sums.iter_mut().zip(step.products) {
                    *sum = sum.plus(product(simd, at(left), at(right), packs));
                }
            }
            shared.at(run).write(sums);
        } })
    });
    for (own, &(into, ..)) in step.products.iter().enumerate() {
        scalars[into] = totals.iter().fold(T::ZERO, |sum, run| sum.plus(run[own]));
    }
    if step.counts {
        scalars[COUNT] = scalars[COUNT].plus(one);
    }
    let real = |scalar: usize| scalars[scalar].cast::<f64>();
    if step.watches && !(real(step.products[0].0) > real(GOAL) && real(step.products[0].0).is_finite()) {
        scalars[STOP] = one;
    }
    Ok(())
}
