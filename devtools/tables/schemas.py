"""Writes src/ops/tables/runtime.tsv: what the installed ONNX Runtime knows beyond the standard."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from devtools.tables.kernels import tensor_types

TABLE = Path(__file__).parents[2] / "src" / "ops" / "tables" / "runtime.tsv"
# These draw random numbers, or stand for something outside the model, so they are best left unknown.
OPAQUE = ("Dropout", "EPContext", "Memcpy", "Snpe", "_TRT")


def is_wanted(schema: Any) -> bool:
    is_early = not schema.domain and schema.since_version == 1 and not onnx.defs.has(schema.name, 1)
    holds_graphs = any(attribute.type.name.startswith("GRAPH") for attribute in schema.attributes.values())
    types = [spelling for constraint in schema.type_constraints for spelling in constraint.allowed_type_strs]
    return (
        (is_early or schema.domain == "com.microsoft")
        and not holds_graphs
        and not any(word in schema.name for word in OPAQUE)
        and all(spelling.startswith("tensor(") for spelling in types)
        and bool(schema.inputs and schema.outputs)
    )


def row_of(schema: Any) -> str:
    constraints = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}

    def parameter(formal: Any) -> str:
        constraints.setdefault(formal.typeStr, [formal.typeStr])
        option = formal.option.name.lower() if formal.isHomogeneous else "mixed"
        return f"{formal.name.replace(' ', '_')}:{formal.typeStr}:{option}"

    columns = [list(map(parameter, schema.inputs)), list(map(parameter, schema.outputs))]
    attributes = sorted(schema.attributes.items())
    columns.append([f"{name}:{a.type.value}:{'required' if a.required else 'optional'}" for name, a in attributes])
    columns.append([f"{name}={','.join(sorted(tensor_types(types)))}" for name, types in constraints.items()])
    name = ".".join(filter(None, [schema.domain, schema.name]))
    return "\t".join([name, *(" ".join(column) or "-" for column in columns)])


def loads(opset: int, ir_version: int) -> bool:
    header = f'<ir_version: {ir_version}, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(header + "g (float x) => (float y) { y = Abs(x) }")
    try:
        onnxruntime.InferenceSession(model.SerializeToString())
    except onnxruntime.capi.onnxruntime_pybind11_state.Fail:
        return False
    return True


def write() -> None:
    opset = next(opset for opset in range(onnx.defs.onnx_opset_version(), 0, -1) if loads(opset, 8))
    ir_version = next(version for version in range(onnx.IR_VERSION, 0, -1) if loads(opset, version))
    lines = [
        f"# ONNX Runtime {onnxruntime.__version__}, from its schema registry",
        f"# newest opset and IR version\t{opset}\t{ir_version}",
        *sorted(map(row_of, filter(is_wanted, get_all_operator_schema()))),
    ]
    TABLE.write_text("\n".join([*lines, ""]), encoding="utf-8")
