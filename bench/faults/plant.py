"""Single faults of the kinds that converters and rewriters make. Each function changes the model, or returns False."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Samples = list[Mapping[str, Any]]
Fault = Callable[[onnx.ModelProto, random.Random, Samples], bool]

# By operator: an attribute, its default, and a wrong value for it.
WRONG_ATTRIBUTES: dict[str, tuple[str, Any, Callable[[Any], Any]]] = {
    "Conv": ("pads", [], lambda pads: [2 * pad for pad in pads[: len(pads) // 2]] + [0] * (len(pads) // 2)),
    "Gemm": ("alpha", 1.0, lambda alpha: alpha * 0.9),
    "LayerNormalization": ("epsilon", 1e-5, lambda _: 1e-2),
    "MaxPool": ("ceil_mode", 0, lambda mode: 1 - mode),
    "ReduceMean": ("axes", [], lambda axes: [axis - 1 for axis in axes]),
    "Softmax": ("axis", -1, lambda axis: axis - 1),
}


def weights_of(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    return {weight.name: weight for weight in model.graph.initializer}


def wrong_attribute(model: onnx.ModelProto, dice: random.Random, _: Samples) -> bool:
    operator = dice.choice(sorted({node.op_type for node in model.graph.node} & set(WRONG_ATTRIBUTES)))
    node = dice.choice([node for node in model.graph.node if node.op_type == operator])
    name, value, spoil = WRONG_ATTRIBUTES[operator]
    for attribute in [each for each in node.attribute if each.name == name]:
        value = helper.get_attribute_value(attribute)
        node.attribute.remove(attribute)
    if spoil(value) == value:
        return False
    node.attribute.append(helper.make_attribute(name, spoil(value)))
    return True


def dropped_bias(model: onnx.ModelProto, dice: random.Random, _: Samples) -> bool:
    biases = {name for name, weight in weights_of(model).items() if len(weight.dims) == 1}
    layers = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm", "LayerNormalization")]
    sums = [node for node in model.graph.node if node.op_type == "Add" and len(set(node.input) - biases) == 1]
    nodes = [node for node in layers if len(node.input) == 3] + sums
    if not nodes:
        return False
    node = dice.choice(nodes)
    if node.op_type == "Add":
        node.op_type, node.input[:] = "Identity", [name for name in node.input if name not in biases]
    else:
        del node.input[2]
    return True


def swapped_operands(model: onnx.ModelProto, dice: random.Random, _: Samples) -> bool:
    nodes = [node for node in model.graph.node if node.op_type in ("Sub", "Div", "Pow", "Where", "Concat")]
    nodes = [node for node in nodes if len(node.input) >= 2]
    if not nodes:
        return False
    node = dice.choice(nodes)
    node.input[-2], node.input[-1] = node.input[-1], node.input[-2]
    return True


def zeroed_row(model: onnx.ModelProto, dice: random.Random, samples: Samples) -> bool:
    """Of a table, a row that the real samples look up. Of a model without one, a row of any large weight."""
    weights = weights_of(model)
    tables = sorted({node.input[0] for node in model.graph.node if node.op_type == "Gather"} & set(weights))
    weight = weights[dice.choice(tables or sorted(name for name, each in weights.items() if len(each.dims) > 1))]
    ids = sorted({int(id) for sample in samples for name in sample if "input_ids" in name for id in sample[name].flat})
    rows = ids if ids and weight.dims[0] > ids[-1] else range(min(weight.dims[0], 16) if tables else weight.dims[0])
    array = numpy_helper.to_array(weight).copy()
    array[dice.choice(rows)] = np.zeros((), array.dtype)
    weight.CopyFrom(numpy_helper.from_array(array, weight.name))
    return True


def rename_inside(model: onnx.ModelProto) -> None:
    """As another tool leaves a model, so that no name leads to the fault."""
    graph = model.graph
    kept = {"", *(value.name for value in [*graph.input, *graph.output])}
    names: dict[str, str] = {}

    def renamed(name: str) -> str:
        return name if name in kept else names.setdefault(name, f"v{len(names)}")

    for weight in graph.initializer:
        weight.name = renamed(weight.name)
    for index, node in enumerate(graph.node):
        node.name = f"n{index}"
        node.input[:], node.output[:] = list(map(renamed, node.input)), list(map(renamed, node.output))
    del graph.value_info[:]


FAULTS: dict[str, Fault] = {
    "wrong attribute": wrong_attribute,
    "dropped bias": dropped_bias,
    "swapped operands": swapped_operands,
    "zeroed row": zeroed_row,
}
