"""No rewrite changes a discrete decision, trusts one name for two dims, or breaks on an empty tensor."""

import numpy as np
import onnx
import pytest
from support import oracle, tool

# As one factor, 44,100 gives a hair over 16,000.
SCALED = "p = Mul(n, up) q = Div(p, down)"
CONSTANTS = (
    "float up = {16000}, float down = {44100}, float zero = {0}, float one = {1}, int64 two = {2}, bool go = {1}"
)


def assert_identical(result, feeds):
    result.assert_valid()
    for expected, actual in zip(oracle.run(result.source, feeds), oracle.run(result.output, feeds)):
        for want, got in zip(expected, actual):
            np.testing.assert_array_equal(got, want, strict=True)


def resampled(body, output="float y", functions=""):
    text = f"g (float[T] x) => ({output}) <{CONSTANTS}> {{ s = Size(x) n = Cast<to = 1>(s) {body} }} {functions}"
    return tool.parse(text, imports=', "local" : 1' * bool(functions))


def branch(name, body):
    return f"{name}_branch = {name} () => (float {name}_y) {{ {name}_y = {body} }}"


FUNCTION = '<domain: "local", opset_import: ["" : 17]> F '
DECISIONS = {
    "Ceil": resampled(f"{SCALED} y = Ceil(q)"),
    "Floor": resampled(f"{SCALED} m = Neg(q) y = Floor(m)"),
    "Cast": resampled(f"{SCALED} m = Sub(down, q) y = Cast<to = 7>(m)", "int64 y"),
    "Mod": resampled(f"{SCALED} y = Mod<fmod = 1>(q, up)"),
    "Range": resampled(f"{SCALED} y = Range(zero, q, one)", "float[?] y"),
    "comparison": resampled(f"{SCALED} y = Greater(q, up)", "bool y"),
    "sequence": resampled(f"{SCALED} l = SequenceConstruct(q, n) i = Sub(s, s) e = SequenceAt(l, i) y = Ceil(e)"),
    "QuantizeLinear": resampled(f"{SCALED} m = Sub(q, up) y = QuantizeLinear(m, one)", "uint8 y"),
    "beside data in a Loop": resampled(
        f"""{SCALED} d, r = Loop(two, go, x, q) <body = b (int64 i, bool c, float[T] u, float v) => (bool e, float[T] t, float w) {{
            e = Identity(c) t = Sin(u) w = Abs(v) }}> y = Greater(r, up)""",
        "bool y",
    ),
    "beside data in a Concat": resampled(
        f"{SCALED} l = Shape(x) e = Expand(q, l) j = Concat<axis = 0>(x, e) y = Greater(j, up)", "bool[?] y"
    ),
    "into a branch": resampled(
        f"{SCALED} c = Less(two, s) y = If(c) <{branch('then', 'Ceil(q)')}, {branch('else', 'Neg(n)')}>"
    ),
    "out of a branch": resampled(
        f"c = Less(two, s) r = If(c) <then_branch = a () => (float q) {{ {SCALED} }}, {branch('else', 'Neg(n)')}> y = Ceil(r)"
    ),
    "next iteration": resampled(
        f"""r, y = Loop(two, go, n) <body = b (int64 i, bool c, float v) => (bool d, float q, float w) {{
            d = Identity(c) w = Ceil(v) {SCALED.replace("(n,", "(v,")} }}>""",
        "float[?] y",
    ),
    "into a function": resampled(
        f"{SCALED} a = local.F(q) b = local.F(n) y = Add(a, b)",
        functions=FUNCTION + "(v) => (r) { a = Neg(v) b = Floor(a) c = Mul(b, b) d = Sub(c, b) r = Add(d, b) }",
    ),
}


@pytest.mark.parametrize("name", DECISIONS)
def test_a_rule_that_rounds_declines_before_a_decision(optimize, name):
    result = optimize(DECISIONS[name], "--no-verify", "--explain", "merge-scalings")
    assert "could tip" in result.report["explanations"][-1]
    assert_identical(result, [{"x": np.zeros(length, np.float32)} for length in (44100, 441, 22050)])


def test_the_scales_of_a_resize_are_a_decision(optimize):
    model = """g (float[H] x) => (float[?] y) <float[1] target = {800}> {
      s = Shape(x) n = Cast<to = 1>(s) r = Reciprocal(n) scale = Mul(r, target) y = Resize(x, "", scale) }"""
    assert_identical(optimize(model, "--no-verify"), [{"x": tool.noise(length)} for length in range(300, 400)])


def test_it_applies_where_no_decision_follows(optimize):
    assert "merge-scalings" in optimize(resampled(f"{SCALED} f = Floor(n) y = Add(q, f)")).changes


def test_it_applies_before_a_threshold_on_measured_data(optimize):
    model = f"g (float[T] n) => (bool[T] y) <{CONSTANTS}> {{ {SCALED} y = Greater(q, zero) }}"
    assert "merge-scalings" in optimize(model).changes


@pytest.mark.parametrize(("width", "applies"), [(3, False), (16, True)])
def test_only_a_learned_layer_shields_what_comes_before_it(optimize, width, applies):
    text = f"g (float[N,{width}] n) => (float[N,{width}] y) <{CONSTANTS}> {{ {SCALED} m = MatMul(q, w) y = Floor(m) }}"
    assert ("merge-scalings" in optimize(tool.parse(text, w=tool.noise(width, width))).changes) == applies


def test_a_neutral_operand_goes_even_before_a_decision(optimize):
    assert "remove-neutral-operand" in optimize(resampled("p = Mul(n, one) q = Div(p, down) y = Ceil(q)")).changes


def test_a_rewrite_that_the_opset_needs_is_made_with_a_warning(optimize):
    result = optimize("g (float[N] x) => (float[N] y) { [swish] h = HardSwish(x) y = Floor(h) }", "--opset", "13")
    assert (result.status, '"swish", which could tip' in result.stderr) == (0, True)


def test_a_size_that_outgrows_float32_is_not_followed(optimize):
    model = """g (float[T] x) => (int64 y) <float k = {1000}> {
      s = Size(x) n = Cast<to = 1>(s) p = Mul(n, k) q = Div(p, k) f = Cast<to = 7>(q) y = Sub(s, f) }"""
    assert_identical(optimize(model, "--no-verify"), [{"x": np.zeros(n, np.float32)} for n in range(200_001, 200_005)])


def test_one_name_for_two_dims_proves_nothing_in_any_input(optimize):
    model = """g (float[size,size] x, float[size] row) => (int64[1] y, int64[1] z, float[?,?] t) {
      h = Shape<end = 1>(x) w = Shape<start = 1>(x) n = Shape(row) y = Sub(h, w) z = Sub(n, h) r = Relu(x) t = Transpose(r) }"""
    result = optimize(model)
    assert_identical(result, [{"x": tool.noise(2, 3), "row": tool.noise(3)}])
    assert '"size"' not in str(result.model.graph.value_info)


def test_dims_of_one_name_are_sampled_alike(optimize):
    model = "g (float[S,S] x, float[S] v) => (float[S,S] y) { t = Transpose(x) s = Add(x, t) y = Mul(s, v) }"
    verdict = optimize(model).verdict
    assert (verdict["status"], verdict["samples"][0]) == ("verified", "random draw 0, x=[2,2], v=[2]")


@pytest.mark.parametrize("opset", [13, 17])
@pytest.mark.parametrize(
    ("output", "body"),
    [
        ("float[?,?,?]", "q = Squeeze(x, zero) t = Slice(s, one, four) y = Reshape(q, t)"),
        ("float[?,?,?]", "q = Flatten<axis = 2>(x) t = Slice(s, one, four) y = Reshape(q, t)"),
        ("int64[2]", "n = Gather(s, one) t = Concat<axis = 0>(n, rest) r = Reshape(x, t) y = Shape(r)"),
    ],
)
def test_a_computed_target_keeps_its_meaning_without_elements(optimize, opset, output, body):
    constants = "int64[1] zero = {0}, int64[1] one = {1}, int64[1] four = {4}, int64[1] rest = {-1}"
    model = tool.parse(f"g (float[1,N,H,W] x) => ({output} y) <{constants}> {{ s = Shape(x) {body} }}", opset=opset)
    assert_identical(optimize(model, "--no-verify"), [{"x": tool.noise(1, count, 2, 3)} for count in (0, 4)])


def test_a_raised_softmax_takes_an_empty_tensor(optimize):
    model = tool.parse("g (float[B,N,2,3] x) => (float[B,N,2,3] y) { y = Softmax<axis = 2>(x) }", opset=11)
    assert_identical(optimize(model, "--opset", "14"), [{"x": tool.noise(2, count, 2, 3)} for count in (0, 4)])


def tf_resize(length, size):
    return tool.parse(
        f"""g (float[1,1,1,{length}] x) => (float[1,1,1,{size}] y) <float[0] e = {{}}, int64[4] s = {{1, 1, 1, {size}}}> {{
        y = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "floor">(x, e, e, s) }}""",
        opset=11,
    )


@pytest.mark.parametrize(
    ("length", "size", "operator", "fidelity"),
    [
        (1280, 640, "Resize", "exact"),
        (100, 37, "Resize", "exact"),
        (1280, 384, "Gather", "exact"),
        ("W", 384, "Resize", "rounding"),
    ],
)
@pytest.mark.parametrize("flag", ["--target=tensorrt", "--opset=13"])
def test_tf_half_pixel_is_proved_or_reported_as_inexact(optimize, flag, length, size, operator, fidelity):
    result = optimize(tf_resize(length, size), flag, "--no-verify")
    (change,) = (change for change in result.report["changes"] if change["rule"] == "replace-tf-half-pixel")
    assert (result.ops, change["fidelity"]) == ({operator: 1}, fidelity)
    assert ("neighbouring pixel" in result.stderr) == (fidelity == "rounding")
    assert_identical(result, [{"x": tool.noise(1, 1, 1, 768 if length == "W" else length)}])


def test_a_same_shaped_tf_half_pixel_resize_stays_a_resize(optimize):
    text = """g (float[1,1,1,3] x) => (float[1,1,1,3] y) <float[0] e = {}, float[4] s = {1, 1, 1, 1.25000012}> {
      y = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "floor">(x, e, s) }"""
    assert_identical(optimize(tool.parse(text, opset=11), "--opset=13", "--no-verify"), [{"x": tool.noise(1, 1, 1, 3)}])


@pytest.mark.parametrize(
    ("length", "in_floats", "up", "down"),
    [
        (24578, "n = Cast<to = 1>(s) p = Mul(n, up) q = Div(p, down) f = Floor(q) a = Cast<to = 7>(f)", 1024, 3),
        (300031, 'r = Resize(x, "", scale) a = Shape(r)', 65, 64),
    ],
)
def test_a_size_that_float32_rounds_is_not_the_integer_one(optimize, length, in_floats, up, down):
    model = f"""g (float[T] x) => (int64[1] y) <float up = {{{up}}}, float down = {{{down}}}, float[1] scale = {{{up / down}}},
      int64 i = {{{up}}}, int64 j = {{{down}}}> {{ s = Shape(x) {in_floats} m = Mul(s, i) b = Div(m, j) y = Sub(a, b) }}"""
    feeds = [{"x": np.zeros(length, np.float32)}]
    result = optimize(model, "--no-verify")
    assert oracle.run(result.source, feeds)[0][0] != 0
    assert_identical(result, feeds)


@pytest.mark.parametrize(
    "body",
    [
        f"c = Less(two, s) r = If(c) <{branch('then', 'Cast<to = 1>(s)')}, {branch('else', 'Neg(n)')}>",
        """r = Loop(two, go, n) <body = b (int64 i, bool c, float v) => (bool d, float w) {
          d = Identity(c) a = Abs(v) w = Add(a, one) }>""",
    ],
)
def test_a_size_stays_in_float32_across_subgraphs(optimize, body):
    model = resampled(f"{body} t = Add(r, r) y = Cast<to = 7>(t)", "int64 y")
    result = optimize(model, "--precision=fp16", "--no-verify")
    assert "to = 10" not in onnx.printer.to_text(result.model).replace(": int", "")
    assert_identical(result, [{"x": np.zeros(2049, np.float32)}])


def test_a_loop_without_iterations_keeps_its_declared_dims(optimize):
    text = """g (float[C] x, int64 n) => (float[?,2] y) {
      r = Loop(n, "") <body = b (int64 i, bool c) => (bool d, float[4] w) { d = Identity(c) w = Sin(x) }>
      y = MatMul(r, m) }"""
    result = optimize(tool.parse(text, m=tool.noise(4, 2)), "--no-verify")
    assert_identical(result, [{"x": tool.noise(4), "n": np.array(count)} for count in (0, 2)])


def test_the_runtime_shares_no_buffer_between_dims_of_one_name(optimize):
    model = """g (float[size,size] x) => (float y) { s = Shape(x) k = Concat<axis = 0>(s) r = Reshape(x, k)
      a = ReduceMax<axes = [0], keepdims = 0>(r) b = Sin(a) c = ReduceSum<keepdims = 0>(b) m = Mul(r, c)
      d = ReduceMax<axes = [1], keepdims = 0>(m) e = Sin(d) y = ReduceSum<keepdims = 0>(e) }"""
    result = optimize(model, "--no-verify").assert_valid()
    x = tool.noise(2, 5)
    expected = np.sin((x * np.sin(x.max(0)).sum()).max(1)).sum()
    np.testing.assert_allclose(oracle.run(result.output, [{"x": x}])[0][0], expected, rtol=1e-5)


def test_fixing_one_input_leaves_dims_of_one_name_in_another(optimize):
    model = "g (float[size,size] x, float[size] m) => (float[?,?] y) { y = Mul(x, m) }"
    result = optimize(model, "--input-shape=m=6")
    assert oracle.run(result.output, [{"x": tool.noise(2, 6), "m": tool.noise(6)}])[0][0].shape == (2, 6)


def test_a_wildcard_beside_allowzero_does_not_rule_out_an_empty_dim(optimize):
    model = """g (float[T,8] x, float[T,N,4] z) => (float[?,?,?] y, float[?,?] w) <int64[2] rest = {-1, 4}, int64[1] four = {4}> {
      n = Shape<end = 1>(x) t = Concat<axis = 0>(n, rest) y = Reshape<allowzero = 1>(x, t)
      m = Shape<start = 1, end = 2>(z) k = Mul(m, four) u = Concat<axis = 0>(n, k) w = Reshape<allowzero = 1>(z, u) }"""
    result = optimize(model, "--no-verify", "--outputs=y,w").assert_valid()
    feeds = [{"x": tool.noise(0, 8), "z": tool.noise(0, 3, 4)}]
    assert [each.shape for each in oracle.run(result.output, feeds)[0]] == [(0, 2, 4), (0, 12)]
