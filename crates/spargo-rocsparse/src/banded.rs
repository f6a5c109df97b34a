//! The tridiagonal and pentadiagonal solvers.

use spargo::banded::Pivoting;
use spargo_capi::Systems;

use crate::prelude::*;

routines! {
    sdcz "gtsv_buffer_size" | "gtsv_no_pivot_buffer_size" (handle: Idle, m: Size, n: Size, dl: In, d: In, du: In, b: In,
        ldb: Size, buffer_size: Query) => buffer_size.workspace(Systems::Shared(ldb).operands((m, n), &[dl, d, du, b]));
    sdcz "gtsv" (handle: H, m: Size, n: Size, dl: In, d: In, du: In, b: Out, ldb: Size, buffer: Buffer)
        => handle.solve_banded(Pivoting::Partial, Systems::Shared(ldb), (m, n), &[dl, d, du, b]);
    sdcz "gtsv_no_pivot" (handle: H, m: Size, n: Size, dl: In, d: In, du: In, b: Out, ldb: Size, buffer: AnyOut)
        => handle.solve_banded(Pivoting::None, Systems::Shared(ldb), (m, n), &[dl, d, du, b]);
    sdcz "gtsv_no_pivot_strided_batch_buffer_size" (handle: Idle, m: Size, dl: In, d: In, du: In, x: In, count: Size,
        stride: Size, buffer_size: Query) => buffer_size.workspace(Systems::Strided(stride).operands((m, count), &[dl, d, du, x]));
    sdcz "gtsv_no_pivot_strided_batch" (handle: H, m: Size, dl: In, d: In, du: In, x: Out, count: Size, stride: Size,
        buffer: AnyOut) => handle.solve_banded(Pivoting::None, Systems::Strided(stride), (m, count), &[dl, d, du, x]);
    sdcz "gtsv_interleaved_batch_buffer_size" (handle: Idle, alg: GtsvAlg, m: Size, dl: In, d: In, du: In, x: In,
        count: Size, stride: Size, buffer_size: Query)
        => buffer_size.workspace(Systems::Interleaved(stride).operands((m, count), &[dl, d, du, x]));
    sdcz "gtsv_interleaved_batch" (handle: H, alg: GtsvAlg, m: Size, dl: Out, d: Out, du: Out, x: Out, count: Size,
        stride: Size, buffer: Buffer)
        => handle.solve_banded(Pivoting::Partial, Systems::Interleaved(stride), (m, count), &[dl, d, du, x]);
    sdcz "gpsv_interleaved_batch_buffer_size" (handle: Idle, alg: GpsvAlg, m: Size, ds: In, dl: In, d: In, du: In,
        dw: In, x: In, count: Size, stride: Size, buffer_size: Query)
        => buffer_size.workspace(Systems::Interleaved(stride).operands((m, count), &[ds, dl, d, du, dw, x]));
    sdcz "gpsv_interleaved_batch" (handle: H, alg: GpsvAlg, m: Size, ds: Out, dl: Out, d: Out, du: Out, dw: Out, x: Out,
        count: Size, stride: Size, buffer: Buffer)
        => handle.solve_banded(Pivoting::Partial, Systems::Interleaved(stride), (m, count), &[ds, dl, d, du, dw, x]);
}
