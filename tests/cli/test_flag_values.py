"""What people type is read rightly, or refused."""

import onnx
import pytest
from support import tool

DENSE = tool.parse(
    'g (float[N,8] "in:0") => (float[N,8] y) { [layer] p = MatMul("in:0", w) [squash] y = Tanh(p) }', w=tool.noise(8, 8)
)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("--opset=017", "--opset=17"),
        ("--opset=020", "--opset=20"),
        ("--opset= +18 ", "--opset=18"),
        ("--seed=010", "--seed=10"),
        ("--seed=0x10", "--seed=16"),
        ("--seed=1_000", "--seed=1000"),
        ("--jobs=08", "--jobs=8"),
        ("--tolerance=.5", "--tolerance=0.5"),
        ("--tolerance=5E-1", "--tolerance=0.5"),
        *((f"--precision={name}", "--precision=fp16") for name in ("FP16", "float16", "Half")),
        ("--precision=bfloat16", "--precision=bf16"),
        ("--precision=float32", "--precision=fp32"),
        ("--minimize=SIZE", "--minimize=size"),
        *((f"--input-shape=in:0:{dims}", "--input-shape=in:0=3,8") for dims in ("3,8", "3x8", "3X8", "[3,8]")),
        ("--sample-shape=in:0:3x8", "--sample-shape=in:0=3,8"),
        ("--dim=N:3", "--dim=N=3"),
        ("--provider=CPUExecutionProvider", "--provider=cpu"),
        ("--dynamic-batch=true", "--dynamic-batch"),
        ("--dynamic-batch=false", "--seed=0"),
    ],
)
def test_another_spelling_gives_the_same_result(optimize, typed, clean):
    first = optimize(DENSE, typed)
    written = first.output.read_bytes()
    second = optimize(DENSE, clean)
    assert (first.status, first.report, written) == (0, second.report, second.output.read_bytes())


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("--tolerance=0,001", "no comma"),
        ("--tolerance=1%", "0.001"),
        ("--opset=1,7", "whole number"),
        ("--opset=true", "whole number"),
        ("--seed=-1", "at least 0"),
        ("--jobs=0", "1 to 256"),
        ("--precision=int3", "fp16, bf16 or fp32"),
        ("--provider=cpu-typo", "no provider"),
        ("--external-data=maybe", "--external-data"),
    ],
)
def test_an_unclear_value_is_refused(optimize, typed, cause):
    result = optimize(DENSE, typed)
    assert (result.status, cause in result.stderr, result.output.exists()) == (2, True, False)


def test_the_separator_before_models_draws_no_advice():
    done = tool.run("optimize", "--dim", "--", "m.onnx", "--bogus")
    assert "Write --help" not in done.stderr + tool.run("optimize", "--jobs=1", "--jobs=2", "--", "m.onnx").stderr


def test_warnings_beyond_the_twentieth_are_counted(optimize):
    nodes = " ".join(f"[n{i}] y{i} = Reshape(x, s{i})" for i in range(26))
    targets = ", ".join(f"int64[2] s{i} = {{-2, {-3 - i}}}" for i in range(26))
    outputs = ", ".join(f"float[?,?] y{i}" for i in range(26))
    warnings = optimize(f"g (float[N] x) => ({outputs}) <{targets}> {{ {nodes} }}", "--dry-run").report["warnings"]
    assert (len(warnings), warnings[-1]) == (21, "and 6 more warnings")


def test_a_required_rule_cannot_be_disabled_for_neurogolf_either(optimize):
    grid = tool.parse("g (float[1,10,30,30] input) => (float[1,10,30,30] output) { output = Relu(input) }", opset=10)
    result = optimize(grid, "--target", "neurogolf", "--disable", "sort-nodes")
    assert (result.status, "sort-nodes stays on" in result.stderr) == (0, True)


def test_kept_nodes_are_listed_as_keep_fp32_takes_them(optimize):
    result = optimize(DENSE, "--precision", "fp16", "--minimize", "size", "--keep-fp32", "squash")
    assert [region["nodes"] for region in result.report["precision"]["kept_fp32"]] == [["squash"]]


def test_a_report_that_is_a_folder_is_refused_before_any_work(optimize, tmp_path):
    (tmp_path / "page.html").mkdir()
    result = optimize(DENSE, "--report", tmp_path / "page.html")
    assert (result.status, result.output.exists()) == (4, False)


@pytest.mark.parametrize("piped", ["", "5\nrules", "99\nrules\0", "x\nrules\0"])
def test_malformed_arguments_on_stdin_are_refused(piped):
    done = tool.run("--arguments-from-stdin", input=piped)
    assert (done.returncode, "malformed" in done.stderr) == (2, True)


def test_a_shape_may_give_two_sizes_to_one_name(optimize):
    model = "g (float[1,size,size] x) => (float[1,size,size] y) { y = Relu(x) }"
    result = optimize(model, "--input-shape", "x=1,8,12")
    assert onnx.helper.printable_type(result.model.graph.output[0].type) == "FLOAT, 1x8x12"


@pytest.mark.parametrize("flag", ["--output=", "--in-place=", "--tolerance="])
def test_a_flag_with_nothing_after_its_equals_sign_is_refused(tmp_path, flag):
    for name in "ab":
        onnx.save(DENSE, tmp_path / f"{name}.onnx")
    done = tool.run("optimize", flag, "a.onnx", "b.onnx", cwd=tmp_path)
    assert (done.returncode, "nothing after its equals sign" in done.stderr) == (2, True)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_short_flag_takes_an_equals_sign(tmp_path):
    onnx.save(DENSE, tmp_path / "a.onnx")
    assert tool.run("optimize", "a.onnx", "-o=z.onnx", cwd=tmp_path).returncode == 0
    assert (tmp_path / "z.onnx").exists()


@pytest.mark.parametrize(("flag", "value"), [("--external-data", "false"), ("--dynamic-batch", "N")])
def test_a_value_apart_from_its_optional_flag_gets_advice(optimize, flag, value):
    assert f"write {flag}={value}" in optimize(DENSE, flag, value).stderr


def test_no_is_not_the_name_of_a_batch(optimize):
    assert "free-batch" not in optimize(DENSE, "--dynamic-batch=no").assert_valid().changes


def test_a_name_that_is_given_twice_draws_a_warning(optimize):
    result = optimize(DENSE, "--dim=N=2", "--dim=N=1_000")
    assert "only the last counts" in result.stderr
    assert result.model.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 1000
