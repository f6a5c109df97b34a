//! Finds each slot's level, which is one more than the greatest of those that it names.
//!
//! A lane takes a slot, and goes through the entries that name earlier windows as their levels are posted over zeros.
//! Within a window levels pass from lane to lane. A lane posts as soon as it can, whatever the others wait for.

use cubecl::prelude::*;
use spargo_core::{Pattern, Result, Storage};

use crate::{
    cube::{
        Position,
        memory::{Reuse, load_if, poll_either, store_fresh},
        plane,
        rows::{Rows, RowsArgs},
        unit,
        waiting::{Turns, TurnsArgs},
    },
    runtime::{Grid, Plane, Span, Stream, Tuning, Units, params},
};

/// The levels that a lane asks for together.
const BATCH: usize = 4;
/// A lane with more entries left than this has the help of its plane.
const MANY: usize = 16;

params! {
    struct Depths(DepthsArgs) {
        turns: Turns(TurnsArgs),
        pattern: Rows(RowsArgs),
        levels: Box<[Position]>,
    }
}

#[cube]
impl Depths {
    fn level_of(&self, slot: usize, near: &[Position], origin: usize, live: bool) -> usize {
        let (zero, is_near) = (Position::from_int(0), comptime![self.turns.polls].runtime() && slot >= origin);
        usize::cast_from(poll_either::<Position>(&self.levels, slot, near, slot - origin, is_near, live, zero))
    }

    /// Of every `step`-th entry in `from..to`, up to a batch: how many lead with a level, and the greatest level of any.
    fn look(
        &self,
        from: usize,
        to: usize,
        #[comptime] step: usize,
        near: &[Position],
        origin: usize,
    ) -> (usize, usize) {
        let mut levels = Array::<usize>::new(BATCH);
        #[unroll]
        for own in 0..BATCH {
            let entry = from + own * step;
            levels[own] = self.level_of(self.named(entry, entry < to), near, origin, entry < to);
        }
        let mut leading = 0usize;
        let mut greatest = 0usize;
        #[unroll]
        for own in 0..BATCH {
            leading += usize::cast_from(leading == own && levels[own] > 0);
            greatest = max(greatest, levels[own]);
        }
        (leading, greatest)
    }

    fn named(&self, entry: usize, live: bool) -> usize {
        self.pattern.clamped(load_if(&self.pattern.indices, entry, 0usize, live, Reuse::Likely))
    }

    fn find(&mut self, task: usize, near: &mut [Position]) {
        let width = Plane::value();
        let (first, slot) = (task * width, task * width + plane::lane());
        let origin = slot - unit();
        let mut entry = self.pattern.start(slot);
        let mut end = self.pattern.start(slot + 1);
        // The lanes whose levels this one still needs. They are named last.
        let mut needs = 0u32;
        let mut last = self.named(end - 1, entry < end);
        while entry < end && last >= first {
            needs |= 1u32 << (last - first) as u32;
            end -= 1;
            last = self.named(end - 1, entry < end);
        }
        plane::sync();
        let wanted = plane::union(needs);
        let mut level = 0usize;
        let mut is_busy = slot < self.pattern.rows;
        // Only a lane that is getting on asks for more than its next level, which keeps the polls few.
        let mut is_eager = entry < end;
        while plane::votes(is_busy) != 0 {
            if plane::votes(is_eager) != 0 {
                let (leading, greatest) = self.look(entry, select(is_eager, end, 0usize), 1usize, &*near, origin);
                entry += leading;
                level = max(level, greatest);
                is_eager = leading == BATCH && entry < end;
                let mut helped = plane::votes(is_eager && end - entry > MANY);
                while helped != 0 {
                    let lane = helped.trailing_zeros() as usize;
                    let (from, to) = (plane::from_lane::<usize>(entry, lane), plane::from_lane::<usize>(end, lane));
                    let (leading, greatest) = self.look(from + plane::lane(), to, width, &*near, origin);
                    let taken = plane::least_in_group::<usize>(leading * width + plane::lane(), width);
                    let greatest =
                        self.pattern.rows - plane::least_in_group::<usize>(self.pattern.rows - greatest, width);
                    if plane::lane() == lane {
                        entry += taken;
                        level = max(level, greatest);
                        is_eager = taken == BATCH * width && entry < end;
                    }
                    plane::sync();
                    helped &= helped - 1;
                }
            }

            let mut to_pass = plane::votes(is_busy && entry == end && needs == 0) & wanted;
            let mut passed = plane::votes(!is_busy);
            while to_pass != 0 {
                let lane = to_pass.trailing_zeros();
                let (theirs, bit) = (plane::from_lane::<usize>(level, lane as usize) + 1, 1u32 << lane);
                level = select((needs & bit) != 0, max(level, theirs), level);
                needs &= !bit;
                passed |= bit;
                to_pass = plane::votes(entry == end && needs == 0) & wanted & !passed;
            }
            if is_busy && entry == end && needs == 0 {
                is_busy = false;
                let own = Position::cast_from(level + 1);
                store_fresh::<Position>(near, unit(), own);
                store_fresh::<Position>(&mut self.levels, slot, own);
            }
            plane::sync();
            if comptime![self.turns.polls].runtime() && plane::votes(is_eager) == 0 && plane::votes(entry < end) != 0 {
                let awaited = self.named(entry, entry < end);
                let mut posted = self.level_of(awaited, &*near, origin, entry < end);
                while plane::votes(posted > 0) == 0 {
                    posted = self.level_of(awaited, &*near, origin, entry < end);
                }
                entry += usize::cast_from(posted > 0);
                level = max(level, posted);
                is_eager = posted > 0 && entry < end;
            }
        }
        self.turns.settle();
    }
}

#[cube]
fn find_levels(p: &mut Depths, cube: usize) {
    let mut near = Shared::<[Position]>::new_slice(Units::value());
    near[unit()] = Position::from_int(0);
    let (first, end) = p.turns.take(cube);
    for task in first..end {
        p.find(task, &mut near);
    }
}

/// Queues the writing of the levels, counted from one.
///
/// # Safety
/// The pattern must be valid, and each slot must name only earlier ones. `levels` and `tally` must be zeros that nothing
/// else uses.
pub(super) unsafe fn launch(
    stream: &Stream,
    pattern: Pattern<Span<'_>>,
    tally: Span<'_>,
    levels: Span<'_>,
) -> Result<()> {
    let mut launches = TurnsArgs::in_order(stream, tally, levels.len().div_ceil(stream.hardware().plane));
    // SAFETY: as the caller promises.
    launches.try_for_each(|(turns, grid)| unsafe {
        let grid = Grid { tuning: Tuning { resident: 2048, ..grid.tuning }, ..grid };
        stream.launch::<Depths>(
            find_levels::expand,
            grid,
            &DepthsArgs { turns, pattern: RowsArgs::new(pattern), levels },
        )
    })
}
