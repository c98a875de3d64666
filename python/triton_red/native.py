"""The calls into the Rust library, whose other side is python/native."""

from __future__ import annotations

import ctypes
import functools
import json
from collections.abc import Mapping
from ctypes import POINTER, c_char_p, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from .errors import CompileError, LaunchError, LimitError, LocatedError

PATH = Path(__file__).with_name("lib") / "libred.so"


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(PATH))
    except OSError as error:
        advice = "On Debian: sudo apt-get install libmlir-22"
        raise ImportError(f"this build of triton-red needs LLVM and MLIR 22 ({error}). {advice}") from None
    prototypes: list[tuple[Any, ...]] = [
        (loaded.red_describe, c_void_p, c_char_p),
        (loaded.red_compile, c_void_p, c_char_p, c_char_p, c_size_t),
        (loaded.red_load, c_void_p, c_char_p, c_char_p, c_size_t, POINTER(c_void_p)),
        (loaded.red_launch, c_void_p, c_void_p, c_char_p, c_char_p),
        (loaded.red_borrow_team, None, c_void_p, c_void_p),
        (loaded.red_unload, None, c_void_p),
        (loaded.red_reply_part, c_void_p, c_void_p, c_size_t, POINTER(c_size_t)),
        (loaded.red_reply_free, None, c_void_p),
    ]
    for function, result, *parameters in prototypes:
        function.restype, function.argtypes = result, parameters
    return loaded


def _take(reply: int, failure: type[LocatedError]) -> list[bytes]:
    """Frees a reply, and gives its parts or raises its error."""
    parts: list[bytes] = []
    size = c_size_t()
    while (address := library().red_reply_part(reply, len(parts), size)) is not None:
        parts.append(ctypes.string_at(address, size.value))
    library().red_reply_free(reply)
    if parts[0]:
        error = json.loads(parts[0])
        raise (LimitError if error.pop("is_limit") and failure is CompileError else failure)(**error)
    return parts[1:]


@functools.cache
def _describe(target: str) -> list[bytes]:
    """Raises if red-opt does not know the target."""
    return _take(library().red_describe(target.encode()), CompileError)


def properties(target: str) -> dict[str, int]:
    return dict(json.loads(_describe(target)[0]))


def warp_size(target: str) -> int:
    return properties(target)["warpSize"]


def fingerprint(target: str) -> str:
    """Our version, and for the CPU this machine's processor with its features."""
    return _describe(target)[1].decode()


def compile_ttir(ttir: str, request: Mapping[str, object]) -> list[bytes]:
    """The launch info, the linalg, the LLVM IR, for a GPU the assembly, and last the code."""
    return (_compile_for_cpu if request["target"] == "cpu" else _compile)(ttir.encode(), json.dumps(request).encode())


def _compile(source: bytes, request: bytes) -> list[bytes]:
    return _take(library().red_compile(request, source, len(source)), CompileError)


# An autotuner's choices often differ only in warps and stages, which the CPU has none of.
_compile_for_cpu = functools.lru_cache(maxsize=8)(_compile)


class Program:
    """An object file for this CPU, or a code object in the simulator."""

    def __init__(self, code: bytes, request: Mapping[str, object]) -> None:
        self._library, self._handle = library(), c_void_p()
        _take(self._library.red_load(json.dumps(request).encode(), code, len(code), self._handle), CompileError)

    def __del__(self) -> None:
        self._library.red_unload(self._handle)

    def launch(self, grid_and_slots: bytes, simulation: bytes | None = None) -> bytes | None:
        """Returns when the kernel has finished, and lets other threads run. Gives the code if it had to add to that."""
        reply = self._library.red_launch(self._handle, grid_and_slots, simulation)
        return _take(reply, LaunchError)[0] if reply else None
