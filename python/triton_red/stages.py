"""The stages of a compile, as Triton runs and caches them."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import triton
from triton._C.libtriton import ir, passes

from . import native

Stage = Callable[[Any, dict[str, Any]], Any]
# The launcher takes these from the options, and not from red-opt's launch info.
NOT_OURS = ("target", "launch_cooperative_grid")


@functools.cache
def build_id() -> str:
    """Changes whenever the package does, so that Triton's cache never gives another build's code."""
    library = native.PATH.stat()
    digest = hashlib.sha256(f"{library.st_size} {library.st_mtime_ns}".encode())
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    return f"red-{digest.hexdigest()}"


def cache_key() -> str:
    return f"{build_id()}-{os.environ.get('RED_DEVICE_LIBS')}"


def cpu_extension() -> str:
    """When Triton stores only binaries, it knows them by the vendors' extensions."""
    return "hsaco" if triton.knobs.compilation.store_binary_only else "o"


def make_ttir(module: Any, _metadata: dict[str, Any]) -> Any:
    """Triton's own clean-up. Descriptors become pointers here, so arguments are laid out as its launchers expect."""
    manager = ir.pass_manager(module.context)
    manager.enable_debug()
    # Triton takes a loop that only waits on such a load for dead code. red-opt inlines and prunes for itself.
    text = str(module)
    may_wait = "scf.while" in text and re.search(r"cache(M|_m)odifier = c[gv]", text)
    if not may_wait:
        passes.common.add_inliner(manager)
    passes.ttir.add_rewrite_tensor_descriptor_to_pointer(manager)
    if not may_wait:
        passes.common.add_canonicalizer(manager)
        passes.ttir.add_reorder_broadcast(manager)
        passes.common.add_cse(manager)
    passes.common.add_symbol_dce(manager)
    manager.run(module, "make_ttir")
    return module


def _device_libraries(options: Any) -> list[tuple[str, str]]:
    """Those that Triton would link: its own, unless the launch names another libdevice."""
    folder = Path(triton.__file__).with_name("backends") / "amd" / "lib"
    named = {**dict(options.extern_libs or ()), "ocml": folder / "ocml.bc", "ockl": folder / "ockl.bc"}
    return [(name, str(path)) for name, path in named.items()]


def make_stages(target: str, options: Any, line_tables: bool) -> dict[str, Stage]:
    """One native call makes everything after the TTIR, and the later stages hand its results to Triton's cache."""
    request = {
        "target": target,
        "num_warps": None if options.red_chooses_warps else options.num_warps,
        "num_stages": None if options.red_chooses_stages else max(options.num_stages, 1),
        "deterministic": bool(options.red_deterministic),
        "unsafe_float_atomics": bool(options.red_unsafe_float_atomics),
        "parts": options.red_parts,
        "fp_fusion": bool(options.enable_fp_fusion),
        "line_tables": line_tables,
        "device_libraries": _device_libraries(options),
    }
    if target == "cpu":
        # An autotuner tries many of these, which all give one code here.
        request.update(num_warps=None, num_stages=None)
    later = {"cpu": ["llir", cpu_extension()], "gfx": ["llir", "amdgcn", "hsaco"], "sm_": ["llir", "ptx"]}[target[:3]]
    made: dict[str, str | bytes] = {}

    def make_linalg(module: Any, metadata: dict[str, Any]) -> str | bytes:
        ttir = str(module)
        launch_info, *parts = native.compile_ttir(ttir, request)
        for name, part in zip(["linalg", *later], parts, strict=False):
            made[name] = part if name in ("hsaco", "o") else part.decode()
        metadata.update({key: value for key, value in json.loads(launch_info).items() if key not in NOT_OURS})
        metadata.update(red_launch_info=launch_info.decode(), red_prints="tt.print" in ttir)
        metadata.update(red_makes_pointers=bool(re.search("tt.int_to_ptr|tt.ptr_to_int|ptr<!tt.ptr", ttir)))
        return made["linalg"]

    def hand_on(name: str, previous: str, source: object, _metadata: dict[str, Any]) -> str | bytes:
        if source != made[previous]:
            raise ValueError(f"red-opt cannot go on from an overridden .{previous} file; override the .ttir")
        return made[name]

    stages: dict[str, Stage] = {"ttir": make_ttir, "linalg": make_linalg}
    for previous, name in zip(["linalg", *later], later, strict=False):
        stages[name] = functools.partial(hand_on, name, previous)
    honoured = (".ttir", *{"gfx": [".hsaco"], "sm_": [".ptx", ".cubin"]}.get(target[:3], []))
    if (override := getattr(options, "ir_override", None)) and not override.endswith(honoured):
        raise ValueError(f"red-opt cannot honour ir_override={override!r}: for {target} it takes {', '.join(honoured)}")
    return stages
