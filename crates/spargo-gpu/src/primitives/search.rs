//! Searches in ascending arrays.

use cubecl::prelude::*;
use spargo_core::Storage;

use crate::{
    cube::plane,
    runtime::{Plane, Span, params},
};

/// The words below a key, for the least and the greatest key of a plane. Every other key's count lies between them.
#[derive(CubeType, Clone, Copy)]
pub(crate) struct Bracket {
    pub from: usize,
    pub to: usize,
}

/// Each half of the plane searches for one key together, in few steps. Every lane must call it.
///
/// The plane's least key must be in its first lane's `first`, and its greatest in its last lane's `last`.
#[cube]
pub(crate) fn bracket<E: Int>(words: &[E], len: usize, first: i64, last: i64) -> Bracket {
    let width = Plane::value();
    let lanes = comptime![width / 2];
    let key =
        select(plane::lane() < lanes, plane::from_lane::<i64>(first, 0usize), plane::from_lane::<i64>(last, width - 1));
    let mut found = 0usize;
    let mut span = len;
    while span > 0 {
        let step = span / (lanes + 1) + 1;
        let probe = found + (plane::lane() % lanes + 1) * step;
        found += plane::count_in_group(probe <= len && i64::cast_from(words[min(probe, len) - 1]) < key, lanes) * step;
        span = step - 1;
    }
    Bracket { from: plane::from_lane::<usize>(found, 0usize), to: plane::from_lane::<usize>(found, lanes) }
}

/// The first position in `from..to` whose word is at least `key`, or else `to`.
#[cube]
pub(crate) fn lower_bound<E: Int>(words: &[E], from: usize, to: usize, key: i64) -> usize {
    let mut low = min(from, to);
    let mut high = to;
    while low < high {
        let middle = (low + high) / 2;
        let is_below = i64::cast_from(words[middle]) < key;
        low = select(is_below, middle + 1, low);
        high = select(is_below, high, middle);
    }
    low
}

define_scalar!(pub(crate) Bound);

params! {
    /// Valid offsets in base zero.
    pub(crate) struct Ascending(AscendingArgs) {
        offsets: Box<[Bound]>,
        len: usize,
    }
}

impl<'a> AscendingArgs<'a> {
    pub fn new(offsets: Span<'a>) -> Self {
        Self { offsets, len: offsets.len() }
    }
}

#[cube]
impl Ascending {
    pub fn at(&self, run: usize) -> usize {
        usize::cast_from(self.offsets[run])
    }

    /// As [`bracket`], for the runs that hold these positions.
    pub fn bracket(&self, first: usize, last: usize) -> Bracket {
        bracket::<Bound>(&self.offsets, self.len, first as i64 + 1, last as i64 + 1)
    }

    /// The run that holds `position`.
    pub fn owner(&self, bracket: &Bracket, position: usize) -> usize {
        lower_bound::<Bound>(&self.offsets, bracket.from, bracket.to, position as i64 + 1) - 1
    }
}
