//! NVIDIA's run-time compiler, opened when a kernel is missing from the cache.

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    ptr,
    sync::OnceLock,
};

use libloading::Library;
use spargo_core::{Error, Result};

use crate::library;

type Program = *mut c_void;
type Status = c_int;
type Texts = *const *const c_char;

/// The driver runs code from its own major version of CUDA and from earlier ones.
fn names(driver_version: c_int) -> &'static [&'static str] {
    let all = &["libnvrtc.so.13", "nvrtc64_130_0.dll", "libnvrtc.so.12", "nvrtc64_120_0.dll"];
    if driver_version == 0 || driver_version >= 13_000 { all } else { &all[2..] }
}

pub(in crate::runtime) fn find_compiler() -> Result<&'static Library> {
    static NVRTC: OnceLock<Option<Library>> = OnceLock::new();
    // SAFETY: the libraries are NVIDIA's, the driver is asked only if it exists, and `version` is a live output.
    let open = || unsafe {
        let mut version = 0;
        if cudarc::driver::sys::is_culib_present() {
            cudarc::driver::sys::cuDriverGetVersion(&mut version);
        }
        library::open(names(version))
    };
    NVRTC.get_or_init(open).as_ref().ok_or_else(|| Error::NoDevice {
        device: "cuda".into(),
        reason: "NVRTC 12 or 13 was not found: install a CUDA toolkit, or NVIDIA's NVRTC wheel in the active Python \
                 environment"
            .into(),
    })
}

/// Machine code for `architecture`.
pub(super) fn compile(source: &str, architecture: i32) -> Result<Vec<u8>> {
    let failed = |message: String| Error::Driver { call: "NVRTC", message };
    let source = CString::new(source).map_err(|error| failed(error.to_string()))?;
    let option = CString::new(format!("--gpu-architecture=sm_{architecture}")).expect("digits");
    let nvrtc = find_compiler()?;
    // SAFETY: each signature is that of nvrtc.h, the strings outlive the calls, and each buffer has the size asked.
    let run = || unsafe {
        type Create = unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> Status;
        let create = nvrtc.get::<Create>(c"nvrtcCreateProgram")?;
        let compile = nvrtc.get::<unsafe extern "C" fn(Program, c_int, Texts) -> Status>(c"nvrtcCompileProgram")?;
        let destroy = nvrtc.get::<unsafe extern "C" fn(*mut Program) -> Status>(c"nvrtcDestroyProgram")?;
        let fetch = |program, size: &CStr, contents: &CStr| {
            let mut len = 0;
            nvrtc.get::<unsafe extern "C" fn(Program, *mut usize) -> Status>(size)?(program, &mut len);
            let mut bytes = vec![0u8; len];
            nvrtc.get::<unsafe extern "C" fn(Program, *mut u8) -> Status>(contents)?(program, bytes.as_mut_ptr());
            Ok::<_, libloading::Error>(bytes)
        };

        let mut program = ptr::null_mut();
        let status = create(&mut program, source.as_ptr(), ptr::null(), 0, ptr::null(), ptr::null());
        if status != 0 {
            return Ok(Err(format!("status {status}")));
        }
        let output = match compile(program, 1, &option.as_ptr()) {
            0 => fetch(program, c"nvrtcGetCUBINSize", c"nvrtcGetCUBIN").map(Ok),
            status => fetch(program, c"nvrtcGetProgramLogSize", c"nvrtcGetProgramLog")
                .map(|log| Err(format!("status {status}: {}", String::from_utf8_lossy(&log).trim_matches('\0')))),
        };
        destroy(&mut program);
        output
    };
    run().map_err(|error: libloading::Error| failed(error.to_string()))?.map_err(failed)
}
