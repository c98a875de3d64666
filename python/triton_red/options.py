"""The options of a launch. docs/triton-backend.md says what becomes of each of Triton's."""

from __future__ import annotations

import dataclasses
import hashlib
import os
import re
from collections.abc import Mapping
from typing import Any

from triton import knobs

from .target import backend_name

# Of LLVM's function attributes, those that only steer its scheduling and register allocation.
TUNING_ATTRIBUTES = re.compile(
    r"amdgpu-(sched-strategy|post-sched-strategy|waves-per-eu|num-[sv]gpr|agpr-alloc|no-agpr|max-memory-cluster-dwords"
    r"|memory-bound|wave-limiter|unroll-threshold|expert-scheduling-mode)|noinline|alwaysinline"
)


@dataclasses.dataclass(frozen=True)
class Options:
    """For the CPU and the simulator. On a card the vendor's class holds them, with ours added."""

    arch: str
    red_chooses_warps: bool
    red_chooses_stages: bool
    red_deterministic: bool
    red_unsafe_float_atomics: bool
    red_parts: int | None
    enable_fp_fusion: bool
    num_warps: int = 4
    launch_cooperative_grid: bool = False
    ir_override: str | None = None
    # Triton's front end reads these.
    debug: bool = False
    sanitize_overflow: bool = True
    backend_name: str = "red"
    supported_fp8_dtypes: tuple[str, ...] = ("fp8e4b15", "fp8e4b8", "fp8e4nv", "fp8e5", "fp8e5b16")
    deprecated_fp8_dot_operand_dtypes: tuple[str, ...] = ()
    default_dot_input_precision: str = "ieee"
    allowed_dot_input_precisions: tuple[str, ...] = ("ieee", "tf32", "tf32x3", "bf16x3", "bf16x6")
    max_num_imprecise_acc_default: int = 0
    # These are refused if they could change a result.
    instrumentation_mode: str = ""
    llvm_fn_attrs: Any = ""
    # These cannot change a result. They are accepted, so that a launch written for a card runs unchanged.
    num_stages: int = 1
    num_ctas: int = 1
    maxnreg: int | None = None
    waves_per_eu: int = 0
    matrix_instr_nonkdim: int = 0
    kpack: int = 1
    schedule_hint: str = ""
    wgp_cu_mode: str = "wgp"
    sched4reg: bool = False
    clc: bool = False
    min_shared_mem: int | None = None
    warp_size: int | None = None
    ptx_version: int | None = None
    ptx_options: str | None = None
    enable_reflect_ftz: bool = False
    allow_flush_denorm: bool = False
    launch_pdl: bool = False
    extern_libs: Any = None
    fpsan_homomorphic_casts: bool = False

    def __post_init__(self) -> None:
        if self.num_warps <= 0 or self.num_warps & (self.num_warps - 1):
            raise ValueError(f"num_warps must be a power of 2, and is {self.num_warps}")

    @classmethod
    def parse(cls, arch: str, given: Mapping[str, Any]) -> Options:
        known = {name: given[name] for name in cls.__dataclass_fields__ if given.get(name) is not None}
        fuses = known.get("enable_fp_fusion", knobs.language.default_fp_fusion)
        known["enable_fp_fusion"] = bool(fuses) and not getattr(knobs.language, "force_disable_fp_fusion", False)
        return cls(**{**known, **own_options(given), "arch": arch, "backend_name": backend_name(arch)})

    def hash(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "on", "yes")


def own_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The launch options that are ours. Triton parses its options twice, the second time with defaults filled in."""
    parts = given.get("red_parts", os.environ.get("RED_PARTS") or None)
    if parts is not None and not (str(parts).isdecimal() and int(parts) < 2**32 and int(parts).bit_count() == 1):
        raise ValueError(f"red_parts must be a power of 2, and is {parts!r}")
    return {
        "red_chooses_warps": given.get("red_chooses_warps", given.get("num_warps") is None),
        "red_chooses_stages": given.get("red_chooses_stages", given.get("num_stages") is None),
        "red_deterministic": given.get("red_deterministic", is_set("RED_DETERMINISTIC")),
        "red_unsafe_float_atomics": given.get("red_unsafe_float_atomics", is_set("RED_UNSAFE_FLOAT_ATOMICS")),
        "red_parts": parts and int(parts),
    }


def refuse_unmet(options: Any, is_for_card: bool) -> None:
    """Raises if the options ask for something that red-opt's code would not do."""
    attributes = getattr(options, "llvm_fn_attrs", "")
    pairs = [each.split("=") for each in attributes.split(",")] if isinstance(attributes, str) else attributes
    # In "amdgpu-waves-per-eu=1,2" the last number stands alone.
    names = [name for pair in pairs if (name := pair[0].strip()) and not name.isdecimal()]
    unmet = {
        "instrumentation_mode": getattr(options, "instrumentation_mode", ""),
        "llvm_fn_attrs": ",".join(name for name in names if not TUNING_ATTRIBUTES.fullmatch(name)),
    }
    for name, value in unmet.items():
        if value:
            raise ValueError(f"red-opt cannot honour {name}={value!r}, which is for Triton's own code generator")
    if is_for_card and options.num_ctas != 1:
        raise ValueError(f"red-opt compiles for num_ctas=1 only, and it is {options.num_ctas}")
    if is_for_card and knobs.compilation.enable_asan:
        raise ValueError("red-opt cannot honour TRITON_ENABLE_ASAN on a card; RED_TARGET=cpu checks every access")
