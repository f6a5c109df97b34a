//! One fused pass over the vectors of an iterative solver, whose scalars stay on the device.
//!
//! The vectors lie in one array and the scalars in another, and both go by number. Once [`STOP`] is set, steps do
//! nothing, so a GPU can be given more iterations than it turns out to need.

use crate::Number;

/// The scalar that is one.
pub const ONE: usize = 0;
/// The scalar at or below which a [watched](Step::watches) product stops the steps.
pub const GOAL: usize = 1;
/// The scalar that is zero until a step stops, by what it watches or at a quotient by zero.
pub const STOP: usize = 2;
/// The scalar that [counts](Step::counts) iterations.
pub const COUNT: usize = 3;
/// The first scalar that has no fixed meaning.
pub const FREE: usize = 4;

/// The vectors lie a multiple of this apart, with zeros between them.
pub const ALIGN: usize = 16;

/// A vector, times a number and two quotients of scalars.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// The vector.
    pub vector: usize,
    /// The number.
    pub factor: Number,
    /// Each numerator and its denominator.
    pub quotients: [(usize, usize); 2],
}

impl Term {
    /// The vector itself.
    pub fn of(vector: usize) -> Self {
        Self { vector, factor: Number::Int(1), quotients: [(ONE, ONE); 2] }
    }

    /// With this number.
    pub fn times(self, factor: impl Into<Number>) -> Self {
        Self { factor: factor.into(), ..self }
    }

    /// With one more quotient.
    pub fn by(self, numerator: usize, denominator: usize) -> Self {
        Self { quotients: [(numerator, denominator), self.quotients[0]], ..self }
    }
}

/// Up to two updates of up to three terms each, and then up to two inner products.
#[derive(Clone, Copy, Debug, Default)]
pub struct Step<'a> {
    /// Each vector that is set, and the terms of its sum. The second must not read the first.
    pub updates: &'a [(usize, &'a [Term])],
    /// Each scalar that is set, the vector that is conjugated, and the other.
    pub products: &'a [(usize, usize, usize)],
    /// Whether each denominator stands for the root of its real part.
    pub roots: bool,
    /// Whether it stops if the first product is at most [`GOAL`], or is not finite.
    pub watches: bool,
    /// Whether it adds one to [`COUNT`]. Only a step with products can.
    pub counts: bool,
}

impl Step<'_> {
    /// The terms of all updates.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.updates.iter().flat_map(|update| update.1)
    }

    /// Whether it is within its limits, and names only these many vectors and scalars.
    pub fn fits(&self, vectors: usize, scalars: usize) -> bool {
        self.updates.len().max(self.products.len()) <= 2
            && FREE <= scalars
            && self.updates.iter().all(|(into, terms)| *into < vectors && (1..=3).contains(&terms.len()))
            && self.terms().all(|term| term.vector < vectors && term.quotients.iter().all(|(a, b)| *a.max(b) < scalars))
            && self.products.iter().all(|&(into, left, right)| into < scalars && left.max(right) < vectors)
    }
}
