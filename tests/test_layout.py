import re

import pytest
from support.tool import ROOT

LAYERS = [
    "onnxsmith",
    "base",
    "platform",
    "tensor",
    "ir",
    "format",
    "ops",
    "infer",
    "runtime",
    "rewrite",
    "transforms",
    "targets",
    "analysis",
    "verify",
    "precision",
    "quantize",
    "driver",
    "cli",
]
SOURCES = sorted(path for folder in ("src", "include") for path in (ROOT / folder).rglob("*") if path.is_file())


def layer_of(path):
    return path.relative_to(ROOT).parts[1]


def test_a_folder_includes_only_those_above_it():
    for path in SOURCES:
        for included in re.findall(r'#include "(\w+)/', path.read_text()):
            assert LAYERS.index(included) <= LAYERS.index(layer_of(path)), f"{path} includes {included}/"


@pytest.mark.parametrize(
    ("header", "allowed"),
    [
        (r"onnx/|google/", {"format", "ops"}),
        ("onnxruntime", {"runtime"}),
    ],
)
def test_costly_headers_stay_in_their_folders(header, allowed):
    users = {layer_of(path) for path in SOURCES if re.search(f"#include <({header})", path.read_text())}
    assert users == allowed


@pytest.mark.parametrize(
    ("header", "allowed"),
    [
        (r"sys/|unistd|dlfcn|spawn|poll|sched|malloc|mach-o", {"posix"}),
        (r"windows\.h|io\.h", {"windows"}),
        (r"fcntl|csignal", {"posix", "windows"}),
    ],
)
def test_system_headers_stay_in_the_folder_of_their_system(header, allowed):
    users = {path.parent for path in SOURCES if re.search(f"#include <({header})", path.read_text())}
    assert users == {ROOT / "src" / "platform" / name for name in allowed}


def test_only_the_platform_layer_asks_which_system_it_is_compiled_for():
    asking = {layer_of(path) for path in SOURCES if re.search("_WIN32|__APPLE__|__linux__|__GLIBC__", path.read_text())}
    assert asking == {"platform"}
