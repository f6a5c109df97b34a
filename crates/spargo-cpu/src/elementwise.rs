//! Sums and elementwise products of two sparse matrices, by merging each pair of rows.

use std::ops::Range;

use spargo_core::{
    Dtype, HostSlice, HostSliceMut, Index, Number, Result, Storage,
    spgemm::{Elementwise, Pair},
};

use crate::{
    Cpu,
    csr::{Rows, runs, span, take, with_index_types},
    lanes::{Sum, with_sum},
    spgemm::HostValues,
};

/// About the entries of the larger matrix in one run of rows.
const RUN: usize = 1 << 14;

fn runs_of(Pair { a, b }: &Pair<HostSlice<'_>>) -> Vec<Range<usize>> {
    runs(if a.indices.len() > b.indices.len() { a } else { b }, RUN)
}

/// The entries of these rows in both matrices, if they have the same columns. Sums on one pattern are common.
fn alike<O: Index, I: Index>(a: Rows<'_, O, I>, b: Rows<'_, O, I>, rows: &Range<usize>) -> Option<Range<usize>> {
    let (bounds, entries) = (rows.start..rows.end + 1, span(a.offsets, rows.clone()));
    (a.offsets[bounds.clone()] == b.offsets[bounds] && a.indices[entries.clone()] == b.indices[entries.clone()])
        .then_some(entries)
}

/// The columns that both rows have.
fn shared<I: Index>(left: &[I], right: &[I]) -> usize {
    if left == right {
        return left.len();
    }
    let (mut i, mut j, mut count) = (0, 0, 0);
    while let (Some(one), Some(other)) = (left.get(i), right.get(j)) {
        (i, j, count) =
            (i + usize::from(one <= other), j + usize::from(other <= one), count + usize::from(one == other));
    }
    count
}

/// Sets the first elements of `counts` to the entries in each row of the result.
pub fn count(cpu: &Cpu, how: Elementwise, pair: Pair<HostSlice<'_>>, mut counts: &mut [i64]) -> Result<()> {
    with_index_types!(pair.a, O, I => {
        let (a, b) = (Rows::<O, I>::new(pair.a)?, Rows::<O, I>::new(pair.b)?);
        cpu.team.each(runs_of(&pair).into_iter().map(|rows| (take(&mut counts, rows.len()), rows)).collect(), |(counts, rows)| {
            if alike(a, b, &rows).is_some() {
                return counts.iter_mut().zip(rows).for_each(|(count, row)| *count = a.entries(row).len() as i64);
            }
            for (count, (left, right)) in counts.iter_mut().zip(rows.map(|row| (a.columns(row), b.columns(row)))) {
                let both = shared(left, right);
                *count = if how == Elementwise::Sum { left.len() + right.len() - both } else { both } as i64;
            }
        });
    });
    Ok(())
}

/// Writes the result's columns, its values or both. Its rows were counted into `offsets`.
pub fn fill(
    cpu: &Cpu,
    how: Elementwise,
    pair: Pair<HostSlice<'_>>,
    (offsets, indices): (HostSlice<'_>, Option<HostSliceMut<'_>>),
    values: Option<HostValues<'_>>,
) -> Result<()> {
    let dtype = values.as_ref().map_or(Dtype::F64, |values| values.c.dtype());
    with_index_types!(pair.a, O, I => with_sum!(dtype, T => {
        fill_in::<O, I, T>(cpu, how, pair, (offsets.typed()?, indices.map(HostSliceMut::typed).transpose()?.unwrap_or_default()), values)
    }))
}

/// Calls `put` with each column of the result, and its entry in each row. One that a row lacks is past every array.
#[inline(always)]
fn merge<O: Index, I: Index>(
    how: Elementwise,
    a: Rows<'_, O, I>,
    b: Rows<'_, O, I>,
    row: usize,
    mut put: impl FnMut(I, usize, usize),
) {
    let (mut left, mut right) = (a.entries(row), b.entries(row));
    if a.columns(row) == b.columns(row) {
        return left.zip(right).for_each(|(one, other)| put(a.indices[one], one, other));
    }
    while !left.is_empty() && !right.is_empty() {
        let (one, other) = (a.indices[left.start], b.indices[right.start]);
        if how == Elementwise::Sum || one == other {
            put(
                one.min(other),
                if one <= other { left.start } else { usize::MAX },
                if other <= one { right.start } else { usize::MAX },
            );
        }
        (left.start, right.start) = (left.start + usize::from(one <= other), right.start + usize::from(other <= one));
    }
    if how == Elementwise::Sum {
        left.for_each(|one| put(a.indices[one], one, usize::MAX));
        right.for_each(|other| put(b.indices[other], usize::MAX, other));
    }
}

fn fill_in<O: Index, I: Index, T: Sum>(
    cpu: &Cpu,
    how: Elementwise,
    pair: Pair<HostSlice<'_>>,
    (offsets, mut indices): (&[O], &mut [I]),
    values: Option<HostValues<'_>>,
) -> Result<()> {
    let (a, b, mut into) = (Rows::<O, I>::new(pair.a)?, Rows::<O, I>::new(pair.b)?, &mut [][..]);
    let terms =
        values.map(|values| values.try_map(HostSlice::typed::<T>, |c| c.typed().map(|c| into = c))).transpose()?;
    let (area, factor) = (terms.map_or(0, |terms| terms.blocks.a.area()), |number| {
        (number != Number::Int(1)).then(|| T::from_number(number))
    });
    let (alpha, left, beta, right) = terms.map_or((None, &[][..], None, &[][..]), |terms| {
        (
            factor(terms.alpha),
            terms.a,
            factor(terms.beta),
            if terms.beta == Number::Int(0) && how == Elementwise::Sum { &[][..] } else { terms.b },
        )
    });
    let scaled = |factor: Option<T>, value: T| factor.map_or(value, |factor| factor.times(value));
    let element = |one: usize, other: usize| match how {
        Elementwise::Sum => left
            .get(one)
            .map_or(T::ZERO, |value| scaled(alpha, *value))
            .plus(right.get(other).map_or(T::ZERO, |value| scaled(beta, *value))),
        Elementwise::Product => scaled(alpha, left[one].times(right[other])),
    };
    let task = |rows: Range<usize>| {
        let len = span(offsets, rows.clone()).len();
        (rows, take(&mut indices, len), take(&mut into, len * area))
    };
    cpu.team.each(runs_of(&pair).into_iter().map(task).collect(), |(rows, indices, into)| {
        if let Some(entries) = alike(a, b, &rows).filter(|entries| right.len() >= entries.end * area) {
            let pairs = left[entries.start * area..].iter().zip(&right[entries.start * area..]);
            indices.copy_from_slice(&a.indices[entries][..indices.len()]);
            return match how {
                Elementwise::Sum => into
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(to, (&one, &other))| *to = scaled(alpha, one).plus(scaled(beta, other))),
                Elementwise::Product => {
                    into.iter_mut().zip(pairs).for_each(|(to, (&one, &other))| *to = scaled(alpha, one.times(other)))
                }
            };
        }
        let (mut indices, mut into) = (indices.iter_mut(), into.iter_mut());
        for row in rows {
            merge(how, a, b, row, |col, one, other| {
                indices.next().into_iter().for_each(|index| *index = col);
                if area == 1 {
                    return into.next().into_iter().for_each(|to| *to = element(one, other));
                }
                let at = |entry: usize, within| entry.saturating_mul(area).saturating_add(within);
                (0..area).zip(&mut into).for_each(|(within, to)| *to = element(at(one, within), at(other, within)));
            });
        }
    });
    Ok(())
}
