import os
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support import oracle, tool
from support.tool import noise, parse

LAYER = "g (float[N,40] x) => (float[N,40] y) { t = MatMul(x, a) u = Identity(t) y = MatMul(u, b) }"


def layers(seed=0):
    return parse(LAYER, a=noise(40, 40, seed=seed), b=noise(40, 40, seed=seed + 1))


def save_external(model, path, location=None):
    onnx.save(model, path, save_as_external_data=True, location=location or path.name + ".data")


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_default_output_lies_beside_the_input(tmp_path):
    onnx.save(layers(), tmp_path / "net.v2.onnx")
    assert tool.run("optimize", "net.v2.onnx", cwd=tmp_path).returncode == 0
    assert names_in(tmp_path) == ["net.v2.onnx", "net.v2.opt.onnx"]


def test_overwriting_the_input_needs_in_place(tmp_path):
    path = tmp_path / "m.onnx"
    onnx.save(layers(), path)
    path.chmod(0o600)
    (tmp_path / "link.onnx").symlink_to(path)
    for output in path, tmp_path / "link.onnx":
        refused = tool.run("optimize", path, "-o", output)
        assert (refused.returncode, "--in-place" in refused.stderr) == (2, True)
    assert onnx.load(path) == layers()
    assert tool.run("optimize", path, "--in-place").returncode == 0
    assert (len(onnx.load(path).graph.node), path.stat().st_mode & 0o777) == (2, 0o600)


def test_a_dry_run_predicts_the_size_and_writes_nothing(optimize, tmp_path):
    predicted = optimize(layers(), "--dry-run").report
    assert (names_in(tmp_path), predicted["output"]) == (["in.onnx"], None)
    assert optimize(layers()).output.stat().st_size == predicted["after"]["bytes"]


def test_external_data_is_page_aligned_and_stays_external(optimize, tmp_path):
    first = optimize(layers(), "--external-data").assert_equal()
    entries = [{e.key: e.value for e in t.external_data} for t in oracle.load(first.output).graph.initializer]
    assert entries == [{"location": "out.onnx.data", "offset": offset, "length": "6400"} for offset in ("0", "8192")]
    tool.optimize_file(first.output, tmp_path / "next.onnx").assert_equal()
    assert names_in(tmp_path) == ["in.onnx", "next.onnx", "next.onnx.data", "out.onnx", "out.onnx.data"]


def test_a_model_over_2_gib_streams_to_a_data_file(tmp_path):
    size = 2**31 + 4096
    model = parse("g (int64[1] i) => (uint8[1] y) { y = Gather(w, i) }")
    weight = model.graph.initializer.add(
        name="w", data_type=TensorProto.UINT8, dims=[size], data_location=TensorProto.EXTERNAL
    )
    weight.external_data.add(key="location", value="w.bin")
    (tmp_path / "in.onnx").write_bytes(model.SerializeToString())
    with (tmp_path / "w.bin").open("wb") as data:
        data.seek(size - 1)
        data.write(b"\x2a")
    output, flags = tmp_path / "out.onnx", ["--no-verify", "-q", "--external-data=false"]
    measured = subprocess.Popen(
        [tool.TOOL, "optimize", tmp_path / "in.onnx", "-o", output, *flags], stderr=subprocess.PIPE
    )
    peak_kb = 0
    while measured.poll() is None:
        with open(f"/proc/{measured.pid}/status") as status:  # noqa: PTH123
            peak_kb = max([peak_kb, *(int(line.split()[1]) for line in status if line.startswith("VmHWM"))])
        time.sleep(0.01)
    assert (measured.returncode, 0 < peak_kb < 200_000) == (0, True)
    assert b"over the 2 GiB" in measured.communicate()[1]
    assert oracle.run(output, [{"i": np.array([size - 1])}])[0][0].tolist() == [42]
    output.with_name("out.onnx.data").unlink()


def test_a_data_link_that_leaves_the_folder_is_refused(tmp_path):
    (tmp_path / "model").mkdir()
    save_external(layers(), tmp_path / "model" / "m.onnx")
    (tmp_path / "model" / "m.onnx.data").rename(tmp_path / "secret")
    (tmp_path / "model" / "m.onnx.data").symlink_to(tmp_path / "secret")
    result = tool.optimize_file(tmp_path / "model" / "m.onnx", tmp_path / "out.onnx")
    assert (result.status, "outside the model's folder" in result.stderr) == (3, True)


@pytest.mark.parametrize("rename", [1, 2, 3, 4])
def test_a_replaced_pair_matches_wherever_the_process_dies(tmp_path, rename):
    source, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
    save_external(layers(0), source)
    save_external(layers(5), output)
    preload = {"LD_PRELOAD": str(tool.BUILD / "tests" / "libonnxsmith_die_at_rename.so"), "DIE_AT_RENAME": str(rename)}
    done = tool.run("optimize", source, "-o", output, "--no-verify", env=os.environ | preload)
    assert done.returncode == (0 if rename == 4 else -signal.SIGKILL)
    survivor, expected = onnx.load(output), layers(5 if rename == 1 else 0)
    assert len(survivor.graph.node) == (3 if rename == 1 else 2)
    assert [t.raw_data for t in survivor.graph.initializer] == [t.raw_data for t in expected.graph.initializer]


def test_ctrl_c_leaves_nothing_behind(tmp_path):
    text = """g (float[2] x) => (float[2] y) <int64 n = {1000000000000}> {
      y = Loop(n, "", x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t) { d = Identity(c) t = Sin(s) }> }"""
    onnx.save(parse(text), tmp_path / "in.onnx")
    # A shell starts background jobs with SIGINT ignored, and the tool would inherit that.
    process = subprocess.Popen(
        [tool.TOOL, "optimize", tmp_path / "in.onnx"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(names_in(tmp_path)) == 1 and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate(timeout=30)[1]
    assert names_in(tmp_path) == ["in.onnx"]


def test_every_element_type_and_storage_field_survives(optimize):
    kinds = [code for code in TensorProto.DataType.values() if code != TensorProto.UNDEFINED]
    tensors = [
        helper.make_tensor(
            f"w{k}",
            k,
            [3],
            [b"a", b"", b"c"] if k == TensorProto.STRING else [1, 0 if k != TensorProto.FLOAT8E8M0 else 2, 1],
        )
        for k in kinds
    ]
    outputs = [helper.make_tensor_value_info(t.name, t.data_type, [3]) for t in tensors]
    model = helper.make_model(
        helper.make_graph([], "g", [], outputs, tensors), ir_version=13, opset_imports=[helper.make_opsetid("", 25)]
    )
    written = optimize(model, "--no-verify").model.graph.initializer
    assert [onnx.numpy_helper.to_array(t).tolist() for t in written] == [
        onnx.numpy_helper.to_array(t).tolist() for t in tensors
    ]


def test_sparse_tensors_denotations_and_every_attribute_kind_survive(optimize):
    values, indices = (
        helper.make_tensor("s", 1, [1], b"\0\0\x80?", True),
        helper.make_tensor("i", 7, [1], bytes(8), True),
    )
    sparse, kind = helper.make_sparse_tensor(values, indices, [4]), helper.make_tensor_type_proto(1, [2])
    model = parse("g (float[N,4] x) => (float[N,4] y) { [n] y = acme.Op(x, s) }", imports=', "acme" : 1')
    model.graph.sparse_initializer.append(sparse)
    for name, item in {"f": 0.0, "i": 0, "s": "", "t": values, "sp": sparse, "tp": kind}.items():
        model.graph.node[0].attribute.extend(
            [helper.make_attribute(name, item), helper.make_attribute(name + "s", [item] * 2)]
        )
    model.graph.input[0].type.denotation = "IMAGE"
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    assert optimize(model, "--no-verify").model == model


def test_text_is_written_with_every_digit_and_read_whatever_its_name(optimize, tmp_path):
    text = """g (float["a b",2] x, bool c) => (float[?,2] "y:0") <float[2] "w/1" = {0.33333334, -1e-30}, float16 h = {15361}> {
      t = local.F<slope = 0.123456789>(x) f = CastLike(h, x) u = Sum(t, f, "w/1")
      "y:0" = If(c) <then_branch = a () => (float[?,2] p) { p = Neg(u) }, else_branch = b () => (float[?,2] q) { q = Abs(u) }> }
      <domain: "local", opset_import: ["" : 17]> F <slope> (v) => (r) { r = LeakyRelu<alpha: float = @slope>(v) }"""
    model = parse(text, imports=', "local" : 1')
    model.metadata_props.add(key="note", value='say "hi"')
    binary = optimize(model, "--only", "sort-nodes").model
    written = optimize(model, "--only", "sort-nodes", output="out.onnxtxt")
    assert (written.verdict["status"], written.verdict["max_error"]) == ("verified", 0)
    written.output.rename(tmp_path / "misnamed.onnx")
    assert (
        tool.optimize_file(tmp_path / "misnamed.onnx", tmp_path / "back.onnx", "--only", "sort-nodes").model == binary
    )


def test_text_with_control_characters_can_be_read_again(optimize, tmp_path):
    model = layers()
    model.producer_name = "\x1b[1mexporter\x1b[0m"
    text = optimize(model, output="out.onnxtxt").output
    assert tool.optimize_file(text, tmp_path / "back.onnx").model.producer_name == model.producer_name


@pytest.mark.parametrize("flag", ["--external-data=false", "--external-data=0", "--external-data=no"])
def test_external_data_is_merged_on_request(tmp_path, flag):
    save_external(layers(), tmp_path / "in.onnx")
    tool.optimize_file(tmp_path / "in.onnx", tmp_path / "out.onnx", flag).assert_equal()
    assert names_in(tmp_path) == ["in.onnx", "in.onnx.data", "out.onnx"]


def test_a_syntax_error_gives_its_line(tmp_path):
    (tmp_path / "m.onnxtxt").write_text(
        '<ir_version: 8, opset_import: ["" : 17]>\ng (float x) => (float y) {\n y = Neg(x\n}'
    )
    done = tool.run("optimize", tmp_path / "m.onnxtxt")
    assert (done.returncode, "line: 4" in done.stderr) == (3, True)


def test_no_prefix_or_corruption_of_a_model_crashes(tmp_path):
    data = parse("""g (float[N,2] x, bool c) => (float[N,2] y) <int64[2] s = {-1, 2}> { t = Reshape(x, s)
      y = If(c) <then_branch = a () => (float[N,2] p) { p = Softmax<axis = 1>(t) }, else_branch = b () => (float[N,2] q) { q = Abs(t) }> }""").SerializeToString()
    for i in range(len(data)):
        (tmp_path / f"cut{i}.onnx").write_bytes(data[:i])
        for flip in 0x01, 0x7F, 0x80:
            (tmp_path / f"flip{i}_{flip}.onnx").write_bytes(data[:i] + bytes([data[i] ^ flip]) + data[i + 1 :])
    done = tool.run("optimize", tmp_path, "--dry-run")
    assert (done.returncode, "internal error" in done.stderr, done.stdout.count("\n")) == (3, False, 4 * len(data) + 1)
