"""Reads a copy of ONNX Runtime's docs/OperatorKernels.md."""

from __future__ import annotations

import re
from pathlib import Path

from devtools.tables.kernels import Kernel, tensor_types


def versions_of(cell: str) -> tuple[int, int | None]:
    """Reads `13`, `[7, 12]` or `14+`."""
    numbers = [int(number) for number in re.findall(r"\d+", cell)]
    return numbers[0], None if cell.endswith("+") else numbers[-1]


def release_of(path: Path) -> str:
    """The document does not name its release, but the source tree around it does."""
    number = path.resolve().parent.parent / "VERSION_NUMBER"
    if not number.exists():
        raise SystemExit(f"error: {path} is not in a source tree of ONNX Runtime, so name its release with --release")
    return number.read_text(encoding="utf-8").strip()


def read(provider: str, path: Path, release: str | None) -> tuple[str, list[Kernel]]:
    """The document merges the kernels of one range, so it may accept a mix of types that none of them takes."""
    section = path.read_text(encoding="utf-8").partition(f"## Operators implemented by {provider}\n")[2]
    kernels = []
    domain = operator = ""
    for line in section.partition("\n## ")[0].splitlines():
        if heading := re.match(r"\|\*\*Operator Domain:\*\* \*([\w.]+)\*", line):
            domain = "" if heading[1] == "ai.onnx" else heading[1]
        elif row := re.fullmatch(r"\|(\w*)\|[^|]*\|(\d+\+?|\[\d+, \d+\])\|([^|]*)\|", line):
            operator = row[1] or operator
            constraints = re.findall(r"\*\*(\w+)\*\* = ([^<]*)", row[3])
            types = {key: tensor_types(spellings.strip().split(", ")) for key, spellings in constraints}
            kernels.append(Kernel(domain, operator, *versions_of(row[2]), types))
        elif "tensor(" in line:
            raise SystemExit(f"error: {path} has a row of an unknown form: {line}")
    return f"ONNX Runtime {release or release_of(path)}, from docs/OperatorKernels.md", kernels
