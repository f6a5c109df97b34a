//! Analysed and packed plans, and running them.

use spargo_core::{
    Csr, Dtype, Op, Pattern, Result, Storage,
    spmv::{PlanInfo, PlanOptions},
};

use super::{
    Operands,
    joining::{JoiningArgs, mail_len},
    pack::Packed,
    partials::{self, TargetsArgs},
    product,
    tiles::{Columns, TilesArgs},
    tiling::{TileShape, Tiling},
    values::{Lookup, ValuesArgs},
};
use crate::{
    Buffer, Span, Stream, Workspace, WorkspaceSize,
    arrange::transpose,
    cube::{dense::OutputArgs, rows::RowsArgs},
};

/// The 32-bit words of workspace that split rows need: for the mail, and for the tallies.
fn needs(tiling: &Tiling, y: Dtype) -> (usize, usize) {
    let tiles = if tiling.splits_rows { tiling.tiles } else { 0 };
    (2 * mail_len(tiles, y.accumulator()), tiles)
}

fn workspace_size(tiling: &Tiling, y: Dtype) -> WorkspaceSize {
    let (mail, tallies) = needs(tiling, y);
    WorkspaceSize::new(mail + tallies, &[])
}

/// The arguments of planned tiles, with their share of the workspace.
fn planned_tiles<'a>(
    stream: &Stream,
    workspace: &'a mut Workspace,
    pattern: RowsArgs<'a>,
    tiling: &'a Tiling,
    y: Dtype,
) -> Result<TilesArgs<'a>> {
    let (mail, tallies) = needs(tiling, y);
    let (zeros, []) = workspace.carve(stream, mail + tallies, [])?;
    let (mail, tallies) = (zeros.slice(0..mail), zeros.slice(mail..mail + tallies));
    let polls = stream.hardware().keeps_cubes_moving;
    let columns = match (&tiling.low_halves, &tiling.high_halves) {
        (None, _) => Columns::Given,
        (Some(_), None) => Columns::Narrow,
        (Some(_), Some(_)) => Columns::Halves,
    };
    Ok(TilesArgs {
        cut_records: tiling.cuts.span(),
        low_halves: Span::or_unused(tiling.low_halves.as_ref()),
        high_halves: Span::or_unused(tiling.high_halves.as_ref()),
        joining: JoiningArgs { tallies, mail, sum: y.accumulator(), polls },
        waits_first: false,
        columns,
        splits_rows: tiling.splits_rows,
        ..TilesArgs::new(pattern, tiling.shape, y.accumulator())
    })
}

/// What is learnt from a pattern once. It serves any values on that pattern.
pub struct Analysis {
    /// A transposed product gathers, as the plain one does, so that its sums have a fixed order.
    /// Its values say where each entry lies in the pattern.
    transposed: Option<Csr<Buffer>>,
    tiling: Tiling,
    info: PlanInfo,
}

impl Analysis {
    /// Studies `pattern`, and waits for that.
    ///
    /// # Safety
    /// The pattern must be valid, with no indices past its last offset.
    pub unsafe fn new(
        stream: &Stream,
        pattern: Pattern<Span<'_>>,
        transposes: bool,
        options: PlanOptions,
    ) -> Result<Self> {
        let transposed = transposes.then(|| transpose(stream, pattern)).transpose()?;
        let pattern = transposed.as_ref().map_or(pattern, |transposed| transposed.pattern.map(Buffer::span));
        let shape = TileShape::choose(stream, pattern.rows + pattern.indices.len(), Dtype::F64);
        let tiling = Tiling::new(stream, pattern, shape, options.strategy)?;
        let (strategy, reason) = tiling.describe("the values stay in the caller's order");
        let bytes = tiling.size() + transposed.as_ref().map_or(0, |t| t.pattern.size() + t.values.size());
        Ok(Self { transposed, tiling, info: PlanInfo { strategy, reason, bytes } })
    }

    /// What it chose, and why.
    pub fn info(&self) -> &PlanInfo {
        &self.info
    }

    /// The workspace that a run needs for an output of type `y`.
    pub fn workspace(&self, y: Dtype) -> WorkspaceSize {
        workspace_size(&self.tiling, y)
    }

    /// Queues the product.
    ///
    /// # Safety
    /// `a` must have the analysed pattern and a value for each entry, `op` must transpose as the analysis did, the
    /// operands must have passed their checks, and nothing else may use `y`.
    pub unsafe fn run(
        &self,
        stream: &Stream,
        workspace: &mut Workspace,
        op: Op,
        a: Csr<Span<'_>>,
        operands: Operands<'_>,
    ) -> Result<()> {
        let (mut pattern, mut values) =
            (a.pattern, ValuesArgs::direct(a.values, op.conjugates(), operands.y.data.dtype()));
        if let Some(transposed) = &self.transposed {
            pattern = transposed.pattern.map(Buffer::span);
            values = ValuesArgs { order: transposed.values.span(), lookup: Lookup::Permuted, ..values };
        }
        let tiles = planned_tiles(stream, workspace, RowsArgs::new(pattern), &self.tiling, operands.y.data.dtype())?;
        // SAFETY: as the caller promises.
        unsafe { product::launch(stream, tiles, None, values, operands) }
    }
}

/// A lossless copy of a matrix, or of its transpose, in the fastest layout.
pub struct PackedMatrix {
    packed: Packed,
    is_updatable: bool,
}

impl PackedMatrix {
    /// Packs `a`, and waits for that.
    ///
    /// # Safety
    /// The matrix must be valid, with no indices or values past its last offset.
    pub unsafe fn new(stream: &Stream, a: Csr<Span<'_>>, transposes: bool, options: PlanOptions) -> Result<Self> {
        let packed = Packed::new(stream, a, transposes, options)?;
        // Runs read the plan without waiting for earlier work, and on any stream.
        stream.synchronize()?;
        Ok(Self { packed, is_updatable: options.updatable })
    }

    /// What it chose, and why.
    pub fn info(&self) -> &PlanInfo {
        &self.packed.info
    }

    /// The workspace that a run needs for an output of type `y`.
    pub fn workspace(&self, y: Dtype) -> WorkspaceSize {
        match &self.packed.tiling {
            Some(tiling) => workspace_size(tiling, y),
            None => WorkspaceSize::new(0, &[self.partials(y)]),
        }
    }

    /// The type and the number of the sums of pieces. A plan that has pieces has no tiles.
    fn partials(&self, y: Dtype) -> (Dtype, usize) {
        (y.accumulator(), self.packed.pieces().map_or(0, |pieces| pieces.pieces))
    }

    /// Queues the copy of new values.
    ///
    /// # Safety
    /// The plan must be updatable, and `values` must have its type and a value for each entry.
    pub unsafe fn update(&mut self, stream: &Stream, values: Span<'_>) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.packed.update(stream, values) }
    }

    /// Queues the product, with the values conjugated if `conjugate`.
    ///
    /// # Safety
    /// The operands must have passed their checks, and nothing else may use `y`.
    pub unsafe fn run(
        &self,
        stream: &Stream,
        workspace: &mut Workspace,
        conjugate: bool,
        operands: Operands<'_>,
    ) -> Result<()> {
        let (packed, y) = (&self.packed, operands.y.data.dtype());
        let mut values =
            ValuesArgs { settled: !self.is_updatable, ..ValuesArgs::direct(packed.values.span(), conjugate, y) };
        if let Some(constant) = packed.constant {
            (values.lookup, values.constant.0) = (Lookup::Constant, constant);
        }
        let pieces = packed.pieces();
        let mut shape = TileShape::choose(stream, 0, y);
        // Smaller cubes spread uneven or long-running slices more evenly over the device.
        if pieces.is_some() || packed.slicing.as_ref().is_some_and(|slicing| slicing.args().shape.run > 1) {
            shape.units /= 2;
        }
        let no_tiles = TilesArgs::new(packed.tiled_rows(), shape, y.accumulator());
        let (mut tiles, partials) = match &packed.tiling {
            Some(tiling) => (
                planned_tiles(stream, workspace, packed.tiled_rows(), tiling, y)?,
                Span::UNUSED.retyped(y.accumulator()),
            ),
            None => (no_tiles, workspace.carve(stream, 0, [self.partials(y)])?.1[0]),
        };
        if let Some(slicing) = &packed.slicing {
            let (slices, slice_bits) = (slicing.leftover_slices.span(), slicing.slice_bits);
            tiles = TilesArgs { slices, slice_bits, first_value: slicing.values, is_leftover: true, ..tiles };
        }
        let slices = packed.slicing.as_ref().map(|slicing| (slicing.args(), TargetsArgs::new(pieces, partials)));
        // SAFETY: as the caller promises; the workspace is borrowed mutably, and has a sum for each piece.
        unsafe {
            product::launch(stream, tiles, slices, values, operands)?;
            let Some(pieces) = pieces else { return Ok(()) };
            partials::add_up(stream, pieces, partials, OutputArgs::new(operands.y, operands.alpha, operands.beta))
        }
    }
}
