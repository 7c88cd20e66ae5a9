from pathlib import Path

import numpy as np
import onnx
import pytest
from support.tool import noise, parse

PLAIN = "g (float[N,3] x) => (float[N,3] y) { t = Identity(x) y = Sin(t) }"
TWO_INPUTS = "g (float[N,3] x, int64[N] ids) => (float[N,3] y) { y = Gather(x, ids) }"
NEEDS_77 = (
    "g (float[N] x) => (float[7,11] y) <int64[2] s = {7, 11}> { n = NonZero(x) f = Cast<to = 1>(n) y = Reshape(f, s) }"
)


def verified(result):
    assert (result.status, result.verdict["status"]) == (0, "verified"), result.stderr
    return result.verdict


def test_distinct_symbols_get_distinct_sizes_in_two_sets(optimize):
    samples = verified(optimize("g (float[B,T] x) => (float[B,T] y) { y = Sin(x) }"))["samples"]
    assert samples[:2] == ["random draw 0, x=[2,7]", "random draw 1, x=[1,10]"]


def test_a_dim_name_that_is_a_sum_is_honoured(optimize):
    text = 'g (float[past] a, float[1] b, float["past + 1"] c) => (float[?] y) { t = Concat<axis = 0>(a, b) y = Mul(t, c) }'
    assert "a=[7], b=[1], c=[8]" in verified(optimize(text))["samples"][0]


def test_indices_stay_within_their_table(optimize):
    text = "g (int64[N,64] ids) => (float[N,64] y) <float[3] table = {1, 2, 3}> { y = Gather(table, ids) }"
    assert verified(optimize(text))["notes"] == []


def test_both_sides_of_a_bool_are_run(optimize):
    text = "g (float[2] x, bool c) => (float[2] y) { n = Neg(x) y = Where(c, x, n) }"
    assert [sample[-3:] for sample in verified(optimize(text))["samples"][:2]] == ["c=1", "c=0"]


def test_strings_sequences_and_maps_are_fed_and_compared(optimize):
    text = """g (string[2] s, seq(float[2]) q, float[1,2] p) => (string[2] t, seq(float[2]) r, seq(map(int64, float)) m) {
      t = Identity(s) r = Identity(q) m = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 5]>(p) }"""
    assert verified(optimize(parse(text, imports=', "ai.onnx.ml" : 1')))["max_error"] == 0


def test_nan_outputs_lead_to_another_range(optimize):
    text = "g (float[64] x) => (float[1] y) { l = Log(x) y = ReduceSum(l) }"
    assert "drawn from [0, 1)" in verified(optimize(text))["notes"][0]


def test_a_saturated_output_has_the_values_before_it_compared(optimize):
    text = "g (float[8] x) => (float[8] y) <float far = {1000}> { s = Sin(x) t = Sub(s, far) y = Sigmoid(t) }"
    assert "values before were compared" in verified(optimize(text))["notes"][0]


@pytest.mark.parametrize("draw", ["RandomNormalLike<scale = 2.0>(x)", "RandomUniform<shape = [8], low = -1.0>()"])
def test_what_follows_a_draw_is_compared_and_the_result_still_draws(draw, optimize):
    result = optimize(f"g (float[8] x) => (float[8] y) {{ r = {draw} i = Identity(r) y = Add(i, x) }}")
    assert "the same random numbers" in verified(result)["notes"][0]
    assert result.model.graph.node[0].attribute == onnx.load(result.source).graph.node[0].attribute


def test_other_random_outputs_are_compared_by_shape_which_alone_verifies_nothing(optimize):
    body = "{ p = Sigmoid(x) y = Bernoulli(p) }"
    assert "only type and shape" in verified(optimize(f"g (float[8] x) => (float[8] y, float[8] p) {body}"))["notes"][0]
    assert optimize(f"g (float[8] x) => (float[8] y) {body}").verdict["status"] == "unverified"


def test_an_input_that_the_runtime_refuses_is_compared_after_repair(optimize):
    text = "g (float[2] x) => (float[2] y) { [n] t = Sin(x) [n] y = Neg(t) }"
    assert "after repair alone" in verified(optimize(text))["notes"][0]


def test_a_model_that_amplifies_rounding_keeps_its_exact_rewrites_after_two_searches(optimize):
    result = optimize("""g (float[64] x, float[64] d) => (float[64] y) <float p = {0.3}, float q = {0.7}, float far = {1e6}> {
      a = Mul(x, p) b = Mul(a, q) c = Sin(b) r = Reciprocal(d) e = Mul(r, c) f = Sin(e) g = Mul(f, q) h = Mul(g, p)
      i = Identity(h) j = Sin(i) k = Mul(j, far) y = Sin(k) }""")
    assert result.verdict["status"] == "verified"
    assert len(result.report["withdrawn"]) == 2
    assert "amplify rounding" in result.report["warnings"][-1]
    assert "remove-identity" in result.changes


def test_the_default_tolerance_follows_the_types(optimize):
    assert verified(optimize(PLAIN))["tolerance"] == 1e-3
    assert verified(optimize(PLAIN.replace("float", "float16")))["tolerance"] == 1e-2
    assert verified(optimize(PLAIN, "--tolerance", "0"))["tolerance"] == 0


def test_without_a_valid_sample_the_result_is_unverified_until_one_is_given(optimize):
    result = optimize(NEEDS_77)
    assert (result.status, result.verdict["status"], "--sample-shape" in result.stderr) == (0, "unverified", True)
    strict = optimize(NEEDS_77, "--require-verified", output="strict.onnx")
    assert (strict.status, strict.output.exists()) == (1, False)
    verified(optimize(NEEDS_77, "--sample-shape", "x=77"))
    assert optimize(NEEDS_77, "--sample-shape", "x=77", "--sample-range", "x=0:0").verdict["status"] == "unverified"


def test_the_memory_budget_gives_unverified(optimize):
    text = "g (float[1] x) => (float y) <int64[2] s = {1000000, 1000000}> { e = Expand(x, s) t = Sin(e) y = ReduceMax<keepdims = 0>(t) }"
    assert "memory budget" in optimize(text).verdict["reason"]


@pytest.mark.parametrize("form", ["npz", "compressed", "positional", "npy", "folder", "parent folder"])
def test_sample_files(optimize, tmp_path, form):
    arrays = {"x": np.asfortranarray(noise(5, 3)).astype(">f8"), "ids": np.arange(5, dtype=np.int32)}
    paths = [tmp_path / "s.npz"]
    if form == "npy":
        paths = [tmp_path / f"{name}.npy" for name in reversed(arrays)]
        for path in paths:
            np.save(path, arrays[path.stem])
    elif "folder" in form:
        (folder := tmp_path / "test_data_set_0").mkdir()
        onnx.save_tensor(onnx.numpy_helper.from_array(noise(5, 3)), folder / "input_0.pb")
        onnx.save_tensor(onnx.numpy_helper.from_array(np.arange(5)), folder / "input_1.pb")
        paths = [folder if form == "folder" else tmp_path]
    elif form == "positional":
        np.savez(paths[0], *arrays.values())
    else:
        (np.savez if form == "npz" else np.savez_compressed)(paths[0], **arrays)
    result = optimize(TWO_INPUTS, *(f"--sample-inputs={path}" for path in paths))
    assert verified(result)["samples"] == ["given data, ids=[5], x=[5,3]"]


def test_a_truncated_sample_file_is_an_input_error(optimize, tmp_path):
    np.savez(tmp_path / "s.npz", x=noise(5, 3))
    (tmp_path / "s.npz").write_bytes((tmp_path / "s.npz").read_bytes()[:-30])
    result = optimize(PLAIN, "--sample-inputs", tmp_path / "s.npz")
    assert (result.status, "truncated" in result.stderr) == (3, True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--sample-shape", "xx=1,3"], 'nearest are "x"'),
        (["--sample-shape", "x=1,4"], "float[N,3]"),
        (["--sample-shape", "x"], "NAME=1,3,224,224"),
        (["--sample-range", "x=2:1"], "does not fit"),
        (["--tolerance=-1"], "at least 0"),
        (["--runtime-library", "/no/such.so"], "cannot load ONNX Runtime"),
        (["--require-verified", "--no-verify"], "contradicts"),
    ],
)
def test_wrong_flags_are_usage_errors(optimize, flags, cause):
    result = optimize(PLAIN, *flags)
    assert (result.status, result.output.exists()) == (2, False)
    assert cause in result.stderr


def test_another_runtime_library_can_stand_in(optimize):
    import onnxruntime

    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    assert verified(optimize(PLAIN, "--runtime-library", library))["runtime_version"] == onnxruntime.__version__
