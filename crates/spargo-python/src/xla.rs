//! The [graph operations](crate::graph) as handlers for XLA. The structs are the leading fields of those in version 0.3 of
//! `xla/ffi/api/c_api.h`.

use std::{
    ffi::{CString, c_char, c_int, c_void},
    panic::catch_unwind,
    ptr::{self, NonNull},
    slice,
};

use pyo3::{prelude::*, types::PyCapsule};
use spargo::{Dtype, Error, Result};

use crate::{
    graph::{self, OPERATIONS},
    process::Place,
    tensor::Region,
};

const VERSION: [c_int; 2] = [0, 3];
const METADATA: c_int = 1;
const INVALID_ARGUMENT: c_int = 3;
const RESOURCE_EXHAUSTED: c_int = 8;

/// Most structs start with their size and their extensions.
#[repr(C)]
struct Headed<T> {
    size: usize,
    extension: *mut Extension,
    body: T,
}

impl<T> Headed<T> {
    fn new(body: T) -> Self {
        Self { size: size_of::<Self>(), extension: ptr::null_mut(), body }
    }
}

#[repr(C)]
struct Extension {
    size: usize,
    kind: c_int,
    next: *mut Extension,
    /// Only in one of the kind [`METADATA`].
    metadata: *mut Metadata,
}

#[repr(C)]
struct Metadata {
    size: usize,
    version: Headed<[c_int; 2]>,
    traits: u32,
}

#[repr(C)]
struct Buffer {
    dtype: c_int,
    data: *mut c_void,
    rank: i64,
    dims: *const i64,
}

#[repr(C)]
struct Buffers {
    len: i64,
    kinds: *const c_int,
    buffers: *const *const Headed<Buffer>,
}

#[repr(C)]
struct Frame {
    api: *const Headed<Api>,
    context: *mut c_void,
    stage: c_int,
    arguments: Headed<Buffers>,
    results: Headed<Buffers>,
}

/// The arguments of a function that takes one thing, and takes or gives another.
#[repr(C)]
struct Two<A, B>(A, B);

/// It returns an error, or null.
type Function<A, B> = unsafe extern "C" fn(*mut Headed<Two<A, B>>) -> *mut c_void;

#[repr(C)]
struct Api {
    version: Headed<[c_int; 2]>,
    internal: *const c_void,
    create_error: Function<*const c_char, c_int>,
    _others: [usize; 3],
    get_stream: Function<*mut c_void, usize>,
    _more: [usize; 12],
    get_device: Function<*mut c_void, i32>,
}

/// # Safety
/// The list must be XLA's, on this device.
unsafe fn regions(list: &Buffers, device: Option<i32>) -> Result<Vec<Region>> {
    (0..list.len as usize)
        .map(|own| {
            // SAFETY: as the caller promises; every argument and result is a buffer.
            let buffer = unsafe { &(**list.buffers.add(own)).body };
            let dtype = match buffer.dtype {
                2 => Dtype::I8,
                4 => Dtype::I32,
                5 => Dtype::I64,
                10 => Dtype::F16,
                11 => Dtype::F32,
                12 => Dtype::F64,
                15 => Dtype::C32,
                16 => Dtype::Bf16,
                18 => Dtype::C64,
                other => return Err(Error::Type(format!("Spargo does not have XLA's type {other}"))),
            };
            // SAFETY: a buffer has as many sizes as its rank, is row-major, and outlives the work that is queued on it.
            unsafe {
                let shape =
                    if buffer.rank > 0 { slice::from_raw_parts(buffer.dims, buffer.rank as usize) } else { &[] };
                Region::new(device, buffer.data.expose_provenance(), dtype, shape, None)
            }
        })
        .collect()
}

/// # Safety
/// The frame must be XLA's, for a call on that platform.
unsafe fn execute(frame: &Frame, name: &str, is_cuda: bool) -> Result<()> {
    let (mut stream, mut device) = (Headed::new(Two(frame.context, 0)), Headed::new(Two(frame.context, 0)));
    // SAFETY: as the caller promises; the table is as long as this version's.
    let (inputs, outputs) = unsafe {
        let Headed { size, body: api, .. } = &*frame.api;
        if is_cuda
            && !(*size >= size_of::<Headed<Api>>()
                && (api.get_stream)(&mut stream).is_null()
                && (api.get_device)(&mut device).is_null())
        {
            return Err(Error::Unsupported("this XLA does not tell its stream and its device".into()));
        }
        let device = is_cuda.then_some(device.body.1);
        (regions(&frame.arguments.body, device)?, regions(&frame.results.body, device)?)
    };
    let inputs: [Region; 4] = inputs.try_into().map_err(|_| Error::Argument(format!("`{name}` takes four arrays")))?;
    let place = if is_cuda { Place::open(&format!("cuda:{}", device.body.1))? } else { Place::HOST };
    place.enter(stream.body.1, |cx| graph::run(cx, name, inputs.each_ref(), &outputs))
}

/// # Safety
/// Only XLA may call it.
unsafe extern "C" fn handle<const OPERATION: usize, const IS_CUDA: bool>(frame: *mut Headed<Frame>) -> *mut c_void {
    // SAFETY: XLA passes a valid frame. With the extension, it only asks for the version.
    unsafe {
        let Headed { extension, body: frame, .. } = &*frame;
        if !extension.is_null() && (**extension).kind == METADATA {
            let metadata = (**extension).metadata;
            ((*metadata).version, (*metadata).traits) = (Headed::new(VERSION), 0);
            return ptr::null_mut();
        }
        let outcome = catch_unwind(|| execute(frame, OPERATIONS[OPERATION], IS_CUDA));
        let Err(error) = outcome.unwrap_or_else(|_| Err(Error::Argument("Spargo panicked".into()))) else {
            return ptr::null_mut();
        };
        let code = if let Error::OutOfMemory { .. } = error { RESOURCE_EXHAUSTED } else { INVALID_ARGUMENT };
        let message = CString::new(error.to_string()).unwrap_or_default();
        ((*frame.api).body.create_error)(&mut Headed::new(Two(message.as_ptr(), code)))
    }
}

type Handler = unsafe extern "C" fn(*mut Headed<Frame>) -> *mut c_void;

fn handlers<const IS_CUDA: bool>() -> [Handler; OPERATIONS.len()] {
    [
        handle::<0, IS_CUDA>,
        handle::<1, IS_CUDA>,
        handle::<2, IS_CUDA>,
        handle::<3, IS_CUDA>,
        handle::<4, IS_CUDA>,
        handle::<5, IS_CUDA>,
    ]
}

/// The name, the platform and the capsule of each handler.
#[pyfunction]
pub fn xla_handlers(py: Python<'_>) -> PyResult<Vec<(&'static str, &'static str, Bound<'_, PyCapsule>)>> {
    let mut all = Vec::new();
    for (platform, handlers) in [("cpu", handlers::<false>()), ("CUDA", handlers::<true>())] {
        for (name, handler) in OPERATIONS.into_iter().zip(handlers) {
            let pointer = NonNull::new(handler as *mut c_void).expect("a function has an address");
            // SAFETY: the function lives as long as the process.
            all.push((name, platform, unsafe {
                PyCapsule::new_with_pointer(py, pointer, c"xla._CUSTOM_CALL_TARGET")
            }?));
        }
    }
    Ok(all)
}
