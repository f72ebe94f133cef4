"""The Python package, held to the command line and to ONNX Runtime."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import headrace
from scenery import Split, conv_chain, fractions, make_scene
from support import EXAMPLE, Net, reference, snr


@pytest.fixture
def model(tmp_path):
    return conv_chain(tmp_path / "net.onnx")


def test_it_writes_the_same_program_as_the_command_line(cli, model):
    data = fractions(16)
    np.save(cli.folder / "calib.npy", data)
    flags = "--opt-level", 2, "--target", "hailo8l", "--compression-level", 1, "--net-name", "mine"
    summary = cli("compile", model, "--calib", "calib.npy", *flags, "-o", "cli.hrp").stdout
    for source, calib in (
        (model, data),
        (str(model), cli.folder / "calib.npy"),
        (model.read_bytes(), {"x": np.asfortranarray(data)}),
        (onnx.load(model), list(data.astype(">f4"))),
    ):
        program = headrace.compile(
            source, calib, opt_level=2, target="hailo8l", compression_level=1, net_name="mine"
        )
        program.save(cli.folder / "api.hrp")
        assert (cli.folder / "api.hrp").read_bytes() == (cli.folder / "cli.hrp").read_bytes()
        assert program.summary() in summary


def test_a_loaded_program_survives_its_file_being_overwritten(tmp_path):
    pixels = np.random.default_rng(0).random(
        (4, 1, 3, *headrace.load(EXAMPLE).inputs[0].shape[2:]), np.float32
    )
    headrace.compile(EXAMPLE, pixels, quiet=True).save(tmp_path / "net.hrp")
    program = headrace.load(tmp_path / "net.hrp")
    before = program.run(pixels[0])
    (tmp_path / "net.hrp").write_bytes(b"short")
    np.testing.assert_equal(program.run(pixels[0]), before)


def test_a_float_model_has_its_outputs_in_order_at_the_given_shape():
    net = Net()
    x = net.input("x", ["batch", "width"])
    model = net.model(net.Relu(x, name="z"), net.Tanh(x, name="a"))
    inputs = {"x": net.random(2, 5)}
    program = headrace.load(model, input_shapes={"x": (2, 5)})
    assert program.inputs == [headrace.Port("x", np.dtype("float32"), (2, 5))]
    got, wanted = program.run(inputs), reference(model, inputs)
    assert list(got) == list(wanted)
    assert all(snr(wanted[name], got[name]) > 80 for name in wanted)


def test_threads_share_a_program(model):
    program = headrace.compile(model, fractions(16), threads=2)
    inputs = list(fractions(8, seed=1)) * 25
    name = program.outputs[0].name
    alone = [program.run(x)[name].copy() for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        together = [outputs[name] for outputs in pool.map(program.run, inputs)]
    np.testing.assert_array_equal(together, alone)


def test_detect_agrees_with_run(cli):
    image = make_scene(Split.VALIDATION, 0).image
    image.save(cli.folder / "photo.png")
    wanted = cli.json("run", EXAMPLE, "photo.png")["results"][0]["detections"]
    program = headrace.load(EXAMPLE)
    assert wanted
    for source in (cli.folder / "photo.png", np.asarray(image)):
        found = program.detect(source)
        assert [entry.label for entry in found] == [entry["label"] for entry in wanted]
        np.testing.assert_allclose([entry.box for entry in found], [entry["box"] for entry in wanted], 1e-6)


def test_quiet_keeps_only_warnings(model, capsys):
    data = fractions(4).transpose(0, 2, 3, 1)
    for quiet in (False, True):
        headrace.compile(model, data, quiet=quiet)
        messages = capsys.readouterr().err
        assert "warning[calib-few]" in messages
        assert ("note[calib-layout]" in messages) != quiet


@pytest.mark.parametrize(
    ("call", "code", "says"),
    [
        (lambda model: headrace.load(model.with_name("absent.onnx")), "file-read", "absent.onnx"),
        (lambda model: headrace.load(3), "usage", "not int"),
        (lambda model: headrace.load(model, engine="gpu"), "usage", "`gpu`"),
        (lambda model: headrace.load(model, mean="red"), "usage", "mean"),
        (lambda model: headrace.compile(model), "calib-needed", "samples"),
        (lambda model: headrace.compile(model, fractions(2), opt_level=7), "usage", "from 0 to 4"),
        (lambda model: headrace.compile(model, fractions(2), opt_level="high"), "usage", "opt_level"),
        (lambda model: headrace.compile(model, fractions(2, 8)), "calib-shape", "[N,3,32,32]"),
        (lambda model: headrace.load(model).run({"y": fractions(1)}), "input-name", "no input `y`"),
        (lambda model: headrace.load(model).run(fractions(2)), "input-shape", "[1,3,32,32]"),
        (lambda model: headrace.load(model).run([[1], [1, 2]]), "input-shape", "no regular array"),
        (lambda model: headrace.load(model).run_image(fractions(1)), "input-shape", "uint8 RGB"),
        (lambda model: headrace.load(model).save(model.with_suffix(".hef")), "no-hef", "HEF"),
    ],
)
def test_errors_have_codes_and_cross_processes(model, call, code, says):
    with pytest.raises(headrace.Error) as caught:
        call(model)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.code == code
    assert str(error).startswith(f"error[{code}]")
    assert says in str(error)


def test_integers_do_not_wrap_around():
    net = Net()
    model = net.model(net.Cast(net.input("x", [2], np.uint8), to=onnx.TensorProto.FLOAT))
    program = headrace.load(model)
    np.testing.assert_array_equal(*program.run([0, 255]).values(), [0, 255])
    for values in ([0, 256], np.int8([0, -1])):
        with pytest.raises(headrace.Error, match="has numbers beyond that") as caught:
            program.run(values)
        assert caught.value.code == "input-shape"
        with pytest.raises(headrace.Error, match="has other numbers") as caught:
            headrace.compile(model, [values])
        assert caught.value.code == "calib-shape"
