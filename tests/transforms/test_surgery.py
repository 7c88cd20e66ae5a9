import numpy as np
import onnx
import pytest
from support import oracle, tool

NET = 'g (float[N,4] x, float[N,4] z) => (float[N,4] y) { [mix] "/a,b:0" = MatMul(x, w) t = Tanh("/a,b:0") u = Exp(t) y = Add(u, z) }'
MODEL = tool.parse(NET, w=tool.noise(4, 4))


def ports(result):
    return [[value.name for value in side] for side in (result.model.graph.input, result.model.graph.output)]


def verified(result):
    assert result.status == 0, result.stderr
    assert (result.verdict["status"], result.report["withdrawn"]) == ("verified", [])
    onnx.checker.check_model(result.output, full_check=True)
    return result


def test_two_halves_compose_to_the_whole(optimize):
    head = verified(optimize(MODEL, "--outputs", "/a,b:0", "--drop-unused-inputs", output="head.onnx"))
    tail = verified(optimize(MODEL, "--inputs", "/a,b:0,z", output="tail.onnx"))
    assert (ports(head), ports(tail)) == ([["x"], ["/a,b:0"]], [["/a,b:0", "z"], ["y"]])
    assert tail.model.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "N"
    x, z = tool.noise(3, 4), tool.noise(3, 4, seed=1)
    [[between]] = oracle.run(head.output, [{"x": x}])
    np.testing.assert_array_equal(
        oracle.run(tail.output, [{"/a,b:0": between, "z": z}]), oracle.run(head.source, [{"x": x, "z": z}])
    )


def test_an_input_that_is_still_needed_stays(optimize):
    result = verified(optimize(MODEL, "--inputs", "t", "--add-output", "u", "--precision", "fp16"))
    assert ports(result) == [["t", "z"], ["y", "u"]] and '"z"' in result.report["warnings"][0]


def test_what_the_removed_part_demanded_of_a_dim_is_forgotten(optimize):
    text = "g (float[N,4] x) => (float[8] y) <int64[1] s = {8}> { n = Shape(x) f = Cast<to = 1>(n) m = MatMul(k, x) y = Reshape(m, s) }"
    result = verified(optimize(tool.parse(text, k=tool.noise(2, 3)), "--outputs", "f"))
    assert oracle.run(result.output, [{"x": tool.noise(7, 4)}])[0][0].tolist() == [7, 4]


def test_a_cut_needs_the_rank(optimize):
    text = "g (float[1,4] x, int64[K] s) => (float[1,4] y) %s { a = Reshape(x, s) y = Add(a, x) }"
    assert "rank" in optimize(text % "", "--outputs", "a").stderr
    onnx.checker.check_model(optimize(text % "<float[?,?] a>", "--outputs", "a", "--no-verify").output)


def test_the_batch_of_a_resize_with_axes_is_freed(optimize):
    text = "g (float[1,1,2,2] x) => (float[1,1,2,4] y) <int64[2] s = {4, 1}> { y = Resize<axes = [3, 0]>(x, , , s) }"
    verified(optimize(tool.parse(text, 18), "--dynamic-batch"))


def test_cutting_off_an_unknown_operator_can_be_verified(optimize):
    verified(
        optimize(
            tool.parse("g (float[3] x) => (float[3] y) { t = Tanh(x) y = acme.Decode(t) }", imports=', "acme" : 1'),
            "--outputs",
            "t",
        )
    )


@pytest.mark.parametrize("more", [[], ["--minimize", "size"]])
def test_names_can_be_swapped_and_taken_from_inner_values(more, optimize):
    result = verified(optimize(MODEL, "--rename", "x=z,z=x", "--rename", "y=t", "--rename", "/a,b:0=a", *more))
    assert ports(result) == [["z", "x"], ["t"]] and result.model.graph.node[0].output == ["a"]


def test_metadata_is_set_and_replaced(optimize):
    model = tool.parse(NET, w=tool.noise(4, 4))
    onnx.helper.set_model_props(model, {"kept": "1", "labels": "old"})
    result = verified(optimize(model, "--set-metadata", "labels=a=b,c", "--set-metadata", "empty="))
    assert {entry.key: entry.value for entry in result.model.metadata_props} == {
        "kept": "1",
        "labels": "a=b,c",
        "empty": "",
    }


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--outputs", "t,/a,b:1"], "nearest"),
        (["--outputs", "mix"], 'Its result is "/a,b:0"'),
        (["--inputs", "y"], "both an input and an output"),
        (["--inputs", "u", "--outputs", "t"], "no output depends"),
        (["--rename", "xx=a"], 'nearest are "x"'),
        (["--rename", "x=z"], "two values"),
        (["--rename", "x="], "no new name"),
        (["--rename", "x=a", "--rename", "x=b"], "twice"),
        (["--dynamic-batch=?"], "cannot be called"),
    ],
)
def test_wrong_names_are_usage_errors(flags, words, optimize):
    result = optimize(MODEL, *flags)
    assert result.status == 2 and words in result.stderr


BAKED = {
    "a Reshape": "(float[B,2,3] x) => (float[B,6] y) <int64[2] s = {B, 6}> { y = Reshape(x, s) }",
    "a Reshape that has a -1": "(float[B,2,3] x) => (float[B,3,2] y) <int64[3] s = {B, -1, 2}> { y = Reshape(x, s) }",
    "a Resize": "(float[B,1,2,2] x) => (float[B,1,4,4] y) <int64[4] s = {B, 1, 4, 4}> { y = Resize(x, , , s) }",
    "a constant cast like the data": "(float[B,3] x) => (float[B,3] y) <double k = {2}> { c = CastLike(k, x) d, unused = Dropout(x) y = Mul(d, c) }",
    "an Einsum": '(float[B,2,3] x) => (float[B,2,2] y) { y = Einsum<equation = "...ik,...jk->...ij">(x, x) }',
    "an Expand": "(float[B,1] x) => (float[B,3] y) <int64[2] s = {B, 3}> { y = Expand(x, s) }",
    "a class token": "(float[B,2,3] x) => (float[B,3,3] y) <float[1,1,3] c = {1, 2, 3}, int64[3] s = {B, 1, 3}> { t = Expand(c, s) y = Concat<axis = 1>(t, x) }",
    "heads, with the sequence first": """(float[B,5,6] x) => (float[B,2,5,3] y) <int64[2] rows = {-1, 6}, int64[3] back = {5, B, 6}, int64[3] heads = {5, -1, 3}, int64[4] apart = {B, 2, 5, 3}> {
        t = Transpose<perm = [1, 0, 2]>(x) f = Reshape(t, rows) e = Softmax(f) b = Reshape(e, back) h = Reshape(b, heads) p = Transpose<perm = [1, 0, 2]>(h) y = Reshape(p, apart) }""",
    "a recurrent state": """(float[B,4,1] x) => (float[1,B,1] y) <float[1,1,1] w = {0.5}, int64[3] s = {1, B, 1}> {
        t = Transpose<perm = [1, 0, 2]>(x) h = ConstantOfShape<value = float[1] {0.3}>(s) a, y = RNN<hidden_size = 1>(t, w, w, , , h) }""",
}


@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize("text", BAKED.values(), ids=BAKED)
def test_a_freed_batch_gives_each_sample_what_it_got_alone(text, size, optimize):
    result = verified(optimize("g " + text.replace("B", str(size)), "--dynamic-batch=n"))
    sides = [
        [dim.dim_param or dim.dim_value for dim in side[0].type.tensor_type.shape.dim]
        for side in (result.model.graph.input, result.model.graph.output)
    ]
    batch = tool.noise(3 * size, *sides[0][1:])
    alone = [outputs[0] for outputs in oracle.run(result.source, [{"x": part} for part in np.split(batch, 3)])]
    np.testing.assert_allclose(
        oracle.run(result.output, [{"x": batch}])[0][0], np.concatenate(alone, sides[1].index("n")), rtol=1e-5
    )
    assert oracle.run(result.output, [{"x": batch[:1]}])[0][0].shape[sides[1].index("n")] == 1


def test_a_batch_that_was_only_declared_dynamic_is_freed(optimize):
    result = verified(
        optimize("g (float[N,2,3] x) => (float[N,6] y) <int64[2] s = {1, 6}> { y = Reshape(x, s) }", "--dynamic-batch")
    )
    assert oracle.run(result.output, [{"x": tool.noise(5, 2, 3)}])[0][0].shape == (5, 6)


@pytest.mark.parametrize(
    "body",
    [
        "[culprit] m = ReduceMean<axes = [0]>(x) y = Sub(x, m)",
        "[culprit] y = Softmax<axis = 0>(x)",
        "t = Transpose(x) [culprit] y = MatMul(x, t)",
        "[culprit] y = Concat<axis = 0>(x, x)",
        "[culprit] y = Squeeze(x)",
        "[culprit] y = Slice(x, zero, one, zero)",
        "[culprit] y = Add(x, rows)",
        "m = ReduceMax<axes = [1], keepdims = 0>(x) [culprit] y = Sub(x, m)",
        "m = ReduceMax<axes = [1], keepdims = 0>(x) [culprit] y = Gemm<transB = 1>(x, rows, m)",
        '[culprit] y = Einsum<equation = "ai,ai->ai">(x, rows)',
        "n = Size(x) f = Cast<to = 1>(n) [culprit] y = Div(x, f)",
    ],
)
def test_a_node_that_mixes_samples_is_named_even_without_verification(body, optimize):
    model = tool.parse(
        f"g (float[1,3] x) => (float[] y) <int64[1] zero = {{0}}, int64[1] one = {{1}}> {{ {body} }}",
        rows=tool.noise(2, 3),
    )
    result = optimize(model, "--dynamic-batch", "--no-verify")
    assert result.status == 2 and '"culprit"' in result.stderr and not result.output.exists()
