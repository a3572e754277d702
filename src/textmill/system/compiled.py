"""Numba, set up once for the few loops that NumPy cannot express."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Compile on first use, cache on disk, and release the GIL so that threads use every core."""
    # Reassociation lets sums vectorise. It is the same for every row, so batches do not matter.
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # nowhere to write a cache: a read-only install and no home folder
        return cast(F, numba.njit(**options)(function))
