"""Keeps PyTorch's Inductor from running code on a card that it would otherwise get past red-opt."""

from __future__ import annotations

import os
import sys
from typing import Any

from . import record

TAG = "TORCH_COMPILE_CACHE_KEY_TAG"


def forget_tritons_code(key: str) -> None:
    """Workers that are already running lack the mode, and the key of Inductor's cache does not name the compiler."""
    # A child process inherits the tag.
    if key not in (tag := os.environ.get(TAG, "")):
        os.environ[TAG] = tag + key
    if (config := sys.modules.get("torch.compiler.config")) and key not in getattr(config, "cache_key_tag", key):
        setattr(config, "cache_key_tag", config.cache_key_tag + key)  # noqa: B010 (mypy knows it only as a module)
    if hashed := getattr(sys.modules.get("torch.utils._triton"), "triton_hash_with_backend", None):
        hashed.cache_clear()
    if shut_down := getattr(sys.modules.get("torch._inductor.async_compile"), "shutdown_compile_workers", None):
        shut_down()


def watch_static_launcher() -> None:
    """PyTorch has a launcher of its own, which knows of no other versions of a kernel, and gives no warning."""
    result = getattr(sys.modules.get("torch._inductor.runtime.triton_heuristics"), "StaticTritonCompileResult", None)
    if result is None or getattr(their_test := result.can_statically_launch, "is_watched", False):
        return

    def test(kernel: Any, *others: Any, **named: Any) -> Any:
        entry = record.entry_for(kernel.metadata)
        if entry.reason or getattr(kernel.metadata, "versions", None):
            return None
        if (static := their_test(kernel, *others, **named)) is not None:
            static.red_tag = record.Tag(entry)
        return static

    vars(test).update(is_watched=True)
    result.can_statically_launch = staticmethod(test)
