"""Reads the kernel registry of the installed onnxruntime or onnxruntime-gpu."""

from __future__ import annotations

import ctypes
import platform
import re
import subprocess
import tempfile
from pathlib import Path

import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

from devtools.tables.kernels import Kernel, tensor_types

OPEN_END = 2**31 - 1

# To list its kernels, onnxruntime-gpu makes its CUDA and TensorRT providers, which call these functions. The list does
# not depend on their answers, so functions that return 0 stand in for the driver, the device and TensorRT.
STAND_IN_LIBRARIES = ("libcuda.so.1", "libnvinfer.so.10", "libnvonnxparser.so.10")
STAND_IN_FUNCTIONS = (
    r"cu[A-Z]\w+|cuda(?:SetDevice|DeviceSynchronize|GetDeviceProperties|MemGetInfo)"
    r"|create\w+_INTERNAL|getInferLibVersion|getPluginRegistry"
)


def load_stand_ins() -> None:
    providers = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime_providers_*.so")
    undefined = subprocess.check_output(["nm", "--dynamic", "--undefined-only", *providers], text=True)
    names = set(re.findall(rf" U ({STAND_IN_FUNCTIONS})\b", undefined))
    code = "".join(f"long {name}(void) {{ return 0; }}\n" for name in names)
    with tempfile.TemporaryDirectory() as folder:
        for library in STAND_IN_LIBRARIES:
            path = str(Path(folder, library))
            command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{library}", "-o", path, "-xc", "-"]
            subprocess.run(command, input=code, text=True, check=True)
            ctypes.CDLL(path, ctypes.RTLD_GLOBAL)


def read(provider: str) -> tuple[str, list[Kernel]]:
    available = onnxruntime.get_available_providers()
    if provider not in available:
        raise SystemExit(f"error: the installed ONNX Runtime has no {provider}")
    if "CUDAExecutionProvider" in available:
        load_stand_ins()
    kernels = []
    for kernel in get_all_opkernel_def():
        if kernel.provider == provider:
            first, last = kernel.version_range
            types = {key: tensor_types(spellings) for key, spellings in kernel.type_constraints.items()}
            kernels.append(Kernel(kernel.domain, kernel.op_name, first, None if last == OPEN_END else last, types))
    machine = platform.machine().replace("_", "-")
    return f"ONNX Runtime {onnxruntime.__version__} on {machine}, from its kernel registry", kernels
