"""Runs the executable, which keeps its protobuf, its libstdc++ and any crash of the runtime out of this process."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from onnxsmith._errors import Error, error_for
from onnxsmith._measures import REQUEST, MeasureFunction, answer

Functions = Mapping[bytes, MeasureFunction]


def executable() -> str:
    if chosen := os.environ.get("ONNXSMITH_EXECUTABLE"):
        return chosen
    # The first is that of Windows. After `pip install --target`, the recorded paths do not hold.
    package = Path(__file__).parent
    candidates = [package / "bin" / "onnxsmith.exe", package.parent / "bin" / "onnxsmith"]
    for distribution in importlib.metadata.distributions(name="onnxsmith"):
        candidates += [
            Path(file.locate()) for file in distribution.files or [] if file.parts[-2:] == ("bin", "onnxsmith")
        ]
    found = next((str(path) for path in candidates if path.is_file()), None) or shutil.which("onnxsmith")
    if found is None:
        raise Error("the onnxsmith executable is missing\nInstall the package again, or set ONNXSMITH_EXECUTABLE.")
    return found


def environment() -> dict[str, str]:
    """Names the engines that this interpreter would import, without importing them."""
    variables = dict(os.environ)
    for package, variable in ("onnxruntime", "ONNXSMITH_RUNTIME_PACKAGE"), ("openvino", "ONNXSMITH_OPENVINO_PACKAGE"):
        spec = importlib.util.find_spec(package)
        if spec and spec.origin:
            variables[variable] = str(Path(spec.origin).parent)
    return variables


def hang_up(lifeline: IO[bytes]) -> None:
    """The tool then removes its temporary files and ends. On Windows, terminate() would leave it no time for that."""
    with suppress(OSError):
        lifeline.close()


def converse(child: subprocess.Popen[bytes], lifeline: IO[bytes], functions: Functions) -> tuple[bytes, bytes]:
    """Like communicate(), but answers the requests for a measure that come before the report."""
    assert child.stdout is not None and child.stderr is not None
    with ThreadPoolExecutor(1) as pool:
        said = pool.submit(child.stderr.read)
        try:
            while (line := child.stdout.readline()).startswith(REQUEST):
                lifeline.write(answer(line, child.stdout, functions))
                lifeline.flush()
            return line + child.stdout.read(), said.result()
        except BaseException:
            # The pool waits for the end of stderr.
            hang_up(lifeline)
            raise


@contextmanager
def started(arguments: list[bytes], streams: int | None) -> Iterator[tuple[subprocess.Popen[bytes], IO[bytes]]]:
    """The tool, and its lifeline. The arguments go through stdin, which has no limit on their length.

    The tool ends when that pipe closes, and so does not outlive this process, however that ends.
    """
    request = b"".join(argument + b"\0" for argument in arguments)
    command = [executable(), "--arguments-from-stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=streams, stderr=streams, env=environment()) as child:
        # communicate() would close it at once.
        lifeline, child.stdin = child.stdin, None
        assert lifeline is not None
        try:
            # A tool that has failed already says why on stderr.
            with suppress(OSError):
                lifeline.write(b"%d\n" % len(request) + request)
                lifeline.flush()
            yield child, lifeline
        finally:
            hang_up(lifeline)
            child.wait()


def exchange(arguments: list[bytes], functions: Functions | None = None) -> tuple[int, bytes, bytes]:
    with started(arguments, subprocess.PIPE) as (child, lifeline):
        stdout, stderr = converse(child, lifeline, functions) if functions else child.communicate()
    return child.returncode, stdout, stderr


def accounts_for(report: dict[str, Any], command: str, status: int) -> bool:
    if status == 0:
        return True
    if command == "optimize":
        return report["models"][0]["error"] is not None
    if command == "check":
        return status == 1 and any(finding["severity"] == "error" for finding in report["findings"])
    if command == "compare":
        return status == {"verified": 0, "differs": 1}.get(report["verification"]["status"], 3)
    return False


def failure_of(status: int, stderr: bytes) -> Error:
    said = stderr.decode(errors="replace").strip()
    if status < 0:
        return Error(f"onnxsmith was ended by signal {-status} ({signal.strsignal(-status)})\n{said}".strip())
    # Warnings may come before the error.
    message = f"\n{said}".rpartition("\nerror: ")[2].strip()
    return error_for(status, message or f"onnxsmith ended with status {status} and no usable report")


def run(command: str, arguments: list[bytes], functions: Functions | None = None) -> dict[str, Any]:
    """The JSON report. A failure that it does not tell of, such as that of writing the page after it, is raised."""
    status, stdout, stderr = exchange([command.encode(), b"--json", *arguments], functions)
    try:
        report: dict[str, Any] = json.loads(stdout)
    except ValueError:
        raise failure_of(status, stderr) from None
    if not accounts_for(report, command, status):
        raise failure_of(status, stderr)
    return report
