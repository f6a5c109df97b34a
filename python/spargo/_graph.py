"""The differentiable matrix that PyTorch and JAX share. Each supplies the few operations that differ."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from . import _dtypes
from ._arrays import csr_array
from ._dense import Library
from ._functions import as_sparse
from ._sources import check_shape

REDUCTIONS = ("sum", "mean", "max", "min")


def type_name(x: Any) -> str:
    return str(x.dtype).removeprefix("torch.")


class Graph(ABC):
    """Compressed rows whose `data` takes gradients. Each entry is an edge of its own, also if it is a repeat."""

    __array_ufunc__ = None
    # The framework's arrays, and its functions that have NumPy's names.
    _library: ClassVar[Library]
    _xp: Any

    data: Any
    shape: tuple[int, int]
    _indices: Any
    _indptr: Any
    # If the edges were not given by rows: the edge of each entry, and the entry of each edge.
    _order: tuple[Any, Any] | None
    # Whether the arrays are those of the transpose.
    _flipped: bool

    @classmethod
    def _of(
        cls, data: Any, indices: Any, indptr: Any, order: tuple[Any, Any] | None, shape: tuple[int, int], flipped: bool
    ) -> Self:
        a = object.__new__(cls)
        a.data, a._indices, a._indptr, a._order, a.shape, a._flipped = data, indices, indptr, order, shape, flipped
        return a

    def _start(self, data: Any, indices: Any, indptr: Any, shape: Any, validates: bool) -> None:
        rows, cols = shape
        if data.ndim != 1 or data.shape != indices.shape or tuple(indptr.shape) != (rows + 1,):
            raise ValueError(
                f"data, indices and indptr of {data.shape}, {indices.shape} and {indptr.shape} are no matrix of {shape}"
            )
        if validates:
            csr_array(
                (self._cast(indices, "int8"), indices, indptr), check_shape(shape), device=self._library.device(indices)
            )
        indices = self._as_indices(indices, "indices")
        self.data, self.shape, self._order, self._flipped = data, (rows, cols), None, False
        self._indices, self._indptr = indices, self._cast(self._as_indices(indptr, "indptr"), _wider(indices, indptr))

    @staticmethod
    @abstractmethod
    def _cast(x: Any, dtype: str) -> Any: ...

    @staticmethod
    @abstractmethod
    def _as_array(x: Any, like: Any) -> Any:
        """Any array as the framework's, on the device of `like` if that is not None."""

    @staticmethod
    @abstractmethod
    def _arange(stop: int, like: Any) -> Any: ...

    @staticmethod
    @abstractmethod
    def _permute(x: Any, order: Any) -> Any: ...

    @staticmethod
    @abstractmethod
    def _spmm(indptr: Any, indices: Any, values: Any, b: Any, rows: int, transpose: bool) -> Any:
        """The product with a matrix, which has `rows` rows."""

    @staticmethod
    @abstractmethod
    def _sddmm(indptr: Any, indices: Any, u: Any, v: Any) -> Any:
        """`u @ v.T` at each entry, and zero at padding."""

    @staticmethod
    @abstractmethod
    def _winners(indptr: Any, indices: Any, values: Any, b: Any, reduce: str) -> Any:
        """The entry of each element's extreme term, or -1. It passes no gradient."""

    @staticmethod
    @abstractmethod
    def _softmax(indptr: Any, indices: Any, values: Any, cols: int) -> Any: ...

    @classmethod
    def _as_indices(cls, x: Any, name: str) -> Any:
        if "int" not in type_name(x):
            raise TypeError(f"{name} must be integers, not {type_name(x)}")
        return cls._cast(x, _dtypes.arithmetic(type_name(x)))

    @classmethod
    def _promoted(cls, one: Any, other: Any) -> tuple[Any, Any, str]:
        """Both in the type of their arithmetic, and the type of their product."""
        dtype = str(cls._xp.promote_types(one.dtype, other.dtype)).removeprefix("torch.")
        return cls._cast(one, _dtypes.arithmetic(dtype)), cls._cast(other, _dtypes.arithmetic(dtype)), dtype

    @classmethod
    def _softmax_change(cls, indptr: Any, indices: Any, softmax: Any, change: Any, cols: int) -> Any:
        """The product with the Jacobian of the softmax, which is symmetric."""
        ones = cls._cast(cls._arange(cols, indices) >= 0, type_name(softmax))[:, None]
        sums = cls._spmm(indptr, indices, softmax * change, ones, indptr.shape[0] - 1, False)
        return softmax * (change - cls._sddmm(indptr, indices, sums, ones))

    @classmethod
    def _from_edges(cls, row: Any, col: Any, data: Any, shape: tuple[int, int]) -> Self:
        """Edges outside the shape go past the last offset, where nothing reads them."""
        xp, (rows, cols) = cls._xp, shape
        is_inside = (row >= 0) & (row < rows) & (col >= 0) & (col < cols)
        row = xp.where(is_inside, row, rows)
        order = xp.argsort(row, stable=True)
        index = "int32" if max(rows, cols, row.shape[0]) < 2**31 - 1 else "int64"
        indptr = cls._cast(xp.searchsorted(row[order], cls._arange(rows + 1, row)), index)
        return cls._of(
            data,
            cls._cast(xp.where(is_inside, col, 0)[order], index),
            indptr,
            (order, xp.argsort(order)),
            (rows, cols),
            False,
        )

    @classmethod
    def _from_edge_index(cls, edge_index: Any, data: Any, shape: tuple[int, int]) -> Self:
        edges = cls._as_indices(cls._as_array(edge_index, None), "edge_index")
        if edges.ndim != 2 or edges.shape[0] != 2 or len(shape) != 2 or min(shape) < 0:
            raise ValueError(
                f"edge_index must have two rows and the shape two sizes, unlike {tuple(edges.shape)} and {shape}"
            )
        ones = cls._cast(cls._xp.ones_like(edges[0]), "float32")
        return cls._from_edges(edges[0], edges[1], ones, shape).with_data(ones if data is None else data)

    @classmethod
    def _arrays_of(cls, a: Any) -> tuple[tuple[Any, Any, Any], tuple[int, ...]]:
        own = as_sparse(a, "cpu").tocsr()
        return (own.data.copy(), own.indices.copy(), own.indptr.copy()), own.shape

    @property
    def dtype(self) -> Any:
        return self.data.dtype

    @property
    def nnz(self) -> Any:
        """The number of edges, padding included."""
        return self._indices.shape[0]

    @property
    def T(self) -> Self:
        """The transpose, over the same arrays."""
        return self._of(
            self.data, self._indices, self._indptr, self._order, (self.shape[1], self.shape[0]), not self._flipped
        )

    def with_data(self, data: Any) -> Self:
        """The same edges with other values, in their order."""
        data = self._as_array(data, self._indices)
        if tuple(data.shape) != (self.nnz,):
            raise ValueError(f"{self.nnz} edges need as many values, not {tuple(data.shape)}")
        return self._of(data, self._indices, self._indptr, self._order, self.shape, self._flipped)

    def _values(self) -> Any:
        return self.data if self._order is None else self._permute(self.data, self._order[0])

    def _by_edge(self, values: Any) -> Any:
        return values if self._order is None else self._permute(values, self._order[1])

    def _rows(self) -> Any:
        """The row of each entry in the arrays, which for padding is past the last."""
        return self._xp.searchsorted(self._indptr, self._arange(self.nnz, self._indptr), side="right") - 1

    @property
    def edge_index(self) -> Any:
        """The row and the column of each edge, in the order of `data`. One of them is out of range for padding."""
        sides = [self._by_edge(self._cast(side, type_name(self._indptr))) for side in (self._rows(), self._indices)]
        return self._xp.stack(sides[:: -1 if self._flipped else 1])

    def _by_rows(self) -> Self:
        edges = self.edge_index if self._flipped else None
        return self if edges is None else self._from_edges(edges[0], edges[1], self.data, self.shape)

    def _extreme(self, values: Any, b: Any, reduce: str) -> Any:
        """Taking the winning terms again gives them every derivative."""
        xp, winners = self._xp, self._winners(self._indptr, self._indices, values, b, reduce)
        entries, has_term = xp.clip(winners, 0, None), winners >= 0
        chosen = b[self._indices[entries], self._arange(b.shape[1], self._indices)]
        return xp.where(has_term, values[entries], 0) * xp.where(has_term, chosen, 0)

    def matmul(self, b: Any, reduce: str = "sum") -> Any:
        """The product with a vector or a matrix, with each element the `reduce` of its terms, or zero if it has none."""
        b = self._as_array(b, self._indices)
        if reduce not in REDUCTIONS:
            raise ValueError(f"reduce is {reduce!r}, not one of {', '.join(REDUCTIONS)}")
        if b.ndim not in (1, 2) or b.shape[0] != self.shape[1]:
            raise ValueError(f"dimension mismatch: the matrix is {self.shape}, but the operand is {tuple(b.shape)}")
        a = self if reduce == "sum" else self._by_rows()
        values, columns, dtype = self._promoted(a._values(), b if b.ndim == 2 else b[:, None])
        if reduce in ("max", "min") and "complex" in dtype:
            raise TypeError(f"there is no {reduce} in {dtype}")
        if reduce in ("max", "min") and self.nnz and self.shape[1]:
            c = self._cast(a._extreme(values, columns, reduce), dtype)
        else:
            c = self._cast(self._spmm(a._indptr, a._indices, values, columns, self.shape[0], a._flipped), dtype)
        if reduce == "mean":
            counts = self._xp.clip(a._indptr[1:] - a._indptr[:-1], 1, None)
            c = c / counts[:, None]
        return c if b.ndim == 2 else c[:, 0]

    def __matmul__(self, b: Any) -> Any:
        return self.matmul(b)

    def __rmatmul__(self, b: Any) -> Any:
        b = self._as_array(b, self._indices)
        return self.T.matmul(b.T).T if b.ndim == 2 else self.T.matmul(b)

    def sddmm(self, u: Any, v: Any) -> Self:
        """The same edges, with the elements of `u @ v` as their values."""
        u, v = self._as_array(u, self._indices), self._as_array(v, self._indices)
        if (u.ndim, v.ndim) != (2, 2) or (u.shape[0], v.shape[1]) != self.shape or u.shape[1] != v.shape[0]:
            raise ValueError(f"{tuple(u.shape)} and {tuple(v.shape)} have no product of {self.shape}")
        u, v, dtype = self._promoted(u, v.T)
        values = self._sddmm(self._indptr, self._indices, *((v, u) if self._flipped else (u, v)))
        return self.with_data(self._by_edge(self._cast(values, dtype)))

    def softmax(self) -> Self:
        """The same edges, with the softmax of each row's values."""
        if "float" not in type_name(self.data):
            raise TypeError(f"a softmax takes real floats, not {type_name(self.data)}")
        a = self._by_rows()
        return a.with_data(a._by_edge(self._softmax(a._indptr, a._indices, a._values(), self.shape[1])))

    def __repr__(self) -> str:
        return f"CSR({type_name(self.data)}{list(self.shape)}, nnz={self.nnz})"


def _wider(one: Any, other: Any) -> str:
    return max(_dtypes.arithmetic(type_name(one)), _dtypes.arithmetic(type_name(other)))
