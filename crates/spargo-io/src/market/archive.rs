//! The matrix in a tar archive, as the SuiteSparse collection serves them.

use std::io::Read;

use super::{Contents, Header, read::read_text};
use crate::{Error, Result};

/// Where a tar archive says what it is.
const MAGIC: (usize, &[u8]) = (257, b"ustar");

/// The leading bytes that [`is_archive`] needs.
pub(super) const HEAD: usize = MAGIC.0 + MAGIC.1.len();

/// A comment could hold the word, but not the zeros that pad a member's name.
pub(super) fn is_archive(head: &[u8]) -> bool {
    head.get(MAGIC.0..).is_some_and(|rest| rest.starts_with(MAGIC.1)) && head.contains(&0)
}

/// Reads `NAME/NAME.mtx`, beside which lie right-hand sides and the like, or else the archive's only `.mtx` file.
pub(super) fn read(source: impl Read) -> Result<(Header, Contents)> {
    let (mut archive, mut others, mut first) = (tar::Archive::new(source), Vec::new(), None);
    let mut main = None;
    for member in archive.entries()? {
        let member = member?;
        let path = member.path()?.into_owned();
        let (stem, folder) =
            (path.file_stem().unwrap_or_default(), path.parent().and_then(|folder| folder.file_name()));
        // macOS adds a hidden file of attributes beside each one.
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mtx"))
            || stem.as_encoded_bytes().starts_with(b"._")
        {
            continue;
        }
        let read = |member| read_text(member).map_err(|error| error.in_file(&path));
        if folder == Some(stem) && main.is_none() {
            first = None;
            main = Some(read(member)?);
        } else {
            first = (others.is_empty() && main.is_none()).then(|| read(member));
            others.push(path.to_string_lossy().escape_debug().to_string());
        }
    }
    // Reading on lets the decompressor see its checksum.
    std::io::copy(&mut archive.into_inner(), &mut std::io::sink())?;
    main.map(Ok).or(first).unwrap_or_else(|| {
        Err(Error::Archive(match &others[..] {
            [one, two, ..] => format!(
                "it has {} .mtx files, such as {one} and {two}, and none is named after its folder",
                others.len()
            ),
            _ => "it has no .mtx file".into(),
        }))
    })
}
