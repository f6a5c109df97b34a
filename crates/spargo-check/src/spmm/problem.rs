//! Seeded dense operands and batches, and the comparison of a product with the reference.

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use spargo::{
    Array, Context, Dtype, Format, HostSlice, HostVec, MatrixRef, Number, Op, Order, Parts, Role, Storage, c64,
    reference,
    spmm::{Batch, Dense, Operands},
};

use super::Product;
use crate::{
    spmv::{
        Mode,
        problem::{NAN, random_number},
    },
    stored,
};

/// The member, the row and the column of each element.
pub(super) fn places<S>(matrix: &Dense<S>, members: usize) -> impl Iterator<Item = (usize, usize, usize)> + use<S> {
    let (rows, cols) = (matrix.rows, matrix.cols);
    (0..members * rows * cols).map(move |index| (index / cols / rows, index / cols % rows, index % cols))
}

/// Random elements inside an array of NaN. With no `order` they have any layout, and otherwise no gaps.
pub(super) fn random_dense(
    rng: &mut Rng,
    dtype: Dtype,
    (members, rows, cols): (usize, usize, usize),
    order: Option<Order>,
) -> Result<Dense<HostVec>> {
    let mut pick = |choices: &[usize]| choices[if order.is_some() { 0 } else { rng.usize(..choices.len()) }];
    let is_by_rows = order.map_or(pick(&[1, 1, 0]) == 1, |order| order == Order::RowMajor);
    let (lines, line) = if is_by_rows { (rows, cols) } else { (cols, rows) };
    let inner = pick(&[1, 1, 1, 1, 2]);
    let outer = line * inner + pick(&[0, 0, 1, 4]);
    let (step, mut first) = (lines * outer + pick(&[0, 0, 3]), pick(&[0, 0, 1, 4]));
    let data = HostVec::collect(dtype, (0..2 * first + members * step).map(|_| NAN))?;
    let [inner, outer, step] = [(inner, line), (outer, lines), (step, members)].map(|(stride, len)| {
        let is_backwards = pick(&[0, 0, 0, 0, 1]);
        first += is_backwards * stride * len.saturating_sub(1);
        stride as isize * (1 - 2 * is_backwards as isize)
    });
    let strides = if is_by_rows { (outer, inner) } else { (inner, outer) };
    let mut matrix = Dense { data, rows, cols, first, strides, step, conjugates: false };
    for (member, row, col) in places(&matrix, members) {
        let position = matrix.position(member, row, col);
        matrix.data.view_mut().set(position, random_number(rng, dtype));
    }
    Ok(matrix)
}

/// α and β, each often the neutral one.
pub(super) fn random_scalars(rng: &mut Rng, output: Dtype) -> [Number; 2] {
    [1, 0].map(|neutral| {
        if rng.bool() {
            neutral.into()
        } else {
            Number::Float(c64::new(rng.i8(-3..=3).into(), f64::from(output.is_complex())))
        }
    })
}

/// `arrays` one after another, each filled up with `filler` to the length of the longest, and that length.
fn joined(arrays: &[HostSlice<'_>], filler: Number) -> spargo::Result<(HostVec, usize)> {
    let step = arrays.iter().map(Storage::len).max().unwrap_or(0);
    let element = |index: usize| {
        Some(arrays[index / step])
            .filter(|array| index % step < array.len())
            .map_or(filler, |array| array.get(index % step))
    };
    Ok((HostVec::collect(arrays[0].dtype(), (0..arrays.len() * step).map(element))?, step))
}

/// Matrices of one format, shape and base, apart and as one batch.
pub(super) struct Members {
    pub each: Vec<Parts<HostVec>>,
    pub all: Parts<HostVec>,
    pub batch: Batch,
}

impl Members {
    pub fn random(
        rng: &mut Rng,
        format: Format,
        shape: (usize, usize),
        dtype: Dtype,
        count: usize,
        shares_pattern: bool,
    ) -> Result<Self> {
        let (turn, seed, mut each) = (rng.usize(..3), rng.u64(..), Vec::<Parts<HostVec>>::new());
        while each.len() < count {
            let mut a = stored::random(
                &mut Rng::with_seed(if shares_pattern { seed } else { rng.u64(..) }),
                format,
                shape,
                200,
                (turn, dtype),
            )?;
            stored::fill(rng, &mut a, dtype)?;
            if each.first().is_none_or(|first| first.structure.base == a.structure.base) {
                each.push(a);
            }
        }
        let (values, step) = joined(&each.iter().map(|a| a.values.view()).collect::<Vec<_>>(), NAN)?;
        let (mut batch, mut arrays) = (Batch { values: step, ..Batch::sharing(count) }, Vec::new());
        for a in &each[..if shares_pattern { 1 } else { count }] {
            let mut own = Vec::new();
            a.view().structure.layout.map(|_, array| own.push(array));
            arrays.push(own.into_iter());
        }
        let first = each[0].view().structure;
        let layout = first.layout.try_map(|role, _| {
            let (array, step) = joined(&arrays.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>(), 7.into())?;
            *(if role == Role::Offsets { &mut batch.offsets } else { &mut batch.indices }) =
                if shares_pattern { 0 } else { step };
            anyhow::Ok(array)
        })?;
        let all = Parts { structure: first.with(layout), values };
        Ok(Self { each, all, batch })
    }
}

/// The dense side of a product.
#[derive(Debug)]
pub(super) struct Problem {
    pub op: Op,
    pub members: usize,
    pub alpha: Number,
    pub b: Dense<HostVec>,
    pub beta: Number,
    pub c: Dense<HostVec>,
}

impl Problem {
    /// Random operands for `a`, with `types` for B and C.
    pub fn around(
        rng: &mut Rng,
        a: &Parts<HostVec>,
        op: Op,
        (members, cols): (usize, usize),
        types: [Dtype; 2],
        order: Option<Order>,
    ) -> Result<Self> {
        let ((rows, inner), [alpha, beta]) =
            (op.shape(a.structure.rows, a.structure.cols), random_scalars(rng, types[1]));
        let b = Dense {
            conjugates: order.is_none() && rng.u32(..4) == 0,
            ..random_dense(rng, types[0], (members, inner, cols), order)?
        };
        let mut c = random_dense(rng, types[1], (members, rows, cols), order)?;
        if beta == Number::Int(0) {
            c.data = HostVec::collect(types[1], (0..c.data.len()).map(|_| NAN))?;
        }
        Ok(Self { op, members, alpha, b, beta, c })
    }

    /// The whole array that holds `C`, after `run` has had the operands.
    pub fn result_of(
        &self,
        cx: &mut Context,
        run: impl FnOnce(&mut Context, Operands<'_>) -> spargo::Result<()>,
    ) -> Result<HostVec> {
        let (b, mut c) = (cx.upload(self.b.data.view())?, cx.upload(self.c.data.view())?);
        run(cx, Operands::new(self.b.with(b.view()), self.c.with(c.view_mut())).scaled(self.alpha, self.beta))?;
        Ok(cx.download(&c)?)
    }

    /// Fails unless `result` holds each member's product, and is as it was everywhere else.
    pub fn judge(&self, a: &[Parts<HostVec>], mut result: HostVec) -> Result<()> {
        let Self { op, members, alpha, b, beta, c } = self;
        let operands = reference::SpmmOperands::new(b.with(b.data.view()), c.with(c.data.view())).scaled(*alpha, *beta);
        let (dtype, before) = (result.dtype(), c.data.view().bytes());
        for (member, col) in (0..members * c.cols).map(|index| (index / c.cols, index % c.cols)) {
            for (row, sum) in
                reference::spmm(*op, a[member % a.len()].view(), &operands, member, col).iter().enumerate()
            {
                let position = c.position(member, row, col);
                let (found, bytes) =
                    (result.view().get(position), position * dtype.size()..(position + 1) * dtype.size());
                ensure!(sum.admits(found, dtype), "C[{member}][{row}, {col}] is {found}, not {}", sum.value(dtype));
                result.view_mut().into_bytes()[bytes.clone()].copy_from_slice(&before[bytes]);
            }
        }
        ensure!(result.view().bytes() == before, "memory around C changed");
        Ok(())
    }

    pub fn result(&self, cx: &mut Context, a: &Parts<HostVec>, mode: Mode) -> Result<HostVec> {
        let a = a.view().try_map(|array| cx.upload(array))?;
        let product = Product::new(cx, mode, self.op, MatrixRef::unvalidated(a.map(Array::view))?)?;
        self.result_of(cx, |cx, operands| product.run(cx, self.members, operands))
    }

    /// Runs it in each of `modes` against the reference.
    pub fn check(&self, cx: &mut Context, a: &Parts<HostVec>, modes: &[Mode]) -> Result<()> {
        modes.iter().try_for_each(|&mode| {
            self.result(cx, a, mode)
                .and_then(|result| self.judge(std::slice::from_ref(a), result))
                .with_context(|| format!("{mode:?}, {a:?}, {self:?}"))
        })
    }
}
