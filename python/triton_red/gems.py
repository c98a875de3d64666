"""Makes FlagGems, which knows a fixed list of vendors, work on CPU tensors."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from . import target


def import_flag_gems() -> ModuleType:
    """Imports FlagGems with its AMD kernels, for the CPU or the simulator. Nothing else may have imported it first."""
    import torch

    if loaded := sys.modules.get("flag_gems"):
        if loaded.device != "cpu":
            raise RuntimeError(f"flag_gems is already imported, for {loaded.device}: call import_flag_gems() first")
        return loaded
    spec = importlib.util.find_spec("flag_gems")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'flag_gems'", name="flag_gems")
    # FlagGems imports a vendor's package from this folder, and takes `torch.<device_name>` for its device's module.
    sys.path.append(str(Path(spec.origin).parent / "runtime/backend"))
    vendor = importlib.import_module("_amd").vendor_info
    vendor.device_name, vendor.triton_extra_name = "cpu", vendor.device_name
    os.environ["GEMS_VENDOR"] = "amd"
    plain = torch.cpu
    torch.cpu = _device_module(torch)
    try:
        flag_gems = importlib.import_module("flag_gems")
    finally:
        torch.cpu = plain
    # Its element-wise kernels use block pointers unless told otherwise, and Triton 3.9 has none.
    importlib.import_module("flag_gems.utils.codegen_config_utils").get_codegen_config().prefer_block_pointer = False
    return flag_gems


def _device_module(torch: Any) -> Any:
    """`torch.cpu`, with what FlagGems uses of `torch.cuda`."""

    def get_device_properties(_device: object = None) -> SimpleNamespace:
        known = target.properties()
        units, name = known["multiprocessor_count"], known["arch"]
        return SimpleNamespace(name=name, multi_processor_count=units, major=0, minor=0, L2_cache_size=1 << 22)

    module = ModuleType("torch.cpu")
    vars(module).update(
        vars(torch.cpu),
        device=lambda _device: contextlib.nullcontext(),
        current_device=lambda: 0,
        get_device_name=lambda _device=None: target.current_name(),
        get_device_capability=lambda _device=None: (0, 0),
        get_device_properties=get_device_properties,
        default_generators=[_Philox(torch)],
    )
    return module


class _Philox:
    """A card's generator, whose state is a seed and an offset. It starts again when `torch.manual_seed` changes."""

    def __init__(self, torch: Any) -> None:
        self._torch, self._seed, self._state = torch, None, None

    def get_state(self) -> Any:
        if (seed := self._torch.initial_seed()) != self._seed:
            self._seed, self._state = seed, self._torch.tensor([seed % 2**63, 0]).view(self._torch.uint8)
        return self._state

    def set_state(self, state: Any) -> None:
        self._state = state
