import numpy as np
from support import oracle, tool
from support.random_graphs import random_model


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("seeds")))


def test_the_result_is_valid_equal_and_final(seed, optimize, tmp_path):
    model, shape_sets = random_model(seed)
    flags = ["--no-verify", *(["--opset", "23"] if seed % 4 == 0 else [])]
    result = optimize(model, *flags).assert_valid()
    assert result.report["warnings"] == []

    feeds = [
        oracle.make_feeds(model, {"values": {"flag": flag}}, shapes, seed)
        for shapes in shape_sets
        for flag in (False, True)
    ]
    for expected, actual in zip(oracle.run(result.source, feeds), oracle.run(result.output, feeds)):
        for want, got in zip(expected, actual):
            # Sums that cancel leave only rounding, so the floor is absolute.
            np.testing.assert_allclose(got, want, rtol=0, atol=1e-4 * max(1, np.abs(want).max()), strict=True)

    assert tool.optimize_file(result.output, tmp_path / "again.onnx", *flags).changes == {}
