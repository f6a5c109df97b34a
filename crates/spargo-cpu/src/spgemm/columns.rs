//! The columns of one row of a product, in order.

use spargo_core::{Index, Result, zeroed};

use super::masks::Masks;
use crate::{arena::prefetch, csr::Rows};

/// How many entries of the left matrix ahead a row of the right one is asked for.
pub(super) const AHEAD: usize = 6;
/// Sorting takes about as long for each word as scanning this many words of the summary.
const SORT_COST: usize = 6;
/// This many words are always sorted.
const FEW: usize = 6;

/// A thread's bitmap, which is clear between rows. With none, columns are sorted.
pub(super) struct Columns<'a, I> {
    masks: &'a Masks,
    words: Vec<u64>,
    /// A bit for each word.
    summary: Vec<u64>,
    /// The words that have a bit set.
    touched: Vec<u32>,
    recent: [u32; 64],
    sorted: Vec<I>,
}

/// Where the row of `b` starts that the left matrix's `entry` meets, if there is one.
#[inline(always)]
pub(super) fn upcoming<O: Index, I: Index>(a: Rows<'_, O, I>, b: Rows<'_, O, I>, entry: usize) -> usize {
    let inner = |entry| a.indices.get(entry).map_or(0, |inner: &I| inner.position());
    prefetch(b.offsets.as_ptr().wrapping_add(inner(entry + AHEAD)).cast());
    b.offsets[inner(entry)].position()
}

/// Takes the lowest set bit out of `word`, and returns its number.
#[inline(always)]
fn pop(word: &mut u64) -> usize {
    let bit = word.trailing_zeros();
    *word &= word.wrapping_sub(1);
    bit as usize
}

/// Writes `first` plus the number of each set bit to `into`, and returns how many. It may overwrite what follows them.
#[inline(always)]
fn expand<T>(mut word: u64, first: usize, into: &mut [T], convert: impl Fn(usize) -> T) -> usize {
    const RUN: usize = 4;
    let (len, mut done) = (word.count_ones() as usize, 0);
    // Writing a few too many spares a branch that is hard to predict.
    while let Some(run) = into.get_mut(done..done + RUN) {
        run.iter_mut().for_each(|to| *to = convert(first + pop(&mut word)));
        done += RUN;
        if word == 0 {
            return len;
        }
    }
    into[done..len].iter_mut().for_each(|to| *to = convert(first + pop(&mut word)));
    len
}

impl<'a, I: Index> Columns<'a, I> {
    /// The memory that each column takes, rounded up.
    pub const BITS: usize = 2;

    pub fn new(cols: usize, masks: &'a Masks) -> Result<Self> {
        let words = cols.div_ceil(64);
        Ok(Self {
            masks,
            words: zeroed(words)?,
            summary: zeroed(words.div_ceil(64))?,
            touched: zeroed(words + 1)?,
            recent: [0; 64],
            sorted: Vec::new(),
        })
    }

    /// Sets the row's bits, and returns how many words it touched.
    #[inline(always)]
    fn mark<O: Index>(&mut self, a: Rows<'_, O, I>, b: Rows<'_, O, I>, row: usize) -> usize {
        let (words, touched, mut len) = (&mut self.words[..], &mut self.touched[..], 0);
        // A store whose address hung on each word would hold up the next load, so new words are noted in a register.
        let (recent, mut are_new, mut count) = (&mut self.recent, 0u64, 0);
        let mut flush =
            |recent: &[u32; 64], are_new| len += expand(are_new, 0, &mut touched[len..], |own| recent[own % 64]);
        let mut set = |number: usize, bits: u64| {
            let word = &mut words[number];
            (recent[count % 64], are_new) = (number as u32, are_new | u64::from(*word == 0) << (count % 64));
            (*word, count) = (*word | bits, count + 1);
            if count % 64 == 0 {
                flush(recent, std::mem::take(&mut are_new));
            }
        };
        for entry in a.entries(row) {
            let inner = a.indices[entry].position();
            if let Some(masks) = self.masks.row(inner) {
                masks.for_each(|(number, bits)| set(number, bits));
            } else {
                prefetch(b.indices.as_ptr().wrapping_add(upcoming(a, b, entry + AHEAD)).cast());
                b.columns(inner).iter().for_each(|col| set(col.position() / 64, 1 << (col.position() % 64)));
            }
        }
        flush(recent, are_new);
        len
    }

    fn sort<O: Index>(&mut self, a: Rows<'_, O, I>, b: Rows<'_, O, I>, row: usize) -> &[I] {
        self.sorted.clear();
        a.columns(row).iter().for_each(|inner| self.sorted.extend_from_slice(b.columns(inner.position())));
        self.sorted.sort_unstable();
        self.sorted.dedup();
        &self.sorted
    }

    #[inline(always)]
    pub fn count<O: Index>(&mut self, a: Rows<'_, O, I>, b: Rows<'_, O, I>, row: usize) -> usize {
        match a.columns(row) {
            [inner] => b.entries(inner.position()).len(),
            _ if self.words.is_empty() => self.sort(a, b, row).len(),
            _ => {
                let len = self.mark(a, b, row);
                self.touched[..len]
                    .iter()
                    .map(|&word| std::mem::take(&mut self.words[word as usize]).count_ones() as usize)
                    .sum()
            }
        }
    }

    /// Puts the first `len` of the touched words in order.
    #[inline(always)]
    fn order(&mut self, len: usize) {
        let touched = &mut self.touched[..len];
        let (least, greatest) =
            touched.iter().fold((u32::MAX, 0), |(least, greatest), &word| (least.min(word), greatest.max(word)));
        let range = least as usize / 64..greatest as usize / 64 + 1;
        if len <= FEW || range.len() > SORT_COST * len {
            return touched.sort_unstable();
        }
        touched.iter().for_each(|&word| self.summary[word as usize / 64] |= 1 << (word % 64));
        let mut done = 0;
        for part in range {
            done += expand(std::mem::take(&mut self.summary[part]), 64 * part, &mut self.touched[done..], |word| {
                word as u32
            });
        }
    }

    /// Writes the columns, of which there must be as many as `into` holds.
    #[inline(always)]
    pub fn list<O: Index>(&mut self, a: Rows<'_, O, I>, b: Rows<'_, O, I>, row: usize, into: &mut [I]) {
        match a.columns(row) {
            [inner] => into.copy_from_slice(b.columns(inner.position())),
            _ if self.words.is_empty() => into.copy_from_slice(self.sort(a, b, row)),
            _ => {
                let (len, mut done) = (self.mark(a, b, row), 0);
                self.order(len);
                for word in self.touched[..len].iter().map(|&word| word as usize) {
                    done += expand(std::mem::take(&mut self.words[word]), 64 * word, &mut into[done..], I::at);
                }
            }
        }
    }
}
