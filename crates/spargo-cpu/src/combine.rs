//! Casts, scaling, sums of runs and sparse vector updates.

use spargo_core::{Combination, Finish, HostSlice, Number, Result, Storage, c64, with_type};

use crate::{
    Cpu,
    dense::{Output, convert},
    lanes::{Sum, with_sum},
    spmv::Operands,
};

/// The results that are formed at a time.
const BLOCK: usize = 512;

/// The modulus, by steps that round the same way on every device and cannot overflow early.
pub(crate) fn modulus(number: c64) -> f64 {
    let (re, im) = (number.re.abs(), number.im.abs());
    let (large, small) = if re > im { (re, im) } else { (im, re) };
    let ratio = small / large;
    if small == 0.0 || small == f64::INFINITY { large + small } else { large * ratio.mul_add(ratio, 1.0).sqrt() }
}

fn weigh<T: Sum>(finish: Finish, weight: T, sum: T) -> T {
    match finish {
        Finish::Product | Finish::Modulus => weight.times(sum),
        Finish::Exponential => T::from_number((weight.cast::<f64>() - sum.cast::<f64>()).exp().into()),
        Finish::Quotient => T::from_number((weight.cast::<f64>() / sum.cast::<f64>()).into()),
    }
}

/// Does what `how` says.
pub fn combine(cpu: &Cpu, how: Combination<HostSlice<'_>>, operands: Operands<'_>) -> Result<()> {
    with_sum!(how.sum, T => combine_in::<T>(cpu, how, operands))
}

fn combine_in<T: Sum>(
    cpu: &Cpu,
    how: Combination<HostSlice<'_>>,
    Operands { alpha, x, beta, y }: Operands<'_>,
) -> Result<()> {
    let (room, y) = (y.len, Output::<T>::new(y, alpha, beta)?);
    let index =
        |array: Option<HostSlice<'_>>, at| array.map_or(at, |array| array.position(at).wrapping_sub(how.base as usize));
    let start = |run| how.runs.map_or(run, |runs| runs.position(run));
    // Nothing here shows that `into` has no repeats, so it gets one thread.
    let (count, workers) = (how.len.div_ceil(BLOCK), if how.into.is_some() { 1 } else { how.len / (32 * BLOCK) });
    cpu.team.share(count, workers, &|blocks| {
        let mut sums = [T::ZERO; BLOCK];
        for first in blocks.map(|block| block * BLOCK) {
            let sums = &mut sums[..BLOCK.min(how.len - first)];
            with_type!(x.data.dtype(), X => {
                let data: &[X] = bytemuck::cast_slice(x.data.bytes());
                if how.runs.is_none() && how.from.is_none() && x.is_contiguous() && first + sums.len() <= x.len {
                    sums.iter_mut().zip(&data[x.first + first..]).for_each(|(sum, &value)| *sum = convert(value));
                } else { for (run, sum) in (first..).zip(&mut *sums) {
                    let indices = (start(run)..start(run + 1)).map(|term| index(how.from, term)).filter(|&index| index < x.len);
                    *sum = indices.map(|index| convert::<X, T>(data[x.position(index)])).reduce(T::plus).unwrap_or(T::ZERO);
                } }
            });
            if let Some(Ok(weights)) = how.weights.filter(|weights| how.finish == Finish::Product && weights.dtype() == T::DTYPE).map(HostSlice::typed::<T>) {
                sums.iter_mut().zip(&weights[first..]).for_each(|(sum, weight)| *sum = weight.times(*sum));
            } else if let Some(weights) = how.weights {
                (first..).zip(&mut *sums).for_each(|(run, sum)| *sum = weigh(how.finish, T::from_number(weights.get(run)), *sum));
            }
            if how.finish == Finish::Modulus {
                sums.iter_mut().for_each(|sum| *sum = T::from_number(Number::from(modulus(sum.cast()))));
            }
            if how.into.is_none() {
                // SAFETY: each block is drawn once.
                unsafe { y.put(first, sums) };
                continue;
            }
            for (row, sum) in (first..first + sums.len()).map(|run| index(how.into, run)).zip(sums).filter(|(row, _)| *row < room) {
                // SAFETY: this is the only thread.
                unsafe { y.put(row, &[*sum]) };
            }
        }
    });
    Ok(())
}
