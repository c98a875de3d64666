"""The commands that the wheel installs. They stand outside `triton_red`, since importing that imports Triton."""

import os
import sys


def _become(tool: str) -> None:
    os.execv(os.path.join(os.path.dirname(__file__), "triton_red", "bin", tool), [tool, *sys.argv[1:]])


def red_opt() -> None:
    _become("red-opt")


def red_run() -> None:
    _become("red-run")
