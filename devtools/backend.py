"""The build backend: scikit-build-core, on the toolchain that ./dev provisions."""

from __future__ import annotations

import os
import platform
import shlex
import sys
from typing import Any

from scikit_build_core import build as scikit_build
from scikit_build_core.build import build_sdist, prepare_metadata_for_build_wheel

from devtools import environment

__all__ = ["build_sdist", "build_wheel", "prepare_metadata_for_build_wheel"]


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    if sys.platform != "linux":
        sys.exit("error: onnxsmith builds only on Linux. For Windows, install the wheel of a release.")
    prefix = environment.provision(with_test_tools=False)
    settings = environment.cmake_settings(prefix) | {"ONNXSMITH_BUILD_TESTS": "OFF", "ONNXSMITH_BUNDLE_FROM": prefix}
    variables = environment.variables(prefix) | {
        "CMAKE_ARGS": shlex.join(f"-D{name}={value}" for name, value in settings.items()),
        "CMAKE_EXECUTABLE": str(prefix / "bin" / "cmake"),
        "CMAKE_BUILD_PARALLEL_LEVEL": str(len(os.sched_getaffinity(0))),
    }
    # devtools/bundle.py holds every file to this. The system's own libraries tie a wheel to the system.
    if environment.is_conda(prefix):
        variables["_PYTHON_HOST_PLATFORM"] = f"manylinux_2_{environment.OLDEST_GLIBC_MINOR}_{platform.machine()}"
    os.environ.clear()
    os.environ.update(variables)
    return str(scikit_build.build_wheel(wheel_directory, config_settings, None))
