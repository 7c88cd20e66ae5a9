"""A result's paths lead to its files, and its model is the one that this call made."""

import os
import pickle
from pathlib import Path

import onnx
import onnxsmith
import pytest
from support import tool

LATIN_1 = os.fsdecode(b"caf\xe9")


def weights(result):
    return result.model.graph.initializer[0].raw_data


@pytest.fixture
def saved(model):
    onnx.save(model, "m.onnx")
    return "m.onnx"


@pytest.mark.parametrize("stem", ["café", "caf\ufffd", LATIN_1], ids=ascii)
@pytest.mark.parametrize(
    ("source", "options", "written"),
    [
        ("{}.onnx", {}, "{}.opt.onnx"),
        ("{}.ONNX", {}, "{}.opt.onnx"),
        ("{}.v2", {}, "{}.v2.opt.onnx"),
        ("{}.onnx", {"in_place": True}, "{}.onnx"),
        ("{}.onnx", {"output": "out/"}, "out/{}.onnx"),
        ("{}.onnx", {"external_data": True}, "{}.opt.onnx"),
    ],
)
def test_the_path_is_that_of_the_file(stem, source, options, written, model):
    source, written = source.format(stem), written.format(stem)
    Path(source).write_bytes(model.SerializeToString())
    result = onnxsmith.optimize(source, **options)
    assert (result.path, result.report.json["input"], result.report.json["output"]) == (Path(written), source, written)
    assert weights(result) == tool.noise(256, 256).tobytes()


def test_every_report_names_a_file_that_is_not_utf_8(model):
    path = onnxsmith.optimize(model, LATIN_1).path
    compared = onnxsmith.compare(path, path).json
    reports = onnxsmith.check(path).json, onnxsmith.inspect(path).json, compared["a"], compared["b"]
    assert [report["input"] for report in reports] == [LATIN_1] * 4


@pytest.mark.parametrize("output", [None, ""])
def test_a_result_in_memory_names_no_file(output, model):
    result = onnxsmith.optimize(model, output, external_data=True)
    assert (result.path, result.report.json["output"]) == (None, None)
    assert weights(result) == tool.noise(256, 256).tobytes()


def test_external_data_is_read_as_onnx_reads_it():
    branches = ", ".join(
        f"{side}_branch = {side} () => (float[2000] {side}_y) {{ {side}_y = Add(x, w) }}" for side in ("then", "else")
    )
    model = tool.parse(
        f"g (float[2000] x, bool c) => (float[2000] y) {{ y = If(c) <{branches}> }}".replace(
            "else_y = Add", "else_y = Mul"
        )
    )
    for seed, branch in enumerate(model.graph.node[0].attribute):
        branch.g.initializer.append(onnx.numpy_helper.from_array(tool.noise(2000, seed=seed), "w"))
    result = onnxsmith.optimize(model, "out.onnx", external_data=True)
    assert Path("out.onnx.data").stat().st_size >= 16000 and result.model == onnx.load("out.onnx")


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
@pytest.mark.parametrize("output", ["out.json", "out.textproto", "out.onnxtxt", "out.ONNXTEXT"])
def test_the_model_is_read_in_the_format_that_was_written(output, model):
    assert [node.op_type for node in onnxsmith.optimize(model, output).model.graph.node] == ["MatMul", "Relu"]


@pytest.mark.parametrize("external_data", [False, True])
def test_the_model_is_found_from_another_folder(external_data, saved, monkeypatch):
    result = pickle.loads(pickle.dumps(onnxsmith.optimize(saved, external_data=external_data)))
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert weights(result) == tool.noise(256, 256).tobytes()


def test_a_later_run_does_not_pass_for_an_earlier_one(saved):
    read = onnxsmith.optimize(saved)
    before = weights(read)
    unread = onnxsmith.optimize(saved)
    onnxsmith.optimize(saved, precision="fp16")
    assert weights(read) == before
    with pytest.raises(onnxsmith.Error, match=r"m\.opt\.onnx' has changed"):
        weights(unread)


def test_a_changed_data_file_is_noticed(saved):
    result = onnxsmith.optimize(saved, external_data=True)
    Path("other").write_bytes(bytes(Path("m.opt.onnx.data").stat().st_size))
    Path("other").replace("m.opt.onnx.data")
    with pytest.raises(onnxsmith.Error, match=r"\.data' has changed"):
        weights(result)


def test_a_data_file_under_another_name_is_found(saved):
    Path("[out].onnx.data").mkdir()
    assert weights(onnxsmith.optimize(saved, "[out].onnx", external_data=True)) == tool.noise(256, 256).tobytes()


def test_the_path_may_follow_a_file_that_was_moved(saved):
    result = onnxsmith.optimize(saved)
    result.path = result.path.rename("moved.onnx")
    assert weights(result) == tool.noise(256, 256).tobytes()
