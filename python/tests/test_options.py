"""Each of Triton's options is honoured, is refused, or cannot change a result, as the manual says."""

import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.amd.compiler import HIPOptions
from triton.backends.nvidia.compiler import CUDAOptions
from triton_red import CompileError, LaunchError

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "triton-backend.md"
VENDORS_OPTIONS = {field.name for options in (HIPOptions, CUDAOptions) for field in dataclasses.fields(options)}
# Only a fused multiply-add keeps the last bit of this square.
X, Y, KEPT = 1 + 2**-12, -1 - 2**-11, 2**-24


@triton.jit
def square_and_add(out: tl.tensor, x: tl.tensor, y: tl.tensor) -> None:
    tl.store(out, x * x + y)


def result(**options: Any) -> float:
    out = torch.ones(1)
    triton.jit(square_and_add.fn)[(1,)](out, X, Y, **options)
    return float(out.item())


def test_the_manual_has_every_option_and_knob() -> None:
    rows = [line.split("|")[1] for line in MANUAL.read_text().splitlines() if line.startswith("| `")]
    listed = set(re.findall(r"`(\w+)", " ".join(rows)))
    groups = [getattr(triton.knobs, name) for name in ("compilation", "runtime", "language", "nvidia", "amd")]
    knobs = {knob.key for group in groups for knob in group.knob_descriptors.values()}
    assert len(knobs) > 20 and not (VENDORS_OPTIONS | knobs) - listed


def test_every_option_is_accepted_at_its_default(target: str) -> None:
    assert result(**dict.fromkeys(VENDORS_OPTIONS - {"debug"})) == result()


def test_fusion_is_turned_off_by_the_option_or_the_knob(target: str, monkeypatch: pytest.MonkeyPatch) -> None:
    fused = 0 if target == "cpu" else KEPT
    assert [result(), result(enable_fp_fusion=False), result(enable_fp_fusion=True)] == [fused, 0, fused]
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "0")
    assert [result(), result(enable_fp_fusion=True)] == [0, fused]
    if hasattr(triton.knobs.language, "force_disable_fp_fusion"):
        monkeypatch.setenv("TRITON_FORCE_DISABLE_FP_FUSION", "1")
        assert result(enable_fp_fusion=True) == 0


def test_a_cooperative_grid_is_all_in_flight_or_is_refused(target: str) -> None:
    @triton.jit
    def meet(arrived: tl.tensor) -> None:
        tl.atomic_add(arrived, 1)
        while tl.atomic_add(arrived, 0) < tl.num_programs(0):
            pass

    arrived = torch.zeros(1, dtype=torch.int32)
    meet[(9,)](arrived, launch_cooperative_grid=True)
    with pytest.raises(LaunchError, match="limit"):
        meet[(100_000,)](arrived, launch_cooperative_grid=True)
    assert arrived.item() == 9


def test_what_cannot_be_honoured_is_refused(target: str, monkeypatch: pytest.MonkeyPatch) -> None:
    for name, value in [("llvm_fn_attrs", "denormal-fp-math=preserve-sign"), ("ir_override", "mine.ttgir")]:
        with pytest.raises(ValueError, match=f"cannot honour {name}"):
            result(**{name: value})
    monkeypatch.setattr(triton.knobs.compilation, "instrumentation_mode", "fpsan")
    with pytest.raises(ValueError, match="cannot honour instrumentation_mode"):
        result()


def test_overridden_ttir_is_compiled(target: str, tmp_path: Path) -> None:
    ttir = square_and_add.warmup(torch.ones(1), X, Y, grid=(1,)).asm["ttir"]
    (tmp_path / "mine.ttir").write_text(ttir.replace("arith.addf", "arith.subf"))
    assert result(ir_override=str(tmp_path / "mine.ttir")) == pytest.approx(X * X - Y)


def test_a_later_stage_cannot_be_overridden(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    settings = {"RED_TARGET": "gfx1100", "TRITON_ALWAYS_COMPILE": "1", "TRITON_KERNEL_DUMP": "1"}
    for name, value in {**settings, "TRITON_DUMP_DIR": tmp_path, "TRITON_OVERRIDE_DIR": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    result()
    monkeypatch.setenv("TRITON_KERNEL_OVERRIDE", "1")
    next(tmp_path.glob("*/*.linalg")).unlink()
    next(tmp_path.glob("*/*.amdgcn")).write_text("s_endpgm")
    with pytest.raises(ValueError, match="overridden .amdgcn"):
        result()


def test_only_the_binary_is_stored(target: str, monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_STORE_BINARY_ONLY", "1")
    assert result(enable_fp_fusion=False) == 0 and not list(tmp_path.glob("*/*.ttir"))


def test_a_function_of_another_library_is_refused(target: str) -> None:
    @tl.core.extern
    def mine(x: tl.tensor, _semantic: object = None) -> Any:
        types = {(tl.float32,): ("my_function", tl.float32)}
        return tl.core.extern_elementwise("mine", "mine.bc", [x], types, is_pure=True, _semantic=_semantic)

    @triton.jit
    def call(x: tl.tensor) -> None:
        tl.store(x, mine(tl.load(x)))

    with pytest.raises(CompileError, match="my_function"):
        call[(1,)](torch.ones(1), extern_libs={"mine": "mine.bc"})


@pytest.mark.parametrize("name", ["gfx942", "sm_90"])
def test_options_reach_the_code_and_the_launcher_of_a_card(name: str) -> None:
    # The mode changes Triton's classes, so it gets a process of its own.
    subprocess.run([sys.executable, __file__, name], check=True)


def check_on_card(name: str) -> None:
    from on_card import card_target

    def compile_with(**options: Any) -> Any:
        source = triton.compiler.ASTSource(square_and_add, {"out": "*fp32", "x": "fp32", "y": "fp32"})
        return triton.compile(source, card_target(name), options)

    def code(kernel: Any) -> str:
        return str(kernel.asm["amdgcn"] if name.startswith("gfx") else kernel.asm["sass"])

    usual = compile_with(enable_fp_fusion=True)
    assert "fma" in code(usual).lower() and not re.search("v_fma|FFMA", code(compile_with(enable_fp_fusion=False)))
    assert compile_with(launch_cooperative_grid=True).metadata.launch_cooperative_grid
    assert not usual.metadata.launch_cooperative_grid
    assert Path(__file__).name in usual.asm["llir"]
    triton.knobs.compilation.disable_line_info = True
    assert Path(__file__).name not in compile_with(enable_fp_fusion=True).asm["llir"]
    triton.knobs.compilation.enable_asan = True
    os.environ["RED_STRICT"] = "1"
    with pytest.raises(ValueError, match="TRITON_ENABLE_ASAN"):
        compile_with()


if __name__ == "__main__":
    check_on_card(sys.argv[1])
