//! Banded solves against their residuals.

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use spargo::{
    Context, Device, Dtype, Error, HostVec, Order,
    banded::{self, Pivoting},
    c64,
    spmm::Dense,
};

use super::{FIELDS, element, padding, rounding, sides, wide};
use crate::{is_vulkan, list_checks, refused, same, spmv::problem::NAN};

list_checks! {
    All: banded_solves_of_any_shape, banded_solves_name_a_singular_system;
    Cuda: banded_solves_with_wide_addresses;
}

/// Without pivoting the diagonal is dominant. With it, the diagonal may be all zeros.
fn solve(cx: &mut Context, rng: &mut Rng, width: usize, (rows, cols): (usize, usize), turn: usize) -> Result<()> {
    let (dtype, pivoting, half) =
        (FIELDS[turn % 4], if turn % 3 == 2 { Pivoting::None } else { Pivoting::Partial }, width / 2);
    let systems = if turn % 5 == 1 { 1 } else { cols };
    let mut diagonals = (0..width).map(|_| sides(rng, dtype, (rows, systems), turn / 2)).collect::<Result<Vec<_>>>()?;
    for (own, diagonal) in diagonals.iter_mut().enumerate() {
        for (row, system) in (0..rows).flat_map(|row| (0..systems).map(move |system| (row, system))) {
            let (position, old) = (diagonal.position(0, row, system), element(diagonal, row, system));
            let is_hollow = turn % 3 == 1 && rows % 2 == 0 && width == 3;
            let value = match own == half {
                _ if (row + own).wrapping_sub(half) >= rows => NAN,
                true if pivoting == Pivoting::None => (old + 8.0).into(),
                true if is_hollow => 0.into(),
                false if is_hollow && (row + own / 2) % 2 == 1 => (old + 3.0).into(),
                _ => old.into(),
            };
            diagonal.data.view_mut().set(position, value);
        }
    }
    let b = sides(rng, dtype, (rows, cols), turn)?;
    let (there, mut x) = (
        diagonals.iter().map(|diagonal| cx.upload(diagonal.data.view())).collect::<Result<Vec<_>, _>>()?,
        cx.upload(b.data.view())?,
    );
    let views: Vec<_> = diagonals.iter().zip(&there).map(|(diagonal, data)| diagonal.with(data.view())).collect();
    banded::solve(cx, &views, pivoting, b.with(x.view_mut()))?;
    let x: Dense<HostVec> = b.with(cx.download(&x)?);
    same(padding(&x.data), padding(&b.data), "padding")?;
    for col in 0..cols {
        let size = (0..rows).map(|row| element(&x, row, col).norm()).fold(1.0, f64::max);
        for row in 0..rows {
            let inside = (0..width).filter(|own| (row + own).wrapping_sub(half) < rows);
            let sum: c64 = inside
                .map(|own| element(&diagonals[own], row, col % systems) * element(&x, row + own - half, col))
                .sum();
            let rest = (sum - element(&b, row, col)).norm();
            ensure!(rest <= rounding(dtype) * size, "row {row} of system {col} leaves {rest} of {size}");
        }
    }
    Ok(())
}

fn banded_solves_of_any_shape(device: &Device) -> Result<()> {
    let (cx, rng, (long, many)) = (
        &mut Context::new(device)?,
        &mut Rng::with_seed(1),
        if is_vulkan(device) { (1000, 1100) } else { (70_000, 9000) },
    );
    let shapes =
        [(1, 1), (2, 3), (3, 1), (7, 2), (8, 1), (9, 35), (34, 2), (long, 1), (6, many), (long + 1, 2), (0, 2), (5, 0)];
    for turn in 0..if is_vulkan(device) { 17 } else { 120 } {
        let (width, shape) = (if turn / 12 % 3 == 1 { 5 } else { 3 }, shapes[turn % 12]);
        solve(cx, rng, width, shape, turn + turn / 12)
            .with_context(|| format!("{width} diagonals of {shape:?} in turn {turn}"))?;
    }
    Ok(())
}

fn banded_solves_with_wide_addresses(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut wide(device)?, &mut Rng::with_seed(2));
    [3, 5].into_iter().try_for_each(|width| solve(cx, rng, width, (101, 2), 8))
}

fn banded_solves_name_a_singular_system(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let shape = Dense::<()>::new((100, 3), Order::ColumnMajor, ());
    // The identity, except that the second system has a row of zeros and the third a column.
    let middle: Vec<f64> = (0..300).map(|at| f64::from(u8::from(at != 141 && at != 299))).collect();
    let (middle, zeros, mut x) = (cx.upload(&middle[..])?, cx.zeros(Dtype::F64, 300)?, cx.upload(&[2.0; 300][..])?);
    let [middle, zeros] = [&middle, &zeros].map(|data| shape.with(data.view()));
    for diagonals in [&[zeros, middle, zeros][..], &[zeros, zeros, middle, zeros, zeros]] {
        same(
            banded::solve(cx, diagonals, Pivoting::Partial, shape.with(x.view_mut())),
            Err(Error::Singular { system: 1 }),
            "the error",
        )?;
        same(&cx.to_vec::<f64>(&x)?[..100], &[2.0; 100][..], "the first system")?;
    }
    refused(banded::solve(cx, &[middle], Pivoting::None, shape.with(x.view_mut())), "3 or 5 diagonals, not 1")?;
    refused(
        banded::solve(cx, &[middle.part(0, 0..2); 3], Pivoting::None, shape.with(x.view_mut())),
        "a diagonal is 100 × 2",
    )?;
    refused(
        banded::solve(cx, &[Dense { first: 1, ..middle }; 3], Pivoting::None, shape.with(x.view_mut())),
        "its array has 300",
    )
}
