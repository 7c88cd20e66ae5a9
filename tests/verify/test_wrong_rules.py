"""A rule of the user's that is wrong only in a corner is caught there."""

import numpy as np
import pytest
from support.tool import noise, parse


@pytest.fixture
def with_rule(optimize, tmp_path):
    def run(model, pattern, replacement, *flags):
        rules = tmp_path / "wrong.onnxrules"
        sides = {"pattern": pattern, "replacement": replacement}
        rules.write_text("".join(f'<domain: "{side}"> wrong (x) => (y) {{ {body} }}\n' for side, body in sides.items()))
        return optimize(model, "--rules", rules, *flags)

    return run


def number(name, value):
    return f"{name} = Constant<value_float = {value}>()"


def whole(name, value):
    return f"{name} = Constant<value_ints = [{value}]>()"


def is_caught(result):
    return result.status == 1 or bool(result.verdict["limits"])


def test_a_dropped_bound_is_reached(with_rule):
    clip = f"{number('low', 0.0)} {number('high', 6.0)} y = Clip(x, low, high)"
    assert is_caught(with_rule(parse(f"g (float[N,8] x) => (float[N,8] y) {{ {clip} }}"), clip, "y = Relu(x)"))


def test_the_batch_grows_beside_a_free_length(with_rule):
    first_rows = f"{whole('a', 0)} {whole('b', 4)} s = Slice(x, a, b, a) {number('two', 2.0)} y = Pow(s, two)"
    model = parse("g (float[B,S,8] x) => (float[B,S,8] y) { y = Mul(x, x) }")
    assert is_caught(with_rule(model, "y = Mul(x, x)", first_rows))


def test_ids_that_are_hashed_are_large(with_rule):
    modulo = f"{whole('rows', 50)} y = Mod(x, rows)"
    model = parse(f"g (int64[N] x) => (float[N,4] z) {{ {modulo} z = Gather(table, y) }}", table=noise(50, 4))
    assert is_caught(with_rule(model, modulo, "y = Identity(x)"))


def test_real_samples_also_run_as_a_batch(with_rule, tmp_path):
    np.save(tmp_path / "x.npy", noise(1, 3, 8, 8))
    model = parse("g (float[N,3,8,8] x) => (float[N,3,1,1] y) { y = GlobalAveragePool(x) }")
    wrong = "y = ReduceMean<axes = [0, 2, 3]>(x)"
    assert is_caught(with_rule(model, "y = GlobalAveragePool(x)", wrong, "--sample-inputs", tmp_path / "x.npy"))


def test_what_a_random_operator_reads_is_compared(with_rule):
    text = "g (float[N,8] x) => (float[N,8] t, int32[N,1] d) { t = Tanh(x) y = Sin(x) e = Erf(y) d = Multinomial(e) }"
    assert is_caught(with_rule(parse(text), "y = Sin(x)", "y = Cos(x)"))


def test_a_refused_sample_leaves_the_others_to_decide(with_rule, tmp_path):
    for index, ids in enumerate([[1, 2], [99], [3, 4]]):
        np.save(tmp_path / f"s{index}.npy", np.array(ids))
    model = parse("g (int64[N] i) => (float[N,4] y) { x = Gather(table, i) y = Sin(x) }", table=noise(5, 4))
    samples = ["--sample-inputs", *sorted(tmp_path.glob("s*.npy"))]
    assert with_rule(model, "y = Sin(x)", "y = Cos(x)", *samples).status == 1
    right = with_rule(model, "y = Tan(x)", "y = Cos(x)", *samples)
    assert "the model refuses number 2" in right.verdict["notes"][0]


def test_a_blank_sample_verifies_nothing(with_rule, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((2, 8), np.float32))
    model = parse("g (float[N,8] x) => (float[N,8] y) { y = Softsign(x) }")
    result = with_rule(model, "y = Softsign(x)", "y = Neg(x)", "--sample-inputs", tmp_path / "x.npy")
    assert result.verdict["status"] == "unverified"


@pytest.mark.parametrize("measure", ["cosine", "snr"])
def test_a_mask_is_no_signal(with_rule, measure):
    mask = np.array([0, 0, 0, -1e4], np.float32)
    model = parse("g (float[N,4] x) => (float[N,4] z) { y = Sin(x) z = Add(y, mask) }", mask=mask)
    assert with_rule(model, "y = Sin(x)", "y = Neg(x)", "--measure", measure).status == 1


def test_decibels_are_not_taken_for_the_bound_of_another_output(optimize):
    model = parse("g (float[N,4] x) => (float[N,4] audio, float[N,4] state) { audio = Sin(x) state = Cos(x) }")
    result = optimize(model, "--measure", "audio=snr", "--tolerance", "40")
    assert (result.status, "--tolerance OUTPUT=40" in result.stderr) == (2, True)
