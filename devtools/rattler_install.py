"""rattler_install.py [--alone] [--platform NAME] PREFIX SPEC...: installs conda-forge packages with py-rattler.

With --alone, it takes the first package and none of its dependencies.
"""

from __future__ import annotations

import argparse
import asyncio
import os
import sys

import rattler


async def install(prefix: str, specs: list[str], alone: bool, foreign: str | None) -> None:
    # Only the lenient parser takes conda's name=version=build.
    parsed = [rattler.MatchSpec(spec, strict=False) for spec in specs]
    platform = rattler.Platform(foreign) if foreign else rattler.Platform.current()
    system = [package.into_generic() for package in rattler.VirtualPackage.detect()]
    if platform.is_windows:
        name, version = rattler.PackageName("__win"), rattler.Version("10")
        system = [rattler.GenericVirtualPackage(name, version, rattler.package.BuildString("0"))]
    records = await rattler.solve(
        ["conda-forge"], parsed, platforms=[platform, rattler.Platform("noarch")], virtual_packages=system
    )
    wanted = [record for record in records if not alone or parsed[0].matches(record)]
    await rattler.install(wanted, prefix, platform=platform, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--platform")
    parser.add_argument("prefix")
    parser.add_argument("specs", nargs="+")
    given = parser.parse_args()
    asyncio.run(install(given.prefix, given.specs, given.alone, given.platform))
    # Its threads can crash the interpreter while that shuts down.
    os._exit(0)
