"""Differences that show only on the values and lengths that one of the two graphs singles out."""

import re

import numpy as np
import pytest
from support.tool import noise, parse

ROWS = "(float[N,16] x) => (float[N,16] y)"
STEPS = "(float[1,S,8] x) => (float[1,S,8] y)"
TOKENS = "(int64[B,S] ids, int64[B,S] attention_mask) => (float[B,8] y)"
FORK = "If(c)<then_branch = t() => (float[?] r) { r = Neg(x) }, else_branch = e() => (float[?] q) { q = Abs(x) }>"
TREE = (
    "(float[N,2] x) => (float[N,1] y) {{ y = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1, nodes_treeids = [0, 0, 0],"
    ' nodes_nodeids = [0, 1, 2], nodes_featureids = [0, 0, 0], nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"],'
    " nodes_values = [30.0, 0.0, 0.0], nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0],"
    " nodes_missing_value_tracks_true = [{}, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],"
    " target_ids = [0, 0], target_weights = [1.0, 2.0]>(x) }}"
)
POSITIONS = noise(4096, 8)
WEIGHTS = {
    "w": noise(16, 16),
    "w2": 2 * noise(16, 16),
    "half": noise(16, 16) / 2,
    "table": noise(99, 8),
    "positions": POSITIONS,
    "fewer": POSITIONS[:3000],
    "damaged": np.concatenate([POSITIONS[:4000], np.zeros((96, 8), np.float32)]),
    "ones": np.ones(16, np.float32),
    "first": np.array([0]),
    "second": np.array([1]),
}


def pair(text, **changed):
    """`{{a|b}}` is `a` in the first model and `b` in the second, and so are the two of each keyword."""
    for side in (0, 1):
        own = re.sub(r"\{\{(.*?)\|(.*?)\}\}", rf"\{side + 1}", text)
        weights = {name: value for name, value in WEIGHTS.items() if re.search(rf"\b{name}\b", own)}
        weights |= {name: values[side] for name, values in changed.items()}
        yield parse(f"g {own}", imports=', "ai.onnx.ml" : 3, "my" : 1', **weights)


def sliced(table):
    return f"{STEPS} {{ n = Shape<start = 1, end = 2>(x) p = Slice({table}, first, n) y = Add(x, p) }}"


DIFFERENT = {
    "a threshold of B": ROWS + " <float k = {50}> { {{y = Identity(x)|c = Greater(x, k) y = Where(c, k, x)}} }",
    "a bound of A": ROWS + " <float k = {50}> { y = {{Min(x, k)|Identity(x)}} }",
    "an id of B": "(int64[N] x) => (int64[N] y) <int64 k = {50256}> { {{y = Abs(x)|c = Equal(x, k) n = Neg(x) y = Where(c, n, x)}} }",
    "a bound of an integer": "(int64[1] x) => (int64[1] y) <int64 k = {500}> { y = {{Abs(x)|Min(x, k)}} }",
    "NaN": ROWS + " <float k = {0}> { {{n = IsNaN(x) y = Where(n, k, x)|y = Identity(x)}} }",
    "NaN in a tree": TREE.format("{{0|1}}"),
    "a pixel on the threshold": "(uint8[1,8] x) => (bool[1,8] y) <float k = {128}> { f = Cast<to = 1>(x) y = {{Greater|GreaterOrEqual}}(f, k) }",
    "words": '(string[N] x) => (int64[N] y) { y = ai.onnx.ml.LabelEncoder<keys_strings = ["cat", "dog"], values_int64s = [{{1, 2|2, 1}}]>(x) }',
    "capitals": '(string[N] x) => (string[?] y) { y = StringNormalizer<case_change_action = "{{LOWER|NONE}}", locale = "C">(x) }',
    "categories": "(int64[N] x) => (float[N,3] y) { y = ai.onnx.ml.OneHotEncoder<cats_int64s = [{{1, 2019, 2020|1, 2020, 2019}}]>(x) }",
    "a shorter table of positions": sliced("{{positions|fewer}}"),
    "its last rows under another name": sliced("{{positions|damaged}}"),
    "a branch for long inputs": "(float[S] x) => (float[S] y) <int64 k = {32000}> { {{y = Abs(x)|n = Size(x) c = Greater(n, k) y = "
    + FORK
    + "}} }",
    "costs beside a mask": "(float[N,16] x, bool[N,16] m) => (float[N,16] y) <float k = {1e9}> { h = {{Identity|Neg}}(x) y = Where(m, h, k) }",
}
LIMITED = {
    "numbers that a graph singles out": ROWS
    + " <float k = {-999}, float z = {0}> { {{c = Equal(x, k) y = Where(c, z, x)|y = Identity(x)}} }",
    "tiny numbers": ROWS + " { y = LayerNormalization<epsilon = {{1e-5|1e-12}}>(x, ones) }",
    "large numbers": ROWS + " <float k = {30}> { h = MatMul(x, w) y = {{Min(h, k)|Identity(h)}} }",
    "padding on the left": TOKENS
    + " { e = Gather(table, ids) {{n = ReduceSum(attention_mask, second) last = Sub(n, second)"
    "|last = ArgMax<axis = 1, select_last_index = 1>(attention_mask)}} y = GatherND<batch_dims = 1>(e, last) }",
}


@pytest.mark.parametrize("name", DIFFERENT)
def test_it_is_a_difference(compare, name):
    status, report = compare(*pair(DIFFERENT[name]))
    assert (status, report["verification"]["status"]) == (1, "differs")


@pytest.mark.parametrize("kind", LIMITED)
def test_it_is_a_limit(compare, kind):
    status, report = compare(*pair(LIMITED[kind]))
    assert status == 0
    assert any(kind in limit for limit in report["verification"]["limits"])


@pytest.mark.parametrize("order", [1, -1])
def test_an_untaken_branch_that_one_model_lacks_is_no_agreement(compare, order):
    text = "(float[4] x) => (float[?] y) <float k = {1e30}> { {{y = Abs(x)|s = ReduceL2<keepdims = 0>(x) c = Greater(s, k) y = "
    status, report = compare(*list(pair(text + FORK + "}} }"))[::order])
    assert (status, f"only {'B' if order == 1 else 'A'} has" in report["verification"]["reason"]) == (3, True)


@pytest.mark.parametrize(
    ("body", "changed"),
    [
        ("y = Reshape(x, k)", {"k": (np.array([-1, 16]), np.array([0, 16]))}),
        ("m = ReduceSum(x, k) y = Sub(x, m)", {"k": (np.array([1]), np.array([-1]))}),
        ("y = Min(x, k)", {"k": (np.float32("inf"), np.finfo(np.float32).max)}),
        (
            "h = MatMul(x, u) r = Relu(h) y = MatMul(r, v)",
            {"u": (WEIGHTS["w"], WEIGHTS["w2"]), "v": (WEIGHTS["w"], WEIGHTS["half"])},
        ),
        (
            "{{r = RandomNormalLike(x) s = RandomNormalLike(x) h = Mul(x, r) y = Add(h, s)"
            "|s2 = RandomNormalLike(x) r2 = RandomNormalLike(x) h = Mul(x, r2) y = Add(h, s2)}}",
            {},
        ),
        ("h = Relu(x) {{a = my.Op(x) b = my.Op(h) y = Sub(a, b)|b2 = my.Op(h) a2 = my.Op(x) y = Sub(a2, b2)}}", {}),
    ],
)
def test_another_spelling_agrees(compare, body, changed):
    status, report = compare(*pair(f"{ROWS} {{ {body} }}", **changed))
    assert (status, report["verification"]["limits"]) == (0, [])
