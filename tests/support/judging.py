"""Holds an output to what a case demands. The fields are listed in tests/cases/README.md."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx

from support import oracle


def require(condition: object, problem: str) -> None:
    assert condition, problem


def check_validity(case: dict[str, Any], before: onnx.ModelProto, after: onnx.ModelProto, output: Path) -> None:
    if "interface_types" in case:
        types = {onnx.TensorProto.DataType.Name(code).lower() for _, code in oracle.interface(after)}
        require(types == set(case["interface_types"]), f"inputs and outputs have the types {sorted(types)}")
    if not case.get("interface_changes"):
        require(oracle.interface(before) == oracle.interface(after), "inputs or outputs changed name, order or type")
        require(oracle.named_input_dims(before) <= oracle.named_input_dims(after), "an input lost a named dimension")
    lost = set(case.get("values", {})) - {value.name for value in after.graph.input}
    require(not lost, f"{sorted(lost)} can no longer be fed")
    if not case.get("skip_checker"):
        onnx.checker.check_model(output, full_check=True)


def check_gains(case: dict[str, Any], after: onnx.ModelProto, output: Path) -> None:
    counts = oracle.op_counts(after)
    nodes, size = counts.total(), sum(path.stat().st_size for path in output.parent.iterdir())
    for op in case.get("absent_ops", []):
        require(not counts[op], f"correct, but {counts[op]} {op} left")
    for op in case.get("present_ops", []):
        require(counts[op], f"correct, but no {op} in the output")
    left = oracle.string_attributes(after) & set(case.get("absent_attributes", []))
    require(not left, f"correct, but {sorted(left)} left")
    require(nodes <= case.get("max_nodes", nodes), f"correct, but {nodes} nodes, over {case.get('max_nodes')}")
    require(size <= case.get("max_bytes", size), f"correct, but {size} bytes, over {case.get('max_bytes')}")
    computed, stored = oracle.half_share(after, computed=True), oracle.half_share(after)
    require(
        computed >= case.get("min_half_share", 0), f"correct, but only {computed:.0%} of the weights work in 16 bits"
    )
    require(stored <= case.get("max_half_share", 1), f"correct, but {stored:.0%} of the weights are still 16-bit")


def by_channel(case: dict[str, Any], model: onnx.ModelProto, runs: list[list[Any]]) -> list[list[Any]]:
    """An output with a channel axis becomes the list of its slices, which are judged one by one."""
    axes = [case.get("channel_axis", {}).get(value.name) for value in model.graph.output]
    if not any(axis is not None for axis in axes):
        return runs
    return [
        [data if axis is None else list(np.moveaxis(data, axis, 0)) for data, axis in zip(run, axes)] for run in runs
    ]


def check_values(case: dict[str, Any], reference: Path, output: Path) -> None:
    model = oracle.load(reference)
    shape_sets = case.get("shapes") or [{}]
    feeds = [
        oracle.make_feeds(model, case, shapes, seed) for shapes in shape_sets for seed in range(case.get("draws", 2))
    ]
    types = {v.name: v.type.tensor_type.elem_type for v in oracle.load(output).graph.input}
    retyped = [
        {name: data.astype(onnx.helper.tensor_dtype_to_np_dtype(types[name])) for name, data in feed.items()}
        for feed in feeds
    ]
    expected = by_channel(case, model, oracle.run(reference, feeds))
    for engine in case.get("engines", ["onnxruntime"]):
        worst = oracle.error(expected, by_channel(case, model, oracle.run(output, retyped, engine)))
        require(worst <= case.get("tolerance", 1e-4), f"outputs differ by {worst:.3g} under {engine}")
