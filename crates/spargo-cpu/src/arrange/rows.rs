//! Sorts the columns of each row in place.

use std::ops::Range;

use fearless_simd::dispatch;
use spargo_core::{Csr, HostSlice, HostVec, Index, Result, Storage, with_type};

use super::with_size;
use crate::Cpu;

/// About as many entries as one thread takes at a time.
const TASK: usize = 1 << 15;

/// Whole rows, with their share of the arrays.
struct Share<'a, I> {
    offsets: HostSlice<'a>,
    indices: &'a mut [I],
    values: &'a mut [u8],
}

impl<I: Index> Share<'_, I> {
    fn rows(&self) -> impl Iterator<Item = Range<usize>> + use<'_, I> {
        let (offsets, first) = (self.offsets, self.offsets.position(0));
        (1..offsets.len()).map(move |row| offsets.position(row - 1) - first..offsets.position(row) - first)
    }

    /// Counting the places where a column fails to rise needs no branch. All of them must be between rows.
    #[inline(always)]
    fn is_canonical(&self) -> bool {
        let indices = &*self.indices;
        let falls = indices.iter().zip(indices.iter().skip(1)).filter(|(before, after)| after <= before).count();
        let starts = self.rows().filter(|row| row.start > 0 && !row.is_empty());
        falls == starts.map(|row| usize::from(indices[row.start] <= indices[row.start - 1])).sum::<usize>()
    }

    /// Sorts by keys that hold the column above the place, in `HALF` bits each. Returns whether there are repeats.
    fn sort<K: Ord + Copy + TryFrom<u128> + Into<u128>, const HALF: u32, const N: usize>(self) -> bool {
        let (mut keys, mut copy, mut has_repeats) = (Vec::<K>::new(), Vec::new(), false);
        let (values, first) = (self.values.as_chunks_mut::<N>().0, self.offsets.position(0));
        for row in 1..self.offsets.len() {
            let entries = self.offsets.position(row - 1) - first..self.offsets.position(row) - first;
            let (indices, values) = (&mut self.indices[entries.clone()], &mut values[entries]);
            if !indices.is_sorted() {
                let key =
                    |(place, index): (usize, &I)| K::try_from((index.position() as u128) << HALF | place as u128).ok();
                keys.extend(indices.iter().enumerate().filter_map(key));
                keys.sort_unstable();
                values.clone_into(&mut copy);
                for ((index, value), key) in indices.iter_mut().zip(values).zip(keys.drain(..).map(K::into)) {
                    (*index, *value) = (I::at((key >> HALF) as usize), copy[(key % (1 << HALF)) as usize]);
                }
            }
            has_repeats = has_repeats || indices.windows(2).any(|pair| pair[0] == pair[1]);
        }
        has_repeats
    }
}

/// Sorts each row stably, and returns whether any has repeats. The matrix must be valid and in base zero.
pub(super) fn sort(cpu: &Cpu, Csr { pattern, values }: &mut Csr<HostVec>) -> Result<bool> {
    let (dtype, len, offsets) = (values.dtype(), values.len(), pattern.offsets.view());
    let lines = spargo_core::Pattern::new(pattern.rows, pattern.cols, offsets, offsets);
    let mut cuts: Vec<usize> = (0..len).step_by(TASK).map(|entry| lines.row_of(entry)).chain([pattern.rows]).collect();
    cuts.dedup();
    let is_narrow = u32::try_from(len.max(pattern.cols)).is_ok();
    with_type!(pattern.indices.dtype(), I in [i32, i64] => {
        let (mut indices, mut values) = (pattern.indices.view_mut().typed::<I>()?, values.view_mut().into_bytes());
        let share = |rows: &[usize]| {
            let len = lines.start(rows[1]) - lines.start(rows[0]);
            let (indices, values) = (indices.split_off_mut(..len)?, values.split_off_mut(..len * dtype.size())?);
            Some(Share { offsets: offsets.slice(rows[0]..rows[1] + 1), indices, values })
        };
        let repeats = cpu.team.map(cuts.windows(2).filter_map(share).collect(), |share| {
            Ok(!dispatch!(cpu.level, _ => share.is_canonical()) && with_size!(dtype, N => match is_narrow {
                true => share.sort::<u64, 32, N>(),
                false => share.sort::<u128, 64, N>(),
            }))
        })?;
        Ok(repeats.contains(&true))
    })
}
