"""Sparse products and triangular solves for PyTorch, as custom operators with autograd.

They work under `torch.compile`, and can be captured in a CUDA graph.
"""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from . import _native
from ._dense import TORCH
from ._graph import Graph

__all__ = ["CSR", "from_edge_index", "sddmm", "softmax", "solve_triangular", "spmm"]

# For the indices of each matrix, which nothing else holds: the analysis of each of its systems.
_ANALYSES: Any = WeakIdKeyDictionary()


def _may_wait(x: Tensor) -> bool:
    return not torch.compiler.is_compiling() and not (x.is_cuda and torch.cuda.is_current_stream_capturing())


def _lend(tensors: Sequence[Tensor]) -> list[object]:
    """Vectors are the arrays of a sparse matrix, which must be contiguous."""
    if len({x.device for x in tensors}) > 1:
        raise ValueError(f"the operands are on different devices: {', '.join(str(x.device) for x in tensors)}")
    plain = (x.resolve_conj().resolve_neg() for x in tensors)
    return [TORCH.lend(x.contiguous() if x.ndim == 1 else x) for x in plain]


def _run(name: str, inputs: Sequence[Tensor], *outputs: Tensor) -> Tensor:
    lent = _lend([*inputs, *outputs])
    _native.run_graph(TORCH.device(inputs[0]), name, lent[:4], lent[4:], TORCH.stream(inputs[0]))
    return outputs[-1]


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.options = inputs[4:]


def _without_padding(indptr: Tensor, values: Tensor) -> Tensor:
    return values.masked_fill_(torch.arange(len(values), device=values.device) >= indptr[-1], 0)


@torch.library.custom_op("spargo::spmm", mutates_args=())
def _spmm(indptr: Tensor, indices: Tensor, values: Tensor, b: Tensor, rows: int, transpose: bool) -> Tensor:
    return _run("spmm_t" if transpose else "spmm", (indptr, indices, values, b), b.new_empty(rows, b.shape[1]))


@torch.library.custom_op("spargo::sddmm", mutates_args=())
def _sddmm(indptr: Tensor, indices: Tensor, u: Tensor, v: Tensor) -> Tensor:
    return _run("sddmm", (indptr, indices, u, v), u.new_zeros(indices.shape))


@torch.library.custom_op("spargo::winners", mutates_args=())
def _winners(indptr: Tensor, indices: Tensor, values: Tensor, b: Tensor, reduce: str) -> Tensor:
    shape = (len(indptr) - 1, b.shape[1])
    return _run(reduce, (indptr, indices, values, b), b.new_empty(shape), indptr.new_empty(shape))


@torch.library.custom_op("spargo::softmax", mutates_args=())
def _softmax(indptr: Tensor, indices: Tensor, values: Tensor, cols: int) -> Tensor:
    return _without_padding(
        indptr, _run("softmax", (indptr, indices, values, values.new_empty(cols, 0)), values.new_empty(values.shape))
    )


@torch.library.custom_op("spargo::solve_triangular", mutates_args=())
def _solve(
    indptr: Tensor, indices: Tensor, values: Tensor, b: Tensor, lower: bool, unit: bool, adjoint: bool
) -> Tensor:
    analyses, system, stream, x = (
        _ANALYSES.get(indices, {}),
        (lower, unit, adjoint),
        TORCH.stream(b),
        b.new_empty(b.shape),
    )
    lent = _lend((indptr, indices, values, b, x))
    # An analysis holds the values of the solve that is under way, so each stream has its own. A graph takes one over.
    own = analyses.setdefault((system, b.dtype), {})
    if stream not in own:
        is_taken = own and not _may_wait(b)
        own[stream] = (
            own.pop(next(iter(own))) if is_taken else _native.Analysis(TORCH.device(b), lent[:3], system, stream)
        )
    own[stream].solve(lent[2], lent[3], lent[4], _may_wait(b), stream)
    return x


_spmm.register_fake(lambda indptr, indices, values, b, rows, transpose: b.new_empty(rows, b.shape[1]))
_sddmm.register_fake(lambda indptr, indices, u, v: u.new_empty(indices.shape))
_winners.register_fake(lambda indptr, indices, values, b, reduce: indptr.new_empty(indptr.shape[0] - 1, b.shape[1]))
_softmax.register_fake(lambda indptr, indices, values, cols: values.new_empty(values.shape))
_solve.register_fake(lambda indptr, indices, values, b, lower, unit, adjoint: b.new_empty(b.shape))


def _spmm_backward(ctx: Any, c: Tensor) -> tuple[Tensor | None, ...]:
    (indptr, indices, values, b), (_, transpose), needs = ctx.saved_tensors, ctx.options, ctx.needs_input_grad
    c = c.contiguous()
    of_values = _sddmm(indptr, indices, *((b.conj(), c) if transpose else (c, b.conj()))) if needs[2] else None
    of_b = _spmm(indptr, indices, values.conj(), c, b.shape[0], not transpose) if needs[3] else None
    return None, None, of_values, of_b, None, None


def _sddmm_backward(ctx: Any, values: Tensor) -> tuple[Tensor | None, ...]:
    (indptr, indices, u, v), needs = ctx.saved_tensors, ctx.needs_input_grad
    of_u = _spmm(indptr, indices, values, v.conj(), u.shape[0], False) if needs[2] else None
    return None, None, of_u, _spmm(indptr, indices, values, u.conj(), v.shape[0], True) if needs[3] else None


def _save_softmax(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2], output)
    ctx.cols = inputs[3]


def _softmax_backward(ctx: Any, change: Tensor) -> tuple[Tensor | None, ...]:
    indptr, indices, result = ctx.saved_tensors
    return None, None, CSR._softmax_change(indptr, indices, result, change, ctx.cols), None


def _save_solve(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _save(ctx, (*inputs[:3], output, *inputs[4:]), output)


def _solve_backward(ctx: Any, change: Tensor) -> tuple[Tensor | None, ...]:
    (indptr, indices, values, x), (lower, unit, adjoint) = ctx.saved_tensors, ctx.options
    of_b, of_values = _solve(indptr, indices, values, change, lower, unit, not adjoint), None
    if ctx.needs_input_grad[2]:
        rows = torch.searchsorted(indptr, CSR._arange(indices.shape[0], indptr), side="right") - 1
        is_read = (rows - indices if lower else indices - rows) >= int(unit)
        of_values = torch.where(
            is_read, -_sddmm(indptr, indices, *((x, of_b.conj()) if adjoint else (of_b, x.conj()))), 0
        )
    return None, None, of_values, of_b, None, None, None


_spmm.register_autograd(_spmm_backward, setup_context=_save)
_sddmm.register_autograd(_sddmm_backward, setup_context=_save)
_softmax.register_autograd(_softmax_backward, setup_context=_save_softmax)
_solve.register_autograd(_solve_backward, setup_context=_save_solve)


class CSR(Graph):
    """Compressed rows, from `(data, indices, indptr)`. It holds `data` itself, and a copy of the others.

    Indices are validated, except while compiling or capturing.
    """

    _library = TORCH
    _xp = torch

    def __init__(self, arrays: tuple[Any, Any, Any], *, shape: tuple[int, int]) -> None:
        data = torch.as_tensor(arrays[0])
        indices, indptr = (self._as_array(array, data).clone() for array in arrays[1:])
        self._start(data, indices, indptr, shape, _may_wait(data))
        self._keep_analyses()

    def _keep_analyses(self) -> Self:
        if not torch.compiler.is_compiling():
            _ANALYSES.setdefault(self._indices, {})
        return self

    @classmethod
    def from_scipy(cls, a: Any, device: Any = None) -> Self:
        """A copy of any matrix that `spargo.csr_array` takes."""
        (data, indices, indptr), shape = cls._arrays_of(a)
        return cls((torch.as_tensor(data, device=device), indices, indptr), shape=(shape[0], shape[1]))

    @classmethod
    def from_torch(cls, a: Tensor) -> Self:
        """From a sparse tensor, to which gradients flow back."""
        a = a if a.layout == torch.sparse_csr else a.to_sparse_csr()
        return cls((a.values(), a.col_indices(), a.crow_indices()), shape=(a.shape[0], a.shape[1]))

    def to(self, device: Any) -> Self:
        """The matrix on a device. Gradients flow back to this one."""
        order = None if self._order is None else (self._order[0].to(device), self._order[1].to(device))
        return self._of(
            self.data.to(device), self._indices.to(device), self._indptr.to(device), order, self.shape, self._flipped
        )._keep_analyses()

    def solve_triangular(self, b: Tensor, *, upper: bool, unitriangular: bool = False) -> Tensor:
        """Solves with one triangle, for a vector or each column of `b`. The analysis serves all values on these edges.

        A zero pivot raises `numpy.linalg.LinAlgError`, except in a CUDA graph, which needs one call before its capture.
        """
        if self.shape[0] != self.shape[1] or b.ndim not in (1, 2) or b.shape[0] != self.shape[0]:
            raise ValueError(f"a matrix of {self.shape} and an operand of {tuple(b.shape)} are no square system")
        values, sides, dtype = self._promoted(self._values(), b if b.ndim == 2 else b[:, None])
        if dtype not in ("float32", "float64", "complex64", "complex128"):
            raise TypeError(f"a solve takes single or double precision, not {dtype}")
        x: Tensor = _solve(
            self._indptr,
            self._indices,
            values.conj() if self._flipped else values,
            sides,
            upper == self._flipped,
            unitriangular,
            self._flipped,
        )
        return x if b.ndim == 2 else x[:, 0]

    @staticmethod
    def _cast(x: Any, dtype: str) -> Any:
        return x.to(getattr(torch, dtype))

    @staticmethod
    def _as_array(x: Any, like: Any) -> Any:
        return x if isinstance(x, Tensor) else torch.as_tensor(x, device=None if like is None else like.device)

    @staticmethod
    def _arange(stop: int, like: Any) -> Any:
        return torch.arange(stop, dtype=like.dtype, device=like.device)

    @staticmethod
    def _permute(x: Any, order: Any) -> Any:
        return x.index_select(0, order)

    @staticmethod
    def _spmm(indptr: Any, indices: Any, values: Any, b: Any, rows: int, transpose: bool) -> Any:
        return _spmm(indptr, indices, values, b, rows, transpose)

    @staticmethod
    def _sddmm(indptr: Any, indices: Any, u: Any, v: Any) -> Any:
        return _sddmm(indptr, indices, u, v)

    @staticmethod
    def _winners(indptr: Any, indices: Any, values: Any, b: Any, reduce: str) -> Any:
        return _winners(indptr, indices, values.detach(), b.detach(), reduce)

    @staticmethod
    def _softmax(indptr: Any, indices: Any, values: Any, cols: int) -> Any:
        return _softmax(indptr, indices, values, cols)


def from_edge_index(edge_index: Any, data: Any = None, *, shape: tuple[int, int]) -> CSR:
    """The matrix with an entry at each `(edge_index[0, k], edge_index[1, k])`, whose value is `data[k]` or one.

    `data` stays in that order. An edge outside the shape is an error, and while compiling or capturing has no effect.
    """
    a = CSR._from_edge_index(edge_index, data, shape)
    if _may_wait(a._indptr) and (outside := a.nnz - int(a._indptr[-1])):
        raise IndexError(f"{outside} of the edges lie outside the shape {shape}")
    return a._keep_analyses()


def _matrix(a: CSR | Tensor) -> CSR:
    return a if isinstance(a, CSR) else CSR.from_torch(a)


def spmm(a: CSR | Tensor, b: Tensor, reduce: str = "sum") -> Any:
    """See `CSR.matmul`. These four also take a sparse tensor."""
    return _matrix(a).matmul(b, reduce)


def sddmm(a: CSR | Tensor, u: Tensor, v: Tensor) -> CSR:
    """See `CSR.sddmm`."""
    return _matrix(a).sddmm(u, v)


def softmax(a: CSR | Tensor) -> CSR:
    """See `CSR.softmax`."""
    return _matrix(a).softmax()


def solve_triangular(a: CSR | Tensor, b: Tensor, *, upper: bool, unitriangular: bool = False) -> Tensor:
    """See `CSR.solve_triangular`."""
    return _matrix(a).solve_triangular(b, upper=upper, unitriangular=unitriangular)
