"""What the calls return. The fields are those of the JSON report, and `json` holds all of that."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from onnxsmith._model_files import WrittenModel, load

if TYPE_CHECKING:
    import onnx

Json = dict[str, Any]
Record = TypeVar("Record")


def record(kind: type[Record], json: Json, **converted: Any) -> Record:
    known = json | {"json": json} | converted
    return kind(**{each.name: known.get(each.name) for each in dataclasses.fields(kind)})  # type: ignore[arg-type]


def lines(*texts: str) -> str:
    """Names from a model must not steer a terminal."""
    return "\n".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text) for text in texts if text)


def size(count: int) -> str:
    step = min(3, int(math.log10(max(count, 1))) // 3)
    return f"{count / 1000**step:.1f} {'kMG'[step - 1]}B" if step else f"{count} B"


@dataclass(frozen=True)
class Summary:
    nodes: int
    bytes: int
    operators: dict[str, int] = field(repr=False)


@dataclass(frozen=True)
class Change:
    rule: str
    count: int
    bytes_saved: int
    fidelity: str
    examples: list[str] = field(repr=False)


@dataclass(frozen=True)
class Finding:
    severity: str
    code: str
    node: str | None
    message: str
    fix: str | None


def finding_lines(findings: list[Finding]) -> list[str]:
    groups = Counter(f"{f.severity} {f.code}: {f.message}" + (f" [{f.fix}]" if f.fix else "") for f in findings)
    return [text + (f" ({count} times)" if count > 1 else "") for text, count in groups.items()]


@dataclass(frozen=True)
class Verification:
    """`status` is "verified", "differs", "unverified" or "skipped"."""

    status: str
    reason: str | None
    max_error: float | None
    tolerance: float | None
    runtime_version: str | None
    provider: str | None
    samples: list[str]
    notes: list[str]
    limits: list[str] = field(default_factory=list)
    coverage: Json | None = field(default=None, repr=False)
    measures: list[Json] = field(default_factory=list, repr=False)
    engine: str | None = None

    def __str__(self) -> str:
        if self.status != "verified":
            return f"{self.status}: {' '.join((self.reason or '').split())}"
        error = f"largest error {self.max_error:.2g}"
        if self.tolerance is not None and all(
            (each["decided_by"], each["tolerance"]) == ("max-error", self.tolerance) for each in self.measures
        ):
            error += f" (tolerance {self.tolerance:.2g})"
        return f"verified: {error}, in {self.engine} {self.runtime_version}"


@dataclass(frozen=True)
class ValueDifference:
    """`error` is None for a mismatch of shapes, integers or NaNs."""

    value: str
    node: str | None
    error: float | None


@dataclass(frozen=True, repr=False)
class OptimizeReport:
    before: Summary
    after: Summary
    changes: list[Change]
    verification: Verification
    findings: list[Finding]
    warnings: list[str]
    suggestions: list[str]
    explanations: list[str]
    assumptions: list[str]
    json: Json
    quantization: Json | None = None
    timing: Json | None = None

    def __repr__(self) -> str:
        before, after = self.before, self.after
        return lines(
            f"{before.nodes:,} -> {after.nodes:,} nodes, {size(before.bytes)} -> {size(after.bytes)}",
            *(f"  {change.rule:<30}{change.count:>7,}" for change in self.changes),
            *self.explanations,
            *finding_lines(self.findings),
            *(f"assumed: {text}" for text in self.assumptions),
            *(f"warning: {text}" for text in self.warnings),
            str(self.verification),
            *(f"hint: {text}" for text in self.suggestions),
        )


@dataclass(repr=False)
class OptimizeResult:
    """`path` is None where no file was left."""

    report: OptimizeReport
    path: Path | None
    _model: onnx.ModelProto | None = None
    _written: WrittenModel | None = field(default=None, compare=False)

    @property
    def model(self) -> onnx.ModelProto:
        """Read on first use, which needs the onnx package. Raises Error if the file has changed by then."""
        if self._model is None:
            if self.path is None:
                raise AttributeError("a dry run leaves no model")
            # A caller who moves the file may set `path`.
            written = self._written
            self._model = written.load() if written and written.path == self.path else load(Path(self.path))
        return self._model

    def __repr__(self) -> str:
        return (lines(f"{self.path}") + "\n" if self.path else "") + repr(self.report)


@dataclass(frozen=True, repr=False)
class CheckResult:
    findings: list[Finding]
    pieces: int | None
    json: Json

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def __repr__(self) -> str:
        verdict = f"{len(self.errors)} error(s)" if self.errors else "no known blocker"
        return lines(
            *finding_lines(self.findings), verdict + (f"; about {self.pieces} piece(s)" if self.pieces else "")
        )


@dataclass(frozen=True, repr=False)
class InspectResult:
    """A figure is None if it is not settled, and `unsettled` then says what it depends on."""

    inputs: dict[str, str]
    outputs: dict[str, str]
    opsets: dict[str, int]
    nodes: int
    operators: dict[str, int]
    bytes: int
    parameters: int
    weight_bytes: int
    macs: int | None
    intermediate_bytes: int | None
    peak_bytes: int | None
    unsettled: dict[str, list[str]]
    findings: list[Finding]
    json: Json

    def __repr__(self) -> str:
        def figure(name: str) -> str:
            number = getattr(self, name)
            return f"{name}: " + (
                f"{number:,}" if number is not None else "depends on " + ", ".join(self.unsettled[name])
            )

        return lines(
            f"{size(self.bytes)}, {self.nodes:,} nodes, {self.parameters:,} parameters",
            *(f"input {name}: {kind}" for name, kind in self.inputs.items()),
            *(f"output {name}: {kind}" for name, kind in self.outputs.items()),
            *map(figure, ("macs", "intermediate_bytes", "peak_bytes")),
            *finding_lines([finding for finding in self.findings if finding.severity != "note"]),
        )


@dataclass(frozen=True, repr=False)
class CompareResult:
    a: Summary
    b: Summary
    interface_changes: list[str]
    changed_weights: list[str]
    verification: Verification
    outputs: list[ValueDifference]
    first_difference: ValueDifference | None
    json: Json

    @property
    def agree(self) -> bool:
        """False too if the models could not be run."""
        return self.verification.status == "verified"

    def __repr__(self) -> str:
        return lines(
            f"{self.a.nodes:,} and {self.b.nodes:,} nodes, {size(self.a.bytes)} and {size(self.b.bytes)}",
            *self.interface_changes,
            str(self.verification),
            f"they first part at the node {self.first_difference.node!r}" if self.first_difference else "",
        )


def result_of(kind: type[Record], json: Json, **converted: Any) -> Record:
    """Each field that holds records means the same in every report."""
    kinds = {
        "a": Summary,
        "b": Summary,
        "before": Summary,
        "after": Summary,
        "changes": Change,
        "findings": Finding,
        "verification": Verification,
        "first_difference": ValueDifference,
    }
    for name, inner in kinds.items():
        if (value := json.get(name)) is not None:
            converted[name] = (
                [record(inner, item) for item in value] if isinstance(value, list) else record(inner, value)
            )
    return record(kind, json, **converted)
