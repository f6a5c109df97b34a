//! Greedy graph colouring.

use spargo_core::{HostSlice, HostVec, Index, Pattern, Result, zeroed};

use crate::csr::{Rows, with_index_types};

/// Gives each vertex in `order` the least colour that no earlier neighbour has. Its neighbours are its row in both
/// patterns, which have the same index types. The colours have the type of the indices.
pub fn colour(sides: [Pattern<HostSlice<'_>>; 2], order: HostSlice<'_>) -> Result<HostVec> {
    with_index_types!(sides[0], O, I => {
        let (count, rows) = (sides[0].rows, [Rows::<O, I>::new(sides[0])?, Rows::new(sides[1])?]);
        // Colours count from one here, so that zero is none. For each: one more than the last vertex that met it.
        let (mut colours, mut met) = (zeroed::<I>(count)?, zeroed::<usize>(count + 2)?);
        for vertex in (0..count).map(|turn| order.position(turn)) {
            for neighbour in rows.iter().flat_map(|rows| rows.columns(vertex)) {
                met[colours[neighbour.position()].position()] = vertex + 1;
            }
            colours[vertex] = I::at(1 + met[1..].iter().take_while(|&&last| last == vertex + 1).count());
        }
        colours.iter_mut().for_each(|colour| *colour -= 1);
        Ok(colours.into())
    })
}
