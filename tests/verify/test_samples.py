"""Where real samples come from, and how large guessed ones get."""

import math
import os
import re

import numpy as np
import onnx
import pytest
from support import tool

ONE = "g (float[N] x) => (float[N] y) { t = Identity(x) y = Tanh(t) }"
TWO = "g (float[N] a, float[M] b) => (float[K] y) { y = Concat<axis = 0>(a, b) }"


def lengths(result):
    """For each sample, the lengths of its inputs."""
    assert result.verdict["status"] == "verified", result.stderr
    return [[int(size) for size in re.findall(r"=\[(\d+)\]", sample)] for sample in result.verdict["samples"]]


def save_tensor(path, length, name=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save_tensor(onnx.numpy_helper.from_array(tool.noise(length), name), path)
    return path


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "samples").mkdir()
    return tmp_path / "samples"


@pytest.mark.parametrize(("extension", "save"), [("npz", np.savez), ("npy", np.save)])
@pytest.mark.parametrize("form", ["folder", "pattern", "pattern after ="])
def test_every_array_file_is_used(optimize, folder, extension, save, form):
    files = [folder / f"s{length}.{extension}" for length in (2, 9, 11)]
    for length, file in zip((2, 9, 11), files):
        save(file, tool.noise(length))
    (folder / f"._s2.{extension}").write_bytes(b"from macOS")
    flags = {
        "folder": ["--sample-inputs", folder],
        "pattern": ["--sample-inputs", *files],
        "pattern after =": [f"--sample-inputs={files[0]}", *files[1:]],
    }
    assert lengths(optimize(ONE, *flags[form])) == [[2], [9], [11]]


def test_a_model_after_the_samples_is_still_a_model(tmp_path):
    onnx.save(tool.parse(ONE), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", tool.noise(3))
    assert "on 1 sample," in tool.run("optimize", "--sample-inputs", "x.npy", "m.onnx", cwd=tmp_path).stdout


@pytest.mark.parametrize("as_pattern", [False, True])
def test_numbered_sets_may_have_gaps(optimize, folder, as_pattern):
    sets = [save_tensor(folder / f"test_data_set_{n}" / "input_0.pb", n + 1).parent for n in (1, 3, 10)]
    assert lengths(optimize(ONE, "--sample-inputs", *(sets if as_pattern else [folder]))) == [[2], [4], [11]]


def test_tensor_files_go_by_their_numbers(optimize, folder):
    files = [save_tensor(folder / "input_1.pb", 5), save_tensor(folder / "input_0.pb", 3)]
    assert lengths(optimize(TWO, "--sample-inputs", *files)) == [[3, 5]]
    files[1].unlink()
    assert 5 in lengths(optimize(TWO, "--sample-inputs", folder))[0]


def test_arrays_in_a_folder_must_say_which_input_they_feed(optimize, folder):
    for name in "p_0", "p_1", "q_0", "q_1":
        np.save(folder / name, tool.noise(3))
    result = optimize(TWO, "--sample-inputs", folder)
    assert (result.status, "not named after an input" in result.stderr) == (2, True)


def test_byte_strings_are_strings(tmp_path):
    np.savez(tmp_path / "s.npz", x=np.array([b"ab", b"c"]))
    for name, word in ("a", "c"), ("b", "d"):
        text = f'g (string[N] x) => (bool[N] y) <string w = {{"{word}"}}> {{ y = Equal(x, w) }}'
        onnx.save(tool.parse(text, opset=19), tmp_path / f"{name}.onnx")
    done = tool.run("compare", "a.onnx", "b.onnx", "--sample-inputs", "s.npz", cwd=tmp_path)
    assert (done.returncode, "[1]: expected 1, got 0" in done.stdout) == (1, True)


@pytest.mark.parametrize(("count", "shape"), [(4, "?,256,?,?"), (3, "?,4,?,?,?"), (1, "N,C,D,H,W")])
def test_guessed_samples_are_small(optimize, count, shape):
    ports = [", ".join(f"float[{shape}] {side}{i}" for i in range(count)) for side in "xy"]
    body = " ".join(f"y{i} = Relu(x{i})" for i in range(count))
    verdict = optimize("g ({}) => ({})".format(*ports) + f"{{ {body} }}").verdict
    assert (verdict["status"], len(verdict["samples"]) >= 2) == ("verified", True)
    for sample in verdict["samples"]:
        shapes = re.findall(r"\[([\d,]+)\]", sample)
        assert 0 < sum(math.prod(map(int, dims.split(","))) for dims in shapes) <= 2**22


def test_an_input_over_the_budget_is_unverified(optimize):
    result = optimize("g (float[100000,100000] x) => (float[100000,100000] y) { y = Relu(x) }")
    assert (result.status, result.verdict["status"], "memory budget" in result.verdict["reason"]) == (
        0,
        "unverified",
        True,
    )


def test_telemetry_is_off_before_the_runtime_is_loaded(tmp_path):
    onnx.save(tool.parse(ONE), tmp_path / "m.onnx")
    library = tool.BUILD / "tests" / "libonnxsmith_note_telemetry.so"
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0", "TELEMETRY_NOTE": str(tmp_path / "note")}
    tool.run("optimize", tmp_path / "m.onnx", "--runtime-library", library, env=environment)
    assert (tmp_path / "note").read_text() == "1"


@pytest.mark.parametrize("names", ["a_0 a_1 b_0 b_1", "d0/a d1/a d0/b d1/b"])
def test_patterns_for_each_input_pair_up(optimize, folder, names):
    files = [folder / f"{name}.npy" for name in names.split()]
    for file, length in zip(files, (2, 3, 12, 13)):
        file.parent.mkdir(exist_ok=True)
        np.save(file, tool.noise(length))
    assert lengths(optimize(TWO, "--sample-inputs", *files)) == [[2, 12], [3, 13]]


def test_patterns_that_name_no_input_are_not_dealt_out_in_turn(optimize, folder):
    files = [folder / f"{name}.npy" for name in ("p_0", "p_1", "q_0", "q_1")]
    for file in files:
        np.save(file, tool.noise(2))
    assert "unclear which input" in optimize(TWO, "--sample-inputs", *files).stderr


def test_tensor_files_of_any_name_may_follow_the_flag(optimize, folder):
    files = [save_tensor(folder / f"s{length}.pb", length) for length in (2, 9)]
    assert lengths(optimize(ONE, "--sample-inputs", *files)) == [[2], [9]]


def test_a_folder_may_mix_tensor_files_and_arrays(optimize, folder):
    save_tensor(folder / "input_0.pb", 7)
    np.save(folder / "b.npy", tool.noise(9))
    assert lengths(optimize(TWO, "--sample-inputs", folder))[0] == [7, 9]


@pytest.mark.parametrize(("keys", "cause"), [([], "holds no array"), (["x", "arr_0"], "two arrays for the input")])
def test_an_archive_that_would_lose_data_is_refused(optimize, folder, keys, cause):
    np.savez(folder / "s.npz", **dict.fromkeys(keys, tool.noise(2)))
    result = optimize(ONE, "--sample-inputs", folder / "s.npz")
    assert (result.status, cause in result.stderr) == (2, True)
