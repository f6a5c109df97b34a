//! Why a call failed, in terms that each ABI maps to a status.

use std::ffi::{CString, c_char, c_int};

use spargo::Error;

/// The result of a call.
pub type Result<T = ()> = std::result::Result<T, Fault>;

/// The kinds of failure that some vendor's status tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A null handle.
    Handle,
    /// Any other null pointer.
    Pointer,
    /// A size that is negative, or does not agree with another.
    Size,
    /// An unknown enumerator, an invalid index, or a descriptor of the wrong kind.
    Value,
    /// Element types that must be the same and are not.
    Type,
    /// A valid request that is not served.
    Unsupported,
    /// The same, for the type in a matrix descriptor.
    MatrixType,
    /// A descriptor that says that its matrix is unsorted.
    Unsorted,
    /// An allocation that failed.
    Memory,
    /// A result that its index type cannot hold.
    TooLarge,
    /// Not a failure, but the answer to a query.
    ZeroPivot,
    /// No usable device.
    NoDevice,
    /// A failure in a driver.
    Driver,
    /// A panic.
    Internal,
}

/// A cause, and what to tell a person.
#[derive(Debug)]
pub struct Fault(pub Cause, pub Box<str>);

impl Cause {
    /// Fails with this cause.
    #[cold]
    pub fn fail<T>(self, message: impl Into<Box<str>>) -> Result<T> {
        Err(Fault(self, message.into()))
    }

    /// Fails with this cause unless `holds`.
    pub fn unless(self, holds: bool, message: &'static str) -> Result {
        if holds { Ok(()) } else { self.fail(message) }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let cause = match error {
            Error::Shape(_) => Cause::Size,
            Error::Type(_) | Error::Unsupported(_) => Cause::Unsupported,
            Error::OutOfMemory { .. } | Error::ResultTooLarge { .. } => Cause::Memory,
            Error::IndexOverflow { .. } => Cause::TooLarge,
            Error::ZeroPivot { .. } | Error::NotPositive { .. } | Error::Singular { .. } => Cause::ZeroPivot,
            Error::NoDevice { .. } => Cause::NoDevice,
            Error::Driver { .. } => Cause::Driver,
            _ => Cause::Value,
        };
        Self(cause, error.to_string().into())
    }
}

/// The name and the description of each of a vendor's statuses.
pub struct StatusTexts(Vec<[CString; 2]>);

impl StatusTexts {
    /// For statuses that are numbered from zero.
    pub fn new(prefix: &str, names: &[&str]) -> Self {
        let texts = |name: &&str| [format!("{prefix}{name}"), name.to_lowercase().replace('_', " ")];
        Self(names.iter().map(|name| texts(name).map(|text| CString::new(text).unwrap_or_default())).collect())
    }

    fn text(&self, status: c_int, part: usize) -> *const c_char {
        self.0.get(status as usize).map_or(c"unrecognized error code", |texts| &texts[part]).as_ptr()
    }

    /// The enumerator.
    pub fn name(&self, status: c_int) -> *const c_char {
        self.text(status, 0)
    }

    /// The same in plain words.
    pub fn description(&self, status: c_int) -> *const c_char {
        self.text(status, 1)
    }
}
