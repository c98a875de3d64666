"""Trains a small Llama on the CPU: eagerly, and under `torch.compile` with Inductor's C++ back end and with ours.

Needs PyTorch, transformers, a C++ compiler and the triton-red wheel. docs/cpu.md gives the method.
"""

from __future__ import annotations

import argparse
import copy
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import triton_red
from transformers import LlamaConfig, LlamaForCausalLM

# Idle threads spin for a while, which would take cores from the side that runs next.
SETTLING_SECONDS = 0.05
LOSS_TOLERANCE = 1e-4


def trainer(model: Any, cpu_backend: str | None) -> Callable[[torch.Tensor], float]:
    """One step on a copy of the model, which gives its loss. The optimizer is not compiled."""
    model = copy.deepcopy(model)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, fused=True)
    forward = torch.compile(model, options={"cpu_backend": cpu_backend}) if cpu_backend else model

    def step(tokens: torch.Tensor) -> float:
        loss = forward(input_ids=tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.detach())

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = {"steps": 20, "layers": 2, "hidden": 256, "vocabulary": 4096, "batch": 4, "length": 128}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=options.vocabulary,
        hidden_size=options.hidden,
        intermediate_size=options.hidden * 43 // 16,
        num_hidden_layers=options.layers,
        num_attention_heads=options.hidden // 32,
        num_key_value_heads=options.hidden // 64,
        use_cache=False,
    )
    model = LlamaForCausalLM(config)
    sides = {"eager": trainer(model, None), "C++": trainer(model, "cpp"), "red-opt": trainer(model, "triton")}
    losses: dict[str, list[float]] = {name: [] for name in sides}
    times: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(options.steps):
        # Few of the words are in use, which leaves something to learn.
        tokens = torch.randint(options.vocabulary // 16, (options.batch, options.length))
        for name, step in sides.items():
            time.sleep(SETTLING_SECONDS)
            start = time.perf_counter()
            losses[name].append(step(tokens))
            times[name].append(time.perf_counter() - start)
    print(f"PyTorch {torch.__version__}, {len(triton_red.compiled_kernels())} kernels of red-opt's\n")
    print("| | first step, s | median step, ms | best step, ms | last loss | furthest from eager's loss |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name, (first, *rest) in times.items():
        furthest = max(abs(own - eager) for own, eager in zip(losses[name], losses["eager"], strict=True))
        speeds = f"{first:.1f} | {statistics.median(rest) * 1e3:.1f} | {min(rest) * 1e3:.1f}"
        print(f"| {name} | {speeds} | {losses[name][-1]:.5f} | {furthest:.1e} |")
        if not furthest < LOSS_TOLERANCE * losses["eager"][-1]:
            sys.exit(f"{name}: the loss is not eager's")


if __name__ == "__main__":
    main()
