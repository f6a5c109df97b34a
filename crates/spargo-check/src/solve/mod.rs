//! Solvers, and the seeded systems that they are given.

pub mod banded;
pub mod colour;
pub mod factor;
pub mod krylov;
pub mod triangular;

use anyhow::Result;
use fastrand::Rng;
use spargo::{Base, Context, Device, Dtype, Format, HostVec, Matrix, Number, Parts, Target, c64, spmm::Dense};

use crate::{
    is_vulkan,
    spmv::problem::{INDEX_TYPES, NAN, ints, random_number},
    stored::Table,
};

const FIELDS: [Dtype; 4] = [Dtype::F64, Dtype::C32, Dtype::F32, Dtype::C64];

/// The share of a sum's terms that rounding may account for.
fn rounding(dtype: Dtype) -> f64 {
    if dtype.real() == Dtype::F32 { 3e-5 } else { 1e-13 }
}

/// A context whose kernels have the addresses of huge arrays.
fn wide(device: &Device) -> Result<Context> {
    let mut cx = Context::new(device)?;
    cx.force_wide_addresses()?;
    Ok(cx)
}

/// The kinds of [`pattern`].
const KINDS: usize = 7;

/// An order that suits the device.
fn order(device: &Device, kind: usize) -> usize {
    let scale = if is_vulkan(device) { 1 } else { 40 };
    [1, 90 * scale, 130 * scale, 170 * scale, 300 * scale, 40 + 5 * scale, 100 * scale][kind % KINDS]
}

/// The entries beside the diagonal: none, a chain, a grid, scattered ones, hubs, all, or a chain with hubs.
fn pattern(rng: &mut Rng, kind: usize, order: usize) -> Vec<(usize, usize)> {
    let hubs = [order / 3, order.saturating_sub(2)];
    let mut columns = |row: usize| -> Vec<usize> {
        let near =
            |steps: &[usize]| steps.iter().flat_map(|&step| [row.wrapping_sub(step), row + step]).collect::<Vec<_>>();
        match kind % KINDS {
            0 => Vec::new(),
            1 => near(&[1, 3]),
            2 => near(&[1, 10, 11]).into_iter().filter(|col| col.abs_diff(row) > 1 || col / 10 == row / 10).collect(),
            3 => (0..rng.usize(..9)).map(|_| rng.usize(..order)).collect(),
            4 | 6 if hubs.contains(&row) => (0..order).filter(|_| rng.u32(..4) > 0).collect(),
            4 => vec![hubs[0], rng.usize(..order)],
            5 => (0..order).collect(),
            _ => [near(&[1]), hubs.to_vec()].concat(),
        }
    };
    (0..order)
        .flat_map(|row| columns(row).into_iter().map(move |col| (row, col)))
        .filter(|&(row, col)| col < order && col != row)
        .collect()
}

/// Random values on a pattern, and a real diagonal that is dominant by rows and by columns.
fn dominant(rng: &mut Rng, kind: usize, order: usize, dtype: Dtype, is_hermitian: bool) -> Table {
    let (mut table, mut sizes) = (Table::new(), vec![1.0; order]);
    for (row, col) in pattern(rng, kind, order) {
        // They are exact in every type, and small enough for a diagonal of ones.
        let value = (random_number(rng, dtype).complex() * 16.0).re.round()
            + c64::I * f64::from(u8::from(dtype.is_complex())) * f64::from(rng.i8(-9..9));
        let value = value / if kind % KINDS == 5 { 4096.0 } else { 64.0 };
        table.insert((row, col), value);
        if is_hermitian {
            table.insert((col, row), value.conj());
        }
    }
    table.iter().for_each(|(&(row, col), value)| [row, col].into_iter().for_each(|own| sizes[own] += value.l1_norm()));
    table.extend(sizes.into_iter().enumerate().map(|(own, size)| ((own, own), size.ceil().into())));
    table
}

fn triplets(entries: &[((usize, usize), c64)], order: usize, dtype: Dtype) -> Result<Parts<HostVec>> {
    let [rows, cols] =
        [0, 1].map(|side| ints(Dtype::I32, entries.iter().map(|(place, _)| <[_; 2]>::from(*place)[side])));
    Ok(Parts::coo(
        (order, order),
        rows?,
        cols?,
        HostVec::collect(dtype, entries.iter().map(|entry| Number::Float(entry.1)))?,
    ))
}

/// The matrix in `format`, with a base and index types that take turns. Triplets are shuffled and have repeats.
fn stored(
    cx: &Context,
    rng: &mut Rng,
    table: &Table,
    order: usize,
    (format, dtype, turn): (Format, Dtype, usize),
) -> Result<Matrix> {
    let halves = |(&place, &value): (&_, &c64)| {
        if format == Format::Coo && rng.bool() { vec![(place, value / 2.0); 2] } else { vec![(place, value)] }
    };
    let mut entries: Vec<_> = table.iter().flat_map(halves).collect();
    rng.shuffle(&mut entries);
    let a = Matrix::upload(cx, triplets(&entries, order, dtype)?.view())?;
    let (base, index_types) = (Some([Base::Zero, Base::One][turn / 3 % 2]), Some(INDEX_TYPES[turn % 3]));
    Ok(if format == Format::Coo { a } else { a.view().convert(cx, Target { base, index_types, ..format.into() })? })
}

/// Random columns among NaN: row-major, column-major with gaps, or backwards with gaps.
fn sides(rng: &mut Rng, dtype: Dtype, (rows, cols): (usize, usize), layout: usize) -> Result<Dense<HostVec>> {
    let (down, across) = [(cols, 1), (1, rows + 3), (2 * cols + 1, 2)][layout % 3];
    let data = HostVec::collect(dtype, (0..rows * down + cols * across + 2).map(|_| NAN))?;
    let (first, down) = if layout % 3 == 2 { (rows * down, -(down as isize)) } else { (1, down as isize) };
    let mut sides = Dense { data, rows, cols, first, strides: (down, across as isize), step: 0, conjugates: false };
    for (row, col) in (0..rows).flat_map(|row| (0..cols).map(move |col| (row, col))) {
        let position = sides.position(0, row, col);
        sides.data.view_mut().set(position, random_number(rng, dtype));
    }
    Ok(sides)
}

fn element(matrix: &Dense<HostVec>, row: usize, col: usize) -> c64 {
    matrix.data.view().get(matrix.position(0, row, col)).complex()
}

/// The elements of an array that are NaN, which a solve must leave so.
fn padding(array: &HostVec) -> usize {
    array.view().iter().filter(|number| number.complex().is_nan()).count()
}
