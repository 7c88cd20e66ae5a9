import os

# Before anything loads ONNX Runtime, some builds of which upload telemetry as they start.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# The tool then checks the graph after each pass.
os.environ["ONNXSMITH_CHECK_PASSES"] = "1"

import onnx
import pytest
from support import tool


@pytest.fixture
def optimize(tmp_path):
    """Runs `optimize` on a ModelProto, or on the text of a graph at opset 17."""

    def call(model, *flags, output="out.onnx"):
        onnx.save(tool.parse(model) if isinstance(model, str) else model, tmp_path / "in.onnx")
        return tool.optimize_file(tmp_path / "in.onnx", tmp_path / output, *flags)

    return call


@pytest.fixture
def check(tmp_path):
    """The report of `check`, without its notes on unnamed nodes, and with its findings' codes as "codes"."""

    def call(model, *flags):
        onnx.save(tool.parse(model) if isinstance(model, str) else model, tmp_path / "checked.onnx")
        report = tool.check_file(tmp_path / "checked.onnx", *flags)
        report["findings"] = [finding for finding in report["findings"] if finding["code"] != "unnamed-node"]
        return report | {"codes": [finding["code"] for finding in report["findings"]]}

    return call


def pytest_addoption(parser):
    parser.addoption("--all-operator-tests", action="store_true", help="run all of ONNX's operator tests, not a sample")
    parser.addoption("--seeds", type=int, default=200, help="how many random graphs to try")
