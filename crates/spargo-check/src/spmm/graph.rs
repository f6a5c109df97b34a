//! Means, extremes and the softmax, against plain loops over the edges.

use anyhow::{Result, ensure};
use fastrand::Rng;
use spargo::{
    Context, Device, Dtype, Format, HostVec, Layout, Matrix, Number, Op, Order, Parts, Storage, reference,
    spmm::{self, Dense, Operands, Reduction},
};

use crate::{
    list_checks, refused, same,
    spmv::random_array,
    stored::{self, FORMATS, integers, whole_numbers},
};

list_checks! {
    All: reductions_match_plain_loops, nan_is_the_extreme, softmax_matches_plain_loops;
}

/// For each row of `op(A)`, the column and the value's position of its entries.
fn edges(a: &Parts<HostVec>, op: Op) -> Result<Vec<Vec<(usize, usize)>>> {
    let positions = HostVec::collect(Dtype::I64, (0..a.values.len()).map(|position| Number::Int(position as i64)))?;
    let mut rows = vec![Vec::new(); op.shape(a.structure.rows, a.structure.cols).0];
    reference::visit_entries(Parts { values: positions.view(), ..a.view() }, |(row, col, position)| {
        let (row, col) = op.shape(row, col);
        rows[row].push((col, position.int() as usize));
    });
    // The order that breaks ties.
    let is_as_stored = match a.view().structure.layout {
        Layout::Csr { .. } | Layout::Bsr { .. } => true,
        Layout::Coo { rows, .. } => rows.iter().is_sorted_by_key(Number::int),
        _ => false,
    };
    if op.transposes() || !is_as_stored {
        rows.iter_mut().for_each(|row| row.sort_by_key(|edge| edge.0));
    }
    Ok(rows)
}

fn reductions_match_plain_loops(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(48));
    let cases = [
        (Format::Csr, Op::None, Dtype::F32, 8),
        (Format::Csr, Op::Transpose, Dtype::F64, 3),
        (Format::Csc, Op::None, Dtype::F32, 1),
        (Format::Coo, Op::None, Dtype::I32, 70),
        (FORMATS[5], Op::None, Dtype::F32, 8),
    ];
    for (turn, (format, op, dtype, cols)) in cases.into_iter().enumerate() {
        let host = stored::random(rng, format, (40, 31), if turn == 0 { 4000 } else { 12 }, (turn, dtype))?;
        let (a, edges, (rows, inner)) = (Matrix::upload(cx, host.view())?, edges(&host, op)?, op.shape(40, 31));
        let input = whole_numbers(rng, dtype, inner * cols)?;
        let b = cx.upload(input.view())?;
        for reduction in [Reduction::Max, Reduction::Min, Reduction::Mean] {
            let (mut c, mut winners) =
                (cx.zeros(dtype, rows * cols)?, cx.zeros([Dtype::I32, Dtype::I64][turn % 2], rows * cols)?);
            let operands = Operands::new(
                Dense::new((inner, cols), Order::RowMajor, &b),
                Dense::new((rows, cols), Order::RowMajor, &mut c),
            );
            let outcome =
                spmm::reduce(cx, reduction, op, a.view(), operands, reduction.is_extreme().then(|| winners.view_mut()));
            if reduction == Reduction::Mean && dtype.is_integer() {
                refused(outcome, "there is no Mean in i32")?;
                continue;
            }
            outcome?;
            for (index, (found, winner)) in cx.download(&c)?.view().iter().zip(integers(cx, &winners)?).enumerate() {
                let term = |&(row, at): &(usize, usize)| {
                    (host.values.view().get(at).int() * input.view().get(row * cols + index % cols).int(), at as i64)
                };
                let (terms, what) = (edges[index / cols].iter().map(term), (format, reduction, index));
                let best = match reduction {
                    Reduction::Max => terms.min_by_key(|&(term, _)| -term),
                    Reduction::Min => terms.min_by_key(|&(term, _)| term),
                    _ => {
                        let (count, sum) = (terms.len().max(1), terms.map(|term| term.0).sum::<i64>());
                        let mean = sum as f64 / count as f64;
                        ensure!(
                            (found.complex().re - mean).abs() <= 1e-6 * mean.abs(),
                            "{what:?}: found {found}, not {mean}"
                        );
                        continue;
                    }
                };
                same((found.int(), winner), best.unwrap_or((0, -1)), what)?;
            }
        }
    }
    Ok(())
}

fn nan_is_the_extreme(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let a = Matrix::upload(cx, Parts::csr((1, 1), &[0, 4][..], &[0; 4][..], &[1.0, f32::NAN, 5.0, f32::NAN][..]))?;
    for reduction in [Reduction::Max, Reduction::Min] {
        let (b, mut c, mut winners) = (cx.upload(&[1f32][..])?, cx.zeros(Dtype::F32, 1)?, cx.zeros(Dtype::I32, 1)?);
        let operands =
            Operands::new(Dense::new((1, 1), Order::RowMajor, &b), Dense::new((1, 1), Order::RowMajor, &mut c));
        spmm::reduce(cx, reduction, Op::None, a.view(), operands, Some(winners.view_mut()))?;
        same((cx.to_vec::<f32>(&c)?[0].is_nan(), integers(cx, &winners)?[0]), (true, 1), reduction)?;
    }
    Ok(())
}

fn softmax_matches_plain_loops(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(49));
    for (format, dtype, tolerance) in
        [(Format::Csr, Dtype::F32, 1e-4), (Format::Csc, Dtype::F64, 1e-12), (Format::Coo, Dtype::F16, 1e-3)]
    {
        let mut host = stored::random(rng, format, (30, 25), 900, (0, dtype))?;
        // Their powers would overflow, and minus infinity masks an edge out.
        let noise = random_array(rng, Dtype::F64, host.values.len())?;
        let score = |entry| {
            Number::from(if entry % 50 == 49 {
                f64::NEG_INFINITY
            } else {
                800.0 + 4.0 * noise.view().get(entry).complex().re
            })
        };
        host.values = HostVec::collect(dtype, (0..noise.len()).map(score))?;
        let (a, mut into) = (Matrix::upload(cx, host.view())?, cx.zeros(dtype, noise.len())?);
        spmm::softmax(cx, a.view(), into.view_mut())?;
        let (found, power) =
            (cx.download(&into)?, |&(_, at): &(usize, usize)| (host.values.view().get(at).complex().re - 800.0).exp());
        for row in edges(&host, Op::None)? {
            let total: f64 = row.iter().map(power).sum();
            for edge in &row {
                let (found, expected) = (found.view().get(edge.1).complex().re, power(edge) / total);
                let floor = if dtype == Dtype::F16 { 1e-4 } else { 0.0 };
                ensure!(
                    (found - expected).abs() <= tolerance * expected.max(floor),
                    "{format:?}: value {} is {found}, not {expected}",
                    edge.1
                );
            }
        }
    }
    Ok(())
}
