//! Sparse times sparse on a GPU, with scratch memory of a few bytes a row.
//!
//! Rows are put in classes by their work. A few lanes merge a light row, which gives its columns and its values in
//! order. A cube finds a heavy row's columns in a bitmap, and planes then sum it, a run of columns each. No sum is
//! atomic, so every run gives the same bits.

mod bitmaps;
mod classes;
pub(crate) mod factors;
mod merges;
mod sums;

use spargo_core::{
    Dtype, Pattern, Result, Storage,
    spgemm::{Pair, Values},
};

use self::{
    classes::{Classes, MERGES},
    factors::{FactorsArgs, Goal},
    sums::Tasks,
};
use crate::{Span, Stream};

/// The values of a product, in device memory.
pub type DeviceValues<'a> = Values<Span<'a>, Span<'a>>;

/// How the rows of one product are shared out. Its calls must all get the pair that it was made for.
pub struct Schedule {
    classes: Classes,
    /// Those of the rows that a plane takes, and of those that a cube takes.
    tasks: Vec<Tasks>,
}

impl Schedule {
    /// Classifies the rows, and waits for that. Unless it `merges`, the values may be blocks and lie on any pattern.
    ///
    /// # Safety
    /// The pair must be as its type says, and fit together.
    pub unsafe fn new(stream: &Stream, pair: Pair<Span<'_>>, merges: bool) -> Result<Self> {
        // SAFETY: as the caller promises.
        Ok(Self { classes: unsafe { Classes::new(stream, pair, merges) }?, tasks: Vec::new() })
    }

    /// The memory that it owns.
    pub fn bytes(&self) -> usize {
        self.classes.bytes() + self.tasks.iter().map(Tasks::bytes).sum::<usize>()
    }

    unsafe fn merge(&self, stream: &Stream, factors: FactorsArgs<'_>) -> Result<()> {
        // SAFETY: as the callers promise; each class has only rows that its team can hold.
        MERGES.iter().enumerate().try_for_each(|(class, &team)| unsafe {
            merges::launch(stream, team, FactorsArgs { list: self.classes.list(class..class + 1), ..factors })
        })
    }

    unsafe fn find_columns(&self, stream: &Stream, factors: FactorsArgs<'_>) -> Result<()> {
        // SAFETY: as the callers promise.
        unsafe {
            bitmaps::launch(stream, FactorsArgs { list: self.classes.list(Classes::HEAVY), ..factors })?;
            self.merge(stream, factors)
        }
    }

    unsafe fn sum(&self, stream: &Stream, factors: FactorsArgs<'_>, values: &DeviceValues<'_>) -> Result<()> {
        // SAFETY: as the callers promise; the tasks were cut for these rows.
        Classes::HEAVY.zip(&self.tasks).try_for_each(|(class, tasks)| unsafe {
            tasks.launch(stream, FactorsArgs { list: self.classes.list(class..class + 1), ..factors }, values.blocks)
        })
    }

    /// The number of entries in each row of the product as i64, and then a zero.
    ///
    /// # Safety
    /// See the type.
    pub unsafe fn count(&self, stream: &Stream, pair: Pair<Span<'_>>) -> Result<crate::Buffer> {
        let counts = stream.zeroed(Dtype::I64, pair.a.rows + 1)?;
        // SAFETY: as the caller promises, and the output is new.
        unsafe {
            self.find_columns(
                stream,
                FactorsArgs { counts: counts.span(), ..FactorsArgs::new(pair, Goal::Counts, None, None) },
            )
        }?;
        Ok(counts)
    }

    /// Cuts the heavy rows of the result `c`, whose indices are not read. Values can be found only after this.
    ///
    /// # Safety
    /// `c` must have valid offsets in base zero, for the product's rows.
    pub unsafe fn cut(&mut self, stream: &Stream, c: Pattern<Span<'_>>) -> Result<()> {
        // SAFETY: as the caller promises.
        let tasks = Classes::HEAVY.map(|class| unsafe {
            Tasks::new(
                stream,
                self.classes.list(class..class + 1),
                c.offsets,
                c.indices.len(),
                class > Classes::HEAVY.start,
            )
        });
        self.tasks = tasks.collect::<Result<_>>()?;
        Ok(())
    }

    /// Queues the writing of the columns of `c`, whose rows were counted, and of its values if there are any.
    ///
    /// # Safety
    /// All arrays must be as long as their patterns need, and nothing else may use the outputs.
    pub unsafe fn fill(
        &self,
        stream: &Stream,
        pair: Pair<Span<'_>>,
        c: Pattern<Span<'_>>,
        values: Option<DeviceValues<'_>>,
    ) -> Result<()> {
        let factors =
            FactorsArgs::new(pair, if values.is_some() { Goal::Both } else { Goal::Columns }, Some(c), values);
        // SAFETY: as the caller promises.
        unsafe {
            self.find_columns(stream, factors)?;
            values.map_or(Ok(()), |values| self.sum(stream, factors, &values))
        }
    }

    /// Queues the writing of the values on the pattern `c`. If rows are merged, that must be the product's own.
    ///
    /// # Safety
    /// As for [`Schedule::fill`].
    pub unsafe fn refill(
        &self,
        stream: &Stream,
        pair: Pair<Span<'_>>,
        c: Pattern<Span<'_>>,
        values: DeviceValues<'_>,
    ) -> Result<()> {
        let factors = FactorsArgs::new(pair, Goal::Values, Some(c), Some(values));
        // SAFETY: as the caller promises.
        unsafe {
            self.sum(stream, factors, &values)?;
            self.merge(stream, factors)
        }
    }
}
