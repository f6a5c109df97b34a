//! One product, set up so that Spargo and its peer are timed on the same arrays and judged by the same reference.

use anyhow::Result;
use spargo::{
    Array, Context, Csr, HostSlice, HostVec, Matrix, MatrixRef, Number, Op, Storage, Strided, c64,
    reference::{self, SpmvOperands, Sum},
    spmv::Operands,
};
use spargo_check::spmv::{Mode, compare, random_array};

use super::{
    clock::{self, Timing},
    report::{Details, Record},
};

pub struct Case<'a> {
    pub op: Op,
    pub host: Csr<HostSlice<'a>>,
    pub a: Csr<Array>,
    /// The same matrix in blocks, if that is what is to be timed.
    pub blocks: Option<Matrix>,
    pub vectors: Vectors,
}

pub struct Vectors {
    pub x: Array,
    pub y: Array,
    poison: Array,
    expected: Vec<Sum>,
}

pub fn stored_bytes(a: MatrixRef<'_>) -> usize {
    let mut bytes = 0;
    a.parts().map(|array| bytes += array.size());
    bytes
}

impl Vectors {
    /// Fails unless `a` is the case's matrix, as far as one product shows. Returns the largest error.
    pub fn verify(&mut self, cx: &mut Context, a: MatrixRef<'_>) -> Result<f64> {
        cx.copy(&self.poison, &mut self.y)?;
        spargo::spmv::one_shot(cx, Op::None, a, Operands::new(&self.x, &mut self.y))?;
        compare(&self.expected, Strided::whole(cx.download(&self.y)?.view()))
    }

    /// Times `call`, checks what it leaves in a `y` that held NaN, and returns the largest error too.
    pub fn time(
        &mut self,
        cx: &mut Context,
        mut call: impl FnMut(&mut Context, &Array, &mut Array) -> Result<()>,
    ) -> Result<(Timing, f64)> {
        cx.copy(&self.poison, &mut self.y)?;
        let timing = clock::time(cx, |cx| call(cx, &self.x, &mut self.y))?;
        Ok((timing, compare(&self.expected, Strided::whole(cx.download(&self.y)?.view()))?))
    }
}

impl<'a> Case<'a> {
    pub fn new(cx: &Context, host: Csr<HostSlice<'a>>, op: Op) -> Result<Self> {
        let ((rows, cols), dtype) = (op.shape(host.pattern.rows, host.pattern.cols), host.values.dtype());
        let x = random_array(&mut fastrand::Rng::with_seed(1), dtype, cols)?;
        let poison = HostVec::collect(dtype, (0..rows).map(|_| Number::Float(c64::new(f64::NAN, f64::NAN))))?;
        let expected = reference::spmv(op, host, &SpmvOperands::new(x.view(), poison.view()));
        let vectors =
            Vectors { x: cx.upload(x.view())?, y: cx.zeros(dtype, rows)?, poison: cx.upload(poison.view())?, expected };
        Ok(Self { op, host, a: host.try_map(|array| cx.upload(*array))?, blocks: None, vectors })
    }

    /// Fills in Spargo's side of `record`.
    pub fn time_spargo(&mut self, cx: &mut Context, mode: Mode, record: Record) -> Result<Record> {
        let a = self
            .blocks
            .as_ref()
            .map_or_else(|| MatrixRef::new(cx, self.a.map(Array::view)), |blocks| Ok(blocks.view()))?;
        let (product, plan_us) = clock::time_plan(cx, |cx| Ok(mode.prepare(cx, self.op, a)?))?;
        let (timing, error) = self.vectors.time(cx, |cx, x, y| Ok(product.run(cx, Operands::new(x, y))?))?;
        let csr_bytes = stored_bytes(a);
        let bytes = csr_bytes + self.vectors.x.size() + self.vectors.y.size();
        let details = Details {
            nnz: self.a.values.len(),
            host_us: timing.host_us,
            strategy: product.info().map(|info| format!("{:?}", info.strategy)),
            plan_bytes: product.info().map_or(0, |info| info.bytes),
            csr_bytes,
            bandwidth_share: bytes as f64 / (timing.time_us * 1e-6) / record.details.copy_bandwidth,
            ..record.details
        };
        let plan_us = if product.info().is_some() { plan_us } else { 0.0 };
        Ok(Record { mode: mode.name().into(), time_us: timing.time_us, plan_us, error, details, ..record })
    }
}
