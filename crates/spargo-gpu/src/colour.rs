//! Greedy graph colouring, in rounds. A vertex takes its colour once every earlier neighbour has one, so the result is
//! that of going through them in order.

use cubecl::prelude::*;
use spargo_core::{Dtype, Pattern, Result, Storage};

use crate::{
    Buffer, Span, Stream,
    cube::{
        Position,
        memory::await_inputs,
        rows::{Index, Rows, RowsArgs},
        unit_in_grid,
    },
    primitives::each,
    runtime::{Grid, params},
};

/// The rounds between two looks at whether any vertex is left.
const ROUNDS: usize = 8;

params! {
    struct Colouring(ColouringArgs) {
        rows: Rows(RowsArgs),
        columns: Rows(RowsArgs),
        ranks: Box<[Position]>,
        /// They count from one, so that zero is none.
        colours: Box<[Index]>,
        /// Set if a vertex had to wait.
        waited: Box<[u32]>,
    }
}

#[cube]
impl Colouring {
    /// A bit for each of the 32 colours from `first` on that an earlier neighbour has, and whether one has no colour.
    fn taken(&self, lines: &Rows, vertex: usize, first: usize) -> (u32, bool) {
        let mut entry = lines.start(vertex);
        let mut bits = 0u32;
        let mut waits = false;
        let (end, rank) = (lines.start(vertex + 1), self.ranks[vertex]);
        while entry < end && !waits {
            let neighbour = lines.column(min(entry, lines.room - 1));
            let colour = usize::cast_from(self.colours[neighbour]);
            if self.ranks[neighbour] < rank {
                waits = colour == 0;
                bits |= u32::cast_from(colour - first < 32) << ((colour - first) % 32) as u32;
            }
            entry += 1;
        }
        (bits, waits)
    }
}

#[cube]
fn colour_round(p: &mut Colouring, cube: usize) {
    await_inputs();
    let vertex = min(unit_in_grid(cube), p.rows.rows - 1);
    let mut searches = vertex == unit_in_grid(cube) && p.colours[vertex] == Index::from_int(0);
    let mut first = 1usize;
    while searches {
        let (in_row, waits) = p.taken(&p.rows, vertex, first);
        let (in_column, waits_too) = p.taken(&p.columns, vertex, first);
        let free = !(in_row | in_column);
        if waits || waits_too {
            p.waited[0usize] = 1u32;
        } else if free != 0 {
            p.colours[vertex] = Index::cast_from(first + free.trailing_zeros() as usize);
        }
        searches = free == 0 && !(waits || waits_too);
        first += 32;
    }
}

/// Gives each vertex in `order` the least colour that no earlier neighbour has. Its neighbours are its row in both
/// patterns. The colours have the type of the indices. This waits.
///
/// # Safety
/// The patterns must be valid, square, of one size and type, and have entries. `order` must be a permutation.
pub unsafe fn colour(stream: &Stream, [rows, columns]: [Pattern<Span<'_>>; 2], order: Span<'_>) -> Result<Buffer> {
    let (count, dtype) = (rows.rows, rows.indices.dtype());
    let (ranks, colours, result) =
        (stream.allocate(order.dtype(), count)?, stream.zeroed(dtype, count)?, stream.allocate(dtype, count)?);
    let (rows, columns, grid) =
        (RowsArgs::new(rows), RowsArgs::new(columns), Grid::covering(stream.hardware(), count).overlapping());
    // SAFETY: as the caller promises, and the outputs are new. A colour that is read as it is written is none or final.
    unsafe {
        each(stream, count, |f, rank| f.output(ranks.span()).store(f.input(order).at(rank), rank))?;
        loop {
            let waited = stream.zeroed(Dtype::I32, ROUNDS)?;
            for waited in (0..ROUNDS).map(|round| waited.span().slice(round..round + 1)) {
                stream.launch::<Colouring>(
                    colour_round::expand,
                    grid,
                    &ColouringArgs { rows, columns, ranks: ranks.span(), colours: colours.span(), waited },
                )?;
            }
            if stream.counts::<ROUNDS>(waited.span())?.contains(&0) {
                break;
            }
        }
        each(stream, count, |f, vertex| f.output(result.span()).store(vertex, f.input(colours.span()).at(vertex) - 1))?;
    }
    Ok(result)
}
