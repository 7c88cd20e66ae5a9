"""Tests a cross build as its wheel installs it: under Wine, or under qemu."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from devtools import environment
from devtools.cross import debian
from devtools.cross.toolchains import WINDOWS, tools_python
from devtools.cross.wheels import CrossBuild
from devtools.environment import ROOT

PLATFORM_TESTS = ROOT / "tests" / "platforms"
FILE_SAFETY_TESTS = ["tests/format/test_data_safety.py", "tests/format/test_files.py"]
NEOVERSE_N1 = """processor\t: {}
Features\t: fp asimd
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x3
CPU part\t: 0xd0c
CPU revision\t: 1

"""


def write_launcher(path: Path, *command: str | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


def install_under_wine(build: CrossBuild, wheel: Path, place: Path, variables: dict[str, str]) -> list[str | Path]:
    debian.require(["wine", "wine64"])
    variables |= {"WINEPREFIX": str(environment.cache_folder() / "wine"), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
    python = Path(shutil.copytree(build.toolchain.root, place / "python", symlinks=True)) / "python.exe"
    # Wine's console cannot take every kind of stream, but it takes pipes.
    command: list[str | Path] = ["wine", python, "-m", "pip", "install", "--no-index", "--no-compile", wheel]
    done = subprocess.run(command, env=variables, input=b"", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    print(done.stdout.decode(errors="replace"))
    done.check_returncode()
    programs = python.parent / "Lib" / "site-packages" / "onnxsmith" / "bin"
    write_launcher(place / "bin" / "onnxsmith", "wine", programs / "onnxsmith.exe")
    write_launcher(place / "bin" / "python", "wine", python)
    return ["wine", shutil.copy(build.folder / "bin" / "onnxsmith_tests.exe", programs)]


def install_under_qemu(build: CrossBuild, wheel: Path, place: Path, variables: dict[str, str]) -> list[str | Path]:
    debian.require(["qemu-user"])
    root = place / "root"
    (root / "proc").mkdir(parents=True)
    for name in "lib", "lib64":
        (root / name).symlink_to(build.toolchain.compiler / build.platform.triple / "sysroot" / "lib64")
    # ONNX Runtime crashes on this machine's own description.
    (root / "proc" / "cpuinfo").write_text("".join(map(NEOVERSE_N1.format, range(os.cpu_count() or 1))))
    variables |= {"QEMU_LD_PREFIX": str(root), "QEMU_CPU": "neoverse-n1"}
    build.call(tools_python(), "-m", "wheel", "unpack", wheel, "--dest", place / "wheel")
    next(place.glob("wheel/*/*.data/data")).rename(place / "arm")
    write_launcher(place / "bin" / "onnxsmith", "qemu-aarch64", place / "arm" / "bin" / "onnxsmith")
    # The kernel may not know how to start a program for Arm.
    worker = place / "arm" / "libexec" / "onnxsmith-runtime"
    write_launcher(worker, "qemu-aarch64", worker.rename(worker.with_suffix(".arm")))
    return ["qemu-aarch64", shutil.copy(build.folder / "bin" / "onnxsmith_tests", place / "arm" / "bin")]


def test(build: CrossBuild, native_tool: Path, arguments: list[str]) -> None:
    """With arguments, only pytest runs, and takes them. It stays on this machine, and starts the emulated tool."""
    build.build("onnxsmith_tests")
    wheel = build.wheel(ROOT / "dist")
    place = build.folder / "emulated"
    shutil.rmtree(place, ignore_errors=True)
    variables = build.toolchain.variables | {"ONNXSMITH_BUILD": str(place), "ONNXSMITH_NATIVE_TOOL": str(native_tool)}
    is_windows = build.platform is WINDOWS
    unit_tests = (install_under_wine if is_windows else install_under_qemu)(build, wheel, place, variables)
    if not arguments:
        subprocess.run([*unit_tests, "--gtest_brief=1"], env=variables, check=True)
        arguments = [str(PLATFORM_TESTS / "test_emulated.py")]
        if is_windows:
            unshown = environment.specs_in((PLATFORM_TESTS / "not_under_wine.txt").read_text())
            arguments += [str(PLATFORM_TESTS / "test_windows.py"), *FILE_SAFETY_TESTS]
            arguments += [f"--deselect={name}" for name in unshown]
    subprocess.run(["python", "-m", "pytest", "-q", *arguments], cwd=ROOT, env=variables, check=True)
