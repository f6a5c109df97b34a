//! A product straight from the caller's arrays, with no analysis and no wait.

use spargo_core::{Csr, Dtype, Op, Pattern, Result, Storage};

use super::{
    Operands,
    joining::{JoiningArgs, mail_len},
    product, scatter,
    tiles::TilesArgs,
    tiling::{self, TileShape},
    values::ValuesArgs,
};
use crate::{Span, Stream, Workspace, WorkspaceSize, cube::rows::RowsArgs};

/// The tiles of a one-shot product, and its scratch: the cuts, the tallies and the mail. They follow from sizes alone.
fn setup<'a>(stream: &Stream, op: Op, pattern: Pattern<Span<'a>>, y: Dtype) -> (TilesArgs<'a>, [(Dtype, usize); 3]) {
    let (pattern, sum) = (RowsArgs::new(pattern), y.accumulator());
    let shape = TileShape::choose(stream, pattern.rows + pattern.room, sum);
    let tiles = TilesArgs { splits_rows: true, ..TilesArgs::new(pattern, shape, sum) };
    let split = if op.transposes() { 0 } else { tiles.count };
    (tiles, [tiling::cuts_layout(stream, &pattern, shape), (Dtype::I32, split), (Dtype::I64, mail_len(split, sum))])
}

/// The workspace that [`one_shot`] needs for an output of type `y`. No array is read.
pub fn one_shot_workspace(stream: &Stream, op: Op, pattern: Pattern<Span<'_>>, y: Dtype) -> WorkspaceSize {
    WorkspaceSize::new(0, &setup(stream, op, pattern, y).1)
}

/// Queues `y = α·op(A)·x + β·y`. If the offsets or indices are invalid, `y` is meaningless but nothing else is harmed.
///
/// # Safety
/// The layout and the operands must have passed their checks, and nothing else may use `y`. If `op` transposes, `y` must
/// be of an accumulating type.
pub unsafe fn one_shot(
    stream: &Stream,
    workspace: &mut Workspace,
    op: Op,
    a: Csr<Span<'_>>,
    operands: Operands<'_>,
) -> Result<()> {
    if operands.y.len == 0 {
        return Ok(());
    }
    let (tiles, arrays) = setup(stream, op, a.pattern, operands.y.data.dtype());
    // Invalid offsets can leave a tally raised, so these are not the workspace's own, but are cleared with the cuts.
    let (_, [cut_records, tallies, mail]) = workspace.carve(stream, 0, arrays)?;
    let tiles = TilesArgs { cut_records, joining: JoiningArgs { tallies, mail, ..tiles.joining }, ..tiles };
    let values = ValuesArgs::direct(a.values, op.conjugates(), operands.y.data.dtype());
    // SAFETY: as the caller promises; the workspace is borrowed mutably and was carved for these tiles.
    unsafe {
        tiling::cut(stream, tiles.pattern, tiles.shape, cut_records, (!tallies.is_empty()).then_some(tallies))?;
        if op.transposes() {
            scatter::launch(stream, tiles, values, operands)
        } else {
            product::launch(stream, tiles, None, values, operands)
        }
    }
}
