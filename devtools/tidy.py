"""Runs clang-tidy on every translation unit, skipping those whose content has passed before."""

from __future__ import annotations

import hashlib
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from devtools.environment import ROOT, cache_folder, clang_arguments

PROJECT_INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
INCLUDE_ROOTS = [ROOT / "src", ROOT / "include", ROOT / "tests"]


def project_files_of(source: Path) -> list[Path]:
    """The file and the project headers that it reaches. Other headers are fixed by the environment."""
    found, pending = {source}, [source]
    while pending:
        for name in PROJECT_INCLUDE.findall(pending.pop().read_text()):
            headers = {root / name for root in INCLUDE_ROOTS if (root / name).exists()} - found
            found |= headers
            pending += headers
    return sorted(found)


def content_key(source: Path, command: str, prefix: Path) -> str:
    digest = hashlib.sha256(f"{prefix.name} {command.replace(str(ROOT), '')}".encode())
    for path in [ROOT / ".clang-tidy", *project_files_of(source)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def check(build: Path, prefix: Path, variables: dict[str, str]) -> bool:
    passed = cache_folder() / "tidy"
    passed.mkdir(exist_ok=True)
    extras = [f"--extra-arg={flag}" for flag in clang_arguments(prefix)]

    def check_one(entry: dict[str, str]) -> bool:
        mark = passed / content_key(Path(entry["file"]), entry["command"], prefix)
        if mark.exists():
            return True
        command = ["clang-tidy", "--quiet", "-p", str(build), *extras, entry["file"]]
        result = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        if result.returncode:
            print(result.stdout or result.stderr, end="", flush=True)
            return False
        mark.touch()
        return True

    entries = json.loads((build / "compile_commands.json").read_text())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check_one, entries))
    print(f"clang-tidy: {results.count(True)} of {len(results)} files clean")
    return all(results)
