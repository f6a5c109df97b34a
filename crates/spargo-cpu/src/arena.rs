//! Memory for long arrays.

use std::{
    mem::MaybeUninit,
    ops::{Deref, DerefMut},
    slice,
};

use bytemuck::Pod;
use spargo_core::{Dtype, Error, HostSlice, HostVec, Result, Storage, ask_for_huge_pages, with_type, zeroed};

use crate::Cpu;

/// The size of a cache line, and of the widest vector.
pub(crate) const LINE: usize = 64;

/// Zeroed bytes that start on a cache line and, where the system allows, lie in huge pages.
pub(crate) struct Arena {
    bytes: Vec<u8>,
    start: usize,
    len: usize,
}

impl Arena {
    pub fn new(len: usize) -> Result<Self> {
        let bytes = zeroed::<u8>(len + LINE)?;
        Ok(Self { start: bytes.as_ptr().align_offset(LINE), bytes, len })
    }
}

/// An array that is written through a pointer, which spares clearing it first.
pub(crate) struct Unwritten {
    start: *mut u8,
    finish: Box<dyn FnOnce() -> HostVec>,
}

impl Unwritten {
    pub fn new(dtype: Dtype, len: usize) -> Result<Self> {
        with_type!(dtype, T => {
            let mut array = Vec::<T>::new();
            array.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { bytes: len as u128 * dtype.size() as u128 })?;
            ask_for_huge_pages(array.spare_capacity_mut());
            let start = array.as_mut_ptr().cast();
            let finish = Box::new(move || {
                // SAFETY: only `written` calls this.
                unsafe { array.set_len(len) };
                array.into()
            });
            Ok(Self { start, finish })
        })
    }

    pub fn start(&mut self) -> *mut u8 {
        self.start
    }

    /// # Safety
    /// Every element must have been written.
    pub unsafe fn written(self) -> HostVec {
        (self.finish)()
    }
}

/// A copy of `array`, made by all threads.
pub fn duplicate(cpu: &Cpu, array: HostSlice<'_>) -> Result<HostVec> {
    const SHARE: usize = 1 << 18;
    let mut copy = Unwritten::new(array.dtype(), array.len())?;
    // SAFETY: these are the new array's bytes, and the shares between them write every one.
    unsafe {
        let into = slice::from_raw_parts_mut(copy.start().cast::<MaybeUninit<u8>>(), array.size());
        let shares = into.chunks_mut(SHARE).zip(array.bytes().chunks(SHARE)).collect();
        cpu.team.each(shares, |(into, from)| {
            into.write_copy_of_slice(from);
        });
        Ok(copy.written())
    }
}

impl Deref for Arena {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..self.start + self.len]
    }
}

impl DerefMut for Arena {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..self.start + self.len]
    }
}

/// Asks for the line at `address` ahead of its use. Any address is harmless.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Writes `value` past the caches, which spares reading the line first. [`fence`] must follow before anything reads it.
///
/// # Safety
/// `into` must be valid for a write, and aligned to 16 bytes.
#[inline(always)]
pub(crate) unsafe fn stream<T: Pod>(into: *mut T, value: T) {
    // SAFETY: as the caller promises; every x86-64 processor has the instruction.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        for (part, bytes) in bytemuck::bytes_of(&value).as_chunks::<16>().0.iter().enumerate() {
            std::arch::x86_64::_mm_stream_si128(
                into.cast::<std::arch::x86_64::__m128i>().add(part),
                std::mem::transmute::<[u8; 16], std::arch::x86_64::__m128i>(*bytes),
            );
        }
        #[cfg(not(target_arch = "x86_64"))]
        into.write(value);
    }
}

/// Orders what [`stream`] wrote before all that follows.
#[inline(always)]
pub(crate) fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}
