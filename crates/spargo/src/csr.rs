//! CSR matrices and patterns over borrowed arrays.

use spargo_core::{Csr, Error, OnHost, Pattern, Result, Storage};

use crate::{Context, View};

/// A borrowed CSR pattern that has been validated.
#[derive(Clone, Copy, Debug)]
pub struct PatternRef<'a>(Pattern<View<'a>>);

impl<'a> PatternRef<'a> {
    /// Validates the arrays on the device that holds them, which must be the context's, and waits for that.
    pub fn new(cx: &Context, pattern: Pattern<View<'a>>) -> Result<Self> {
        let entries = match cx.stream() {
            None => pattern.try_map(|array| array.0.on_host())?.validate(&OnHost),
            Some(stream) => pattern.try_map(|array| array.0.on_gpu(stream.gpu()))?.validate(stream),
        }?;
        Ok(Self(Pattern { indices: pattern.indices.slice(0..entries)?, ..pattern }))
    }

    /// The arrays, with no indices past the last offset.
    pub fn parts(&self) -> Pattern<View<'a>> {
        self.0
    }

    /// The number of entries.
    pub fn nnz(&self) -> usize {
        self.0.indices.len()
    }

    /// The matrix with these values. Any past the last entry are ignored.
    pub fn with_values(&self, values: impl Into<View<'a>>) -> Result<CsrRef<'a>> {
        let values = leading_values(values.into(), self.nnz())?;
        Ok(CsrRef { parts: Csr { pattern: self.0, values }, is_validated: true })
    }
}

pub(crate) fn leading_values(values: View<'_>, entries: usize) -> Result<View<'_>> {
    let short = |_| Error::Shape(format!("the pattern has {entries} entries, but there are {} values", values.len()));
    values.slice(0..entries).map_err(short)
}

/// A CSR matrix over borrowed arrays.
#[derive(Clone, Copy, Debug)]
pub struct CsrRef<'a> {
    parts: Csr<View<'a>>,
    is_validated: bool,
}

impl<'a> CsrRef<'a> {
    /// Validates the arrays on the device that holds them, which must be the context's, and waits for that.
    pub fn new(cx: &Context, parts: Csr<View<'a>>) -> Result<Self> {
        PatternRef::new(cx, parts.pattern)?.with_values(parts.values)
    }

    /// Checks only types and lengths, so it reads nothing and never waits.
    ///
    /// If the offsets or indices are invalid, a one-shot product gives a meaningless `y` but stays inside its arrays,
    /// and making a plan fails.
    #[inline]
    pub fn unvalidated(parts: Csr<View<'a>>) -> Result<Self> {
        parts.pattern.check_layout()?;
        let room = parts.pattern.indices.len().min(parts.values.len());
        Ok(Self { parts: leading_entries(parts, room)?, is_validated: false })
    }

    /// For arrays that were validated with `entries` entries, and cannot have changed.
    pub(crate) fn revisited(parts: Csr<View<'a>>, entries: usize) -> Self {
        Self { parts: leading_entries(parts, entries).expect("validation counted them"), is_validated: true }
    }

    /// The arrays.
    #[inline]
    pub fn parts(&self) -> Csr<View<'a>> {
        self.parts
    }

    /// The pattern, which is validated now if it was not before.
    pub fn pattern(&self, cx: &Context) -> Result<PatternRef<'a>> {
        if self.is_validated { Ok(PatternRef(self.parts.pattern)) } else { PatternRef::new(cx, self.parts.pattern) }
    }
}

#[inline]
fn leading_entries(Csr { pattern, values }: Csr<View<'_>>, entries: usize) -> Result<Csr<View<'_>>> {
    Ok(Csr {
        pattern: Pattern { indices: pattern.indices.slice(0..entries)?, ..pattern },
        values: values.slice(0..entries)?,
    })
}
