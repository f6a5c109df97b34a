"""Sparse arrays for CPUs and GPUs, which follow `scipy.sparse`."""

import os

from . import _native, linalg
from ._arrays import bsr_array, coo_array, csc_array, csr_array, sparray
from ._functions import matmul, mmread, mmwrite, sddmm

__all__ = [
    "bsr_array",
    "coo_array",
    "csc_array",
    "csr_array",
    "linalg",
    "matmul",
    "mmread",
    "mmwrite",
    "sddmm",
    "sparray",
]
__version__ = _native.__version__

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.forked)
