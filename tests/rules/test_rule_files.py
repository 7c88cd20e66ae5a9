import re

import pytest
from support import tool

EXAMPLES = tool.ROOT / "examples" / "rules"
GELU = "g (float[N] x) => (float[N] y) <float r = {1.4142135}, float one = {1}, float half = {0.5}> { d = Div(x, r) e = Erf(d) a = Add(one, e) p = Mul(a, x) g = Mul(half, p) y = Neg(g) }"
DOCUMENTED = re.search(r"```\n(.*?)```", (tool.ROOT / "docs/rules.md").read_text(), re.S)[1]
SOFTSIGN = "g (float[N] x) => (float[N] y) { y = Softsign(x) }"


def pair(name, pattern, replacement, signature="(x) => (y)"):
    return f'<domain: "pattern"> {name} {signature} {{ {pattern} }}\n<domain: "replacement"> {name} {signature} {{ {replacement} }}\n'


@pytest.fixture
def with_rules(optimize, tmp_path):
    def call(model, text, *flags):
        (tmp_path / "r.onnxrules").write_bytes(text.encode())
        return optimize(model, "--rules", tmp_path / "r.onnxrules", *flags)

    return call


@pytest.mark.parametrize(
    "text",
    [
        DOCUMENTED,
        DOCUMENTED.replace("\n", "\r"),
        "\ufeff" + DOCUMENTED.replace("\n", " # note\r\n").replace("  ", "\t"),
    ],
    ids=["plain", "CR", "as Windows saves it"],
)
def test_the_documented_rule(text, with_rules):
    result = with_rules(SOFTSIGN, text).assert_equal()
    assert (result.ops, result.changes["expand_softsign"], result.verdict["status"]) == (
        {"Abs": 1, "Add": 1, "Div": 1},
        1,
        "verified",
    )


def test_attribute_variables_take_defaults_and_no_fusion_undoes_the_rule(optimize):
    result = optimize(
        "g (float16[N] x) => (float16[N] y) { h = HardSigmoid<alpha = 0.9>(x) y = HardSigmoid(h) }",
        "--rules",
        EXAMPLES / "hard_sigmoid.onnxrules",
    )
    assert (result.assert_equal(tolerance=2e-3).ops, result.changes["expand_hard_sigmoid"]) == (
        {"Mul": 2, "Add": 2, "Clip": 2},
        2,
    )


def test_a_plugin_is_unverified_with_the_reason(optimize):
    result = optimize(GELU, "--rules", EXAMPLES / "gelu_plugin.onnxrules", "--opset", "20").assert_valid()
    assert (result.ops, result.verdict["status"]) == ({"Gelu": 1, "Neg": 1}, "unverified")
    assert "acme.plugins.Gelu" in result.verdict["reason"]
    assert result.model.graph.value_info[0].type.tensor_type.shape.dim[0].dim_param == "N"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("(float[N,3] x) => (float[N,2] y) { y = Gemm<transB = 1, alpha = 1.0>(x, w, b) }", "applied 1 time"),
        ("(float[N,3] x) => (float[N,2] y) { y = Gemm<transB = 1, alpha = 2.0>(x, w, b) }", 'the attribute "alpha"'),
        ("(float[N,2] x) => (float[N,3] y) { y = Gemm(x, w) }", "has 2 inputs"),
        ("(float[N,3] x, float[2,3] v) => (float[N,2] y) { y = Gemm<transB = 1>(x, v, b) }", '"w" is not constant'),
        ("(float[N,3] x, float[N,2] c) => (float[N,2] y) { y = Gemm<transB = 1>(x, w, c) }", '"b" is float[N,2]'),
        ("(float[N,3] x) => (float[N,3] y) { y = Neg(x) }", "no node has the operator"),
    ],
)
def test_conditions_and_their_explanations(text, said, optimize):
    result = optimize(
        tool.parse("g " + text, w=tool.noise(2, 3), b=tool.noise(2)),
        "--rules",
        EXAMPLES / "gemm_to_conv.onnxrules",
        "--explain",
        "gemm_to_conv",
    ).assert_equal()
    assert said in result.report["explanations"][-1]
    assert ("Conv" in result.ops) == said.startswith("applied")


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (GELU.replace("Erf", "Tanh"), "not from Erf"),
        (GELU.replace("{0.5}", "{0.6}"), "holds other numbers"),
        (GELU.replace("Neg(g)", "Add(g, e)"), "also read outside"),
    ],
)
def test_the_nearest_miss_is_explained(model, said, optimize):
    result = optimize(
        model, "--rules", EXAMPLES / "gelu_plugin.onnxrules", "--explain", "gelu_plugin", "--only", "sort-nodes"
    )
    assert any(said in line for line in result.report["explanations"])


def test_a_built_in_rule_is_explained(optimize):
    result = optimize(
        "g (float[3] x) => (float[3] y) { h = Cast<to = 10>(x) [back] y = Cast<to = 1>(h) }", "--explain", "merge-casts"
    )
    assert result.report["explanations"] == [
        "merge-casts never applied",
        'merge-casts declined at "back": the first Cast may lose information',
    ]


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (pair("lazy", "y = Softsign(x)", "y = Tanh(x)"), 1, "rule lazy"),
        (pair("counts", "y = Softsign(x)", "y = Shape(x)"), 1, '"counts" is wrong'),
        (
            pair("there", "y = Softsign(x)", "y = Tanh(x)") + pair("back", "y = Tanh(x)", "y = Softsign(x)"),
            2,
            '"there"',
        ),
        (pair("grows", "y = Softsign(x)", "t = Neg(x) y = Softsign(t)"), 2, '"grows" would apply for ever'),
        (pair('"merge-casts"', "y = Softsign(x)", "y = Tanh(x)"), 2, "two rules"),
        ("\n" + pair("typo", "y = Softsign(x", "y = Tanh(x)"), 3, "line: 2 column: 54"),
        (pair("half", "y = Softsign(x)", "").split("\n")[0].replace("half", "alone"), 3, "exactly one replacement"),
        (pair("free", "y = Softsign(x)", "y = Elu<alpha: float = @a>(x)"), 3, "@a"),
        (pair("spelt", "y = Softsign(x)", "y = Tahn(x)"), 3, "Tahn"),
        (pair("odd", "y = Softsign(x) = require.Even(x)", "y = Tanh(x)"), 3, "require.Even"),
        (pair("loose", "t = Neg(x) y = Softsign(x)", "y = Tanh(x)"), 3, "leads to no output"),
        ("# nothing", 3, "no rule"),
    ],
)
def test_a_bad_rule_fails_by_name_and_writes_nothing(text, status, words, with_rules):
    result = with_rules(SOFTSIGN, text)
    assert (result.status, result.output.exists()) == (status, False)
    assert words in result.stderr


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = Add(x)", "does not take 1 input"),
        ("y = LeakyRelu<alpha = 0>(x)", "wrong type"),
        ("y = Gelu(x)", "opset 17 has no Gelu"),
    ],
)
def test_an_invalid_replacement_is_explained(body, words, with_rules):
    assert words in with_rules(SOFTSIGN, pair("invalid", "y = Softsign(x)", body)).stderr


def test_a_rule_that_never_applies_warns(with_rules):
    assert "never applied" in with_rules(SOFTSIGN, pair("idle", "y = Relu(x)", "y = Abs(x)")).stderr
