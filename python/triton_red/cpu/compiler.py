"""The compiler for the target that Inductor makes up for CPU tensors."""

from __future__ import annotations

from triton.backends.compiler import GPUTarget

from .. import compiler, native, target


class CpuBackend(compiler.RedBackend):
    def __init__(self, _asked: GPUTarget) -> None:
        super().__init__(GPUTarget("cpu", "cpu", native.warp_size("cpu")))

    @staticmethod
    def supports_target(asked: GPUTarget) -> bool:
        return bool(asked.backend == "cpu") and not target.is_ours(asked)
