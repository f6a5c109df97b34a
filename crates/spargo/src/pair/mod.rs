//! What operations on two sparse matrices share: their operands as sorted rows, and the room for their result.

mod merge;
mod multiply;
mod side;

pub(crate) use merge::Merge;
pub(crate) use multiply::Multiply;
pub(crate) use side::{Side, block_of, staged, unify};
use spargo_core::{
    Base, Block, Dtype, Error, Layout, Number, Pattern, Result, Sortedness, Storage, Structure, spgemm, spmv,
};

use crate::{Array, Context, Matrix, PatternRef, Target, View, ViewMut, convert::Held, overlap};

pub(crate) type Pair<'a> = spgemm::Pair<View<'a>>;
pub(crate) type Values<'a> = spgemm::Values<View<'a>, ViewMut<'a>>;

/// The pattern of a result, whose entries stand for blocks.
pub(crate) struct Outcome {
    pub rows: Pattern<Array>,
    pub block: Block,
    pub shape: (usize, usize),
}

fn layout<S>(block: Block, Pattern { offsets, indices, .. }: Pattern<S>) -> Layout<S> {
    if block.area() == 1 { Layout::Csr { offsets, indices } } else { Layout::Bsr { block, offsets, indices } }
}

impl Outcome {
    pub fn pattern(&self) -> PatternRef<'_> {
        PatternRef {
            structure: Structure::new(self.shape, layout(self.block, self.rows.map(Array::view))),
            sortedness: Sortedness::Canonical,
        }
    }

    /// As an operand of a further step.
    pub fn side(&self) -> Side<'_> {
        Side::ready(self.rows.map(|array| Held::Borrowed(array.view())), self.block, self.shape)
    }

    /// The matrix with these values, as `dtype` and in `base`.
    pub fn into_matrix(self, cx: &Context, values: Array, dtype: Dtype, base: Base) -> Result<Matrix> {
        let values = if values.dtype() == dtype { values } else { cx.cast(&values, dtype)? };
        let Pattern { rows, cols, offsets, indices, .. } = self.rows;
        let index_types = Some((offsets.dtype(), indices.dtype()));
        let layout = layout(self.block, Pattern::new(rows, cols, Held::Owned(offsets), Held::Owned(indices)));
        let target = Target { base: Some(base), index_types, ..layout.format().into() };
        let like = Structure::new((0, 0), Layout::Dense { first: 0, strides: (0, 0) });
        Ok(Matrix::trusted(target.encode(cx, self.shape, (layout, values.into()), &like)?, Sortedness::Canonical))
    }
}

/// The indices of a result with `entries` entries like those of `pair`, and its values if it has a type and an area.
fn allocate(
    cx: &Context,
    pair: Pair<'_>,
    entries: usize,
    values: Option<(Dtype, usize)>,
) -> Result<(Array, Option<Array>)> {
    if !Dtype::index_for(entries).fits(pair.a.offsets.dtype()) {
        return Err(Error::IndexOverflow { what: "entries", count: entries, array: "offsets" });
    }
    let (index, (dtype, area)) = (pair.a.indices.dtype(), values.unwrap_or((Dtype::I8, 0)));
    let bytes = entries as u128 * (index.size() as u128 + dtype.size() as u128 * area as u128);
    let arrays = || {
        // A system may grant each of two arrays that it cannot back together.
        if cx.stream().is_none() && Vec::<u8>::new().try_reserve_exact(bytes.try_into().unwrap_or(usize::MAX)).is_err()
        {
            return Err(Error::OutOfMemory { bytes });
        }
        Ok((
            cx.allocate(index, entries)?,
            values.map(|_| cx.allocate(dtype, entries.saturating_mul(area))).transpose()?,
        ))
    };
    arrays().map_err(|error| match error {
        Error::OutOfMemory { .. } => Error::ResultTooLarge { entries: entries as u128 * area.max(1) as u128, bytes },
        other => other,
    })
}

/// Turns the count of each row, and one more element, into offsets. Returns their total, and waits for that.
fn total(cx: &Context, counts: &mut Array) -> Result<usize> {
    cx.scan(counts)?;
    cx.element(counts.view(), counts.len() - 1).map(|total| total as usize)
}

/// The type of a new result from values of these types, which must suit α and β.
pub(crate) fn result_type(inputs: &[Dtype], alpha: Number, beta: Number) -> Result<Dtype> {
    let widest =
        inputs.iter().fold(inputs[0], |widest, &dtype| if dtype == widest { dtype } else { widest.common(dtype) });
    let dtype = if widest == Dtype::I8 { Dtype::I32 } else { widest };
    spmv::check_types(("the result", dtype), &[], alpha, beta).map(|()| dtype)
}

/// Checks the values that a plan gets, and the room for its own.
pub(crate) fn check_run(
    cx: &Context,
    inputs: &[(&str, View<'_>)],
    (alpha, beta): (Number, Number),
    into: &ViewMut<'_>,
    len: usize,
) -> Result<()> {
    if into.len() != len {
        return Err(Error::Shape(format!("the result has {len} values, but there is room for {}", into.len())));
    }
    cx.check_place(into.view())?;
    inputs.iter().try_for_each(|&(name, values)| {
        cx.check_place(values)?;
        overlap::check("the result", overlap::whole(into.view()), &[overlap::whole(values)])?;
        spmv::check_types(("the result", into.dtype()), &[(name, values.dtype())], alpha, beta)
    })
}
