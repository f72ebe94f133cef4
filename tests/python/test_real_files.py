"""Images and arrays as people have them give what clean ones give. Pillow and NumPy are the references."""

import io
import pickle
import shutil
import zipfile

import numpy as np
import onnx
import pytest
from PIL import Image, ImageOps

import headrace
from headrace.dfc import ClientRunner
from scenery import SIDE, codes, conv_chain, pictures, write_pictures
from support import Net
from tiny_llm import write_model

RAW = ("--preprocess", "raw")
STRAYS = {
    ".DS_Store": b"\0\0\0\1Bud1",
    "._000.png": b"\0\5\26\7",
    "._000.npy": b"\0\5\26\7",
    "__MACOSX/000.png": b"\0\5\26\7",
    "Thumbs.db": b"\xd0\xcf\x11\xe0",
    "000.txt": b"0 0.5 0.5 0.1 0.1\n",
    "000.xml": b"<annotation/>",
    "labels.cache": b"",
}


def turned(image, path, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.rotate(90, expand=True).save(path, kind, exif=exif)


def deep_grey(image, path):
    Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257).save(path)


IMAGE_FORMS = {
    "grey.jpg": lambda image, path: image.convert("L").save(path),
    "grey alpha.png": lambda image, path: image.convert("LA").save(path),
    "alpha.png": lambda image, path: Image.merge("RGBA", [*image.split(), image.split()[0]]).save(path),
    "palette.png": lambda image, path: image.quantize(16).save(path, transparency=3),
    "one bit.png": lambda image, path: image.convert("1").save(path),
    "16 bits.png": deep_grey,
    "cmyk.jpg": lambda image, path: image.convert("CMYK").save(path),
    "progressive.jpeg": lambda image, path: image.save(path, progressive=True),
    "turned.jpg": lambda image, path: turned(image, path, "JPEG"),
    "turned.png": lambda image, path: turned(image, path, "PNG"),
    "turned.webp": lambda image, path: turned(image, path, "WEBP"),
    "plain.bmp": lambda image, path: image.save(path),
    "palette.bmp": lambda image, path: image.quantize(16).save(path),
    "lossless.webp": lambda image, path: image.save(path, lossless=True),
    "UPPER.JPG": lambda image, path: image.save(path),
    "a png.jpg": lambda image, path: image.save(path, "PNG"),
    "a jpeg.jfif": lambda image, path: image.save(path, "JPEG"),
    "no extension": lambda image, path: image.save(path, "JPEG"),
    "café 猫/été.png": lambda image, path: image.save(path),
}


def as_pillow_reads(path):
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image.convert("RGBA").convert("RGB")).transpose(2, 0, 1)


def add_strays(folder):
    for name, content in STRAYS.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def everything_from(cli, data, *flags):
    """What each command makes of this data, and the codes of their warnings."""
    calib = ("net.onnx", "--calib", data, *flags)
    results = [
        cli("compile", *calib, "-o", "net.hrp"),
        cli("optimize", *calib, "-o", "net.hra"),
        cli("export", *calib, "--to", "qdq", "-o", "qdq.onnx"),
        cli("export", *calib, "--to", "dfc", "--hw-arch", "hailo8", "-o", "dfc"),
        checked := cli("check", *calib, "--json"),
        scored := cli("eval", "net.hrp", "--float", "net.onnx", "--data", data, "--json"),
    ]
    files = [cli.folder / name for name in ("net.hrp", "net.hra", "qdq.onnx")]
    made = [path.read_bytes() for path in files + sorted((cli.folder / "dfc").glob("*.np?"))]
    return [*made, checked.stdout, scored.stdout], [result.stderr for result in results]


def outputs_for(cli, *inputs):
    cli("run", "net.hrp", *inputs, "-o", "out.npz")
    return dict(np.load(cli.folder / "out.npz"))


def test_every_form_of_image_is_read_as_pillow_reads_it(cli):
    model = conv_chain(cli.folder / "net.onnx")
    paths = []
    for index, (pixels, (name, save)) in enumerate(
        zip(pictures(len(IMAGE_FORMS)), IMAGE_FORMS.items(), strict=True)
    ):
        paths.append(cli.folder / "my photos" / f"{index:02} {name}")
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        save(Image.fromarray(pixels.transpose(1, 2, 0)), paths[-1])
    add_strays(cli.folder / "my photos")
    wanted = np.stack([as_pillow_reads(path) for path in paths])
    write_pictures(cli.folder / "clean", wanted)

    net = Net()
    echo = headrace.load(net.model(net.Relu(net.input("x", [1, 3, SIDE, SIDE]))), preprocess="raw")
    for path, pixels in zip(paths, wanted, strict=True):
        np.testing.assert_array_equal(*echo.run_image(path).values(), pixels[None], path.name)
    assert everything_from(cli, "my photos", *RAW)[0] == everything_from(cli, "clean", *RAW)[0]
    np.testing.assert_equal(outputs_for(cli, "my photos"), outputs_for(cli, "clean"))
    headrace.compile(model, cli.folder / "my photos", preprocess="raw").save(cli.folder / "python.hrp")
    assert (cli.folder / "python.hrp").read_bytes() == (cli.folder / "net.hrp").read_bytes()


def test_damaged_images_are_named_and_skipped(cli, capsys):
    model = conv_chain(cli.folder / "net.onnx")
    mixed = shutil.copytree(write_pictures(cli.folder / "clean", pictures(6)), cli.folder / "mixed")
    damaged = {
        "0 empty.jpg": b"",
        "002 cut.png": (mixed / "002.png").read_bytes()[:300],
        "page.jpg": b"\n<!DOCTYPE html>",
    }
    for name, content in damaged.items():
        (mixed / name).write_bytes(content)
    made, messages = everything_from(cli, "mixed", *RAW)
    assert made == everything_from(cli, "clean", *RAW)[0]
    np.testing.assert_equal(outputs_for(cli, "mixed"), outputs_for(cli, "clean"))
    headrace.compile(model, mixed, preprocess="raw", quiet=True)
    for text in (*messages, cli("run", "net.hrp", "mixed").stderr, capsys.readouterr().err):
        assert "image-skipped" in codes(text, "warning")
        assert [text.count(name) for name in damaged] == [1, 1, 1]
    # The second of two picks is damaged, and its neighbour stands in.
    (mixed / "004.png").write_bytes(b"")
    thinned = cli("compile", model, "--calib", mixed, "--calib-size", 2, *RAW, "-o", "net.hrp", "--json")
    assert "004.png" in thinned.stderr
    assert '"calibration_samples": 2' in thinned.stdout


def test_with_no_whole_image_there_is_an_error(cli):
    conv_chain(cli.folder / "net.onnx")
    cli(
        "compile",
        "net.onnx",
        "--calib",
        write_pictures(cli.folder / "images", pictures(2)),
        *RAW,
        "-o",
        "net.hrp",
    )
    for path in (cli.folder / "images").iterdir():
        path.write_text("version https://git-lfs.github.com/spec/v1\n")
    for words in (("run", "net.hrp"), ("eval", "net.hrp", "--float", "net.onnx", "--data")):
        cli.fails(*words, "images", code="image-read", says="git lfs pull")


def save_each(folder, arrays):
    for index, array in enumerate(arrays):
        path = folder / f"part {index // 4}" / f"{index}.{'NPY' if index % 2 else 'npy'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            np.save(file, array)
    add_strays(folder)


def save_with(write):
    def save(path, arrays):
        with path.open("wb") as file:
            write(file, arrays)

    return save


ARRAY_FORMS = {
    **{
        dtype: save_with(lambda file, arrays, dtype=dtype: np.save(file, arrays.astype(dtype)))
        for dtype in ("f2", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", ">f4", ">f8", ">i2")
    },
    "fortran": save_with(lambda file, arrays: np.save(file, np.asfortranarray(arrays))),
    "compressed": save_with(lambda file, arrays: np.savez_compressed(file, np.asfortranarray(arrays, ">i4"))),
    "folder": save_each,
}
SAMPLES = (pictures(6) // 2).astype(np.float32)


@pytest.mark.parametrize("form", ARRAY_FORMS)
def test_every_form_of_array_gives_the_same_program_and_outputs(tmp_path, cli, form):
    model = conv_chain(tmp_path / "net.onnx")
    ARRAY_FORMS[form](tmp_path / "samples", SAMPLES)
    ARRAY_FORMS[form](tmp_path / "one", SAMPLES[:1])
    program = headrace.compile(model, SAMPLES, target="cpu")
    program.save(tmp_path / "net.hrp")
    headrace.compile(model, tmp_path / "samples", target="cpu").save(tmp_path / "other.hrp")
    assert (tmp_path / "other.hrp").read_bytes() == (tmp_path / "net.hrp").read_bytes()
    wanted = program.run(SAMPLES[:1])
    np.testing.assert_equal(outputs_for(cli, "one"), wanted)
    if form not in ("compressed", "folder"):
        np.testing.assert_equal(program.run(np.load(tmp_path / "one")), wanted)
        cli("bench", "net.hrp", "one", "--runs", 1)


def test_every_command_takes_a_folder_of_arrays_or_a_compressed_file(cli):
    conv_chain(cli.folder / "net.onnx")
    samples = SAMPLES.transpose(0, 2, 3, 1)
    np.save(cli.folder / "clean.npy", np.ascontiguousarray(samples))
    wanted = everything_from(cli, "clean.npy")[0]
    for form in ("compressed", "folder"):
        ARRAY_FORMS[form](cli.folder / form, samples)
        assert everything_from(cli, form)[0] == wanted, form


def test_client_runner_passes_over_stray_files(tmp_path):
    samples = SAMPLES.transpose(0, 2, 3, 1)
    save_each(tmp_path / "samples", samples)
    programs = []
    for data in (samples, tmp_path / "samples"):
        runner = ClientRunner()
        runner.translate_onnx_model(conv_chain(tmp_path / "net.onnx"))
        runner.optimize(data)
        programs.append(runner.compile())
    assert programs[0] == programs[1]


def zipped(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in names:
            archive.writestr(name, bytes(5000))
    return content.getvalue()


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"
PAGE = b"\n\n\n<!DOCTYPE html>\n<html lang='en'>"
NOT_MODELS = {
    "pointer": (POINTER, "a Git LFS pointer", "git lfs pull"),
    "page": (PAGE, "a web page", "download the file itself"),
    "page with a mark": (b"\xef\xbb\xbf<HTML>", "a web page", "download the file itself"),
    "pt": (zipped("best/data.pkl", "best/data/0"), "a PyTorch checkpoint", "torch.onnx.export"),
    "torchscript": (zipped("best/data/0", "best/data.pkl"), "a PyTorch checkpoint", "torch.onnx.export"),
    "old pt": (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "a PyTorch checkpoint", "torch.onnx.export"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(32), "a TensorFlow Lite model", "tf2onnx"),
    "keras": (b"\x89HDF\r\n\x1a\n" + bytes(32), "a Keras model", "tf2onnx"),
    "keras 3": (zipped("config.json", "model.weights.h5"), "a Keras model", "tf2onnx"),
    "zip": (zipped("best.onnx"), "a zip file", "unpack it"),
    "gguf": (b"GGUF\3\0\0\0" + bytes(32), "a GGUF file", "Hugging Face folder"),
}


@pytest.mark.parametrize("kind", NOT_MODELS)
def test_what_is_no_model_is_recognised_everywhere(cli, kind):
    content, what, step = NOT_MODELS[kind]
    (model := cli.folder / "best.onnx").write_bytes(content)
    np.save(cli.folder / "x.npy", SAMPLES)
    (cli.folder / "log.txt").write_text("[error] Mapping Failed\n")
    for words in (
        *((stage, model, "-o", "out") for stage in ("parse", "optimize", "compile")),
        *((command, model) for command in ("inspect", "check", "profile", "bench", "chat")),
        ("run", model, "x.npy"),
        ("eval", model, "--data", "x.npy"),
        ("export", model, "--to", "dfc", "--hw-arch", "hailo8", "--calib", "x.npy", "-o", "out"),
        ("explain", "log.txt", "--model", model),
    ):
        assert step in cli.fails(*words, code="file-kind", says=what)
    for call in (headrace.load, headrace.compile, headrace.check, headrace.profile, headrace.Assistant):
        with pytest.raises(headrace.Error, match=what):
            call(model)


@pytest.mark.parametrize("kind", ["pointer", "page"])
def test_so_is_a_part_of_a_model_that_was_not_downloaded(cli, kind):
    content, what, step = NOT_MODELS[kind]
    for name, code in (
        ("model.safetensors", "safetensors-read"),
        ("tokenizer.json", "tokenizer-read"),
        ("config.json", "checkpoint-read"),
    ):
        (write_model(cli.folder / "llm").folder / name).write_bytes(content)
        message = cli.fails("compile", "llm", "-o", "llm.hrp", code=code, says=what)
        assert name in message and step in message
    model = conv_chain(cli.folder / "net.onnx")
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="net.data")
    (cli.folder / "net.data").write_bytes(content)
    assert step in cli.fails("inspect", model, code="external-data", says=what)
