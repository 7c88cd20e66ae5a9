"""Loads a model on the WebGPU provider, and reads from the runtime's log where it put the nodes."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import tempfile
from dataclasses import dataclass

import onnxruntime
import onnxruntime_ep_webgpu

PROVIDER = "WebGpuExecutionProvider"
VERBOSE, FATAL = 0, 4


@dataclass
class Placement:
    on_gpu: int
    on_cpu: int
    # Operator types by node name. The log lists them only where both providers have nodes.
    cpu_nodes: dict[str, str]


@functools.cache
def device() -> onnxruntime.OrtEpDevice:
    # Without this the plugin offers no device on a machine that has only a software driver.
    os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    onnxruntime.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == PROVIDER]
    if not devices:
        raise SystemExit("error: there is no WebGPU device")
    return devices[0]


def session(model: bytes | str, log_level: int = FATAL) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = log_level
    options.add_provider_for_devices([device()], {})
    return onnxruntime.InferenceSession(model, options, enable_fallback=0)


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
