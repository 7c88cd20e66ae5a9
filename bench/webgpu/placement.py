"""Loads a model on the WebGPU provider, and reads from the runtime's log where it put the nodes."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from dataclasses import dataclass

import onnxruntime

PROVIDER = "WebGpuExecutionProvider"
VERBOSE, FATAL = 0, 4


@dataclass
class Placement:
    on_gpu: int
    on_cpu: int
    # Operator types by node name. The log lists them only where both providers have nodes.
    cpu_nodes: dict[str, str]


def session(model: bytes | str, log_level: int = FATAL) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = log_level
    return onnxruntime.InferenceSession(model, options, [PROVIDER], enable_fallback=0)


def placement_of(model: bytes | str) -> Placement:
    with tempfile.TemporaryFile() as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        # Nodes are placed before their kernels are made, which may still fail.
        with contextlib.suppress(Exception):
            session(model, VERBOSE)
        os.dup2(stderr, 2)
        os.close(stderr)
        log.seek(0)
        text = log.read().decode(errors="replace")
    placement = Placement(0, 0, {})
    parts = re.findall(r"placed on \[(\w+)\]. Number of nodes: (\d+)\n((?:.*AnEp\]   .*\n)*)", text)
    for provider, count, lines in parts:
        if provider == PROVIDER:
            placement.on_gpu += int(count)
        else:
            placement.on_cpu += int(count)
            placement.cpu_nodes |= {name: op for op, name in re.findall(r"AnEp\]   (\w+) \((.*)\)", lines)}
    return placement
