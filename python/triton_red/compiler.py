"""The compiler that Triton finds here: for the CPU, and for AMD chips in the simulator."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from triton.backends.compiler import BaseBackend, GPUTarget, Language

from . import stages as our_stages


@dataclasses.dataclass(frozen=True)
class Options:
    arch: str
    red_chooses_warps: bool
    red_deterministic: bool
    red_unsafe_float_atomics: bool
    num_warps: int = 4
    # Triton's front end reads these.
    debug: bool = False
    sanitize_overflow: bool = True
    backend_name: str = "red"
    supported_fp8_dtypes: tuple[str, ...] = ("fp8e4b8", "fp8e4nv", "fp8e5", "fp8e5b16")
    deprecated_fp8_dot_operand_dtypes: tuple[str, ...] = ()
    default_dot_input_precision: str = "ieee"
    allowed_dot_input_precisions: tuple[str, ...] = ("ieee", "tf32", "tf32x3", "bf16x3", "bf16x6")
    max_num_imprecise_acc_default: int = 0
    ir_override: str | None = None
    # These tune Triton's own back ends. They are accepted, so that a launch written for a card runs unchanged.
    num_stages: int = 1
    num_ctas: int = 1
    maxnreg: int | None = None
    waves_per_eu: int = 0
    matrix_instr_nonkdim: int = 0
    kpack: int = 1
    schedule_hint: str = ""
    enable_fp_fusion: bool = True
    enable_reflect_ftz: bool = False
    allow_flush_denorm: bool = False
    launch_cooperative_grid: bool = False
    launch_pdl: bool = False
    extern_libs: Any = None
    instrumentation_mode: str = ""
    fpsan_homomorphic_casts: bool = False

    def __post_init__(self) -> None:
        if self.num_warps <= 0 or self.num_warps & (self.num_warps - 1):
            raise ValueError(f"num_warps must be a power of 2, and is {self.num_warps}")

    def hash(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()


class RedBackend(BaseBackend):
    def __init__(self, target: GPUTarget) -> None:
        super().__init__(target)
        self.binary_ext = "linalg" if target.arch == "cpu" else "hsaco"

    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        return bool(target.backend == "red")

    def hash(self) -> str:
        return f"{our_stages.build_id()}-{self.target.arch}"

    def parse_options(self, options: dict[str, Any]) -> Options:
        known = {name: options[name] for name in Options.__dataclass_fields__ if options.get(name) is not None}
        return Options(**{**known, **our_stages.own_options(options), "arch": self.target.arch})

    def add_stages(self, stages: dict[str, our_stages.Stage], options: Options, language: Language) -> None:
        if language != Language.TRITON:
            raise NotImplementedError("triton-red compiles Triton kernels, and not Gluon's")
        stages.update(our_stages.make_stages(self.target.arch, options))

    def load_dialects(self, context: object) -> None:
        """Triton has loaded all that TTIR needs."""

    def get_module_map(self) -> dict[str, ModuleType]:
        # red-opt maps either vendor's names, and NVIDIA's module has more of them.
        from triton.language.extra.cuda import libdevice

        return {"triton.language.extra.libdevice": libdevice}

    def get_codegen_implementation(self, options: Options) -> dict[str, Callable[..., object]]:
        return {"min_dot_size": lambda _left, _right: (1, 1, 1)}

    def get_target_name(self, options: Options) -> str:
        return f"red:{options.arch}"

    def pack_metadata(self, metadata: object) -> tuple[()]:
        return ()
