//! Why a matrix could not be read, made or written.

use std::{
    io,
    path::{Path, PathBuf},
};

/// The result of reading, generating or writing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with the place and the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system could not read or write.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A line that Matrix Market does not allow.
    #[error("line {line}: {cause}")]
    Malformed {
        /// The line, from one.
        line: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// An archive that does not show which of its files is the matrix.
    #[error("the archive does not hold one matrix: {0}")]
    Archive(String),
    /// Another error, in the file of this name.
    #[error("{}: {error}", path.display())]
    File {
        /// The file, or the member of an archive.
        path: PathBuf,
        /// What went wrong there.
        error: Box<Error>,
    },
    /// A generator that does not exist, or sizes that it does not take.
    #[error("{0}")]
    Generator(String),
    /// A matrix that does not fit in memory, or whose arrays do not agree.
    #[error(transparent)]
    Matrix(#[from] spargo_core::Error),
}

impl Error {
    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self::File { path: path.into(), error: self.into() }
    }
}
