"""Provisions the private toolchain, without root: from conda-forge, or else around the system's own."""

from __future__ import annotations

import fcntl
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from devtools import onnx_libraries, system_route

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ROOT / "devtools" / "packages.txt"
OLDEST_GLIBC_MINOR = 28  # that of the sysroot in packages.txt


def cache_folder() -> Path:
    """Shared by all checkouts, so that a second clone starts warm."""
    if chosen := os.environ.get("ONNXSMITH_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "onnxsmith"


def specs_in(text: str) -> list[str]:
    return [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]


def read_specs(with_test_tools: bool) -> list[str]:
    text = PACKAGES.read_text()
    return specs_in(text if with_test_tools else text.split("# Tests")[0])


def install_with_rattler(prefix: Path, specs: list[str]) -> None:
    """For machines without a conda client."""
    with tempfile.TemporaryDirectory() as folder:
        python = str(Path(folder) / "bin" / "python")
        clean = variables(Path(folder))
        if subprocess.run([sys.executable, "-m", "venv", folder], env=clean, capture_output=True).returncode:
            sys.exit("error: Python cannot make a venv here. Install python3-venv or micromamba, and try again.")
        subprocess.run([python, "-m", "pip", "install", "--quiet", "py-rattler>=0.9,<1"], env=clean, check=True)
        subprocess.run(
            [python, str(ROOT / "devtools" / "rattler_install.py"), str(prefix), *specs], env=clean, check=True
        )


def install(prefix: Path, specs: list[str]) -> None:
    client = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if client is None:
        install_with_rattler(prefix, specs)
        return
    command = [client, "create", "--yes", "--prefix", str(prefix), "--override-channels", "-c", "conda-forge"]
    subprocess.run([*command, *specs], check=True, stdout=sys.stderr)


def takes_system_route() -> bool:
    chosen = os.environ.get("ONNXSMITH_TOOLCHAIN") or ("conda" if platform.machine() == "x86_64" else "system")
    if chosen not in ("conda", "system"):
        sys.exit(f"error: ONNXSMITH_TOOLCHAIN is {chosen!r}. Set it to conda or system.")
    return chosen == "system"


def prefix_for(specs: list[str]) -> Path:
    return cache_folder() / f"env-{hashlib.sha256(' '.join(specs).encode()).hexdigest()[:12]}"


def made_once(folder: Path, contents: str, make: Callable[[Path], object]) -> Path:
    """Starts over where an earlier attempt was cut off."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            print(f"Installing {contents} into {folder} (once)", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            (folder / ".complete").touch()
    return folder


def provision(with_test_tools: bool = True) -> Path:
    """The prefix of the toolchain, installed on first use. One with the test tools serves for building too."""
    pins = specs_in(onnx_libraries.PINS.read_text())
    has_all = (prefix_for(read_specs(with_test_tools=True) + pins) / ".complete").exists()
    specs = system_route.PYPI_PACKAGES if takes_system_route() else read_specs(with_test_tools or has_all)

    def make(prefix: Path) -> None:
        if takes_system_route():
            system_route.install(prefix, variables(prefix))
        else:
            install(prefix, specs)
        onnx_libraries.install(prefix, pins, variables(prefix))

    return made_once(prefix_for(specs + pins), "the toolchain", make)


def is_conda(prefix: Path) -> bool:
    return (prefix / "conda-meta").exists()


def cmake_settings(prefix: Path) -> dict[str, str | Path]:
    settings: dict[str, str | Path] = {"CMAKE_BUILD_TYPE": "Release", "CMAKE_PREFIX_PATH": prefix}
    if is_conda(prefix):
        compiler = prefix / "bin" / "g++"
        settings |= {
            "CMAKE_CXX_COMPILER": compiler,
            "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
            "CMAKE_LINKER_TYPE": "MOLD",
        }
    return settings


def clang_arguments(prefix: Path) -> list[str]:
    """Points clang at the environment's libstdc++, sysroot and headers, which g++ finds by itself."""
    gcc = next(prefix.glob("lib/gcc/*/*/crtbegin.o")).parent
    triple = gcc.parent.name
    sysroot, headers = prefix / triple / "sysroot", prefix / "include"
    return [f"--target={triple}", f"--gcc-install-dir={gcc}", f"--sysroot={sysroot}", f"-isystem{headers}"]


def sanitizer_settings(prefix: Path) -> dict[str, str | Path]:
    """Clang, since GCC has no libFuzzer."""
    return {
        "CMAKE_CXX_COMPILER": next(prefix.glob("bin/clang++-*")),
        "CMAKE_CXX_FLAGS": shlex.join(clang_arguments(prefix)),
        "CMAKE_EXE_LINKER_FLAGS": shlex.join([f"-L{prefix / 'lib'}", f"-Wl,-rpath,{prefix / 'lib'}"]),
        "ONNXSMITH_SANITIZE": "ON",
    }


def variables(prefix: Path) -> dict[str, str]:
    """The process environment with the private tools first, and without the user's compiler settings."""
    foreign = {"CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CPATH", "PYTHONPATH", "PYTHONHOME"}
    foreign |= {"VIRTUAL_ENV", "CONDA_PREFIX"}
    return {name: value for name, value in os.environ.items() if name not in foreign} | {
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}",
        "PYTHONNOUSERSITE": "1",
        "ORT_DISABLE_TELEMETRY": "1",
        "CCACHE_DIR": str(cache_folder() / "ccache"),
        "CCACHE_BASEDIR": str(ROOT),
    }
