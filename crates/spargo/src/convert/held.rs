//! Arrays that an operation either borrows or has made, so that what needs no change is not copied early.

use spargo_core::{Dtype, Result, Storage};

use crate::{Array, Context, View};

pub(crate) enum Held<'a> {
    Borrowed(View<'a>),
    Owned(Array),
}

impl Held<'_> {
    pub fn view(&self) -> View<'_> {
        match self {
            Self::Borrowed(view) => *view,
            Self::Owned(array) => array.view(),
        }
    }

    pub fn into_owned(self, cx: &Context) -> Result<Array> {
        match self {
            Self::Borrowed(view) => cx.duplicate(view),
            Self::Owned(array) => Ok(array),
        }
    }

    /// Offsets or indices as `dtype`, with `shift` added. Padding stays −1.
    pub fn shifted(self, cx: &Context, dtype: Dtype, shift: i64) -> Result<Self> {
        if (dtype, shift) == (self.dtype(), 0) {
            return Ok(self);
        }
        let shifted = cx.map(dtype, self.len(), |f, position| {
            let number = f.input(&self).at(position);
            (number + shift).when(number.above(-1))
        });
        shifted.map(Self::Owned)
    }
}

impl Storage for Held<'_> {
    fn dtype(&self) -> Dtype {
        self.view().dtype()
    }

    fn len(&self) -> usize {
        self.view().len()
    }
}

impl From<Array> for Held<'_> {
    fn from(array: Array) -> Self {
        Self::Owned(array)
    }
}

impl<'a> From<&'a Held<'_>> for View<'a> {
    fn from(held: &'a Held<'_>) -> Self {
        held.view()
    }
}
