import numpy as np
import triton
import triton.language as tl
from triton_red import from_numpy


@triton.jit
def row_sum(x: tl.tensor, sums: tl.tensor, width: tl.tensor) -> None:
    row, lanes = tl.program_id(0), tl.arange(0, 128)
    tl.store(sums + row, tl.sum(tl.load(x + row * width + lanes, mask=lanes < width, other=0.0)))


x, sums = np.ones((2, 100), "f"), np.zeros(2, "f")
kernel = row_sum[(2,)](from_numpy(x), from_numpy(sums), 100)
print(sums)
with open("row_sum.ttir", "w") as file:
    file.write(kernel.asm["ttir"])
