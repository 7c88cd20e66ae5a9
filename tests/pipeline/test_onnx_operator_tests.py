"""ONNX's own operator tests must still give their expected outputs: as they are, with their inputs turned into
constants, at other opsets, and rewritten for targets. Those that the runtime cannot run to begin with are skipped."""

from pathlib import Path

import numpy as np
import onnx
import onnx.backend.test
import onnxruntime
import pytest
from onnx import numpy_helper
from support import tool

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


def load(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def assert_gives(model, feeds, expected):
    assert_close(load(model).run(None, feeds), expected)


def passes_full_check(model):
    """ONNX rejects some of its own tests, such as MeanVarianceNormalization with default axes."""
    try:
        onnx.checker.check_model(model, full_check=True)
    except onnx.shape_inference.InferenceError:
        return False
    return True


FORMS = {
    "as it is": [],
    "constant": [],
    "raised": ["--opset", "23"],
    **{f"lowered to {opset}": ["--opset", str(opset)] for opset in (9, 12, 17)},
    **{target: ["--target", target] for target in ("tensorrt:8.2", "tensorrt", "webgpu")},
}


@pytest.mark.parametrize("form", FORMS)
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
    if form.startswith("lowered") and opset <= int(FORMS[form][1]):
        pytest.skip("there is nothing to lower")
    try:
        assert_gives(model, feeds, expected)
    except Exception:
        pytest.skip("the runtime does not give the expected outputs for the original")

    result = optimize(model, "--no-verify", *FORMS[form])
    if "--opset" in FORMS[form] and result.status == 2:
        pytest.skip(result.stderr)
    # The tests declare the true output shapes, so a correction would be a fault of inference.
    assert result.status == 0, result.stderr
    assert "correct-output-types" not in result.changes
    if passes_full_check(model):
        result.assert_valid()
    # The runtime that folds constants may be older than the one that these tests run.
    assert [warning for warning in result.report["warnings"] if "too old for this opset" not in warning] == []
    assert_gives(result.model, feeds, expected)
    if "--target" in FORMS[form]:
        assert tool.mended_by_target(tool.check_file(result.output, *FORMS[form])) == []


def test_check_predicts_which_models_lack_a_cpu_kernel(folder, tmp_path):
    model = onnx.load(folder / "model.onnx")
    model.ir_version = min(model.ir_version, 13)
    onnx.save(model, tmp_path / "model.onnx")
    try:
        load(model)
        lacks_kernel = False
    except Exception as error:
        lacks_kernel = "Could not find an implementation" in str(error) or "Kernel not found" in str(error)
        if not lacks_kernel:
            pytest.skip("it fails to load for another reason")
    findings = tool.check_file(tmp_path / "model.onnx", "--target", "cpu")["findings"]
    assert any(finding["code"].startswith("unsupported-") for finding in findings) == lacks_kernel
