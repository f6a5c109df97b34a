"""Triangular, banded and iterative solvers, and incomplete factorisations.

Right-hand sides are arrays of NumPy, CuPy, PyTorch or JAX, and so is each solution. A zero pivot raises
`numpy.linalg.LinAlgError`.
"""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _dtypes, _native, _sources
from ._arrays import csr_array, sparray
from ._dense import JAX, NUMPY, Library, library_of, take
from ._functions import as_sparse
from ._storage import wrap

__all__ = [
    "Factors",
    "bicgstab",
    "cg",
    "gmres",
    "ic0",
    "ilu0",
    "solve_pentadiagonal",
    "solve_tridiagonal",
    "spsolve_triangular",
]

# Whether a triangle is the lower one, has ones on its diagonal, and is taken as its adjoint.
_System = tuple[bool, bool, bool]
# SciPy's `info` for a breakdown.
_BREAKDOWN = -10


def _substitute(a: sparray, systems: Sequence[_System], b: Any) -> Any:
    library, b = take(b)
    x = library.copy(b, library.held(_dtypes.field(a._dtype, library.dtype(b))))
    for system in systems:
        a._core.substitute(system, library.lend(x), library.stream(x))
    return library.finish(x, library.dtype(x))


def spsolve_triangular(
    A: Any,
    b: Any,
    lower: bool = True,
    overwrite_A: bool = False,
    overwrite_b: bool = False,
    unit_diagonal: bool = False,
) -> Any:
    """Solves with one triangle of `A`, for a vector or each column of `b`. Nothing is overwritten.

    A Spargo array keeps the analysis for the next call.
    """
    return _substitute(as_sparse(A, library_of(b).device(b)), [(bool(lower), bool(unit_diagonal), False)], b)


class Factors:
    """Incomplete factors, from `ilu0` or `ic0`. They serve as `M` in Spargo's solvers and in SciPy's."""

    def __init__(self, A: Any, cholesky: bool, boost: tuple[float, complex] | None) -> None:
        a = as_sparse(A)
        dtype = _dtypes.field(a._dtype)
        core = a._widened(dtype)._core.factorise(cholesky, boost and (boost[0], complex(boost[1])))
        self._matrix, self._cholesky = wrap(core, dtype, "csr"), cholesky
        self._systems = (
            ((True, False, False), (True, False, True)) if cholesky else ((True, True, False), (False, False, False))
        )
        self.shape, self.dtype = a.shape, np.dtype(dtype)

    def _triangle(self, lower: bool, last: int) -> sparray:
        return wrap(self._matrix._core.triangle(lower, last), self.dtype.name, "csr")

    @property
    def L(self) -> sparray:
        """The lower factor. That of ILU(0) has ones on its diagonal."""
        if self._cholesky:
            return self._triangle(True, 0)
        places = np.arange(self.shape[0], dtype=self._matrix._array(1).dtype)
        ones = csr_array((np.ones(len(places), self.dtype), (places, places)), self.shape, device=self._matrix.device)
        return self._triangle(True, -1)._combine("+", ones, 2)

    @property
    def U(self) -> sparray:
        """The upper factor."""
        return self.L.conj().T if self._cholesky else self._triangle(False, 0)

    def solve(self, b: Any) -> Any:
        """Solves `L @ U @ x = b`."""
        return _substitute(self._matrix, self._systems, b)

    def rmatvec(self, b: Any) -> Any:
        """Solves with the adjoint of `L @ U`."""
        return _substitute(
            self._matrix, [(lower, unit, not adjoint) for lower, unit, adjoint in self._systems[::-1]], b
        )

    matvec = __matmul__ = solve


def ilu0(A: Any, *, boost: tuple[float, complex] | None = None) -> Factors:
    """LU with no fill. `boost=(tolerance, value)` replaces each pivot up to that size by the value."""
    return Factors(A, False, boost)


def ic0(A: Any, *, boost: tuple[float, complex] | None = None) -> Factors:
    """Cholesky with no fill, of the Hermitian matrix that the lower triangle of `A` stands for."""
    return Factors(A, True, boost)


def _solve_banded(diagonals: Sequence[Any], b: Any, pivot: bool) -> Any:
    library, b = take(b)
    diagonals = [library.take(library.adopt(diagonal, b)) for diagonal in diagonals]
    dtype = library.held(_dtypes.field(*(library.dtype(array) for array in (b, *diagonals))))
    x, lent = library.copy(b, dtype), []
    for offset, diagonal in enumerate(diagonals, -(len(diagonals) // 2)):
        if offset and diagonal.ndim and x.ndim and len(diagonal) == max(len(x) - abs(offset), 0):
            # What lies outside the matrix is never read.
            padding = library.empty((len(x) - len(diagonal), *diagonal.shape[1:]), library.dtype(diagonal), x)
            diagonal = library.module.concatenate([padding, diagonal] if offset < 0 else [diagonal, padding])
        lent.append(library.lend(library.cast(diagonal, dtype)))
    _native.solve_banded(library.device(x), lent, pivot, library.lend(x), library.stream(x))
    return x


def solve_tridiagonal(dl: Any, d: Any, du: Any, b: Any, *, pivot: bool = True) -> Any:
    """Solves for a vector or each column of `b`, on its device.

    A diagonal is one vector, or has a column for each system. It has its natural length, or else a coefficient for each
    equation, of which those outside the matrix are ignored.
    """
    return _solve_banded([dl, d, du], b, pivot)


def solve_pentadiagonal(dll: Any, dl: Any, d: Any, du: Any, duu: Any, b: Any, *, pivot: bool = True) -> Any:
    """As `solve_tridiagonal`, for five diagonals from the lowest to the highest."""
    return _solve_banded([dll, dl, d, du, duu], b, pivot)


def _operator(a: Any, device: str) -> Any:
    """`a` as an object with `matvec`."""
    return a if hasattr(a, "matvec") and not isinstance(a, sparray) else as_sparse(a, device)


def _calling(
    function: Callable[[Any], Any], library: Library, x: Any, returns: bool
) -> tuple[Callable[[], object], object]:
    """A function for the native solver to call, and the array in which that leaves its argument."""
    # JAX's arrays cannot be written twice.
    own, dtype = NUMPY if library is JAX else library, library.dtype(x)
    argument = own.empty(x.shape, dtype, x)

    def call() -> object:
        result = function(library.adopt(own.copy(argument, dtype), x))
        if not returns:
            return None
        result = own.take(own.adopt(result, argument))
        if "complex" in own.dtype(result) and "complex" not in dtype:
            raise TypeError(f"an operator gave complex values in a solve of {dtype}: give it a complex dtype")
        return own.lend(own.flat(own.cast(result, dtype)))

    return call, own.lend(argument)


def _iterate(method: str, A: Any, b: Any, x0: Any, M: Any, observer: Any, **settings: Any) -> tuple[Any, int, int]:
    """The last iterate, SciPy's `info` but for a positive one's size, and the iterations."""
    library, b = take(b)
    device = _sources.device_for(None, library.device(b))
    A = _operator(A, device)
    device = A.device if isinstance(A, sparray) else device
    operators = [A] if M is None else [A, _operator(M, device)]
    order = A.shape[0]
    if any(tuple(own.shape) != (order, order) for own in operators) or tuple(b.shape) not in ((order,), (order, 1)):
        raise ValueError(f"shapes {[own.shape for own in operators]} and {tuple(b.shape)} are no square system")
    guess = (
        library.module.zeros_like(b)
        if x0 is None
        else operators[-1].matvec(b)
        if isinstance(x0, str) and x0 == "Mb"
        else x0
    )
    guess = library.take(library.adopt(guess, b))
    if tuple(guess.shape) not in ((order,), (order, 1)):
        raise ValueError(f"x0 has shape {tuple(guess.shape)}, but the system has order {order}")
    dtype = _dtypes.field(
        library.dtype(b), *(np.dtype(getattr(own, "dtype", None) or "float32").name for own in operators)
    )
    dtype = library.held(_dtypes.promote(dtype, "complex64") if "complex" in library.dtype(guess) else dtype)
    x = library.copy(guess.reshape(-1), dtype)

    def native(own: Any) -> object:
        if isinstance(own, sparray):
            return (own._widened(dtype) if own._dtype == "uint64" else own)._core
        if isinstance(own, Factors) and own._matrix.device == device:
            return own._matrix._core, *own._systems
        return _calling(own.matvec, library, x, True)

    a, *inverse = map(native, operators)
    given = SimpleNamespace(
        method=method,
        inverse=inverse[0] if inverse else None,
        observer=observer and _calling(observer, library, x, False),
        **settings,
    )
    lent = library.lend(library.cast(b, dtype)), library.lend(x)
    converged, broke_down, iterations = _native.iterate(device, a, *lent, given, library.stream(x))
    return x, 0 if converged else _BREAKDOWN if broke_down else 1, iterations


def _most(maxiter: int | None, b: Any) -> int:
    if maxiter is not None and maxiter < 1:
        raise ValueError(f"maxiter is {maxiter}, but must be one or more")
    return 10 * len(b) if maxiter is None else min(int(maxiter), 2**48)


def _short(
    method: str, A: Any, b: Any, x0: Any, rtol: float, atol: float, maxiter: int | None, M: Any, callback: Any
) -> tuple[Any, int]:
    x, info, iterations = _iterate(
        method, A, b, x0, M, callback, rtol=rtol, atol=atol, most=_most(maxiter, b), restart=0, progress=None
    )
    return x, max(iterations, 1) if info > 0 else info


def cg(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
) -> tuple[Any, int]:
    """Conjugate gradients, for a Hermitian, positive definite `A`.

    Returns `x` and `info`: zero if the true residual is within `max(rtol * norm(b), atol)`, negative after a breakdown,
    and otherwise the iterations.
    """
    return _short("cg", A, b, x0, rtol, atol, maxiter, M, callback)


def bicgstab(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
) -> tuple[Any, int]:
    """BiCGStab, for any square `A`. It returns what `cg` does."""
    return _short("bicgstab", A, b, x0, rtol, atol, maxiter, M, callback)


def gmres(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: str | None = None,
) -> tuple[Any, int]:
    """Restarted GMRES, preconditioned on the right. It returns what `cg` does, and `maxiter` counts restarts.

    With `callback_type="x"` the callback gets the iterate at each restart. Otherwise it gets the relative residual at each
    iteration, and unless the type is `"pr_norm"`, `maxiter` counts those, as in SciPy.
    """
    if callback_type not in (None, "x", "pr_norm", "legacy") or (restart is not None and restart < 1):
        raise ValueError(
            f"callback_type {callback_type!r} is not x, pr_norm or legacy, or restart {restart} is below one"
        )
    restart = max(min(restart or 20, len(b)), 1)
    unit = 1 if callback is not None and callback_type in (None, "legacy") else restart
    observer, progress = (callback, None) if callback_type == "x" else (None, callback)
    x, info, iterations = _iterate(
        "gmres",
        A,
        b,
        x0,
        M,
        observer,
        rtol=rtol,
        atol=atol,
        most=_most(maxiter, b) * unit,
        restart=restart,
        progress=progress,
    )
    return x, max(-(-iterations // unit), 1) if info > 0 else info
