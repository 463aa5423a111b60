"""The decorators that compile Numba kernels."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.extending import is_jitted


def compile_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function`, cached on disk if possible. It releases the GIL, for use in threads."""
    return _compile(function)


def compile_float_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """As `compile_kernel`, but sums may be reordered to vectorise."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def _compile[**P, R](function: Callable[P, R], **options: Any) -> Callable[P, R]:
    function.__qualname__ += _hash_imported_kernels(function)
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install nor the home can be written, as in Apptainer
        compiled = numba.njit(**options)(function)
    return cast(Callable[P, R], compiled)


def _hash_imported_kernels(function: Callable[..., Any]) -> str:
    """Return a name suffix that hashes imported kernels, which Numba's cache key omits."""
    checksum = 0
    for value in function.__globals__.values():
        if is_jitted(value) and value.__module__ != function.__module__:
            source = Path(value.py_func.__code__.co_filename).read_bytes()
            checksum = zlib.crc32(source + value.py_func.__qualname__.encode(), checksum)
    return f"_{checksum:08x}" if checksum else ""
