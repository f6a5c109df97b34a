//! Chosen rows and columns of CSR. Threads count runs of the rows, and then copy them.

use std::ops::Range;

use spargo_core::{Csr, Dtype, HostSlice, HostVec, Index, Result, Storage, with_type, zeroed};

use crate::{Cpu, arrange::with_size, csr::take, scan};

/// About the entries of one task.
const RUN: usize = 1 << 15;

/// Some rows or columns, each of which exists.
#[derive(Clone, Copy)]
pub enum Pick<'a> {
    /// `len` of them, from `first` on and `step` apart.
    #[allow(missing_docs, reason = "the variant describes its fields")]
    Stepped { first: i64, step: i64, len: usize },
    /// These, from zero.
    Listed(HostSlice<'a>),
}

impl Pick<'_> {
    fn len(self) -> usize {
        match self {
            Self::Stepped { len, .. } => len,
            Self::Listed(list) => list.len(),
        }
    }

    #[inline(always)]
    fn at(self, number: usize) -> usize {
        match self {
            Self::Stepped { first, step, .. } => (first + number as i64 * step) as usize,
            Self::Listed(list) => list.position(number),
        }
    }
}

/// Where each stored index goes.
enum Places<I> {
    All,
    Adjacent(Range<usize>),
    /// The offsets of each index's places, and those.
    Listed(Vec<I>, Vec<I>),
}

impl<I: Index> Places<I> {
    fn new(pick: Pick<'_>, cols: usize, base: usize) -> Result<Self> {
        if let Pick::Stepped { first, step: 1, len } = pick {
            let first = first as usize + base;
            return Ok(if (len, base) == (cols, 0) { Self::All } else { Self::Adjacent(first..first + len) });
        }
        // Each offset starts one place on, and placing moves it to where it belongs.
        let (mut offsets, mut places) = (zeroed::<I>(cols + base + 1)?, zeroed::<I>(pick.len())?);
        let bump = |offsets: &mut [I], number| {
            let offset = &mut offsets[pick.at(number) + base + 1];
            std::mem::replace(offset, I::at(offset.position() + 1)).position()
        };
        for number in 0..pick.len() {
            bump(&mut offsets, number);
        }
        scan((&mut offsets[1..]).into())?;
        (0..pick.len()).for_each(|number| places[bump(&mut offsets, number)] = I::at(number));
        Ok(Self::Listed(offsets, places))
    }

    #[inline(always)]
    fn count(&self, indices: &[I]) -> usize {
        match self {
            Self::All => indices.len(),
            Self::Adjacent(range) => indices.iter().filter(|index| range.contains(&index.position())).count(),
            Self::Listed(offsets, _) => indices
                .iter()
                .map(|index| offsets[index.position() + 1].position() - offsets[index.position()].position())
                .sum(),
        }
    }

    /// Writes one row, for which there must be just the room.
    #[inline(always)]
    fn copy<V: Copy>(&self, from: (&[I], &[V]), (indices, values): (&mut [I], &mut [V])) {
        if let Self::All = self {
            indices.copy_from_slice(from.0);
            return values.copy_from_slice(from.1);
        }
        let mut into = indices.iter_mut().zip(values);
        let mut put = |place, value| into.next().into_iter().for_each(|to| (*to.0, *to.1) = (place, value));
        let entries = from.0.iter().map(|index| index.position()).zip(from.1.iter().copied());
        match self {
            Self::All => {}
            Self::Adjacent(range) => entries
                .filter(|entry| range.contains(&entry.0))
                .for_each(|(index, value)| put(I::at(index - range.start), value)),
            Self::Listed(offsets, places) => entries.for_each(|(index, value)| {
                places[offsets[index].position()..offsets[index + 1].position()]
                    .iter()
                    .for_each(|&place| put(place, value));
            }),
        }
    }
}

/// Each of these rows at each of these columns, in base zero and in the order of the entries.
///
/// There is none if the columns need a table that would outweigh the work, or wider indices.
pub fn select(cpu: &Cpu, a: Csr<HostSlice<'_>>, rows: Pick<'_>, cols: Pick<'_>) -> Result<Option<Csr<HostVec>>> {
    let (index, pitch) = (a.pattern.indices.dtype(), a.values.len() / a.pattern.rows.max(1) + 2);
    let is_affordable = matches!(cols, Pick::Stepped { step: 1, .. })
        || a.pattern.cols / 4 <= rows.len().saturating_mul(pitch).saturating_add(cols.len());
    if !is_affordable || !Dtype::index_for(cols.len()).fits(index) {
        return Ok(None);
    }
    let runs =
        (0..rows.len()).step_by(RUN.div_ceil(pitch)).map(|first| first..rows.len().min(first + RUN.div_ceil(pitch)));
    with_type!(index, I in [i32, i64] => with_size!(a.values.dtype(), N => {
        select_in::<I, N>(cpu, a, (rows, runs.collect()), cols).map(Some)
    }))
}

fn select_in<I: Index, const N: usize>(
    cpu: &Cpu,
    Csr { pattern, values }: Csr<HostSlice<'_>>,
    (rows, runs): (Pick<'_>, Vec<Range<usize>>),
    cols: Pick<'_>,
) -> Result<Csr<HostVec>> {
    let (places, indices, from) = (
        Places::<I>::new(cols, pattern.cols, pattern.base as usize)?,
        pattern.indices.typed::<I>()?,
        values.bytes().as_chunks::<N>().0,
    );
    let (entries, mut offsets) = (
        |number| pattern.start(rows.at(number))..pattern.start(rows.at(number) + 1),
        zeroed::<i64>(rows.len().saturating_add(1))?,
    );
    let mut rest = &mut offsets[..];
    cpu.team.each(runs.iter().map(|run| (take(&mut rest, run.len()), run.clone())).collect(), |(counts, run)| {
        counts.iter_mut().zip(run).for_each(|(count, number)| *count = places.count(&indices[entries(number)]) as i64);
    });
    scan(offsets.as_mut_slice().into())?;
    let (len, total) =
        (|run: Range<usize>| (offsets[run.end] - offsets[run.start]) as usize, offsets[rows.len()] as usize);
    let (mut kept, mut into) = (zeroed::<I>(total)?, HostVec::zeroed(values.dtype(), total)?);
    let mut rest = (&mut kept[..], into.view_mut().into_bytes().as_chunks_mut::<N>().0);
    let tasks =
        runs.into_iter().map(|run| (take(&mut rest.0, len(run.clone())), take(&mut rest.1, len(run.clone())), run));
    cpu.team.each(tasks.collect(), |(mut kept, mut into, run)| {
        for (entries, len) in run.map(|number| (entries(number), len(number..number + 1))).filter(|row| row.1 > 0) {
            places.copy((&indices[entries.clone()], &from[entries]), (take(&mut kept, len), take(&mut into, len)));
        }
    });
    Ok(Csr::new(rows.len(), cols.len(), offsets, kept, into))
}
