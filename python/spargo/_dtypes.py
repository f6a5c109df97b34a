"""Value types, by NumPy's names, and how they combine."""

from functools import cache
from typing import Any

import numpy as np

# Types that Spargo lacks are held in a wider one, which gives the same results once they are cast back.
_CARRIERS = {
    "bool": "int32",
    "uint8": "int32",
    "int16": "int32",
    "uint16": "int32",
    "uint32": "int64",
    "uint64": "int64",
}
_NATIVE = {"int8", "int32", "int64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"}


def carrier(dtype: str) -> str:
    """The type that holds values of `dtype`."""
    if dtype not in _NATIVE and dtype not in _CARRIERS:
        raise TypeError(f"Spargo does not compute in {dtype}")
    return _CARRIERS.get(dtype, dtype)


def arithmetic(dtype: str) -> str:
    """The type in which a product of `dtype` is written."""
    return "int32" if dtype == "int8" else carrier(dtype)


@cache
def promote(*dtypes: str) -> str:
    """The type of a result, by NumPy's rules. Beside any other type, bfloat16 counts as float32."""
    for dtype in dtypes:
        carrier(dtype)
    if len(set(dtypes)) == 1:
        return dtypes[0]
    return np.result_type(*("float32" if dtype == "bfloat16" else dtype for dtype in dtypes)).name


def field(*dtypes: str) -> str:
    """The type that a solver computes in. Integers count as float64."""
    return promote(
        "float32", *(dtype if "float" in dtype or "complex" in dtype else promote(dtype, "float64") for dtype in dtypes)
    )


def with_scalars(dtype: str, *scalars: Any) -> str:
    """The type of a result that these numbers multiply. Python's own change only its kind."""
    plain = "float32" if dtype == "bfloat16" else dtype
    found = np.result_type(plain, *scalars).name
    return dtype if found == plain else promote(found)


def factor(scalar: Any, dtype: str) -> int | complex:
    """A number as the native module takes it, for a result of `dtype`."""
    if "float" in dtype or "complex" in dtype:
        return complex(scalar)
    return int(np.array(scalar, dtype).astype(arithmetic(dtype)))
