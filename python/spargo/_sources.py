"""What a sparse array is built from: other libraries' matrices, arrays of entries, dense arrays and shapes."""

import operator
import os
from typing import Any, NamedTuple

import numpy as np

from . import _dtypes, _native
from ._dense import NUMPY, TORCH, Library, library_of, take, to_numpy

Pair = tuple[int, int]
SCALAR = (1, 1)


class Source(NamedTuple):
    """A matrix as arrays of one library."""

    format: str
    shape: tuple[int, ...]
    # The offsets or the rows, and the indices or the columns.
    first: Any
    second: Any
    data: Any

    def lend(self, library: Library, dtype: str) -> tuple[tuple[str, Pair], Pair, object, object, object]:
        """What the native module takes, with values of `dtype`. Arrays that suit it are not copied."""
        first, second, data = (library.take(array) for array in self[2:])
        if (first.ndim, second.ndim, data.ndim) != (1, 1, 3 if self.format == "bsr" else 1):
            raise ValueError(
                f"arrays of shapes {[tuple(array.shape) for array in (data, second, first)]} are no {self.format} matrix"
            )
        if data.shape[0] != second.shape[0]:
            raise ValueError(f"there are {second.shape[0]} indices, but {data.shape[0]} values")
        block = (int(data.shape[1]), int(data.shape[2])) if self.format == "bsr" else SCALAR
        shape = as_matrix(self.shape)
        check_block(shape, block)
        types = [library.dtype(array) for array in (first, second) if array.shape[0]]
        if not all("int" in name for name in types):
            raise TypeError(f"indices must be integers, not {' and '.join(types)}")
        is_narrow = max(shape) < 2**31 and all(_dtypes.arithmetic(name) == "int32" for name in types)
        first, second = (
            library.flat(library.cast(array, "int32" if is_narrow else "int64")) for array in (first, second)
        )
        return (
            (self.format, block),
            shape,
            library.lend(first),
            library.lend(second),
            library.lend(library.flat(library.cast(data, dtype))),
        )


def as_matrix(shape: tuple[int, ...]) -> Pair:
    """A vector is one row."""
    return (1, shape[0]) if len(shape) == 1 else (shape[0], shape[1])


def check_shape(shape: Any) -> tuple[int, ...]:
    sizes = tuple(operator.index(size) for size in shape)
    if len(sizes) not in (1, 2) or not all(0 <= size < 2**63 for size in sizes):
        raise ValueError(f"a shape has one or two sizes, none of them negative, unlike {sizes}")
    return sizes


def check_block(shape: Pair, block: Pair) -> None:
    if len(block) != 2 or min(block) < 1 or shape[0] % block[0] or shape[1] % block[1]:
        raise ValueError(f"blocks of {block} do not divide a shape of {shape}")


def _from_torch(a: Any) -> Source:
    layout = str(a.layout).removeprefix("torch.sparse_")
    if a.ndim != 2 or a.dense_dim():
        raise ValueError(f"a sparse tensor must be one matrix, not of shape {tuple(a.shape)}")
    TORCH.take(a)
    if layout == "coo":
        return Source("coo", tuple(a.shape), a._indices()[0], a._indices()[1], a._values())
    if layout == "csc":
        return Source("csc", tuple(a.shape), a.ccol_indices(), a.row_indices(), a.values())
    if layout == "bsc":
        return _from_torch(a.to_sparse_coo())
    return Source(layout, tuple(a.shape), a.crow_indices(), a.col_indices(), a.values())


def _from_coordinates(shape: tuple[int, ...], coords: Any, data: Any) -> Source:
    if len(coords) != len(shape):
        raise ValueError(f"a shape of {shape} needs {len(shape)} arrays of indices, not {len(coords)}")
    rows = coords[0] if len(shape) == 2 else library_of(coords[0]).module.zeros_like(coords[0])
    return Source("coo", shape, rows, coords[-1], data)


def foreign(a: Any) -> Source | None:
    """The arrays of a sparse matrix of SciPy, CuPy or PyTorch."""
    if library_of(a) is TORCH:
        return None if a.layout == TORCH.module.strided else _from_torch(a)
    if not hasattr(a, "tocoo"):
        return None
    if a.format in ("csr", "csc", "bsr"):
        return Source(a.format, check_shape(a.shape), a.indptr, a.indices, a.data)
    a = a.tocoo()
    return _from_coordinates(check_shape(a.shape), getattr(a, "coords", None) or (a.row, a.col), a.data)


def _from_tuple(format: str, arrays: tuple[Any, ...], shape: tuple[int, ...] | None) -> Source:
    library, data = take(arrays[0])

    def size(indices: Any) -> int:
        if not indices.shape[0]:
            raise ValueError("a matrix with no entries needs a shape")
        return int(indices.max()) + 1

    if len(arrays) == 2:
        coords = [library.adopt(indices, data) for indices in arrays[1]]
        return _from_coordinates(shape or check_shape([size(indices) for indices in coords]), coords, data)
    if len(arrays) != 3 or format == "coo":
        raise TypeError(
            "a tuple must be a shape, (data, (row, col)), or for a compressed format (data, indices, indptr)"
        )
    indices, indptr = (library.adopt(array, data) for array in arrays[1:])
    if shape is None:
        height, width = data.shape[1:] if data.ndim == 3 else SCALAR
        shape = check_shape(((len(indptr) - 1) * height, size(indices) * width))[:: -1 if format == "csc" else 1]
    return Source(format, shape, indptr, indices, data)


def device_for(device: str | None, found: str) -> str:
    """That which is asked for, or else that of the arrays. For arrays on the host, `SPARGO_DEVICE` comes between."""
    if device is not None:
        return str(device)
    return (os.environ.get("SPARGO_DEVICE") or found) if found == "cpu" else found


def _placed(library: Library, data: Any, device: str | None, dtype: Any) -> tuple[bool, str, str, int]:
    """Whether arrays must go through the host, the device, the type of the values, and the stream."""
    found = library.device(data)
    name = library.dtype(data) if dtype is None else np.dtype(dtype).name
    device = device_for(device, found)
    moves = found != "cpu" and found != (device if ":" in device else f"{device}:0")
    return moves, device, "float32" if name == "bfloat16" else name, 0 if moves else library.stream(data)


def build(format: str, given: Any, shape: Any, dtype: Any, device: str | None) -> tuple[_native.Matrix, str, int]:
    """A copy in any format, the type of its values, and its dimensions."""
    shape = None if shape is None else check_shape(shape)
    source = foreign(given)
    if isinstance(given, tuple) and all(np.isscalar(size) for size in given):
        source = Source("coo", check_shape(given), np.empty(0, "int32"), np.empty(0, "int32"), np.empty(0))
    elif isinstance(given, tuple):
        source = _from_tuple(format, given, shape)
    library, data = take(given if source is None else source.data)
    found = check_shape(data.shape) if source is None else source.shape
    if shape not in (None, found):
        raise ValueError(f"the shape is given as {shape}, but is {found}")
    moves, device, name, stream = _placed(library, data, device, dtype)
    held = _dtypes.carrier(name)
    if moves:
        library, data = NUMPY, to_numpy(data)
        source = source and source._replace(first=to_numpy(source.first), second=to_numpy(source.second))
    data = library.cast(data, name)
    if source is None:
        dense = library.lend(library.cast(data, held).reshape(as_matrix(found)))
        return (
            _native.Matrix.from_dense(device, ("csc" if format == "csc" else "csr", SCALAR), dense, stream),
            name,
            len(found),
        )
    return _native.Matrix.from_arrays(device, source._replace(data=data).lend(library, held), stream), name, len(found)
