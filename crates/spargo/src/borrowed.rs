//! Matrices and patterns of any format, over borrowed arrays.

use std::ops::Range;

use spargo_core::{Dtype, Error, Format, Layout, Parts, Result, Role, Sortedness, Storage, Structure, Symmetry};

use crate::{Context, View, validate::sortedness};

/// A borrowed structure that has been validated.
#[derive(Clone, Copy, Debug)]
pub struct PatternRef<'a> {
    pub(crate) structure: Structure<View<'a>>,
    pub(crate) sortedness: Sortedness,
}

/// `structure` with no more than `len` indices.
#[inline]
pub(crate) fn trimmed(structure: Structure<View<'_>>, len: usize) -> Result<Structure<View<'_>>> {
    let trim = |role, array: View<'_>| if role == Role::Indices { len.min(array.len()) } else { array.len() };
    Ok(structure.with(structure.layout.try_map(|role, array| array.slice(0..trim(role, array)))?))
}

impl<'a> PatternRef<'a> {
    /// Validates the arrays on the device that holds them, which must be the context's, and waits for that.
    pub fn new(cx: &Context, structure: impl Into<Structure<View<'a>>>) -> Result<Self> {
        let structure = structure.into();
        structure.layout.try_map(|_, array| cx.check_place(array))?;
        let structure = trimmed(structure, structure.validate(cx)?.unwrap_or(usize::MAX))?;
        Ok(Self { structure, sortedness: sortedness(cx, &structure)? })
    }

    /// The arrays, with no indices past the last offset.
    pub fn structure(&self) -> Structure<View<'a>> {
        self.structure
    }

    /// How orderly the entries are known to be.
    pub fn sortedness(&self) -> Sortedness {
        self.sortedness
    }

    /// The number of values that it takes, padding included.
    pub fn nnz(&self) -> usize {
        self.structure.value_count()
    }

    /// The matrix with these values. Any past the last entry are ignored.
    #[inline]
    pub fn with_values(&self, values: impl Into<View<'a>>) -> Result<MatrixRef<'a>> {
        Ok(MatrixRef { pattern: *self, values: leading_values(values.into(), self.nnz())?, is_validated: true })
    }
}

#[inline]
pub(crate) fn leading_values(values: View<'_>, entries: usize) -> Result<View<'_>> {
    let short = |_| Error::Shape(format!("the pattern has {entries} entries, but there are {} values", values.len()));
    values.slice(0..entries).map_err(short)
}

impl<'a> From<PatternRef<'a>> for Structure<View<'a>> {
    fn from(pattern: PatternRef<'a>) -> Self {
        pattern.structure
    }
}

/// A matrix of any format over borrowed arrays.
///
/// Operations see the matrix that the arrays stand for: repeats add up, and a symmetry is filled in. Those that make a
/// matrix run on the context's device, and may wait for it. Their results are sorted and free of repeats.
#[derive(Clone, Copy, Debug)]
pub struct MatrixRef<'a> {
    /// It is only known to be valid if `is_validated`.
    pub(crate) pattern: PatternRef<'a>,
    pub(crate) values: View<'a>,
    is_validated: bool,
}

impl<'a> MatrixRef<'a> {
    /// As [`PatternRef::new`], with values.
    pub fn new(cx: &Context, parts: impl Into<Parts<View<'a>>>) -> Result<Self> {
        let Parts { structure, values } = parts.into();
        cx.check_place(values)?;
        PatternRef::new(cx, structure)?.with_values(values)
    }

    /// Checks only types and lengths, so it reads nothing and never waits.
    ///
    /// If the offsets or indices are invalid, a one-shot product gives a meaningless `y` but stays inside its arrays.
    /// Every other operation validates first.
    #[inline]
    pub fn unvalidated(parts: impl Into<Parts<View<'a>>>) -> Result<Self> {
        let Parts { mut structure, values } = parts.into();
        structure.check_layout()?;
        if let Some((_, block, _)) = structure.compressed() {
            structure = trimmed(structure, values.len() / block.area())?;
        }
        Ok(Self {
            is_validated: false,
            ..PatternRef { structure, sortedness: Sortedness::Unordered }.with_values(values)?
        })
    }

    /// For arrays that were found to be valid and this orderly, with `len` indices in use, and cannot have changed.
    pub(crate) fn revisited(parts: Parts<View<'a>>, len: usize, sortedness: Sortedness) -> Self {
        let pattern = trimmed(parts.structure, len).map(|structure| PatternRef { structure, sortedness });
        pattern.and_then(|pattern| pattern.with_values(parts.values)).expect("validation counted them")
    }

    /// The arrays.
    #[inline]
    pub fn parts(&self) -> Parts<View<'a>> {
        Parts { structure: self.pattern.structure, values: self.values }
    }

    /// The rows and the columns.
    #[inline]
    pub fn shape(&self) -> (usize, usize) {
        self.pattern.structure.shape()
    }

    /// The type of the values.
    #[inline]
    pub fn dtype(&self) -> Dtype {
        self.values.dtype()
    }

    /// The format that it is in.
    pub fn format(&self) -> Format {
        self.pattern.structure.layout.format()
    }

    /// The number of values that it stores, padding included.
    pub fn nnz(&self) -> usize {
        self.values.len()
    }

    /// The pattern, which is validated now if it was not before.
    pub fn pattern(&self, cx: &Context) -> Result<PatternRef<'a>> {
        Ok(self.validated(cx)?.pattern)
    }

    pub(crate) fn validated(&self, cx: &Context) -> Result<Self> {
        if self.is_validated { cx.check_place(self.values).map(|()| *self) } else { Self::new(cx, self.parts()) }
    }

    /// For as many values as it has.
    pub(crate) fn with_other_values(&self, values: View<'a>) -> Self {
        Self { values, ..*self }
    }

    /// The transpose over the same arrays, such as CSC for CSR. Pairs and the ELL formats have none.
    pub fn transposed(&self) -> Option<Self> {
        let is_coo = self.format() == Format::Coo;
        let sortedness = if is_coo { Sortedness::Unordered } else { self.pattern.sortedness };
        Some(Self { pattern: PatternRef { structure: self.pattern.structure.transposed()?, sortedness }, ..*self })
    }

    /// These rows of a CSR matrix, over the same arrays. It reads two offsets, and so waits.
    pub fn rows(&self, cx: &Context, rows: Range<usize>) -> Result<Self> {
        let a = self.validated(cx)?;
        let structure = a.pattern.structure;
        let (Layout::Csr { offsets, indices }, Symmetry::General) = (structure.layout, structure.symmetry) else {
            return Err(Error::Unsupported("only a general CSR matrix has views of its rows: select them".into()));
        };
        if rows.start > rows.end || rows.end > structure.rows {
            return Err(Error::Index(format!("the range {rows:?} is outside {} rows", structure.rows)));
        }
        let entry = |row| Ok(cx.element(offsets, row)? as usize - structure.base as usize - structure.skipped);
        let entries = entry(rows.start)?..entry(rows.end)?;
        let layout =
            Layout::Csr { offsets: offsets.slice(rows.start..rows.end + 1)?, indices: indices.slice(entries.clone())? };
        let structure = Structure { rows: rows.len(), skipped: structure.skipped + entries.start, layout, ..structure };
        PatternRef { structure, ..a.pattern }.with_values(a.values.slice(entries)?)
    }
}
