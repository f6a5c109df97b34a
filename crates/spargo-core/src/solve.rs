//! The arguments of triangular and banded solves, and of incomplete factorisations.

use crate::{Number, Result, spmm::Dense};

/// What lies on the diagonal of a triangular system.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Diagonal {
    /// The matrix's own entries.
    #[default]
    Stored,
    /// Ones. Stored entries there are ignored.
    Unit,
}

/// The dense side of `T·X = α·B`. Each column is a right-hand side.
#[derive(Clone, Copy, Debug)]
pub struct Sides<B, X> {
    /// Scales the right-hand sides.
    pub alpha: Number,
    /// The right-hand sides, unless they lie in `x`.
    pub b: Option<Dense<B>>,
    /// The solutions.
    pub x: Dense<X>,
}

impl<B, X> Sides<B, X> {
    /// For `T·X = B`.
    pub fn new(b: Dense<B>, x: Dense<X>) -> Self {
        Self { b: Some(b), ..Self::in_place(x) }
    }

    /// For right-hand sides that the solutions replace.
    pub fn in_place(x: Dense<X>) -> Self {
        Self { alpha: Number::Int(1), b: None, x }
    }

    /// Sets α.
    pub fn scaled(self, alpha: impl Into<Number>) -> Self {
        Self { alpha: alpha.into(), ..self }
    }

    /// The same sides over other storage.
    pub fn try_map<C, Y>(
        self,
        input: impl FnOnce(B) -> Result<C>,
        output: impl FnOnce(X) -> Result<Y>,
    ) -> Result<Sides<C, Y>> {
        Ok(Sides { alpha: self.alpha, b: self.b.map(|b| b.try_map(input)).transpose()?, x: self.x.try_map(output)? })
    }
}

/// An incomplete factorisation with no fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Factorisation {
    /// ILU(0): `A ≈ L·U` on the pattern of `A`. The ones on the diagonal of `L` are not stored.
    Lu,
    /// IC(0): `A ≈ L·Lᴴ` on the lower triangle of `A`, which stands for a Hermitian matrix.
    Cholesky,
}

/// Replaces small pivots. In IC(0) that comes before the root is taken, and negative pivots count as small.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Boost {
    /// The greatest modulus that is replaced.
    pub tolerance: f64,
    /// What replaces it.
    pub value: Number,
}

/// The values of one pass of a factorisation. A quotient by a zero pivot is zero, and so is a root that is not real.
#[derive(Clone, Copy, Debug)]
pub struct Pass<R, W> {
    /// Those of the matrix.
    pub a: R,
    /// Factors from which every entry is found anew. With none, the pass finds the exact ones.
    pub old: Option<R>,
    /// See [`Boost`].
    pub boost: Option<Boost>,
    /// The factors.
    pub into: W,
}

impl<R, W> Pass<R, W> {
    /// The same pass over other storage.
    pub fn try_map<A, B>(
        self,
        input: impl Fn(R) -> Result<A>,
        output: impl FnOnce(W) -> Result<B>,
    ) -> Result<Pass<A, B>> {
        Ok(Pass {
            a: input(self.a)?,
            old: self.old.map(input).transpose()?,
            boost: self.boost,
            into: output(self.into)?,
        })
    }
}

/// Whether the elimination of a banded system exchanges rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Pivoting {
    /// For any system that is not singular.
    #[default]
    Partial,
    /// For systems that need none, such as those with a dominant diagonal. A GPU may exchange rows all the same.
    None,
}
