from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support import oracle, tool
from support.random_graphs import random_model
from support.tool import noise, parse

MLP = "g (float[N,32] x) => (float[N,32] y) { [first] p = MatMul(x, a) [squash] t = Tanh(p) [second] y = MatMul(t, b) }"
FP16 = ["--precision", "fp16"]
(NEWER_RUNTIME,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")


def mlp(text=MLP, **options):
    return parse(text, a=noise(32, 32) / 4, b=noise(32, 32, seed=1) / 4, **options)


def kept(result):
    return {node: region["reason"] for region in result.report["precision"]["kept_fp32"] for node in region["nodes"]}


def assert_accurate(result, **case):
    assert result.verdict["status"] in ("verified", "skipped"), result.stderr
    return result.assert_equal(engines=["rounded", "optimizing"], tolerance=0.01, **case)


def test_the_interface_stays_behind_one_cast_each_and_the_report_gives_the_shares(optimize):
    result = assert_accurate(optimize(mlp(), *FP16))
    assert result.ops == {"Cast": 2, "MatMul": 2, "Tanh": 1}
    assert result.report["precision"] == {"target": "fp16", "weight_share": 1, "multiply_add_share": 1, "kept_fp32": []}
    assert 1e-5 < result.verdict["max_error"] < 1e-2
    assert "100.0% of the weights" in tool.run("optimize", result.source, *FP16).stdout


@pytest.mark.parametrize("pattern", ["Tanh", "squash", "s?u*"])
def test_keep_fp32_takes_operator_types_and_globs(optimize, pattern):
    result = assert_accurate(optimize(mlp(), *FP16, "--keep-fp32", pattern))
    assert (kept(result), result.ops["Cast"]) == ({"squash": "--keep-fp32"}, 4)


def test_warnings_for_a_pattern_without_a_match_and_for_a_small_share(optimize):
    assert "matches no operator" in optimize(mlp(), *FP16, "--keep-fp32", "Conv").stderr
    assert "less than half" in optimize(mlp(), *FP16, "--keep-fp32", "MatMul").stderr


@pytest.mark.parametrize("flags", [[], ["--precision", "bf16"]])
def test_weights_only_halves_the_file_and_computes_in_float32(optimize, flags):
    result = optimize(mlp(), "--weights-only", *flags).assert_equal(tolerance=0.01)
    assert (result.verdict["status"], result.report["precision"]["multiply_add_share"]) == ("verified", 0)
    assert result.report["after"]["bytes"] < 0.56 * result.report["before"]["bytes"]


def test_bf16_is_verified_by_simulation_and_names_the_opset_that_conv_needs(optimize):
    result = optimize(mlp(), "--precision", "bf16", "--tolerance", "0.05").assert_valid()
    assert (result.verdict["status"], result.report["precision"]["weight_share"]) == ("verified", 1)
    assert result.verdict["max_error"] > 1e-3
    conv = parse("g (float[1,4,8] x) => (float[1,4,6] y) { y = Conv(x, w) }", w=noise(4, 4, 3))
    assert "--opset 22 would let Conv work in bfloat16." in optimize(conv, "--precision", "bf16").report["suggestions"]
    assert (
        optimize(conv, "--precision", "bf16", "--opset", "22").assert_valid().report["precision"]["weight_share"] == 1
    )


def test_overflow_that_only_the_samples_show_is_kept(optimize, tmp_path):
    text = "g (float[N,32] x) => (float[N,32] y) { [first] p = MatMul(x, a) [norm] n = LayerNormalization(p, g) y = MatMul(n, b) }"
    np.save(tmp_path / "x.npy", noise(4, 32) * 6e4)
    assert kept(optimize(mlp(text, g=noise(32)), *FP16)) == {}
    result = optimize(mlp(text, g=noise(32)), *FP16, "--sample-inputs", tmp_path / "x.npy")
    assert kept(assert_accurate(result, ranges={"x": [-6e4, 6e4]})) == dict.fromkeys(
        ["first", "norm"], "overflows on the samples"
    )


def test_cancellation_is_found_by_the_search_and_the_rest_is_converted(optimize):
    text = """g (float[N,32] x) => (float[N,32] y) <float far = {900}> {
      p = MatMul(x, a) s = Sin(p) [up] u = Add(s, far) r = Relu(u) [down] d = Sub(r, far) t = Tanh(d) y = MatMul(t, b) }"""
    first = assert_accurate(optimize(mlp(text), *FP16))
    assert (kept(first)["up"], first.report["precision"]["multiply_add_share"]) == ("too sensitive on the samples", 1)
    assert optimize(mlp(text), *FP16, output="again.onnx").output.read_bytes() == first.output.read_bytes()


@pytest.mark.parametrize(("branches", "least_share"), [(1, 1), (3, 1), (12, 0.25)])
def test_what_crashes_the_runtimes_optimiser_is_kept(optimize, branches, least_share):
    # Its fusion of a Transpose of the batch axis into a float16 MatMul leaves a broken graph.
    inputs, outputs = (", ".join(f"float[4,4,32] {name}{i}" for i in range(branches)) for name in "xy")
    body = " ".join(f"t{i} = Transpose<perm=[1,0,2]>(x{i}) y{i} = MatMul(t{i}, w)" for i in range(branches))
    result = assert_accurate(optimize(parse(f"g ({inputs}) => ({outputs}) {{ {body} }}", w=noise(32, 32)), *FP16))
    assert result.report["precision"]["multiply_add_share"] >= least_share


def test_a_model_that_is_too_sensitive_all_over_is_told_what_may_help(optimize):
    assert "try --sample-inputs, or a wider --tolerance" in optimize(mlp(), *FP16, "--tolerance", "1e-6").stderr


def test_a_weight_that_does_not_fit_is_never_clamped(optimize):
    large = noise(32, 32)
    large[3, 4] = 1e5
    result = assert_accurate(optimize(parse(MLP, a=large, b=noise(32, 32) / 4), *FP16, "--no-verify"))
    assert kept(result) == {"first": "mask or large constant"}


@pytest.mark.parametrize(
    "body",
    [
        "m = ReduceMean<axes = [-1]>(p) d = Sub(p, m) s = Pow(d, two) v = ReduceMean<axes = [-1]>(s) e = Add(v, eps) r = Sqrt(e) n = Div(d, r) k = Mul(n, g) t = Add(k, g)",
        "s = Pow(p, two) v = ReduceMean<axes = [-1]>(s) e = Add(v, eps) r = Sqrt(e) n = Div(p, r) t = Mul(g, n)",
    ],
)
def test_a_spelled_out_norm_loads_in_a_newer_runtime(optimize, body):
    text = f"g (float[N,32] x) => (float[N,32] y) <float two = {{2}}, float eps = {{1e-12}}> {{ p = MatMul(x, a) {body} y = MatMul(t, b) }}"
    result = assert_accurate(optimize(mlp(text, opset=14, g=noise(32)), *FP16, "--runtime-library", NEWER_RUNTIME))
    assert result.ops["Cast"] == 4


@pytest.mark.parametrize(("first", "is_spectrum"), [("Neg", True), ("Relu", False)])
def test_filters_before_a_logarithm_stay_unless_they_are_layers(optimize, first, is_spectrum):
    text = f"""g (float[N,32] x) => (float[N,32] y) <float floor = {{0.01}}> {{
      [filter] p = MatMul(x, a) q = {first}(p) s = Mul(q, q) e = Add(s, floor) l = Log(e) [layer] y = MatMul(l, b) }}"""
    reasons = kept(optimize(mlp(text), *FP16, "--no-verify").assert_valid())
    assert (reasons.get("filter"), "layer" in reasons) == ("logarithm of a spectrum" if is_spectrum else None, False)


def test_the_mean_of_a_one_pass_variance_stays(optimize):
    text = """g (float[N,32] x) => (float[N,32] y) <int64[1] last = {-1}, float share = {0.03125}, float eps = {0.001}> {
      p = MatMul(x, a) [sum] s = ReduceSum(p, last) [mean] m = Mul(s, share) mm = Mul(m, m)
      pp = Mul(p, p) ss = ReduceSum(pp, last) ms = Mul(ss, share) v = Sub(ms, mm) e = Add(v, eps) r = Sqrt(e)
      [centre] d = Sub(p, m) n = Div(d, r) y = MatMul(n, b) }"""
    result = assert_accurate(optimize(mlp(text), *FP16, "--no-verify"))
    assert {"sum", "mean", "centre"} <= kept(result).keys()
    assert result.report["precision"]["multiply_add_share"] == 1


def test_a_function_with_many_calls_is_converted(optimize):
    calls = " ".join(f"v{i + 1} = local.F(v{i}, a)" for i in range(5))
    function = '<domain: "local", opset_import: ["" : 17]> F (v, w) => (r) { p = MatMul(v, w) k = Constant<value_float = 0.5>() s = Add(p, k) r = Tanh(s) }'
    result = assert_accurate(
        optimize(
            mlp(f"g (float[N,32] v0) => (float[N,32] v5) {{ {calls} }} {function}", imports=', "local" : 1'), *FP16
        )
    )
    assert oracle.half_share(result.model, computed=True) == 1


def test_a_sequence_at_the_interface_keeps_its_type(optimize):
    text = "g (float[N,32] x, seq(float[N,32]) s) => (seq(float[N,32]) y) { p = MatMul(x, a) y = SequenceInsert(s, p) }"
    result = optimize(mlp(text), *FP16).assert_valid()
    assert (result.verdict["status"], result.report["precision"]["weight_share"]) == ("verified", 1)


def test_there_and_back_leaves_no_cast_but_those_that_mean_something(optimize, tmp_path):
    text = MLP.replace("y)", "y, bool[N,32] on)", 1).replace("[second]", "on = Cast<to = 9>(t) [second]")
    half = optimize(mlp(text), *FP16)
    back = tool.optimize_file(half.output, tmp_path / "back.onnx", "--precision", "fp32").assert_equal(tolerance=0.01)
    assert (back.ops["Cast"], oracle.half_share(back.model)) == (1, 0)


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_stay_valid_there_and_back(optimize, tmp_path, seed):
    model, shapes = random_model(seed)
    half = optimize(
        model, *FP16, "--no-verify", *(["--keep-fp32", "Mul,Concat,Loop"] if seed % 2 else [])
    ).assert_valid()
    feeds = [oracle.make_feeds(model, {}, shapes[0], seed)]
    assert [a.shape for a in oracle.run(half.output, feeds, "optimizing")[0]] == [
        a.shape for a in oracle.run(half.source, feeds)[0]
    ]
    back = tool.optimize_file(half.output, tmp_path / "back.onnx", "--precision", "fp32", "--no-verify").assert_valid()
    assert "float16" not in onnx.printer.to_text(back.model).replace("_float16", "")


@pytest.mark.parametrize(
    "flags",
    [["--precision", "int8"], ["--convert-io"], ["--keep-fp32", "Add"], ["--weights-only", "--precision", "fp32"]],
)
def test_wrong_flags_are_usage_errors(optimize, flags):
    assert optimize(mlp(), *flags).status == 2


@pytest.mark.parametrize("opset", [9, 13])
@pytest.mark.parametrize("operands", ["x, w", "x, w, b", "x, w, b, x"])
@pytest.mark.parametrize(
    "activation",
    ['"Relu"', '"LeakyRelu", activation_params = [0.1]', '"Clip", activation_params = [-0.5, 0.5]'],
)
def test_fused_convolutions_are_spelled_out_and_converted(optimize, opset, operands, activation):
    node = f"com.microsoft.FusedConv <pads = [1,1,1,1], activation = {activation}> ({operands})"
    text = f"g (float[1,4,8,8] x) => (float[1,4,8,8] y) {{ y = {node} }}"
    model = parse(text, opset=opset, w=noise(4, 4, 3, 3) / 8, b=noise(4, seed=1))
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    result = assert_accurate(optimize(model, *FP16))
    assert (result.ops["Conv"], "FusedConv" in result.ops, kept(result)) == (1, False, {})
