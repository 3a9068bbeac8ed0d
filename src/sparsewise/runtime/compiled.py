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
from llvmlite import ir
from numba.extending import intrinsic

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
        if b"runtime.compiled import" in source:  # as this file does, by this line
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


def routine(function: Function, **options: Any) -> Function:
    """Compile a function that only kernels call. It may not allocate.

    In return its arrays are not reference counted, which would cost more than a step of the chain.
    """
    return numba.njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS | options)(function)


def inlined(function: Function) -> Function:
    """A routine so short that calling it would cost more than running it."""
    return routine(function, forceinline=True)


def in_order(function: Function) -> Function:
    """An inlined routine whose sums are not reordered, and so never vectorised."""
    return routine(function, forceinline=True, fastmath={"contract"})


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """In a kernel, `prefetch(vector, i)` asks for the cache line of vector[i]. Past the end it does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), ir.IntType(8).as_pointer())
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # to read, to keep in every cache, and as data
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *flags)])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", fnty=kind), [address, *flags])
        return context.get_dummy_value()

    return numba.void(array, numba.int64), generate
