import json

import numpy as np
import onnx
import pytest
from support import tool

NET = "g (float[batch,2,6,6] x) => (float[batch,5] y) { c = Conv(x, w) n = BatchNormalization(c, s, s, m, v) f = Flatten(n) y = MatMul(f, k) }"
WEIGHTS = {
    "w": tool.noise(3, 2, 3, 3),
    "s": tool.noise(3),
    "m": tool.noise(3, seed=1),
    "v": np.ones(3, np.float32),
    "k": tool.noise(48, 5),
}
GRID = "g (float[1,10,30,30] input) => (float[1,10,30,30] output) "


@pytest.fixture
def inspect(tmp_path):
    def call(model, *flags):
        onnx.save(tool.parse(model) if isinstance(model, str) else model, tmp_path / "m.onnx")
        done = tool.run("inspect", tmp_path / "m.onnx", "--json", *flags)
        assert done.returncode == 0, done.stderr
        assert tool.run("inspect", tmp_path / "m.onnx", *flags).returncode == 0
        return json.loads(done.stdout)

    return call


def test_figures(inspect):
    report = inspect(tool.parse(NET, **WEIGHTS), "--dim", "batch=2", "--nodes")
    assert (report["nodes"], report["parameters"], report["weight_bytes"]) == (4, 54 + 3 + 240, 4 * (54 + 9 + 240))
    assert (report["macs"], report["intermediate_bytes"], report["peak_bytes"]) == (
        2 * (48 * 18 + 240),
        3 * 384,
        2 * 384,
    )
    assert [node["live_bytes"] for node in report["node_list"]] == [384, 768, 768, 384]


@pytest.mark.parametrize(
    ("model", "unsettled"),
    [
        (tool.parse(NET, **WEIGHTS), {"macs": ["batch"], "intermediate_bytes": ["batch"], "peak_bytes": ["batch"]}),
        (
            "g (float[4] x) => (int64[1,?] y) { i = NonZero(x) y = Neg(i) }",
            {"intermediate_bytes": ["the data"], "peak_bytes": ["the data"]},
        ),
    ],
)
def test_a_figure_is_never_guessed(model, unsettled, inspect):
    report = inspect(model)
    assert report["unsettled"] == unsettled
    assert all(report[name] is None for name in unsettled)


@pytest.mark.parametrize(
    ("text", "macs"),
    [
        (
            'g (float[7,2,3] a, float[3,5] b) => (float[7,2,5] y) { y = Einsum<equation = "...ij,jk->...ik">(a, b) }',
            210,
        ),
        (
            "g (float[2,2] x) => (float[2,2] y) <int64 n = {3}> { y = Loop(n, , x) <body = b (int64 i, bool c, float[2,2] v) => (bool d, float[2,2] w) { d = Identity(c) w = MatMul(v, x) }> }",
            24,
        ),
    ],
)
def test_multiply_adds(text, macs, inspect):
    assert inspect(text)["macs"] == macs


def test_duplicates_are_not_confused_with_near_ones(inspect):
    near = np.zeros((64, 64), np.float32)
    near[30, 7] = 1
    model = tool.parse("g (float[64,64] x) => (float[64,64] y) { y = Sum(x, a, b, c) }", a=near * 0, b=near, c=near * 0)
    assert [weight["duplicate_of"] for weight in inspect(model)["weights"]] == [None, None, "a"]


@pytest.mark.parametrize(
    "body", ["y = Relu(lost)", "y = Relu(x) y = Neg(x)", "t = Relu(y) y = Neg(t)", "y = Concat(x)"]
)
def test_a_broken_model_is_still_counted(body, inspect):
    report = inspect(f"g (float[3] x) => (float[3] y) <float[2] w = {{1, 2}}> {{ {body} }}")
    assert (report["parameters"], report["macs"], report["findings"][0]["code"]) == (2, None, "beyond-repair")


def test_a_folder_gives_a_row_a_model_even_without_its_data(tmp_path):
    onnx.save(
        tool.parse(NET, **WEIGHTS), tmp_path / "a.onnx", save_as_external_data=True, location="gone", size_threshold=0
    )
    (tmp_path / "gone").unlink()
    (tmp_path / "b.onnx").write_text("<html>")
    done = tool.run("inspect", tmp_path)
    assert (done.returncode, len(done.stdout.splitlines())) == (3, 3)
    assert [
        model.get("parameters") for model in json.loads(tool.run("inspect", tmp_path, "--json").stdout)["models"]
    ] == [297, None]


@pytest.mark.parametrize(
    ("body", "memory", "params", "score"),
    [
        ("{ output = Relu(input) }", 0, 0, 25),
        ("{ r = Relu(input) output = Identity(r) }", 36000, 0, 14.509),
        ("<float[1] c = {2}> { output = Mul(input, c) }", 0, 1, 25),
        ("{ c = Constant<value = float[1] {2}>() output = Mul(input, c) }", 4, 1, 23.391),
        ("{ c = Constant<value_float = 2.0>() output = Mul(input, c) }", 4, 0, 23.614),
        ("<float[7] unused> { output = Relu(input) }", 28, 0, 21.668),
    ],
)
def test_the_neurogolf_score(body, memory, params, score, inspect):
    golf = inspect(GRID + body, "--target", "neurogolf")["neurogolf"]
    assert golf == {
        "accepted": True,
        "reason": None,
        "memory": memory,
        "params": params,
        "score": pytest.approx(score, abs=1e-3),
    }


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (GRID + "{ i = NonZero(input) output = Relu(input) }", "banned"),
        (GRID.replace("[1,", "[N,") + "{ output = Relu(input) }", "not a known number"),
        (GRID + "<float[0] none = {}> { output = Relu(input) }", "zero dim"),
        (GRID + "{ output = Transpose(input) }", "strict inference"),
        (GRID + "{ b = Cast<to = 9>(input) w = Where(b, b, b) output = Cast<to = 1>(w) }", "no kernel"),
    ],
)
def test_what_the_scorer_refuses(text, reason, inspect, check):
    assert reason in inspect(text, "--target", "neurogolf")["neurogolf"]["reason"]
    assert "refused-by-scorer" in check(text, "--target", "neurogolf")["codes"]
