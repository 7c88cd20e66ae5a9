"""rattler_install.py [--alone] PREFIX SPEC...: installs conda-forge packages with py-rattler.

With --alone, it takes the first package for x86-64 and none of its dependencies.
"""

from __future__ import annotations

import asyncio
import os
import sys

import rattler


async def install(prefix: str, specs: list[str], alone: bool) -> None:
    # Only the lenient parser takes conda's name=version=build.
    parsed = [rattler.MatchSpec(spec, strict=False) for spec in specs]
    platforms = [rattler.Platform("linux-64") if alone else rattler.Platform.current(), rattler.Platform("noarch")]
    records = await rattler.solve(
        ["conda-forge"], parsed, platforms=platforms, virtual_packages=rattler.VirtualPackage.detect()
    )
    wanted = [record for record in records if not alone or parsed[0].matches(record)]
    await rattler.install(wanted, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    arguments = [argument for argument in sys.argv[1:] if argument != "--alone"]
    asyncio.run(install(arguments[0], arguments[1:], "--alone" in sys.argv))
    # Its threads can crash the interpreter while that shuts down.
    os._exit(0)
