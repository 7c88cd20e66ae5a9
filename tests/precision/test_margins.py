"""What a conversion keeps in float32 for inputs that it has not seen, and what it still narrows there."""

import numpy as np
import pytest
from support import oracle, tool
from support.tool import noise, parse

FP16 = ["--precision", "fp16"]
WEBGPU = [*FP16, "--target", "webgpu"]


def kept(result):
    return {node: region["reason"] for region in result.report["precision"]["kept_fp32"] for node in region["nodes"]}


def layer(rows, columns, seed=0):
    return noise(rows, columns, seed=seed) / np.sqrt(rows, dtype=np.float32)


def test_a_node_that_overflows_still_has_its_weights_stored_in_16_bits(optimize):
    text = """g (float[N,64] x) => (float[N,64] y) {
      [first] p = MatMul(x, a) n = LayerNormalization(p, g) y = MatMul(n, b) }"""
    model = parse(text, a=layer(64, 64), b=layer(64, 64, 1), g=noise(64))
    result = optimize(model, *FP16, "--sample-range", "x=-6e4:6e4")
    result.assert_equal(engines=["rounded"], tolerance=0.01, ranges={"x": [-6e4, 6e4]})
    assert kept(result)["first"] == "overflows on the samples"
    assert oracle.half_share(result.model) > 0.99


def test_weights_whose_rounding_hurts_stay_exact(optimize):
    text = "g (float[N,64] x) => (float[N,64] y) { [up] p = MatMul(x, a) [down] q = MatMul(x, b) d = Sub(p, q) y = MatMul(d, c) }"
    near = layer(64, 64) + layer(64, 64, 1) / 300
    result = optimize(parse(text, a=layer(64, 64), b=near, c=layer(64, 64, 2)), *FP16)
    result.assert_equal(engines=["rounded"], tolerance=0.01, draws=8)
    assert kept(result)["up"] == kept(result)["down"] == "too sensitive on the samples, as are its weights"
    assert oracle.half_share(result.model) == pytest.approx(1 / 3)


def test_a_value_near_overflow_is_found_inside_a_subgraph(optimize):
    text = """g (float[N,64] x, bool c) => (float[N,64] y) <float big = {9000}> { p = MatMul(x, a)
      y = If(c) <then_branch = t () => (float[N,64] u) { [grow] h = Mul(p, big) r = Abs(h) s = Sqrt(r) u = MatMul(s, b) },
                 else_branch = e () => (float[N,64] v) { v = Relu(p) }> }"""
    result = optimize(parse(text, a=layer(64, 64), b=layer(64, 64, 1)), *FP16)
    assert kept(result)["grow"] == "overflows on the samples"
    result.assert_equal(engines=["rounded"], tolerance=0.01, ranges={"x": [-40, 40]}, values={"c": True})


def test_a_product_of_two_results_gets_a_wider_margin_than_a_layer(optimize):
    text = """g (float[N,64] x) => (float[N,64] y) {
      p = MatMul(x, a) q = MatMul(x, b) [join] m = OP(p, q) t = Softsign(m) y = MatMul(t, c) }"""

    def is_kept(operator, reach):
        model = parse(text.replace("OP", operator), a=layer(64, 64), b=layer(64, 64, 1), c=layer(64, 64, 2))
        return "join" in kept(optimize(model, *FP16, "--sample-range", f"x=-{reach}:{reach}", "--tolerance", "2"))

    assert (is_kept("Mul", 100), is_kept("Add", 4000)) == (True, False)


def test_a_sum_that_a_loop_carries_stays(optimize):
    text = """g (float[1,64] x, int64 steps) => (float[1,64] y) <bool go = {1}> {
      y = Loop(steps, go, x) <body = b (int64 i, bool c, float[1,64] s) => (bool d, float[1,64] n) {
        d = Identity(c) p = MatMul(x, a) t = Sigmoid(p) [add] n = Add(s, t) }> }"""
    result = optimize(parse(text, a=layer(64, 64)), *FP16)
    assert kept(result)["add"] == "updates a state"
    result.assert_equal(engines=["rounded"], tolerance=0.01, values={"steps": 5000})


def test_a_state_is_fed_back_for_many_steps(optimize):
    text = """g (float[1,64] x, float[1,64] h) => (float[1,64] y, float[1,64] next) {
      p = MatMul(x, a) q = MatMul(h, b) s = Add(p, q) next = Tanh(s) y = MatMul(next, a) }"""
    result = optimize(parse(text, a=layer(64, 64), b=layer(64, 64, 1)), *FP16)
    assert any("after 32 steps with its state fed back" in sample for sample in result.verdict["samples"])
    assert oracle.half_share(result.model, computed=True) == 1


def test_scores_are_not_rounded_just_before_an_inner_choice(optimize):
    text = """g (float[N,64] x) => (float[N,64] y) {
      [layer] p = MatMul(x, a) [squash] s = Sigmoid(p) [choose] i = ArgMax<axis = 1, keepdims = 0>(s) y = Gather(b, i) }"""

    def reasons(width):
        return kept(optimize(parse(text, a=layer(64, width), b=layer(width, 64, 1)), *FP16, "--no-verify"))

    assert reasons(1024) == dict.fromkeys(["squash", "choose"], "decides a choice")
    assert reasons(64) == dict.fromkeys(["layer", "squash", "choose"], "decides a choice")


@pytest.mark.parametrize(
    "step", ["n = Mul(s, slow)", "d = Mul(s, slow) n = Max(d, t)", "n = Gemm<alpha = 0.01>(t, a, s)"]
)
def test_a_state_that_changes_slowly_does_not_drift(optimize, step):
    text = f"""g (float[1,64] x, int64 steps) => (float[1,64] y) <bool go = {{1}}, float slow = {{0.9999}}> {{
      p = MatMul(x, a) t = Tanh(p)
      y = Loop(steps, go, p) <body = b (int64 i, bool c, float[1,64] s) => (bool e, float[1,64] n) {{ e = Identity(c) {step} }}> }}"""
    result = optimize(parse(text, a=layer(64, 64)), *FP16)
    result.assert_equal(engines=["rounded"], tolerance=0.01, values={"steps": 3000})


def test_a_branch_in_a_loop_that_no_sample_takes_stays(optimize):
    text = """g (float[1,64] x, int64 steps) => (float[S,1,64] y) <bool go = {1}, int64 late = {20}, float big = {9000}> {
      p = MatMul(x, a)
      y = Loop(steps, go) <body = b (int64 i, bool c) => (bool e, float[1,64] n) { e = Identity(c) is_late = Greater(i, late)
        n = If(is_late) <then_branch = t () => (float[1,64] u) { h = Mul(p, big) k = Mul(h, h) u = Softsign(k) },
                         else_branch = f () => (float[1,64] v) { v = Relu(p) }> }> }"""
    result = optimize(parse(text, a=layer(64, 64)), *FP16)
    result.assert_equal(engines=["rounded"], tolerance=0.05, values={"steps": 25})


@pytest.mark.parametrize(
    "body",
    [
        "[subject] s = Sub(x, mean) y = MatMul(s, a)",
        "p = MatMul(x, a) [subject] y = MeanVarianceNormalization<axes = [1]>(p)",
        'p = MatMul(x, a) [subject] y = ScatterND<reduction = "add">(p, rows, p)',
    ],
)
def test_what_no_sample_would_show_stays_by_its_form(optimize, body):
    text = f"g (float[2,64] x) => (float[2,64] y) <float mean = {{1000}}, int64[2,1] rows = {{0, 0}}> {{ {body} }}"
    result = optimize(parse(text, a=layer(64, 64)), *FP16, "--no-verify").assert_valid()
    assert list(kept(result)) == ["subject"]


@pytest.mark.parametrize("flags", [[], ["--convert-io"]])
def test_no_cast_comes_into_a_quantized_group(optimize, flags):
    text = """g (uint8[N,64] x) => (uint8[N,64] y) <float scale = {0.02}, uint8 zero = {128}> {
      d = DequantizeLinear(x, scale, zero) k = DequantizeLinear(w, scale)
      p = MatMul(d, k) s = Add(p, bias) r = Relu(s) y = QuantizeLinear(r, scale, zero) }"""
    model = parse(text, w=(noise(64, 64) * 8).astype(np.int8), bias=noise(64))
    assert "Cast" not in optimize(model, *FP16, *flags).assert_equal().ops


def test_an_output_beyond_16_bits_points_to_convert_io(optimize):
    model = parse("g (float[N,64] x) => (float[N,64] y) { y = MatMul(x, a) }", a=layer(64, 64) * 1e6)
    result = optimize(model, *FP16, "--convert-io")
    assert (result.status, "leave out --convert-io" in result.stderr) == (1, True)


def test_the_phase_of_a_running_sum_stays(optimize):
    text = """g (float[1,4000] x) => (float[1,4000] y) <int64 axis = {1}, float turn = {6.2832}> {
      c = CumSum(x, axis) [angle] a = Mul(c, turn) s = Sin(a) y = Mul(s, w) }"""
    result = optimize(parse(text, w=noise(4000)), *FP16, "--no-verify")
    result.assert_equal(engines=["rounded"], tolerance=0.01, ranges={"x": [0, 1]})


def amplifier(outputs="y"):
    """Each layer rounds a little, and a steep step at the end magnifies that in a few elements."""
    layers = " ".join(f"v{i + 1} = MatMul(v{i}, w{i})" for i in range(12))
    text = f"""g (float[64,128] v0) => (float[64,128] {outputs}) <float steep = {{60}}> {{
      {layers} u = Mul(v12, steep) {outputs} = Tanh(u) }}"""
    turns = {f"w{i}": np.linalg.qr(noise(128, 128, seed=i))[0].astype(np.float32) for i in range(12)}
    return parse(text, **turns)


@pytest.mark.parametrize(("name", "measure"), [("y", "snr"), ("logits", "kl")])
def test_a_model_that_amplifies_any_rounding_is_judged_as_a_whole_and_says_so(optimize, name, measure):
    result = optimize(amplifier(name), *FP16)
    assert (result.verdict["status"], result.verdict["measures"][0]["decided_by"]) == ("verified", measure)
    assert result.verdict["max_error"] > 0.01
    assert "--tolerance 0.01 bounds each element" in result.verdict["limits"][0]
    assert result.report["precision"]["weight_share"] > 0.99


def test_a_tolerance_stays_a_strict_bound_and_its_cost_is_shown(optimize):
    result = optimize(amplifier(), *FP16, "--tolerance", "0.01")
    result.assert_equal(engines=["rounded"], tolerance=0.01)
    assert result.verdict["limits"] == []
    assert any("Converted in full, it takes" in hint for hint in result.report["suggestions"])


def test_weights_that_are_inputs_are_left_and_the_first_line_names_the_flag(optimize):
    model = parse(
        "g (float[N,64] x, float[64,64] a) => (float[N,64] y) { p = MatMul(x, a) y = Relu(p) }", a=layer(64, 64)
    )
    result = optimize(model, *FP16)
    assert "Cast" not in result.ops
    assert "--freeze-initializers" in tool.run("optimize", result.source, *FP16).stdout.splitlines()[0]
    assert optimize(model, *FP16, "--freeze-initializers").report["precision"]["weight_share"] == 1


def test_casts_never_grow_the_file_or_double_the_nodes(optimize):
    body = " ".join(f"m{i} = MatMul(v{i}, w) v{i + 1} = Erf(m{i})" for i in range(20))
    model = parse(f"g (float[N,4] v0) => (float[N,4] v20) {{ {body} }}", w=noise(4, 4))
    plain, half = optimize(model).report["after"], optimize(model, *FP16, "--keep-fp32", "Erf").report["after"]
    assert half["nodes"] < 2 * plain["nodes"]
    assert half["bytes"] <= plain["bytes"] + 1024


def test_the_error_of_16_bit_sums_is_simulated_for_a_target_that_has_them(optimize):
    weights = layer(2048, 16)
    model = parse("g (float[64,2048] x) => (float[64,16] y) { y = MatMul(x, w) }", w=weights)
    x = noise(64, 2048, seed=1)
    total = np.zeros((64, 16), np.float16)
    for k in range(2048):
        total += (x[:, k, None] * weights[k]).astype(np.float16)
    exact = x @ weights
    real_db = 10 * np.log10((exact**2).sum() / ((total - exact) ** 2).sum())
    on_webgpu, elsewhere = (
        optimize(model, *flags, "--tolerance", "1").verdict["measures"][0]["snr_db"] for flags in (WEBGPU, FP16)
    )
    assert on_webgpu == pytest.approx(real_db, abs=3)
    assert elsewhere > real_db + 15


@pytest.mark.parametrize(
    "mean",
    [
        "[mean] y = GlobalAveragePool(c)",
        "[mean] y = AveragePool<kernel_shape = [12, 12]>(c)",
        "s = Softmax(c) t = Transpose<perm = [0, 1, 3, 2]>(c) [mean] y = MatMul(s, t)",
    ],
)
def test_long_averages_stay_out_of_16_bit_sums(optimize, mean):
    model = parse(
        f"g (float[1,32,12,300] x) => (float[A,B,C,D] y) {{ c = Conv(x, w) {mean} }}", w=noise(32, 32, 1, 1) / 8
    )
    assert kept(optimize(model, *WEBGPU, "--no-verify"))["mean"] == "long sum"
    assert "mean" not in kept(optimize(model, *FP16, "--no-verify"))


@pytest.mark.parametrize("opset", [10, 17])
@pytest.mark.parametrize(
    ("channels", "kernel", "is_padded"), [(9, 3, True), (6, 3, True), (9, 1, False), (3, 3, False), (12, 3, False)]
)
def test_channels_that_webgpu_misreads_are_padded(optimize, opset, channels, kernel, is_padded):
    text = f"g (float[1,{channels},8] x) => (float[1,8,L] y) {{ y = Conv(x, w) }}"
    result = optimize(parse(text, opset=opset, w=noise(8, channels, kernel)), "--target", "webgpu").assert_equal()
    assert (result.ops.get("Pad", 0), result.report["findings"]) == (int(is_padded), [])


def test_the_spectrum_overlooks_a_drift_in_phase_but_not_another_pitch(tmp_path):
    def tone(pitch, phase):
        angles = (pitch * np.arange(16000) + phase).astype(np.float32)
        return parse("g (float[1] x) => (float[16000] y) { s = Sin(angles) y = Mul(x, s) }", angles=angles)

    def status(other, *flags):
        for name, model in ("a", tone(0.3, 0)), ("b", other):
            (tmp_path / f"{name}.onnx").write_bytes(model.SerializeToString())
        return tool.run("compare", tmp_path / "a.onnx", tmp_path / "b.onnx", *flags).returncode

    by_ear = ["--measure", "spectrum", "--tolerance", "0.1"]
    assert (status(tone(0.3, 1)), status(tone(0.3, 1), *by_ear), status(tone(0.31, 0), *by_ear)) == (1, 0, 1)


def test_what_a_loop_carries_to_a_choice_stays_too(optimize):
    text = """g (float[N,64] x) => (float[N,64] y) <bool go = {1}, int64 steps = {3}> {
      y = Loop(steps, go, x) <body = b (int64 i, bool c, float[N,64] h) => (bool e, float[N,64] n) { e = Identity(c)
        s = MatMul(h, a) j = ArgMax<axis = 1, keepdims = 0>(s) [look_up] r = Gather(table, j) n = Add(r, h) }> }"""
    result = optimize(parse(text, a=layer(64, 64), table=layer(64, 64, 1)), *FP16, "--no-verify")
    assert kept(result)["look_up"] == "decides a choice"
