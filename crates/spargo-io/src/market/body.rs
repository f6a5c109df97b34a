//! Parsing whole lines of a file's body.

use spargo_core::{Index, Scalar, c64};

use super::{
    digits::{decimal, leading_digits},
    header::{Field, Header, Layout, Symmetry, quoted},
};
use crate::assemble::Entry;

/// A place in a run of whole lines.
pub(super) struct Cursor<'a>(&'a [u8]);

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r')
}

#[cold]
fn outside(what: &str, index: i64, count: usize) -> String {
    match index {
        0 => format!("the {what} is 0, but Matrix Market counts from 1"),
        _ => format!("the {what} is {index}, but the matrix has {count} {what}s"),
    }
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn skip_blanks(&mut self) {
        while let [first, rest @ ..] = self.0
            && is_blank(*first)
        {
            self.0 = rest;
        }
    }

    /// Moves past `len` bytes, if they are a whole word.
    #[inline(always)]
    fn accept(&mut self, len: usize) -> bool {
        let is_word = len > 0 && self.0.get(len).is_none_or(u8::is_ascii_whitespace);
        self.0 = &self.0[if is_word { len } else { 0 }..];
        is_word
    }

    /// The rest of the word here.
    fn word(&self) -> &'a [u8] {
        self.0.split(u8::is_ascii_whitespace).next().unwrap_or_default()
    }

    #[cold]
    fn refuse(&self, what: &str, expected: &str) -> String {
        match self.word() {
            [] => format!("the {what} is missing"),
            word if word.contains(&b',') => format!(
                "the {what} is {}: numbers take a decimal point and are parted by spaces, not commas",
                quoted(word)
            ),
            word => format!("the {what} is {}, not {expected}", quoted(word)),
        }
    }

    #[inline(always)]
    fn integer(&mut self, what: &str) -> Result<i64, String> {
        self.skip_blanks();
        if let Some((value, len)) = self.0.first_chunk().map(leading_digits)
            && self.accept(len)
        {
            return Ok(value as i64);
        }
        self.unusual_integer(what)
    }

    /// One with a sign, with more than eight digits, or at the very end of the text.
    fn unusual_integer(&mut self, what: &str) -> Result<i64, String> {
        let word = self.word();
        let value = str::from_utf8(word).ok().and_then(|word| word.parse().ok());
        value.filter(|_| self.accept(word.len())).ok_or_else(|| self.refuse(what, "a 64-bit integer"))
    }

    #[inline(always)]
    fn real(&mut self, what: &str) -> Result<f64, String> {
        if self.0.first().is_some_and(|&byte| byte <= b' ') {
            self.skip_blanks();
        }
        if let Some((value, len)) = self.0.first_chunk().and_then(decimal)
            && self.accept(len)
        {
            return Ok(value);
        }
        self.unusual_real(what)
    }

    fn unusual_real(&mut self, what: &str) -> Result<f64, String> {
        if let Ok((value, len)) = fast_float2::parse_partial(self.0)
            && self.accept(len)
        {
            return Ok(value);
        }
        // Fortran writes the exponent of a double with a D.
        let word: Vec<u8> =
            self.word().iter().map(|byte| if byte.eq_ignore_ascii_case(&b'd') { b'e' } else { *byte }).collect();
        fast_float2::parse(&word).ok().filter(|_| self.accept(word.len())).ok_or_else(|| self.refuse(what, "a number"))
    }

    /// A row or column, from zero.
    #[inline(always)]
    fn index<I: Index>(&mut self, what: &str, count: usize) -> Result<I, String> {
        match self.integer(what)? {
            index if (1..=count as i64).contains(&index) => Ok(I::at(index as usize - 1)),
            index => Err(outside(what, index, count)),
        }
    }

    /// A valid row and column from zero, if they are written in the usual way: with up to eight digits and one space.
    #[inline(always)]
    fn usual_place(&mut self, header: &Header) -> Option<(usize, usize)> {
        let window = self.0.first_chunk::<24>()?;
        let (row, first) = leading_digits(window.first_chunk()?);
        let (col, second) = leading_digits(window[first + 1..].first_chunk()?);
        let (row, col, end) = ((row as usize).wrapping_sub(1), (col as usize).wrapping_sub(1), first + 1 + second);
        let is_usual = (window[first] == b' ')
            & (window[end] == b' ')
            & (row < header.rows)
            & (col < header.cols)
            & !header.is_vector;
        is_usual.then(|| {
            self.0 = &self.0[end + 1..];
            (row, col)
        })
    }

    /// Moves past the end of the line, which may hold nothing more but a comment.
    #[inline(always)]
    fn end_line(&mut self) -> bool {
        match self.0 {
            [b'0'..=b'9', ..] => return false,
            [b'\n', ..] => {}
            _ => self.skip_blanks(),
        }
        self.0 = match self.0 {
            [] => &[],
            [b'\n', rest @ ..] => rest,
            [b'%', ..] => memchr::memchr(b'\n', self.0).map_or(&[], |end| &self.0[end + 1..]),
            _ => return false,
        };
        true
    }
}

/// A type that a field is read as.
pub(super) trait Value: Scalar {
    fn parse(cursor: &mut Cursor<'_>, field: Field) -> Result<Self, String>;
    fn negated(self) -> Self;

    fn conjugated(self) -> Self {
        self
    }

    /// What gives the triangle that the file leaves out.
    fn mirror(symmetry: Symmetry) -> Option<fn(Self) -> Self> {
        match symmetry {
            Symmetry::General => None,
            Symmetry::Symmetric => Some(|value| value),
            Symmetry::SkewSymmetric => Some(Self::negated),
            Symmetry::Hermitian => Some(Self::conjugated),
        }
    }
}

impl Value for f64 {
    #[inline(always)]
    fn parse(cursor: &mut Cursor<'_>, field: Field) -> Result<Self, String> {
        if field == Field::Pattern { Ok(1.0) } else { cursor.real("value") }
    }

    fn negated(self) -> Self {
        -self
    }
}

impl Value for i64 {
    #[inline(always)]
    fn parse(cursor: &mut Cursor<'_>, _: Field) -> Result<Self, String> {
        cursor.integer("value")
    }

    fn negated(self) -> Self {
        self.wrapping_neg()
    }
}

impl Value for c64 {
    #[inline(always)]
    fn parse(cursor: &mut Cursor<'_>, _: Field) -> Result<Self, String> {
        Ok(Self::new(cursor.real("real part")?, cursor.real("imaginary part")?))
    }

    fn negated(self) -> Self {
        -self
    }

    fn conjugated(self) -> Self {
        self.conj()
    }
}

/// Parses one entry of a coordinate file.
#[inline(always)]
pub(super) fn entry<I: Index, T: Value>(cursor: &mut Cursor<'_>, header: &Header) -> Result<Entry<I, T>, String> {
    debug_assert_eq!(header.layout, Layout::Coordinate);
    if let Some((row, col)) = cursor.usual_place(header) {
        return Ok(Entry { row: I::at(row), col: I::at(col), value: T::parse(cursor, header.field)? });
    }
    let row = cursor.index("row", header.rows)?;
    let col = if header.is_vector { I::at(0) } else { cursor.index("column", header.cols)? };
    Ok(Entry { row, col, value: T::parse(cursor, header.field)? })
}

/// What each line of `text` holds. An error has the number of lines before the bad one.
#[inline(always)]
pub(super) fn parse_lines<E>(
    text: &[u8],
    lines: usize,
    parse: &impl Fn(&mut Cursor<'_>) -> Result<E, String>,
) -> Result<Vec<E>, (usize, String)> {
    let (mut cursor, mut items, mut line) = (Cursor(text), Vec::with_capacity(lines.min(text.len() / 2) + 1), 0);
    while !cursor.0.is_empty() {
        if !cursor.end_line() {
            items.push((*parse)(&mut cursor).map_err(|cause| (line, cause))?);
            if !cursor.end_line() {
                return Err((line, format!("{} follows a whole entry", quoted(cursor.word()))));
            }
        }
        line += 1;
    }
    Ok(items)
}
