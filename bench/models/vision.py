"""Image classifiers and a detector."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn

from bench.models.exporting import (
    DynamicAxes,
    InputSpec,
    calibrate_batch_norms,
    export_dynamo,
    export_torchscript,
    randomize,
)

DYNAMIC_BATCH: DynamicAxes = {"image": {0: "batch"}, "logits": {0: "batch"}}


def image_batches(side: int = 224) -> InputSpec:
    return InputSpec([{"image": [batch, 3, side, side]} for batch in (1, 3)])


def resnet50(path: Path) -> InputSpec:
    """ResNet-50, traced, opset 17, BatchNorm not folded, dynamic batch."""
    import torchvision

    model = randomize(torchvision.models.resnet50())
    image = torch.randn(2, 3, 224, 224)
    calibrate_batch_norms(model, image)
    export_torchscript(
        model,
        {"image": image},
        ["logits"],
        path,
        opset=17,
        dynamic=DYNAMIC_BATCH,
        do_constant_folding=False,
    )
    return image_batches()


def mobilenet_v3(path: Path) -> InputSpec:
    """MobileNetV3-Large with TensorFlow padding, traced, opset 13, dynamic batch and size."""
    import timm

    model = randomize(timm.create_model("tf_mobilenetv3_large_100", exportable=False))
    image = torch.randn(2, 3, 224, 224)
    calibrate_batch_norms(model, image)
    dynamic = {"image": {0: "batch", 2: "height", 3: "width"}, "logits": {0: "batch"}}
    export_torchscript(model, {"image": image}, ["logits"], path, opset=13, dynamic=dynamic)
    return InputSpec([{"image": [1, 3, 224, 224]}, {"image": [3, 3, 161, 192]}])


def swin_t(path: Path) -> InputSpec:
    """torchvision Swin-T, traced, opset 17, dynamic batch."""
    import torchvision

    model = randomize(torchvision.models.swin_t())
    image = torch.randn(2, 3, 224, 224)
    export_torchscript(model, {"image": image}, ["logits"], path, opset=17, dynamic=DYNAMIC_BATCH)
    return image_batches()


def vit_dynamo(path: Path) -> InputSpec:
    """timm ViT-Tiny, dynamo exporter without its optimizer, opset 18, dynamic batch."""
    import timm

    model = randomize(timm.create_model("vit_tiny_patch16_224"))
    image = torch.randn(2, 3, 224, 224)
    export_dynamo(model, {"image": image}, ["logits"], path, dynamic_shapes=({0: "batch"},))
    return image_batches()


# Text and speech


class SingleImageDetector(nn.Module):
    """Runs a torchvision detector on one image and returns its detections as a tuple."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        found = self.model([image])[0]
        return found["boxes"], found["scores"], found["labels"]


def ssdlite(path: Path) -> InputSpec:
    """SSDLite with resizing, box decoding and NMS in an If, traced, opset 17, dynamic size."""
    from torchvision.models.detection import ssdlite320_mobilenet_v3_large

    model = randomize(
        ssdlite320_mobilenet_v3_large(weights=None, weights_backbone=None, num_classes=21, detections_per_img=20)
    )
    calibrate_batch_norms(model, list(torch.rand(4, 3, 300, 400)))
    outputs = ["boxes", "scores", "labels"]
    dynamic = {"image": {1: "height", 2: "width"}, **{name: {0: "found"} for name in outputs}}
    export_torchscript(
        SingleImageDetector(model),
        {"image": torch.rand(3, 300, 400)},
        outputs,
        path,
        opset=17,
        dynamic=dynamic,
    )
    return InputSpec([{"image": [3, 300, 400]}, {"image": [3, 427, 320]}], {"image": [0, 1]})
