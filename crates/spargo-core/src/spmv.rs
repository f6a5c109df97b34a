//! The arguments of `y = α·op(A)·x + β·y`, and what every back end's plans share.

use std::{fmt, str::FromStr};

use crate::{Dtype, Error, Number, Result, Storage, Strided};

/// What is done to a matrix before it multiplies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Op {
    /// `A`
    #[default]
    None,
    /// `Aᵀ`
    Transpose,
    /// `Aᴴ`, the conjugate transpose
    Adjoint,
    /// The conjugate, not transposed
    Conjugate,
}

impl Op {
    /// Every op.
    pub const ALL: [Self; 4] = [Self::None, Self::Transpose, Self::Adjoint, Self::Conjugate];

    /// The op that does these two things or not.
    #[inline]
    pub fn new(transposes: bool, conjugates: bool) -> Self {
        [[Self::None, Self::Conjugate], [Self::Transpose, Self::Adjoint]][usize::from(transposes)]
            [usize::from(conjugates)]
    }

    /// This op, and then `other`.
    #[inline]
    pub fn then(self, other: Self) -> Self {
        Self::new(self.transposes() != other.transposes(), self.conjugates() != other.conjugates())
    }

    /// Whether rows and columns change places.
    pub fn transposes(self) -> bool {
        matches!(self, Self::Transpose | Self::Adjoint)
    }

    /// Whether values are conjugated.
    pub fn conjugates(self) -> bool {
        matches!(self, Self::Adjoint | Self::Conjugate)
    }

    /// The rows and columns of `op(A)`, from those of `A`.
    pub fn shape(self, rows: usize, cols: usize) -> (usize, usize) {
        if self.transposes() { (cols, rows) } else { (rows, cols) }
    }
}

impl FromStr for Op {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "n" | "N" => Ok(Self::None),
            "t" | "T" => Ok(Self::Transpose),
            "h" | "H" => Ok(Self::Adjoint),
            _ => Err(Error::Argument(format!("`{name}` is not n (none), t (transpose) or h (adjoint)"))),
        }
    }
}

/// The dense side of a product. With β = 0 the old `y` is never read.
#[derive(Clone, Copy, Debug)]
pub struct Operands<X, Y> {
    /// Scales the product.
    pub alpha: Number,
    /// The input.
    pub x: Strided<X>,
    /// Scales the old `y`.
    pub beta: Number,
    /// The output. Its [accumulator](Dtype::accumulator) is the type of all arithmetic.
    pub y: Strided<Y>,
}

impl<X, Y> Operands<X, Y> {
    /// Sets α and β.
    #[inline]
    pub fn scaled(self, alpha: impl Into<Number>, beta: impl Into<Number>) -> Self {
        Self { alpha: alpha.into(), beta: beta.into(), ..self }
    }

    /// The same operands over other storage.
    #[inline]
    pub fn try_map<A, B>(
        self,
        input: impl FnOnce(X) -> Result<A>,
        output: impl FnOnce(Y) -> Result<B>,
    ) -> Result<Operands<A, B>> {
        Ok(Operands { alpha: self.alpha, x: self.x.try_map(input)?, beta: self.beta, y: self.y.try_map(output)? })
    }
}

impl<X: Storage, Y: Storage> Operands<X, Y> {
    /// The operands of `y = op(A)·x`, over whole arrays.
    #[inline]
    pub fn new(x: impl Into<X>, y: impl Into<Y>) -> Self {
        Self::strided(Strided::whole(x.into()), Strided::whole(y.into()))
    }

    /// The operands of `y = op(A)·x`, with any strides.
    #[inline]
    pub fn strided(x: Strided<X>, y: Strided<Y>) -> Self {
        Self { alpha: Number::Int(1), x, beta: Number::Int(0), y }
    }

    /// Checks the operands against an `op(A)` of this shape and value type.
    pub fn check(&self, (rows, cols): (usize, usize), values: Dtype) -> Result<()> {
        let Self { x, y, .. } = self;
        if (y.len, x.len) != (rows, cols) {
            let (x, y) = (x.len, y.len);
            return Err(Error::Shape(format!(
                "op(A) is {rows} × {cols}, so x needs {cols} elements and y {rows}, but x has {x} and y has {y}"
            )));
        }
        x.check_bounds("x")?;
        y.check_output("y")?;
        check_types(("y", y.data.dtype()), &[("A", values), ("x", x.data.dtype())], self.alpha, self.beta)
    }
}

/// Checks that the arithmetic of a product's output holds its inputs and its scalars.
#[inline]
pub fn check_types((name, output): (&str, Dtype), inputs: &[(&str, Dtype)], alpha: Number, beta: Number) -> Result<()> {
    if output == Dtype::I8 {
        return Err(Error::Type(format!("{name} cannot be i8: products of i8 go to i32 or f32")));
    }
    let sum = output.accumulator();
    if let Some((name, dtype)) = inputs.iter().find(|(_, dtype)| !dtype.fits(sum)) {
        return Err(Error::Type(format!("{name} is {dtype}, which a product into {output} cannot hold")));
    }
    match [("alpha", alpha), ("beta", beta)].into_iter().find(|(_, scalar)| !scalar.suits(sum)) {
        Some((name, scalar)) => Err(Error::Type(format!("{name} is {scalar}, which is not a value of {sum}"))),
        None => Ok(()),
    }
}

/// A layout that a plan can be made to use, whether or not it is the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Rows stay in CSR order, cut into tiles of equal work, with the indices as given.
    Tiles,
    /// Tiles with 16-bit columns wherever a tile's columns are close enough.
    NarrowTiles,
    /// Slices of rows side by side, with a column for each entry. Packed plans only.
    Slices,
    /// Slices that store one offset for each diagonal wherever they can. Packed plans only.
    Diagonals,
    /// Slices of rows that are sorted by length, with the long ones set apart. Packed plans only.
    SortedSlices,
}

impl Strategy {
    /// Every strategy.
    pub const ALL: [Self; 5] = [Self::Tiles, Self::NarrowTiles, Self::Slices, Self::Diagonals, Self::SortedSlices];

    /// Whether it moves values, which only a packed plan may do.
    pub fn is_sliced(self) -> bool {
        matches!(self, Self::Slices | Self::Diagonals | Self::SortedSlices)
    }
}

/// How to make a plan.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlanOptions {
    /// A packed plan keeps plain values, so that it can take new ones.
    pub updatable: bool,
    /// Overrides the choice of layout.
    pub strategy: Option<Strategy>,
}

/// What a plan chose, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlanInfo {
    /// The layout that holds most of the entries.
    pub strategy: Strategy,
    /// The facts about the matrix that led to it.
    pub reason: String,
    /// The memory that the plan owns.
    pub bytes: usize,
}

impl fmt::Display for PlanInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, {} bytes: {}", self.strategy, self.bytes, self.reason)
    }
}

/// `part` of `whole` as a whole percentage, for a [`PlanInfo::reason`].
pub fn percent(part: usize, whole: usize) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}
