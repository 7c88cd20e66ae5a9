"""The main jobs in the program of another platform, beside the same in this machine's own."""

import os
import subprocess

import pytest
from support import tool

MODEL = tool.ROOT / "examples" / "tiny_lm.onnx"


@pytest.mark.parametrize("flags", ["", "--opset 23", "--precision fp16", "--weights-only", "--quantize int8"])
def test_a_result_is_verified(tmp_path, flags):
    result = tool.optimize_file(MODEL, tmp_path / "out.onnx", *flags.split()).assert_valid()
    assert result.verdict["status"] == "verified"


@pytest.mark.parametrize("flags", ["", "--opset 23", "--precision fp16", "--precision bf16", "--minimize size"])
def test_the_bytes_are_those_of_linux_on_x86(tmp_path, flags):
    arguments = ["optimize", MODEL, "--no-verify", *flags.split(), "-o"]
    subprocess.run([os.environ["ONNXSMITH_NATIVE_TOOL"], *arguments, tmp_path / "native.onnx"], check=True)
    assert tool.run(*arguments, tmp_path / "emulated.onnx").returncode == 0
    assert (tmp_path / "emulated.onnx").read_bytes() == (tmp_path / "native.onnx").read_bytes()
