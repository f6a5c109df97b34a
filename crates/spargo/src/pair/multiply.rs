//! The product of two operands, on their device.

use spargo_core::{Error, Number, Pattern, Result, Storage};
use spargo_gpu::spgemm::Schedule;

use super::{Outcome, Side, Values, allocate, total};
use crate::{Array, Context, View, ViewMut, array::Place, context::Backend, convert::Held};

/// A product whose rows have been counted.
pub(crate) struct Counted {
    schedule: Place<spargo_cpu::spgemm::Counted, Schedule>,
    /// On a GPU they are still each row's count, because the total may not fit their type.
    offsets: Array,
    pub entries: usize,
}

/// What it takes to find a product's values again.
pub(crate) struct Multiply {
    pub outcome: Outcome,
    /// On the CPU, whether the pattern has a place for every term.
    pub schedule: Place<bool, Schedule>,
}

fn check_shapes(a: &Side<'_>, b: &Side<'_>) -> Result<()> {
    let ((rows, inner), (depth, cols)) = (a.shape, b.shape);
    if inner == depth {
        Ok(())
    } else {
        Err(Error::Shape(format!("op(A) is {rows} × {inner}, but op(B) is {depth} × {cols}")))
    }
}

impl Multiply {
    pub fn count(cx: &Context, a: &Side<'_>, b: &Side<'_>) -> Result<Counted> {
        check_shapes(a, b)?;
        match &cx.0 {
            Backend::Cpu(cpu) => {
                let mut counts = spargo_core::zeroed(a.rows.rows + 1)?;
                let counted =
                    spargo_cpu::spgemm::count(cpu, a.with(b).try_map(|array| array.0.on_host())?, &mut counts)?;
                let mut offsets = Array::from(counts);
                Ok(Counted { entries: total(cx, &mut offsets)?, schedule: Place::Host(counted), offsets })
            }
            Backend::Gpu(stream, _) => {
                let (gpu, pair) = (stream.gpu(), a.with(b).try_map(|array| array.0.on_gpu(stream.gpu()))?);
                let counts = stream.zeroed(pair.a.offsets.dtype(), a.rows.rows + 1)?;
                // SAFETY: sides are valid, sorted and unified, these fit together, and the counts are new.
                let (schedule, entries) = unsafe { Schedule::new(stream, pair, Some(counts.span())) }?;
                Ok(Counted { schedule: Place::Gpu(gpu, schedule), offsets: Array(Place::Gpu(gpu, counts)), entries })
            }
        }
    }

    /// The product's pattern, and with α and the operands' values, its own values.
    pub fn new(
        cx: &Context,
        a: &Side<'_>,
        b: &Side<'_>,
        inputs: Option<(Number, View<'_>, View<'_>)>,
    ) -> Result<(Self, Option<Array>)> {
        let (Counted { schedule, mut offsets, entries }, pair, blocks) =
            (Self::count(cx, a, b)?, a.with(b), a.blocks(b));
        tracing::debug!("spgemm: {:?} by {:?} has {entries} entries of {:?}", a.shape, b.shape, blocks.product());
        let (mut indices, mut into) =
            allocate(cx, pair, entries, inputs.map(|inputs| (inputs.1.dtype(), blocks.product().area())))?;
        if cx.stream().is_some() {
            cx.scan(&mut offsets)?;
        }
        let offsets = Held::Owned(offsets).shifted(cx, pair.a.offsets.dtype(), 0)?.into_owned(cx)?;
        let values = inputs.zip(into.as_mut()).map(|((alpha, a, b), c)| Values {
            alpha,
            beta: 0.into(),
            blocks,
            a,
            b,
            c: c.view_mut(),
        });
        let schedule = match (&cx.0, schedule) {
            (Backend::Cpu(cpu), schedule) => {
                let values = values
                    .map(|values| values.try_map(|array| array.0.on_host(), |array| array.0.on_host()))
                    .transpose()?;
                let c = (offsets.view().0.on_host()?, indices.view_mut().0.on_host()?);
                spargo_cpu::spgemm::fill(
                    cpu,
                    pair.try_map(|array| array.0.on_host())?,
                    &schedule.on_host()?,
                    c,
                    values,
                )?;
                Place::Host(true)
            }
            (Backend::Gpu(stream, _), schedule) => {
                let gpu = stream.gpu();
                let (mut schedule, pair) = (schedule.on_gpu(gpu)?, pair.try_map(|array| array.0.on_gpu(gpu))?);
                let values = values
                    .map(|values| values.try_map(|array| array.0.on_gpu(gpu), |array| array.0.on_gpu(gpu)))
                    .transpose()?;
                let c = Pattern::new(
                    a.rows.rows,
                    b.rows.cols,
                    offsets.view().0.on_gpu(gpu)?,
                    indices.view().0.on_gpu(gpu)?,
                );
                // SAFETY: the result's arrays are new, and as long as was counted for this pair.
                unsafe {
                    if !blocks.are_scalar() {
                        schedule.fill(stream, pair, c, None)?;
                        schedule = Schedule::new(stream, pair, None)?.0;
                    }
                    schedule.cut(stream, c)?;
                    match values {
                        _ if blocks.are_scalar() => schedule.fill(stream, pair, c, values)?,
                        Some(values) => schedule.refill(stream, pair, c, values)?,
                        None => {}
                    }
                }

                Place::Gpu(gpu, schedule)
            }
        };
        let rows = Pattern::new(a.rows.rows, b.rows.cols, offsets, indices);
        Ok((Self { outcome: Outcome { rows, block: blocks.product(), shape: (a.shape.0, b.shape.1) }, schedule }, into))
    }

    /// The product on the pattern of `mask`. All three must be unified, and have no blocks.
    pub fn masked(cx: &Context, a: &Side<'_>, b: &Side<'_>, mask: Side<'_>) -> Result<Self> {
        check_shapes(a, b)?;
        let (shape, Pattern { offsets, indices, .. }) = ((a.shape.0, b.shape.1), mask.rows);
        if mask.shape != shape {
            return Err(Error::Shape(format!(
                "the product is {} × {}, but the mask is {} × {}",
                shape.0, shape.1, mask.shape.0, mask.shape.1
            )));
        }
        let rows = Pattern::new(shape.0, shape.1, offsets.into_owned(cx)?, indices.into_owned(cx)?);
        let schedule = match cx.stream() {
            None => Place::Host(false),
            // SAFETY: sides are valid, sorted and unified, and these fit together.
            Some(stream) => unsafe {
                let mut schedule =
                    Schedule::new(stream, a.with(b).try_map(|array| array.0.on_gpu(stream.gpu()))?, None)?.0;
                schedule.cut(stream, rows.try_map(|array| array.view().0.on_gpu(stream.gpu()))?)?;
                Place::Gpu(stream.gpu(), schedule)
            },
        };
        Ok(Self { outcome: Outcome { rows, block: mask.block, shape }, schedule })
    }

    /// Finds the values for the sides that it was made from. All are of one accumulating type, and of the right lengths.
    pub fn run(
        &self,
        cx: &Context,
        (a, b): (&Side<'_>, &Side<'_>),
        (alpha, left, right): (Number, View<'_>, View<'_>),
        mut c: ViewMut<'_>,
    ) -> Result<()> {
        let (pair, rows) = (a.with(b), self.outcome.rows.map(Array::view));
        if left.is_empty() || right.is_empty() {
            return cx.each(c.len() * c.dtype().parts(), |f, word| f.output(c.reborrow()).store(word, 0));
        }
        let values = Values { alpha, beta: 0.into(), blocks: a.blocks(b), a: left, b: right, c: c.reborrow() };
        match &cx.0 {
            Backend::Cpu(cpu) => {
                let (values, is_exact) = (
                    values.try_map(|array| array.0.on_host(), |array| array.0.on_host())?,
                    *self.schedule.as_ref().on_host()?,
                );
                spargo_cpu::spgemm::refill(
                    cpu,
                    pair.try_map(|array| array.0.on_host())?,
                    rows.try_map(|array| array.0.on_host())?,
                    is_exact,
                    values,
                )
            }
            Backend::Gpu(stream, _) => {
                let gpu = stream.gpu();
                let (values, schedule) = (
                    values.try_map(|array| array.0.on_gpu(gpu), |array| array.0.on_gpu(gpu))?,
                    self.schedule.as_ref().on_gpu(gpu)?,
                );
                // SAFETY: the callers in this crate pass the same sides, and values of the right lengths.
                unsafe {
                    schedule.refill(
                        stream,
                        pair.try_map(|array| array.0.on_gpu(gpu))?,
                        rows.try_map(|array| array.0.on_gpu(gpu))?,
                        values,
                    )
                }
            }
        }
    }
}
