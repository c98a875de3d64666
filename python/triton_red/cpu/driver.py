"""The driver that Inductor makes active. Triton refuses two that offer themselves, so this one waits to be named."""

from __future__ import annotations

import os

from .. import driver


class CpuDriver(driver.RedDriver):
    @classmethod
    def is_active(cls) -> bool:
        return os.environ.get("TRITON_DEFAULT_BACKEND") == "cpu"
