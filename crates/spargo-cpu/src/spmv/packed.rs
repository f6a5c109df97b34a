//! A lossless copy of a matrix in the layout that runs fastest.

use std::{mem, ops::Range};

use spargo_core::{
    Csr, Disorder, Dtype, HostSlice, HostVec, Index, Op, Pattern, Result, Scalar, Storage,
    spmv::{PlanInfo, PlanOptions, Strategy, percent},
    with_type,
};

use super::{
    Analysis, Operands,
    driver::{Buffers, Kernel, drive, with_buffers},
    rows::Column,
    slices::{Streams, sum_slices},
    slicing::{Layout, Slicer},
    tiles::{Cutter, Tile, column_range, segment_ends, with_columns},
    values::Values,
};
use crate::{
    Cpu,
    arena::{Arena, LINE},
    arrange,
    lanes::{Sum, with_sum},
};

/// One tile's place in the streams.
struct SlicedTile {
    tile: Tile,
    codes: Range<usize>,
    /// In elements. The loose values come last.
    values: Range<usize>,
    loose: usize,
    has_empty: bool,
    /// The entry that each value comes from. Only an updatable plan keeps them.
    sources: Vec<u16>,
}

struct Sliced {
    cols: usize,
    dtype: Dtype,
    tiles: Vec<SlicedTile>,
    codes: Arena,
    values: Arena,
    /// Where the transpose's entries lie in the caller's values, for updates.
    order: Option<HostVec>,
}

/// The caller's values, and where each entry lies among them if the entries are those of the transpose.
#[derive(Clone, Copy)]
struct Source<'a> {
    array: HostSlice<'a>,
    order: Option<&'a HostVec>,
}

/// Lends a tile's values in the order of its entries, as bytes.
fn with_values<R>(Source { array, order }: Source<'_>, tile: &Tile, work: impl FnOnce(&[u8]) -> R) -> R {
    let Some(order) = order else { return work(array.slice(tile.entries.clone()).bytes()) };
    with_buffers(|_, scratch| {
        with_type!(array.dtype(), A => {
            let (copy, from) = (scratch.take::<A>(tile.entries.len()), bytemuck::cast_slice::<u8, A>(array.bytes()));
            with_type!(order.dtype(), P in [i32, i64] => {
                let order = &bytemuck::cast_slice::<u8, P>(order.view().bytes())[tile.entries.clone()];
                copy.iter_mut().zip(order).for_each(|(to, entry)| *to = from[entry.position()]);
            });
            work(bytemuck::cast_slice(copy))
        })
    })
}

fn lay_out(pattern: &Pattern<HostSlice<'_>>, values: Source<'_>, tile: &Tile, options: PlanOptions) -> Result<Layout> {
    assert!(column_range(pattern, tile.entries.clone()).is_some(), "the indices were validated");
    let base = pattern.base as usize;
    let columns: Vec<u32> = with_columns!(pattern, tile.entries.clone(), columns => columns.iter().map(|column| (column.get() - base) as u32).collect());
    let mut ends = Vec::new();
    segment_ends(pattern, tile, &mut ends);
    let size = values.array.dtype().size();
    let allowance = match options.strategy {
        Some(Strategy::Slices | Strategy::SortedSlices) => 0,
        Some(_) => 32,
        // Padded values may take the room that the indices had.
        None => (8 * (size + 4) / size).min(12),
    };
    Ok(with_values(values, tile, |bytes| {
        let value = |entry: u16| &bytes[usize::from(entry) * size..][..size];
        let agree: &dyn Fn(u16, u16) -> bool = &|one, other| value(one) == value(other);
        Slicer {
            cols: pattern.cols,
            columns: &columns,
            ends: &ends,
            agree: (!options.updatable).then_some(agree),
            allowance,
        }
        .lay_out()
    }))
}

impl Sliced {
    fn new(cpu: &Cpu, a: Csr<HostSlice<'_>>, op: Op, options: PlanOptions) -> Result<(Self, PlanInfo)> {
        let (transposed, order) = op
            .transposes()
            .then(|| arrange(cpu, Disorder::Transposed(a.pattern), None, true))
            .transpose()?
            .map(|arranged| (arranged.csr.pattern, arranged.csr.values))
            .unzip();
        let pattern = transposed.as_ref().map_or(a.pattern, |pattern| pattern.map(HostVec::view));
        let values = Source { array: a.values, order: order.as_ref() };
        let layouts = cpu
            .team
            .map(Cutter::new(pattern).tiles(), |tile| Ok((lay_out(&pattern, values, &tile, options)?, tile)))?;

        let dtype = a.values.dtype();
        let mut codes = Arena::new(layouts.iter().map(|(layout, _)| layout.codes.len()).sum())?;
        let (mut tiles, mut code_end, mut value_end, mut regular) = (Vec::new(), 0, 0usize, 0);
        for (layout, tile) in layouts {
            let (loose, mut sources) = (layout.loose.len(), layout.values);
            sources.extend(layout.loose);
            let (first_code, first_value) = (code_end, value_end.next_multiple_of(LINE / dtype.size()));
            (code_end, value_end) = (first_code + layout.codes.len(), first_value + sources.len());
            codes[first_code..code_end].copy_from_slice(&layout.codes);
            regular += layout.regular;
            let (codes, values) = (first_code..code_end, first_value..value_end);
            tiles.push(SlicedTile { tile, codes, values, loose, has_empty: layout.has_empty, sources });
        }
        let values = Arena::new(dtype.bytes(value_end)?)?;
        let mut sliced = Self { cols: pattern.cols, dtype, tiles, codes, values, order };
        sliced.fill(cpu, a.values, op.conjugates());
        if !options.updatable {
            sliced.order = None;
            sliced.tiles.iter_mut().for_each(|tile| tile.sources = Vec::new());
        }

        let entries = a.values.len();
        let strategy = if 2 * regular > entries { Strategy::Diagonals } else { Strategy::SortedSlices };
        // Rows that need gathers are always sorted here, so the two kinds of slices are one.
        let strategy = options.strategy.filter(|forced| *forced == Strategy::Slices).unwrap_or(strategy);
        let reason = format!(
            "{} of the entries lie on diagonals, in runs or in shared columns, and need no gather; {value_end} values are \
             stored for {entries} entries",
            percent(regular, entries)
        );
        let bytes = sliced.size();
        Ok((sliced, PlanInfo { strategy, reason, bytes }))
    }

    fn size(&self) -> usize {
        let tiles: usize = self.tiles.iter().map(|tile| size_of_val(tile) + size_of_val(&tile.sources[..])).sum();
        tiles + self.codes.len() + self.values.len() + self.order.as_ref().map_or(0, Storage::size)
    }

    /// Puts each value in its place, in one pass.
    fn fill(&mut self, cpu: &Cpu, array: HostSlice<'_>, conjugate: bool) {
        let values = Source { array, order: self.order.as_ref() };
        let (size, mut rest, mut taken) = (self.dtype.size(), &mut self.values[..], 0);
        let shares = self.tiles.iter().map(|tile| {
            let share;
            (share, rest) =
                mem::take(&mut rest)[(tile.values.start - taken) * size..].split_at_mut(tile.values.len() * size);
            taken = tile.values.end;
            (tile, share)
        });
        cpu.team.each(shares.collect(), |(tile, share)| {
            with_values(values, &tile.tile, |bytes| {
                with_type!(array.dtype(), A => {
                    let from: &[A] = bytemuck::cast_slice(bytes);
                    for (to, &source) in bytemuck::cast_slice_mut::<u8, A>(share).iter_mut().zip(&tile.sources) {
                        *to = from[usize::from(source)];
                        if A::DTYPE.is_complex() && conjugate {
                            *to = to.into_number().complex().conj().cast();
                        }
                    }
                })
            });
        });
    }
}

// SAFETY: a tile's whole rows lie between its two cuts, and the cuts are in order.
unsafe impl Kernel for &Sliced {
    fn count(&self) -> usize {
        self.tiles.len()
    }

    fn tile(&mut self, number: usize) -> Tile {
        self.tiles[number].tile.clone()
    }

    fn sums<T: Sum>(&self, cpu: &Cpu, number: usize, _: &Tile, x: &[T], sums: &mut [T], buffers: &mut Buffers) {
        assert_eq!(x.len(), self.cols);
        let tile = &self.tiles[number];
        if tile.has_empty {
            sums.fill(T::ZERO);
        }
        let array = with_type!(self.dtype, A => bytemuck::cast_slice::<u8, A>(&self.values).into());
        let values = Values { array, conjugate: false }.get::<T>(tile.values.clone(), &mut buffers.values);
        let (values, loose) = values.split_at(values.len() - tile.loose);
        let streams = Streams { codes: &self.codes[tile.codes.clone()], values: values.as_chunks().0, loose };
        // SAFETY: the slicer keeps every step within this many columns.
        unsafe { sum_slices(cpu.level, streams, x, sums) }
    }
}

enum Form {
    Sliced(Sliced),
    /// For columns past 32 bits, or where the caller asks.
    Tiled(Csr<HostVec>, Analysis),
}

/// A plan that owns a copy of `op(A)`.
pub struct PackedMatrix {
    op: Op,
    form: Form,
    info: PlanInfo,
}

impl PackedMatrix {
    /// `a` must be valid, with no indices or values past its last offset.
    pub fn new(cpu: &Cpu, a: Csr<HostSlice<'_>>, op: Op, options: PlanOptions) -> Result<Self> {
        let (_, cols) = op.shape(a.pattern.rows, a.pattern.cols);
        if u32::try_from(cols).is_ok() && options.strategy.is_none_or(Strategy::is_sliced) {
            return Sliced::new(cpu, a, op, options).map(|(sliced, info)| Self {
                op,
                form: Form::Sliced(sliced),
                info,
            });
        }
        let copy = a.try_map(|array| array.cast(array.dtype()))?;
        let analysis = Analysis::new(cpu, a.pattern, op.transposes(), options)?;
        let info =
            PlanInfo { bytes: analysis.info().bytes + a.pattern.size() + a.values.size(), ..analysis.info().clone() };
        Ok(Self { op, form: Form::Tiled(copy, analysis), info })
    }

    /// What it chose, and why.
    pub fn info(&self) -> &PlanInfo {
        &self.info
    }

    /// Takes new values. The plan must be updatable, and `values` must have its type and one for each entry.
    pub fn update(&mut self, cpu: &Cpu, values: HostSlice<'_>) {
        match &mut self.form {
            Form::Sliced(sliced) => sliced.fill(cpu, values, self.op.conjugates()),
            Form::Tiled(copy, _) => copy.values.view_mut().into_bytes().copy_from_slice(values.bytes()),
        }
    }

    /// The product.
    pub fn run(&self, cpu: &Cpu, operands: Operands<'_>) -> Result<()> {
        match &self.form {
            Form::Sliced(sliced) => with_sum!(operands.y.data.dtype(), T => drive::<T>(cpu, sliced, operands)),
            Form::Tiled(copy, analysis) => analysis.run(cpu, self.op, copy.view(), operands),
        }
    }
}
