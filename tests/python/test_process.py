"""No failure of the executable goes unnoticed, and it never outlives its caller."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import onnx
import onnxsmith
import pytest
from support import tool

ENDLESS = "g (float[2] x) => (float[2] y) <bool go = {1}> { y = Loop(, go, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) { d = Identity(c) w = Neg(v) }> }"


def compare(model, **options):
    return onnxsmith.compare(model, model, **options)


CALLS = [onnxsmith.optimize, onnxsmith.check, onnxsmith.inspect, compare]


@pytest.fixture
def script(monkeypatch, tmp_path):
    """Puts a shell script in the place of the executable, which is "$TOOL" there."""

    def install(text):
        path = tmp_path / "script"
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        monkeypatch.setenv("TOOL", str(tool.TOOL))
        monkeypatch.setenv("ONNXSMITH_EXECUTABLE", str(path))

    return install


@pytest.mark.parametrize("call", [onnxsmith.optimize, onnxsmith.inspect, compare])
def test_a_page_that_cannot_be_written_raises(call, model):
    Path("page.html").mkdir()
    with pytest.raises(onnxsmith.OutputError, match=r"page\.html"):
        call(model, report="page.html")


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("status", "kind"), [(3, onnxsmith.InputError), (4, onnxsmith.OutputError)])
def test_a_failure_after_the_report_raises(call, status, kind, script, model):
    script(f'"$TOOL" "$@"; printf "warning: early\\nerror: late\\nAdvice.\\n" >&2; exit {status}')
    with pytest.raises(kind, match=r"^late\nAdvice\.$"):
        call(model)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("before", ['"$TOOL" "$@"', "printf '{\"version\":'"])
def test_a_tool_that_is_killed_raises(call, before, script, model):
    script(f"{before}; kill -KILL $$")
    with pytest.raises(onnxsmith.Error, match="signal 9"):
        call(model)


def test_a_tool_that_reads_no_arguments_is_heard(script, model):
    script("echo 'error: too old' >&2; exit 2")
    with pytest.raises(onnxsmith.UsageError, match=r"^too old$"):
        onnxsmith.optimize(model, set_metadata={"k": "x" * (1 << 20)})


def test_models_that_cannot_be_run_are_a_result():
    result = compare(tool.parse("g (float[2] x) => (float[2] y) { y = acme.Magic(x) }", imports=', "acme" : 1'))
    assert not result.agree and result.verification.status == "unverified"


def test_calls_leave_no_descriptor_open(model):
    before = set(Path("/proc/self/fd").iterdir())
    for call in CALLS:
        call(model)
    assert set(Path("/proc/self/fd").iterdir()) == before


@pytest.mark.parametrize(
    ("number", "source"),
    [(signal.SIGINT, "onnx.load('m.onnx')"), (signal.SIGTERM, "'m.onnx'"), (signal.SIGKILL, "'m.onnx'")],
)
def test_the_tool_ends_with_its_caller_and_leaves_nothing(number, source, tmp_path):
    onnx.save(tool.parse(ENDLESS), "m.onnx")
    program = f"import signal, onnx, onnxsmith; signal.signal(signal.SIGINT, signal.default_int_handler); onnxsmith.optimize({source}, 'out.onnx')"
    variables = os.environ | {"PYTHONPATH": str(tool.ROOT / "python"), "TMPDIR": str(tmp_path)}
    python = subprocess.Popen(
        [sys.executable, "-c", program], env=variables, stderr=subprocess.PIPE, start_new_session=True
    )
    while not list(tmp_path.glob(".onnxsmith-*")):
        assert python.poll() is None
        time.sleep(0.01)
    python.send_signal(number)
    assert (b"KeyboardInterrupt" in python.communicate(timeout=30)[1]) == (number == signal.SIGINT)
    tool.assert_no_process_in_session(python.pid)
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]
