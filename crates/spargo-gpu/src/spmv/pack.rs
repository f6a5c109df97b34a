//! Packing: copying a matrix into slices and tiles.

use spargo_core::{
    Base, Csr, Number, Pattern, Result, Storage,
    spmv::{PlanInfo, PlanOptions, Strategy},
};

use super::{
    choice::choose,
    pieces::Pieces,
    slicing::Slicing,
    tiling::{TileShape, Tiling},
};
use crate::{
    Buffer, Span, Stream,
    arrange::transpose,
    cube::{bits::BitsArgs, rows::RowsArgs},
    primitives::{gather, gather_into},
};

/// A lossless copy of `op(A)`.
pub(super) struct Packed {
    cols: usize,
    base: Base,
    skipped: usize,
    pub entries: usize,
    pub slicing: Option<Slicing>,
    /// The offsets of all rows: for tiles if there are no slices, and otherwise for updates.
    offsets: Option<Buffer>,
    /// The indices of the rows that tiles take, unless the tiling has its own.
    indices: Option<Buffer>,
    pub tiling: Option<Tiling>,
    /// Empty if they are all `constant`.
    pub values: Buffer,
    pub constant: Option<Number>,
    /// Where the transpose's entries lie in the caller's values, for updates.
    order: Option<Buffer>,
    pub info: PlanInfo,
}

impl Packed {
    /// `a` must be valid, with no entries past its last offset.
    pub fn new(stream: &Stream, a: Csr<Span<'_>>, transposes: bool, options: PlanOptions) -> Result<Self> {
        let (entries, csr_bytes) = (a.values.len(), a.pattern.size() + a.values.size());
        let (transposed, order) =
            transposes.then(|| transpose(stream, a.pattern)).transpose()?.map(|csr| (csr.pattern, csr.values)).unzip();
        let pattern = transposed.as_ref().map_or(a.pattern, |pattern| pattern.map(Buffer::span));
        let source = (a.values, order.as_ref().map(Buffer::span));
        let (constant, choice) = choose(stream, RowsArgs::new(pattern), source, csr_bytes, options)?;
        let source = BitsArgs::new(source.0, source.1);
        let sliced = choice.as_ref().map(|choice| choice.describe(entries));
        let slicing = choice.map(|choice| Slicing::new(stream, pattern, a.values.dtype(), choice)).transpose()?;

        let tiled_entries = slicing.as_ref().map_or(entries, Slicing::leftover_entries);
        let stored =
            if constant.is_some() { 0 } else { slicing.as_ref().map_or(0, |slicing| slicing.values) + tiled_entries };
        // SAFETY: a plain copy has no order.
        let copy = |array| unsafe { gather(stream, array, None) };
        let mut packed = Self {
            cols: pattern.cols,
            base: pattern.base,
            skipped: pattern.skipped,
            entries,
            offsets: (slicing.is_none() || options.updatable).then(|| copy(pattern.offsets)).transpose()?,
            indices: Some(stream.allocate(pattern.indices.dtype(), tiled_entries)?),
            slicing,
            tiling: None,
            values: stream.allocate(a.values.dtype(), stored)?,
            constant,
            order: None,
            info: PlanInfo { strategy: Strategy::Tiles, reason: String::new(), bytes: 0 },
        };
        // SAFETY: the arrays are new and were sized for this pattern, which has a value and an index for each entry.
        unsafe {
            let indices = Span::or_unused(packed.indices.as_ref());
            packed.copy_tiled(stream, RowsArgs::new(pattern), BitsArgs::new(pattern.indices, None), indices)?;
            if constant.is_none() {
                packed.copy_values(stream, RowsArgs::new(pattern), source)?;
            }
        }
        if let Some(tiled) = packed.tiled_pattern() {
            let work = tiled.rows + tiled_entries;
            let mut shape = TileShape::choose(stream, work, a.values.dtype());
            if packed.slicing.is_some() {
                shape = shape.beside_slices();
            }
            packed.tiling = Some(Tiling::new(stream, tiled, shape, options.strategy)?);
        }
        packed.indices.take_if(|_| packed.tiling.as_ref().is_none_or(|tiling| tiling.low_halves.is_some()));
        packed.order = order.filter(|_| options.updatable);
        if let Some(pieces) = packed.slicing.as_mut().and_then(|slicing| slicing.pieces.as_mut()) {
            pieces.bounds.take_if(|_| !options.updatable);
        }
        packed.info = packed.describe(sliced, options);
        Ok(packed)
    }

    pub fn pieces(&self) -> Option<&Pieces> {
        self.slicing.as_ref()?.pieces.as_ref()
    }

    fn describe(&self, sliced: Option<(Strategy, String)>, options: PlanOptions) -> PlanInfo {
        let (strategy, mut reason) = match (sliced, &self.tiling) {
            (Some(sliced), _) => sliced,
            (None, Some(tiling)) if options.strategy.is_some() => tiling.describe("as asked"),
            (None, Some(tiling)) => tiling.describe("rows are too long or too unlike for slices"),
            (None, None) => unreachable!("tiles take what slices do not"),
        };
        reason += &format!("; {} values are stored for {} entries", self.values.len(), self.entries);
        PlanInfo { strategy, reason, bytes: self.size() }
    }

    fn size(&self) -> usize {
        let arrays = [&self.offsets, &self.indices, &self.order].into_iter().flatten().chain([&self.values]);
        arrays.map(Storage::size).sum::<usize>()
            + self.slicing.as_ref().map_or(0, Slicing::size)
            + self.tiling.as_ref().map_or(0, Tiling::size)
    }

    fn pattern_with<'a>(&'a self, offsets: Span<'a>) -> Pattern<Span<'a>> {
        let indices = Span::or_unused(self.indices.as_ref());
        Pattern { rows: offsets.len() - 1, cols: self.cols, base: self.base, skipped: self.skipped, offsets, indices }
    }

    /// The rows that tiles take, if there are any.
    fn tiled_pattern(&self) -> Option<Pattern<Span<'_>>> {
        let offsets = self.slicing.as_ref().map_or(self.offsets.as_ref().map(Buffer::span), Slicing::leftover_offsets);
        offsets.map(|offsets| self.pattern_with(offsets))
    }

    /// Those rows as a kernel reads them, whether or not their indices were kept.
    pub fn tiled_rows(&self) -> RowsArgs<'_> {
        let none = Pattern::new(0, 0, Span::UNUSED, Span::UNUSED);
        let room = self.slicing.as_ref().map_or(self.entries, Slicing::leftover_entries);
        RowsArgs { room, ..RowsArgs::new(self.tiled_pattern().unwrap_or(none)) }
    }

    /// Copies what `from` holds for the entries that tiles take.
    unsafe fn copy_tiled(
        &self,
        stream: &Stream,
        pattern: RowsArgs<'_>,
        from: BitsArgs<'_>,
        into: Span<'_>,
    ) -> Result<()> {
        // SAFETY: the caller passes the packed matrix's own offsets, an element for each entry, and room for these.
        unsafe {
            match &self.slicing {
                Some(slicing) => slicing.collect(stream, pattern, from, into),
                None => gather_into(stream, from, into),
            }
        }
    }

    unsafe fn copy_values(&self, stream: &Stream, pattern: RowsArgs<'_>, from: BitsArgs<'_>) -> Result<()> {
        let (values, sliced) = (self.values.span(), self.slicing.as_ref().map_or(0, |slicing| slicing.values));
        // SAFETY: the caller passes the packed matrix's own offsets and a value for each entry, and owns the plan.
        unsafe {
            if let Some(slicing) = &self.slicing {
                slicing.fill(stream, pattern, from, values)?;
            }
            self.copy_tiled(stream, pattern, from, values.slice(sliced..values.len()))
        }
    }

    /// Queues the copy of new values.
    ///
    /// # Safety
    /// The plan must be updatable, and `values` must have its type and a value for each entry.
    pub unsafe fn update(&mut self, stream: &Stream, values: Span<'_>) -> Result<()> {
        let offsets = Span::or_unused(self.offsets.as_ref());
        let pattern = RowsArgs { room: self.entries, ..RowsArgs::new(self.pattern_with(offsets)) };
        // SAFETY: as the caller promises; an updatable plan keeps its offsets and its order.
        unsafe { self.copy_values(stream, pattern, BitsArgs::new(values, self.order.as_ref().map(Buffer::span))) }
    }
}
