//! `α·op(A) + β·op(B)`, and the elementwise product.
//!
//! Operands and results are as in [`spgemm`](crate::spgemm). Two matrices with blocks of one shape give BSR.

pub use spargo_core::spgemm::Elementwise;
use spargo_core::{Block, Number, Op, Result, Storage, Structure};

use crate::{
    Context, Matrix, MatrixRef, PatternRef, View, ViewMut,
    pair::{Merge, Side, block_of, check_run, result_type, staged, unify},
};

fn shared_block(a: (Op, &Structure<View<'_>>), b: (Op, &Structure<View<'_>>)) -> Block {
    let (left, right) = (block_of(a.0, a.1), block_of(b.0, b.1));
    if (left.height, left.width) == (right.height, right.width) { left } else { Block::SCALAR }
}

fn combine(
    cx: &Context,
    how: Elementwise,
    (alpha, a): (Number, (Op, MatrixRef<'_>)),
    (beta, b): (Number, (Op, MatrixRef<'_>)),
) -> Result<Matrix> {
    let (structure, dtype) = (a.1.parts().structure, result_type(&[a.1.dtype(), b.1.dtype()], alpha, beta)?);
    let (block, sum) = (shared_block((a.0, &structure), (b.0, &b.1.parts().structure)), dtype.accumulator());
    let ((mut a, left), (mut b, right)) =
        (Side::with_values(cx, a, block, sum)?, Side::with_values(cx, b, block, sum)?);
    unify(cx, &mut [&mut a, &mut b])?;
    let (merge, values) = Merge::new(cx, how, (&a, &b), Some([(alpha, left.view()), (beta, right.view())]))?;
    merge.outcome.into_matrix(cx, values.expect("it had inputs"), dtype, structure.base)
}

/// `α·op(A) + β·op(B)`, with an entry wherever either has one. With β = 0 the values of `B` do not count.
pub fn sum(
    cx: &Context,
    alpha: impl Into<Number>,
    a: (Op, MatrixRef<'_>),
    beta: impl Into<Number>,
    b: (Op, MatrixRef<'_>),
) -> Result<Matrix> {
    combine(cx, Elementwise::Sum, (alpha.into(), a), (beta.into(), b))
}

/// The product of each pair of elements, with an entry wherever both have one.
pub fn product(cx: &Context, a: (Op, MatrixRef<'_>), b: (Op, MatrixRef<'_>)) -> Result<Matrix> {
    combine(cx, Elementwise::Product, (1.into(), a), (1.into(), b))
}

/// The pattern of a sum or a product, for any values on the operands' patterns.
pub struct Plan<'a> {
    a: Side<'a>,
    b: Side<'a>,
    merge: Merge,
}

impl<'a> Plan<'a> {
    /// Finds the pattern, and waits for that.
    pub fn new(cx: &Context, how: Elementwise, a: (Op, PatternRef<'a>), b: (Op, PatternRef<'a>)) -> Result<Self> {
        let block = shared_block((a.0, &a.1.structure), (b.0, &b.1.structure));
        let (mut a, mut b) = (Side::new(cx, a, block)?, Side::new(cx, b, block)?);
        unify(cx, &mut [&mut a, &mut b])?;
        Ok(Self { merge: Merge::new(cx, how, (&a, &b), None)?.0, a, b })
    }

    /// That of the result, in base zero.
    pub fn pattern(&self) -> PatternRef<'_> {
        self.merge.outcome.pattern()
    }

    /// Sets `into` to the result's values, given α and those of `A`, and β and those of `B`. A product ignores β.
    pub fn run(
        &self,
        cx: &mut Context,
        (alpha, a): (Number, View<'_>),
        (beta, b): (Number, View<'_>),
        into: ViewMut<'_>,
    ) -> Result<()> {
        check_run(cx, &[("A", a), ("B", b)], (alpha, beta), &into, self.pattern().nnz())?;
        let sum = into.dtype().accumulator();
        self.a.stage(cx, a, sum, |cx, a| {
            self.b.stage(cx, b, sum, |cx, b| {
                staged(cx, into, |cx, into| self.merge.run(cx, (&self.a, &self.b), [(alpha, a), (beta, b)], into))
            })
        })
    }
}
