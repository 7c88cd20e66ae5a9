"""--opset and --ir-version, beyond ONNX's operator tests, whose shapes are all static."""

import numpy as np
import onnx
import pytest
from support import judging, opset_refusals, oracle, tool
from support.tool import noise, parse

MATRICES = [{"x": [3, 5]}, {"x": [1, 2]}, {"x": [6, 3]}]
IMAGES = [{"x": [2, 2, 5, 7]}, {"x": [1, 2, 8, 6]}]
GRID = "g (float[N,2,H,W] x, float[N,3,4,2] p) => (float[N,2,3,4] y) { y = GridSample<%s>(x, p) }"
SAMPLED = {"shapes": [shapes | {"p": [shapes["x"][0], 3, 4, 2]} for shapes in IMAGES], "ranges": {"p": [-2.5, 2.5]}}
IMAGE = "g (float[N,2,H,W] x) => (float[?,?,?,?] y) "
MATRIX = "g (float[N,M] x) => (float[?,?] y) "
EINSUM = 'g (float[N,M] x, float[2,M,M] w) => (float[%s] y) { y = Einsum<equation = "%s">(x, w) }'
PAIRED = {"shapes": [{"x": [3, 4], "w": [2, 4, 4]}, {"x": [1, 1], "w": [2, 1, 1]}]}

# The model's opset, its graph, and the samples.
LOWERED = {
    "uneven Split": (
        18,
        "g (float[N,M] x) => (float[?,?] y, float[?,?] z) { y, z = Split<axis = -1, num_outputs = 2>(x) }",
        {"shapes": MATRICES},
    ),
    "allowzero": (
        18,
        "g (float[N,M] x) => (float[?,?,?] y) <int64[1] one = {1}> { n = Shape<end = 1>(x) m = Shape<start = 1>(x)"
        " t = Concat<axis = 0>(m, one, n) y = Reshape<allowzero = 1>(x, t) }",
        {"shapes": [*MATRICES, {"x": [0, 3]}, {"x": [2, 0]}, {"x": [0, 0]}]},
    ),
    "Trilu": (14, MATRIX + "<int64 k = {-1}> { y = Trilu(x, k) }", {"shapes": [*MATRICES, {"x": [0, 2]}]}),
    "CumSum": (
        14,
        MATRIX + "<int32 a = {-1}> { y = CumSum<exclusive = 1, reverse = 1>(x, a) }",
        {"shapes": [*MATRICES, {"x": [2, 70]}]},
    ),
    "Slice backwards": (
        13,
        MATRIX
        + "<int64[1] s = {-2}, int64[1] e = {-99}, int64[1] a = {1}, int64[1] d = {-2}> { y = Slice(x, s, e, a, d) }",
        {"shapes": MATRICES},
    ),
    "Pad that wraps and cuts": (
        19,
        MATRIX + '<int64[4] p = {4, -1, 7, 0}> { y = Pad<mode = "wrap">(x, p) }',
        {"shapes": MATRICES},
    ),
    "Gather from the back": (
        13,
        "g (float[N,M] x) => (float[?,?] y) <int32[2] i = {-1, 0}> { y = Gather<axis = 1>(x, i) }",
        {"shapes": MATRICES},
    ),
    "Clip with crossed bounds": (13, MATRIX + "<float a = {0.5}, float b = {0.1}> { y = Clip(x, a, b) }", {}),
    "Round to -0": (13, MATRIX + "{ r = Round(x) y = Reciprocal(r) }", {"shapes": MATRICES}),
    "reduction without axes": (18, MATRIX + "{ y = ReduceSumSquare<noop_with_empty_axes = 1>(x) }", {}),
    "broadcast label": (
        12,
        'g (float[1,3] x, float[4,3] w) => (float[?] y, int64[1] s) { y = Einsum<equation = "ij,ij->i">(x, w) s = Shape(y) }',
        {},
    ),
    "product": (12, EINSUM % ("?,?,?", "ij,bjk->kib"), PAIRED),
    "diagonal": (12, EINSUM % ("?", "ij,bjj->i"), PAIRED),
    "ellipsis": (12, EINSUM % ("?,?", "ij,...jk->...i"), PAIRED),
    "bilinear GridSample": (16, GRID % 'padding_mode = "reflection"', SAMPLED),
    "nearest GridSample": (16, GRID % 'mode = "nearest", align_corners = 1, padding_mode = "border"', SAMPLED),
    "cubic GridSample": (20, GRID % 'mode = "cubic"', SAMPLED),
    "MaxPool": (
        22,
        IMAGE + "{ y = MaxPool<kernel_shape = [2, 3], strides = [2, 3], pads = [1, 1, 1, 1], ceil_mode = 1>(x) }",
        {"shapes": IMAGES},
    ),
    "AveragePool": (
        22,
        IMAGE
        + "{ y = AveragePool<kernel_shape = [3, 2], dilations = [1, 2], strides = [2, 2], pads = [1, 0, 1, 1], ceil_mode = 1, count_include_pad = 1>(x) }",
        {"shapes": IMAGES},
    ),
    "Resize": (
        19,
        IMAGE
        + '<float[4] s = {1, 1, 0.6, 1.7}> { y = Resize<mode = "linear", coordinate_transformation_mode = "half_pixel_symmetric">(x, , s) }',
        {"shapes": IMAGES},
    ),
    "SpaceToDepth": (
        28,
        IMAGE + '{ y = SpaceToDepth<blocksize = 2, mode = "CRD">(x) }',
        {"shapes": [{"x": [2, 2, 4, 6]}]},
    ),
}


@pytest.mark.parametrize("name", LOWERED)
def test_dynamic_shapes_are_lowered(name, optimize):
    own, text, case = LOWERED[name]
    for opset in [each for each in (9, 11, 13, 17) if each < own]:
        result = optimize(parse(text, opset=own), "--opset", opset, "--no-verify").assert_equal(**case)
        assert opset_refusals.opset_of(result.model) == opset


def reference_error(result, expected=None):
    """For an input that the runtime does not load."""
    assert result.status == 0, result.stderr
    onnx.checker.check_model(result.model, full_check=True)
    feeds = oracle.make_feeds(oracle.load(result.source), {}, {}, 0)
    wanted = [expected(**feeds)] if expected else oracle.run(result.source, [feeds], "reference")[0]
    return oracle.error(wanted, oracle.run(result.output, [feeds])[0])


PAIR = "g (float[2,3,4] x, float[3] b) => (float[2,3,4] y) { %s }"
ONE = "g (float[1,2,3,4] x) => (float[?,?,?,?] y) %s"
LEGACY = [
    (1, PAIR % "y = Mul<broadcast = 1, axis = 1, consumed_inputs = [0, 0]>(x, b)", lambda x, b: x * b[:, None]),
    (6, PAIR % "y = PRelu(x, b)", lambda x, b: np.where(x < 0, x * b[:, None], x)),
    (
        1,
        ONE % "{ r = Reshape<shape = [1, 2, 4, 3]>(x) y = Concat(r, r) }",
        lambda x: np.tile(x.reshape(1, 2, 4, 3), (1, 2, 1, 1)),
    ),
    (
        1,
        ONE
        % '{ d = Cast<to = "DOUBLE">(x) f = Cast<to = "FLOAT">(d) y = Pad<paddings = [0, 0, 1, 0, 0, 0, 0, 2]>(f) }',
        lambda x: np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 2)]),
    ),
    (1, ONE % "{ y = Upsample<height_scale = 2.0, width_scale = 3.0>(x) }", lambda x: x.repeat(2, 2).repeat(3, 3)),
    (1, ONE % "<float n = {2}, float a = {3}> { y = Tile(x, n, a) }", lambda x: np.tile(x, 2)),
    (1, ONE % "{ y = GlobalLpPool<p = 1.0>(x) }", lambda x: np.abs(x).sum((2, 3), keepdims=True)),
    (7, ONE % "{ s = Scale<scale = 2.0>(x) y = ScaledTanh<alpha = 3.0, beta = 0.5>(s) }", lambda x: 3 * np.tanh(x)),
    (
        9,
        ONE % "<int64[1] s = {1}, int64[1] e = {3}, int64[1] a = {3}> { y = DynamicSlice(x, s, e, a) }",
        lambda x: x[..., 1:3],
    ),
    (8, ONE % "{ s = Shape(x) c = ConstantFill<input_as_shape = 1, value = 2.0>(s) y = Add(x, c) }", lambda x: x + 2),
]


@pytest.mark.parametrize(("own", "text", "expected"), LEGACY)
def test_the_oldest_forms_are_raised(own, text, expected, optimize):
    assert reference_error(optimize(parse(text, opset=own, ir=4), "--opset", 18), expected) < 1e-6


def test_a_normalization_of_each_element_is_raised(optimize):
    weights = {name: np.abs(noise(3, 4, seed=seed)) for seed, name in enumerate("gbmv")}
    model = parse(
        "g (float[2,3,4] x) => (float[2,3,4] y) { y = BatchNormalization<spatial = 0>(x, g, b, m, v) }",
        opset=7,
        **weights,
    )
    optimize(model, "--opset", 13).assert_equal()


def test_an_old_dropout_in_training_is_not_raised(optimize):
    opset_refusals.assert_refusal(
        optimize(parse("g (float[4] x) => (float[4] y) { y = Dropout(x) }", opset=6), "--opset", 13)
    )


NEWEST = {
    "Gemm of any rank": "g (float[2,5,3] x, float[5,4] w, float[4] c) => (float[2,3,4] y) { y = Gemm<transA = 1, alpha = 2.0>(x, w, c) }",
    "Gemm before a scaling": "g (float[2,3,3] x) => (float[2,3,3] y) <float[3,3] w = {1,2,3,4,5,6,7,8,9}, float[3,1] s = {1,2,3}> { p = Gemm(x, w) y = Mul(p, s) }",
    "HammingWindow": "g (float[6] x) => (float[6] y) <int64 n = {6}> { w = HammingWindow(n) y = Add(x, w) }",
    "MeanVarianceNormalization of a constant": "g (float[1,4] x) => (float[1,4] y) { z = Sub(x, x) n = MeanVarianceNormalization<axes = [1]>(z) y = Add(n, x) }",
    "Expm1 and Log1p": "g (float[9] x) => (float[9] y, float[9] z, float[9] w) <float k = {1e-6}> { t = Mul(x, k) y = Expm1(t) z = Log1p(t) e = Expm1(x) w = Log1p(e) }",
    "int32 GatherND": "g (float[2,3] x, int32[4,1] i) => (float[4,3] y) { y = GatherND(x, i) }",
}


@pytest.mark.parametrize("name", NEWEST)
def test_what_opset_29_changed_is_lowered(name, optimize):
    assert reference_error(optimize(parse(NEWEST[name], opset=29, ir=14), "--opset", 21)) < 1e-5


def test_a_raised_hamming_window_keeps_its_coefficients(optimize):
    result = optimize(parse(NEWEST["HammingWindow"]), "--opset", 29, "--no-verify", "--disable", "fold-constants")
    feeds = [{"x": np.zeros(6, np.float32)}]
    assert oracle.error(oracle.run(result.source, feeds), oracle.run(result.output, feeds, "reference")) < 1e-6


def test_an_opset_that_the_runtime_lacks_is_verified_at_the_one_before(optimize):
    text = "g (float[N,4] x) => (float[N,4] y) { i = Identity(x) p = MatMul(i, w) y = Add(p, b) }"
    result = optimize(parse(text, opset=29, ir=14, w=noise(4, 4), b=noise(4)), "--require-verified").assert_valid()
    assert (result.ops, opset_refusals.opset_of(result.model)) == ({"Gemm": 1}, 29)
    assert any("opset 28" in note for note in result.verdict["notes"])


def test_an_unknown_opset_is_said_to_be_left_undone(optimize):
    result = optimize(parse("g (float[4] x) => (float[4] y) { i = Identity(x) y = Relu(i) }", opset=99))
    assert (result.status, result.ops, result.verdict["status"]) == (0, {"Identity": 1, "Relu": 1}, "unverified")
    assert any("no operator was inferred" in warning for warning in result.report["warnings"])


RELU = "g (float[4] x) => (float[4] y) { y = Relu(x) }"


@pytest.mark.parametrize(
    ("flags", "version"),
    [([], 14), (["--opset", 17], 8), (["--opset", 13], 7), (["--ir-version", 9], 9), (["--ir-version", 3], 3)],
)
def test_the_ir_version_changes_only_on_request(flags, version, optimize):
    model = parse(RELU, ir=14, imports=', "ai.onnx.ml" : 5')
    result = optimize(model, *flags).assert_equal()
    assert (result.model.ir_version, len(result.model.opset_import)) == (version, 1 if flags else 2)


@pytest.mark.parametrize(("version", "said"), [(9, "int4"), (2, "from 3 to"), (99, "from 3 to")])
def test_an_ir_version_that_cannot_hold_the_model_is_refused(version, said, optimize):
    result = optimize(
        parse("g (float[4] x) => (int4[4] y) { y = Cast<to = 22>(x) }", opset=21), "--ir-version", version
    )
    assert (result.status, result.output.exists()) == (2, False)
    assert said in result.stderr


# The declared opset, the one whose form the node has, and the graph.
MISPLACED = [
    (13, 11, MATRIX + "{ u = Unsqueeze<axes = [0]>(x) y = ReduceSum<axes = [1], keepdims = 0>(u) }"),
    (13, 10, MATRIX + "{ c = Clip<min = -0.5, max = 0.5>(x) y = Pad<pads = [0, 1, 0, 1]>(c) }"),
    (11, 13, MATRIX + "<int64[1] a = {0}> { u = Unsqueeze(x, a) y = Squeeze(u, a) }"),
    (14, 15, MATRIX + "{ s = Shape<start = 1>(x) y = Expand(x, s) }"),
    (20, 16, 'g (float[1,2,4,4] x, float[1,3,3,2] p) => (float[1,2,3,3] y) { y = GridSample<mode = "bicubic">(x, p) }'),
    (13, 9, IMAGE + "<float[4] s = {1, 1, 2, 2}> { y = Upsample(x, s) }"),
    (13, 10, IMAGE + '<float[4] s = {1, 1, 2, 2}> { y = Resize<mode = "linear">(x, s) }'),
]


@pytest.mark.parametrize(("declared", "meant", "text"), MISPLACED)
def test_the_form_of_another_opset_is_mended(declared, meant, text, optimize, check, tmp_path):
    assert set(check(parse(text, opset=declared))["codes"]) == {"other-opset-form"}
    result = optimize(parse(text, opset=declared)).assert_valid()
    onnx.save(parse(text, opset=meant), tmp_path / "meant.onnx")
    judging.check_values({}, tmp_path / "meant.onnx", result.output)
    assert opset_refusals.opset_of(result.model) == declared


def test_a_form_that_cannot_be_mended_is_an_error(optimize, check):
    model = parse("g (float[N,M] x, int64[2] s) => (float[?,?] y) { y = Reshape<allowzero = 1>(x, s) }", opset=13)
    assert check(model)["codes"] == ["invalid-node"]
    result = optimize(model)
    assert (result.model.graph.node[0].attribute, result.verdict["status"]) == (
        model.graph.node[0].attribute,
        "unverified",
    )
    computed_axes = parse("g (float[4] x, int64[1] a) => (float[?,?] y) { y = Unsqueeze(x, a) }", opset=11)
    assert optimize(computed_axes).status == 3


def test_the_tables_are_those_of_the_pinned_releases():
    version = (tool.ROOT / "devtools/onnx-packages.txt").read_text().split("onnxruntime==")[1].strip()
    for table in ("src/ops/tables/runtime.tsv", "src/targets/tables/cpu.tsv"):
        assert version in (tool.ROOT / table).read_text().splitlines()[0]
