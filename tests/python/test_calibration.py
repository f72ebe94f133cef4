"""The forms that calibration data takes, its preprocessing, and the audit of it."""

import numpy as np
import pytest
from PIL import Image

from scenery import SIDE, codes, conv_chain, fractions, pictures, write_pictures
from support import Net, reference, snr

COMPILE = "compile", "net.onnx", "-o", "net.hrp", "--calib"
IMAGENET = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)[:, :, None, None]


@pytest.fixture(autouse=True)
def model(cli):
    return conv_chain(cli.folder / "net.onnx")


def calibrate(cli, array, *flags):
    np.save(cli.folder / "calib.npy", array)
    return cli(*COMPILE, "calib.npy", *flags).stderr


def program(cli):
    return (cli.folder / "net.hrp").read_bytes()


def test_every_form_of_the_same_samples_gives_the_same_program(cli):
    folder, pixels = cli.folder, pictures(16)
    write_pictures(folder / "images", pixels)
    (folder / "images/notes.txt").write_text("no image")
    (folder / "list.txt").write_text("".join(f"images/{index:03}.png\r\n" for index in range(16)))
    np.save(folder / "bytes.npy", pixels)
    np.save(folder / "doubles.npy", pixels.astype(np.float64))
    np.save(folder / "new_axis.npy", pixels[:, None])
    np.save(folder / "last.npy", pixels.transpose(0, 2, 3, 1))
    np.savez(folder / "named.npz", x=pixels)
    np.savez_compressed(folder / "packed.npz", pixels)
    (folder / "arrays").mkdir()
    for index, image in enumerate(pixels):
        np.save(folder / f"arrays/{index:03}.npy", image)
    programs = {}
    for form in ["images", "list.txt", "arrays", *sorted(path.name for path in folder.glob("*.np?"))]:
        messages = cli(*COMPILE, form, "--mean", 128, "--std", 128).stderr
        assert ("calib-layout" in codes(messages, "note")) == (form == "last.npy")
        assert not codes(messages, "warning")
        programs[form] = program(cli)
    assert [form for form in programs if programs[form] != programs["images"]] == []


def test_a_large_set_is_thinned_evenly(cli):
    data = fractions(16)
    calibrate(cli, data)
    wanted = program(cli)
    assert "using 16 of the 64" in calibrate(cli, data.repeat(4, axis=0), "--calib-size", 16)
    assert program(cli) == wanted
    assert "only 16 samples" in calibrate(cli, data, "--calib-size", 100)


def test_several_inputs(cli):
    net = Net()
    total = net.Add(net.input("a", [1, 8]), net.input("b", [1, 8]))
    net.save(cli.folder / "net.onnx", net.MatMul(total, net.weights(8, 8)))
    np.savez(cli.folder / "both.npz", b=net.random(20, 8), a=net.random(20, 8))
    assert cli.json(*COMPILE, "both.npz")["snr_db"] > 25
    np.savez(cli.folder / "uneven.npz", a=net.random(20, 8), b=net.random(5, 8))
    cli.fails(*COMPILE, "uneven.npz", code="calib-shape", says="`b` has 5 samples, but `a` has 20")
    np.savez(cli.folder / "one.npz", a=net.random(20, 8))
    cli.fails(*COMPILE, "one.npz", code="input-name", says="no array for input `b`")
    cli.fails(
        *COMPILE, write_pictures(cli.folder / "images", pictures(1)), code="calib-data", says="2 inputs"
    )


def test_data_that_cannot_be_used(cli):
    cli.fails(*COMPILE[:-1], code="calib-needed", says="--calib")
    cli.fails(*COMPILE, "absent", code="file-read", says="absent")
    (cli.folder / "empty").mkdir()
    cli.fails(*COMPILE, "empty", code="calib-data", says="no samples")
    np.save(cli.folder / "small.npy", fractions(4, 16))
    cli.fails(*COMPILE, "small.npy", code="calib-shape", says="[N,3,32,32]")
    images = write_pictures(cli.folder / "images", pictures(4))
    assert "--mean" in cli.fails(*COMPILE, images, code="preprocess-needed", says="--preprocess")
    for image in images.iterdir():
        image.write_bytes(b"damaged")
    cli.fails(*COMPILE, images, "--preprocess", "raw", code="image-read", says="003.png")


def test_a_listed_file_that_is_no_sample_is_not_passed_over(cli):
    images = write_pictures(cli.folder / "images", pictures(2))
    Image.open(images / "000.png").save(images / "scan.tiff")
    (cli.folder / "list.txt").write_text("images/000.png\nimages/scan.tiff\n")
    cli.fails(*COMPILE, "list.txt", "--preprocess", "raw", code="image-read", says="scan.tiff")


@pytest.mark.parametrize(
    ("flags", "metadata", "prepare"),
    [
        (["--preprocess", "raw"], {}, lambda x: x),
        (["--preprocess", "ultralytics"], {}, lambda x: x / 255),
        ([], {"author": "Ultralytics"}, lambda x: x / 255),
        (["--preprocess", "raw"], {"author": "Ultralytics"}, lambda x: x),
        (
            ["--preprocess", "imagenet", "--resize-mode", "stretch"],
            {},
            lambda x: (x - IMAGENET[0]) / IMAGENET[1],
        ),
        (
            ["--bgr", "--mean", "10,20,30", "--std", "50"],
            {},
            lambda x: (x[:, ::-1] - np.float32([10, 20, 30])[:, None, None]) / 50,
        ),
    ],
)
def test_a_program_keeps_its_preprocessing(cli, flags, metadata, prepare):
    model = conv_chain(cli.folder / "net.onnx", **metadata)
    pixels = pictures(16)
    cli(*COMPILE, write_pictures(cli.folder / "images", pixels), *flags)
    cli("run", "net.hrp", "images/000.png", "-o", "y.npz")
    [(name, wanted)] = reference(model, {"x": prepare(pixels[:1].astype(np.float32))}).items()
    assert snr(wanted, np.load(cli.folder / "y.npz")[name]) > 30


def test_a_new_normalization_calls_for_new_calibration(cli):
    images = write_pictures(cli.folder / "images", pictures(16))
    cli("optimize", "net.onnx", "--calib", images, "--std", 255, "-o", "net.hra")
    command = "compile", "net.hra", "-o", "net.hrp"
    messages = cli(*command, "--std", 58).stderr
    assert codes(messages, "warning") == {"preprocess-changed"}
    assert "pixel / 255" in messages
    for flags in (["--std", 255], ["--resize-mode", "crop"], ["--std", 58, "--calib", images]):
        assert not codes(cli(*command, *flags).stderr, "warning")


def test_good_data_raises_no_alarm(cli):
    assert not codes(calibrate(cli, fractions(16)), "warning")


@pytest.mark.parametrize(
    ("data", "flags", "code", "says"),
    [
        (fractions(4), [], "calib-few", "only 4 calibration samples"),
        (fractions(8).repeat(2, axis=0), [], "calib-duplicates", "8 of the 16"),
        (np.random.default_rng(0).random((16, 3, SIDE, SIDE)), [], "calib-noise", "random noise"),
        (np.zeros((16, 3, SIDE, SIDE)), [], "calib-constant", "every calibration value is 0"),
        (fractions(16), ["--std", 255], "calib-normalized", "not normalized twice"),
        (pictures(16), ["--mean", 0.485, "--std", 0.2], "normalization-units", "--std 51"),
    ],
)
def test_doubtful_data(cli, data, flags, code, says):
    messages = calibrate(cli, data, *flags)
    assert code in codes(messages, "warning")
    assert says in messages


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_the_sample_that_is_not_finite_is_named(cli, value):
    data = fractions(16)
    data[11, 2, 3, 4] = value
    np.save(cli.folder / "calib.npy", data)
    cli.fails(*COMPILE, "calib.npy", code="calib-not-finite", says="sample 11")


def test_bytes_for_a_model_that_says_it_takes_fractions(cli):
    conv_chain(cli.folder / "net.onnx", author="Ultralytics")
    data = pictures(16).astype(np.float32)
    np.save(cli.folder / "calib.npy", data)
    message = cli.fails(*COMPILE, "calib.npy", code="calib-range", says="0..255, but this model expects 0..1")
    assert "feeds conv1 (Conv_0)" in message
    assert "pass --std 255,255,255" in message
    assert not codes(calibrate(cli, data, "--std", "255,255,255"), "warning")
    assert "warning[calib-range]: the calibration data spans 0..0.00392" in calibrate(cli, data / 255 / 255)


def test_the_advice_for_bytes_has_the_models_whole_normalization(cli):
    conv_chain(cli.folder / "net.onnx", preprocess="imagenet")
    np.save(cli.folder / "calib.npy", pictures(16).astype(np.float32))
    advice = "pass --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375,"
    cli.fails(*COMPILE, "calib.npy", code="calib-range", says=advice)


@pytest.mark.parametrize(
    ("scale", "shift", "says"), [(1, 0, None), (255, 0, "more"), (1 / 58, 0, "less"), (1, 3, "mean is far")]
)
def test_data_is_compared_with_what_batch_norm_saw(cli, scale, shift, says):
    net = Net()
    y = net.conv(net.input("x", [1, 3, SIDE, SIDE]), 3, 8)
    trained = np.concatenate([reference(net.model(y), {"x": x[None]})[y] for x in fractions(8, seed=1)])
    moments = trained.mean(axis=(0, 2, 3)), trained.var(axis=(0, 2, 3))
    y = net.BatchNormalization(y, [1.0] * 8, [0.0] * 8, *moments, name="norm")
    net.save(cli.folder / "net.onnx", net.conv(net.Relu(y), 8, 8))
    messages = calibrate(cli, fractions(16) * scale + shift)
    assert codes(messages, "warning") == ({"calib-range"} if says else set())
    assert says is None or (says in messages and "BatchNorm `norm`" in messages)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("yolov8n_640", ["--std", 255], ["--std", 1]),
        ("yolo11n_320", ["--std", 255], ["--std", 1]),
        ("mobilenet_v1_025_224", ["--mean", 127.5, "--std", 127.5], ["--std", 1]),
        ("yolox_nano_416", ["--bgr", "--std", 1], ["--bgr", "--std", 255]),
    ],
)
def test_trained_models_notice_the_wrong_range(cli, corpus, name, right, wrong):
    command = "optimize", corpus / f"models/{name}.onnx", "-o", "net.hra", "--calib", corpus / "coco/calib"
    command += "--calib-size", 4, "--opt-level", 0
    assert "calib-range" not in codes(cli(*command, *right).stderr, "warning")
    assert "calib-range" in codes(cli(*command, *wrong).stderr, "warning")
