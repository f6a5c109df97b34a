//! `spargo._native`: what the Python package calls. It passes arrays on, and holds no numerics.

mod error;
mod files;
mod graph;
mod host;
mod krylov;
mod matrix;
mod process;
mod solve;
mod sparse;
mod tensor;
mod xla;

#[pyo3::pymodule]
mod _native {
    use std::{ffi::OsString, path::PathBuf};

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        files::{read, write},
        graph::{Analysis, run_graph},
        host::Host,
        krylov::iterate,
        matrix::Matrix,
        process::{forked, release_stream, synchronize},
        solve::solve_banded,
        sparse::multiply_once,
        xla::xla_handlers,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let prefix: PathBuf = module.py().import("sys")?.getattr("prefix")?.extract()?;
        spargo_gpu::library::PYTHON_PREFIX.get_or_init(|| prefix);
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }

    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| spargo_cli::main(arguments))
    }
}
