//! A product straight from blocks, the ELL formats or a dense matrix.

use std::{
    array,
    borrow::Cow,
    ops::{Range, RangeInclusive},
};

use fearless_simd::{Simd, dispatch};
use spargo_core::{
    HostSlice, Op, Result, Storage, Strided,
    bands::{ALL_DIAGONALS, Bands, Geometry, Lookup},
};

use super::{Operands, driver::with_buffers, scatter::accumulate};
use crate::{
    Cpu,
    bands::Walker,
    dense::{Output, adjacent},
    lanes::{LANES, Sum, with_sum},
};

/// About as many terms as one thread takes at a time.
const TASK: usize = 1 << 15;
/// The fewest rows in such a share, where rows lie side by side in memory.
const SIDE_BY_SIDE: usize = 512;

struct Reader<'a, T: Clone> {
    walker: Walker<'a>,
    values: Cow<'a, [T]>,
}

impl<T: Sum> Reader<'_, T> {
    /// The sums of a band of square blocks, which stay in registers.
    #[inline(always)]
    fn square<const N: usize>(&self, band: usize, x: &[T]) -> [T; N] {
        let ([.., down, across], mut sums) = (self.walker.bands.geometry.strides, [T::ZERO; N]);
        for (cols, first) in self.walker.slots(band).filter_map(|slot| self.walker.link(band, slot)) {
            let block = &self.values[first..=first + (N - 1) * (down + across)];
            let mut add =
                |j: usize, input: T| sums = array::from_fn(|i| sums[i].plus(block[i * down + j * across].times(input)));
            match x[cols.clone()].first_chunk::<N>() {
                Some(inputs) => inputs.iter().enumerate().for_each(|(j, &input)| add(j, input)),
                None => x[cols].iter().enumerate().for_each(|(j, &input)| add(j, input)),
            }
        }
        sums
    }

    /// Adds to the sums of these rows, for slots whose rows or whose columns are adjacent in memory.
    #[inline(always)]
    fn wide<S: Simd>(&self, simd: S, band: usize, rows: Range<usize>, x: &[T], sums: &mut [T]) {
        let [.., down, across] = self.walker.bands.geometry.strides;
        for (cols, first) in self.walker.slots(band).filter_map(|slot| self.walker.link(band, slot)) {
            let (x, first) = (&x[cols], first.wrapping_add(rows.start.wrapping_mul(down)));
            let line = |number: usize, stride: usize, len: usize| {
                &self.values[first.wrapping_add(number.wrapping_mul(stride))..][..len]
            };
            if down == 1 {
                for (j, &input) in x.iter().enumerate() {
                    sums.iter_mut()
                        .zip(line(j, across, rows.len()))
                        .for_each(|(sum, value)| *sum = sum.plus(value.times(input)));
                }
                continue;
            }
            for (i, sum) in sums.iter_mut().enumerate() {
                let ((values, last_values), (inputs, last_inputs)) =
                    (line(i, down, x.len()).as_chunks(), x.as_chunks());
                let mut totals = T::splat(simd, T::ZERO);
                for (values, inputs) in values.iter().zip(inputs) {
                    totals = T::mul_add(T::pack(simd, values), T::pack(simd, inputs), totals);
                }
                let rest = last_values.iter().zip(last_inputs).map(|(value, input)| value.times(*input));
                *sum = rest.fold(sum.plus(T::total(totals)), T::plus);
            }
        }
    }

    /// Sets the sums of these rows of `band`, which start as zeros.
    fn sums(&self, cpu: &Cpu, band: usize, rows: Range<usize>, x: &[T], sums: &mut [T]) {
        let Geometry { height, width, lookup, strides: [.., down, across], .. } = self.walker.bands.geometry;
        let is_whole = self.walker.diagonals == ALL_DIAGONALS;
        match if is_whole && height == width && lookup == Lookup::Column { height } else { 0 } {
            2 => sums.copy_from_slice(&self.square::<2>(band, x)[rows]),
            3 => sums.copy_from_slice(&self.square::<3>(band, x)[rows]),
            4 => sums.copy_from_slice(&self.square::<4>(band, x)[rows]),
            _ if is_whole && (down == 1 && height >= LANES / 2 || across == 1 && width >= LANES) => {
                dispatch!(cpu.level, simd => self.wide(simd, band, rows, x, sums));
            }
            _ => self.walker.each(band, rows.clone(), |row, col, value| {
                sums[row - rows.start] = sums[row - rows.start].plus(self.values[value].times(x[col]));
            }),
        }
    }

    fn gather(&self, cpu: &Cpu, Operands { alpha, x, beta, y }: Operands<'_>) -> Result<()> {
        let (x, y) = (adjacent::<T>(x)?, Output::<T>::new(y, alpha, beta)?);
        let Geometry { rows, height, base, is_interleaved, strides, .. } = self.walker.bands.geometry;
        let (places, terms) = (
            (self.walker.bands.count() * height).min(if self.walker.bands.mask.is_some() { usize::MAX } else { rows }),
            self.walker.bands.terms(),
        );
        let share =
            (TASK / (1 + terms / rows.max(1))).max(if is_interleaved || strides[2] == 1 { SIDE_BY_SIDE } else { 1 });
        let share = if height <= share.max(LANES) { share.next_multiple_of(height) } else { share };
        let count = places.div_ceil(share);
        cpu.team.share(count, count / 2, &|tasks| {
            with_buffers(|_, scratch| {
                for places in tasks.map(|task| task * share..places.min((task + 1) * share)) {
                    let sums = scratch.take::<T>(places.len());
                    sums.fill(T::ZERO);
                    for number in places.start / height..places.end.div_ceil(height) {
                        let band = self.walker.bands.mask.map_or(number, |mask| mask.position(number) - base);
                        let (from, to) = (places.start.max(number * height), places.end.min((number + 1) * height));
                        let own = from - number * height..(to - number * height).min(rows - band * height);
                        let sums = &mut sums[from - places.start..][..own.len()];
                        if own.is_empty() {
                            continue;
                        }
                        self.sums(cpu, band, own.clone(), &x, sums);
                        if self.walker.bands.mask.is_some() {
                            // SAFETY: each task is drawn once, and the mask names no band twice.
                            unsafe { y.put(band * height + own.start, sums) };
                        }
                    }
                    if self.walker.bands.mask.is_none() {
                        // SAFETY: each task is drawn once.
                        unsafe { y.put(places.start, sums) };
                    }
                }
            });
        });
        Ok(())
    }

    fn scatter(&self, operands: Operands<'_>) -> Result<()> {
        let Geometry { rows, height, .. } = self.walker.bands.geometry;
        accumulate::<T>(operands, &|alpha, x, y, prepare| {
            prepare(y);
            for (band, x) in x[..rows].chunks(height).enumerate() {
                self.walker.each(band, 0..x.len(), |row, col, value| {
                    y[col] = y[col].plus(self.values[value].times(alpha.map_or(x[row], |alpha| alpha.times(x[row]))));
                });
            }
            Ok(())
        })
    }
}

/// `y = α·op(A)·x + β·y`, with the entries on these diagonals of `A`. Invalid offsets or indices harm nothing but `y`.
///
/// # Safety
/// A mask must name no band twice.
pub unsafe fn bands(
    cpu: &Cpu,
    op: Op,
    bands: Bands<HostSlice<'_>>,
    values: HostSlice<'_>,
    diagonals: RangeInclusive<i64>,
    operands: Operands<'_>,
) -> Result<()> {
    with_sum!(operands.y.data.dtype(), T => {
        let mut reader = Reader { walker: Walker { bands, diagonals }, values: adjacent::<T>(Strided::whole(values))? };
        if op.conjugates() && values.dtype().is_complex() {
            reader.values.to_mut().iter_mut().for_each(|value| *value = value.conjugate());
        }
        if op.transposes() { reader.scatter(operands) } else { reader.gather(cpu, operands) }
    })
}
