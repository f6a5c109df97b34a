//! Why a matrix could not be read, made or written.

use std::io;

/// The result of reading, generating or writing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with the place and the cause. The caller knows the file, and adds its name.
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
    /// A body with more or fewer entries than its header declares.
    #[error("the header declares {declared} entries, but the file has {found}")]
    Count {
        /// The header's count.
        declared: u128,
        /// The body's count.
        found: usize,
    },
    /// A generator that does not exist, or sizes that it does not take.
    #[error("{0}")]
    Generator(String),
    /// A matrix that does not fit in memory, or whose arrays do not agree.
    #[error(transparent)]
    Matrix(#[from] spargo_core::Error),
}
