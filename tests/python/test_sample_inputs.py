"""Each array goes to the input, and the sample, that it was meant for."""

from pathlib import Path

import numpy as np
import onnx
import onnxsmith
import pytest
from support import tool

ONE = "g (float[N] a) => (float[N] y) { y = Neg(a) }"
TWO = "g (float[N] a, float[1] w, float[M] b) => (float[K] y) <float[1] w = {1}> { y = Concat<axis = 0>(a, w, b) }"
A, B, C = (tool.noise(size) for size in (2, 3, 4))


class Tensor:
    """As one of torch that needs a gradient."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        raise RuntimeError("Use tensor.detach().numpy() instead.")

    def detach(self):
        return self

    def cpu(self):
        return self.array


def optimized(model, samples):
    return onnxsmith.optimize(model, sample_inputs=samples).report.verification


def compared(model, samples):
    onnx.save(model, "m.onnx")
    return onnxsmith.compare("m.onnx", "m.onnx", sample_inputs=samples).verification


@pytest.mark.parametrize("call", [optimized, compared])
@pytest.mark.parametrize(
    ("graph", "samples", "seen"),
    [
        (TWO, (A, B), ["a=[2], b=[3]"]),
        (TWO, (Tensor(A), [1, 2, 3]), ["a=[2], b=[3]"]),
        (TWO, [(A, B), (C, A)], ["a=[2], b=[3]", "a=[4], b=[2]"]),
        (TWO, ((A, A), [B, B]), ["a=[2], b=[2]", "a=[3], b=[3]"]),
        (TWO, ({"b": A, "a": B}, {"a": C, "b": C}), ["a=[3], b=[2]", "a=[4], b=[4]"]),
        (ONE, A, ["a=[2]"]),
        (ONE, (A,), ["a=[2]"]),
        (ONE, (A, B), ["a=[2]", "a=[3]"]),
        (ONE, [A, (B,), [1, 2, 3, 4]], ["a=[2]", "a=[3]", "a=[4]"]),
        (ONE, {"a": A.astype(object)}, ["a=[2]"]),
    ],
)
def test_arrays_make_up_the_samples(call, graph, samples, seen):
    assert call(tool.parse(graph), samples).samples == [f"given data, {shapes}" for shapes in seen]


@pytest.mark.parametrize(
    ("graph", "samples", "cause"),
    [
        (TWO, (A, B, C), r"3 array\(s\), but the model has 2 input\(s\): \['a', 'b'\]"),
        (TWO, (A,), r"1 array\(s\), but the model has 2"),
        (ONE, [(A, A)], r"2 array\(s\), but the model has 1"),
        (TWO, [A, B], "list of arrays without names"),
        (TWO, (A, {"b": B}), "mixes arrays with dicts"),
        (TWO, (A, (B, B)), "mixes arrays with dicts, tuples"),
        (TWO, (A, None), "NoneType"),
        (ONE, {"a": [[1], [2, 3]]}, "numpy makes no array"),
        (ONE, {"a": np.array(["x", float("nan")], object)}, "float nan"),
        (ONE, {"a": ["x", 1]}, "only texts, or only numbers"),
        (ONE, {"a": ["x\0"]}, "NUL"),
        (ONE, {"a\0b": A}, "NUL"),
        (ONE, True, "bool"),
    ],
)
def test_what_is_ambiguous_is_refused(graph, samples, cause):
    with pytest.raises(onnxsmith.UsageError, match=cause):
        optimized(tool.parse(graph), samples)


@pytest.mark.parametrize(
    "texts",
    [
        np.array([["é", ""], ["ab", "c"]], object),
        np.array([["é".encode(), b""], [b"ab", "c"]], object),
        np.array([["é", "ab"], ["", "c"]], object).T,
        np.array([["é".encode(), b""], [b"ab", b"c"]]),
        np.array([["é", ""], ["ab", "c"]], np.dtypes.StringDType()),
        np.array([["é", ""], ["ab", "c"]]),
        [["é", ""], ["ab", "c"]],
    ],
)
def test_texts_arrive_as_they_are(texts):
    ports = "g (string[2,2] x) => (bool[2,2] y)"
    matches = tool.parse(ports + " { y = Equal(x, k) }", opset=19, k=np.array([["é", ""], ["ab", "c"]], object))
    always = tool.parse(ports + " { y = Equal(x, x) }", opset=19)
    assert onnxsmith.compare(matches, always, sample_inputs={"x": texts}).agree
    assert not onnxsmith.compare(matches, always, sample_inputs={"x": np.full((2, 2), "c", object)}).agree


def test_files_may_come_from_an_iterator_a_folder_or_a_tensor_file():
    Path("data").mkdir()
    np.savez("data/0.npz", a=A)
    np.savez("data/1.npz", a=B)
    onnx.save_tensor(onnx.numpy_helper.from_array(C, "a"), "a.pb")
    both = ["given data, a=[2]", "given data, a=[3]"]
    assert sorted(optimized(tool.parse(ONE), Path("data").glob("*.npz")).samples) == both
    assert optimized(tool.parse(ONE), "data").samples == both
    assert optimized(tool.parse(ONE), "a.pb").samples == ["given data, a=[4]"]
