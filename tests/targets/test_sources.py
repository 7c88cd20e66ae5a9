"""Each model in models/ shows one fact from a target's own source or documentation."""

from pathlib import Path

import onnx
import pytest
from support import judging, oracle, tool

MODELS = Path(__file__).parent / "models"
# Target, the codes that `check` gives, and whether `optimize --target` mends them.
FACTS = {
    "cpu-double-cos": ("cpu", [], False),
    "cpu-lstm-layout": ("cpu", ["unsupported-attribute"], True),
    "cpu-one-hot-types": ("cpu", ["unsupported-type"], False),
    "cuda-opset20": ("cuda", [], False),
    "neurogolf-opset26": ("neurogolf", ["refused-by-scorer"], False),
    "neurogolf-other-names": ("neurogolf", ["refused-by-scorer"], False),
    "neurogolf-uint8-top-k": ("neurogolf", ["refused-by-scorer", "unsupported-type"], False),
    "tensorrt-dequantize-default-axis": ("tensorrt", ["ignored-attribute"], True),
    "tensorrt-fp8-qdq": ("tensorrt", [], False),
    "tensorrt-grid-sample": ("tensorrt", ["ignored-attribute"], True),
    "tensorrt-gru-layout": ("tensorrt", ["ignored-attribute"], True),
    "tensorrt-microsoft-qdq": ("tensorrt", [], False),
    "tensorrt-sparse-initializer": ("tensorrt", ["unsupported-input"], True),
    "tensorrt-squeeze-without-axes": ("tensorrt", ["unsupported-shape"], False),
    "tensorrt8-shape-range": ("tensorrt:8.6", ["ignored-attribute"], True),
    "tensorrt8.2-top-k-smallest": ("tensorrt:8.2", ["ignored-attribute"], True),
    "webgpu-attention-mask": ("webgpu", ["runs-on-cpu"], True),
    "webgpu-new-kernels": ("webgpu", [], False),
    "webgpu-pieces-inside-if": ("webgpu", ["runs-on-cpu", "runs-on-cpu"], True),
}
PATHS = {path.stem: path for path in MODELS.iterdir()}


def findings_of(path, target):
    return [each for each in tool.check_file(path, "--target", target)["findings"] if each["severity"] != "note"]


@pytest.mark.parametrize("name", PATHS)
def test_check_agrees_with_the_source(name):
    target, codes, is_mended = FACTS[name]
    findings = findings_of(PATHS[name], target)
    assert [(each["code"], each["fix"] is not None) for each in findings] == [(code, is_mended) for code in codes]


@pytest.mark.parametrize("name", [name for name, (_, _, is_mended) in FACTS.items() if is_mended])
def test_the_mended_model_gives_the_same(name, tmp_path):
    result = tool.optimize_file(PATHS[name], tmp_path / "out.onnx", "--target", FACTS[name][0])
    assert (result.status, result.report["withdrawn"]) == (0, [])
    assert [each for each in findings_of(result.output, FACTS[name][0]) if each["severity"] == "error"] == []
    if "layout" not in name:
        return judging.check_values({}, PATHS[name], result.output)
    # The runtime's CPU kernels refuse the original.
    feeds = [oracle.make_feeds(oracle.load(PATHS[name]), {}, {}, 0)]
    assert oracle.error(oracle.run(PATHS[name], feeds, "reference"), oracle.run(result.output, feeds)) < 1e-5
    return None


def test_pieces_are_counted_inside_a_branch():
    report = tool.check_file(PATHS["webgpu-pieces-inside-if"], "--target", "webgpu")
    assert (report["target"]["pieces"], report["pieces_after_optimize"]) == (3, 1)


@pytest.mark.parametrize(
    ("flags", "pairs"), [([], 1), (["--target", "tensorrt"], 2), (["--target", "tensorrt", "--opset", "13"], 2)]
)
def test_tensorrt_keeps_a_pair_of_quantizers_for_each_reader(flags, pairs, optimize):
    text = """g (float[2,4] x) => (float[2,4] y, float[2,4] w) <float s = {0.1}, int8 z = {0}> {
      q = QuantizeLinear(x, s, z) a = DequantizeLinear(q, s, z) y = Relu(a)
      r = QuantizeLinear(x, s, z) b = DequantizeLinear(r, s, z) w = Add(b, x) }"""
    ops = optimize(text, *flags).assert_equal().ops
    assert (ops["QuantizeLinear"], ops["DequantizeLinear"]) == (pairs, pairs)


def test_a_namesake_with_other_operands_is_no_import_for_tensorrt(check):
    assert check(onnx.parser.parse_model(PATHS["webgpu-attention-mask"].read_text()), "--target", "tensorrt")[
        "codes"
    ] == ["unsupported-operator"]
