import numpy as np
import onnx
import pytest
from support import oracle, tool

GRID = "g (float[1,10,30,30] input) => (float[1,10,30,30] output) "
MASKS = (
    GRID
    + "<float one = {1}> { t = Transpose<perm = [0, 1, 3, 2]>(input) a = Mul(input, t) n = Sub(one, a) m = Max(n, t) u = Transpose<perm = [0, 1, 3, 2]>(m) output = Mul(u, a) }"
)
BINARY = [{"input": (tool.noise(1, 10, 30, 30) > 0).astype(np.float32)}]
DICE = np.random.default_rng(0).integers(0, 4, (64, 64))


@pytest.mark.parametrize(
    ("weight", "most_bytes"),
    [
        (np.float32([0, -0.0, -np.inf, np.nan])[DICE], 4096),
        (np.tile(tool.noise(1, 64), (64, 1)), 256),
        (tool.noise(64, 64, dtype=np.float16).astype(np.float32), 8192),
        (tool.noise(64, 64), 16384),
    ],
    ids=["few values", "repeated rows", "halves", "noise"],
)
def test_constants_are_stored_compactly_and_bit_for_bit(weight, most_bytes, optimize):
    model = tool.parse("g (float[1,64] x) => (float[65,64] y) { y = Concat<axis = 0>(x, weight) }", weight=weight)
    result = optimize(model, "--minimize", "size").assert_valid()
    assert result.output.stat().st_size < most_bytes + 400
    assert oracle.run(result.output, [{"x": tool.noise(1, 64)}])[0][0][1:].tobytes() == weight.tobytes()


def test_notes_and_inner_names_go_and_the_interface_stays(optimize):
    model = tool.parse(
        "g (float[N,50] pixels) => (int64[N,1] label) { a_long_inner_name = Exp(pixels) label = ArgMax<axis = 1>(a_long_inner_name) }"
    )
    model.graph.node[0].doc_string = "a stack trace"
    model.graph.node[0].metadata_props.add(key="source", value="a stack trace")
    onnx.helper.set_model_props(model, {"licence": "kept"})
    result = optimize(model, "--minimize", "size").assert_equal()
    written = result.output.read_bytes()
    assert b"stack trace" not in written and b"inner" not in written and b"kept" in written
    assert (len(result.model.graph.value_info), result.verdict["status"]) == (0, "verified")


def test_masks_become_bool_only_under_a_promise(optimize):
    assert "narrow-types" not in optimize(MASKS, "--minimize", "memory").changes
    result = optimize(tool.parse(MASKS, 11), "--minimize", "memory", "--assume-values", "input=0,1").assert_valid()
    assert {"And", "Or", "Not"} <= set(result.ops)
    assert result.report["after"]["intermediate_bytes"] < result.report["before"]["intermediate_bytes"] / 2
    assert (result.report["assumptions"], result.verdict["status"]) == (
        ['the input "input" holds only 0, 1'],
        "verified",
    )
    assert oracle.error(oracle.run(result.source, BINARY), oracle.run(result.output, BINARY)) == 0


@pytest.mark.parametrize(
    "body",
    [
        "<float k = {100}> { f = Cast<to = 1>(x) a = Mul(f, k) b = Add(a, a) c = Add(b, a) d = Transpose(c) y = Transpose(d) }",
        "{ f = Cast<to = 1>(x) a = Neg(f) b = Mul(a, f) c = Mul(b, f) d = Mul(c, f) y = Reciprocal(d) }",
        "<uint8 k = {200}> { u = Cast<to = 2>(x) a = Mul(u, k) b = Add(a, a) f = Cast<to = 1>(b) t = Mul(f, f) y = Add(t, f) }",
    ],
    ids=["past 255", "the sign of zero", "a sum that wraps"],
)
def test_narrowing_changes_no_number(body, optimize):
    optimize("g (bool[40,40] x) => (float[40,40] y) " + body, "--minimize", "memory", "--no-verify").assert_equal(
        tolerance=0
    )


def test_a_target_gets_no_type_that_the_cpu_cannot_verify(optimize):
    text = "g (bool[4,8] b, bool[4,8] c, bool[4,8] d) => (bool[4,8] y) { f = Cast<to = 1>(b) g = Cast<to = 1>(c) h = Where(d, f, g) y = Cast<to = 9>(h) }"
    optimize(text, "--minimize", "memory", "--target", "tensorrt").assert_equal()


def test_casts_that_cost_more_than_they_save_are_not_made(optimize):
    assert (
        "Cast"
        not in optimize(
            GRID + "{ t = Transpose<perm = [0, 1, 3, 2]>(input) output = Sigmoid(t) }",
            "--minimize",
            "memory",
            "--assume-values",
            "input=0,1",
        ).ops
    )


@pytest.mark.parametrize(
    ("promise", "words"), [("inptu=0,1", "nearest"), ("input=0,x", "NAME=0,1"), ("input=inf", "finite")]
)
def test_a_wrong_promise_is_a_usage_error(promise, words, optimize):
    result = optimize(MASKS, "--assume-values", promise)
    assert result.status == 2 and words in result.stderr


def test_a_trailing_identity_is_36000_bytes(tmp_path):
    for name in ("a.onnx", "b.onnx"):
        onnx.save(tool.parse(GRID + "{ r = Relu(input) output = Identity(r) }"), tmp_path / name)
    lines = tool.run("optimize", tmp_path, "--target", "neurogolf", "--dry-run").stdout.splitlines()
    assert "36,000 bytes saved, +10.491 points" in lines[0] and "72,000 bytes saved, +20.983 points" in lines[2]
    assert len(list(tmp_path.iterdir())) == 2


def test_shapes_that_only_the_author_knows_stay_declared(optimize):
    text = """g (float[1,10,30,30] input) => (float[1,10,3,30] output) <int64[1] three = {3}, int64[1] axis = {2}, int64[1] zero = {0}, float[1,10,3,30] crop> {
      m = ReduceMax<keepdims = 0>(input) i = Cast<to = 7>(m) start = Add(i, zero) end = Add(start, three) crop = Slice(input, start, end, axis) r = Exp(crop) output = Identity(r) }"""
    report = optimize(text, "--target", "neurogolf").assert_valid().report
    assert report["after"]["neurogolf"]["score"] > report["before"]["neurogolf"]["score"]


def test_what_the_scorer_refuses_is_not_written(optimize):
    result = optimize(
        "g (float[1,10,30,30] input) => (int64[4,?] output) { output = NonZero(input) }", "--target", "neurogolf"
    )
    assert result.status == 3 and "NonZero" in result.stderr and not result.output.exists()
