"""Decorators that compile numba kernels and cache them on disk."""

import logging
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit
from numba.core import event

from topicsearch.jit.kernel_cache import enable_caching
from topicsearch.util.source_hash import ROOT_PACKAGE

logger = logging.getLogger(__name__)


class _CompilationListener(event.Listener):
    """Logs one message when the first kernel starts compiling, if standard error is a terminal."""

    _has_logged = False

    def on_start(self, start_event: event.Event) -> None:
        is_package_kernel = str(start_event.data["dispatcher"].py_func.__module__).startswith(f"{ROOT_PACKAGE}.")
        if is_package_kernel and not self._has_logged and os.isatty(2):
            self._has_logged = True
            logger.info("Compiling for this machine, which takes some seconds the first time")

    def on_end(self, end_event: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationListener())


def _compile_with_cache(function: Callable, **options: bool) -> Any:
    dispatcher = _jit(nogil=True, **options)(function)
    enable_caching(dispatcher)
    return dispatcher


_jit: Callable[..., Callable[[Callable], Any]] = partial(njit, error_model="numpy", no_cfunc_wrapper=True)
# Callable from Python, cached on disk, and releases the GIL.
kernel = _compile_with_cache
# For hot loops that allocate nothing: without numba's runtime, passing an array costs no atomic reference count.
no_alloc_kernel = partial(_compile_with_cache, _nrt=False)

# These three have no Python wrapper, which saves compilation time, so only kernels can call them.
allocating_kernel = _jit(no_cpython_wrapper=True)
# These two do no reference counting, so they must not return an array.
internal_kernel = _jit(_nrt=False, no_cpython_wrapper=True)
force_inline = _jit(_nrt=False, no_cpython_wrapper=True, forceinline=True)
# Inlines at numba's IR level. For thin wrappers: each level of separate functions recompiles all of its callees.
ir_inline = _jit(inline="always")
