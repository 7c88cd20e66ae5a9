"""Stored rule files of version 1 load, and match what they matched. The files in rule_files/ are never edited."""

from pathlib import Path

import pytest

FILES = Path(__file__).parent / "rule_files"
GELU = "<float r = {1.4142135}, float one = {1}, float half = {%s}> { d = Div(x, r) e = Erf(d) a = Add(one, e) p = Mul(a, x) y = Mul(half, p) }"
GEMM = "<%s[2,3] w = {1, 2, 3, 4, 5, 6}, %s b = {1, 2}> { y = Gemm<transB = 1%s>(x, %s, b) }"
TOP = "(float[5] x) => (float[2] y, int64[2] i) <int64[1] k = {2}> { y, i = TopK<largest = %d>(x, k) }"


def unary(body, kind="float[N,2]", result=None):
    return f"({kind} x) => ({result or kind} y) " + (body if "{" in body else f"{{ y = {body} }}")


def gemm(kind="float", bias="[2]", attribute="", weight="w"):
    return f"({kind}[N,3] x, {kind}[2,3] v) => ({kind}[N,2] y) " + GEMM % (kind, kind + bias, attribute, weight)


# File, rule, a graph that it rewrites, an operator that it makes there, and graphs that it leaves.
# fmt: off
CASES = [
    ("softsign", "expand_softsign", unary("Softsign(x)"), "Abs", [unary("Softsign(x)", "float16[2]")]),
    ("hard_sigmoid", "expand_hard_sigmoid", unary("HardSigmoid<alpha = 0.9>(x)", "float16[N,2]"), "Clip", []),
    ("gelu_plugin", "gelu_plugin", unary(GELU % 0.5), "Gelu", [unary(GELU % 0.6), "(float[2] x) => (float[2] y, float[2] e) " + GELU % 0.5]),
    ("gemm_to_conv", "gemm_to_conv", gemm(attribute=", beta = 1.0"), "Conv", [gemm(weight="v"), gemm(bias="[1,2]"), gemm("double"), gemm(attribute=", alpha = 2.0")]),
    ("features", "same_value", unary("{ m = Max(x, x) y = Neg(m) }"), "Neg", [unary("{ n = Neg(x) y = Max(x, n) }")]),
    ("features", "given_attribute", unary("LeakyRelu<alpha = 0.0>(x)"), "Relu", [unary("LeakyRelu(x)")]),
    ("features", "default_attribute", unary("Celu(x)"), "Elu", [unary("Celu<alpha = 2.0>(x)")]),
    ("features", "absent_list", unary("ReduceL1(x)", result="float[1,1]"), "ReduceSum", [unary("ReduceL1<axes = [1]>(x)", result="float[N,1]")]),
    ("features", "any_list", unary("ReduceSumSquare<axes = [1]>(x)", result="float[N,1]"), "ReduceL2", []),
    ("features", "any_list", unary("ReduceSumSquare(x)", result="float[1,1]"), "ReduceL2", []),
    ("features", "number_in_any_type", unary("<int32[1] c = {2}> { y = Mul(c, x) }", "int32[N]"), "Add", [unary("<float c = {3}> { y = Mul(x, c) }")]),
    ("features", "list_constant", unary("<int64[2] c = {2, 1}> { y = Tile(x, c) }", "float[2,2]", "float[4,2]"), "Concat", [unary("<int64[2] c = {1, 2}> { y = Tile(x, c) }", "float[2,2]", "float[2,4]")]),
    ("features", "tensor_constant", unary("<float[2] c = {2, 4}> { y = Div(x, c) }"), "Mul", [unary("<float[2] c = {2, 4}> { y = Div(c, x) }")]),
    ("features", "any_constant", unary("<float[2] c = {5, 7}> { y = Sub(x, c) }"), "Add", [unary("{ t = Tanh(x) y = Sub(x, t) }")]),
    ("features", "list_of_ranks", unary("Tan(x)", "float[2,2,2]"), "Sin", [unary("Tan(x)")]),
    ("features", "typed_input", unary("Ceil(x)", "float[5,3]"), "Floor", [unary("Ceil(x)", kind) for kind in ("float[5,4]", "float[3]", "double[5,3]")]),
    ("features", "two_outputs", TOP % 0, "Neg", [TOP % 1]),
    ("features", "other_opset", unary("Abs(x)"), "Sign", []),
]
# fmt: on


@pytest.mark.parametrize(("file", "rule", "graph", "operator", "others"), CASES, ids=[case[1] for case in CASES])
def test_a_stored_rule_fires_where_it_did(file, rule, graph, operator, others, optimize):
    # No built-in rewrite may bring a graph that the rule leaves into a form that it takes.
    flags = ["--rules", FILES / f"{file}.onnxrules", "--only", "sort-nodes"]
    result = optimize("g " + graph, *flags)
    assert (result.status, result.changes.get(rule)) == (0, 1), result.stderr
    assert operator in result.ops
    assert result.verdict["status"] == ("unverified" if file == "gelu_plugin" else "verified")
    for other in others:
        left = optimize("g " + other, *flags, "--dry-run")
        assert left.status == 0 and rule not in left.changes, other


@pytest.mark.parametrize(("operator", "version"), [("Sinh", 3), ("Cosh", 1)])
def test_another_domain_is_imported_at_its_version_or_at_1(operator, version, optimize):
    model = optimize("g " + unary(f"{operator}(x)"), "--rules", FILES / "features.onnxrules").model
    assert {each.domain: each.version for each in model.opset_import} == {"": 17, "acme": version}


@pytest.mark.parametrize(("start", "line_end", "indent"), [("\ufeff", "\r\n", "\t"), ("", "\r", "")])
def test_line_ends_tabs_and_a_bom_make_no_difference(start, line_end, indent, optimize, tmp_path):
    text = (FILES / "softsign.onnxrules").read_text().replace("\n", line_end).replace("  ", indent)
    (tmp_path / "saved.onnxrules").write_bytes((start + text).encode())
    assert "expand_softsign" in optimize("g " + unary("Softsign(x)"), "--rules", tmp_path / "saved.onnxrules").changes


def test_rules_run_again_after_simplifying_and_can_be_disabled(optimize):
    graph = "g " + unary("{ i = Identity(x) m = Max(x, i) y = Neg(m) }")
    flags = ["--rules", FILES / "features.onnxrules", "--only", "remove-identity"]
    assert "same_value" in optimize(graph, *flags).changes
    assert "same_value" not in optimize(graph, *flags, "--disable", "same_value").changes
