"""How kernels are compiled: cached on disk, and free of the GIL.

Never use ``parallel=True``: beside napari's own parallel kernels it can abort the process.
numba's cache watches only a kernel's own file, so kernels do not call across files. The one
exception is `working_set.py`, which calls steps of `nnls.py`: delete `__pycache__` after
editing those.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from cytoatlas.arrays import Floats, read_only

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, but NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return cast("Function", numba.njit(nogil=True, cache=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a helper of a kernel. It may not allocate, which spares reference counting."""
    options: dict[str, Any] = _OPTIONS | {"_nrt": False, "forceinline": True}
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast("Function", numba.njit(**options)(function))


def as_input(array: Floats) -> Floats:
    """Present an array as C-ordered and read-only, so that one compiled version serves all."""
    return read_only(np.ascontiguousarray(array))
