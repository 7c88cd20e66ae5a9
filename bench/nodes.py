"""Many nodes: `optimize --no-verify` on generated graphs, beside ONNX Runtime's basic level."""

from __future__ import annotations

import sys
from pathlib import Path

from bench.measure import generate, measure_in_turn

SMALL, LARGE = 20_000, 200_000
# The runtime is too slow on the other kinds to be run again and again.
WITH_PEER = "nodes", "unsorted", "chain"
# The time to start Python and import the runtime is measured apart, and taken off.
PEER = """
import sys, onnxruntime as ort
options = ort.SessionOptions()
options.graph_optimization_level, options.log_severity_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC, 4
if len(sys.argv) > 1:
    options.optimized_model_filepath = sys.argv[2]
    ort.InferenceSession(sys.argv[1], options)
"""


def run(tool: Path, work: Path, runs: int) -> None:
    small, large, output = work / "small.onnx", work / "large.onnx", work / "out.onnx"
    print(f"| graph | ONNX Runtime, {SMALL:,} | onnxsmith, {SMALL:,} | faster by | onnxsmith, {LARGE:,} | growth |")
    print("| --- " * 6 + "|")
    for kind in *WITH_PEER, "fanout", "outputs", "split", "folds", "scales":
        generate(kind, SMALL, small)
        generate(kind, LARGE, large)
        commands: list[list[str | Path]] = [[tool, "optimize", m, "-o", output, "--no-verify"] for m in (small, large)]
        if kind in WITH_PEER:
            commands += [[sys.executable, "-c", PEER], [sys.executable, "-c", PEER, small, output]]
        costs = measure_in_turn(commands, runs, lambda: output.unlink(missing_ok=True))
        ours, ours_large, *peer = (cost.wall_seconds for cost in costs)
        theirs, lead = (f"{peer[1] - peer[0]:.2f} s", f"{(peer[1] - peer[0]) / ours:.0f}") if peer else ("not run", "")
        print(
            f"| `{kind}` | {theirs} | {ours:.3f} s | {lead} | {ours_large:.2f} s | {ours_large / ours:.1f} |",
            flush=True,
        )
