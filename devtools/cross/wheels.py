"""Builds the programs for a platform, and packs them with all that they need."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from devtools import bundle
from devtools.cross.toolchains import WINDOWS, Toolchain, tools_python
from devtools.environment import ROOT
from devtools.onnx_libraries import call

# What every Windows has from version 10 on.
SYSTEM_DLLS = re.compile(
    r"(api-ms-win-.*|advapi32|bcrypt|crypt32|dbghelp|dxcore|dxgi|kernel32|ole32|setupapi|shell32|shlwapi|user32|ws2_32)"
    r"\.dll"
)
METADATA = "import devtools.backend, sys; devtools.backend.prepare_metadata_for_build_wheel(sys.argv[1])"


class CrossBuild:
    def __init__(self, toolchain: Toolchain) -> None:
        self.toolchain, self.platform = toolchain, toolchain.platform
        self.folder = ROOT / "build" / self.platform.name
        # The layout of an installation: bin/onnxsmith and what that needs.
        self.installed = self.folder / "installed"

    def call(self, *command: str | Path) -> None:
        call(self.toolchain.variables, *command)

    def build(self, *targets: str) -> None:
        settings = self.toolchain.cmake_settings() | {
            "CMAKE_BUILD_TYPE": "Release",
            "ONNXRUNTIME_LIBRARY": str(self.toolchain.runtime_library()),
            "ONNXSMITH_BUNDLE_FROM": str(self.toolchain.prefix),
            "SKBUILD_DATA_DIR": str(self.installed),
            "Python_EXECUTABLE": sys.executable,
        }
        defines = [f"-D{name}={value}" for name, value in settings.items()]
        self.call("cmake", "--log-level=WARNING", "-G", "Ninja", "-S", ROOT, "-B", self.folder, *defines)
        self.call("ninja", "-k0", "-C", self.folder, f"-j{len(os.sched_getaffinity(0))}", *targets)

    def install(self) -> None:
        self.build("onnxsmith_cli")
        shutil.rmtree(self.installed, ignore_errors=True)
        if self.platform is not WINDOWS:
            self.call("cmake", "--install", self.folder, "--strip")
            return
        programs, licences = self.installed / "bin", self.installed / "licenses"
        programs.mkdir(parents=True)
        licences.mkdir()
        for name in "onnxsmith.exe", "onnxsmith-runtime.exe":
            self.call(self.toolchain.program("strip"), self.folder / "bin" / name, "-o", programs / name)
        shutil.copy(self.toolchain.runtime_library(), programs)
        bundle.copy_conda_licences(self.copy_dlls(programs), self.toolchain.root, licences)
        bundle.copy_other_licences(self.toolchain.prefix, self.toolchain.runtime_library(), licences)
        for texts in self.toolchain.compiler.glob("**/share/licenses"):
            shutil.copytree(texts, licences, dirs_exist_ok=True)
        shutil.copy(ROOT / "LICENSE", licences)

    def copy_dlls(self, folder: Path) -> set[Path]:
        """Copies what the files of a folder need, and what that needs in turn. Returns the originals."""
        places = [*(self.toolchain.prefix / "bin").glob("*.dll"), *self.toolchain.compiler.glob("**/*.dll")]
        offered = {path.name.lower(): path for path in reversed(places)}
        originals, pending = set[Path](), list(folder.iterdir())
        while pending:
            path = pending.pop()
            headers = subprocess.check_output([self.toolchain.program("objdump"), "-p", path], text=True)
            for name in map(str.lower, re.findall(r"DLL Name: (\S+)", headers)):
                if SYSTEM_DLLS.fullmatch(name) or offered.get(name) in originals:
                    continue
                if name not in offered:
                    sys.exit(f"error: {path.name} needs {name}, which Windows does not promise")
                originals.add(offered[name])
                pending.append(Path(shutil.copy(offered[name], folder)))
        return originals

    def wheel(self, destination: Path) -> Path:
        """For Windows, a zip of the program goes beside it."""
        self.install()
        contents = self.folder / "wheel"
        shutil.rmtree(contents, ignore_errors=True)
        package = contents / "onnxsmith"
        shutil.copytree(ROOT / "python" / "onnxsmith", package, ignore=shutil.ignore_patterns("__pycache__"))
        subprocess.run([tools_python(), "-c", METADATA, contents], cwd=ROOT, env=self.toolchain.variables, check=True)
        information = next(contents.glob("*.dist-info"))
        tag = f"py3-none-{self.platform.wheel_tag}"
        (information / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
        destination.mkdir(exist_ok=True)
        if self.platform is WINDOWS:
            # In Scripts, which is on the PATH, its DLLs would be in other programs' way.
            shutil.copytree(self.installed, package, dirs_exist_ok=True)
            (information / "entry_points.txt").write_text("[console_scripts]\nonnxsmith = onnxsmith.__main__:command\n")
            shutil.make_archive(
                str(destination / f"{information.stem}-{self.platform.wheel_tag}"), "zip", self.installed
            )
        else:
            shutil.copytree(self.installed, contents / f"{information.stem}.data" / "data")
        self.call(tools_python(), "-m", "wheel", "pack", contents, "--dest-dir", destination)
        return destination / f"{information.stem}-{tag}.whl"
