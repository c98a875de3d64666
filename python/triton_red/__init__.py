"""A back end for stock Triton, which finds this package by its entry point. No import is needed to use it."""

# Triton must be imported first: it imports `compiler` and `driver` from here as it starts.
import triton  # noqa: F401

from .card import compile_for_card
from .errors import CompileError, LaunchError

__all__ = ["CompileError", "LaunchError", "compile_for_card"]
