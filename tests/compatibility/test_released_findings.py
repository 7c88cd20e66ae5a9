"""Each released finding code and reason for staying in float32, provoked by a small model."""

import json
import os

import onnx
import pytest
from support import tool
from support.tool import noise, parse

RELU = "g (float[3] x) => (float[3] y) { y = Relu(x) }"
DET = "g (float[3,3] x) => (float y) { y = Det(x) }"
IF = "g (bool c, float[1,3] x) => (float[?,?] y) { y = If(c) <then_branch = t () => %s, else_branch = e () => (b) { b = Neg(x) }> }"
RESIZE = "g (float[1,2,2,2] x) => (float[1,2,4,4] y) <%s[4] s = {1, 1, 2, 2}> { y = Resize(x, , s) }"
LOCAL = ', "local" : 1'


def with_aliased_domain(text):
    model = parse(text)
    model.opset_import[0].domain = "ai.onnx"
    return model


# Code, severity, target, model, and fix. A fix of None may become a command.
# fmt: off
FINDINGS = [
    ("repeated-definition", "error", None, "g (float[3] x) => (float[3] y) { t = Neg(x) t = Neg(x) y = Relu(t) }", "optimize"),
    ("repeated-node-name", "error", None, "g (float[3] x) => (float[3] y) { [n] t = Neg(x) [n] y = Relu(t) }", "optimize"),
    ("shadowing-value", "error", None, IF % "(a) { c = Abs(x) a = Neg(c) }", "optimize"),
    ("unlisted-initializer", "error", None, parse("g (float[2] x) => (float[2] y) { y = Add(x, w) }", 8, ir=3, w=noise(2)), "optimize"),
    ("missing-opset-import", "error", None, "g (float[3] x) => (float[3] y) { y = acme.Op(x) }", "optimize"),
    ("unsorted-node", "error", None, "g (float[3] x) => (float[3] y) { y = Relu(t) t = Neg(x) }", "optimize"),
    ("unbound-output", "error", None, IF % "(x) {}", "optimize"),
    ("narrowed-input", "error", None, RESIZE % "float16", "optimize"),
    ("mixed-floats", "error", None, "g (float[3] x, float16[3] h) => (float[3] y) { y = Add(x, h) }", "optimize"),
    ("negative-reshape-target", "error", None, "g (float[N,4] x) => (float[?,4] y) <int64[2] s = {-2048, 4}> { y = Reshape(x, s) }", "optimize"),
    ("invalid-node", "error", None, "g (float[2,3] x) => (float[?,?] y) { y = MatMul(x, x) }", None),
    ("invalid-node", "warning", None, IF % "(a) { a = MatMul(x, x) }", None),
    ("aliased-domain", "warning", None, with_aliased_domain(RELU), "optimize"),
    ("stale-value-info", "warning", None, "g (float[3] x) => (float[3] y) <float[7] t> { t = Neg(x) y = Relu(t) }", "optimize"),
    ("wrong-output-type", "warning", None, "g (float[3] x) => (float[4] y) { y = Relu(x) }", "optimize"),
    ("unknown-operator", "warning", None, "g (float[3] x) => (float[3] y) { y = Gelu(x) }", None),
    ("unnamed-node", "note", None, RELU, "optimize"),
    ("unsupported-operator", "error", "tensorrt:8.6", parse("g (float[3] x) => (float[3] y) { y = Gelu(x) }", 20), "optimize --target tensorrt:8.6"),
    ("unsupported-operator", "warning", "cuda", parse("g (float[3] x) => (float[3] y) { y = com.microsoft.Future(x) }", imports=', "com.microsoft" : 1'), None),
    ("unsupported-type", "error", "tensorrt", "g (uint8[2,3] x) => (float[3,2] y) { t = Transpose(x) y = Cast<to = 1>(t) }", "optimize --target tensorrt"),
    ("unsupported-attribute", "error", "tensorrt:11", "g (float[1,1,5,5] x) => (float[1,1,3,3] y) { y = MaxPool<kernel_shape = [2, 2], dilations = [2, 2]>(x) }", None),
    ("unsupported-input", "error", "tensorrt:11", "g (float[3] x) => (int8[3] y) <float s = {0.1}, int8 z = {3}> { y = QuantizeLinear(x, s, z) }", None),
    ("unsupported-output", "error", "tensorrt:11", "g (float[1,1,2,2] x) => (int64[1,1,1,1] i) { y, i = MaxPool<kernel_shape = [2, 2]>(x) }", None),
    ("unsupported-shape", "error", "directml", "g (float[1,1,1,1,1,1,1,1,2] x) => (float[1,1,1,1,1,1,1,1,2] y) { y = Relu(x) }", None),
    ("unsupported-version", "error", "cpu", parse(RELU, ir=99), None),
    ("unsupported-version", "warning", "tensorrt:8.2", parse(RELU, 20), "optimize --opset 13"),
    ("non-constant-input", "error", "tensorrt:8.2", parse("g (float[1,8,9,9] x) => (float[1,8,7,7] y) <int64[4] s = {8, 8, 3, 3}> { w = ConstantOfShape<value = float[1] {0.5}>(s) y = Conv(x, w) }", 13), "optimize --target tensorrt:8.2"),
    ("ignored-attribute", "error", "tensorrt:8.6", 'g (float[4] x, float[1] u) => (float[4] y) <int64[1,1] i = {2}> { y = ScatterND<reduction = "add">(x, i, u) }', None),
    ("ignored-attribute", "warning", "tensorrt:11", "g (float[3] x) => (float[3] y) { y = RandomUniformLike<seed = 1.0>(x) }", None),
    ("local-function", "error", "tensorrt:8.6", parse('g (float[3] x) => (float[3] y) { y = local.f(x) } <domain: "local", opset_import: ["" : 17]> f (a) => (b) { b = Relu(a) }', imports=LOCAL), "optimize --target tensorrt:8.6"),
    ("top-k-limit", "error", "tensorrt:11", "g (float[5000] x) => (float[3840] y) <int64[1] k = {3840}> { y, i = TopK(x, k) }", None),
    ("branch-mismatch", "error", "tensorrt:11", IF % "(b) { b = Abs(x) }", "optimize --target tensorrt:11"),
    ("unbounded-loop", "error", "tensorrt:10", "g (bool c, float[2] x) => (float[?] y, float[?,?] s) { y, s = Loop(, c, x) <body = b (int64 i, bool k, float[?] v) => (bool n, float[?] w, float[?] o) { n = Not(k) w = Neg(v) o = Abs(v) }> }", None),
    ("too-many-buffers", "error", "webgpu", "g (float[1] x) => (float[9] y) { y = Concat<axis = 0>(x, x, x, x, x, x, x, x, x) }", "optimize --target webgpu"),
    ("banned-operator", "error", "neurogolf", "g (float[3] x) => (int64[1,?] y) { y = NonZero(x) }", None),
    ("refused-by-scorer", "error", "neurogolf", "g (float[N] x) => (float[N] y) { y = Relu(x) }", None),
    ("runs-on-cpu", "warning", "cuda", DET, None),
    ("undocumented-type", "warning", "tensorrt:11", "g (int32[3,3] x) => (int32[3,3] y) { y = MatMul(x, x) }", None),
    ("stash-type", "warning", "tensorrt:11", "g (float[2,3] x, float[3] s) => (float[2,3] y) { y = LayerNormalization<stash_type = 16>(x, s) }", None),
    ("clamped-value", "warning", "tensorrt:8.6", "g (int64[3] x) => (int64[3] y) <int64 k = {3000000000}> { y = Add(x, k) }", None),
    ("may-overflow", "warning", "tensorrt:11", "g (float[2,3] x) => (float[2,1] y) { y = ReduceLogSumExp<axes = [1]>(x) }", "optimize --target tensorrt:11"),
    ("large-tensor", "warning", "webgpu", "g (float[40000000] x) => (float[40000000] y) { y = Relu(x) }", None),
    ("runs-in-fp32", "note", "cpu", "g (float16[3] x) => (float16[3] y) { y = Sin(x) }", None),
    ("expanded-by-runtime", "note", "cpu", parse("g (float[3] x) => (float[3] y) { y = Mish(x) }", 18), "optimize --target cpu"),
    ("needs-shader-f16", "note", "webgpu", "g (float16[3] x) => (float16[3] y) { y = Relu(x) }", None),
    ("replicating-resize", "note", "tensorrt:11", RESIZE % "float", "optimize --enable resize-to-convtranspose"),
]
# fmt: on


def findings(command, path, code, *flags):
    report = json.loads(tool.run(command, path, "--json", *flags).stdout)
    return [finding for finding in report["findings"] if finding["code"] == code]


@pytest.mark.parametrize(("code", "severity", "target", "model", "fix"), FINDINGS, ids=[row[0] for row in FINDINGS])
def test_a_finding_keeps_its_code_severity_and_fix(code, severity, target, model, fix, tmp_path):
    onnx.save(parse(model) if isinstance(model, str) else model, tmp_path / "m.onnx")
    found = findings("check", tmp_path / "m.onnx", code, *(["--target", target] if target else []))
    assert {finding["severity"] for finding in found} == {severity}
    assert fix is None or {finding["fix"] for finding in found} == {fix}


def test_beyond_repair(tmp_path):
    onnx.save(parse("g (float[3] x) => (float[3] y) { y = Relu(nowhere) }"), tmp_path / "m.onnx")
    found = findings("inspect", tmp_path / "m.onnx", "beyond-repair")
    assert {(finding["severity"], finding["fix"]) for finding in found} == {("error", None)}


def test_large_file(tmp_path):
    size = 1 << 31
    model = parse("g (int64[1] i) => (float[1] y) { y = Gather(w, i) }")
    weight = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=[size // 4])
    weight.data_location = weight.EXTERNAL
    weight.external_data.add(key="location", value="m.data")
    onnx.save(model, tmp_path / "m.onnx")
    # A hole takes no room on the disk.
    (tmp_path / "m.data").touch()
    os.truncate(tmp_path / "m.data", size)
    found = findings("check", tmp_path / "m.onnx", "large-file", "--target", "webgpu")
    assert {finding["severity"] for finding in found} == {"warning"}


def layer(body, constants="", result="float[?,?]", **options):
    """A graph in which `body` makes y from p, the result of a layer."""
    text = f"g (float[N,32] x) => ({result} y) <{constants}> {{ p = MatMul(x, a) {body} }}".replace("<>", "")
    return parse(text, a=noise(32, 32) / 4, b=noise(32, 32, seed=1) / 4, **options)


FAST = "--no-verify"
# fmt: off
REASONS = [
    ("--keep-fp32", layer("y = Tanh(p)"), f"--keep-fp32 Tanh {FAST}"),
    ("the operator has no such type", layer("y = Celu(p)"), FAST),
    ("the target has no such kernel", parse("g (float[1,2,8,8] x, float[1,3,3,2] grid) => (float[1,2,3,3] y) { y = GridSample(x, grid) }", 16), f"--target cuda {FAST}"),
    ("unknown operator or type", layer("y = local.Op(p)", imports=LOCAL), FAST),
    ("quantization", layer("y = QuantizeLinear(p, s)", "float s = {0.1}", "uint8[?,?]"), FAST),
    ("arithmetic on sizes and positions", layer("n = Size(p) f = Cast<to = 1>(n) y = Div(p, f)"), FAST),
    ("coordinates, scales or angles", layer("s = Sin(x) y = Add(p, s)"), FAST),
    ("mask or large constant", layer("t = Tanh(p) y = Add(t, c)", "float c = {-1e9}"), FAST),
    ("epsilon or tiny constant", layer("t = Tanh(p) y = Add(t, c)", "float c = {1e-12}"), FAST),
    ("spelled-out norm, power or exponential", layer("s = Mul(p, p) m = ReduceMean<axes = [1]>(s) y = Sqrt(m)"), FAST),
    ("long sum", layer("y = ReduceSum(p)"), FAST),
    ("logarithm of a spectrum", layer("s = Abs(p) y = Log(s)"), FAST),
    ("widened on purpose in the input", parse("g (float16[N] x) => (float[N] y) { n = Neg(x) w = Cast<to = 1>(n) y = Softmax(w) }"), FAST),
    ("only moves float32 data", parse("g (float[2,3] x) => (float[3,2] y) { y = Transpose(x) }"), FAST),
    ("overflows on the samples", layer("y = Relu(p)"), "--sample-range x=30000:60000"),
    ("vanishes on the samples", layer("y = Relu(p)"), "--sample-range x=0:0.00001"),
    ("too sensitive on the samples", layer("s = Sin(p) u = Add(s, far) r = Relu(u) d = Sub(r, far) t = Tanh(d) y = MatMul(t, b)", "float far = {900}"), ""),
    # This one rests on a fault of the runtime. Once that is mended, it needs another model.
    ("trips ONNX Runtime's optimiser", parse("g (float[4,4,32] x) => (float[4,4,32] y) { t = Transpose<perm = [1, 0, 2]>(x) y = MatMul(t, w) }", w=noise(32, 32)), ""),
]
# fmt: on


@pytest.mark.parametrize(("reason", "model", "flags"), REASONS, ids=[row[0] for row in REASONS])
def test_a_reason_for_staying_in_float32_keeps_its_words(reason, model, flags, optimize):
    result = optimize(model, "--precision", "fp16", *flags.split())
    assert result.status == 0, result.stderr
    assert reason in [region["reason"] for region in result.report["precision"]["kept_fp32"]]
