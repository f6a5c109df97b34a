//! Indexing, by NumPy's rules.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use spargo_core::{Csr, Dtype, Error, Number, Result, Sortedness, Storage, formula::Expr};
use spargo_cpu::select::{Pick, select};

use crate::{
    Array, Context, Matrix, MatrixRef, View,
    context::Backend,
    convert::{Held, Lines},
    primitives::{Formula, check_positions},
};

/// Some of the rows or the columns. They count from zero whatever the base, and negative numbers from the end.
#[derive(Clone, Copy, Debug)]
pub enum Select<'a> {
    /// One, which must exist.
    One(i64),
    /// Python's `start:stop:step`. Bounds that are out of range are clipped.
    Slice(Option<i64>, Option<i64>, i64),
    /// These, in this order, with any repeats. They are i32 or i64, on the device.
    List(View<'a>),
    /// Those whose element is not zero. There is one for each, on the device.
    Mask(View<'a>),
}

macro_rules! selections {
    ($($ty:ty, |$value:pat_param| $select:expr;)*) => {$(
        impl From<$ty> for Select<'_> {
            fn from($value: $ty) -> Self {
                $select
            }
        }
    )*};
}
selections! {
    i64, |index| Self::One(index);
    Range<i64>, |range| Self::Slice(Some(range.start), Some(range.end), 1);
    RangeFrom<i64>, |range| Self::Slice(Some(range.start), None, 1);
    RangeTo<i64>, |range| Self::Slice(None, Some(range.end), 1);
    RangeFull, |_| Self::Slice(None, None, 1);
}

/// A selection that has met its matrix.
enum Picked {
    Stepped { first: i64, step: i64, len: usize },
    Listed(Array),
}

fn out_of_range(index: i64, count: usize, what: &str) -> Error {
    Error::Index(format!("index {index} is out of range for {count} {what}"))
}

/// `list` with each index from the start.
fn resolve(cx: &Context, list: View<'_>, count: usize, what: &str) -> Result<Array> {
    check_positions("an index list", list)?;
    let outside = cx.first(list.len(), |f, at| {
        let index = f.input(list).at(at);
        index.below(-(count as i64)) | !index.below(count)
    })?;
    if let Some(position) = outside {
        return Err(out_of_range(cx.element(list, position)?, count, what));
    }
    cx.map(Dtype::index_for(count), list.len(), |f, at| {
        let index = f.input(list).at(at);
        index + index.below(0) * count
    })
}

impl Picked {
    fn new(cx: &Context, select: Select<'_>, count: usize, what: &str) -> Result<Self> {
        let from_start = |index: i64| if index < 0 { index + count as i64 } else { index };
        match select {
            Select::One(index) if !(0..count as i64).contains(&from_start(index)) => {
                Err(out_of_range(index, count, what))
            }
            Select::One(index) => Ok(Self::Stepped { first: from_start(index), step: 1, len: 1 }),
            Select::Slice(.., 0) => Err(Error::Argument("the step of a slice cannot be zero".into())),
            Select::Slice(start, stop, step) => {
                let (least, greatest) = if step > 0 { (0, count as i64) } else { (-1, count as i64 - 1) };
                let (from, to) = if step > 0 { (least, greatest) } else { (greatest, least) };
                let clip = |bound: Option<i64>, default| {
                    bound.map_or(default, |bound| from_start(bound).clamp(least, greatest))
                };
                let (first, span) = (clip(start, from), (clip(stop, to) - clip(start, from)) * step.signum());
                let len = (span.max(0) as u64).div_ceil(step.unsigned_abs()) as usize;
                Ok(Self::Stepped { first, step: if len > 1 { step } else { 1 }, len })
            }
            Select::List(list) => resolve(cx, list, count, what).map(Self::Listed),
            Select::Mask(mask) if mask.len() != count => {
                Err(Error::Index(format!("a mask for {count} {what} has {} elements", mask.len())))
            }
            Select::Mask(mask) => cx.compact(mask).map(Self::Listed),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Stepped { len, .. } => *len,
            Self::Listed(list) => list.len(),
        }
    }

    fn on_host(&self) -> Result<Pick<'_>> {
        match *self {
            Self::Stepped { first, step, len } => Ok(Pick::Stepped { first, step, len }),
            Self::Listed(ref list) => list.view().0.on_host().map(Pick::Listed),
        }
    }

    /// The one of this number, in a formula.
    fn at<'f, 'a>(&'a self, f: &'f Formula<'a>, number: Expr<'f>) -> Expr<'f> {
        match self {
            Self::Stepped { first, step, .. } => number * *step + *first,
            Self::Listed(list) => f.input(list).at(number),
        }
    }

    /// These lines, in base zero. The others are not read.
    fn lines(&self, cx: &Context, lines: &Lines<'_>) -> Result<Lines<'static>> {
        let Csr { pattern, values: from } = lines.view();
        let (offsets, len) = cx.offsets(self.len(), |f, line| f.input(pattern.offsets).run(self.at(f, line)).1)?;
        let (mut indices, mut values) = (cx.allocate(pattern.indices.dtype(), len)?, cx.allocate(from.dtype(), len)?);
        cx.each(len, |f, entry| {
            let offsets = f.input(&offsets);
            let line = offsets.owner(entry);
            let old = f.input(pattern.offsets).at(self.at(f, line)) - pattern.offset_base() + entry - offsets.at(line);
            f.output(&mut indices).store(entry, f.input(pattern.indices).at(old) - pattern.base);
            f.copy((from, old), (&mut values, entry), None);
        })?;
        Ok(Lines {
            csr: Csr::new(self.len(), pattern.cols, offsets, indices, values),
            by_columns: lines.by_columns,
            sortedness: lines.sortedness,
        })
    }

    /// These places along each of the lines, which are in base zero. Memory does not depend on the lines' length.
    fn across(&self, cx: &Context, lines: Lines<'static>) -> Result<Lines<'static>> {
        let (Csr { pattern, values: from }, dtype) = (lines.view(), Dtype::index_for(self.len()));
        let list = match self {
            Self::Stepped { first: 0, step: 1, len } if *len == pattern.cols => return Ok(lines),
            Self::Stepped { first, step, len } => {
                let mut kept = lines.retain(cx, |f, entry| {
                    let distance = (f.input(pattern.indices).at(entry) - *first) * step.signum();
                    let (number, rest) = distance.div_rem(step.abs());
                    distance.above(-1) & number.below(*len) & !rest
                })?;
                let old = &kept.csr.pattern.indices;
                kept.csr.pattern.indices = cx
                    .map(dtype, old.len(), |f, entry| (f.input(old).at(entry) - *first) * step.signum() / step.abs())?
                    .into();
                kept.csr.pattern.cols = *len;
                kept.sortedness = if *step > 0 { kept.sortedness } else { Sortedness::Grouped };
                return Ok(kept);
            }
            Self::Listed(list) => list,
        };
        // Each entry has a copy for each place at which the list names its index.
        let (sorted, places) = cx.sort_up_to(list.view(), pattern.cols.saturating_sub(1))?;
        let (copies, len) = cx.offsets(from.len(), |f, entry| {
            let (sorted, index) = (f.input(&sorted), f.input(pattern.indices).at(entry));
            let first = sorted.search(f.number(0), f.number(list.len()), index);
            sorted.search(first, f.number(list.len()), index + 1) - first
        })?;
        let offsets = cx.gather(copies.view(), pattern.offsets.len(), |f, line| f.input(pattern.offsets).at(line))?;
        let (mut indices, mut values) = (cx.allocate(dtype, len)?, cx.allocate(from.dtype(), len)?);
        cx.each(len, |f, entry| {
            let copies = f.input(&copies);
            let old = copies.owner(entry);
            let first = f.input(&sorted).search(f.number(0), f.number(list.len()), f.input(pattern.indices).at(old));
            f.output(&mut indices).store(entry, f.input(&places).at(first + entry - copies.at(old)));
            f.copy((from, old), (&mut values, entry), None);
        })?;
        let csr = Csr::<Held<'_>>::new(pattern.rows, list.len(), offsets, indices, values);
        Ok(Lines { csr, by_columns: lines.by_columns, sortedness: Sortedness::Grouped })
    }
}

impl MatrixRef<'_> {
    fn selected(&self, cx: &Context, rows: Select<'_>, cols: Select<'_>) -> Result<Lines<'static>> {
        let (rows, cols) =
            (Picked::new(cx, rows, self.shape().0, "rows")?, Picked::new(cx, cols, self.shape().1, "columns")?);
        let lines = self.source(cx)?.read(cx, false)?;
        let (along, across) = if lines.by_columns { (cols, rows) } else { (rows, cols) };
        if let Backend::Cpu(cpu) = &cx.0
            && let Some(csr) =
                select(cpu, lines.view().try_map(|array| array.0.on_host())?, along.on_host()?, across.on_host()?)?
        {
            let is_ascending = matches!(across, Picked::Stepped { step: 1.., .. });
            let sortedness = if is_ascending { lines.sortedness } else { Sortedness::Grouped };
            return Lines {
                csr: csr.into_map(|array| Held::Owned(array.into())),
                by_columns: lines.by_columns,
                sortedness,
            }
            .canonical(cx);
        }
        across.across(cx, along.lines(cx, &lines)?)?.canonical(cx)
    }

    /// Each of these rows at each of these columns, as NumPy's `a[rows][:, cols]`. It is always a matrix.
    ///
    /// Of CSR only the chosen rows are read, and of CSC only the chosen columns.
    pub fn select<'s>(&self, cx: &Context, rows: impl Into<Select<'s>>, cols: impl Into<Select<'s>>) -> Result<Matrix> {
        self.result(cx, self.selected(cx, rows.into(), cols.into())?)
    }

    /// One element.
    pub fn get(&self, cx: &Context, row: i64, col: i64) -> Result<Number> {
        let found = self.selected(cx, row.into(), col.into())?;
        Ok(cx.download(&cx.gather(found.csr.values.view(), 1, |_, first| first)?)?.view().get(0))
    }

    /// The element at each row and its column, as NumPy's `a[rows, cols]` for two lists. A list of one serves all.
    pub fn elements(&self, cx: &Context, rows: View<'_>, cols: View<'_>) -> Result<Array> {
        let len = if rows.len() == 1 { cols.len() } else { rows.len() };
        if cols.len() != len && cols.len() != 1 {
            return Err(Error::Index(format!("{} rows cannot be paired with {} columns", rows.len(), cols.len())));
        }
        let (rows, cols) = (resolve(cx, rows, self.shape().0, "rows")?, resolve(cx, cols, self.shape().1, "columns")?);
        let lines = self.lines(cx)?;
        cx.gather(lines.csr.values.view(), len, |f, number| {
            let [row, col] = [&rows, &cols].map(|list| f.input(list).at(number * (list.len() > 1)));
            lines.find(f, row, col)
        })
    }

    /// The matrix whose element `(i, j)` is this one's `(rows[i], cols[j])`. Each list must be a permutation.
    pub fn permute(&self, cx: &Context, rows: Option<View<'_>>, cols: Option<View<'_>>) -> Result<Matrix> {
        let check = |permutation, count| match permutation {
            None => Ok(Select::from(..)),
            Some(list) if View::len(&list) == count => cx.invert(list).map(|_| Select::List(list)),
            Some(list) => Err(Error::Shape(format!("a permutation of {count} has {} elements", list.len()))),
        };
        self.select(cx, check(rows, self.shape().0)?, check(cols, self.shape().1)?)
    }
}
