//! The matrices of a product as its kernels see them, and how a plane walks the terms of a row.

use cubecl::prelude::*;
use spargo_core::{Dtype, Number, Pattern, Storage, Strided, spgemm::Pair};

use super::DeviceValues;
use crate::{
    cube::{
        dense::{Input, InputArgs, Output, OutputArgs},
        plane,
        rows::{Rows, RowsArgs},
    },
    runtime::{Plane, Span, params},
    spmv::{Values, ValuesArgs},
};

/// What a launch writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Goal {
    Counts,
    Columns,
    Values,
    Both,
}

impl Goal {
    pub fn has_columns(self) -> bool {
        matches!(self, Self::Columns | Self::Both)
    }

    pub fn has_values(self) -> bool {
        matches!(self, Self::Values | Self::Both)
    }
}

define_scalar!(pub(crate) Listed);

params! {
    /// Some rows.
    pub(crate) struct List(ListArgs) {
        rows: Box<[Listed]>,
        len: usize,
    }
    comptime {
        is_all: bool,
    }
}

impl<'a> ListArgs<'a> {
    pub fn all(len: usize) -> Self {
        Self { rows: Span::UNUSED, len, is_all: true }
    }

    pub fn of(rows: Span<'a>) -> Self {
        Self { rows, len: rows.len(), is_all: false }
    }
}

#[cube]
impl List {
    /// Items past the end repeat the last.
    pub fn row(&self, item: usize) -> usize {
        let own = min(item, self.len - 1);
        if comptime![self.is_all] { own } else { usize::cast_from(self.rows[own]) }
    }
}

params! {
    pub(crate) struct Factors(FactorsArgs) {
        list: List(ListArgs),
        a: Rows(RowsArgs),
        b: Rows(RowsArgs),
        c: Rows(RowsArgs),
        /// While rows are counted, which goes into the offsets of `c`: the entries so far, and the rows passed on.
        tallies: Box<[Atomic<i64>]>,
        left: Values(ValuesArgs),
        right: Input(InputArgs),
        into: Output(OutputArgs),
    }
    comptime {
        goal: Goal,
    }
}

impl<'a> FactorsArgs<'a> {
    /// For no rows yet.
    pub fn new(
        Pair { a, b }: Pair<Span<'a>>,
        goal: Goal,
        c: Option<Pattern<Span<'a>>>,
        values: Option<DeviceValues<'a>>,
    ) -> Self {
        let (none, unused) = (Span::sized(Dtype::F32, 0), a.map(|array| Span::sized(array.dtype(), 0)));
        let (alpha, left, right, into) =
            values.map_or((Number::Int(1), none, none, none), |values| (values.alpha, values.a, values.b, values.c));
        Self {
            list: ListArgs::all(0),
            a: RowsArgs::new(a),
            b: RowsArgs::new(b),
            c: RowsArgs::new(c.unwrap_or(unused)),
            tallies: Span::sized(Dtype::I64, 0),
            left: ValuesArgs::direct(left, false, into.dtype()),
            right: InputArgs::new(Strided::whole(right)),
            into: OutputArgs::new(Strided::whole(into), alpha, Number::Int(0)),
            goal,
        }
    }
}

/// One plane's share of a row: which batches of the left matrix's entries, and which steps through their terms.
#[derive(CubeType, Clone, Copy)]
pub(super) struct Share {
    pub first: usize,
    pub stride: usize,
    pub first_term: usize,
    pub term_stride: usize,
}

/// The share of plane `part` of `parts`. Planes take different batches as far as there are any.
#[cube]
pub(super) fn share(start: usize, end: usize, part: usize, #[comptime] parts: usize) -> Share {
    let width = Plane::value();
    let mut teams = 1usize;
    #[unroll]
    for level in 0..comptime![parts.ilog2() as usize] {
        teams = select(end - start >= comptime![width << (level + 1)], comptime![2usize << level].runtime(), teams);
    }
    Share {
        first: start + part % teams * width,
        stride: teams * width,
        first_term: part / teams * width,
        term_stride: parts / teams * width,
    }
}

/// The terms of a plane's worth of the left matrix's entries that lie in a range of columns, numbered in order.
#[derive(CubeType, Clone, Copy)]
pub(super) struct Batch {
    /// For this lane's entry: the number after its last term, and what turns a term's number into its right entry.
    end: usize,
    origin: usize,
    /// This lane's first column past the range, or else the number of columns.
    pub next: usize,
    pub total: usize,
}

#[cube]
impl Batch {
    /// The lane of the term of this number, and its entry in the right matrix. The whole plane must call it.
    pub fn term(&self, number: usize) -> (usize, usize) {
        let width = Plane::value();
        let own = min(number, self.total - 1);
        let mut lane = 0usize;
        #[unroll]
        for level in 0..comptime![width.ilog2() as usize] {
            let half = comptime![width >> (level + 1)];
            lane += select(plane::from_lane::<usize>(self.end, lane + half - 1) <= own, half, 0usize);
        }
        (lane, plane::from_lane::<usize>(self.origin, lane) + own)
    }
}

#[cube]
impl Factors {
    /// The entries of the right matrix that the left one's `entry` meets, or none if that is not before `end`.
    pub fn met_by(&self, entry: usize, end: usize) -> (usize, usize) {
        let inner = self.a.column(min(entry, self.a.room - 1));
        let start = self.b.start(inner);
        (start, select(entry < end, self.b.start(inner + 1), start))
    }

    /// The column of the right matrix's `entry` if that is before `end`, and otherwise the number of columns.
    pub fn head(&self, entry: usize, end: usize) -> usize {
        select(entry < end, self.b.column(min(entry, self.b.room - 1)), self.b.cols)
    }

    /// The batch of the left matrix's entries from `first` on, as far as `end`, in the columns `low..high`.
    pub(super) fn batch(&self, first: usize, end: usize, low: usize, high: usize) -> Batch {
        let (start, stop) = self.met_by(first + plane::lane(), end);
        let from = self.b.first_from(start, select(self.head(start, stop) >= low, start, stop), low);
        let to = self.b.first_from(select(self.head(max(stop, 1usize) - 1, stop) < high, stop, from), stop, high);
        let running = plane::running_sum::<usize>(to - from);
        Batch {
            end: running,
            origin: to - running,
            next: self.head(to, stop),
            total: plane::from_lane::<usize>(running, Plane::value() - 1),
        }
    }
}
