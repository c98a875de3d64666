"""Kernels and libraries that were written for a card."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
import triton_red
from triton.language import target_info
from triton.language.extra import libdevice


def test_the_target_is_red_and_also_what_libraries_know(target):
    own = triton.runtime.driver.active.get_current_target()
    also, other = ("cpu", "hip") if target == "cpu" else ("hip", "cpu")
    for backend in (own.backend, pickle.loads(pickle.dumps(own)).backend):
        assert [backend == name for name in ("red", also, other, "cuda")] == [True, True, False, False]
        assert [backend != name for name in ("red", also, other)] == [False, False, True]
        assert {"red": 1}[backend] and json.dumps(backend) == '"red"' and getattr(torch, backend) is torch.cpu
    assert own.arch == target


@triton.jit
def by_vendor(x):
    if target_info.is_hip():
        tl.store(x, libdevice.fast_tanhf(tl.load(x)))
    else:
        tl.store(x, -libdevice.tanh(tl.load(x)))


def test_a_kernel_takes_its_amd_branch_on_an_amd_chip(target):
    x = torch.tensor([0.5])
    attributes = "amdgpu-sched-strategy=iterative-ilp"
    kernel = by_vendor[(1,)](x, wgp_cu_mode="cu", llvm_fn_attrs=attributes, ptx_options="-O2")
    torch.testing.assert_close(x, torch.tensor([0.5]).tanh() * (-1 if target == "cpu" else 1))
    assert "define" in kernel.asm["llir"]
    assert ("by_vendor", "red-opt", None) in triton_red.compiled_kernels()


@triton.jit
def through_fp8e4b15(x, narrow, wide):
    lanes = tl.arange(0, 8)
    small = tl.load(x + lanes).to(tl.float8e4b15)
    tl.store(narrow + lanes, small.to(tl.uint8, bitcast=True))
    tl.store(wide + lanes, small.to(tl.float32))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_fp8e4b15_rounds_ties_away_and_saturates(target, dtype):
    x = torch.tensor([0.0, 1.0, -0.5, 1.0625, 1.05, 100.0, -float("inf"), 2.0**-17], dtype=dtype)
    narrow, wide = torch.zeros(8, dtype=torch.uint8), torch.zeros(8)
    through_fp8e4b15[(1,)](x, narrow, wide)
    assert narrow.tolist() == [0, 0x78, 0xF0, 0x79, 0x78, 0x7E, 0xFE, 1]
    assert wide.tolist() == [0.0, 1.0, -0.5, 1.125, 1.0, 1.75, -1.75, 2.0**-17]


@triton.jit
def flip_bytes(x):
    lanes = tl.arange(0, 1024)
    flipped = tl.inline_asm_elementwise("v_not_b32 $0, $1", "=v,v", [tl.load(x + lanes)], tl.int8, True, 4)
    tl.store(x + lanes, flipped)


def test_inline_assembly_runs_in_the_simulator(monkeypatch):
    monkeypatch.setenv("RED_TARGET", "gfx942")
    x = torch.arange(1024).to(torch.int8)
    want = ~x
    flip_bytes[(1,)](x)
    assert torch.equal(x, want)


def run_script(name, *arguments, **environment):
    command = [sys.executable, Path(__file__).with_name(name), *arguments]
    return subprocess.run(command, env={**os.environ, **environment}, stdout=subprocess.PIPE, text=True, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("chip", ["cpu", "gfx942"])
@pytest.mark.parametrize("library", ["liger", "fla", "gems"])
def test_five_operators_of_a_library_match_pytorch(library, chip):
    assert run_script("libraries.py", library, RED_TARGET=chip).stdout.count(": right") == 5


@pytest.mark.slow
def test_inductor_compiles_for_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))

    def block(x, weight):
        return torch.nn.functional.silu(torch.nn.functional.rms_norm(x, (96,), weight)).softmax(0)

    results, before = [], len(triton_red.compiled_kernels())
    for function in (block, torch.compile(block, options={"cpu_backend": "triton", "compile_threads": 1})):
        torch.manual_seed(0)
        inputs = [torch.randn(40, 96, requires_grad=True), torch.randn(96, requires_grad=True)]
        out = function(*inputs)
        results.append([out, *torch.autograd.grad(out, inputs, torch.randn(40, 96))])
    torch.testing.assert_close(*results)
    assert len(triton_red.compiled_kernels()) > before


@triton.jit
def number(out):
    tl.store(out + tl.program_id(0), tl.program_id(0))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_of_a_fork_launches_without_pytorchs_threads():
    out = torch.zeros(4, dtype=torch.int32)
    number[(4,)](out)
    if (child := os.fork()) == 0:
        out.numpy()[:] = 0
        number[(4,)](out)
        os._exit(out.tolist() != [0, 1, 2, 3])
    assert os.waitpid(child, 0)[1] == 0


def test_a_numpy_array_is_lent_within_its_bounds(target):
    out = np.zeros(6, "i")
    number[(4,)](triton_red.from_numpy(out[1:5]))
    assert out.tolist() == [0, 0, 1, 2, 3, 0]
    with pytest.raises(triton_red.LaunchError):
        number[(5,)](triton_red.from_numpy(out[1:5]))
