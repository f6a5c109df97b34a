//! Sparse times sparse on a GPU, with scratch memory of a few bytes a row.
//!
//! A few lanes merge a light row, which gives its columns and its values in order. A cube finds a heavy row's columns in a
//! bitmap, and planes then sum it, a run of columns each. No sum is atomic, so every run gives the same bits.

mod bitmaps;
pub(crate) mod factors;
mod merges;
mod sums;

use spargo_core::{
    Dtype, Pattern, Result, Storage,
    spgemm::{Pair, Values},
};

use self::{
    factors::{FactorsArgs, Goal, ListArgs},
    merges::{LONG, MergeArgs, TALLIES, Team},
    sums::Tasks,
};
use crate::{Buffer, Span, Stream};

/// The values of a product, in device memory.
pub type DeviceValues<'a> = Values<Span<'a>, Span<'a>>;

/// The team that is offered every row. One size more spares a second launch, where the device has lanes to spare.
fn first_team(stream: &Stream, a: Pattern<Span<'_>>) -> Team {
    let mean = a.indices.len().div_ceil(a.rows);
    let larger = Team::holding(stream, 2 * mean);
    let hardware = stream.hardware();
    if larger.lanes < hardware.plane && a.rows * larger.lanes <= 2 * hardware.units {
        larger
    } else {
        Team::holding(stream, mean)
    }
}

/// The most entries of a right row that a merged row may meet. A merge takes a step for each column of its result, where a
/// bitmap takes its time for each window of columns.
fn widest(stream: &Stream, b: Pattern<Span<'_>>) -> usize {
    (4 * b.indices.len() / b.rows + 32 + b.cols / bitmaps::window(stream.hardware().plane) * 256).min(1 << 14)
}

/// How the rows of one product are shared out. Its calls must all get the pair that it was made for.
#[derive(Default)]
pub struct Schedule {
    /// The teams that have rows, and those that each was offered, unless that was all.
    stages: Vec<(Team, Option<Buffer>)>,
    /// Which team has each row.
    teams: Option<Buffer>,
    /// The rows that a plane sums, and the long ones that a cube sums. Their order changes no result.
    heavy: [Option<Buffer>; 2],
    tasks: Vec<Tasks>,
}

impl Schedule {
    /// Counts each row's entries into `counts`, and returns their total too. This waits.
    ///
    /// With no `counts`, every row is heavy, even an empty one. The values may then be blocks and lie on any pattern.
    ///
    /// # Safety
    /// The pair must be as its type says, and fit together. `counts` must be zeros like its offsets that nothing else uses.
    pub unsafe fn new(stream: &Stream, pair: Pair<Span<'_>>, counts: Option<Span<'_>>) -> Result<(Self, usize)> {
        let (Pair { a, b }, hardware, mut schedule) = (pair, stream.hardware(), Self::default());
        if a.indices.is_empty() || b.indices.is_empty() {
            return Ok((schedule, 0));
        }
        let (index, widest) = (Dtype::index_for(a.rows), counts.map_or(0, |_| widest(stream, b)));
        let c = counts.map(|counts| a.with(counts, Span::sized(a.indices.dtype(), 0)));
        let (teams, tallies) = (stream.allocate(Dtype::I8, a.rows)?, stream.zeroed(Dtype::I64, TALLIES)?);
        let factors = FactorsArgs { tallies: tallies.span(), ..FactorsArgs::new(pair, Goal::Counts, c, None) };
        let most = if counts.is_some() { a.rows.min(a.indices.len()) } else { a.rows };
        let [passed, heavy, long] =
            [most, most, a.indices.len() / (LONG * hardware.plane)].map(|len| stream.allocate(index, len));
        let (passed, heavy, long) = (passed?, heavy?, long?);
        let count = |team, list| {
            let merge = MergeArgs::new(FactorsArgs { list, ..factors }, team, teams.span());
            // SAFETY: as the caller promises, and each list has room for all rows of its kind.
            unsafe {
                MergeArgs { widest, passed: passed.span(), heavy: heavy.span(), long: long.span(), ..merge }
                    .launch(stream)
            }?;
            stream.counts::<TALLIES>(tallies.span())
        };
        let first = first_team(stream, a);
        let mut found = count(first, ListArgs { rows: Span::sized(index, 0), ..ListArgs::all(a.rows) })?;
        schedule.stages.extend((found[0] > 0).then_some((first, None)));
        if let [_, len @ (1..), _, _, longest] = found {
            // This team holds every row that it is offered, so it passes on none.
            let team = Team::holding(stream, longest);
            found = count(team, ListArgs::of(passed.span().slice(0..len)))?;
            schedule.stages.push((team, Some(passed.truncated(len))));
        }
        schedule.heavy =
            [(heavy, found[2]), (long, found[3])].map(|(rows, len)| (len > 0).then(|| rows.truncated(len)));
        schedule.teams = Some(teams);
        if counts.is_some() && schedule.heavy.iter().any(Option::is_some) {
            // SAFETY: as the caller promises.
            unsafe { schedule.mark(stream, factors) }?;
            found = stream.counts(tallies.span())?;
        }
        Ok((schedule, found[0]))
    }

    /// The memory that it owns.
    pub fn bytes(&self) -> usize {
        let lists = self.stages.iter().map(|stage| &stage.1).chain(&self.heavy).chain([&self.teams]);
        lists.flatten().map(Storage::size).chain(self.tasks.iter().map(Tasks::bytes)).sum()
    }

    /// Each list of heavy rows, and whether they are the long ones.
    fn heavy(&self) -> impl Iterator<Item = (ListArgs<'_>, bool)> {
        self.heavy
            .iter()
            .zip([false, true])
            .filter_map(|(rows, is_long)| Some((ListArgs::of(rows.as_ref()?.span()), is_long)))
    }

    unsafe fn mark(&self, stream: &Stream, factors: FactorsArgs<'_>) -> Result<()> {
        // SAFETY: as the callers promise.
        self.heavy().try_for_each(|(list, is_long)| unsafe {
            bitmaps::launch(stream, FactorsArgs { list, ..factors }, is_long)
        })
    }

    unsafe fn merge(&self, stream: &Stream, factors: FactorsArgs<'_>) -> Result<()> {
        self.stages.iter().try_for_each(|(team, rows)| {
            let list = rows.as_ref().map_or(ListArgs::all(factors.a.rows), |rows| ListArgs::of(rows.span()));
            let merge = MergeArgs::new(FactorsArgs { list, ..factors }, *team, Span::or_unused(self.teams.as_ref()));
            // SAFETY: as the callers promise.
            unsafe { merge.launch(stream) }
        })
    }

    unsafe fn sum(&self, stream: &Stream, factors: FactorsArgs<'_>, values: &DeviceValues<'_>) -> Result<()> {
        // SAFETY: as the callers promise; the tasks were cut for these rows.
        self.heavy().zip(&self.tasks).try_for_each(|((list, _), tasks)| unsafe {
            tasks.launch(stream, FactorsArgs { list, ..factors }, values.blocks)
        })
    }

    /// Cuts the heavy rows of the result `c`, whose indices are not read. Values can be found only after this.
    ///
    /// # Safety
    /// `c` must have valid offsets in base zero, for the product's rows.
    pub unsafe fn cut(&mut self, stream: &Stream, c: Pattern<Span<'_>>) -> Result<()> {
        // SAFETY: as the caller promises.
        let tasks = self.heavy().map(|(list, is_long)| unsafe { Tasks::new(stream, list, c, is_long) });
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
            self.merge(stream, factors)?;
            self.mark(stream, factors)?;
            values.map_or(Ok(()), |values| self.sum(stream, factors, &values))
        }
    }

    /// Queues the writing of the values on the pattern `c`. If rows were counted, that must be the product's own.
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
