"""Compiles a TTIR file with Triton for an AMD chip, with no card. As a program, it prints how long each compile takes.

python bench/triton_amd.py KERNEL.ttir CHIP WARPS COUNT
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import triton
from triton.backends.compiler import GPUTarget


def compile_ttir(path: Path, chip: str, num_warps: int) -> Any:
    """Always compiles, since the cache is empty."""
    target = GPUTarget("hip", chip, 64 if chip.startswith("gfx9") else 32)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        return triton.compile(str(path), target=target, options={"num_warps": num_warps})


def main() -> None:
    path, chip, num_warps, count = sys.argv[1:]
    for _ in range(int(count)):
        start = time.perf_counter()
        compile_ttir(Path(path), chip, int(num_warps))
        print((time.perf_counter() - start) * 1e3)


if __name__ == "__main__":
    main()
