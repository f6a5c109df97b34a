"""NumPy's indices, as the native module takes them."""

from typing import Any

import numpy as np

from ._dense import to_numpy

_ALL = slice(None)


def _one(index: Any, size: int) -> Any:
    """A slice, or an array of positions, which for a single one has no dimensions."""
    if isinstance(index, slice):
        return index
    array = to_numpy(index)
    if array.dtype == bool:
        if array.shape != (size,):
            raise IndexError(f"a mask for a side of {size} has shape {array.shape}")
        return np.flatnonzero(array)
    if array.size and array.dtype.kind not in "iu":
        raise IndexError(f"an index must be an integer, a slice, a list of integers or a mask, not {index!r}")
    if array.dtype == np.uint64 and array.size and array.max() >= size:
        raise IndexError(f"index {array.max()} is out of range for a side of {size}")
    return array.astype(np.int64)


def parse(key: Any, shape: tuple[int, ...]) -> tuple[Any, Any]:
    """The index of the rows and of the columns. A vector is row 0."""
    keys = list(key) if isinstance(key, tuple) else [key]
    if len(keys) == 1 and len(shape) == 2 and not isinstance(keys[0], slice | int):
        mask = to_numpy(keys[0].toarray() if hasattr(keys[0], "toarray") else keys[0])
        if mask.dtype == bool and mask.shape == shape:
            keys = list(np.nonzero(mask))
    dots = [place for place, own in enumerate(keys) if own is Ellipsis]
    if len(dots) > 1 or len(keys) - len(dots) > len(shape):
        raise IndexError(f"too many indices for an array of {len(shape)} dimensions")
    place = dots[0] if dots else len(keys)
    keys[place : place + 1] = [_ALL] * (len(shape) - len(keys) + len(dots))
    found = [_one(own, size) for own, size in zip(keys, shape, strict=True)]
    return (found[0], found[1]) if len(shape) == 2 else (np.array(0), found[0])


def choice(index: Any, size: int) -> object:
    """What `Matrix.select` takes."""
    if not isinstance(index, slice):
        if index.ndim > 1:
            raise IndexError("an index of more than one dimension needs another to pair with")
        return index.ravel()
    chosen = range(size)[index]
    if len(chosen) < 2:
        return (chosen[0], chosen[0] + 1, 1) if chosen else (0, 0, 1)
    return chosen.start, None if chosen.stop < 0 else chosen.stop, chosen.step
