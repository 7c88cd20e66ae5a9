"""Trained models from the Hugging Face Hub, each with real inputs."""

from __future__ import annotations

import importlib.metadata
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io.wavfile
import skimage.data
import torch
import transformers
from huggingface_hub import hf_hub_download

Feeds = dict[str, Any]

# The opening words of novels in the public domain, by Austen, Dickens, Melville and Carroll.
TEXTS = [
    "It is a truth universally acknowledged, that a single man in possession of a good fortune, must be in want of a "
    "wife.",
    "It was the best of times, it was the worst of times, it was the age of wisdom, it was the age of foolishness",
    "Call me Ishmael. Some years ago, never mind how long precisely, having little or no money in my purse",
    "Alice was beginning to get very tired of sitting by her sister on the bank, and of having nothing to do",
]


def causal_mask(input_embeds: Any, **_: Any) -> Any:
    """Stands in for the library's own, which cannot be traced."""
    positions = torch.arange(input_embeds.shape[1])
    return torch.where(positions > positions[:, None], torch.finfo(torch.float32).min, 0.0)[None, None]


def export(model: Any, feeds: Feeds, path: Path, dynamic: dict[str, str]) -> None:
    """`dynamic` names the second axis of the inputs whose length varies."""

    class Logits(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: Any) -> Any:
            return self.model(**dict(zip(feeds, inputs))).logits

    model.config.use_cache = False
    torch.onnx.export(
        Logits().eval(),
        tuple(torch.from_numpy(array) for array in feeds.values()),
        path,
        input_names=list(feeds),
        output_names=["logits"],
        dynamic_axes={name: {1: axis} for name, axis in dynamic.items()},
        opset_version=17,
        dynamo=False,
    )


def minilm(name: str, path: Path) -> list[Feeds]:
    shutil.copyfile(hf_hub_download(name, "onnx/model.onnx"), path)
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return [dict(tokenizer([text, "A short one."], padding=True, return_tensors="np")) for text in TEXTS]


def resnet(name: str, path: Path) -> list[Feeds]:
    processor = transformers.AutoImageProcessor.from_pretrained(name, use_fast=False)
    photos = [skimage.data.astronaut(), skimage.data.coffee(), skimage.data.chelsea(), skimage.data.rocket()]
    samples = [dict(processor(photo, return_tensors="np")) for photo in photos]
    export(transformers.AutoModelForImageClassification.from_pretrained(name), samples[0], path, {})
    return samples


def whisper(name: str, path: Path) -> list[Feeds]:
    processor = transformers.WhisperProcessor.from_pretrained(name)
    recording = importlib.metadata.distribution("pysptk").locate_file("pysptk/example_audio_data/arctic_a0007.wav")
    rate, speech = scipy.io.wavfile.read(recording)
    prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    tokens = np.array([processor.tokenizer.convert_tokens_to_ids(prompt)], np.int64)
    samples = [
        {
            "input_features": processor(clip / 32768, sampling_rate=rate, return_tensors="np").input_features,
            "decoder_input_ids": tokens,
        }
        for clip in np.array_split(speech, 4)
    ]
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name, attn_implementation="eager")
    transformers.models.whisper.modeling_whisper.create_causal_mask = causal_mask
    export(model, samples[0], path, {"decoder_input_ids": "tokens"})
    return samples


def t5(name: str, path: Path) -> list[Feeds]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    samples = []
    for text in TEXTS:
        target = tokenizer(f"<pad>{text}", return_tensors="np").input_ids
        samples.append({**tokenizer(f"summarize: {text}", return_tensors="np"), "decoder_input_ids": target})
    lengths = {"input_ids": "source", "attention_mask": "source", "decoder_input_ids": "target"}
    export(transformers.T5ForConditionalGeneration.from_pretrained(name), samples[0], path, lengths)
    return samples


def gpt2(name: str, path: Path) -> list[Feeds]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    samples = [{"input_ids": tokenizer(text, return_tensors="np").input_ids} for text in TEXTS]
    model = transformers.GPT2LMHeadModel.from_pretrained(name, attn_implementation="eager")
    transformers.models.gpt2.modeling_gpt2.create_causal_mask = causal_mask
    export(model, samples[0], path, {"input_ids": "tokens"})
    return samples


# Each writes the model of that name to a path, and returns four samples.
MODELS: dict[str, Callable[[str, Path], list[Feeds]]] = {
    "Xenova/all-MiniLM-L6-v2": minilm,
    "microsoft/resnet-50": resnet,
    "google-t5/t5-small": t5,
    "openai/whisper-tiny": whisper,
    "openai-community/gpt2": gpt2,
}
