"""Times TTIR to an AMD code object against Triton, in a warm process and in a fresh one.

Needs Triton, and `cargo build --release --bins --example compile_loop`. Both sides compile each of the twelve kernels
at its launch's warp count, and take turns. A figure is the best over all rounds. `amd.py` checks the same objects.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

BENCH = Path(__file__).resolve().parent
LAUNCHES = json.loads((BENCH / "kernels/launches.json").read_text())
WARM_COMPILES = 5


class Cost(NamedTuple):
    warm_ms: float
    fresh_ms: float
    megabytes: float


def cost(fresh: list[str], loop: list[str]) -> Cost:
    """`fresh` compiles once. `loop` compiles as often as its last argument says, and prints each time."""
    start = time.perf_counter()
    process = subprocess.Popen(fresh, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    fresh_ms = (time.perf_counter() - start) * 1e3
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"failed: {fresh}")
    _, *warm = subprocess.check_output([*loop, str(1 + WARM_COMPILES)], text=True).split()
    return Cost(min(map(float, warm)), fresh_ms, usage.ru_maxrss / 1024)


def measure(name: str, output: Path, options: argparse.Namespace) -> tuple[float, float]:
    """Prints a row, and gives the warm and the fresh ratio."""
    source, warps = str(BENCH / "kernels" / LAUNCHES[name]["ttir"]), str(LAUNCHES[name]["num_warps"])
    job = [source, options.chip, warps]
    red_opt = [str(options.build / "red-opt"), source, "--target", options.chip, "--num-warps", warps]
    triton = [sys.executable, str(BENCH / "triton_amd.py"), *job]
    sides = [
        ([*red_opt, "--emit", "hsaco", "-o", str(output)], [str(options.build / "examples/compile_loop"), *job]),
        ([*triton, "1"], triton),
    ]
    rounds = [[cost(*side) for side in sides] for _ in range(options.rounds)]
    ours, peer = (Cost(*map(min, zip(*side, strict=True))) for side in zip(*rounds, strict=True))
    warm, fresh = peer.warm_ms / ours.warm_ms, peer.fresh_ms / ours.fresh_ms
    cells = [
        f"{ours.warm_ms:.0f} | {peer.warm_ms:.0f} | {warm:.2f}",
        f"{ours.fresh_ms:.0f} | {peer.fresh_ms:.0f} | {fresh:.1f}",
        f"{ours.megabytes:.0f} | {peer.megabytes:.0f}",
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return warm, fresh


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(LAUNCHES), metavar="KERNEL")
    parser.add_argument("--build", type=Path, default=BENCH.parent / "target/release", help="the folder with red-opt")
    parser.add_argument("--chip", default="gfx942")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.kernels) - set(LAUNCHES):
        parser.error(f"no kernel is called {', '.join(sorted(unknown))}")
    print(f"{options.chip}, Triton {importlib.metadata.version('triton')}, {options.rounds} rounds\n")
    print("| kernel | warm, ms | Triton | ratio | fresh process, ms | Triton | ratio | peak MB | Triton |")
    print(f"| --- |{' ---: |' * 8}")
    with tempfile.TemporaryDirectory() as folder:
        ratios = [measure(name, Path(folder, "kernel.hsaco"), options) for name in options.kernels]
    warm, fresh = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"| geometric mean | | | {warm:.2f} | | | {fresh:.1f} | | |")


if __name__ == "__main__":
    main()
