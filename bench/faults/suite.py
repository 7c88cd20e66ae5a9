"""Faults: what `compare`, with no flags, says of trained models in which one fault was planted, and of equal ones."""

from __future__ import annotations

import random
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench import environments

if TYPE_CHECKING:
    from bench.faults.plant import Samples

TOLERANCE = 1e-3
MOST_TRIES = 8
ANSWERS = {0: "agree", 1: "differ", 3: "doubted"}


def results_of(model: Path, samples: Samples, save_as: Path | None = None, level: str = "DISABLE_ALL") -> list[Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    options.optimized_model_filepath = str(save_as or "")
    session = onnxruntime.InferenceSession(model, options)
    return [output for sample in samples for output in session.run(None, sample)]


def changes_results(model: Path, samples: Samples, expected: list[Any]) -> bool:
    """A model that does not run on the real samples is left out, since any check finds that."""
    try:
        actual = results_of(model, samples)
    except Exception:  # the runtime raises many types
        return False
    return any(a.shape != b.shape or not abs(a - b).max() <= TOLERANCE * abs(a).max() for a, b in zip(expected, actual))


def faulty_models(source: Path, target: Path, count: int) -> Iterator[str]:
    """Writes each to `target`, and yields its kind. Every other one has new inner names."""
    import numpy as np
    import onnx

    from bench.faults.plant import FAULTS, rename_inside

    samples: Samples = [dict(np.load(path)) for path in sorted(source.parent.glob(f"{source.stem}.*.npz"))]
    expected = results_of(source, samples)
    for kind, plant in FAULTS.items():
        dice = random.Random(f"{source.name} {kind}")
        found = 0
        for _ in range(MOST_TRIES * count):
            model = onnx.load(source)
            if not plant(model, dice, samples):
                continue
            if found % 2 == 1:
                rename_inside(model)
            onnx.save(model, target)
            if changes_results(target, samples, expected):
                yield kind
                found += 1
            if found == count:
                break


def equal_models(tool: Path, source: Path, target: Path) -> Iterator[str]:
    subprocess.run([tool, "optimize", source, "-o", target, "--no-verify", "--quiet"], check=True)
    yield "simplified by onnxsmith"
    for level in "BASIC", "EXTENDED":
        results_of(source, [], target, f"ENABLE_{level}")
        yield "optimised by ONNX Runtime"


def run(tool: Path, work: Path, runs: int) -> None:
    answers: dict[str, Counter[str]] = {}
    target = work / "other.onnx"

    def ask(source: Path, kind: str) -> None:
        status = subprocess.run([tool, "compare", source, target], capture_output=True, check=False).returncode
        answers.setdefault(kind, Counter())[ANSWERS[status]] += 1
        print(f"{source.stem}, {kind}: {ANSWERS[status]}", file=sys.stderr)

    for source in sorted(environments.models_of("trained").glob("*.onnx")):
        for kind in faulty_models(source, target, runs):
            ask(source, kind)
        for kind in equal_models(tool, source, target):
            ask(source, f"none: {kind}")
    print("| fault | pairs | differ | doubted | agree |\n" + "| --- " * 5 + "|")
    for kind, counts in sorted(answers.items(), key=lambda item: item[0].startswith("none")):
        print(f"| {kind} | {counts.total()} | {counts['differ']} | {counts['doubted']} | {counts['agree']} |")
