"""Turns a launch's Python arguments into the slots that the native library reads."""

from __future__ import annotations

import contextlib
import json
import struct
import sys
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

from triton.runtime.cache import get_cache_manager

from . import native, record, simulation, threads
from .stages import cpu_extension

Hook = Callable[[Any], None] | None
Path = tuple[int, ...]
ALL_BITS = 2**64 - 1


def _leaves(path: Path, kind: object, constants: Container[Path]) -> Iterator[tuple[Path, bool]]:
    """Where in the arguments each run-time value is, and whether it is a tensor descriptor."""
    if kind == "constexpr" or path in constants:
        return
    if isinstance(kind, tuple):
        for place, member in enumerate(kind):
            yield from _leaves((*path, place), member, constants)
    else:
        yield path, str(kind).startswith("tensordesc")


def _descriptor_values(descriptor: Any) -> list[Any]:
    """As Triton's pass that turns descriptors into pointers lays them out."""
    flags = [descriptor.padding == "nan"]
    if hasattr(descriptor, "round_f32_to_tf32"):
        flags.append(descriptor.round_f32_to_tf32)
    geometry = [*descriptor.shape, *descriptor.strides]
    return [descriptor.base, *geometry, *flags, *geometry]


def _pointer(value: Any) -> tuple[int, int, int]:
    """An address, and the start and size of the allocation that it lies in. A start of 0 stands for an unknown one."""
    tensor: Any = value
    if not hasattr(value, "untyped_storage"):
        if value is None or isinstance(value, int):
            return value or 0, 0, 0
        # `triton.reinterpret` wraps a tensor.
        tensor = getattr(value, "base", None)
        if not hasattr(tensor, "untyped_storage"):
            return value.data_ptr(), 0, 0
    if not (getattr(tensor, "is_cpu", False) or tensor.device.type == "cpu"):
        raise ValueError(f"a tensor is on {tensor.device}, but this launch runs on the CPU and takes CPU tensors")
    storage = tensor.untyped_storage()
    # An empty tensor has no address.
    start = storage.data_ptr() or 256
    return value.data_ptr() or start, start, storage.nbytes()


def _integer(value: int) -> tuple[int, int, int]:
    return int(value) & ALL_BITS, 0, 0


def _float(value: float) -> tuple[float, int, int]:
    return value, 0, 0


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        names = source.fn.arg_names if hasattr(source, "fn") else list(source.signature)
        constants = getattr(source, "constants", {})
        kinds = [source.signature.get(name, "constexpr") for name in names]
        self._leaves = [leaf for place, kind in enumerate(kinds) for leaf in _leaves((place,), kind, constants)]
        is_flat = all(len(path) == 1 and not is_descriptor for path, is_descriptor in self._leaves)
        self._places = [path[0] for path, _ in self._leaves] if is_flat else None
        types = json.loads(metadata.red_launch_info)["signature"]
        self._converters: list[Callable[[Any], tuple[float, int, int]]] = [
            _pointer if name[0] == "*" else _float if name[0] in "fb" else _integer for name in types
        ]
        self._pack = struct.Struct(
            "QQQ" + "".join("dQQ" if each is _float else "QQQ" for each in self._converters)
        ).pack
        self._prints = metadata.red_prints
        self._is_simulated = metadata.arch != "cpu"
        self._makes_pointers = metadata.red_makes_pointers
        self._request = {"launch_info": metadata.red_launch_info, "cooperative": bool(metadata.launch_cooperative_grid)}
        self._cached_as = metadata.hash, f"{source.name[:150]}.{cpu_extension()}"
        record.note(record.entry_for(metadata))
        self._program: native.Program | None = None

    def _flatten(self, arguments: Sequence[Any]) -> Iterator[Any]:
        for path, is_descriptor in self._leaves:
            value: Any = arguments
            for place in path:
                value = value[place]
            yield from _descriptor_values(value) if is_descriptor else [value]

    def _simulate(self, program: native.Program, grid_and_slots: list[float]) -> None:
        slots = zip(self._converters, grid_and_slots[3::3], grid_and_slots[4::3], strict=True)
        has_bare_address = any(convert is _pointer and address and not start for convert, address, start in slots)
        # They are held until the launch is over.
        storages = simulation.live_storages() if self._makes_pointers or has_bare_address else None
        spans = None if storages is None else [(each.data_ptr(), each.data_ptr() + each.nbytes()) for each in storages]
        program.launch(self._pack(*grid_and_slots), json.dumps({"seed": simulation.seed(), "tensors": spans}).encode())

    def _store(self, code: bytes) -> None:
        """Tensors that overlap need a second version of the code, which the next process then finds ready."""
        key, file = self._cached_as
        # The cache may be read-only.
        with contextlib.suppress(OSError):
            get_cache_manager(key).put(code, file)

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        _stream: object,
        code: bytes,
        _packed_metadata: object,
        launch_metadata: object,
        enter_hook: Hook,
        exit_hook: Hook,
        *arguments: Any,
    ) -> None:
        if x < 0 or y < 0 or z < 0:
            raise ValueError(f"the grid {(x, y, z)} has a negative size")
        if self._program is None:
            threads.borrow_pytorchs()
            self._program = native.Program(code, self._request)
        values = self._flatten(arguments) if self._places is None else map(arguments.__getitem__, self._places)
        slots: list[float] = [x, y, z]
        for convert, value in zip(self._converters, values, strict=True):
            slots += convert(value)
        if self._prints:
            sys.stdout.flush()
        if enter_hook is not None:
            enter_hook(launch_metadata)
        if self._is_simulated:
            self._simulate(self._program, slots)
        elif grown := self._program.launch(self._pack(*slots)):
            self._store(grown)
        if exit_hook is not None:
            exit_hook(launch_metadata)
