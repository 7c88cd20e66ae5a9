"""python -m bench.peers.rivals NAME IN OUT: runs one peer at its defaults, and prints the CPU and wall seconds that it
took to load, rewrite and save. Starting Python and importing the peer are left out."""

from __future__ import annotations

import importlib
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx

from bench.measure import limit_own_memory


def save(model: onnx.ModelProto, source: Path, target: Path) -> None:
    onnx.save(model, target, save_as_external_data=Path(f"{source}.data").exists(), location=f"{target.name}.data")


def slim(onnxslim: Any, source: Path, target: Path) -> None:
    onnxslim.slim(str(source), str(target), save_as_external_data=Path(f"{source}.data").exists())


def simplify(onnxsim: Any, source: Path, target: Path) -> None:
    save(onnxsim.simplify(str(source))[0], source, target)


def script(onnxscript: Any, source: Path, target: Path) -> None:
    model = onnxscript.ir.load(source)
    onnxscript.optimizer.optimize(model)
    onnxscript.ir.save(model, target, external_data=f"{target.name}.data" if Path(f"{source}.data").exists() else None)


def basic_level(runtime: Any, source: Path, target: Path) -> None:
    options = runtime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC, 4
    options.optimized_model_filepath = str(target)
    options.add_session_config_entry("session.disable_prepacking", "1")  # work that the saved model has no part in
    if Path(f"{source}.data").exists():
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", f"{target.name}.data"
        )
    runtime.InferenceSession(str(source), options, providers=["CPUExecutionProvider"])


def common_fp16(float16: Any, source: Path, target: Path) -> None:
    save(float16.convert_float_to_float16(onnx.load(source), keep_io_types=True), source, target)


def runtime_fp16(onnx_model: Any, source: Path, target: Path) -> None:
    model = onnx_model.OnnxModel(onnx.load(source))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    save(model.model, source, target)


# By name: the module to import, and how to call it.
RIVALS: dict[str, tuple[str, Callable[[Any, Path, Path], None]]] = {
    "onnxslim": ("onnxslim", slim),
    "onnxsim": ("onnxsim", simplify),
    "onnxscript": ("onnxscript", script),
    "ONNX Runtime basic": ("onnxruntime", basic_level),
    "onnxconverter-common": ("onnxconverter_common.float16", common_fp16),
    "ONNX Runtime fp16": ("onnxruntime.transformers.onnx_model", runtime_fp16),
}

if __name__ == "__main__":
    limit_own_memory()
    module_name, rewrite = RIVALS[sys.argv[1]]
    module = importlib.import_module(module_name)
    cpu, wall = time.process_time(), time.perf_counter()
    rewrite(module, Path(sys.argv[2]), Path(sys.argv[3]))
    print(f"\n{time.process_time() - cpu} {time.perf_counter() - wall}")
