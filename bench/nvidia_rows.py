"""Times ten more kernels at several sizes against Triton, to show whether the tuning holds beyond the twelve.

It runs as `nvidia.py` does, and finds Triton's best warp count by trying them. `--prepare` needs Triton too.
"""

from __future__ import annotations

import argparse
import importlib
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from nvidia import KERNELS, Run, add_stage_options, checked, load, milliseconds, run_stages


class Launch(NamedTuple):
    name: str
    dtype: str
    rows: int
    columns: int
    block: int
    rows_per_program: int = 1

    @property
    def kernel(self) -> Any:
        return getattr(importlib.import_module("row_kernels"), self.name)


LAUNCHES = [
    Launch("layer_norm", "fp16", 16384, 4096, 4096),
    Launch("layer_norm", "bf16", 65536, 768, 1024),
    Launch("layer_norm", "fp16", 4096, 16384, 16384),
    Launch("layer_norm", "fp16", 512, 4096, 4096),
    Launch("layer_norm", "fp32", 4096, 1024, 1024),
    Launch("add_rms_norm", "bf16", 16384, 5120, 8192),
    Launch("softmax_backward", "fp32", 16384, 2048, 2048),
    Launch("softmax_backward", "fp16", 32768, 1001, 1024),
    Launch("log_softmax_16_rows", "fp16", 524288, 128, 128, 16),
    Launch("log_softmax_16_rows", "fp32", 65536, 500, 512, 16),
    Launch("swiglu", "bf16", 16384, 4096, 4096),
    Launch("swiglu", "fp32", 32768, 1024, 1024),
    Launch("variance", "fp16", 32768, 4096, 4096),
    Launch("variance", "fp32", 65536, 781, 1024),
    Launch("logsumexp", "bf16", 8192, 32000, 32768),
    Launch("logsumexp", "fp16", 65536, 2048, 2048),
    Launch("recurrence", "fp32", 16384, 2048, 2048),
    Launch("recurrence", "bf16", 16384, 4096, 4096),
    Launch("rms_norm_two_pass", "bf16", 16384, 8192, 2048),
    Launch("rms_norm_two_pass", "fp16", 16384, 4096, 1024),
    Launch("rms_norm_two_pass", "fp32", 4096, 16384, 4096),
    Launch("softmax_two_pass", "bf16", 4096, 32000, 4096),
    Launch("softmax_two_pass", "fp32", 8192, 8192, 1024),
]
BUFFERS = ["x", "y", "w", "b", "out"]
# PyTorch's name for each type, and the tolerance that the twelve kernels have for it.
TYPES = {"fp32": ("float32", 1e-4), "fp16": ("float16", 2e-3), "bf16": ("bfloat16", 1.6e-2)}


def prepare(folder: Path, options: argparse.Namespace) -> None:
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    folder.mkdir(parents=True, exist_ok=True)
    for number, launch in enumerate(LAUNCHES):
        signature = {**dict.fromkeys(BUFFERS, f"*{launch.dtype}"), "n": "i32", "BLOCK": "constexpr"}
        aligned = {(place,): [["tt.divisibility", 16]] for place in range(len(BUFFERS) + (launch.columns % 16 == 0))}
        source = ASTSource(launch.kernel, signature, {"BLOCK": launch.block}, aligned)
        ttir = triton.compile(source, target=GPUTarget("cuda", 90, 32), options={"num_warps": 16}).asm["ttir"]
        outputs = ["-o", f"{folder / str(number)}.ptx", "--launch-info", f"{folder / str(number)}.json"]
        command = [options.red_opt, "--target", options.target, "--emit", "ptx", *outputs]
        subprocess.run(command, input=ttir, text=True, check=True)


def answer(name: str, x: Any, y: Any, w: Any, b: Any) -> Any:
    from torch.nn import functional

    def recurrence() -> Any:
        states = y.clone()
        for column in range(1, x.shape[1]):
            states[:, column] += states[:, column - 1] * x[:, column] * 0.25
        return states

    answers: dict[str, Run] = {
        "layer_norm": lambda: functional.layer_norm(x, w.shape, w, b, 1e-5),
        "add_rms_norm": lambda: functional.rms_norm(x + y, w.shape, w, 1e-5),
        "softmax_backward": lambda: x * (y - (x * y).sum(1, keepdim=True)),
        "log_softmax_16_rows": lambda: x.log_softmax(1),
        "swiglu": lambda: functional.silu(x) * y,
        "variance": lambda: x.var(1, correction=0),
        "logsumexp": lambda: x.logsumexp(1),
        "recurrence": recurrence,
        "rms_norm_two_pass": lambda: functional.rms_norm(x, w.shape, w, 1e-5),
        "softmax_two_pass": lambda: x.softmax(1),
    }
    return answers[name]()


def measure(launch: Launch, ours: Any, rounds: int) -> float:
    """Prints a row, and gives our speed over Triton's."""
    import torch

    dtype, rtol = TYPES[launch.dtype]
    shapes = [(launch.rows, launch.columns)] * 2 + [(launch.columns,)] * 2
    inputs = [torch.randn(shape, dtype=getattr(torch, dtype), device="cuda") for shape in shapes]
    want = answer(launch.name, *(tensor.double() for tensor in inputs))
    output = torch.empty_like(want, dtype=inputs[0].dtype)
    arguments, grid = [*inputs, output, launch.columns], (launch.rows // launch.rows_per_program, 1, 1)

    def peer(warps: int) -> Run:
        kernel = launch.kernel.warmup(*arguments, BLOCK=launch.block, num_warps=warps, grid=grid)
        return lambda: kernel[grid](*arguments, launch.block)

    counts = [
        warps for warps in (1, 2, 4, 8, 16, 32) if 1 <= launch.block * launch.rows_per_program // warps // 32 <= 128
    ]
    _, best = min(zip(milliseconds([peer(warps) for warps in counts], 3), counts, strict=True))
    runs = {"Triton": peer(best), "red-opt": lambda: ours[grid](*arguments)}
    for side, run in runs.items():
        if not checked(run, output, False, want, rtol):
            sys.exit(f"{launch}: the answer of {side} is wrong")
    theirs, own = milliseconds(list(runs.values()), rounds)
    times = f"{1e3 * theirs:.1f} ({best}) | {1e3 * own:.1f} ({ours.metadata.num_warps})"
    print(
        f"| {launch.name} | {launch.rows} × {launch.columns} {launch.dtype} | {times} | {theirs / own:.3f} |",
        flush=True,
    )
    return theirs / own


def run_all(folder: Path, scratch: Path, options: argparse.Namespace) -> None:
    print("| kernel | input | Triton, µs (warps) | red-opt, µs (warps) | ratio |\n| --- | --- | ---: | ---: | ---: |")
    kernels = (load(folder / f"{number}.ptx", scratch) for number in range(len(LAUNCHES)))
    ratios = [measure(launch, kernel, options.rounds) for launch, kernel in zip(LAUNCHES, kernels, strict=True)]
    print(f"| geometric mean | | | | {statistics.geometric_mean(ratios):.3f} |")


def main() -> None:
    sys.path.insert(0, str(KERNELS))
    parser = argparse.ArgumentParser(description=__doc__)
    add_stage_options(parser)
    run_stages(parser.parse_args(), prepare, run_all)


if __name__ == "__main__":
    main()
