"""The stages of a compile, as Triton runs and caches them."""

from __future__ import annotations

import functools
import hashlib
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from triton._C.libtriton import ir, passes

from . import native

Stage = Callable[[Any, dict[str, Any]], Any]


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "on", "yes")


def own_options(given: Mapping[str, Any]) -> dict[str, bool]:
    """The launch options that are ours. Triton parses its options twice, the second time with defaults filled in."""
    return {
        "red_chooses_warps": given.get("red_chooses_warps", given.get("num_warps") is None),
        "red_deterministic": given.get("red_deterministic", is_set("RED_DETERMINISTIC")),
        "red_unsafe_float_atomics": given.get("red_unsafe_float_atomics", is_set("RED_UNSAFE_FLOAT_ATOMICS")),
    }


@functools.cache
def build_id() -> str:
    """Changes whenever the package does, so that Triton's cache never gives another build's code."""
    library = native.PATH.stat()
    digest = hashlib.sha256(f"{library.st_size} {library.st_mtime_ns}".encode())
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    return f"red-{digest.hexdigest()}"


def make_ttir(module: Any, _metadata: dict[str, Any]) -> Any:
    """Triton's own clean-up. Descriptors become pointers here, so arguments are laid out as its launchers expect."""
    manager = ir.pass_manager(module.context)
    manager.enable_debug()
    passes.common.add_inliner(manager)
    passes.ttir.add_rewrite_tensor_descriptor_to_pointer(manager)
    passes.common.add_canonicalizer(manager)
    passes.ttir.add_reorder_broadcast(manager)
    passes.common.add_cse(manager)
    passes.common.add_symbol_dce(manager)
    manager.run(module, "make_ttir")
    return module


def make_stages(target: str, options: Any) -> dict[str, Stage]:
    """One native call makes everything after the TTIR, and the later stages hand its results to Triton's cache."""
    request = {
        "target": target,
        "num_warps": None if options.red_chooses_warps else options.num_warps,
        "deterministic": bool(options.red_deterministic),
        "unsafe_float_atomics": bool(options.red_unsafe_float_atomics),
    }
    later: list[bytes] = []

    def make_linalg(module: Any, metadata: dict[str, Any]) -> str | bytes:
        ttir = str(module)
        launch_info, linalg, *rest = native.compile_ttir(ttir, request)
        later[:] = rest
        metadata.update(json.loads(launch_info), target=metadata["target"])
        metadata.update(red_launch_info=launch_info.decode(), red_prints="tt.print" in ttir)
        return linalg if target == "cpu" else linalg.decode()

    stages: dict[str, Stage] = {"ttir": make_ttir, "linalg": make_linalg}
    if target != "cpu":
        stages["llir"] = lambda _source, _metadata: later[0].decode()
        stages["amdgcn" if target.startswith("gfx") else "ptx"] = lambda _source, _metadata: later[1].decode()
    if target.startswith("gfx"):
        stages["hsaco"] = lambda _source, _metadata: later[2]
    return stages
