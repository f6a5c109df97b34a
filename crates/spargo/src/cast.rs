//! Changing the type of an array's elements.

use spargo_core::{Combination, Dtype, Error, Result, Storage};

use crate::{Array, Context, View, context::Backend, spmv::Operands};

impl Context {
    /// A copy of `array` on this device.
    pub(crate) fn duplicate(&self, array: View<'_>) -> Result<Array> {
        if let Backend::Cpu(cpu) = &self.0 {
            return spargo_cpu::duplicate(cpu, array.0.on_host()?).map(Array::from);
        }
        let mut copy = self.allocate(array.dtype(), array.len())?;
        self.copy(array, &mut copy).map(|()| copy)
    }

    fn round(&self, array: View<'_>, dtype: Dtype) -> Result<Array> {
        let mut copy = self.allocate(dtype, array.len())?;
        self.combine(Combination::plain(array.len(), array.dtype().common(dtype)), Operands::new(array, &mut copy))
            .map(|()| copy)
    }

    /// A copy of `array` with elements of `dtype`.
    ///
    /// Floats round to the nearest. Anything else that would be lost is an error: an imaginary part, a fraction, or the
    /// range of an integer.
    pub fn cast<'a>(&self, array: impl Into<View<'a>>, dtype: Dtype) -> Result<Array> {
        let array: View<'_> = array.into();
        let (from, len) = (array.dtype(), array.len());
        if from == dtype {
            return self.duplicate(array);
        }
        let copy = self.round(array, dtype)?;
        let mut lost = None;
        if dtype.is_integer() && !from.fits(dtype) {
            let mut back = self.round(copy.view(), from.common(dtype))?;
            self.combine(Combination::plain(len, back.dtype()), Operands::new(array, &mut back).scaled(1, -1))?;
            // 2⁶³ saturates to a number that rounds back to it.
            let is_saturated = dtype == Dtype::I64;
            lost = self
                .first(len, |f, at| f.is_nonzero(&back, at) | f.input(&copy).at(at).equals(i64::MAX) & is_saturated)?;
        } else if from.is_complex() && !dtype.is_complex() {
            lost = self.first(len, |f, at| {
                !(f.input(array).at(at * 2 + 1) & (i64::MAX >> (64 - 4 * from.size()))).equals(0)
            })?;
        }
        let Some(position) = lost else { return Ok(copy) };
        let value = self.download(array.slice(position..position + 1)?)?.view().get(0);
        Err(Error::Type(format!("{value} is not a value of {dtype}")))
    }
}
