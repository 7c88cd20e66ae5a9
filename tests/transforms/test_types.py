"""Operands of the wrong type, doubles, and the types of classical operators."""

import numpy as np
import onnx
import pytest
from support import oracle
from support.tool import noise, parse

ML = ', "ai.onnx.ml" : 1'
FEEDS = {
    "x": np.array([[0.5, -1.5]], np.float32),
    "i": np.array([[3, -2]], np.int32),
    "c": np.array([[1, 0]], np.uint8),
}


@pytest.mark.parametrize(
    ("output", "body", "expected"),
    [
        ("float[1,2]", "<int64 k = {3}> { y = Mul(x, k) }", [[1.5, -4.5]]),
        ("float[1,2]", "{ y = Add(i, x) }", [[3.5, -3.5]]),
        ("float[1,2]", "<float k = {0.5}> { y = Mul(i, k) }", [[1.5, -1]]),
        ("float[1,2]", "<double k = {0.25}> { y = Add(x, k) }", [[0.75, -1.25]]),
        ("int32[1,2]", "<int64 k = {2}> { y = Mul(i, k) }", [[6, -4]]),
        ("int64[1,2]", "<int64 k = {5000000000}> { y = Add(i, k) }", [[5000000003, 4999999998]]),
        ("int32[1,2]", "<float z = {0}> { y = Clip(i, z) }", [[3, 0]]),
        ("int32[1,2]", "<float k = {2}> { y = Mul(i, k) }", [[6, -4]]),
        ("int32[1,2]", "{ w = Cast<to = 7>(i) y = Add(i, w) }", [[6, -4]]),
        ("float[1,2]", "<int64 h = {128}> { s = Sub(c, h) y = Cast<to = 1>(s) }", [[-127, -128]]),
        ("float[2,4]", "<float k = {2}> { s = Shape(x) t = Mul(s, k) y = ConstantOfShape(t) }", [[0] * 4] * 2),
        ("float[2,1]", "<int32[2] s = {2, 1}> { y = Reshape(x, s) }", [[0.5], [-1.5]]),
        ("float[1,2]", "<float z = {0}> { y = Where(c, x, z) }", [[0.5, 0]]),
    ],
)
def test_mixed_types_are_promoted(output, body, expected, optimize, check):
    text = f"g (float[1,2] x, int32[1,2] i, uint8[1,2] c) => ({output} y) {body}"
    assert check(text)["codes"] == ["mixed-types"]
    result = optimize(text).assert_valid()
    assert oracle.run(result.output, [FEEDS])[0][0].tolist() == expected


def test_a_zero_point_of_another_type_is_not_cast(check):
    text = "g (uint8[4] x) => (float[4] y) <float s = {0.1}, int8 z = {-3}> { y = DequantizeLinear(x, s, z) }"
    assert check(text)["codes"] == ["invalid-node"]


@pytest.mark.parametrize(
    ("domain", "body"), [("com.microsoft", "Relu"), ("ai.onnx.ml", "Relu"), ("com.microsoft", "com.microsoft.Gelu")]
)
def test_an_import_of_a_version_that_does_not_exist_is_mended(domain, body, optimize, check):
    model = parse(f"g (float[4] x) => (float[4] y) {{ y = {body}(x) }}", imports=f', "{domain}" : 15')
    assert check(model)["codes"] == ["unknown-opset-import"]
    assert optimize(model, "--require-verified").status == 0


DOUBLES = "g (double[N,4] x) => (double[N,3] y) { p = MatMul(x, w) y = Tanh(p) }"


@pytest.mark.parametrize(("flags", "casts", "types"), [([], 2, ["DOUBLE"]), (["--convert-io"], 0, ["FLOAT"])])
def test_doubles_are_narrowed(flags, casts, types, optimize):
    result = optimize(parse(DOUBLES, w=noise(4, 3, dtype=np.float64)), "--narrow-doubles", "--require-verified", *flags)
    assert result.status == 0, result.stderr
    assert result.ops.get("Cast", 0) == casts
    assert [weight.data_type for weight in result.model.graph.initializer] == [onnx.TensorProto.FLOAT]
    assert sorted({onnx.TensorProto.DataType.Name(code) for _, code in oracle.interface(result.model)}) == types


def test_a_double_beyond_float32_is_named_and_the_result_refused(optimize):
    result = optimize("g (double[4] x) => (double[4] y) <double k = {1e300}> { y = Mul(x, k) }", "--narrow-doubles")
    assert (result.status, result.output.exists()) == (1, False)
    assert any('"k" holds a number beyond float32' in warning for warning in result.report["warnings"])


CLASSIFIER = """g (float[N,2] x) => (int64[N] label, seq(map(int64, float)) scores) {
  s = ai.onnx.ml.Scaler<offset = [0.5, 0.25], scale = [2.0, 1.0]>(x)
  label, p = ai.onnx.ml.LinearClassifier<classlabels_ints = [7, 3, 5], coefficients = [1.0, -1.0, 0.5, 2.0, 0.0, 1.0], intercepts = [0.1, 0.2, 0.3]>(s)
  n = ai.onnx.ml.Normalizer<norm = "L2">(p)
  scores = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 3, 5]>(n) }"""


def test_without_its_zipmap_a_classifier_gives_a_column_for_each_class(optimize):
    result = optimize(parse(CLASSIFIER, imports=ML), "--remove-zipmap", "--require-verified")
    assert result.status == 0, result.stderr
    assert onnx.helper.printable_value_info(result.model.graph.output[1]) == "%scores[FLOAT, Nx3]"
    feeds = [{"x": noise(4, 2)}]
    maps, scores = oracle.run(result.source, feeds)[0][1], oracle.run(result.output, feeds)[0][1]
    assert scores.tolist() == [[row[label] for label in (7, 3, 5)] for row in maps]
    assert result.ops == {"Scaler": 1, "LinearClassifier": 1, "Normalizer": 1}


def test_remove_zipmap_says_when_there_is_none(optimize):
    result = optimize("g (float[4] x) => (float[4] y) { y = Relu(x) }", "--remove-zipmap").assert_equal()
    assert result.report["warnings"] == ["--remove-zipmap found no output that a ZipMap makes"]


@pytest.mark.parametrize(
    ("call", "width"),
    [
        ("Scaler<offset = [0.5], scale = [2.0]>(x)", 2),
        ("Imputer<imputed_value_floats = [1.0], replaced_value_float = 0.0>(x)", 2),
        (
            "LinearRegressor<coefficients = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0], intercepts = [0.0, 0.0, 0.0], targets = 3>(x)",
            3,
        ),
        ("SVMRegressor<coefficients = [1.0, 2.0], rho = [0.5], kernel_params = [0.0, 0.0, 0.0]>(x)", 1),
        ("FeatureVectorizer<inputdimensions = [2, 3]>(x, x)", 5),
    ],
)
def test_sizes_are_folded_after_a_classical_operator(call, width, optimize):
    text = f"g (float[4,2] x) => (float[?,?] y, int64[2] s) {{ y = ai.onnx.ml.{call} s = Shape(y) }}"
    result = optimize(parse(text, imports=ML)).assert_equal()
    assert [onnx.numpy_helper.to_array(each).tolist() for each in result.model.graph.initializer] == [[4, width]]


CONV = "g (float[1,2,8,8] x) => (float[1,%s] y) { c = Conv(x, w) %s }"


def test_a_static_size_is_replaced_where_the_graph_allows_it(optimize):
    model = parse(CONV % ("3,6,6", "y = Relu(c)"), w=noise(3, 2, 3, 3))
    result = optimize(model, "--input-shape", "x=2,2,10,12", "--require-verified")
    assert onnx.helper.printable_value_info(result.model.graph.output[0]) == "%y[FLOAT, 2x3x8x10]"


@pytest.mark.parametrize(("shape", "node"), [("1,2,9,9", "MatMul"), ("1,5,8,8", "Conv")])
def test_a_size_that_a_node_cannot_take_is_refused(shape, node, optimize):
    model = parse(CONV % ("4", "f = Flatten(c) y = MatMul(f, v)"), w=noise(3, 2, 3, 3), v=noise(108, 4))
    result = optimize(model, "--input-shape", f"x={shape}", "--no-verify")
    assert (result.status, result.output.exists()) == (2, False)
    assert f"the {node} node" in result.stderr


def test_a_normalizer_keeps_its_signs(optimize):
    text = 'g (float[N,2] x) => (float[N,2] y) { p = Neg(x) n = ai.onnx.ml.Normalizer<norm = "L2">(p) y = Sin(n) }'
    optimize(parse(text, imports=ML), "--no-verify").assert_equal()


def test_sizes_that_came_from_a_replaced_one_are_not_declared_any_more(optimize):
    text = "g (float[4] x, int64[1] a, int64[1] b) => (int64[1] n, float[4] r) { r = Slice(x, a, b) n = Shape(r) }"
    result = optimize(text, "--input-shape", "x=6", "--no-verify")
    feeds = {"x": noise(6), "a": np.array([0]), "b": np.array([99])}
    assert oracle.run(result.output, [feeds], "optimizing")[0][0].tolist() == [6]


def test_the_tensors_of_a_sequence_input_may_differ_in_a_named_dim(optimize):
    text = """g (seq(float[N,3]) s) => (float[?,3] y) <int64 i = {0}, int64 j = {1}> {
      a = SequenceAt(s, i) b = SequenceAt(s, j) d = Shape(a) y = Expand(b, d) }"""
    result = optimize(text, "--require-verified").assert_valid()
    assert oracle.run(result.output, [{"s": [noise(4, 3), noise(1, 3)]}])[0][0].shape == (4, 3)
