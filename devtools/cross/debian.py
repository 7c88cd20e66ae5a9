"""What the cross builds take from Debian or Ubuntu."""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

# It fits the source of protobuf from the same release.
PROTOC = "/usr/bin/protoc"


def require(packages: list[str]) -> None:
    if not shutil.which("dpkg"):
        sys.exit(f"error: this needs Debian or Ubuntu, for its packages {', '.join(packages)}.")
    missing = [name for name in packages if subprocess.run(["dpkg", "-s", name], capture_output=True).returncode]
    if missing:
        sys.exit(f"error: packages are missing. Install them with\n  apt install {' '.join(missing)}")


def fetch_source(package: str, folder: Path) -> Path:
    """Unpacks a source package from the archives that apt is set up for, without root and without changing that."""
    require(["dpkg-dev"])
    listed = ["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)"]
    lines = set(subprocess.check_output([*listed, "Identifier: Packages"], text=True).splitlines())
    if not lines:
        sys.exit("error: apt knows no packages yet. Run `apt update` first.")
    (folder / "sources.list").write_text("\n".join(sorted(lines)))
    (folder / "lists" / "partial").mkdir(parents=True)
    keyrings = sorted(Path("/usr/share/keyrings").glob("*-archive-keyring.gpg"))
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": folder / "lists",
        "Dir::Cache": folder,
        **({"Dir::Etc::Trusted": keyrings[0]} if keyrings else {}),
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=True, stdout=sys.stderr)
    subprocess.run([*apt, "source", package], cwd=folder, check=True, stdout=sys.stderr)
    return next(path for path in folder.glob(f"{package}-*") if path.is_dir())
