//! Writing a file. Values have the fewest digits that read back to the same bits.

use std::{
    fs::{self, File},
    io::{self, Write},
    ops::Range,
    path::Path,
};

use rayon::prelude::*;
use spargo_core::{Csr, HostSlice, Number, OnHost, Storage, Structure};

use super::Field;
use crate::Result;

/// The lines that one thread formats at a time.
const BLOCK: usize = 1 << 14;

fn push_integer(text: &mut Vec<u8>, value: i64, after: u8) {
    text.extend(itoa::Buffer::new().format(value).bytes().chain([after]));
}

/// Ends a line with the element `index` of `values`.
fn push_value(text: &mut Vec<u8>, values: HostSlice<'_>, index: usize) {
    let mut push_real = |value: f64, after| text.extend(zmij::Buffer::new().format(value).bytes().chain([after]));
    match values.get(index) {
        Number::Int(value) => push_integer(text, value, b'\n'),
        Number::Float(value) if values.dtype().is_complex() => {
            push_real(value.re, b' ');
            push_real(value.im, b'\n');
        }
        Number::Float(value) => push_real(value.re, b'\n'),
    }
}

/// Writes `count` lines, of which `format` gives any range.
fn write_lines(out: &mut dyn Write, count: usize, format: impl Fn(Range<usize>, &mut Vec<u8>) + Sync) -> Result<()> {
    let starts: Vec<usize> = (0..count).step_by(BLOCK).collect();
    for starts in starts.chunks(4 * rayon::current_num_threads()) {
        let block = |&start: &usize| {
            let mut text = Vec::new();
            format(start..count.min(start + BLOCK), &mut text);
            text
        };
        starts.par_iter().map(block).collect::<Vec<_>>().iter().try_for_each(|text| out.write_all(text))?;
    }
    Ok(out.flush()?)
}

/// Writes a general array file from values that lie column by column.
pub fn write_dense(out: &mut dyn Write, (rows, cols): (usize, usize), values: HostSlice<'_>) -> Result<()> {
    if rows.checked_mul(cols) != Some(values.len()) {
        return Err(spargo_core::Error::Shape(format!("{} values do not fill {rows} × {cols}", values.len())).into());
    }
    write!(out, "%%MatrixMarket matrix array {} general\n{rows} {cols}\n", Field::of(values.dtype()))?;
    write_lines(out, values.len(), |range, text| range.for_each(|index| push_value(text, values, index)))
}

/// Validates `a`, and writes it as a general coordinate file with its entries in their order.
pub fn write_sparse(out: &mut dyn Write, Csr { pattern, values }: Csr<HostSlice<'_>>) -> Result<()> {
    let (rows, cols, base) = (pattern.rows, pattern.cols, pattern.base as i64);
    let entries = Structure::from(pattern).validate(&OnHost)?.unwrap_or(0);
    if values.len() < entries {
        return Err(spargo_core::Error::Shape(format!("{entries} entries have {} values", values.len())).into());
    }
    write!(out, "%%MatrixMarket matrix coordinate {} general\n{rows} {cols} {entries}\n", Field::of(values.dtype()))?;

    write_lines(out, entries, |range, text| {
        let mut row = pattern.row_of(range.start);
        for entry in range {
            while pattern.start(row + 1) <= entry {
                row += 1;
            }
            push_integer(text, row as i64 + 1, b' ');
            push_integer(text, pattern.indices.get(entry).int() - base + 1, b' ');
            push_value(text, values, entry);
        }
    })
}

/// Gives the file at `path` what `write` writes, or leaves it as it was. A name that ends in `.gz` or `.bz2` is
/// compressed.
pub fn replace_file(path: impl AsRef<Path>, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let extension = path.as_ref().extension().map(|extension| extension.to_ascii_lowercase());
    let fill = |file: &mut File| -> Result<()> {
        match extension.as_ref().and_then(|extension| extension.to_str()) {
            Some("gz") => {
                let mut encoder = flate2::write::GzEncoder::new(file, Default::default());
                write(&mut encoder).and_then(|()| Ok(encoder.try_finish()?))
            }
            Some("bz2") => {
                let mut encoder = bzip2::write::BzEncoder::new(file, Default::default());
                write(&mut encoder).and_then(|()| Ok(encoder.try_finish()?))
            }
            _ => write(file),
        }
    };
    let mut builder = tempfile::Builder::new();
    let path = match fs::metadata(&path) {
        // A device or a pipe has no contents to lose, and must not be replaced.
        Ok(old) if !old.is_file() => return fill(&mut File::options().write(true).open(path)?),
        Ok(old) if old.permissions().readonly() => return Err(io::Error::from(io::ErrorKind::PermissionDenied).into()),
        // Through a link, it is the target that changes.
        Ok(_) => fs::canonicalize(path)?,
        Err(_) => {
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
            std::path::absolute(path)?
        }
    };
    let folder = path.parent().unwrap_or(&path);
    let mut file = builder.tempfile_in(folder).map_err(|error| io::Error::from(error.kind()))?;
    if let Ok(old) = fs::metadata(&path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    fill(file.as_file_mut())?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop).map_err(io::Error::from)?)
}
