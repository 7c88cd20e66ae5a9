"""Corners of onnx.proto that other readers rely on."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import tool
from support.tool import noise, parse

MODELS = Path(__file__).parent / "models"


@pytest.mark.parametrize("flags", [[], ["--minimize", "size"], ["--rename", "w=weight"]])
def test_a_sharding_specification_follows_its_operand(flags, tmp_path):
    result = tool.optimize_file(MODELS / "sharding-spec.onnx", tmp_path / "out.onnx", *flags).assert_valid()
    node = next(node for node in result.model.graph.node if node.device_configurations)
    assert [spec.tensor_name for spec in node.device_configurations[0].sharding_spec] == [node.input[1], node.input[0]]


def test_the_default_attribute_of_a_function_stays_in_the_model(tmp_path):
    result = tool.optimize_file(MODELS / "external-function-default.onnx", tmp_path / "out.onnx", "--external-data")
    assert numpy_helper.to_array(result.model.functions[0].attribute_proto[0].t).shape == (2048,)


def test_six_bit_floats_are_packed_from_a_list(optimize):
    model = parse("g (float[5] x) => (float[5] y, float[5] f) { f = Cast<to = 1>(w) y = Add(x, f) }", opset=28, ir=14)
    weight = onnx.TensorProto(name="w", dims=[5], data_type=onnx.TensorProto.FLOAT6E2M3, int32_data=[1, 63, 8, 33, 20])
    model.graph.initializer.append(weight)
    result = optimize(model, "--no-verify", "--disable", "fold-constants").assert_valid()
    assert numpy_helper.to_array(result.model.graph.initializer[0]).tolist() == numpy_helper.to_array(weight).tolist()


TENSORS = [noise(2), noise(2, seed=1), noise(2, seed=2)]
JOINED = "y = ConcatFromSequence<axis = 0>(s)"


@pytest.mark.parametrize(
    ("kind", "body", "sample"),
    [
        ("seq(float[2]) s", JOINED, numpy_helper.from_list(TENSORS, "s")),
        ("optional(float[2]) o", "y = OptionalGetElement(o)", numpy_helper.from_optional(TENSORS[0], "o")),
        ("optional(seq(float[2])) o", "s = OptionalGetElement(o) " + JOINED, numpy_helper.from_optional(TENSORS, "o")),
    ],
    ids=["sequence", "optional", "optional sequence"],
)
def test_sequences_and_optionals_are_inputs_like_any_other(kind, body, sample, optimize, check, tmp_path):
    text = f"g ({kind}) => (float[n] y) {{ {body} }}"
    assert check(text)["codes"] == []
    assert optimize(text).verdict["status"] == "verified"
    (tmp_path / "input_0.pb").write_bytes(sample.SerializeToString())
    verdict = optimize(text, "--sample-inputs", tmp_path / "input_0.pb").verdict
    assert (verdict["status"], len(verdict["samples"])) == ("verified", 1)


def test_an_array_of_bytes_feeds_a_string_input(optimize, tmp_path):
    np.save(tmp_path / "x.npy", np.array([b"ab", b"c"]))
    model = parse("g (string[2] x) => (string[2] y) { y = StringConcat(x, x) }", opset=21)
    assert optimize(model, "--sample-inputs", tmp_path / "x.npy").verdict["status"] == "verified"
