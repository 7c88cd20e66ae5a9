"""The measures that are reported, and the choice of the one that decides."""

import numpy as np
import pytest
from support.tool import noise, parse

HEAD = "g (float[64,8] x) => (float[64,5] logits, int64[64] label) { logits = MatMul(x, w) label = ArgMax<axis = 1, keepdims = 0>(logits) }"
X, W = noise(64, 8), noise(8, 5, seed=1)
OTHER = W + noise(8, 5, seed=2) / 20


@pytest.fixture
def heads(compare, tmp_path):
    np.save(tmp_path / "x.npy", X)
    return lambda *flags: compare(parse(HEAD, w=W), parse(HEAD, w=OTHER), "--sample-inputs", tmp_path / "x.npy", *flags)


def test_each_figure_is_what_numpy_gives(heads):
    a, b = (X @ W).astype(float), (X @ OTHER).astype(float)
    p, q = (np.exp(each) / np.exp(each).sum(1, keepdims=True) for each in (a, b))
    agreement = np.mean(a.argmax(1) == b.argmax(1))
    logits, label = heads()[1]["verification"]["measures"]
    assert logits["max_error"] == pytest.approx(abs(a - b).max() / abs(a).max(), rel=1e-3)
    assert logits["cosine_distance"] == pytest.approx(
        np.mean(1 - (a * b).sum(1) / np.sqrt((a * a).sum(1) * (b * b).sum(1))), rel=1e-3
    )
    assert logits["kl_divergence"] == pytest.approx((p * np.log(p / q)).sum(1).mean(), rel=1e-3)
    assert logits["snr_db"] == pytest.approx(10 * np.log10((a * a).sum() / ((a - b) ** 2).sum()), rel=1e-3)
    assert logits["top1_agreement"] == label["top1_agreement"] == agreement < 1
    assert label["cosine_distance"] is None


@pytest.mark.parametrize(
    ("measure", "passing", "failing"),
    [
        ("cosine", 0.01, 1e-4),
        ("KL", 0.01, 1e-5),
        ("top-1", 0.2, 0),
        ("snr", 20, 35),
        ("max-error", 0.1, 0.01),
        ("channel-error", 0.2, 0.01),
    ],
)
def test_the_chosen_measure_decides(heads, measure, passing, failing):
    labels = ["--measure", "label=top1", "--tolerance", "label=0.2"]
    assert heads("--measure", measure, "--tolerance", passing, *labels)[0] == 0
    status, report = heads("--measure", f"logits={measure}", "--tolerance", f"logits={failing}", *labels)
    assert (status, '"logits"' in report["verification"]["reason"]) == (1, True)


def test_no_measure_lets_nan_through(compare):
    text = "g (float[8,8] x) => (float[8,8] y) {{ y = {}(x) }}"
    assert compare(text.format("Relu"), text.format("Sqrt"), "--measure", "top1", "--tolerance", "0.5")[0] == 1


def test_a_plain_tolerance_bounds_the_whole_output_and_leaves_a_channel_as_a_limit(compare):
    text = "g (float[32,2] x) => (float[32,2] y) <float[2] c = {{640, {}}}> {{ s = Sin(x) y = Mul(s, c) }}"
    assert compare(text.format(1), text.format(1.2))[0] == 1
    status, report = compare(text.format(1), text.format(1.2), "--tolerance", "1e-3")
    assert (status, "channel 1 of axis 1" in report["verification"]["limits"][0]) == (0, True)
    assert report["verification"]["max_error"] == pytest.approx(0.2 / 640, rel=0.3)


def test_many_ties_are_a_difference(compare):
    text = "g (float[512,4] x) => (int64[512] y) <float[4] c = {{1000, 1000, 1000, {}}}> {{ s = Sin(x) t = Add(s, c) y = ArgMax<axis = 1, keepdims = 0>(t) }}"
    status, report = compare(text.format(1000), text.format(1000.5))
    assert (status, "too many for near ties" in report["verification"]["reason"]) == (1, True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--measure", "psnr"], "names no measure"),
        (["--measure", "logit=kl"], 'nearest are "logits"'),
        (["--measure", "label=cosine"], "does not apply"),
        (["--measure", "function"], "Python or C++"),
        (["--measure", "top1", "--tolerance", "0.99"], "may disagree"),
        (["--measure", "snr", "--tolerance", "0.01"], "decibels"),
        (["--tolerance", "labels=1"], "no output"),
        (["--tolerance", "label=-1"], "at least 0"),
    ],
)
def test_a_wrong_choice_is_a_usage_error(heads, flags, cause):
    status, said = heads(*flags)
    assert (status, cause in said) == (2, True)
