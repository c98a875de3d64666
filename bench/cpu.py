"""Times the twelve benchmark kernels on the CPU against PyTorch eager, and checks every answer.

Needs PyTorch, Triton and the triton-red wheel. docs/cpu.md gives the method.
"""

from __future__ import annotations

import argparse
import ctypes
import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from answers import DTYPES, EAGER, is_right

# Idle OpenMP threads spin for a while, which would take cores from the side that runs next.
SETTLING_SECONDS = 0.02
KERNELS = Path(__file__).resolve().parent / "kernels"


@dataclass
class Workload:
    inputs: list[torch.Tensor]
    ours: Callable[[], torch.Tensor]
    megabytes: float


def keep_freed_memory() -> None:
    """Both sides allocate their output on each call. Without this, page faults would be most of what is timed."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def filled(spec: dict[str, Any], shape: list[int]) -> torch.Tensor:
    fill, dtype = spec["fill"], DTYPES[spec["dtype"]]
    if fill["kind"] == "integers":
        return torch.randint(fill["low"], fill["high"], shape)
    if fill["kind"] == "uniform":
        return torch.empty(shape).uniform_(fill["low"], fill["high"]).to(dtype)
    return torch.empty(shape).normal_(fill["mean"], fill["std"]).to(dtype)


def workload(launch: dict[str, Any], divisor: int) -> Workload:
    """The launch with fewer rows. Row lengths and block sizes stay as they are."""
    specs, rows = launch["args"], launch["args"][0]["shape"][0]

    def shape(spec: dict[str, Any]) -> list[int]:
        first, *rest = spec["shape"]
        return [first // divisor if first == rows else first, *rest]

    inputs = [filled(spec, shape(spec)) for spec in specs if spec.get("output") is False]
    output = next(spec for spec in specs if spec.get("output"))
    scalars = [s["scalar"] // divisor if s["name"] in ("n", "n_rows") else s["scalar"] for s in specs if "scalar" in s]
    spans_rows = output["shape"][0] != rows and not output.get("accumulates")
    grid = (launch["grid"][0] // (1 if spans_rows else divisor),)
    kernel = getattr(importlib.import_module("kernels"), launch["kernel"])
    allocate = torch.zeros if output.get("accumulates") else torch.empty

    def ours() -> torch.Tensor:
        result = allocate(shape(output), dtype=DTYPES[output["dtype"]])
        kernel[grid](*inputs, result, *scalars, **launch["constexprs"])
        return result

    return Workload(inputs, ours, sum(tensor.nbytes for tensor in [*inputs, ours()]) / 1e6)


def interleaved(sides: list[Callable[[], torch.Tensor]], rounds: int, clock: Callable[[], float]) -> list[list[float]]:
    """Each side's times in milliseconds. They take turns, so that other load falls on all alike."""
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(rounds):
        for side, own in zip(sides, times, strict=True):
            time.sleep(SETTLING_SECONDS)
            start = clock()
            side()
            own.append((clock() - start) * 1e3)
    return times


def measure(name: str, launch: dict[str, Any], options: argparse.Namespace) -> tuple[float, float]:
    """Prints a row, and gives the ratios of the best and of the median times."""
    work = workload(launch, options.divisor)

    def eager() -> torch.Tensor:
        return EAGER[name](*work.inputs)

    want = EAGER[name](*(tensor.double() if tensor.is_floating_point() else tensor for tensor in work.inputs))
    if not is_right(work.ours(), want, launch["rtol"]):
        sys.exit(f"{name}: red-opt's answer is wrong")
    # PyTorch rounds some results to the input's 16 bits, where the kernel keeps 32.
    theirs = eager()
    if not is_right(theirs, want, max(launch["rtol"], torch.finfo(work.inputs[0].dtype).eps)):
        sys.exit(f"{name}: PyTorch's answer is wrong")
    red, peer = interleaved(
        [work.ours, eager], options.rounds, time.thread_time if options.cpu_time else time.perf_counter
    )
    best, median = min(peer) / min(red), statistics.median(peer) / statistics.median(red)
    print(
        f"| {name} | {work.megabytes:.0f} | {min(red):.1f} | {min(peer):.1f} | {best:.2f} | {median:.2f} |", flush=True
    )
    return best, median


def main() -> None:
    launches = json.loads((KERNELS / "launches.json").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(launches), metavar="KERNEL")
    parser.add_argument("--divisor", type=int, default=4, help="how many times fewer rows than the GPU launches")
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--cpu-time", action="store_true", help="one thread's processor time, for a busy machine")
    options = parser.parse_args()
    if options.cpu_time:
        options.threads = 1
    if unknown := set(options.kernels) - set(launches):
        parser.error(f"no kernel is called {', '.join(sorted(unknown))}")
    sys.path.insert(0, str(KERNELS))
    os.environ.update(TRITON_DEFAULT_BACKEND="red", RED_TARGET="cpu", RED_NUM_THREADS=str(options.threads))
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    keep_freed_memory()
    print(f"PyTorch {torch.__version__}, {options.threads} threads, {options.rounds} rounds\n")
    print("| kernel | MB | red-opt, ms | PyTorch, ms | ratio of bests | ratio of medians |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    ratios = [measure(name, launches[name], options) for name in options.kernels]
    best, median = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"| geometric mean | | | | {best:.2f} | {median:.2f} |")


if __name__ == "__main__":
    main()
