"""Runs the tool on a random model with random flags, and compares the results."""

import random

import numpy as np

from support import opset_refusals


def flags_for(seed):
    choose = random.Random(seed).choice
    flags = {
        "--target": choose([None, "tensorrt", "tensorrt:8.2", "tensorrt:8.6", "webgpu", "cuda", "directml", "cpu"]),
        "--opset": choose([None, None, 11, 13, 16, 21]),
        "--minimize": choose([None, "size", "memory"]),
        "--precision": choose([None, None, None, "fp16", "bf16"]),
    }
    return {flag: value for flag, value in flags.items() if value}


def without(flags, unwanted):
    return {flag: value for flag, value in flags.items() if flag != unwanted}


def optimize_with(optimize, model, flags, *more):
    """A valid result. Where the opset must be refused, that is checked, and the other flags are tried without it."""
    result = optimize(model, *(f"{flag}={value}" for flag, value in flags.items()), *more)
    if "--opset" in flags and opset_refusals.is_refused(model, flags["--opset"]):
        opset_refusals.assert_refusal(result)
        return optimize_with(optimize, model, without(flags, "--opset"), *more)
    result.assert_valid()
    assert "--opset" not in flags or opset_refusals.opset_of(result.model) == flags["--opset"]
    assert not [warning for warning in result.report["warnings"] if "keeps applying" in warning]
    return result


def assert_same_outputs(actual, expected, note=""):
    assert len(actual) == len(expected)
    for got, want in zip(actual, expected):
        # Sums that cancel leave only rounding, so the floor is absolute.
        np.testing.assert_allclose(
            got, want, rtol=0, atol=1e-4 * np.abs(want).max(initial=1), err_msg=note, strict=True
        )
