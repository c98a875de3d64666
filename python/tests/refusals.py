"""Compiles for a card that need not be there. It changes Triton's classes, so it gets a process of its own."""

import os
import sys

import pytest
import triton
import triton.language as tl
import triton_red
from on_card import card_target
from triton.compiler import ASTSource
from triton_red import record


@triton.jit
def plain(x):
    tl.store(x, tl.load(x) + 1)


@triton.jit
def refused(x):
    """Triton packs any number of elements."""
    lanes = tl.arange(0, 16384)
    text: tl.constexpr = ""
    constraints: tl.constexpr = CONSTRAINTS
    tl.store(x + lanes, tl.inline_asm_elementwise(text, constraints, [tl.load(x + lanes)], tl.int32, True, 128))


CONSTRAINTS = tl.constexpr(
    ",".join(["=r" if sys.argv[1].startswith("sm") else "=v"] * 128 + list(map(str, range(128))))
)


def compile_kernel(kernel, **options):
    return triton.compile(ASTSource(kernel, {"x": "*i32"}), card_target(sys.argv[1]), options)


if __name__ == "__main__":
    assert record.entry_for(compile_kernel(plain).metadata) == ("plain", "red-opt", None)
    # The second comes from the cache.
    kernels = [compile_kernel(refused), compile_kernel(refused)]
    assert all(kernel.kernel.startswith(b"\x7fELF") for kernel in kernels)
    with pytest.warns(triton_red.FallbackWarning, match="cannot compile refused.*refusals.py.*packs") as warned:
        for kernel in kernels:
            record.note(record.entry_for(kernel.metadata))
    assert len(warned) == 1 and [each[:2] for each in triton_red.compiled_kernels()] == [("refused", "triton")]
    if sys.argv[1] == "sm_90":
        assert "num_ctas" in record.entry_for(compile_kernel(plain, num_ctas=2).metadata).reason
    os.environ["RED_STRICT"] = "1"
    with pytest.raises(triton_red.CompileError, match="packs"):
        compile_kernel(refused)
