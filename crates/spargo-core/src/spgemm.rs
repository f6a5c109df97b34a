//! The arguments of operations on two sparse matrices, as the back ends take them.

use crate::{Block, Number, Pattern, Result};

/// Two valid patterns in base zero, sorted and free of repeats, with the same types. Each entry may stand for a block.
#[derive(Clone, Copy, Debug)]
pub struct Pair<S> {
    /// The left one.
    pub a: Pattern<S>,
    /// The right one.
    pub b: Pattern<S>,
}

impl<S: Copy> Pair<S> {
    /// The same patterns over other storage.
    pub fn try_map<T>(self, f: impl Fn(S) -> Result<T>) -> Result<Pair<T>> {
        Ok(Pair { a: self.a.try_map(|array| f(*array))?, b: self.b.try_map(|array| f(*array))? })
    }
}

/// The blocks that the entries of a [`Pair`] stand for.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    /// Those of the left matrix.
    pub a: Block,
    /// Those of the right one.
    pub b: Block,
    /// The columns of the left matrix. The rest of its last blocks is padding.
    pub inner: usize,
}

impl Blocks {
    /// Those of the product.
    pub fn product(self) -> Block {
        Block { width: self.b.width, ..self.a }
    }

    /// Whether all are single elements.
    pub fn are_scalar(self) -> bool {
        self.a.area() == 1 && self.b.area() == 1
    }
}

/// The values of a [`Pair`] and of their result, all of one accumulating type.
#[derive(Clone, Copy, Debug)]
pub struct Values<R, W> {
    /// Scales a product, or the left matrix of a sum.
    pub alpha: Number,
    /// Scales the right matrix of a sum, whose values are never read if it is zero.
    pub beta: Number,
    /// How they lie.
    pub blocks: Blocks,
    /// Those of the left matrix.
    pub a: R,
    /// Those of the right one.
    pub b: R,
    /// Those of the result. In a product its padding is unspecified.
    pub c: W,
}

impl<R, W> Values<R, W> {
    /// The same values over other storage.
    pub fn try_map<X, Y>(
        self,
        input: impl Fn(R) -> Result<X>,
        output: impl FnOnce(W) -> Result<Y>,
    ) -> Result<Values<X, Y>> {
        let Self { alpha, beta, blocks, a, b, c } = self;
        Ok(Values { alpha, beta, blocks, a: input(a)?, b: input(b)?, c: output(c)? })
    }
}

/// What is done to two matrices of one shape, element by element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elementwise {
    /// `α·A + β·B`, with an entry where either has one.
    Sum,
    /// `α·A ∘ B`, with an entry where both have one.
    Product,
}
