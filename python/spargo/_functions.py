"""The package's functions other than its solvers."""

from os import PathLike
from typing import Any

import numpy as np

from . import _dtypes, _native, _sources
from ._arrays import csr_array, sparray
from ._dense import library_of, take, to_numpy
from ._products import product
from ._storage import view, wrap


def as_sparse(a: Any, device: str | None = None) -> sparray:
    """`a` if it is Spargo's, and otherwise a copy."""
    own = a if isinstance(a, sparray) else csr_array(a, device=device)
    if own.ndim != 2:
        raise ValueError(f"a matrix has two dimensions, not the shape {own.shape}")
    return own


def matmul(A: Any, x: Any, out: Any = None, alpha: Any = 1, beta: Any = 0, *, check: bool = True) -> Any:
    """`alpha * A @ x + beta * out` for a dense `x`. With `beta=0`, what `out` held is never read.

    A sparse matrix of SciPy, CuPy or PyTorch is read where it lies, with no copy and no plan. `check=False` spares
    validating its indices, which on a GPU waits. Bad ones then give a meaningless result, and harm nothing else.
    """
    if isinstance(A, sparray):
        return as_sparse(A)._apply(x, out, alpha, beta)
    source = _sources.foreign(A)
    if source is None or len(source.shape) != 2:
        raise TypeError(f"A must be a sparse matrix, not {type(A).__name__}")
    library = library_of(source.data)
    dtype, device = library.dtype(source.data), library.device(source.data)
    if device != "cpu" and library_of(x) is not library:
        raise TypeError("on a GPU the matrix and the operand must be of one library, whose stream orders them")

    def kernel(x: object, y: object, factors: Any, held: str, stream: int) -> None:
        is_exact = dtype == _dtypes.carrier(dtype) and (dtype != "int64" or held == dtype)
        is_exact &= _dtypes.promote(dtype, held) == held
        _native.multiply_once(device, source.lend(library, dtype if is_exact else held), (x, y), factors, check, stream)

    return product(kernel, _sources.as_matrix(source.shape), dtype, x, out, alpha, beta)


def sddmm(A: Any, U: Any, V: Any) -> sparray:
    """`U @ V` at each stored entry of `A`, in its format and order. The values of `A` are not read."""
    (library, U), V = take(U), take(V)[1]
    A, V = as_sparse(A), library.adopt(V, U)
    if U.ndim != 2 or V.ndim != 2:
        raise ValueError(f"U and V must be matrices, not of shapes {tuple(U.shape)} and {tuple(V.shape)}")
    dtype = _dtypes.promote(library.dtype(U), library.dtype(V))
    dtype = "float32" if dtype == "bfloat16" else dtype
    u, v = (library.lend(library.cast(side, _dtypes.arithmetic(dtype))) for side in (U, V))
    return wrap(A._core.sample(u, v, library.stream(U)), dtype, *A._core.format)


def mmread(source: str | PathLike[str], *, device: str | None = None) -> Any:
    """A Matrix Market file, plain or compressed: a `csr_array`, or from an array file a NumPy array."""
    found = _native.read(source)
    if isinstance(found, tuple):
        return np.asarray(found[0]).reshape(found[1], order="F")
    return view(found, found.dtype)._canonical().to(_sources.device_for(device, "cpu"))


def mmwrite(target: str | PathLike[str], a: Any) -> None:
    """Writes a sparse or dense matrix as Matrix Market, compressed if the name ends in `.gz` or `.bz2`."""
    if isinstance(a, sparray) or _sources.foreign(a) is not None:
        a = as_sparse(a)
        if a.dtype == np.uint64 and a.data.max(initial=0) >= 2**63:
            raise ValueError("integers in a file must be below 2⁶³")
        return _native.write(target, a._core)
    dense = to_numpy(a)
    if dense.ndim not in (1, 2) or (dense.dtype == np.uint64 and dense.max(initial=0) >= 2**63):
        raise ValueError("a dense matrix in a file has one or two dimensions, and integers below 2⁶³")
    return _native.write(target, np.ascontiguousarray(np.atleast_2d(dense.T), _dtypes.carrier(dense.dtype.name)))
