//! Intel's MKL as a peer. The signatures and constants are those of `mkl_spblas.h`, with 32-bit integers.

mod pair;
mod solver;

use std::{
    ffi::{CStr, c_int, c_void},
    ptr, thread,
    time::Duration,
};

use anyhow::{Context as _, Result, ensure};
use libloading::Library;
use spargo::{Array, Context, Csr, Dtype, Op, Order, Scalar, Storage, View, c32, c64, with_type};

use super::{
    case::Case,
    clock::Timing,
    pair::Pair,
    peer::{Attempt, Cleanup, Peer, Vendor, call, check, pointer},
    solver::Problem,
    wide::Wide,
};

type Handle = *mut c_void;

const NON_TRANSPOSE: c_int = 10;
const BASE_ZERO: c_int = 0;
const ROW_MAJOR: c_int = 101;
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

    /// A handle on `a`, whose arrays must outlive it.
    fn matrix(&self, a: Csr<View<'_>>) -> Result<(Handle, Cleanup<impl FnMut() + use<>>)> {
        let (Csr { pattern, values }, mut matrix) = (a, ptr::null_mut::<c_void>());
        ensure!(pattern.offsets.dtype() == Dtype::I32, "the matrix needs 64-bit offsets");
        let (starts, [rows, cols]) =
            (pointer(pattern.offsets)?.cast::<c_int>(), [pattern.rows, pattern.cols].map(c_int::try_from));
        // SAFETY: the signature is the header's, and `matrix` is a live output.
        unsafe {
            call!(
                self.library,
                &named(values.dtype(), "create_csr")?,
                &mut matrix,
                BASE_ZERO,
                rows?,
                cols?,
                starts,
                starts.add(1),
                pointer(pattern.indices)?,
                pointer(values)?
            )
        }?;
        Ok((matrix, self.owning(matrix)))
    }

    fn owning(&self, matrix: Handle) -> Cleanup<impl FnMut() + use<>> {
        let library = self.library;
        // SAFETY: the handle is live, and this is its only owner.
        let destroy = move || unsafe { call!(library, "mkl_sparse_destroy", matrix) };
        Cleanup(move || drop(destroy()))
    }

    /// # Safety
    /// The handle must be live.
    unsafe fn optimise(&self, matrix: Handle) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            call!(self.library, "mkl_sparse_set_memory_hint", matrix, MEMORY_AGGRESSIVE)?;
            call!(self.library, "mkl_sparse_optimize", matrix)
        }
    }

    fn time_spmv<T: Scalar>(&self, cx: &mut Context, case: &mut Case<'_>, optimises: bool) -> Result<Timing> {
        let ((matrix, _matrix), op, name) =
            (self.matrix(case.a.map(Array::view))?, NON_TRANSPOSE + case.op as c_int, named(T::DTYPE, "mv")?);
        let ([one, zero], x, y) = ([1, 0].map(Scalar::cast::<T>), pointer(&case.vectors.x)?, pointer(&case.vectors.y)?);
        // SAFETY: the signatures are the header's, and the case's arrays outlive the handle.
        unsafe {
            if optimises {
                call!(self.library, "mkl_sparse_set_mv_hint", matrix, op, GENERAL, EXPECTED_CALLS)?;
                self.optimise(matrix)?;
            }
            let multiply = self.library.get::<unsafe extern "C" fn(_, _, _, _, _, _, _) -> c_int>(name.as_str())?;
            Ok(case.vectors.time(cx, |_, _, _| check(&name, multiply(op, one, matrix, GENERAL, x, zero, y)))?.0)
        }
    }

    fn time_spmm<T: Scalar>(&self, cx: &mut Context, case: &mut Wide<'_>, op: Op, optimises: bool) -> Result<Timing> {
        let ((matrix, _matrix), op, name) =
            (self.matrix(case.a.map(Array::view))?, NON_TRANSPOSE + op as c_int, named(T::DTYPE, "mm")?);
        let ([one, zero], b, c) = ([1, 0].map(Scalar::cast::<T>), pointer(&case.b.data)?, pointer(&case.c.data)?);
        let (layout, width) =
            (ROW_MAJOR + c_int::from(case.order == Order::ColumnMajor), c_int::try_from(case.b.cols)?);
        let [ldb, ldc] = [&case.b, &case.c].map(|matrix| matrix.strides.0.max(matrix.strides.1) as c_int);
        // SAFETY: the signatures are the header's, and the case's arrays outlive the handle.
        unsafe {
            if optimises {
                call!(self.library, "mkl_sparse_set_mm_hint", matrix, op, GENERAL, layout, width, EXPECTED_CALLS)?;
                self.optimise(matrix)?;
            }
            let multiply =
                self.library.get::<unsafe extern "C" fn(_, _, _, _, _, _, _, _, _, _, _) -> c_int>(name.as_str())?;
            Ok(case
                .time(cx, true, |_, _| {
                    check(&name, multiply(op, one, matrix, GENERAL, layout, b, width, ldb, zero, c, ldc))
                })?
                .0)
        }
    }

    /// Times a plain handle and an optimised one. That copies the values, so it is a packed plan.
    fn both_ways(&self, mut time: impl FnMut(bool) -> Result<Timing>) -> Vec<Attempt> {
        let attempts = [("plain", 0, false), ("optimised", 2, true)]
            .map(|(name, mode, optimises)| Attempt::new(name, mode, time(optimises)));
        self.rest();
        attempts.to_vec()
    }

    fn rest(&self) {
        if self.threads > 1 {
            thread::sleep(SPIN_DOWN);
        }
    }
}

/// What stands for the type in a routine's name.
fn letter(dtype: Dtype) -> Result<char> {
    let found =
        [Dtype::F32, Dtype::F64, Dtype::C32, Dtype::C64].into_iter().zip("sdcz".chars()).find(|pair| pair.0 == dtype);
    Ok(found.with_context(|| format!("MKL has no {dtype}"))?.1)
}

/// The name of a sparse routine that has one version for each type.
fn named(dtype: Dtype, routine: &str) -> Result<String> {
    Ok(format!("mkl_sparse_{}_{routine}", letter(dtype)?))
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
        self.both_ways(|optimises| with_type!(case.a.values.dtype(), T in [f32, f64, c32, c64] => self.time_spmv::<T>(cx, case, optimises)))
    }

    fn pair_attempts(&self, cx: &mut Context, pair: &Pair<'_>) -> Vec<Attempt> {
        let attempt = Attempt::new(
            "sorted",
            0,
            with_type!(pair.a.values.dtype(), T in [f32, f64, c32, c64] => self.time_pair::<T>(cx, pair)),
        );
        self.rest();
        vec![attempt]
    }

    fn solver_attempts(&self, cx: &mut Context, problem: &mut Problem) -> Vec<Attempt> {
        with_type!(problem.input.dtype(), T in [f32, f64, c32, c64] => self.solvers::<T>(cx, problem))
    }

    fn wide_attempts(&self, cx: &mut Context, case: &mut Wide<'_>) -> Vec<Attempt> {
        let Some(op) = case.op.filter(|_| case.a.values.dtype() != Dtype::F16) else { return Vec::new() };
        self.both_ways(|optimises| with_type!(case.a.values.dtype(), T in [f32, f64, c32, c64] => self.time_spmm::<T>(cx, case, op, optimises)))
    }
}
