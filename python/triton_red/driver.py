"""The driver that Triton finds here. Each value of RED_TARGET is a device of its own, with its own kernels."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from . import card, target
from .launcher import Launcher

# Triton's own are for a card, whose clocks take long to settle.
CPU_MILLISECONDS = {"warmup": 2, "rep": 15}
# Triton keeps a kernel for each device, whichever driver names it.
_DEVICES = {"cpu": 0}


def _is_asked_for() -> bool:
    return bool(os.environ.get("RED_TARGET")) or os.environ.get("TRITON_DEFAULT_BACKEND") == "red"


class _Utilities:
    @staticmethod
    def load_binary(name: str, code: bytes, _shared: int, _device: int) -> tuple[str, bytes, int, int, int]:
        """A module, a function, and the counts of registers, spills and threads. The launcher loads the code."""
        return name, code, 1, 0, target.UNLIMITED

    @staticmethod
    def unload_module(_module: str) -> None:
        """The code is freed with its launcher."""

    @staticmethod
    def get_device_properties(_device: int) -> dict[str, Any]:
        return target.properties()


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


def _benchmark(launch: Callable[[], object], quantiles: Sequence[float] | None = None, **named: Any) -> Any:
    """A simulated launch is slow, and repeating it would tell no more."""
    if target.current_name() == "cpu":
        from triton.testing import do_bench

        return do_bench(launch, quantiles=quantiles, **{**CPU_MILLISECONDS, **named})
    launch()
    start = time.perf_counter()
    launch()
    milliseconds = (time.perf_counter() - start) * 1000
    return [milliseconds] * len(quantiles) if quantiles and len(quantiles) > 1 else milliseconds


class RedDriver(DriverBase):
    launcher_cls = Launcher
    utils = _Utilities()

    @classmethod
    def is_active(cls) -> bool:
        from triton.backends import backends

        others = (other.driver for other in backends.values() if not issubclass(other.driver, cls))
        return _is_asked_for() or not any(other.is_active() for other in others)

    def get_current_target(self) -> GPUTarget:
        return target.current()

    def get_current_device(self) -> int:
        return _DEVICES.setdefault(target.current_name(), len(_DEVICES))

    def get_current_stream(self, _device: int | None = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_interface(self) -> type[_Clock]:
        return _Clock

    def get_benchmarker(self) -> Any:
        return _benchmark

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
