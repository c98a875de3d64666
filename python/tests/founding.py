"""A kernel and a launch for each of the five reductions that the project was founded on."""

from dataclasses import dataclass
from typing import Any

import torch
import triton
import triton.language as tl


@triton.jit
def sum_64(x_ptr: tl.tensor, out_ptr: tl.tensor, BLOCK: tl.constexpr) -> None:
    tl.store(out_ptr, tl.sum(tl.load(x_ptr + tl.arange(0, BLOCK)), axis=0))


@triton.jit
def ragged_sum(x_ptr: tl.tensor, out_ptr: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    lanes = tl.arange(0, BLOCK)
    tl.store(out_ptr, tl.sum(tl.load(x_ptr + lanes, mask=lanes < n, other=0), axis=0))


@triton.jit
def atomic_sum(x_ptr: tl.tensor, out_ptr: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out_ptr, tl.sum(tl.load(x_ptr + lanes, mask=lanes < n, other=0.0), axis=0))


@triton.jit
def dot_1024(x_ptr: tl.tensor, y_ptr: tl.tensor, out_ptr: tl.tensor, BLOCK: tl.constexpr) -> None:
    lanes = tl.arange(0, BLOCK)
    tl.store(out_ptr, tl.sum(tl.load(x_ptr + lanes) * tl.load(y_ptr + lanes), axis=0))


@triton.jit
def sum_then_subtract(x_ptr: tl.tensor, out_ptr: tl.tensor, BLOCK: tl.constexpr) -> None:
    lanes = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + lanes)
    tl.store(out_ptr + lanes, x - tl.sum(x, axis=0, dtype=x.dtype))


@dataclass
class Launch:
    kernel: Any
    programs: int
    inputs: list[torch.Tensor]
    scalars: list[int]
    block: int
    num_warps: int
    expected: torch.Tensor


def launches() -> list[Launch]:
    """The inputs are small integers, so every order of summation gives exactly the expected value."""
    ramp = torch.arange(1024)
    floats, halves = ramp.float(), (ramp[:128] % 7 - 3).half()
    return [
        Launch(sum_64, 1, [floats[:64].clone()], [], 64, 4, floats[:64].sum(0, keepdim=True)),
        Launch(ragged_sum, 1, [ramp[:1000].int()], [1000], 1024, 4, ramp[:1000].sum(0, keepdim=True).int()),
        Launch(atomic_sum, 16, [floats[:1000].clone()], [1000], 64, 4, floats[:1000].sum(0, keepdim=True)),
        Launch(dot_1024, 1, [floats, floats % 5], [], 1024, 16, (floats * (floats % 5)).sum(0, keepdim=True)),
        Launch(sum_then_subtract, 1, [halves], [], 128, 4, halves - halves.sum()),
    ]
