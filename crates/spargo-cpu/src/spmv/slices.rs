//! The sums of a tile that is stored in slices: eight lanes side by side, each taking one entry a step.
//!
//! A tile has a stream of codes, in which each slice has a [`Head`] and then what its steps read of `x`, and a stream
//! of values. A lane with no entry in a step is masked out, so padding never meets `x`.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, Simd, dispatch};

use super::rows::{Column, Shifted};
use crate::{
    arena::{LINE, prefetch},
    lanes::{LANES, Sum},
};

/// Eight adjacent elements, from a column in 32 bits.
pub(super) const RUN: u8 = 0;
/// One element for all lanes, from a column in 32 bits.
pub(super) const SHARED: u8 = 1;
/// An element for each lane, from columns in 16 bits, less the slice's origin.
pub(super) const NARROW: u8 = 2;
/// An element for each lane, from columns in 32 bits.
pub(super) const WIDE: u8 = 3;

/// The lanes are the eight segments from the target on.
pub(super) const ADJACENT: u8 = 0;
/// The lanes' segments follow the head, in 16 bits each.
pub(super) const LISTED: u8 = 1;
/// All lanes belong to the target.
pub(super) const JOINED: u8 = 2;

/// Eight values a step.
pub(super) const FULL: u8 = 0;
/// One loose value a step, for all lanes.
pub(super) const UNIFORM: u8 = 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Head {
    pub origin: u32,
    pub steps: u16,
    pub target: u16,
    /// What a step reads: [`RUN`], [`SHARED`], [`NARROW`] or [`WIDE`].
    pub reads: u8,
    /// Where the sums go: [`ADJACENT`], [`LISTED`] or [`JOINED`].
    pub writes: u8,
    /// Whether a mask for each step follows the columns. Without them every lane has an entry in every step.
    pub is_masked: u8,
    /// A step's values: [`FULL`] or [`UNIFORM`].
    pub stores: u8,
}

/// How far ahead of the values their lines are asked for.
const PREFETCH_BYTES: usize = 2048;

#[inline(always)]
fn prefetch_after<T>(values: &[T; LANES]) {
    for line in (0..size_of_val(values)).step_by(LINE) {
        prefetch(values.as_ptr().cast::<u8>().wrapping_add(PREFETCH_BYTES + line));
    }
}

/// The unread part of a tile.
pub(super) struct Streams<'a, T> {
    pub codes: &'a [u8],
    pub values: &'a [[T; LANES]],
    pub loose: &'a [T],
}

#[inline(always)]
fn take<'a, T>(stream: &mut &'a [T], len: usize) -> &'a [T] {
    let taken;
    (taken, *stream) = stream.split_at(len);
    taken
}

impl<'a, T: Sum> Streams<'a, T> {
    #[inline(always)]
    fn codes<C: Pod>(&mut self, len: usize) -> &'a [C] {
        bytemuck::cast_slice(take(&mut self.codes, len * size_of::<C>()))
    }

    /// The sums of one slice, whose steps have codes of type `C` that `read` turns into elements of `x`.
    #[inline(always)]
    fn slice<S: Simd, C: Pod>(&mut self, simd: S, head: Head, read: impl Fn(&C) -> T::Pack<S>) -> T::Pack<S> {
        let steps = usize::from(head.steps);
        let codes = self.codes::<C>(steps);
        // The next slice's codes stay aligned for its columns.
        let masks = (head.is_masked != 0).then(|| &self.codes::<u8>(steps.next_multiple_of(4))[..steps]);
        if head.stores == UNIFORM {
            let loose = take(&mut self.loose, steps);
            accumulate::<S, T, _, _>(
                simd,
                codes,
                masks,
                loose,
                read,
                #[inline(always)]
                |value| T::splat(simd, *value),
            )
        } else {
            let values = take(&mut self.values, steps);
            accumulate::<S, T, _, _>(
                simd,
                codes,
                masks,
                values,
                read,
                #[inline(always)]
                |values| {
                    prefetch_after(values);
                    T::pack(simd, values)
                },
            )
        }
    }
}

#[inline(always)]
fn accumulate<S: Simd, T: Sum, C, V>(
    simd: S,
    codes: &[C],
    masks: Option<&[u8]>,
    values: &[V],
    read: impl Fn(&C) -> T::Pack<S>,
    load: impl Fn(&V) -> T::Pack<S>,
) -> T::Pack<S> {
    let mut sums = T::splat(simd, T::ZERO);
    if let Some(masks) = masks {
        for ((code, value), &mask) in codes.iter().zip(values).zip(masks) {
            sums = T::select(simd, mask, T::mul_add(load(value), read(code), sums), sums);
        }
    } else {
        for (code, value) in codes.iter().zip(values) {
            sums = T::mul_add(load(value), read(code), sums);
        }
    }
    sums
}

/// Sets the sums of the segments that the slices hold.
///
/// # Safety
/// Every element that the codes name, masked or not, must lie in `x`.
pub(super) unsafe fn sum_slices<T: Sum>(level: Level, streams: Streams<'_, T>, x: &[T], sums: &mut [T]) {
    // SAFETY: as the caller promises.
    dispatch!(level, simd => unsafe { sum_slices_with(simd, streams, x, sums) });
}

#[inline(always)]
unsafe fn sum_slices_with<S: Simd, T: Sum>(simd: S, mut streams: Streams<'_, T>, x: &[T], sums: &mut [T]) {
    while !streams.codes.is_empty() {
        let head = streams.codes::<Head>(1)[0];
        let listed = streams.codes::<u16>(if head.writes == LISTED { LANES } else { 0 });
        let shifted = Shifted::new(x, head.origin as usize);
        // SAFETY: as the caller promises.
        let lanes = unsafe {
            match head.reads {
                RUN => streams.slice(
                    simd,
                    head,
                    #[inline(always)]
                    |first: &u32| T::pack(simd, &*x.as_ptr().add(first.get()).cast()),
                ),
                SHARED => streams.slice(
                    simd,
                    head,
                    #[inline(always)]
                    |column: &u32| T::splat(simd, shifted.get(column.get())),
                ),
                NARROW => streams.slice(
                    simd,
                    head,
                    #[inline(always)]
                    |columns: &[u16; LANES]| shifted.gather(simd, columns),
                ),
                _ => streams.slice(
                    simd,
                    head,
                    #[inline(always)]
                    |columns: &[u32; LANES]| {
                        prefetch_after(columns);
                        shifted.gather(simd, columns)
                    },
                ),
            }
        };
        let target = usize::from(head.target);
        match head.writes {
            ADJACENT => sums[target..target + LANES].copy_from_slice(&T::unpack(lanes)),
            JOINED => sums[target] = T::total(lanes),
            _ => {
                for (&segment, sum) in listed[..LANES].iter().zip(T::unpack(lanes)) {
                    // A lane without a segment names one past the last.
                    if let Some(slot) = sums.get_mut(usize::from(segment)) {
                        *slot = sum;
                    }
                }
            }
        }
    }
}
