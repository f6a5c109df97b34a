//! The sums of a run of rows.
//!
//! Columns go in blocks of packs. Where they do not divide evenly, the last block or the last pack is pulled back over
//! the one before, and a panel that is narrower than a pack is read past its columns.

use fearless_simd::{Level, Simd, dispatch};
use spargo_core::spmm::Reduction;

use super::{
    panel::{Panel, Target},
    rows::Rows,
};
use crate::{
    arena::{LINE, fence, prefetch, stream},
    lanes::{LANES, Sum},
};

/// The bytes of sums that fit in registers.
const REGISTERS: usize = 256;
/// A row of this many entries has several sums for each column, so that one addition need not wait for the last.
const LONG: usize = 12;
/// Rows of `B` are asked for this many bytes ahead of their use, if each has the least size and those of a run are
/// scattered over more than is near.
const AHEAD: usize = 3 << 10;
const LEAST_ASKED: usize = 2 * LINE;
const NEAR: usize = 1 << 19;

/// One block of columns of `B`.
#[derive(Clone, Copy)]
struct Block<T, const PACKS: usize> {
    /// A stored column's row starts at `origin + column·stride`.
    origin: *const T,
    stride: usize,
    /// Where the last pack starts in it.
    last: usize,
}

#[allow(clippy::needless_range_loop, reason = "an array's own iterator keeps the sums out of registers")]
impl<T: Sum, const PACKS: usize> Block<T, PACKS> {
    #[inline(always)]
    fn offset(self, pack: usize) -> usize {
        if pack + 1 == PACKS && PACKS > 1 { self.last } else { pack * LANES }
    }

    #[inline(always)]
    fn row(self, column: impl Into<u64>) -> *const T {
        self.origin.wrapping_add((column.into() as usize).wrapping_mul(self.stride))
    }

    /// # Safety
    /// The packs must lie inside `B` for this column.
    #[inline(always)]
    unsafe fn add<S: Simd>(self, simd: S, column: impl Into<u64>, value: T, sums: &mut [T::Pack<S>; PACKS]) {
        let (value, row) = (T::splat(simd, value), self.row(column));
        for pack in 0..PACKS {
            // SAFETY: as the caller promises.
            sums[pack] = T::mul_add(value, T::pack(simd, unsafe { &*row.add(self.offset(pack)).cast() }), sums[pack]);
        }
    }

    /// The sums of one row. Rows of `B` are asked for as they come in `upcoming`.
    ///
    /// # Safety
    /// The packs must lie inside `B` for each of `columns`.
    #[inline(always)]
    unsafe fn sum<S: Simd, C: Copy + Into<u64>>(
        self,
        simd: S,
        columns: &[C],
        values: &[T],
        upcoming: &[C],
    ) -> [T::Pack<S>; PACKS] {
        let (zeros, bytes) = ([T::splat(simd, T::ZERO); PACKS], size_of::<[[T; LANES]; PACKS]>());
        let (ways, mut sums, mut done) = ((REGISTERS / 2 / bytes).clamp(1, 4), zeros, 0);
        // SAFETY: as the caller promises.
        unsafe {
            if !upcoming.is_empty() {
                for ((&column, &value), &next) in columns.iter().zip(values).zip(upcoming) {
                    (0..bytes.div_ceil(LINE))
                        .for_each(|line| prefetch(self.row(next).cast::<u8>().wrapping_add(line * LINE)));
                    self.add(simd, column, value, &mut sums);
                }
                done = columns.len().min(upcoming.len());
            } else if ways > 1 && columns.len() >= LONG {
                let mut others = [zeros; 4];
                for (columns, values) in columns.as_chunks::<4>().0.iter().zip(values.as_chunks::<4>().0) {
                    for step in 0..4 {
                        self.add(simd, columns[step], values[step], &mut others[step % ways]);
                    }
                }
                for way in 0..ways {
                    for pack in 0..PACKS {
                        sums[pack] = T::add(sums[pack], others[way][pack]);
                    }
                }
                done = columns.len() / 4 * 4;
            }
            for (&column, &value) in columns[done..].iter().zip(&values[done..]) {
                self.add(simd, column, value, &mut sums);
            }
        }
        sums
    }

    /// # Safety
    /// The packs must lie inside an array at `into`, which must be aligned for it if it `streams`.
    #[inline(always)]
    unsafe fn write<S: Simd>(self, sums: &[T::Pack<S>; PACKS], into: *mut T, streams: bool) {
        for pack in 0..PACKS {
            let (into, sums) = (into.wrapping_add(self.offset(pack)).cast(), T::unpack(sums[pack]));
            // SAFETY: as the caller promises.
            unsafe { if streams { stream(into, sums) } else { into.write(sums) } }
        }
    }
}

/// What a run of rows meets.
struct Pass<'a, T> {
    panel: &'a Panel<'a, T>,
    /// How many entries ahead a row of `B` is asked for.
    ahead: Option<usize>,
    c: &'a Target<'a, T>,
    /// The column of `C` that the panel starts at.
    first: usize,
    is_mean: bool,
}

impl<T: Sum> Pass<'_, T> {
    /// # Safety
    /// No other thread may use this row of `C`.
    #[inline(never)]
    unsafe fn put(&self, row: usize, col: usize, terms: usize, sums: &mut [T]) {
        if self.is_mean && terms > 0 {
            sums.iter_mut().for_each(|sum| *sum = T::from_number((sum.into_number().complex() / terms as f64).into()));
        }
        // SAFETY: as the caller promises.
        unsafe { self.c.put(row, self.first + col, sums) }
    }

    /// # Safety
    /// The columns must be rows of the panel, which must be more than `PACKS − 1` packs wide. No other thread may use
    /// these rows of `C`.
    #[inline(always)]
    unsafe fn run<S: Simd, C: Copy + Into<u64>, const PACKS: usize>(&self, simd: S, rows: &Rows<'_, C, T>) {
        let Panel { data, first, stride, cols, .. } = *self.panel;
        let (width, origin) =
            (cols.min(PACKS * LANES), data.as_ptr().wrapping_add(first).wrapping_sub(rows.base.wrapping_mul(stride)));
        let block = Block::<T, PACKS> { origin, stride, last: width.saturating_sub(LANES) };
        let direct = self.c.direct(self.first).filter(|_| !self.is_mean);
        let whole = direct.filter(|&(.., across)| across == 1 && cols >= LANES);
        let (ahead, streams) = (
            self.ahead.and_then(|ahead| rows.columns.get(ahead..)).unwrap_or_default(),
            cols % (PACKS * LANES) == 0 && self.c.streams(self.first, cols),
        );
        // SAFETY: as the caller promises; a run's entries lie inside its arrays.
        unsafe {
            // With few columns and short rows, any test in the loop over rows shows in the time.
            let is_lean = |&(_, down, across): &_| {
                PACKS <= 4
                    && width == cols
                    && ahead.is_empty()
                    && !streams
                    && across == 1
                    && (cols >= LANES || down == cols)
            };
            let mut lines = rows.iter();
            if let Some((first, down, _)) = direct.filter(is_lean) {
                // A pack may reach into the rows that follow, except at the end of the run.
                let (mut into, lean) = (
                    first.wrapping_add(rows.first_row.wrapping_mul(down)),
                    (rows.ends.len() + 1).saturating_sub(LANES.div_ceil(cols)),
                );
                for (_, entries) in lines.by_ref().take(lean) {
                    block.write(
                        &block.sum(
                            simd,
                            rows.columns.get_unchecked(entries.clone()),
                            rows.values.get_unchecked(entries),
                            &[],
                        ),
                        into,
                        false,
                    );
                    into = into.wrapping_add(down);
                }
            }
            for (row, entries) in lines {
                let (columns, values) =
                    (rows.columns.get_unchecked(entries.clone()), rows.values.get_unchecked(entries.clone()));
                let mut done = 0;
                while done < cols {
                    let col = done.min(cols - width);
                    let sums = Block { origin: origin.wrapping_add(col), ..block }.sum(
                        simd,
                        columns,
                        values,
                        ahead.get(entries.start..).unwrap_or_default(),
                    );
                    if let Some((first, down, _)) = whole {
                        block.write(&sums, first.wrapping_add(row.wrapping_mul(down)).wrapping_add(col), streams);
                    } else {
                        let mut elements = [[T::ZERO; LANES]; PACKS];
                        block.write(&sums, elements.as_mut_ptr().cast(), false);
                        let new = &mut elements.as_flattened_mut()[done - col..width];
                        match direct {
                            Some((first, down, across)) => {
                                for (col, sum) in (done..).zip(new) {
                                    // A plain write would become a call to copy memory, which is slow for so few.
                                    first
                                        .wrapping_add(row.wrapping_mul(down))
                                        .wrapping_add(col.wrapping_mul(across))
                                        .write_volatile(*sum);
                                }
                            }
                            None => self.put(row, done, columns.len(), new),
                        }
                    }
                    done = col + width;
                }
            }
        }
        if streams {
            fence();
        }
    }
}

/// Writes the rows' sums or means to `c`, whose column `first` is the panel's first. Invalid rows are skipped.
///
/// # Safety
/// They must be rows of `c`, which must have the panel's columns, and no other thread may use them.
pub(super) unsafe fn sum_rows<C: Copy + Ord + Into<u64>, T: Sum>(
    level: Level,
    rows: &Rows<'_, C, T>,
    panel: &Panel<'_, T>,
    reduction: Reduction,
    c: &Target<'_, T>,
    first: usize,
) {
    let bounds = rows.columns.first().map(|&one| dispatch!(level, _ => rows.columns.iter().fold((one, one), |(least, greatest), &column| (least.min(column), greatest.max(column)))));
    let (least, greatest) =
        bounds.map_or((rows.base, 0), |(least, greatest)| (least.into() as usize, greatest.into() as usize));
    if least < rows.base || bounds.is_some() && greatest - rows.base >= panel.rows {
        return;
    }
    let (bytes, most) = (panel.cols * size_of::<T>(), REGISTERS / size_of::<[T; LANES]>());
    let is_far =
        bytes >= LEAST_ASKED && greatest.saturating_sub(least).saturating_mul(bytes) > NEAR && rows.is_scattered();
    let pass = Pass {
        panel,
        ahead: is_far.then(|| AHEAD.div_ceil(bytes).max(4)),
        c,
        first,
        is_mean: reduction == Reduction::Mean,
    };
    // SAFETY: as the caller promises; the columns are rows of the panel.
    unsafe {
        match panel.cols.div_ceil(LANES).min(most) {
            8.. if most >= 8 => dispatch!(level, simd => pass.run::<_, C, 8>(simd, rows)),
            4.. if most >= 4 => dispatch!(level, simd => pass.run::<_, C, 4>(simd, rows)),
            3 if most >= 3 => dispatch!(level, simd => pass.run::<_, C, 3>(simd, rows)),
            2.. => dispatch!(level, simd => pass.run::<_, C, 2>(simd, rows)),
            _ => dispatch!(level, simd => pass.run::<_, C, 1>(simd, rows)),
        }
    }
}
