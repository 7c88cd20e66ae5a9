"""The inputs from which each fuzz target starts."""

import io
import random
import re

import numpy as np
from support import operator_tests, oracle, tool
from support.random_graphs import random_model

TESTS = tool.ROOT / "tests"
ARRAYS = [
    np.arange(6, dtype=np.float32).reshape(2, 3),
    np.asfortranarray(np.arange(12, dtype=">i8").reshape(2, 3, 2)),
    np.array(["a", "größe"]),
    np.array(True),
    np.zeros((0, 2), np.float16),
]


def models():
    found = [oracle.load(path) for path in sorted(TESTS.glob("cases/*/*.onnx*"))]
    found += map(oracle.load, (folder / "model.onnx" for folder in operator_tests.FOLDERS))
    found += (random_model(seed)[0] for seed in range(50))
    for path in sorted(TESTS.glob("rules/*.onnxtxt")):
        found += map(
            tool.parse_case,
            re.findall(r"^# case:(?:.*?)\n(.*?)^# (?:becomes|declines|no match)", path.read_text(), re.M | re.S),
        )
    for index, model in enumerate(found):
        model.model_version = random.Random(index).getrandbits(63)
        yield model.SerializeToString()


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def external_data():
    for location in "weights", "./weights", "empty", "link", "up/outside", "up/model/weights", "../outside", ".":
        yield f"1\n4,8\n{location}\n4096\n128".encode()
        yield f"22\n3\n{location}".encode()


SEEDS = {
    "pipeline": models,
    "wire": lambda: [*models(), *(path.read_bytes() for path in sorted(TESTS.glob("cases/*/*.onnxtxt")))],
    "external_data": external_data,
    "npy": lambda: [saved(np.save, array) for array in ARRAYS],
    "npz": lambda: [saved(save, ARRAYS[0], x=array) for save in (np.savez, np.savez_compressed) for array in ARRAYS],
    "rule_file": lambda: [
        path.read_bytes() for folder in ("examples", "tests") for path in (tool.ROOT / folder).rglob("*.onnxrules")
    ],
}
