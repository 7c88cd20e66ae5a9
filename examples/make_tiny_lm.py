"""Exports tiny_lm.onnx, a small language model with seeded weights, as PyTorch leaves it. Needs torch and onnx."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn

VOCABULARY, WIDTH, HEADS, POSITIONS = 1000, 64, 4, 128


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.query, self.key, self.value, self.output = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        normed = self.attention_norm(x)
        query, key, value = (
            project(normed).view(batch, length, HEADS, width // HEADS).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        mixed = nn.functional.scaled_dot_product_attention(query, key, value)
        x = x + self.output(mixed.transpose(1, 2).reshape(batch, -1, width))
        return x + self.mlp(self.mlp_norm(x))


class TinyLanguageModel(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(POSITIONS, WIDTH)
        self.blocks = nn.Sequential(Block(), Block())
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.head.weight = self.tokens.weight

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.blocks(self.tokens(ids) + self.positions(torch.arange(ids.shape[1]))))


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.onnx.export(
        TinyLanguageModel().eval(),
        (torch.zeros(2, 8, dtype=torch.int64),),
        str(Path(__file__).with_name("tiny_lm.onnx")),
        input_names=["ids"],
        output_names=["logits"],
        dynamic_axes={name: {0: "batch", 1: "length"} for name in ("ids", "logits")},
        opset_version=17,
        dynamo=False,
    )
