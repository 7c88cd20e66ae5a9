"""What `--target openvino` says, held against the real package."""

import onnx
import pytest
from support import openvino, operator_tests, tool
from support.tool import noise

TARGET = ("--target", "openvino")
RESIZE = "g (float[1,1,6,8] x) => (float[?,?,?,?] y) <float[4] s = {1,1,%s}> { y = Resize<%s>(x, , s) }"
LSTM = """g (float[3,1,1] x) => (float[3,1,1,1] y) <float[1,4,1] w = {1,-2,3,1}> {
  y = LSTM<hidden_size = 1, %s>(x, w, w) }"""
BRANCHES = "y = If(c) <then_branch = t () => (a) { a = Squeeze(x, z) }, else_branch = e () => (b) { b = Neg(x) }>"

# Opset, model, code, and whether `optimize --target` mends it.
REFUSED = {
    "Det": (17, "g (float[3,3] x) => (float y) { y = Det(x) }", "unsupported-operator", False),
    "SwiGLU": (
        28,
        "g (float[2,4] a, float[2,4] b) => (float[2,4] y) { y = SwiGLU(a, b) }",
        "unsupported-operator",
        True,
    ),
    "fused operator": (
        17,
        "g (float[2,4] x) => (float[4,4] y) { y = com.microsoft.TransposeMatMul<transA = 1>(x, x) }",
        "unsupported-operator",
        True,
    ),
    "function": (
        17,
        'g (float[2] x) => (float[2] y) { y = local.F(x) } <domain: "local", opset_import: ["" : 17]> F (a) => (b) { b = Sin(a) }',
        "local-function",
        True,
    ),
    "float8": (19, "g (float[2] x) => (float8e4m3fnuz[2] y) { y = Cast<to = 18>(x) }", "unsupported-type", False),
    "wrap": (
        19,
        'g (float[2,3] x) => (float[2,6] y) <int64[4] p = {0,1,0,2}> { y = Pad<mode = "wrap">(x, p) }',
        "unsupported-attribute",
        True,
    ),
    "symmetric": (
        19,
        RESIZE % ("2,2", 'mode = "linear", coordinate_transformation_mode = "half_pixel_symmetric"'),
        "unsupported-attribute",
        True,
    ),
    "sequence output": (
        17,
        "g (float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x, x) }",
        "unsupported-output",
        False,
    ),
    "activation": (17, LSTM % 'activations = ["HardSigmoid", "Tanh", "Tanh"]', "unsupported-attribute", False),
    "no rank": (17, "g (float[] x) => (float[] y) { y = Relu(x) }", "unsupported-shape", False),
    "If": (
        17,
        "g (bool c, float[1,3] x) => (float[] y) <int64[1] z = {0}> { %s }" % BRANCHES,
        "branch-mismatch",
        False,
    ),
    "Squeeze": (17, "g (float[N,1,3] x) => (float[] y) { y = Squeeze(x) }", "unsupported-shape", False),
    "Reshape": (17, "g (float[6] x, int64[K] s) => (float[] y) { y = Reshape(x, s) }", "unsupported-shape", False),
}
# Opset, model, and whether `optimize --target` mends it.
MISREAD = {
    "antialias": (19, RESIZE % ("0.5,0.5", 'mode = "linear", antialias = 1'), False),
    "exclude_outside": (19, RESIZE % ("2,2", 'mode = "cubic", exclude_outside = 1'), True),
    "aspect ratio": (
        19,
        """g (float[1,1,6,8] x) => (float[?,?,?,?] y) <int64[2] s = {3,16}> {
          y = Resize<axes = [2,3], keep_aspect_ratio_policy = "not_larger">(x, , , s) }""",
        True,
    ),
    "input_forget": (17, LSTM % "input_forget = 1", False),
    "storage_order": (
        17,
        "g (float[1,1,4,4] x) => (float[1,1,3,3] y, int64[1,1,3,3] i) { y, i = MaxPool<kernel_shape = [2,2], storage_order = 1>(x) }",
        False,
    ),
    "uneven split": (18, "g (float[N,2] x) => (float[?,2] a, float[?,2] b) { a, b = Split<num_outputs = 2>(x) }", True),
    "DFT axis": (20, "g (float[2,8,6,2] x) => (float[2,8,6,2] y) { y = DFT(x) }", False),
    "one-sided DFT": (17, "g (float[2,8,1] x) => (float[?,?,?] y) { y = DFT<onesided = 1>(x) }", False),
}


def errors_in(report):
    return [finding for finding in report["findings"] if finding["severity"] == "error"]


@pytest.mark.parametrize("name", REFUSED)
def test_what_check_refuses_does_not_load_until_it_is_mended(name, check, optimize):
    opset, text, code, is_mended = REFUSED[name]
    model = tool.parse_case(f"# opset: {opset}\n{text}")
    assert [(each["code"], each["fix"] is not None) for each in errors_in(check(model, *TARGET))] == [(code, is_mended)]
    assert not openvino.loads(model)
    assert openvino.loads(optimize(model, *TARGET).model) == is_mended


@pytest.mark.parametrize("name", MISREAD)
def test_what_check_calls_ignored_gives_other_results_until_it_is_mended(name, check, optimize):
    opset, text, is_mended = MISREAD[name]
    model = tool.parse(text, opset=opset)
    findings = errors_in(check(model, *TARGET))
    assert [(each["code"], each["fix"] is not None) for each in findings] == [("ignored-attribute", is_mended)]
    feeds = {"x": noise(*(dim.dim_value or 5 for dim in model.graph.input[0].type.tensor_type.shape.dim))}
    expected = operator_tests.load(model).run(None, feeds)
    assert openvino.loads(model) and not openvino.gives(model, feeds, expected)
    assert openvino.gives(optimize(model, *TARGET).model, feeds, expected) == is_mended


@pytest.mark.parametrize("node", ["ReduceSum<keepdims = 0>", "Unsqueeze"])
def test_axes_that_are_an_input_are_drawn_without_repeats(node, optimize):
    text = "g (float[2,3,4,5] x, int64[2] a) => (float[] y) { y = %s(x, a) }" % node
    result = optimize(text, *TARGET, "--strict", "--require-verified")
    assert result.status == 0 and openvino.loads(result.model)


def test_an_if_that_the_sizes_decide_may_have_branches_of_two_ranks(check):
    model = tool.parse(
        "g (float[1,3] x) => (float[3] y) <int64[1] z = {0}, int64[1] o = {1}> { s = Shape<end = 1>(x) c = Equal(s, o) %s }"
        % BRANCHES
    )
    assert errors_in(check(model, *TARGET)) == []
    assert openvino.loads(model)


# It takes the optional sequence for a tensor.
LOADS_AS_ANOTHER_MODEL = "test_identity_opt"
# Its data give the same with the window as without.
SHOWS_NO_FAULT = "test_attention_local_window_ext_cache_float16_mask"


def pytest_generate_tests(metafunc):
    if "folder" in metafunc.fixturenames:
        folders = [folder for folder in operator_tests.FOLDERS if "expanded" not in folder.name]
        step = 1 if metafunc.config.getoption("all_operator_tests") else 19
        metafunc.parametrize("folder", folders[::step], ids=lambda folder: folder.name)


def test_check_foresees_the_fate_of_each_operator_test(folder):
    model = onnx.load(folder / "model.onnx")
    codes = {each["code"] for each in errors_in(tool.check_file(folder / "model.onnx", *TARGET))}
    is_refused = bool(codes - {"ignored-attribute"})
    assert openvino.loads(model) == (not is_refused or folder.name == LOADS_AS_ANOTHER_MODEL), codes
    if codes == {"ignored-attribute"}:
        test = operator_tests.read_test(folder, with_constant_inputs=False)
        assert openvino.gives(model, test.feeds, test.expected) == (folder.name == SHOWS_NO_FAULT)
