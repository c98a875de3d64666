"""Prints the TTIR of a kernel. It needs no GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def row_sum(rows: tl.tensor, sums: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    row = tl.load(rows + tl.program_id(0) * width + columns, mask=columns < width, other=0.0)
    tl.store(sums + tl.program_id(0), tl.sum(row))


signature = {"rows": "*fp32", "sums": "*fp32", "width": "i32", "BLOCK": "constexpr"}
aligned = [["tt.divisibility", 16]]
source = ASTSource(row_sum, signature, constexprs={"BLOCK": 128}, attrs={(0,): aligned, (1,): aligned})
print(triton.compile(source, target=GPUTarget("hip", "gfx942", 64)).asm["ttir"])
