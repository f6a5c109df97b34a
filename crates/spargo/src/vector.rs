//! Sparse vectors with dense ones: level 1 of the sparse BLAS.
//!
//! A sparse vector is a matrix in [`Format::Vector`], from [`Parts::vector`](crate::Parts::vector). If its indices
//! ascend, nothing here waits for the device, and only [`rotate`] allocates.

use spargo_core::{Combination, Error, Format, Layout, Number, Op, Result, Sortedness, Storage, Strided};

use crate::{
    Context, MatrixRef, PatternRef, View, ViewMut,
    convert::Source,
    spmv::{self, Operands},
};

/// The indices of a vector that is as long as `y`.
fn indices<'a>(x: &PatternRef<'a>, y: &Strided<impl Storage>) -> Result<View<'a>> {
    let (Layout::Vector { indices }, len) = (x.structure.layout, x.structure.rows.saturating_mul(x.structure.cols))
    else {
        return Err(Error::Argument(format!("x is {:?}, not a vector", x.structure.layout.format())));
    };
    if len != y.len {
        return Err(Error::Shape(format!("x has {len} elements, but y has {}", y.len)));
    }
    y.check_bounds("y").map(|()| indices)
}

/// Fails if the vector names an element twice.
pub(crate) fn check_distinct(cx: &Context, name: &str, x: PatternRef<'_>) -> Result<()> {
    let sorted = || Source { pattern: x, values: None, nonzero: None }.read(cx, false)?.sorted(cx);
    if x.sortedness == Sortedness::Canonical || sorted()?.sortedness == Sortedness::Canonical {
        return Ok(());
    }
    Err(Error::Argument(format!("{name} names an element twice")))
}

/// Calls `work` with `x`, or if that may have repeats, with their sums.
fn with_sums(cx: &Context, x: MatrixRef<'_>, work: impl FnOnce(MatrixRef<'_>) -> Result<()>) -> Result<()> {
    let x = x.validated(cx)?;
    if x.pattern.sortedness == Sortedness::Canonical { work(x) } else { work(x.convert(cx, Format::Vector)?.view()) }
}

fn check_values(x: &PatternRef<'_>, values: &impl Storage, y: &impl Storage) -> Result<()> {
    if values.len() != x.nnz() {
        return Err(Error::Shape(format!("x has {} entries, but {} values", x.nnz(), values.len())));
    }
    if values.dtype() != y.dtype() {
        return Err(Error::Type(format!("x is {}, but y is {}", values.dtype(), y.dtype())));
    }
    Ok(())
}

/// `y[i] = α·x[i] + β·y[i]` at the entries of `x`, which are distinct.
fn update(cx: &Context, x: PatternRef<'_>, operands: Operands<'_>) -> Result<()> {
    let how = Combination::plain(x.nnz(), operands.y.data.dtype().accumulator());
    cx.combine(Combination { into: Some(indices(&x, &operands.y)?), base: x.structure.base, ..how }, operands)
}

/// `y = α·x + β·y`. With β = 1 only the entries of `x` are touched.
pub fn axpby(
    cx: &Context,
    alpha: impl Into<Number>,
    x: MatrixRef<'_>,
    beta: impl Into<Number>,
    mut y: Strided<ViewMut<'_>>,
) -> Result<()> {
    let (alpha, beta, whole) = (alpha.into(), beta.into(), y.with(()));
    indices(&x.pattern, &y)?;
    Operands::strided(Strided::whole(x.values), whole.with(y.data.reborrow()))
        .scaled(alpha, beta)
        .check((y.len, x.nnz()), x.dtype())?;
    with_sums(cx, x, |x| {
        if beta != Number::Int(1) {
            let (how, nothing) =
                (Combination::plain(y.len, y.data.dtype().accumulator()), Strided::whole(x.values.slice(0..0)?));
            cx.combine(how, Operands::strided(nothing, whole.with(y.data.reborrow())).scaled(1, beta))?;
        }
        update(
            cx,
            x.pattern,
            Operands::strided(Strided::whole(x.values), whole.with(y.data.reborrow())).scaled(alpha, 1),
        )
    })
}

/// Sets the one element of `result`, whose type is that of the arithmetic, to `xᵀ·y`, or to `xᴴ·y` if `conjugates`.
pub fn dot(
    cx: &mut Context,
    conjugates: bool,
    x: MatrixRef<'_>,
    y: Strided<View<'_>>,
    result: ViewMut<'_>,
) -> Result<()> {
    indices(&x.pattern, &y)?;
    let row = x.transposed().filter(|_| x.shape().1 == 1).unwrap_or(x);
    spmv::one_shot(cx, Op::new(false, conjugates), row, Operands::strided(y, Strided::whole(result)))
}

/// Sets the values of `x` to the elements of `y` at its entries.
pub fn gather(cx: &Context, y: Strided<View<'_>>, x: PatternRef<'_>, values: ViewMut<'_>) -> Result<()> {
    let (indices, mut values) = (indices(&x, &y)?, values);
    check_values(&x, &values, &y.data)?;
    cx.each(x.nnz(), |f, entry| {
        f.copy((y.data, y.locate(f.input(indices).at(entry) - x.structure.base)), (values.reborrow(), entry), None)
    })
}

/// Sets the elements of `y` at the entries of `x` to `values`, or to zero if there are none.
fn overwrite(cx: &Context, x: PatternRef<'_>, values: View<'_>, mut y: Strided<ViewMut<'_>>) -> Result<()> {
    let (indices, whole) = (indices(&x, &y)?, y.with(()));
    cx.each(x.nnz(), |f, entry| {
        f.copy((values, entry), (y.data.reborrow(), whole.locate(f.input(indices).at(entry) - x.structure.base)), None)
    })
}

/// As [`gather`], and then sets those elements of `y` to zero.
pub fn gather_and_clear(
    cx: &Context,
    y: Strided<ViewMut<'_>>,
    x: PatternRef<'_>,
    mut values: ViewMut<'_>,
) -> Result<()> {
    y.check_output("y")?;
    gather(cx, y.with(y.data.view()), x, values.reborrow())?;
    overwrite(cx, x, values.view().slice(0..0)?, y)
}

/// Sets the elements of `y` at the entries of `x` to their values. Repeats add up first.
pub fn scatter(cx: &Context, x: MatrixRef<'_>, y: Strided<ViewMut<'_>>) -> Result<()> {
    indices(&x.pattern, &y)?;
    y.check_output("y")?;
    check_values(&x.pattern, &x.values, &y.data)?;
    with_sums(cx, x, |x| overwrite(cx, x.pattern, x.values, y))
}

/// At each entry of `x`, which must have no repeats, sets `(x, y)` to `(c·x + s·y, c·y − s·x)`.
pub fn rotate(
    cx: &Context,
    x: PatternRef<'_>,
    mut values: ViewMut<'_>,
    mut y: Strided<ViewMut<'_>>,
    (c, s): (Number, Number),
) -> Result<()> {
    let (whole, opposite) =
        (y.with(()), if let Number::Int(s) = s { Number::Int(s.wrapping_neg()) } else { Number::Float(-s.complex()) });
    let mut old = cx.allocate(values.dtype(), values.len())?;
    gather(cx, whole.with(y.data.view()), x, old.view_mut())?;
    check_distinct(cx, "x", x)?;
    let operands = Operands::strided(Strided::whole(values.view()), whole.with(y.data.reborrow())).scaled(opposite, c);
    operands.check((whole.len, x.nnz()), old.dtype())?;
    update(cx, x, operands)?;
    cx.combine(
        Combination::plain(x.nnz(), old.dtype().accumulator()),
        Operands::new(&old, values.reborrow()).scaled(s, c),
    )
}
