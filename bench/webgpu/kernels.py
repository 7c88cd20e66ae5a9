"""Prints the kernel table of ONNX Runtime's WebGPU provider, found by loading one node of each operator and type."""

from __future__ import annotations

import functools
import itertools
import sys
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any

import onnx
import onnxruntime
from onnx import AttributeProto, TensorProto, helper
from onnxruntime.capi import onnxruntime_pybind11_state as registry

from bench.webgpu.placement import PROVIDER, placement_of, session

TYPES = ["float", "float16", "int64", "int32", "uint32", "bool", "uint8", "int8", "double", "bfloat16"]
OLDEST_OPSET, NEWEST_OPSET = 7, 26
# Any value of the right kind gets a node as far as the choice of a provider.
REQUIRED = {"INT": 1, "FLOAT": 1.0, "INTS": [1, 1], "FLOATS": [1.0], "STRING": "i->i"}


def code_of(name: str) -> int:
    return int(TensorProto.DataType.Value(name.upper()))


def one_node(schema: Any, types: dict[str, str], is_bare: bool = False) -> onnx.ModelProto:
    def typed(name: str, formal: Any) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, code_of(types.get(formal.typeStr, formal.typeStr[7:-1])), None)

    outputs = [typed(f"y{slot}", formal) for slot, formal in enumerate(schema.outputs)]
    inputs = [typed(f"x{slot}", formal) for slot, formal in enumerate(schema.inputs)]
    if is_bare:
        inputs, outputs = inputs[: max(schema.min_input, 1)], outputs[: max(schema.min_output, 1)]
    made = outputs[0].type.tensor_type.elem_type
    branch = helper.make_graph(
        [helper.make_node("Constant", [], ["c"], value=helper.make_tensor("", made, [1], [1]))],
        "branch",
        [],
        [typed("c", schema.outputs[0])],
    )
    values = REQUIRED | {"GRAPH": branch}
    attributes = {name: values[spec.type.name] for name, spec in schema.attributes.items() if spec.required}
    attributes |= {name: made for name in ("to", "dtype") if name in schema.attributes}
    attributes |= {"num_outputs": 1} if "num_outputs" in schema.attributes and len(inputs) == 1 else {}
    if "value" in schema.attributes and schema.attributes["value"].type.value == AttributeProto.TENSOR:
        attributes["value"] = helper.make_tensor("", made, [1], [1])
    names = [[value.name for value in values] for values in (inputs, outputs)]
    node = helper.make_node(schema.name, names[0], names[1], name="probe", domain=schema.domain)
    node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
    imports = {"": OLDEST_OPSET} | {schema.domain: max(schema.since_version, 1 if schema.domain else OLDEST_OPSET)}
    opsets = [helper.make_opsetid(*entry) for entry in imports.items()]
    return helper.make_model(helper.make_graph([node], "probe", inputs, outputs), opset_imports=opsets, ir_version=10)


def has_kernel(schema: Any, types: dict[str, str], is_bare: bool) -> bool:
    try:
        placement = placement_of(one_node(schema, types, is_bare).SerializeToString())
    except (KeyError, TypeError):
        return False
    # The runtime spells out a function that no provider has a kernel for.
    standard = onnx.defs.get_schema(schema.name) if not schema.domain and onnx.defs.has(schema.name) else None
    is_function = standard is not None and (standard.has_function or standard.has_context_dependent_function)  # type: ignore[attr-defined]
    return placement.on_cpu == 0 and (placement.on_gpu == 1 if is_function else placement.on_gpu > 0)


def accepted_types(schema: Any) -> dict[str, list[str]]:
    """Varies one type constraint at a time, from a first combination of types and slots that has a kernel."""
    allowed = {
        constraint.type_param_str: [name for name in TYPES if f"tensor({name})" in constraint.allowed_type_strs]
        for constraint in schema.type_constraints
    }
    if not all(allowed.values()) or not schema.outputs:
        return {}
    for is_bare, preferred in itertools.product((False, True), ("float", "int32", "uint8")):
        base = {key: preferred if preferred in names else names[0] for key, names in allowed.items()}
        if has_kernel(schema, base, is_bare):
            return {
                key: [t for t in names if has_kernel(schema, base | {key: t}, is_bare)]
                for key, names in allowed.items()
            }
    return {}


@functools.cache
def schemas() -> list[Any]:
    """Each version of each operator that a model of a supported opset can hold."""
    found = [each for each in registry.get_all_operator_schema() if each.domain in ("", "com.microsoft")]
    replaced = {(e.name, old) for e in found if e.since_version <= OLDEST_OPSET for old in range(e.since_version)}
    found = [e for e in found if e.since_version <= NEWEST_OPSET and (e.name, e.since_version) not in replaced]
    return sorted(found, key=lambda each: (each.domain, each.name, each.since_version))


@functools.cache
def first_session() -> onnxruntime.InferenceSession:
    """While one session lives, the others share its device."""
    relu = next(schema for schema in schemas() if schema.name == "Relu")
    return session(one_node(relu, {"T": "float"}).SerializeToString())


def probe(index: int) -> str:
    assert PROVIDER in first_session().get_providers(), "there is no WebGPU device"
    return " ".join(f"{key}={','.join(names)}" for key, names in accepted_types(schemas()[index]).items())


def main() -> None:
    rows: list[list[Any]] = [[]]
    worker = ProcessPoolExecutor(1)
    for index, schema in enumerate(schemas()):
        name = ".".join(filter(None, [schema.domain, schema.name]))
        try:
            constraints = worker.submit(probe, index).result()
        except BrokenProcessPool:
            print(f"{name} aborts the runtime when its shapes are unknown", file=sys.stderr)
            constraints, worker = "", ProcessPoolExecutor(1)
        if not constraints:
            rows.append([])
        elif rows[-1][::3] == [name, constraints]:
            rows[-1][2] = schema.since_version
        else:
            rows.append([name, schema.since_version, schema.since_version, constraints])
    print(f"# ONNX Runtime {onnxruntime.__version__}, by loading one node of each operator and type")
    for row in filter(None, rows):
        print(*row, sep="\t")


if __name__ == "__main__":
    main()
