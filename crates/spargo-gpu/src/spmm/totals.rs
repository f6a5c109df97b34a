//! What one lane holds of a few elements of the result, under any reduction.

use cubecl::prelude::*;
use spargo_core::spmm::Reduction;

use crate::cube::number::{self, Parts, Real, Sum};

#[derive(CubeType)]
pub(super) struct Totals {
    pub sums: Array<Sum>,
    /// For an extreme: one more than the position of the winning value, or zero while there is none.
    pub winners: Array<usize>,
    #[cube(comptime)]
    reduction: Reduction,
    #[cube(comptime)]
    depth: usize,
}

/// Whether `one` is the more extreme. NaN is more so than any number.
#[cube]
#[allow(clippy::eq_op, reason = "NaN is not at most itself")]
fn beats(one: Sum, other: Sum, #[comptime] reduction: Reduction) -> bool {
    let (one, other) = (number::part::<Real, Parts>(one, 0usize), number::part::<Real, Parts>(other, 0usize));
    let stays = if comptime![reduction == Reduction::Max] { one <= other } else { other <= one };
    !stays && other <= other
}

#[cube]
impl Totals {
    pub fn new(#[comptime] reduction: Reduction, #[comptime] depth: usize) -> Totals {
        let mut totals =
            Totals { sums: Array::<Sum>::new(depth), winners: Array::<usize>::new(depth), reduction, depth };
        #[unroll]
        for index in 0..depth {
            totals.sums[index] = number::zero();
            totals.winners[index] = 0usize;
        }
        totals
    }

    /// Takes in another lane's or piece's total. For an extreme the order of the calls makes no difference.
    pub fn merge(&mut self, #[comptime] index: usize, total: Sum, winner: usize) {
        if comptime![self.reduction.is_extreme()] {
            let (own, held) = (self.sums[index], self.winners[index]);
            let wins = winner != 0
                && (held == 0
                    || beats(total, own, self.reduction)
                    || winner < held && !beats(own, total, self.reduction));
            self.sums[index] = select(wins, total, own);
            self.winners[index] = select(wins, winner, held);
        } else {
            self.sums[index] += total;
        }
    }

    /// Takes in the term `a·b`. For an extreme, `place` is what would be its winner.
    pub fn merge_term(&mut self, #[comptime] index: usize, a: Sum, b: Sum, place: usize) {
        if comptime![self.reduction.is_extreme()] {
            self.merge(index, number::mul(a, b), place);
        } else {
            self.sums[index] = number::mul_add(a, b, self.sums[index]);
        }
    }

    /// Merges the totals of `sharers` lanes that are `lanes` apart. The whole plane must call it.
    pub fn merge_lanes(&mut self, #[comptime] lanes: usize, #[comptime] sharers: usize) {
        #[unroll]
        for level in 0..comptime![sharers.ilog2() as usize] {
            let distance = comptime![(lanes << level) as u32];
            #[unroll]
            for index in 0..comptime![self.depth] {
                let total = plane_shuffle_xor(self.sums[index], distance);
                let winner = if comptime![self.reduction.is_extreme()] {
                    plane_shuffle_xor(self.winners[index], distance)
                } else {
                    0usize.runtime()
                };
                self.merge(index, total, winner);
            }
        }
    }
}
