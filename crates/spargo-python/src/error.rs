//! Spargo's errors as Python's exceptions.

use pyo3::{
    exceptions::{PyIndexError, PyMemoryError, PyRuntimeError, PyTypeError, PyValueError},
    import_exception,
    prelude::*,
};
use spargo::Error;

import_exception!(numpy.linalg, LinAlgError);

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Index(_) => PyIndexError::new_err(message),
        Error::Type(_) => PyTypeError::new_err(message),
        Error::OutOfMemory { .. } | Error::ResultTooLarge { .. } => PyMemoryError::new_err(message),
        Error::ZeroPivot { .. } | Error::NotPositive { .. } | Error::Singular { .. } => LinAlgError::new_err(message),
        Error::Driver { .. } => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// Runs `work` while other Python threads may run.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> spargo::Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(exception)
}
