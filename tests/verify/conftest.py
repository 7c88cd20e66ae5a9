import json

import onnx
import pytest
from support import tool


@pytest.fixture
def compare(tmp_path):
    """Runs `compare` on two ModelProtos, or texts of graphs. Gives the exit status and the report."""

    def call(a, b, *flags):
        for model, name in ((a, "a.onnx"), (b, "b.onnx")):
            onnx.save(tool.parse(model) if isinstance(model, str) else model, tmp_path / name)
        arguments = ["compare", tmp_path / "a.onnx", tmp_path / "b.onnx", *flags]
        done = tool.run(*arguments, "--json")
        assert tool.run(*arguments).returncode == done.returncode
        return done.returncode, json.loads(done.stdout) if done.stdout else done.stderr

    return call
