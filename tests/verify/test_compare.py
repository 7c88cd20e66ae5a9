import json
import re
from pathlib import Path

import onnx
import pytest
from support import tool

CHAIN = "g (float[N,8] x) => (float[N,8] y) { [first] a = MatMul(x, u) [second] b = MatMul(a, v) [third] y = Tanh(b) }"
U, V = tool.noise(8, 8), tool.noise(8, 8, seed=1)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("pairs/*.json")), ids=lambda path: path.stem)
def test_pair(path, seed):
    pair = json.loads(path.read_text())
    models = [path.with_suffix(f".{side}.onnxtxt") for side in "ab"]
    done = tool.run("compare", *models, *pair.get("args", []), "--seed", seed)
    assert (done.returncode, done.stderr) == ({"same": 0, "differ": 1}[pair["expect"]], ""), done.stdout


def test_the_node_at_which_the_error_grows_is_named_and_not_the_first_that_rounds(compare):
    rounded = U.astype("float16").astype("float32")
    other = tool.parse(CHAIN.replace("Tanh", "Softsign"), u=rounded, v=V)
    status, report = compare(tool.parse(CHAIN, u=U, v=V), other)
    assert (status, report["trace"][0]["error"] > 0, report["first_difference"]["node"]) == (1, True, "third")


def test_a_changed_weight_names_its_reader(compare):
    changed = V.copy()
    changed[3, 4] += 0.5
    status, report = compare(tool.parse(CHAIN, u=U, v=V), tool.parse(CHAIN, u=U, v=changed))
    assert (status, report["changed_weights"], report["first_difference"]["node"]) == (1, ["v"], "second")
    assert report["outputs"][0]["error"] > 1e-3


def test_a_changed_weight_that_meets_only_zeros_is_no_agreement(compare):
    shut, changed = U.copy(), V.copy()
    shut[:, 3], changed[3, 4] = 0, 2
    status, report = compare(tool.parse(CHAIN, u=shut, v=V), tool.parse(CHAIN, u=shut, v=changed))
    assert (status, report["first_difference"]) == (3, None)
    assert 'MatMul node "second" reads the changed weight "v"' in report["verification"]["reason"]


def test_a_difference_that_is_made_good_is_passed_over(compare):
    status, report = compare(
        tool.parse(CHAIN, u=U, v=V),
        tool.parse(
            CHAIN.replace("Tanh", "Sigmoid").replace("(x, u)", "(x, u2)").replace("(a, v)", "(a, v2)"),
            u2=U * 2,
            v2=V / 2,
        ),
    )
    assert (status, report["first_difference"]["node"]) == (1, "third")


def test_other_names_and_types_pair_up_by_position(compare):
    status, report = compare(
        "g (int64[4] a) => (float[4] b) { b = Cast<to = 1>(a) }",
        "g (int32[4] c) => (float[4] d) { d = Cast<to = 1>(c) }",
    )
    assert (status, len(report["interface_changes"]), report["outputs"][0]["error"]) == (0, 3, 0)


@pytest.mark.parametrize(
    "other",
    [
        "g (float[4] x, float[4] z) => (float[4] y) { y = Add(x, z) }",
        "g (float[4] x) => (float[4] y, float[4] z) { y = Neg(x) z = Abs(x) }",
        "g (float[5] x) => (float[5] y) { y = Neg(x) }",
    ],
)
def test_another_interface_is_a_difference(other, compare):
    for pair in (
        ("g (float[4] x) => (float[4] y) { y = Neg(x) }", other),
        (other, "g (float[4] x) => (float[4] y) { y = Neg(x) }"),
    ):
        status, report = compare(*pair)
        assert status == 1 and report["interface_changes"]


def test_a_dynamic_model_is_run_at_the_shape_of_a_static_one(compare):
    assert (
        compare("g (float[N] x) => (float[N] y) { y = Neg(x) }", "g (float[2] x) => (float[2] y) { y = Neg(x) }")[0]
        == 0
    )


def test_what_cannot_be_run_does_not_pass_for_equal(compare):
    model = tool.parse("g (float[4] x) => (float[4] y) { y = acme.Magic(x) }", imports=', "acme" : 1')
    status, report = compare(model, model)
    assert (status, report["verification"]["status"]) == (3, "unverified")


@pytest.mark.parametrize("command", ["optimize", "inspect", "compare"])
def test_the_page_holds_names_as_data_and_loads_nothing(command, tmp_path):
    name = "</script><!--<img src=x onerror=alert(1)>{data}"
    onnx.save(tool.parse(CHAIN.replace("[second]", f'["{name}"]'), u=U, v=V), tmp_path / "m.onnx")
    assert (
        tool.run(
            command, *[tmp_path / "m.onnx"] * (1 + (command == "compare")), "--report", tmp_path / "r.html"
        ).returncode
        == 0
    )
    page = (tmp_path / "r.html").read_text()
    data = json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1])
    assert name in [node["name"] for node in data["inspect" if command == "inspect" else "after"]["node_list"]]
    assert not re.search(r"<img|innerHTML|<link|<script src", page)


def test_the_page_replaces_no_model(tmp_path):
    onnx.save(tool.parse(CHAIN, u=U, v=V), tmp_path / "m.onnx")
    assert tool.run("inspect", tmp_path / "m.onnx", "--report", tmp_path / "m.onnx").returncode == 2


@pytest.mark.parametrize("name", ["the input model", "the result"])
def test_an_output_keeps_a_name_that_reads_like_a_message(compare, name):
    a, b = (f'g (float[4] x) => (float[4] "{name}") {{ "{name}" = {op}(x) }}' for op in ("Sin", "Cos"))
    status, report = compare(a, b)
    assert status == 1
    assert f'"{name}"' in report["verification"]["reason"]
