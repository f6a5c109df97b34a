//! Compaction. The flags take one bit each, so that only they and the result pass through memory.

use cubecl::prelude::*;
use spargo_core::{Dtype, Result, Storage, formula::Program};

use super::{evaluate, scan};
use crate::{
    cube::{Position, memory::await_inputs, unit_in_grid},
    runtime::{Buffer, Grid, Span, Stream, params},
};

params! {
    struct Flags(FlagsArgs) {
        words: Box<[u32]>,
        len: usize,
        /// For each word and one more: the bits that it has, and after the scan, that those before it have.
        counts: Box<[Position]>,
        kept: Box<[Position]>,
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

/// Each unit takes four bits.
#[cube]
fn list_flags(p: &mut Flags, cube: usize) {
    await_inputs();
    let (word, first) = (unit_in_grid(cube) / 8, unit_in_grid(cube) % 8 * 4);
    if word < p.len {
        let flags = p.words[word];
        let mut place = usize::cast_from(p.counts[word]) + (flags & ((1u32 << first as u32) - 1)).count_ones() as usize;
        #[unroll]
        for bit in 0..4usize {
            if ((flags >> (first + bit) as u32) & 1) == 1 {
                p.kept[place] = Position::cast_from(word * 32 + first + bit);
                place += 1;
            }
        }
    }
}

/// The indices that `program` keeps, in order. It must write no array. This waits for the stream.
pub fn compact(stream: &Stream, program: Program<Span<'_>, Span<'_>>) -> Result<Buffer> {
    let (reach, position, len) = (program.len, Dtype::index_for(program.len), program.len.div_ceil(32));
    let (words, mut counts) = (stream.allocate(Dtype::I32, len)?, stream.allocate(position, len + 1)?);
    let grid = |units| Grid { reach, ..Grid::covering(stream.hardware(), units).overlapping() };
    let Program { code, inputs, .. } = program;
    let args = FlagsArgs { words: words.span(), len, counts: counts.span(), kept: Span::UNUSED.retyped(position) };
    // SAFETY: the outputs are new. A cube covers whole words, so the formula writes all of them.
    unsafe {
        evaluate(stream, Program { len: reach, code, inputs, outputs: vec![words.span().retyped(Dtype::I8)] })?;
        stream.launch::<Flags>(count_flags::expand, grid(len + 1), &args)?;
    }
    scan(stream, &mut counts)?;
    let [total] = stream.counts(counts.span().slice(len..counts.len()))?;
    let kept = stream.allocate(position, total)?;
    let args = FlagsArgs { words: words.span(), len, counts: counts.span(), kept: kept.span() };
    // SAFETY: `kept` is new, and has a place for each bit.
    unsafe { stream.launch::<Flags>(list_flags::expand, grid(8 * len), &args) }.map(|()| kept)
}
