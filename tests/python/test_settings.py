"""A setting takes effect, is reported as assumed, or is refused: none is dropped."""

import numpy as np
import onnx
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
    wanted = cli(*command, "bytes.npy").stdout
    assert cli(*command, "floats.npy").stdout == wanted
    cli("optimize", *command[1:-1], "-o", "net.hra")
    result = cli("eval", "net.hra", "--data", "floats.npy")
    assert result.stdout == wanted
    assert "calib-pixels" in codes(result.stderr, "note")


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


@pytest.mark.parametrize("value", [25, np.nan])
def test_a_threshold_is_a_fraction(cli, image, value):
    with pytest.raises(headrace.Error, match="must be from 0 to 1") as caught:
        headrace.load(EXAMPLE).detect(image, score_threshold=value)
    assert caught.value.code == "usage"
    for command in (("run", EXAMPLE, image), ("eval", EXAMPLE, "--data", image)):
        for flag in ("--score-threshold", "--iou-threshold"):
            cli.fails(*command, flag, value, code="usage", says="must be from 0 to 1")


def test_a_shape_that_the_model_cannot_take_is_blamed(cli):
    cli.fails("inspect", EXAMPLE, "--input-shape", "1,3,320,320", code="input-shape", says="export it again")


def test_the_snr_of_a_quantized_model_counts_a_relu_that_its_zero_point_stands_for():
    net = Net()

    def rounded(x, scale):
        return net.DequantizeLinear(net.QuantizeLinear(x, scale, np.uint8(0)), scale, np.uint8(0))

    weights = net.DequantizeLinear(net.rng.integers(-127, 128, (8, 3, 3, 3), np.int8), 0.002, np.int8(0))
    model = net.model(rounded(net.Conv(rounded(net.input("x", [1, 3, 16, 16]), 1 / 255), weights), 0.01))
    assert headrace.compile(model, fractions(16, side=16)).snr > 40


@pytest.mark.parametrize(
    "words",
    [
        ("parse", "net.onnx", "-o", "net.hra", "--net-name"),
        ("parse", "net.onnx", "-o", "net.hra", "--dump-dir"),
        ("parse", "net.onnx", "-o", "net.hra", "--threads"),
        ("compile", "net.onnx", "-o", "net.hrp", "--opt-level"),
        ("compile", "net.onnx", "-o", "net.hrp", "--fps"),
        ("run", "net.onnx", "x.npy", "-o"),
        ("run", "net.onnx", "x.npy", "--draw"),
        ("eval", "net.hrp", "--data", "x.npy", "--float"),
        ("chat", "net.hrp", "--seed"),
    ],
    ids=lambda words: words[-1],
)
def test_an_empty_value_is_not_taken_for_none(cli, words):
    assert words[-1] in cli.fails(*words, "", code="usage", says="is empty")


@pytest.mark.parametrize("key", ["net_name", "calib", "merge_lora", "dump_dir"])
def test_nor_in_python(key):
    with pytest.raises(headrace.Error, match="empty") as caught:
        headrace.compile(EXAMPLE, **{key: ""})
    assert caught.value.code == "usage"


def test_a_program_is_exported_under_the_name_given(cli):
    headrace.compile(conv_chain(cli.folder / "net.onnx"), fractions(16)).save(cli.folder / "net.hrp")
    cli("export", "net.hrp", "--to", "qdq", "--net-name", "mine", "-o", "q.onnx")
    assert onnx.load(cli.folder / "q.onnx").graph.name == "mine"


@pytest.mark.parametrize(
    ("setting", "says"),
    [
        ({"end_node_names": "Conv_0"}, "cannot be changed"),
        ({"input_shapes": {"x": (1, 3, 64, 64)}}, "cannot be changed"),
        ({"weight_bits": 8}, "only for compiling a language model"),
    ],
)
def test_profiling_a_loaded_program_refuses_what_its_file_would(tmp_path, setting, says):
    with pytest.raises(headrace.Error, match=says) as caught:
        headrace.profile(headrace.load(conv_chain(tmp_path / "net.onnx")), **setting)
    assert caught.value.code == "usage"


def test_calibration_flags_that_are_not_used_are_warned_of(cli):
    conv_chain(cli.folder / "net.onnx")
    np.save(cli.folder / "x.npy", fractions(2))
    (cli.folder / "recipe.yaml").write_text("network: {network_name: net}\n")
    recipe = "--yaml", "recipe.yaml", "--ckpt", "net.onnx", "--calib", "x.npy"
    unread = "so calibration data is not read"
    assert unread in cli("zoo", "profile", *recipe).stderr
    assert (
        unread
        in cli("zoo", "eval", *recipe, "--data", "x.npy", "--target", "full_precision", status=2).stderr
    )
    net = Net()
    net.save(cli.folder / "host.onnx", net.Neg(net.input("x", [4], np.int64)))
    messages = cli("compile", "host.onnx", "--calib-size", 2, "-o", "host.hrp").stderr
    assert "warning[not-calibrated]: --calib-size has no effect" in messages


def test_the_zoos_resize_takes_two_words(cli):
    conv_chain(cli.folder / "net.onnx")
    (cli.folder / "recipe.yaml").write_text("network: {network_name: net}\n")
    np.save(cli.folder / "x.npy", fractions(2, 48))
    flags = "--yaml", "recipe.yaml", "--ckpt", "net.onnx", "--calib", "x.npy"
    assert cli.json("zoo", "optimize", *flags, "--resize", 48, 48, "net")["inputs"][0]["shape"] == [
        1,
        3,
        48,
        48,
    ]


def test_no_array_gives_way_to_another(cli):
    conv_chain(cli.folder / "net.onnx")
    np.savez(cli.folder / "x.npz", x=fractions(1))
    cli.fails("bench", "net.onnx", "x.npz", "x.npz", code="input-name", says="two arrays for input `x`")


def test_a_hef_has_no_graph_to_dump(cli, vendor):
    hef = min((vendor / "samples/hef").glob("*.hef"))
    cli.fails("inspect", hef, "--dump-dir", "dumps", code="file-kind", says="is a HEF")
