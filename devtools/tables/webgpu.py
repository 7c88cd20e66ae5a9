"""Finds the kernels of the WebGPU plugin, which lists none, by loading one node of each operator and type."""

from __future__ import annotations

import functools
import itertools
import sys
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from importlib import metadata
from typing import Any

import onnx
import onnxruntime
from onnx import AttributeProto, TensorProto, helper
from onnxruntime.capi import onnxruntime_pybind11_state as registry

from bench.webgpu.placement import placement_of, session
from devtools.tables.kernels import DOMAINS, Kernel, tensor_types

TYPES = [
    *("float", "float16", "double", "bfloat16", "bool"),
    *("int64", "int32", "int16", "int8", "int4", "uint64", "uint32", "uint16", "uint8", "uint4"),
]
OLDEST_OPSET = 7
# Any value of the right kind gets a node as far as the choice of a provider.
REQUIRED = {"INT": 1, "FLOAT": 1.0, "INTS": [1, 1], "FLOATS": [1.0], "STRING": "i->i"}


def code_of(name: str) -> int:
    return int(TensorProto.DataType.Value(name.upper()))


def slots_of(schema: Any, input_count: int | None) -> tuple[list[Any], list[Any]]:
    """All inputs and outputs, or so many inputs and the required outputs."""
    if input_count is None:
        return schema.inputs, schema.outputs
    return schema.inputs[:input_count], schema.outputs[: max(schema.min_output, 1)]


def one_node(schema: Any, types: dict[str, str], input_count: int | None) -> onnx.ModelProto:
    def typed(name: str, formal: Any) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, code_of(types.get(formal.typeStr, formal.typeStr[7:-1])), None)

    formal_inputs, formal_outputs = slots_of(schema, input_count)
    inputs = [typed(f"x{slot}", formal) for slot, formal in enumerate(formal_inputs)]
    outputs = [typed(f"y{slot}", formal) for slot, formal in enumerate(formal_outputs)]
    made = outputs[0].type.tensor_type.elem_type
    branch = helper.make_graph(
        [helper.make_node("Constant", [], ["c"], value=helper.make_tensor("", made, [1], [1]))],
        "branch",
        [],
        [typed("c", schema.outputs[0])],
    )
    values = REQUIRED | {"GRAPH": branch}
    attributes = {name: values[spec.type.name] for name, spec in schema.attributes.items() if spec.required}
    attributes |= {name: made for name in ("to", "dtype", "output_dtype") if name in schema.attributes}
    attributes |= {"num_outputs": 1} if "num_outputs" in schema.attributes and len(inputs) == 1 else {}
    attributes |= {"max_ngram_size": 2} if "max_ngram_size" in schema.attributes else {}
    if "value" in schema.attributes and schema.attributes["value"].type.value == AttributeProto.TENSOR:
        attributes["value"] = helper.make_tensor("", made, [1], [1])
    names = [[value.name for value in values] for values in (inputs, outputs)]
    node = helper.make_node(schema.name, names[0], names[1], name="probe", domain=schema.domain)
    node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
    imports = {"": OLDEST_OPSET} | {schema.domain: max(schema.since_version, 1 if schema.domain else OLDEST_OPSET)}
    opsets = [helper.make_opsetid(*entry) for entry in imports.items()]
    return helper.make_model(helper.make_graph([node], "probe", inputs, outputs), opset_imports=opsets, ir_version=10)


def has_kernel(schema: Any, types: dict[str, str], input_count: int | None) -> bool:
    try:
        placement = placement_of(one_node(schema, types, input_count).SerializeToString())
    except (KeyError, TypeError):
        return False
    # The runtime spells out a function that no provider has a kernel for.
    standard = onnx.defs.get_schema(schema.name) if not schema.domain and onnx.defs.has(schema.name) else None
    is_function = standard is not None and (standard.has_function or standard.has_context_dependent_function)  # type: ignore[attr-defined]
    return placement.on_cpu == 0 and (placement.on_gpu == 1 if is_function else placement.on_gpu > 0)


def accepted_types(schema: Any, input_count: int | None) -> list[dict[str, str]]:
    """Tries the combinations of two types, then all that are one change away from one that has a kernel."""
    used = {formal.typeStr for formals in slots_of(schema, input_count) for formal in formals}
    allowed = {
        constraint.type_param_str: [name for name in TYPES if name in tensor_types(constraint.allowed_type_strs)]
        for constraint in schema.type_constraints
        if constraint.type_param_str in used
    }
    if not all(allowed.values()) or not schema.outputs:
        return []
    waiting = {
        tuple(next(name for name in (*pair, *names) if name in names) for names in allowed.values())
        for pair in itertools.product(TYPES, repeat=2)
    }
    tried, accepted = set(), []
    while waiting:
        combination = waiting.pop()
        tried.add(combination)
        types = dict(zip(allowed, combination))
        if has_kernel(schema, types, input_count):
            accepted.append(types)
            waiting |= {tuple((types | {key: name}).values()) for key in allowed for name in allowed[key]} - tried
    return accepted


@functools.cache
def schemas() -> list[tuple[Any, int | None]]:
    """Each version of each operator that a model of a supported opset can hold, and the last opset that holds it."""
    found = [each for each in registry.get_all_operator_schema() if each.domain in DOMAINS]
    found.sort(key=lambda each: (each.domain, each.name, each.since_version))
    result = []
    for schema, after in zip(found, [*found[1:], None]):
        is_replaced = after is not None and (after.domain, after.name) == (schema.domain, schema.name)
        last = after.since_version - 1 if after is not None and is_replaced else None
        if schema.domain or last is None or last >= OLDEST_OPSET:
            result.append((schema, last))
    return result


@functools.cache
def first_session() -> onnxruntime.InferenceSession:
    """While one session lives, the others share its device."""
    relu = next(schema for schema, _ in schemas() if schema.name == "Relu")
    return session(one_node(relu, {"T": "float"}, None).SerializeToString())


def probe(index: int) -> list[Kernel]:
    first_session()
    schema, last = schemas()[index]
    accepted = accepted_types(schema, None)
    if not accepted:
        # An optional input can make the node invalid, or send it to the CPU. Add them for as long as none does.
        for input_count in range(max(schema.min_input, 1), len(schema.inputs) + 1):
            if not (found := accepted_types(schema, input_count)):
                break
            accepted = found
    return [
        Kernel(schema.domain, schema.name, schema.since_version, last, {key: [name] for key, name in types.items()})
        for types in accepted
    ]


def read() -> tuple[str, list[Kernel]]:
    kernels = []
    worker = ProcessPoolExecutor(1)
    for index, (schema, _) in enumerate(schemas()):
        try:
            kernels += worker.submit(probe, index).result()
        except BrokenProcessPool:
            print(f"{schema.name}-{schema.since_version} aborts the runtime, and is left out", file=sys.stderr)
            worker = ProcessPoolExecutor(1)
    worker.shutdown()
    versions = f"{onnxruntime.__version__} with its WebGPU plugin {metadata.version('onnxruntime-ep-webgpu')}"
    return f"ONNX Runtime {versions}, by loading one node of each operator and type", kernels
