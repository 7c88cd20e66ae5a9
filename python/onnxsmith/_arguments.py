"""Turns keywords into the flags of the command line."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from onnxsmith._errors import UsageError
from onnxsmith._values import items_of, number, path, plain, refusal, switch, text

Spelling = Callable[[str, Any], bytes]


def word(name: str, value: Any) -> bytes:
    if isinstance(plain(value), bool):
        raise refusal(name, value, "Give a name.")
    return text(name, value)


def ordered(name: str, value: Any) -> list[Any]:
    if isinstance(value, (set, frozenset)):
        raise refusal(name, value, "A set has no order. Give a tuple.")
    return items_of(name, value)


def shape(name: str, value: Any) -> bytes:
    return b",".join(number(name, size) for size in ordered(name, value))


def bounds(name: str, value: Any) -> bytes:
    if isinstance(value, range):
        if value.step != 1:
            raise refusal(name, value, "Give (low, high), or list the numbers in assume_values.")
        value = value.start, value.stop
    return b":".join(number(name, end) for end in ordered(name, value))


def promised_values(name: str, value: Any) -> bytes:
    values = map(plain, items_of(name, value))
    return b",".join(number(name, int(each) if isinstance(each, bool) else each) for each in values)


def image_norm(name: str, value: Any) -> bytes:
    return (
        word(name, value) if isinstance(value, str) else b":".join(shape(name, part) for part in ordered(name, value))
    )


def new_name(name: str, value: Any) -> bytes:
    spelt = word(name, value)
    # The tool parts OLD=NEW at the last "=", and trims NEW.
    if b"=" in spelt or spelt != spelt.strip():
        raise refusal(name, value, 'A new name can neither hold "=" nor begin or end with white space.')
    return spelt


SWITCHES = {
    "convert_io",
    "drop_unused_inputs",
    "dry_run",
    "dynamic_batch",
    "external_data",
    "freeze_initializers",
    "in_place",
    "narrow_doubles",
    "no_verify",
    "nodes",
    "remove_zipmap",
    "require_verified",
    "single_file",
    "standard_ops",
    "strict",
    "time",
    "value_info",
    "last_token_logits",
    "weights_only",
}
# How to spell each value of a dict.
DICTS: dict[str, Spelling] = {
    "assume_values": promised_values,
    "dim": shape,
    "input_shape": shape,
    "rename": new_name,
    "sample_range": bounds,
    "sample_shape": shape,
    "set_metadata": text,
}
# These take one value, or a dict by output.
BY_OUTPUT: dict[str, Spelling] = {"measure": word, "tolerance": number}
# All other keywords take words.
VALUES: dict[str, Spelling] = {
    **dict.fromkeys(("fold_limit", "ir_version", "max_size", "opset", "seed", "tolerance"), number),
    **dict.fromkeys(("custom_ops", "output", "report", "rules", "runtime_library", "sample_inputs"), path),
}


def entry(name: str, key: Any, value: Any) -> bytes:
    spelt = text(name, key)
    # A value of the metadata may hold "=", so there the tool parts at the first.
    if name == "set_metadata" and b"=" in spelt:
        raise refusal(name, key, 'A key cannot hold "=".')
    return spelt + b"=" + DICTS[name](f"{name}[{key!r}]", value)


def values_for(name: str, value: Any) -> list[bytes]:
    """One for each time that the flag is given."""
    if value is None or value is False:
        return []
    if name == "image_norm":
        return [image_norm(name, value)]
    if name in BY_OUTPUT and isinstance(value, Mapping):
        return [(text(name, key) + b"=" if key else b"") + BY_OUTPUT[name](name, item) for key, item in value.items()]
    if name in DICTS and isinstance(value, Mapping):
        return [entry(name, key, item) for key, item in value.items()]
    items = items_of(name, value)
    if name in DICTS and not all(isinstance(item, str) for item in items):
        raise refusal(name, value, "Give a dict.")
    return [spelt for item in items if (spelt := VALUES.get(name, word)(name, item))]


def literal(value: bytes) -> bytes:
    """The tool's parser, CLI11, reads [a,b] as a list. This is its escape."""
    if not (value.startswith(b"[") and value.endswith(b"]")):
        return value
    return bytes(byte for byte in value for _ in range(2))


def flags_for(options: Mapping[str, Any]) -> list[bytes]:
    flags = []
    for name, value in options.items():
        flag = b"--" + name.replace("_", "-").encode()
        if name not in SWITCHES or (name == "dynamic_batch" and isinstance(value, (str, bytes))):
            flags += [flag + b"=" + literal(spelt) for spelt in values_for(name, value)]
        elif switch(name, value):
            flags.append(b"--external-data=false" if name == "single_file" else flag)
    if {b"--external-data", b"--external-data=false"} <= set(flags):
        raise UsageError("single_file contradicts external_data\nLeave one out.")
    return flags
