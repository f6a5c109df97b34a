//! Memory for long arrays.

use std::ops::{Deref, DerefMut};

use spargo_core::{Dtype, HostVec, Result, zeroed};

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
        let mut bytes = zeroed::<u8>(len + LINE)?;
        ask_for_huge_pages(&mut bytes);
        Ok(Self { start: bytes.as_ptr().align_offset(LINE), bytes, len })
    }
}

/// An array of zeros that is about to be written in full. Huge pages spare most of its page faults.
pub fn allocate(dtype: Dtype, len: usize) -> Result<HostVec> {
    let mut array = HostVec::zeroed(dtype, len)?;
    ask_for_huge_pages(array.view_mut().into_bytes());
    Ok(array)
}

#[cfg(target_os = "linux")]
fn ask_for_huge_pages(bytes: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = bytes.as_ptr().align_offset(HUGE_PAGE);
    if let Some(pages) = bytes.get_mut(skipped..).filter(|pages| pages.len() >= HUGE_PAGE) {
        // SAFETY: the range is ours, and the advice changes none of its contents. A refusal costs only speed.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len() / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_: &mut [u8]) {}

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
