"""Lets a function of the user's decide whether an output agrees."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import IO, Any

from onnxsmith._values import plain, refusal, text

# From the expected and the actual array to an error, or to whether they agree.
MeasureFunction = Callable[[Any, Any], Any]
REQUEST = b"measure "


def split_functions(measure: Any) -> tuple[Any, dict[bytes, MeasureFunction]]:
    """The measure with names in place of its functions, and those by output. The empty name is for all outputs."""
    if callable(measure):
        return "function", {b"": measure}
    if not isinstance(measure, Mapping):
        return measure, {}
    functions = {text("measure", name): each for name, each in measure.items() if callable(each)}
    return {name: "function" if callable(each) else each for name, each in measure.items()}, functions


def answer(request: bytes, stream: IO[bytes], functions: Mapping[bytes, MeasureFunction]) -> bytes:
    """Reads the rest of a request, whose form src/cli/measure_caller.h gives."""
    import numpy as np

    name_bytes, *shape = map(int, request[len(REQUEST) :].split())
    name = stream.read(name_bytes)
    expected, actual = np.frombuffer(bytearray(stream.read(2 * 8 * math.prod(shape)))).reshape(2, *shape)
    found = plain(functions[name if name in functions else b""](expected, actual))
    if isinstance(found, bool):
        return b"0\n" if found else b"1e300\n"
    if not isinstance(found, (int, float)):
        raise refusal("measure", found, "Have the function return an error as one number, or True where they agree.")
    return repr(min(abs(float(found)), 1e300) if not math.isnan(found) else 1e300).encode() + b"\n"
