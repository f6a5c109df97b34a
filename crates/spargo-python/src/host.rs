//! Host memory that NumPy takes over, or views.

use std::{any::Any, sync::Arc};

use pyo3::{prelude::*, types::PyDict};
use spargo::{Array, Context, Dtype, HostVec, Result, Storage, View};

/// NumPy's name for a type.
pub fn name(dtype: Dtype) -> &'static str {
    match dtype {
        Dtype::I8 => "int8",
        Dtype::I32 => "int32",
        Dtype::I64 => "int64",
        Dtype::F16 => "float16",
        Dtype::Bf16 => "bfloat16",
        Dtype::F32 => "float32",
        Dtype::F64 => "float64",
        Dtype::C32 => "complex64",
        Dtype::C64 => "complex128",
    }
}

pub fn dtype(text: &str) -> Result<Dtype> {
    Dtype::ALL
        .into_iter()
        .find(|&dtype| name(dtype) == text)
        .ok_or_else(|| spargo::Error::Type(format!("Spargo has no {text}")))
}

/// A vector that `numpy.asarray` takes with no copy.
#[pyclass(frozen, module = "spargo._native")]
pub struct Host {
    address: u64,
    dtype: Dtype,
    len: usize,
    is_read_only: bool,
    _owner: Arc<dyn Any + Send + Sync>,
}

impl From<HostVec> for Host {
    fn from(mut array: HostVec) -> Self {
        let address = array.view_mut().into_bytes().as_mut_ptr().expose_provenance() as u64;
        Self { address, dtype: array.dtype(), len: array.len(), is_read_only: false, _owner: Arc::new(array) }
    }
}

impl Host {
    pub fn of(cx: &Context, array: Array) -> Result<Self> {
        cx.into_host(array).map(Self::from)
    }

    /// A read-only view of an array that `owner` holds and never changes. From a GPU it is a copy.
    pub fn view(cx: &Context, array: View<'_>, owner: Arc<dyn Any + Send + Sync>) -> Result<Self> {
        match array.address().filter(|_| cx.device().threads().is_some()) {
            Some(address) => {
                Ok(Self { address, dtype: array.dtype(), len: array.len(), is_read_only: true, _owner: owner })
            }
            None => Ok(Self { is_read_only: true, ..cx.download(array)?.into() }),
        }
    }
}

#[pymethods]
impl Host {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let kind = if self.dtype.is_integer() {
            'i'
        } else if self.dtype.is_complex() {
            'c'
        } else {
            'f'
        };
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", (self.len,))?;
        interface.set_item("typestr", format!("={kind}{}", self.dtype.size()))?;
        interface.set_item("data", (self.address, self.is_read_only))?;
        Ok(interface)
    }
}
