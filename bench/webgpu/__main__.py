"""Runs models on a real WebGPU device: predicted against actual placement, and fp16 against the simulation."""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from bench.webgpu.placement import placement_of, session
from tests.support import oracle


def report_of(tool: Path, *arguments: str | Path) -> Any:
    return json.loads(subprocess.run([tool, *arguments, "--json"], capture_output=True, check=False).stdout)


def compare_placement(tool: Path, path: Path) -> str:
    """The runtime keeps arithmetic on sizes on the CPU by choice, which `check` does not report."""
    findings = report_of(tool, "check", path, "--target", "webgpu")["findings"]
    predicted = {finding["node"] for finding in findings if finding["code"] == "runs-on-cpu"}
    placement = placement_of(str(path))
    graphs = list(oracle.graphs(oracle.load(path).graph))
    nodes = {node.name: node for graph in graphs for node in graph.node}
    actual = set(placement.cpu_nodes if placement.on_gpu else nodes) & set(nodes)
    sizes = {tensor.name for graph in graphs for tensor in graph.initializer} | {""}
    for node in nodes.values():
        if node.op_type in ("Shape", "Size") or sizes.issuperset(node.input):
            sizes.update(node.output)
    missed = {name for name in actual - predicted if not sizes.issuperset(nodes[name].output)}
    return f"{len(nodes)} | {len(predicted & actual)} | {len(predicted - actual)} | {len(missed)}"


def compare_errors(original: Path, single: Path, half: Path, verdict: Any) -> str:
    """Errors against the float32 model on the CPU, and between them the one that verification simulated."""
    hints = original.with_suffix(".json")
    case = json.loads(hints.read_text()) if hints.exists() else {}
    feeds = oracle.make_feeds(oracle.load(original), case, (case.get("shapes") or [{}])[0], seed=0)
    expected = oracle.run(original, [feeds])
    errors = [oracle.error(expected, [session(str(path)).run(None, feeds)]) for path in (single, half)]
    return f"{errors[0]:.0e} | {verdict['max_error']:.1e} | {errors[1]:.1e} | {len(verdict['limits'])}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="NAME.json beside one may give its shapes and ranges")
    parser.add_argument("--tool", type=Path, default=Path("build/release/bin/onnxsmith"))
    arguments = parser.parse_args()
    placement = "nodes | on the CPU, as predicted | wrongly predicted | missed"
    print(f"| model | {placement} | fp32 | fp16, simulated | fp16 | limits |")
    print("| --- " * 9 + "|")
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            single, half = Path(folder, "fp32.onnx"), Path(folder, "fp16.onnx")
            report_of(arguments.tool, "optimize", model, "-o", single, "--target", "webgpu", "--no-verify")
            flags = ["--target", "webgpu", "--precision", "fp16", "--freeze-initializers"]
            verdict = report_of(arguments.tool, "optimize", model, "-o", half, *flags)["models"][0]["verification"]
            errors = compare_errors(model, single, half, verdict) if half.exists() else "| not converted | |"
            print(f"| {model.stem} | {compare_placement(arguments.tool, single)} | {errors} |", flush=True)


if __name__ == "__main__":
    main()
