//! `spargo mul`

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use spargo::{
    Context, Csr, Device, Dtype, Format, HostVec, Matrix, Op, Order, Parts, Storage, Target, View, spgemm,
    spmm::{self, Dense, Operands},
};
use spargo_io::market;

use crate::input::{self, Input};

#[derive(clap::Args)]
pub struct Args {
    /// The sparse matrix
    a: PathBuf,
    /// A dense or sparse matrix [default: a vector of ones]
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

/// Integer sums wrap, so a product that could pass 2⁶³ is refused.
fn check_integer_range(a: &Csr<HostVec>, op: Op, b: &Parts<HostVec>) -> Result<()> {
    // Repeats in a sparse B lie side by side, and add up.
    let (mut largest, mut last) = (0, (0, 0, 0u64));
    spargo::reference::visit_entries(b.view(), |(row, col, value)| {
        last = (
            row,
            col,
            value.int().unsigned_abs().saturating_add(if (row, col) == (last.0, last.1) { last.2 } else { 0 }),
        );
        largest = last.2.max(largest);
    });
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
fn by_dense(cx: &mut Context, op: Op, a: &Matrix, b: Dense<View<'_>>) -> Result<HostVec> {
    let (rows, dtype) = (op.shape(a.shape().0, a.shape().1).0, a.dtype().common(b.data.dtype()));
    let mut c = cx.zeros(dtype, rows.saturating_mul(b.cols))?;
    let operands = Operands::new(b, Dense::new((rows, b.cols), Order::ColumnMajor, &mut c));
    // On a GPU only a plan gives a transposed product the same bits at every run.
    if op.transposes() && cx.device().threads().is_none() {
        a.spmm(cx, op, operands)
    } else {
        spmm::one_shot(cx, op, a.view(), operands)
    }?;
    Ok(cx.download(&c)?)
}

/// `op(A)·B`, with 64-bit offsets if it needs them.
fn by_sparse(cx: &Context, op: Op, a: &Matrix, b: &Matrix) -> Result<Csr<HostVec>> {
    let product = |b: &Matrix| spgemm::product(cx, 1, (op, a.view()), (Op::None, b.view()), None);
    let wide =
        Target { index_types: Some((Dtype::I64, b.view().parts().structure.index_types().1)), ..Format::Csr.into() };
    let c = match product(b) {
        Err(spargo::Error::IndexOverflow { .. }) => product(&b.view().convert(cx, wide)?),
        c => c,
    }?;
    Ok(c.into_parts().try_map(|array| cx.into_host(array))?.into_csr().expect("it has no blocks"))
}

pub fn run(args: &Args, device: &Device) -> Result<()> {
    let a = Input::load(&args.a)?;
    let (op, (rows, inner)) = (args.op, args.op.shape(a.shape.0, a.shape.1));
    let mut b = match &args.b {
        None => Parts::dense((inner, 1), Order::ColumnMajor, input::ones(a.dtype(), inner)?),
        Some(name) => Input::load(name)?.into_parts(),
    };
    let (mut a, (b_rows, columns)) = (a.into_sparse()?, b.structure.shape());
    ensure!(
        b_rows == inner,
        "shape mismatch: op(A) is {rows} × {inner}, so B needs {inner} rows, but it is {b_rows} × {columns}"
    );
    let dtype = product_type(a.values.dtype(), b.values.dtype());
    if dtype.is_integer() {
        check_integer_range(&a, op, &b)?;
    }
    (a.values, b.values) = (converted(a.values, dtype)?, converted(b.values, dtype)?);

    let cx = &mut Context::new(device)?;
    let [a, b] = [a.into(), b].map(|parts| Matrix::new(cx, parts.try_map(|array| input::place(cx, array))?));
    let (a, b, output) = (a?, b?, args.output.as_deref());
    if b.format() == Format::Csr {
        let c = by_sparse(cx, op, &a, &b)?;
        return input::output(output, |out| market::write_sparse(out, c.view()));
    }
    let c = by_dense(cx, op, &a, Dense::new((inner, columns), Order::ColumnMajor, b.view().parts().values))?;
    input::output(output, |out| market::write_dense(out, (rows, columns), c.view()))
}
