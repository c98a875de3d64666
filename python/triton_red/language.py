"""What Triton's front end asks a back end to supply, on the CPU and in the simulator."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

# The f16 bits of 1.75, the largest fp8e4b15.
LARGEST = 0x3F00


@functools.cache
def libdevice() -> ModuleType:
    """Both vendors' functions, since red-opt maps either's names."""
    from triton.language.extra.cuda import libdevice as nvidia
    from triton.language.extra.hip import libdevice as amd

    both = ModuleType("libdevice")
    vars(both).update({**vars(amd), **vars(nvidia)})
    for name in vars(amd).keys() & vars(nvidia).keys():
        if getattr(vars(nvidia)[name], "__triton_builtin__", False):
            setattr(both, name, _either(vars(nvidia)[name], vars(amd)[name]))
    return both


def _either(first: Callable[..., Any], second: Callable[..., Any]) -> Callable[..., Any]:
    """Each vendor has a function for some types only."""

    @functools.wraps(first)
    def call(*arguments: Any, **named: Any) -> Any:
        try:
            return first(*arguments, **named)
        except (KeyError, ValueError):
            return second(*arguments, **named)

    return call


def convert_fp8e4b15(value: Any, to: Any, _rounding: object = None, _semantic: Any = None) -> Any:
    """Gives the bits of NVIDIA's back end, which converts by way of f16, rounds ties away from 0, and saturates."""
    import triton.language as tl

    ops = _semantic
    if value.dtype == to.scalar:
        return value
    if value.dtype.is_fp8e4b15():
        bits = ops.cast(ops.bitcast(value, tl.uint8), tl.uint16)
        wide = ops.shl(ops.add(bits, ops.and_(bits, _short(0x80, ops)), False), _short(7, ops))
        return ops.cast(ops.bitcast(wide, tl.float16), to.scalar)
    if not value.dtype.is_fp16():
        value = ops.cast(ops.cast(value, tl.float32), tl.float16, "rtz")
    bits = ops.bitcast(value, tl.uint16)
    size = ops.minimum(ops.and_(bits, _short(0x7FFF, ops)), _short(LARGEST, ops), tl.PropagateNan.NONE)
    rounded = ops.lshr(ops.add(size, _short(0x40, ops), False), _short(7, ops))
    sign = ops.and_(ops.lshr(bits, _short(8, ops)), _short(0x80, ops))
    return ops.bitcast(ops.cast(ops.or_(rounded, sign), tl.uint8), tl.float8e4b15)


def _short(number: int, ops: Any) -> Any:
    import triton.language as tl

    return ops.scalar_constant(number, tl.uint16)
