//! Packing: choosing between slices and tiles, and copying a matrix into them.

use spargo_core::{
    Base, Csr, Number, Pattern, Result, Storage,
    spmv::{PlanInfo, PlanOptions, Strategy, percent},
};

use super::{
    slicing::Slicing,
    survey::{self, CODES, DIAGONAL_SLICES, LEFTOVER_ENTRIES, Limits, Survey, VALUES},
    tiling::{TileShape, Tiling},
};
use crate::{
    Buffer, Span, Stream,
    cube::{bits::BitsArgs, rows::RowsArgs},
    primitives::{gather, gather_into},
    transpose::{Transposed, transpose},
};

/// The most that a packed copy may take, in sixteenths of the CSR arrays.
const SIZE_LIMIT: usize = 19;

/// A lossless copy of `op(A)`.
pub(super) struct Packed {
    cols: usize,
    base: Base,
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

/// Gives each row enough lanes to keep its steps few, and more if the device would otherwise idle.
fn lane_bits(stream: &Stream, rows: usize, entries: usize) -> usize {
    let hardware = stream.hardware();
    let wants_more = |&bits: &usize| {
        let steps = entries / (rows << bits);
        steps > 32 || steps > 4 && rows << bits < hardware.units / 2
    };
    (0..hardware.plane.ilog2() as usize).take_while(wants_more).count()
}

/// The survey of slices that are worth having, if there are such.
fn choose_slices(
    stream: &Stream,
    pattern: RowsArgs<'_>,
    values: BitsArgs<'_>,
    value_size: usize,
    csr_bytes: usize,
    options: PlanOptions,
) -> Result<Option<Survey>> {
    let (hardware, entries) = (stream.hardware(), pattern.room);
    if pattern.rows == 0 || i32::try_from(pattern.cols).is_err() || options.strategy.is_some_and(|s| !s.is_sliced()) {
        return Ok(None);
    }
    let mut limits = Limits {
        lane_bits: lane_bits(stream, pattern.rows, entries),
        // The longest slice must not outlast the rest of the product.
        max_steps: (entries / (hardware.units / 8)).clamp(24, 512),
        allowance: 1 << 12,
        diagonals: options.strategy != Some(Strategy::Slices),
        shares_values: !options.updatable && value_size > 0,
        value_size,
    };
    if let Some(forced) = options.strategy {
        limits.lane_bits = if forced == Strategy::Diagonals { 0 } else { limits.lane_bits };
        return Survey::new(stream, pattern, values, limits).map(Some);
    }
    if entries / (pattern.rows << limits.lane_bits) > limits.max_steps {
        return Ok(None);
    }
    // Padding costs little while the matrix stays in cache, and one layout is quicker there than two.
    let allowances: &[usize] = if csr_bytes < hardware.cache { &[64, 20] } else { &[17] };
    for &allowance in allowances {
        let survey = Survey::new(stream, pattern, values, Limits { allowance, ..limits })?;
        let leftover = survey.totals[LEFTOVER_ENTRIES];
        if 2 * leftover > entries {
            break;
        }
        let slices = survey.totals[VALUES] * value_size + survey.totals[CODES] * 8 + survey.forms.size();
        let tiles = leftover * (value_size + pattern.indices.dtype().size()) + survey.leftover_rows * 4;
        if (slices + tiles) * 16 <= csr_bytes * SIZE_LIMIT {
            return Ok(Some(survey));
        }
    }
    Ok(None)
}

impl Packed {
    /// `a` must be valid, with no entries past its last offset.
    pub fn new(stream: &Stream, a: Csr<Span<'_>>, transposes: bool, options: PlanOptions) -> Result<Self> {
        let (entries, csr_bytes) = (a.values.len(), a.pattern.size() + a.values.size());
        let constant = if options.updatable { None } else { survey::constant(stream, a.values)? };
        let (transposed, order) = match transposes.then(|| transpose(stream, a.pattern)).transpose()? {
            Some(Transposed { pattern, order }) => (Some(pattern), Some(order)),
            None => (None, None),
        };
        let pattern = transposed.as_ref().map_or(a.pattern, |pattern| pattern.map(Buffer::span));
        let source = BitsArgs::new(a.values, order.as_ref().filter(|_| constant.is_none()).map(Buffer::span));
        let survey = choose_slices(
            stream,
            RowsArgs::new(pattern),
            source,
            if constant.is_some() { 0 } else { a.values.dtype().size() },
            csr_bytes,
            options,
        )?;
        let slicing =
            survey.as_ref().map(|survey| Slicing::new(stream, pattern, a.values.dtype(), survey)).transpose()?;

        let tiled_entries = slicing.as_ref().map_or(entries, Slicing::leftover_entries);
        let stored =
            if constant.is_some() { 0 } else { slicing.as_ref().map_or(0, |slicing| slicing.values) + tiled_entries };
        // SAFETY: a plain copy has no order.
        let copy = |array| unsafe { gather(stream, array, None) };
        let mut packed = Self {
            cols: pattern.cols,
            base: pattern.base,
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
        packed.info = packed.describe(survey.as_ref(), options);
        Ok(packed)
    }

    fn describe(&self, survey: Option<&Survey>, options: PlanOptions) -> PlanInfo {
        let (strategy, mut reason) = match (survey, &self.tiling) {
            (Some(Survey { totals, slices, lane_bits, .. }), _) => {
                let diagonal = totals[DIAGONAL_SLICES];
                let reason = format!(
                    "rows are of like length and take {} lanes; {} of {slices} slices are diagonal; {} of the entries are left to tiles",
                    1 << lane_bits,
                    percent(diagonal, *slices),
                    percent(totals[LEFTOVER_ENTRIES], self.entries),
                );
                (if 2 * diagonal > *slices { Strategy::Diagonals } else { Strategy::Slices }, reason)
            }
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
        Pattern { rows: offsets.len() - 1, cols: self.cols, base: self.base, offsets, indices }
    }

    /// The rows that tiles take, if there are any.
    fn tiled_pattern(&self) -> Option<Pattern<Span<'_>>> {
        let offsets = self.slicing.as_ref().map_or(self.offsets.as_ref().map(Buffer::span), Slicing::leftover_offsets);
        offsets.map(|offsets| self.pattern_with(offsets))
    }

    /// Those rows as a kernel reads them, whether or not their indices were kept.
    pub fn tiled_rows(&self) -> RowsArgs<'_> {
        let none = Pattern { rows: 0, cols: 0, base: self.base, offsets: Span::UNUSED, indices: Span::UNUSED };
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
