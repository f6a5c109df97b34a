//! What kernels share: cooperation within a plane, arithmetic on every value type, and access to operands.

pub mod bits;
pub mod dense;
pub mod field;
pub mod memory;
pub mod number;
pub mod plane;
pub mod rows;
pub mod waiting;

use cubecl::prelude::*;

use crate::runtime::Units;

// The integer type of arrays that Spargo builds itself.
define_scalar!(pub(crate) Position);

/// Two words that are loaded at once.
pub(crate) type Pair = Vector<u32, Const<2>>;

#[cube]
pub fn pair(first: u32, second: u32) -> Pair {
    let mut pair = Pair::new(first);
    pair.insert(1usize, second);
    pair
}

/// Four positions that are loaded at once.
pub(crate) type Record = Vector<Position, Const<4>>;

#[cube]
pub fn record(first: usize, second: usize, third: usize, fourth: usize) -> Record {
    let mut record = Record::new(Position::cast_from(first));
    record.insert(1usize, Position::cast_from(second));
    record.insert(2usize, Position::cast_from(third));
    record.insert(3usize, Position::cast_from(fourth));
    record
}

#[cube]
pub fn of_record(record: Record, #[comptime] index: usize) -> usize {
    usize::cast_from(record.extract(index))
}

/// This unit's number in its cube.
#[cube]
pub fn unit() -> usize {
    UNIT_POS_X as usize
}

/// This unit's number in the grid.
#[cube]
pub fn unit_in_grid(cube: usize) -> usize {
    cube * Units::value() + unit()
}
