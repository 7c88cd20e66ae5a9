import onnx
import pytest
from support.tool import parse

SIZED = "g (float[batch,?] x, float[batch,1] z) => (float[batch,?] y, int64 n) { y = Add(x, z) n = Size(x) }"
GELU = """g (float[N] x) => (float[N] y) <float r = {1.4142135}, float one = {1}, float half = {0.5}> {
  d = Div(x, r) e = Erf(d) a = Add(e, one) p = Mul(x, a) y = Mul(p, half) }"""
IMAGE = "g (float[1,2,5,7] x) => (float[?,?,?,?] y)"


def interface(result):
    return [onnx.helper.printable_type(value.type) for value in [*result.model.graph.input, *result.model.graph.output]]


def test_without_flags_dims_and_opset_stay_and_the_report_says_what_would_be_gained(optimize):
    assert interface(optimize(SIZED))[:3] == ["FLOAT, batchx?", "FLOAT, batchx1", "FLOAT, batchx?"]
    result = optimize(GELU)
    assert result.model.opset_import[0].version == 17
    assert result.report["suggestions"] == ["--opset 20 would fuse 1 Gelu, and leave about 4 nodes fewer."]
    assert optimize(GELU, "--opset", "20").assert_equal().ops == {"Gelu": 1}


def test_a_dim_is_fixed_wherever_it_stands(optimize):
    assert interface(optimize(SIZED, "--dim", "batch=3"))[:3] == ["FLOAT, 3x?", "FLOAT, 3x1", "FLOAT, 3x?"]
    result = optimize(SIZED, "--input-shape", "x=3,4")
    assert (interface(result)[:3], result.ops) == (["FLOAT, 3x4", "FLOAT, 3x1", "FLOAT, 3x4"], {"Add": 1})
    assert result.verdict["samples"][0].endswith("x=[3,4], z=[3,1]")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--dim", "bach=1"], 'nearest are "batch"'),
        (["--dim", "batch=-1"], "at least 0"),
        (["--input-shape", "z=3,1,1"], "float[batch,1]"),
        (["--input-shape", "x=3,4", "--dim", "batch=2"], "both as 2 and as 3"),
        (["--opset", "6"], "too old to lower"),
        (["--opset", "99"], "newer than"),
        (["--fold-limit", "lots"], "10MB"),
    ],
)
def test_wrong_flags_are_usage_errors(optimize, flags, cause):
    result = optimize(SIZED, *flags)
    assert (result.status, cause in result.stderr) == (2, True)


OLD_FORMS = [
    (7, "{ y = Upsample<scales = [1.0, 1.0, 1.5, 2.5]>(x) }"),
    (7, "<float[2] v = {1, 2}> { y = BatchNormalization<spatial = 1>(x, v, v, v, v) }"),
    (9, '<float[4] s = {1, 1, 2, 3}> { y = Upsample<mode = "linear">(x, s) }'),
    (10, "<float[4] s = {1, 1, 0.6, 0.45}> { y = Resize(x, s) }"),
    (9, "{ t = Slice<starts = [1], ends = [-1], axes = [3]>(x) y, i = TopK<k = 2>(t) }"),
    (
        9,
        "{ c = Clip<max = 0.5>(x) p = Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 3.0>(c) y = Dropout<ratio = 0.2>(p) }",
    ),
    (9, "{ s = Softmax(x) t = LogSoftmax<axis = 3>(s) y = Softmax<axis = 2>(t) }"),
    (
        9,
        "{ a, b = Split<axis = 1>(x) c, d = Split<axis = 2, split = [2, 3]>(b) s = Squeeze<axes = [1]>(d) y = Unsqueeze<axes = [3]>(s) }",
    ),
    (9, "{ a = ReduceSum<axes = [1]>(x) y = ReduceL2<axes = [2]>(a) }"),
    (
        10,
        "<float[1,4] r = {0, 1, 4, 3}, int64[1] b = {0}> { y = RoiAlign<output_height = 2, output_width = 2>(x, r, b) }",
    ),
    (
        11,
        '<float[0] e = {}, float[4] s = {1, 1, 0.5, 1.5}> { y = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "floor">(x, e, s) }',
    ),
    (16, '<float[1,1,2,2] at = {0.1, 0.2, -0.7, 0.4}> { y = GridSample<mode = "bicubic">(x, at) }'),
    (18, "<float[1] v = {2}> { y = GroupNormalization<num_groups = 1>(x, v, v) }"),
]


def can_be_judged(body, target):
    """The runtime has no kernel for the latest RoiAlign, and the checker refuses the first GroupNormalization."""
    return not (("RoiAlign" in body and target > 21) or ("GroupNormalization" in body and target < 21))


@pytest.mark.parametrize(
    ("opset", "body", "target"),
    [(*form, target) for form in OLD_FORMS for target in (10, 11, 13, 18, 23) if can_be_judged(form[1], target)],
)
def test_raising_the_opset_keeps_the_meaning(optimize, opset, body, target):
    result = optimize(
        parse(f"{IMAGE} {body}", opset=opset, ir=4 if opset < 16 else 8), "--opset", max(target, opset), "--no-verify"
    )
    assert result.assert_equal().model.opset_import[0].version == max(target, opset)


def test_nodes_in_the_way_of_an_opset_are_named(optimize):
    result = optimize(
        parse(f"{IMAGE} <float[4] s = {{1, 1, 0.5, 2}}> {{ [both_ways] y = Resize(x, s) }}", opset=10), "--opset", "13"
    )
    assert (result.status, '"both_ways": it both shrinks and enlarges' in result.stderr, result.output.exists()) == (
        2,
        True,
        False,
    )


def test_an_opset_that_the_runtime_lacks_is_unverified_not_wrong(optimize):
    result = optimize(parse("g (float[4] x) => (float[4] y) { y = Expm1(x) }", opset=29))
    assert (result.status, result.verdict["status"], "too old" in result.stderr) == (0, "unverified", True)
