//! `α·U·V + β·A` on the pattern of `A`. Threads take equal runs of the values, whatever their rows, and find a pack of
//! them at a time.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use spargo_core::{
    Block, HostSlice, HostSliceMut, Index, Op, Pattern, Result, Storage, Strided,
    bands::Triplets,
    spmm::{Dense, Factors},
    with_type,
};

use super::panel::{copy_rows, is_ready};
use crate::{
    Cpu,
    arena::prefetch,
    dense::Output,
    lanes::{LANES, Sum, with_sum},
};

/// The values that are found at a time, and the multiplications that make it worth waking a thread.
const RUN: usize = 512;
const WORK: usize = 1 << 17;

/// Where the values lie. If that is invalid, they are meaningless but nothing else is harmed.
#[derive(Clone, Copy)]
pub enum Sampled<'a> {
    /// In compressed rows of blocks.
    Blocks(Pattern<HostSlice<'a>>, Block),
    /// As listed.
    Triplets(Triplets<HostSlice<'a>>),
}

impl Sampled<'_> {
    /// The row and the column of each of these values, which for padding lie outside the matrix.
    fn places(&self, positions: Range<usize>, rows: &mut [usize], cols: &mut [usize]) {
        let (pattern, block) = match *self {
            Self::Blocks(pattern, block) => (pattern, block),
            Self::Triplets(a) => {
                for (side, into) in [(a.rows, rows), (a.cols, cols)] {
                    let index = |entry| {
                        side.map_or(0, |side| side.data.position(side.position(entry)).wrapping_sub(a.base as usize))
                    };
                    into.iter_mut().zip(positions.clone()).for_each(|(to, entry)| *to = index(entry));
                }
                return;
            }
        };
        let (area, (down, across), base) = (block.area(), block.strides(), pattern.base as usize);
        let (mut band, mut done) = (pattern.row_of(positions.start / area), 0);
        while done < rows.len() {
            let end = if band < pattern.rows {
                pattern.start(band + 1).saturating_mul(area).saturating_sub(positions.start)
            } else {
                usize::MAX
            };
            let end = end.clamp(done, rows.len());
            rows[done..end].fill(band * block.height);
            (band, done) = (band + 1, end);
        }
        if area == 1 {
            return with_type!(pattern.indices.dtype(), I in [i32, i64] => {
                let indices: &[I] = bytemuck::cast_slice(pattern.indices.slice(positions).bytes());
                cols.iter_mut().zip(indices).for_each(|(col, index)| *col = index.position().wrapping_sub(base));
            });
        }
        for ((row, col), position) in rows.iter_mut().zip(cols).zip(positions) {
            let (column, within) = (pattern.indices.position(position / area).wrapping_sub(base), position % area);
            *row += within / down as usize % block.height;
            *col = column.saturating_mul(block.width).saturating_add(within / across as usize % block.width);
        }
    }
}

/// The rows of a factor, a pack of them at a time, as adjacent elements of `T`.
struct Lines<'a, T> {
    matrix: Dense<HostSlice<'a>>,
    ready: Option<&'a [T]>,
    copies: Vec<T>,
}

impl<'a, T: Sum> Lines<'a, T> {
    fn new(matrix: Dense<HostSlice<'a>>) -> Self {
        let ready = matrix.data.typed().ok().filter(|_| is_ready::<T>(&matrix));
        Self { matrix, ready, copies: vec![T::ZERO; if ready.is_some() { 0 } else { LANES * matrix.cols }] }
    }

    /// Where each of `rows` starts, until the next call. One that is past the end stands for the last.
    #[inline(always)]
    fn get(&mut self, rows: &[usize; LANES]) -> [*const T; LANES] {
        let (matrix, mut starts) = (&self.matrix, [self.copies.as_ptr(); LANES]);
        if let Some(data) = self.ready {
            let first = data.as_ptr().wrapping_add(matrix.first);
            starts.iter_mut().zip(rows).for_each(|(start, row)| {
                *start = first.wrapping_add((*row).min(matrix.rows - 1).wrapping_mul(matrix.strides.0 as usize))
            });
            return starts;
        }
        for (lane, copy) in self.copies.chunks_exact_mut(matrix.cols.max(1)).enumerate() {
            let is_new = lane == 0 || rows[lane] != rows[lane - 1];
            if is_new {
                copy_rows(matrix, rows[lane].min(matrix.rows - 1), copy);
            }
            starts[lane] = if is_new { copy.as_ptr() } else { starts[lane - 1] };
        }
        starts
    }
}

/// The inner product of each pair of lines.
///
/// # Safety
/// Each line must have `len` elements.
#[inline(always)]
unsafe fn dots<S: Simd, T: Sum>(simd: S, left: [*const T; LANES], right: [*const T; LANES], len: usize) -> [T; LANES] {
    let mut totals = [T::splat(simd, T::ZERO); LANES];
    // SAFETY: as the caller promises.
    unsafe {
        for at in (0..len / LANES).map(|pack| pack * LANES) {
            for lane in 0..LANES {
                totals[lane] = T::mul_add(
                    T::pack(simd, &*left[lane].add(at).cast()),
                    T::pack(simd, &*right[lane].add(at).cast()),
                    totals[lane],
                );
            }
        }
        let [a, b, c, d, e, f, g, h] = totals;
        let front = T::add_pairs(T::add_pairs(a, b), T::add_pairs(c, d));
        let mut sums = T::unpack(T::add_pairs(front, T::add_pairs(T::add_pairs(e, f), T::add_pairs(g, h))));
        for at in len / LANES * LANES..len {
            for lane in 0..LANES {
                sums[lane] = sums[lane].plus(left[lane].add(at).read().times(right[lane].add(at).read()));
            }
        }
        sums
    }
}

/// Sets `values`, for the first member of the factors. Padding is left alone.
pub fn sddmm(cpu: &Cpu, a: Sampled<'_>, values: HostSliceMut<'_>, factors: Factors<HostSlice<'_>>) -> Result<()> {
    factors.u.check_bounds("U", 1).and(factors.v.check_bounds("V", 1))?;
    assert_eq!(factors.u.cols, factors.v.rows);
    if factors.u.rows == 0 || factors.v.cols == 0 {
        return Ok(());
    }
    with_sum!(values.dtype(), T => sddmm_in::<T>(cpu, a, values, factors))
}

fn sddmm_in<T: Sum>(
    cpu: &Cpu,
    a: Sampled<'_>,
    values: HostSliceMut<'_>,
    Factors { alpha, u, v, beta }: Factors<HostSlice<'_>>,
) -> Result<()> {
    let (len, output) = (values.len(), Output::<T>::new(Strided::whole(values), alpha, beta)?);
    cpu.team.share(len.div_ceil(RUN), len.saturating_mul(u.cols + LANES) / WORK, &|runs| {
        let (mut left, mut right) = (Lines::<T>::new(u), Lines::<T>::new(v.op(Op::Transpose)));
        let (mut rows, mut cols, mut sums) = ([0; RUN], [0; RUN + LANES], [T::ZERO; RUN]);
        for first in runs.map(|run| run * RUN) {
            let count = RUN.min(len - first);
            a.places(first..first + count, &mut rows[..count], &mut cols[..count]);
            let (row_packs, col_packs) = (rows.as_chunks().0, cols.as_chunks().0);
            let is_all = dispatch!(cpu.level, simd => {
                for (pack, sums) in sums.as_chunks_mut().0.iter_mut().enumerate().take(count.div_ceil(LANES)) {
                    if right.ready.is_some() && u.cols > LANES {
                        right.get(&col_packs[pack + 1]).iter().for_each(|line| prefetch(line.cast()));
                    }
                    // SAFETY: both factors lie inside their arrays, and have this inner size.
                    *sums = unsafe { dots(simd, left.get(&row_packs[pack]), right.get(&col_packs[pack]), u.cols) };
                }
                rows[..count].iter().zip(&cols).fold(true, |all, (&row, &col)| all & (row < u.rows) & (col < v.cols))
            });
            // SAFETY: each run of values is drawn once.
            unsafe {
                if is_all {
                    output.put(first, &sums[..count]);
                } else {
                    (0..count)
                        .filter(|&at| rows[at] < u.rows && cols[at] < v.cols)
                        .for_each(|at| output.put(first + at, &sums[at..=at]));
                }
            }
        }
    });
    Ok(())
}
