"""Models of text and speech."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bench.models.exporting import (
    InputSpec,
    NamedOutputs,
    ShapeSet,
    export_dynamo,
    export_torchscript,
    randomize,
)


def bert(path: Path) -> InputSpec:
    """BERT (6 layers, width 384), traced, opset 14, dynamic batch and sequence."""
    from transformers import BertConfig, BertModel

    config = BertConfig(hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536)
    inputs = {
        "input_ids": torch.randint(config.vocab_size, (2, 16)),
        "attention_mask": torch.randint(2, (2, 16)),
        "token_type_ids": torch.randint(2, (2, 16)),
    }
    outputs = ["last_hidden_state", "pooler_output"]
    dynamic = {name: {0: "batch", 1: "sequence"} for name in [*inputs, outputs[0]]}
    dynamic[outputs[1]] = {0: "batch"}
    model = NamedOutputs(randomize(BertModel(config)), list(inputs), outputs)
    export_torchscript(model, inputs, outputs, path, opset=14, dynamic=dynamic)
    return InputSpec(
        [dict.fromkeys(inputs, dims) for dims in ([1, 32], [3, 57])],
        {"input_ids": [0, config.vocab_size], "attention_mask": [0, 2], "token_type_ids": [0, 2]},
    )


class CachedDecoder(nn.Module):
    """A causal language model whose key/value cache is a flat list of inputs and outputs."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.config = model.config
        slots = [f"{layer}.{part}" for layer in range(self.config.num_hidden_layers) for part in ("key", "value")]
        self.past_names = [f"past.{slot}" for slot in slots]
        self.output_names = ["logits", *(f"present.{slot}" for slot in slots)]

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, position_ids: Tensor, *past: Tensor
    ) -> tuple[Tensor, ...]:
        from transformers import DynamicCache
        from transformers.modeling_attn_mask_utils import AttentionMaskConverter

        cache = DynamicCache()
        for index, (keys, values) in enumerate(zip(past[0::2], past[1::2])):
            cache.update(keys, values, index)
            # update() prepends an empty tensor, which is no part of the architecture.
            cache.layers[index].keys, cache.layers[index].values = keys, values
        # The model's default mask builder uses vmap, which cannot be traced.
        mask = AttentionMaskConverter(is_causal=True).to_4d(
            attention_mask, input_ids.shape[1], torch.float32, attention_mask.shape[1]
        )
        logits = self.model(
            input_ids=input_ids,
            attention_mask=mask,
            position_ids=position_ids,
            past_key_values=cache,
            use_cache=True,
        ).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    def shapes(self, batch: int, sequence: int, past: int) -> ShapeSet:
        head_size = self.config.hidden_size // self.config.num_attention_heads
        cache_dims = [batch, self.config.num_key_value_heads, past, head_size]
        return {
            "input_ids": [batch, sequence],
            "attention_mask": [batch, past + sequence],
            "position_ids": [batch, sequence],
            **dict.fromkeys(self.past_names, cache_dims),
        }

    def input_spec(self) -> InputSpec:
        return InputSpec(
            [self.shapes(batch=2, sequence=9, past=12), self.shapes(batch=1, sequence=1, past=31)],
            {
                "input_ids": [0, self.config.vocab_size],
                "attention_mask": [0, 2],
                "position_ids": [0, 2048],
            },
        )

    def example_inputs(self) -> dict[str, Tensor]:
        ranges = self.input_spec().ranges
        return {
            name: torch.randint(*ranges[name], dims) if name in ranges else torch.randn(dims)
            for name, dims in self.shapes(batch=3, sequence=5, past=7).items()
        }

    def input_axes(self) -> dict[str, dict[int, str]]:
        return {
            "input_ids": {0: "batch", 1: "sequence"},
            "attention_mask": {0: "batch", 1: "total"},
            "position_ids": {0: "batch", 1: "sequence"},
            **{name: {0: "batch", 2: "past"} for name in self.past_names},
        }


SMALL_DECODER: Mapping[str, Any] = {
    "vocab_size": 32000,
    "hidden_size": 256,
    "intermediate_size": 704,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "tie_word_embeddings": True,
}


def qwen2_kv(path: Path) -> InputSpec:
    """Qwen2 (6 layers) with key/value cache and tied embeddings, traced, opset 17."""
    from transformers import Qwen2Config, Qwen2ForCausalLM

    config = Qwen2Config(num_hidden_layers=6, **SMALL_DECODER)
    model = CachedDecoder(randomize(Qwen2ForCausalLM(config)))
    dynamic = {
        **model.input_axes(),
        **{name: {0: "batch", 2: "total"} for name in model.output_names[1:]},
        "logits": {0: "batch", 1: "sequence"},
    }
    export_torchscript(model, model.example_inputs(), model.output_names, path, opset=17, dynamic=dynamic)
    return model.input_spec()


def llama_kv_dynamo(path: Path) -> InputSpec:
    """Llama (4 layers) with key/value cache and tied embeddings, dynamo without its optimizer."""
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(num_hidden_layers=4, attn_implementation="eager", **SMALL_DECODER)
    model = CachedDecoder(randomize(LlamaForCausalLM(config)))
    axes = list(model.input_axes().values())
    export_dynamo(
        model,
        model.example_inputs(),
        model.output_names,
        path,
        dynamic_shapes=(*axes[:3], tuple(axes[3:])),
    )
    return model.input_spec()


def whisper_encoder(path: Path) -> InputSpec:
    """The Whisper-tiny encoder, traced, opset 14, dynamic batch."""
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    inputs = {"input_features": torch.randn(1, 80, 3000)}
    outputs = ["last_hidden_state"]
    model = NamedOutputs(randomize(WhisperEncoder(WhisperConfig())), list(inputs), outputs)
    dynamic = {name: {0: "batch"} for name in [*inputs, *outputs]}
    export_torchscript(model, inputs, outputs, path, opset=14, dynamic=dynamic)
    return InputSpec([{"input_features": [batch, 80, 3000]} for batch in (1, 2)])


# Detection and segmentation
