"""Checks red-run's calls to HIP and CUDA against stand-ins that are compiled with the vendors' own headers.

check.py RED_RUN        needs a C compiler, numpy, and Triton, whose wheel carries both headers
"""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
DRIVERS = [("hip", "amd", "gfx942", 128), ("cuda", "nvidia", "sm_90", 64)]


def check(red_run: Path, folder: Path, driver: str, headers: Path, target: str, threads: int) -> None:
    library = folder / f"{driver}.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-Werror", "-I", headers, HERE / f"fake_{driver}.c", "-o", library], check=True
    )
    np.save(folder / "x.npy", np.array([1, 2, 3], np.float32))
    named = {f"RED_{driver.upper()}_LIBRARY": str(library)}

    def launch(*flags: str, **setting: str) -> subprocess.CompletedProcess[str]:
        options = f"--grid 5,6,7 --num-warps 2 --target {target} --out out -- x.npy 2 -1.5".split()
        environment = {**os.environ, **named, **setting}
        command = [str(red_run), str(HERE.parent / "red_run" / "scale.ttir"), *flags, *options]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)

    for variable, message in [("FAKE_NO_CARD", "--simulate"), ("FAKE_FAULT", "Synchronize failed: the stand-in")]:
        failed = launch(**{variable: "1"})
        assert failed.returncode == 1 and message in failed.stderr and not (folder / "out").exists(), failed
    done = launch()
    assert (done.returncode, done.stdout) == (0, f"grid 5 6 7 block {threads} 1 1 shared 0 scratch 0 0\n"), done
    assert np.load(folder / "out" / "x.npy").tolist() == [-1.5, -3, 3]
    assert launch("--cooperative").stdout == f"cooperative {done.stdout}"
    if driver == "hip":
        # ROCM_PATH comes before the loader's own places, where there is a library with none of HIP's functions.
        (folder / "lib").mkdir()
        os.link(library, folder / "lib" / "libamdhip64.so.7")
        subprocess.run(["cc", "-shared", "-x", "c", os.devnull, "-o", folder / "libamdhip64.so"], check=True)
        del named["RED_HIP_LIBRARY"]
        assert "hipInit" in launch(LD_LIBRARY_PATH=str(folder), ROCM_PATH=str(folder / "absent")).stderr
        assert launch(LD_LIBRARY_PATH=str(folder), ROCM_PATH=str(folder)).stdout == done.stdout


def check_scratch(red_run: Path, folder: Path) -> None:
    """Triton's own code may ask for global scratch memory, which the first of its two last pointers leads to."""
    kinds = [".u64 .ptr", ".u32", ".f32", ".u64 .ptr", ".u64 .ptr"]
    (folder / "k.ptx").write_text(f".entry scale({', '.join(f'.param {kind} p' for kind in kinds)}) {{}}")
    target = {"backend": "cuda", "arch": 90, "warp_size": 32}
    info = {"name": "scale", "target": target, "num_warps": 1, "shared": 0, "global_scratch_size": 128}
    (folder / "k.json").write_text(json.dumps(info))
    command = [str(red_run), "k.ptx", "--grid", "2", "--out", "out", "--", "x.npy", "2", "2.0"]
    environment = {**os.environ, "RED_CUDA_LIBRARY": str(folder / "cuda.so")}
    *_, scratch, profile = subprocess.check_output(command, cwd=folder, env=environment, text=True).split()
    assert scratch != "0" == profile and np.load(folder / "out" / "x.npy").tolist() == [2, 4, 3]


def check_identity(red_run: Path, folder: Path, driver: str) -> None:
    """`--check` names the card before it launches anything, so only its first lines are read."""
    libraries = {"RED_HIP_LIBRARY": "absent", f"RED_{driver.upper()}_LIBRARY": str(folder / f"{driver}.so")}
    with subprocess.Popen([red_run, "--check"], env={**os.environ, **libraries}, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        _, card, target = (process.stdout.readline().decode().strip() for _ in range(3))
        process.kill()
    chip, rest = {"hip": ("gfx90a", ":sramecc+:xnack-), HIP 60400000"), "cuda": ("sm_86", "), CUDA 12080")}[driver]
    assert (card, target) == (f"card: Stand-in ({chip}{rest}", f"target: {chip}"), (card, target)


def main() -> None:
    triton = importlib.util.find_spec("triton")
    if len(sys.argv) != 2 or triton is None or triton.origin is None:
        sys.exit(__doc__)
    for driver, vendor, target, threads in DRIVERS:
        headers = Path(triton.origin).parent / "backends" / vendor / "include"
        with tempfile.TemporaryDirectory() as folder:
            check(Path(sys.argv[1]).resolve(), Path(folder), driver, headers, target, threads)
            check_identity(Path(sys.argv[1]).resolve(), Path(folder), driver)
            if driver == "cuda":
                check_scratch(Path(sys.argv[1]).resolve(), Path(folder))
        print(f"{driver}: passed")


if __name__ == "__main__":
    main()
