"""Many nodes: `optimize --no-verify` on generated graphs, beside ONNX Runtime's basic level."""

from __future__ import annotations

import sys
from pathlib import Path

from bench.measure import generate, measure_in_turn

SMALL, LARGE = 20_000, 200_000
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
    for kind in "nodes", "unsorted", "chain", "fanout":
        generate(kind, SMALL, small)
        generate(kind, LARGE, large)
        start, peer, ours, ours_large = measure_in_turn(
            [
                [sys.executable, "-c", PEER],
                [sys.executable, "-c", PEER, small, output],
                *([tool, "optimize", model, "-o", output, "--no-verify"] for model in (small, large)),
            ],
            runs,
            lambda: output.unlink(missing_ok=True),
        )
        theirs = peer.wall_seconds - start.wall_seconds
        print(
            f"| `{kind}` | {theirs:.2f} s | {ours.wall_seconds:.3f} s | {theirs / ours.wall_seconds:.0f} "
            f"| {ours_large.wall_seconds:.2f} s | {ours_large.wall_seconds / ours.wall_seconds:.1f} |",
            flush=True,
        )
