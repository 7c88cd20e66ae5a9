"""The inputs from which each fuzz target starts."""

import io
import random
import re
import wave

import numpy as np
from onnx import numpy_helper
from PIL import Image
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


def save_sound(file, channels, width):
    with wave.open(file, "wb") as sound:
        sound.setparams((channels, width, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(240)))


def sample_files():
    picture = Image.radial_gradient("L").resize((9, 6))
    for kind, modes in {"PNG": ["1", "P", "RGBA", "I;16"], "JPEG": ["L", "RGB", "CMYK"]}.items():
        yield from (saved(picture.convert(mode).save, kind) for mode in modes)
    yield from (saved(save_sound, channels, width) for channels in (1, 2) for width in (1, 2, 3))
    items = [np.arange(2, dtype=np.int32)] * 2
    yield numpy_helper.from_list(items).SerializeToString()
    yield numpy_helper.from_optional(items).SerializeToString()
    yield saved(np.savez, items=items[0], wave=ARRAYS[0])


SEEDS = {
    "pipeline": models,
    "wire": lambda: [*models(), *(path.read_bytes() for path in sorted(TESTS.glob("cases/*/*.onnxtxt")))],
    "external_data": external_data,
    "npy": lambda: [saved(np.save, array) for array in ARRAYS],
    "npz": lambda: [saved(save, ARRAYS[0], x=array) for save in (np.savez, np.savez_compressed) for array in ARRAYS],
    "sample_file": sample_files,
    "image_norm": lambda: [b"imagenet", b"0.5,0.5,0.5:0.25", b" 127.5 : 1e2"],
    "rule_file": lambda: [
        path.read_bytes() for folder in ("examples", "tests") for path in (tool.ROOT / folder).rglob("*.onnxrules")
    ],
}
