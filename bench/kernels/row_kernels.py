"""More kernels over rows, for `nvidia_rows.py`.

All take the same arguments: matrices `x` and `y` with `n` columns, vectors `w` and `b`, and `out`.
"""

import triton
import triton.language as tl
from triton.language import tensor as T

EPS = tl.constexpr(1e-5)


@triton.jit
def load(pointer: T, cols: T, n: T, other: tl.constexpr = 0.0, evict: tl.constexpr = None) -> T:
    return tl.load(pointer + cols, mask=cols < n, other=other, eviction_policy=evict).to(tl.float32)


@triton.jit
def layer_norm(x: T, y: T, w: T, b: T, out: T, n: T, BLOCK: tl.constexpr) -> None:
    base, cols = tl.program_id(0) * n, tl.arange(0, BLOCK)
    row = load(x + base, cols, n)
    centred = tl.where(cols < n, row - tl.sum(row, 0) / n, 0.0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred, 0) / n + EPS)
    tl.store(out + base + cols, scaled * load(w, cols, n) + load(b, cols, n), mask=cols < n)


@triton.jit
def add_rms_norm(x: T, y: T, w: T, b: T, out: T, n: T, BLOCK: tl.constexpr) -> None:
    base, cols = tl.program_id(0).to(tl.int64) * n, tl.arange(0, BLOCK)
    row = load(x + base, cols, n) + load(y + base, cols, n)
    tl.store(out + base + cols, row * tl.rsqrt(tl.sum(row * row, 0) / n + EPS) * load(w, cols, n), mask=cols < n)


@triton.jit
def softmax_backward(x: T, y: T, w: T, b: T, out: T, n: T, BLOCK: tl.constexpr) -> None:
    base, cols = tl.program_id(0) * n, tl.arange(0, BLOCK)
    shares, gradient = load(x + base, cols, n), load(y + base, cols, n)
    tl.store(out + base + cols, shares * (gradient - tl.sum(shares * gradient, 0)), mask=cols < n)


@triton.jit
def log_softmax_16_rows(x: T, y: T, w: T, b: T, out: T, n: T, BLOCK: tl.constexpr) -> None:
    base, cols = (tl.program_id(0) * 16 + tl.arange(0, 16))[:, None] * n, tl.arange(0, BLOCK)[None, :]
    rows = load(x + base, cols, n, float("-inf"))
    rows -= tl.max(rows, 1)[:, None]
    tl.store(out + base + cols, rows - tl.log(tl.sum(tl.exp(rows), 1))[:, None], mask=cols < n)


@triton.jit
def swiglu(x: T, y: T, w: T, b: T, out: T, n: T, BLOCK: tl.constexpr) -> None:
    base, cols = tl.program_id(0) * n, tl.arange(0, BLOCK)
    gate = load(x + base, cols, n)
    tl.store(out + base + cols, gate * tl.sigmoid(gate) * load(y + base, cols, n), mask=cols < n)


@triton.jit
def variance(x: T, y: T, w: T, b: T, out: T, n: T, BLOCK: tl.constexpr) -> None:
    cols = tl.arange(0, BLOCK)
    row = load(x + tl.program_id(0) * n, cols, n)
    centred = tl.where(cols < n, row - tl.sum(row, 0) / n, 0.0)
    tl.store(out + tl.program_id(0), tl.sum(centred * centred, 0) / n)


@triton.jit
def logsumexp(x: T, y: T, w: T, b: T, out: T, n: T, BLOCK: tl.constexpr) -> None:
    row = load(x + tl.program_id(0) * n, tl.arange(0, BLOCK), n, float("-inf"))
    top = tl.max(row, 0)
    tl.store(out + tl.program_id(0), top + tl.log(tl.sum(tl.exp(row - top), 0)))


@triton.jit
def compose(factor_a: T, term_a: T, factor_b: T, term_b: T) -> tuple[T, T]:
    return factor_a * factor_b, term_a * factor_b + term_b


@triton.jit
def recurrence(x: T, y: T, w: T, b: T, out: T, n: T, BLOCK: tl.constexpr) -> None:
    base, cols = tl.program_id(0) * n, tl.arange(0, BLOCK)
    _, states = tl.associative_scan((load(x + base, cols, n) * 0.25, load(y + base, cols, n)), 0, compose)
    tl.store(out + base + cols, states, mask=cols < n)


@triton.jit
def rms_norm_two_pass(x: T, y: T, w: T, b: T, out: T, n: T, BLOCK: tl.constexpr) -> None:
    base, squares = tl.program_id(0) * n, tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        part = load(x + base, cols, n, evict="evict_last")
        squares = tl.where(cols < n, squares + part * part, squares)
    scale = tl.rsqrt(tl.sum(squares, 0) / n + EPS)
    for start in range(0, n, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        part = load(x + base, cols, n, evict="evict_first")
        tl.store(out + base + cols, part * scale * load(w, cols, n, evict="evict_last"), mask=cols < n)


@triton.jit
def softmax_two_pass(x: T, y: T, w: T, b: T, out: T, n: T, BLOCK: tl.constexpr) -> None:
    base, top, total = tl.program_id(0) * n, tl.full((), float("-inf"), tl.float32), tl.zeros((), tl.float32)
    for start in range(0, n, BLOCK):
        part = load(x + base, start + tl.arange(0, BLOCK), n, float("-inf"))
        new_top = tl.maximum(top, tl.max(part, 0))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(part - new_top), 0)
        top = new_top
    for start in range(0, n, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        tl.store(out + base + cols, tl.exp(load(x + base, cols, n) - top) / total, mask=cols < n)
