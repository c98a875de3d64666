"""Times the whole `red-opt --tt-to-linalg` process, and shows how its time and memory grow with the kernel.

    python bench/conversion.py [FOLDER...] [--red-opt target/release/red-opt]

The peer is stock mlir-opt, which only reads and prints the linalg that red-opt made. Each figure is the best of five.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

MLIR_OPT = Path(os.environ.get("MLIR_SYS_220_PREFIX", "/usr/lib/llvm-22"), "bin/mlir-opt")
RUNS = 5
TILE, POINTERS = "tensor<64xf32>", "tensor<64x!tt.ptr<f32>>"


class Cost(NamedTuple):
    milliseconds: float
    megabytes: float


def cost(*command: str | Path) -> Cost:
    runs = []
    for _ in range(RUNS):
        start = time.perf_counter()
        process = subprocess.Popen(command)
        _, status, usage = os.wait4(process.pid, 0)
        runs.append(Cost((time.perf_counter() - start) * 1e3, usage.ru_maxrss / 1024))
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"failed: {command}")
    return min(runs)


def kernel(body: str) -> str:
    return f"""tt.func public @k(%x: !tt.ptr<f32>, %n: i32) {{
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %lanes = tt.make_range {{start = 0 : i32, end = 64 : i32}} : tensor<64xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> {POINTERS}
  %p0 = tt.addptr %base, %lanes : {POINTERS}, tensor<64xi32>
{body}  tt.return
}}
"""


def step(i: int, pointers: str) -> str:
    """Moves the pointers on, and divides a tile by its sum."""
    return f"""  %p{i} = tt.addptr {pointers}, %lanes : {POINTERS}, tensor<64xi32>
  %v{i} = tt.load %p{i} : {POINTERS}
  %s{i} = "tt.reduce"(%v{i}) <{{axis = 0 : i32}}> ({{
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }}) : ({TILE}) -> f32
  %t{i} = tt.splat %s{i} : f32 -> {TILE}
  %u{i} = arith.divf %v{i}, %t{i} : {TILE}
  tt.store %p{i}, %u{i} : {POINTERS}
"""


def long_kernel(steps: int) -> str:
    return kernel("".join(step(i + 1, f"%p{i}") for i in range(steps)))


def nested_kernel(depth: int) -> str:
    """Each loop carries the pointers."""
    body = ""
    for i in range(depth, 0, -1):
        loop = f"%r{i} = scf.for %i{i} = %zero to %n step %one iter_args(%q{i} = %p{i - 1}) -> ({POINTERS}) : i32"
        last = f"%r{i + 1}" if body else f"%p{i}"
        body = f"  {loop} {{\n{step(i, f'%q{i}')}{body}  scf.yield {last} : {POINTERS}\n  }}\n"
    return kernel(body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, default=[Path(__file__).parent / "kernels"])
    parser.add_argument("--red-opt", default="target/release/red-opt")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ttir, linalg, copy = (Path(scratch, name) for name in ("k.ttir", "k.mlir", "copy.mlir"))

        def measure(file: Path) -> tuple[Cost, Cost]:
            return cost(options.red_opt, "--tt-to-linalg", file, "-o", linalg), cost(MLIR_OPT, linalg, "-o", copy)

        def show(name: str, ours: Cost, peer: Cost) -> None:
            print(f"| {name} |", *(f"{figure:.0f} |" for figure in (*ours, *peer)), flush=True)

        print("| Input | red-opt, ms | MB | mlir-opt, ms | MB |\n| --- | --- | --- | --- | --- |")
        costs = sorted(measure(file) for folder in options.folders for file in folder.rglob("*.ttir"))
        show(f"median of {len(costs)} kernels", *costs[len(costs) // 2])
        show("slowest of them", *costs[-1])
        families: list[tuple[str, Callable[[int], str], list[int]]] = [
            ("steps of 8 ops in a row", long_kernel, [10, 100, 1000, 10000]),
            ("nested loops", nested_kernel, [5, 50, 500]),
        ]
        for name, make, sizes in families:
            for size in sizes:
                ttir.write_text(make(size))
                show(f"{size} {name}", *measure(ttir))


if __name__ == "__main__":
    main()
