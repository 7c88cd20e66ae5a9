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


def pytest_addoption(parser):
    parser.addoption("--all-operator-tests", action="store_true", help="run all of ONNX's operator tests, not a sample")
    parser.addoption("--seeds", type=int, default=200, help="how many random graphs to try")
