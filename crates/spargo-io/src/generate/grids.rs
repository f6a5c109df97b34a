//! Stencils on regular grids.

use fastrand::Rng;
use spargo_core::{Csr, HostVec, Scalar, c64};

use super::{
    order,
    rowwise::{build, check_room, uniform},
};
use crate::Result;

/// A stencil on `side` points in each of `dimensions`, which steps by one along up to `reach` axes at once.
fn stencil<T: Scalar>(
    side: usize,
    dimensions: u32,
    reach: usize,
    value: impl Fn(usize, usize, &mut Rng) -> T + Sync,
) -> Result<Csr<HostVec>> {
    let points = order(side.checked_pow(dimensions))?;
    let steps: Vec<[isize; 3]> = (0..27)
        .map(|code| [code % 3 - 1, code / 3 % 3 - 1, code / 9 - 1])
        .filter(|step| (dimensions == 3 || step[2] == 0) && step.iter().filter(|axis| **axis != 0).count() <= reach)
        .collect();
    check_room(points * steps.len(), 4 + size_of::<T>())?;
    let columns = |point: usize, _: &mut Rng, found: &mut Vec<usize>| {
        let place = [point % side, point / side % side, point / side / side];
        found.extend(steps.iter().filter_map(|step| {
            let along = |axis: usize| place[axis].checked_add_signed(step[axis]).filter(|moved| *moved < side);
            Some(along(0)? + side * (along(1)? + side * along(2)?))
        }));
    };
    build((points, points), columns, value)
}

pub(super) fn stencil5(side: usize) -> Result<Csr<HostVec>> {
    stencil(side, 2, 1, |_, _, rng| uniform(rng))
}

pub(super) fn stencil27(side: usize) -> Result<Csr<HostVec>> {
    stencil(side, 3, 3, |_, _, rng| uniform(rng))
}

pub(super) fn laplace7(side: usize) -> Result<Csr<HostVec>> {
    stencil(side, 3, 1, |row, col, _| if row == col { 6.0f64 } else { -1.0 })
}

pub(super) fn helmholtz(side: usize) -> Result<Csr<HostVec>> {
    stencil(side, 2, 2, |_, _, rng| c64::new(uniform(rng), uniform(rng)))
}
