"""The exceptions that this back end raises."""

from __future__ import annotations

import linecache

from triton.errors import TritonError
from triton.runtime.errors import OutOfResources


class LocatedError(TritonError):
    """A message, and the line of the kernel that it is about where that is known. Columns count from 0."""

    def __init__(self, message: str, filename: str | None = None, lineno: int = 0, column: int = 0) -> None:
        Exception.__init__(self, message)
        self.message, self.filename, self.lineno, self.column = message, filename, lineno, column

    def __str__(self) -> str:
        if self.filename is None:
            return self.message
        text = f"{self.filename}:{self.lineno}:{self.column}: {self.message}"
        line = linecache.getline(self.filename, self.lineno).rstrip()
        return f"{text}\n{line}\n{' ' * self.column}^" if line else text

    def __reduce__(self) -> tuple[type[LocatedError], tuple[str, str | None, int, int]]:
        return type(self), (self.message, self.filename, self.lineno, self.column)


class CompileError(LocatedError):
    """The kernel cannot be compiled for this target."""


class LimitError(CompileError, OutOfResources):
    """The kernel is too large as configured. Triton's autotuner then tries the next configuration."""


class LaunchError(LocatedError, RuntimeError):
    """A `device_assert` failed, an access was out of bounds, or the simulator found a fault."""
