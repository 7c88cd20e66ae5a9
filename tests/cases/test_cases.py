import json
import re
from pathlib import Path

import pytest
from support import judging, oracle, tool

CASES = sorted(Path(__file__).parent.glob("*/*.json"))


@pytest.mark.parametrize("flags", [[], ["--no-verify"]], ids=["verified", "unverified"])
@pytest.mark.parametrize("path", CASES, ids=lambda path: f"{path.parent.name}/{path.stem}")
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
    judging.check_gains(case, result.model, result.output)
