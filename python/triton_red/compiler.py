"""The compiler that Triton finds here: for the CPU, and for AMD chips in the simulator."""

from __future__ import annotations

import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from triton.backends.compiler import BaseBackend, GPUTarget, Language

from . import language as our_language
from . import native
from . import stages as our_stages
from .options import Options, refuse_unmet
from .target import is_ours


class _CpuBinaryExtension(str):
    """Triton reads a stage as bytes if it equals this. Programs rely on the CPU's `asm["linalg"]` being bytes too."""

    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return other in (str(self), "linalg")


class RedBackend(BaseBackend):
    def __init__(self, target: GPUTarget) -> None:
        super().__init__(target)
        self.binary_ext = _CpuBinaryExtension(our_stages.cpu_extension()) if target.arch == "cpu" else "hsaco"

    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        return is_ours(target)

    def hash(self) -> str:
        # CPU code calls the C library's math functions.
        machine = native.fingerprint(self.target.arch), os.confstr("CS_GNU_LIBC_VERSION")
        return f"{our_stages.cache_key()}-{machine}-{self.target.arch}-{self.binary_ext}"

    def parse_options(self, options: dict[str, Any]) -> Options:
        return Options.parse(self.target.arch, options)

    def add_stages(self, stages: dict[str, our_stages.Stage], options: Options, language: Language) -> None:
        if language != Language.TRITON:
            raise NotImplementedError("triton-red compiles Triton kernels, and not Gluon's")
        refuse_unmet(options, is_for_card=False)
        stages.update(our_stages.make_stages(self.target.arch, options, line_tables=True))

    def load_dialects(self, context: object) -> None:
        """Triton has loaded all that TTIR needs."""

    def get_module_map(self) -> dict[str, ModuleType]:
        return {"triton.language.extra.libdevice": our_language.libdevice()}

    def get_codegen_implementation(self, options: Options) -> dict[str, Callable[..., object]]:
        return {"min_dot_size": lambda _left, _right: (1, 1, 1), "convert_custom_types": our_language.convert_fp8e4b15}

    def get_target_name(self, options: Options) -> str:
        return f"red:{options.arch}"

    def pack_metadata(self, metadata: object) -> tuple[()]:
        return ()
