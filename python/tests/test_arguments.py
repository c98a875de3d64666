"""Whatever Triton lets a launch pass reaches the kernel."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_red import LaunchError


@triton.jit
def put(out: tl.tensor, value: tl.tensor) -> None:
    tl.store(out, value)


@triton.jit
def copy(source: tl.tensor, out: tl.tensor, step: tl.tensor, BLOCK: tl.constexpr) -> None:
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + lanes, tl.load(source + lanes * step))


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1, torch.int32), (-7, torch.int32), (-(2**40), torch.int64), (2**63 + 5, torch.uint64), (True, torch.bool)]
    + [(-0.375, torch.float32), (float("inf"), torch.float32)],
)
def test_scalars(target: str, value: float, dtype: torch.dtype) -> None:
    out = torch.zeros(1, dtype=dtype)
    put[(1,)](out, value)
    assert out.item() == value


def test_annotated_floats(target: str) -> None:
    @triton.jit
    def add(out: tl.tensor, half: tl.float16, brain: tl.bfloat16, double: tl.float64) -> None:
        tl.store(out, half.to(tl.float64) + brain.to(tl.float64) + double)

    out = torch.zeros(1, dtype=torch.float64)
    add[(1,)](out, 1.5, -4.0, 0.1)
    assert out.item() == 1.5 - 4.0 + 0.1


def test_views_of_one_storage_and_a_negative_step(target: str) -> None:
    storage = torch.arange(40.0)
    copy[(1,)](storage[15:], storage[21:], -1, 16)
    assert storage.tolist() == [*range(21), *range(15, -1, -1), 37, 38, 39]


def test_tuples_none_and_reinterpreted_tensors(target: str) -> None:
    @triton.jit
    def scale(pair: tl.tuple, absent: tl.tensor, out: tl.tensor) -> None:
        tl.static_assert(absent is None)
        tl.store(out, tl.load(pair[0]) * pair[1][0] * pair[1][1])

    out = torch.zeros(1, dtype=torch.int64)
    scale[(1,)]((triton.reinterpret(torch.tensor([-1], dtype=torch.int8), tl.uint8), (1, 3)), None, out)
    assert out.item() == 255 * 3


def test_a_tensor_descriptor(target: str) -> None:
    @triton.jit
    def corner(descriptor: tl.tensor, out: tl.tensor) -> None:
        tl.store(out + tl.arange(0, 4)[:, None] * 8 + tl.arange(0, 8), descriptor.load([4, 8]))

    x, out = torch.randn(6, 12), torch.ones(4, 8)
    corner[(1,)](TensorDescriptor.from_tensor(x, [4, 8]), out)
    assert torch.equal(out, torch.nn.functional.pad(x[4:, 8:], (0, 4, 0, 2)))


def test_an_empty_grid_runs_nothing(target: str) -> None:
    out = torch.zeros(1)
    put[(0,)](out, 2.0)
    assert out.item() == 0


@pytest.mark.parametrize("size", [0, 15])
def test_an_access_past_a_tensor_is_an_exception(target: str, size: int) -> None:
    with pytest.raises(LaunchError, match="argument 0"):
        copy[(1,)](torch.zeros(size), torch.zeros(16), 1, 16)


def test_a_tensor_on_another_device_is_refused() -> None:
    with pytest.raises(ValueError, match="takes CPU tensors"):
        put[(1,)](torch.zeros(1, device="meta"), 2.0)


def copies_right(seed: int) -> bool:
    x, out = torch.full((1 << 14,), float(seed)), torch.zeros(1 << 14)
    copy[(16,)](x, out, 1, 1024)
    return out.tolist() == x.tolist()


def test_threads_launch_at_once(target: str) -> None:
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(copies_right, range(1, 17)))


def test_a_forked_child_launches() -> None:
    assert copies_right(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(copies_right, [2]).get(60)
