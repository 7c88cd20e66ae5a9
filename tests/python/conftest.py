import pytest
from support import tool


@pytest.fixture(autouse=True)
def built_tool(monkeypatch, tmp_path):
    monkeypatch.setenv("ONNXSMITH_EXECUTABLE", str(tool.TOOL))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model():
    text = "g (float[N,256] file) => (float[N,256] y) { m = MatMul(file, w) i = Identity(m) y = Relu(i) }"
    return tool.parse(text, w=tool.noise(256, 256))
