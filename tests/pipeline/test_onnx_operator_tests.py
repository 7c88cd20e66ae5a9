"""ONNX's own operator tests must still give their expected outputs: as they are, with their inputs turned into
constants, and raised to a later opset. Those that the runtime cannot run to begin with are skipped."""

from pathlib import Path

import numpy as np
import onnx
import onnx.backend.test
import onnxruntime
import pytest
from onnx import numpy_helper

DATA = Path(onnx.backend.test.__file__).parent / "data"
FOLDERS = sorted(
    path.parent
    for group in ("node", "pytorch-converted", "pytorch-operator")
    for path in (DATA / group).glob("*/model.onnx")
)
SAMPLE_STEP = 16


def pytest_generate_tests(metafunc):
    folders = FOLDERS if metafunc.config.getoption("all_operator_tests") else FOLDERS[::SAMPLE_STEP]
    metafunc.parametrize("folder", folders, ids=lambda folder: folder.name)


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


def assert_gives(model, feeds, expected):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    assert_close(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds), expected)


def passes_full_check(model):
    """ONNX rejects some of its own tests, such as MeanVarianceNormalization with default axes."""
    try:
        onnx.checker.check_model(model, full_check=True)
    except onnx.shape_inference.InferenceError:
        return False
    return True


@pytest.mark.parametrize("form", ["as it is", "constant", "raised"])
def test_operator(folder, form, optimize):
    model = onnx.load(folder / "model.onnx")
    inputs = [
        value for value in model.graph.input if value.name not in {tensor.name for tensor in model.graph.initializer}
    ]
    feeds = dict(zip((value.name for value in inputs), read(folder, "input", inputs)))
    expected = read(folder, "output", model.graph.output)
    if form == "constant":
        for value in inputs:
            if value.type.HasField("tensor_type"):
                model.graph.initializer.append(numpy_helper.from_array(feeds.pop(value.name), value.name))
                if model.ir_version >= 4:
                    model.graph.input.remove(value)
    opset = next((entry.version for entry in model.opset_import if entry.domain == ""), 0)
    if form == "raised" and not 7 <= opset < 23:
        pytest.skip("there is nothing to raise")
    try:
        assert_gives(model, feeds, expected)
    except Exception:
        pytest.skip("the runtime does not give the expected outputs for the original")

    result = optimize(model, "--no-verify", *(["--opset", "23"] if form == "raised" else []))
    if form == "raised" and result.status == 2:
        pytest.skip(result.stderr)
    # The tests declare the true output shapes, so a correction would be a fault of inference.
    assert result.status == 0, result.stderr
    assert "correct-output-types" not in result.changes
    if passes_full_check(model):
        result.assert_valid()
    # The runtime that folds constants may be older than the one that these tests run.
    assert [warning for warning in result.report["warnings"] if "too old for this opset" not in warning] == []
    assert_gives(result.model, feeds, expected)
