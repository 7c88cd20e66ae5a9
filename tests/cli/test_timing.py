"""What is reported of run times. No test depends on how long a run takes."""

import json
import re

import onnx
from support import tool
from support.layered_models import mlp


def test_bench_gives_each_model_its_times_and_the_operators_that_ran(optimize):
    result = optimize(mlp(), "--quantize", "int8")
    report = json.loads(tool.run("bench", result.source, result.output, "--sample-shape=x=2,50,64", "--json").stdout)
    assert "x=[2,50,64]" in report["sample"]
    for model, product in zip(report["models"], ["Gemm", "MatMulIntegerToFloat"]):
        assert 0 < model["low_seconds"] <= model["seconds"] <= model["high_seconds"]
        assert model["runs"] >= 7
        assert abs(sum(each["share"] for each in model["operators"]) - 1) < 1e-6
        assert any(product in each["op"] or each["op"] == "MatMul" for each in model["operators"])
    assert {"op": "MatMulIntegerToFloat", "nodes": 2}.items() <= next(
        each for each in report["models"][1]["operators"] if each["op"] == "MatMulIntegerToFloat"
    ).items()


def test_bench_bears_odd_names_and_leaves_no_profile(tmp_path):
    model = mlp()
    model.graph.node[0].name = 'a "quoted\n\x1b[31m name'
    onnx.save(model, tmp_path / "m.onnx")
    done = tool.run("bench", "m.onnx", cwd=tmp_path, env={"TMPDIR": str(tmp_path), "ORT_DISABLE_TELEMETRY": "1"})
    assert (done.returncode, [path.name for path in tmp_path.iterdir()]) == (0, ["m.onnx"])
    assert "Tanh, 1 node" in done.stdout


def test_bench_refuses_models_with_other_inputs(optimize):
    result = optimize(mlp(), "--rename", "x=z")
    done = tool.run("bench", result.source, result.output)
    assert done.returncode == 2
    assert "one by one" in done.stderr


def test_optimize_times_the_input_and_the_result_only_on_request(optimize):
    assert optimize(mlp()).report["timing"] is None
    result = optimize(mlp(), "--time", "--no-verify")
    assert min(result.report["timing"][side]["seconds"] for side in ("before", "after")) > 0
    assert "run time: " in tool.run("optimize", result.source, "--time").stdout


def test_minimize_latency_prints_flags_that_give_the_same_bytes(optimize):
    text = "g (float[N,S,16] x) => (float[N,S,16] y) { a = MatMul(x, v) b = MatMul(x, w) y = Mul(a, b) }"
    model = tool.parse(text, v=tool.noise(16, 16), w=tool.noise(16, 16, seed=1))
    result = optimize(model, "--minimize", "latency").assert_equal()
    account = result.report["suggestions"][0]
    assert "on this machine" in account
    assert "--enable merge-projections" in account
    chosen = re.search(r"anywhere, (?:give (.*) in its place|leave the flag out)\.$", account)
    again = optimize(model, *(chosen[1] or "").split(), output="again.onnx")
    assert again.output.read_bytes() == result.output.read_bytes()


def test_minimize_latency_leaves_alone_what_the_user_chose(optimize):
    result = optimize(mlp(), "--minimize", "latency", "--opset", "17", "--disable", "matmul-to-gemm")
    assert not re.search("--opset|matmul-to-gemm", result.report["suggestions"][0])


def test_minimize_latency_refuses_a_model_that_does_not_run(optimize):
    model = tool.parse("g (float[2] x) => (float[2] y) { y = local.Unknown(x) }", imports=', "local" : 1')
    result = optimize(model, "--minimize", "latency")
    assert (result.status, "--minimize latency must run the model" in result.stderr) == (3, True)
