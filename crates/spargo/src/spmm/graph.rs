//! What graph layers need beside the sum. Each stored entry is an edge of its own, also if it is a repeat.

use spargo_core::{
    Combination, Dtype, Error, Finish, Format, Op, Order, Result, Storage, Symmetry,
    spmm::{Batch, Dense, Reduction},
};

use super::{
    Analysed, Operands,
    run::{self, How, set_one},
};
use crate::{
    Context, MatrixRef, View, ViewMut,
    convert::slot,
    overlap::{check_apart, whole},
    primitives::check_positions,
    spmv::{self, Entries, Term, terms},
};

impl How<'_> {
    /// Checks that it suits these operands, and a matrix of `values` values.
    pub fn check(&self, cx: &Context, values: usize, operands: &Operands<'_>) -> Result<()> {
        let (reduction, c) = (self.reduction, &operands.c);
        if reduction == Reduction::Mean && c.data.dtype().is_integer()
            || reduction.is_extreme() && c.data.dtype().is_complex()
        {
            return Err(Error::Type(format!("there is no {reduction:?} in {}", c.data.dtype())));
        }
        let Some(winners) = self.winners.as_ref().map(ViewMut::view) else { return Ok(()) };
        cx.check_place(winners).and_then(|()| check_positions("the winners", winners))?;
        match winners.len() {
            _ if !reduction.is_extreme() => Err(Error::Argument(format!("a {reduction:?} has no winners"))),
            _ if !Dtype::index_for(values).fits(winners.dtype()) => {
                Err(Error::IndexOverflow { what: "entries", count: values, array: "winners" })
            }
            len if Some(len) != c.rows.checked_mul(c.cols) => {
                Err(Error::Shape(format!("a C of {} × {} does not have {len} winners", c.rows, c.cols)))
            }
            _ => Ok(()),
        }
    }
}

/// The rows of `op(A)`, each of whose terms is an edge.
#[allow(clippy::large_enum_variant, reason = "it lives on the stack, for one call")]
enum Edges<'a> {
    InPlace(Term<'a>),
    Analysed(Analysed<'a>),
}

impl<'a> Edges<'a> {
    fn new(cx: &Context, op: Op, a: MatrixRef<'a>) -> Result<Self> {
        let is_in_place = |term: &Term<'_>| match term.entries {
            Entries::Rows(_) => !term.op.transposes(),
            Entries::Triplets(triplets) => triplets.is_grouped && !term.op.transposes() && cx.stream().is_some(),
            Entries::Bands(_) => false,
        };
        match &terms(op, a)?[..] {
            [term] if is_in_place(term) => Ok(Self::InPlace(term.clone())),
            _ => Analysed::new(cx, op, a.pattern(cx)?).map(Self::Analysed),
        }
    }

    fn reduce(&self, cx: &mut Context, values: View<'_>, how: How<'_>, operands: Operands<'_>) -> Result<()> {
        match self {
            Self::InPlace(term) => run::run(cx, &Term { values, ..term.clone() }, (Batch::ONE, None), how, operands),
            Self::Analysed(plan) => plan.reduce(cx, how.reduction, values, operands, how.winners),
        }
    }
}

/// `C = α·R + β·C`, where `R[i, j]` is the `reduction` of `op(A)[i, k]·B[k, j]` over the entries of row `i`.
///
/// For the greatest or the least, `winners` takes the position among the values of each element's entry, row by row,
/// or −1 where the row has none. CSR and triplets in row order are read in place; anything else is analysed first.
pub fn reduce(
    cx: &mut Context,
    reduction: Reduction,
    op: Op,
    a: MatrixRef<'_>,
    operands: Operands<'_>,
    winners: Option<ViewMut<'_>>,
) -> Result<()> {
    let (how, parts) = (How { reduction, winners }, a.parts());
    run::check(cx, op.shape(a.shape().0, a.shape().1), (&parts.structure, parts.values), 1, &operands)?;
    how.check(cx, a.nnz(), &operands)?;
    Edges::new(cx, op, a)?.reduce(cx, parts.values, how, operands)
}

/// Sets `into` to the softmax of each row's values, in their order. The matrix is CSR, CSC or triplets, of real floats.
pub fn softmax(cx: &mut Context, a: MatrixRef<'_>, mut into: ViewMut<'_>) -> Result<()> {
    let (parts, (rows, cols), len, dtype) = (a.parts(), a.shape(), a.nnz(), a.dtype());
    if !matches!(
        (a.format(), parts.structure.symmetry),
        (Format::Csr | Format::Csc | Format::Coo | Format::CooPairs, Symmetry::General)
    ) {
        return Err(Error::Argument(format!("a softmax takes general CSR, CSC or triplets, not {:?}", a.format())));
    }
    if dtype.is_integer() || dtype.is_complex() || into.dtype() != dtype {
        return Err(Error::Type(format!(
            "a softmax takes real floats to the same type, not {dtype} to {}",
            into.dtype()
        )));
    }
    if into.len() < len {
        return Err(Error::Shape(format!("the matrix has {len} values, but there is room for {}", into.len())));
    }
    [parts.values, into.view()].into_iter().try_for_each(|array| cx.check_place(array))?;
    check_apart("the softmax", whole(into.view()), &parts.structure, &[whole(parts.values)])?;
    let (edges, sum) = (Edges::new(cx, Op::None, a)?, dtype.accumulator());
    cx.with_scratch(
        [(Dtype::index_for(rows), len), (sum, len), (sum, rows), (sum, 1)],
        |cx, [mut owners, mut powers, mut totals, mut one]| {
            set_one(cx, one.reborrow())?;
            cx.each(len, |f, entry| f.output(owners.reborrow()).store(entry, slot(f, &parts.structure, entry).row))?;
            let ones = Dense { strides: (0, 0), ..Dense::new((cols, 1), Order::RowMajor, one.view()) };
            // Each value meets its row's greatest, and then its power meets the row's sum.
            let mut step = |cx: &mut Context, reduction, finish, values: View<'_>, into: ViewMut<'_>| {
                edges.reduce(
                    cx,
                    values,
                    How { reduction, winners: None },
                    Operands::new(ones, Dense::new((rows, 1), Order::RowMajor, totals.reborrow())),
                )?;
                let how = Combination {
                    from: Some(owners.view()),
                    weights: Some(values),
                    finish,
                    ..Combination::plain(len, sum)
                };
                cx.combine(how, spmv::Operands::new(totals.view(), into))
            };
            step(cx, Reduction::Max, Finish::Exponential, parts.values, powers.reborrow())?;
            step(cx, Reduction::Sum, Finish::Quotient, powers.view(), into.reborrow())
        },
    )
}
