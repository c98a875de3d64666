"""The cost of a launch from Python, and the CPU back end beside TRITON_INTERPRET=1. Needs triton-red and torch."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "bench" / "kernels"), str(ROOT / "python" / "tests")]
# The interpreter calls a custom combiner once for each element, so larger inputs would take it many minutes.
ROWS, COLUMNS = 32, 1000


def median_seconds(launch: Callable[[], object]) -> float:
    """Of at least three launches, and as many as 0.3 s allow."""
    times: list[float] = []
    end = time.perf_counter() + 0.3
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        launch()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure() -> dict[str, float]:
    """Each answer is checked first."""
    import founding
    import torch
    from workloads import workloads

    # PyTorch's idle threads spin, which would take the cores from the launches.
    torch.set_num_threads(1)
    seconds = {}
    for case in founding.launches():
        out = torch.zeros_like(case.expected)
        launch = partial(case.kernel[(case.programs,)], *case.inputs, out, *case.scalars, case.block)
        launch()
        torch.testing.assert_close(out, case.expected, rtol=0, atol=0)
        seconds[case.kernel.__name__] = median_seconds(launch)
    for name, workload in workloads(ROWS, COLUMNS).items():
        out = workload.output()
        workload.launch(name, out)
        workload.check(out)
        seconds[name] = median_seconds(partial(workload.launch, name, out))
    return seconds


def main() -> None:
    if sys.argv[1:] == ["--measure"]:
        print(json.dumps(measure()))
        return
    command = [sys.executable, __file__, "--measure"]
    ours, theirs = (
        json.loads(subprocess.check_output(command, env={**os.environ, "RED_TARGET": "cpu", "TRITON_INTERPRET": flag}))
        for flag in "01"
    )
    print("| kernel | triton-red, µs | interpreter, µs | ratio |\n| --- | --- | --- | --- |")
    for name, seconds in theirs.items():
        print(f"| {name} | {ours[name] * 1e6:.0f} | {seconds * 1e6:.0f} | {seconds / ours[name]:.0f} |")


if __name__ == "__main__":
    main()
