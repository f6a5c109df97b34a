//! `spargo convert`

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use spargo::{Context, Device, Dtype, Format, Matrix, Op, Order, Target};
use spargo_io::market::{self, Contents};

use crate::input::{self, Input};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Layout {
    Coordinate,
    Array,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Field {
    Integer,
    Real,
    Complex,
}

#[derive(clap::Args)]
pub struct Args {
    /// The matrix
    input: PathBuf,
    /// The Matrix Market file to write, compressed if it ends in .gz or .bz2, or - for standard output
    output: PathBuf,
    /// Whether to list the entries or every element [default: as the input does]
    #[arg(long)]
    format: Option<Layout>,
    /// The kind of the values [default: the input's]
    #[arg(long)]
    field: Option<Field>,
    /// n for A, t for its transpose, h for its conjugate transpose
    #[arg(long, default_value = "n")]
    op: Op,
}

pub fn run(args: &Args, device: &Device) -> Result<()> {
    let (cx, input) = (&Context::new(device)?, Input::load(&args.input)?);
    let is_dense = args.format.map_or(matches!(input.contents, Contents::Dense(_)), |format| format == Layout::Array);
    let format = if is_dense { Format::Dense(Order::ColumnMajor) } else { Format::Csr };
    let dtype = args.field.map(|field| [Dtype::I64, Dtype::F64, Dtype::C64][field as usize]);
    let a = Matrix::new(cx, input.into_parts().try_map(|array| input::place(cx, array))?)?;
    let converted = a.view().convert(cx, Target { op: args.op, dtype, ..format.into() }).context("cannot convert")?;
    drop(a);
    let parts = converted.download(cx)?;
    drop(converted);
    input::output(Some(&args.output), |out| match parts.view().into_csr() {
        Some(a) => market::write_sparse(out, a),
        None => market::write_dense(out, parts.structure.shape(), parts.values.view()),
    })
}
