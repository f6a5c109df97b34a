//! Rows of a product whose columns follow from those of the row before, as on a grid or within a node of a mesh.

use bytemuck::Zeroable;
use spargo_core::{HostSlice, Index, Pattern, Result, zeroed};

use crate::{
    Cpu,
    csr::{Rows, runs, take},
};

/// One more than what is added to each column of the row before, or zero if the row is not like that.
#[derive(Clone, Copy, PartialEq, Eq, Zeroable)]
pub(super) struct Likeness(u8);

/// Whether `row` is `before` with `shift` added to each column.
#[inline(always)]
fn is_shifted<I: Index>(before: &[I], row: &[I], shift: usize) -> bool {
    let follows = |(old, new): (&I, &I)| old.position() + shift == new.position();
    before.len() == row.len()
        && before.last().zip(row.last()).is_none_or(follows)
        && before.iter().zip(row).fold(true, |all, pair| all & follows(pair))
}

/// For each row, whether it is the one before with one added to each column.
pub(super) fn followers<O: Index, I: Index>(
    cpu: &Cpu,
    pattern: Pattern<HostSlice<'_>>,
    b: Rows<'_, O, I>,
) -> Result<Vec<bool>> {
    let mut follows = zeroed(pattern.rows)?;
    let mut rest = &mut follows[..];
    cpu.team.each(
        runs(&pattern, 1 << 16).into_iter().map(|rows| (take(&mut rest, rows.len()), rows)).collect(),
        |(follows, rows)| {
            rows.zip(follows)
                .for_each(|(row, follows)| *follows = row > 0 && is_shifted(b.columns(row - 1), b.columns(row), 1));
        },
    );
    Ok(follows)
}

impl Likeness {
    pub const NONE: Self = Self(0);

    /// For two adjacent rows of the left matrix, and the [`followers`] of the right one.
    #[inline(always)]
    pub fn of<I: Index>(before: &[I], row: &[I], follows: &[bool]) -> Self {
        if is_shifted(before, row, 0) {
            Self(1)
        } else if is_shifted(before, row, 1) && row.iter().all(|inner| follows[inner.position()]) {
            Self(2)
        } else {
            Self::NONE
        }
    }

    /// Writes the second of two rows from the first.
    #[inline(always)]
    pub fn repeat<I: Index>(self, both: &mut [I]) {
        let (before, row) = both.split_at_mut(both.len() / 2);
        row.iter_mut().zip(before).for_each(|(new, old)| *new = I::at(old.position() + usize::from(self.0) - 1));
    }
}
