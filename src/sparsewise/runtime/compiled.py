"""The decorators that compile kernels with Numba, and the cache that keeps the result."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

# In a kernel, widens a constant or a narrow integer, so that a routine is compiled for one type only.
int64: Callable[[Any], Any] = np.int64

# Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def cache_folder() -> Path | None:
    """Where compiled kernels are kept, or None if that place cannot be written.

    Numba notices a change only in a kernel's own file, so the folder is named after all kernel sources.
    """
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].glob("*/*.py")):
        source = path.read_bytes()
        if b"runtime.compiled import" in source:
            digest.update(source)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("sparsewise")
    folder = Path(root) / digest.hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    It counts references, so a loop of very short steps belongs in a routine that it calls.
    """
    folder = cache_folder()
    # Numba fixes a function's cache folder as it is decorated, so other users of Numba are unaffected.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return numba.njit(nogil=True, cache=folder is not None, _nrt=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = previous


def routine(function: Function) -> Function:
    """Compile a function that only kernels call. It may not allocate.

    In return its arrays are not reference counted, which would cost more than a step of the chain.
    """
    return numba.njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A routine so short that calling it would cost more than running it."""
    return numba.njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
