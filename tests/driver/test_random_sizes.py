"""Wherever the runtime runs a model, it must run the result alike: also on empty tensors, odd sizes, sizes that land
on a rounding boundary, and two sizes under one name. The tool's own verification is off, so that it mends nothing."""

import contextlib
import random
from collections import Counter

import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors
from support import operator_tests
from support.random_runs import assert_same_outputs, flags_for, optimize_with, without
from support.random_sizes import random_sizes

RUN_FAILURES = (runtime_errors.Fail, runtime_errors.InvalidArgument, runtime_errors.RuntimeException)
SURVEYED_SEEDS = 100


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(metafunc.config.getoption("seeds")))


def accepted_runs(model, samples):
    """Each sample that the model runs on, with its outputs."""
    session, runs = operator_tests.load(model), []
    for sample in samples:
        with contextlib.suppress(*RUN_FAILURES):
            runs.append((sample, session.run(None, sample.feed)))
    return runs


def assert_same_runs(result, runs):
    session = operator_tests.load(result.model)
    for sample, expected in runs:
        shapes = {name: data.shape for name, data in sample.feed.items()}
        assert_same_outputs(session.run(None, sample.feed), expected, f"with the shapes {shapes}")


def with_fixed_dims(model, feed):
    fixed = onnx.ModelProto.FromString(model.SerializeToString())
    for value in fixed.graph.input:
        for dim, size in zip(value.type.tensor_type.shape.dim, feed[value.name].shape):
            dim.dim_value = size
    return fixed


def test_the_result_runs_alike_wherever_the_original_runs(seed, optimize):
    model, samples = random_sizes(seed)
    runs = accepted_runs(model, samples)
    flags = without(flags_for(seed), "--precision") if seed % 2 else {}
    assert_same_runs(optimize_with(optimize, model, flags, "--no-verify"), runs)

    # With fixed dims the tool does the size arithmetic itself, and sees the empty tensors.
    awkward = [run for run in runs if run[0].is_on_boundary or run[0].has_empty_dim]
    if awkward and seed % 4 == 0:
        sample, expected = random.Random(seed).choice(awkward)
        assert_same_runs(
            optimize(with_fixed_dims(model, sample.feed), "--no-verify").assert_valid(), [(sample, expected)]
        )


def traits_of_run(model, sample, values):
    """What really happened in a run, given all of its values."""
    shapes = {name: data.shape for name, data in values.items()}
    for value in model.graph.input:
        named = [(dim.dim_param, size) for dim, size in zip(value.type.tensor_type.shape.dim, shapes[value.name])]
        if len({size for name, size in named if name == "size"}) > 1:
            yield "two sizes under one name"
        if ("N", 0) in named:
            yield "an empty batch"
        if any(name and size > 1 and size % 2 for name, size in named):
            yield "an odd size"
    if sample.is_on_boundary:
        yield "a size on a boundary"
    for node in model.graph.node:
        is_empty = [0 in shapes.get(name, ()) for name in node.input]
        if node.op_type in ("NonZero", "Compress") and 0 in shapes[node.output[0]] and not is_empty[0]:
            yield "no detections"
        if node.op_type == "Concat" and any(is_empty) and not all(is_empty):
            yield "an empty cache"
        if node.op_type == "Reshape" and is_empty[0]:
            target = values[node.input[1]]
            if -1 in target:
                yield "an empty Reshape with -1"
            if 0 in target:
                yield "an empty Reshape with allowzero" if node.attribute else "an empty Reshape with 0"


def traits_of_seed(seed):
    model, samples = random_sizes(seed)
    model.graph.ClearField("output")
    names = [name for node in model.graph.node for name in node.output]
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    runs = accepted_runs(model, samples)
    traits = {"most samples run"} if len(runs) > len(samples) / 2 else set()
    for sample, outputs in runs:
        traits.update(traits_of_run(model, sample, constants | sample.feed | dict(zip(names, outputs))))
    return traits


def test_the_draws_are_not_hollow():
    least_shares = {
        "most samples run": 0.9,
        "an odd size": 0.9,
        "a size on a boundary": 0.5,
        "two sizes under one name": 0.15,
        "an empty batch": 0.3,
        "no detections": 0.15,
        "an empty cache": 0.15,
        "an empty Reshape with -1": 0.1,
        "an empty Reshape with 0": 0.3,
        "an empty Reshape with allowzero": 0.15,
    }
    counts = Counter(trait for seed in range(SURVEYED_SEEDS) for trait in traits_of_seed(seed))
    assert {
        trait: counts[trait] for trait, share in least_shares.items() if counts[trait] < share * SURVEYED_SEEDS
    } == {}
