"""Counts what the twelve benchmark kernels execute on simulated AMD chips, against Triton, and checks every answer.

Needs NumPy and Triton, and no card. Both sides compile the same TTIR at its launch's warp count. Every program of a
launch does the same work, so only the first few run, at the launch's own row lengths. These are counts, not speeds.
"""

from __future__ import annotations

import argparse
import json
import math
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import triton
from numpy.typing import NDArray
from triton_amd import compile_ttir

KERNELS = Path(__file__).resolve().parent / "kernels"
LAUNCHES: dict[str, dict[str, Any]] = json.loads((KERNELS / "launches.json").read_text())
PROGRAMS = 2
Array = NDArray[Any]
DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": np.uint16, "i64": np.int64}


class Chip(NamedTuple):
    """What limits occupancy. A workgroup stays within four SIMDs that share `lds_bytes`."""

    waves_per_simd: int
    vgprs: int
    vgpr_granule: int
    sgprs: int | None
    lds_bytes: int


SIMDS = 4
CHIPS = {"gfx942": Chip(8, 512, 8, 800, 64 << 10), "gfx1100": Chip(16, 1536, 24, None, 128 << 10)}


def softmax(x: Array) -> Array:
    result: Array = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    return result


ANSWERS: dict[str, Callable[..., Any]] = {
    "full_sum": lambda x: x.sum(),
    "row_sum": lambda x: x.sum(1),
    "col_sum": lambda x: x.sum(0),
    "short_row_sum": lambda x: x.sum(1),
    "softmax": softmax,
    "softmax_ragged": softmax,
    "rms_norm": lambda x, w: x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * w,
    "layer_norm_welford": lambda x, w, b: (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5) * w + b,
    "row_argmax": lambda x: x.argmax(1),
    "cross_entropy": lambda x, target: -np.log(softmax(x)[np.arange(len(x)), target]),
    "row_cumsum": lambda x: x.cumsum(1),
    "dot_product": np.dot,
}


def shrunk(launch: dict[str, Any]) -> list[dict[str, Any]]:
    """The arguments of a launch of `PROGRAMS` programs: the axis that the grid spans is cut."""
    specs, rows = launch["args"], launch["args"][0]["shape"][0]
    output = next(spec for spec in specs if spec.get("output"))
    spanned = rows if output.get("accumulates") else output["shape"][0]
    cut = spanned // launch["grid"][0] * PROGRAMS
    axis, count_names = (0, ("n", "n_rows")) if spanned == rows else (-1, ("n_cols",))

    def shrink(spec: dict[str, Any]) -> dict[str, Any]:
        if "scalar" in spec:
            return {**spec, "scalar": cut} if spec["name"] in count_names else spec
        shape = list(spec["shape"])
        if shape[axis] == spanned:
            shape[axis] = cut
        return {**spec, "shape": shape}

    return [shrink(spec) for spec in specs]


def filled(spec: dict[str, Any], random: np.random.Generator) -> Array:
    """An output that is not added to starts as -1, so that an element that is never written shows."""
    fill, shape = spec["fill"], spec["shape"]
    values: Array
    if fill["kind"] == "integers":
        values = random.integers(fill["low"], fill["high"], shape)
    elif fill["kind"] == "uniform":
        values = random.uniform(fill["low"], fill["high"], shape)
    elif fill["kind"] == "normal":
        values = random.normal(fill["mean"], fill["std"], shape)
    else:
        values = np.full(shape, 0 if spec.get("accumulates") else -1)
    if spec["dtype"] == "bf16":
        values = values.astype(np.float32).view(np.uint32) >> 16
    return values.astype(DTYPES[spec["dtype"]])


def numbers(array: Array) -> Array:
    if array.dtype == DTYPES["bf16"]:
        array = (array.astype(np.uint32) << 16).view(np.float32)
    return array if array.dtype == np.int64 else array.astype(np.float64)


@dataclass
class Workload:
    arguments: list[str]
    output_name: str
    answer: Array
    rtol: float

    @staticmethod
    def write(name: str, folder: Path) -> Workload:
        random, specs = np.random.default_rng(0), shrunk(LAUNCHES[name])
        buffers = [(spec, filled(spec, random)) for spec in specs if "shape" in spec]
        for spec, array in buffers:
            np.save(folder / spec["name"], array)
        arguments = [str(spec.get("scalar", folder / f"{spec['name']}.npy")) for spec in specs]
        answer = ANSWERS[name](*(numbers(array) for spec, array in buffers if not spec["output"]))
        output = next(spec["name"] for spec in specs if spec.get("output"))
        return Workload(arguments, f"{output}.npy", np.ravel(answer), LAUNCHES[name]["rtol"])

    def is_right(self, folder: Path) -> bool:
        got, size = numbers(np.load(folder / self.output_name)).ravel(), np.abs(self.answer)
        return bool((np.abs(got - self.answer) <= self.rtol * (size + size.mean())).all())


@dataclass
class Figures:
    counts: dict[str, int]
    scratch_bytes: int
    vgprs: int
    occupancy: float


def occupancy(chip: Chip, warps: int, vgprs: int, sgprs: int, lds_bytes: int) -> float:
    """Waves on each SIMD, when as many whole workgroups are resident as registers and LDS allow."""
    waves = min(chip.waves_per_simd, chip.vgprs // (math.ceil(max(vgprs, 1) / chip.vgpr_granule) * chip.vgpr_granule))
    if chip.sgprs:
        waves = min(waves, chip.sgprs // sgprs)
    return min(waves * SIMDS // warps, chip.lds_bytes // max(lds_bytes, 1)) * warps / SIMDS


def simulate(stem: Path, chip: str, work: Workload, red_run: Path) -> Figures:
    """Runs STEM.hsaco, whose assembly and launch info are beside it."""
    command = [str(red_run), f"{stem}.hsaco", "--simulate", "--statistics", "--grid", str(PROGRAMS), f"--out={stem}"]
    done = subprocess.run([*command, "--", *work.arguments], capture_output=True, text=True, check=False)
    if done.returncode or not work.is_right(stem):
        sys.exit(f"{stem.name} on {chip}: {done.stderr or 'the answer is wrong'}")
    counts = {key: int(count) // PROGRAMS for key, count in re.findall(r"(\w+): (\d+)", done.stdout)}
    info = json.loads(Path(f"{stem}.json").read_text())
    note = {key: int(value) for key, value in re.findall(r"\.(\w+): +(\d+)$", Path(f"{stem}.s").read_text(), re.M)}
    lds_bytes, vgprs = note["group_segment_fixed_size"] + info["shared"], note["vgpr_count"]
    waves = occupancy(CHIPS[chip], info["num_warps"], vgprs, note["sgpr_count"], lds_bytes)
    return Figures(counts, note["private_segment_fixed_size"], vgprs, waves)


def measure(name: str, chip: str, folder: Path, options: argparse.Namespace) -> float:
    """Prints a row, and gives our instructions over Triton's."""
    source, warps = KERNELS / LAUNCHES[name]["ttir"], LAUNCHES[name]["num_warps"]
    our_stem, peer_stem = folder / f"{name}-red", folder / f"{name}-triton"
    red_opt = [str(options.build / "red-opt"), str(source), "--target", chip, "--num-warps", str(warps)]
    for kind, suffix in ("hsaco", "hsaco"), ("asm", "s"):
        outputs = ["--emit", kind, "-o", f"{our_stem}.{suffix}", "--launch-info", f"{our_stem}.json"]
        subprocess.run([*red_opt, *outputs, *shlex.split(options.flags)], check=True)
    kernel = compile_ttir(source, chip, warps)
    Path(f"{peer_stem}.hsaco").write_bytes(kernel.asm["hsaco"])
    Path(f"{peer_stem}.s").write_text(kernel.asm["amdgcn"])
    Path(f"{peer_stem}.json").write_text(json.dumps(kernel.metadata._asdict(), default=vars))

    work = Workload.write(name, folder)
    ours, peer = (simulate(stem, chip, work, options.build / "red-run") for stem in (our_stem, peer_stem))
    ratio = ours.counts["instructions"] / peer.counts["instructions"]
    cells = [
        f"{warps} | {ours.counts['instructions']} | {peer.counts['instructions']} | {ratio:.2f}",
        f"{ours.scratch_bytes} / {peer.scratch_bytes} | {ours.vgprs} / {peer.vgprs}",
        f"{ours.occupancy:g} / {peer.occupancy:g}",
        *(f"{ours.counts[kind]} / {peer.counts[kind]}" for kind in options.kinds),
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(LAUNCHES), metavar="KERNEL")
    parser.add_argument("--build", type=Path, default=KERNELS.parents[1] / "target/release", help="red-opt's folder")
    parser.add_argument("--chip", action="append", choices=list(CHIPS))
    parser.add_argument("--flags", default="", help="more flags for red-opt")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep both sides' assembly and objects in DIR/CHIP")
    kinds = ["scalar", "vector", "memory", "lds", "cross_lane", "barriers"]
    parser.add_argument("--kinds", action="store_const", const=kinds, default=[], help="count by kind as well")
    options = parser.parse_args()
    if unknown := set(options.kernels) - set(LAUNCHES):
        parser.error(f"no kernel is called {', '.join(sorted(unknown))}")
    columns = ["warps", "instructions", "Triton's", "ratio", "scratch bytes", "VGPRs", "waves per SIMD", *options.kinds]
    for chip in options.chip or CHIPS:
        print(f"{chip}, Triton {triton.__version__}. Counts are for one program. Pairs are red-opt / Triton.\n")
        print(f"| kernel | {' | '.join(columns)} |\n| --- |{' ---: |' * len(columns)}")
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(options.keep or temporary, chip)
            folder.mkdir(parents=True, exist_ok=True)
            mean = statistics.geometric_mean(measure(name, chip, folder, options) for name in options.kernels)
        print(f"| geometric mean | | | | {mean:.2f} |{' |' * (len(columns) - 4)}\n")


if __name__ == "__main__":
    main()
