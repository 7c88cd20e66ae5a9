import numpy as np
import pytest
from support.tool import noise, parse

FILL = "g (float[1] x) => (float[64,64] y) <int64[2] s = {64, 64}> { f = ConstantOfShape<value = float[1] {2}>(s) y = Mul(x, f) }"


def test_what_would_grow_the_file_stays_unless_the_limit_allows_it(optimize):
    assert optimize(FILL).assert_equal().ops == {"ConstantOfShape": 1, "Mul": 1}
    assert optimize(FILL, "--fold-limit", "16kB").assert_equal().ops == {"ConstantOfShape": 1, "Mul": 1}
    assert optimize(FILL, "--fold-limit", "16KiB").assert_equal().ops == {"Mul": 1}


def test_a_large_value_is_computed_on_the_way_to_a_small_one(optimize):
    text = "g (float[1] x) => (float[1,1] y) <int64[2] s = {64, 64}> { f = ConstantOfShape(s) c = Cos(f) t = ReduceSum(c) y = Mul(x, t) }"
    assert optimize(text).assert_equal().ops == {"Mul": 1}


def test_the_pieces_of_a_weight_are_weighed_together(optimize):
    text = """g (float[32,32] x) => (float[32,32] y{}) <int64[1] a = {{0}}, int64[1] b = {{32}}, int64[1] c = {{64}}> {{
      p = Slice(w, a, b) q = Slice(w, b, c) t = MatMul(x, p) y = MatMul(t, q) z = MatMul(w, x) }}"""
    assert optimize(parse(text.format(""), w=noise(64, 32))).assert_equal().ops == {"MatMul": 2}
    assert optimize(parse(text.format(", float[64,32] z"), w=noise(64, 32))).assert_equal().ops == {
        "Slice": 2,
        "MatMul": 3,
    }


def test_dequantization_is_folded_only_on_request(optimize):
    text = "g (float[2] x) => (float[2] y) <int8[2] q = {1, 2}, float s = {0.5}> { w = DequantizeLinear(q, s) y = Mul(x, w) }"
    assert "DequantizeLinear" in optimize(text).assert_equal().ops
    assert "DequantizeLinear" not in optimize(text, "--fold-limit", "1MB").assert_equal().ops


def test_one_node_that_cannot_run_does_not_hold_back_the_others(optimize):
    result = optimize(
        """g (float[2] x, bool c) => (float[2] y) <float[2] k = {1, 2}, int64[2] far = {7, 8}, bool no = {0}> {
      e = Exp(k) never = And(c, no)
      y = If(never) <then_branch = a () => (float[2] p) { bad = GatherElements(k, far) p = Add(x, bad) },
                     else_branch = b () => (float[2] q) { q = Mul(x, e) }> }""",
        "--disable",
        "inline-if",
    ).assert_equal()
    assert ("Exp" in result.ops, "GatherElements" in result.ops) == (False, True)


def test_without_a_runtime_only_what_needs_one_stays(optimize):
    text = "g (float[2] x) => (float[2] y) <float[2] k = {1, 2}> { s = Sqrt(k) a = Mul(x, s) e = Erf(k) y = Add(a, e) }"
    result = optimize(text, "--no-verify", "--runtime-library", "/no/such.so").assert_equal()
    assert (result.ops, "not folded" in result.stderr) == ({"Mul": 1, "Erf": 1, "Add": 1}, True)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8, np.int64])
def test_large_weights_are_moved_as_recipes(optimize, dtype):
    kind = {np.float32: "float", np.float16: "float16", np.uint8: "uint8", np.int64: "int64"}[dtype]
    text = f"""g () => ({kind}[?,?,?] y) <int64[1] back = {{-1}}, int64[1] far = {{-999}}, int64[1] step = {{-2}}> {{
      t = Transpose<perm = [2, 0, 1]>(w) s = Slice(t, back, far, back, step) y = Concat<axis = 1>(s, v) }}"""
    weight = (noise(130, 90, 300) * 100 + 100).astype(dtype)
    result = optimize(
        parse(text, w=weight, v=np.ones((300, 3, 45), dtype)), "--no-verify", "--runtime-library", "/no/such.so"
    )
    assert result.assert_equal(draws=1).ops == {}


@pytest.mark.parametrize("flags", [[], ["--precision", "fp16"]])
def test_a_node_without_its_first_output_is_folded(optimize, flags):
    text = 'g (float[1,1,2] x) => (float[1,1,2] y) { "", h = RNN <hidden_size = 2> (s, w, r) y = Mul(x, h) }'
    model = parse(text, s=noise(3, 1, 2), w=noise(1, 2, 2, seed=1), r=noise(1, 2, 2, seed=2))
    assert "RNN" not in optimize(model, *flags).assert_equal(tolerance=0.01).ops


@pytest.mark.parametrize("indices", [[[1], [-1]], [[0, -2], [3, 1]], [[[2, 1, 0]], [[-4, 0, 1]]]])
def test_tile_and_scatter_are_folded_without_a_runtime(optimize, indices):
    indices = np.array(indices)
    updates = noise(*indices.shape[:-1], *(4, 3, 2)[indices.shape[-1] :], seed=1)
    text = "g (float[1] x) => (float[4,3,2] y) { t = Tile(w, n) s = ScatterND(t, i, u) y = Mul(x, s) }"
    model = parse(text, w=noise(2, 1, 2), n=np.array([2, 3, 1]), i=indices, u=updates)
    result = optimize(model, "--no-verify", "--fold-limit", "1kB", "--runtime-library", __file__)
    assert result.assert_equal().ops == {"Mul": 1}
