//! The sum or the elementwise product of two operands, on their device.

use spargo_core::{Error, Number, Pattern, Result, Storage, spgemm::Elementwise};
use spargo_gpu::elementwise::Matches;

use super::{Outcome, Side, Values, allocate, total};
use crate::{Array, Context, View, ViewMut, array::Place, context::Backend, convert::Held};

/// A factor and the values of each side.
pub(crate) type Inputs<'a> = [(Number, View<'a>); 2];

/// What it takes to find the values again.
pub(crate) struct Merge {
    pub outcome: Outcome,
    how: Elementwise,
    matches: Place<(), Matches>,
}

impl Merge {
    /// The result's pattern, and with `inputs` its values. The sides must be unified, and have the same blocks.
    pub fn new(
        cx: &Context,
        how: Elementwise,
        (a, b): (&Side<'_>, &Side<'_>),
        inputs: Option<Inputs<'_>>,
    ) -> Result<(Self, Option<Array>)> {
        if a.shape != b.shape {
            return Err(Error::Shape(format!(
                "one matrix is {} × {}, but the other is {} × {}",
                a.shape.0, a.shape.1, b.shape.0, b.shape.1
            )));
        }
        let (pair, values) = (a.with(b), inputs.map(|inputs| (inputs[0].1.dtype(), a.block.area())));
        let (matches, offsets, (indices, mut into)) = match &cx.0 {
            Backend::Cpu(cpu) => {
                let mut counts = spargo_core::zeroed(a.rows.rows + 1)?;
                spargo_cpu::elementwise::count(cpu, how, pair.try_map(|array| array.0.on_host())?, &mut counts)?;
                let mut offsets = Array::from(counts);
                let arrays = allocate(cx, pair, total(cx, &mut offsets)?, values)?;
                (Place::Host(()), Held::Owned(offsets).shifted(cx, pair.a.offsets.dtype(), 0)?.into_owned(cx)?, arrays)
            }
            Backend::Gpu(stream, _) => {
                let (gpu, there) = (stream.gpu(), pair.try_map(|array| array.0.on_gpu(stream.gpu()))?);
                // SAFETY: sides are valid, sorted and unified, and these have one shape.
                let matches = unsafe { Matches::new(stream, how, there) }?;
                let (arrays, offsets) =
                    (allocate(cx, pair, matches.entries(there), values)?, matches.offsets(stream, there)?);
                (Place::Gpu(gpu, matches), Array(Place::Gpu(gpu, offsets)), arrays)
            }
        };
        let mut rows = Pattern::new(a.rows.rows, a.rows.cols, offsets, indices);
        fill(
            cx,
            (how, &matches),
            (a, b),
            (rows.offsets.view(), Some(rows.indices.view_mut())),
            inputs.zip(into.as_mut().map(Array::view_mut)),
        )?;
        Ok((Self { outcome: Outcome { rows, block: a.block, shape: a.shape }, how, matches }, into))
    }

    /// Finds the values for the sides that it was made from. All are of one accumulating type, and of the right lengths.
    pub fn run(
        &self,
        cx: &Context,
        sides: (&Side<'_>, &Side<'_>),
        inputs: Inputs<'_>,
        mut into: ViewMut<'_>,
    ) -> Result<()> {
        fill(
            cx,
            (self.how, &self.matches),
            sides,
            (self.outcome.rows.offsets.view(), None),
            Some((inputs, into.reborrow())),
        )
    }
}

fn fill<'a>(
    cx: &Context,
    (how, matches): (Elementwise, &Place<(), Matches>),
    (a, b): (&Side<'_>, &Side<'_>),
    (offsets, indices): (View<'_>, Option<ViewMut<'_>>),
    values: Option<(Inputs<'a>, ViewMut<'a>)>,
) -> Result<()> {
    let (pair, blocks) = (a.with(b), a.blocks(b));
    let values = values.map(|([(alpha, a), (beta, b)], c)| Values { alpha, beta, blocks, a, b, c });
    match &cx.0 {
        Backend::Cpu(cpu) => {
            let values = values
                .map(|values| values.try_map(|array| array.0.on_host(), |array| array.0.on_host()))
                .transpose()?;
            let c = (offsets.0.on_host()?, indices.map(|array| array.0.on_host()).transpose()?);
            spargo_cpu::elementwise::fill(cpu, how, pair.try_map(|array| array.0.on_host())?, c, values)
        }
        Backend::Gpu(stream, _) => {
            let gpu = stream.gpu();
            let values = values
                .map(|values| values.try_map(|array| array.0.on_gpu(gpu), |array| array.0.on_gpu(gpu)))
                .transpose()?;
            let (offsets, indices) = (offsets.0.on_gpu(gpu)?, indices.map(|array| array.0.on_gpu(gpu)).transpose()?);
            let c = indices.map(|indices| a.rows.with(offsets, indices));
            // SAFETY: the matches are those of this pair, the outputs are borrowed mutably, and the lengths were counted.
            unsafe { matches.as_ref().on_gpu(gpu)?.fill(stream, pair.try_map(|array| array.0.on_gpu(gpu))?, c, values) }
        }
    }
}
