//! The rows of the right matrix as words of a bitmap, which are far fewer than its entries where columns cluster.

use std::ops::Range;

use spargo_core::{HostSlice, Index, Result, Storage, spgemm::Pair, zeroed};

use crate::{
    Cpu,
    csr::{Rows, runs, span, take},
};

/// How often a row must be used on average to repay this, and the most words for every ten entries.
const USES: usize = 8;
const WORDS_IN_TEN: usize = 6;

#[derive(Default)]
pub(super) struct Masks {
    /// Where each row's words end. It is empty if they would not pay.
    ends: Vec<usize>,
    numbers: Vec<u32>,
    bits: Vec<u64>,
}

fn words_in<I: Index>(columns: &[I]) -> usize {
    let steps =
        columns.iter().zip(columns.iter().skip(1)).filter(|(one, next)| (one.position() ^ next.position()) >= 64);
    steps.count() + usize::from(!columns.is_empty())
}

impl Masks {
    pub fn new<O: Index, I: Index>(cpu: &Cpu, pair: Pair<HostSlice<'_>>, b: Rows<'_, O, I>) -> Result<Self> {
        if pair.a.indices.len() < USES * pair.b.rows || u32::try_from(pair.b.cols).is_err() {
            return Ok(Self::default());
        }
        let runs = runs(&pair.b, 1 << 15);
        let counts = cpu.team.map(runs.clone(), |rows| Ok(rows.map(|row| words_in(b.columns(row))).sum::<usize>()))?;
        let total = counts.iter().sum();
        if 10 * total > WORDS_IN_TEN * span(b.offsets, 0..pair.b.rows).len() {
            return Ok(Self::default());
        }
        let mut masks = Self { ends: zeroed(pair.b.rows + 1)?, numbers: zeroed(total)?, bits: zeroed(total)? };
        let (mut ends, mut numbers, mut bits, mut next) =
            (&mut masks.ends[1..], &mut masks.numbers[..], &mut masks.bits[..], 0);
        let task = |(rows, len): (Range<usize>, usize)| {
            next += len;
            (next - len, take(&mut ends, rows.len()), take(&mut numbers, len), take(&mut bits, len), rows)
        };
        cpu.team.each(runs.into_iter().zip(counts).map(task).collect(), |(first, ends, numbers, bits, rows)| {
            let mut len = 0;
            for (row, end) in rows.zip(ends) {
                let (mut number, mut word) = (usize::MAX, 0);
                for col in b.columns(row).iter().map(|col| col.position()) {
                    let is_new = col / 64 != number;
                    (len, number, word) = (
                        len + usize::from(is_new),
                        col / 64,
                        word & (u64::from(is_new).wrapping_sub(1)) | 1 << (col % 64),
                    );
                    (numbers[len - 1], bits[len - 1]) = (number as u32, word);
                }
                *end = first + len;
            }
        });
        Ok(masks)
    }

    /// The number and the bits of each word of `row`, if there are words.
    #[inline(always)]
    pub fn row(&self, row: usize) -> Option<impl Iterator<Item = (usize, u64)>> {
        let words = *self.ends.get(row)?..self.ends[row + 1];
        Some(self.numbers[words.clone()].iter().map(|&number| number as usize).zip(self.bits[words].iter().copied()))
    }
}
