"""Provisions the private conda-forge environment, without root."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ROOT / "devtools" / "packages.txt"


def cache_folder() -> Path:
    """Shared by all checkouts, so that a second clone starts warm."""
    if chosen := os.environ.get("ONNXSMITH_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "onnxsmith"


def read_specs(packages: Path) -> list[str]:
    lines = (line.strip() for line in packages.read_text().splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def install_with_rattler(prefix: Path, specs: list[str]) -> None:
    """For machines without a conda client."""
    with tempfile.TemporaryDirectory() as folder:
        python = str(Path(folder) / "bin" / "python")
        if subprocess.run([sys.executable, "-m", "venv", folder], capture_output=True, check=False).returncode:
            sys.exit("error: Python cannot make a venv here. Install python3-venv or micromamba, and try again.")
        subprocess.run([python, "-m", "pip", "install", "--quiet", "py-rattler>=0.9,<1"], check=True)
        subprocess.run([python, str(ROOT / "devtools" / "rattler_install.py"), str(prefix), *specs], check=True)


def install(prefix: Path, specs: list[str]) -> None:
    client = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if client is None:
        install_with_rattler(prefix, specs)
        return
    command = [client, "create", "--yes", "--prefix", str(prefix), "--override-channels", "-c", "conda-forge"]
    subprocess.run([*command, *specs], check=True, stdout=sys.stderr)


def provision(packages: Path = PACKAGES) -> Path:
    """The prefix of the environment for a package list, installed on first use."""
    specs = read_specs(packages)
    prefix = cache_folder() / f"env-{hashlib.sha256(' '.join(specs).encode()).hexdigest()[:12]}"
    complete = prefix / ".complete"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Installing {packages.name} into {prefix} (once)", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            install(prefix, specs)
            complete.touch()
    return prefix


def variables(prefix: Path) -> dict[str, str]:
    """The process environment with the private tools first, and without the user's compiler settings."""
    foreign = {"CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CPATH", "PYTHONPATH", "PYTHONHOME"}
    return {name: value for name, value in os.environ.items() if name not in foreign} | {
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}",
        "PYTHONNOUSERSITE": "1",
        "CCACHE_DIR": str(cache_folder() / "ccache"),
        "CCACHE_BASEDIR": str(ROOT),
    }
