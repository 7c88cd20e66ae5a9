"""Golden tests: NAME.onnxtxt holds the cases of the rule NAME. docs/architecture.md gives the format.

With UPDATE_GOLDEN=1, a "# becomes" that has nothing under it is filled in from the rule's result.
"""

import os
import re
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import judging, tool

FILES = sorted(Path(__file__).parent.glob("*.onnxtxt"))
CASE = re.compile(r"^# case: (.*?)\n(.*?)^# (becomes|declines|no match):? ?(.*?)\n(.*?)(?=^# case:|\Z)", re.M | re.S)
CASES = [(path, match) for path in FILES for match in CASE.finditer(path.read_text())]


def numbers(array):
    return ", ".join(f"{x:.5g}" if array.dtype.kind == "f" else str(int(x)) for x in array.ravel())


def tensor_text(tensor, name=""):
    array = onnx.numpy_helper.to_array(tensor)
    dims = f"[{','.join(map(str, array.shape))}]" if array.shape else ""
    kind = onnx.TensorProto.DataType.Name(tensor.data_type).lower()
    return f"{kind}{dims} {name}{{{numbers(array.view(np.uint16) if kind == 'float16' else array)}}}"


def attribute_text(attribute, graph_text):
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.GraphProto):
        return graph_text(value)
    if isinstance(value, onnx.TensorProto):
        return tensor_text(value)
    return (
        f'"{value.decode()}"'
        if isinstance(value, bytes)
        else repr(float(f"{value:.5g}") if isinstance(value, float) else value)
    )


def formulas(graph, outer=None):
    """Each output as a nested expression, which leaves inner names and the order of nodes out of the comparison."""
    known = {"": "_"} | (outer or {}) | {value.name: f"{'#' * bool(outer)}{i}" for i, value in enumerate(graph.input)}
    known |= {tensor.name: tensor_text(tensor) for tensor in graph.initializer if tensor.name not in known}
    for node in graph.node:
        attributes = sorted(f"{a.name}={attribute_text(a, partial(formulas, outer=known))}" for a in node.attribute)
        call = f"{node.op_type}<{','.join(attributes)}>({', '.join(known[name] for name in node.input)})"
        known |= {name: f"{call}.{slot}" for slot, name in enumerate(node.output) if name}
    return [known[value.name] for value in graph.output]


def body_text(graph):
    def subgraph_text(inner):
        sides = (", ".join(value.name for value in values) for values in (inner.input, inner.output))
        return "g ({}) => ({}) ".format(*sides) + " ".join(body_text(inner).split())

    def plain(name):
        return name if name.isidentifier() else f'"{name}"'

    lines = []
    for node in graph.node:
        attributes = ", ".join(f"{a.name} = {attribute_text(a, subgraph_text)}" for a in node.attribute)
        operator = ".".join(filter(None, [node.domain, node.op_type])) + (f"<{attributes}>" if attributes else "")
        lines.append(f"  {', '.join(map(plain, node.output))} = {operator}({', '.join(map(plain, node.input))})\n")
    constants = ", ".join(tensor_text(tensor, plain(tensor.name) + " = ") for tensor in graph.initializer)
    return (f"<{constants}> " if constants else "") + "{\n" + "".join(lines) + "}\n"


def apply(rule, source, output, text):
    settings = [re.search(rf"^# {name}: (.*)", text, re.M) for name in ("target", "precision")]
    command = [tool.BUILD / "bin" / "onnxsmith_apply_rule", rule, source, output]
    command += [found[1] if found else "" for found in settings]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def shape_sets(model):
    """Distinct sizes for distinct names, twice over."""
    inputs = {value.name: value.type.tensor_type.shape.dim for value in model.graph.input}
    names = sorted({dim.dim_param for dims in inputs.values() for dim in dims})
    return [
        {
            name: [dim.dim_value if dim.HasField("dim_value") else base + names.index(dim.dim_param) for dim in dims]
            for name, dims in inputs.items()
        }
        for base in (2, 5)
    ]


@pytest.mark.parametrize(("path", "case"), CASES, ids=[f"{path.stem}: {match[1]}" for path, match in CASES])
def test_golden(path, case, tmp_path):
    _, text, verdict, reason, expected = case.groups()
    before, source, output = tool.parse_case(text), tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(before, source)
    said = apply(path.stem, source, output, text)
    if verdict != "becomes":
        assert "applied" not in said
        assert f"declines: {reason}" in said if reason else said == []
        return

    assert "applied" in said
    after = onnx.load(output)
    judging.check_validity({}, before, after, output)
    judging.check_values(
        {"shapes": shape_sets(before), "tolerance": 2e-3 if "float16" in text else 1e-5}, source, output
    )
    assert "applied" not in apply(path.stem, output, tmp_path / "again.onnx", text)
    if os.environ.get("UPDATE_GOLDEN") and not expected.strip():
        expected = body_text(after.graph)
        path.write_text(path.read_text().replace(case[0].rstrip() + "\n", case[0].rstrip() + "\n" + expected))
    signature = re.match(r".*?=> \(.*?\)\s*(?=[<{])", text, re.S)[0]
    wanted = tool.parse_case(signature + expected + ("# local." if "local." in text else ""))
    assert formulas(after.graph) == formulas(wanted.graph)
    assert len(after.graph.node) == len(wanted.graph.node)


def test_every_case_is_read():
    assert len(CASES) == sum(path.read_text().count("# case:") for path in FILES)


def test_every_rule_and_every_guard_has_a_case():
    source = "".join(
        path.read_text()
        for pattern in (
            "transforms/simplify/rules/*.cpp",
            "transforms/fuse/*",
            "transforms/legalize/*",
            "transforms/expand/*_rules.cpp",
            "transforms/minimize/*_rules.*",
        )
        for path in (tool.ROOT / "src").glob(pattern)
    )
    rules = set(
        re.findall(
            r'(?:\{\s*\{|\.info = \{|(?:legalizing|minimizing)\(|reading_weights\(\s*\{|\.name =|RuleInfo k(?:Expand(?!FusedConv)|Fuse)\w+\{)\s*"([a-z0-9]+-[a-z0-9-]+)",',
            source,
        )
    )
    # Text cannot hold a sparse tensor.
    assert rules - {"densify-constant"} == {path.stem for path, case in CASES if case[3] == "becomes"}
    assert set(re.findall(r'decline\(\s*"(.*?)"\)', source)) <= {case[4] for _, case in CASES}
