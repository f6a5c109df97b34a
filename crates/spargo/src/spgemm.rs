//! Sparse times sparse: `α·op(A)·op(B) + β·D`, also on a mask, and the Galerkin product.
//!
//! Operands have any format, and may be unsorted and hold repeats. Results are sorted CSR, or BSR if the operands have
//! blocks that fit together. They have the widest of the operands' index types.
//!
//! ```
//! use spargo::{Context, Device, Matrix, Op, Parts, spgemm};
//!
//! let cx = Context::new(&Device::cpu()?)?;
//! let a = Matrix::upload(&cx, Parts::csr((2, 2), &[0, 2, 3][..], &[0, 1, 1][..], &[1.0, 2.0, 3.0][..]))?;
//! let c = spgemm::product(&cx, 1, (Op::None, a.view()), (Op::Transpose, a.view()), None)?;
//! assert_eq!(cx.to_vec::<f64>(c.view().parts().values)?, [5.0, 6.0, 6.0, 9.0]);
//! # Ok::<(), spargo::Error>(())
//! ```

use spargo_core::{Block, Error, Number, Op, Result, Storage, Structure, spgemm::Elementwise};

use crate::{
    Context, Matrix, MatrixRef, PatternRef, View, ViewMut,
    pair::{Merge, Multiply, Side, block_of, check_run, result_type, staged, unify},
};

/// The blocks of the two operands if they fit together, and otherwise single elements.
fn blocks(a: (Op, &Structure<View<'_>>), b: (Op, &Structure<View<'_>>)) -> (Block, Block) {
    let (left, right) = (block_of(a.0, a.1), block_of(b.0, b.1));
    if left.width == right.height && left.area().min(right.area()) > 1 {
        (left, right)
    } else {
        (Block::SCALAR, Block::SCALAR)
    }
}

fn sides<'a>(cx: &Context, a: (Op, PatternRef<'a>), b: (Op, PatternRef<'a>)) -> Result<(Side<'a>, Side<'a>)> {
    let (left, right) = blocks((a.0, &a.1.structure), (b.0, &b.1.structure));
    let (mut a, mut b) = (Side::new(cx, a, left)?, Side::new(cx, b, right)?);
    unify(cx, &mut [&mut a, &mut b]).map(|()| (a, b))
}

/// `α·op(A)·op(B)`, plus `β·D` if that is given, in the base of `A`. This waits.
///
/// It has an entry wherever there is a term, also if they cancel. With β = 0 only the pattern of `D` counts.
pub fn product(
    cx: &Context,
    alpha: impl Into<Number>,
    a: (Op, MatrixRef<'_>),
    b: (Op, MatrixRef<'_>),
    addend: Option<(Number, MatrixRef<'_>)>,
) -> Result<Matrix> {
    let (alpha, (beta, last), structure) = (alpha.into(), addend.unwrap_or((0.into(), b.1)), a.1.parts().structure);
    let dtype = result_type(&[a.1.dtype(), b.1.dtype(), last.dtype()], alpha, beta)?;
    let ((left, right), sum) = (blocks((a.0, &structure), (b.0, &b.1.parts().structure)), dtype.accumulator());
    let ((mut a, left), (mut b, right)) = (Side::with_values(cx, a, left, sum)?, Side::with_values(cx, b, right, sum)?);
    let mut d = addend.map(|(_, d)| Side::with_values(cx, (Op::None, d), a.blocks(&b).product(), sum)).transpose()?;
    unify(cx, &mut [&mut a, &mut b].into_iter().chain(d.as_mut().map(|d| &mut d.0)).collect::<Vec<_>>())?;
    let (Multiply { mut outcome, .. }, mut values) =
        Multiply::new(cx, &a, &b, Some((alpha, left.view(), right.view())))?;
    drop((a, b, left, right));
    if let Some(((d, addend), product)) = d.as_ref().zip(values.take_if(|_| d.is_some())) {
        let merged = Merge::new(
            cx,
            Elementwise::Sum,
            (&outcome.side(), d),
            Some([(1.into(), product.view()), (beta, addend.view())]),
        )?;
        (outcome, values) = (merged.0.outcome, merged.1);
    }
    outcome.into_matrix(cx, values.expect("it had inputs"), dtype, structure.base)
}

/// `op(A)·op(B)` at each entry of `mask`, which is zero where it has no term. This waits.
pub fn masked(
    cx: &mut Context,
    a: (Op, MatrixRef<'_>),
    b: (Op, MatrixRef<'_>),
    mask: PatternRef<'_>,
) -> Result<Matrix> {
    let plan = Plan::masked(cx, (a.0, a.1.pattern(cx)?), (b.0, b.1.pattern(cx)?), mask)?;
    let dtype = result_type(&[a.1.dtype(), b.1.dtype()], 1.into(), 0.into())?;
    let mut values = cx.allocate(dtype, plan.pattern().nnz())?;
    plan.run(cx, 1, a.1.values, b.1.values, None, values.view_mut())?;
    plan.product.outcome.into_matrix(cx, values, dtype, a.1.parts().structure.base)
}

/// The number of values in `op(A)·op(B)`, whatever its index types, with no room taken for them. This waits.
pub fn count(cx: &Context, a: (Op, PatternRef<'_>), b: (Op, PatternRef<'_>)) -> Result<usize> {
    let (a, b) = sides(cx, a, b)?;
    Ok(Multiply::count(cx, &a, &b)?.entries.saturating_mul(a.blocks(&b).product().area()))
}

/// The pattern of a product, for any values on the operands' patterns.
pub struct Plan<'a> {
    a: Side<'a>,
    b: Side<'a>,
    product: Multiply,
    addend: Option<(Side<'a>, Merge)>,
}

impl<'a> Plan<'a> {
    /// Finds the pattern of [`product`], and waits for that.
    pub fn new(
        cx: &Context,
        a: (Op, PatternRef<'a>),
        b: (Op, PatternRef<'a>),
        addend: Option<PatternRef<'a>>,
    ) -> Result<Self> {
        let (mut a, mut b) = sides(cx, a, b)?;
        let mut d = addend.map(|d| Side::new(cx, (Op::None, d), a.blocks(&b).product())).transpose()?;
        d.iter_mut().try_for_each(|d| unify(cx, &mut [&mut a, &mut b, d]))?;
        let product = Multiply::new(cx, &a, &b, None)?.0;
        let addend = d
            .map(|d| Merge::new(cx, Elementwise::Sum, (&product.outcome.side(), &d), None).map(|merge| (d, merge.0)))
            .transpose()?;
        Ok(Self { a, b, product, addend })
    }

    /// That of [`masked`].
    pub fn masked(
        cx: &Context,
        a: (Op, PatternRef<'a>),
        b: (Op, PatternRef<'a>),
        mask: PatternRef<'a>,
    ) -> Result<Self> {
        let [a, b, mask] = [a, b, (Op::None, mask)].map(|operand| Side::new(cx, operand, Block::SCALAR));
        let (mut a, mut b, mut mask) = (a?, b?, mask?);
        unify(cx, &mut [&mut a, &mut b, &mut mask])?;
        Ok(Self { product: Multiply::masked(cx, &a, &b, mask)?, a, b, addend: None })
    }

    /// That of the result, in base zero.
    pub fn pattern(&self) -> PatternRef<'_> {
        self.addend.as_ref().map_or(&self.product.outcome, |(_, merge)| &merge.outcome).pattern()
    }

    /// Sets `into` to the result's values, given those of `A` and `B`, and β and those of `D` if the plan has one.
    pub fn run(
        &self,
        cx: &mut Context,
        alpha: impl Into<Number>,
        a: View<'_>,
        b: View<'_>,
        addend: Option<(Number, View<'_>)>,
        into: ViewMut<'_>,
    ) -> Result<()> {
        let (alpha, (beta, last), sum) = (alpha.into(), addend.unwrap_or((0.into(), b)), into.dtype().accumulator());
        if addend.is_some() != self.addend.is_some() {
            return Err(Error::Argument("a run takes the values of D exactly if its plan took the pattern".into()));
        }
        check_run(cx, &[("A", a), ("B", b), ("D", last)], (alpha, beta), &into, self.pattern().nnz())?;
        let multiply = |cx: &mut Context, into: ViewMut<'_>| {
            self.a.stage(cx, a, sum, |cx, a| {
                self.b.stage(cx, b, sum, |cx, b| self.product.run(cx, (&self.a, &self.b), (alpha, a, b), into))
            })
        };
        staged(cx, into, |cx, into| {
            let Some((d, merge)) = &self.addend else { return multiply(cx, into) };
            let side = self.product.outcome.side();
            d.stage(cx, last, sum, |cx, last| {
                cx.with_scratch([(sum, side.len())], |cx, [mut product]| {
                    multiply(cx, product.reborrow())?;
                    merge.run(cx, (&side, d), [(1.into(), product.view()), (beta, last)], into)
                })
            })
        })
    }
}

/// The pattern of `op(P)·A·P`, as multigrid needs it with the transpose or the adjoint, for any values.
pub struct Galerkin<'a> {
    /// `op(P)`, `A` and `P`.
    sides: [Side<'a>; 3],
    inner: Multiply,
    outer: Multiply,
}

impl<'a> Galerkin<'a> {
    /// Finds the pattern, and waits for that.
    pub fn new(cx: &Context, op: Op, a: PatternRef<'a>, p: PatternRef<'a>) -> Result<Self> {
        let (middle, right) = blocks((Op::None, &a.structure), (Op::None, &p.structure));
        let left = block_of(op, &p.structure);
        let blocks =
            if right.area() > 1 && left.width == middle.height { [left, middle, right] } else { [Block::SCALAR; 3] };
        let (mut r, mut a, mut p) = (
            Side::new(cx, (op, p), blocks[0])?,
            Side::new(cx, (Op::None, a), blocks[1])?,
            Side::new(cx, (Op::None, p), blocks[2])?,
        );
        unify(cx, &mut [&mut r, &mut a, &mut p])?;
        let inner = Multiply::new(cx, &a, &p, None)?.0;
        Ok(Self { outer: Multiply::new(cx, &r, &inner.outcome.side(), None)?.0, inner, sides: [r, a, p] })
    }

    /// That of the result, in base zero.
    pub fn pattern(&self) -> PatternRef<'_> {
        self.outer.outcome.pattern()
    }

    /// Sets `into` to the result's values, given those of `A` and `P`.
    pub fn run(&self, cx: &mut Context, a: View<'_>, p: View<'_>, into: ViewMut<'_>) -> Result<()> {
        check_run(cx, &[("A", a), ("P", p)], (1.into(), 0.into()), &into, self.pattern().nnz())?;
        let ([left, middle, right], side, sum) = (&self.sides, self.inner.outcome.side(), into.dtype().accumulator());
        cx.with_scratch([(sum, side.len())], |cx, [mut inner]| {
            middle.stage(cx, a, sum, |cx, a| {
                right.stage(cx, p, sum, |cx, p| self.inner.run(cx, (middle, right), (1.into(), a, p), inner.reborrow()))
            })?;
            left.stage(cx, p, sum, |cx, r| {
                staged(cx, into, |cx, into| self.outer.run(cx, (left, &side), (1.into(), r, inner.view()), into))
            })
        })
    }
}
