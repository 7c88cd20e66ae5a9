"""What the random samples reach, and what the verdict says of it."""

import numpy as np
import onnx
import pytest
from support.tool import noise, parse

ML = ', "ai.onnx.ml" : 3'


def covered(result):
    assert result.verdict["status"] == "verified", result.verdict
    return result.verdict["coverage"]


@pytest.mark.parametrize(
    ("declaration", "constants", "body", "low", "high"),
    [
        ("float[1,3,16,16]", "float c = {255}", "t = Div(x, c)", -1, 255),
        ("float[1,3,16,16]", "float[3,1,1] c = {104, 117, 123}", "t = Sub(x, c)", -1, 255),
        ("float[1,512]", "float c = {0.000030517578125}", "t = Mul(c, x)", -32768, 32768),
        ("int16[1,512]", "", "t = Cast<to = 1>(x)", -32768, 32767),
        ("int32[1,512]", "float c = {32768}", "f = Cast<to = 1>(x) t = Div(f, c)", -32768, 32768),
        ("float[N,2]", "", "t = ai.onnx.ml.Scaler<offset = [5000.0, 0.0], scale = [0.01, 1.0]>(x)", -1, 5200),
        ("float[N,2]", "float c = {400}", "b = Greater(x, c) t = Cast<to = 1>(b)", -1, 600),
    ],
)
def test_the_scale_of_an_input_is_read_from_the_graph(optimize, declaration, constants, body, low, high):
    shape = declaration[declaration.index("[") :]
    text = f"g ({declaration} x) => (float{shape} y) <{constants}> {{ {body} y = Sin(t) }}".replace("<>", "")
    (seen,) = covered(optimize(parse(text, imports=ML)))["inputs"]
    assert (seen["low"], seen["high"]) == pytest.approx((low, high), rel=0.05)


def lookup(table, name="table"):
    return parse(f"g (int64[1,T] ids) => (float[1,T,2] y) {{ y = Gather({name}, ids) }}", **{name: table})


def test_a_small_table_is_read_whole_and_the_rest_of_a_large_one_is_named(optimize):
    assert covered(optimize(lookup(noise(3000, 2))))["never_run"] == []
    assert "of the 900,000 rows" in covered(optimize(lookup(noise(900_000, 2))))["summary"]


def test_one_lost_row_of_a_large_table_is_found_under_any_name(compare):
    table = noise(900_000, 2)
    damaged = table.copy()
    damaged[123_456] = 0
    status, report = compare(lookup(table), lookup(damaged, "renamed"))
    assert (status, "the rows that differ most" in report["verification"]["reason"]) == (1, True)


def test_masks_positions_and_the_cache_agree(compare):
    ports = "g (int64[1,S] ids, int64[1,total] attention_mask, int64[1,S] position_ids, float[1,1,P,2] past) => (int64 gap, float[1,1,?,2] present)"
    cache = "e = Gather(table, ids) k = Unsqueeze(e, one) present = Concat<axis = 2>(past, k)"
    measured = (
        "n = ReduceSum<keepdims = 0>(attention_mask) last = ReduceMax<keepdims = 0>(position_ids) gap = Sub(n, last)"
    )
    weights = {"table": noise(9, 2), "one": np.array([1])}
    models = (parse(f"{ports} {{ {cache} {gap} }}", **weights) for gap in (measured, "gap = Squeeze(one)"))
    assert compare(*models)[0] == 0


FORK = """g (float[4] x) => (float[4] y) <float far = {{1e9}}> {{ s = Sin(x) m = ReduceMax<keepdims = 0>(s) c = Greater(m, far)
  y = If(c) <then_branch = rare () => (float[4] a) {{ a = {}(x) }}, else_branch = usual () => (float[4] b) {{ b = Tanh(x) }}> }}"""


def test_a_branch_that_no_sample_takes_is_run_on_its_own(compare):
    status, report = compare(FORK.format("Cos"), FORK.format("Cos"))
    assert (status, "then branch" in report["verification"]["coverage"]["probes"][-1]) == (0, True)
    status, report = compare(FORK.format("Cos"), FORK.format("Exp"))
    assert (status, "no sample reaches the then branch" in report["verification"]["reason"]) == (3, True)


def test_what_lies_behind_a_threshold_is_run_on_its_own(compare):
    text = """g (float[32] x) => (float[K] y, float[32] s) <float least = {{5}}> {{
      s = Sin(x) kept = Greater(s, least) rows = Compress(x, kept) y = {}(rows) }}"""
    assert compare(text.format("Cos"), text.format("Cos"))[0] == 0
    status, report = compare(text.format("Cos"), text.format("Exp"))
    assert (status, "behind the threshold" in report["verification"]["reason"]) == (1, True)


@pytest.mark.parametrize(
    ("shape", "constants", "body", "probe"),
    [
        ("N,4", "int64[2] s = {0, -1}", "r = Reshape(x, s) y = Relu(r)", "an empty dim"),
        ("1,3,16,16", "float top = {100}", "r = Relu(x) y = Min(r, top)", "pixels up to 255"),
        (
            "1,T",
            "int64[1] a = {0}, int64[1] half = {4500}, int64[1] c = {1}",
            "b = Add(half, half) r = Slice(x, a, b, c) y = Relu(r)",
            "16,384",
        ),
    ],
)
def test_a_probe_that_fails_is_a_limit(compare, shape, constants, body, probe):
    ports = f"g (float[{shape}] x) => (float[{shape}] y)"
    other = f"{ports} <{constants}> {{ {body} }}"
    status, report = compare(f"{ports} {{ y = Relu(x) }}", other)
    (limit,) = report["verification"]["limits"]
    assert (status, probe in limit) == (0, True)
    assert compare(other, other)[1]["verification"]["limits"] == []


def test_a_limit_that_is_too_dear_to_mend_is_a_warning(optimize):
    text = "g (float[1,3,16,16] x) => (float[1,64] y) { f = Flatten(x) h = MatMul(f, u) y = MatMul(h, v) }"
    result = optimize(parse(text, u=noise(768, 64) + 0.5, v=noise(64, 64) / 64), "--precision", "fp16")
    assert (result.verdict["status"], result.report["precision"]["weight_share"]) == ("verified", 1)
    assert "pixels up to 255" in result.verdict["limits"][0]
    assert "the result has a limit" in result.stderr


@pytest.mark.parametrize("opset", [9, 17])
def test_both_models_get_the_same_real_draws(compare, opset):
    def model(body):
        return parse(f"g (float[N,8] x) => (float[N,8] y) {{ a = RandomNormalLike(x) {body} }}", opset=opset)

    two_draws = model("b = RandomNormalLike(x) y = Sub(a, b)")
    assert compare(two_draws, model("b = RandomNormalLike(x) n = Neg(b) y = Add(a, n)"))[0] == 0
    assert compare(two_draws, model("y = Sub(a, a)"))[0] == 1
    assert compare(model("y = Abs(a)"), model("y = Identity(a)"))[0] == 1


def test_calibration_does_not_see_every_real_sample(optimize, tmp_path):
    for index in range(6):
        np.save(tmp_path / f"s{index}.npy", noise(2, 16, seed=index))
    model = parse("g (float[N,16] x) => (float[N,16] y) { y = MatMul(x, w) }", w=noise(16, 16))
    flags = ["--precision", "fp16", "--sample-inputs", *sorted(tmp_path.glob("s*.npy"))]
    assert "calibration" not in str(optimize(model, *flags).verdict["notes"])
    result = optimize(model, *flags, "--tolerance", "1e-6")
    assert "calibration saw 4 of the 6 samples" in result.verdict["notes"][-1]
    assert covered(result)["real_samples"] == 6


def test_a_large_model_runs_in_pieces(compare, tmp_path):
    side, layers = 4096, 5
    (tmp_path / "weights").write_bytes((noise(side, side) / 32).tobytes())

    def model(last):
        body = " ".join(f"p{i} = MatMul(t{i}, w{i}) t{i + 1} = Add(p{i}, t0)" for i in range(layers))
        made = parse(f"g (float[1,{side}] t0) => (float[1,{side}] y) {{ {body} [last] y = {last}(t{layers}) }}")
        for i in range(layers):
            weight = made.graph.initializer.add(name=f"w{i}", data_type=onnx.TensorProto.FLOAT, dims=[side, side])
            weight.data_location = onnx.TensorProto.EXTERNAL
            weight.external_data.add(key="location", value="weights")
        return made

    status, report = compare(model("Relu"), model("Abs"), "--sample-inputs", sample_file(tmp_path, noise(1, side)))
    assert (status, report["first_difference"]["node"]) == (1, "last")
    assert "it ran in pieces, to bound the memory" in report["verification"]["notes"]


def sample_file(folder, array):
    np.save(folder / "sample.npy", array)
    return folder / "sample.npy"
