import json
import os
import pty
import re
import shutil
import subprocess

import onnx
import pytest
from support import tool
from support.tool import parse

MODEL = "g (float[2] x) => (float[2] y) { t = Identity(x) dead = Neg(x) y = Sin(t) }"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "models" / "sub").mkdir(parents=True)
    for name in "a.onnx", "sub/a.onnx":
        onnx.save(parse(MODEL), tmp_path / "models" / name)
    return tmp_path / "models"


def on_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm"} | variables
    subprocess.run([tool.TOOL, *map(str, arguments)], stdout=theirs, stderr=theirs, env=environment)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    return shown


def test_the_example_shrinks_and_verifies_with_an_empty_environment(tmp_path):
    shutil.copy(tool.ROOT / "examples" / "tiny_lm.onnx", tmp_path)
    done = tool.run("optimize", "tiny_lm.onnx", cwd=tmp_path, env={})
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"size .* kB .* kB +-\d+%\n +nodes .*-\d+%", done.stdout)
    assert re.search(r"share-transposed-weights +1 +\d+\.\d kB", done.stdout)
    assert "\nverified: largest error" in done.stdout


def test_help_and_version():
    assert re.fullmatch(r"onnxsmith \d+\.\d+\.\d+\n", tool.run("--version").stdout)
    assert "Examples:\n  onnxsmith optimize" in tool.run("optimize", "--help").stdout


@pytest.mark.parametrize("arguments", [[], ["optimise", "m.onnx"], ["optimize"], ["optimize", "m.onnx", "--fast"]])
def test_a_wrong_call_exits_with_2(arguments):
    done = tool.run(*arguments)
    assert (done.returncode, done.stdout, "--help" in done.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["a.onnx"], "A command comes first"),
        (["optimise", "a.onnx"], 'The nearest are "optimize"'),
        (["optimize", "a.onnx", "--fp16"], "Write --precision fp16."),
        (["check", "a.onnx", "--tagret=cpu"], 'The nearest are "--target"'),
        (["optimize", "a.onnx", "small.onnx"], "put -o before it"),
    ],
)
def test_a_near_miss_is_told_what_to_type_and_writes_nothing(arguments, advice, folder):
    assert advice in tool.run(*arguments, cwd=folder).stderr
    assert sorted(path.name for path in folder.iterdir()) == ["a.onnx", "sub"]


def test_the_json_report_has_its_promised_fields(folder):
    document = json.loads(tool.run("optimize", folder / "a.onnx", "--json").stdout)
    (model,) = document["models"]
    assert document["version"] == 1
    assert (model["input"], model["output"]) == (str(folder / "a.onnx"), str(folder / "a.opt.onnx"))
    assert (model["before"]["nodes"], model["before"]["bytes"]) == (3, (folder / "a.onnx").stat().st_size)
    assert (model["after"]["nodes"], model["after"]["bytes"]) == (1, (folder / "a.opt.onnx").stat().st_size)
    assert {change["rule"]: change["count"] for change in model["changes"]} == {
        "name-nodes": 3,
        "remove-dead-nodes": 1,
        "remove-identity": 1,
    }
    assert (model["withdrawn"], model["warnings"], model["error"]) == ([], [], None)
    assert model["verification"].items() >= {"status": "verified", "reason": None, "max_error": 0}.items()


def test_quiet_and_verbose(folder):
    assert tool.run("optimize", folder / "a.onnx", "--quiet").stdout == ""
    assert "sample: random draw 0" in tool.run("optimize", folder / "a.onnx", "--verbose").stdout


def test_colour_only_on_a_terminal_that_wants_it(folder):
    assert "\x1b[32mverified" in on_terminal("optimize", folder / "a.onnx")
    assert "\x1b[32m" not in on_terminal("optimize", folder / "a.onnx", NO_COLOR="1")
    assert "\x1b" not in tool.run("optimize", folder / "a.onnx").stdout


@pytest.mark.parametrize("flags", [["--verbose"], ["--json"]])
@pytest.mark.parametrize("is_broken", [False, True])
def test_control_characters_in_names_stay_text(tmp_path, flags, is_broken):
    model, name = parse(MODEL), "\x1b]0;owned\x07\x9b\u202e"
    model.graph.node[1].op_type = model.graph.node[1].name = name
    model.graph.node[1].input[0] = name if is_broken else "x"
    onnx.save(model, tmp_path / "m.onnx")
    done = tool.run("optimize", tmp_path / "m.onnx", *flags)
    assert "owned" in done.stdout + done.stderr
    assert not re.search("[\x1b\x07\x9b\u202e]", done.stdout + done.stderr)


def test_rules_can_be_switched_by_their_listed_names(optimize):
    names = [rule["name"] for rule in json.loads(tool.run("rules", "--json").stdout)["rules"]]
    assert len(names) == len(set(names))
    assert all(f"  {name} " in tool.run("rules").stdout for name in names[::7])
    assert optimize(MODEL, "--disable", ",".join(names)).ops == {"Identity": 1, "Neg": 1, "Sin": 1}
    assert optimize(MODEL, "--disable", "remove-identity").ops == {"Identity": 1, "Sin": 1}
    assert optimize(MODEL, "--only", "remove-identity").ops == {"Neg": 1, "Sin": 1}
    assert optimize(MODEL, "--only", "remove-identity", "--enable", "remove-dead-nodes").ops == {"Sin": 1}
    misspelt = optimize(MODEL, "--disable", "remove-identty")
    assert (misspelt.status, 'nearest are "remove-identity"' in misspelt.stderr) == (2, True)


def test_one_bad_file_does_not_stop_a_folder(folder, tmp_path):
    (folder / "bad.onnx").write_text("<html>")
    done = tool.run("optimize", folder, "-o", tmp_path / "out", "-j", "2")
    assert (done.returncode, "bad.onnx: this file is a web page" in done.stderr) == (3, True)
    assert [line.split()[-1] for line in done.stdout.splitlines()[:3]] == ["verified", "failed", "verified"]
    assert "total: 2 done, 1 failed; 6 -> 2 nodes" in done.stdout
    assert sorted(str(path.relative_to(tmp_path)) for path in (tmp_path / "out").rglob("*.*")) == [
        "out/a.onnx",
        "out/sub/a.onnx",
    ]


def test_two_inputs_may_not_share_an_output(folder, tmp_path):
    done = tool.run("optimize", folder / "a.onnx", folder / "sub" / "a.onnx", "-o", tmp_path / "out")
    assert (done.returncode, (tmp_path / "out").exists()) == (2, False)
