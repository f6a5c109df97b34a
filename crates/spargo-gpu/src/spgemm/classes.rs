//! Lists the rows of a product by the kernel that suits them.

use std::ops::Range;

use cubecl::prelude::*;
use spargo_core::{Dtype, Result, Storage, spgemm::Pair};

use super::{
    bitmaps,
    factors::{Factors, FactorsArgs, Goal},
    merges::Team,
};
use crate::{
    Buffer,
    cube::{memory::await_inputs, plane, unit, unit_in_grid},
    runtime::{Grid, Plane, Span, Stream, params},
};

/// The teams that merge rows. Each holds twice the entries of the one before.
pub(super) const MERGES: [Team; 5] =
    [Team::new(8, 1), Team::new(8, 2), Team::new(8, 4), Team::new(16, 4), Team::new(32, 4)];
/// Then come the heavy rows that a plane sums, those that a cube sums, and rows with no entries.
const BY_PLANE: usize = MERGES.len();
const BY_CUBE: usize = BY_PLANE + 1;
const EMPTY: usize = BY_CUBE + 1;
/// A row is merged up to this many terms for each of its entries and for each bitmap that it would otherwise take,
/// within a limit on the steps of one lane.
const TERMS_PER_ENTRY: usize = 64;
const TERMS_PER_BITMAP: usize = 512;
const MOST_TERMS: usize = 1 << 14;

define_scalar!(pub(crate) Listed);

params! {
    /// Some rows.
    pub(crate) struct List(ListArgs) {
        rows: Box<[Listed]>,
        len: usize,
    }
    comptime {
        is_all: bool,
    }
}

impl ListArgs<'_> {
    pub fn all(len: usize) -> Self {
        Self { rows: Span::UNUSED, len, is_all: true }
    }
}

#[cube]
impl List {
    /// Items past the end repeat the last.
    pub fn row(&self, item: usize) -> usize {
        let own = min(item, self.len - 1);
        if comptime![self.is_all] { own } else { usize::cast_from(self.rows[own]) }
    }
}

params! {
    struct Classify(ClassifyArgs) {
        factors: Factors(FactorsArgs),
        /// The longest row that can be merged, the terms that any may have, and the first class that is used.
        longest: usize,
        allowance: usize,
        floor: usize,
        classes: Box<[i8]>,
        /// For each class: its rows, and later its next place in the list.
        tallies: Box<[Atomic<u32>]>,
        rows: Box<[Listed]>,
    }
    comptime {
        lists: bool,
    }
}

#[cube]
impl Classify {
    fn class_of(&self, row: usize) -> usize {
        let (start, end) = (self.factors.a.start(row), self.factors.a.start(row + 1));
        let len = end - start;
        let mut terms = 0usize;
        let mut class = 0usize;
        for entry in start..select(len <= self.longest, end, start) {
            let (from, to) = self.factors.met_by(entry, end);
            terms += to - from;
        }
        #[unroll]
        for team in 0..comptime![MERGES.len()] {
            class += usize::cast_from(len > comptime![MERGES[0].entries() << team]);
        }
        let merges = len <= self.longest && terms <= min(TERMS_PER_ENTRY * len + self.allowance, MOST_TERMS);
        let heavy = select(len > 4 * Plane::value(), BY_CUBE, BY_PLANE);
        select(len == 0 && self.longest > 0, EMPTY, select(merges && self.longest > 0, max(class, self.floor), heavy))
    }
}

#[cube]
fn classify_rows(p: &mut Classify, cube: usize) {
    let counts = Shared::<[Atomic<u32>]>::new_slice(comptime![EMPTY + 1]);
    let mut firsts = Shared::<[u32]>::new_slice(comptime![EMPTY + 1]);
    if unit() <= EMPTY {
        counts[unit()].store(0u32);
    }
    sync_cube();
    await_inputs();
    let (number, rows) = (unit_in_grid(cube), p.factors.a.rows);
    let row = min(number, rows - 1);
    let class = select(
        number < rows,
        if comptime![p.lists] { usize::cast_from(p.classes[row]) } else { p.class_of(row) },
        EMPTY,
    );
    let peers = plane::peers(class, true, 3usize);
    let earlier = (peers & ((1u32 << plane::lane() as u32) - 1)).count_ones();
    let mut first = 0u32;
    if earlier == 0 {
        first = counts[class].fetch_add(peers.count_ones());
    }
    first = plane::from_lane::<u32>(first, ((peers - 1) & !peers).count_ones() as usize);
    sync_cube();
    if unit() < EMPTY && counts[min(unit(), EMPTY)].load() > 0 {
        firsts[unit()] = p.tallies[unit()].fetch_add(counts[unit()].load());
    }
    sync_cube();
    if comptime![p.lists] {
        if class < EMPTY {
            p.rows[(firsts[class] + first + earlier) as usize] = Listed::cast_from(row);
        }
    } else if number < rows {
        p.classes[row] = class as i8;
    }
}

/// The rows of each class. Their order within it differs from run to run, and changes no result.
pub(super) struct Classes {
    /// There is no list if one class takes all rows.
    rows: Option<Buffer>,
    starts: [usize; EMPTY + 1],
}

impl Classes {
    pub const HEAVY: Range<usize> = BY_PLANE..EMPTY;

    /// Unless it `merges`, every row is heavy, even an empty one. This waits.
    ///
    /// # Safety
    /// The pair must be valid and fit together.
    pub unsafe fn new(stream: &Stream, pair: Pair<Span<'_>>, merges: bool) -> Result<Self> {
        let (Pair { a, b }, hardware) = (pair, stream.hardware());
        if a.indices.is_empty() || b.indices.is_empty() {
            return Ok(Self { rows: None, starts: [0; EMPTY + 1] });
        }
        if u32::try_from(a.rows).is_err() {
            return Err(spargo_core::Error::Unsupported(format!(
                "a product on a GPU has fewer than 2³² rows, not {}",
                a.rows
            )));
        }
        let teams = &MERGES[..MERGES.partition_point(|team| team.lanes <= hardware.plane)];
        // Rows that are shorter than most join those, which spares launches and often the list.
        let floor = teams[..teams.len() - 1].partition_point(|team| team.entries() * a.rows < a.indices.len()).min(2);
        let (classes, tallies, grid) = (
            stream.allocate(Dtype::I8, a.rows)?,
            stream.zeroed(Dtype::I32, EMPTY)?,
            Grid::covering(hardware, a.rows).overlapping(),
        );
        let args = ClassifyArgs {
            factors: FactorsArgs::new(pair, Goal::Counts, None, None),
            longest: if merges { teams[teams.len() - 1].entries() } else { 0 },
            allowance: b.cols.div_ceil(bitmaps::window(grid.units)).saturating_mul(TERMS_PER_BITMAP).min(MOST_TERMS),
            floor,
            classes: classes.span(),
            tallies: tallies.span(),
            rows: Span::UNUSED,
            lists: false,
        };
        // SAFETY: as the caller promises, and the outputs are new.
        unsafe { stream.launch::<Classify>(classify_rows::expand, grid, &args) }?;
        let mut counts = stream.counts::<EMPTY>(tallies.span())?.map(|count| count as u32 as usize);
        let listed: usize = counts.iter().sum();
        let only =
            counts.iter_mut().find(|count| **count == listed && 2 * listed > a.rows).map(|count| *count = a.rows);
        let starts = std::array::from_fn(|class| counts[..class].iter().sum());
        if only.is_some() {
            return Ok(Self { rows: None, starts });
        }
        let (rows, cursors) = (
            stream.allocate(Dtype::index_for(a.rows), listed)?,
            stream.upload(starts.map(|start| start as i32)[..].into())?,
        );
        // SAFETY: each class has as many places in the new list as it has rows.
        unsafe {
            stream.launch::<Classify>(
                classify_rows::expand,
                grid,
                &ClassifyArgs { tallies: cursors.span(), rows: rows.span(), lists: true, ..args },
            )
        }?;
        Ok(Self { rows: Some(rows), starts })
    }

    pub fn list(&self, classes: Range<usize>) -> ListArgs<'_> {
        let items = self.starts[classes.start]..self.starts[classes.end];
        self.rows.as_ref().map_or(ListArgs::all(items.len()), |rows| ListArgs {
            len: items.len(),
            rows: rows.span().slice(items),
            is_all: false,
        })
    }

    pub fn bytes(&self) -> usize {
        self.rows.as_ref().map_or(0, Storage::size)
    }
}
