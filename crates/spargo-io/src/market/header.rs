//! The banner and the size line.

use std::{fmt, io::BufRead};

use spargo_core::Dtype;

use crate::{Error, Result};

/// The longest line that is read. It stops a file of another kind from being taken in whole.
pub(super) const MAX_LINE: usize = 1 << 20;

/// The most rows, and the most entries. Either would fill terabytes.
const MAX_COUNT: u128 = 1 << 40;

macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident, $what:literal { $($(#[$variant_doc:meta])* $variant:ident = $word:literal $(| $alias:literal)*,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            fn parse(word: Option<&str>) -> Result<Self, String> {
                match word {
                    $(Some($word $(| $alias)*) => Ok(Self::$variant),)*
                    _ => Err(format!("the {} is {}, not one of {}", $what, quoted(word.unwrap_or("").as_bytes()), [$($word),*].join(", "))),
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $word,)*
                })
            }
        }
    };
}

keywords! {
    /// How the body lists the matrix.
    Layout, "format" {
        /// A row, a column and a value for each entry.
        Coordinate = "coordinate",
        /// Every value, column by column.
        Array = "array",
    }
}

keywords! {
    /// The kind of the values.
    Field, "field" {
        /// Read as f64.
        Real = "real" | "double",
        /// Read as c64.
        Complex = "complex",
        /// Read as i64.
        Integer = "integer" | "unsigned-integer",
        /// No values: every entry is read as an f64 one.
        Pattern = "pattern",
    }
}

impl Field {
    /// The field in which values of `dtype` are written.
    pub fn of(dtype: Dtype) -> Self {
        match dtype {
            _ if dtype.is_integer() => Self::Integer,
            _ if dtype.is_complex() => Self::Complex,
            _ => Self::Real,
        }
    }
}

keywords! {
    /// What the body leaves out.
    Symmetry, "symmetry" {
        /// Nothing.
        General = "general",
        /// One triangle, which equals the other.
        Symmetric = "symmetric",
        /// The diagonal, and one triangle, which is the other's negative.
        SkewSymmetric = "skew-symmetric",
        /// One triangle, which is the other's conjugate.
        Hermitian = "hermitian",
    }
}

/// What a file says about its matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// How the body lists the matrix.
    pub layout: Layout,
    /// The kind of the values.
    pub field: Field,
    /// What the body leaves out. The reader fills it in.
    pub symmetry: Symmetry,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The entries that the body lists.
    pub(super) listed: usize,
    /// A `vector` has one column, and its entries name none.
    pub(super) is_vector: bool,
}

/// Text from a file, cut short and with control characters escaped, for a message.
pub(super) fn quoted(text: &[u8]) -> String {
    if text.is_empty() {
        return "missing".into();
    }
    let shown = String::from_utf8_lossy(&text[..text.len().min(40)]);
    format!("`{}{}`", shown.escape_debug(), if text.len() > 40 { "…" } else { "" })
}

fn parse_banner(line: &[u8]) -> Result<Header, String> {
    let text = String::from_utf8_lossy(line).to_lowercase();
    let mut words = text.trim_start_matches('%').split_ascii_whitespace();
    if !text.starts_with('%') || words.next() != Some("matrixmarket") {
        return Err(format!("a Matrix Market file starts with `%%MatrixMarket`, not {}", quoted(line)));
    }
    let is_vector = match words.next() {
        Some(object @ ("matrix" | "vector")) => object == "vector",
        other => return Err(format!("the object is {}, not matrix or vector", quoted(other.unwrap_or("").as_bytes()))),
    };
    let (layout, field, symmetry) =
        (Layout::parse(words.next())?, Field::parse(words.next())?, Symmetry::parse(words.next())?);
    if (layout, field) == (Layout::Array, Field::Pattern) {
        return Err("an array has values, so its field cannot be pattern".into());
    }
    Ok(Header { layout, field, symmetry, rows: 0, cols: 0, listed: 0, is_vector })
}

fn parse_sizes(header: Header, line: &[u8]) -> Result<Header, String> {
    let names: &[&str] = match (header.layout, header.is_vector) {
        (Layout::Coordinate, false) => &["rows", "columns", "entries"],
        (Layout::Coordinate, true) => &["rows", "entries"],
        (Layout::Array, false) => &["rows", "columns"],
        (Layout::Array, true) => &["rows"],
    };
    let text = String::from_utf8_lossy(line);
    let sizes: Option<Vec<usize>> =
        text.split_ascii_whitespace().map(|word| usize::try_from(word.parse::<i64>().ok()?).ok()).collect();
    let Some(sizes) = sizes.filter(|sizes| sizes.len() == names.len()) else {
        return Err(format!("the size line must give the {}, but is {}", names.join(", "), quoted(line)));
    };
    let (rows, cols) = (sizes[0], if header.is_vector { 1 } else { sizes[1] });
    if header.symmetry != Symmetry::General && rows != cols {
        return Err(format!("a {} matrix must be square, not {rows} × {cols}", header.symmetry));
    }
    let order = rows as u128;
    let listed = match (header.layout, header.symmetry) {
        (Layout::Coordinate, _) => sizes[sizes.len() - 1] as u128,
        (Layout::Array, Symmetry::General) => order * cols as u128,
        (Layout::Array, Symmetry::SkewSymmetric) => order * order.saturating_sub(1) / 2,
        (Layout::Array, _) => order * (order + 1) / 2,
    };
    if let Some((count, what)) =
        [(order, "rows"), (listed, "entries")].into_iter().find(|(count, _)| *count > MAX_COUNT)
    {
        return Err(format!("the header claims {count} {what}, and a file may have {MAX_COUNT} at most"));
    }
    Ok(Header { rows, cols, listed: listed as usize, ..header })
}

impl Header {
    /// Reads up to the end of the size line, and returns the number of lines read.
    pub(super) fn read(reader: &mut impl BufRead) -> Result<(Self, usize)> {
        let (mut banner, mut buffer) = (None, Vec::new());
        for line in 1.. {
            let malformed = |cause| Error::Malformed { line, cause };
            buffer.clear();
            if std::io::Read::take(&mut *reader, MAX_LINE as u64).read_until(b'\n', &mut buffer)? == 0 {
                let missing = if banner.is_some() { "size line" } else { "`%%MatrixMarket` banner" };
                return Err(malformed(format!("the file ends before its {missing}")));
            }
            let text = buffer.trim_ascii();
            if text.contains(&b'\r') {
                return Err(malformed("lines end in a carriage return alone: save the file with LF or CRLF".into()));
            }
            match banner {
                None if !text.is_empty() => banner = Some(parse_banner(text).map_err(malformed)?),
                _ if buffer.len() == MAX_LINE => return Err(malformed(too_long())),
                Some(header) if !text.is_empty() && text[0] != b'%' => {
                    return Ok((parse_sizes(header, text).map_err(malformed)?, line));
                }
                _ => {}
            }
        }
        unreachable!("the input ends")
    }
}

pub(super) fn too_long() -> String {
    format!("the line is longer than {MAX_LINE} bytes")
}
