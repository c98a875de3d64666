"""The driver that Triton finds here. Each value of RED_TARGET is a device of its own, with its own kernels."""

from __future__ import annotations

import os
import time
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from . import card, native
from .launcher import Launcher

UNLIMITED = 2**31 - 1


def _is_asked_for() -> bool:
    return bool(os.environ.get("RED_TARGET")) or os.environ.get("TRITON_DEFAULT_BACKEND") == "red"


class _Utilities:
    @staticmethod
    def load_binary(name: str, code: bytes, _shared: int, _device: int) -> tuple[str, bytes, int, int, int]:
        """A module, a function, and the counts of registers, spills and threads. The launcher loads the code."""
        return name, code, 0, 0, UNLIMITED

    @staticmethod
    def unload_module(_module: str) -> None:
        """The code is freed with its launcher."""

    @staticmethod
    def get_device_properties(_device: int) -> dict[str, int]:
        return {"max_shared_mem": UNLIMITED, "multiprocessor_count": len(os.sched_getaffinity(0))}


class _Clock:
    """What `triton.testing.do_bench` needs of `torch.cuda`. A launch here is over when it returns."""

    class Event:
        def __init__(self, enable_timing: bool = True) -> None:
            self.seconds = 0.0

        def record(self) -> None:
            self.seconds = time.perf_counter()

        def elapsed_time(self, end: _Clock.Event) -> float:
            return (end.seconds - self.seconds) * 1000

    @staticmethod
    def synchronize() -> None:
        """There is nothing to wait for."""


class RedDriver(DriverBase):
    launcher_cls = Launcher
    utils = _Utilities()

    def __init__(self) -> None:
        self._devices = {"cpu": 0}

    @classmethod
    def is_active(cls) -> bool:
        from triton.backends import backends

        return _is_asked_for() or not any(
            other.driver.is_active() for other in backends.values() if other.driver != cls
        )

    def get_current_target(self) -> GPUTarget:
        name = os.environ.get("RED_TARGET") or "cpu"
        if name != "cpu" and not name.startswith("gfx"):
            raise ValueError(f"RED_TARGET is {name!r}, but must be cpu or an AMD chip to simulate, such as gfx1100")
        return GPUTarget("red", name, native.warp_size(name))

    def get_current_device(self) -> int:
        return self._devices.setdefault(os.environ.get("RED_TARGET") or "cpu", len(self._devices))

    def get_current_stream(self, _device: int | None = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_interface(self) -> type[_Clock]:
        return _Clock

    def get_benchmarker(self) -> Any:
        from triton.testing import do_bench

        return do_bench

    def get_empty_cache_for_benchmark(self) -> None:
        """Timings are with warm caches."""

    def clear_cache(self, _cache: None) -> None:
        """Timings are with warm caches."""

    def map_python_to_cpp_type(self, ty: str) -> str:
        if ty.startswith("*"):
            return "void*"
        return (
            {"i": f"int{max(int(ty[1:]), 8)}_t", "u": f"uint{max(int(ty[1:]), 8)}_t"}[ty[0]]
            if ty[0] in "iu"
            else "double"
        )


if card.is_asked_for():
    card.compile_for_card()
elif _is_asked_for():
    card.hide_cards()
