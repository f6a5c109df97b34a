//! SpMM and SDDMM, set up so that Spargo and its peer are timed on the same arrays and judged by the same reference.
//!
//! The dense inputs repeat with a short period, so that a little work by the reference checks every element.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use spargo::{
    Array, Context, Csr, HostSlice, HostVec, MatrixRef, Op, Order, Storage,
    formula::Expr,
    reference::{self, Sum},
    spmm::{self, Dense, Factors, Operands},
};
use spargo_check::{
    spmm::Product,
    spmv::{Mode, random_array},
};

use super::{
    case::stored_bytes,
    clock::{self, Timing},
    peer::{self, Peer},
    report::{Details, Record},
};

/// The period of the columns of `B`, and that of the rows of `U` and the columns of `V`.
const COLUMNS: usize = 3;
const LINES: usize = 61;

pub struct Wide<'a> {
    /// With none it is SDDMM, where `b` is `U` and `c` is `V` transposed.
    pub op: Option<Op>,
    pub order: Order,
    host: Csr<HostSlice<'a>>,
    pub a: Csr<Array>,
    pub b: Dense<Array>,
    pub c: Dense<Array>,
    expected: Vec<Sum>,
}

/// A matrix in `order` that repeats the row-major `tile` down and across.
fn tiled(cx: &Context, tile: &Dense<HostVec>, (rows, cols): (usize, usize), order: Order) -> Result<Dense<Array>> {
    let from = cx.upload(tile.data.view())?;
    let data = cx.gather(from.view(), rows.saturating_mul(cols), |_, position| {
        let (row, col) = place(position, (rows, cols), order);
        row.div_rem(tile.rows).1 * tile.cols + col.div_rem(tile.cols).1
    })?;
    Ok(Dense::new((rows, cols), order, data))
}

/// The row and the column of a position in a matrix with no padding.
fn place(position: Expr<'_>, (rows, cols): (usize, usize), order: Order) -> (Expr<'_>, Expr<'_>) {
    let (line, along) = position.div_rem(if order == Order::RowMajor { cols } else { rows });
    if order == Order::RowMajor { (line, along) } else { (along, line) }
}

impl<'a> Wide<'a> {
    pub fn new(cx: &Context, host: Csr<HostSlice<'a>>, op: Option<Op>, width: usize, order: Order) -> Result<Self> {
        let ((rows, inner), dtype) =
            (op.unwrap_or(Op::None).shape(host.pattern.rows, host.pattern.cols), host.values.dtype());
        let rng = &mut fastrand::Rng::with_seed(1);
        let mut tile = |rows, cols| {
            anyhow::Ok(Dense::<HostVec>::new((rows, cols), Order::RowMajor, random_array(rng, dtype, rows * cols)?))
        };
        let (b, c, expected) = if let Some(op) = op {
            let tile = tile(inner, COLUMNS.min(width))?;
            let operands = reference::SpmmOperands::new(
                tile.with(tile.data.view()),
                Dense { rows, ..tile.with(tile.data.view()) },
            );
            let expected = (0..tile.cols)
                .into_par_iter()
                .flat_map_iter(|col| reference::spmm(op, host.into(), &operands, 0, col))
                .collect();
            (
                tiled(cx, &tile, (inner, width), order)?,
                Dense::new((rows, width), order, cx.allocate(dtype, rows.saturating_mul(width))?),
                expected,
            )
        } else {
            let (u, v) = (tile(LINES, width)?, tile(LINES, width)?);
            let factors = reference::Factors::new(u.with(u.data.view()), v.with(v.data.view()).op(Op::Transpose));
            let expected = (0..LINES * LINES)
                .map(|at| reference::sddmm((at / LINES, at % LINES, 0.into()), &factors, 0))
                .collect();
            (tiled(cx, &u, (rows, width), order)?, tiled(cx, &v, (inner, width), order)?, expected)
        };

        Ok(Self { op, order, host, a: host.try_map(|array| cx.upload(*array))?, b, c, expected })
    }

    /// The product on the host. If its columns repeat to the bit, that is only the first period of them.
    fn product(&self, cx: &Context) -> Result<Dense<HostVec>> {
        let (c, parts) = (self.c.with(self.c.data.view()), self.c.data.dtype().parts());
        let [down, across] = [c.strides.0, c.strides.1].map(isize::unsigned_abs);
        let odd = cx.first(c.data.len() * parts, |f, word| {
            let (bits, col) = (f.input(c.data), place(word.div_rem(parts).0, (c.rows, c.cols), self.order).1);
            !(col.below(COLUMNS) | bits.at(word).equals(bits.at(word - COLUMNS * across * parts)))
        })?;
        let cols = if odd.is_some() { c.cols } else { c.cols.min(COLUMNS) };
        let kept = cx.gather(c.data, c.rows * cols, |_, position| {
            let (row, col) = position.div_rem(cols);
            row * down + col * across
        })?;
        Ok(Dense::new((c.rows, cols), Order::RowMajor, cx.into_host(kept)?))
    }

    /// Fails unless rounding explains each element of the output. Returns the largest error.
    fn verify(&self, cx: &Context) -> Result<f64> {
        let c = if self.op.is_some() { self.product(cx)? } else { self.c.with(cx.download(&self.a.values)?) };
        let (found, pattern, dtype) = (c.data.view(), self.host.pattern, c.data.dtype());
        let judge = |worst: f64, (position, sum): (usize, &Sum)| {
            let element = found.get(position);
            ensure!(sum.admits(element, dtype), "element {position} is {element}, not {}", sum.value(dtype));
            Ok(worst.max(sum.error(element, dtype)))
        };
        let bytes = |position| &found.bytes()[position * dtype.size()..][..dtype.size()];
        let (expected, is_product) = (&self.expected, self.op.is_some());
        let row = |row: usize| {
            if is_product {
                let is_new = |&col: &usize| {
                    col < COLUMNS || bytes(c.position(0, row, col)) != bytes(c.position(0, row, col - COLUMNS))
                };
                return (0..c.cols)
                    .filter(is_new)
                    .map(|col| (c.position(0, row, col), &expected[col % COLUMNS * c.rows + row]))
                    .try_fold(0.0, judge);
            }
            let sum = |entry| (entry, &expected[row % LINES * LINES + pattern.indices.position(entry) % LINES]);
            (pattern.start(row)..pattern.start(row + 1)).map(sum).try_fold(0.0, judge)
        };
        (0..if is_product { c.rows } else { pattern.rows })
            .into_par_iter()
            .map(row)
            .try_reduce(|| 0.0, |a, b| Ok(a.max(b)))
    }

    fn output(&mut self) -> &mut Array {
        if self.op.is_some() { &mut self.c.data } else { &mut self.a.values }
    }

    /// Times `call` and checks its output, which first holds NaN if it `poisons`. Returns the largest error too.
    pub fn time(
        &mut self,
        cx: &mut Context,
        poisons: bool,
        mut call: impl FnMut(&mut Context, &mut Self) -> Result<()>,
    ) -> Result<(Timing, f64)> {
        let (dtype, len) = (self.output().dtype(), self.output().len());
        let output = self.output().view_mut();
        cx.each(len * dtype.parts(), |f, word| f.output(output).store(word, -i32::from(poisons)))?;
        let timing = clock::time(cx, |cx| call(cx, self))?;
        Ok((timing, self.verify(cx)?))
    }

    fn time_spargo(&mut self, cx: &mut Context, mode: Mode, a: MatrixRef<'_>, blank: &Record) -> Result<Record> {
        let (product, plan_us) =
            clock::time_plan(cx, |cx| Ok(Product::new(cx, mode, self.op.unwrap_or(Op::None), a)?))?;
        let (timing, error) = self.time(cx, true, |cx, Self { op, a: own, b, c, .. }| {
            let (b, shape) = (b.with(b.data.view()), c.with(()));
            Ok(match op {
                Some(_) => product.run(cx, 1, Operands::new(b, shape.with(c.data.view_mut()))),
                None => spmm::sddmm(
                    cx,
                    a.parts().structure,
                    &mut own.values,
                    Factors::new(b, shape.with(c.data.view()).op(Op::Transpose)),
                ),
            }?)
        })?;
        let (bytes, info) = (stored_bytes(a) + self.b.data.size() + self.c.data.size(), product.info());
        let details = Details {
            nnz: a.nnz(),
            host_us: timing.host_us,
            strategy: info.as_ref().map(|info| format!("{:?}", info.strategy)),
            plan_bytes: info.as_ref().map_or(0, |info| info.bytes),
            csr_bytes: stored_bytes(a),
            bandwidth_share: bytes as f64 / (timing.time_us * 1e-6) / blank.details.copy_bandwidth,
            ..blank.details.clone()
        };
        let (plan_us, width) = (info.map_or(0.0, |_| plan_us), Some(self.b.cols));
        Ok(Record {
            mode: mode.name().into(),
            width,
            time_us: timing.time_us,
            plan_us,
            error,
            details,
            ..blank.clone()
        })
    }

    /// A record for each mode. SDDMM has only one, which meets the best of the peer's.
    pub fn measure(mut self, cx: &mut Context, peer: Option<&dyn Peer>, blank: &Record) -> Result<Vec<Record>> {
        let arrays = self.host.try_map(|array| cx.upload(*array))?;
        let (a, modes) =
            (MatrixRef::new(cx, arrays.map(Array::view))?, &Mode::DEFAULTS[..if self.op.is_some() { 3 } else { 1 }]);
        let mut records = modes.iter().map(|&mode| self.time_spargo(cx, mode, a, blank)).collect::<Result<Vec<_>>>()?;
        let attempts = peer.map_or(Vec::new(), |peer| peer.wide_attempts(cx, &mut self));
        (3 - modes.len()..).zip(&mut records).for_each(|(mode, record)| record.set_peer(peer::best(&attempts, mode)));
        Ok(records)
    }
}
