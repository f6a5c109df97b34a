//! ILU(0) and IC(0). Rows go level by level, and a lane finds each entry, in one launch where the device allows it.

mod entries;
mod recipe;
mod terms;

use spargo_core::{Dtype, Number, Pattern, Result, Storage, Triangle, solve::Pass};

use self::{
    entries::{Factoring, FactoringArgs, find_factors},
    recipe::Recipe,
    terms::SearchArgs,
};
use crate::{
    Buffer, Span, Stream, Workspace,
    cube::{
        rows::RowsArgs,
        waiting::{self, TurnsArgs},
    },
    primitives::{AscendingArgs, each},
    runtime::Grid,
    scan,
    triangular::levels::{self, Levels, Slots},
};

/// The levels from a plane's gate to itself.
const LEAD: usize = 8;

/// A square, canonical pattern in base zero, as a factorisation reads it. All offsets and entries' numbers have one type.
#[derive(Clone, Copy)]
pub struct Lines<'a> {
    /// For Cholesky they have nothing above the diagonal.
    pub rows: Pattern<Span<'a>>,
    /// For each row: its first entry that is not left of the diagonal.
    pub middles: Span<'a>,
    /// For LU: the transpose, and the number of each of its entries among the rows'.
    pub columns: Option<(Pattern<Span<'a>>, Span<'a>)>,
}

/// The order in which the entries of one pattern are found.
pub struct Schedule {
    order: Buffer,
    starts: Buffer,
    stages: Vec<usize>,
    levels: usize,
    recipe: Option<Recipe>,
}

impl Schedule {
    /// This waits.
    ///
    /// # Safety
    /// The pattern must be as [`Lines`] says, and have entries.
    pub unsafe fn new(stream: &Stream, lines: Lines<'_>) -> Result<Self> {
        let rows = lines.rows;
        let levels = Levels::new(stream, &Slots::new(stream, rows, Triangle::Lower)?)?;
        let (order, firsts) = levels.sorted(stream)?;
        let mut starts = stream.allocate(Dtype::index_for(rows.indices.len()), rows.rows + 1)?;
        // SAFETY: the output is new.
        unsafe {
            each(stream, rows.rows + 1, |f, slot| {
                let len = f.input(rows.offsets).run(f.input(order.span()).at(slot)).1;
                f.output(starts.span()).store(slot, slot.below(rows.rows).choose(len, 0));
            })?;
        }
        scan(stream, &mut starts)?;
        let plain =
            Self { order, starts, stages: levels::stages(stream, &firsts)?, levels: levels.count, recipe: None };
        // SAFETY: as the caller promises.
        Ok(Self { recipe: unsafe { Recipe::new(stream, plain.search(lines)) }?, ..plain })
    }

    fn search<'a>(&'a self, Lines { rows, middles, columns }: Lines<'a>) -> SearchArgs<'a> {
        let (is_cholesky, (columns, places)) = (columns.is_none(), columns.unwrap_or((rows, middles)));
        let (order, starts) = (self.order.span(), AscendingArgs::new(self.starts.span()));
        SearchArgs {
            rows: RowsArgs::new(rows),
            middles,
            columns: RowsArgs::new(columns),
            places,
            order,
            starts,
            is_cholesky,
        }
    }

    /// Queues `pass`.
    ///
    /// # Safety
    /// The lines must be those that it was made for, with a value of one type for each entry in each array. Nothing else
    /// may use the output.
    pub unsafe fn run(
        &self,
        stream: &Stream,
        workspace: &mut Workspace,
        lines: Lines<'_>,
        Pass { a, old, boost, into }: Pass<Span<'_>, Span<'_>>,
    ) -> Result<()> {
        let (dtype, entries, recipe) =
            (a.dtype(), lines.rows.indices.len(), self.recipe.as_ref().filter(|_| old.is_none()));
        let (tally, [mail]) = workspace.carve(stream, 1, [(dtype, recipe.map_or(0, |_| entries))])?;
        let tasks = entries.div_ceil(stream.hardware().plane);
        let lead = LEAD * entries.div_ceil(self.levels).max(stream.hardware().plane);

        let (tolerance, value) = boost.map_or((0.0, Number::Int(0)), |boost| (boost.tolerance, boost.value));
        let launch = |(turns, grid): (_, Grid)| {
            let args = FactoringArgs {
                turns,
                search: self.search(lines),
                steps: Span::or_unused(recipe.map(|recipe| &recipe.steps)),
                terms: Span::or_unused(recipe.map(|recipe| &recipe.terms)),
                mail,
                lead,
                a,
                old: old.unwrap_or(a),
                into,
                boosts: boost.is_some(),
                tolerance: (tolerance.into(), dtype),
                boost: (value, dtype),
                has_recipe: recipe.is_some(),
                sweeps: old.is_some(),
            };
            // SAFETY: as the caller promises; an entry waits only for earlier ones of its row, and for lower levels.
            unsafe { stream.launch::<Factoring>(find_factors::expand, grid, &args) }
        };
        if old.is_some() {
            return launch(TurnsArgs::staged(stream, 0..tasks, 1));
        }
        // SAFETY: as the caller promises.
        unsafe { waiting::blank(stream, if recipe.is_some() { mail } else { into }) }?;
        if stream.hardware().keeps_cubes_moving {
            return launch(TurnsArgs::polling(stream, tally, tasks));
        }
        self.stages.windows(2).try_for_each(|level| launch(TurnsArgs::staged(stream, level[0]..level[1], 1)))
    }
}
