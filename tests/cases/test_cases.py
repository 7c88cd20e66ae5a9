import json
import re
from pathlib import Path

import pytest
from support import judging, oracle, tool

RUNS = [
    pytest.param(path, flags, id=f"{path.parent.name}/{path.stem}-{name}")
    for path in sorted(Path(__file__).parent.glob("*/*.json"))
    for name, flags in (("verified", []), ("unverified", ["--no-verify"]))
    if not (flags and json.loads(path.read_text()).get("needs_verification"))
]


@pytest.mark.parametrize(("path", "flags"), RUNS)
def test_case(path, flags, tmp_path):
    case = json.loads(path.read_text())
    source = next(model for suffix in (".onnx", ".onnxtxt") if (model := path.with_suffix(suffix)).exists())
    arguments = [each for each in case.get("args", []) if not (flags and each == "--require-verified")]
    result = tool.optimize_file(source, tmp_path / "out.onnx", *arguments, *flags)
    if "refused" in case:
        assert result.status == (2 if "--opset" in case.get("args", []) else 3)
        assert re.search(case["refused"], result.stderr)
        assert not result.output.exists()
        return
    assert result.status == 0, result.stderr
    assert result.report["withdrawn"] == []
    judging.check_validity(case, oracle.load(source), result.model, result.output)
    if not case.get("skip_run"):
        judging.check_values(case, path.parent / case.get("reference", source.name), result.output)
        assert result.verdict["status"] == ("skipped" if flags else case.get("verdict", "verified")), result.verdict
    limits = result.verdict["limits"]
    assert bool(limits) == ("limit" in case and not flags), limits
    assert all(case["limit"] in limit for limit in limits)
    judging.check_gains(case, result.model, result.output)
