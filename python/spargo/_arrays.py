"""The sparse array classes, and their arithmetic."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, Self, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _dtypes, _indexing, _sources
from ._dense import take, to_numpy
from ._products import product
from ._sources import SCALAR, Pair
from ._storage import CLASSES, Stored, view, wrap


def _scalar(other: Any) -> Any:
    """`other` as a number, or None if it is not one."""
    if hasattr(other, "ndim"):
        return None if other.ndim else to_numpy(other)[()]
    return other if np.isscalar(other) else None


def _is_array(other: Any) -> bool:
    """Whether it is for this class to take as an operand, and not an object that may know better."""
    return isinstance(other, list | tuple) or hasattr(other, "__array__") or hasattr(other, "__dlpack__")


class sparray(Stored):
    """The base of the four formats. Results have sorted entries and no repeats, and keep their zeros."""

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "format"):
            CLASSES.setdefault(cls.format, cls)

    def _sparse(self, other: Any) -> sparray | None:
        if isinstance(other, sparray):
            return other
        return None if _sources.foreign(other) is None else csr_array(other, device=self.device)

    def _combine(self, symbol: str, other: sparray, ndim: int, flips: bool = False) -> sparray:
        dtype = _dtypes.promote(self._dtype, other._dtype)
        left, right = (side._widened(dtype)._core for side in (self, other))
        core = left.combine(symbol, right.transposed() if flips else right)
        if ndim == 1:
            return wrap(
                core if core.shape[0] == 1 else core.transposed(), dtype, "coo" if symbol == "@" else "csr", SCALAR, 1
            )
        if self.format != "bsr":
            return wrap(core, dtype, "csc" if self.format == "csc" else "csr")
        return wrap(core, dtype, "bsr", (left.format[1][0], (right if symbol == "@" else left).format[1][1]))

    def _apply(
        self, x: Any, out: Any = None, alpha: Any = 1, beta: Any = 0, *, flips: bool = False, conjugates: bool = False
    ) -> Any:
        """The product of the matrix, or of a vector as one row, with a dense operand."""

        def kernel(x: object, y: object, factors: Any, dtype: str, stream: int) -> None:
            core = (self._widened(dtype) if self._dtype == "uint64" and dtype != "int64" else self)._core
            (core.transposed() if flips else core).multiply(x, y, factors, conjugates, stream)

        rows, cols = self._matrix_shape
        return product(kernel, (cols, rows) if flips else (rows, cols), self._dtype, x, out, alpha, beta)

    def __matmul__(self, other: Any) -> Any:
        if type(other) is np.ndarray and other.dtype is self._direct and other.flags.carray:
            shape = other.shape
            if 0 < len(shape) < 3 and shape[0] == self._shape[1]:
                y = np.empty(self._shape[:1] + shape[1:], self._direct)
                self._core.multiply(other, y)
                return y
        if (sparse := self._sparse(other)) is not None:
            if self.shape[-1] != sparse.shape[0]:
                raise ValueError(f"dimension mismatch: {self.shape} and {sparse.shape} have no product")
            result = self._combine("@", sparse, max(self.ndim + sparse.ndim - 2, 1), sparse.ndim == 1)
            return result if self.ndim + sparse.ndim > 2 else result.toarray()[0]
        if _scalar(other) is not None:
            raise ValueError("a number cannot be an operand of @: use *")
        if not _is_array(other):
            return NotImplemented
        return self._apply(other) if self.ndim == 2 else self._apply(other)[0]

    def __rmatmul__(self, other: Any) -> Any:
        if (sparse := self._sparse(other)) is not None:
            return sparse @ self
        if _scalar(other) is not None or not _is_array(other):
            return self.__matmul__(other)
        x = take(other)[1]
        y = self._apply(x.T if x.ndim == 2 else x, flips=self.ndim == 2)
        return y[0] if self.ndim == 1 else y.T if y.ndim == 2 else y

    def dot(self, other: Any) -> Any:
        return self @ other if _scalar(other) is None else self * other

    def matvec(self, x: Any) -> Any:
        """`A @ x`. This and the next make it a linear operator for SciPy."""
        return self @ x

    def rmatvec(self, x: Any) -> Any:
        """`A.conj().T @ x`."""
        return self._apply(x, flips=True, conjugates=True)

    matmat, rmatmat = matvec, rmatvec

    def _add(self, symbol: str, other: Any, is_reflected: bool) -> Any:
        if (sparse := self._sparse(other)) is not None:
            if self.shape != sparse.shape:
                raise ValueError(f"inconsistent shapes {self.shape} and {sparse.shape}")
            left, right = (sparse, self) if is_reflected else (self, sparse)
            return left._combine(symbol, right, self.ndim)
        if (scalar := _scalar(other)) is not None:
            if scalar != 0:
                raise NotImplementedError("adding a number other than zero would fill a sparse array")
            return -self if is_reflected and symbol == "-" else self.copy()
        if not _is_array(other):
            return NotImplemented
        library, dense = take(other)
        if np.broadcast_shapes(self.shape, tuple(dense.shape)) != self.shape:
            raise ValueError(f"inconsistent shapes {self.shape} and {tuple(dense.shape)}")
        sides = (library.adopt(self.toarray(), dense), dense)
        return (operator.add if symbol == "+" else operator.sub)(*sides[:: -1 if is_reflected else 1])

    def __add__(self, other: Any) -> Any:
        return self._add("+", other, False)

    def __radd__(self, other: Any) -> Any:
        return self._add("+", other, True)

    def __sub__(self, other: Any) -> Any:
        return self._add("-", other, False)

    def __rsub__(self, other: Any) -> Any:
        return self._add("-", other, True)

    def _broadcast(self, shape: tuple[int, ...]) -> sparray:
        if shape == self.shape:
            return self
        sides = zip(self._matrix_shape, _sources.as_matrix(_sources.check_shape(shape)), strict=True)
        rows, cols = ((0, None, 1) if own == size else np.zeros(size, np.int64) for own, size in sides)
        return wrap(self._core.select(rows, cols), self._dtype, "csr", SCALAR, len(shape))

    def multiply(self, other: Any) -> Any:
        """The elementwise product, with NumPy's broadcasting."""
        if (sparse := self._sparse(other)) is not None:
            shape = np.broadcast_shapes(self.shape, sparse.shape)
            return self._broadcast(shape)._combine("*", sparse._broadcast(shape), len(shape))
        if (scalar := _scalar(other)) is not None:
            dtype = _dtypes.with_scalars(self._dtype, scalar)
            core = self._widened(_dtypes.arithmetic(dtype) if dtype == "int8" else dtype)._core
            return self._like(core.scale(_dtypes.factor(scalar, dtype)), dtype)
        if not _is_array(other):
            return NotImplemented
        library, dense = take(other)
        dtype, shape = (
            _dtypes.promote(self._dtype, library.dtype(dense)),
            np.broadcast_shapes(self.shape, tuple(dense.shape)),
        )
        own = self._broadcast(shape)._widened(dtype)
        rows, cols = own._matrix_shape
        if (sides := _sources.as_matrix(tuple(dense.shape))) in ((rows, 1), (1, cols)) and dtype != "int8":
            factors = library.flat(library.cast(dense, own._core.dtype))
            core = own._core.scale_by(sides == (rows, 1), library.lend(factors), library.stream(factors))
            return wrap(core, dtype, "coo", SCALAR, len(shape))
        entries = own.tocoo()
        return entries._with_data(entries.data * np.broadcast_to(to_numpy(dense), shape)[entries.coords])

    __mul__ = __rmul__ = multiply

    def __truediv__(self, other: Any) -> Any:
        if self._sparse(other) is not None or (_scalar(other) is None and not _is_array(other)):
            return NotImplemented
        own = self if self.dtype.kind in "fc" else self._widened("float64")
        return own * (1.0 / (take(other)[1] if _scalar(other) is None else _scalar(other)))

    def __neg__(self) -> Self:
        if self.dtype.kind in "ub":
            return self._with_data(-self.data)
        return cast(Self, self * -1)

    def _compare(self, relation: Callable[[Any, Any], Any], other: Any) -> Any:
        """Sparse, unless the other is a dense array. A relation that holds between zeros fills the result."""
        sparse, scalar = self._sparse(other), _scalar(other)
        if sparse is None and scalar is None:
            return relation(self.toarray(), to_numpy(other)) if _is_array(other) else NotImplemented
        if sparse is not None and sparse.shape != self.shape:
            raise ValueError(f"inconsistent shapes {self.shape} and {sparse.shape}")
        if relation(0, 0 if scalar is None else scalar):
            full = relation(self.toarray(), scalar if sparse is None else sparse.toarray())
            return csr_array(full, device=self.device)
        if sparse is None:
            either = self._canonical()
            holds = relation(either.data, scalar)
        else:
            either = entries = (self + sparse).tocoo()
            holds = relation(*(side._elements(entries.row, entries.col) for side in (self, sparse)))
        return wrap(either._with_data(holds)._core.prune(), "bool", "csr", SCALAR, self.ndim)

    def __eq__(self, other: object) -> Any:
        return self._compare(operator.eq, other)

    def __ne__(self, other: object) -> Any:
        return self._compare(operator.ne, other)

    def __lt__(self, other: Any) -> Any:
        return self._compare(operator.lt, other)

    def __le__(self, other: Any) -> Any:
        return self._compare(operator.le, other)

    def __gt__(self, other: Any) -> Any:
        return self._compare(operator.gt, other)

    def __ge__(self, other: Any) -> Any:
        return self._compare(operator.ge, other)

    def __abs__(self) -> Self:
        own = self._canonical()
        return own._with_data(abs(own.data))

    def power(self, n: Any, dtype: DTypeLike | None = None) -> Self:
        """Each element to a positive power."""
        if _scalar(n) is None or n == 0:
            raise NotImplementedError("the power must be one number other than zero")
        own = self._canonical()
        return own._with_data(own.data.astype(dtype or own.dtype) ** n)

    __pow__ = power

    @property
    def real(self) -> Self:
        return self._with_data(self.data.real)

    @property
    def imag(self) -> Self:
        return self._with_data(self.data.imag)

    def conjugate(self, copy: bool = True) -> Self:
        if self.dtype.kind != "c":
            return self.copy() if copy else self
        return self._like(self._core.convert(self._core.format, True, True))

    conj = conjugate

    def transpose(self, axes: Any = None, copy: bool = False) -> sparray:
        """Of any format but BSR, a view that shares the values and the plans."""
        if axes is not None and tuple(axes) != tuple(range(self.ndim))[::-1]:
            raise ValueError("a transpose can only exchange the two axes")
        own = self.copy() if copy else self
        if self.ndim == 1:
            return own
        core = own._core.transposed()
        return wrap(core, self._dtype, "bsr", core.format[1]) if self.format == "bsr" else view(core, self._dtype)

    @property
    def T(self) -> sparray:
        return self.transpose()

    def sum(self, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None) -> Any:
        """The sum of all elements, or along an axis, on the host."""
        if axis is not None and not -self.ndim <= operator.index(axis) < self.ndim:
            raise ValueError(f"an array of {self.ndim} dimensions has no axis {axis}")
        result = np.zeros(0, self.dtype).sum(dtype=dtype).dtype
        if axis is None or self.ndim == 1:
            return self.data.sum(dtype=result, out=out)
        own = self if np.can_cast(self.dtype, result) else self.astype(result)
        sums = own._apply(np.ones(self.shape[axis], result), flips=axis % 2 == 0)
        if out is None:
            return sums
        if out.shape != sums.shape:
            raise ValueError(f"the sums have shape {sums.shape}, but out has {out.shape}")
        out[...] = sums
        return out

    def mean(self, axis: int | None = None, dtype: DTypeLike | None = None) -> Any:
        sums = self.sum(axis, dtype or (self.dtype if self.dtype.kind in "fc" else float))
        return sums / (int(np.prod(self.shape, dtype=object)) if axis is None else self.shape[axis])

    def diagonal(self, k: int = 0) -> NDArray[Any]:
        if self.ndim == 1:
            raise ValueError("a vector has no diagonal")
        return np.asarray(self._core.diagonal(max(-self.shape[0], min(k, self.shape[1])))).astype(
            self.dtype, copy=False
        )

    def trace(self, offset: int = 0) -> Any:
        return self.diagonal(offset).sum()

    def nonzero(self) -> tuple[NDArray[Any], ...]:
        return wrap(self._core.prune(), self._dtype, "coo", SCALAR, self.ndim).tocoo().coords

    def count_nonzero(self) -> int:
        return int(np.count_nonzero(self._canonical().data))

    def __getitem__(self, key: Any) -> Any:
        rows, cols = _indexing.parse(key, self.shape)
        is_slice = [isinstance(index, slice) for index in (rows, cols)]
        if not any(is_slice):
            if rows.ndim == 2 and rows.shape[1] == 1 and cols.ndim in (1, 2) and cols.size == cols.shape[-1]:
                rows, cols = rows.ravel(), cols.ravel()
            else:
                are_lists = rows.ndim == cols.ndim == 1
                try:
                    rows, cols = np.broadcast_arrays(rows, cols)
                except ValueError as error:
                    raise IndexError(f"indices of shapes {rows.shape} and {cols.shape} cannot be paired") from error
                if rows.ndim == 0 or are_lists:
                    return self._elements(rows, cols)[()]
                return (coo_array if rows.ndim == 1 else csr_array)(self._elements(rows, cols), device=self.device)
        height, width = self._matrix_shape
        core = self._core.select(_indexing.choice(rows, height), _indexing.choice(cols, width))
        if not is_slice[0] and rows.ndim == 0:
            return wrap(core, self._dtype, "coo", SCALAR, 1)
        if not is_slice[1] and cols.ndim == 0:
            return wrap(core.transposed(), self._dtype, "coo", SCALAR, 1)
        return wrap(core, self._dtype, core.format[0])

    def _elements(self, rows: NDArray[Any], cols: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self._core.elements(rows.ravel(), cols.ravel())).astype(self.dtype).reshape(rows.shape)

    def __iter__(self) -> Iterator[Any]:
        rows = self.tocsr()
        return (rows[row] for row in range(self.shape[0]))


class _compressed(sparray):
    @property
    def indptr(self) -> NDArray[Any]:
        return self._array(0)

    @property
    def indices(self) -> NDArray[Any]:
        return self._array(1)

    @property
    def has_sorted_indices(self) -> bool:
        return self._core.sortedness()[0]

    def sort_indices(self) -> None:
        self._replace(self._core.convert(self._core.format, False, True))


class csr_array(_compressed):
    """Compressed sparse rows."""

    format, _title = "csr", "Compressed Sparse Row"


class csc_array(_compressed):
    """Compressed sparse columns."""

    format, _title = "csc", "Compressed Sparse Column"


class bsr_array(_compressed):
    """Compressed rows of dense blocks."""

    format, _title = "bsr", "Block Sparse Row"

    def __init__(
        self,
        arg1: Any,
        shape: tuple[int, ...] | None = None,
        dtype: DTypeLike | None = None,
        copy: bool = True,
        blocksize: Pair | None = None,
        *,
        device: str | None = None,
    ) -> None:
        """With no `blocksize` it keeps the blocks that it is given, and otherwise has blocks of one element."""
        self._build(arg1, shape, dtype, device, None if blocksize is None else cast(Pair, tuple(blocksize)))

    @property
    def blocksize(self) -> Pair:
        return self._core.format[1]


class coo_array(sparray):
    """The row, the column and the value of each entry, in any order and with any repeats."""

    format, _title = "coo", "COOrdinate"

    @property
    def row(self) -> NDArray[Any]:
        return self._array(0)

    @property
    def col(self) -> NDArray[Any]:
        return self._array(1)

    @property
    def coords(self) -> tuple[NDArray[Any], ...]:
        return (self.row, self.col)[-self.ndim :]
