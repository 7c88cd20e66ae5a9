"""Reads Python values, and refuses those that have no faithful text. `name` is the keyword, for the message."""

from __future__ import annotations

import numbers
import os
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

from onnxsmith._errors import UsageError

SWITCH_WORDS = {"true": True, "yes": True, "on": True, "1": True}
SWITCH_WORDS |= {"false": False, "no": False, "off": False, "0": False, "": False}


def refusal(name: str, value: object, advice: str) -> UsageError:
    return UsageError(f"{name} cannot take the {type(value).__name__} {reprlib.repr(value)}\n{advice}")


def is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def is_text(value: object) -> bool:
    return is_path(value) or isinstance(value, (bytes, bytearray))


def is_tensor(value: object) -> bool:
    """Of torch, which is never imported here."""
    return hasattr(value, "detach") and hasattr(value, "cpu")


def describes_itself(value: object) -> bool:
    return value is not None and any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])


def plain(value: Any) -> Any:
    """Python's own numbers and lists for those of numpy and torch."""
    return value.tolist() if hasattr(value, "tolist") and not isinstance(value, type) else value


def is_container(value: object) -> bool:
    return isinstance(value, Iterable) and not is_text(value)


def items_of(name: str, value: Any) -> list[Any]:
    """One value stands for a list of it. A set is sorted, so that the result is the same in each run."""
    value = plain(value)
    if isinstance(value, Mapping):
        raise refusal(name, value, "Give one value, or a list.")
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    return list(value) if is_container(value) else [value]


def switch(name: str, value: Any) -> bool:
    value = plain(value)
    if isinstance(value, str) and value.lower() in SWITCH_WORDS:
        return SWITCH_WORDS[value.lower()]
    if value is None or isinstance(value, int):
        return bool(value)
    raise refusal(name, value, "Give True or False.")


def number(name: str, value: Any) -> bytes:
    """A text, such as "10MB", is for the tool to read."""
    value = plain(value)
    if isinstance(value, str):
        return text(name, value)
    if isinstance(value, bool) or not (isinstance(value, numbers.Number) and hasattr(value, "__float__")):
        raise refusal(name, value, "Give a number.")
    return repr(int(value) if isinstance(value, numbers.Integral) else float(value)).encode()


def without_nul(name: str, value: object, encoded: bytes) -> bytes:
    if b"\0" in encoded:
        raise refusal(name, value, "It holds a NUL character, which the tool cannot be given.")
    return encoded


def text(name: str, value: Any) -> bytes:
    """UTF-8, as in a model, whatever the locale. Numbers, dates and the like stand for what str() makes of them."""
    if isinstance(value, (bytes, bytearray)):
        return without_nul(name, value, bytes(value))
    if isinstance(value, str):
        spelt = value  # str() would give the name of an enum's member
    elif is_path(value):
        spelt = os.fsdecode(value)
    elif isinstance(value, numbers.Number) or (describes_itself(value) and not is_container(plain(value))):
        spelt = str(plain(value) if is_tensor(value) else value)
    else:
        raise refusal(name, value, "Give a text. For structured metadata, json.dumps makes one.")
    try:
        return without_nul(name, value, spelt.encode(errors="surrogateescape"))
    except UnicodeEncodeError:
        raise refusal(name, value, "It is not valid Unicode.") from None


def path(name: str, value: Any) -> bytes:
    if not isinstance(value, (str, bytes, os.PathLike)):
        raise refusal(name, value, "Give a path.")
    try:
        return without_nul(name, value, os.fsencode(value))
    except UnicodeEncodeError:
        raise refusal(name, value, "No file can have that name.") from None
