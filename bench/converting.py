"""The cost of a verified conversion to fp16, beside ONNX Runtime's converter, which checks nothing."""

from __future__ import annotations

import json
from pathlib import Path

from bench import environments
from bench.measure import measure

# Its time leaves out starting Python and importing it.
CONVERT = """
import sys, time, onnx
from onnxruntime.transformers.onnx_model import OnnxModel
started = time.process_time()
model = OnnxModel(onnx.load(sys.argv[1]))
model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
onnx.save(model.model, sys.argv[2])
print(time.process_time() - started)
"""


def run(tool: Path, work: Path, _: int) -> None:
    python, output = environments.peers_python(), work / "out.onnx"
    print("| model | MB | MB in fp16 | error | peak MB | CPU s | CPU s of the peer |\n" + "| --- " * 7 + "|")
    for group in "exported", "segmentation":
        total = peers_total = 0.0
        for model in sorted(environments.models_of(group).glob("*.onnx")):
            peers = float(measure([python, "-c", CONVERT, model, output]).printed.split()[-1])
            output.unlink()
            flags = ["--precision", "fp16", "--require-verified", "--json"]
            cost = measure([tool, "optimize", model, "-o", output, *flags])
            error = json.loads(cost.printed)["models"][0]["verification"]["max_error"]
            sizes = f"{model.stat().st_size / 1e6:.1f} | {output.stat().st_size / 1e6:.1f}"
            costs = f"{cost.peak_megabytes:.0f} | {cost.cpu_seconds:.1f} | {peers:.1f}"
            print(f"| {model.stem} | {sizes} | {error:.1e} | {costs} |", flush=True)
            output.unlink()
            total, peers_total = total + cost.cpu_seconds, peers_total + peers
        print(f"| all {group} | | | | | {total:.1f} | {peers_total:.1f} |")
