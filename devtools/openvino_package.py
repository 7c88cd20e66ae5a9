"""OpenVINO's package, for the tests and for its table. Building needs nothing of it."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from devtools import environment

VERSION = "2026.5.1"


def provision() -> Path:
    """The folder that holds the package. It lies outside the toolchain, so that only those who ask for it find it."""

    def install(folder: Path) -> None:
        # Its dependencies are numpy, which the toolchain has, and a package that uploads telemetry.
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(folder)]
        subprocess.run([*command, f"openvino=={VERSION}"], check=True, stdout=sys.stderr)

    name = f"openvino-{VERSION.replace('.', '-')}-{sys.implementation.cache_tag}"
    return environment.made_once(environment.cache_folder() / name, "OpenVINO", install)
