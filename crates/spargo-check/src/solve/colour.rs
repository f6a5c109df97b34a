//! Colourings, which must be proper, greedy and the same on every device.

use anyhow::{Result, ensure};
use fastrand::Rng;
use spargo::{Context, Device, Dtype, Format, Matrix};

use super::{KINDS, dominant, order, stored};
use crate::{
    list_checks, refused, same,
    stored::{from_rows, integers},
};

list_checks! {
    All: colourings_are_proper;
}

fn colourings_are_proper(device: &Device) -> Result<()> {
    let (cx, host, rng) = (&Context::new(device)?, &Context::new(&Device::cpu()?)?, &mut Rng::with_seed(1));
    for turn in 0..KINDS {
        let order = order(device, turn);
        let table = dominant(rng, turn, order, Dtype::F64, false);
        let a = stored(cx, rng, &table, order, ([Format::Csr, Format::Coo][turn % 2], Dtype::F64, turn))?;
        let found = a.view().colour(cx)?;
        let (colours, mut met) = (integers(cx, &found.colours)?, vec![std::collections::BTreeSet::new(); order]);
        for &(row, col) in table.keys().filter(|(row, col)| row != col) {
            met[row].insert(colours[col]);
            met[col].insert(colours[row]);
        }
        let is_greedy =
            |row: usize| !met[row].contains(&colours[row]) && (0..colours[row]).all(|lower| met[row].contains(&lower));
        ensure!((0..order).all(is_greedy), "a row of pattern {turn} does not have the least colour that is free");
        let mut rows: Vec<_> = (0..order as i64).collect();
        rows.sort_by_key(|&row| colours[row as usize]);
        same(
            (found.count as i64 - 1, integers(cx, &found.order)?),
            (colours[rows[order - 1] as usize], rows),
            "the count and the order",
        )?;
        same(
            integers(host, &Matrix::upload(host, a.download(cx)?.view())?.view().colour(host)?.colours)?,
            colours,
            "on the CPU",
        )?;
    }
    same(
        (from_rows::<0>(cx, &[])?.view().colour(cx)?.count, from_rows(cx, &[[0.0; 2]; 2])?.view().colour(cx)?.count),
        (0, 1),
        "no entries",
    )?;
    refused(from_rows(cx, &[[1.0, 2.0]])?.view().colour(cx), "must be square")
}
