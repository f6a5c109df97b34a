//! The kernels in which a lane finds one entry. A lane whose operands are not posted yet lets the rest of its plane go on,
//! so it can wait for any earlier entry, also for one in its own plane.

use cubecl::prelude::*;

use super::{
    recipe::Step,
    terms::{DIVIDED, LOST, PIVOT, Search, SearchArgs},
};
use crate::{
    cube::{
        Pair, field,
        memory::{Reuse, load_if, prefetch},
        number::{self, Real, Sum},
        plane, unit,
        waiting::{self, Turns, TurnsArgs},
    },
    runtime::{Plane, Units, params},
};

/// The terms that a lane waits for together.
const BATCH: usize = 4;

params! {
    pub(super) struct Factoring(FactoringArgs) {
        turns: Turns(TurnsArgs),
        search: Search(SearchArgs),
        steps: Box<[Step]>,
        terms: Box<[Pair]>,
        /// With a recipe, the entries by their numbers. Otherwise they are posted in the result.
        mail: Box<[Real]>,
        /// The entries from a plane's gate to its own.
        lead: usize,
        a: Box<[Real]>,
        old: Box<[Real]>,
        into: Box<[Real]>,
        boosts: bool,
        tolerance: Sum,
        boost: Sum,
    }
    comptime {
        has_recipe: bool,
        sweeps: bool,
    }
}

#[cube]
impl Factoring {
    fn without_term(&self, sum: Sum, left: Sum, right: Sum) -> Sum {
        sum - number::mul(left, number::conjugate_if(right, comptime![self.search.is_cholesky].runtime()))
    }

    fn finish(&self, sum: Sum, ending: u32, divisor: Sum) -> Sum {
        let mut result = select(ending == LOST || ending == DIVIDED, number::zero(), sum);
        if ending == PIVOT {
            if self.boosts {
                let size = if comptime![self.search.is_cholesky] { sum } else { field::modulus(sum) };
                result = select(field::real(size) <= field::real(self.tolerance), self.boost, sum);
            }
            if comptime![self.search.is_cholesky] {
                result = select(field::real(result) > Real::from_int(0), field::root(result), number::zero());
            }
        } else if ending == DIVIDED && !field::is_zero(divisor) {
            result = field::over(sum, divisor);
        }
        result
    }

    fn factor(&self, entry: usize, near: &[Real]) -> Sum {
        if comptime![self.sweeps] {
            field::get(&self.old, entry)
        } else {
            waiting::poll(&self.into, entry, near, Units::value(), waiting::blank_number())
        }
    }

    /// Finds the entries numbered from `first` on, one for each lane and none from `end` on, searching as it goes.
    fn seek(&mut self, first: usize, end: usize, near: &mut [Real]) {
        let mut own = self.search.entry(min(first + plane::lane(), max(end, 1usize) - 1));
        let mut sum = field::get(&self.a, own.entry);
        let mut is_busy = first + plane::lane() < end;
        plane::sync();
        while plane::votes(is_busy) != 0 {
            if is_busy {
                let (left, right) = self.search.term(&own);
                let one = self.factor(select(own.has_term, left, own.pivot), &*near);
                let other = self.factor(select(own.has_term, right, own.pivot), &*near);
                let is_posted =
                    comptime![self.sweeps].runtime() || !(waiting::is_blank(one) || waiting::is_blank(other));
                let has_pivot = is_posted && !own.has_term;
                if is_posted && own.has_term {
                    sum = self.without_term(sum, one, other);
                    self.search.advance(&mut own);
                }
                if has_pivot || !(own.has_term || own.ending == DIVIDED) {
                    let result = self.finish(sum, own.ending, one);
                    waiting::post(&mut self.into, own.entry, near, result);
                    is_busy = false;
                }
            }
            self.turns.settle();
        }
    }

    /// The entry of this number, for the unit that finds the one numbered `own`.
    fn peek(&self, number: usize, own: usize, near: &[Real], old: Sum) -> Sum {
        let poster = select(comptime![self.turns.polls].runtime(), number + unit() - own, Units::value());
        waiting::poll(&self.mail, number, near, poster, old)
    }

    /// As `seek`, by the recipe. The latest operands are those of the last terms, so the last batch is a full one.
    fn follow(&mut self, first: usize, end: usize, near: &mut [Real]) {
        let own = first + plane::lane();
        let step = self.steps[min(own, max(end, 1usize) - 1)];
        let (entry, count) = (step.extract(0usize) as usize, step.extract(2usize) as usize);
        let (last, ending, pivot) =
            (step.extract(1usize) as usize + count, step.extract(3usize) % 4, step.extract(3usize) as usize / 4);
        let mut sum = field::get(&self.a, entry);
        let mut divisor = select(ending == DIVIDED && own < end, waiting::blank_number(), number::zero());
        let mut numbers = Array::<usize>::new(comptime![2 * BATCH]);
        let mut operands = Array::<Sum>::new(comptime![2 * BATCH]);
        #[unroll]
        for index in 0..comptime![2 * BATCH] {
            numbers[index] = 0usize;
            operands[index] = number::zero();
        }
        // The batches that are not loaded yet.
        let mut batches = select(own < end, count.div_ceil(BATCH), 0usize);
        let mut is_busy = own < end;
        let mut is_open = first < self.lead;
        while plane::votes(is_busy) != 0 {
            #[unroll]
            for index in 0..comptime![2 * BATCH] {
                operands[index] = self.peek(numbers[index], own, &*near, operands[index]);
            }
            divisor = self.peek(pivot, own, &*near, divisor);
            let mut moves = is_busy && (batches > 0 || !waiting::is_blank(divisor));
            #[unroll]
            for index in 0..comptime![2 * BATCH] {
                moves &= !waiting::is_blank(operands[index]);
            }
            if moves {
                #[unroll]
                for index in 0..BATCH {
                    sum = self.without_term(sum, operands[2 * index], operands[2 * index + 1]);
                }
                if batches == 0 {
                    let result = self.finish(sum, ending, divisor);
                    waiting::post(&mut self.mail, own, near, result);
                    field::set(&mut self.into, entry, result);
                    is_busy = false;
                } else {
                    #[unroll]
                    for index in 0..BATCH {
                        let back = batches * BATCH - index;
                        let term = load_if(&self.terms, last - back, 0usize, back <= count, Reuse::Likely);
                        #[unroll]
                        for side in 0..2usize {
                            numbers[2 * index + side] = term.extract(side) as usize;
                            operands[2 * index + side] = select(back <= count, waiting::blank_number(), number::zero());
                        }
                    }
                    batches -= 1;
                    prefetch(&self.terms, last - batches * BATCH + BATCH - 1, batches > 0);
                }
            }
            self.turns.settle();
            if comptime![self.turns.polls].runtime() && !is_open && plane::votes(moves) == 0 {
                is_open = plane::votes(waiting::pause(&self.mail, first - self.lead, &*near)) != 0;
            }
        }
    }

    fn find(&mut self, first: usize, end: usize, near: &mut [Real]) {
        if comptime![self.has_recipe] { self.follow(first, end, near) } else { self.seek(first, end, near) }
    }
}

/// A task is a plane's worth of entries, or where levels take turns, a row.
#[cube]
pub(super) fn find_factors(p: &mut Factoring, cube: usize) {
    let width = Plane::value();
    let mut near = waiting::nearby();
    let (task, end) = p.turns.take(cube);
    if task < end {
        if comptime![p.turns.polls || p.sweeps] {
            p.find(task * width, p.search.rows.room, &mut near);
        } else {
            let end = p.search.starts.at(task + 1);
            for first in range_stepped(p.search.starts.at(task), end, width) {
                p.find(first, end, &mut near);
            }
        }
    }
}
