"""bundle.py INSTALLED TOOLCHAIN: makes an installed onnxsmith independent of the toolchain that built it."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from devtools import environment

# Compiled in from their headers, so no library file leads to them.
HEADER_PACKAGES = {"eigen", "cli11", "nlohmann_json", "xxhash"}
# What manylinux lets a wheel take from the system.
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*")


def dynamic_section(path: Path, toolchain: Path) -> str:
    objdump = next(toolchain.glob("bin/*-objdump"), Path("objdump"))
    return subprocess.run([objdump, "-p", path], capture_output=True, text=True, check=True).stdout


def copy_libraries(programs: list[Path], toolchain: Path, folder: Path) -> set[Path]:
    """Copies what the programs need, and what that needs in turn. Returns the originals."""
    originals = {(toolchain / "lib" / "libonnxruntime.so").resolve()}
    pending = [*programs, Path(shutil.copy(next(iter(originals)), folder / "libonnxruntime.so"))]
    while pending:
        path = pending.pop()
        section = dynamic_section(path, toolchain)
        for name in re.findall(r"NEEDED\s+(\S+)", section):
            source = toolchain / "lib" / name
            if source.exists() and not (folder / name).exists():
                originals.add(source.resolve())
                pending.append(Path(shutil.copy(source, folder / name)))
            elif not source.exists() and environment.is_conda(toolchain) and not SYSTEM_LIBRARIES.fullmatch(name):
                sys.exit(f"error: {path.name} needs {name}, which manylinux does not promise")
        newest = max(map(int, re.findall(r"0x\w+ 0x\w+ \d+ GLIBC_2\.(\d+)", section)), default=0)
        if environment.is_conda(toolchain) and newest > environment.OLDEST_GLIBC_MINOR:
            sys.exit(f"error: {path.name} needs glibc 2.{newest}, which is newer than the wheel's tag says")
        if str(toolchain) in section:
            sys.exit(f"error: {path.name} still looks for libraries in {toolchain}")
    return originals


def copy_conda_licences(libraries: set[Path], toolchain: Path, folder: Path) -> None:
    for path in toolchain.glob("conda-meta/*.json"):
        package = json.loads(path.read_text())
        is_bundled = not libraries.isdisjoint(toolchain / file for file in package["files"])
        if not is_bundled and package["name"] not in HEADER_PACKAGES:
            continue
        texts = Path(package["extracted_package_dir"], "info", "licenses")
        if texts.exists():
            shutil.copytree(texts, folder / package["name"], dirs_exist_ok=True)
        elif not package["name"].startswith(("libgcc", "libstdcxx")):
            sys.exit(f"error: {package['name']} has no licence in the package cache. Remove {toolchain} and retry.")


def copy_other_licences(toolchain: Path, runtime_library: Path, folder: Path) -> None:
    """Those of the libraries that were built from source, and of ONNX Runtime."""
    for path in toolchain.glob("*-LICENSE"):
        shutil.copy(path, folder)
    for name in ("LICENSE", "ThirdPartyNotices.txt"):
        shutil.copy(runtime_library.parent.parent / name, folder / f"onnxruntime-{name}")


def main(installed: Path, toolchain: Path) -> None:
    libraries, licences = installed / "libexec" / "onnxsmith", installed / "share" / "onnxsmith" / "licenses"
    libraries.mkdir(parents=True, exist_ok=True)
    licences.mkdir(parents=True, exist_ok=True)
    originals = copy_libraries(
        [installed / "bin/onnxsmith", installed / "libexec/onnxsmith-runtime"], toolchain, libraries
    )
    if environment.is_conda(toolchain):
        copy_conda_licences(originals, toolchain, licences)
        # GCC's runtime libraries keep theirs here.
        shutil.copytree(toolchain / "share" / "licenses", licences, dirs_exist_ok=True)
    copy_other_licences(toolchain, (toolchain / "lib" / "libonnxruntime.so").resolve(), licences)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
