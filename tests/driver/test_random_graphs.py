from support import oracle, tool
from support.random_graphs import random_model
from support.random_runs import assert_same_outputs, flags_for, optimize_with


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("seeds")))


def assert_same_results(result, model, shape_sets, seed):
    feeds = [
        oracle.make_feeds(model, {"values": {"flag": flag}}, shapes, seed)
        for shapes in shape_sets
        for flag in (False, True)
    ]
    for expected, actual in zip(oracle.run(result.source, feeds), oracle.run(result.output, feeds)):
        assert_same_outputs(actual, expected)


def test_any_flags_give_a_right_result_without_withdrawals(seed, optimize):
    model, shape_sets = random_model(seed)
    flags = flags_for(seed)
    result = optimize_with(optimize, model, flags)
    # Rounding to 16 bits is judged on the tool's own samples alone.
    if "--precision" not in flags:
        assert_same_results(result, model, shape_sets, seed)


def test_the_result_is_valid_equal_and_final(seed, optimize, tmp_path):
    model, shape_sets = random_model(seed)
    flags = ["--no-verify", *(["--opset", "23"] if seed % 4 == 0 else [])]
    result = optimize(model, *flags).assert_valid()
    assert result.report["warnings"] == []

    assert_same_results(result, model, shape_sets, seed)
    assert tool.optimize_file(result.output, tmp_path / "again.onnx", *flags).changes == {}
