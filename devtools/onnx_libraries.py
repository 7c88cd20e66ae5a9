"""ONNX and ONNX Runtime for both toolchains. They come from PyPI, which has new releases months before conda-forge."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PINS = Path(__file__).with_name("onnx-packages.txt")
INSTALL_SETTINGS = {"CMAKE_BUILD_TYPE": "Release", "CMAKE_INSTALL_LIBDIR": "lib", "CMAKE_INSTALL_MESSAGE": "NEVER"}
# Nearly all of libonnx runs once, to register schemas, so optimizing it would cost minutes and gain little.
BUILD_SETTINGS = {
    "CMAKE_CXX_FLAGS_RELEASE": "-O0 -w -DNDEBUG -D__ONNX_NO_DOC_STRINGS -ffunction-sections",
    "CMAKE_UNITY_BUILD_BATCH_SIZE": "24",
    "ONNX_GEN_PB_TYPE_STUBS": "OFF",
    "ONNX_USE_LITE_PROTO": "ON",
    "ONNX_USE_PROTOBUF_SHARED_LIBS": "ON",
    "ONNX_USE_UNITY_BUILD": "ON",
}


def call(variables: dict[str, str], *command: str | Path) -> None:
    subprocess.run(command, env=variables, check=True, stdout=sys.stderr)


def build_with_cmake(source: Path, prefix: Path, settings: dict[str, str], variables: dict[str, str]) -> None:
    """Builds a library, and installs it into `prefix`."""
    defines = [f"-D{name}={value}" for name, value in (INSTALL_SETTINGS | settings).items()]
    with tempfile.TemporaryDirectory() as folder:
        configure = ["cmake", "--log-level=ERROR", "-G", "Ninja", f"-DCMAKE_INSTALL_PREFIX={prefix}", *defines]
        call(variables, *configure, "-S", source, "-B", folder)
        call(variables, "ninja", "-C", folder, f"-j{len(os.sched_getaffinity(0))}", "install")


def pin_newest(prefix: Path, variables: dict[str, str]) -> None:
    command = [str(prefix / "bin" / "python"), "-m", "pip", "install", "--quiet", "--dry-run", "--report", "-"]
    command += ["--ignore-installed", "--no-deps", "onnx", "onnxruntime"]
    report = json.loads(subprocess.run(command, env=variables, check=True, stdout=subprocess.PIPE).stdout)
    pins = sorted(f"{each['metadata']['name']}=={each['metadata']['version']}" for each in report["install"])
    PINS.write_text("\n".join([PINS.read_text().splitlines()[0], *pins, ""]))


def install(prefix: Path, pins: list[str], variables: dict[str, str]) -> None:
    """Installs both Python packages, links the runtime's library into `prefix`, and builds libonnx there."""

    pip = [str(prefix / "bin" / "python"), "-m", "pip", "--quiet"]
    call(variables, *pip, "install", *pins)
    link = prefix / "lib" / "libonnxruntime.so"
    link.unlink(missing_ok=True)
    link.symlink_to(next(prefix.glob("lib/*/*/onnxruntime/capi/libonnxruntime.so.*")).resolve())
    build_libonnx(prefix, pins, variables, pip, {"CMAKE_PREFIX_PATH": str(prefix)})


def build_libonnx(
    prefix: Path, pins: list[str], variables: dict[str, str], pip: list[str], settings: dict[str, str]
) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx = next(pin for pin in pins if pin.startswith("onnx=="))
        call(variables, *pip, "download", "--no-deps", "--no-binary", "onnx", "-d", folder, onnx)
        shutil.unpack_archive(next(folder.glob("onnx-*.tar.gz")), folder / "source")
        source = next((folder / "source").iterdir())
        build_with_cmake(source, prefix, BUILD_SETTINGS | settings, variables)
        shutil.copy(source / "LICENSE", prefix / "onnx-LICENSE")
