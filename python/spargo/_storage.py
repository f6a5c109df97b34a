"""What every sparse array has apart from its arithmetic: its arrays, its conversions and its pickle."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _dtypes, _native, _sources
from ._dense import take
from ._sources import SCALAR, Pair

if TYPE_CHECKING:
    from ._arrays import bsr_array, coo_array, csc_array, csr_array, sparray

# The class of each format.
CLASSES: dict[str, type[sparray]] = {}
_PICKLE_VERSION = 1


def unpickle(version: int, format: str, shape: tuple[int, ...], arrays: tuple[Any, Any, Any], device: str) -> sparray:
    """Pickles name this function, so it stays here."""
    if version != _PICKLE_VERSION:
        raise ValueError(f"the pickle has version {version}, but this Spargo reads only {_PICKLE_VERSION}: upgrade it")
    data, second, first = arrays
    a = CLASSES[format](
        (data, (first, second)[-len(shape) :]) if format == "coo" else arrays, shape=shape, device="cpu"
    )
    try:
        return a.to(device)
    except ValueError as error:
        warnings.warn(f"the array is loaded on the CPU, because {error}", RuntimeWarning, stacklevel=2)
        return a


def wrap(core: _native.Matrix, dtype: str, format: str, block: Pair = SCALAR, ndim: int = 2) -> sparray:
    """An array of `dtype` in `format`, from a matrix that nothing else holds. Its values may be of a wider type."""
    held = _dtypes.carrier(dtype)
    if core.format != (format, block):
        core = core.convert((format, block), False, format == "coo" and core.format[0] != "bsr")
    if core.dtype != held and "int" not in held:
        core = core.copy(core.device, held)
    elif core.dtype != held or held != dtype:
        core.set_values(np.asarray(core.array(2)).astype(dtype).astype(held), 0)
    return view(core, dtype, ndim)


def view(core: _native.Matrix, dtype: str, ndim: int = 2) -> sparray:
    a = object.__new__(CLASSES[core.format[0]])
    a._hold(core, dtype, ndim)
    return a


class Stored:
    """A sparse array that owns its arrays. What it shows of them is read-only."""

    format: ClassVar[str]
    _title: ClassVar[str]
    # These make NumPy and CuPy leave their operators to this class.
    __array_ufunc__ = None
    __array_priority__ = 101.0

    def __init__(
        self,
        arg1: Any,
        shape: tuple[int, ...] | None = None,
        dtype: DTypeLike | None = None,
        copy: bool = True,
        *,
        device: str | None = None,
    ) -> None:
        """Takes what SciPy's constructors take, and sparse matrices of CuPy and PyTorch. It copies whatever `copy` says."""
        self._build(arg1, shape, dtype, device, SCALAR)

    def _build(self, given: Any, shape: Any, dtype: Any, device: str | None, block: Pair | None) -> None:
        if isinstance(given, Stored):
            if shape is not None and tuple(shape) != given.shape:
                raise ValueError(f"the shape is given as {shape}, but is {given.shape}")
            own = given.astype(dtype or given.dtype).to(device or given.device)
            core, name, ndim = own._core, own._dtype, own.ndim
        else:
            core, name, ndim = _sources.build(self.format, given, shape, dtype, device)
        if ndim == 1 and self.format not in ("csr", "coo"):
            raise ValueError(f"a {self.format} array has two dimensions")
        block = core.format[1] if block is None else block
        _sources.check_block(core.shape, block)
        self._hold(wrap(core, name, self.format, block)._core, name, ndim)

    def _hold(self, core: _native.Matrix, dtype: str, ndim: int) -> None:
        self._core, self._dtype, self._matrix_shape = core, dtype, core.shape
        self._shape: tuple[int, ...] = core.shape[-ndim:]
        self._numpy_dtype = np.dtype(dtype)
        # The vectors that need no conversion.
        self._direct = self._numpy_dtype if ndim == 2 and _dtypes.arithmetic(dtype) == dtype else None

    def _like(self, core: _native.Matrix, dtype: str | None = None) -> Self:
        """A result in this array's format."""
        return cast(Self, wrap(core, dtype or self._dtype, self.format, self._core.format[1], self.ndim))

    def _array(self, number: int) -> NDArray[Any]:
        return np.asarray(self._core.array(number))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._numpy_dtype

    @property
    def nnz(self) -> int:
        """The number of stored values, zeros included."""
        return self._core.nnz

    @property
    def size(self) -> int:
        return self.nnz

    @property
    def device(self) -> str:
        return self._core.device

    @property
    def data(self) -> NDArray[Any]:
        """The values as they are now, on the host. `set_data` changes them."""
        data = self._array(2).astype(self.dtype, copy=False)
        data.flags.writeable = False
        return data.reshape(-1, *self._core.format[1]) if self.format == "bsr" else data

    @property
    def has_canonical_format(self) -> bool:
        return self._core.sortedness()[1]

    def set_data(self, data: Any) -> None:
        """Takes a copy of new values, in the order of `data`. A transposed view sees them too."""
        library, data = take(data)
        given, shape = (
            library.dtype(data),
            (self.nnz // np.prod(self._core.format[1]), *self._core.format[1]) if self.format == "bsr" else (self.nnz,),
        )
        if tuple(data.shape) != shape:
            raise ValueError(f"the values have shape {shape}, not {tuple(data.shape)}")
        if not np.can_cast(_dtypes.promote(given, self._dtype), self.dtype, "same_kind"):
            raise TypeError(f"values of {given} do not fit an array of {self._dtype}")
        values = library.flat(library.cast(library.cast(data, self._dtype), self._core.dtype))
        self._core.set_values(library.lend(values), library.stream(values))

    def _with_data(self, data: NDArray[Any]) -> Self:
        dtype = data.dtype.name
        core = self._core.with_values(data.astype(_dtypes.carrier(dtype), copy=False).ravel())
        return cast(Self, view(core, dtype, self.ndim))

    def astype(self, dtype: DTypeLike, casting: Any = "unsafe", copy: bool = True) -> Self:
        """The values cast as NumPy casts them. Repeated entries are added up first, unless the type stays."""
        name = np.dtype(dtype).name
        held = _dtypes.carrier(name)
        if not np.can_cast(self.dtype, name, casting):
            raise TypeError(f"cannot cast {self._dtype} to {name} by the rule {casting!r}")
        if name == self._dtype:
            return self.copy() if copy else self
        own = self._canonical()
        return (
            own._widened(name)
            if np.can_cast(self.dtype, name, "same_kind") and held == name and "int" not in name
            else own._with_data(own.data.astype(name))
        )

    def _canonical(self) -> Self:
        return self if self.has_canonical_format else self._like(self._core.convert(self._core.format, False, False))

    def _widened(self, dtype: str) -> Self:
        """With each stored value cast to a type that holds it, or rounds it."""
        if dtype == self._dtype:
            return self
        if self._dtype == "uint64":
            return self._with_data(self.data.astype(dtype))
        return cast(Self, view(self._core.copy(self.device, _dtypes.carrier(dtype)), dtype, self.ndim))

    def copy(self) -> Self:
        return cast(Self, view(self._core.copy(self.device, self._core.dtype), self._dtype, self.ndim))

    def __copy__(self) -> Self:
        return self.copy()

    def to(self, device: str) -> Self:
        """The array on `cpu`, `cuda[:N]`, `vulkan[:N]` or `auto`: itself, if it is there already."""
        if str(device) in (self.device, self.device.removesuffix(":0")):
            return self
        return cast(Self, view(self._core.copy(str(device), self._core.dtype), self._dtype, self.ndim))

    def asformat(self, format: str | None, copy: bool = False) -> sparray:
        if format not in (None, *CLASSES):
            raise ValueError(f"{format!r} is not among the formats {', '.join(CLASSES)}")
        if format is None or format == self.format:
            return cast("sparray", self.copy() if copy else self)
        if self.ndim == 1 and format not in ("csr", "coo"):
            raise ValueError(f"a {format} array has two dimensions")
        return wrap(self._core, self._dtype, format, SCALAR, self.ndim)

    def tocsr(self, copy: bool = False) -> csr_array:
        return cast("csr_array", self.asformat("csr", copy))

    def tocsc(self, copy: bool = False) -> csc_array:
        return cast("csc_array", self.asformat("csc", copy))

    def tocoo(self, copy: bool = False) -> coo_array:
        return cast("coo_array", self.asformat("coo", copy))

    def tobsr(self, blocksize: Pair | None = None, copy: bool = False) -> bsr_array:
        return cast("type[bsr_array]", CLASSES["bsr"])(self, blocksize=blocksize)

    def toarray(self, order: str | None = None, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Every element, on the host."""
        by_columns = order in ("F", "f")
        dense = (
            np.asarray(self._core.to_dense(by_columns))
            .astype(self.dtype, copy=False)
            .reshape(self.shape, order="F" if by_columns else "C")
        )
        if out is None:
            return dense
        if (out.shape, out.dtype) != (dense.shape, dense.dtype):
            raise ValueError(f"out must have shape {dense.shape} and type {dense.dtype}")
        out[...] = dense
        return out

    todense = toarray

    def to_scipy(self) -> Any:
        """A copy as SciPy's array of the same format."""
        import scipy.sparse

        first, second = self._array(0), self._array(1)
        arrays = (self.data, (first, second)[-self.ndim :]) if self.format == "coo" else (self.data, second, first)
        return getattr(scipy.sparse, f"{self.format}_array")(arrays, shape=self.shape, copy=True)

    def _replace(self, core: _native.Matrix) -> None:
        self._hold(self._like(core)._core, self._dtype, self.ndim)

    def sum_duplicates(self) -> None:
        self._replace(self._core.convert(self._core.format, False, False))

    def eliminate_zeros(self) -> None:
        self._replace(self._core.prune())

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle, (
            _PICKLE_VERSION,
            self.format,
            self.shape,
            (self.data, self._array(1), self._array(0)),
            self.device,
        )

    def __len__(self) -> int:
        raise TypeError("the length of a sparse array is ambiguous: use nnz or shape[0]")

    def __bool__(self) -> bool:
        if self._matrix_shape != (1, 1):
            raise ValueError("the truth of an array with more than one element is ambiguous")
        return bool(self.toarray().item())

    def __repr__(self) -> str:
        block = self._core.format[1]
        blocks = f" (blocksize={block[0]}x{block[1]})" if self.format == "bsr" else ""
        device = "" if self.device == "cpu" else f" on {self.device}"
        return f"<{self._title} sparse array of dtype '{self._dtype}'\n\twith {self.nnz} stored elements{blocks} and shape {self.shape}{device}>"
