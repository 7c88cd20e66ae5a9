"""The Python API of release 0.1."""

import dataclasses
import inspect
import typing
from pathlib import Path

import onnx
import onnxsmith
import pytest
from support import tool

SETTING = "target=None dim=None input_shape=None"
SAMPLES = "tolerance=None seed=None sample_shape=None sample_range=None sample_inputs=None assume_values=None runtime_library=None provider=None"
# The parameters that can be given by position, and those that cannot.
SIGNATURES = {
    "optimize": (
        "model output=None",
        f"""in_place=False dry_run=False external_data=False {SETTING} opset=None minimize=None
        freeze_initializers=False fold_limit=None disable=None enable=None only=None rules=None explain=None
        inputs=None outputs=None add_output=None rename=None drop_unused_inputs=False set_metadata=None
        dynamic_batch=False precision=None convert_io=False weights_only=False keep_fp32=None no_verify=False
        require_verified=False strict=False {SAMPLES} report=None""",
    ),
    "check": ("model", SETTING),
    "inspect": ("model", f"{SETTING} nodes=False report=None"),
    "compare": ("a b", f"{SAMPLES} report=None"),
}

FIELDS = {
    "Change": "rule: str; count: int; bytes_saved: int; fidelity: str; examples: list[str]",
    "CheckResult": "findings: list[Finding]; pieces: int | None; json: dict[str, Any]",
    "CompareResult": "a: Summary; b: Summary; interface_changes: list[str]; changed_weights: list[str]; verification: Verification; outputs: list[ValueDifference]; first_difference: ValueDifference | None; json: dict[str, Any]",
    "Finding": "severity: str; code: str; node: str | None; message: str; fix: str | None",
    "InspectResult": "inputs: dict[str, str]; outputs: dict[str, str]; opsets: dict[str, int]; nodes: int; operators: dict[str, int]; bytes: int; parameters: int; weight_bytes: int; macs: int | None; intermediate_bytes: int | None; peak_bytes: int | None; unsettled: dict[str, list[str]]; findings: list[Finding]; json: dict[str, Any]",
    "OptimizeReport": "before: Summary; after: Summary; changes: list[Change]; verification: Verification; findings: list[Finding]; warnings: list[str]; suggestions: list[str]; explanations: list[str]; assumptions: list[str]; json: dict[str, Any]",
    "OptimizeResult": "report: OptimizeReport; path: Path | None",
    "Summary": "nodes: int; bytes: int; operators: dict[str, int]",
    "ValueDifference": "value: str; node: str | None; error: float | None",
    "Verification": "status: str; reason: str | None; max_error: float | None; tolerance: float | None; runtime_version: str | None; provider: str | None; samples: list[str]; notes: list[str]",
}

BASES = {
    "Error": [Exception],
    "VerificationError": [onnxsmith.Error],
    "UsageError": [onnxsmith.Error, ValueError],
    "InputError": [onnxsmith.Error],
    "OutputError": [onnxsmith.Error],
}


def test_every_name_is_exported():
    assert {*SIGNATURES, *FIELDS, *BASES} <= set(onnxsmith.__all__)
    assert (Path(onnxsmith.__file__).parent / "py.typed").is_file()


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_function_keeps_its_parameters(name):
    positional, keywords = (text.split() for text in SIGNATURES[name])
    parameters = inspect.signature(getattr(onnxsmith, name)).parameters.values()
    kinds = {str(each.replace(annotation=each.empty)): each.kind.name for each in parameters}
    assert list(kinds.items())[: len(positional)] == [(each, "POSITIONAL_OR_KEYWORD") for each in positional]
    assert [item for item in kinds.items() if item[0] in keywords] == [(each, "KEYWORD_ONLY") for each in keywords]
    assert [each for each in kinds if "=" not in each and "*" not in each and each not in positional] == []


@pytest.mark.parametrize("name", FIELDS)
def test_a_result_keeps_its_fields_and_can_be_made_from_them(name):
    kind = getattr(onnxsmith, name)
    released = dict(field.split(": ") for field in FIELDS[name].split("; "))
    hints = typing.get_type_hints(kind, localns={"onnx": onnx})
    types = [
        (field, eval(text, vars(onnxsmith) | {"Any": typing.Any, "Path": Path})) for field, text in released.items()
    ]
    assert [(field.name, hints[field.name]) for field in dataclasses.fields(kind)][: len(released)] == types

    # So a field that is added needs a default.
    made = kind(*released)
    assert [getattr(made, field) for field in released] == list(released)
    assert kind.__dataclass_params__.frozen == (name != "OptimizeResult")


@pytest.mark.parametrize("name", BASES)
def test_an_exception_is_caught_by_what_caught_it(name):
    kind = getattr(onnxsmith, name)
    assert all(issubclass(kind, base) for base in BASES[name])
    assert {other for other in BASES if issubclass(kind, getattr(onnxsmith, other))} == {name, "Error"}
    assert str(kind("why")) == "why"


@pytest.fixture
def model(monkeypatch, tmp_path):
    monkeypatch.setenv("ONNXSMITH_EXECUTABLE", str(tool.TOOL))
    monkeypatch.chdir(tmp_path)
    model = tool.parse("g (float[N] x) => (float[N] y) { t = Identity(x) y = Tanh(t) }")
    onnx.save(model, "m.onnx")
    return model


def test_the_calls_give_their_results(model):
    result = onnxsmith.optimize("m.onnx")
    assert isinstance(result, onnxsmith.OptimizeResult) and isinstance(result.report, onnxsmith.OptimizeReport)
    assert (result.path, len(result.model.graph.node), result.report.after.nodes) == (Path("m.opt.onnx"), 1, 1)
    in_memory = onnxsmith.optimize(model)
    assert (in_memory.path, in_memory.model) == (None, result.model)

    checked, described = onnxsmith.check(model, target="neurogolf"), onnxsmith.inspect(model)
    assert isinstance(checked, onnxsmith.CheckResult) and isinstance(described, onnxsmith.InspectResult)
    assert ([finding.code for finding in checked.errors], checked.pieces) == (["refused-by-scorer"], 1)
    assert (described.inputs, described.json["version"]) == ({"x": "float[N]"}, 1)

    compared = onnxsmith.compare(model, result.path)
    assert isinstance(compared, onnxsmith.CompareResult) and compared.agree is True


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"target": "nonsense"}, "UsageError"),
        ({"model": "missing.onnx"}, "InputError"),
        ({"output": "missing/out.onnx"}, "OutputError"),
    ],
)
def test_a_failure_raises_its_exception(arguments, name, model):
    with pytest.raises(getattr(onnxsmith, name)):
        onnxsmith.optimize(**{"model": model} | arguments)


def test_an_unverified_result_is_a_warning_or_an_exception_with_a_report(model):
    for node in model.graph.node:
        node.domain = "acme"
    with pytest.warns(UserWarning, match="unverified"):
        onnxsmith.optimize(model)
    with pytest.raises(onnxsmith.VerificationError) as raised:
        onnxsmith.optimize(model, require_verified=True)
    assert raised.value.report.verification.status == "unverified"
    assert onnxsmith.VerificationError("why").report is None
