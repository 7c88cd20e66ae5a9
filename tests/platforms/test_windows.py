"""What Windows does in its own way, under Wine."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import oracle, tool

MODEL = tool.ROOT / "examples" / "tiny_lm.onnx"
PYTHON = tool.BUILD / "bin" / "python"
PROGRAM = tool.BUILD / "python/Lib/site-packages/onnxsmith/bin/onnxsmith.exe"
ENDLESS = """g (float[2] x) => (float[2] y) <int64 n = {1000000000000}> {
  y = Loop(n, "", x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t) { d = Identity(c) t = Sin(s) }> }"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names():
    return sorted(path.name for path in Path().iterdir())


def python(code):
    done = subprocess.run([PYTHON, "-c", code], input="", capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def workers():
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [path] * path.read_bytes().split(b"\0")[0].endswith(b"onnxsmith-runtime.exe")
    return found


def save_with_data(name):
    onnx.save(onnx.load(MODEL), name, save_as_external_data=True, location=f"{name}.data")


def contents():
    return {name: Path(name).read_bytes() for name in names()}


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_package_and_its_command_verify():
    shutil.copy(MODEL, "m.onnx")
    call = (
        "import onnxsmith; print(onnxsmith.optimize('m.onnx', 'ü.onnx', precision='fp16').report.verification.status)"
    )
    assert python(call) == "verified"
    command = ["wine", tool.BUILD / "python/Scripts/onnxsmith.exe", "optimize", "m.onnx", "--require-verified"]
    subprocess.run(command, input=b"", capture_output=True, check=True)
    assert names() == ["m.onnx", "m.opt.onnx", "ü.onnx"]


def test_the_users_runtime_is_found_in_a_virtual_environment():
    bundled = tool.BUILD / "python/Lib/site-packages/onnxsmith/bin/onnxruntime.dll"
    package = Path("venv/Lib/site-packages/onnxruntime/capi")
    package.mkdir(parents=True)
    shutil.copy(bundled, package)
    variables = os.environ | {"VIRTUAL_ENV": f"Z:{Path('venv').absolute()}"}
    hidden = bundled.rename(bundled.with_suffix(".hidden"))
    try:
        command = ["optimize", MODEL, "-o", "out.onnx", "--require-verified"]
        assert (tool.run(*command).returncode, tool.run(*command, env=variables).returncode) == (1, 0)
    finally:
        hidden.rename(bundled)


@pytest.mark.parametrize("folder", ["模型 ünï 🙂", "/".join(["a folder with a long name" * 3] * 5)])
def test_a_path_may_be_in_any_script_and_long(folder):
    Path(folder).mkdir(parents=True)
    source = shutil.copy(MODEL, f"{folder}/ß.onnx")
    result = tool.optimize_file(source, f"{folder}/结果.onnx").assert_valid()
    assert (result.verdict["status"], result.report["output"][-7:]) == ("verified", "结果.onnx")
    # Under Wine, the runtime itself cannot resolve a long path to a data file.
    flags = ["--no-verify"] if len(folder) > 200 else ["--require-verified"]
    assert tool.run("optimize", source, "--in-place", "--external-data", *flags).returncode == 0
    assert Path(folder, "ß.onnx.data").exists()


def test_wildcards_are_expanded_in_paths_and_nowhere_else():
    for name in "a.onnx", "b.onnx", "c.txt":
        shutil.copy(MODEL, name)
    done = tool.run("optimize", "*.onnx", "--dry-run", "--precision", "fp16", "--keep-fp32", "*", "--json")
    assert [model["input"] for model in json.loads(done.stdout)["models"]] == ["a.onnx", "b.onnx"]
    assert tool.run("optimize", "z*.onnx").returncode == 3
    assert [tool.run("check", pattern).returncode for pattern in ("a*", "*.onnx")] == [0, 2]
    said = python("""import onnxsmith
try: onnxsmith.optimize('*.onnx', in_place=True)
except onnxsmith.InputError as error: print(error)""")
    assert "once for each model" in said


def test_a_backslash_before_a_closing_quotation_mark_is_explained():
    done = tool.run("optimize", MODEL, "-o", 'my out" --precision fp16')
    assert done.returncode == 2 and "backslash" in done.stderr


@pytest.mark.parametrize("output", ["Z:out.onnx", "out.onnx."])
def test_other_spellings_of_an_output_name_the_same_files(output):
    assert tool.run("optimize", MODEL, "-o", output, "--external-data", "--require-verified").returncode == 0
    assert names() == ["out.onnx", "out.onnx.data"]


@pytest.fixture(params=["verbatim", "network"])
def rooted(request, tmp_path):
    if request.param == "verbatim":
        yield "\\\\?\\Z:" + str(tmp_path).replace("/", "\\")
        return
    # Wine finds a share by this link, and asks no server.
    share = Path(os.environ["WINEPREFIX"], "dosdevices/unc/server", f"share{os.getpid()}")
    share.parent.mkdir(parents=True, exist_ok=True)
    share.symlink_to(tmp_path)
    yield f"\\\\server\\{share.name}"
    share.unlink()


def test_folders_may_be_named_from_any_root(rooted):
    Path("in").mkdir()
    shutil.copy(MODEL, "in/model.onnx")
    for output, flags in ("all", []), ("hub", ["--variants", "fp32"]):
        done = tool.run("optimize", f"{rooted}\\in", "-o", f"{rooted}\\{output}", "--require-verified", *flags)
        assert done.returncode == 0, done.stderr
    assert Path("all/model.onnx").exists() and Path("hub/onnx/model.onnx").exists()


def test_variants_may_go_into_the_working_folder():
    Path("hub").mkdir()
    assert tool.run("optimize", MODEL, "-o", ".", "--variants", "fp32", "--no-verify", cwd="hub").returncode == 0
    assert (names(), Path("hub/onnx/tiny_lm.onnx").exists()) == (["hub"], True)


def test_links_to_folders_are_not_followed():
    for folder in "in", "other":
        Path(folder).mkdir()
        shutil.copy(MODEL, f"{folder}/{folder}.onnx")
    Path("in/link").symlink_to("../other")
    assert tool.run("optimize", "in", "--in-place", "--no-verify").returncode == 0
    assert Path("in/in.onnx").read_bytes() != Path("other/other.onnx").read_bytes() == MODEL.read_bytes()


def test_outputs_that_differ_only_in_case_collide():
    for path in Path("a/Model.onnx"), Path("b/model.onnx"):
        path.parent.mkdir()
        shutil.copy(MODEL, path)
    done = tool.run("optimize", "a/Model.onnx", "b/model.onnx", "-o", "out")
    assert done.returncode == 2 and "would both use" in done.stderr


def test_a_model_spells_its_data_file_as_the_folder_does():
    save_with_data("Model.onnx")
    assert tool.run("optimize", "model.onnx", "--in-place", "--no-verify").returncode == 0
    assert names() == ["Model.onnx", "Model.onnx.data"]
    onnx.checker.check_model("Model.onnx")


def test_a_name_in_another_case_is_the_same_file():
    onnx.save(onnx.load(MODEL), "kept.onnx", save_as_external_data=True, location="OUT.ONNX.DATA")
    weights = Path("OUT.ONNX.DATA").read_bytes()
    assert tool.run("optimize", MODEL, "-o", "out.onnx", "--external-data").returncode == 0
    assert (Path("OUT.ONNX.DATA").read_bytes(), Path("out.onnx.1.data").exists()) == (weights, True)


@pytest.mark.parametrize("location", ["\\etc\\passwd", "Z:data", "..\\data"])
def test_data_may_not_lie_outside_the_folder(location):
    model = tool.parse("g (float[2] x) => (float[2] y) { y = Add(x, w) }")
    weight = model.graph.initializer.add(name="w", data_type=1, dims=[2], data_location=onnx.TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value=location)
    Path("m.onnx").write_bytes(model.SerializeToString())
    assert "outside the model's folder" in tool.run("optimize", "m.onnx").stderr


def test_a_model_and_its_data_are_replaced_although_they_were_mapped():
    save_with_data("m.onnx")
    assert tool.run("optimize", "m.onnx", "--in-place", "--require-verified").returncode == 0
    assert names() == ["m.onnx", "m.onnx.data"]
    assert len(onnx.load("m.onnx").graph.node) < len(onnx.load(MODEL).graph.node)
    assert tool.run("compare", MODEL, "m.onnx").returncode == 0


@pytest.mark.parametrize(("held", "has_data"), [("m.onnx", False), ("m.onnx", True), ("m.onnx.data", True)])
def test_an_output_that_another_program_holds_stays_as_it_is(held, has_data):
    save_with_data("m.onnx") if has_data else shutil.copy(MODEL, "m.onnx")
    before = contents()
    said = python(f"""import onnxsmith
with open('{held}', 'rb'):
    try: onnxsmith.optimize('m.onnx', in_place=True, external_data=True)
    except onnxsmith.Error as error: print(error)""")
    assert "Close the program that has it open" in said
    assert contents() == before


def test_a_bad_temporary_folder_is_named():
    shutil.copy(MODEL, "m.onnx")
    said = python("""import os, tempfile, onnxsmith
tempfile.gettempdir()
os.environ['TMP'] = 'missing'
try: onnxsmith.optimize('m.onnx', precision='fp16')
except onnxsmith.Error as error: print(error)""")
    assert "Set TMP to" in said


def test_a_weight_over_4_gib_is_streamed():
    size = 2**32 + 4096
    model = tool.parse("g (int64[1] i) => (uint8[1] y) { y = Gather(w, i) }")
    weight = model.graph.initializer.add(name="w", data_type=2, dims=[size], data_location=onnx.TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value="w.bin")
    Path("in.onnx").write_bytes(model.SerializeToString())
    with Path("w.bin").open("wb") as data:
        data.seek(size - 1)
        data.write(b"\x2a")
    assert tool.run("optimize", "in.onnx", "-o", "out.onnx", "--no-verify").returncode == 0
    assert oracle.run(Path("out.onnx").absolute(), [{"i": np.array([size - 1])}])[0][0].tolist() == [42]
    Path("out.onnx.data").unlink()


@pytest.mark.parametrize("command", [[tool.TOOL], [PYTHON, "-m", "onnxsmith"]])
def test_the_worker_ends_with_what_started_it(command):
    onnx.save(tool.parse(ENDLESS), "in.onnx")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, "optimize", "in.onnx"], **pipes) as process:
        wait_until(workers)
        time.sleep(2)
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not workers())


def test_a_console_gets_colour_and_any_script(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    shutil.copy(MODEL, "größe-ж.onnx")
    Path("screen.py").write_text(f"""import ctypes, msvcrt, os, subprocess
screen = os.open('CONOUT$', os.O_RDWR)
subprocess.run([r'Z:{PROGRAM}', 'optimize', '*.onnx'], stdout=screen)
text, handle = ctypes.create_unicode_buffer(8000), ctypes.c_void_p(msvcrt.get_osfhandle(screen))
ctypes.windll.kernel32.ReadConsoleOutputCharacterW(handle, text, 7999, 0, ctypes.byref(ctypes.c_ulong()))
open('screen.txt', 'w', encoding='utf-8').write(text.value)""")
    python(
        "import subprocess as s, sys; s.run([sys.executable, 'screen.py'], creationflags=s.CREATE_NO_WINDOW, input=b'', check=True)"
    )
    screen = Path("screen.txt").read_text()
    # Wine's console shows the sequences that Windows' would follow.
    assert "größe-ж.opt.onnx" in screen and "\x1b[" in screen


def test_ctrl_c_in_a_console_leaves_nothing_behind():
    onnx.save(tool.parse(ENDLESS), "in.onnx")
    status = python(f"""import ctypes, glob, subprocess, time
child = subprocess.Popen([r'Z:{PROGRAM}', 'optimize', 'in.onnx'], creationflags=subprocess.CREATE_NO_WINDOW)
while not glob.glob('.onnxsmith-*'): time.sleep(0.02)
system = ctypes.windll.kernel32
system.FreeConsole(), system.AttachConsole(child.pid), system.SetConsoleCtrlHandler(None, True)
system.GenerateConsoleCtrlEvent(0, 0)
print(hex(child.wait(30)))""")
    assert (status, names()) == ("0xc000013a", ["in.onnx"])
    wait_until(lambda: not workers())
