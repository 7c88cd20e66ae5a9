"""The second route to a toolchain: Debian's compiler and libraries, and the rest from PyPI."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from devtools.cross import debian

DEBIAN_PACKAGES = [
    "g++",
    "libabsl-dev",
    "libcli11-dev",
    "libeigen3-dev",
    "libfmt-dev",
    "libgtest-dev",
    "libhwy-dev",
    "libprotobuf-dev",
    "libxxhash-dev",
    "libzip-dev",
    "libturbojpeg0-dev",
    "libpng-dev",
    "libsndfile1-dev",
    "nlohmann-json3-dev",
    "protobuf-compiler",
]
PYPI_PACKAGES = ["cmake>=3.29", "ninja", "pillow", "pytest", "tokenizers", "py-rattler>=0.9,<1"]
RUNTIME_HEADERS = "onnxruntime-cpp=1.24.2=*cpu"


def require_debian_packages() -> None:
    """On other distributions, CMake says what is missing."""
    if shutil.which("dpkg"):
        debian.require(DEBIAN_PACKAGES)


def install(prefix: Path, variables: dict[str, str]) -> None:
    def call(*command: str | Path) -> None:
        subprocess.run(command, env=variables, check=True, stdout=sys.stderr)

    require_debian_packages()
    python = prefix / "bin" / "python"
    call(sys.executable, "-m", "venv", prefix)
    call(python, "-m", "pip", "install", "--quiet", *PYPI_PACKAGES)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # The wheel has no headers. They are the same on every architecture, so x86-64's package serves all.
        if headers := os.environ.get("ONNXRUNTIME_INCLUDE_DIR"):
            shutil.copytree(headers, prefix / "include" / "onnxruntime")
        elif not Path("/usr/include/onnxruntime").exists():
            installer = Path(__file__).with_name("rattler_install.py")
            call(python, installer, "--alone", "--platform", "linux-64", folder / "x86", RUNTIME_HEADERS)
            shutil.copytree(folder / "x86" / "include" / "onnxruntime", prefix / "include" / "onnxruntime")
