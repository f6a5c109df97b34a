//! Batches of sparse matrices.

use spargo_core::{Error, Layout, Parts, Result, Role, Storage, Structure, spmm::Batch};

use crate::{MatrixRef, PatternRef, View};

/// The part of `array` that one member takes, if all of them have theirs.
pub(super) fn share<'a>(
    array: View<'a>,
    name: &str,
    (count, step): (usize, usize),
    member: usize,
    len: Option<usize>,
) -> Result<View<'a>> {
    let room = count.saturating_sub(1).checked_mul(step).and_then(|last| array.len().checked_sub(last));
    let len = len.unwrap_or(if step > 0 { step } else { array.len() });
    if room.is_none_or(|room| room < len) {
        return Err(Error::Shape(format!(
            "{count} members of {len} {name} that lie {step} apart do not fit in {}",
            array.len()
        )));
    }
    array.slice(member * step..member * step + len)
}

/// One member of a batch whose arrays these are.
pub(super) fn member_of<'a>(all: &Structure<View<'a>>, batch: Batch, member: usize) -> Result<Structure<View<'a>>> {
    if batch.offsets == 0 && batch.indices == 0 {
        return Ok(*all);
    }
    all.layout.format().check(all.shape())?;
    let lines = match all.layout {
        Layout::SlicedEll { height, .. } => all.rows.div_ceil(height),
        Layout::Hyb { .. } => return Err(Error::Unsupported("a batch of HYB matrices must share one pattern".into())),
        _ => all.compressed().map_or(0, |(pattern, ..)| pattern.rows),
    };
    let layout = all.layout.try_map(|role, array| match role {
        Role::Offsets => share(array, "offsets", (batch.count, batch.offsets), member, Some(lines + 1)),
        Role::Indices => share(array, "indices", (batch.count, batch.indices), member, None),
    })?;
    Ok(all.with(layout))
}

/// Sparse matrices of one format and shape. A [`MatrixRef`] is a batch of one.
#[derive(Clone, Copy, Debug)]
pub struct Batched<'a> {
    pub(super) first: MatrixRef<'a>,
    pub(super) all: Parts<View<'a>>,
    pub(super) batch: Batch,
}

impl<'a> Batched<'a> {
    /// Members that each have their own pattern, or part of it. `all` has the shape of one, and the arrays of all.
    ///
    /// As for [`MatrixRef::unvalidated`], only types and lengths are checked.
    pub fn new(all: Parts<View<'a>>, batch: Batch) -> Result<Self> {
        let values = share(all.values, "values", (batch.count, batch.values), 0, None)?;
        Ok(Self {
            first: MatrixRef::unvalidated(Parts { structure: member_of(&all.structure, batch, 0)?, values })?,
            all,
            batch,
        })
    }

    /// One pattern with `count` sets of values, which lie `step` apart.
    pub fn with_values(
        pattern: PatternRef<'a>,
        values: impl Into<View<'a>>,
        count: usize,
        step: usize,
    ) -> Result<Self> {
        let (all, batch) = (
            Parts { structure: pattern.structure, values: values.into() },
            Batch { values: step, ..Batch::sharing(count) },
        );
        let values = share(all.values, "values", (count, step), 0, Some(pattern.nnz()))?;
        Ok(Self { first: pattern.with_values(values)?, all, batch })
    }

    /// One matrix for each of `count` dense operands.
    pub fn repeating(a: MatrixRef<'a>, count: usize) -> Self {
        Self { first: a, all: a.parts(), batch: Batch::sharing(count) }
    }

    pub(super) fn member(&self, member: usize) -> Result<MatrixRef<'a>> {
        let values =
            share(self.all.values, "values", (self.batch.count, self.batch.values), member, Some(self.first.nnz()))?;
        if self.batch.shares_pattern() {
            return Ok(self.first.with_other_values(values));
        }
        MatrixRef::unvalidated(Parts { structure: member_of(&self.all.structure, self.batch, member)?, values })
    }
}

impl<'a> From<MatrixRef<'a>> for Batched<'a> {
    fn from(a: MatrixRef<'a>) -> Self {
        Self::repeating(a, 1)
    }
}
