"""Has CPU launches run on PyTorch's own threads, which would otherwise spin on the cores that ours need."""

from __future__ import annotations

import ctypes
import functools
import os
import sys

from . import native


def borrow_pytorchs() -> None:
    if extension := getattr(sys.modules.get("torch._C"), "__file__", None):
        _borrow(extension)


@functools.cache
def _borrow(extension: str) -> None:
    # A name is also looked up in the libraries that this one needs. A PyTorch without OpenMP has neither.
    functions = [getattr(ctypes.CDLL(extension), name, None) for name in ("GOMP_parallel", "omp_get_max_threads")]
    native.library().red_borrow_team(*functions)
    # OpenMP would wait for threads that a child does not have.
    os.register_at_fork(after_in_child=lambda: native.library().red_borrow_team(None, None))
