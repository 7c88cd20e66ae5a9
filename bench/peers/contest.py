"""Runs every tool on every model, and has the results judged."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from bench import environments
from bench.measure import Cost, generate, measure, size_of, typical

PATIENCE = 60  # seconds for one tool on one model
REPEATED_BELOW = 3  # seconds; longer runs vary too little to be worth repeating
GENERATED = [("weights", 1000), ("weights", 3000), ("nodes", 20_000)]


@dataclass(frozen=True)
class Tool:
    name: str
    flags: tuple[str, ...] | None = None  # ours; a peer has none
    is_fp16: bool = False

    @property
    def is_peer(self) -> bool:
        return self.flags is None


UNVERIFIED, VERIFIED = Tool("onnxsmith --no-verify", ("--no-verify",)), Tool("onnxsmith", ())
FP16 = Tool("onnxsmith fp16", ("--precision", "fp16"), is_fp16=True)
TOOLS = [
    UNVERIFIED,
    VERIFIED,
    Tool("onnxsmith --opset 23", ("--opset", "23")),
    *map(Tool, ["onnxslim", "onnxsim", "onnxscript", "ONNX Runtime basic"]),
    FP16,
    *(Tool(name, is_fp16=True) for name in ["onnxconverter-common", "ONNX Runtime fp16"]),
]
INPUT = "the input"


@dataclass(frozen=True)
class Result:
    group: str
    model: str
    tool: str
    verdict: str
    error: float | None = None
    nodes: int | None = None
    megabytes: float | None = None
    cpu_seconds: float | None = None
    wall_seconds: float | None = None
    peak_megabytes: float | None = None
    load_seconds: float | None = None
    # Beside the input's: the median, and the first and third quartile.
    speed: float | None = None
    low_speed: float | None = None
    high_speed: float | None = None


class Contest:
    def __init__(self, program: Path, work: Path, runs: int) -> None:
        self.program, self.work, self.runs = program, work, runs
        self.python = environments.peers_python()

    def versions(self) -> str:
        listed = json.loads(subprocess.check_output([self.python, "-m", "pip", "list", "--format=json"]))
        return ", ".join(f"{each['name']} {each['version']}" for each in listed if each["name"] in environments.PEERS)

    def output_of(self, tool: Tool) -> Path:
        return self.work / "out" / tool.name.replace(" ", "_") / "model.onnx"

    def cost_of(self, tool: Tool, model: Path) -> Cost:
        output = self.output_of(tool)
        shutil.rmtree(output.parent, ignore_errors=True)
        output.parent.mkdir(parents=True)
        if tool.flags is not None:
            # It verifies with the peers' release of the runtime, as it would if it were installed beside them.
            variables = {"VIRTUAL_ENV": str(self.python.parent.parent)}
            return measure([self.program, "optimize", model, "-o", output, *tool.flags], variables=variables)
        cost = measure([self.python, "-m", "bench.peers.rivals", tool.name, model, output], PATIENCE)
        cpu, wall = map(float, cost.printed.splitlines()[-1].split())
        return replace(cost, cpu_seconds=cpu, wall_seconds=wall)

    def judged(self, result: Result, model: Path, output: Path, is_fp16: bool) -> Result:
        command: list[str | Path] = [
            self.python,
            "-m",
            "bench.peers.judge",
            model,
            output,
            self.work / "out" / "expected",
        ]
        done = subprocess.run([*command, *(["--fp16"] if is_fp16 else [])], stdout=subprocess.PIPE, check=False)
        found = json.loads(done.stdout) if done.returncode == 0 else {"verdict": "does not run"}
        return replace(result, megabytes=size_of(output) / 1e6, **found)

    def run_model(self, group: str, model: Path) -> list[Result]:
        print(f"{group}/{model.stem}", file=sys.stderr, flush=True)
        costs: dict[Tool, list[Cost]] = {tool: [] for tool in TOOLS}
        failures: dict[Tool, str] = {}
        # The tools take turns, so that a busy spell hits all alike.
        for _ in range(self.runs):
            for tool, seen in costs.items():
                if tool in failures or (seen and seen[0].wall_seconds > REPEATED_BELOW):
                    continue
                try:
                    seen.append(self.cost_of(tool, model))
                except subprocess.TimeoutExpired:
                    failures[tool] = f"over {PATIENCE} s"
                except subprocess.CalledProcessError:
                    failures[tool] = "fails"
        results = [self.judged(Result(group, model.stem, INPUT, ""), model, model, is_fp16=False)]
        for tool, seen in costs.items():
            result = Result(group, model.stem, tool.name, failures.get(tool, ""))
            if tool not in failures:
                cost = typical(seen)
                result = replace(result, cpu_seconds=cost.cpu_seconds, wall_seconds=cost.wall_seconds)
                result = replace(result, peak_megabytes=cost.peak_megabytes)
                result = self.judged(result, model, self.output_of(tool), tool.is_fp16)
            results.append(result)
        shutil.rmtree(self.work / "out")
        return results

    def run_group(self, group: str) -> list[Result]:
        if group != "generated":
            models = sorted(environments.models_of(group).glob("*.onnx"))
            return [result for model in models for result in self.run_model(group, model)]
        results = []
        for kind, size in GENERATED:
            model = self.work / "in" / f"{kind}-{size}.onnx"
            model.parent.mkdir()
            generate(kind, size, model)
            results += self.run_model(group, model)
            shutil.rmtree(model.parent)
        return results
