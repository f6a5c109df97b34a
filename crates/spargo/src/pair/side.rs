//! One operand as sorted rows of blocks in base zero, which is the caller's own arrays wherever they are that already.

use spargo_core::{
    Block, Combination, Dtype, Format, Op, Pattern, Result, Sortedness, Storage, Structure, Symmetry, spgemm::Blocks,
};

use super::Pair;
use crate::{
    Array, Context, MatrixRef, PatternRef, Target, Transfer, View, ViewMut,
    borrowed::leading_values,
    convert::{Held, Source},
    spmv::Operands,
};

pub(crate) struct Side<'a> {
    pub rows: Pattern<Held<'a>>,
    pub block: Block,
    pub shape: (usize, usize),
    /// What puts the caller's values in its order, unless they are in it.
    transfer: Option<Transfer>,
}

/// The blocks of `op(A)`, which are single elements in most formats.
pub(crate) fn block_of(op: Op, structure: &Structure<View<'_>>) -> Block {
    match structure.layout.format() {
        Format::Bsr(block) | Format::Bsc(block) if block.area() > 1 => {
            if op.transposes() {
                block.transposed()
            } else {
                block
            }
        }
        _ => Block::SCALAR,
    }
}

fn target(op: Op, block: Block) -> Target {
    Target {
        op,
        base: Some(spargo_core::Base::Zero),
        ..if block.area() == 1 { Format::Csr } else { Format::Bsr(block) }.into()
    }
}

/// Gives all the widest of their index types.
pub(crate) fn unify(cx: &Context, sides: &mut [&mut Side<'_>]) -> Result<()> {
    let widest = |of: fn(&Side<'_>) -> Dtype| sides.iter().map(|side| of(side)).fold(Dtype::I32, Dtype::common);
    let (offsets, indices) = (widest(|side| side.rows.offsets.dtype()), widest(|side| side.rows.indices.dtype()));
    for Pattern { offsets: own, indices: columns, .. } in sides.iter_mut().map(|side| &mut side.rows) {
        for (array, dtype) in [(own, offsets.common(indices)), (columns, indices)]
            .into_iter()
            .filter(|(array, dtype)| array.dtype() != *dtype)
        {
            *array = cx.cast(array.view(), dtype)?.into();
        }
    }
    Ok(())
}

impl<'a> Side<'a> {
    pub fn ready(rows: Pattern<Held<'a>>, block: Block, shape: (usize, usize)) -> Self {
        Self { rows, block, shape, transfer: None }
    }

    fn borrowed(
        cx: &Context,
        op: Op,
        PatternRef { structure, sortedness }: PatternRef<'a>,
        block: Block,
    ) -> Result<Option<Self>> {
        let is_ready = (op, sortedness, structure.symmetry, structure.layout.format())
            == (Op::None, Sortedness::Canonical, Symmetry::General, target(op, block).format);
        let Some((pattern, ..)) = structure.compressed().filter(|_| is_ready) else { return Ok(None) };
        let [offsets, indices] = [(pattern.offsets, pattern.offset_base()), (pattern.indices, pattern.base as usize)]
            .map(|(array, first)| Held::Borrowed(array).shifted(cx, array.dtype(), -(first as i64)));
        Ok(Some(Self::ready(Pattern::new(pattern.rows, pattern.cols, offsets?, indices?), block, structure.shape())))
    }

    fn owned(structure: Structure<Array>, block: Block) -> Self {
        let (shape, mut arrays) = (structure.shape(), Vec::new());
        structure.layout.map(|_, array| arrays.push(Held::Owned(array)));
        let [offsets, indices] = arrays.try_into().ok().expect("compressed rows have two arrays");
        Self::ready(
            Pattern::new(shape.0.div_ceil(block.height), shape.1.div_ceil(block.width), offsets, indices),
            block,
            shape,
        )
    }

    /// `op(A)` and its values as `sum`.
    pub fn with_values(
        cx: &Context,
        (op, a): (Op, MatrixRef<'a>),
        block: Block,
        sum: Dtype,
    ) -> Result<(Self, Held<'a>)> {
        let (a, op) = (a.validated(cx)?, Op::new(op.transposes(), op.conjugates() && a.dtype().is_complex()));
        if let Some(side) = Self::borrowed(cx, op, a.pattern, block)? {
            return Ok((
                side,
                if a.dtype() == sum { Held::Borrowed(a.values) } else { cx.cast(a.values, sum)?.into() },
            ));
        }
        let parts = a.convert(cx, Target { dtype: Some(sum), ..target(op, block) })?.into_parts();
        Ok((Self::owned(parts.structure, block), parts.values.into()))
    }

    /// The pattern of `op(A)`, for any values.
    pub fn new(cx: &Context, (op, pattern): (Op, PatternRef<'a>), block: Block) -> Result<Self> {
        pattern.structure.layout.try_map(|_, array| cx.check_place(array))?;
        if let Some(side) = Self::borrowed(cx, op, pattern, block)? {
            return Ok(side);
        }
        let (structure, _, transfer) =
            target(op, block).outline(cx, Source { pattern, values: None, nonzero: None })?;
        Ok(Self { transfer: Some(transfer), ..Self::owned(structure, block) })
    }

    pub fn into_owned(self, cx: &Context) -> Result<Side<'static>> {
        let Self { rows, block, shape, transfer } = self;
        let rows = Pattern::new(
            rows.rows,
            rows.cols,
            rows.offsets.into_owned(cx)?.into(),
            rows.indices.into_owned(cx)?.into(),
        );
        Ok(Side { rows, block, shape, transfer })
    }

    /// Where each of its values lies among the caller's, unless they are in its order.
    pub fn permutation(&self, cx: &Context) -> Result<Option<Array>> {
        self.transfer.as_ref().map(|transfer| transfer.permutation(cx)).transpose()
    }

    pub fn len(&self) -> usize {
        self.rows.indices.len() * self.block.area()
    }

    pub fn with<'s>(&'s self, right: &'s Side<'_>) -> Pair<'s> {
        Pair { a: self.rows.map(Held::view), b: right.rows.map(Held::view) }
    }

    pub fn blocks(&self, right: &Side<'_>) -> Blocks {
        Blocks { a: self.block, b: right.block, inner: self.shape.1 }
    }

    /// Calls `work` with the caller's `values` in its order and as `sum`.
    pub fn stage(
        &self,
        cx: &mut Context,
        values: View<'_>,
        sum: Dtype,
        work: impl FnOnce(&mut Context, View<'_>) -> Result<()>,
    ) -> Result<()> {
        let values = leading_values(values, self.transfer.as_ref().map_or(self.len(), Transfer::taken))?;
        let (widened, moved) =
            (if values.dtype() == sum { 0 } else { values.len() }, self.transfer.as_ref().map_or(0, Transfer::count));
        cx.with_scratch([(sum, widened), (sum, moved)], |cx, [mut widened, mut moved]| {
            if values.dtype() != sum {
                cx.combine(Combination::plain(values.len(), sum), Operands::new(values, widened.reborrow()))?;
            }
            let values = if values.dtype() == sum { values } else { widened.view() };
            let Some(transfer) = &self.transfer else { return work(cx, values) };
            transfer.apply(cx, values, moved.reborrow())?;
            work(cx, moved.view())
        })
    }
}

/// Has `work` write sums, and rounds them to `into` if that has a narrower type.
pub(crate) fn staged(
    cx: &mut Context,
    into: ViewMut<'_>,
    work: impl FnOnce(&mut Context, ViewMut<'_>) -> Result<()>,
) -> Result<()> {
    let (sum, len) = (into.dtype().accumulator(), into.len());
    if sum == into.dtype() {
        return work(cx, into);
    }
    cx.with_scratch([(sum, len)], |cx, [mut sums]| {
        work(cx, sums.reborrow())?;
        cx.combine(Combination::plain(len, sum), Operands::new(sums.view(), into))
    })
}
