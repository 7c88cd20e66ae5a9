"""Things that happen to a run from outside. Each must end in a clear message, with nothing lost or left behind."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import onnx
import pytest
from support import tool

EARLIER = b"an earlier output"
# Its verification lasts until the runtime is killed.
ENDLESS = """g (float[64,64] x) => (float[64,64] y) <int64 trips = {1000000000000}> {
  y = Loop(trips, , x) <body = b (int64 i, bool c, float[64,64] v) => (bool d, float[64,64] u) {
    d = Identity(c) p = MatMul(v, w) u = Tanh(p) }> }"""


def busy_workers(parent):
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            fields = path.read_text().rsplit(")", 1)[1].split()
            if int(fields[1]) == parent and int(fields[11]) > 0.3 * os.sysconf("SC_CLK_TCK"):
                yield int(path.parent.name)


class Run:
    def __init__(self, folder, *flags):
        self.folder = folder
        self.process = subprocess.Popen(
            [tool.TOOL, "optimize", "in.onnx", "-o", "out.onnx", *flags],
            cwd=folder,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while not list(busy_workers(self.process.pid)):
            assert self.process.poll() is None, self.process.stderr.read()
            time.sleep(0.01)

    def end(self, worker_signal=signal.SIGKILL):
        while self.process.poll() is None:
            for worker in busy_workers(self.process.pid) if worker_signal else []:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(worker, worker_signal)
            time.sleep(0.01)
        tool.assert_no_process_in_session(self.process.pid)
        assert not list(self.folder.glob(".*"))
        return self.process.returncode, self.process.communicate()[1]


@pytest.fixture
def folder(tmp_path):
    onnx.save(tool.parse(ENDLESS, w=tool.noise(64, 64)), tmp_path / "in.onnx")
    (tmp_path / "out.onnx").write_bytes(EARLIER)
    return tmp_path


@pytest.mark.parametrize("send", [os.killpg, os.kill])
def test_ctrl_c(folder, send):
    run = Run(folder)
    send(run.process.pid, signal.SIGINT)
    status, message = run.end(worker_signal=None)
    assert status == -signal.SIGINT and "interrupted" in message
    assert (folder / "out.onnx").read_bytes() == EARLIER


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_runtime_leaves_the_result_unverified(folder, number):
    status, message = Run(folder).end(number)
    assert status == 0 and "unverified" in message and "the runtime was killed" in message
    onnx.checker.check_model(folder / "out.onnx")


def test_a_killed_runtime_fails_a_run_that_must_be_verified(folder):
    status, message = Run(folder, "--require-verified").end()
    assert status == 1 and "the runtime was killed" in message
    assert (folder / "out.onnx").read_bytes() == EARLIER


@pytest.mark.parametrize("lost", [10, 16000])
def test_an_input_that_is_cut_short(folder, lost):
    run = Run(folder)
    os.truncate(folder / "in.onnx", (folder / "in.onnx").stat().st_size - lost)
    status, message = run.end()
    assert status == 3 and "cut short" in message
    assert (folder / "out.onnx").read_bytes() == EARLIER


def test_of_two_runs_with_one_output_the_later_gives_way(folder):
    run = Run(folder)
    assert tool.run("optimize", tool.ROOT / "examples/tiny_lm.onnx", "-o", folder / "out.onnx").returncode == 0
    first = (folder / "out.onnx").read_bytes()
    status, message = run.end()
    assert status == 4 and 'another process wrote "out.onnx"' in message
    assert (folder / "out.onnx").read_bytes() == first


def test_a_full_disk(tmp_path):
    mount = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        f'mount -t tmpfs -o size=64k none "{tmp_path}" && "$@"',
        "sh",
    ]
    if subprocess.run([*mount, "true"], capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted here")
    script = 'cd "$1"; echo earlier > out.onnx; "$2" optimize "$3" -o out.onnx; echo $?; ls -A; cat out.onnx'
    arguments = [tmp_path, tool.TOOL, tool.ROOT / "examples/tiny_lm.onnx"]
    done = subprocess.run([*mount, "sh", "-c", script, "sh", *arguments], capture_output=True, text=True)
    assert done.stdout.split() == ["4", "out.onnx", "earlier"]
    assert "No space left" in done.stderr and "Free some space" in done.stderr


def test_a_report_that_cannot_be_written():
    with Path("/dev/full").open("w") as full:
        command = [tool.TOOL, "inspect", tool.ROOT / "examples/tiny_lm.onnx", "--json"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 4 and "could not be written to stdout" in done.stderr
