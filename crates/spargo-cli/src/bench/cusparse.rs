//! cuSPARSE as a peer. The signatures and constants are those of `cusparse.h` in CUDA 12 and 13.

use std::{
    ffi::{c_int, c_void},
    ptr,
};

use anyhow::{Context as _, Result};
use libloading::Library;
use spargo::{Array, Context, Dtype, HostVec, Number, Storage};

use super::{
    case::Case,
    clock::Timing,
    peer::{Attempt, Cleanup, Peer, Vendor, call, check, pointer},
    sliced_ell::SlicedEll,
};

type Handle = *mut c_void;

const DEFAULT: c_int = 0;
const CSR_ALG1: c_int = 2;
const CSR_ALG2: c_int = 3;
const SELL_ALG1: c_int = 5;
const BASE_ZERO: c_int = 0;
/// The heights of slice that are tried.
const SLICE_HEIGHTS: [usize; 2] = [32, 128];

fn data_type(dtype: Dtype) -> c_int {
    match dtype {
        Dtype::F32 => 0,
        Dtype::F64 => 1,
        Dtype::C32 => 4,
        _ => 5,
    }
}

fn index_type(array: &Array) -> c_int {
    if array.dtype() == Dtype::I32 { 2 } else { 3 }
}

pub struct Cusparse {
    library: Library,
    handle: Handle,
    version: c_int,
}

impl Cusparse {
    pub fn open(cx: &Context) -> Result<Self> {
        // The stream's context becomes this thread's, so that the handle belongs to the same device.
        cx.synchronize()?;
        let (mut handle, mut version) = (ptr::null_mut(), 0);
        // SAFETY: the library is NVIDIA's, the signatures are its header's, and the outputs are live.
        unsafe {
            let library = spargo_gpu::library::open(&["libcusparse.so.12", "cusparse64_12.dll"])
                .context("cuSPARSE 12 was not found")?;
            call!(library, "cusparseCreate", &mut handle => *mut Handle)?;
            call!(library, "cusparseSetStream", handle => Handle, cx.raw_stream()? => Handle)?;
            call!(library, "cusparseGetVersion", handle => Handle, &mut version => *mut c_int)?;
            Ok(Self { library, handle, version })
        }
    }

    /// Destroys a descriptor when the result is dropped.
    fn owning(&self, destroy: &'static str, descriptor: Handle) -> Cleanup<impl FnMut()> {
        // SAFETY: the descriptor is live, and this is its only owner.
        let destroy = move || unsafe { call!(self.library, destroy, descriptor => Handle) };
        Cleanup(move || drop(destroy()))
    }

    fn vector(&self, array: &Array) -> Result<(Handle, Cleanup<impl FnMut() + use<'_>>)> {
        let mut vector = ptr::null_mut();
        // SAFETY: the signature is the header's, and `vector` is a live output.
        unsafe {
            call!(self.library, "cusparseCreateDnVec", &mut vector => *mut Handle, array.len() as i64 => i64,
                pointer(array)? => Handle, data_type(array.dtype()) => c_int)
        }?;
        Ok((vector, self.owning("cusparseDestroyDnVec", vector)))
    }

    fn time_csr(&self, cx: &mut Context, case: &mut Case<'_>, algorithm: c_int) -> Result<Timing> {
        let (mut matrix, pattern, values) = (ptr::null_mut(), &case.a.pattern, &case.a.values);
        // SAFETY: the signature is the header's, and the case's arrays outlive the descriptor.
        unsafe {
            call!(self.library, "cusparseCreateCsr", &mut matrix => *mut Handle, pattern.rows as i64 => i64,
                pattern.cols as i64 => i64, values.len() as i64 => i64, pointer(&pattern.offsets)? => Handle,
                pointer(&pattern.indices)? => Handle, pointer(values)? => Handle, index_type(&pattern.offsets) => c_int,
                index_type(&pattern.indices) => c_int, BASE_ZERO => c_int, data_type(values.dtype()) => c_int)
        }?;
        self.time(cx, case, matrix, algorithm)
    }

    fn time_sliced(&self, cx: &mut Context, case: &mut Case<'_>, height: usize) -> Result<Timing> {
        let sliced = SlicedEll::new(case.host, height)?;
        let (offsets, indices) = (cx.upload(&sliced.offsets[..])?, cx.upload(&sliced.indices[..])?);
        let (mut matrix, pattern, values) = (ptr::null_mut(), &case.a.pattern, cx.upload(sliced.values.view())?);
        // SAFETY: the signature is the header's, and the arrays outlive the descriptor.
        unsafe {
            call!(self.library, "cusparseCreateSlicedEll", &mut matrix => *mut Handle, pattern.rows as i64 => i64,
                pattern.cols as i64 => i64, case.a.values.len() as i64 => i64, values.len() as i64 => i64,
                height as i64 => i64, pointer(&offsets)? => Handle, pointer(&indices)? => Handle,
                pointer(&values)? => Handle, index_type(&offsets) => c_int, index_type(&indices) => c_int,
                BASE_ZERO => c_int, data_type(values.dtype()) => c_int)
        }?;
        self.time(cx, case, matrix, SELL_ALG1)
    }

    /// Times the product with `matrix`, and destroys it. All but the default algorithm are preprocessed.
    fn time(&self, cx: &mut Context, case: &mut Case<'_>, matrix: Handle, algorithm: c_int) -> Result<Timing> {
        type Step = unsafe extern "C" fn(
            Handle,
            c_int,
            *const u8,
            Handle,
            Handle,
            *const u8,
            Handle,
            c_int,
            c_int,
            Handle,
        ) -> c_int;
        let _matrix = self.owning("cusparseDestroySpMat", matrix);
        let ((x, _x), (y, _y)) = (self.vector(&case.vectors.x)?, self.vector(&case.vectors.y)?);
        let (dtype, op) = (case.a.values.dtype(), case.op as c_int);
        let scalars = HostVec::collect(dtype, [1, 0].into_iter().map(Number::Int))?;
        let (one, zero) = scalars.view().bytes().split_at(dtype.size());
        let step = |name: &'static str| -> Result<_> {
            // SAFETY: the three steps differ only in what their last pointer points to.
            let function = *unsafe { self.library.get::<Step>(name) }?;
            Ok(move |last| {
                // SAFETY: the descriptors and scalars are live, and each caller passes what its step needs last.
                check(name, unsafe {
                    function(
                        self.handle,
                        op,
                        one.as_ptr(),
                        matrix,
                        x,
                        zero.as_ptr(),
                        y,
                        data_type(dtype),
                        algorithm,
                        last,
                    )
                })
            })
        };
        let mut bytes = 0usize;
        step("cusparseSpMV_bufferSize")?(ptr::from_mut(&mut bytes).cast())?;
        let buffer = cx.zeros(Dtype::I8, bytes)?;
        let (workspace, multiply) = (pointer(&buffer)?, step("cusparseSpMV")?);
        if algorithm != DEFAULT {
            // Versions before 12.3 have no such step, and some formats do not take it.
            if let Err(error) = step("cusparseSpMV_preprocess").and_then(|preprocess| preprocess(workspace)) {
                tracing::info!("not preprocessed: {error}");
            }
        }
        Ok(case.vectors.time(cx, |_, _, _| multiply(workspace))?.0)
    }
}

impl Peer for Cusparse {
    fn vendor(&self) -> Vendor {
        Vendor::Cusparse
    }

    fn version(&self) -> String {
        format!("{}.{}.{}", self.version / 1000, self.version / 100 % 10, self.version % 100)
    }

    fn attempts(&self, cx: &mut Context, case: &mut Case<'_>) -> Vec<Attempt> {
        let csr = [("default", 0, DEFAULT), ("CSR_ALG1", 1, CSR_ALG1), ("CSR_ALG2", 1, CSR_ALG2)];
        let mut attempts =
            csr.map(|(name, mode, algorithm)| Attempt::new(name, mode, self.time_csr(cx, case, algorithm))).to_vec();
        attempts.extend(
            SLICE_HEIGHTS.map(|height| Attempt::new(format!("SELL-{height}"), 2, self.time_sliced(cx, case, height))),
        );
        attempts
    }
}

impl Drop for Cusparse {
    fn drop(&mut self) {
        drop(self.owning("cusparseDestroy", self.handle));
    }
}
