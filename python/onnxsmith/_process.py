"""Runs the executable, which keeps its protobuf, its libstdc++ and any crash of the runtime out of this process."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from onnxsmith._errors import Error, error_for


def executable() -> str:
    if chosen := os.environ.get("ONNXSMITH_EXECUTABLE"):
        return chosen
    # After `pip install --target`, the recorded paths do not hold.
    candidates = [Path(__file__).parent.parent / "bin" / "onnxsmith"]
    for distribution in importlib.metadata.distributions(name="onnxsmith"):
        candidates += [
            Path(file.locate()) for file in distribution.files or [] if file.parts[-2:] == ("bin", "onnxsmith")
        ]
    found = next((str(path) for path in candidates if path.is_file()), None) or shutil.which("onnxsmith")
    if found is None:
        raise Error("the onnxsmith executable is missing\nInstall the package again, or set ONNXSMITH_EXECUTABLE.")
    return found


def environment() -> dict[str, str]:
    """Names the onnxruntime that this interpreter would import, without importing it."""
    spec = importlib.util.find_spec("onnxruntime")
    return os.environ | ({"ONNXSMITH_RUNTIME_PACKAGE": str(Path(spec.origin).parent)} if spec and spec.origin else {})


def run(command: str, flags: list[str], *models: Path) -> dict[str, Any]:
    """The JSON report. An exit status that comes with one is for the caller to read there."""
    arguments = [executable(), command, "--json", *flags, "--", *map(str, models)]
    with subprocess.Popen(
        arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment()
    ) as child:
        try:
            stdout, stderr = child.communicate()
        except BaseException:
            # Asked to end, it removes its temporary files first.
            child.terminate()
            child.wait()
            raise
    if not stdout:
        message = stderr.decode(errors="replace").strip().removeprefix("error: ")
        raise error_for(child.returncode, message or f"onnxsmith ended with status {child.returncode}")
    report: dict[str, Any] = json.loads(stdout)
    return report
