//! The errors that every operation returns.

/// The result of a Spargo call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An offset or index that the format does not allow.
    #[error("{array}[{position}] is {value}, but must be {expected}")]
    InvalidEntry {
        /// The array that holds it.
        array: &'static str,
        /// Its place in that array, from zero.
        position: usize,
        /// What was found.
        value: i64,
        /// What is allowed there.
        expected: String,
    },
    /// Lengths or dimensions that do not agree.
    #[error("shape mismatch: {0}")]
    Shape(String),
    /// A row, a column or a mask that does not fit the matrix that it is to select from.
    #[error("{0}")]
    Index(String),
    /// Element types that the operation does not combine.
    #[error("type mismatch: {0}")]
    Type(String),
    /// A count that the chosen index type cannot hold.
    #[error("{count} {what} are too many for 32-bit {array}: use 64-bit {array}")]
    IndexOverflow {
        /// What was counted.
        what: &'static str,
        /// The count.
        count: usize,
        /// The array whose type is too narrow.
        array: &'static str,
    },
    /// An argument that is wrong in some other way.
    #[error("{0}")]
    Argument(String),
    /// An operand that lives on another device than the call.
    #[error("an operand is on {found}, but the call runs on {expected}")]
    WrongDevice {
        /// Where the operand is.
        found: String,
        /// Where the call runs.
        expected: String,
    },
    /// A device that is absent, or lacks its driver or compiler.
    #[error("device {device} is not available: {reason}")]
    NoDevice {
        /// The device's name.
        device: String,
        /// What is missing.
        reason: String,
    },
    /// Something that this device cannot do.
    #[error("not supported: {0}")]
    Unsupported(String),
    /// An allocation that failed.
    #[error("out of memory: could not allocate {bytes} bytes")]
    OutOfMemory {
        /// The size asked for.
        bytes: u128,
    },
    /// A result for whose entries there is no room. It was not allocated.
    #[error("out of memory: the result has {entries} entries, which take {bytes} bytes")]
    ResultTooLarge {
        /// The entries that it has.
        entries: u128,
        /// The size of their indices and values.
        bytes: u128,
    },
    /// A pivot that is zero or has no entry.
    #[error("the pivot of row {row} is zero or missing")]
    ZeroPivot {
        /// The lowest such row, in the matrix's base.
        row: usize,
    },
    /// A pivot of an incomplete Cholesky factorisation that is not positive, or has no entry.
    #[error("the pivot of row {row} is not positive, so there is no incomplete Cholesky factor")]
    NotPositive {
        /// The lowest such row, in the matrix's base.
        row: usize,
    },
    /// A banded system whose elimination met a zero pivot.
    #[error("system {system} is singular, or needs pivoting")]
    Singular {
        /// The first such system or right-hand side, from zero.
        system: usize,
    },
    /// A failure inside a GPU driver or its compiler.
    #[error("{call} failed: {message}")]
    Driver {
        /// The call that failed.
        call: &'static str,
        /// The driver's own words.
        message: String,
    },
}
