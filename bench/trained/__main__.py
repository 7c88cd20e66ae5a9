"""Trained models in fp16, on real inputs, beside onnxconverter-common and ONNX Runtime's converter."""

from __future__ import annotations

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnxconverter_common import float16 as common_converter
from onnxruntime.transformers.onnx_model import OnnxModel

from bench.trained.models import MODELS, Feeds
from tests.support import oracle

Converter = Callable[[Path, Path], object]


def convert_with_common(source: Path, target: Path) -> None:
    onnx.save(common_converter.convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def convert_with_runtime(source: Path, target: Path) -> None:
    model = OnnxModel(onnx.load(source))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.save_model_to_file(str(target))


def convert_with_tool(tool: Path, *flags: str | Path) -> Converter:
    return lambda source, target: subprocess.run(
        [tool, "optimize", source, "-o", target, "--precision", "fp16", "--quiet", *flags], check=True
    )


def loads_by_default(path: Path) -> str:
    try:
        oracle.run(path, [], "optimizing")
    except Exception:
        return "no"
    return "yes"


def judged(convert: Converter, source: Path, samples: list[Feeds]) -> str:
    """The cells for size, share, error and loading. The peers fail in ways of their own, and each is a result."""
    target = source.with_name("half.onnx")
    try:
        convert(source, target)
    except Exception:
        return "fails | | | "
    cells = f"{target.stat().st_size / 1e6:.0f} MB | {oracle.half_share(onnx.load(target), computed=True):.0%}"
    try:
        actual = oracle.run(target, samples, "rounded")
    except Exception:
        return f"{cells} | does not run | {loads_by_default(target)}"
    error = oracle.error(oracle.run(source, samples), actual)
    return f"{cells} | {f'{error:.2g}' if np.isfinite(error) else 'NaN or infinite'} | {loads_by_default(target)}"


def compare(name: str, tool: Path, work: Path) -> None:
    source, hint = work / "model.onnx", work / "sample.npz"
    first, *unseen = MODELS[name](name, source)
    np.savez(hint, **first)
    converters: dict[str, Converter] = {
        "onnxsmith": convert_with_tool(tool),
        "onnxsmith `--sample-inputs`": convert_with_tool(tool, "--sample-inputs", hint),
        "onnxconverter-common": convert_with_common,
        "ONNX Runtime": convert_with_runtime,
    }
    heading = f"{name}, {source.stat().st_size / 1e6:.0f} MB"
    for label, convert in converters.items():
        print(f"| {heading} | {label} | {judged(convert, source, unseen)} |", flush=True)
        heading = ""


parser = argparse.ArgumentParser(prog="python -m bench.trained", description=__doc__)
parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of {', '.join(MODELS)} (default: all)")
parser.add_argument("--tool", type=Path, default=Path("build/release/bin/onnxsmith"), help="the program to measure")
arguments = parser.parse_args()
if unknown := set(arguments.models) - set(MODELS):
    parser.error(f"no such model: {', '.join(sorted(unknown))}")
print("| model | converter | size | weights in fp16 | error | loads |\n" + "| --- " * 6 + "|")
for model_name in arguments.models or MODELS:
    with tempfile.TemporaryDirectory() as folder:
        compare(model_name, arguments.tool, Path(folder))
