"""No run harms the data of another model, or the mode, owner and durability of what it replaces."""

import fcntl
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

FEED = [{"x": tool.noise(2, 40)}]
ENDLESS = """g (float[2] x) => (float[2] y) <int64 n = {1000000000000}> {
  y = Loop(n, "", x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t) { d = Identity(c) t = Sin(s) }> }"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scaled(seed=0):
    """Optimising folds the scale into the weight, so the old graph is wrong with the new data."""
    text = "g (float[N,40] x) => (float[N,40] y) <float s = {0.5}> { p = MatMul(x, w) y = Mul(p, s) }"
    return tool.parse(text, w=tool.noise(40, 40, seed=seed))


def save(path, location=None, seed=0):
    onnx.save(scaled(seed), path, save_as_external_data=True, location=location or f"{path}.data", format="protobuf")
    return path


def assert_computes(path, seed=0):
    want = FEED[0]["x"] @ tool.noise(40, 40, seed=seed) / 2
    np.testing.assert_allclose(oracle.run(Path(path).absolute(), FEED)[0][0], want, atol=1e-5)


def optimize(*arguments, **options):
    done = tool.run("optimize", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def names(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def mode_of(path):
    return Path(path).stat().st_mode & 0o777


@pytest.mark.parametrize("copy", [shutil.copy, os.link])
@pytest.mark.parametrize("name", ["backup.onnx", "m.onnx.bak", "m.onnx~", "old", ".hidden"])
def test_a_copy_keeps_its_data_whatever_it_is_called(name, copy):
    copy(save("m.onnx"), name)
    before = Path("m.onnx.data").read_bytes()
    done = optimize("m.onnx", "--in-place")
    assert Path("m.onnx.data").read_bytes() == before
    assert '"m.onnx.1.data"' in done.stderr and f'"{name}"' in done.stderr
    assert "remove it" not in done.stdout
    assert_computes("m.onnx")


@pytest.mark.parametrize("name", ["copy.onnxtxt", "copy.textproto", "copy.onnxjson"])
def test_a_copy_in_a_text_format_keeps_its_data(name):
    onnx.save(onnx.load(save("m.onnx"), load_external_data=False), name)
    optimize("m.onnx", "--in-place")
    assert "m.onnx.1.data" in names()


def test_data_in_a_subgraph_of_a_function_counts():
    other = tool.parse(
        """g (bool c) => (float[1] y) { y = local.F(c) }
        <domain: "local", opset_import: ["" : 17]> F (c) => (y) { y = If(c) <then_branch = a () => (p) {
          p = Constant<value = float[1] {0}>() }, else_branch = b () => (q) { q = Cast<to = 1>(c) }> }""",
        imports=', "local" : 1',
    )
    tensor = other.functions[0].node[0].attribute[0].g.node[0].attribute[0].t
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="./out.onnx.data")
    Path("other.onnx").write_bytes(other.SerializeToString())
    Path("out.onnx.data").write_bytes(b"mine")
    optimize(save("m.onnx"), "-o", "out.onnx")
    assert Path("out.onnx.data").read_bytes() == b"mine"


def test_data_that_is_read_through_a_link_stays():
    save("m.onnx")
    Path(save("other.onnx") + ".data").unlink()
    Path("other.onnx.data").symlink_to("m.onnx.data")
    before = Path("other.onnx.data").read_bytes()
    optimize("m.onnx", "--in-place")
    assert Path("other.onnx.data").read_bytes() == before


def test_unshared_data_is_replaced_under_its_name():
    Path("latest.onnx").symlink_to(save("m.onnx"))
    Path("notes.txt").write_text("m.onnx.data")
    assert optimize("m.onnx", "--in-place").stderr == ""
    assert names() == ["latest.onnx", "m.onnx", "m.onnx.data", "notes.txt"]
    assert_computes("latest.onnx")


def test_renamed_outputs_survive_later_runs_and_names_are_used_again():
    for seed in range(3):
        optimize(save(f"in{seed}.onnx", seed=seed), "-o", "out.onnx")
        optimize(f"in{seed}.onnx", "-o", "out.onnx")
        Path("out.onnx").rename(f"kept{seed}.onnx")
    assert [name for name in names() if name.startswith("out")] == [
        "out.onnx.1.data",
        "out.onnx.2.data",
        "out.onnx.data",
    ]
    for seed in range(3):
        assert_computes(f"kept{seed}.onnx", seed)


def test_a_model_whose_data_is_missing_is_not_given_other_data():
    Path(save("out.onnx")).rename("renamed.onnx")
    Path("out.onnx.data").rename("renamed.onnx.data")
    optimize(save("m.onnx", seed=1), "-o", "out.onnx")
    assert "out.onnx.data" not in names()


def test_the_data_of_the_input_stays():
    optimize(save("renamed.onnx", "out.onnx.data"), "-o", "out.onnx")
    assert_computes("renamed.onnx")
    assert_computes("out.onnx")


@pytest.mark.parametrize("jobs", [1, 2])
def test_inputs_of_one_run_may_share_their_data(jobs):
    shutil.copy(save("a.onnx"), "b.onnx")
    optimize(".", "--in-place", "-j", jobs)
    assert names() == ["a.onnx", "a.onnx.1.data", "a.onnx.data", "b.onnx", "b.onnx.data"]
    assert_computes("a.onnx")
    assert_computes("b.onnx")


@pytest.mark.parametrize("inputs", [["sub/a.onnx", "b.onnx"], ["sub/a.onnx"]])
def test_a_model_in_the_folder_above_keeps_its_data(inputs):
    Path("sub").mkdir()
    save("b.onnx", "sub/a.opt.onnx.data", seed=1)
    save("sub/a.onnx", "a.onnx.data")
    optimize(*inputs, "-j", 1)
    assert_computes("b.onnx", 1)


@pytest.mark.parametrize("output", ["m.onnx.data", "other.onnx.data"])
def test_the_output_itself_never_replaces_data(output):
    save("other.onnx")
    done = tool.run("optimize", save("m.onnx"), "-o", output)
    assert (done.returncode, "destroy the weights" in done.stderr) == (2, True)
    assert_computes(output.removesuffix(".data"))


def test_a_model_named_like_data_stays():
    onnx.save(scaled(1), "out.onnx.data", format="protobuf")
    optimize(save("m.onnx"), "-o", "out.onnx")
    assert onnx.load("out.onnx.data", format="protobuf") == scaled(1)


@pytest.mark.parametrize(
    ("flags", "modes"),
    [([], {"m.onnx": 0o664, "m.onnx.data": 0o640}), (["--external-data=false"], {"m.onnx": 0o640})],
)
def test_weights_stay_as_private_as_they_were(flags, modes):
    Path(save("m.onnx", "weights.bin")).chmod(0o664)
    Path("weights.bin").chmod(0o640)
    done = optimize("m.onnx", "--in-place", *flags)
    assert {name: mode_of(name) for name in names()} == modes | {"weights.bin": 0o640}
    assert 'no longer reads "weights.bin"' in done.stdout


def test_the_owner_and_group_stay():
    # Only root can give a file away; others may choose among their own groups.
    ids = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), max([os.getegid(), *os.getgroups()]))
    save("m.onnx")
    for name in names():
        os.chown(name, *ids)
    optimize("m.onnx", "--in-place")
    assert {(Path(name).stat().st_uid, Path(name).stat().st_gid) for name in names()} == {ids}


@pytest.mark.parametrize("flags", [[], ["--external-data=false"]])
def test_files_and_their_folder_are_synced_around_each_rename(tmp_path, flags):
    save("out.onnx")
    preload = {"LD_PRELOAD": str(tool.BUILD / "tests" / "libonnxsmith_log_file_calls.so")}
    done = optimize(save("m.onnx"), "-o", tmp_path / "out.onnx", "--no-verify", *flags, env=os.environ | preload)
    calls = [line.split() for line in done.stderr.splitlines()]
    renames = [index for index, call in enumerate(calls) if call[0] == "rename"]
    assert len(renames) == (1 if flags else 3)
    for index in renames:
        assert ["fsync", calls[index][1]] in calls[:index]
        assert calls[index - 1] == calls[index + 1] == ["fsync", str(tmp_path)]


def start_endless_run():
    onnx.save(tool.parse(ENDLESS), "slow.onnx")
    process = subprocess.Popen([tool.TOOL, "optimize", "slow.onnx"])
    while process.poll() is None and not any(path.stat().st_size for path in Path().glob(".onnxsmith-*")):
        time.sleep(0.01)
    return process


def test_the_files_of_a_killed_run_are_named_and_those_of_a_living_one_are_not():
    with start_endless_run() as process:
        try:
            assert optimize(save("m.onnx")).stderr == ""
        finally:
            process.kill()
    assert ".onnxsmith-" in optimize("m.onnx").stderr


def test_a_hidden_file_that_a_model_reads_is_not_offered_for_removal():
    save("survivor.onnx", ".onnxsmith-1-0.tmp")
    assert optimize(save("m.onnx")).stderr == ""


def test_a_copy_made_during_the_run_keeps_its_data():
    save("m.onnx")
    folder = os.open(".", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    with subprocess.Popen([tool.TOOL, "optimize", "m.onnx", "--in-place", "-q"]) as process:
        while process.poll() is None and not list(Path().glob(".onnxsmith-*")):
            time.sleep(0.01)
        shutil.copy("m.onnx", "late.onnx")
        os.close(folder)
    assert process.returncode == 0
    assert_computes("late.onnx")


def test_a_closed_pipe_leaves_no_file():
    for index in range(8):
        onnx.save(scaled(index), f"m{index}.onnx")
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([tool.TOOL, "optimize", ".", "-j", "4"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")
    assert [name for name in names() if name.startswith(".")] == []


def test_an_unreadable_subfolder_is_named():
    Path("locked").mkdir(mode=0)
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    save("m.onnx")
    done = subprocess.run([*as_user, tool.TOOL, "optimize", "."], capture_output=True, text=True)
    assert (done.returncode, "locked" in done.stderr) == (0, True)


def test_a_bad_temporary_folder_is_named():
    done = tool.run("optimize", save("m.onnx"), "--precision", "fp16", env=os.environ | {"TMPDIR": "missing"})
    assert (done.returncode, "TMPDIR" in done.stderr, "-o" in done.stderr) == (4, True, False)


@pytest.mark.parametrize("form", ["json", "graph first"])
def test_a_copy_in_an_odd_form_keeps_its_data(form):
    model = onnx.load(save("m.onnx"), load_external_data=False)
    if form == "json":
        onnx.save(model, "copy.json", format="json")
    else:
        version = onnx.ModelProto(ir_version=model.ir_version)
        model.ClearField("ir_version")
        Path("copy.onnx").write_bytes(model.SerializeToString() + version.SerializeToString())
    before = Path("m.onnx.data").read_bytes()
    optimize("m.onnx", "--in-place")
    assert Path("m.onnx.data").read_bytes() == before


@pytest.mark.parametrize("name", ["top.onnx.bak", "top.pb"])
def test_a_model_two_folders_above_keeps_its_data(name):
    Path("a/b").mkdir(parents=True)
    save(name, "a/b/out.onnx.data", seed=1)
    before = Path("a/b/out.onnx.data").read_bytes()
    optimize(save("m.onnx"), "-o", "a/b/out.onnx")
    assert Path("a/b/out.onnx.data").read_bytes() == before


def test_an_output_never_replaces_what_another_input_links_to():
    for folder in ("in", "out"):
        Path(folder).mkdir()
    onnx.save(scaled(), "in/a.onnx")
    onnx.save(scaled(seed=1), "out/a.onnx")
    Path("in/b.onnx").symlink_to("../out/a.onnx")
    assert tool.run("optimize", "in", "-o", "out").returncode == 2
    assert_computes("in/b.onnx", seed=1)
