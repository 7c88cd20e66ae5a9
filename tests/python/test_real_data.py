"""Text, generators and the user's own measure."""

import itertools
import json
import os
import subprocess
import sys

import numpy as np
import onnx
import onnxsmith
import pytest
from support import tool
from tokenizers import Tokenizer, models, pre_tokenizers

DECODER = """g (int64[B,S] input_ids, int64[B,total] attention_mask, float[B,1,P,4] past) => (float[B,S,4] logits, float[B,1,?,4] present)
  <int64[1] one = {1}> { logits = Gather(table, input_ids) k = Unsqueeze(logits, one) present = Concat<axis = 2>(past, k) }"""
SINE = tool.parse("g (float[N] x) => (float[N] y) { y = Sin(x) }")
LINE = tool.parse("g (float[N] x) => (float[N] y) { y = Identity(x) }")


@pytest.fixture
def decoder(tmp_path, monkeypatch):
    monkeypatch.setenv("ONNXSMITH_EXECUTABLE", str(tool.TOOL))
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "good": 1, "day": 2, "café": 3}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    onnx.save(tool.parse(DECODER, table=tool.noise(4, 4)), tmp_path / "decoder.onnx")
    return tmp_path / "decoder.onnx"


@pytest.mark.parametrize("text", ["good day café\n", "\ufeffgood day café\r\n\r\n", "  good day café"])
def test_a_prompt_is_enough_for_a_decoder(decoder, tmp_path, text):
    (tmp_path / "prompts.txt").write_bytes(text.encode())
    verdict = onnxsmith.optimize(decoder, sample_inputs=tmp_path / "prompts.txt").report.verification
    assert verdict.samples == [
        "given data, attention_mask=[1,3], input_ids=[1,3], past=[1,1,0,4]",
        f"given data (the next token), input_ids={tool.noise(4, 4)[3].argmax()}, past=[1,1,3,4], attention_mask=[1,4]",
    ]


def test_the_module_is_the_command_with_text(decoder, tmp_path):
    (tmp_path / "prompts.txt").write_text("good day\ngood\n")
    command = [
        sys.executable,
        "-m",
        "onnxsmith",
        "optimize",
        "--sample-inputs",
        tmp_path / "prompts.txt",
        decoder,
        "--json",
    ]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONPATH": str(tool.ROOT / "python")})
    assert json.loads(done.stdout)["models"][0]["verification"]["coverage"]["real_samples"] == 4


def test_text_that_cannot_be_used_names_the_cause(decoder, tmp_path):
    prompts = tmp_path / "prompts.txt"
    for content, cause in ("good".encode("utf-16"), "UTF-8"), (b"\n", "no text"):
        prompts.write_bytes(content)
        with pytest.raises(onnxsmith.Error, match=cause):
            onnxsmith.optimize(decoder, sample_inputs=prompts)
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(onnxsmith.UsageError, match="tokenizer"):
        onnxsmith.optimize(decoder, sample_inputs=prompts)


def test_a_generator_may_fill_the_same_array_again():
    def samples():
        buffer = np.zeros(2, np.float32)
        for number in 1, 2, 3:
            buffer[:] = number
            yield {"x": buffer}

    (seen,) = onnxsmith.compare(SINE, SINE, sample_inputs=samples()).verification.coverage["inputs"]
    assert (seen["low"], seen["high"]) == (1, 3)


def test_an_endless_generator_is_refused():
    with pytest.raises(onnxsmith.UsageError, match="islice"):
        onnxsmith.compare(SINE, SINE, sample_inputs=itertools.repeat(np.zeros(1)))


def test_a_function_may_decide():
    x = np.array([0.1, -0.5], np.float32)

    def status(measure, **options):
        return onnxsmith.compare(SINE, LINE, sample_inputs={"x": x}, measure=measure, **options).verification.status

    assert status(lambda expected, actual: np.allclose(expected, np.sin(x)) and (actual == x).all()) == "verified"
    assert status({"y": lambda expected, actual: False}) == "differs"
    assert status(lambda a, b: abs(a - b).max(), tolerance=0.03) == "verified"
    assert status(lambda a, b: abs(a - b).max(), tolerance={"y": 0.02}) == "differs"
    assert status("cosine", tolerance=0.01) == "verified"
    with pytest.raises(ZeroDivisionError):
        status(lambda a, b: 1 / 0)
    with pytest.raises(onnxsmith.UsageError, match="one number"):
        status(lambda a, b: a - b)
