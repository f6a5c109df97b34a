//! Prefix sums and sorting.

use spargo_core::{Dtype, HostSlice, HostSliceMut, HostVec, Index, Result, Storage, with_type, zeroed};

/// The bits of a key that one pass of the sort takes.
const DIGIT_BITS: u32 = 11;

/// Replaces each count by the sum of those before it. Sums wrap.
pub fn scan(counts: HostSliceMut<'_>) -> Result<()> {
    with_type!(counts.dtype(), I in [i32, i64] => {
        counts.typed::<I>()?.iter_mut().fold(0, |sum: I, count| sum.wrapping_add(std::mem::replace(count, sum)));
    });
    Ok(())
}

/// `keys` in order, and the position that each had. They must lie from zero to `largest`. Equal ones keep their order.
pub fn sort(keys: HostSlice<'_>, largest: usize) -> Result<(HostVec, HostVec)> {
    with_type!(keys.dtype(), K in [i32, i64] => with_type!(Dtype::index_for(keys.len()), P in [i32, i64] => {
        radix_sort::<K, P>(keys.typed()?, largest)
    }))
}

fn radix_sort<K: Index, P: Index>(keys: &[K], largest: usize) -> Result<(HostVec, HostVec)> {
    let pair = || Ok((zeroed::<K>(keys.len())?, zeroed::<P>(keys.len())?));
    let (mut sorted, mut spare) = (pair()?, pair()?);
    sorted.0.copy_from_slice(keys);
    sorted.1.iter_mut().enumerate().for_each(|(position, origin)| *origin = P::at(position));
    for shift in (0..usize::BITS - largest.leading_zeros()).step_by(DIGIT_BITS as usize) {
        let digit = |key: &K| (key.position() >> shift) % (1 << DIGIT_BITS);
        let mut places = [0i64; 1 << DIGIT_BITS];
        sorted.0.iter().for_each(|key| places[digit(key)] += 1);
        scan(places.as_mut_slice().into())?;
        for (key, origin) in sorted.0.iter().zip(&sorted.1) {
            let place = &mut places[digit(key)];
            (spare.0[place.position()], spare.1[place.position()]) = (*key, *origin);
            *place += 1;
        }
        (sorted, spare) = (spare, sorted);
    }
    Ok((sorted.0.into(), sorted.1.into()))
}
