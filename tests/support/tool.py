"""Runs the built tool, and makes small models for it."""

import contextlib
import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from support import judging, oracle

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ONNXSMITH_BUILD", ROOT / "build" / "release"))
TOOL = BUILD / "bin" / "onnxsmith"


def run(*arguments, **options):
    return subprocess.run([TOOL, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def assert_no_process_in_session(session):
    def living():
        for path in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                state, _, _, owner = path.read_text().rsplit(")", 1)[1].split()[:4]
                if int(owner) == session and state != "Z":
                    return True
        return False

    deadline = time.monotonic() + 30
    while living():
        assert time.monotonic() < deadline, "a process was left behind"
        time.sleep(0.01)


def parse(text, opset=17, ir=10, imports="", **weights):
    """A model from the text of its graph and functions, with numpy arrays as further initializers."""
    model = onnx.parser.parse_model(f'<ir_version: {ir}, opset_import: ["" : {opset}{imports}]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def parse_case(text):
    """A model from a case of a rule's golden test."""
    opset = re.search(r"^# opset: (\d+)", text, re.M)
    imports = "".join(f', "{domain}" : 1' for domain in ("local", "com.microsoft") if f"{domain}." in text)
    return parse(text, opset=opset[1] if opset else 17, imports=imports)


def noise(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(dtype)


@dataclass
class Result:
    source: Path
    output: Path
    status: int
    stderr: str
    report: dict

    @property
    def model(self):
        return onnx.load(self.output, format="protobuf")

    @property
    def ops(self):
        return dict(oracle.op_counts(self.model))

    @property
    def changes(self):
        return {change["rule"]: change["count"] for change in self.report["changes"]}

    @property
    def verdict(self):
        return self.report["verification"]

    def assert_valid(self):
        assert self.status == 0, self.stderr
        assert self.report["withdrawn"] == []
        judging.check_validity({}, oracle.load(self.source), self.model, self.output)
        return self

    def assert_equal(self, **case):
        self.assert_valid()
        judging.check_values(case, self.source, self.output)
        return self


def check_file(source, *flags):
    done = run("check", source, "--json", *flags)
    report = json.loads(done.stdout)
    assert done.returncode == any(finding["severity"] == "error" for finding in report["findings"])
    return report


def mended_by_target(report):
    return [finding for finding in report["findings"] if "--target" in (finding["fix"] or "")]


def optimize_file(source, output, *flags):
    done = run("optimize", source, "-o", output, "--json", *flags)
    report = json.loads(done.stdout)["models"][0] if done.stdout else {}
    return Result(Path(source), Path(output), done.returncode, done.stderr, report)
