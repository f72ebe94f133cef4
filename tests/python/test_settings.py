"""A setting takes effect, is reported as assumed, or is refused: none is dropped."""

import numpy as np
import pytest

import headrace
from scenery import codes, conv_chain, fractions, pictures, write_pictures
from support import EXAMPLE, Net


@pytest.fixture
def image(cli):
    write_pictures(cli.folder / "images", pictures(1))
    return next((cli.folder / "images").iterdir())


def test_a_normalization_that_is_left_out_is_warned_of(cli, image):
    conv_chain(cli.folder / "net.onnx")
    assert "preprocess-assumed" in codes(cli("run", "net.onnx", image, "--bgr").stderr, "warning")
    assert not codes(cli("run", "net.onnx", image, "--bgr", "--preprocess", "raw").stderr, "warning")


def test_image_settings_are_refused_for_an_array(cli):
    conv_chain(cli.folder / "net.onnx")
    np.save(cli.folder / "x.npy", fractions(1))
    cli.fails("run", "net.onnx", "x.npy", "--std", 255, code="usage", says="as is preprocessing")


def test_eval_normalizes_its_array_as_it_does_the_calibration_array(cli):
    conv_chain(cli.folder / "net.onnx")
    pixels = np.round(fractions(16) * 255)
    np.save(cli.folder / "floats.npy", pixels)
    np.save(cli.folder / "bytes.npy", pixels.astype(np.uint8))
    command = "eval", "net.onnx", "--calib", "floats.npy", "--std", 255, "--data"
    assert cli(*command, "floats.npy").stdout == cli(*command, "bytes.npy").stdout


def test_no_output_overwrites_another_file_of_the_command(cli, image):
    conv_chain(cli.folder / "net.onnx")
    np.save(cli.folder / "x.npy", fractions(16))
    cli.fails(
        "export", "net.onnx", "--calib", "x.npy", "--to", "qdq", "-o", "x.npy", code="usage", says="overwrite"
    )
    cli.fails("run", EXAMPLE, image, "-o", "a.jpg", "--draw", "./a.jpg", code="usage", says="the same file")
    cli.fails("run", EXAMPLE, image, "-o", "a.hef", code="no-hef", says="cannot write a HEF")


def test_exporting_a_float_program_says_so(cli):
    headrace.load(conv_chain(cli.folder / "net.onnx")).save(cli.folder / "float.hrp")
    assert "not-calibrated" in codes(
        cli("export", "float.hrp", "--to", "qdq", "-o", "q.onnx").stderr, "warning"
    )


def test_only_an_engine_that_exists_is_taken(cli, image):
    cli("run", EXAMPLE, image, "--engine", "cpu")
    cli.fails("run", EXAMPLE, image, "--engine", "gpu", code="usage", says="the choices are cpu")


def test_a_threshold_is_a_fraction(image):
    with pytest.raises(headrace.Error, match="must be from 0 to 1") as caught:
        headrace.load(EXAMPLE).detect(image, score_threshold=25)
    assert caught.value.code == "usage"


def test_a_shape_that_the_model_cannot_take_is_blamed(cli):
    cli.fails("inspect", EXAMPLE, "--input-shape", "1,3,320,320", code="input-shape", says="export it again")


def test_the_snr_of_a_quantized_model_counts_a_relu_that_its_zero_point_stands_for():
    net = Net()

    def rounded(x, scale):
        return net.DequantizeLinear(net.QuantizeLinear(x, scale, np.uint8(0)), scale, np.uint8(0))

    weights = net.DequantizeLinear(net.rng.integers(-127, 128, (8, 3, 3, 3), np.int8), 0.002, np.int8(0))
    model = net.model(rounded(net.Conv(rounded(net.input("x", [1, 3, 16, 16]), 1 / 255), weights), 0.01))
    assert headrace.compile(model, fractions(16, side=16)).snr > 40
