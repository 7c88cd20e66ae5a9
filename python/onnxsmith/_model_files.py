"""Writes a ModelProto for the tool, and reads the one that it made."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from onnxsmith._errors import Error, InputError, UsageError
from onnxsmith._values import is_path

if TYPE_CHECKING:
    import onnx

SMALLEST_EXTERNAL_BYTES = 1 << 16
TEXT_SUFFIXES = (".onnxtxt", ".onnxtext")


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


def model_file(model: Any, name: str, scratch: Callable[[], Path]) -> Path:
    """The model's own path, or that of a copy in the scratch folder."""
    if is_path(model):
        path = Path(os.fsdecode(model))
        if path.is_dir():
            raise UsageError(f"{str(path)!r} is a folder\nCall this once for each model in it.")
        # The command would expand them there, and might rewrite many models for the one result.
        if os.name == "nt" and {"*", "?"} & set(path.name):
            raise InputError(f"there is no model {str(path)!r}\nCall this once for each model that the pattern names.")
        return path
    if type(model).__name__ != "ModelProto":
        raise TypeError(f"expected a path or an onnx.ModelProto, not {type(model).__name__}")
    path = scratch() / f"{name}.onnx"
    # Protobuf refuses 2 GiB, but only after it has tried.
    if sum(len(tensor.raw_data) for tensor in model.graph.initializer) > 1 << 30:
        save_in_parts(model, path)
    else:
        path.write_bytes(model.SerializeToString())
    return path


def destination(source: Path, output: str | None, in_place: bool) -> Path:
    """Where `optimize` puts its result."""
    if output:
        return Path(output, source.name) if Path(output).is_dir() else Path(output)
    if in_place:
        return source
    has_model_suffix = source.suffix.lower() in (".onnx", *TEXT_SUFFIXES)
    return source.with_name(f"{source.stem if has_model_suffix else source.name}.opt.onnx")


def tensors_in(message: Any) -> Iterator[Any]:
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
    elif message.DESCRIPTOR.name != "ValueInfoProto":
        for field, value in message.ListFields():
            if field.message_type:
                for inner in value if hasattr(value, "extend") else [value]:
                    yield from tensors_in(inner)


def opened(path: Path) -> BinaryIO:
    return path.open("rb")


def load(path: Path, open_file: Callable[[Path], BinaryIO] = opened, has_data_file: bool = True) -> onnx.ModelProto:
    """onnx.load alone takes a name such as m.json for a format, and finds no data under a name that is not UTF-8."""
    import onnx

    with open_file(path) as file:
        kind = "onnxtxt" if path.suffix.lower() in TEXT_SUFFIXES else "protobuf"
        model = onnx.load(file, format=kind, load_external_data=False)
    for tensor in tensors_in(model) if has_data_file else ():
        if tensor.data_location != tensor.EXTERNAL:
            continue
        place = {entry.key: entry.value for entry in tensor.external_data}
        location = place["location"]  # protobuf gives bytes for what is not UTF-8
        name = os.fsdecode(location if isinstance(location, bytes) else location.encode())
        with open_file(path.parent / name) as data:
            data.seek(int(place.get("offset", 0)))
            tensor.raw_data = data.read(int(place.get("length", -1)))
        tensor.data_location = tensor.DEFAULT
        del tensor.external_data[:]
    return model


def stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class WrittenModel:
    """The files of a result as the tool left them, whatever the working folder is later."""

    path: Path
    absolute: Path
    stamps: dict[Path, tuple[int, int, int]]
    has_data_file: bool

    @classmethod
    def at(cls, path: Path, total_bytes: int) -> WrittenModel:
        absolute = path.parent.resolve() / path.name
        status = absolute.stat()
        stamps = {absolute: stamp(status)}
        if has_data_file := status.st_size < total_bytes:
            # The data file has another name if a neighbour needs the usual one.
            others = absolute.parent.glob(f"{glob.escape(path.name)}.*data")
            for data in (Path(f"{absolute}.data"), *others):
                with suppress(OSError):
                    stamps[data] = stamp(data.stat())
        return cls(path, absolute, stamps, has_data_file)

    def open_unchanged(self, path: Path) -> BinaryIO:
        file = opened(path)
        if stamp(os.fstat(file.fileno())) != self.stamps.get(path):
            file.close()
            raise Error(
                f"{str(path)!r} has changed since this result was written\n"
                "Read `model` before the file is written again, or give each call its own output."
            )
        return file

    def load(self) -> onnx.ModelProto:
        return load(self.absolute, self.open_unchanged, self.has_data_file)
