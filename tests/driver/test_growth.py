"""Models that are wide or deep in one respect. bench/nodes.py times such models."""

import onnx
from onnx import helper, numpy_helper
from support import tool


def model_of(nodes, inputs, outputs, **weights):
    def ports(names):
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in names.items()]

    stored = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "g", ports(inputs), ports(outputs), stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def test_a_long_chain_of_scales_leaves_short_names(optimize):
    count, shape = 3000, [1, 4, 2, 2]
    nodes = [helper.make_node("Conv", ["x", "w"], ["v0"])]
    nodes += [helper.make_node("Mul", [f"v{i}", f"s{i}"], [f"v{i + 1}"]) for i in range(count)]
    scales = {f"s{i}": 1 + tool.noise(4, 1, 1, seed=i) / 1000 for i in range(count)}
    model = model_of(nodes, {"x": shape}, {f"v{count}": shape}, w=tool.noise(4, 4, 1, 1), **scales)
    result = optimize(model, "--no-verify").assert_equal()
    assert (result.ops, result.output.stat().st_size < 400) == ({"Conv": 1}, True)


def test_constants_are_folded_across_batches(optimize):
    count = 1200
    nodes = [helper.make_node("Sin", [f"c{i}"], [f"c{i + 1}"]) for i in range(count)]
    nodes.append(helper.make_node("Add", ["x", f"c{count}"], ["y"]))
    result = optimize(model_of(nodes, {"x": [4]}, {"y": [4]}, c0=tool.noise(4)), "--no-verify").assert_equal()
    assert result.ops == {"Add": 1}


def test_a_wide_split_of_a_constant_is_folded(optimize):
    count = 1100
    nodes = [helper.make_node("Split", ["w"], [f"s{i}" for i in range(count)])]
    nodes.append(helper.make_node("Concat", ["x", *(f"s{i}" for i in reversed(range(count)))], ["y"], axis=0))
    result = optimize(model_of(nodes, {"x": [1]}, {"y": [count + 1]}, w=tool.noise(count)), "--no-verify")
    assert result.assert_equal().ops == {"Concat": 1}
