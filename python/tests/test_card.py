"""As much of the mode for cards as can be checked without one."""

import subprocess
import sys
from pathlib import Path

import founding
import on_card
import pytest
import torch
from triton_red.launcher import Launcher


@pytest.mark.parametrize(("name", "backend"), [("gfx942", "hip"), ("gfx1100", "hip"), ("sm_90", "cuda")])
def test_tritons_own_compiled_kernel_takes_our_code(tmp_path: Path, name: str, backend: str) -> None:
    # The mode changes Triton's classes, so it gets a process of its own.
    subprocess.run([sys.executable, on_card.__file__, "compile", name, tmp_path], check=True)
    for launch in founding.launches():
        kernel = on_card.load(launch, tmp_path)
        assert "linalg" in kernel.asm and "ttgir" not in kernel.asm
        assert kernel.kernel.startswith(b"\x7fELF")
        assert (kernel.metadata.target.backend, kernel.packed_metadata[:3]) == (backend, (launch.num_warps, 1, 0))
        # Triton's launchers read these.
        assert (kernel.metadata.global_scratch_size, kernel.metadata.profile_scratch_size) == (0, 0)
        if backend == "hip":
            out = torch.zeros_like(launch.expected)
            arguments = [*launch.inputs, out, *launch.scalars, launch.block]
            simulate = Launcher(kernel.src, kernel.metadata)
            simulate(launch.programs, 1, 1, None, kernel.kernel, (), None, None, None, *arguments)
            assert torch.equal(out, launch.expected)


@pytest.mark.parametrize("name", ["gfx942", "sm_90"])
def test_what_red_opt_refuses_goes_to_tritons_compiler(name: str) -> None:
    subprocess.run([sys.executable, Path(__file__).with_name("refusals.py"), name], check=True)
