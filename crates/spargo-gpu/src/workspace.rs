//! The device memory that runs on one stream take turns to use.

use spargo_core::{Dtype, Result, Storage};

use crate::{Buffer, Span, Stream};

/// Scratch arrays start on a cache line.
const ALIGN: usize = 128;

/// How deep one use of the workspace may lie inside others.
const LEVELS: usize = 3;

/// How much workspace a run needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WorkspaceSize {
    /// The counters and the scratch bytes of each level, from the outermost.
    levels: [(usize, usize); LEVELS],
}

impl WorkspaceSize {
    /// `tallies` counters, and a scratch array of each type and length.
    pub(crate) fn new(tallies: usize, arrays: &[(Dtype, usize)]) -> Self {
        let bytes = |(dtype, len): &(Dtype, usize)| {
            dtype.size().saturating_mul(*len).min(usize::MAX >> 8).next_multiple_of(ALIGN)
        };
        Self { levels: [(tallies, arrays.iter().map(bytes).sum()), (0, 0), (0, 0)] }
    }

    /// This much, while [`Workspace::carve_outer`] lends `arrays`.
    pub fn inside(self, arrays: &[(Dtype, usize)]) -> Self {
        Self { levels: [Self::new(0, arrays).levels[0], self.levels[0], self.levels[1]] }
    }

    /// Enough for either.
    pub fn max(self, other: Self) -> Self {
        let level = |level: usize| {
            (self.levels[level].0.max(other.levels[level].0), self.levels[level].1.max(other.levels[level].1))
        };
        Self { levels: std::array::from_fn(level) }
    }

    /// The total in bytes.
    pub fn bytes(self) -> usize {
        self.levels.iter().map(|(tallies, scratch)| tallies * Dtype::I32.size() + scratch).sum()
    }
}

/// Counters and scratch memory for one run at a time.
#[derive(Default)]
pub struct Workspace {
    /// Counters that every run finds at zero and leaves at zero, which spares it a launch to clear them.
    tallies: Vec<Buffer>,
    /// The last of each list is in use. A captured graph may still refer to the earlier ones.
    scratch: Vec<Buffer>,
    /// For a run inside one that holds this level's scratch.
    inner: Option<Box<Workspace>>,
}

fn split<const N: usize>(scratch: &[Buffer], arrays: [(Dtype, usize); N]) -> [Span<'_>; N] {
    let mut rest = Span::or_unused(scratch.last());
    arrays.map(|(dtype, len)| {
        let array = rest.retyped(dtype).slice(0..len);
        rest = rest.slice(array.size().next_multiple_of(ALIGN).min(rest.len())..rest.len());
        array
    })
}

/// The temporary arrays of an operation that may allocate, in one allocation.
pub(crate) struct Temporaries<const N: usize>(Buffer, [(Dtype, usize); N]);

impl<const N: usize> Temporaries<N> {
    pub fn new(stream: &Stream, arrays: [(Dtype, usize); N]) -> Result<Self> {
        Ok(Self(stream.allocate(Dtype::I8, WorkspaceSize::new(0, &arrays).bytes())?, arrays))
    }

    pub fn arrays(&self) -> [Span<'_>; N] {
        split(std::slice::from_ref(&self.0), self.1)
    }
}

impl Workspace {
    /// Grows to at least `size`. Nothing is allocated if it is already that large.
    pub fn reserve(&mut self, stream: &Stream, size: WorkspaceSize) -> Result<()> {
        let [(tallies, scratch), second, third] = size.levels;
        for (buffers, dtype, len) in [(&mut self.tallies, Dtype::I32, tallies), (&mut self.scratch, Dtype::I8, scratch)]
        {
            let held = buffers.last().map_or(0, Storage::len);
            if held < len {
                // Doubling bounds what the outgrown buffers hold by the size of the last.
                buffers.push(stream.outside_capture(|stream| stream.zeroed(dtype, len.max(2 * held)))?);
            }
        }
        match (WorkspaceSize { levels: [second, third, (0, 0)] }) {
            rest if rest == WorkspaceSize::default() => Ok(()),
            rest => self.inner.get_or_insert_default().reserve(stream, rest),
        }
    }

    /// Zeroed counters, and a scratch array of each type and length.
    pub(crate) fn carve<const N: usize>(
        &mut self,
        stream: &Stream,
        tallies: usize,
        arrays: [(Dtype, usize); N],
    ) -> Result<(Span<'_>, [Span<'_>; N])> {
        self.reserve(stream, WorkspaceSize::new(tallies, &arrays))?;
        Ok((Span::or_unused(self.tallies.last()), split(&self.scratch, arrays)))
    }

    /// A scratch array of each type and length, and another workspace for the runs that use them.
    pub fn carve_outer<const N: usize>(
        &mut self,
        stream: &Stream,
        arrays: [(Dtype, usize); N],
    ) -> Result<([Span<'_>; N], &mut Self)> {
        self.reserve(stream, WorkspaceSize::new(0, &arrays))?;
        Ok((split(&self.scratch, arrays), self.inner.get_or_insert_default()))
    }
}
