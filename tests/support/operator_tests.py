"""Reads ONNX's own operator tests, and finds out what the runtime makes of them."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from devtools import environment
from support import oracle


def as_proto(data, value):
    if isinstance(data, onnx.TensorProto):
        return data
    if value.type.HasField("tensor_type"):
        return numpy_helper.from_array(np.asarray(data), value.name)
    convert = numpy_helper.from_list if value.type.HasField("sequence_type") else numpy_helper.from_optional
    return convert(data, value.name)


def generate(folder):
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    for case in cases:
        data_set = folder / case.name / "test_data_set_0"
        data_set.mkdir(parents=True)
        onnx.save(case.model, data_set.parent / "model.onnx")
        for kind, items in zip(("input", "output"), case.data_sets[0]):
            for index, (data, value) in enumerate(zip(items, getattr(case.model.graph, kind))):
                (data_set / f"{kind}_{index}.pb").write_bytes(as_proto(data, value).SerializeToString())


# ONNX ships the code that makes them, which takes half a minute.
DATA = environment.made_once(
    environment.cache_folder() / f"operator-tests-{onnx.__version__.replace('.', '-')}",
    "ONNX's operator tests",
    generate,
)
FOLDERS = sorted(path.parent for path in DATA.glob("*/model.onnx"))


def read(folder, kind, values):
    def one(path, value):
        if value.type.HasField("tensor_type"):
            return numpy_helper.to_array(onnx.load_tensor(path))
        if value.type.HasField("sequence_type"):
            return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))

    return [one(folder / "test_data_set_0" / f"{kind}_{i}.pb", value) for i, value in enumerate(values)]


def assert_close(actual, expected):
    if isinstance(expected, list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected):
            assert_close(*pair)
    elif expected is not None and expected.dtype.kind == "f":
        coarse = expected.dtype == np.float16
        np.testing.assert_allclose(
            actual, expected, rtol=1e-2 if coarse else 1e-3, atol=1e-3 if coarse else 1e-5, strict=True
        )
    else:
        np.testing.assert_array_equal(actual, expected)


def load(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


@dataclass
class OperatorTest:
    model: onnx.ModelProto
    feeds: dict
    expected: list

    def assert_passed_by(self, model):
        assert_close(load(model).run(None, self.feeds), self.expected)


def read_test(folder, with_constant_inputs):
    model = onnx.load(folder / "model.onnx")
    inputs = oracle.required_inputs(model)
    feeds = dict(zip((value.name for value in inputs), read(folder, "input", inputs)))
    for value in inputs:
        if with_constant_inputs and value.type.HasField("tensor_type"):
            model.graph.initializer.append(numpy_helper.from_array(feeds.pop(value.name), value.name))
            if model.ir_version >= 4:
                model.graph.input.remove(value)
    return OperatorTest(model, feeds, read(folder, "output", model.graph.output))


@cache
def runtime_passes(folder, with_constant_inputs):
    test = read_test(folder, with_constant_inputs)
    try:
        test.assert_passed_by(test.model)
    except Exception:
        return False
    return True


@cache
def runtime_lacks_kernel(folder):
    """None if the model fails to load for another reason."""
    try:
        load(onnx.load(folder / "model.onnx"))
    except Exception as error:
        return True if "Could not find an implementation" in str(error) or "Kernel not found" in str(error) else None
    return False
