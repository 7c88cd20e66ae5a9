"""Measures one command, by the kernel's own accounts."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float


def measure(command: Sequence[str | Path]) -> Cost:
    """A child starts with its parent's peak memory, so the measuring process must never have held a model."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6)


def measure_in_turn(commands: Sequence[Sequence[str | Path]], runs: int, reset: Callable[[], None]) -> list[Cost]:
    """Median times and the highest peak. The commands alternate, so that a busy spell hits all alike."""
    costs: list[list[Cost]] = [[] for _ in commands]
    for _ in range(runs):
        for command, seen in zip(commands, costs):
            reset()
            seen.append(measure(command))
    return [
        Cost(
            statistics.median(cost.cpu_seconds for cost in seen),
            statistics.median(cost.wall_seconds for cost in seen),
            max(cost.peak_megabytes for cost in seen),
        )
        for seen in costs
    ]


def generate(kind: str, size: int, path: Path) -> None:
    subprocess.run([sys.executable, "-m", "bench.large_models", kind, str(size), path], check=True)
    os.sync()
