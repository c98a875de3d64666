"""What a program learns of the CPU or the simulated chip that its kernels run on."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from triton.backends.compiler import GPUTarget

from . import native

UNLIMITED = 2**31 - 1


class BackendName(str):
    """It is "red", and also equals the name that libraries know such a device by: "cpu" or "hip"."""

    __hash__ = str.__hash__
    also: str

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and str(other) in ("red", self.also)

    def __ne__(self, other: object) -> bool:
        return not self == other


def backend_name(arch: str) -> BackendName:
    name = BackendName("red")
    name.also = "cpu" if arch == "cpu" else "hip"
    return name


def is_ours(target: GPUTarget) -> bool:
    return str(target.backend) == "red"


def current_name() -> str:
    return os.environ.get("RED_TARGET") or "cpu"


def current() -> GPUTarget:
    # Libraries look the device's module up by the back end's name.
    if (torch := sys.modules.get("torch")) and "cpu" in vars(torch):
        vars(torch).setdefault("red", torch.cpu)
    return _named(current_name())


@functools.cache
def _named(name: str) -> GPUTarget:
    if name != "cpu" and not name.startswith("gfx"):
        raise ValueError(f"RED_TARGET is {name!r}, but must be cpu or an AMD chip to simulate, such as gfx1100")
    if name != "cpu":
        _keep_from_amd_compiler()
    return GPUTarget(backend_name(name), name, native.warp_size(name))


@functools.cache
def _keep_from_amd_compiler() -> None:
    """Triton lets only one compiler claim a target."""
    from triton.backends.amd.compiler import HIPBackend

    theirs = HIPBackend.supports_target
    HIPBackend.supports_target = staticmethod(lambda target: not is_ours(target) and theirs(target))


def properties() -> dict[str, Any]:
    """By the names of Triton's HIP driver. The units are our cores, since a persistent kernel starts that many."""
    own = {"max_shared_mem": UNLIMITED, "multiprocessor_count": len(os.sched_getaffinity(0))}
    return {**own, "arch": current_name(), **native.properties(current_name())}
