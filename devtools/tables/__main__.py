"""Rewrites a table of kernels or schemas, from the installed runtime or from its documentation."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from devtools.tables import document, kernels

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "directml": "DmlExecutionProvider",
    "neurogolf": "CPUExecutionProvider",
    "webgpu": "WebGpuExecutionProvider",
}


def read_installed(target: str) -> tuple[str, list[kernels.Kernel]]:
    if target == "webgpu":
        from devtools.tables import webgpu

        return webgpu.read()
    from devtools.tables import registry

    return registry.read(PROVIDERS[target])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m devtools.tables", description=__doc__)
    parser.add_argument("table", choices=[*PROVIDERS, "openvino", "schemas"])
    parser.add_argument("source", nargs="?", type=Path, help="a copy of docs/OperatorKernels.md; directml needs one")
    parser.add_argument("--release", help="the release of that copy, if it is not in its source tree")
    arguments = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if arguments.table == "schemas":
        from devtools.tables import schemas

        schemas.write()
        return
    if arguments.table == "openvino":
        from devtools.tables import openvino

        openvino.write()
        return
    if arguments.source is None:
        if arguments.table == "directml" or arguments.release:
            parser.error("give a copy of ONNX Runtime's docs/OperatorKernels.md")
        source, found = read_installed(arguments.table)
    elif arguments.source.is_file():
        source, found = document.read(PROVIDERS[arguments.table], arguments.source, arguments.release)
    else:
        parser.error(f"{arguments.source} is not a file")
    kernels.write(arguments.table, source, found)


if __name__ == "__main__":
    main()
