"""Small launches of the twelve benchmark kernels, each with PyTorch's answer in float64."""

from dataclasses import dataclass
from typing import Any

import kernels
import torch
from torch.nn import functional
from triton import cdiv, next_power_of_2


@dataclass
class Workload:
    grid: int
    inputs: list[torch.Tensor]
    dtype: torch.dtype
    scalars: list[float]
    expected: torch.Tensor

    def output(self) -> torch.Tensor:
        return torch.zeros(self.expected.shape, dtype=self.dtype)

    def launch(self, name: str, output: torch.Tensor) -> Any:
        return getattr(kernels, name)[(self.grid,)](*self.inputs, output, *self.scalars)

    def check(self, output: torch.Tensor) -> None:
        # The output's own rounding, or else what float32 sums of this length may lose.
        tolerance = max(torch.finfo(self.dtype).eps, 2e-5) if self.dtype.is_floating_point else 0
        expected = self.expected.double()
        floor = 2e-5 * expected.abs().mean().item() if tolerance else 0
        torch.testing.assert_close(output.double(), expected, rtol=tolerance, atol=floor)


def workloads(rows: int, columns: int) -> dict[str, Workload]:
    generator = torch.Generator().manual_seed(0)
    x, y = torch.randn(rows, columns, generator=generator), torch.rand(rows, columns, generator=generator)
    half, brain, short = x.half(), x.bfloat16(), x.flatten()[: rows * columns // 32 * 32].view(-1, 32)
    weight, bias, labels = y[0].half(), y[1].half(), torch.randint(columns, (rows,), generator=generator)
    block, count, f32, f16 = next_power_of_2(columns), rows * columns, torch.float32, torch.float16
    wide = half.double()
    normed = functional.layer_norm(wide, (columns,), weight.double(), bias.double(), 1e-5)
    scaled = wide * (wide.square().mean(1, keepdim=True) + 1e-5).rsqrt() * weight.double()
    losses = functional.cross_entropy(brain.double(), labels, reduction="none")
    return {
        "full_sum": Workload(cdiv(count, 1024), [y], f32, [count, 1024], y.double().sum().view(1)),
        "row_sum": Workload(rows, [half], f32, [columns, block], wide.sum(1)),
        "col_sum": Workload(cdiv(columns, 32), [x], f32, [rows, columns, 16, 32], x.double().sum(0)),
        "short_row_sum": Workload(cdiv(len(short), 64), [short], f32, [len(short), 64, 32], short.double().sum(1)),
        "softmax": Workload(rows, [brain], torch.bfloat16, [columns, block], brain.double().softmax(1)),
        "softmax_ragged": Workload(rows, [x], f32, [columns, block], x.double().softmax(1)),
        "rms_norm": Workload(rows, [half, weight], f16, [columns, 1e-5, block], scaled),
        "layer_norm_welford": Workload(rows, [half, weight, bias], f16, [columns, 1e-5, block // 2], normed),
        "row_argmax": Workload(rows, [half], torch.int64, [columns, block // 2], wide.argmax(1)),
        "cross_entropy": Workload(rows, [brain, labels], f32, [columns, block // 2], losses),
        "row_cumsum": Workload(rows, [x], f32, [columns, block], x.double().cumsum(1)),
        "dot_product": Workload(cdiv(count, 1024), [y, y], f32, [count, 1024], y.double().square().sum().view(1)),
    }
