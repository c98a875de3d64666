"""Times the twelve benchmark kernels on an NVIDIA card against Triton, and checks every answer.

Needs PyTorch and Triton. Our PTX goes through Triton's own ptxas and launcher, so only the code differs.
Where the card's machine has no red-opt, run `--prepare DIR` elsewhere and `--ready DIR` there.
docs/performance.md gives the method.
"""

from __future__ import annotations

import argparse
import importlib
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

KERNELS = Path(__file__).resolve().parent / "kernels"
LAUNCHES: dict[str, dict[str, Any]] = json.loads((KERNELS / "launches.json").read_text())
Run = Callable[[], object]


def prepare(folder: Path, options: argparse.Namespace) -> None:
    """Writes the PTX and launch info of each kernel, once for each set of flags."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "variants.json").write_text(json.dumps(options.flags))
    for name in options.kernels:
        for number, flags in enumerate(options.flags):
            stem = folder / f"{name}-{number}"
            outputs = ["--emit", "ptx", "-o", f"{stem}.ptx", "--launch-info", f"{stem}.json"]
            source = str(KERNELS / LAUNCHES[name]["ttir"])
            command = [options.red_opt, source, "--target", options.target, *outputs, *shlex.split(flags)]
            subprocess.run(command, check=True)


def load(ptx: Path, scratch: Path) -> Any:
    """Our PTX and launch info, as a kernel of Triton's."""
    from triton import knobs
    from triton.compiler import CompiledKernel

    info, cubin = ptx.with_suffix(".json"), scratch / f"{ptx.stem}.cubin"
    metadata = json.loads(info.read_text())
    architecture = f"--gpu-name=sm_{metadata['target']['arch']}"
    subprocess.run([knobs.nvidia.ptxas.path, architecture, str(ptx), "-o", str(cubin)], check=True)
    source = SimpleNamespace(signature=dict(enumerate(metadata["signature"])))
    return CompiledKernel(source, {path.name: str(path) for path in (info, cubin)}, ptx.stem)


def filled(spec: dict[str, Any]) -> Any:
    import torch
    from answers import DTYPES

    if "scalar" in spec:
        return spec["scalar"]
    fill, tensor = spec["fill"], torch.zeros(spec["shape"], dtype=DTYPES[spec["dtype"]], device="cuda")
    if fill["kind"] == "integers":
        return tensor.random_(fill["low"], fill["high"])
    if fill["kind"] == "uniform":
        return tensor.uniform_(fill["low"], fill["high"])
    return tensor.normal_(fill["mean"], fill["std"]) if fill["kind"] == "normal" else tensor


def checked(run: Run, output: Any, accumulates: bool, want: Any, rtol: float) -> bool:
    """Poisons the output first, so that an element that is never written shows."""
    from answers import is_right

    output.fill_(0 if accumulates else float("nan") if output.is_floating_point() else -1)
    run()
    return is_right(output, want, rtol)


def median_after(before: Run, run: Run) -> float:
    import torch

    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(50)]
    for start, end in events:
        before()
        start.record()
        run()
        end.record()
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in events))


def milliseconds(runs: list[Run], rounds: int, before: Run | None = None) -> list[float]:
    """The median over rounds in which the sides take turns. Each timing is itself a median.

    `before` sets the L2 up for a launch. Without it, `do_bench` overwrites the L2.
    """
    from triton.testing import do_bench

    def timed(run: Run) -> float:
        return median_after(before, run) if before else do_bench(run, warmup=5, rep=30, return_mode="median")

    timings = [[timed(run) for run in runs] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*timings, strict=True)]


def cache_filler(cache: str, first_input: Any) -> Run | None:
    import torch

    other = torch.ones(1 << 27, device="cuda")
    fillers: dict[str, Run] = {"clean": other.sum, "produced": lambda: (other.sum(), first_input.neg_())}
    return fillers.get(cache)


def measure(name: str, kernels: list[Any], options: argparse.Namespace) -> list[float]:
    """Prints a row, and gives each variant's speed over Triton's."""
    from answers import EAGER

    launch = LAUNCHES[name]
    specs, grid = launch["args"], tuple(launch["grid"])
    arguments = [filled(spec) for spec in specs]
    inputs = [value for value, spec in zip(arguments, specs, strict=True) if spec.get("output") is False]
    output, spec = next(pair for pair in zip(arguments, specs, strict=True) if pair[1].get("output"))
    want = EAGER[name](*(tensor.double() if tensor.is_floating_point() else tensor for tensor in inputs))
    source = getattr(importlib.import_module("kernels"), launch["kernel"])
    peer = source.warmup(*arguments, **launch["constexprs"], num_warps=launch["num_warps"], grid=grid)

    def launcher(kernel: Any, *constants: int) -> Run:
        return lambda: kernel[grid](*arguments, *constants)

    runs = [launcher(peer, *launch["constexprs"].values()), *map(launcher, kernels)]
    for side, run in enumerate(runs):
        if not checked(run, output, spec.get("accumulates", False), want, launch["rtol"]):
            sys.exit(f"{name}: the answer of {f'variant {side}' if side else 'Triton'} is wrong")
    times = milliseconds(runs, options.rounds, cache_filler(options.cache, inputs[0]))
    triton, *ours = (launch["bytes_moved"] / time / 1e6 for time in times)
    cells = [
        f"{speed:.0f} ({kernel.metadata.num_warps}) | {speed / triton:.3f}"
        for speed, kernel in zip(ours, kernels, strict=True)
    ]
    print(f"| {name} | {triton:.0f} ({launch['num_warps']}) | {' | '.join(cells)} |", flush=True)
    return [speed / triton for speed in ours]


def run_all(folder: Path, scratch: Path, options: argparse.Namespace) -> None:
    import torch
    import triton

    sys.path.insert(0, str(KERNELS))
    torch.manual_seed(0)
    variants = json.loads((folder / "variants.json").read_text())
    source = torch.randn(1 << 28, device="cuda")
    target = torch.empty_like(source)
    copy = 2 * source.nbytes / milliseconds([lambda: target.copy_(source)], options.rounds)[0] / 1e6
    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}. A copy moves {copy:.0f} GB/s.\n")
    names = " | ".join(f"{f'red-opt {flags}'.strip()}, GB/s (warps) | ratio" for flags in variants)
    print(f"| kernel | Triton, GB/s (warps) | {names} |\n| --- | ---: |{' ---: | ---: |' * len(variants)}")
    ratios = []
    for name in options.kernels:
        kernels = [load(folder / f"{name}-{number}.ptx", scratch) for number in range(len(variants))]
        ratios.append(measure(name, kernels, options))
    means = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"| geometric mean | |{''.join(f' | {mean:.3f} |' for mean in means)}")


def add_stage_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--red-opt", default=str(KERNELS.parent.parent / "target/release/red-opt"))
    parser.add_argument("--target", default="sm_90")
    parser.add_argument("--rounds", type=int, default=5)
    stage = parser.add_mutually_exclusive_group()
    stage.add_argument("--prepare", type=Path, metavar="DIR", help="only compile, into DIR")
    stage.add_argument("--ready", type=Path, metavar="DIR", help="only run what DIR holds")


def run_stages(
    options: argparse.Namespace,
    compile_into: Callable[[Path, argparse.Namespace], None],
    run: Callable[[Path, Path, argparse.Namespace], None],
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.prepare or options.ready or Path(scratch)
        if not options.ready:
            compile_into(folder, options)
        if not options.prepare:
            run(folder, Path(scratch), options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(LAUNCHES), metavar="KERNEL")
    parser.add_argument("--flags", action="append", help="flags for red-opt; each use adds a column")
    parser.add_argument(
        "--cache",
        choices=["dirty", "clean", "produced"],
        default="dirty",
        help="what the L2 holds at a launch: other data that was written, or read, or the end of the input",
    )
    add_stage_options(parser)
    options = parser.parse_args()
    options.flags = options.flags or ["", "--deterministic"]
    if unknown := set(options.kernels) - set(LAUNCHES):
        parser.error(f"no kernel is called {', '.join(sorted(unknown))}")
    run_stages(options, prepare, run_all)


if __name__ == "__main__":
    main()
