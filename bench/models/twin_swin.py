"""A model that holds its weights twice."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from bench.models.exporting import (
    InputSpec,
    calibrate_batch_norms,
    export_torchscript,
    randomize,
)


class FlattenableMlp(nn.Module):
    """An MLP that can run on rank-2 tokens.

    The tracer writes a Linear on rank-2 input as Gemm with the stored weight, and on higher ranks
    as MatMul with a transposed copy, so using both forms puts both layouts in the file.
    """

    def __init__(self, mlp: nn.Module) -> None:
        super().__init__()
        self.mlp = mlp
        self.flatten = False

    def forward(self, tokens: Tensor) -> Tensor:
        if self.flatten:
            return self.mlp(tokens.flatten(0, -2)).reshape(tokens.shape)
        return self.mlp(tokens)


def cache_by_resolution(
    build_mask: Callable[[Tensor], Tensor | None],
) -> Callable[[Tensor], Tensor | None]:
    """Memoize a window mask; one built before tracing is exported as a Constant."""
    masks: dict[tuple[int, int], Tensor | None] = {}

    def lookup(tokens: Tensor) -> Tensor | None:
        resolution = (int(tokens.shape[1]), int(tokens.shape[2]))
        if resolution not in masks:
            masks[resolution] = build_mask(tokens)
        return masks[resolution]

    return lookup


class TwinSwin(nn.Module):
    """A matting network: one Swin backbone at full and half scale, then a top-down decoder."""

    def __init__(self, side: int, width: int = 64) -> None:
        from timm.models.swin_transformer import SwinTransformer

        super().__init__()
        swin = SwinTransformer(
            img_size=side,
            window_size=12,
            embed_dim=width,
            depths=(2, 2, 6, 2),
            num_heads=(2, 4, 8, 16),
            strict_img_size=False,
        )
        self.embed, self.stages = swin.patch_embed, swin.layers
        self.blocks = [block for stage in self.stages for block in stage.blocks]
        for block in self.blocks:
            block.mlp = FlattenableMlp(block.mlp)
            block.get_attn_mask = cache_by_resolution(block.get_attn_mask)
        self.laterals = nn.ModuleList(nn.Conv2d(2 * width << level, 32, 1) for level in range(4))
        self.refiners = nn.ModuleList(
            nn.Sequential(nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU()) for _ in range(3)
        )
        self.head = nn.Conv2d(32, 1, 1)

    def pyramid(self, image: Tensor, flatten: bool) -> list[Tensor]:
        for block in self.blocks:
            block.mlp.flatten = flatten
        tokens, levels = self.embed(image), []
        for stage in self.stages:
            tokens = stage(tokens)
            levels.append(tokens.permute(0, 3, 1, 2))
        return levels

    def forward(self, image: Tensor) -> Tensor:
        resize = nn.functional.interpolate
        full = self.pyramid(image, flatten=False)
        half = self.pyramid(resize(image, scale_factor=0.5, mode="bilinear"), flatten=True)
        levels = [
            lateral(torch.cat([big, resize(small, size=big.shape[2:], mode="bilinear")], dim=1))
            for lateral, big, small in zip(self.laterals, full, half)
        ]
        merged = levels.pop()
        for refine in self.refiners:
            merged = refine(levels.pop() + resize(merged, scale_factor=2.0, mode="nearest"))
        return resize(self.head(merged), scale_factor=4.0, mode="bilinear").sigmoid()


def twin_swin(path: Path, side: int = 576, width: int = 64) -> InputSpec:
    """A Swin backbone run at two scales, weights stored once per call, masks folded; static."""
    model = randomize(TwinSwin(side, width))
    image = torch.randn(1, 3, side, side)
    calibrate_batch_norms(model, image)  # This eager pass also fills the mask caches.
    # The exporter merges equal initializers unless they are also graph inputs, so ask for that
    # and drop the extra inputs afterwards.
    export_torchscript(model, {"image": image}, ["matte"], path, opset=17, keep_initializers_as_inputs=True)
    exported = onnx.load(path)
    del exported.graph.input[1:]
    onnx.save(exported, path)
    return InputSpec([{"image": [1, 3, side, side]}])


def swin_matting_1024(path: Path) -> InputSpec:
    """The same at the size of BiRefNet and MVANet, with the width of Swin-T."""
    return twin_swin(path, side=1024, width=96)
