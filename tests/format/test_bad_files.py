"""The bad and odd files that users bring, and write faults.

Each run gets 10 s and 4 GiB of resident memory, must not die by a signal, and must change no file but OUT. A refusal
must name its cause. An accepted model must compute what the original does.
"""

from __future__ import annotations

import contextlib
import gzip
import hashlib
import io
import os
import re
import resource
import shutil
import signal
import struct
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import ModelProto, TensorProto, helper, numpy_helper
from support.tool import TOOL

from bench.models import large

SECONDS, RSS_LIMIT, MIB = 10, 4 << 30, 1 << 20
IN, OUT = "in/model.onnx", "out/result.onnx"
BODY = "p = MatMul(x, w)\n q = Identity(p)\n t = Tanh(q)\n y = Mul(t, g)"
HUGE = [100_000, 100_000]  # 40 GB of float


@dataclass
class Case:
    name: str
    files: dict[str, bytes | Path]  # the first is the input; a Path is a symlink's target
    status: int = 0
    cause: str = ""  # regex that stderr must match
    same_as: bytes | None = None  # a plain model that OUT must agree with
    keeps: Sequence[bytes] = ()  # byte strings that OUT must still hold
    runnable: Callable[[bytes], bytes] = bytes  # makes OUT fit for onnxruntime
    out: str = OUT
    flags: Sequence[str] = ()
    read_only: bool = False
    limit_file_size: bool = False
    kill_mid_write: bool = False


def model(body: str = BODY, width: int = 32, **tensors: np.ndarray) -> ModelProto:
    shape = f"float[batch, {width}]"
    proto = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 17]> main ({shape} x) => ({shape} y) {{ {body} }}'
    )
    tensors = {"w": large.matrix(0, width), "g": large.matrix(1, width)[0], **tensors}
    proto.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in tensors.items())
    return proto


def plain(body: str = BODY, width: int = 32, **tensors: np.ndarray) -> bytes:
    return model(body, width, **tensors).SerializeToString()


def external(*locations: str, pad: int = 0, omit: Sequence[str] = (), width: int = 32) -> dict[str, bytes | Path]:
    """The plain model, with its two tensors stored at the first and last of `locations`."""
    proto, data = model(width=width), dict.fromkeys(locations, b"")
    for tensor, location in zip(proto.graph.initializer, (locations[0], locations[-1])):
        offset = len(data[location]) + pad
        data[location] += bytes(pad) + tensor.raw_data
        for key, value in ("location", location), ("offset", offset), ("length", len(tensor.raw_data)):
            if key not in omit:
                tensor.external_data.add(key=key, value=str(value))
        tensor.ClearField("raw_data")
        tensor.data_location = TensorProto.EXTERNAL
    return {IN: proto.SerializeToString(), **{str(Path("in", k)): v for k, v in data.items()}}


def session(data: bytes, save_to: str = "") -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.optimized_model_filepath = 4, save_to
    return ort.InferenceSession(data, options, providers=["CPUExecutionProvider"])


def refusals(work: Path) -> Iterator[Case]:
    def case(name: str, files: bytes | dict[str, bytes | Path], cause: str) -> Case:
        return Case(name, {IN: files} if isinstance(files, bytes) else files, 3, cause)

    good = plain()
    yield case("empty file", b"", r"empty|\b(0|zero) bytes")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'5a' * 32}\nsize 4321\n"
    yield case("Git LFS pointer", pointer.encode(), r"\blfs\b")
    yield case("HTML page", b"<!DOCTYPE html>\n<html><body>404 Not Found</body></html>\n", r"html|web ?page")
    cut = r"truncat|incomplete|cut (off|short)|unexpected end|ends (early|inside)|past the end"
    for size in 1, 40, len(good) // 2, len(good) - 1:
        yield case(f"truncated at byte {size}", good[:size], cut)
    # These two cuts fall between fields and leave well-formed protobuf.
    yield case("truncated before the graph", good[:2], cut + r"|no graph|graph is missing|missing graph")
    no_opset = r"|(\bno|missing|without|lacks|specify) (an )?opset|opset.{0,20}(missing|required)"
    yield case("truncated before the opsets", good[:-6], cut + no_opset)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("archive/data.pkl", b"\x80\x02}q\x00.")
        file.writestr("archive/version", "3\n")
    yield case("PyTorch checkpoint", archive.getvalue(), r"torch|\bzip\b")
    header = b'{"w":{"dtype":"F32","shape":[4],"data_offsets":[0,16]}} '
    yield case("safetensors", struct.pack("<Q", len(header)) + header + bytes(16), "safetensors")
    yield case("tflite", struct.pack("<I4s3HxxiI", 16, b"TFL3", 6, 8, 4, 8, 3), r"tf ?lite|tensorflow lite|litert")
    flat = work.with_name("flat.ort")
    session(good, str(flat))
    yield case("ORT flatbuffer", flat.read_bytes(), r"\bort\b|flatbuffer")
    yield case("gzip", gzip.compress(good), r"gzip|compressed")

    files = external("weights.bin")
    gone = r"missing|not found|no such file|(not|n't) exist|can(no|')t open|not (a )?regular file"
    yield case("external data missing", {IN: files[IN]}, gone)
    short = cut + r"|too (short|small)|shorter|exceeds|beyond|out of bounds"
    yield case("external data short", {**files, "in/weights.bin": bytes(1000)}, short)
    escape = r"outside|escape|absolute|relative|travers"
    yield case("external location ..", external("../weights.bin"), escape)
    yield case("external location sub/../..", {**external("sub/../../weights.bin"), "in/sub/a": b""}, escape)
    yield case("external location absolute", external(str(work / "weights.bin")), escape)

    mismatch, overflow = r"\bbytes\b|size|mismatch|elements", r"overflow|too (large|big)|exceeds"
    for name, dims, size, cause in [
        ("too few bytes for dims", [32, 32], 4000, mismatch),
        ("too many bytes for dims", [32, 32], 4100, mismatch),
        ("negative dim", [-1, 32], 4096, "negative"),
        ("negative dims, right product", [-32, -32], 4096, "negative"),
        ("dims wrap to zero", [2**32, 2**32], 0, overflow),
        ("dims wrap to the right size", [2**62 + 32, 32], 4096, overflow),
    ]:
        proto = model()
        proto.graph.initializer[0].dims[:] = dims
        proto.graph.initializer[0].raw_data = bytes(size)
        yield case(name, proto.SerializeToString(), cause)

    yield case("cycle", plain("a = Add(x, b)\n b = Tanh(a)\n y = Mul(b, g)"), r"cycl|circular")
    yield case("input that nothing makes", plain("y = Add(x, ghost)"), "ghost")
    yield case("two nodes make one value", plain("twice = Tanh(x)\n twice = Relu(x)\n y = Mul(twice, g)"), "twice")
    deep = work.with_name("deep.onnx")
    large.write(deep, large.nested_graph(1000))
    yield case("nested 1000 deep", deep.read_bytes(), r"nest|deep|depth|recursion")


def shrink_huge(data: bytes) -> bytes:
    """Makes a surviving 40 GB constant small; the slice taken from it stays the same."""
    proto = onnx.load_from_string(data)
    del proto.graph.value_info[:]
    for tensor in [*proto.graph.initializer, *(a.t for n in proto.graph.node for a in n.attribute)]:
        if tensor.data_type == TensorProto.INT64 and numpy_helper.to_array(tensor).tolist() == HUGE:
            tensor.CopyFrom(numpy_helper.from_array(np.array([32, 32]), tensor.name))
    return proto.SerializeToString()


def oddities() -> Iterator[Case]:
    good = plain()

    def case(name: str, files: ModelProto | dict[str, bytes | Path], keeps: Sequence[bytes] = ()) -> Case:
        files = {IN: files.SerializeToString()} if isinstance(files, ModelProto) else files
        return Case(name, files, same_as=good, keeps=keeps)

    yield case("plain model", {IN: good})
    yield case("upper-case extension", {"in/MODEL.ONNX": good})
    yield case("no extension", {"in/model": good})
    yield Case("spaces and non-ASCII", {"in/my modèls/模型 (1).onnx": good}, same_as=good, out="out/résultat 模.onnx")
    yield Case("read-only input folder", external("weights.bin"), same_as=good, read_only=True)
    graph, weights = external("model.onnx_data").values()
    links = {
        "in/snapshots/1f/model.onnx": Path("../../blobs/a1"),
        "in/snapshots/1f/model.onnx_data": Path("../../blobs/b2"),
    }
    yield case("hub cache symlinks", {**links, "in/blobs/a1": graph, "in/blobs/b2": weights})
    yield case("external data in a subfolder", external("data/weights.bin"))
    yield case("external file per tensor", external("w.bin", "g.bin"))
    yield case("external location only", external("w.bin", "g.bin", omit=["offset", "length"]))
    yield case("external shared file, no length", external("weights.bin", omit=["length"]))
    yield case("external unaligned offsets", external("weights.bin", pad=3))

    proto = model()
    for tensor in proto.graph.initializer:
        tensor.float_data.extend(numpy_helper.to_array(tensor).ravel())
        tensor.ClearField("raw_data")
    yield case("float_data", proto)
    text = "\ufeff" + onnx.printer.to_text(model()).replace("\n", "\r\n")
    yield Case("text with CRLF and BOM", {"in/model.onnxtxt": text.encode()}, same_as=good)

    proto = model()
    proto.ir_version, proto.opset_import[0].version = 3, 8
    proto.graph.input.extend(helper.make_tensor_value_info(t.name, 1, t.dims) for t in proto.graph.initializer)
    yield case("IR 3", proto)

    proto = model(BODY.replace("Identity", 'com.example.Mystery <recipe = "secret sauce">'))
    proto.opset_import.add(domain="com.example", version=1)
    yield Case("custom op", {IN: proto.SerializeToString()}, keeps=[b"Mystery", b"com.example", b"secret sauce"])

    for name in "unknown fields", "doc strings", "metadata":
        proto, marks = model(), []
        graph = proto.graph
        for part in proto, graph, graph.node[2], graph.input[0], graph.initializer[0]:
            mark = f"<{type(part).__name__}>"
            marks.append(mark.encode())
            if name == "unknown fields":
                part.MergeFromString(b"\xc2\x3e" + bytes([len(mark)]) + mark.encode())  # field 1000
            elif name == "doc strings":
                part.doc_string = mark
            else:
                part.metadata_props.add(key="note", value=mark)
        yield case(f"{name} preserved", proto, marks)

    # Latin-1 names that collide if invalid bytes are replaced; one of them is the graph's input.
    proto = model(BODY.replace("x,", "name_A,").replace("t =", "name_B =").replace("(t,", "(name_B,"))
    proto.graph.input[0].name = "name_A"
    named = proto.SerializeToString()
    yield Case(
        "non-UTF-8 names",
        {IN: named.replace(b"name_A", b"name_\xe9").replace(b"name_B", b"name_\xe8")},
        same_as=named,
        runnable=lambda data: data.replace(b"name_\xe9", b"name_A").replace(b"name_\xe8", b"name_B"),
    )

    body = "a = Concat <axis = 0> (x, rows)\n b = Concat <axis = 1> (w, cols)\n" + BODY.replace("x, w", "a, b")
    yield case("zero-size tensors", model(body, rows=np.zeros((0, 32), "f"), cols=np.zeros((32, 0), "f")))
    yield case("unsorted nodes", model("\n".join(reversed(BODY.splitlines()))))
    yield case("identical node repeated", model(BODY.replace("y =", "t = Tanh(q)\n y =")))

    fill = "big = ConstantOfShape <value = float[1] {1.0}> (shape)\n"
    use = "ones = Slice(big, starts, ends)\n h = Mul(g, ones)\n" + BODY.replace(" g)", " h)")
    unused = plain(fill + BODY, shape=np.array(HUGE))
    sliced = plain(fill + use, shape=np.array(HUGE), starts=np.array([0, 0]), ends=np.array([1, 32]))
    for name, data, flags in ("unused", unused, []), ("sliced", sliced, []), ("sliced", sliced, ["--no-verify"]):
        title = " ".join(["40 GB constant", name, *flags])
        yield Case(title, {IN: data}, same_as=good, runnable=shrink_huge, flags=flags)


def faults() -> Iterator[Case]:
    good, big = plain(), plain(width=4096)
    yield Case("OUT folder missing", {IN: good}, 4, r"no such|(not|n't) exist|missing|not found", out="out/a/b.onnx")
    yield Case("OUT is a directory", {IN: good, f"{OUT}/keep": b"keep"}, 4, r"directory|folder")
    full = r"too (large|big)|size limit|EFBIG"
    yield Case("file-size limit", {IN: big}, 4, full, limit_file_size=True)
    yield Case("file-size limit, OUT exists", {IN: big, OUT: good}, 4, full, limit_file_size=True)
    yield Case("SIGKILL mid-write, OUT exists", {IN: big, OUT: good}, same_as=big, kill_mid_write=True)
    files, flags = external("model.onnx.data", width=4096), ["--in-place"]
    yield Case("in place, external data", files, same_as=big, out=IN, flags=flags)
    yield Case("in place, file-size limit", files, 4, full, out=IN, flags=flags, limit_file_size=True)


def usage(pid: int, folder: Path) -> tuple[int, int]:
    """Resident bytes of a process and its descendants, and the largest file they hold in `folder`."""
    proc, resident, written = Path(f"/proc/{pid}"), 0, 0
    with contextlib.suppress(OSError):  # processes and their files come and go
        resident = int((proc / "statm").read_text().split()[1]) * resource.getpagesize()
        for child in " ".join(p.read_text() for p in proc.glob("task/*/children")).split():
            more, size = usage(int(child), folder)
            resident, written = resident + more, max(written, size)
        for fd in (proc / "fd").iterdir():
            if fd.readlink().parent == folder:
                written = max(written, fd.stat().st_size)
    return resident, written


def run(command: list[str], case: Case, work: Path) -> tuple[int, str, str]:
    """The exit status (negative for a signal), stderr, and why the tool was stopped, if it was."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if case.limit_file_size:  # SIGXFSZ is left at its default, as a shell leaves it
            resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB))

    with tempfile.TemporaryFile() as log:
        null, deadline, stopped = subprocess.DEVNULL, time.monotonic() + SECONDS, ""
        tool = subprocess.Popen(command, stdin=null, stdout=null, stderr=log, preexec_fn=limit, start_new_session=True)
        try:
            while not stopped and not os.waitid(os.P_PID, tool.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                resident, written = usage(tool.pid, (work / case.out).parent)
                if resident > RSS_LIMIT:
                    stopped = "over 4 GiB resident"
                elif time.monotonic() > deadline:
                    stopped = f"over {SECONDS} s"
                elif case.kill_mid_write and written > MIB:
                    stopped = "killed mid-write"
                time.sleep(0.0005 if case.kill_mid_write else 0.005)
        finally:
            os.killpg(tool.pid, signal.SIGKILL)
            _, status, used = os.wait4(tool.pid, 0)
        tool.returncode = os.waitstatus_to_exitcode(status)
        if used.ru_maxrss * 1024 > RSS_LIMIT:
            stopped = "over 4 GiB resident"
        log.seek(0)
        return tool.returncode, log.read().decode(errors="replace").replace(str(work), ""), stopped


def snapshot(work: Path) -> dict[str, object]:
    def state(path: Path) -> object:
        if path.is_symlink():
            return path.readlink()
        return hashlib.sha1(path.read_bytes()).digest() if path.is_file() else "folder"

    return {str(path.relative_to(work)): state(path) for path in work.rglob("*")}


def result_problems(case: Case, out: Path) -> Iterator[str]:
    try:
        data = onnx.load(out, format="protobuf").SerializeToString()
        if lost := [mark.decode() for mark in case.keeps if mark not in data]:
            yield "lost " + " ".join(lost)
        data = case.runnable(data)
        onnx.checker.check_model(data)
        if case.same_as:
            before, after = session(case.same_as), session(data)
            x = before.get_inputs()[0]
            feed = {x.name: np.random.default_rng(0).standard_normal((3, x.shape[1]), np.float32)}
            (want,), (got,) = before.run(["y"], feed), after.run(["y"], feed)
            if want.shape != got.shape or not np.allclose(want, got, rtol=1e-4, atol=1e-6):
                yield "OUT computes something else"
    except Exception as error:  # onnx, protobuf and onnxruntime share no base class
        yield f"OUT is unusable: {str(error)[:120]!r}"


def problems(case: Case, tool: list[str], work: Path) -> Iterator[str]:
    (work / "out").mkdir(parents=True)
    for name, content in case.files.items():
        path = Path(os.path.normpath(work / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_bytes(content)
    source, out = work / next(iter(case.files)), work / case.out
    if case.read_only:  # root ignores the modes, so the folder's time stamp is checked as well
        for path in *source.parent.iterdir(), source.parent:
            path.chmod(0o555)
        os.utime(source.parent, (0, 0))
    before = snapshot(work)
    status, stderr, stopped = run([*tool, "optimize", str(source), "-o", str(out), *case.flags], case, work)
    after = snapshot(work)
    source.parent.chmod(0o755)
    if case.read_only and source.parent.stat().st_mtime:
        yield "wrote in the input folder"
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    said = f"stderr {' '.join(stderr.split())[-160:]!r}"

    if stopped == "killed mid-write":  # a temporary file may stay; OUT is either old or complete
        if case.out in changed:
            yield from result_problems(case, out)
        changed = {name for name in changed if not name.startswith("out/")}
    elif stopped:
        yield stopped
    elif status < 0:
        yield f"died by {signal.Signals(-status).name}"
    elif status != case.status:
        yield f"exit {status}, expected {case.status}" + (f", {said}" if status else "")
    elif status and not re.search(case.cause, stderr, re.IGNORECASE):
        yield f"cause not named, {said}"
    elif status == 0:
        yield from result_problems(case, out)
        if case.kill_mid_write:
            yield "finished before it could be killed: nothing was tested"
    if status == 0:
        changed -= {case.out, case.out + ".data"}
    for name in sorted(changed):
        yield f"{'damaged' if name in before else 'left'} {name}"


@pytest.mark.parametrize("group", ["refusals", "oddities", "faults"])
def test_group(group, tmp_path, subtests):
    work = tmp_path.resolve() / "work"
    cases = {"refusals": lambda: refusals(work), "oddities": oddities, "faults": faults}[group]()
    for case in list(cases):
        with subtests.test(case.name):
            assert list(problems(case, [str(TOOL)], work)) == []
        shutil.rmtree(work)
