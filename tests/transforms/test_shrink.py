import numpy as np
import onnx
import pytest
from support import tool
from support.tool import noise, parse

from bench.models import large

PAIR = "g (float[N,{0}] x) => (float[N,{0}] y) {{ t = MatMul(x, a) y = MatMul(t, b) }}"


def weights(result):
    return [tensor.name for tensor in result.model.graph.initializer]


def test_every_form_of_constant_becomes_an_initializer(optimize):
    result = optimize("""g (float[2] x) => (float[2] a, float[2] b, int64 c, int64[2] d, string e, string[2] f) {
      p = Constant<value_float = 1.5>() q = Constant<value_floats = [1.0, 2.0]>() a = Mul(x, p) b = Mul(x, q)
      c = Constant<value_int = 3>() d = Constant<value_ints = [4, 5]>()
      e = Constant<value_string = "s">() f = Constant<value_strings = ["t", "u"]>() }""").assert_equal()
    assert result.ops == {"Mul": 2}


def test_equal_weights_merge_whichever_field_holds_them(optimize):
    model = parse(PAIR.format(64), a=noise(64, 64))
    model.graph.initializer.append(onnx.helper.make_tensor("b", 1, [64, 64], noise(64, 64).ravel()))
    result = optimize(model).assert_equal()
    assert weights(result) == ["a"]
    (merge,) = (change for change in result.report["changes"] if change["rule"] == "merge-weights")
    assert merge["bytes_saved"] == pytest.approx(64 * 64 * 4, abs=32)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("position", [(0, 9), (300, 257), (699, 699)])
def test_weights_that_differ_in_one_bit_stay_apart(optimize, turned, position):
    other = noise(700, 700).T.copy() if turned else noise(700, 700)
    other.view(np.uint32)[position] ^= 1
    assert weights(optimize(parse(PAIR.format(700), a=noise(700, 700), b=other), "--no-verify")) == ["a", "b"]


def test_many_sparse_matrices_with_one_sample_are_told_apart(optimize):
    arrays = {f"w{i}": np.zeros((64, 64), np.float32) for i in range(24)}
    for i, array in enumerate(arrays.values()):
        array[(40, 50 + i % 8) if i < 16 else (50 + i % 8, 40)] = 1
    body = (
        " ".join(f"t{i} = Add(x, w{i})" for i in range(24))
        + f" y = Concat<axis = 0>({', '.join(f't{i}' for i in range(24))})"
    )
    result = optimize(parse(f"g (float[64,64] x) => (float[?,64] y) {{ {body} }}", **arrays)).assert_equal()
    assert len(weights(result)) == 8


def test_a_weight_of_two_sibling_branches_moves_out(optimize):
    branch = "() => (float[2] r) <float[2] w = {{1, 2}}> {{ r = {}(x, w) }}"
    text = f"g (float[2] x, bool c) => (float[2] y) {{ y = If(c) <then_branch = a {branch.format('Add')}, else_branch = b {branch.format('Mul')}> }}"
    assert weights(optimize(text).assert_equal(draws=6)) == ["w"]


@pytest.mark.parametrize(("rows", "shared"), [(63, False), (64, True), (301, True)])
def test_a_transposed_weight_is_shared_from_4096_elements(optimize, rows, shared):
    result = optimize(parse(PAIR.format(rows), a=noise(rows, 64), b=noise(rows, 64).T)).assert_equal()
    assert weights(result) == (["a"] if shared else ["a", "b"])


def test_of_tied_embeddings_the_table_stays(optimize):
    text = "g (int64[N] ids) => (float[N,100] y) { t = Gather(table, ids) y = MatMul(t, head) }"
    assert weights(optimize(parse(text, head=noise(100, 64).T, table=noise(100, 64))).assert_equal()) == ["table"]


def test_an_overridable_initializer_stays_until_it_is_frozen(optimize):
    inputs = "".join(f", float[2] w{i}" for i in range(6))
    text = f"g (float[2] x{inputs}) => (float[2] y) {{ y = Sum(x, w0, w1, w2, w3, w4) }}"
    model = parse(text, **{f"w{i}": noise(2) for i in range(6)})
    kept = optimize(model).assert_equal(values={"w1": [7, 8]})
    assert len(weights(kept)) == 6
    assert "--freeze-initializers" in kept.report["suggestions"][0]
    frozen = optimize(model, "--freeze-initializers").assert_equal()
    assert (weights(frozen), len(frozen.model.graph.input)) == (["w0"], 1)


def test_dead_nodes_weights_and_functions_go(optimize):
    header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
    text = f"""g (float[2] x) => (float[2] y) <float unused = {{1}}> {{ y = Tanh(x) dead = local.F(x) deader = Neg(dead) }}
      {header} F (v) => (r) {{ r = local.G(v) }} {header} G (v) => (r) {{ r = Abs(v) }}"""
    result = optimize(parse(text, imports=', "local" : 1')).assert_equal()
    assert (result.ops, weights(result), len(result.model.functions)) == ({"Tanh": 1}, [], 0)


def test_equal_nodes_merge_into_subgraphs_but_not_between_siblings(optimize):
    branch = "() => (float[2] r) {{ s = Sin(x) t = Add(v, x) r = {}(s, t) }}"
    result = optimize(f"""g (float[2] x, float[2] v, bool c) => (float[2] y, float[2] z) {{ z = Add(x, v)
      y = If(c) <then_branch = a {branch.format("Sub")}, else_branch = b {branch.format("Mul")}> }}""").assert_equal(
        draws=6
    )
    assert (result.ops["Add"], result.ops["Sin"]) == (1, 2)


def test_values_that_annotations_name_survive(optimize):
    model = parse("g (float[2] x) => (float[2] y) <float scale = {2}> { t = Tanh(x) u = Identity(t) y = Neg(u) }")
    model.graph.quantization_annotation.add(tensor_name="u").quant_parameter_tensor_names.add(
        key="SCALE_TENSOR", value="scale"
    )
    graph = optimize(model).assert_equal().model.graph
    assert graph.quantization_annotation == model.graph.quantization_annotation
    assert ([node.output[0] for node in graph.node], graph.initializer[0].name) == (["u", "y"], "scale")


def test_weights_that_training_updates_are_not_merged(optimize):
    model = parse(PAIR.format(4), a=noise(4, 4), b=noise(4, 4))
    model.training_info.add().update_binding.add(key="b", value="new_b")
    result = optimize(model, "--no-verify")
    assert (weights(result), result.model.training_info) == (["a", "b"], model.training_info)


def test_generated_weights_come_out_at_63_percent_and_the_same_every_time(tmp_path):
    large.write_weights(20, tmp_path / "in.onnx", external=False)
    first, second = (tool.optimize_file(tmp_path / "in.onnx", tmp_path / name) for name in ("a.onnx", "b.onnx"))
    assert first.assert_equal().report["after"]["bytes"] / first.report["before"]["bytes"] == pytest.approx(
        0.63, abs=0.01
    )
    assert first.output.read_bytes() == second.output.read_bytes()
    again = tool.optimize_file(first.output, tmp_path / "c.onnx")
    assert (again.changes, again.output.read_bytes()) == ({}, first.output.read_bytes())


def test_a_long_chain_needs_no_deep_recursion(tmp_path):
    large.write(tmp_path / "in.onnx", large.chain_graph(100_000)[::-1])
    result = tool.optimize_file(tmp_path / "in.onnx", tmp_path / "out.onnx", "--no-verify")
    assert result.report["after"]["nodes"] == 100_000


def test_a_branch_keeps_its_own_quantization_scale(optimize):
    text = """g (float[2,32] x, bool c) => (float[2,32] y) <float outer = {0.25}> { p = Mul(x, outer) y = If(c) <
      then_branch = a () => (float[2,32] t) <float scale = {0.25}> { d = DequantizeLinear(w, scale) t = MatMul(p, d) },
      else_branch = b () => (float[2,32] e) { e = Neg(p) }> }"""
    model = tool.parse(text)
    weight = onnx.numpy_helper.from_array((tool.noise(32, 32) * 9).astype(np.int8), "w")
    model.graph.node[1].attribute[0].g.initializer.append(weight)
    assert optimize(model).assert_valid().verdict["status"] == "verified"


@pytest.mark.parametrize(("flags", "hints"), [("", False), ("--precision fp16", True)])
def test_the_cost_of_shared_fp16_weights_is_named(optimize, flags, hints):
    text = "g (float[N,768] x) => (float[N,768] y) { s = MatMul(x, a) t = Tanh(s) y = MatMul(t, b) }"
    weight = noise(768, 768) / 32
    result = optimize(parse(text, a=weight, b=weight), *flags.split())
    assert any("--disable merge-weights" in hint for hint in result.report["suggestions"]) == hints


@pytest.mark.parametrize(
    ("flags", "shares"), [("", False), ("--minimize size", True), ("--enable share-transposed-weights", True)]
)
def test_a_small_saving_is_not_worth_a_transpose(optimize, flags, shares):
    text = "g (float[N,64] x) => (float[N,2048] y) { s = MatMul(x, a) t = MatMul(s, b) y = MatMul(t, c) }"
    model = parse(text, a=noise(64, 64), b=noise(64, 64).T, c=noise(64, 2048))
    result = optimize(model, *flags.split()).assert_equal()
    assert ("share-transposed-weights" in result.changes) == shares
    assert any("--disable share-transposed-weights" in hint for hint in result.report["suggestions"]) == shares
