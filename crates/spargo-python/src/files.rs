//! Matrix Market files.

use std::path::PathBuf;

use pyo3::{exceptions::PyValueError, prelude::*};
use spargo::{Format, Parts};
use spargo_io::{
    Error,
    market::{self, Contents},
};

use crate::{
    error::exception,
    host::Host,
    matrix::Matrix,
    process::Place,
    tensor::{Tensor, flat, lend},
};

fn raised(error: Error, message: String) -> PyErr {
    match error {
        Error::File { error, .. } => raised(*error, message),
        Error::Io(error) => std::io::Error::new(error.kind(), message).into(),
        Error::Matrix(error) => exception(error),
        _ => PyValueError::new_err(message),
    }
}

/// Runs `work` on threads of its own, because a forked child has none of an older pool's.
fn in_pool<T: Send>(py: Python<'_>, work: impl FnOnce() -> spargo_io::Result<T> + Send) -> PyResult<T> {
    py.detach(|| {
        let threads = Place::HOST.enter(0, |cx| Ok(cx.device().threads().unwrap_or(1)))?;
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(std::io::Error::other)?.install(work)
    })
    .map_err(|error| {
        let message = error.to_string();
        raised(error, message)
    })
}

#[derive(IntoPyObject)]
pub enum Read {
    Sparse(Matrix),
    /// The elements column by column, and the shape.
    Dense(Host, (usize, usize)),
}

#[pyfunction]
pub fn read(py: Python<'_>, path: PathBuf) -> PyResult<Read> {
    in_pool(py, || {
        Ok(match market::read_path(path)? {
            (header, Contents::Dense(values)) => Read::Dense(values.into(), (header.rows, header.cols)),
            (_, Contents::Sparse(a)) => {
                let parts = Parts::from(a.into_map(spargo::Array::from));
                Read::Sparse(Matrix::new(Place::HOST, Place::HOST.enter(0, |cx| spargo::Matrix::new(cx, parts))?))
            }
        })
    })
}

#[derive(FromPyObject)]
pub enum Written {
    Sparse(Py<Matrix>),
    /// The transpose, with its elements adjacent.
    Dense(Tensor),
}

#[pyfunction]
pub fn write(py: Python<'_>, path: PathBuf, a: Written) -> PyResult<()> {
    match &a {
        Written::Sparse(a) => {
            let parts = a
                .get()
                .run(py, 0, |cx, a| a.convert(cx, Format::Csr)?.into_parts().try_map(|array| cx.into_host(array)))?;
            let csr = parts.view().into_csr().expect("it was converted");
            in_pool(py, || market::replace_file(path, |out| market::write_sparse(out, csr)))
        }
        Written::Dense(dense) => in_pool(py, || {
            let copy = |cx: &mut _| lend(cx, [&dense.region], [], |cx, [dense], []| cx.download(flat(dense)?));
            let (values, shape) = (Place::HOST.enter(0, copy)?, (dense.region.layout.cols, dense.region.layout.rows));
            market::replace_file(path, |out| market::write_dense(out, shape, values.view()))
        }),
    }
}
