//! Products and sums of two sparse matrices, set up so that Spargo and its peer make the same result.

use anyhow::{Result, ensure};
use spargo::{
    Array, Context, Csr, Dtype, Error, Format, HostSlice, Matrix, MatrixRef, Op, Parts, Sortedness, Storage, Target,
    View, c64, elementwise, reference,
    spgemm::{self, Plan},
    spmv::{self, Operands},
};
use spargo_check::spmv::random_array;

use super::{
    case::stored_bytes,
    clock::{self, Timing},
    memory,
    peer::{self, Peer},
    report::{Details, Record},
};

/// `A·A`, or `A·Aᵀ` if `A` is not square. `A + Aᵀ`, or then the sum of `A` and itself upside down.
pub struct Pair<'a> {
    pub is_sum: bool,
    pub a: Csr<View<'a>>,
    pub b: Csr<View<'a>>,
    /// A vector, and for each element of the result's product with it, the value and the size of its terms.
    x: Array,
    expected: Vec<(c64, f64)>,
}

fn times(a: Parts<HostSlice<'_>>, x: &[(c64, f64)], mut y: Vec<(c64, f64)>) -> Vec<(c64, f64)> {
    reference::visit_entries(a, |(row, col, value)| {
        y[row] = (y[row].0 + value.complex() * x[col].0, y[row].1 + value.complex().norm() * x[col].1)
    });
    y
}

impl<'a> Pair<'a> {
    fn new(cx: &Context, is_sum: bool, a: &'a Matrix, b: &'a Matrix) -> Result<Self> {
        let (left, right, zeros) = (a.download(cx)?, b.download(cx)?, |a: &Matrix| vec![(c64::ZERO, 0.0); a.shape().0]);
        let x = random_array(&mut fastrand::Rng::with_seed(1), a.dtype(), b.shape().1)?;
        let sized: Vec<_> = x.view().iter().map(|element| (element.complex(), element.complex().norm())).collect();
        let inner = times(right.view(), &sized, zeros(b));
        let expected = if is_sum { times(left.view(), &sized, inner) } else { times(left.view(), &inner, zeros(a)) };
        let [a, b] = [a, b].map(|matrix| matrix.view().parts().into_csr().expect("both were converted"));
        Ok(Self { is_sum, a, b, x: cx.upload(x.view())?, expected })
    }

    /// Fails unless `c` is sorted and is the result, as far as one product shows. Returns the largest error.
    pub fn verify(&self, cx: &mut Context, c: Parts<View<'_>>) -> Result<f64> {
        let (c, mut y) = (MatrixRef::new(cx, c)?, cx.zeros(c.values.dtype(), self.expected.len())?);
        ensure!(c.pattern(cx)?.sortedness() == Sortedness::Canonical, "the result is not sorted");
        spmv::one_shot(cx, Op::None, c, Operands::new(&self.x, &mut y))?;
        let (limit, floor) = if c.dtype().real() == Dtype::F32 { (1e-3, 1e-30) } else { (1e-11, 1e-290) };
        cx.download(&y)?.view().iter().zip(&self.expected).enumerate().try_fold(
            0f64,
            |worst, (row, (found, (value, size)))| {
                let error = (found.complex() - value).norm() / size.max(floor);
                ensure!(error <= limit, "row {row} of the result gives {found}, not {value}");
                Ok(worst.max(error))
            },
        )
    }

    /// Times `make`, and checks what it makes. Returns the largest error too.
    pub fn time(&self, cx: &mut Context, make: impl Fn(&Context) -> Result<Parts<Array>>) -> Result<(Timing, f64)> {
        let (made, scratch) = memory::gauge(cx).scratch_of(|| make(cx));
        let error = self.verify(cx, made?.map(Array::view))?;
        Ok((Timing { scratch_bytes: Some(scratch), ..clock::wall(cx, |cx| make(cx).map(drop))? }, error))
    }
}

/// The record of a first result, and for a product that of new values. There is none if the result does not fit.
pub fn measure(
    cx: &mut Context,
    peer: Option<&dyn Peer>,
    host: Csr<HostSlice<'_>>,
    blank: &Record,
) -> Result<Vec<Record>> {
    let (a, is_sum) = (Matrix::upload(cx, host)?.view().convert(cx, Format::Csr)?, blank.op == "spgeam");
    let other = match (is_sum, host.pattern.rows == host.pattern.cols) {
        (false, true) => None,
        (true, false) => Some(a.view().select(cx, spargo::Select::Slice(None, None, -1), ..)?),
        _ => Some(a.view().convert(cx, Target { op: Op::Transpose, ..Format::Csr.into() })?),
    };
    let b = other.as_ref().unwrap_or(&a);
    let (pair, left, right) = (Pair::new(cx, is_sum, &a, b)?, (Op::None, a.view()), (Op::None, b.view()));
    let result_bytes = std::cell::Cell::new(0);
    let first = pair.time(cx, |cx| {
        let c =
            if is_sum { elementwise::sum(cx, 1, left, 1, right) } else { spgemm::product(cx, 1, left, right, None) }?;
        result_bytes.set(stored_bytes(c.view()));
        Ok(c.into_parts())
    });
    if let Some(error @ (Error::IndexOverflow { .. } | Error::ResultTooLarge { .. })) =
        first.as_ref().err().and_then(|error| error.downcast_ref())
    {
        eprintln!("{} of {} is left out: {error}", blank.op, blank.matrix);
        return Ok(Vec::new());
    }
    let inputs = stored_bytes(a.view()) + stored_bytes(b.view());
    let record = |mode: &str, (timing, error): (Timing, f64), plan_us| {
        let bandwidth_share =
            (inputs + result_bytes.get()) as f64 / (timing.time_us * 1e-6) / blank.details.copy_bandwidth;
        let details = Details {
            nnz: a.nnz(),
            csr_bytes: inputs,
            result_bytes: Some(result_bytes.get()),
            scratch_bytes: timing.scratch_bytes,
            bandwidth_share,
            ..blank.details.clone()
        };
        Record { mode: mode.into(), time_us: timing.time_us, plan_us, error, details, ..blank.clone() }
    };
    let mut records = vec![record("one-shot", first?, 0.0)];
    if !is_sum {
        let [left, right] = [&a, b].map(|matrix| matrix.view().pattern(cx).map(|pattern| (Op::None, pattern)));
        let (left, right) = (left?, right?);
        let (plan, plan_us) = clock::time_plan(cx, |cx| Ok(Plan::new(cx, left, right, None)?))?;
        let mut values = clock::poison(cx, a.dtype(), plan.pattern().nnz())?;
        let timing =
            clock::wall(cx, |cx| Ok(plan.run(cx, 1, pair.a.values, pair.b.values, None, values.view_mut())?))?;
        records.push(record(
            "analysed",
            (timing, pair.verify(cx, plan.pattern().with_values(&values)?.parts())?),
            plan_us,
        ));
        records[1].details.first_time_us = Some(records[0].time_us);
        records[1].set_peer(None);
    }
    records[0].set_peer(peer.and_then(|peer| peer::best(&peer.pair_attempts(cx, &pair), 0)));
    Ok(records)
}
