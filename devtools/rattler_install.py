"""rattler_install.py PREFIX SPEC...: installs conda-forge packages with py-rattler."""

from __future__ import annotations

import asyncio
import sys

import rattler


async def install(prefix: str, specs: list[str]) -> None:
    # Only the lenient parser takes conda's name=version=build.
    parsed = [rattler.MatchSpec(spec, strict=False) for spec in specs]
    records = await rattler.solve(["conda-forge"], parsed, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
