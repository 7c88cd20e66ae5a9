"""The fuzzer is run by hand, so nothing else would notice that its driver is broken."""

import subprocess
import sys

from support import tool


def test_the_driver_starts_on_its_own(tmp_path):
    said = subprocess.check_output([sys.executable, tool.ROOT / "tests/fuzz/run.py", "--help"], cwd=tmp_path, text=True)
    assert "sample_file" in said
