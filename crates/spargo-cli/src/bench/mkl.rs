//! Intel's MKL as a peer. The signatures and constants are those of `mkl_spblas.h`, with 32-bit integers.

use std::{
    ffi::{CStr, c_int, c_void},
    ptr, thread,
    time::Duration,
};

use anyhow::{Context as _, Result, ensure};
use libloading::Library;
use spargo::{Context, Dtype, Number, Scalar, Storage, c32, c64};

use super::{
    case::Case,
    clock::Timing,
    peer::{Attempt, Cleanup, Peer, Vendor, call, check, pointer},
};

type Handle = *mut c_void;

const NON_TRANSPOSE: c_int = 10;
const BASE_ZERO: c_int = 0;
const MEMORY_AGGRESSIVE: c_int = 81;
const INTERFACE_LP64: c_int = 0;
/// Enough expected calls for any optimisation to pay.
const EXPECTED_CALLS: c_int = 1_000_000;
/// OpenMP's threads spin for 200 ms after their last work, which would slow whatever is timed next.
const SPIN_DOWN: Duration = Duration::from_millis(220);

#[derive(Clone, Copy)]
#[repr(C)]
struct Descriptor([c_int; 3]);

/// A general matrix, in full, with its diagonal stored.
const GENERAL: Descriptor = Descriptor([20, 42, 50]);

pub struct Mkl {
    /// Never closed, because its threads outlive every call.
    library: &'static Library,
    threads: usize,
    version: String,
}

impl Mkl {
    pub fn open(threads: usize) -> Result<Self> {
        let names = ["libmkl_rt.so.3", "libmkl_rt.so.2", "libmkl_rt.so", "mkl_rt.3.dll", "mkl_rt.2.dll"];
        let mut text = [0u8; 256];
        // SAFETY: the library is Intel's, the signatures are its header's, and `text` is as long as stated.
        let library = unsafe {
            let library =
                spargo_gpu::library::open(&names).context("MKL was not found (`pip install mkl` provides it)")?;
            library.get::<unsafe extern "C" fn(c_int) -> c_int>("MKL_Set_Interface_Layer")?(INTERFACE_LP64);
            library.get::<unsafe extern "C" fn(c_int)>("MKL_Set_Num_Threads")?(threads as c_int);
            library.get::<unsafe extern "C" fn(c_int)>("MKL_Set_Dynamic")?(0);
            library.get::<unsafe extern "C" fn(*mut u8, c_int)>("MKL_Get_Version_String")?(text.as_mut_ptr(), 255);
            Box::leak(Box::new(library))
        };
        let text = CStr::from_bytes_until_nul(&text)?.to_string_lossy();
        let version = text.split_whitespace().skip_while(|word| *word != "Version").nth(1).unwrap_or("unknown");
        Ok(Self { library, threads, version: version.trim_end_matches("-Product").into() })
    }

    fn time<T: Scalar>(&self, cx: &mut Context, case: &mut Case<'_>, letter: char, optimises: bool) -> Result<Timing> {
        let (library, pattern, op) = (self.library, &case.a.pattern, NON_TRANSPOSE + case.op as c_int);
        ensure!(pattern.offsets.dtype() == Dtype::I32, "the matrix needs 64-bit offsets");
        let (mut matrix, starts) = (ptr::null_mut(), pointer(&pattern.offsets)?.cast::<c_int>());
        // SAFETY: the signatures are the header's, and the case's arrays outlive the handle.
        unsafe {
            call!(library, &format!("mkl_sparse_{letter}_create_csr"), &mut matrix => *mut Handle, BASE_ZERO => c_int,
                pattern.rows.try_into()? => c_int, pattern.cols.try_into()? => c_int, starts => *mut c_int,
                starts.add(1) => *mut c_int, pointer(&pattern.indices)? => Handle, pointer(&case.a.values)? => Handle)?;
            let destroy = || call!(library, "mkl_sparse_destroy", matrix => Handle);
            let _matrix = Cleanup(|| drop(destroy()));
            if optimises {
                call!(library, "mkl_sparse_set_mv_hint", matrix => Handle, op => c_int, GENERAL => Descriptor, EXPECTED_CALLS => c_int)?;
                call!(library, "mkl_sparse_set_memory_hint", matrix => Handle, MEMORY_AGGRESSIVE => c_int)?;
                call!(library, "mkl_sparse_optimize", matrix => Handle)?;
            }
            let name = format!("mkl_sparse_{letter}_mv");
            let multiply = library
                .get::<unsafe extern "C" fn(c_int, T, Handle, Descriptor, Handle, T, Handle) -> c_int>(name.as_str())?;
            let [one, zero] = [1, 0].map(|number| T::from_number(Number::Int(number)));
            let (x, y) = (pointer(&case.vectors.x)?, pointer(&case.vectors.y)?);
            Ok(case.vectors.time(cx, |_, _, _| check(&name, multiply(op, one, matrix, GENERAL, x, zero, y)))?.0)
        }
    }
}

impl Peer for Mkl {
    fn vendor(&self) -> Vendor {
        Vendor::Mkl
    }

    fn version(&self) -> String {
        self.version.clone()
    }

    fn attempts(&self, cx: &mut Context, case: &mut Case<'_>) -> Vec<Attempt> {
        if case.blocks.is_some() {
            return Vec::new();
        }
        // An optimised handle copies the values, so it is a packed plan.
        let attempts = [("plain", 0, false), ("optimised", 2, true)].map(|(name, mode, optimises)| {
            let timing = match case.a.values.dtype() {
                Dtype::F32 => self.time::<f32>(cx, case, 's', optimises),
                Dtype::F64 => self.time::<f64>(cx, case, 'd', optimises),
                Dtype::C32 => self.time::<c32>(cx, case, 'c', optimises),
                _ => self.time::<c64>(cx, case, 'z', optimises),
            };
            Attempt::new(name, mode, timing)
        });
        if self.threads > 1 {
            thread::sleep(SPIN_DOWN);
        }
        attempts.to_vec()
    }
}
