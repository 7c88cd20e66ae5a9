"""The real OpenVINO, by its own Python API, as an oracle that shares no code with the tool's use of it."""

import importlib
import os
import sys
from functools import cache

import numpy as np

from devtools import openvino_package

VERSION = openvino_package.VERSION


def package():
    return openvino_package.provision() / "openvino"


def library():
    return next(package().glob("libs/libopenvino_c.so*"))


def in_child(work):
    """Whether `work` returns something true. OpenVINO crashes on some models, and its threads must not meet a fork."""
    module()
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if work() else 1)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@cache
def module():
    sys.path.append(str(package().parent))
    try:
        return importlib.import_module("openvino")
    finally:
        sys.path.remove(str(package().parent))


def compiled(model):
    core = module().Core()
    return core.compile_model(core.read_model(model.SerializeToString()), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})


def loads(model):
    return in_child(lambda: compiled(model))


def gives(model, feeds, expected):
    def work():
        results = compiled(model)(feeds)
        return all(
            results[slot].shape == want.shape and np.allclose(results[slot], want, rtol=1e-3, atol=1e-4)
            for slot, want in enumerate(expected)
        )

    return in_child(work)
