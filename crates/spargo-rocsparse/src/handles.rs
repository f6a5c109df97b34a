//! Handles, the typed routines' descriptors, and what concerns the library as a whole.

use std::{
    env,
    ffi::{CString, c_char, c_int},
    path::Path,
    sync::LazyLock,
};

use spargo::Device;
use spargo_capi::StatusTexts;

use crate::prelude::*;

/// That of rocSPARSE whose routines these are: major, minor, patch.
pub const VERSION: [usize; 3] = [4, 2, 0];

/// `auto` is never Vulkan here, because that cannot work on the caller's own memory.
pub fn open(name: &str) -> Result<Device> {
    Ok(match name {
        "" | "auto" if Device::has_cuda() => Device::current_cuda(),
        // A HIP program's arrays are on its card, where the CPU cannot read them.
        "" | "auto" if Path::new("/dev/kfd").exists() => Device::open("hip"),
        "" | "auto" => Device::cpu(),
        name => Device::open(name),
    }?)
}

routines! {
    "create_handle" (handle: New<HandleObject>)
        => handle.fill(open(&env::var_os("SPARGO_DEVICE").unwrap_or_default().to_string_lossy())?);
    "destroy_handle" (handle: Ended) => Ok(());
    "set_stream" (handle: Idle, stream: AnyOut) => handle.set_stream(stream);
    "get_stream" (handle: Idle, stream: Put<AnyOut>) => stream.set(handle.stream());
    "set_pointer_mode" (handle: Idle, mode: PointerMode) => handle.set_device_scalars(mode);
    "get_pointer_mode" (handle: Idle, mode: Put<PointerMode>) => mode.set(handle.has_device_scalars());
    "get_version" (handle: Idle, version: Put<Size>) => version.set(VERSION[0] * 100_000 + VERSION[1] * 100 + VERSION[2]);
    "get_git_rev" (handle: Idle, revision: TextOut) => {
        let text = concat!("spargo-", env!("CARGO_PKG_VERSION"), "\0");
        revision.write(text.bytes().map(|byte| (byte as i8).into()))
    };
    "destroy_error" (error: Option<Old<Error>>) => Ok(());

    "create_mat_descr" (descr: New<MatDescr>) => descr.fill_default();
    "copy_mat_descr" (into: Mut<MatDescr>, from: Get<MatDescr>) => into.change(|descr| *descr = from.get());
    "destroy_mat_descr" (descr: Option<Old<MatDescr>>) => Ok(());
    "set_mat_index_base" (descr: Mut<MatDescr>, base: IndexBase) => descr.change(|descr| descr.base = base);
    "set_mat_type" (descr: Mut<MatDescr>, kind: MatrixType) => descr.change(|descr| descr.kind = kind);
    "set_mat_fill_mode" (descr: Mut<MatDescr>, fill: FillMode) => descr.change(|descr| descr.triangle = fill);
    "set_mat_diag_type" (descr: Mut<MatDescr>, diag: DiagType) => descr.change(|descr| descr.diagonal = diag);
    "set_mat_storage_mode" (descr: Mut<MatDescr>, mode: Sorted) => descr.change(|descr| descr.is_sorted = mode);

    "create_mat_info" (info: New<MatInfo>) => info.fill_default();
    "copy_mat_info" (into: Mut<MatInfo>, from: Get<MatInfo>) => into.copy_from(&from);
    "destroy_mat_info" (info: Option<Old<MatInfo>>) => Ok(());
    "create_color_info" (info: New<ColorInfo>) => info.fill_default();
    "copy_color_info" (into: Mut<ColorInfo>, from: Get<ColorInfo>) => into.copy_from(&from);
    "destroy_color_info" (info: Option<Old<ColorInfo>>) => Ok(());
    "create_hyb_mat" (hyb: New<Hyb>) => hyb.fill_default();
    "copy_hyb_mat" (into: Mut<Hyb>, from: Get<Hyb>) => into.copy_from(&from);
    "destroy_hyb_mat" (hyb: Old<Hyb>) => Ok(());
}

spargo_capi::getters! {
    rocsparse_get_mat_index_base: IndexBase = base,
    rocsparse_get_mat_type: MatrixType = kind,
    rocsparse_get_mat_fill_mode: FillMode = triangle,
    rocsparse_get_mat_diag_type: DiagType = diagonal,
    rocsparse_get_mat_storage_mode: Sorted = is_sorted
}

static TEXTS: LazyLock<StatusTexts> = LazyLock::new(|| StatusTexts::new("rocsparse_status_", &STATUSES));

#[unsafe(no_mangle)]
extern "C" fn rocsparse_get_status_name(status: c_int) -> *const c_char {
    TEXTS.name(status)
}

#[unsafe(no_mangle)]
extern "C" fn rocsparse_get_status_description(status: c_int) -> *const c_char {
    TEXTS.description(status)
}

#[unsafe(no_mangle)]
extern "C" fn rocsparse_error_get_message(error: Option<&CString>) -> *const c_char {
    error.map_or(c"", |text| text).as_ptr()
}

/// The vendor's debugging switches, which change nothing and are always off. `SPARGO_LOG` does their job.
macro_rules! switches {
    ($($name:literal),*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("rocsparse_enable_", $name))]
            extern "C" fn enable() {}

            #[unsafe(export_name = concat!("rocsparse_disable_", $name))]
            extern "C" fn disable() {}

            #[unsafe(export_name = concat!("rocsparse_state_", $name))]
            extern "C" fn state() -> c_int {
                0
            }
        };
    )*
        pub const SWITCHES: &[&str] = &[$($name),*];
    };
}
switches!(
    "debug",
    "debug_arguments",
    "debug_arguments_verbose",
    "debug_force_host_assert",
    "debug_kernel_launch",
    "debug_verbose",
    "debug_warnings",
    "roctx"
);
