"""Turns Python values into what the command line takes: files and flags."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onnxsmith._errors import UsageError

if TYPE_CHECKING:
    import onnx

SMALLEST_EXTERNAL_BYTES = 1 << 16


def is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def copy_fields(source: Any, target: Any, but: str) -> None:
    for field in source.DESCRIPTOR.fields:
        if field.name == but:
            continue
        value = getattr(source, field.name)
        if hasattr(value, "extend"):
            getattr(target, field.name).extend(value)
        elif source.HasField(field.name):
            getattr(target, field.name).CopyFrom(value) if field.message_type else setattr(target, field.name, value)


def save_in_parts(model: onnx.ModelProto, path: Path) -> None:
    """For a model that protobuf cannot serialise whole. onnx.save would strip the caller's model of its weights."""
    skeleton = type(model)()
    copy_fields(model, skeleton, but="graph")
    copy_fields(model.graph, skeleton.graph, but="initializer")
    with path.with_suffix(".data").open("wb") as data:
        for tensor in model.graph.initializer:
            stub, payload = skeleton.graph.initializer.add(), tensor.raw_data
            if len(payload) < SMALLEST_EXTERNAL_BYTES:
                stub.CopyFrom(tensor)
                continue
            copy_fields(tensor, stub, but="raw_data")
            del stub.external_data[:]
            stub.data_location = stub.EXTERNAL
            for key, value in (("location", Path(data.name).name), ("offset", data.tell()), ("length", len(payload))):
                stub.external_data.add(key=key, value=str(value))
            data.write(payload)
    path.write_bytes(skeleton.SerializeToString())


def model_file(model: Any, path: Path) -> Path:
    """The model's own path, or `path` once it has been written there."""
    if is_path(model):
        if Path(model).is_dir():
            raise UsageError(f"{str(model)!r} is a folder\nCall this once for each model in it.")
        return Path(model)
    if type(model).__name__ != "ModelProto":
        raise TypeError(f"expected a path or an onnx.ModelProto, not {type(model).__name__}")
    # Protobuf refuses 2 GiB, but only after it has tried.
    if sum(len(tensor.raw_data) for tensor in model.graph.initializer) > 1 << 30:
        save_in_parts(model, path)
    else:
        path.write_bytes(model.SerializeToString())
    return path


def sample_file(sample: Any, path: Path) -> Path:
    if is_path(sample):
        return Path(sample)
    import zipfile

    import numpy as np

    # numpy.savez takes names as keywords, and so chokes on an input called "file".
    arrays = sample if isinstance(sample, Mapping) else {"arr_0": sample}
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, np.asarray(array, order="C"), allow_pickle=False)
    return path


def flags_for(options: Mapping[str, Any], scratch: Path) -> list[str]:
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is None or value is False:
            continue
        if value is True:
            flags.append(flag)
        elif name == "sample_inputs":
            samples = value if isinstance(value, (list, tuple)) else [value]
            flags += [f"{flag}={sample_file(sample, scratch / f'{i}.npz')}" for i, sample in enumerate(samples)]
        elif isinstance(value, Mapping):
            separator = ":" if name == "sample_range" else ","
            flags += [f"{flag}={key}={separator.join(map(str, listed(item)))}" for key, item in value.items()]
        else:
            flags += [f"{flag}={item}" for item in listed(value) if str(item)]
    return flags


def listed(value: Any) -> list[Any]:
    if is_path(value):
        return [os.fspath(value)]
    return [os.fspath(item) if is_path(item) else item for item in value] if isinstance(value, Iterable) else [value]
