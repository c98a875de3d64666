"""The tests run on the installed wheel. Each that takes `target` runs on the CPU and on a simulated chip."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench" / "kernels"))


@pytest.fixture(scope="session", autouse=True)
def empty_cache(tmp_path_factory: pytest.TempPathFactory) -> None:
    os.environ["TRITON_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["RED_TARGET"] = "cpu"


@pytest.fixture(params=["cpu", "gfx1100"])
def target(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[str]:
    monkeypatch.setenv("RED_TARGET", request.param)
    torch.manual_seed(0)
    yield request.param


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: it runs a library that needs PyTorch's own Triton")
