"""The Resize rules against ONNX Runtime. Each model holds one Resize for every length and scale of the sweep."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import oracle, tool

ROUNDINGS = ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
COORDINATES = [
    "half_pixel",
    "pytorch_half_pixel",
    "half_pixel_symmetric",
    "asymmetric",
    "align_corners",
    "tf_half_pixel_for_nn",
]
LENGTHS = [1, 2, 3, 4, 5, 7, 8, 14, 33, 100]
SCALES = [0.25, 0.5, 0.75, 1.25, 1.5, 2, 2.5, 3, 4, 5, 7, 16]


def sweep(by_sizes, **attributes):
    opset = 11 if attributes.get("coordinate_transformation_mode") == "tf_half_pixel_for_nn" else 19
    nodes, constants = [], [numpy_helper.from_array(np.zeros(0, np.float32), "none")]
    for length, scale in itertools.product(LENGTHS, SCALES):
        name = f"{length}x{scale}"
        if length * scale < 1:
            continue
        operand = np.array([1, 2, 2, int(length * scale)]) if by_sizes else np.float32([1, 1, 1, scale])
        constants.append(numpy_helper.from_array(operand, f"by {name}"))
        none = "none" if opset == 11 else ""
        nodes.append(
            helper.make_node("Resize", [f"x{length}", none, *[none] * by_sizes, f"by {name}"], [name], **attributes)
        )
    inputs = [helper.make_tensor_value_info(f"x{length}", TensorProto.FLOAT, [1, 2, 2, length]) for length in LENGTHS]
    outputs = [helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, [None] * 4) for node in nodes]
    graph = helper.make_graph(nodes, "sweep", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def both_sides(result):
    """The input and the two results, by the name of the output."""
    feeds = {f"x{length}": tool.noise(1, 2, 2, length, seed=length) for length in LENGTHS}
    names = [value.name for value in result.model.graph.output]
    runs = [oracle.run(path, [feeds])[0] for path in (result.source, result.output)]
    return {name: (feeds["x" + name.split("x")[0]], before, after) for name, before, after in zip(names, *runs)}


@pytest.mark.parametrize("by_sizes", [False, True])
@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("coordinates", COORDINATES)
class TestNearest:
    def test_tensorrt_gets_the_same_pixels(self, coordinates, rounding, by_sizes, optimize):
        model = sweep(by_sizes, coordinate_transformation_mode=coordinates, nearest_mode=rounding)
        result = optimize(model, "--target", "tensorrt", "--no-verify").assert_valid()
        for name, (_, before, after) in both_sides(result).items():
            np.testing.assert_array_equal(after, before, err_msg=name)
        has_no_equal = coordinates == "tf_half_pixel_for_nn" and rounding.endswith("ceil")
        if coordinates != "half_pixel_symmetric":
            assert any(finding["severity"] == "error" for finding in result.report["findings"]) == has_no_equal

    def test_conv_transpose_replaces_replication_and_nothing_else(self, coordinates, rounding, by_sizes, optimize):
        model = sweep(by_sizes, coordinate_transformation_mode=coordinates, nearest_mode=rounding)
        result = optimize(model, "--enable", "resize-to-convtranspose", "--no-verify").assert_valid()
        replaced = {node.output[0] for node in result.model.graph.node if node.op_type == "ConvTranspose"}
        for name, (x, before, after) in both_sides(result).items():
            np.testing.assert_array_equal(after, before, err_msg=name)
            factor = before.shape[-1] // x.shape[-1]
            # A few pixels can come out alike by coincidence.
            if x.shape[-1] > 3 and factor > 1 and float(name.split("x")[1]) == factor:
                assert (name in replaced) == np.array_equal(before, x.repeat(factor, -1)), name


@pytest.mark.parametrize("by_sizes", [False, True])
@pytest.mark.parametrize("antialias", [0, 1])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("coordinates", COORDINATES[:5])
def test_interpolation_stays_the_same(coordinates, mode, antialias, by_sizes, optimize):
    model = sweep(by_sizes, coordinate_transformation_mode=coordinates, mode=mode, antialias=antialias)
    result = optimize(model, "--target", "tensorrt", "--no-verify").assert_valid()
    for name, (_, before, after) in both_sides(result).items():
        np.testing.assert_allclose(after, before, atol=2e-5, err_msg=name)


def test_a_resize_that_stays_is_explained(optimize):
    result = optimize(sweep(False, mode="linear"), "--enable", "resize-to-convtranspose", "--no-verify")
    assert [warning.split(": ")[-1] for warning in result.report["warnings"]] == ["it interpolates"]
    assert "ConvTranspose" not in oracle.op_counts(onnx.load(result.output))
