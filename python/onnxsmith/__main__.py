"""`python -m onnxsmith` is the command, and also takes text files after --sample-inputs."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from onnxsmith._api import input_types, scratch_folder
from onnxsmith._errors import Error, UsageError
from onnxsmith._process import started
from onnxsmith._prompts import text_files_in
from onnxsmith._samples import sample_files

FLAG = "--sample-inputs"


def model_among(arguments: list[str]) -> Path:
    for previous, argument in zip(["", *arguments], arguments):
        if previous not in ("-o", "--output") and Path(argument).suffix.lower().startswith(".onnx"):
            return Path(argument)
    raise UsageError("text samples are for one model, whose tokenizer they need\nGive the path of its .onnx file.")


def main(arguments: list[str]) -> int:
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith(f"{FLAG}=") else [word])]
    kept: list[str] = []
    texts: list[str] = []
    for previous, word in zip(["", *words], words):
        # A shell pattern gives many files after one flag.
        if word and (previous == FLAG or texts[-1:] == [previous]) and text_files_in(word):
            texts.append(word)
            kept = kept[:-1] if previous == FLAG else kept
        else:
            kept.append(word)
    with scratch_folder() as scratch:
        if texts:
            model = model_among(kept)
            kept[1:1] = [f"{FLAG}={file}" for file in sample_files(texts, model, lambda: input_types(model), scratch)]
        with started([os.fsencode(word) for word in kept], None) as (child, _):
            status = child.wait()
    return status if status >= 0 else 128 - status


def command() -> None:
    try:
        sys.exit(main(sys.argv[1:]))
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 3)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    command()
