"""The cost of verifying: a verified `optimize` beside onnxslim, and its memory on a large model."""

from __future__ import annotations

from pathlib import Path

from bench import environments
from bench.measure import generate, measure

# Its time leaves out starting Python and importing it.
SLIM = """
import sys, time, onnx, onnxslim
started = time.perf_counter()
onnx.save(onnxslim.slim(onnx.load(sys.argv[1])), sys.argv[2])
print(time.perf_counter() - started)
"""


def run(tool: Path, work: Path, runs: int) -> None:
    python, output = environments.peers_python(), work / "out.onnx"
    ours = theirs = 0.0
    for model in sorted(environments.models_of("exported").glob("*.onnx")) * runs:
        theirs += float(measure([python, "-c", SLIM, model, output]).printed.split()[-1]) / runs
        output.unlink()
        ours += measure([tool, "optimize", model, "-o", output, "--require-verified"]).wall_seconds / runs
        output.unlink()
    print(f"The exported models take {ours:.1f} s, and {theirs:.1f} s in onnxslim: a ratio of {theirs / ours:.1f}.")
    generate("weights", 3000, work / "large.onnx")
    cost = measure([tool, "optimize", work / "large.onnx", "-o", output, "--require-verified"])
    print(
        f"A model of 3,000 MB takes {cost.wall_seconds:.1f} s, and {cost.peak_megabytes:.0f} MB in the largest process."
    )
