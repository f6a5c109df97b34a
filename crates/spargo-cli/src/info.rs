//! `spargo info`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use serde::Serialize;
use spargo::{Context, Device, HostSlice, Matrix, Op, Storage};

use crate::input::Input;

#[derive(clap::Args)]
pub struct Args {
    /// The matrix
    a: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Info {
    rows: usize,
    cols: usize,
    nnz: usize,
    field: String,
    symmetry: String,
    row_lengths: RowLengths,
    csr_bytes: usize,
    plan: Plan,
}

#[derive(Serialize)]
struct RowLengths {
    min: i64,
    median: i64,
    mean: f64,
    max: i64,
    empty: usize,
}

#[derive(Serialize)]
struct Plan {
    device: String,
    strategy: String,
    reason: String,
    bytes: usize,
}

fn row_lengths(offsets: HostSlice<'_>) -> RowLengths {
    let mut lengths: Vec<i64> =
        offsets.iter().zip(offsets.iter().skip(1)).map(|(start, end)| end.int() - start.int()).collect();
    lengths.sort_unstable();
    let at = |place: usize| lengths.get(place).copied().unwrap_or(0);
    RowLengths {
        min: at(0),
        median: at(lengths.len() / 2),
        mean: lengths.iter().sum::<i64>() as f64 / lengths.len().max(1) as f64,
        max: at(lengths.len().saturating_sub(1)),
        empty: lengths.partition_point(|length| *length == 0),
    }
}

pub fn run(args: &Args, device: &Device) -> Result<()> {
    let input = Input::load(&args.a)?;
    let ((rows, cols), field, symmetry) = (input.shape, input.field.to_string(), input.symmetry.to_string());
    let (a, cx) = (input.into_sparse()?, Context::new(device)?);
    let matrix = Matrix::upload(&cx, a.view())?;
    let plan = matrix.prepare(&cx, Op::None)?.info().clone();
    let info = Info {
        rows,
        cols,
        nnz: matrix.nnz(),
        field,
        symmetry,
        row_lengths: row_lengths(a.pattern.offsets.view()),
        csr_bytes: a.pattern.size() + a.values.size(),
        plan: Plan {
            device: device.to_string(),
            strategy: format!("{:?}", plan.strategy),
            reason: plan.reason,
            bytes: plan.bytes,
        },
    };

    let mut out = io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&info)?)?);
    }
    let Info {
        nnz, field, symmetry, row_lengths: RowLengths { min, median, mean, max, empty }, csr_bytes, plan, ..
    } = info;
    writeln!(
        out,
        "rows         {rows}\ncols         {cols}\nnnz          {nnz}\nfield        {field}\nsymmetry     {symmetry}"
    )?;
    writeln!(out, "row lengths  min {min}, median {median}, mean {mean:.1}, max {max}; {empty} empty")?;
    writeln!(
        out,
        "plan         {} on {}, {} bytes against {csr_bytes} as CSR",
        plan.strategy, plan.device, plan.bytes
    )?;
    Ok(writeln!(out, "             {}", plan.reason)?)
}
