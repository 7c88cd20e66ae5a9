"""Builds seeded random models whose sizes are awkward at run time, and the feeds that make them so.

Sizes are 0, odd, computed through floats, or different under one name. A dim is tracked as its size in each of a pool
of settings, from which the feeds are picked once the graph is known.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from support.node_writer import NodeWriter
from support.size_arithmetic import SizeArithmetic

POOL = 2048
MOST_ELEMENTS = 60_000


@dataclass
class Value:
    name: str
    dims: list

    @property
    def rank(self):
        return len(self.dims)

    def size(self, axis):
        """None if it is dynamic."""
        return fixed(self.dims[axis])


@dataclass
class Sample:
    feed: dict
    has_empty_dim: bool
    is_on_boundary: bool


def fixed(dim):
    return int(dim[0]) if (dim == dim[0]).all() else None


def always(size):
    return np.full(POOL, size)


def product(dims):
    return reduce(np.multiply, dims, always(1))


def replaced(dims, axis, *new):
    return [*dims[:axis], *new, *dims[axis + 1 :]]


class Builder(NodeWriter):
    def __init__(self, seed):
        super().__init__(seed)
        self.arithmetic = SizeArithmetic(self)
        self.inputs, self.outputs, self.values, self.symbols, self.masks = [], [], [], {}, {}
        self.usable, self.miscopied = always(True), always(False)
        self.allows_zero = self.opset >= 14 and self.random.random() < 0.4

    def value(self, name, dims):
        """Settings in which a size is undefined or huge are never fed, as they could exhaust the memory."""
        self.usable &= (np.min(dims, axis=0) >= 0) & (product([np.maximum(d, 1) for d in dims]) <= MOST_ELEMENTS)
        self.values.append(Value(name, dims))
        return self.values[-1]

    def symbol(self, name, most, may_be_empty=True):
        if name not in self.symbols:
            is_empty = self.numbers.random(POOL) < (0.2 if may_be_empty else 0)
            self.symbols[name] = np.where(is_empty, 0, self.numbers.integers(1, most + 1, POOL))
        return name

    def input(self, *dims, declared=None):
        value = self.value(self.fresh(), [self.symbols[d] if isinstance(d, str) else always(d) for d in dims])
        self.inputs.append((value, helper.make_tensor_value_info(value.name, 1, declared or dims)))
        return value

    def size_of(self, dim):
        """Mostly read where the dim first appears, as a Shape of a later value keeps that value from being merged."""
        holders = [(x, axis) for x in self.values for axis in range(x.rank) if x.dims[axis] is dim]
        return self.dim_of(*(holders[0] if self.random.random() < 0.75 else self.random.choice(holders)))

    def listed(self, entries):
        return self.node("Concat", [self.constant([e]) if isinstance(e, int) else e for e in entries], axis=0)

    def batch(self):
        return self.symbol("N", 3) if self.random.random() < 0.7 else 1

    def dynamic_axes(self, x):
        return [axis for axis in range(x.rank) if x.size(axis) is None]

    # Each source gives the value from which a strand of steps starts.

    def source_image(self):
        batch = self.batch()
        sides = [self.symbol(self.fresh(), 64, may_be_empty=False) for _ in range(2)]
        # Only one input has the name, so that it says nothing of any other.
        is_taken = any(dim.dim_param == "size" for _, info in self.inputs for dim in info.type.tensor_type.shape.dim)
        shares_name = not is_taken and self.random.random() < 0.5
        return self.input(batch, 3, *sides, declared=[batch, 3, "size", "size"] if shares_name else None)

    def source_signal(self):
        x = self.input(self.batch(), 1, self.symbol("T", 900, may_be_empty=False))
        if self.opset < 18 or self.random.random() < 0.5:
            return x
        first, second = self.node("Split", [x.name], 2, axis=2, num_outputs=2)
        self.outputs.append(self.value(second, replaced(x.dims, 2, x.dims[2] // 2)))
        return self.value(first, replaced(x.dims, 2, (x.dims[2] + 1) // 2))

    def source_cache(self):
        batch = self.batch()
        past, new = self.input(batch, 2, self.symbol("P", 30), 3), self.input(batch, 2, self.symbol("S", 5, False), 3)
        if self.random.random() < 0.5:
            self.miscopied = always(False)
            past = self.step_reshapes(past, comes_back=True)
            # The runtime lets an empty input of another shape into a Concat, and leaves part of the output unwritten.
            self.usable &= ~self.miscopied
        name = self.node("Concat", [past.name, new.name], axis=self.random.choice([2, -2]))
        return self.value(name, replaced(new.dims, 2, past.dims[2] + new.dims[2]))

    def source_detections(self):
        count = self.symbol("K", 40)
        scores, boxes = (
            self.input(count),
            self.input(count, *self.random.choice([[4], [self.symbol("C", 7, False), 2]])),
        )
        hits = self.masks[scores.name] = np.minimum(self.symbols[self.symbol(self.fresh(), 30)], scores.dims[0])
        mask = self.node("Greater", [scores.name, self.constant(0, np.float32)])
        op = self.random.choice(["Compress", "Gather", "GatherND"])
        if op == "Compress":
            name = self.node(op, [boxes.name, mask], axis=0)
        elif op == "Gather":
            name = self.node(op, [boxes.name, self.with_axes("Squeeze", self.node("NonZero", [mask]), [0])])
        else:
            name = self.node(op, [boxes.name, self.node("Transpose", [self.node("NonZero", [mask])], perm=[1, 0])])
        return self.value(name, replaced(boxes.dims, 0, hits))

    def source_rows(self):
        return self.input(1, self.symbol("K", 40), self.symbol("C", 7, False), self.random.choice([2, "C", 5]))

    def swapped(self):
        """A Reshape that nothing but allowzero can spell, so that it is certain which opset the model needs."""
        x = self.input(self.symbol("A", 3), self.symbol("B", 3))
        target = self.listed([self.dim_of(x, 1), self.dim_of(x, 0)])
        return self.value(self.node("Reshape", [x.name, target], allowzero=1), x.dims[::-1])

    # Each step takes a value and gives another, or None where it does not apply.

    def step_unary(self, x):
        return self.value(self.node(self.random.choice(["Relu", "Neg", "Tanh"]), [x.name]), x.dims)

    def step_transpose(self, x):
        perm = self.random.sample(range(x.rank), x.rank)
        return self.value(self.node("Transpose", [x.name], perm=perm), [x.dims[axis] for axis in perm])

    def step_matmul(self, x):
        if x.rank < 2 or not x.size(-1):
            return None
        name = self.node("Add", [self.node("MatMul", [x.name, self.weight(x.size(-1), 3)]), self.weight(3)])
        return self.value(name, [*x.dims[:-1], always(3)])

    def step_sum(self, x):
        axis = self.random.randrange(x.rank)
        return self.value(self.with_axes("ReduceSum", x.name, [axis]), replaced(x.dims, axis, always(1)))

    def step_concat(self, x):
        axis = self.random.randrange(x.rank)
        return self.value(self.node("Concat", [x.name] * 2, axis=axis), replaced(x.dims, axis, 2 * x.dims[axis]))

    def step_slice(self, x):
        axis = self.random.randrange(x.rank)
        start, end, step = self.random.choice([(0, 2**31, 2), (1, 2**31, 2), (1, -1, 1), (-3, 2**31, 1), (0, -1, 3)])
        if x.size(axis) == 1:
            return None
        sizes, where = np.unique(x.dims[axis], return_inverse=True)
        kept = np.array([len(range(size)[start:end:step]) for size in sizes])[where]
        name = self.node("Slice", [x.name, *(self.constant([each]) for each in (start, end, axis, step))])
        return self.value(name, replaced(x.dims, axis, kept))

    def step_halves(self, x):
        """Swaps two halves, of which an odd size makes one longer and a size of 1 makes one empty."""
        axis = self.random.randrange(x.rank)
        size = self.size_of(x.dims[axis])
        half, axes = self.node("Div", [size, self.constant([2])]), self.constant([axis])
        halves = [self.node("Slice", [x.name, *ends, axes]) for ends in ((half, size), (self.constant([0]), half))]
        return self.value(self.node("Concat", halves, axis=axis), x.dims)

    def step_strided_conv(self, x):
        if x.rank not in (3, 4) or not x.size(1) or not all(dim[self.usable].all() for dim in x.dims[2:]):
            return None
        sides = x.rank - 2
        weight = self.weight(2, x.size(1), *[3] * sides)
        name = self.node("Conv", [x.name, weight], strides=[2] * sides, pads=[1] * 2 * sides)
        return self.value(name, [x.dims[0], always(2), *((dim + 1) // 2 for dim in x.dims[2:])])

    def step_reshapes(self, x, comes_back=False):
        start = x
        for _ in range(self.random.choice([1, 1, 2])):
            x = self.random.choice([*[self.unsqueezed, self.squeezed] * 2, self.flattened, self.regrouped])(x)
        if comes_back or self.random.random() < 0.2:
            return self.reshaped(x, [[dim] for dim in start.dims])
        return self.regrouped(x)

    def unsqueezed(self, x):
        axis = self.random.choice([0, 0, self.random.randrange(x.rank + 1)])
        return self.value(self.with_axes("Unsqueeze", x.name, [axis]), [*x.dims[:axis], always(1), *x.dims[axis:]])

    def squeezed(self, x):
        axis = next((axis for axis in range(x.rank) if x.size(axis) == 1), None)
        if axis is None or x.rank == 1:
            return self.unsqueezed(x)
        return self.value(self.with_axes("Squeeze", x.name, [axis]), replaced(x.dims, axis))

    def flattened(self, x):
        axis = self.random.randrange(x.rank + 1)
        return self.value(self.node("Flatten", [x.name], axis=axis), [product(x.dims[:axis]), product(x.dims[axis:])])

    def regrouped(self, x):
        groups = [[dim] for dim in x.dims]
        axis = self.random.choice([*range(x.rank), *(max(each - 1, 0) for each in self.dynamic_axes(x)[1:] * 3)])
        pair = groups[axis : axis + 2]
        merged = [[dim for group in pair for dim in group]]
        groups[axis : axis + 2] = self.random.choice([merged, merged, pair[::-1], [*pair, []]])
        return self.reshaped(x, groups)

    def reshaped(self, x, groups):
        """To dims that are the products of the groups, each spelled as a number, as 0, as -1 or by computing it."""
        dims = [group[0] if len(group) == 1 else product(group) for group in groups]
        allows_zero = self.allows_zero and self.random.random() < 0.5
        stays = [axis < x.rank and np.array_equal(dim, x.dims[axis]) for axis, dim in enumerate(dims)]
        # Most targets work on an empty tensor: a 0 that has moved would copy another dim, and -1 fails beside a 0.
        empty = [axis for axis, dim in enumerate(dims) if not dim[self.usable].all()]
        if len(empty) == 1 and not stays[empty[0]] and not allows_zero:
            wildcards = empty * 8 + [None]
        else:
            wildcards = [None] * (8 if empty else 2) + [self.random.randrange(len(dims))]
        wildcard, entries = self.random.choice(wildcards), []
        for axis, group in enumerate(groups):
            if axis != wildcard and axis < x.rank and not allows_zero:
                copies = (dims[axis] == 0) & (x.dims[axis] != 0)
                self.miscopied |= copies
                # docs/rewrites.md takes for granted that this does not happen while a second size is 0 as well.
                self.usable &= ~(copies & (np.sum(np.equal(dims, 0), axis=0) > 1))
            if axis == wildcard:
                entries.append(-1)
            elif stays[axis] and not allows_zero and self.random.random() < 0.2:
                entries.append(0)
            elif fixed(dims[axis]) and (not group or self.random.random() < 0.8):
                entries.append(fixed(dims[axis]))
            else:
                entries.append(reduce(lambda a, b: self.node("Mul", [a, b]), map(self.size_of, group)))
        attributes = {"allowzero": 1} if allows_zero else {}
        return self.value(self.node("Reshape", [x.name, self.listed(entries)], **attributes), dims)

    def step_computed_size(self, x):
        axes = self.dynamic_axes(x)
        if not axes:
            return None
        axis = self.random.choice([axes[-1], axes[-1], *axes])

        def read(axis):
            return self.arithmetic.real(self.size_of(x.dims[axis]), x.dims[axis])

        size = read(axis)
        real = self.arithmetic.formula(size, lambda: read(self.random.choice(axes[-2:])))
        if self.random.random() < 0.12:
            return self.resized_by_scale(x, axis, size, real)
        uses = [self.resized, self.sliced, self.counted, self.framed, self.filled, self.picked]
        return self.random.choice(uses)(x, axis, *self.arithmetic.whole(real))

    def resize(self, x, scales, sizes=""):
        absent = self.constant([], np.float32) if self.opset < 13 else ""
        inputs = [x.name, absent, scales or absent, *([sizes] if sizes else [])]
        return self.node("Resize", inputs, coordinate_transformation_mode="asymmetric", nearest_mode="floor")

    def resized_by_scale(self, x, axis, size, real):
        scale = self.arithmetic.quotient(real, size)
        self.arithmetic.note_boundary(real)
        scales = self.listed(replaced([self.constant([1], np.float32)] * x.rank, axis, scale.name))
        sizes = np.where(np.isfinite(scale.rounded), scale.rounded * size.rounded, -1).astype(np.int64)
        return self.value(self.resize(x, scales), replaced(x.dims, axis, sizes))

    # Each use of a computed size takes its name and its sizes.

    def resized(self, x, axis, name, sizes):
        entries = [name if each == axis else x.size(each) or self.size_of(x.dims[each]) for each in range(x.rank)]
        return self.value(self.resize(x, "", self.listed(entries)), replaced(x.dims, axis, sizes))

    def sliced(self, x, axis, name, sizes):
        name = self.node("Slice", [x.name, self.constant([0]), name, self.constant([axis])])
        return self.value(name, replaced(x.dims, axis, np.minimum(sizes, x.dims[axis])))

    def counted(self, x, axis, name, sizes):
        steps = self.node("Range", [self.constant(0), self.with_axes("Squeeze", name, [0]), self.constant(1)])
        return self.value(self.node("Cast", [steps], to=TensorProto.FLOAT), [sizes])

    def framed(self, x, axis, name, sizes):
        positions = self.counted(x, axis, self.node("Mul", [name, self.constant([2])]), 2 * sizes)
        target = self.listed([name, self.random.choice([2, 2, -1])])
        return self.value(self.node("Reshape", [positions.name, target]), [sizes, always(2)])

    def filled(self, x, axis, name, sizes):
        one = numpy_helper.from_array(np.ones(1, np.float32))
        return self.value(self.node("ConstantOfShape", [self.listed([name, 2])], value=one), [sizes, always(2)])

    def picked(self, x, axis, name, sizes):
        length = self.node("Add", [self.dim_of(x, axis), self.constant([1])])
        index = self.node("Sub", [self.node("Mod", [name, length]), self.constant([1])])
        self.usable &= sizes >= 0
        return self.value(self.node("Gather", [x.name, index], axis=axis), replaced(x.dims, axis, always(1)))

    def add_strand(self):
        def named(prefix):
            return [getattr(self, name) for name in dir(self) if name.startswith(prefix)]

        x = start = self.random.choice([self.source_image, *named("source_")])()
        steps = named("step_") + [self.step_reshapes] * 5 + [self.step_computed_size] * 4
        wanted = self.random.randint(2, 4)
        while wanted or x is start:
            step = self.random.choice(steps)
            result = step(x)
            if result is None:
                continue
            wanted = max(wanted - 1, 0)
            # A computed size mostly ends a branch, or too little of the data would reach the later steps.
            if result.rank > 5 or (step == self.step_computed_size and self.random.random() < 0.7):
                self.outputs.append(result)
            else:
                x = result
        self.outputs.append(x)

    def settings(self):
        """Plain ones, one for each dim that can be empty, some with several empty, and some on each boundary."""
        empties = [sizes == 0 for sizes in self.symbols.values()]
        count = np.sum(empties, axis=0)
        are_odd = np.all([sizes % 2 == 1 for sizes in self.symbols.values()], axis=0)
        wishes = [(count == 0, 2), (are_odd, 1), (count > 1, 2), *((empty & (count == 1), 1) for empty in empties)]
        for boundary in self.arithmetic.boundaries:
            wishes += [(boundary.landed & (count == 0), 3), (boundary.missed & (count == 0), 3)]
        return sorted({row for wish, most in wishes for row in np.flatnonzero(wish & self.usable)[:most]})

    def sample(self, row):
        feed = {}
        for value, _ in self.inputs:
            data = self.numbers.uniform(-1, 1, [dim[row] for dim in value.dims]).astype(np.float32)
            if value.name in self.masks:
                data = np.where(self.numbers.permutation(data.size) < self.masks[value.name][row], 1, -1) * np.abs(data)
            feed[value.name] = data.astype(np.float32)
        return Sample(
            feed,
            has_empty_dim=any(sizes[row] == 0 for sizes in self.symbols.values()),
            is_on_boundary=any(boundary.landed[row] for boundary in self.arithmetic.boundaries),
        )

    def build(self):
        for _ in range(2):
            self.add_strand()
        if self.allows_zero:
            self.outputs.append(self.swapped())
        model = self.model([info for _, info in self.inputs], self.outputs)
        return model, [self.sample(row) for row in self.settings()]


def random_sizes(seed: int) -> tuple[onnx.ModelProto, list[Sample]]:
    """The model may fail on some of its samples."""
    with np.errstate(all="ignore"):
        return Builder(seed).build()
