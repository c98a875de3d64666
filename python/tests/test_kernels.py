"""Unchanged kernels agree with PyTorch."""

import founding
import kernels
import pytest
import torch
from workloads import workloads


@pytest.mark.parametrize("launch", founding.launches(), ids=lambda launch: launch.kernel.__name__)
def test_founding_kernel(target: str, launch: founding.Launch) -> None:
    out = torch.zeros_like(launch.expected)
    run = launch.kernel[(launch.programs,)]
    compiled = run(*launch.inputs, out, *launch.scalars, launch.block, num_warps=launch.num_warps)
    assert torch.equal(out, launch.expected)
    assert (compiled.metadata.target.arch, compiled.metadata.num_warps) == (target, launch.num_warps)


@pytest.mark.parametrize("name", kernels.BEST)
def test_benchmark_kernel(target: str, name: str) -> None:
    workload = workloads(19, 400)[name]
    out = workload.output()
    workload.launch(name, out)
    workload.check(out)
