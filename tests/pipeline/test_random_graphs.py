import random

import numpy as np
from support import oracle, tool
from support.random_graphs import random_model


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("seeds")))


def flags_for(seed):
    choose = random.Random(seed).choice
    flags = {
        "--target": choose([None, "tensorrt", "tensorrt:8.2", "tensorrt:8.6", "webgpu", "cuda", "directml", "cpu"]),
        "--opset": choose([None, None, 11, 13, 16, 21]),
        "--minimize": choose([None, "size", "memory"]),
        "--precision": choose([None, None, None, "fp16", "bf16"]),
    }
    return [f"{flag}={value}" for flag, value in flags.items() if value]


def assert_same_results(result, model, shape_sets, seed):
    feeds = [
        oracle.make_feeds(model, {"values": {"flag": flag}}, shapes, seed)
        for shapes in shape_sets
        for flag in (False, True)
    ]
    for expected, actual in zip(oracle.run(result.source, feeds), oracle.run(result.output, feeds)):
        for want, got in zip(expected, actual):
            # Sums that cancel leave only rounding, so the floor is absolute.
            np.testing.assert_allclose(got, want, rtol=0, atol=1e-4 * max(1, np.abs(want).max()), strict=True)


def test_any_flags_give_a_right_result_without_withdrawals(seed, optimize):
    model, shape_sets = random_model(seed)
    flags = flags_for(seed)
    result = optimize(model, *flags)
    if "cannot be lowered" in result.stderr:
        assert not result.output.exists()
        return
    result.assert_valid()
    assert not [warning for warning in result.report["warnings"] if "keeps applying" in warning]
    # Rounding to 16 bits is judged on the tool's own samples alone.
    if not any("precision" in flag for flag in flags):
        assert_same_results(result, model, shape_sets, seed)


def test_the_result_is_valid_equal_and_final(seed, optimize, tmp_path):
    model, shape_sets = random_model(seed)
    flags = ["--no-verify", *(["--opset", "23"] if seed % 4 == 0 else [])]
    result = optimize(model, *flags).assert_valid()
    assert result.report["warnings"] == []

    assert_same_results(result, model, shape_sets, seed)
    assert tool.optimize_file(result.output, tmp_path / "again.onnx", *flags).changes == {}
