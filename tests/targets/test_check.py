import re

import numpy as np
import onnx
import pytest
from support import tool

RELU = "g (float[3] x) => (float[3] y) { y = Relu(x) }"
BRANCHES = "g (bool c, float[1,3] x) => (float[?,?] y) { y = If(c) <then_branch = t () => (%s) { %s }, else_branch = e () => (b) { b = Neg(x) }> }"
LOOP = "g (bool c, float[2] x) => (float[?] y, float[?,?] s) { y, s = Loop(, c, x) <body = b (int64 i, bool k, float[?] v) => (bool n, float[?] w, float[?] o) { n = Not(k) w = %s o = Abs(v) }> }"

# Target, opset, model, code, and whether `optimize --target` mends it.
FINDINGS = [
    ("tensorrt", 17, "g (float[3,3] x) => (float y) { y = Det(x) }", "unsupported-operator", False),
    ("tensorrt:8.6", 20, "g (float[3] x) => (float[3] y) { y = Gelu(x) }", "unsupported-operator", True),
    ("tensorrt", 17, "g (uint32[3] x) => (uint32[3] y) { y = Add(x, x) }", "unsupported-type", False),
    ("tensorrt:8.6", 17, "g (bfloat16[3] x) => (bfloat16[3] y) { y = Add(x, x) }", "unsupported-type", False),
    (
        "tensorrt",
        17,
        "g (uint8[2,3] x) => (float[3,2] y) { t = Transpose(x) y = Cast<to = 1>(t) }",
        "unsupported-type",
        True,
    ),
    ("tensorrt", 17, "g (int32[3,3] x) => (int32[3,3] y) { y = MatMul(x, x) }", "undocumented-type", False),
    (
        "tensorrt",
        17,
        "g (float[5000] x) => (float[3840] y) <int64[1] k = {3840}> { y, i = TopK(x, k) }",
        "top-k-limit",
        False,
    ),
    (
        "tensorrt",
        17,
        "g (float[2,3] x, float[3] s) => (float[2,3] y) { y = LayerNormalization<stash_type = 16>(x, s) }",
        "stash-type",
        False,
    ),
    (
        "tensorrt:8.6",
        17,
        "g (int64[3] x) => (int64[3] y) <int64 k = {3000000000}> { y = Add(x, k) }",
        "clamped-value",
        False,
    ),
    ("tensorrt", 17, "g (double[3] x) => (double[3] y) <double k = {1e300}> { y = Mul(x, k) }", "clamped-value", False),
    (
        "tensorrt",
        17,
        "g (float[2,3] x, int64[1] a) => (float[?,?] y) { y = ReduceSum(x, a) }",
        "non-constant-input",
        True,
    ),
    (
        "tensorrt:8.2",
        13,
        "g (float[1,8,9,9] x) => (float[1,8,7,7] y) <int64[4] s = {8, 8, 3, 3}> { w = ConstantOfShape<value = float[1] {0.5}>(s) y = Conv(x, w) }",
        "non-constant-input",
        True,
    ),
    (
        "tensorrt:8.6",
        17,
        'g (float[4] x, float[1] u) => (float[4] y) <int64[1,1] i = {2}> { y = ScatterND<reduction = "add">(x, i, u) }',
        "ignored-attribute",
        False,
    ),
    (
        "tensorrt",
        17,
        "g (float[1,1,5,5] x) => (float[1,1,3,3] y) { y = MaxPool<kernel_shape = [2, 2], dilations = [2, 2]>(x) }",
        "unsupported-attribute",
        True,
    ),
    (
        "tensorrt",
        17,
        "g (float[1,1,2,2] x) => (int64[1,1,1,1] i) { y, i = MaxPool<kernel_shape = [2, 2]>(x) }",
        "unsupported-output",
        False,
    ),
    (
        "tensorrt",
        17,
        "g (float[3] x) => (int8[3] y) <float s = {0.1}, int8 z = {3}> { y = QuantizeLinear(x, s, z) }",
        "unsupported-input",
        True,
    ),
    ("tensorrt", 17, "g (float[2,3] x) => (float[2,1] y) { y = ReduceLogSumExp<axes = [1]>(x) }", "may-overflow", True),
    ("tensorrt", 17, BRANCHES % ("b", "b = Abs(x)"), "branch-mismatch", True),
    ("tensorrt", 11, BRANCHES % ("a", "a = Squeeze<axes = [0]>(x)"), "branch-mismatch", False),
    ("tensorrt:10", 17, LOOP % "Neg(v)", "unbounded-loop", False),
    (
        "tensorrt:8.6",
        17,
        'g (float[3] x) => (float[3] y) { y = local.f(x) } <domain: "local", opset_import: ["" : 17]> f (a) => (b) { b = Relu(a) }',
        "local-function",
        True,
    ),
    (
        "directml",
        17,
        "g (float[1,1,1,1,1,1,1,1,2] x) => (float[1,1,1,1,1,1,1,1,2] y) { y = Relu(x) }",
        "unsupported-shape",
        False,
    ),
    ("cuda", 17, "g (float[3,3] x) => (float y) { y = Det(x) }", "runs-on-cpu", False),
    ("webgpu", 17, "g (int64[99] x) => (int64[99] y) { y = Add(x, x) }", "runs-on-cpu", False),
    ("webgpu", 17, "g (float[2,9] x) => (float[2,9] y) { y = LogSoftmax(x) }", "runs-on-cpu", True),
    (
        "webgpu",
        17,
        "g (float[1] x) => (float[60] y) { y = Concat<axis = 0>(%s) }" % ", ".join("x" * 60),
        "too-many-buffers",
        True,
    ),
    ("webgpu", 17, "g (float[40000000] x) => (float[40000000] y) { y = Relu(x) }", "large-tensor", False),
    ("webgpu", 17, "g (float16[3] x) => (float16[3] y) { y = Relu(x) }", "needs-shader-f16", False),
    ("cpu", 17, "g (bfloat16[3] x) => (bfloat16[3] y) { y = Add(x, x) }", "unsupported-type", False),
    ("cpu", 17, "g (float16[3] x) => (float16[3] y) { y = Sin(x) }", "runs-in-fp32", False),
    ("cpu", 18, "g (float[3] x) => (float[3] y) { y = Mish(x) }", "expanded-by-runtime", True),
    ("cpu", 22, "g (float[3] x) => (float[3] y) { y = Bernoulli(x) }", "unsupported-operator", False),
    ("cpu", 29, RELU, "unsupported-version", False),
]


@pytest.mark.parametrize(
    ("target", "opset", "text", "code", "is_mended"), FINDINGS, ids=[f"{row[0]} {row[3]}" for row in FINDINGS]
)
def test_a_finding_is_mended_exactly_when_check_says_so(target, opset, text, code, is_mended, check, optimize):
    model = tool.parse(text, opset, imports=', "local" : 1' * ("local" in text))
    (finding,) = (each for each in check(model, "--target", target)["findings"] if each["code"] == code)
    assert (finding["fix"] == f"optimize --target {target}") == is_mended

    result = optimize(model, "--target", target, *["--no-verify"] * (not is_mended))
    assert (code in {each["code"] for each in result.report["findings"]}) != is_mended
    assert (code in check(result.model, "--target", target)["codes"]) != is_mended
    if is_mended:
        assert result.assert_equal().verdict["status"] == "verified"


def test_every_code_is_documented():
    sources = [tool.ROOT / "src" / name for name in ("targets/codes.h", "driver/defects.cpp")]
    codes = {code for path in sources for code in re.findall(r'"([a-z0-9]+(?:-[a-z0-9]+)+)"', path.read_text())}
    assert codes == set(
        re.findall(r"^\| `([a-z0-9-]+)` \| (?:error|warning|note)", (tool.ROOT / "docs/targets.md").read_text(), re.M)
    )


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (
            "g (float[N,4] x) => (float[?,4] y) <int64[2] s = {-2048, 4}> { y = Reshape(x, s) }",
            "negative-reshape-target",
        ),
        ("g (float[3] x) => (float[3] y) { y = Relu(t) t = Neg(x) }", "unsorted-node"),
        ("g (float[3] x, float16[3] h) => (float[3] y) { y = Add(x, h) }", "mixed-floats"),
        ("g (float[3] x) => (float[4] y) { y = Relu(x) }", "wrong-output-type"),
        ("g (float[3] x) => (float[3] y) { [n] t = Neg(x) [n] y = Relu(t) }", "repeated-node-name"),
    ],
)
def test_what_optimize_repairs_is_a_finding(text, code, check, optimize):
    assert [(each["code"], each["fix"]) for each in check(text)["findings"]] == [(code, "optimize")]
    assert check(optimize(text).model)["findings"] == []


def test_what_cannot_be_repaired_has_no_fix(check):
    (finding,) = check("g (float[2,3] x) => (float[?,?] y) { [product] y = MatMul(x, x) }")["findings"]
    assert (finding["severity"], finding["code"], finding["node"], finding["fix"]) == (
        "error",
        "invalid-node",
        "product",
        None,
    )


@pytest.mark.parametrize(
    ("name", "demand"),
    [
        ("axis-beyond-int32", "axis must be from -2 to 2"),
        ("negative-batch-dims", "batch_dims must be from 0"),
        ("result-label-of-no-operand", "equation must give each label"),
        ("empty-depth", "depth must hold one number"),
        ("endless-shape-operand", "shape operand must list fewer dims"),
        ("no-attention-heads", "q_num_heads must be from 1"),
        ("split-into-empty-parts", "split must be positive"),
    ],
)
def test_a_node_that_would_crash_libonnx_is_named_as_invalid(name, demand):
    findings = tool.check_file(tool.ROOT / "tests/fuzz/inputs/pipeline" / f"{name}.onnxtxt")["findings"]
    assert [finding["code"] for finding in findings if demand in finding["message"]] == ["invalid-node"]


@pytest.mark.parametrize(
    ("body", "pieces"),
    [
        ("y = Relu(x)", 1),
        ("a = Relu(x) b = Det(a) c = Add(a, b) d = Det(c) y = Add(c, d)", 3),
        ("a = Relu(x) n = Neg(x) b = Det(a) c = Det(n) y = Sum(x, b, c)", 2),
        ("b = Det(x) y = Add(x, b)", 1),
    ],
)
def test_pieces_follow_the_worst_path(body, pieces, check):
    assert (
        check(f"g (float[3,3] x) => (float[3,3] y) {{ {body} }}", "--target", "tensorrt")["target"]["pieces"] == pieces
    )


def test_alike_findings_take_one_line_and_nothing_is_promised(tmp_path):
    body = " ".join(f'["\x1b[2J{i}"] t{i + 1} = BitwiseNot(t{i})' for i in range(500))
    onnx.save(tool.parse(f"g (int32[3] t0) => (int32[3] t500) {{ {body} }}", 18), tmp_path / "m.onnx")
    done = tool.run("check", tmp_path / "m.onnx", "--target", "tensorrt")
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 4)
    assert "499 more" in done.stdout and "\x1b" not in done.stdout
    assert "no known blocker" in tool.run("check", tmp_path / "m.onnx").stdout


def test_an_unknown_target_lists_the_known_ones(optimize):
    result = optimize(RELU, "--target", "tensorrt:9")
    assert result.status == 2 and "tensorrt:8.6" in result.stderr


def test_lowering_is_offered_only_where_it_works(check):
    assert check(tool.parse(RELU, 20), "--target", "tensorrt:8.2")["findings"][0]["fix"] == "optimize --opset 13"
    joined = tool.parse("g (string[N] x) => (string[N] y) { y = StringConcat(x, x) }", 20)
    assert [each["fix"] for each in check(joined, "--target", "tensorrt:8.2")["findings"]] == [None, None]


def test_the_target_vetoes_a_fusion(optimize):
    text = "g (float[N] x) => (float[N] y) <float r = {1.4142135}, float one = {1}, float half = {0.5}> { d = Div(x, r) e = Erf(d) a = Add(e, one) p = Mul(x, a) y = Mul(p, half) }"
    assert optimize(tool.parse(text, 20), "--target", "tensorrt:10").ops == {"Gelu": 1}
    vetoed = optimize(tool.parse(text, 20), "--target", "tensorrt:8.6")
    assert "Gelu" not in vetoed.ops and "expand-definition" not in vetoed.changes


def test_the_target_vetoes_fp16_without_a_kernel(optimize):
    text = "g (float[1,2,8,8] x, float[1,3,3,2] grid) => (float[1,2,3,3] y) { c = Conv(x, w) y = GridSample(c, grid) }"
    model = tool.parse(text, 16, w=tool.noise(2, 2, 3, 3))
    kept = optimize(model, "--target", "cuda", "--precision", "fp16").assert_valid().report["precision"]
    assert [region["reason"] for region in kept["kept_fp32"]] == ["the target has no such kernel"]
    assert kept["multiply_add_share"] == 1


def test_a_fused_convolution_is_spelled_out_where_the_target_lacks_it(optimize):
    text = 'g (float[1,2,4,4] x) => (float[1,2,2,2] y) { y = com.microsoft.FusedConv<activation = "Clip", activation_params = [0.0, 0.5]>(x, w) }'
    model = tool.parse(text, imports=', "com.microsoft" : 1', w=tool.noise(2, 2, 3, 3))
    assert optimize(model, "--target", "tensorrt").assert_equal().ops == {"Conv": 1, "Clip": 1}
    assert optimize(model, "--target", "cpu").ops == {"FusedConv": 1}


def test_a_sparse_constant_becomes_dense(optimize):
    model = tool.parse("g (float[2,3] x) => (float[2,3] y) { c = Constant() y = Add(x, c) }")
    parts = [onnx.numpy_helper.from_array(array, "c") for array in (np.float32([5, 7]), np.int64([[0, 1], [1, 2]]))]
    model.graph.node[0].attribute.append(
        onnx.helper.make_attribute("sparse_value", onnx.helper.make_sparse_tensor(*parts, [2, 3]))
    )
    (dense,) = optimize(model, "--target", "tensorrt").model.graph.initializer
    assert onnx.numpy_helper.to_array(dense).tolist() == [[0, 5, 0], [0, 0, 7]]


def test_an_unsorted_top_k_gets_sorted(optimize):
    result = optimize(
        "g (float[N,999] x) => (float[N,300] y, int64[N,300] i) <int64[1] k = {300}> { y, i = TopK<sorted = 0>(x, k) }",
        "--target",
        "tensorrt",
    )
    assert (result.assert_valid().report["findings"], result.verdict["status"]) == ([], "verified")


def test_lowering_gives_the_forms_of_the_earlier_opset(optimize):
    text = "g (float[N,4,6] x, float[6] s) => (float[N,1,6] y) <int64[1] a = {1}> { n = LayerNormalization(x, s) e = Gelu(n) m = Softmax<axis = 1>(e) y = ReduceMax(m, a) }"
    result = optimize(tool.parse(text, 20), "--opset", "11").assert_equal(shapes=[{"x": [3, 4, 6]}])
    assert (result.model.opset_import[0].version, result.model.ir_version, result.verdict["status"]) == (
        11,
        6,
        "verified",
    )


def test_lowering_keeps_track_of_ranks(optimize):
    text = "g (float[2,3,4] x) => (float[2,3,1] y) { a = Softmax<axis = 1>(x) b = Softmax<axis = 0>(a) y = ReduceMean<axes = [-1]>(b) }"
    optimize(tool.parse(text, 13), "--opset", "10").assert_equal()


@pytest.mark.parametrize(
    ("start", "end", "size", "status"), [(17, 19, 6, 2), (17, 19, 7, 0), (19, 18, 6, 0), (19, 18, 7, 0)]
)
def test_an_average_over_an_overhanging_window_keeps_its_divisor_across_opset_19(start, end, size, status, optimize):
    text = f"g (float[1,1,{size}] x) => (float[1,1,3] y) {{ y = AveragePool<kernel_shape = [3], strides = [2], ceil_mode = 1, count_include_pad = 1>(x) }}"
    result = optimize(tool.parse(text, start), "--opset", str(end))
    assert result.status == status
    if status == 0:
        assert ("AveragePool" in result.assert_equal().ops) == (size == 7)


def test_lowering_names_the_nodes_in_the_way_and_writes_nothing(optimize):
    result = optimize("g (float[3,3] x) => (float y) { [volume] y = Det(x) }", "--opset", "10")
    assert result.status == 2 and 'Det node "volume"' in result.stderr and not result.output.exists()
