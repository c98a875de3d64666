"""A back end for stock Triton, which finds this package by its entry point. No import is needed to use it."""

# Triton must be imported first: it imports `compiler` and `driver` from here as it starts.
import triton  # noqa: F401

from .arrays import from_numpy
from .card import compile_for_card
from .errors import CompileError, LaunchError
from .gems import import_flag_gems
from .record import FallbackWarning, compiled_kernels

__all__ = [
    "CompileError",
    "FallbackWarning",
    "LaunchError",
    "compile_for_card",
    "compiled_kernels",
    "from_numpy",
    "import_flag_gems",
]
