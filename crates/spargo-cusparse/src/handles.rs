//! Handles, infos, the typed routines' descriptors, and what concerns the library as a whole.

use std::{
    env,
    ffi::{c_char, c_int},
    sync::LazyLock,
};

use spargo::Device;
use spargo_capi::StatusTexts;

use crate::prelude::*;

/// That of cuSPARSE whose routines these are: major, minor, patch.
const VERSION: [usize; 3] = [12, 8, 6];

/// The program's arrays are on its current GPU, so `SPARGO_DEVICE` counts only where there is none.
fn device() -> spargo::Result<Device> {
    Device::current_cuda().or_else(|error| match env::var("SPARGO_DEVICE") {
        Ok(name) if name == "cpu" && !Device::has_cuda() => Device::cpu(),
        _ => Err(error),
    })
}

routines! {
    "Create" (handle: New<HandleObject>) => handle.fill(device()?);
    "Destroy" (handle: Option<Ended>) => Ok(());
    "SetStream" (handle: Idle, stream: AnyOut) => handle.set_stream(stream);
    "GetStream" (handle: Idle, stream: Put<AnyOut>) => stream.set(handle.stream());
    "SetPointerMode" (handle: Idle, mode: PointerMode) => handle.set_device_scalars(mode);
    "GetPointerMode" (handle: Idle, mode: Put<PointerMode>) => mode.set(handle.has_device_scalars());
    "GetVersion" (handle: Idle, version: Put<Size>) => version.set(VERSION[0] * 1000 + VERSION[1] * 100 + VERSION[2]);
    "GetProperty" (property: Property, value: Put<Size>) => value.set(VERSION[property]);

    "CreateMatDescr" (descr: New<MatDescr>) => descr.fill_default();
    "DestroyMatDescr" (descr: Option<Old<MatDescr>>) => Ok(());
    "SetMatIndexBase" (descr: Mut<MatDescr>, base: IndexBase) => descr.change(|descr| descr.base = base);
    "SetMatType" (descr: Mut<MatDescr>, kind: MatrixType) => descr.change(|descr| descr.kind = kind);
    "SetMatFillMode" (descr: Mut<MatDescr>, fill: FillMode) => descr.change(|descr| descr.triangle = fill);
    "SetMatDiagType" (descr: Mut<MatDescr>, diag: DiagType) => descr.change(|descr| descr.diagonal = diag);

    "CreateCsric02Info" | "CreateBsric02Info" | "CreateCsrilu02Info" | "CreateBsrilu02Info" | "CreateBsrsv2Info"
        | "CreateBsrsm2Info" | "CreateCsru2csrInfo" | "CreateColorInfo" | "CreatePruneInfo" | "SpSV_createDescr"
        | "SpSM_createDescr" | "SpGEMM_createDescr" | "SpGEAM_createDescr" (info: New<Kept>) => info.fill_default();
    "DestroyCsric02Info" | "DestroyBsric02Info" | "DestroyCsrilu02Info" | "DestroyBsrilu02Info" | "DestroyBsrsv2Info"
        | "DestroyBsrsm2Info" | "DestroyCsru2csrInfo" | "DestroyColorInfo" | "DestroyPruneInfo" | "SpSV_destroyDescr"
        | "SpSM_destroyDescr" | "SpGEMM_destroyDescr" | "SpGEAM_destroyDescr" (info: Option<Old<Kept>>) => Ok(());
}

spargo_capi::getters! {
    cusparseGetMatIndexBase: IndexBase = base,
    cusparseGetMatType: MatrixType = kind,
    cusparseGetMatFillMode: FillMode = triangle,
    cusparseGetMatDiagType: DiagType = diagonal
}

static TEXTS: LazyLock<StatusTexts> = LazyLock::new(|| StatusTexts::new("CUSPARSE_STATUS_", &STATUSES));

#[unsafe(no_mangle)]
extern "C" fn cusparseGetErrorName(status: c_int) -> *const c_char {
    TEXTS.name(status)
}

#[unsafe(no_mangle)]
extern "C" fn cusparseGetErrorString(status: c_int) -> *const c_char {
    TEXTS.description(status)
}
