//! Lists the terms of every entry once, so that a factorisation does not search while others wait for it.

use cubecl::prelude::*;
use spargo_core::{Dtype, Error, Result};

use super::terms::{Search, SearchArgs};
use crate::{
    Buffer, Span, Stream,
    cube::{Pair, memory::await_inputs, pair, unit_in_grid},
    runtime::{Grid, params},
    scan,
};

/// The most terms for each entry that are listed, which bounds the memory by that of the matrix.
const MOST_TERMS: usize = 24;

/// An entry's position, its first term, its number of terms, and its pivot's number times four plus its ending.
pub(super) type Step = Vector<u32, Const<4>>;

params! {
    struct Listing(ListingArgs) {
        search: Search(SearchArgs),
        /// The number of each entry, and for each number its count of terms, or later its first.
        numbers: Box<[u32]>,
        firsts: Box<[i64]>,
        steps: Box<[Step]>,
        terms: Box<[Pair]>,
    }
    comptime {
        counts: bool,
    }
}

#[cube]
fn list_terms(p: &mut Listing, cube: usize) {
    await_inputs();
    let number = min(unit_in_grid(cube), p.search.rows.room - 1);
    let mut own = p.search.entry(number);
    if number == unit_in_grid(cube) {
        let first = if comptime![p.counts] { 0usize.runtime() } else { p.firsts[number] as usize };
        let mut count = 0usize;
        while own.has_term {
            if comptime![!p.counts] {
                let (left, right) = p.search.term(&own);
                p.terms[first + count] = pair((number + left - own.entry) as u32, p.numbers[right]);
            }
            count += 1;
            p.search.advance(&mut own);
        }
        if comptime![p.counts] {
            p.numbers[own.entry] = number as u32;
            p.firsts[number] = count as i64;
        } else {
            let mut step = Step::new(own.entry as u32);
            step.insert(1usize, first as u32);
            step.insert(2usize, count as u32);
            step.insert(3usize, 4 * p.numbers[own.pivot] + own.ending);
            p.steps[number] = step;
        }
    }
}

/// A step for each entry, and the numbers of the two entries in each term.
pub(super) struct Recipe {
    pub steps: Buffer,
    pub terms: Buffer,
}

impl Recipe {
    /// There is none if it would be too large. This waits.
    ///
    /// # Safety
    /// The search must be over a valid pattern that has entries.
    pub unsafe fn new(stream: &Stream, search: SearchArgs<'_>) -> Result<Option<Self>> {
        // SAFETY: as the caller promises.
        match unsafe { Self::list(stream, search) } {
            Err(Error::OutOfMemory { .. }) => Ok(None),
            recipe => recipe,
        }
    }

    unsafe fn list(stream: &Stream, search: SearchArgs<'_>) -> Result<Option<Self>> {
        let (entries, limit) = (search.rows.room, (stream.hardware().max_buffer / 16).min(1 << 29));
        if entries >= limit {
            return Ok(None);
        }
        let (numbers, mut firsts) = (stream.allocate(Dtype::I32, entries)?, stream.zeroed(Dtype::I64, entries + 1)?);
        let launch = |firsts: &Buffer, recipe: Option<&Self>| {
            let [steps, terms] = recipe.map_or([Span::UNUSED; 2], |recipe| [recipe.steps.span(), recipe.terms.span()]);
            let (numbers, firsts, counts) = (numbers.span(), firsts.span(), recipe.is_none());
            let grid = Grid::covering(stream.hardware(), entries).overlapping();
            // SAFETY: as the caller promises; the outputs are new, and have room for the terms that were counted.
            unsafe {
                stream.launch::<Listing>(
                    list_terms::expand,
                    grid,
                    &ListingArgs { search, numbers, firsts, steps, terms, counts },
                )
            }
        };
        launch(&firsts, None)?;
        scan(stream, &mut firsts)?;
        let terms = stream.total(firsts.span())?;
        if terms > limit.min(MOST_TERMS * entries) {
            return Ok(None);
        }
        let recipe =
            Self { steps: stream.allocate(Dtype::I32, 4 * entries)?, terms: stream.allocate(Dtype::I32, 2 * terms)? };
        launch(&firsts, Some(&recipe))?;
        // Any stream may use the plan.
        stream.synchronize().map(|()| Some(recipe))
    }
}
