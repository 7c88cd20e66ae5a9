"""ONNX's own operator tests must still give their expected outputs: as they are, with their inputs turned into
constants, at other opsets, and rewritten for targets. Those that the runtime fails to begin with are not collected."""

from collections import Counter

import onnx
from support import operator_tests, opset_refusals, tool

SAMPLE_STEP = 19
OPSETS = {"raised": 23, **{f"lowered to {opset}": opset for opset in (9, 12, 17)}}
FORMS = {
    "as it is": [],
    "constant": [],
    **{form: ["--opset", str(opset)] for form, opset in OPSETS.items()},
    **{target: ["--target", target] for target in ("tensorrt:8.2", "tensorrt", "webgpu")},
}


def folders(config):
    return operator_tests.FOLDERS[:: 1 if config.getoption("all_operator_tests") else SAMPLE_STEP]


def forms_of(folder, forms=FORMS):
    opset = opset_refusals.opset_of(onnx.load(folder / "model.onnx"))
    has_work = {form: 0 < opset < to if form == "raised" else opset > to for form, to in OPSETS.items()}
    return [
        form for form in forms if has_work.get(form, True) and operator_tests.runtime_passes(folder, form == "constant")
    ]


def pytest_generate_tests(metafunc):
    if "form" in metafunc.fixturenames:
        pairs = [(folder, form) for folder in folders(metafunc.config) for form in forms_of(folder)]
        metafunc.parametrize(("folder", "form"), pairs, ids=[f"{folder.name}-{form}" for folder, form in pairs])
    elif "folder" in metafunc.fixturenames:
        known = [each for each in folders(metafunc.config) if operator_tests.runtime_lacks_kernel(each) is not None]
        metafunc.parametrize("folder", known, ids=lambda folder: folder.name)


def test_most_operator_tests_are_collected(pytestconfig):
    chosen = folders(pytestconfig)
    assert len(chosen) > 100
    forms = Counter(form for folder in chosen for form in forms_of(folder))
    assert [form for form in FORMS if forms[form] < len(chosen) * (0.3 if form in OPSETS else 0.7)] == []
    kernels = Counter(map(operator_tests.runtime_lacks_kernel, chosen))
    assert kernels[False] > 0.7 * len(chosen)
    assert kernels[True] > 0


def test_at_most_one_conversion_in_twenty_is_refused():
    refused = Counter(
        opset_refusals.is_refused(onnx.load(folder / "model.onnx"), OPSETS[form], folder.name)
        for folder in operator_tests.FOLDERS
        for form in forms_of(folder, OPSETS)
    )
    assert refused[True] <= 0.05 * refused.total()


def passes_full_check(model):
    """ONNX rejects some of its own tests, such as MeanVarianceNormalization with default axes."""
    try:
        onnx.checker.check_model(model, full_check=True)
    except onnx.shape_inference.InferenceError:
        return False
    return True


def test_operator(folder, form, optimize):
    test = operator_tests.read_test(folder, with_constant_inputs=form == "constant")
    result = optimize(test.model, "--no-verify", *FORMS[form])
    if form in OPSETS and opset_refusals.is_refused(test.model, OPSETS[form], folder.name):
        opset_refusals.assert_refusal(result)
        return
    assert result.status == 0, result.stderr
    if form in OPSETS:
        assert opset_refusals.opset_of(result.model) == OPSETS[form]
    # The tests declare the true output shapes, so a correction would be a fault of inference.
    assert "correct-output-types" not in result.changes
    if passes_full_check(test.model):
        result.assert_valid()
    assert result.report["warnings"] == []
    test.assert_passed_by(result.model)
    if "--target" in FORMS[form]:
        assert tool.mended_by_target(tool.check_file(result.output, *FORMS[form])) == []


def test_check_predicts_which_models_lack_a_cpu_kernel(folder):
    findings = tool.check_file(folder / "model.onnx", "--target", "cpu")["findings"]
    is_predicted = any(finding["code"].startswith("unsupported-") for finding in findings)
    assert is_predicted == operator_tests.runtime_lacks_kernel(folder)
