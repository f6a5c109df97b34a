"""Products of a sparse matrix and a dense operand."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _dtypes
from ._dense import JAX, NUMPY, library_of, take

# It gets `x`, `y`, α and β, the type that it computes in, and the stream.
Kernel = Callable[[object, object, tuple[int | complex, int | complex], str, int], None]


def product(
    kernel: Kernel, shape: tuple[int, int], dtype: str, x: Any, out: Any = None, alpha: Any = 1, beta: Any = 0
) -> Any:
    """`alpha·A·x + beta·out` as an array of the library of `x`, for a matrix of this shape and type."""
    library, x = take(x)
    result = _dtypes.promote(dtype, library.dtype(x))
    if x.ndim not in (1, 2) or x.shape[0] != shape[1]:
        raise ValueError(f"dimension mismatch: the matrix is {shape}, but the operand is {tuple(x.shape)}")
    if type(alpha) is not int or type(beta) is not int or (alpha, beta) != (1, 0):
        result = _dtypes.with_scalars(result, alpha, beta)
    wanted = (shape[0], *x.shape[1:])
    if out is None:
        if beta != 0:
            raise ValueError("beta needs an out to multiply")
        result = library.held(result)
        held = library.held(_dtypes.arithmetic(result))
        y = library.empty(wanted, held, x)
    else:
        if library_of(out) is not library or library is JAX or not hasattr(out, "dtype"):
            raise TypeError("out must be an array of the operand's library, and one that can be written")
        if tuple(out.shape) != wanted:
            raise ValueError(f"the result is {wanted}, but out is {tuple(out.shape)}")
        if _dtypes.promote(result, library.dtype(out)) != library.dtype(out):
            raise TypeError(f"the result is {result}, which an out of {library.dtype(out)} cannot hold")
        result = library.dtype(out)
        held = _dtypes.arithmetic(result)
        y = library.cast(library.take(out), held)
        if library is NUMPY and np.may_share_memory(x, y):
            x = x.copy()
    factors = (1, 0) if (alpha, beta) == (1, 0) else (_dtypes.factor(alpha, result), _dtypes.factor(beta, result))
    kernel(library.lend(library.cast(x, held)), library.lend(y), factors, held, library.stream(x))
    if out is None:
        return library.finish(y, result)
    if y is not out:
        out[...] = library.cast(y, result)
    return out
