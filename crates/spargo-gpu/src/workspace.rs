//! The device memory that runs on one stream take turns to use.

use spargo_core::{Dtype, Result, Storage};

use crate::{Buffer, Span, Stream};

/// Scratch arrays start on a cache line.
const ALIGN: usize = 128;

/// How much workspace a run needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WorkspaceSize {
    tallies: usize,
    scratch: usize,
}

impl WorkspaceSize {
    /// `tallies` counters, and a scratch array of each type and length.
    pub(crate) fn new(tallies: usize, arrays: &[(Dtype, usize)]) -> Self {
        Self { tallies, scratch: arrays.iter().map(|(dtype, len)| (dtype.size() * len).next_multiple_of(ALIGN)).sum() }
    }

    /// The total in bytes.
    pub fn bytes(self) -> usize {
        self.tallies * Dtype::I32.size() + self.scratch
    }
}

/// Counters and scratch memory for one run at a time.
#[derive(Default)]
pub struct Workspace {
    /// Counters that every run finds at zero and leaves at zero, which spares it a launch to clear them.
    tallies: Vec<Buffer>,
    /// The last of each list is in use. A captured graph may still refer to the earlier ones.
    scratch: Vec<Buffer>,
}

impl Workspace {
    /// Grows to at least `size`. Nothing is allocated if it is already that large.
    pub fn reserve(&mut self, stream: &Stream, size: WorkspaceSize) -> Result<()> {
        for (buffers, dtype, len) in
            [(&mut self.tallies, Dtype::I32, size.tallies), (&mut self.scratch, Dtype::I8, size.scratch)]
        {
            let held = buffers.last().map_or(0, Storage::len);
            if held < len {
                // Doubling bounds what the outgrown buffers hold by the size of the last.
                buffers.push(stream.outside_capture(|stream| stream.zeroed(dtype, len.max(2 * held)))?);
            }
        }
        Ok(())
    }

    /// Zeroed counters, and a scratch array of each type and length.
    pub(crate) fn carve<const N: usize>(
        &mut self,
        stream: &Stream,
        tallies: usize,
        arrays: [(Dtype, usize); N],
    ) -> Result<(Span<'_>, [Span<'_>; N])> {
        self.reserve(stream, WorkspaceSize::new(tallies, &arrays))?;
        let mut rest = Span::or_unused(self.scratch.last());
        let arrays = arrays.map(|(dtype, len)| {
            let array = rest.retyped(dtype).slice(0..len);
            rest = rest.slice(array.size().next_multiple_of(ALIGN).min(rest.len())..rest.len());
            array
        });
        Ok((Span::or_unused(self.tallies.last()), arrays))
    }
}
