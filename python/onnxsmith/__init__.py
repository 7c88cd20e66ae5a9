"""Repairs, shrinks, converts and retargets ONNX models, and checks each result against its original."""

from onnxsmith._api import check, compare, inspect, optimize
from onnxsmith._errors import Error, InputError, OutputError, UsageError, VerificationError
from onnxsmith._results import (
    Change,
    CheckResult,
    CompareResult,
    Finding,
    InspectResult,
    OptimizeReport,
    OptimizeResult,
    Summary,
    ValueDifference,
    Verification,
)

__all__ = [
    "Change",
    "CheckResult",
    "CompareResult",
    "Error",
    "Finding",
    "InputError",
    "InspectResult",
    "OptimizeReport",
    "OptimizeResult",
    "OutputError",
    "Summary",
    "UsageError",
    "ValueDifference",
    "Verification",
    "VerificationError",
    "check",
    "compare",
    "inspect",
    "optimize",
]
