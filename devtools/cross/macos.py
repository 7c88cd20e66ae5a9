"""Compiles the platform layer for macOS on Arm, with the Clang and the headers that Zig brings. Nothing is run."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

from devtools import environment
from devtools.environment import ROOT

ZIG = "ziglang==0.15.2"


def compile_platform_layer(host: Path) -> None:
    def install(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, ZIG], check=True)

    cache = environment.made_once(environment.cache_folder() / ZIG.replace("==", "-").replace(".", "-"), "Zig", install)
    sources = sorted(
        path for folder in ("platform", "platform/posix") for path in (ROOT / "src" / folder).glob("*.cpp")
    )
    with tempfile.TemporaryDirectory() as folder:
        # Of this machine's libraries, it may see only the one that the layer uses.
        Path(folder, "fmt").symlink_to(host / "include" / "fmt")
        compiler: list[str | Path] = [cache / "ziglang" / "zig", "c++", "-target", "aarch64-macos.14.0", "-std=c++20"]
        compiler += ["-Wall", "-Werror", f"-I{ROOT / 'src'}", f"-I{ROOT / 'include'}", f"-isystem{folder}"]
        for source in sources:
            subprocess.run([*compiler, "-c", source, "-o", Path(folder, "object.o")], check=True)
    print(f"{len(sources)} sources compile for macOS")
