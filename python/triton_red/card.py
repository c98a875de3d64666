"""The opt-in mode for a real card: red-opt's code, under Triton's own driver and launcher.

Triton lets only one compiler claim a target, and one driver be active. So this mode changes the vendors' classes
in place, and does so only when it is asked to.
"""

from __future__ import annotations

import functools
import importlib
import os
from typing import Any

from triton import knobs
from triton.backends.compiler import Language

from . import fallback, inductor, record, versions
from .options import is_set, own_options, refuse_unmet
from .stages import Stage, build_id, cache_key, make_stages

VENDORS = [("amd", "HIPBackend", "HIPDriver"), ("nvidia", "CUDABackend", "CudaDriver")]


def is_asked_for() -> bool:
    return is_set("RED_CARD")


def is_strict() -> bool:
    return is_set("RED_STRICT")


@functools.cache
def compile_for_card() -> None:
    """From now on red-opt compiles this process's GPU kernels from their TTIR. `RED_CARD=1` does the same."""
    # PyTorch compiles in child processes.
    os.environ["RED_CARD"] = "1"
    inductor.forget_tritons_code(f"{build_id()}-{is_strict()}")
    for vendor, backend, driver in VENDORS:
        _take_over(getattr(importlib.import_module(f"triton.backends.{vendor}.compiler"), backend))
        _launch_versions_with(getattr(importlib.import_module(f"triton.backends.{vendor}.driver"), driver))


@functools.cache
def _launch_versions() -> None:
    """Has each of Triton's kernels pick among its versions. It cannot be called while Triton is being imported."""
    from triton.compiler.compiler import CompiledKernel

    their_run = vars(CompiledKernel)["run"].fget

    def run(self: Any) -> Any:
        if "red_run" not in vars(self):
            record.note(record.entry_for(self.metadata))
            self.red_run = versions.launcher(self, their_run(self))
        return self.red_run

    CompiledKernel.run = property(run)


def _launch_versions_with(driver: Any) -> None:
    """A process that only loads kernels, which others have compiled, still makes a driver."""
    their_init = driver.__init__

    def init(self: Any) -> None:
        _launch_versions()
        their_init(self)

    driver.__init__ = init


def hide_cards() -> None:
    """Leaves our driver as the only active one."""
    for vendor, _, driver in VENDORS:
        getattr(importlib.import_module(f"triton.backends.{vendor}.driver"), driver).is_active = staticmethod(
            lambda: False
        )


def _take_over(backend: Any) -> None:
    their_hash, their_options, their_stages = backend.hash, backend.parse_options, backend.add_stages

    def parse_options(self: Any, given: dict[str, Any]) -> Any:
        _launch_versions()
        inductor.watch_static_launcher()
        options = their_options(self, given)
        # Triton hashes, checks and passes on whatever the options hold.
        vars(options).update(own_options(given))
        return options

    def add_stages(self: Any, stages: dict[str, Stage], options: Any, language: Language) -> None:
        their_stages(self, stages, options, language)
        if language != Language.TRITON:
            stages.update(fallback.refused(stages, "it is a Gluon kernel"))
            return
        theirs = dict(stages)
        stages.clear()
        stages.update(_stages(theirs, options))

    backend.hash = lambda self: f"{their_hash(self)}-{cache_key()}-{knobs.compilation.disable_line_info}-{is_strict()}"
    backend.parse_options, backend.add_stages = parse_options, add_stages


def _stages(theirs: dict[str, Stage], options: Any) -> dict[str, Stage]:
    try:
        refuse_unmet(options, is_for_card=True)
        ours = make_stages(options.arch.replace("sm", "sm_"), options, not knobs.compilation.disable_line_info)
    except ValueError as error:
        if is_strict():
            raise
        return fallback.refused(theirs, str(error))
    # Triton's stage gives ptxas `ptx_options`, and `--fmad=false` where `enable_fp_fusion` is off.
    ours.update({name: stage for name, stage in theirs.items() if name == "cubin"})
    return ours if is_strict() else fallback.with_fallback(ours, theirs)
