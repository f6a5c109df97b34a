//! Arrays in device memory, owned and borrowed.

use std::ops::Range;

use spargo_core::{Dtype, Error, Gauge, Result, Storage};

use super::cuda;
#[cfg(feature = "vulkan")]
use super::vulkan;

pub(super) enum Memory {
    Cuda(cuda::Allocation),
    #[cfg(feature = "vulkan")]
    Vulkan(vulkan::Allocation),
}

/// The bytes in all buffers, on every GPU.
pub static MEMORY: Gauge = Gauge::new();

/// Bytes that count in [`MEMORY`] until it is dropped.
pub(super) struct Claim(usize);

impl Claim {
    pub fn new(bytes: usize) -> Self {
        MEMORY.take(bytes);
        Self(bytes)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        MEMORY.release(self.0);
    }
}

/// An owned array. Dropping it does not wait: the memory is reused only after the work queued on it.
pub struct Buffer {
    pub(super) memory: Memory,
    pub(super) dtype: Dtype,
    pub(super) len: usize,
    pub(super) _claim: Claim,
}

impl Buffer {
    /// The same memory as an array of only the leading elements.
    pub(crate) fn truncated(self, len: usize) -> Self {
        Self { len: len.min(self.len), ..self }
    }

    /// Borrows all of it.
    pub fn span(&self) -> Span<'_> {
        Span { memory: Some(&self.memory), start: 0, dtype: self.dtype, len: self.len, pack: 1 }
    }
}

/// A borrowed array. It does not say who may write, so the calls that write are unsafe.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    /// Absent for the caller's own memory.
    pub(super) memory: Option<&'a Memory>,
    /// Bytes from the start of `memory`, or else the address.
    pub(super) start: u64,
    dtype: Dtype,
    len: usize,
    /// The elements that a kernel loads at once.
    pub(super) pack: u8,
}

impl<'a> Span<'a> {
    /// Stands for a parameter that this variant of a kernel never touches.
    pub(crate) const UNUSED: Self = Self { memory: None, start: 0, dtype: Dtype::I32, len: 0, pack: 1 };

    /// Stands for an array of which only the type and the length are used.
    pub(crate) fn sized(dtype: Dtype, len: usize) -> Self {
        Self { dtype, len, ..Self::UNUSED }
    }

    /// All of `buffer`, if there is one.
    pub(crate) fn or_unused(buffer: Option<&'a Buffer>) -> Self {
        buffer.map_or(Self::UNUSED, Buffer::span)
    }

    /// `len` elements at a CUDA device address, which may be null if there are none.
    ///
    /// # Safety
    /// The elements must stay allocated until all work queued on them has finished.
    pub unsafe fn from_address(address: u64, dtype: Dtype, len: usize) -> Result<Self> {
        dtype.bytes(len)?;
        if len > 0 && (address == 0 || !address.is_multiple_of(dtype.real().size() as u64)) {
            return Err(Error::Argument(format!("{address:#x} is not the address of an array of {dtype}")));
        }
        Ok(Self { memory: None, start: address, dtype, len, pack: 1 })
    }

    /// The CUDA device address. Vulkan buffers have none.
    pub fn address(&self) -> Option<u64> {
        match self.memory {
            None => Some(self.start),
            Some(Memory::Cuda(allocation)) => Some(allocation.address + self.start),
            #[cfg(feature = "vulkan")]
            Some(Memory::Vulkan(_)) => None,
        }
    }

    /// The elements in `range`. Panics if it is out of bounds.
    pub fn slice(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len, "{range:?} is outside {} elements", self.len);
        Self { start: self.start + (range.start * self.dtype.size()) as u64, len: range.len(), ..self }
    }

    /// The same bytes as elements of another type.
    pub fn retyped(self, dtype: Dtype) -> Self {
        Self { dtype, len: self.size() / dtype.size(), ..self }
    }

    /// The same bytes as integers, one for each real number, for kernels that move or compare without computing.
    pub(crate) fn bits(self) -> Self {
        self.retyped(match self.dtype.real() {
            Dtype::F32 => Dtype::I32,
            Dtype::F64 => Dtype::I64,
            Dtype::Bf16 => Dtype::F16,
            integer => integer,
        })
    }

    /// The same array for a kernel that loads `pack` elements at once, if it is aligned for that.
    pub(crate) fn packed(self, pack: usize) -> Option<Self> {
        self.start.is_multiple_of((pack * self.dtype.size()) as u64).then_some(Self { pack: pack as u8, ..self })
    }

    /// Whether each element can be loaded whole. Complex arrays need only be aligned as their parts are.
    pub(crate) fn is_aligned(&self) -> bool {
        self.start.is_multiple_of(self.dtype.size() as u64)
    }
}

impl Storage for Span<'_> {
    fn dtype(&self) -> Dtype {
        self.dtype
    }

    fn len(&self) -> usize {
        self.len
    }
}

impl Storage for Buffer {
    fn dtype(&self) -> Dtype {
        self.dtype
    }

    fn len(&self) -> usize {
        self.len
    }
}
