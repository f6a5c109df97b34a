//! Other libraries' dense arrays, borrowed by DLPack.

use std::{ptr, slice};

use dlpack_ffi::{DLDeviceType, DLManagedTensor, DLManagedTensorVersioned, DLPACK_FLAG_BITMASK_READ_ONLY, DLTensor};
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    intern,
    prelude::*,
    sync::PyOnceLock,
    types::{PyCapsule, PyDict},
};
use spargo::{
    Array, Context, Dtype, Error, HostSlice, HostSliceMut, Result, Storage, View, ViewMut, spmm::Dense, with_type,
};

use crate::error::exception;

/// Memory that holds a vector, as one column, or a matrix.
#[derive(Clone, Copy)]
pub struct Region {
    /// The CUDA device, unless it is on the host.
    device: Option<i32>,
    address: usize,
    len: usize,
    is_writable: bool,
    pub dtype: Dtype,
    pub layout: Dense<()>,
}

/// A region, and the capsule that keeps it alive.
pub struct Tensor {
    pub region: Region,
    _capsule: Py<PyCapsule>,
}

impl Region {
    /// With no strides it is row-major.
    ///
    /// # Safety
    /// Every element must be allocated on that device for as long as the region is used.
    pub unsafe fn new(
        device: Option<i32>,
        address: usize,
        dtype: Dtype,
        shape: &[i64],
        strides: Option<&[i64]>,
    ) -> Result<Self> {
        let (rows, cols) = match *shape {
            [rows] => (rows as usize, 1),
            [rows, cols] => (rows as usize, cols as usize),
            _ => return Err(Error::Shape(format!("an operand has 1 or 2 dimensions, not {}", shape.len()))),
        };
        // The stride along a side of one element is arbitrary.
        let stride = |side: usize, len: usize, plain: usize| {
            strides.filter(|_| len > 1).map_or(plain as isize, |strides| strides[side] as isize)
        };
        let layout = Dense {
            strides: (stride(0, rows, cols), stride(1, cols, 1)),
            ..Dense::new((rows, cols), spargo::Order::RowMajor, ())
        };
        let reach = layout.reach(1);
        let (first, len) = (reach.start.unsigned_abs() as usize, (reach.end - reach.start) as usize);
        if len > 0 && !address.is_multiple_of(dtype.real().size()) {
            return Err(Error::Argument(format!("an array of {dtype} is not aligned")));
        }
        Ok(Self {
            device,
            address: address - first * dtype.size(),
            len,
            is_writable: true,
            dtype,
            layout: Dense { first, ..layout },
        })
    }

    fn host(&self) -> *mut [u8] {
        let start = if self.len == 0 {
            ptr::dangling_mut::<u128>().cast()
        } else {
            ptr::with_exposed_provenance_mut(self.address)
        };
        ptr::slice_from_raw_parts_mut(start, self.len)
    }

    fn read(&self) -> HostSlice<'_> {
        // SAFETY: the region is on the host, allocated and aligned, and no output overlaps it.
        with_type!(self.dtype, T => unsafe { slice::from_raw_parts(self.host().cast::<T>(), self.len) }.into())
    }

    /// # Safety
    /// Nothing else in this call may use the region.
    unsafe fn write(&self) -> HostSliceMut<'_> {
        // SAFETY: the region is on the host, allocated, aligned and writable, and as the caller promises.
        with_type!(self.dtype, T => unsafe { slice::from_raw_parts_mut(self.host().cast::<T>(), self.len) }.into())
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.device == other.device
            && self.address.max(other.address)
                < (self.address + self.len * self.dtype.size()).min(other.address + other.len * other.dtype.size())
    }

    /// A copy on the context's GPU if it is on the host. Any other difference of devices is an error.
    fn staged(&self, cx: &Context) -> Result<Option<Array>> {
        let device = cx.device();
        match self.device {
            None => device.threads().is_none().then(|| cx.upload(self.read())).transpose(),
            Some(index) if device.to_string() == format!("cuda:{index}") => Ok(None),
            Some(index) => Err(Error::WrongDevice { found: format!("cuda:{index}"), expected: device.to_string() }),
        }
    }
}

/// Lends regions to `work` on the context's device. Those on the host are copied to a GPU, and the outputs back.
pub fn lend<T, const N: usize, const M: usize>(
    cx: &mut Context,
    inputs: [&Region; N],
    outputs: [&Region; M],
    work: impl FnOnce(&mut Context, [Dense<View<'_>>; N], [Dense<ViewMut<'_>>; M]) -> Result<T>,
) -> Result<T> {
    for (number, output) in outputs.iter().enumerate() {
        if !output.is_writable || inputs.iter().chain(&outputs[..number]).any(|other| other.overlaps(output)) {
            return Err(Error::Argument("the output is read-only, or overlaps an input".into()));
        }
    }
    let (mut read, mut written) = ([const { None }; N], [const { None }; M]);
    for (copy, region) in read.iter_mut().chain(&mut written).zip(inputs.iter().chain(&outputs)) {
        *copy = region.staged(cx)?;
    }
    let (device, aligned) = (cx.device(), "a region is aligned, and on this device");
    // SAFETY: the regions are allocated on their devices, and the outputs overlap nothing.
    let result = unsafe {
        let inputs = std::array::from_fn(|own| {
            let region = inputs[own];
            region.layout.with(match (&read[own], region.device) {
                (Some(copy), _) => copy.view(),
                (None, None) => region.read().into(),
                (None, Some(_)) => {
                    View::from_address(&device, region.address as u64, region.dtype, region.len).expect(aligned)
                }
            })
        });
        let mut copies = written.iter_mut();
        let outputs = outputs.map(|region| {
            region.layout.with(match (copies.next().and_then(Option::as_mut), region.device) {
                (Some(copy), _) => copy.view_mut(),
                (None, None) => region.write().into(),
                (None, Some(_)) => {
                    ViewMut::from_address(&device, region.address as u64, region.dtype, region.len).expect(aligned)
                }
            })
        });
        work(cx, inputs, outputs)
    }?;
    for (copy, region) in written.iter().zip(outputs).filter_map(|(copy, region)| Some((copy.as_ref()?, region))) {
        // SAFETY: `work` has ended.
        unsafe { region.write() }.into_bytes().copy_from_slice(cx.download(copy)?.view().bytes());
    }
    Ok(result)
}

/// The array of a region whose elements are adjacent, row by row.
pub fn flat<S: Storage>(dense: Dense<S>) -> Result<S> {
    match dense.data.is_empty() || dense.strides == (dense.cols as isize, 1) {
        true => Ok(dense.data),
        false => Err(Error::Argument("the arrays of a sparse matrix must be contiguous".into())),
    }
}

/// # Safety
/// The tensor must be valid, and stay so for as long as the region is used.
unsafe fn region(tensor: &DLTensor) -> PyResult<Region> {
    let device = match tensor.device.device_type {
        DLDeviceType::kDLCPU | DLDeviceType::kDLCUDAHost => None,
        DLDeviceType::kDLCUDA | DLDeviceType::kDLCUDAManaged => Some(tensor.device.device_id),
        DLDeviceType(other) => {
            return Err(PyValueError::new_err(format!(
                "an operand is on DLPack's device type {other}, not the CPU or CUDA"
            )));
        }
    };
    let dtype = match (tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes) {
        (0, 8, 1) => Dtype::I8,
        (0, 32, 1) => Dtype::I32,
        (0, 64, 1) => Dtype::I64,
        (2, 16, 1) => Dtype::F16,
        (2, 32, 1) => Dtype::F32,
        (2, 64, 1) => Dtype::F64,
        (4, 16, 1) => Dtype::Bf16,
        (5, 64, 1) => Dtype::C32,
        (5, 128, 1) => Dtype::C64,
        (code, bits, _) => {
            return Err(PyTypeError::new_err(format!("Spargo has no type of {bits} bits with DLPack's code {code}")));
        }
    };
    // SAFETY: as the caller promises; either list is null or has an element for each dimension.
    unsafe {
        let [shape, strides] = [tensor.shape, tensor.strides]
            .map(|list| (!list.is_null()).then(|| slice::from_raw_parts(list, tensor.ndim as usize)));
        Region::new(
            device,
            tensor.data.expose_provenance() + tensor.byte_offset as usize,
            dtype,
            shape.unwrap_or_default(),
            strides,
        )
        .map_err(exception)
    }
}

/// From a capsule or a NumPy array. The capsule is held and not consumed, so its own destructor gives the memory back.
impl FromPyObject<'_, '_> for Tensor {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        static VERSION: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
        let py = object.py();
        let capsule = match object.cast::<PyCapsule>() {
            Ok(capsule) => capsule.to_owned(),
            Err(_) => {
                let version = VERSION.get_or_try_init(py, || {
                    pyo3::types::IntoPyDict::into_py_dict([("max_version", (1, 0))], py).map(Bound::unbind)
                })?;
                object.call_method(intern!(py, "__dlpack__"), (), Some(version.bind(py)))?.cast_into()?
            }
        };
        // SAFETY: a capsule of either name points to that struct, which is valid while the capsule is held.
        let region = unsafe {
            if capsule.is_valid_checked(Some(c"dltensor")) {
                region(&capsule.pointer_checked(Some(c"dltensor"))?.cast::<DLManagedTensor>().as_ref().dl_tensor)?
            } else {
                let managed =
                    capsule.pointer_checked(Some(c"dltensor_versioned"))?.cast::<DLManagedTensorVersioned>().as_ref();
                if managed.version.major != 1 {
                    return Err(PyValueError::new_err(format!(
                        "an operand has version {} of DLPack, not 1",
                        managed.version.major
                    )));
                }
                Region {
                    is_writable: managed.flags & u64::from(DLPACK_FLAG_BITMASK_READ_ONLY) == 0,
                    ..region(&managed.dl_tensor)?
                }
            }
        };
        Ok(Self { region, _capsule: capsule.unbind() })
    }
}
