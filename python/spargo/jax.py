"""Sparse products for JAX, as XLA FFI calls on the CPU and CUDA. They work under `jit`, `vmap` and every derivative."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from . import _native
from ._dense import JAX
from ._graph import Graph

__all__ = ["CSR", "csr_matmat", "csr_matvec", "from_edge_index", "sddmm", "softmax", "spmm"]

for _name, _platform, _handler in _native.xla_handlers():
    jax.ffi.register_ffi_target(f"spargo_{_name}", _handler, platform=_platform)


def _call(name: str, results: Sequence[tuple[tuple[int, ...], Any]], *arrays: Any) -> Any:
    shapes = [jax.ShapeDtypeStruct(*result) for result in results]
    return jax.ffi.ffi_call(f"spargo_{name}", shapes, vmap_method="sequential")(*arrays)


def _without_padding(indptr: Any, values: Any) -> Any:
    return jnp.where(jnp.arange(values.shape[0]) < indptr[-1], values, jnp.zeros((), values.dtype))


def _bilinear(name: str, run: Callable[..., Any], shape: Callable[..., tuple[int, ...]]) -> Primitive:
    """A primitive of the offsets, the indices, and two arrays in each of which it is linear."""
    primitive = Primitive(f"spargo_{name}")
    primitive.def_impl(run)
    primitive.def_abstract_eval(
        lambda *arrays, **params: arrays[3].update(shape=shape(*arrays, **params), weak_type=False)
    )
    mlir.register_lowering(primitive, mlir.lower_fun(run, multiple_results=False))
    ad.defjvp(
        primitive,
        None,
        None,
        lambda change, indptr, indices, _, other, **params: primitive.bind(indptr, indices, change, other, **params),
        lambda change, indptr, indices, one, _, **params: primitive.bind(indptr, indices, one, change, **params),
    )
    return primitive


def _run_spmm(indptr: Any, indices: Any, values: Any, b: Any, *, rows: int, transpose: bool) -> Any:
    return _call("spmm_t" if transpose else "spmm", [((rows, b.shape[1]), b.dtype)], indptr, indices, values, b)[0]


def _run_sddmm(indptr: Any, indices: Any, u: Any, v: Any) -> Any:
    return _without_padding(indptr, _call("sddmm", [(indices.shape, u.dtype)], indptr, indices, u, v)[0])


_spmm_p = _bilinear("spmm", _run_spmm, lambda indptr, indices, values, b, rows, transpose: (rows, b.shape[1]))
_sddmm_p = _bilinear("sddmm", _run_sddmm, lambda indptr, indices, u, v: indices.shape)


def _spmm_transpose(c: Any, indptr: Any, indices: Any, values: Any, b: Any, *, rows: int, transpose: bool) -> Any:
    c = ad.instantiate_zeros(c)
    if ad.is_undefined_primal(b):
        return None, None, None, _spmm_p.bind(indptr, indices, values, c, rows=b.aval.shape[0], transpose=not transpose)
    return None, None, _sddmm_p.bind(indptr, indices, *((b, c) if transpose else (c, b))), None


def _sddmm_transpose(values: Any, indptr: Any, indices: Any, u: Any, v: Any) -> Any:
    values = ad.instantiate_zeros(values)
    if ad.is_undefined_primal(u):
        return None, None, _spmm_p.bind(indptr, indices, values, v, rows=u.aval.shape[0], transpose=False), None
    return None, None, None, _spmm_p.bind(indptr, indices, values, u, rows=v.aval.shape[0], transpose=True)


def _in_turn(primitive: Primitive, arrays: Sequence[Any], axes: Sequence[int | None], **params: Any) -> tuple[Any, int]:
    batched = {own: jnp.moveaxis(arrays[own], axis, 0) for own, axis in enumerate(axes) if axis is not None}
    return jax.lax.map(
        lambda member: primitive.bind(*(member.get(own, arrays[own]) for own in range(4)), **params), batched
    ), 0


def _spmm_batch(arrays: Sequence[Any], axes: Sequence[int | None], **params: Any) -> tuple[Any, int]:
    if any(axis is not None for axis in axes[:3]) or axes[3] is None:
        return _in_turn(_spmm_p, arrays, axes, **params)
    # One matrix takes all members as its columns.
    b = jnp.moveaxis(arrays[3], axes[3], 1)
    c = _spmm_p.bind(*arrays[:3], b.reshape(b.shape[0], b.shape[1] * b.shape[2]), **params)
    return c.reshape(c.shape[0], *b.shape[1:]), 1


ad.primitive_transposes[_spmm_p] = _spmm_transpose
ad.primitive_transposes[_sddmm_p] = _sddmm_transpose
batching.primitive_batchers[_spmm_p] = _spmm_batch
batching.primitive_batchers[_sddmm_p] = partial(_in_turn, _sddmm_p)


@partial(jax.custom_jvp, nondiff_argnums=(3,))
def _softmax(indptr: Any, indices: Any, values: Any, cols: int) -> Any:
    return _without_padding(
        indptr,
        _call("softmax", [(values.shape, values.dtype)], indptr, indices, values, jnp.zeros((cols, 0), "int8"))[0],
    )


@_softmax.defjvp
def _softmax_jvp(cols: int, arrays: Any, changes: Any) -> tuple[Any, Any]:
    result = _softmax(arrays[0], arrays[1], arrays[2], cols)
    return result, CSR._softmax_change(arrays[0], arrays[1], result, changes[2], cols)


@jax.tree_util.register_pytree_node_class
class CSR(Graph):
    """A pytree of compressed rows, from `(data, indices, indptr)`. Entries past the last offset are padding.

    Indices are validated unless they are being traced.
    """

    _library = JAX
    _xp = jnp
    _softmax = staticmethod(_softmax)
    _sddmm = staticmethod(_sddmm_p.bind)

    def __init__(self, arrays: tuple[Any, Any, Any], *, shape: tuple[int, int]) -> None:
        with jax.ensure_compile_time_eval():
            data, indices, indptr = (jnp.asarray(array) for array in arrays)
            self._start(
                data, indices, indptr, shape, not any(isinstance(own, jax.core.Tracer) for own in (indices, indptr))
            )

    @classmethod
    def from_scipy(cls, a: Any) -> Self:
        """A copy of any matrix that `spargo.csr_array` takes."""
        arrays, shape = cls._arrays_of(a)
        return cls(arrays, shape=(shape[0], shape[1]))

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[tuple[int, int], bool]]:
        return (self.data, self._indices, self._indptr, self._order), (self.shape, self._flipped)

    @classmethod
    def tree_unflatten(cls, fixed: tuple[tuple[int, int], bool], arrays: tuple[Any, Any, Any, Any]) -> Self:
        return cls._of(*arrays, *fixed)

    @staticmethod
    def _cast(x: Any, dtype: str) -> Any:
        return x.astype(jax.dtypes.canonicalize_dtype(dtype))

    @staticmethod
    def _as_array(x: Any, like: Any) -> Any:
        return jnp.asarray(x)

    @staticmethod
    def _arange(stop: int, like: Any) -> Any:
        return jnp.arange(stop, dtype=like.dtype)

    @staticmethod
    def _permute(x: Any, order: Any) -> Any:
        return x.at[order].get(unique_indices=True, mode="promise_in_bounds")

    @staticmethod
    def _spmm(indptr: Any, indices: Any, values: Any, b: Any, rows: int, transpose: bool) -> Any:
        return _spmm_p.bind(indptr, indices, values, b, rows=rows, transpose=transpose)

    @staticmethod
    def _winners(indptr: Any, indices: Any, values: Any, b: Any, reduce: str) -> Any:
        shape = (indptr.shape[0] - 1, b.shape[1])
        return _call(
            reduce, [(shape, b.dtype), (shape, indptr.dtype)], indptr, indices, *jax.lax.stop_gradient((values, b))
        )[1]


def from_edge_index(edge_index: Any, data: Any = None, *, shape: tuple[int, int]) -> CSR:
    """The matrix with an entry at each `(edge_index[0, k], edge_index[1, k])`, whose value is `data[k]` or one.

    `data` stays in that order. An edge outside the shape, such as `(-1, -1)`, is padding: it has no effect, and no gradient.
    """
    return CSR._from_edge_index(edge_index, data, shape)


def _product(mat: CSR, b: Any, ndim: int, transpose: bool) -> Any:
    if jnp.ndim(b) != ndim:
        raise ValueError(f"the operand has {jnp.ndim(b)} dimensions, not {ndim}")
    return (mat.T if transpose else mat) @ b


def csr_matvec(mat: CSR, v: Any, transpose: bool = False) -> Any:
    """`mat @ v`, or `mat.T @ v`, for a vector."""
    return _product(mat, v, 1, transpose)


def csr_matmat(mat: CSR, B: Any, transpose: bool = False) -> Any:
    """`mat @ B`, or `mat.T @ B`, for a matrix."""
    return _product(mat, B, 2, transpose)


spmm, sddmm, softmax = CSR.matmul, CSR.sddmm, CSR.softmax
