//! The one operation on values from which casts, scaling, sums of repeats and sparse vector updates are made.

use crate::{Base, Dtype, Result};

/// For each `i` below `len`: `y[into[i]] = α·weights[i]·Σ x[from[k]] + β·y[into[i]]`, over each `k` of run `i`.
///
/// An absent `from` or `into` is the identity, and with no `runs`, run `i` is `i` alone. Sums go in order, a factor of
/// one is not applied, and a term or an element whose index is out of range is skipped. So a result that needs no
/// multiplication has the same bits on every device.
#[derive(Clone, Copy, Debug)]
pub struct Combination<S> {
    /// The number of results.
    pub len: usize,
    /// The type of the arithmetic, which is an [accumulator](Dtype::accumulator). A real `y` takes the real part.
    pub sum: Dtype,
    /// Offsets in base zero.
    pub runs: Option<S>,
    /// Indices of `x`.
    pub from: Option<S>,
    /// Indices of `y`, none of them twice.
    pub into: Option<S>,
    /// The base of `from` and `into`.
    pub base: Base,
    /// A factor for each result.
    pub weights: Option<S>,
    /// What becomes of each sum and its weight, before α meets it.
    pub finish: Finish,
}

/// See [`Combination::finish`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Finish {
    /// The sum, times the weight if there is one.
    Product,
    /// The modulus of that, in f64 or c64.
    Modulus,
    /// e to the weight less the sum, in f32 or f64.
    Exponential,
    /// The weight over the sum, in f32 or f64.
    Quotient,
}

impl<S> Combination<S> {
    /// `y[i] = α·x[i] + β·y[i]`
    pub fn plain(len: usize, sum: Dtype) -> Self {
        Self { len, sum, runs: None, from: None, into: None, base: Base::Zero, weights: None, finish: Finish::Product }
    }

    /// The same over other storage.
    pub fn try_map<T>(self, f: impl Fn(S) -> Result<T>) -> Result<Combination<T>> {
        let Self { len, sum, base, finish, .. } = self;
        let [runs, from, into, weights] =
            [self.runs, self.from, self.into, self.weights].map(|array| array.map(&f).transpose());
        Ok(Combination { len, sum, runs: runs?, from: from?, into: into?, base, weights: weights?, finish })
    }
}
