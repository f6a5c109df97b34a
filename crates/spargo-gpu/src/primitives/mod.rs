//! Building blocks from which the rarer operations are composed.

mod compact;
mod formula;
mod gather;
mod scan;
mod search;
mod sort;

pub use compact::compact;
pub(crate) use formula::each;
pub use formula::evaluate;
pub(crate) use gather::{gather, gather_into};
pub use scan::scan;
pub(crate) use scan::{scan_in, sum_before, totals_len};
pub(crate) use search::{Ascending, AscendingArgs, bracket, lower_bound};
pub use sort::sort;
pub(crate) use sort::{sort_in, sort_layout};
