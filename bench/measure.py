"""Measures one command, by the kernel's own accounts."""

from __future__ import annotations

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float  # of the largest process
    printed: str = ""


def measure(
    command: Sequence[str | Path], patience: float | None = None, variables: Mapping[str, str] | None = None
) -> Cost:
    """A child starts with its parent's peak memory, so the measuring process must never have held a model."""
    with tempfile.TemporaryFile("w+") as printed:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=printed, stderr=subprocess.DEVNULL, env={**os.environ, **(variables or {})}
        )
        watchdog = threading.Timer(patience or threading.TIMEOUT_MAX, process.kill)
        watchdog.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            wall_seconds = time.perf_counter() - started
        finally:
            watchdog.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        if patience and wall_seconds >= patience:
            raise subprocess.TimeoutExpired(command, patience)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        printed.seek(0)
        return Cost(usage.ru_utime + usage.ru_stime, wall_seconds, usage.ru_maxrss * 1024 / 1e6, printed.read())


def limit_own_memory() -> None:
    """To two thirds of the machine's, so that a greedy peer fails alone and the benchmark goes on."""
    limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 2 // 3
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def typical(costs: Sequence[Cost]) -> Cost:
    """The median times, and the highest peak."""
    return Cost(
        statistics.median(cost.cpu_seconds for cost in costs),
        statistics.median(cost.wall_seconds for cost in costs),
        max(cost.peak_megabytes for cost in costs),
    )


def measure_in_turn(commands: Sequence[Sequence[str | Path]], runs: int, reset: Callable[[], None]) -> list[Cost]:
    """The commands alternate, so that a busy spell hits all alike."""
    costs: list[list[Cost]] = [[] for _ in commands]
    for _ in range(runs):
        for command, seen in zip(commands, costs):
            reset()
            seen.append(measure(command))
    return list(map(typical, costs))


def size_of(model: Path) -> int:
    """With its data file."""
    return sum(path.stat().st_size for path in model.parent.glob(f"{model.name}*"))


def generate(kind: str, size: int, path: Path) -> None:
    subprocess.run([sys.executable, "-m", "bench.models.large", kind, str(size), path], check=True)
    os.sync()
