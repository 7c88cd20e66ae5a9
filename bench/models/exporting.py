"""Seeded weights, and PyTorch's two exporters with their own optimisations off."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

SEED = 20240607

ShapeSet = dict[str, list[int]]
DynamicAxes = Mapping[str, Mapping[int, str]]


@dataclass
class InputSpec:
    """Valid sets of input shapes, and for each input a range, which is [-1, 1) if there is none."""

    shapes: list[ShapeSet]
    ranges: dict[str, list[int]] = field(default_factory=dict)


@torch.no_grad()
def randomize(model: nn.Module) -> nn.Module:
    """Give every parameter its own values, scaled so that activations stay near unit variance."""
    for module in model.modules():
        is_norm = "Norm" in type(module).__name__
        for name, parameter in module.named_parameters(recurse=False):
            if is_norm and name == "weight":
                parameter.uniform_(0.6, 1.2)
            elif isinstance(module, nn.BatchNorm2d):
                # A positive shift stops deep untrained ReLU stacks from amplifying rounding noise.
                parameter.normal_(0.5, 0.2)
            elif name in ("gamma", "layer_scale"):
                parameter.uniform_(0.1, 0.5)
            elif parameter.ndim == 1:
                parameter.normal_(0.0, 0.1)
            elif isinstance(module, nn.Embedding) or "weight" not in name:
                parameter.normal_(0.0, 0.2)
            else:
                parameter.normal_(0.0, parameter[0].numel() ** -0.5)
    return model.eval()


@torch.no_grad()
def calibrate_batch_norms(model: nn.Module, *batch: Any) -> None:
    """Set BatchNorm statistics to those seen on `batch`, with a floor under the variances."""
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]

    def record(norm: nn.BatchNorm2d, inputs: tuple[Tensor, ...]) -> None:
        variance, mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
        norm.running_mean.copy_(mean)
        norm.running_var.copy_(variance + 0.1 * inputs[0].square().mean())

    hooks = [norm.register_forward_pre_hook(record) for norm in norms]
    model.eval()(*batch)
    for hook in hooks:
        hook.remove()


def export_torchscript(
    model: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: Path,
    *,
    opset: int,
    dynamic: DynamicAxes | None = None,
    **options: Any,
) -> None:
    """Export by tracing. `options` go to torch.onnx.export."""
    with torch.no_grad():
        torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            str(path),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=dynamic,
            opset_version=opset,
            dynamo=False,
            **options,
        )


def export_dynamo(
    model: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: Path,
    *,
    dynamic_shapes: Any,
    opset: int = 18,
) -> None:
    """Export through torch.export into one file, with the exporter's own optimizer off."""
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        str(path),
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_shapes=dynamic_shapes,
        opset_version=opset,
        dynamo=True,
        optimize=False,
        external_data=False,
        verbose=False,
    )


class NamedOutputs(nn.Module):
    """Calls a transformers model with keywords and returns the chosen fields as a tuple."""

    def __init__(self, model: nn.Module, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        super().__init__()
        self.model = model
        self.inputs = list(inputs)
        self.outputs = list(outputs)

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        result = self.model(**dict(zip(self.inputs, values)))
        return tuple(result[name] for name in self.outputs)


# Image classifiers
