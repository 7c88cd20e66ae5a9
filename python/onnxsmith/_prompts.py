"""Turns text files into token ids, with the tokenizer.json that comes with the model."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from onnxsmith._errors import InputError, UsageError

# For a model of any length whose tokenizer sets no limit.
MOST_TOKENS = 512


def text_files_in(given: Any) -> list[Path]:
    """The file itself if it is text, or those of a folder that holds nothing else."""
    path = Path(os.fsdecode(given))
    files = sorted(each for each in path.iterdir() if not each.name.startswith(".")) if path.is_dir() else [path]
    return files if all(file.suffix.lower() == ".txt" and not file.is_dir() for file in files) else []


def prompts_in(file: Path) -> list[str]:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {str(file)!r}: {error.strerror}\nCheck the path.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{str(file)!r} is not UTF-8 text\nSave it as UTF-8.")
    prompts = [line.strip() for line in text.split("\n") if line.strip()]
    if not prompts:
        raise UsageError(f"{str(file)!r} holds no text\nPut one prompt on each line.")
    return prompts


def tokenizer_for(model: Path) -> Any:
    # Hubs keep the models in a folder onnx/ below it.
    folder = model.absolute().parent
    places = [folder, folder.parent] if folder.name == "onnx" else [folder]
    file = next((place / "tokenizer.json" for place in places if (place / "tokenizer.json").is_file()), None)
    if file is None:
        raise UsageError(
            "text samples need a tokenizer.json beside the model, and there is none\n"
            "Give the model by its path, and copy the tokenizer there."
        )
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise UsageError("text samples need the tokenizers package\nRun: pip install 'onnxsmith[text]'") from None
    try:
        return Tokenizer.from_file(str(file))
    except Exception as error:  # the library raises no narrower type
        raise InputError(f"cannot read {str(file)!r}: {error}\nSave the tokenizer again.") from None


def token_samples(files: list[Path], model: Path, inputs: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """One for each line. `inputs` holds the types by name, as in "int64[batch,128]"."""
    dims = {
        name: found[1].split(",") for name, kind in inputs.items() if (found := re.fullmatch(r"u?int\d+\[(.*)\]", kind))
    }
    lists = [name for name, shape in dims.items() if len(shape) == 2]
    ids = "input_ids" if "input_ids" in lists else next((name for name in lists if "mask" not in name), None)
    if ids is None:
        raise UsageError("text samples need an input of token ids, and the model has none\nGive arrays instead.")
    batch, length = (int(dim) if dim.isdecimal() else None for dim in dims[ids])
    tokenizer = tokenizer_for(model)
    tokenizer.enable_truncation(length or (tokenizer.truncation or {}).get("max_length", MOST_TOKENS))
    if length:
        tokenizer.enable_padding(length=length, pad_id=(tokenizer.padding or {}).get("pad_id", 0))
    else:
        tokenizer.no_padding()
    for file in files:
        for encoding in tokenizer.encode_batch(prompts_in(file)):
            sample = {ids: encoding.ids}
            for name, numbers in ("attention_mask", encoding.attention_mask), ("token_type_ids", encoding.type_ids):
                # A decoder's mask of a fixed length also covers its cache, and the tool makes that one.
                if name in lists and (not dims[name][1].isdecimal() or dims[name][1] == dims[ids][1]):
                    sample[name] = numbers
            if encoding.ids:
                yield {name: [numbers] * (batch or 1) for name, numbers in sample.items()}
