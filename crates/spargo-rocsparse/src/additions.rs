//! What `spargo.h` adds.

use std::ffi::c_char;

use spargo::{
    factor::Factorisation,
    krylov::{Method, Options, Stop},
};

use crate::{handles::open, prelude::*};

spargo_capi::enumerations! {
    Solver: Method = "spargo_method" "spargo_method_" {
        "cg" = 0 => Method::Cg, "bicgstab" = 1 => Method::BiCgStab, "gmres" = 2 => Method::Gmres(20)
    }
    Preconditioner: Option<Option<Factorisation>> = "spargo_preconditioner" "spargo_preconditioner_" {
        "none" = 0 => None, "jacobi" = 1 => Some(None), "ilu0" = 2 => Some(Some(Factorisation::Lu)),
        "ic0" = 3 => Some(Some(Factorisation::Cholesky))
    }
    Ending: Stop = "spargo_stop" "spargo_stop_" {
        "converged" = 0 => Stop::Converged, "limit" = 1 => Stop::Limit, "breakdown" = 2 => Stop::Breakdown,
        "stalled" = 3 => Stop::Stalled, "not_finite" = 4 => Stop::NotFinite
    }
}

spargo_capi::export! {
    ("spargo_" ["" "" "" ""] crate::types::status)

    "set_device" (handle: Idle, name: Text) => handle.set_device(open(&name)?);
    "get_device" (handle: Idle, name: TextOut, size: Bytes) => {
        let text = format!("{}\0", handle.device());
        Cause::Size.unless(text.len() <= size, "size is too small for the name")?;
        name.write(text.bytes().map(|byte| (byte as i8).into()))
    };
    "synchronize" (handle: H) => Ok(handle.synchronize()?);
    "malloc" (handle: H, pointer: Put<AnyOut>, size: Bytes) => pointer.set(handle.allocate_block(size)?);
    "free" (handle: H, pointer: AnyOut) => handle.free_block(pointer);
    "copy_to_device" (handle: H, into: AnyOut, from: Any, size: Bytes) => handle.copy_in(into, from, size);
    "copy_to_host" (handle: H, into: AnyOut, from: Any, size: Bytes) => handle.copy_out(into, from, size);
    "pack" (handle: H, a: Get<SpMat>, op: Trans, updatable: Int) => handle.pack(op, a.get(), &a.info, updatable != 0);
    "update_values" (handle: H, a: Get<SpMat>) => handle.repack(a.get(), &a.info);
    "solve" (handle: H, a: Get<SpMat>, b: Get<DnVec>, x: Mut<DnVec>, method: Solver, preconditioner: Preconditioner,
        rtol: Double, atol: Double, max_iterations: Size64, restart: Size, stop: Put<Ending>,
        iterations: Option<Put<Size64>>, residual: Option<Put<Double>>) => {
        let method = if matches!(method, Method::Gmres(_)) && restart > 0 { Method::Gmres(restart) } else { method };
        let options = Options { rtol, atol, max_iterations: (max_iterations > 0).then_some(max_iterations), ..method.into() };
        let report = handle.iterate(a.get(), [b.get(), x.get()], options, preconditioner)?;
        iterations.map_or(Ok(()), |iterations| iterations.set(report.iterations))?;
        residual.map_or(Ok(()), |residual| residual.set(report.residual)).and(stop.set(report.stop))
    };
}

#[unsafe(no_mangle)]
extern "C" fn spargo_last_error() -> *const c_char {
    spargo_capi::last_error()
}
