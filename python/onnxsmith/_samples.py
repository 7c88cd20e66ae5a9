"""Turns `sample_inputs` into files that the tool reads. Only arrays need numpy."""

from __future__ import annotations

import functools
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

from onnxsmith._errors import UsageError
from onnxsmith._prompts import text_files_in, token_samples
from onnxsmith._values import is_container, is_tensor, is_text, items_of, path, refusal, text

NAME = "sample_inputs"
# From a generator, which may be endless.
MOST_SAMPLES = 10_000


def is_array(value: object) -> bool:
    return hasattr(value, "__array__") and not is_text(value)


def is_unnamed(sample: object) -> bool:
    return not is_text(sample) and not isinstance(sample, Mapping)


def holds_arrays(value: object) -> bool:
    """Numbers in a list are one array, not several."""
    return isinstance(value, (list, tuple)) and any(is_array(item) and getattr(item, "ndim", 1) > 0 for item in value)


def by_position(arrays: Any, inputs: list[str]) -> dict[str, Any]:
    if any(not is_unnamed(array) or holds_arrays(array) for array in arrays):
        raise UsageError(
            f"a tuple in {NAME} mixes arrays with dicts, tuples or paths\nGive each sample as a dict by name."
        )
    if len(arrays) != len(inputs):
        raise UsageError(
            f"{NAME} gives a sample of {len(arrays)} array(s), but the model has {len(inputs)} input(s): {inputs}\n"
            "Give one array for each input, or a dict by name."
        )
    return {f"arr_{index}": array for index, array in enumerate(arrays)}


def samples_in(given: Any, inputs: Callable[[], list[str]]) -> list[Any]:
    """Each is a path, or arrays by name. `inputs` costs a look at the model, so it is asked only where it decides."""
    if is_array(given) or isinstance(given, Mapping) or not is_container(given):
        items = [given]
    else:
        items = items_of(NAME, given)
    loose = [item for item in items if is_unnamed(item) and not holds_arrays(item)]
    if loose and isinstance(given, tuple) and len(inputs()) > 1:
        return [by_position(given, inputs())]
    if len(loose) > 1 and len(inputs()) > 1:
        raise UsageError(
            f"{NAME} is a list of arrays without names, and the model has {len(inputs())} inputs: {inputs()}\n"
            "Give each sample as a dict by name, or as a tuple with one array for each input."
        )

    def named(item: Any) -> Any:
        if holds_arrays(item) and (isinstance(item, tuple) or len(inputs()) > 1):
            return by_position(item, inputs())
        return {"arr_0": item} if is_unnamed(item) else item

    return [named(item) for item in items]


def array_of(name: str, value: Any) -> Any:
    """An array that numpy saves without pickling."""
    import numpy as np

    if is_tensor(value):
        value = value.detach().cpu()
    try:
        array = np.asarray(value, order="C")
    except (TypeError, ValueError) as error:
        raise refusal(name, value, f"numpy makes no array of it: {error}") from error
    if array.dtype.kind not in "OSTU":
        return array
    # numpy would make text of the numbers in a mixed list, and drop a NUL at the end of a text.
    items = np.asarray(value, dtype=object).ravel().tolist()
    if all(isinstance(item, (int, float, np.number, np.bool_)) for item in items) and items:
        array = np.array(items).reshape(array.shape)
        if not array.dtype.hasobject:
            return array
    for item in items:
        if not isinstance(item, (str, bytes)):
            raise refusal(name, item, "An array must hold only texts, or only numbers of up to 64 bits.")
    return np.array([text(name, item) for item in items], dtype=bytes).reshape(array.shape)


def save_sample(arrays: Mapping[Any, Any], file: Path) -> Path:
    import numpy as np

    # numpy.savez takes names as keywords, and so chokes on an input called "file".
    with zipfile.ZipFile(file, "w") as archive:
        for key, value in arrays.items():
            name = text(NAME, key).decode(errors="replace")
            array = array_of(f"{NAME}[{name!r}]", value)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)
    return file


def each_sample(given: Any, inputs: Callable[[], list[str]]) -> Iterator[Any]:
    """A generator's dicts are taken one at a time, since it may fill the same arrays again."""
    if is_array(given) or isinstance(given, (Mapping, Sequence, Set)) or not is_container(given):
        yield from samples_in(given, inputs)
        return
    others = []
    for count, item in enumerate(given):
        if count == MOST_SAMPLES:
            raise UsageError(f"{NAME} gives more than {MOST_SAMPLES:,} samples\nCut it short with itertools.islice.")
        if isinstance(item, Mapping):
            yield item
        else:
            others.append(item)
    yield from samples_in(others, inputs)


def sample_files(
    given: Any, model: Path, input_types: Callable[[], Mapping[str, str]], scratch: Callable[[], Path]
) -> list[Any]:
    if given is None or given is False:
        return []
    if given is True:
        raise refusal(NAME, given, "Give arrays by name, or a path.")
    types = functools.cache(input_types)
    files: list[Any] = []
    for item in each_sample(given, lambda: list(types())):
        texts = text_files_in(path(NAME, item)) if is_text(item) and not isinstance(item, bytearray) and item else []
        for sample in token_samples(texts, model, types()) if texts else [item]:
            files.append(sample if is_text(sample) else save_sample(sample, scratch() / f"{NAME}_{len(files)}.npz"))
    return files
