//! One product with all of its inputs, and the comparison of its result with the reference.

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use spargo::{
    Array, Base, Context, Csr, Dtype, HostSlice, HostVec, MatrixRef, Number, Op, Parts, Storage, Strided, c64,
    reference, spmv::Operands,
};

use super::Mode;
use crate::patterns::Rows;

/// The types of the offsets and the indices.
pub(crate) const INDEX_TYPES: [(Dtype, Dtype); 3] =
    [(Dtype::I32, Dtype::I32), (Dtype::I64, Dtype::I32), (Dtype::I64, Dtype::I64)];

pub(crate) const NAN: Number = Number::Float(c64::new(f64::NAN, f64::NAN));

pub(crate) fn random_number(rng: &mut Rng, dtype: Dtype) -> Number {
    if dtype.is_integer() {
        return Number::Int(rng.i64(..) >> (64 - 8 * dtype.size()));
    }
    c64::new(2.0 * rng.f64() - 1.0, if dtype.is_complex() { 2.0 * rng.f64() - 1.0 } else { 0.0 }).into()
}

/// Floats in (−1, 1), or integers from their whole range.
pub fn random_array(rng: &mut Rng, dtype: Dtype, len: usize) -> Result<HostVec> {
    Ok(HostVec::collect(dtype, (0..len).map(|_| random_number(rng, dtype)))?)
}

/// Fails unless rounding explains each element of `y`. Returns the largest error, as a share of its row's terms.
pub fn compare(expected: &[reference::Sum], y: Strided<HostSlice<'_>>) -> Result<f64> {
    let dtype = y.data.dtype();
    expected.iter().enumerate().try_fold(0.0, |worst: f64, (row, sum)| {
        let found = y.data.get(y.position(row));
        ensure!(sum.admits(found, dtype), "y[{row}] is {found}, not {}", sum.value(dtype));
        Ok(worst.max(sum.error(found, dtype)))
    })
}

pub(crate) fn ints(dtype: Dtype, values: impl IntoIterator<Item = usize>) -> Result<HostVec> {
    let numbers: Vec<_> = values.into_iter().map(|value| Number::Int(value as i64)).collect();
    Ok(HostVec::collect(dtype, numbers.into_iter())?)
}

/// `pattern` as CSR, with a value for each entry.
pub(crate) fn csr(pattern: &Rows, types: (Dtype, Dtype), base: Base, values: HostVec) -> Result<Csr<HostVec>> {
    let ends = pattern.rows.iter().scan(0, |end, row| {
        *end += row.len();
        Some(*end)
    });
    let offsets = ints(types.0, [0].into_iter().chain(ends).map(|offset| offset + base as usize))?;
    let indices = ints(types.1, pattern.rows.iter().flatten().map(|col| col + base as usize))?;
    Ok(Csr::new(pattern.rows.len(), pattern.cols, offsets, indices, values).in_base(base))
}

/// A random vector inside an array of NaN, or of zeros for integers.
fn random_vector(rng: &mut Rng, dtype: Dtype, len: usize, strides: &[isize]) -> Result<Strided<HostVec>> {
    let (stride, margin) = (strides[rng.usize(..strides.len())], rng.usize(..3));
    let reach = len.saturating_sub(1) * stride.unsigned_abs();
    let data = HostVec::collect(dtype, (0..reach + 2 * margin + 1).map(|_| NAN))?;
    let mut vector = Strided { data, len, first: margin + if stride < 0 { reach } else { 0 }, stride };
    for position in (0..len).map(|index| vector.position(index)).collect::<Vec<_>>() {
        vector.data.view_mut().set(position, random_number(rng, dtype));
    }
    Ok(vector)
}

pub(crate) struct Problem {
    pub a: Parts<HostVec>,
    pub op: Op,
    pub alpha: Number,
    pub x: Strided<HostVec>,
    pub beta: Number,
    pub y: Strided<HostVec>,
}

impl Problem {
    /// `y = op(A)·x` into a `y` of type `output` that holds NaN.
    pub fn plain(a: impl Into<Parts<HostVec>>, op: Op, x: HostVec, output: Dtype) -> Result<Self> {
        let a = a.into();
        let y = HostVec::collect(output, (0..op.shape(a.structure.rows, a.structure.cols).0).map(|_| NAN))?;
        Ok(Self { a, op, alpha: 1.into(), x: Strided::whole(x), beta: 0.into(), y: Strided::whole(y) })
    }

    /// Random values, base, scalars and strides on `pattern`, with `types` for A, x and y.
    pub fn random(rng: &mut Rng, pattern: &Rows, op: Op, indices: (Dtype, Dtype), types: [Dtype; 3]) -> Result<Self> {
        let mut values = random_array(rng, types[0], pattern.entries())?;
        // Equal values, in all of the matrix or in part, are what packing compresses.
        let (repeated, equal) = (random_number(rng, types[0]), [0, 0, values.len() / 2, values.len()][rng.usize(..4)]);
        (0..equal).for_each(|entry| values.view_mut().set(entry, repeated));
        let a = csr(pattern, indices, if rng.bool() { Base::Zero } else { Base::One }, values)?;

        Self::around(rng, a.into(), op, types)
    }

    /// Random scalars, vectors and strides for `a`.
    pub fn around(rng: &mut Rng, a: Parts<HostVec>, op: Op, types: [Dtype; 3]) -> Result<Self> {
        let (rows, cols) = op.shape(a.structure.rows, a.structure.cols);
        let sum = types[2].accumulator();
        let mut scalar = |neutral: i32| match rng.u32(..3) {
            0 => random_array(rng, sum, 1).map(|array| array.view().get(0)),
            _ => Ok(neutral.into()),
        };
        let (alpha, beta) = (scalar(1)?, scalar(0)?);
        let x = random_vector(rng, types[1], cols, &[1, 1, 1, 2, -1, -3, 0])?;
        let mut y = random_vector(rng, types[2], rows, &[1, 1, 1, 3, -1, -2])?;
        if beta == Number::Int(0) {
            y.data = HostVec::collect(types[2], (0..y.data.len()).map(|_| NAN))?;
        }
        Ok(Self { a, op, alpha, x, beta, y })
    }

    pub fn upload(&self, cx: &Context) -> Result<Parts<Array>> {
        Ok(self.a.view().try_map(|array| cx.upload(array))?)
    }

    /// The whole array that holds `y`, after `run` has had the operands.
    pub fn result_of(
        &self,
        cx: &mut Context,
        run: impl FnOnce(&mut Context, Operands<'_>) -> spargo::Result<()>,
    ) -> Result<HostVec> {
        let (x, mut y) = (cx.upload(self.x.data.view())?, cx.upload(self.y.data.view())?);
        run(cx, Operands::strided(self.x.with(x.view()), self.y.with(y.view_mut())).scaled(self.alpha, self.beta))?;
        Ok(cx.download(&y)?)
    }

    pub fn result(&self, cx: &mut Context, mode: Mode) -> Result<HostVec> {
        let a = self.upload(cx)?;
        let product = mode.prepare(cx, self.op, MatrixRef::unvalidated(a.map(Array::view))?)?;
        self.result_of(cx, |cx, operands| product.run(cx, operands))
    }

    pub fn expected(&self) -> Vec<reference::Sum> {
        let (x, y) = (self.x.with(self.x.data.view()), self.y.with(self.y.data.view()));
        let operands = reference::SpmvOperands::strided(x, y).scaled(self.alpha, self.beta);
        reference::spmv(self.op, self.a.view(), &operands)
    }

    /// Fails unless `result` holds the product, and is as it was everywhere else.
    pub fn judge(&self, expected: &[reference::Sum], result: HostVec) -> Result<()> {
        compare(expected, self.y.with(result.view()))?;
        ensure!(self.keeps_surroundings(result), "memory around y changed");
        Ok(())
    }

    /// Whether `result` differs from the array that held `y` only at the elements of `y`.
    pub fn keeps_surroundings(&self, mut result: HostVec) -> bool {
        let (before, size) = (self.y.data.view().bytes(), result.dtype().size());
        let after = result.view_mut().into_bytes();
        for bytes in (0..self.y.len).map(|row| self.y.position(row) * size).map(|start| start..start + size) {
            after[bytes.clone()].copy_from_slice(&before[bytes]);
        }
        after == before
    }

    /// Runs it in each of `modes` against the reference.
    pub fn check(&self, cx: &mut Context, modes: &[Mode]) -> Result<()> {
        let expected = self.expected();
        modes.iter().try_for_each(|&mode| {
            self.result(cx, mode).and_then(|result| self.judge(&expected, result)).with_context(|| {
                let Self { a, op, alpha, x, beta, y } = self;
                format!("{mode:?}, op {op:?}, alpha {alpha}, beta {beta}, {a:?}, x {x:?}, y {y:?}")
            })
        })
    }
}
