"""Draws sizes that are computed through floats, and finds the input sizes at which their last digit decides.

Each number is worked out for a whole pool of settings at once, both as the graph rounds it and as its author meant it.
"""

import operator
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

RATIOS = [(16000, 44100), (22050, 48000), (44100, 48000), (1, 10), (7, 10), (11, 10), (1, 3), (5, 3), (3, 7), (9, 7)]
OPERATIONS = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "Min": np.minimum,
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Round": np.rint,
}


@dataclass
class Real:
    name: str
    rounded: np.ndarray
    meant: np.ndarray


@dataclass
class Boundary:
    """The settings in which a number is meant to lie where its rounding jumps, and those in which float32 misses it."""

    landed: np.ndarray
    missed: np.ndarray


class SizeArithmetic:
    def __init__(self, writer):
        self.writer, self.random = writer, writer.random
        self.boundaries = []

    def real(self, name, sizes):
        return Real(self.writer.node("Cast", [name], to=TensorProto.FLOAT), sizes.astype(np.float32), sizes * 1.0)

    def apply(self, op, *operands):
        reals = [
            each
            if isinstance(each, Real)
            else Real(self.writer.constant(each, np.float32), np.float32(each), each * 1.0)
            for each in operands
        ]
        if op in ("Add", "Mul"):
            self.random.shuffle(reals)
        return Real(
            self.writer.node(op, [each.name for each in reals]),
            OPERATIONS[op](*(each.rounded for each in reals)),
            OPERATIONS[op](*(each.meant for each in reals)),
        )

    def quotient(self, a, b):
        """PyTorch exports a division by a tensor as a product with its reciprocal."""
        if self.random.random() < 0.3:
            return self.apply("Div", a, b)
        inverse = self.apply("Reciprocal", b) if self.random.random() < 0.7 else self.apply("Div", 1, b)
        return self.apply("Mul", a, inverse)

    # Each formula takes a size, and a function that reads another.

    def resampled(self, size, _):
        up, down = self.random.choice(RATIOS)
        links = self.random.choice(
            [
                [("Mul", up), ("Div", down)],
                [("Mul", up), ("Div", down)],
                [("Mul", up), ("Mul", 1 / down)],
                [("Div", 1 / up), ("Div", down)],
                [("Mul", up / down)],
                [("Div", down / up)],
            ]
        )
        for op, number in self.random.sample(links, len(links)):
            size = self.apply(op, size, number)
        return size

    def fitted(self, size, other):
        """Scaled so that one side gets a given length."""
        side = self.random.choice([lambda: size, other, lambda: self.apply("Min", size, other())])()
        length = self.random.choice([7, 10, 24, 25])
        if self.random.random() < 0.6:
            return self.apply("Mul", size, self.quotient(length, side))
        return self.quotient(self.apply("Mul", size, length), side)

    def windows(self, size, _):
        width, hop = self.random.choice([(1, 3), (0.3, 0.7), (0.1, 0.9), (1, 7)])
        return self.apply("Add", self.quotient(self.apply("Sub", size, width), hop), self.random.choice([1, 2]))

    def shifted(self, size, _):
        for number in self.random.choice([(0.1, 0.9), (1 / 3, 2 / 3), (0.7, -0.2), (0.1, -0.1)]):
            size = self.apply("Add", size, number)
        return size

    def rooted(self, size, other):
        if self.random.random() < 0.5:
            return self.apply("Sqrt", self.resampled(self.apply("Mul", size, other()), other))
        root = self.apply("Sqrt", size)
        return self.apply("Mul", root, root)

    def formula(self, size, other):
        formulas = [*[self.resampled] * 5, *[self.fitted] * 2, self.windows, self.shifted, self.rooted]
        for formula in self.random.choices(formulas, k=self.random.choice([1, 1, 1, 2])):
            size = formula(size, other)
        return size

    def note_boundary(self, real, offset=0.0):
        nearest = np.rint(real.meant - offset) + offset
        landed = (np.abs(real.meant - nearest) < 1e-9) & (nearest > 0)
        self.boundaries.append(Boundary(landed, landed & (real.rounded != nearest)))

    def whole(self, real):
        """The name of an int64 made of it, and its sizes, which are -1 where there is none."""
        op = self.random.choice(["Floor", "Floor", "Ceil", "Ceil", "Round", None])
        self.note_boundary(real, 0.5 if op == "Round" else 0)
        real = self.apply(op, real) if op else real
        sizes = np.where(np.isfinite(real.rounded), real.rounded, -1).astype(np.int64)
        return self.writer.node("Cast", [real.name], to=TensorProto.INT64), sizes
