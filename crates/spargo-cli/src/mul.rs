//! `spargo mul`

use std::{path::PathBuf, time::Instant};

use anyhow::{Result, bail, ensure};
use spargo::{
    Context, Csr, Device, Dtype, HostVec, Matrix, Number, Op, Order, Parts, Storage,
    spmm::{self, Dense, Operands},
};
use spargo_io::market::{self, Contents};

use crate::input::{self, Input};

#[derive(clap::Args)]
pub struct Args {
    /// The sparse matrix
    a: PathBuf,
    /// A dense matrix or a vector [default: a vector of ones]
    b: Option<PathBuf>,
    /// n for A, t for its transpose, h for its conjugate transpose
    #[arg(long, default_value = "n")]
    op: Op,
    /// The file to write, in place of standard output
    #[arg(short, long)]
    output: Option<PathBuf>,
}

/// Files hold i64, f64 or c64, and a product takes the later of its two.
fn product_type(a: Dtype, b: Dtype) -> Dtype {
    [Dtype::C64, Dtype::F64].into_iter().find(|wide| [a, b].contains(wide)).unwrap_or(Dtype::I64)
}

fn converted(array: HostVec, dtype: Dtype) -> Result<HostVec> {
    Ok(if array.dtype().fits(dtype) { array } else { array.view().cast(dtype)? })
}

fn ones(dtype: Dtype, len: usize) -> Result<HostVec> {
    Ok(HostVec::collect(dtype, (0..len).map(|_| Number::Int(1)))?)
}

/// The elements of B, column by column.
fn dense(b: Input) -> Result<HostVec> {
    let ((rows, cols), dtype) = (b.shape, b.dtype());
    match b.contents {
        Contents::Dense(values) => Ok(values),
        // A sparse column times one is that column, with its repeats added up.
        Contents::Sparse(column) if cols == 1 => multiply(&Device::cpu()?, Op::None, column, ones(dtype, 1)?, 1)
            .inspect(|column| debug_assert_eq!(column.len(), rows)),
        Contents::Sparse(_) => bail!(
            "B is a sparse matrix of {cols} columns, and this version multiplies only by dense matrices and by vectors"
        ),
    }
}

/// Integer sums wrap, so a product that could pass 2⁶³ is refused.
fn check_integer_range(a: &Csr<HostVec>, op: Op, b: &HostVec) -> Result<()> {
    let largest = b.view().iter().map(|element| element.int().unsigned_abs()).max().unwrap_or(0);
    let mut bounds = HostVec::zeroed(Dtype::I64, op.shape(a.pattern.rows, a.pattern.cols).0)?.into_vec::<i64>()?;
    for (row, col, value) in spargo::reference::entries(a.view()) {
        let row = op.shape(row, col).0;
        let bound =
            value.int().unsigned_abs().checked_mul(largest).and_then(|term| bounds[row].checked_add_unsigned(term));
        let Some(bound) = bound else {
            bail!("row {} of the product could overflow 64-bit integers: declare A or B as real", row + 1)
        };
        bounds[row] = bound;
    }
    Ok(())
}

/// `op(A)·B`, where B and the result lie column by column.
fn multiply(device: &Device, op: Op, mut a: Csr<HostVec>, b: HostVec, columns: usize) -> Result<HostVec> {
    let dtype = product_type(a.values.dtype(), b.dtype());
    if dtype.is_integer() {
        check_integer_range(&a, op, &b)?;
    }
    a.values = converted(a.values, dtype)?;
    let (rows, inner) = op.shape(a.pattern.rows, a.pattern.cols);

    let cx = &mut Context::new(device)?;
    let place = |array| input::place(cx, array);
    let b = place(converted(b, dtype)?)?;
    let a = Parts::from(a).try_map(place)?;
    let mut c = cx.zeros(dtype, rows.saturating_mul(columns))?;

    let start = Instant::now();
    let a = Matrix::new(cx, a)?;
    // On a GPU only a plan gives a transposed product the same bits at every run.
    let operands = Operands::new(
        Dense::new((inner, columns), Order::ColumnMajor, &b),
        Dense::new((rows, columns), Order::ColumnMajor, &mut c),
    );
    if op.transposes() && device.threads().is_none() {
        a.spmm(cx, op, operands)
    } else {
        spmm::one_shot(cx, op, a.view(), operands)
    }?;
    cx.synchronize()?;
    tracing::info!("validated and multiplied on {device} in {:.2?}", start.elapsed());
    Ok(cx.download(&c)?)
}

pub fn run(args: &Args, device: &Device) -> Result<()> {
    let a = Input::load(&args.a)?;
    let (rows, inner) = args.op.shape(a.shape.0, a.shape.1);
    let (b, columns) = match &args.b {
        None => (ones(a.dtype(), inner)?, 1),
        Some(name) => {
            let b = Input::load(name)?;
            let (b_rows, columns) = b.shape;
            ensure!(
                b_rows == inner,
                "shape mismatch: op(A) is {rows} × {inner}, so B needs {inner} rows, but it is {b_rows} × {columns}"
            );
            (dense(b)?, columns)
        }
    };
    let c = multiply(device, args.op, a.into_sparse()?, b, columns)?;
    input::output(args.output.as_deref(), |out| market::write_dense(out, (rows, columns), c.view()))
}
