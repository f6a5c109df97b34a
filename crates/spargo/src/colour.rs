//! Colouring the graph of a square matrix.

use spargo_core::{Block, Op, Result, Storage};

use crate::{
    Array, Context, MatrixRef,
    array::Place,
    convert::Held,
    pair::{Side, unify},
    triangular::order_of,
};

/// Vertices go by falling degree up to this one, and then by a hash of this many values.
const DEGREES: usize = (1 << 8) - 1;
const HASHES: usize = 1 << 16;

/// Colours such that no entry off the diagonal joins two rows of the same one.
#[derive(Debug)]
pub struct Colouring {
    /// The number of colours.
    pub count: usize,
    /// That of each row, from zero.
    pub colours: Array,
    /// The rows by colour, counted from zero. [`MatrixRef::permute`] takes it.
    pub order: Array,
}

impl MatrixRef<'_> {
    /// A greedy colouring of the pattern, which need not be symmetric. It is the same on every device. This waits.
    pub fn colour(&self, cx: &Context) -> Result<Colouring> {
        let (pattern, count) = (self.pattern(cx)?, order_of(self.pattern)?);
        let [rows, columns] = [Op::None, Op::Transpose].map(|op| Side::new(cx, (op, pattern), Block::SCALAR));
        let (mut rows, mut columns) = (rows?, columns?);
        unify(cx, &mut [&mut rows, &mut columns])?;
        let [rows, columns] = [&rows, &columns].map(|side| side.rows.map(Held::view));
        // The hash keeps chains of neighbours that wait for each other short.
        let keys = cx.map(spargo_core::Dtype::I32, count, |f, row| {
            let degree = (f.input(rows.offsets).run(row).1 + f.input(columns.offsets).run(row).1).min(DEGREES);
            let mixed = ((row & 0x7fff_ffffusize) * 0x9e37_79b1usize) & 0xffff_ffffusize;
            let hash = ((mixed ^ (mixed / HASHES)) * 0x045d_9f3busize / HASHES) & (HASHES - 1);
            (f.number(DEGREES) - degree) * HASHES + hash
        })?;
        let turns = cx.sort_up_to(keys.view(), (DEGREES + 1) * HASHES - 1)?.1;
        let colours = match cx.stream() {
            _ if rows.indices.is_empty() => cx.zeros(rows.indices.dtype(), count)?,
            None => {
                let [rows, columns] = [rows, columns].map(|side| side.try_map(|array| array.0.on_host()));
                spargo_cpu::colour([rows?, columns?], turns.view().0.on_host()?)?.into()
            }
            Some(stream) => {
                let [rows, columns] = [rows, columns].map(|side| side.try_map(|array| array.0.on_gpu(stream.gpu())));
                // SAFETY: sides are valid, these are square and unified and have entries, and a sort gives a permutation.
                Array(Place::Gpu(stream.gpu(), unsafe {
                    spargo_gpu::colour(stream, [rows?, columns?], turns.view().0.on_gpu(stream.gpu())?)
                }?))
            }
        };
        let used = cx.greatest(count, count, |f, row| f.input(&colours).at(row) + 1)?;
        Ok(Colouring { count: used, order: cx.sort_up_to(colours.view(), used.saturating_sub(1))?.1, colours })
    }
}
