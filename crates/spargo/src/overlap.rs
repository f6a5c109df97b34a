//! Refusing an output that overlaps an input. Borrowing rules that out, except for views that were made from addresses.

use std::ops::Range;

use spargo_core::{Error, Result, Storage, Structure, spmm::Dense};

use crate::View;

/// The device addresses of these elements of `array`.
fn addresses(array: View<'_>, elements: Range<i128>) -> Range<i128> {
    let at = |address, element| i128::from(address) + element * array.dtype().size() as i128;
    array.address().map_or(0..0, |address| at(address, elements.start)..at(address, elements.end))
}

pub(crate) fn whole(array: View<'_>) -> Range<i128> {
    addresses(array, 0..array.len() as i128)
}

pub(crate) fn reach(matrix: Dense<View<'_>>, members: usize) -> Range<i128> {
    addresses(matrix.data, matrix.reach(members))
}

pub(crate) fn check(name: &str, output: Range<i128>, inputs: &[Range<i128>]) -> Result<()> {
    match inputs.iter().any(|input| input.start.max(output.start) < input.end.min(output.end)) {
        true => Err(Error::Argument(format!("{name} overlaps an input"))),
        false => Ok(()),
    }
}

/// As [`check`], with the arrays of `pattern` as further inputs.
pub(crate) fn check_apart(
    name: &str,
    output: Range<i128>,
    pattern: &Structure<View<'_>>,
    inputs: &[Range<i128>],
) -> Result<()> {
    pattern.layout.try_map(|_, array| check(name, output.clone(), &[whole(array)]))?;
    check(name, output, inputs)
}
