"""Writes the nodes and constants of a seeded random graph, in the varied spellings that exporters use."""

import random

import numpy as np
from onnx import helper, numpy_helper


class NodeWriter:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.random.choice([11, 13, 14, 17, 18, 20, 23])
        self.nodes, self.initializers, self.constants = [], [], {}
        self.count = 0

    def fresh(self):
        self.count += 1
        return f"v{self.count}"

    def constant(self, data, dtype=np.int64):
        array = np.array(data, dtype)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self.constants or self.random.random() < 0.3:
            if self.random.random() < 0.3:
                return self.node("Constant", [], value=numpy_helper.from_array(array))
            self.constants[key] = self.fresh()
            self.initializers.append(numpy_helper.from_array(array, self.constants[key]))
        return self.constants[key]

    def weight(self, *shape, low=-1.0):
        return self.constant(self.numbers.uniform(low, 1, shape), np.float32)

    def node(self, op, inputs, outputs=1, **attributes):
        names = [self.fresh() for _ in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def with_axes(self, op, x, axes, since=13, **attributes):
        if self.opset < since:
            return self.node(op, [x], axes=axes, **attributes)
        return self.node(op, [x, self.constant(axes)], **attributes)

    def dim_of(self, x, axis):
        shape = self.node("Shape", [x.name])
        if self.random.random() < 0.5:
            return self.node("Gather", [shape, self.constant([axis])])
        return self.with_axes("Unsqueeze", self.node("Gather", [shape, self.constant(axis)]), [0])

    def model(self, inputs, outputs):
        """The outputs are float values, declared by their rank alone."""
        declared = [helper.make_tensor_value_info(value.name, 1, [None] * value.rank) for value in outputs]
        graph = helper.make_graph(self.nodes, "random", inputs, declared, self.initializers)
        return helper.make_model(graph, ir_version=11, opset_imports=[helper.make_opsetid("", self.opset)])
