"""`--engine openvino`, with the real package."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import onnxsmith
import pytest
from support import openvino, tool
from support.tool import noise, parse

ENGINE = ("--engine", "openvino")
PLAIN = "g (float[N,4] x) => (float[N,4] y) { t = Identity(x) y = Tanh(t) }"
# OpenVINO has no converter for it.
LACKING = "g (float[2,4] x) => (float[4,4] y) { y = com.microsoft.TransposeMatMul<transA = 1>(x, x) }"
CUBIC = """g (float[1,1,6,8] x) => (float[1,1,12,16] y) <float[4] s = {1,1,2,2}> {
  y = Resize<mode = "cubic", exclude_outside = %d>(x, , s) }"""


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    monkeypatch.setenv("ONNXSMITH_OPENVINO_PACKAGE", str(openvino.package()))


@pytest.fixture
def verdict_on(compare):
    return lambda a, b, *flags: compare(a, b, *ENGINE, *flags)[1]["verification"]


def layers():
    text = "g (float[N,64] x) => (float[N,64] y) { t = MatMul(x, a) u = Relu(t) y = MatMul(u, b) }"
    return parse(text, a=noise(64, 256, seed=1) / 8, b=noise(256, 64, seed=2) / 8)


def assert_verified_there(verdict):
    assert (verdict["status"], verdict["engine"], verdict["runtime_version"]) == (
        "verified",
        "OpenVINO",
        openvino.VERSION,
    )


def has_other_reference(verdict):
    return any(f"ONNX Runtime {onnxruntime.__version__}" in note for note in verdict["notes"])


def test_the_package_came_without_its_telemetry():
    assert not list(openvino.package().parent.glob("*telemetry*"))


@pytest.mark.parametrize("flags", [ENGINE, ("--engine", "OpenVINO", "--provider", "cpu")])
def test_both_models_run_there(flags, optimize):
    result = optimize(PLAIN, *flags).assert_equal()
    assert_verified_there(result.verdict)
    assert (result.verdict["notes"], result.verdict["provider"]) == ([], None)


def test_the_default_engine_is_named_too(optimize):
    assert optimize(PLAIN, "--engine", "ONNXRuntime").verdict["engine"] == "ONNX Runtime"
    assert optimize(PLAIN, "--no-verify").verdict["engine"] is None


def test_the_text_and_the_page_name_it(tmp_path):
    onnx.save(parse(PLAIN), tmp_path / "m.onnx")
    text = tool.run("optimize", tmp_path / "m.onnx", *ENGINE, "--time", "--report", tmp_path / "r.html").stdout
    assert f"samples, in OpenVINO {openvino.VERSION}\n" in text and "; in OpenVINO\n" in text
    assert "ONNX Runtime" not in text and '"OpenVINO"' in (tmp_path / "r.html").read_text()


def test_a_named_library_runs_the_models_and_onnx_runtime_still_folds(optimize, monkeypatch):
    monkeypatch.delenv("ONNXSMITH_OPENVINO_PACKAGE")
    text = "g (float[2] x) => (float[2] y) <float[2,2] w = {1,2,3,5}> { d = Det(w) y = Mul(x, d) }"
    result = optimize(text, *ENGINE, "--runtime-library", openvino.library())
    assert_verified_there(result.verdict)
    assert result.ops == {"Mul": 1}


def test_it_is_found_in_the_active_environment(optimize, monkeypatch, tmp_path):
    monkeypatch.delenv("ONNXSMITH_OPENVINO_PACKAGE")
    (tmp_path / "venv/lib/python3.12").mkdir(parents=True)
    (tmp_path / "venv/lib/python3.12/site-packages").symlink_to(openvino.package().parent)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "venv"))
    assert_verified_there(optimize(PLAIN, *ENGINE).verdict)


def test_python_finds_the_package_that_it_would_import(monkeypatch):
    monkeypatch.delenv("ONNXSMITH_OPENVINO_PACKAGE")
    monkeypatch.setenv("ONNXSMITH_EXECUTABLE", str(tool.TOOL))
    monkeypatch.setattr(sys, "path", [*sys.path, str(openvino.package().parent)])
    verdict = onnxsmith.optimize(parse(PLAIN), engine="openvino").report.verification
    assert str(verdict).endswith(f"in OpenVINO {openvino.VERSION}")


@pytest.mark.parametrize("command", ["optimize", "compare", "bench"])
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--engine", "tvm"], "Give onnxruntime or openvino"),
        ([*ENGINE, "--custom-ops", tool.TOOL], "--engine openvino cannot load"),
        ([*ENGINE, "--provider", "abacus"], 'no device "abacus", only CPU'),
        ([*ENGINE, "--runtime-library", tool.BUILD / "tests/libonnxsmith_custom_ops.so"], "libopenvino_c.so"),
    ],
)
def test_what_cannot_be_followed_is_a_usage_error(command, flags, words, tmp_path):
    onnx.save(parse(PLAIN), tmp_path / "m.onnx")
    done = tool.run(command, *[tmp_path / "m.onnx"] * (2 if command == "compare" else 1), *flags)
    assert done.returncode == 2 and words in done.stderr
    assert list(tmp_path.iterdir()) == [tmp_path / "m.onnx"]


def test_without_the_package_the_error_says_how_to_get_it(optimize, monkeypatch):
    monkeypatch.delenv("ONNXSMITH_OPENVINO_PACKAGE")
    result = optimize(PLAIN, *ENGINE)
    assert result.status == 2 and "pip install openvino" in result.stderr and not result.output.exists()


@pytest.mark.parametrize(
    "name",
    ["bool", "float16", "float", "double", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"],
)
def test_each_type_goes_in_and_comes_out(name, verdict_on):
    text = "g (T[3,16] x) => (T[3,16] y) <int64[3] i = {%s}> { y = Gather(x, i) }".replace("T", name)
    assert_verified_there(verdict_on(text % "2,0,1", text % "-1,0,1"))
    assert verdict_on(text % "2,0,1", text % "2,1,0")["status"] == "differs"


@pytest.mark.parametrize("dims", ["", "[0,3]"])
def test_scalars_and_empty_tensors_go_in_and_come_out(dims, optimize):
    text = "g (floatD x, float[2] w) => (floatD y, float[2] z) { t = Identity(x) y = Sin(t) z = Cos(w) }"
    verdict = optimize(text.replace("D", dims), *ENGINE).verdict
    assert_verified_there(verdict)
    assert not has_other_reference(verdict)


def test_a_difference_is_traced_to_its_node_also_with_external_data(tmp_path):
    text = "g (float[2,8] x) => (float[2,8] y) { t = MatMul(x, w) u = %s(t) y = Add(u, x) }"
    for name, op in ("a", "Tanh"), ("b", "Sigmoid"):
        model = parse(text % op, w=noise(8, 8))
        onnx.save(model, tmp_path / f"{name}.onnx", save_as_external_data=True, size_threshold=0, location=name)
    report = json.loads(tool.run("compare", tmp_path / "a.onnx", tmp_path / "b.onnx", "--json", *ENGINE).stdout)
    assert (report["verification"]["status"], report["verification"]["engine"]) == ("differs", "OpenVINO")
    assert [(each["value"], each["error"] > 0.1) for each in report["trace"]] == [
        ("t", False),
        ("u", True),
        ("y", True),
    ]


def test_inner_values_are_compared_behind_a_saturated_output(tmp_path):
    text = "g (float[2,8] x) => (float[2,8] y) <float k = {1e6}> { t = MatMul(x, w) u = Add(t, k) y = Tanh(u) }"
    for name, seed in ("a", 1), ("b", 2):
        model = parse(text, w=noise(8, 8, seed=seed))
        onnx.save(model, tmp_path / f"{name}.onnx", save_as_external_data=True, size_threshold=64, location=name)
    done = tool.run("compare", "a.onnx", "b.onnx", "--json", *ENGINE, cwd=tmp_path)
    verdict = json.loads(done.stdout)["verification"]
    assert (verdict["status"], verdict["engine"]) == ("differs", "OpenVINO") and '"t"' in verdict["reason"]


def test_it_computes_in_full_precision(verdict_on):
    """On a CPU with kernels for it, OpenVINO would by default compute in 16 bits, or round these operands to 8."""
    weights = (noise(256, 64) * 127).astype(np.int8)
    packed = """g (float[4,256] x) => (float[4,64] y) <float s = {0.01}> {
      c = Cast<to = 1>(w) d = Mul(c, s) y = MatMul(x, d) }"""
    plain = parse("g (float[4,256] x) => (float[4,64] y) { y = MatMul(x, w) }", w=weights * np.float32(0.01))
    assert_verified_there(verdict_on(parse(packed, w=weights), plain, "--tolerance", "1e-5"))


def test_unused_inputs_and_defaults_are_no_obstacle(optimize):
    text = "g (float[2] x, float[2] unused, float[2] d) => (float[2] y, float[2] z) <float[2] d = {1,2}> { y = Add(x, d) z = Identity(x) }"
    verdict = optimize(text, *ENGINE).assert_equal().verdict
    assert_verified_there(verdict)
    assert len(verdict["notes"]) == 1 and "defaults" in verdict["notes"][0]


def test_an_input_without_a_rank_gets_that_of_the_sample(optimize):
    verdict = optimize(
        "g (float[] x) => (float[] y) { t = Identity(x) y = Sin(t) }", *ENGINE, "--sample-shape", "x=2,3"
    ).verdict
    assert_verified_there(verdict)
    assert not has_other_reference(verdict)


def test_a_result_is_held_to_onnx_runtime_where_only_it_loads(optimize):
    verdict = optimize(tool.parse_case(LACKING), *ENGINE, "--target", "openvino").assert_equal().verdict
    assert_verified_there(verdict)
    assert has_other_reference(verdict) and "TransposeMatMul" in verdict["notes"][0]


@pytest.mark.parametrize(
    "text",
    [
        LACKING,
        "g (float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x, x) }",
        "g (string[2] x) => (string[2] y) { y = Identity(x) }",
    ],
)
def test_what_it_cannot_run_is_never_verified(text, optimize):
    result = optimize(tool.parse_case(text), *ENGINE)
    assert (result.status, result.verdict["status"], result.report["withdrawn"]) == (0, "unverified", [])
    assert "but in OpenVINO" in result.verdict["reason"]
    assert optimize(tool.parse_case(text), *ENGINE, "--require-verified").status == 1


def test_an_operator_of_its_own_is_verified_without_a_second_opinion(optimize):
    text = "g (float[2,4] x) => (float[2,4] y) { t = Identity(x) y = org.openvinotoolkit.Swish(t) }"
    verdict = optimize(parse(text, imports=', "org.openvinotoolkit" : 1'), *ENGINE).verdict
    assert_verified_there(verdict)
    assert len(verdict["notes"]) == 1 and "ONNX Runtime does not run" in verdict["notes"][0]


def test_a_second_model_that_does_not_load_there_differs(verdict_on):
    text = "g (float[1,1] x) => (float y) { y = %s(x) }"
    verdict = verdict_on(text % "Squeeze", text % "Det")
    assert (verdict["status"], verdict["engine"]) == ("differs", "OpenVINO") and "Det" in verdict["reason"]


def test_an_attribute_that_it_ignores_hides_no_difference(verdict_on, optimize):
    inside, outside = parse(CUBIC % 1, opset=19), parse(CUBIC % 0, opset=19)
    assert verdict_on(inside, outside)["status"] == verdict_on(outside, inside)["status"] == "differs"
    verdict = optimize(inside, *ENGINE).verdict
    assert_verified_there(verdict)
    assert "disagree on the input model itself" in verdict["notes"][0]
    assert_verified_there(optimize(inside, *ENGINE, "--target", "openvino").assert_equal().verdict)


def test_sizes_that_it_cannot_run_hide_no_difference(verdict_on, optimize):
    text = (
        "g (float[N,2] x) => (float[?,2] a, float[?,2] b) <int64[1] z = {0}, int64[1] o = {1}, int64[1] t = {2}> { %s }"
    )
    halves = parse(text % "a, b = Split<num_outputs = 2>(x)", opset=18)
    rows = parse(text % "a = Slice(x, z, o) b = Slice(x, o, t)", opset=18)
    assert verdict_on(halves, rows)["status"] == "differs"
    verdict = optimize(halves, *ENGINE).verdict
    assert_verified_there(verdict)
    assert any("the input model itself does not run on" in limit for limit in verdict["limits"])
    verdict = optimize(halves, *ENGINE, "--target", "openvino").assert_equal().verdict
    assert_verified_there(verdict)
    assert not any("OpenVINO" in limit for limit in verdict["limits"])


def test_a_nan_that_only_it_gives_hides_no_difference(verdict_on):
    text = """g (float[2,4] x) => (float[2,4] y) <float k = {200}> {
      a = Mul(x, k) b = Cast<to = 17, saturate = %d>(a) y = Cast<to = 1>(b) }"""
    assert verdict_on(parse(text % 1, opset=19), parse(text % 0, opset=19))["status"] == "differs"


def test_an_input_that_it_renames_is_fed(verdict_on):
    text = "g (float[2,4] x) => (float[2,4] y) { y = %s(x) }"
    assert_verified_there(verdict_on(text % "Identity", text % "Dropout"))


def test_where_it_gets_the_input_wrong_a_right_model_passes_and_a_wrong_one_fails(verdict_on):
    """It computes an int64 in 32 bits, which no finding says."""
    text = "g (float[4] x) => (float[4] y) <int64 big = {4294967296}, int64 one = {1}> { %s }"
    wide = "n = Cast<to = 7>(x) z = Sub(n, n) m = Max(z, one) b = Mul(m, big) k = Cast<to = 1>(b) y = Mul(x, k)"
    a, b = parse(text % wide), parse(text % "y = Mul(x, k)", k=np.array(2**32, np.float32))
    feeds = {"x": noise(4)}
    assert not openvino.gives(a, feeds, [feeds["x"] * 2**32])
    verdict = verdict_on(a, b)
    assert_verified_there(verdict)
    assert has_other_reference(verdict)
    assert verdict_on(a, parse(text % "y = Mul(x, k)", k=np.array(2**31, np.float32)))["status"] == "differs"


@pytest.mark.parametrize("flags", [("--precision", "fp16"), ("--quantize", "int8")])
def test_onnx_runtime_calibrates_and_openvino_gives_the_verdict(flags, optimize):
    result = optimize(layers(), *ENGINE, *flags)
    assert_verified_there(result.verdict)
    assert has_other_reference(result.verdict) and 0 < result.verdict["max_error"] < 0.05
    assert result.output.stat().st_size < 0.6 * result.source.stat().st_size


def test_an_overflow_in_16_bits_is_found_though_the_cpu_plugin_would_hide_it(verdict_on):
    wide = "g (float[8] x) => (float[8] y) <float k = {1e4}> { a = Mul(x, k) b = Mul(a, a) y = Sqrt(b) }"
    narrow = """g (float[8] x) => (float[8] y) <float k = {1e4}> {
      a = Mul(x, k) h = Cast<to = 10>(a) b = Mul(h, h) r = Sqrt(b) y = Cast<to = 1>(r) }"""
    verdict = verdict_on(wide, narrow)
    assert (verdict["status"], verdict["engine"]) == ("differs", "ONNX Runtime")


def test_a_16_bit_model_that_is_right_only_in_onnx_runtime_differs(verdict_on):
    plain = "g (float[1,1] x) => (float y) { y = Squeeze(x) }"
    halves = "g (float[1,1] x) => (float y) { h = Cast<to = 10>(x) f = Cast<to = 1>(h) y = Det(f) }"
    verdict = verdict_on(plain, halves)
    assert verdict["status"] == "differs" and verdict["reason"].startswith(
        "in OpenVINO, A is right but B does not load"
    )


def test_bench_lists_its_costliest_operators(tmp_path):
    text = "g (float[1,16,64,64] x) => (float[1,16,64,64] y) { y = Conv<pads = [2,2,2,2]>(x, w) }"
    onnx.save(parse(text, w=noise(16, 16, 5, 5)), tmp_path / "m.onnx")
    report = json.loads(tool.run("bench", tmp_path / "m.onnx", "--json", *ENGINE).stdout)
    assert (report["engine"], report["runtime_version"]) == ("OpenVINO", openvino.VERSION)
    operators = report["models"][0]["operators"]
    assert ("Convolution", 1) in [(each["op"], each["nodes"]) for each in operators]
    assert sum(each["share"] for each in operators) == pytest.approx(1)


def test_an_input_that_does_not_load_there_is_not_timed_elsewhere(optimize):
    result = optimize(tool.parse_case(LACKING), *ENGINE, "--target", "openvino", "--time")
    assert result.report["timing"] is None and any("not timed" in each for each in result.report["warnings"])
    done = tool.run("bench", result.source, *ENGINE)
    assert done.returncode == 3 and "TransposeMatMul" in done.stderr
