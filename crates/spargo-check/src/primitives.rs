//! Scan, sort, compaction and histogram against the standard library.

use anyhow::Result;
use fastrand::Rng;
use spargo::{Context, Device, Dtype, HostSlice};

use crate::{is_vulkan, list_checks, refused, same, stored::integers};

list_checks! {
    All: primitives_match_plain_loops, permutations_invert;
}

fn primitives_match_plain_loops(device: &Device) -> Result<()> {
    let (cx, rng) = (&Context::new(device)?, &mut Rng::with_seed(1));
    let large = if is_vulkan(device) { 40_011 } else { 2_500_003 };
    for (len, dtype, bits) in [
        (0, Dtype::I32, 1),
        (1, Dtype::I32, 0),
        (33, Dtype::I32, 3),
        (1500, Dtype::I64, 41),
        (7001, Dtype::I32, 17),
        (large, Dtype::I32, 9),
    ] {
        let keys: Vec<i64> = (0..len).map(|_| rng.i64(0..1 << bits) >> rng.u32(..=bits)).collect();
        let mut array = cx.upload(HostSlice::from(&keys[..]).cast(dtype)?.view())?;

        let mut order: Vec<i64> = (0..len).collect();
        order.sort_by_key(|&position| keys[position as usize]);
        let (sorted, origins) = cx.sort(&array, 1 << bits)?;
        same(integers(cx, &sorted)?, order.iter().map(|&position| keys[position as usize]).collect(), ("keys", len))?;
        same(integers(cx, &origins)?, order, ("origins", len))?;

        same(
            integers(cx, &cx.compact(&array)?)?,
            (0..len).filter(|&at| keys[at as usize] != 0).collect(),
            ("compact", len),
        )?;
        if bits < 20 {
            let mut counts = vec![0; 1 << bits];
            keys.iter().for_each(|&key| counts[key as usize] += 1);
            same(integers(cx, &cx.histogram(&array, 1 << bits)?)?, counts, ("histogram", len))?;
        }
        cx.scan(&mut array)?;
        same(
            integers(cx, &array)?,
            keys.iter().scan(0, |sum, key| Some(std::mem::replace(sum, *sum + key))).collect(),
            ("scan", len),
        )?;
    }
    same(integers(cx, &cx.compact(&cx.upload(&[0.0, -0.0, f64::NAN, 5e-324][..])?)?)?, vec![2, 3], "floats")?;
    refused(cx.sort(&cx.upload(&[3, -1][..])?, 4), "keys[1] is -1")?;
    refused(cx.histogram(&cx.upload(&[3, 4][..])?, 4), "keys[1] is 4")?;
    refused(cx.scan(&mut cx.zeros(Dtype::F32, 2)?), "must be i32 or i64")
}

fn permutations_invert(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    same(cx.to_vec::<i64>(&cx.sequence(Dtype::I64, 3)?)?, vec![0, 1, 2], "identity")?;
    same(cx.to_vec::<i32>(&cx.invert(&cx.upload(&[2, 0, 3, 1][..])?)?)?, vec![1, 3, 0, 2], "inverse")?;
    same(cx.to_vec::<i64>(&cx.invert(&cx.upload(&[1i64, 2, 0][..])?)?)?, vec![2, 0, 1], "wide inverse")?;
    refused(cx.invert(&cx.upload(&[1, 0, 1][..])?), "permutation[0] is 1, but must be unlike every other")?;
    refused(cx.invert(&cx.upload(&[1, 2][..])?), "permutation[1] is 2")
}
