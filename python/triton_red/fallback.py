"""Hands a kernel that red-opt refuses for a card to Triton's compiler."""

from __future__ import annotations

import functools
from typing import Any

from .errors import CompileError
from .stages import Stage


def with_fallback(ours: dict[str, Stage], theirs: dict[str, Stage]) -> dict[str, Stage]:
    """Triton fixes the list of stages before any has run. So on a refusal, each of ours runs theirs up to its name."""
    waiting = list(theirs.items())
    module: list[Any] = []

    def make_linalg(ttir: Any, metadata: dict[str, Any]) -> Any:
        try:
            return ours["linalg"](ttir, metadata)
        except CompileError as error:
            metadata["red_refusal"] = str(error).splitlines()[0]
        module.append(ttir)
        return "// Triton's own compiler built this kernel.\n"

    def go_on(name: str, previous: Any, metadata: dict[str, Any]) -> Any:
        if "red_refusal" not in metadata:
            return ours[name](previous, metadata)
        made, reached = module.pop() if module else previous, None
        while reached != name:
            reached, stage = waiting.pop(0)
            made = stage(made, metadata)
        return made

    later = {name: functools.partial(go_on, name) for name in list(ours)[2:]}
    return {**ours, "linalg": make_linalg, **later}


def refused(theirs: dict[str, Stage], reason: str) -> dict[str, Stage]:
    """Their stages, for a kernel that red-opt need not look at."""
    name, first = next(iter(theirs.items()))

    def start(source: Any, metadata: dict[str, Any]) -> Any:
        metadata["red_refusal"] = reason
        return first(source, metadata)

    return {**theirs, name: start}
