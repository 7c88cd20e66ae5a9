"""Asks OpenVINO's ONNX front end, for each operator, whether it has registered a converter."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Any

import onnx
from onnx import helper

from devtools import openvino_package
from devtools.tables.kernels import FOLDER

NEWEST_OPSET = onnx.defs.onnx_opset_version()
# What the front end has beyond the schemas of ONNX and ONNX Runtime, by its docs/supported_ops.md.
OWN_OPERATORS = {
    "": "ATen ConstantFill IsFinite",
    "mmdeploy": "MMCVRoIAlignRotated NMSRotated",
    "org.openvinotoolkit": """DeformableConv2D DetectionOutput ExperimentalDetectronDetectionOutput
        ExperimentalDetectronGenerateProposalsSingleImage ExperimentalDetectronGroupNorm
        ExperimentalDetectronPriorGridGenerator ExperimentalDetectronROIFeatureExtractor ExperimentalDetectronTopKROIs
        FakeQuantize GenerateProposals GroupNorm Normalize PriorBox PriorBoxClustered Swish""",
    "org.pytorch.aten": "adaptive_avg_pool2d",
}


def candidates() -> set[tuple[str, str]]:
    from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

    schemas = [*onnx.defs.get_all_schemas_with_history(), *get_all_operator_schema()]
    own = {(domain, name) for domain, names in OWN_OPERATORS.items() for name in names.split()}
    return own | {(schema.domain, schema.name) for schema in schemas}


def is_reported_missing(core: Any, domain: str, name: str, opset: int) -> bool:
    graph = helper.make_graph(
        [helper.make_node(name, [], ["y"], domain=domain)], "probe", [], [onnx.ValueInfoProto(name="y")]
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid(domain, opset)])
    try:
        core.read_model(model.SerializeToString())
    except RuntimeError as error:
        missing = str(error).partition("No conversion rule found for operations: ")[2].split()
        return any(each.split("-")[0].rstrip(",") == qualified(domain, name) for each in missing)
    return False


def has_converter(core: Any, domain: str, name: str, opset: int) -> bool:
    """The node has no operands, on which a converter may crash, so the question is asked in a process of its own."""
    missing = 7
    if (child := os.fork()) == 0:
        try:
            os._exit(missing if is_reported_missing(core, domain, name, opset) else 0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == 1:
        raise SystemExit(f"error: the probe of {qualified(domain, name)} failed")
    return status != missing


def qualified(domain: str, name: str) -> str:
    return f"{domain}.{name}" if domain else name


def write() -> None:
    sys.path.append(str(openvino_package.provision()))
    openvino = importlib.import_module("openvino")
    core = openvino.Core()
    if not is_reported_missing(core, "", "NoSuchOperator", 1):
        raise SystemExit("error: this release reports a missing converter in other words")
    rows = []
    for domain, name in candidates():
        answers = {has_converter(core, domain, name, opset) for opset in {1, 1 if domain else NEWEST_OPSET}}
        if len(answers) > 1:
            raise SystemExit(f"error: {name} has a converter at some opsets only, which the table cannot say")
        if True in answers:
            rows.append(qualified(domain, name))
    source = f"OpenVINO {openvino.__version__.split('-')[0]}, from the converters of its ONNX front end"
    (FOLDER / "openvino.tsv").write_text("\n".join([f"# {source}", *sorted(rows), ""]), encoding="utf-8")
