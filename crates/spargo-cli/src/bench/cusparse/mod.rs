//! cuSPARSE as a peer. The signatures and constants are those of `cusparse.h` in CUDA 12 and 13.

mod convert;
mod pair;
mod sliced_ell;
mod solver;
mod spmm;
mod spmv;

use std::{
    ffi::{c_int, c_void},
    ptr,
};

use anyhow::{Context as _, Result};
use libloading::Library;
use spargo::{Context, Dtype, Format, HostVec, Number, Pattern, Storage, View};

use self::convert::Converter;
use super::{
    case::Case,
    conversion::Job,
    pair::Pair,
    peer::{Attempt, Cleanup, Peer, Vendor, call, pointer},
    solver::Problem,
    wide::Wide,
};

type Handle = *mut c_void;

const BASE_ZERO: c_int = 0;
/// The direction of a block, and the order of a dense matrix.
const BY_ROWS: c_int = 0;
const ROW_MAJOR: c_int = 2;

/// The name of a routine that has one version for each type.
fn named(dtype: Dtype, routine: &str) -> String {
    format!("cusparse{}{routine}", ["S", "D", "", "", "C", "Z"][data_type(dtype) as usize])
}

fn data_type(dtype: Dtype) -> c_int {
    match dtype {
        Dtype::F32 => 0,
        Dtype::F64 => 1,
        Dtype::F16 => 2,
        Dtype::C32 => 4,
        _ => 5,
    }
}

fn index_type(array: &impl Storage) -> c_int {
    if array.dtype() == Dtype::I32 { 2 } else { 3 }
}

pub struct Cusparse {
    library: Library,
    handle: Handle,
    /// The older routines' descriptor of a general matrix in base zero.
    general: Handle,
    version: c_int,
}

impl Cusparse {
    pub fn open(cx: &Context) -> Result<Self> {
        // The stream's context becomes this thread's, so that the handle belongs to the same device.
        cx.synchronize()?;
        let (mut handle, mut general, mut version) = (ptr::null_mut(), ptr::null_mut(), 0);
        // SAFETY: the library is NVIDIA's, the signatures are its header's, and the outputs are live.
        unsafe {
            let library = spargo_gpu::library::open(&["libcusparse.so.12", "cusparse64_12.dll"])
                .context("cuSPARSE 12 was not found")?;
            call!(library, "cusparseCreate", &mut handle => *mut Handle)?;
            call!(library, "cusparseSetStream", handle => Handle, cx.raw_stream()? => Handle)?;
            call!(library, "cusparseGetVersion", handle => Handle, &mut version => *mut c_int)?;
            call!(library, "cusparseCreateMatDescr", &mut general => *mut Handle)?;
            Ok(Self { library, handle, general, version })
        }
    }

    /// Destroys a descriptor when the result is dropped.
    fn owning(&self, destroy: &'static str, descriptor: Handle) -> Cleanup<impl FnMut()> {
        // SAFETY: the descriptor is live, and this is its only owner.
        let destroy = move || unsafe { call!(self.library, destroy, descriptor => Handle) };
        Cleanup(move || drop(destroy()))
    }

    fn vector(&self, array: View<'_>) -> Result<(Handle, Cleanup<impl FnMut() + use<'_>>)> {
        let mut vector = ptr::null_mut();
        // SAFETY: the signature is the header's, and `vector` is a live output.
        unsafe {
            call!(self.library, "cusparseCreateDnVec", &mut vector => *mut Handle, array.len() as i64 => i64,
                pointer(array)? => Handle, data_type(array.dtype()) => c_int)
        }?;
        Ok((vector, self.owning("cusparseDestroyDnVec", vector)))
    }

    /// A descriptor that the caller must destroy.
    fn csr(&self, pattern: Pattern<View<'_>>, values: View<'_>) -> Result<Handle> {
        let (mut matrix, [rows, cols, len]) =
            (ptr::null_mut(), [pattern.rows, pattern.cols, values.len()].map(|count| count as i64));
        // SAFETY: the signature is the header's, and `matrix` is a live output.
        unsafe {
            call!(
                self.library,
                "cusparseCreateCsr",
                &mut matrix,
                rows,
                cols,
                len,
                pointer(pattern.offsets)?,
                pointer(pattern.indices)?,
                pointer(values)?,
                index_type(&pattern.offsets),
                index_type(&pattern.indices),
                BASE_ZERO,
                data_type(values.dtype())
            )
        }?;
        Ok(matrix)
    }
}

/// One and zero in host memory, for α and β.
struct Scalars(HostVec);

impl Scalars {
    fn new(dtype: Dtype) -> Result<Self> {
        Ok(Self(HostVec::collect(dtype, [1, 0].into_iter().map(Number::Int))?))
    }

    fn pointers(&self) -> [*const u8; 2] {
        [0, 1].map(|index| self.0.view().slice(index..index + 1).bytes().as_ptr())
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
        self.products(cx, case)
    }

    fn pair_attempts(&self, cx: &mut Context, pair: &Pair<'_>) -> Vec<Attempt> {
        self.pairs(cx, pair)
    }

    fn solver_attempts(&self, cx: &mut Context, problem: &mut Problem) -> Vec<Attempt> {
        self.solvers(cx, problem)
    }

    fn wide_attempts(&self, cx: &mut Context, case: &mut Wide<'_>) -> Vec<Attempt> {
        self.wide_products(cx, case)
    }

    fn conversions(&self, cx: &mut Context, job: &mut Job<'_>) -> Vec<Attempt> {
        let (from, is_shuffled, to) = (job.from, job.is_shuffled, job.to);
        // Square blocks have routines of their own beside the general ones.
        let is_blocked = matches!((from.format(), to), (Format::Csr, Format::Bsr(_)) | (Format::Bsr(_), Format::Csr));
        let attempt = |&(name, is_square)| {
            Attempt::new(
                name,
                0,
                job.time(cx, |cx| Converter { peer: self, cx, a: from }.convert(is_shuffled, to, is_square))
                    .map(|timed| timed.0),
            )
        };
        if is_blocked { &[("gebsr", false), ("bsr", true)][..] } else { &[("default", false)] }
            .iter()
            .map(attempt)
            .collect()
    }
}

impl Drop for Cusparse {
    fn drop(&mut self) {
        drop(self.owning("cusparseDestroyMatDescr", self.general));
        drop(self.owning("cusparseDestroy", self.handle));
    }
}
