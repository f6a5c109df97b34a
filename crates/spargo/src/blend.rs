//! Products whose α and β lie on the device.

use spargo_core::{Combination, Error, Number, Order, Result, Storage, Strided, spmm::Dense, spmv::check_types};

use crate::{Context, View, ViewMut, spmv::Operands};

impl Context {
    /// Sets `members` of `y` to `α·P + β·y`, where α and β are arrays of one element. An absent β is zero.
    ///
    /// `product` sets its matrix to `a·P + b·itself` for the numbers `a` and `b` that it gets. On a GPU this neither
    /// waits nor reads the scalars on the host, at the cost of one more pass over `y`.
    pub fn with_device_scalars(
        &mut self,
        (alpha, beta): (View<'_>, Option<View<'_>>),
        (y, members): (Dense<ViewMut<'_>>, usize),
        product: impl FnOnce(&mut Self, (Number, Number), Dense<ViewMut<'_>>) -> Result<()>,
    ) -> Result<()> {
        let scalars = || [alpha].into_iter().chain(beta);
        if let Some(odd) = scalars().find(|scalar| scalar.len() != 1) {
            return Err(Error::Shape(format!("a scalar has one element, not {odd:?}")));
        }
        let Some(stream) = self.stream().cloned() else {
            let number = |scalar: View<'_>| scalar.0.on_host().map(|scalar| scalar.get(0));
            return product(self, (number(alpha)?, beta.map_or(Ok(0.into()), number)?), y);
        };
        y.check_output("y", members)?;
        scalars()
            .try_for_each(|own| check_types(("y", y.data.dtype()), &[("a scalar", own.dtype())], 1.into(), 0.into()))?;
        let (sum, gpu, area) = (y.data.dtype().accumulator(), stream.gpu(), y.rows * y.cols);
        // Only a matrix whose rows are adjacent keeps its order here, so one by columns goes as its transpose.
        let turn = crate::Op::new(y.strides.0.unsigned_abs() < y.strides.1.unsigned_abs(), false);
        let y = y.op(turn);
        self.with_scratch([(sum, members * area), (sum, 2)], |cx, [mut sums, mut both]| {
            let whole = Dense::new((y.rows, y.cols), Order::RowMajor, sums.reborrow()).batched(area as isize);
            product(cx, (1.into(), 0.into()), whole.op(turn))?;
            let beta = beta.map_or_else(|| alpha.slice(0..0), Ok)?;
            if alpha.dtype() == sum && beta.dtype() == sum {
                // A load past the end of an array gives zero.
                cx.each(1, |f, zero| {
                    let both = f.output(both.reborrow());
                    f.copy_to((alpha, zero), (both, zero), None);
                    f.copy_to((beta, zero), (both, zero + 1), None);
                })?;
            } else {
                for (first, scalar) in [alpha, beta].into_iter().enumerate() {
                    let into = Strided { data: both.reborrow(), len: 1, first, stride: 1 };
                    cx.combine(Combination::plain(1, sum), Operands::strided(Strided::whole(scalar), into))?;
                }
            }
            let ([both, sums], y) = ([both, sums].map(|array| array.0.on_gpu(gpu)), y.try_map(|y| y.0.on_gpu(gpu))?);
            // SAFETY: the scratch has the type and the lengths, and `y` was checked and is borrowed mutably.
            unsafe { spargo_gpu::blend(&stream, both?, sums?, y, members) }
        })
    }
}
