"""Checks the linalg of every TTIR file under some folders, as other tools get it.

    python test/hand_off.py FOLDER... [--target gfx942]... [--build target/release]

Stock mlir-opt must accept it, and must print the same with the plugin. For each target, compiling that linalg must give
the code that compiling the TTIR gives.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MLIR_OPT = Path(os.environ.get("MLIR_SYS_220_PREFIX", "/usr/lib/llvm-22"), "bin/mlir-opt")


def output(*command: str | Path, given: bytes = b"") -> bytes:
    return subprocess.run(command, input=given, capture_output=True, check=True).stdout


def fault(file: Path, build: Path, targets: list[str]) -> str | None:
    red_opt, plugin = build / "red-opt", build / "libred_opt_plugin.so"
    load_plugin = [f"--load-dialect-plugin={plugin}", f"--load-pass-plugin={plugin}"]
    try:
        linalg = output(red_opt, file, "--tt-to-linalg")
        if b"unrealized_conversion_cast" in output(MLIR_OPT, given=linalg):
            return "the linalg holds an unrealized cast"
        if output(MLIR_OPT, file, *load_plugin, "--pass-pipeline=builtin.module(tt-to-linalg)") != linalg:
            return "the plugin prints other IR"
        for target in targets:
            emit = ["--target", target, "--emit", "asm"]
            if output(red_opt, *emit, given=linalg) != output(red_opt, file, *emit):
                return f"two steps give other code than one for {target}"
    except subprocess.CalledProcessError as failure:
        message = failure.stderr.decode(errors="replace").partition("\n")[0]
        return f"{Path(failure.cmd[0]).name} exited with {failure.returncode}: {message}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--target", action="append", default=[])
    parser.add_argument("--build", type=Path, default=Path("target/release"))
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    files = sorted(
        file for folder in options.folders for file in folder.rglob("*") if file.suffix in (".ttir", ".mlir")
    )
    with ThreadPoolExecutor(options.jobs) as pool:
        faults = list(pool.map(lambda file: fault(file, options.build.resolve(), options.target), files))
    failures = [f"FAIL {file}: {why}" for file, why in zip(files, faults, strict=True) if why]
    print(*failures, f"{len(files) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures or not files else 0


if __name__ == "__main__":
    sys.exit(main())
