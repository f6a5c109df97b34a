//! Reading a file: one thread takes in blocks of lines while the others parse the ones before.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    mem,
    path::Path,
};

use rayon::prelude::*;
use spargo_core::{Csr, HostVec, c64, zeroed};

use super::{
    body::{Cursor, Value, entry, parse_lines},
    header::{Field, Header, Layout, MAX_LINE, Symmetry, too_long},
};
use crate::{
    Error, Result,
    assemble::{assemble, with_index},
};

/// The text that one thread parses at a time.
const BLOCK: usize = 1 << 19;

/// A file's matrix, with whatever its symmetry left out filled in.
#[derive(Debug)]
pub enum Contents {
    /// From a coordinate file, in base zero. Rows are sorted, and repeated entries stay.
    Sparse(Csr<HostVec>),
    /// From an array file, column by column.
    Dense(HostVec),
}

/// Reads the file at `path`.
pub fn read_path(path: impl AsRef<Path>) -> Result<(Header, Contents)> {
    read(File::open(path)?)
}

/// Reads a file from `source`.
pub fn read(source: impl Read + Send) -> Result<(Header, Contents)> {
    let (plain, _) = niffler::send::get_reader(Box::new(source)).map_err(|error| match error {
        niffler::Error::IOError(error) => Error::Io(error),
        niffler::Error::FileTooShort => {
            Error::Malformed { line: 1, cause: "the file is empty or too short to be Matrix Market".into() }
        }
        niffler::Error::FeatureDisabled => {
            Error::Malformed { line: 1, cause: "the file is compressed, but not with gzip or bzip2".into() }
        }
    })?;
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain);
    let mut reader = BufReader::new(decoded);
    let (header, line) = Header::read(&mut reader)?;
    let lines = Lines { reader, line, carried: Vec::new() };
    let contents = match header.field {
        Field::Real | Field::Pattern => read_body::<f64>(&header, lines),
        Field::Complex => read_body::<c64>(&header, lines),
        Field::Integer => read_body::<i64>(&header, lines),
    }?;
    Ok((header, contents))
}

/// Whole lines of the body.
struct Block {
    text: Vec<u8>,
    /// The lines before it in the file.
    before: usize,
    lines: usize,
}

struct Lines<R> {
    reader: R,
    /// The lines handed out so far.
    line: usize,
    /// The start of the next line.
    carried: Vec<u8>,
}

impl<R: BufRead + Send> Lines<R> {
    /// Up to `count` blocks, and none once the file has ended.
    fn blocks(&mut self, count: usize) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        while blocks.len() < count {
            let mut text = mem::take(&mut self.carried);
            if text.len() >= MAX_LINE {
                return Err(Error::Malformed { line: self.line + 1, cause: too_long() });
            }
            text.reserve(BLOCK);
            if self.reader.by_ref().take(BLOCK as u64).read_to_end(&mut text)? == BLOCK {
                self.carried = text.split_off(memchr::memrchr(b'\n', &text).map_or(0, |end| end + 1));
            } else if text.is_empty() {
                break;
            }
            let lines = memchr::memchr_iter(b'\n', &text).count();
            blocks.push(Block { text, before: self.line, lines });
            self.line += lines;
        }
        Ok(blocks)
    }

    /// Everything that the body lists, in chunks. Memory follows the file's length, whatever its header claims.
    fn parse<E: Send>(
        mut self,
        header: &Header,
        parse: impl Fn(&mut Cursor<'_>) -> Result<E, String> + Sync,
    ) -> Result<Vec<Vec<E>>> {
        let parse_block = |block: &Block| {
            parse_lines(&block.text, block.lines, &parse)
                .map_err(|(line, cause)| Error::Malformed { line: block.before + line + 1, cause })
        };
        let (count, mut chunks) = (4 * rayon::current_num_threads(), Vec::new());
        let mut blocks = self.blocks(count)?;
        while !blocks.is_empty() {
            let (next, parsed) =
                rayon::join(|| self.blocks(count), || blocks.par_iter().map(parse_block).collect::<Vec<_>>());
            for chunk in parsed {
                chunks.push(chunk?);
            }
            blocks = next?;
        }
        match chunks.iter().map(Vec::len).sum() {
            found if found as u128 == header.listed => Ok(chunks),
            found => Err(Error::Count { declared: header.listed, found }),
        }
    }
}

fn read_body<T: Value>(header: &Header, lines: Lines<impl BufRead + Send>) -> Result<Contents> {
    let Header { rows, cols, field, symmetry, .. } = *header;
    if header.layout == Layout::Coordinate {
        return with_index!(rows, cols, I => {
            let chunks = lines.parse(header, |cursor| entry::<I, T>(cursor, header))?;
            Ok(Contents::Sparse(assemble((rows, cols), &chunks, T::mirror(symmetry))?))
        });
    }
    let listed = lines.parse(header, |cursor| T::parse(cursor, field))?.into_iter().flatten();
    let mut values = zeroed::<T>(rows * cols)?;
    if let Some(mirror) = T::mirror(symmetry) {
        let skipped = usize::from(symmetry == Symmetry::SkewSymmetric);
        let lower = (0..cols).flat_map(|col| (col + skipped..rows).map(move |row| (row, col)));
        for ((row, col), value) in lower.zip(listed) {
            values[col + row * rows] = mirror(value);
            values[row + col * rows] = value;
        }
    } else {
        values.iter_mut().zip(listed).for_each(|(slot, value)| *slot = value);
    }
    Ok(Contents::Dense(values.into()))
}
