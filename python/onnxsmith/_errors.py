"""One exception for each exit status of the tool, with its message."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnxsmith._results import OptimizeReport


class Error(Exception):
    """A failure. The input and any earlier output are as they were, unless it came after the model was written."""


class VerificationError(Error):
    """The result differs from the input, or had to be verified and could not be."""

    report: OptimizeReport | None = None


class UsageError(Error, ValueError):
    """An option is wrong."""


class InputError(Error):
    """The input is unreadable, invalid or over a limit."""


class OutputError(Error):
    """The output could not be written."""


def error_for(status: int, message: str) -> Error:
    return {1: VerificationError, 2: UsageError, 3: InputError, 4: OutputError}.get(status, Error)(message)
