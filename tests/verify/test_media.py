"""Images and sound as samples."""

import wave

import numpy as np
import pytest
from PIL import Image

COLOUR = np.array([200, 100, 50])


def through(declaration, body="t = Cast<to = 1>(x)", more=""):
    return f"g ({declaration} x{more}) => (float{declaration[declaration.index('[') :]} y) {{ {body} y = Sin(t) }}"


def seen(result):
    assert result.verdict["status"] == "verified", result.stderr
    first = result.verdict["coverage"]["inputs"][0]
    return first["largest_shape"], pytest.approx((first["low"], first["high"]), rel=0.02, abs=0.02)


def save_image(path, mode="RGB"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (130, 60), tuple(COLOUR)).convert(mode).save(path)
    return path


def save_sound(path, frames):
    with wave.open(str(path), "wb") as file:
        file.setparams((frames.shape[1], 2, 8000, 0, "NONE", ""))
        file.writeframes(frames.astype("<i2").tobytes())
    return path


@pytest.mark.parametrize(("name", "mode"), [("a.png", "RGB"), ("a.JPG", "RGB"), ("a.png", "RGBA"), ("a.jpg", "CMYK")])
@pytest.mark.parametrize(
    ("declaration", "shape", "bounds"),
    [
        ("float[N,3,8,8]", [1, 3, 8, 8], (50 / 255, 200 / 255)),
        ("uint8[2,H,W,3]", [2, 64, 128, 3], (50, 200)),
        ("float[N,1,32,W]", [1, 1, 32, 64], (124 / 255, 124 / 255)),
    ],
)
def test_an_image_is_fitted_to_the_input(optimize, tmp_path, name, mode, declaration, shape, bounds):
    assert seen(optimize(through(declaration), "--sample-inputs", save_image(tmp_path / name, mode))) == (shape, bounds)


@pytest.mark.parametrize(
    ("norm", "numbers"),
    [
        ("raw", COLOUR),
        ("signed", COLOUR / 127.5 - 1),
        ("ImageNet", (COLOUR / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)),
        ("0.1,0.2,0.3:0.5", (COLOUR / 255 - (0.1, 0.2, 0.3)) / 0.5),
        ("120:60", (COLOUR - 120) / 60),
    ],
)
def test_pixels_are_normalised_as_the_flag_says(optimize, tmp_path, norm, numbers):
    result = optimize(
        through("float[1,3,8,8]"), "--sample-inputs", save_image(tmp_path / "a.png"), "--image-norm", norm
    )
    assert seen(result)[1] == (numbers.min(), numbers.max())


def test_a_graph_that_divides_by_255_gets_raw_pixels_from_a_folder_of_classes(optimize, tmp_path):
    for name in "cats/1.png", "dogs/1.jpeg":
        save_image(tmp_path / "photos" / name)
    model = through("float[1,3,8,8]", "c = Constant<value_float = 255.0>() t = Div(x, c)")
    result = optimize(model, "--sample-inputs", tmp_path / "photos")
    assert (seen(result)[1], result.verdict["coverage"]["real_samples"]) == ((50, 200), 2)


@pytest.mark.parametrize(
    ("declaration", "shape", "bounds"),
    [
        ("float[N,T]", [1, 900], (0, 0.25)),
        ("int16[1,1,T]", [1, 1, 900], (0, 8192)),
        ("float[1,300]", [1, 300], (0.25, 0.25)),
    ],
)
def test_sound_is_mixed_down_and_fitted_to_the_input(optimize, tmp_path, declaration, shape, bounds):
    frames = np.zeros((900, 2))
    frames[600:, 0] = 16384
    result = optimize(
        through(declaration, more=", int64 sr"), "--sample-inputs", save_sound(tmp_path / "a.wav", frames)
    )
    assert (seen(result), "sr=8000" in result.verdict["samples"][0]) == ((shape, bounds), True)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.wav"])
@pytest.mark.parametrize("length", [0, 30])
def test_a_file_that_is_cut_short_is_an_input_error(optimize, tmp_path, name, length):
    path = save_sound(tmp_path / name, np.ones((99, 1))) if name == "a.wav" else save_image(tmp_path / name)
    path.write_bytes(path.read_bytes()[:length])
    result = optimize(through("float[1,T]" if name == "a.wav" else "float[1,3,8,8]"), "--sample-inputs", path)
    assert (result.status, "cannot read the sample" in result.stderr) == (3, True)


def test_what_no_input_takes_is_a_usage_error(optimize, tmp_path):
    (tmp_path / "a.txt").write_text("some words")
    for model, path, cause in [
        (through("float[N,8]"), save_image(tmp_path / "a.png"), "is an image"),
        (through("float[1,80,3000]"), save_sound(tmp_path / "a.wav", np.ones((9, 1))), "is a waveform"),
        (through("int64[1,T]"), tmp_path / "a.txt", "python -m onnxsmith"),
    ]:
        result = optimize(model, "--sample-inputs", path)
        assert (result.status, cause in result.stderr) == (2, True)
    assert optimize(through("float[1,3,8,8]"), "--image-norm", "0.5").status == 2


def test_a_batch_of_two_has_a_state_for_each_row(optimize, tmp_path):
    text = """g (float[B,4] x, float[3,B,4] state) => (float[4,B,4] y) <int64[1] z = {0}> {
      row = Unsqueeze(x, z) all = Concat<axis = 0>(row, state) y = Sin(all) }"""
    np.savez(tmp_path / "s.npz", x=np.arange(4.0).reshape(1, 4), state=np.arange(12.0).reshape(3, 1, 4))
    verdict = optimize(text, "--sample-inputs", tmp_path / "s.npz").verdict
    assert (verdict["coverage"]["probes"], verdict["limits"]) == (["given data, in a batch of two"], [])
