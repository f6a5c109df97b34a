//! `spargo spy`

use std::{io, path::PathBuf};

use anyhow::{Result, ensure};
use spargo::{Number, reference};
use spargo_io::market::Contents;

use crate::input::{self, Input};

/// The grey of a pixel with a single entry, where the fullest one is black and an empty one white.
const LIGHTEST: f64 = 190.0;

#[derive(clap::Args)]
pub struct Args {
    /// The matrix
    a: PathBuf,
    /// The PNG file to write, or - for standard output
    #[arg(short, long)]
    output: PathBuf,
    /// The most pixels along the longer side
    #[arg(long, default_value_t = 1024, value_parser = clap::value_parser!(u16).range(1..=8192))]
    size: u16,
}

pub fn run(args: &Args) -> Result<()> {
    let input = Input::load(&args.a)?;
    let ((rows, cols), size, is_dense) =
        (input.shape, usize::from(args.size), matches!(input.contents, Contents::Dense(_)));
    ensure!(rows > 0 && cols > 0, "a matrix of {rows} × {cols} has nothing to draw");
    // Every cell but the last covers as many rows as columns, so that a regular pattern shows no stripes.
    let cell = rows.max(cols).div_ceil(size);
    let (down, across) = (rows.div_ceil(cell), cols.div_ceil(cell));
    let mut counts = vec![0u64; down * across];
    reference::visit_entries(input.into_parts().view(), |(row, col, value)| {
        counts[row / cell * across + col / cell] += u64::from(!is_dense || value != Number::Int(0));
    });

    let fullest = counts.iter().copied().max().unwrap_or(0) as f64;
    let grey = |count: u64| match count {
        0 => u8::MAX,
        _ if count as f64 == fullest => 0,
        _ => (LIGHTEST * (1.0 - (count as f64).ln() / fullest.ln())) as u8,
    };
    let zoom = size / down.max(across);
    let (width, height) = (across * zoom, down * zoom);
    let pixels: Vec<u8> =
        (0..width * height).map(|pixel| grey(counts[pixel / width / zoom * across + pixel % width / zoom])).collect();
    input::output(Some(&args.output), |out| {
        let mut writer = png::Encoder::new(out, width as u32, height as u32).write_header().map_err(io::Error::from)?;
        Ok(writer.write_image_data(&pixels).and_then(|()| writer.finish()).map_err(io::Error::from)?)
    })
}
