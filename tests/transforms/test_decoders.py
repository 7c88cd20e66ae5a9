"""Whole decoder layers: their fused forms for each target, and the logits of the last token."""

import numpy as np
import pytest
from support import oracle, tool

LOWEST = np.finfo(np.float32).min


def decoder(groups, mask_heads=1):
    """One layer with 4 heads of 8, rotary embeddings, a cache, and a mask as its input."""

    def heads(name, count):
        return f"""{name}1 = MatMul(x, w{name}) {name}2 = Reshape({name}1, split{count})
          {name} = Transpose<perm = [0, 2, 1, 3]>({name}2)"""

    def rotated(x):
        return f"""{x}a, {x}b = Split<axis = -1>({x}) {x}n = Neg({x}b) {x}r = Concat<axis = -1>({x}n, {x}a)
          {x}c = Mul({x}, cos) {x}s = Mul({x}r, sin) {x}t = Add({x}c, {x}s)"""

    def repeated(x):
        return f"{x}u = Unsqueeze({x}, two) {x}e = Expand({x}u, times) {x}4 = Reshape({x}e, all_heads)"

    cache = f"float[N,{groups},P,8]"
    text = f"""g (float[N,S,32] x, float[N,1,S,4] angles, float[N,{mask_heads},S,T] mask, {cache} past_key, {cache} past_value)
      => (float[N,S,50] logits, float[N,{groups},?,8] keys, float[N,{groups},?,8] values)
      <int64[4] split4 = {{0, 0, 4, 8}}, int64[4] split2 = {{0, 0, 2, 8}}, int64[3] joined = {{0, 0, 32}}, int64[1] two = {{2}},
       int64[5] times = {{1, 1, {4 // groups}, 1, 1}}, int64[4] all_heads = {{0, 4, -1, 8}}, int64[1] zero = {{0}}, int64[1] three = {{3}}> {{
      both = Concat<axis = -1>(angles, angles) cos = Cos(both) sin = Sin(both)
      {heads("q", 4)} {heads("k", groups)} {heads("v", groups)} {rotated("q")} {rotated("k")}
      keys = Concat<axis = 2>(past_key, kt) values = Concat<axis = 2>(past_value, v) {repeated("keys")} {repeated("values")}
      turned = Transpose<perm = [0, 1, 3, 2]>(keys4) scores = MatMul(qt, turned)
      length = Shape<start = 2, end = 3>(keys) cut = Slice(mask, zero, length, three)
      masked = Add(scores, cut) weights = Softmax(masked) means = MatMul(weights, values4)
      swapped = Transpose<perm = [0, 2, 1, 3]>(means) hidden = Reshape(swapped, joined)
      product = MatMul(hidden, head) logits = Add(product, bias) }}"""
    widths = {"wq": 32, "wk": 8 * groups, "wv": 8 * groups, "head": 50}
    weights = {name: tool.noise(32, width, seed=seed) / 4 for seed, (name, width) in enumerate(widths.items())}
    return tool.parse(text, bias=tool.noise(50), **weights)


def steps(groups, mask_heads=1):
    """A prompt, one more token and several more, each with a first row that is masked whole."""
    for batch, past, tokens in [(2, 0, 5), (1, 6, 1), (3, 4, 3)]:
        mask = np.where(tool.noise(batch, mask_heads, tokens, past + tokens) > 0.5, LOWEST, 0).astype(np.float32)
        mask[0, :, 0] = LOWEST
        caches = {name: tool.noise(batch, groups, past, 8, seed=len(name)) for name in ("past_key", "past_value")}
        yield {"x": tool.noise(batch, tokens, 32), "angles": tool.noise(batch, 1, tokens, 4), "mask": mask} | caches


def assert_same(result, feeds, pick=lambda outputs: outputs):
    result.assert_valid()
    for expected, actual in zip(oracle.run(result.source, feeds), oracle.run(result.output, feeds), strict=True):
        for want, got in zip(pick(expected), actual, strict=True):
            np.testing.assert_allclose(got, want, atol=2e-5, strict=True)


@pytest.mark.parametrize("mask_heads", [1, 4])
@pytest.mark.parametrize("groups", [2, 4])
@pytest.mark.parametrize(
    ("flags", "operator"),
    [("--opset 23", "Attention"), ("--target cpu", "MultiHeadAttention"), ("--target cuda", "MultiHeadAttention")],
)
def test_a_fused_layer_gives_the_same_at_each_step(optimize, flags, operator, groups, mask_heads):
    result = optimize(decoder(groups, mask_heads), "--no-verify", *flags.split())
    names = [node.op_type for node in result.model.graph.node]
    assert (names.count(operator), names.count("RotaryEmbedding"), names.count("Softmax")) == (1, 2, 0)
    assert_same(result, list(steps(groups, mask_heads)))


def test_attention_takes_in_the_cache_and_the_layout_of_the_heads(optimize):
    result = optimize(decoder(4), "--opset", "23")
    assert [list(node.output[1:]) for node in result.model.graph.node if node.op_type == "Attention"] == [
        ["keys", "values"]
    ]
    assert (result.verdict["status"], "Transpose" in result.ops) == ("verified", False)


@pytest.mark.parametrize("flags", ["", "--target cpu --standard-ops", "--target directml", "--target tensorrt"])
def test_the_runtimes_own_operators_are_only_for_its_targets(optimize, flags):
    assert [entry.domain for entry in optimize(decoder(2), *flags.split()).model.opset_import] == [""]


def test_the_last_token_is_picked_before_the_product(optimize):
    result = optimize(decoder(2), "--last-token-logits")
    assert result.verdict["status"] == "verified"
    assert [node.op_type for node in result.model.graph.node][-3:] == ["Gather", "MatMul", "Add"]
    assert result.model.graph.output[0].type.tensor_type.shape.dim[1].dim_value == 1
    assert_same(result, list(steps(2)), lambda outputs: [outputs[0][:, -1:], *outputs[1:]])


def test_the_last_token_is_picked_in_both_branches_of_a_merged_decoder(optimize):
    text = """g (float[N,S,4] x, bool c) => (float[N,S,6] logits) { logits = If(c) <
      then_branch = a () => (float[N,S,6] y) { y = MatMul(x, w) },
      else_branch = b () => (float[N,S,6] z) { n = Neg(x) p = MatMul(n, w) z = Tanh(p) }> }"""
    result = optimize(tool.parse(text, w=tool.noise(4, 6)), "--last-token-logits")
    assert (result.ops["Gather"], [node.op_type for node in result.model.graph.node]) == (2, ["If"])
    feeds = [{"x": tool.noise(2, 3, 4), "c": np.array(flag)} for flag in (True, False)]
    assert_same(result, feeds, lambda outputs: [outputs[0][:, -1:]])


def test_a_step_that_mixes_tokens_still_sees_them_all(optimize):
    text = "g (float[N,S,4] x) => (float[N,S,6] logits) { p = MatMul(x, w) logits = Softmax<axis = 1>(p) }"
    result = optimize(tool.parse(text, w=tool.noise(4, 6)), "--last-token-logits")
    assert "found no product to spare" in result.stderr
    assert_same(result, [{"x": tool.noise(2, 3, 4)}], lambda outputs: [outputs[0][:, -1:]])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("g (float[N,4] x) => (float[N,4] logits) { logits = Neg(x) }", "has none"),
        ("g (float[N,S,4] x) => (float[N,S,4] a, float[N,S,4] b) { a = Neg(x) b = Abs(x) }", "has several"),
    ],
)
def test_logits_that_cannot_be_told_are_refused(optimize, model, cause):
    result = optimize(model, "--last-token-logits")
    assert (result.status, cause in result.stderr) == (2, True)


@pytest.mark.parametrize("angles", ["c, c", "table, table, positions", "stored, stored"])
def test_the_batch_of_a_fused_layer_can_be_freed(optimize, angles):
    weights = {"table": tool.noise(8, 2), "positions": np.array([[2, 0, 1]]), "stored": tool.noise(1, 3, 2)}
    text = f"""g (float[1,2,3,4] x, float[1,3,2] c, float[1,1,3,3] m) => (float[1,2,3,4] y) {{
      q = RotaryEmbedding(x, {angles}) y = Attention(q, x, x, m) }}"""
    result = optimize(tool.parse(text, opset=23, **weights), "--dynamic-batch")
    assert result.verdict["status"] == "verified"
    assert result.model.graph.output[0].type.tensor_type.shape.dim[0].dim_param == "batch"


@pytest.mark.parametrize("flags", ["--opset 18", "--target webgpu"])
def test_attention_that_is_spelled_out_keeps_the_zeros_of_a_row_that_is_masked_whole(optimize, flags):
    text = "g (float[N,2,S,4] x, float[N,1,S,S] m) => (float[N,2,S,4] y) { y = Attention(x, x, x, m) }"
    result = optimize(tool.parse(text, opset=23), "--no-verify", *flags.split())
    mask = np.where(np.tri(3, k=-1), 0, LOWEST).astype(np.float32)
    assert "Attention" not in result.ops
    assert_same(result, [{"x": tool.noise(1, 2, 3, 4), "m": mask[None, None]}])
