"""The four calls. Each keyword is the flag of the same name."""

from __future__ import annotations

import functools
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Union

from onnxsmith._arguments import flags_for, literal, values_for
from onnxsmith._errors import UsageError, VerificationError, error_for
from onnxsmith._measures import MeasureFunction, split_functions
from onnxsmith._model_files import WrittenModel, destination, model_file
from onnxsmith._process import run
from onnxsmith._results import (
    CheckResult,
    CompareResult,
    InspectResult,
    OptimizeReport,
    OptimizeResult,
    ValueDifference,
    record,
    result_of,
)
from onnxsmith._samples import sample_files
from onnxsmith._values import is_path, path, switch

if TYPE_CHECKING:
    import onnx

PathLike = Union[str, os.PathLike[str]]
Names = Union[str, Sequence[str]]
Shapes = Mapping[str, Sequence[int]]
# A file, arrays by the input's name, or a tuple with an array for each input.
Sample = Union[PathLike, Mapping[str, Any], tuple[Any, ...]]
Samples = Union[Sample, Iterable[Sample]]
Measure = Union[str, MeasureFunction]
# For all outputs, or by output, where the empty name stands for all others.
Measures = Union[Measure, Mapping[str, Measure]]
Tolerances = Union[float, Mapping[str, float]]
# A name, or the mean and the deviation.
ImageNorm = Union[str, tuple[Any, Any]]


@contextmanager
def scratch_folder() -> Iterator[Callable[[], Path]]:
    """Made on first use, since a process that is killed cannot remove it."""
    with ExitStack() as stack:
        yield functools.cache(lambda: Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="onnxsmith-"))))


def input_types(model: Path) -> dict[str, str]:
    return {port["name"]: port["type"] for port in run("inspect", [b"--", literal(path("model", model))])["inputs"]}


def run_with(command: str, options: dict[str, Any], files: list[Path], scratch: Callable[[], Path]) -> dict[str, Any]:
    models = [literal(path("model", file)) for file in files]

    samples = sample_files(options.get("sample_inputs"), files[0], lambda: input_types(files[0]), scratch)
    measure, functions = split_functions(options.get("measure"))
    flags = flags_for(options | {"sample_inputs": samples, "measure": measure})
    return run(command, [*flags, b"--", *models], functions)


def run_on(command: str, options: dict[str, Any], *names: str) -> dict[str, Any]:
    """The models are among the options, under `names`."""
    with scratch_folder() as scratch:
        files = [model_file(options.pop(name), name, scratch) for name in names]
        answer = run_with(command, options, files, scratch)
    # JSON cannot hold a name that is not UTF-8.
    for name, file in zip(names, files):
        (answer if name == "model" else answer[name])["input"] = str(file)
    return answer


def written_path(reported: str, source: Path, output: str | None, in_place: bool) -> str:
    """JSON has U+FFFD for each byte that is not UTF-8."""
    return str(destination(source, output, in_place)) if "\ufffd" in reported else os.fsdecode(reported.encode())


def optimize(
    model: PathLike | onnx.ModelProto,
    output: PathLike | None = None,
    *,
    in_place: bool = False,
    dry_run: bool = False,
    external_data: bool = False,
    target: str | None = None,
    dim: Mapping[str, int] | None = None,
    input_shape: Shapes | None = None,
    opset: int | None = None,
    minimize: Literal["size", "memory", "latency"] | None = None,
    freeze_initializers: bool = False,
    fold_limit: int | str | None = None,
    disable: Names | None = None,
    enable: Names | None = None,
    only: Names | None = None,
    rules: PathLike | Sequence[PathLike] | None = None,
    explain: Names | None = None,
    inputs: Names | None = None,
    outputs: Names | None = None,
    add_output: Names | None = None,
    rename: Mapping[str, str] | None = None,
    drop_unused_inputs: bool = False,
    set_metadata: Mapping[str, str] | None = None,
    dynamic_batch: bool | str = False,
    precision: Literal["fp16", "bf16", "fp32", "float16", "half", "bfloat16", "float32"] | None = None,
    convert_io: bool = False,
    weights_only: bool = False,
    keep_fp32: Names | None = None,
    no_verify: bool = False,
    require_verified: bool = False,
    strict: bool = False,
    tolerance: Tolerances | None = None,
    seed: int | None = None,
    sample_shape: Shapes | None = None,
    sample_range: Mapping[str, tuple[float, float]] | None = None,
    sample_inputs: Samples | None = None,
    assume_values: Mapping[str, Sequence[float]] | None = None,
    runtime_library: PathLike | None = None,
    provider: str | None = None,
    report: PathLike | None = None,
    single_file: bool = False,
    ir_version: int | None = None,
    narrow_doubles: bool = False,
    remove_zipmap: bool = False,
    measure: Measures | None = None,
    image_norm: ImageNorm | None = None,
    custom_ops: PathLike | Sequence[PathLike] | None = None,
    quantize: Literal["int8", "int4"] | None = None,
    max_size: int | str | None = None,
    standard_ops: bool = False,
    time: bool = False,
    value_info: bool = False,
    engine: Literal["onnxruntime", "openvino"] | None = None,
    last_token_logits: bool = False,
) -> OptimizeResult:
    """Repairs, shrinks, converts and retargets a model, and checks the result against it.

    A result that differs raises VerificationError. One that could not be run comes with a warning.

    Args:
        model: A path, or a ModelProto of any size, which is left as it is.
        output: The file to write. By default NAME.opt.onnx beside a path, and none for a ModelProto.
        in_place: Overwrite the input.
        dry_run: Report the savings and write nothing.
        external_data: Put the weights in OUTPUT.data. By default they are kept as the input has them.
        target: Rewrite for "tensorrt", "tensorrt:8.6", "webgpu", "directml", "cuda", "cpu", "openvino" or
            "neurogolf".
        dim: Fix named dims of the inputs, as in {"batch": 1}.
        input_shape: Fix the shapes of inputs.
        opset: Raise or lower the opset.
        minimize: Also minimize the file, the intermediate tensors, or the time of a run on this machine.
        freeze_initializers: Make initializers that are also inputs constants.
        fold_limit: Let each folded node grow the file by this much, as in 4096 or "10MB".
        disable: Rules to switch off.
        enable: Rules to switch on.
        only: Use these rules and the required repairs alone.
        rules: Files of your own rules.
        explain: Rules for which to say where they nearly matched.
        inputs: Cut the graph so that it starts at these values.
        outputs: Cut the graph so that it ends at these values.
        add_output: Make inner values outputs too.
        rename: New names by old ones. All other options take the old names.
        drop_unused_inputs: Remove the inputs that nothing reads.
        set_metadata: Texts for the model's metadata.
        dynamic_batch: Free a batch size that was baked in. A text names the dim.
        precision: Convert to this type.
        convert_io: Convert the inputs and outputs too.
        weights_only: Store weights in 16 bits and compute in fp32.
        keep_fp32: Operator types or node names, with * and ?, to keep in fp32.
        no_verify: Do not run the result against the input.
        require_verified: Fail if the result cannot be verified.
        strict: Fail if a rewrite changes the results, instead of withdrawing it.
        tolerance: The largest error, as a share of an output's magnitude. A dict gives one for each output.
        seed: Of the random samples.
        sample_shape: The shapes of inputs' samples.
        sample_range: The ranges of inputs' samples, as (low, high) without high.
        sample_inputs: Real inputs: arrays by name or in a tuple, a file or folder, or any iterable of those.
        assume_values: A promise that inputs hold only these numbers.
        runtime_library: The engine's shared library. By default that of your onnxruntime or openvino package.
        provider: An execution provider or a device of that engine, such as "cuda".
        report: Also write the report as this HTML page.
        single_file: Merge a model with external data into one file, where it fits.
        ir_version: Set the IR version, for a runtime that refuses a newer one.
        narrow_doubles: Compute in float32 what is float64.
        remove_zipmap: Give a classifier's scores as a tensor, not as maps.
        measure: What decides: "max-error", "channel-error", "cosine", "kl", "top1", "snr", "spectrum", or a function
            from the expected and the actual array to an error or to whether they agree. A dict gives one for each
            output.
        image_norm: How images become floats: "unit", "signed", "imagenet", "clip", "raw", or (mean, deviation).
        custom_ops: Libraries with the kernels of custom operators.
        quantize: Quantize the weights. With a tolerance, each layer gets the bits that it needs.
        max_size: Quantize as little as fits this size, as in 80_000_000 or "80MB".
        standard_ops: Quantize and fuse without the operators of com.microsoft.
        time: Also time the input and the result.
        value_info: Declare the type and shape of every inner value.
        engine: What runs the models, to verify and to time them.
        last_token_logits: Compute a decoder's logits for the last token alone.
    """
    options = dict(locals())
    del options["model"]
    in_place = switch("in_place", in_place)
    if in_place and not is_path(model):
        raise UsageError("in_place needs a path\nUse the `model` of the result.")
    options["output"] = values_for("output", output)
    output = os.fsdecode(options["output"][0]) if options["output"] else None
    with scratch_folder() as scratch:
        source = model_file(model, "model", scratch)
        answer = run_with("optimize", options, [source], scratch)["models"][0]
        answer["input"] = str(source)
        answer["output"] = answer["output"] and written_path(answer["output"], source, output, in_place)
        if failure := answer["error"]:
            error = error_for(failure["exit_status"], failure["message"])
            if isinstance(error, VerificationError) and answer["after"]:
                error.report = result_of(OptimizeReport, answer)
            raise error
        result = OptimizeResult(result_of(OptimizeReport, answer), None)
        if answer["output"]:
            written = WrittenModel.at(Path(answer["output"]), result.report.after.bytes)
            if is_path(model) or output:
                result.path, result._written = written.path, written
            else:
                result._model, answer["output"] = written.load(), None
    if result.report.verification.status == "unverified":
        warnings.warn(str(result.report.verification), stacklevel=2)
    for limit in result.report.verification.limits:
        warnings.warn(f"the result has a limit: {limit}", stacklevel=2)
    return result


def check(
    model: PathLike | onnx.ModelProto,
    *,
    target: str | None = None,
    dim: Mapping[str, int] | None = None,
    input_shape: Shapes | None = None,
) -> CheckResult:
    """Says what is wrong with a model, and what mends it. Findings are a result, not an exception.

    Args:
        model: A path or a ModelProto.
        target: Also judge it for this target.
        dim: Fix named dims of the inputs.
        input_shape: Fix the shapes of inputs.
    """
    answer = run_on("check", dict(locals()), "model")
    return result_of(CheckResult, answer, pieces=answer["target"] and answer["target"]["pieces"])


def inspect(
    model: PathLike | onnx.ModelProto,
    *,
    target: str | None = None,
    dim: Mapping[str, int] | None = None,
    input_shape: Shapes | None = None,
    nodes: bool = False,
    report: PathLike | None = None,
) -> InspectResult:
    """Describes a model's interface, operators, weights and cost.

    Args:
        model: A path or a ModelProto.
        target: Add the findings, and any score, of this target.
        dim: Settle named dims of the inputs.
        input_shape: Settle the shapes of inputs.
        nodes: List each node, in the result's json["node_list"].
        report: Also write the report as this HTML page.
    """
    answer = run_on("inspect", dict(locals()), "model")
    ports = {side: {port["name"]: port["type"] for port in answer[side]} for side in ("inputs", "outputs")}
    return result_of(InspectResult, answer, **ports)


def compare(
    a: PathLike | onnx.ModelProto,
    b: PathLike | onnx.ModelProto,
    *,
    tolerance: Tolerances | None = None,
    seed: int | None = None,
    sample_shape: Shapes | None = None,
    sample_range: Mapping[str, tuple[float, float]] | None = None,
    sample_inputs: Samples | None = None,
    assume_values: Mapping[str, Sequence[float]] | None = None,
    runtime_library: PathLike | None = None,
    provider: str | None = None,
    report: PathLike | None = None,
    measure: Measures | None = None,
    image_norm: ImageNorm | None = None,
    custom_ops: PathLike | Sequence[PathLike] | None = None,
    engine: Literal["onnxruntime", "openvino"] | None = None,
) -> CompareResult:
    """Runs any two models on the same samples. That they differ is a result, not an exception.

    Args:
        a: The model to measure against, a path or a ModelProto.
        b: The other model.
        tolerance: The largest error, as a share of an output's magnitude. A dict gives one for each output.
        seed: Of the random samples.
        sample_shape: The shapes of inputs' samples.
        sample_range: The ranges of inputs' samples, as (low, high) without high.
        sample_inputs: Real inputs: arrays by name or in a tuple, a file or folder, or any iterable of those.
        assume_values: The only numbers that inputs hold.
        runtime_library: The engine's shared library.
        provider: An execution provider or a device of that engine.
        report: Also write the report as this HTML page.
        measure: What decides: "max-error", "channel-error", "cosine", "kl", "top1", "snr", "spectrum", or a function
            from the expected and the actual array to an error or to whether they agree. A dict gives one for each
            output.
        image_norm: How images become floats: "unit", "signed", "imagenet", "clip", "raw", or (mean, deviation).
        custom_ops: Libraries with the kernels of custom operators.
        engine: What runs the models.
    """
    answer = run_on("compare", dict(locals()), "a", "b")
    return result_of(CompareResult, answer, outputs=[record(ValueDifference, output) for output in answer["outputs"]])
