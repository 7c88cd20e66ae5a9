"""Builds seeded random models, rich in what rewrites look for and in what they must leave alone.

Every value is tracked with its shape under two settings of the dynamic dims, so that each node is valid under both.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper

from support.node_writer import NodeWriter

SETTINGS = [{"N": 2, "M": 6}, {"N": 5, "M": 1}]
FAR = 2**63 - 1


@dataclass
class Value:
    name: str
    shapes: list

    @property
    def rank(self):
        return len(self.shapes[0])

    def size(self, axis):
        """None if it is dynamic."""
        return self.shapes[0][axis] if self.shapes[0][axis] == self.shapes[1][axis] else None


class Builder(NodeWriter):
    def __init__(self, seed):
        super().__init__(seed)
        self.values, self.depth = [], 0

    def derived(self, name, x, change=lambda array: array):
        return Value(name, [change(np.zeros(shape)).shape for shape in x.shapes])

    def axis(self, x):
        return self.random.randrange(-x.rank, x.rank)

    def partner(self, x, fits):
        return self.random.choice([v for v in self.values if all(map(fits, x.shapes, v.shapes))] or [x])

    # Each step takes a value of rank 1 or more, and gives another, or None where it does not apply.

    def step_unary(self, x):
        op = self.random.choice(["Relu", "Neg", "Abs", "Tanh", "Sigmoid", "Identity", "Dropout", "Softmax"])
        return self.derived(self.node(op, [x.name], **({"axis": self.axis(x)} if op == "Softmax" else {})), x)

    def step_cast(self, x):
        wide = self.node("Cast", [x.name], to=self.random.choice([TensorProto.FLOAT, TensorProto.DOUBLE]))
        # The runtime drops such a Cast, and then loses the value for subgraphs two levels down that read it.
        return self.derived(self.node("Identity", [self.node("Cast", [wide], to=TensorProto.FLOAT)]), x)

    def step_clip(self, x):
        low, high = (
            self.constant(bound, np.float32) for bound in sorted(self.random.sample([-2, -0.5, 0, 0.25, 6], 2))
        )
        inputs = self.random.choice([("Clip", low, high), ("Clip", "", high), ("Max", low), ("Min", high)])
        return self.derived(self.node(inputs[0], [x.name, *inputs[1:]]), x)

    def step_constant_operand(self, x):
        shape = [self.random.choice([1, x.size(axis) or 1]) for axis in range(x.rank)]
        shape = self.random.choice([[], shape, shape[1:], [1, *shape]])
        op, number = self.random.choice(["Add", "Sub", "Mul", "Div"]), self.random.choice([0, 1, 0.5, None])
        operand = (
            self.weight(*shape, low=0.5)
            if number is None or (op, number) == ("Div", 0)
            else self.constant(np.full(shape, number), np.float32)
        )
        inputs = [x.name, operand][:: 1 if op == "Div" else self.random.choice([1, -1])]
        return self.derived(self.node(op, inputs), x, lambda array: array + np.zeros(shape))

    def step_binary(self, x):
        other = self.partner(x, lambda a, b: len(a) >= len(b) and all(q in (1, p) for p, q in zip(a[::-1], b[::-1])))
        name = other.name
        if self.random.random() < 0.3:
            name = self.node("Expand", [name, self.node("Shape", [x.name])])
        return self.derived(self.node(self.random.choice(["Add", "Mul", "Sub", "Max"]), [x.name, name]), x)

    def step_transpose(self, x):
        perm = self.random.sample(range(x.rank), x.rank)
        return self.derived(self.node("Transpose", [x.name], perm=perm), x, lambda array: array.transpose(perm))

    def step_unsqueeze(self, x):
        axis = self.random.randrange(-x.rank - 1, x.rank + 1)
        return self.derived(self.with_axes("Unsqueeze", x.name, [axis]), x, lambda array: np.expand_dims(array, axis))

    def step_squeeze(self, x):
        axes = [axis for axis in range(-x.rank, 0) if x.size(axis) == 1][:1]
        return (
            self.derived(self.with_axes("Squeeze", x.name, axes), x, lambda array: array.squeeze(axes[0]))
            if axes
            else None
        )

    def step_flatten(self, x):
        axis = self.random.randrange(x.rank + 1)
        return self.derived(
            self.node("Flatten", [x.name], axis=axis), x, lambda a: a.reshape(int(np.prod(a.shape[:axis])), -1)
        )

    def step_reshape(self, x):
        order = list(range(x.rank)) if self.random.random() < 0.7 else self.random.sample(range(x.rank), x.rank)
        kept = order[: self.random.randrange(x.rank + 1)]
        parts = [
            self.constant([0]) if i == axis and self.random.random() < 0.3 else self.dim_of(x, axis)
            for i, axis in enumerate(kept)
        ]
        tail = [2, -1] if all(np.prod([s[a] for a in order[len(kept) :]]) % 2 == 0 for s in x.shapes) else [-1]
        target = self.node("Concat", [*parts, self.constant(tail)], axis=0)
        return self.derived(
            self.node("Reshape", [x.name, target]), x, lambda a: a.reshape([a.shape[axis] for axis in kept] + tail)
        )

    def step_slice(self, x):
        axis, step = self.axis(x), self.random.choice([1, 1, 1, 2, -1])
        start, end = (
            (-1, -FAR)
            if step < 0
            else (self.random.choice([0, 0, 1, -2]), self.random.choice([FAR, -1, 1, 2, 3, None]))
        )
        bound = self.dim_of(x, axis) if end is None else self.constant([end])
        name = self.node("Slice", [x.name, self.constant([start]), bound, self.constant([axis]), self.constant([step])])
        return self.derived(name, x, lambda array: np.moveaxis(np.moveaxis(array, axis, 0)[start:end:step], 0, axis))

    def step_gather(self, x):
        axis, index = self.axis(x), self.random.choice([0, -1, [0], [-1, 0]])
        return self.derived(
            self.node("Gather", [x.name, self.constant(index)], axis=axis), x, lambda array: array.take(index, axis)
        )

    def step_concat(self, x):
        axis = self.axis(x)
        other = self.partner(x, lambda a, b: len(a) == len(b) and list(np.delete(a, axis)) == list(np.delete(b, axis)))
        shapes = [np.concatenate([np.zeros(a), np.zeros(b)], axis).shape for a, b in zip(x.shapes, other.shapes)]
        return Value(self.node("Concat", [x.name, other.name], axis=axis), shapes)

    def step_split(self, x):
        axis = self.axis(x)
        if (x.size(axis) or 1) % 2:
            return None
        names = self.node("Split", [x.name], 2, axis=axis, **({"num_outputs": 2} if self.opset >= 18 else {}))
        first, second = (self.derived(name, x, lambda array: np.split(array, 2, axis)[0]) for name in names)
        self.values.append(first)
        return second

    def step_pad(self, x):
        pads = [self.random.choice([0, 0, 1]) if axis % x.rank >= x.rank - 2 else 0 for axis in range(2 * x.rank)]
        widths = list(zip(pads[: x.rank], pads[x.rank :]))
        return self.derived(self.node("Pad", [x.name, self.constant(pads)]), x, lambda array: np.pad(array, widths))

    def step_reduce(self, x):
        op, axis, keeps = (
            self.random.choice(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceL1"]),
            self.axis(x),
            self.random.randrange(2),
        )
        name = self.with_axes(op, x.name, [axis], 13 if op == "ReduceSum" else 18, keepdims=keeps)
        return self.derived(name, x, lambda array: array.sum(axis, keepdims=bool(keeps)))

    def step_matmul(self, x):
        width = self.random.choice([2, 4])
        if not x.size(-1):
            return None
        return self.derived(
            self.node("MatMul", [x.name, self.weight(x.size(-1), width)]),
            x,
            lambda a: a @ np.zeros((x.size(-1), width)),
        )

    def step_conv(self, x):
        if x.rank not in (3, 4) or not x.size(1):
            return None
        op, groups = self.random.choice(["Conv", "ConvTranspose"]), self.random.choice([1, x.size(1)])
        channels = (2 * groups, x.size(1) // groups) if op == "Conv" else (x.size(1), 2)
        inputs = [x.name, self.weight(*channels, *[3] * (x.rank - 2)), self.weight(2 * groups)][
            : self.random.choice([2, 3])
        ]
        name = self.node(op, inputs, group=groups, pads=[1] * 2 * (x.rank - 2))
        return Value(name, [(shape[0], 2 * groups, *shape[2:]) for shape in x.shapes])

    def step_batch_normalization(self, x):
        if x.rank < 2 or not x.size(1):
            return None
        return self.derived(
            self.node("BatchNormalization", [x.name, *(self.weight(x.size(1), low=0.5) for _ in range(4))]), x
        )

    def step_scale_by_size(self, x):
        size = self.node(
            self.random.choice(["Add", "Div", "Mod", "Sub"]), [self.dim_of(x, self.axis(x)), self.constant([4])]
        )
        return self.derived(self.node("Add", [x.name, self.node("Cast", [size], to=TensorProto.FLOAT)]), x)

    def subgraph(self, x, inputs=(), outputs=list):
        """A graph that keeps the shape of x, and may read any outer value."""
        outer, self.nodes, self.values = (self.nodes, self.values), [], list(self.values)
        self.depth += 1
        start = x
        for _ in range(self.random.randrange(4)):
            x = (
                self.random.choice(
                    [self.step_unary, self.step_binary, self.step_cast, self.step_scale_by_size, self.step_if]
                )(x)
                or x
            )
        names = [*outputs(), self.node("Identity", [x.name]) if x is start else x.name]
        graph = helper.make_graph(
            self.nodes, self.fresh(), inputs, [helper.make_empty_tensor_value_info(name) for name in names]
        )
        (self.nodes, self.values), self.depth = outer, self.depth - 1
        return graph

    def step_if(self, x):
        if self.depth > 1:
            return None
        on_size = self.node("Equal", [self.dim_of(x, self.axis(x)), self.constant([self.random.choice([1, 2])])])
        condition = self.random.choice(["flag", on_size])
        return self.derived(self.node("If", [condition], then_branch=self.subgraph(x), else_branch=self.subgraph(x)), x)

    def step_loop(self, x):
        counter, going, state = self.fresh(), self.fresh(), self.fresh()
        inputs = [helper.make_tensor_value_info(*each) for each in ((counter, 7, []), (going, 9, []), (state, 1, None))]
        body = self.subgraph(self.derived(state, x), inputs, lambda: [self.node("Identity", [going])])
        return self.derived(self.node("Loop", [self.constant(self.random.randrange(3)), "", x.name], body=body), x)

    def build(self):
        declared = {
            f"x{i}": [self.random.choice(["N", "M", 1, 2, 3, 4]) for _ in range(self.random.randint(2, 4))]
            for i in range(2)
        }
        self.values = [
            Value(name, [tuple(sizes.get(dim, dim) for dim in dims) for sizes in SETTINGS])
            for name, dims in declared.items()
        ]
        self.values.append(Value(self.weight(2, 1, 4), [(2, 1, 4)] * 2))
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        favourites = self.random.sample(steps, 4) * 5 + steps
        made = []
        while len(made) < 24:
            x = self.values[-1] if made and self.random.random() < 0.75 else self.random.choice(self.values)
            result = self.random.choice(favourites)(x)
            if result and 0 < result.rank < 6 and all(0 < np.prod(shape) < 5000 for shape in result.shapes):
                self.values.append(result)
                made.append(result)
        outputs = {value.name: value for value in [*self.random.sample(made, 3), made[-1]]}.values()
        inputs = [helper.make_tensor_value_info(name, 1, dims) for name, dims in declared.items()]
        shapes = [{value.name: list(value.shapes[i]) for value in self.values[:2]} for i in range(len(SETTINGS))]
        model = self.model([*inputs, helper.make_tensor_value_info("flag", 9, [])], outputs)
        return model, shapes


def random_model(seed: int) -> tuple[onnx.ModelProto, list[dict[str, list[int]]]]:
    """The model, and two sets of input shapes that it accepts."""
    return Builder(seed).build()
