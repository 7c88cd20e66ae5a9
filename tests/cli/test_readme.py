"""The README's commands and its Python run as they are written."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import openvino, tool

README = (tool.ROOT / "README.md").read_text()
COMMANDS = re.findall(r"^    (?:onnxsmith|\./dev run) (.*)", README, re.M)


@pytest.fixture
def folder(tmp_path):
    for name in ("model.onnx", "model.opt.onnx", "models/a.onnx", "examples/tiny_lm.onnx"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(tool.ROOT / "examples/tiny_lm.onnx", tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("command", COMMANDS)
def test_command(command, folder, monkeypatch):
    monkeypatch.setenv("ONNXSMITH_OPENVINO_PACKAGE", str(openvino.package()))
    done = tool.run(*shlex.split(command, comments=True), cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_output_that_is_shown_is_what_is_printed(folder):
    def without_version(text):
        return re.sub(r"Runtime [\d.]+", "Runtime", text)

    printed = tool.run(*shlex.split(COMMANDS[0]), cwd=folder).stdout
    assert without_version(printed) == without_version(re.search(r"```\n(.*?)```", README, re.S)[1])


def test_python(folder):
    variables = os.environ | {"PYTHONPATH": str(tool.ROOT / "python"), "ONNXSMITH_EXECUTABLE": str(tool.TOOL)}
    script = re.search(r"```python\n(.*?)```", README, re.S)[1]
    assert b"verified" in subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=variables)
