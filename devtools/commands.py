"""The subcommands of ./dev."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from devtools import environment, onnx_libraries, tidy
from devtools.cross import emulation, macos
from devtools.cross.toolchains import PLATFORMS, Toolchain
from devtools.cross.wheels import CrossBuild
from devtools.environment import ROOT


class Workspace:
    """One build folder, and the programs of the private environment."""

    def __init__(self, is_sanitized: bool = False) -> None:
        if is_sanitized and environment.takes_system_route():
            sys.exit("error: the sanitizers need the Clang of ONNXSMITH_TOOLCHAIN=conda.")
        self.prefix = environment.provision()
        self.is_sanitized = is_sanitized
        plain = "system" if environment.takes_system_route() else "release"
        self.folder = ROOT / "build" / ("sanitize" if is_sanitized else plain)
        self.tool = self.folder / "bin" / "onnxsmith"
        self.variables = environment.variables(self.prefix) | {"ONNXSMITH_BUILD": str(self.folder)}

    def call(self, *command: str | Path, quiet: bool = False) -> None:
        """With `quiet`, stdout is left to the program that ./dev run starts."""
        subprocess.run(command, cwd=ROOT, env=self.variables, check=True, stdout=sys.stderr if quiet else None)

    def configure(self, folder: Path, **extra_settings: str) -> None:
        stamp = folder / "environment.txt"
        if stamp.exists() and stamp.read_text() == f"{ROOT}\n{self.prefix}":
            self.call("ninja", "-C", folder, "--quiet", "build.ninja", quiet=True)
            return
        # Only the pinned compiler's warnings are known.
        is_pinned = "ON" if environment.is_conda(self.prefix) and not self.is_sanitized else "OFF"
        checks = {"CMAKE_COMPILE_WARNING_AS_ERROR": is_pinned, "CMAKE_EXPORT_COMPILE_COMMANDS": "ON"}
        settings = environment.cmake_settings(self.prefix) | checks | extra_settings
        if self.is_sanitized:
            settings |= environment.sanitizer_settings(self.prefix)
        defines = [f"-D{name}={value}" for name, value in settings.items()]
        self.call("cmake", "--fresh", "--log-level=WARNING", "-G", "Ninja", "-B", folder, *defines, quiet=True)
        stamp.write_text(f"{ROOT}\n{self.prefix}")

    def build(self, target: str) -> None:
        self.configure(self.folder)
        self.call("ninja", "-C", self.folder, f"-j{len(os.sched_getaffinity(0))}", target, quiet=True)


def sources(*patterns: str) -> list[Path]:
    folders = ["bench", "devtools", "examples", "include", "python", "src", "tests"]
    return sorted(path for folder in folders for pattern in patterns for path in (ROOT / folder).rglob(pattern))


def platform_among(arguments: list[str], choices: list[str]) -> tuple[str | None, list[str]]:
    """The value of --platform, and the other arguments."""
    parser = argparse.ArgumentParser(prog="./dev", add_help=False, allow_abbrev=False)
    parser.add_argument("--platform", choices=choices)
    given, others = parser.parse_known_args(arguments)
    if given.platform and environment.takes_system_route():
        sys.exit("error: building for another platform needs x86-64 and ONNXSMITH_TOOLCHAIN=conda.")
    return given.platform, others


def build(workspace: Workspace, _: list[str]) -> None:
    """build build/release/bin/onnxsmith"""
    workspace.build("onnxsmith_cli")


def run(workspace: Workspace, arguments: list[str]) -> None:
    """build, then run onnxsmith with the remaining arguments"""
    workspace.build("onnxsmith_cli")
    os.execv(workspace.tool, [str(workspace.tool), *arguments])


def test(workspace: Workspace, arguments: list[str]) -> None:
    """build and run all tests; with arguments, only pytest runs, and takes them; --sanitize for ASan and UBSan;
    --platform windows, linux-aarch64 or macos for another platform"""
    platform, arguments = platform_among(arguments, [*PLATFORMS, "macos"])
    if platform == "macos":
        macos.compile_platform_layer(workspace.prefix)
        return
    if platform:
        workspace.build("onnxsmith_cli")
        emulation.test(CrossBuild(Toolchain(PLATFORMS[platform], workspace.prefix)), workspace.tool, arguments)
        return
    if "--sanitize" in arguments:
        workspace, arguments = Workspace(is_sanitized=True), [each for each in arguments if each != "--sanitize"]
    workspace.build("all")
    if not arguments:
        workspace.call(workspace.folder / "bin" / "onnxsmith_tests", "--gtest_brief=1")
    workspace.call("python", "-m", "pytest", "-q", *arguments)


def fuzz(_: Workspace, arguments: list[str]) -> None:
    """fuzz the readers and the pipeline (./dev fuzz --help)"""
    workspace = Workspace(is_sanitized=True)
    if not {"-h", "--help"} & set(arguments):
        workspace.build("all")
    workspace.call("python", ROOT / "tests" / "fuzz" / "run.py", *arguments)


def lint(workspace: Workspace, _: list[str]) -> None:
    """run clang-format, clang-tidy, ruff and mypy"""
    workspace.call("clang-format", "--dry-run", "--Werror", *sources("*.cpp", "*.h"))
    workspace.call("ruff", "format", "--check", "--quiet")
    workspace.call("ruff", "check", "--quiet")
    workspace.call("mypy")
    # Most of its time goes into the standard headers, so it reads the sources in the units that the build makes.
    workspace.configure(workspace.folder)
    if not tidy.check(workspace.folder, workspace.prefix, workspace.variables):
        sys.exit(1)


def reformat(workspace: Workspace, _: list[str]) -> None:
    """format all C++ and Python in place"""
    workspace.call("clang-format", "-i", *sources("*.cpp", "*.h"))
    workspace.call("ruff", "check", "--quiet", "--select", "I", "--fix")
    workspace.call("ruff", "format", "--quiet")


def wheel(workspace: Workspace, arguments: list[str]) -> None:
    """build a self-contained wheel into dist/; --platform windows or linux-aarch64 for another platform"""
    platform, others = platform_among(arguments, list(PLATFORMS))
    if others:
        sys.exit(f"error: ./dev wheel takes only --platform, and not {others[0]}.")
    if platform:
        CrossBuild(Toolchain(PLATFORMS[platform], workspace.prefix)).wheel(ROOT / "dist")
        return
    workspace.call("python", "-m", "pip", "wheel", "--no-deps", "--wheel-dir", ROOT / "dist", ROOT)


def bench(workspace: Workspace, arguments: list[str]) -> None:
    """run the benchmarks (./dev bench --help)"""
    workspace.build("onnxsmith_cli")
    workspace.call("python", "-m", "bench", "--tool", workspace.tool, *arguments)


def upgrade(workspace: Workspace, _: list[str]) -> None:
    """move to the newest onnx and onnxruntime on PyPI, rewrite the tables that come from them, and test"""
    onnx_libraries.pin_newest(workspace.prefix, workspace.variables)
    workspace = Workspace()
    for table in ("schemas", "cpu"):
        workspace.call("python", "-m", "devtools.tables", table)
    test(workspace, ["--all-operator-tests"])


COMMANDS: dict[str, Callable[[Workspace, list[str]], None]] = {
    "build": build,
    "run": run,
    "test": test,
    "fuzz": fuzz,
    "lint": lint,
    "format": reformat,
    "wheel": wheel,
    "bench": bench,
    "upgrade": upgrade,
}


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in COMMANDS:
        asked = arguments[:1] in (["-h"], ["--help"])
        lines = [f"  {name:8}{command.__doc__}" for name, command in COMMANDS.items()]
        print("usage: ./dev COMMAND [ARGUMENTS]", *lines, sep="\n", file=sys.stdout if asked else sys.stderr)
        return 0 if asked else 2
    try:
        COMMANDS[arguments[0]](Workspace(), arguments[1:])
    except subprocess.CalledProcessError as failure:
        print(f"error: {Path(failure.cmd[0]).name} failed; its output is above", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
