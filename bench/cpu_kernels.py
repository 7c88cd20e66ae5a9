"""Prints the CPU kernel table of the installed ONNX Runtime, in the format of src/targets/tables/."""

from __future__ import annotations

import re

import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

OPEN_END = 2**31 - 1

kernels: dict[tuple[str, int, int], dict[str, set[str]]] = {}
for kernel in get_all_opkernel_def():
    first, last = kernel.version_range
    if kernel.provider == "CPUExecutionProvider" and kernel.domain in ("", "ai.onnx.ml", "com.microsoft"):
        # An open range serves its first version only.
        key = (".".join(filter(None, [kernel.domain, kernel.op_name])), first, first if last == OPEN_END else last)
        constraints = kernels.setdefault(key, {})
        for name, types in kernel.type_constraints.items():
            constraints.setdefault(name, set()).update(re.findall(r"^tensor\((\w+)\)$", "\n".join(types), re.M))

rows: list[tuple[str, int, int, str]] = [("", 0, 0, "")]
for (operator, first, last), constraints in sorted(kernels.items()):
    text = " ".join(f"{name}={','.join(sorted(types))}" for name, types in sorted(constraints.items()) if types)
    if rows[-1][::3] == (operator, text) and rows[-1][2] + 1 >= first:
        first = rows.pop()[1]
    rows.append((operator, first, last, text))
print(f"# ONNX Runtime {onnxruntime.__version__} on x86-64, from its kernel registry")
for row in rows[1:]:
    print("\t".join(map(str, row)).rstrip())
