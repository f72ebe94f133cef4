"""Small files that ask for a great deal are refused, with little memory and little work: docs/limits.md."""

import gzip
import io
import json
import os
import resource
import struct
import subprocess
import tarfile
import zipfile
import zlib

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image

import hostile
from hars import HarBuilder
from support import CLI, Net
from tiny_llm import write_model

TERABYTE = 2**40
FLOATS = TERABYTE // 4


@pytest.fixture
def refuses(tmp_path):
    """Runs a command on the file `given`, with caps on its memory and on its seconds of the processor."""

    def check(content, *command, code, says, megabytes=512):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20,) * 2)
            resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

        if isinstance(content, onnx.ModelProto):
            content = content.SerializeToString()
        (tmp_path / "given").write_bytes(content)
        words = [CLI, *(command or ["inspect", "given"])]
        result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, preexec_fn=cap)
        assert result.returncode == 2, result.stderr
        assert f"error[{code}]" in result.stderr
        assert says in result.stderr

    return check


def built(form, shape=(1,), opset=17):
    net = Net(opset=opset)
    return net.model(form(net, net.input("x", shape)))


@pytest.fixture
def relu(tmp_path):
    """The start of a command that runs a model on images or arrays."""
    onnx.save(built(lambda n, x: n.Relu(x), [1, 3, 4, 4]), tmp_path / "relu.onnx")
    return "run", "relu.onnx", "--threads", "1"


def claimed_weights(_, weights):
    weights.dims[0] = FLOATS


def default_that_calls_itself():
    model = hostile.with_functions([[helper.make_node("Neg", ["x"], ["y"])]])
    model.functions[0].attribute_proto.append(helper.make_attribute("body", hostile.graph([hostile.call(0)])))
    return model


def endless_constants(n, x):
    for _ in range(1000):
        x = n.Add(x, n.ConstantOfShape([2**22]))
    return x


def costly_product(n, x):
    square = n.ConstantOfShape([4096, 4096])
    return n.Add(x, n.MatMul(square, square))


def body_node_without_outputs(n, x):
    body = hostile.graph([helper.make_node("Split", [x], [])], [], [x])
    return n.If(True, then_branch=body, else_branch=body)


def cropped(region):
    mode = "tf_crop_and_resize"
    return lambda n, x: n.Resize(x, region, [2.0], coordinate_transformation_mode=mode)


EXPANDS = ("limit", "bytes expand to more than")
UNROLLS = ("limit", "more than 1000000 nodes")
TABLE = ("unsupported", "it would need a table of")
MODELS = {
    "claimed weights": (hostile.with_weights(claimed_weights), "onnx-invalid", "has 4 bytes for"),
    "external weights": (hostile.external("given", FLOATS), "external-data", "is too short"),
    "sparse weights": (hostile.sparse(FLOATS), *EXPANDS),
    "doubling calls": (hostile.doubling_calls(40), *EXPANDS),
    "doubling bodies": (hostile.doubling_bodies(25), *UNROLLS),
    "deep calls": (hostile.doubling_calls(70), "onnx-invalid", "nested more than 64 deep"),
    "a default that calls itself": (default_that_calls_itself(), "onnx-invalid", "calls itself"),
    "nested loops": (hostile.counted_loop(64, 8), *UNROLLS),
    "many parts": (built(lambda n, x: n.SplitToSequence(x), [2**21]), *UNROLLS),
    "a costly product": (built(costly_product), "limit", "MiB of work"),
    "one-hot depth": (built(lambda n, x: n.OneHot(x, 2**28, [0.0, 1.0])), *TABLE),
    "transposed taps": (
        built(lambda n, x: n.ConvTranspose(x, n.random(1, 1, 999), dilations=[2**20]), [1, 1, 2]),
        *TABLE,
    ),
    "antialiasing taps": (
        built(lambda n, x: n.Resize(x, "", [2**-15], mode="linear", antialias=1), [2**38], 18),
        *TABLE,
    ),
    "a distant region": (built(cropped([0, 1e30]), [4]), "unsupported", "far outside the image"),
    "no outputs": (built(body_node_without_outputs), "unsupported", "it has no outputs"),
    "many axes": (built(lambda n, x: n.Relu(x), [1] * 11), "limit", "more than 10 axes"),
    "many elements": (built(lambda n, x: n.Relu(x), [2**30] * 2), "unsupported", "is too large"),
}


@pytest.mark.parametrize("case", MODELS)
def test_onnx(refuses, case):
    model, code, says = MODELS[case]
    refuses(model, code=code, says=says)


def test_constants_that_are_small_one_by_one(refuses):
    refuses(built(endless_constants), code="limit", says="MiB of work", megabytes=2048)


@pytest.mark.parametrize("stage", [None, "parse", "compile"])
def test_a_model_that_computes_a_terabyte(refuses, cli, stage):
    """It is valid, and so can be an archive or a program too."""
    model = built(lambda n, x: n.Expand(n.Cast(x, to=onnx.TensorProto.INT32), [FLOATS]))
    np.save(cli.folder / "x.npy", np.ones(1, np.float32))
    onnx.save(model, cli.folder / "model")
    if stage:
        cli(stage, "model", "--target", "cpu", "-o", "staged")
    content = (cli.folder / ("staged" if stage else "model")).read_bytes()
    refuses(content, "run", "given", "x.npy", "--threads", "1", code="out-of-memory", says="cannot provide")


@pytest.mark.parametrize("mode", ["letterbox", "stretch", "crop"])
def test_an_image_input_of_a_terabyte(refuses, tmp_path, mode):
    Image.new("RGB", (8, 8)).save(tmp_path / "photo.png")
    words = ("run", "given", "photo.png", "--preprocess", "raw", "--resize-mode", mode, "--threads", "1")
    model = built(lambda n, x: n.Relu(x), [1, 3, 64, 2**31])
    refuses(model, *words, code="out-of-memory", says="cannot provide")


def npy_header(count):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": True, "shape": (count,)})
    return file.getvalue()


def test_npy(refuses, relu):
    refuses(npy_header(FLOATS), *relu, "given", code="array-read", says=f"needs {TERABYTE} bytes")


@pytest.mark.parametrize("size", [TERABYTE, 2**31])
def test_npz(refuses, relu, size):
    """The smaller is no more than deflate can reach."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        archive.writestr("x.npy", bytes(2**22))
        archive.filelist[0].file_size = size
    refuses(file.getvalue(), *relu, "given", code="array-read", says=f"claims {size} bytes")


def test_a_compressed_archive(refuses):
    bomb = gzip.compress(hostile.tar({"headrace.json": b"{}"})) + gzip.compress(bytes(2**24)) * 64
    refuses(bomb, code="archive-read", says="unpack to more than")


def test_an_archive_that_claims_a_member(refuses):
    member = tarfile.TarInfo("headrace.json")
    member.size = TERABYTE
    refuses(member.tobuf() + bytes(1024), code="archive-read", says="truncated in `headrace.json`")


def test_an_archive_whose_target_is_a_pipe(refuses, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    index = {"format": "headrace archive", "version": 1, "archive": {"target": "./pipe"}}
    refuses(
        hostile.tar({"headrace.json": json.dumps(index).encode()}), code="archive-read", says="no regular"
    )


def test_members_are_never_written_or_followed(cli, tmp_path):
    """A HAR's weights are a link to a real file, and another member is named as a path."""
    har = HarBuilder(2, 2, 1)
    har.end(har.add("relu1", "activation", ["input_layer1"], (2, 2, 1)))
    path = har.save(tmp_path / "net.har", {f"{tmp_path}/escaped": b"x"}, params="link.npz")
    np.savez(tmp_path / "outside.npz")
    with tarfile.open(path, "a") as archive:
        link = tarfile.TarInfo("link.npz")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "outside.npz")
        archive.addfile(link)
    cli.fails("parse", path, "-o", "net.hra", code="har-read", says="lacks its member `link.npz`")
    assert not (tmp_path / "escaped").exists()


def test_har(refuses, tmp_path):
    har = HarBuilder(1, 1, 1)
    har.end(har.add("resize1", "resize", ["input_layer1"], (2**38, 1, 1), method="bilinear"))
    content = har.save(tmp_path / "net.har").read_bytes()
    refuses(content, "parse", "given", "-o", "net.hra", code="unsupported", says="it scales an axis of 1")


def test_hef(refuses):
    refuses(b"\x01HEF" + struct.pack(">II", 0, 2**32 - 1) + bytes(99), code="hef-read", says="truncated")


def png(side):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = chunk(b"IHDR" + struct.pack(">IIB4x", side, side, 8))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT") + chunk(b"IEND")


def jpeg(side):
    file = io.BytesIO()
    Image.new("L", (8, 8)).save(file, "JPEG", progressive=True)
    return file.getvalue().replace(b"\x08\x00\x08\x00\x08", struct.pack(">BHH", 8, side, side))


def bmp(side):
    return b"BM" + struct.pack("<I4xIIiiHH24x", 54, 54, 40, side, side, 1, 24)


def webp(side):
    picture = b"VP8L" + struct.pack("<IBI3x", 8, 0x2F, (side - 1) * (2**14 + 1))
    return b"RIFF" + struct.pack("<I", len(picture) + 4) + b"WEBP" + picture


@pytest.mark.parametrize(("form", "side"), [(png, 10**6), (jpeg, 65000), (bmp, 10**6), (webp, 16000)])
def test_image_headers(refuses, relu, form, side):
    refuses(form(side), *relu, "--preprocess", "raw", "given", code="image-read", says=f"{side}x{side}")


def safetensors(entries, data=bytes(8)):
    header = json.dumps({f"t{index}": {"dtype": "F32"} | entry for index, entry in enumerate(entries)})
    return struct.pack("<Q", len(header)) + header.encode() + data


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (struct.pack("<Q", TERABYTE), "cut short"),
        (safetensors([{"shape": [FLOATS], "data_offsets": [0, TERABYTE]}]), "beyond the end"),
        (safetensors([{"shape": [1e300], "data_offsets": [0, 8]}]), "must be integers"),
        (safetensors([{"shape": [2], "data_offsets": [0, 8]}] * 2), "overlap"),
    ],
    ids=["header", "tensor", "float", "overlap"],
)
def test_safetensors(refuses, tmp_path, content, says):
    (write_model(tmp_path / "model").folder / "model.safetensors").write_bytes(content)
    refuses(b"", "compile", "model", "-o", "m.hrp", code="safetensors-read", says=says)


@pytest.mark.parametrize(("size", "says"), [(TERABYTE, f"gives {TERABYTE}"), (1e300, "too large a number")])
def test_the_config_of_a_checkpoint(refuses, tmp_path, size, says):
    path = write_model(tmp_path / "model").folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"vocab_size": size}))
    refuses(b"", "compile", "model", "-o", "m.hrp", code="checkpoint-read", says=says)


@pytest.mark.parametrize(("link", "to", "location"), [("data", "secret", "data"), ("up", ".", "up/secret")])
def test_external_data_behind_a_link(cli, tmp_path, link, to, location):
    (tmp_path / "secret").write_bytes(bytes(4))
    (tmp_path / "s").mkdir()
    (tmp_path / "s" / link).symlink_to(tmp_path / to)
    (tmp_path / "s/m.onnx").write_bytes(hostile.external(location, 1).SerializeToString())
    cli.fails("inspect", "s/m.onnx", code="external-data", says="is a link to outside the model's folder")


def test_links_as_in_the_cache_of_hugging_face(cli, tmp_path):
    for folder in ("blobs", "snapshot"):
        (tmp_path / folder).mkdir()
    files = {"m.onnx": hostile.external("data", 1).SerializeToString(), "data": np.float32(2).tobytes()}
    for index, (name, content) in enumerate(files.items()):
        (tmp_path / f"blobs/{index}").write_bytes(content)
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{index}")
    np.save(tmp_path / "x.npy", np.float32([1]))
    cli("run", "snapshot/m.onnx", "x.npy", "-o", "y.npz")
    assert list(np.load(tmp_path / "y.npz").values()) == [3]
