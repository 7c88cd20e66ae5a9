"""Streaming: `optimize --no-verify` on generated weights, beside `cp` of the same files."""

from __future__ import annotations

import shutil
from pathlib import Path

from bench.measure import generate, measure_in_turn, size_of


def run(tool: Path, work: Path, runs: int) -> None:
    source, target = work / "in", work / "out"

    def reset() -> None:
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir()

    print("| weights | `cp` CPU | onnxsmith CPU | ratio | peak resident | output size |\n" + "| --- " * 6 + "|")
    for megabytes, flags in (1000, []), (3000, []), (1000, ["--precision", "fp16"]):
        source.mkdir()
        generate("weights", megabytes, source / "model.onnx")
        copy, ours = measure_in_turn(
            [
                ["cp", "--reflink=never", *source.iterdir(), target],
                [tool, "optimize", source / "model.onnx", "-o", target / "model.onnx", "--no-verify", *flags],
            ],
            runs,
            reset,
        )
        print(
            f"| {megabytes:,} MB{' to fp16' if flags else ''} | {copy.cpu_seconds:.2f} s | {ours.cpu_seconds:.2f} s "
            f"| {ours.cpu_seconds / copy.cpu_seconds:.2f} | {ours.peak_megabytes:.0f} MB "
            f"| {size_of(target / 'model.onnx') / size_of(source / 'model.onnx'):.1%} |",
            flush=True,
        )
        shutil.rmtree(source)
