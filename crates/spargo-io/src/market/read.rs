//! Reading a file: the caller takes in blocks of lines and collects their entries, while the pool parses those between.

use std::{
    cell::Cell,
    fs::File,
    io::{BufRead, BufReader, Read},
    mem,
    path::Path,
};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;
use spargo_core::{Csr, Dtype, HostVec, c64, with_type, zeroed};

use super::{
    archive,
    body::{Cursor, Value, entry, parse_lines},
    header::{Field, Header, Layout, MAX_LINE, Symmetry, too_long},
};
use crate::{Error, Result, assemble::Assembler};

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

/// Reads the file at `path`. An error names it.
pub fn read_path(path: impl AsRef<Path>) -> Result<(Header, Contents)> {
    File::open(&path).map_err(Error::from).and_then(read).map_err(|error| error.in_file(path.as_ref()))
}

/// Reads a file from `source`.
pub fn read(source: impl Read) -> Result<(Header, Contents)> {
    let (mut plain, _) = niffler::get_reader(Box::new(source)).map_err(|error| match error {
        niffler::Error::IOError(error) => Error::Io(error),
        niffler::Error::FileTooShort => {
            Error::Malformed { line: 1, cause: "the file is empty or too short to be Matrix Market".into() }
        }
        niffler::Error::FeatureDisabled => {
            Error::Malformed { line: 1, cause: "the file is compressed, but not with gzip or bzip2".into() }
        }
    })?;
    let mut head = Vec::new();
    plain.by_ref().take(archive::HEAD as u64).read_to_end(&mut head)?;
    let whole = head.as_slice().chain(plain);
    if archive::is_archive(&head) { archive::read(whole) } else { read_text(whole) }
}

pub(super) fn read_text(mut text: impl Read) -> Result<(Header, Contents)> {
    let plain: &mut dyn Read = &mut text;
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain);
    let mut reader = BufReader::new(decoded);
    let (header, line) = Header::read(&mut reader)?;
    let lines = Lines { reader, line, carried: Vec::new(), spare: Vec::new() };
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
    /// Buffers to use again, whose pages are mapped and in the cache.
    spare: Vec<Vec<u8>>,
}

impl<R: BufRead> Lines<R> {
    /// Up to `count` blocks, and none once the file has ended.
    fn blocks(&mut self, count: usize) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        while blocks.len() < count {
            if self.carried.len() >= MAX_LINE {
                return Err(Error::Malformed { line: self.line + 1, cause: too_long() });
            }
            let mut text = self.spare.pop().unwrap_or_else(|| Vec::with_capacity(BLOCK + BLOCK / 16));
            text.clear();
            text.append(&mut self.carried);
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

    /// Gives `take` all that the body lists, in order. Memory follows the file's length, whatever its header claims.
    fn parse<E: Send>(
        mut self,
        header: &Header,
        parse: impl Fn(&mut Cursor<'_>) -> Result<E, String> + Sync,
        mut take: impl FnMut(&[E]) -> spargo_core::Result<()>,
    ) -> Result<()> {
        let locate = |block: &Block, (line, cause)| Error::Malformed { line: block.before + line + 1, cause };
        let miscounted =
            |found: &str| format!("the header declares {} entries, but the file has {found}", header.listed);
        let (count, mut left, mut last) = (2 * rayon::current_num_threads(), header.listed, self.line);
        let (mut blocks, mut parsed) = (self.blocks(count)?, Vec::<(Block, Result<Vec<E>, _>)>::new());
        while !(blocks.is_empty() && parsed.is_empty()) {
            let earlier = mem::take(&mut parsed);
            blocks = rayon::in_place_scope(|scope| {
                scope.spawn(|_| {
                    let parse_block = |block: Block| {
                        // Counting leading and trailing zeros takes one quick instruction only on newer processors.
                        let items = dispatch!(Level::new(), _ => parse_lines(&block.text, block.lines, &parse));
                        (block, items)
                    };
                    parsed = blocks.into_par_iter().with_max_len(1).map(parse_block).collect();
                });
                for (block, items) in earlier {
                    let items = items.map_err(|fault| locate(&block, fault))?;
                    if items.len() > left {
                        let allowed = Cell::new(left);
                        let surplus = |cursor: &mut Cursor<'_>| {
                            allowed.set(allowed.get().checked_sub(1).ok_or_else(|| miscounted("more"))?);
                            parse(cursor)
                        };
                        parse_lines(&block.text, 0, &surplus).map_err(|fault| locate(&block, fault))?;
                    }
                    take(&items)?;
                    left -= items.len();
                    last =
                        block.before + block.lines + usize::from(block.text.last().is_some_and(|&byte| byte != b'\n'));
                    self.spare.push(block.text);
                }
                self.blocks(count)
            })?;
        }
        if left > 0 {
            Err(Error::Malformed { line: last, cause: miscounted(&(header.listed - left).to_string()) })
        } else {
            Ok(())
        }
    }
}

fn read_body<T: Value>(header: &Header, lines: Lines<impl BufRead>) -> Result<Contents> {
    let Header { rows, cols, field, symmetry, .. } = *header;
    if header.layout == Layout::Coordinate {
        return with_type!(Dtype::index_for(rows.max(cols)), I in [i32, i64] => {
            let mut assembler = Assembler::new((rows, cols), T::mirror(symmetry));
            lines.parse(header, #[inline(always)] |cursor| entry::<I, T>(cursor, header), |entries| assembler.extend(entries))?;
            Ok(Contents::Sparse(assembler.finish()?))
        });
    }
    let mut listed = Vec::new();
    lines.parse(
        header,
        #[inline(always)]
        |cursor| T::parse(cursor, field),
        |values| {
            let bytes = header.listed as u128 * size_of::<T>() as u128;
            listed
                .try_reserve(values.len())
                .map(|()| listed.extend_from_slice(values))
                .map_err(|_| spargo_core::Error::OutOfMemory { bytes })
        },
    )?;
    let Some(mirror) = T::mirror(symmetry) else { return Ok(Contents::Dense(listed.into())) };
    let (mut values, skipped) = (zeroed::<T>(rows * cols)?, usize::from(symmetry == Symmetry::SkewSymmetric));
    let lower = (0..cols).flat_map(|col| (col + skipped..rows).map(move |row| (row, col)));
    for ((row, col), value) in lower.zip(listed) {
        values[col + row * rows] = mirror(value);
        values[row + col * rows] = value;
    }
    Ok(Contents::Dense(values.into()))
}
