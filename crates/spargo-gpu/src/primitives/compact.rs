//! Compaction. The flags take one bit each, so that only they and the result pass through memory.

use cubecl::prelude::*;
use spargo_core::{Dtype, Result, formula::Program};

use super::{evaluate, scan_in, totals_len};
use crate::{
    cube::{Position, memory::await_inputs, unit_in_grid},
    runtime::{Buffer, Grid, Span, Stream, params},
    workspace::Temporaries,
};

params! {
    struct Flags(FlagsArgs) {
        words: Box<[u32]>,
        len: usize,
        /// For each word and one more: the bits that it has, and after the scan, that those before it have.
        counts: Box<[Position]>,
        kept: Box<[Position]>,
    }
    comptime {
        /// The units that list one word's bits.
        sharers: usize,
    }
}

#[cube]
fn count_flags(p: &mut Flags, cube: usize) {
    await_inputs();
    let word = unit_in_grid(cube);
    if word < p.len {
        p.counts[word] = Position::cast_from(p.words[word].count_ones());
    } else if word == p.len {
        p.counts[word] = Position::from_int(0);
    }
}

#[cube]
fn list_flags(p: &mut Flags, cube: usize) {
    await_inputs();
    let sharers = comptime![p.sharers];
    let (word, first) = (unit_in_grid(cube) / sharers, (unit_in_grid(cube) % sharers * (32 / sharers)) as u32);
    if word < p.len {
        let flags = p.words[word];
        let mut own = flags & (comptime![u32::MAX >> (32 - 32 / sharers)] << first);
        if own != 0 {
            let mut place = usize::cast_from(p.counts[word]) + (flags & ((1u32 << first) - 1)).count_ones() as usize;
            while own != 0 {
                p.kept[place] = Position::cast_from(word * 32 + own.trailing_zeros() as usize);
                own &= own - 1;
                place += 1;
            }
        }
    }
}

/// The indices that `program` keeps, in order. It must write no array. This waits for the stream.
pub fn compact(stream: &Stream, program: Program<Span<'_>, Span<'_>>) -> Result<Buffer> {
    let (reach, position, len) = (program.len, Dtype::index_for(program.len), program.len.div_ceil(32));
    let arrays =
        Temporaries::new(stream, [(Dtype::I32, len), (position, len + 1), (position, totals_len(stream, len + 1))])?;
    let ([words, counts, totals], Program { code, inputs, .. }) = (arrays.arrays(), program);
    let grid = |units| Grid { reach, ..Grid::covering(stream.hardware(), units).overlapping() };
    let args = FlagsArgs { words, len, counts, kept: Span::sized(position, 0), sharers: 1 };
    // SAFETY: the outputs are new. A cube covers whole words, so the formula writes all of them, and `kept` has a
    // place for each bit.
    unsafe {
        evaluate(stream, Program { len: reach, code, inputs, outputs: vec![words.retyped(Dtype::I8)] })?;
        stream.launch::<Flags>(count_flags::expand, grid(len + 1), &args)?;
        scan_in(stream, counts, totals)?;
        let total = stream.total(counts)?;
        let (kept, sharers) = (stream.allocate(position, total)?, if total > 2 * len { 8 } else { 1 });
        stream.launch::<Flags>(
            list_flags::expand,
            grid(sharers * len),
            &FlagsArgs { kept: kept.span(), sharers, ..args },
        )?;
        Ok(kept)
    }
}
