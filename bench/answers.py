"""The answers of the benchmark kernels, from PyTorch."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch.nn import functional

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16, "i64": torch.int64}
# What a PyTorch user writes for each kernel, from its inputs. With float64 inputs it also gives the answer.
EAGER: dict[str, Callable[..., torch.Tensor]] = {
    "full_sum": lambda x: x.sum(),
    "row_sum": lambda x: x.sum(1),
    "col_sum": lambda x: x.sum(0),
    "short_row_sum": lambda x: x.sum(1),
    "softmax": lambda x: x.softmax(1),
    "softmax_ragged": lambda x: x.softmax(1),
    "rms_norm": lambda x, w: functional.rms_norm(x, w.shape, w, 1e-6),
    "layer_norm_welford": lambda x, w, b: functional.layer_norm(x, w.shape, w, b, 1e-5),
    "row_argmax": lambda x: x.argmax(1),
    "cross_entropy": lambda x, target: functional.cross_entropy(x, target, reduction="none"),
    "row_cumsum": lambda x: x.cumsum(1),
    "dot_product": torch.dot,
}


def is_right(got: torch.Tensor, want: torch.Tensor, rtol: float) -> bool:
    got, want = got.double().flatten(), want.double().flatten()
    return bool(((got - want).abs() <= rtol * (want.abs() + want.abs().mean())).all())
