import pytest
from support import oracle
from support.tool import noise, parse

FUNCTION = '<domain: "local", opset_import: ["" : 17]>'


def test_a_matrix_product_shows_that_two_dims_are_equal(optimize):
    text = "g (float[2,K] a, float[L,3] b) => (float[2,3] y, int64[1] d) { y = MatMul(a, b) k = Shape<start = 1>(a) l = Shape<end = 1>(b) d = Sub(k, l) }"
    assert optimize(text).assert_equal().ops == {"MatMul": 1}


def test_nothing_is_learned_from_a_branch_or_a_dead_node(optimize):
    text = """g (float[N] x, bool c) => (float[?] y, int64[1] n) <float[3,3] w = {1, 2, 3, 4, 5, 6, 7, 8, 9}> {
      dead = MatMul(x, w) n = Shape(x)
      y = If(c) <then_branch = a () => (float[3] p) { p = MatMul(x, w) }, else_branch = b () => (float[N] q) { q = Neg(x) }> }"""
    assert "Shape" in optimize(text).assert_valid().ops


def test_a_broadcast_does_not_make_two_dims_equal(optimize):
    text = "g (float[N] a, float[M] b) => (int64[1] y) { t = Add(a, b) s = Shape(t) n = Shape(a) y = Sub(s, n) }"
    optimize(text).assert_equal(shapes=[{"a": [1], "b": [4]}, {"a": [4], "b": [1]}])


def test_a_value_that_grows_in_a_loop_keeps_its_dynamic_size(optimize):
    text = """g (float[2,3] x) => (int64[3,2] sizes) <int64 n = {3}> {
      last, sizes = Loop(n, "", x) <body = b (int64 i, bool c, float[?,?] s) => (bool d, float[?,?] t, int64[2] size) {
        d = Identity(c) t = Concat<axis = 0>(s, x) size = Shape(s) }> }"""
    assert "Shape" in optimize(text).assert_equal().ops


def test_shapes_reach_into_loop_and_scan_bodies(optimize):
    text = """g (float[N,3] x, float[3] h) => (float[3] y, float[3] z) <int64 n = {2}> {
      y = Loop(n, "", h) <body = b (int64 i, bool c, float[?] s) => (bool d, float[?] t) { d = Identity(c) k = Size(s) f = Cast<to = 1>(k) t = Mul(s, f) }>
      z = Scan(h, x) <num_scan_inputs = 1, body = b (float[?] s, float[?] row) => (float[?] t) { k = Shape(row) r = Reshape(s, k) t = Add(r, row) }> }"""
    assert not {"Size", "Shape", "Reshape"} & set(optimize(text).assert_equal().ops)


def test_an_empty_batch_still_runs(optimize):
    text = "g (float[B,T,6] x) => (float[B,?] y) { b = Shape<end = 1>(x) r = Shape<start = 1>(x) p = ReduceProd(r) s = Concat<axis = 0>(b, p) y = Reshape(x, s) }"
    optimize(text).assert_equal(shapes=[{"x": [0, 3, 6]}])


@pytest.mark.parametrize("size", [5, 6, 7])
@pytest.mark.parametrize(
    "op",
    [
        "MaxPool<kernel_shape = [2], strides = [3], ceil_mode = 1>",
        "AveragePool<kernel_shape = [3], strides = [2], pads = [1, 1], ceil_mode = 1>",
        'MaxPool<kernel_shape = [3], strides = [2], auto_pad = "SAME_LOWER">',
    ],
)
def test_pool_sizes_agree_with_the_runtime(optimize, op, size):
    optimize(f"g (float[1,1,{size}] x) => (int64[3] y) {{ t = {op}(x) y = Shape(t) }}", "--no-verify").assert_equal()


def test_a_branch_that_a_later_node_could_not_run_on_is_ruled_out(optimize):
    text = """g (float[2,3,T] x, float[1,3] w) => (float[?,3] y) <int64[1] one = {1}, int64[1] last = {-1}> {
      n = Shape<start = -1>(x) c = Equal(n, one)
      t = If(c) <then_branch = a () => (p) { p = Squeeze(x, last) }, else_branch = b () => (q) { q = Identity(x) }> y = %s }"""
    assert optimize(text % "Concat<axis = 0>(t, w)", "--no-verify").ops == {"Squeeze": 1, "Concat": 1}
    assert "If" in optimize(text % "Neg(t)", "--no-verify").ops


def test_a_function_is_inlined_only_where_that_helps(optimize):
    def model(calls):
        body = " ".join(f"v{i + 1} = local.F(v{i})" for i in range(calls))
        function = f"{FUNCTION} F <slope: float = 0.3> (v) => (r) {{ a = LeakyRelu<alpha: float = @slope>(v) b = Sin(a) r = Tanh(b) }}"
        return parse(f"g (float[N] v0) => (float[N] v{calls}) {{ {body} }} {function}", imports=', "local" : 1')

    assert optimize(model(1)).assert_equal().ops == {"LeakyRelu": 1, "Sin": 1, "Tanh": 1}
    assert optimize(model(4)).assert_equal().ops["F"] == 4


def test_a_function_body_keeps_the_shapes_that_its_calls_differ_in(optimize):
    function = f"{FUNCTION} F (v) => (r) {{ n = Size(v) f = Cast<to = 1>(n) a = Div(v, f) b = Sin(a) c = Cos(b) r = ReduceSum<keepdims = 0>(c) }}"
    text = f"g (float[2] a, float[3] b, float[4] c) => (float y) {{ p = local.F(a) q = local.F(b) r = local.F(c) y = Sum(p, q, r) }} {function}"
    assert optimize(parse(text, imports=', "local" : 1')).assert_equal().ops["F"] == 3


def test_a_cache_decoder_gets_a_mask_of_the_right_length(optimize):
    text = """g (float[B,T,4] x, float[B,P,4] past, float[B,1,total] mask) => (float[B,T,?] y) {
      keys = Concat<axis = 1>(past, x) turned = Transpose<perm = [0, 2, 1]>(keys) scores = MatMul(x, turned) y = Add(scores, mask) }"""
    result = optimize(text)
    assert result.verdict["samples"][0].endswith("x=[2,7,4], past=[2,9,4], mask=[2,1,16]")
    assert oracle.run(result.output, [{"x": noise(1, 2, 4), "past": noise(1, 0, 4), "mask": noise(1, 1, 1)}])[0][
        0
    ].shape == (1, 2, 2)
