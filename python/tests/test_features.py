"""Triton's own features work with this back end."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton_red import CompileError, LaunchError


@triton.jit
def accumulate(x: tl.tensor, total: tl.tensor, BLOCK: tl.constexpr) -> None:
    tl.atomic_add(total, tl.sum(tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))))


def test_autotuning(target: str) -> None:
    configs = [triton.Config({"BLOCK": block}, num_warps=warps) for block, warps in [(32, 1), (128, 2)]]
    tuned = triton.autotune(configs, key=[], reset_to_zero=["total"])(accumulate)
    total = torch.zeros(1)
    tuned[lambda meta: (256 // meta["BLOCK"],)](torch.ones(256), total)
    assert total.item() == 256
    assert all(0 < times[0] < float("inf") for times in tuned.configs_timings.values())


def test_a_fresh_kernel_finds_its_code_in_the_cache(target: str, monkeypatch: pytest.MonkeyPatch) -> None:
    hits: list[bool] = []
    monkeypatch.setattr(triton.knobs.compilation, "listener", lambda cache_hit, **_: hits.append(cache_hit))
    total = torch.zeros(1)
    for _ in range(2):
        triton.jit(accumulate.fn)[(1,)](torch.ones(8), total, 8)
    assert (hits, total.item()) == ([False, True], 16)


def test_device_assert(target: str) -> None:
    @triton.jit(debug=True)
    def check(x: tl.tensor) -> None:
        tl.device_assert(tl.load(x + tl.arange(0, 4)) > 0, "100% must be positive")

    check[(1,)](torch.ones(4))
    with pytest.raises(LaunchError, match="100% must be positive"):
        check[(1,)](torch.tensor([1.0, 1.0, -1.0, 1.0]))


def test_device_print(target: str, capfd: pytest.CaptureFixture[str]) -> None:
    @triton.jit
    def show(x: tl.tensor) -> None:
        tl.device_print("x", tl.load(x + tl.arange(0, 16)))

    show[(1,)](-torch.arange(16, dtype=torch.int32))
    assert sorted(capfd.readouterr().out.splitlines()) == [f"pid (0, 0, 0) idx ({i:2}) x: {-i}" for i in range(16)]


def test_libdevice(target: str) -> None:
    @triton.jit
    def squash(x: tl.tensor) -> None:
        tl.store(x + tl.arange(0, 8), libdevice.tanh(tl.load(x + tl.arange(0, 8))))

    x = torch.randn(8)
    expected = x.tanh()
    squash[(1,)](x)
    torch.testing.assert_close(x, expected)


def test_a_compile_error_points_at_the_python_line(target: str) -> None:
    @triton.jit
    def assembly(x: tl.tensor) -> None:
        y = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [tl.load(x)], tl.int32, True, 1)
        tl.store(x, y)

    with pytest.raises(CompileError) as caught:
        assembly[(1,)](torch.zeros(1, dtype=torch.int32))
    assert (caught.value.filename, caught.value.lineno) == (__file__, inspect.getsourcelines(assembly.fn)[1] + 2)
    assert "y = tl.inline_asm_elementwise" in str(caught.value)


def test_deterministic_bits_are_the_same_on_each_target(monkeypatch: pytest.MonkeyPatch) -> None:
    x, totals = torch.randn(4096), torch.zeros(3, 1)
    for total, (target, warps) in zip(totals, [("cpu", 4), ("gfx1100", 1), ("gfx942", 8)], strict=True):
        monkeypatch.setenv("RED_TARGET", target)
        accumulate[(1,)](x, total, 4096, num_warps=warps, red_deterministic=True)
    assert totals[0] == totals[1] == totals[2] != 0


@pytest.mark.parametrize(("name", "expected"), [("gfx9999", "unknown target"), ("sm_90", "must be cpu or an AMD")])
def test_a_bad_target_is_explained(monkeypatch: pytest.MonkeyPatch, name: str, expected: str) -> None:
    monkeypatch.setenv("RED_TARGET", name)
    with pytest.raises((CompileError, ValueError), match=expected):
        accumulate[(1,)](torch.ones(8), torch.zeros(1), 8)


@pytest.mark.parametrize("setting", [{}, {"RED_TARGET": "gfx1100"}])
def test_the_example_in_the_manual(tmp_path: Path, setting: dict[str, str]) -> None:
    page = (Path(__file__).resolve().parents[2] / "docs" / "triton-backend.md").read_text()
    (tmp_path / "example.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    environment = {name: value for name, value in os.environ.items() if name != "RED_TARGET"} | setting
    printed = subprocess.check_output([sys.executable, "example.py"], cwd=tmp_path, env=environment, text=True)
    assert printed == "tensor([1000., 1000., 1000.])\n"
