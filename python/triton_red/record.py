"""Which compiler built each kernel."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple


class CompiledBy(NamedTuple):
    name: str
    compiler: str
    """`"red-opt"` or `"triton"`."""
    reason: str | None
    """Why red-opt did not, where it was asked to."""


class FallbackWarning(UserWarning):
    """red-opt could not compile a kernel for a card, so Triton's compiler did."""


_KERNELS: dict[CompiledBy, None] = {}


def compiled_kernels() -> list[CompiledBy]:
    """The kernels that this process has loaded, each once. On a card it knows those since the mode was turned on."""
    return list(_KERNELS)


def entry_for(metadata: Any) -> CompiledBy:
    compiler = "red-opt" if hasattr(metadata, "red_launch_info") else "triton"
    return CompiledBy(metadata.name, compiler, getattr(metadata, "red_refusal", None))


def note(entry: CompiledBy) -> None:
    if entry.reason and not any(known.name == entry.name and known.reason for known in compiled_kernels()):
        message = f"red-opt cannot compile {entry.name}, so Triton's compiler did: {entry.reason}"
        warnings.warn(message, FallbackWarning, stacklevel=2)
    _KERNELS[entry] = None


class Tag:
    """Notes a kernel in each process that it reaches: PyTorch pickles kernels in its workers, and for its cache."""

    def __init__(self, entry: CompiledBy) -> None:
        self.entry = entry
        note(entry)

    def __reduce__(self) -> tuple[type[Tag], tuple[CompiledBy]]:
        return Tag, (self.entry,)
