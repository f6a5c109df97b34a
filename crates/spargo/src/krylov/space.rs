//! The vectors and the scalars of an iteration, on its device.

use std::ops::Range;

use spargo_core::{
    Dtype, HostVec, Number, Result, Storage, c64,
    step::{ALIGN, FREE, Step},
};

use crate::{Array, Context, View, ViewMut, context::Backend};

pub(crate) struct Space {
    vectors: Array,
    scalars: Array,
    len: usize,
    pitch: usize,
}

impl Space {
    /// Zeros: `vectors` of `len` elements, and `free` scalars beside those with a fixed meaning.
    pub fn new(cx: &Context, dtype: Dtype, len: usize, vectors: usize, free: usize) -> Result<Self> {
        // An odd number of lines keeps the vectors out of each other's cache sets.
        let pitch = (len.div_ceil(ALIGN) | 1) * ALIGN;
        let mut space = Self {
            vectors: cx.zeros(dtype, pitch.saturating_mul(vectors))?,
            scalars: cx.zeros(dtype, free.saturating_add(FREE))?,
            len,
            pitch,
        };
        space.start(cx, 0.0).map(|()| space)
    }

    /// Lets steps run, sets the count to zero, and has them stop at `goal`.
    pub fn start(&mut self, cx: &Context, goal: f64) -> Result<()> {
        let fixed = HostVec::collect(self.scalars.dtype(), [1.0, goal, 0.0, 0.0].into_iter().map(Number::from))?;
        cx.copy(&cx.upload(fixed.view())?, self.scalars.view_mut().split_at(FREE)?.0)
    }

    pub fn vector(&self, vector: usize) -> Result<View<'_>> {
        self.vectors.view().slice(vector * self.pitch..vector * self.pitch + self.len)
    }

    pub fn vector_mut(&mut self, vector: usize) -> Result<ViewMut<'_>> {
        Ok(self.vectors.view_mut().split_at(vector * self.pitch)?.1.split_at(self.len)?.0)
    }

    /// Two different vectors.
    pub fn pair(&mut self, from: usize, into: usize) -> Result<(View<'_>, ViewMut<'_>)> {
        let (front, back) = self.vectors.view_mut().split_at(from.max(into) * self.pitch)?;
        let (front, back) =
            (front.split_at(from.min(into) * self.pitch)?.1.split_at(self.len)?.0, back.split_at(self.len)?.0);
        Ok(if from < into { (front.into_view(), back) } else { (back.into_view(), front) })
    }

    pub fn step(&mut self, cx: &mut Context, step: Step<'_>) -> Result<()> {
        let (vectors, scalars) = (self.vectors.view_mut().0, self.scalars.view_mut().0);
        match &mut cx.0 {
            Backend::Cpu(cpu) => spargo_cpu::step(cpu, step, vectors.on_host()?, self.pitch, scalars.on_host()?),
            // SAFETY: both arrays are its own, of one type that solvers compute in.
            Backend::Gpu(stream, workspace) => unsafe {
                spargo_gpu::step(
                    stream,
                    workspace,
                    step,
                    vectors.on_gpu(stream.gpu())?,
                    self.pitch,
                    scalars.on_gpu(stream.gpu())?,
                )
            },
        }
    }

    /// This waits.
    pub fn read(&self, cx: &Context, scalars: Range<usize>) -> Result<Vec<c64>> {
        Ok(cx.download(self.scalars.view().slice(scalars)?)?.view().iter().map(Number::complex).collect())
    }
}
