//! A product straight from triplets.

use std::ops::RangeInclusive;

use spargo_core::{
    Csr, Dtype, HostSlice, HostVec, Op, Pattern, Result, Storage, Strided,
    bands::{ALL_DIAGONALS, Triplets},
    formula::Formula,
};

use super::{Operands, one_shot, scatter::accumulate};
use crate::{
    Cpu,
    dense::adjacent,
    evaluate,
    lanes::{Sum, with_sum},
};

/// The entries from which compressing the rows pays for itself, by letting threads and SIMD in.
const WORTH_COMPRESSING: usize = 1 << 16;

/// `y = α·op(A)·x + β·y`, with the entries on these diagonals of `A`. Those outside the shape are skipped.
pub fn triplets(
    cpu: &Cpu,
    op: Op,
    a: Triplets<HostSlice<'_>>,
    values: HostSlice<'_>,
    diagonals: RangeInclusive<i64>,
    operands: Operands<'_>,
) -> Result<()> {
    if let Triplets { shape, base, rows: Some(rows), cols: Some(cols), is_grouped: true } = a
        && rows.stride == 1
        && diagonals == ALL_DIAGONALS
        && rows.len >= WORTH_COMPRESSING.max(shape.0)
    {
        let mut offsets = HostVec::zeroed(
            if rows.data.dtype() == Dtype::I64 { Dtype::I64 } else { Dtype::index_for(rows.len + 1) },
            shape.0 + 1,
        )?;
        evaluate(
            cpu,
            Formula::record(shape.0 + 1, |f, row| {
                f.output(offsets.view_mut()).store(row, f.input(rows.data).rank(row + base) + base);
            }),
        );
        let pattern = Pattern { base, ..Pattern::new(shape.0, shape.1, offsets.view(), cols.data) };
        return one_shot(cpu, op, Csr { pattern, values }, operands);
    }
    let index = |side: Option<Strided<HostSlice<'_>>>, entry| {
        side.map_or(0, |side| side.data.position(side.position(entry)).wrapping_sub(a.base as usize))
    };
    with_sum!(operands.y.data.dtype(), T => {
        let values = adjacent::<T>(Strided::whole(values))?;
        accumulate::<T>(operands, &|alpha, x, y, prepare| {
            prepare(y);
            for (entry, &value) in values[..a.count()].iter().enumerate() {
                let (row, col) = (index(a.rows, entry), index(a.cols, entry));
                let (output, input) = op.shape(row, col);
                if let (Some(sum), Some(&input)) = (y.get_mut(output), x.get(input)) && diagonals.contains(&(col as i64 - row as i64)) {
                    let value = if op.conjugates() { value.conjugate() } else { value };
                    *sum = sum.plus(value.times(alpha.map_or(input, |alpha| alpha.times(input))));
                }
            }
            Ok(())
        })
    })
}
