//! Building blocks from which the rarer operations are composed.

mod gather;
mod scan;
mod sort;

pub(crate) use gather::{gather, gather_into};
pub(crate) use scan::scan;
pub(crate) use sort::{Sorted, sort};
