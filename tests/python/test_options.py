"""A keyword reaches the tool as it was meant, or is refused."""

import datetime
import enum
import inspect
import json
from pathlib import Path

import numpy as np
import onnx
import onnxsmith
import pytest
from onnxsmith import _arguments
from support import tool


class Word(str, enum.Enum):
    HALF = "fp16"


def metadata(result):
    return {entry.key: entry.value for entry in result.model.metadata_props}


def test_every_keyword_that_takes_a_bool_or_a_dict_is_read_as_one():
    calls = onnxsmith.optimize, onnxsmith.check, onnxsmith.inspect, onnxsmith.compare
    keywords = [keyword for call in calls for keyword in inspect.signature(call).parameters.values()]
    assert {each.name for each in keywords if each.default is False} == _arguments.SWITCHES
    assert {each.name for each in keywords if each.annotation.startswith(("Mapping", "Shapes"))} == set(
        _arguments.DICTS
    )


def test_metadata_keeps_its_text(model):
    texts = {"labels": json.dumps([f"class {i}" for i in range(300_000)]), "[k]": "[1,2]", "é": " a=b,\n", "empty": ""}
    assert metadata(onnxsmith.optimize(model, set_metadata=texts)) == texts


def test_metadata_takes_what_has_one_obvious_text(model):
    values = {
        "a": 3,
        "b": np.float32(0.1),
        "c": True,
        "d": "é".encode(),
        "e": Path("a/b"),
        "f": Word.HALF,
        7: datetime.date(2020, 1, 2),
    }
    assert metadata(onnxsmith.optimize(model, set_metadata=values)) == {
        "a": "3",
        "b": "0.1",
        "c": "True",
        "d": "é",
        "e": "a/b",
        "f": "fp16",
        "7": "2020-01-02",
    }


@pytest.mark.parametrize(
    ("keyword", "value", "cause"),
    [
        ("set_metadata", {"names": {0: "cat"}}, "json.dumps"),
        ("set_metadata", {"names": ["a,b", "c"]}, "json.dumps"),
        ("set_metadata", {"mean": np.zeros(3)}, "json.dumps"),
        ("set_metadata", {"k": None}, "NoneType"),
        ("set_metadata", {"k": object()}, "object"),
        ("set_metadata", {"a=b": "c"}, '"="'),
        ("set_metadata", [("a", "b=c")], "Give a dict"),
        ("set_metadata", {"k": "a\0--dry-run"}, "NUL"),
        ("set_metadata", {"k": "\ud800"}, "Unicode"),
        ("rename", {"y": "a=b"}, '"="'),
        ("rename", {"y": "z "}, "white space"),
        ("rename", {"y": ["a", "b"]}, "list"),
        ("rename", {"y": None}, "NoneType"),
        ("input_shape", {"file": {2, 256}}, "no order"),
        ("input_shape", {"file": {2: "N", 256: "C"}}, "dict"),
        ("input_shape", {"file": (None, 256)}, "NoneType"),
        ("sample_shape", {"file": b"12"}, "bytes"),
        ("sample_range", {"file": {0, 1}}, "no order"),
        ("sample_range", {"file": range(0, 4, 2)}, "low, high"),
        ("dim", {"N": True}, "bool"),
        ("keep_fp32", {"MatMul": False}, "dict"),
        ("keep_fp32", [["MatMul"]], "list"),
        ("outputs", ["m", None], "NoneType"),
        ("opset", True, "Give a number"),
        ("target", True, "Give a name"),
        ("output", True, "Give a path"),
        ("output", 3, "Give a path"),
        ("output", "a\0b", "NUL"),
        ("report", True, "Give a path"),
        ("strict", ["x"], "True or False"),
        ("dynamic_batch", {"file": "N"}, "True or False"),
    ],
)
def test_a_value_without_a_faithful_text_is_refused(keyword, value, cause, model, tmp_path):
    with pytest.raises(onnxsmith.UsageError, match=f"(?s)^{keyword}.*{cause}"):
        onnxsmith.optimize(model, **{keyword: value})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("call", [onnxsmith.optimize, onnxsmith.check, onnxsmith.inspect])
def test_a_nul_in_the_models_path_is_refused(call):
    with pytest.raises(onnxsmith.UsageError, match="NUL"):
        call("m.onnx\0other.onnx")


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"strict": np.True_, "no_verify": 1, "dry_run": "true"}, "--strict --no-verify --dry-run"),
        ({"external_data": 0, "dynamic_batch": np.False_, "strict": "false", "only": [], "target": ""}, ""),
        ({"dynamic_batch": 1}, "--dynamic-batch"),
        ({"seed": 0, "tolerance": np.array(0.5), "fold_limit": "1MB"}, "--seed=0 --tolerance=0.5 --fold-limit=1MB"),
        ({"precision": Word.HALF, "provider": ["cpu"]}, "--precision=fp16 --provider=cpu"),
        (
            {"outputs": {"c", "a", "b"}, "inputs": [12, b"x"]},
            "--outputs=a --outputs=b --outputs=c --inputs=12 --inputs=x",
        ),
        ({"output": b"a.onnx"}, "--output=a.onnx"),
        (
            {"dim": "N=2", "input_shape": {"x": np.array([1, 2]), "s": ()}},
            "--dim=N=2 --input-shape=x=1,2 --input-shape=s=",
        ),
        ({"sample_range": {"x": range(2)}}, "--sample-range=x=0:2"),
        ({"assume_values": {"x": [False, np.True_, np.float16(0.1)]}}, "--assume-values=x=0,1,0.0999755859375"),
    ],
)
def test_other_spellings_of_a_value(options, flags):
    assert _arguments.flags_for(options) == flags.encode().split()


def test_brackets_do_not_make_a_list(model):
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = "[é,m]"
    onnx.save(model, "[m]")
    result = onnxsmith.optimize("[m]", "[out]", outputs="[é,m]", rename={"[é,m]": "[CLS]"}, dynamic_batch="[rows]")
    assert onnxsmith.inspect(result.path).outputs == {"[CLS]": "float[[rows],256]"} and result.path == Path("[out]")


@pytest.mark.parametrize("precision", ["FP16", "float16", "half"])
def test_other_names_of_a_precision(precision, model):
    assert onnxsmith.optimize(model, precision=precision).report.json["precision"]["target"] == "fp16"


@pytest.mark.parametrize(
    ("options", "has_data_file"),
    [({}, True), ({"external_data": False}, True), ({"external_data": 0}, True), ({"single_file": True}, False)],
)
def test_only_single_file_merges_external_data(options, has_data_file, model):
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data")
    result = onnxsmith.optimize("m.onnx", "out.onnx", **options)
    assert Path("out.onnx.data").exists() == has_data_file
    assert result.model.graph.initializer[0].raw_data == tool.noise(256, 256).tobytes()


def test_single_file_contradicts_external_data(model):
    with pytest.raises(onnxsmith.UsageError, match="single_file contradicts external_data"):
        onnxsmith.optimize(model, single_file=True, external_data=True)
