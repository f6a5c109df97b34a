//! A matrix in cuSPARSE's sliced ELL format, so that its fastest product can be timed too.

use anyhow::{Result, ensure};
use spargo::{Csr, HostSlice, HostVec, Storage};

/// Past this many stored values for each entry, padding has long cost more than the format gains.
const MAX_PADDING: usize = 8;

pub struct SlicedEll {
    pub offsets: Vec<i32>,
    /// Column by column within each slice, with −1 for padding.
    pub indices: Vec<i32>,
    pub values: HostVec,
}

impl SlicedEll {
    /// `a` must be in base zero.
    pub fn new(Csr { pattern, values }: Csr<HostSlice<'_>>, height: usize) -> Result<Self> {
        let (starts, columns) = (pattern.offsets.typed::<i32>()?, pattern.indices.typed::<i32>()?);
        let rows: Vec<_> = starts.windows(2).map(|pair| pair[0] as usize..pair[1] as usize).collect();
        let mut offsets = vec![0];
        for slice in rows.chunks(height) {
            let stored =
                offsets[offsets.len() - 1] as usize + height * slice.iter().map(|row| row.len()).max().unwrap_or(0);
            ensure!(stored <= MAX_PADDING * columns.len(), "the padding would be over {MAX_PADDING} times the entries");
            offsets.push(i32::try_from(stored)?);
        }

        let (stored, size) = (offsets[offsets.len() - 1] as usize, values.dtype().size());
        let (mut indices, mut padded) = (vec![-1; stored], HostVec::zeroed(values.dtype(), stored)?);
        let bytes = padded.view_mut().into_bytes();
        for (row, entries) in rows.into_iter().enumerate() {
            for (step, entry) in entries.enumerate() {
                let place = offsets[row / height] as usize + step * height + row % height;
                indices[place] = columns[entry];
                bytes[place * size..][..size].copy_from_slice(&values.bytes()[entry * size..][..size]);
            }
        }
        Ok(Self { offsets, indices, values: padded })
    }
}
