"""The keys of version 1 of the JSON reports, their order, and the types of their values."""

import json

import onnx
import pytest
from support import tool
from support.tool import noise, parse

# A shape is a type, [shape] for an array, {key: shape} for an object ("*" for any key), or (shape, None) where null
# is allowed.
TEXT, COUNT, NUMBER = (str, None), (int, None), (float, None)
OPERATORS = {"*": int}
PORT = {"name": str, "type": str}
FAILURE = ({"exit_status": int, "message": str}, None)
GOLF = ({"accepted": bool, "reason": TEXT, "memory": COUNT, "params": COUNT, "score": NUMBER}, None)
SUMMARY = ({"nodes": int, "bytes": int, "operators": OPERATORS, "intermediate_bytes": COUNT, "neurogolf": GOLF}, None)
FINDINGS = [{"severity": str, "code": str, "node": TEXT, "message": str, "fix": TEXT}]
TARGET = ({"name": str, "source": str, "pieces": int}, None)
VALUE_ERROR = {"value": str, "node": TEXT, "error": NUMBER}
VERIFICATION = {
    "status": str,
    "reason": TEXT,
    "max_error": NUMBER,
    "tolerance": NUMBER,
    "runtime_version": TEXT,
    "provider": TEXT,
    "samples": [str],
    "notes": [str],
}
PRECISION = {
    "target": str,
    "weight_share": NUMBER,
    "multiply_add_share": NUMBER,
    "kept_fp32": [{"reason": str, "nodes": [str]}],
}
OPTIMIZE = {
    "input": str,
    "output": TEXT,
    "before": SUMMARY,
    "after": SUMMARY,
    "changes": [{"rule": str, "count": int, "bytes_saved": int, "fidelity": str, "examples": [str]}],
    "withdrawn": [{"rule": str, "node": str}],
    "warnings": [str],
    "suggestions": [str],
    "precision": (PRECISION, None),
    "verification": VERIFICATION,
    "target": TARGET,
    "findings": FINDINGS,
    "assumptions": [str],
    "explanations": [str],
    "trace": [VALUE_ERROR],
    "error": FAILURE,
}
CHECK = {"input": str, "target": TARGET, "pieces_after_optimize": COUNT, "findings": FINDINGS}
INSPECT = {
    "input": str,
    "producer": TEXT,
    "ir_version": int,
    "opsets": {"*": int},
    "inputs": [PORT],
    "outputs": [PORT],
    "bytes": int,
    "nodes": int,
    "operators": OPERATORS,
    "parameters": int,
    "weight_bytes": int,
    "weights_by_type": {"*": {"parameters": int, "bytes": int}},
    "macs": COUNT,
    "intermediate_bytes": COUNT,
    "peak_bytes": COUNT,
    "unsettled": {"*": [str]},
    "neurogolf": GOLF,
    "findings": FINDINGS,
    "weights": [{"name": str, "type": str, "bytes": int, "reader": TEXT, "duplicate_of": TEXT}],
    "node_list": [{"name": str, "op": str, "outputs": [PORT], "macs": COUNT, "live_bytes": COUNT}],
}
SIDE = {"input": str, "nodes": int, "bytes": int, "operators": OPERATORS}
COMPARE = {
    "a": SIDE,
    "b": SIDE,
    "interface_changes": [str],
    "changed_weights": [str],
    "verification": VERIFICATION,
    "outputs": [VALUE_ERROR],
    "first_difference": (VALUE_ERROR, None),
    "trace": [VALUE_ERROR],
}
RULE = {"name": str, "phase": str, "fidelity": str, "required": bool, "opt_in": bool, "summary": str}

NET = "g (float[N,32] x) => (float[N,32] y) { p = MatMul(x, a) q = MatMul(p, b) i = Identity(q) y = Tanh(i) }"
MODELS = {
    "net": parse(NET, a=noise(32, 32), b=noise(32, 32)),
    "other": parse(NET.replace(" y", " z"), a=noise(32, 32), b=noise(32, 32, seed=1)),
    "conv": parse("g (float[1,4,8] input) => (float[1,4,6] output) { output = Conv(input, w) }", w=noise(4, 4, 3)),
    "open": parse("g (float[N,4] input) => (float[N,4] output) { t = Neg(input) output = Tanh(t) }"),
    "scaled": parse(
        "g (float[99] x) => (float[99] y) <float a = {0.3}, float b = {0.7}> { t = Mul(x, a) y = Mul(t, b) }"
    ),
    "random": parse("g (float[9] x) => (float[9] y) { r = RandomNormalLike(x) y = Add(x, r) }"),
    "custom": parse("g (float[3] x) => (float[3] y) { y = acme.Op(x) }", imports=', "acme" : 1'),
}
MODELS["net"].producer_name = "exporter"

# The shape of each report, and calls that between them put something other than null or [] in all its fields.
REPORTS = {
    "optimize": (
        {"models": [OPTIMIZE]},
        [
            "optimize missing.onnx custom.onnx random.onnx -o out/",
            "optimize net.onnx --precision fp16 --keep-fp32 Tanh --explain merge-casts --report r.html",
            "optimize conv.onnx --precision bf16 --assume-values input=0,1 --dry-run",
            "optimize net.onnx --target tensorrt:8.2 --dry-run",
            "optimize scaled.onnx --tolerance 1e-12",
            "optimize custom.onnx --target tensorrt --dry-run",
            "optimize conv.onnx --target neurogolf --minimize memory --dry-run",
            "optimize net.onnx --target neurogolf --dim N=1 --dry-run",
            "optimize open.onnx --target neurogolf --dim N=1 --dry-run",
        ],
    ),
    "check": (CHECK, ["check net.onnx", "check net.onnx --target neurogolf"]),
    "inspect": (INSPECT, [f"inspect {name}.onnx --target neurogolf --nodes" for name in ("net", "conv")]),
    "inspect several": (
        {"models": [INSPECT | {"error": type(None)}]},
        ["inspect net.onnx conv.onnx --target neurogolf --nodes"],
    ),
    "inspect several that fail": ({"models": [{"input": str, "error": FAILURE}]}, ["inspect missing.onnx net.onnx"]),
    "compare": (COMPARE, ["compare net.onnx other.onnx --report r.html", "compare random.onnx random.onnx"]),
    "rules": ({"rules": [RULE]}, ["rules"]),
}


def fields(shape, path=""):
    if isinstance(shape, tuple):
        return fields(shape[0], path)
    if isinstance(shape, list):
        return fields(shape[0], path + "[]")
    if isinstance(shape, dict):
        return {field for key, inner in shape.items() for field in fields(inner, f"{path}.{key}")}
    return {path}


def filled_fields(value, shape, path=""):
    """Asserts that the value has the shape, and gives the fields in which it holds something."""
    if isinstance(shape, tuple):
        return set() if value is None else filled_fields(value, shape[0], path)
    if isinstance(shape, list):
        assert type(value) is list, path
        return {field for item in value for field in filled_fields(item, shape[0], path + "[]")}
    if isinstance(shape, dict):
        assert type(value) is dict, path
        assert "*" in shape or [key for key in value if key in shape] == list(shape), path
        items = [("*", item) for item in value.values()] if "*" in shape else [(key, value[key]) for key in shape]
        return {field for key, item in items for field in filled_fields(item, shape[key], f"{path}.{key}")}
    assert type(value) is shape, path
    return {path}


@pytest.fixture
def report(tmp_path):
    for name, model in MODELS.items():
        onnx.save(model, tmp_path / f"{name}.onnx")
    return lambda call: json.loads(tool.run(*call.split(), "--json", cwd=tmp_path).stdout)


@pytest.mark.parametrize(("shape", "calls"), REPORTS.values(), ids=REPORTS)
def test_a_report_keeps_its_fields(shape, calls, report):
    reports = [report(call) for call in calls]
    assert {each["version"] for each in reports} == {1}
    filled = {field for each in reports for field in filled_fields(each, shape)}
    # Only a provider other than the CPU is named, and a result that the scorer refuses is an error.
    always_null = (".provider", ".after.neurogolf.reason")
    assert {field for field in fields(shape) - filled if not field.endswith(always_null)} == set()


def test_the_words_and_numbers_of_a_description_keep_their_meaning(report):
    described = report("inspect net.onnx --dim N=2")
    expected = {
        "input": "net.onnx",
        "producer": "exporter",
        "ir_version": 10,
        "opsets": {"ai.onnx": 17},
        "bytes": MODELS["net"].ByteSize(),
        "nodes": 4,
        "operators": {"Identity": 1, "MatMul": 2, "Tanh": 1},
        "parameters": 2048,
        "weight_bytes": 8192,
        "macs": 4096,
        "intermediate_bytes": 768,
        "peak_bytes": 512,
        "node_list": [],
    }
    assert {key: described[key] for key in expected} == expected
    assert (described["inputs"][0]["type"], list(described["weights_by_type"])) == ("float[2,32]", ["float"])
    assert report("inspect net.onnx")["unsettled"]["macs"] == ["N"]


def test_the_words_of_a_verdict(report):
    pairs = {"verified": "net.onnx net.onnx", "differs": "net.onnx other.onnx", "unverified": "custom.onnx custom.onnx"}
    assert [report(f"compare {pair}")["verification"]["status"] for pair in pairs.values()] == list(pairs)
    assert report("optimize net.onnx --dry-run")["models"][0]["verification"]["status"] == "skipped"
    assert report("optimize net.onnx --precision fp16 --dry-run")["models"][0]["precision"]["target"] == "fp16"
