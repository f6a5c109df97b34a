"""Dense arrays of NumPy, CuPy, PyTorch and JAX. No library is imported that the caller has not."""

import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from . import _native

# The CuPy streams that Spargo keeps a workspace for.
_MOST_STREAMS = 64


@cache
def _name(dtype: Any) -> str:
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")


class Library:
    """NumPy, and what the others do differently. `like` is an array whose device is meant."""

    @property
    def module(self) -> Any:
        return np

    def take(self, x: Any) -> Any:
        """`x` as an array that can be lent."""
        x = np.asarray(x)
        flags = x.flags
        is_plain = (
            flags.aligned and x.dtype.isnative and (flags.forc or not any(step % x.itemsize for step in x.strides))
        )
        return x if is_plain else x.astype(x.dtype.newbyteorder("="))

    def dtype(self, x: Any) -> str:
        return _name(x.dtype)

    def held(self, dtype: str) -> str:
        """The type that it gives a result of `dtype`."""
        return dtype

    def cast(self, x: Any, dtype: str) -> Any:
        return x if self.dtype(x) == dtype else x.astype(dtype)

    def copy(self, x: Any, dtype: str) -> Any:
        """A row-major copy, which Spargo may write."""
        return x.astype(dtype, order="C")

    def flat(self, x: Any) -> Any:
        """The elements in a row, with no copy if they lie so."""
        return x.ravel()

    def empty(self, shape: Sequence[int], dtype: str, like: Any) -> Any:
        return np.empty(shape, dtype)

    def adopt(self, x: Any, like: Any) -> Any:
        """An array of any library as one of this."""
        return to_numpy(x)

    def to_numpy(self, x: Any) -> Any:
        return x

    def lend(self, x: Any) -> object:
        """What the native module takes. Work on it goes on the library's own stream, so nothing waits."""
        return x

    def device(self, x: Any) -> str:
        return "cpu"

    def stream(self, x: Any) -> int:
        return 0

    def finish(self, x: Any, dtype: str) -> Any:
        """A result that Spargo has queued, as `dtype`."""
        return self.cast(x, dtype)


class _CuPy(Library):
    def __init__(self) -> None:
        self._streams: dict[int, Any] = {}

    @property
    def module(self) -> Any:
        return sys.modules["cupy"]

    def take(self, x: Any) -> Any:
        return x

    def empty(self, shape: Sequence[int], dtype: str, like: Any) -> Any:
        with like.device:
            return self.module.empty(shape, dtype)

    def adopt(self, x: Any, like: Any) -> Any:
        with like.device:
            return x if library_of(x) is self else self.module.asarray(to_numpy(x))

    def to_numpy(self, x: Any) -> Any:
        return x.get()

    def lend(self, x: Any) -> object:
        return x.__dlpack__(stream=-1)

    def device(self, x: Any) -> str:
        return f"cuda:{x.device.id}"

    def stream(self, x: Any) -> int:
        stream = self.module.cuda.get_current_stream(x.device.id)
        # A stream must outlive Spargo's use of it, so the latest are held here.
        self._streams[stream.ptr] = self._streams.pop(stream.ptr, stream)
        if len(self._streams) > _MOST_STREAMS:
            oldest = next(iter(self._streams))
            _native.release_stream(oldest)
            self._streams.pop(oldest, None)
        return int(stream.ptr)


class _Torch(Library):
    @property
    def module(self) -> Any:
        return sys.modules["torch"]

    def take(self, x: Any) -> Any:
        if not (x.is_cpu or x.is_cuda):
            raise ValueError(f"the tensor is on {x.device}, not the CPU or CUDA")
        if x.requires_grad and self.module.is_grad_enabled():
            raise ValueError("the tensor needs a gradient: use spargo.torch, or detach it")
        return x.resolve_conj().resolve_neg() if x.is_conj() or x.is_neg() else x

    def cast(self, x: Any, dtype: str) -> Any:
        return x if self.dtype(x) == dtype else x.to(getattr(self.module, dtype))

    def copy(self, x: Any, dtype: str) -> Any:
        return self.empty(x.shape, dtype, x).copy_(x)

    def empty(self, shape: Sequence[int], dtype: str, like: Any) -> Any:
        return like.new_empty(shape, dtype=getattr(self.module, dtype))

    def adopt(self, x: Any, like: Any) -> Any:
        return x if library_of(x) is self else self.module.tensor(to_numpy(x), device=like.device)

    def to_numpy(self, x: Any) -> Any:
        return (x.float() if self.dtype(x) == "bfloat16" else x).numpy(force=True)

    def lend(self, x: Any) -> object:
        return self.module.utils.dlpack.to_dlpack(x)

    def device(self, x: Any) -> str:
        return str(x.device)

    def stream(self, x: Any) -> int:
        return int(self.module.cuda.current_stream(x.device).cuda_stream) if x.is_cuda else 0


class _Jax(Library):
    """It shows no stream outside `jit`, so both sides wait."""

    @property
    def module(self) -> Any:
        return sys.modules["jax.numpy"]

    def take(self, x: Any) -> Any:
        if isinstance(x, sys.modules["jax"].core.Tracer):
            raise TypeError("the array is being traced: use spargo.jax")
        return x

    def held(self, dtype: str) -> str:
        return str(sys.modules["jax"].dtypes.canonicalize_dtype(dtype).name)

    def copy(self, x: Any, dtype: str) -> Any:
        return self.module.array(x, dtype, copy=True)

    def empty(self, shape: Sequence[int], dtype: str, like: Any) -> Any:
        return self.module.zeros(shape, dtype, device=like.device)

    def adopt(self, x: Any, like: Any) -> Any:
        return x if library_of(x) is self else self.module.array(to_numpy(x), device=like.device)

    def to_numpy(self, x: Any) -> Any:
        return np.asarray(x.astype("float32") if self.dtype(x) == "bfloat16" else x)

    def lend(self, x: Any) -> object:
        return x.block_until_ready().__dlpack__()

    def device(self, x: Any) -> str:
        kind, index = x.__dlpack_device__()
        return "cpu" if kind == 1 else f"cuda:{index}"

    def finish(self, x: Any, dtype: str) -> Any:
        _native.synchronize(self.device(x))
        return self.cast(x, dtype)


NUMPY, CUPY, TORCH, JAX = Library(), _CuPy(), _Torch(), _Jax()
_CLASSES = (("torch", "Tensor", TORCH), ("cupy", "ndarray", CUPY), ("jax", "Array", JAX))


# That of each class of operand that has been seen.
_LIBRARIES: dict[type, Library] = {}


def library_of(x: Any) -> Library:
    """NumPy takes whatever is no other library's."""
    if (known := _LIBRARIES.get(type(x))) is None:
        found = (own for module, name, own in _CLASSES if isinstance(x, getattr(sys.modules.get(module), name, ())))
        known = _LIBRARIES[type(x)] = next(found, NUMPY)
    return known


def take(x: Any) -> tuple[Library, Any]:
    """The library of `x`, and `x` as an array that it can lend."""
    library = library_of(x)
    return library, library.take(x)


def to_numpy(x: Any) -> Any:
    return NUMPY.take(library_of(x).to_numpy(x))
