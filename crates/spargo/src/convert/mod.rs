//! Conversion between formats, index types, bases and value types.
//!
//! Every format is read into compressed lines and built from them, so every pair of formats works. To keep a
//! conversion's permutation, the same steps run on the values' positions in place of the values.

mod build;
mod direct;
mod held;
mod outline;
mod read;
mod repeats;
mod slots;
mod transfer;

pub(crate) use held::Held;
pub(crate) use outline::Outline;
pub(crate) use read::{Lines, Source, take};
pub(crate) use slots::slot;
use spargo_core::{
    Base, Dtype, Error, Format, Layout, Op, Parts, Result, Role, Sortedness, Storage, Structure, check_index_types,
};
pub use transfer::Transfer;

use self::build::Built;
use crate::{Array, Context, Matrix, MatrixRef, View};

/// What a conversion makes. A [`Format`] alone is one, which changes nothing else.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The format.
    pub format: Format,
    /// What is done to the matrix on the way.
    pub op: Op,
    /// The base, if it is to change.
    pub base: Option<Base>,
    /// The types of the offsets and the indices. With none they stay, unless the result needs wider ones.
    pub index_types: Option<(Dtype, Dtype)>,
    /// The type of the values, if it is to change. They convert as in [`Context::cast`].
    pub dtype: Option<Dtype>,
    /// Leaves repeated entries apart and in their order. Blocks and dense matrices add them up all the same.
    pub keeps_repeats: bool,
}

impl From<Format> for Target {
    fn from(format: Format) -> Self {
        Self { format, op: Op::None, base: None, index_types: None, dtype: None, keeps_repeats: false }
    }
}

impl Target {
    /// The shape of the result, if the target suits it.
    fn check(&self, (rows, cols): (usize, usize)) -> Result<(usize, usize)> {
        self.index_types.map_or(Ok(()), |(offsets, indices)| check_index_types(offsets, indices))?;
        self.format.check(self.op.shape(rows, cols)).map(|()| self.op.shape(rows, cols))
    }

    fn merges(&self) -> bool {
        !self.keeps_repeats
            || matches!(self.format, Format::Bsr(_) | Format::Bsc(_) | Format::BlockedEll(_) | Format::Dense(_))
    }

    /// The sorted lines of `op(A)` that the format is built from, with their repeats and not yet conjugated.
    fn read<'a>(&self, cx: &Context, source: Source<'a>) -> Result<Lines<'a>> {
        let (structure, transposes) = (source.pattern.structure, self.op.transposes());
        let shape = self.check(structure.shape())?;

        let by_columns =
            build::direction(self.format, shape).map_or(source.favours_columns(), |direction| direction != transposes);
        // A dense result has every element, so it can keep the sign of a zero.
        let source = Source { nonzero: source.nonzero.filter(|_| !matches!(self.format, Format::Dense(_))), ..source };
        let lines = source.read(cx, by_columns)?.turned(cx, by_columns)?.sorted(cx)?;
        Ok(Lines { by_columns: by_columns != transposes, ..lines })
    }

    /// The arrays of `lines` in the format. What the target leaves open is as in `like`.
    fn build(&self, cx: &Context, mut lines: Lines<'_>, like: &Structure<View<'_>>) -> Result<Parts<Array>> {
        if matches!(self.format, Format::Csr | Format::Csc | Format::Coo) {
            lines.own_entries(cx)?;
        }
        let shape = Op::new(lines.by_columns, false).shape(lines.csr.pattern.rows, lines.csr.pattern.cols);
        self.encode(cx, shape, build::build(cx, lines, self.format)?, like)
    }

    /// Arrays of its own, with the target's base and index types, for a matrix in base zero.
    pub(crate) fn encode(
        &self,
        cx: &Context,
        shape: (usize, usize),
        (layout, values): Built<'_>,
        like: &Structure<View<'_>>,
    ) -> Result<Parts<Array>> {
        let (base, old) = (self.base.unwrap_or(like.base), like.index_types());
        let (mut entries, (count, what)) = (0, self.format.index_range(shape));
        layout.as_ref().map(|role, array| entries = if role == Role::Indices { array.len() } else { entries });
        let needs =
            (Dtype::index_for(entries + base as usize), Dtype::index_for((count + base as usize).saturating_sub(1)));
        let (offsets, indices) = self.index_types.unwrap_or_else(|| {
            let indices = old.1.common(needs.1);
            (old.0.common(needs.0).common(indices), indices)
        });
        let encode = |role, array: Held<'_>| match role {
            Role::Offsets if !needs.0.fits(offsets) => {
                Err(Error::IndexOverflow { what: "entries", count: entries, array: "offsets" })
            }
            Role::Indices if !needs.1.fits(indices) => Err(Error::IndexOverflow { what, count, array: "indices" }),
            _ => array.shifted(cx, if role == Role::Offsets { offsets } else { indices }, base as i64)?.into_owned(cx),
        };
        Ok(Parts::new(shape, layout.try_map(encode)?, values.into_owned(cx)?).in_base(base))
    }

    /// The pattern of the result, and how any values get there.
    pub(crate) fn outline(&self, cx: &Context, source: Source<'_>) -> Result<(Structure<Array>, Sortedness, Transfer)> {
        let structure = &source.pattern.structure;
        let mut lines = self.read(cx, Source { values: None, ..source })?;
        let rounds = self.merges().then(|| lines.merge_pattern(cx)).transpose()?.flatten();
        let mut terms = None;
        if let Some(rounds) = &rounds {
            let sums = cx.map(Dtype::index_for(rounds.count()), rounds.count(), |_, sum| sum + 1)?;
            terms = Some(std::mem::replace(&mut lines.csr.values, sums.into()).into_owned(cx)?);
        }
        let sortedness = known(self.format, lines.sortedness);
        let Parts { structure: built, values: places } = self.build(cx, lines, structure)?;
        let is_in_order = matches!(
            built.layout,
            Layout::Csr { .. }
                | Layout::Csc { .. }
                | Layout::Coo { .. }
                | Layout::CooPairs { .. }
                | Layout::Vector { .. }
        );
        let (sources, sums) = match rounds.zip(terms) {
            Some((rounds, terms)) => (terms, Some((rounds, (!is_in_order).then_some(places)))),
            None => (places, None),
        };
        let transfer = Transfer { conjugates: self.op.conjugates(), sums, ..Transfer::of_lines(sources, structure) };
        Ok((built, sortedness, transfer))
    }

    /// The matrix that `lines` hold, which go in the format's direction and are sorted.
    pub(crate) fn finish(&self, cx: &Context, lines: Lines<'_>, like: &Structure<View<'_>>) -> Result<Matrix> {
        let sortedness = lines.sortedness;
        Ok(Matrix::trusted(self.build(cx, lines, like)?, known(self.format, sortedness)))
    }
}

/// What a matrix of `format` knows of lines that were this orderly.
fn known(format: Format, sortedness: Sortedness) -> Sortedness {
    if matches!(format, Format::Hyb(_)) { Sortedness::Grouped } else { sortedness }
}

/// `values` as `dtype` if that is the wider type, so that repeats are added up in it.
fn widened<'a>(cx: &Context, values: View<'a>, dtype: Option<Dtype>) -> Result<Held<'a>> {
    match dtype.filter(|&dtype| dtype != values.dtype() && values.dtype().common(dtype) == dtype) {
        Some(dtype) => cx.cast(values, dtype).map(Held::Owned),
        None => Ok(Held::Borrowed(values)),
    }
}

fn conjugated<'a>(cx: &Context, values: Held<'a>, op: Op) -> Result<Held<'a>> {
    if !(op.conjugates() && values.dtype().is_complex()) {
        return Ok(values);
    }
    let mut into = cx.allocate(values.dtype(), values.len())?;
    cx.each(values.len(), |f, entry| f.copy((&values, entry), (&mut into, entry), Some(f.number(1))))
        .map(|()| into.into())
}

fn narrowed<'a>(cx: &Context, values: Held<'a>, dtype: Option<Dtype>) -> Result<Held<'a>> {
    match dtype.filter(|&dtype| dtype != values.dtype()) {
        Some(dtype) => cx.cast(&values, dtype).map(Held::Owned),
        None => Ok(values),
    }
}

impl<'a> MatrixRef<'a> {
    /// The validated matrix, whose entries if it is dense are the elements that are not zero.
    pub(crate) fn source(&self, cx: &Context) -> Result<Source<'a>> {
        let a = self.validated(cx)?;
        Ok(Source { pattern: a.pattern, values: Some(a.values), nonzero: Some(a.values) })
    }

    /// The matrix in another format, or with other types or another base.
    ///
    /// Stored zeros stay, also those inside blocks. The entries of a dense matrix are its elements that are not zero.
    pub fn convert(&self, cx: &Context, target: impl Into<Target>) -> Result<Matrix> {
        self.convert_to(cx, target.into())
    }

    fn convert_to(&self, cx: &Context, target: Target) -> Result<Matrix> {
        let source = self.source(cx)?;
        let values = widened(cx, source.values.unwrap_or(self.values), target.dtype)?;
        let (shape, structure) = (target.check(self.shape())?, &source.pattern.structure);
        if let Some((layout, moved)) = direct::convert(cx, source.pattern, values.view(), target.op, target.format)? {
            let moved = narrowed(cx, conjugated(cx, moved, target.op)?, target.dtype)?;
            return Ok(Matrix::trusted(target.encode(cx, shape, (layout, moved), structure)?, Sortedness::Canonical));
        }
        let mut lines = target.read(cx, Source { values: Some(values.view()), ..source })?;
        lines.csr.values = conjugated(cx, lines.csr.values, target.op)?;
        if target.merges() {
            lines = lines.canonical(cx)?;
        }
        lines.csr.values = narrowed(cx, lines.csr.values, target.dtype)?;
        target.finish(cx, lines, structure)
    }

    /// As [`MatrixRef::convert`], with what it takes to convert other values on this pattern in one pass.
    ///
    /// From triplets with repeats, that is the assembly of a finite-element matrix.
    pub fn convert_keeping(&self, cx: &Context, target: impl Into<Target>) -> Result<(Matrix, Transfer)> {
        self.convert_keeping_to(cx, target.into())
    }

    fn convert_keeping_to(&self, cx: &Context, target: Target) -> Result<(Matrix, Transfer)> {
        let source = self.source(cx)?;
        let (built, sortedness, transfer) = target.outline(cx, source)?;
        let from = widened(cx, source.values.unwrap_or(self.values), target.dtype)?;
        let mut values = cx.allocate(from.dtype(), transfer.count())?;
        transfer.apply(cx, &from, &mut values)?;
        let values = narrowed(cx, values.into(), target.dtype)?.into_owned(cx)?;
        Ok((Matrix::trusted(Parts { structure: built, values }, sortedness), transfer))
    }

    /// The transpose, in the same format.
    pub fn transpose(&self, cx: &Context) -> Result<Matrix> {
        self.convert(cx, Target { op: Op::Transpose, ..self.format().into() })
    }

    /// The same entries in order, with repeats left apart. [`MatrixRef::convert_keeping`] also gives the permutation.
    pub fn sort(&self, cx: &Context) -> Result<Matrix> {
        self.convert(cx, Target { keeps_repeats: true, ..self.format().into() })
    }

    /// The same matrix in order, with repeats added up.
    pub fn sum_repeats(&self, cx: &Context) -> Result<Matrix> {
        self.convert(cx, self.format())
    }
}
