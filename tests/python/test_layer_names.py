"""Layers have the vendor's names, and `inspect --layer` goes between those and the ONNX file's."""

import csv

import numpy as np
import pytest

from backbones import Backbone
from detectors import Detector

MEDIUM = (2, 4, 4, 2, 2, 2, 2, 2)


def ultralytics(net, body, branches=("cv2", "cv3"), separable=False):
    maps, scope = body
    return [end for name in branches for end in net.branch(maps, scope, name, 4, separable and name == "cv3")]


def yolov5m(net):
    maps, scope = net.yolov5((2, 4, 6, 2, 2, 2, 2, 2))
    return [net.linear(x, f"{scope}/m.{level}") for level, x in enumerate(maps)]


MODELS = {
    "yolov8n": lambda net: ultralytics(net, net.yolov8()),
    "yolov8m": lambda net: ultralytics(net, net.yolov8(MEDIUM)),
    "yolov8s_pose": lambda net: ultralytics(net, net.yolov8(), ("cv2", "cv3", "cv4")),
    "yolov8m_pose": lambda net: ultralytics(net, net.yolov8(MEDIUM), ("cv2", "cv3", "cv4")),
    "yolov11n": lambda net: ultralytics(net, net.yolo11(), separable=True),
    "yolov11l": lambda net: ultralytics(net, net.yolo11(2, nested=range(8)), separable=True),
    "yolov5m_6_1": yolov5m,
    "resnet18": lambda net: [net.resnet18()],
}


@pytest.fixture(scope="module")
def known(vendor):
    names = {}
    with open(vendor / "layer_names.tsv") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            names.setdefault(row["model"], {})[row["onnx_node"]] = row["layer"]
    assert set(names) == set(MODELS)
    return names


def names_in(cli, path, nodes):
    layers = cli.json("inspect", path)["layers"]
    named = [layer for layer in layers if layer["type"] not in ("transpose", "reshape")]
    return {node: layer["name"] for layer in named for node in layer["onnx_nodes"] if node in nodes}


@pytest.mark.parametrize("model", MODELS)
def test_known_names_on_rebuilt_graphs(cli, known, model):
    net = Backbone()
    path = net.save(cli.folder / "model.onnx", *MODELS[model](net))
    assert names_in(cli, path, known[model]) == known[model]


@pytest.mark.parametrize(("model", "file"), [("yolov8n", "yolov8n_640"), ("yolov11n", "yolo11n_320")])
def test_known_names_on_real_exports(cli, known, corpus, model, file):
    assert names_in(cli, corpus / f"models/{file}.onnx", known[model]) == known[model]


def test_the_layers_of_the_public_reports(cli, corpus):
    found = cli.json("inspect", corpus / "models/yolov8n_640.onnx", "--layer", "concat14")["layers"]
    (uncut,) = (layer for layer in found if layer["numbered_in"] == "uncut")
    assert uncut["onnx_nodes"][0].startswith("/model.22/Concat")
    (product,) = cli.json("inspect", corpus / "models/yolo11n_320.onnx", "--layer", "matmul2")["layers"]
    assert product["onnx_nodes"][0] == "/model.10/m/m.0/attn/MatMul_1"


HEAD = "/model.22/cv2.0/cv2.0.2/Conv"


@pytest.fixture
def detector(cli):
    net = Detector()
    np.save(cli.folder / "calib.npy", net.random(2, 3, net.size, net.size))
    return net.save(cli.folder / "model.onnx", *net.ultralytics(8))


@pytest.fixture(params=["onnx", "parse", "optimize", "compile"])
def file(request, cli, detector):
    """The detector, as each stage leaves it."""
    if request.param == "onnx":
        return detector
    name = "model.hrp" if request.param == "compile" else "model.hra"
    cli(request.param, detector, "-o", name, *([] if request.param == "parse" else ["--calib", "calib.npy"]))
    return cli.folder / name


def test_names_go_both_ways(cli, file):
    for asked in ("conv41", "yolov8n/conv41", HEAD):
        (layer,) = cli.json("inspect", file, "--layer", asked)["layers"]
        assert (layer["name"], layer["onnx_nodes"], layer["device"]) == ("conv41", [HEAD], "npu")
        user = "concat14" if layer["precision"] == "float" else "dequantize1"
        assert (layer["inputs"], layer["users"]) == (["conv39"], [user])
        assert layer["output_shapes"] == [[1, 8, 8, 64]]
        text = cli("inspect", file, "--layer", asked).stdout
        assert text.startswith("conv41,")
        assert all(fact in text for fact in (HEAD, "[1,8,8,64]", "conv39", user))

    (fused,) = cli.json("inspect", file, "--layer", "ew_add1")["layers"]
    assert (fused["onnx_nodes"], fused["runs_as"]) == (["/model.2/m.0/Add"], ["conv5"])
    if file.suffix != ".hrp":
        assert (fused["inputs"], fused["users"]) == (["feature_splitter1", "conv5"], ["concat1"])


def test_the_uncut_answer_is_shown_where_it_differs(cli, file):
    result = cli("inspect", file, "--layer", "concat14")
    layers = cli.json("inspect", file, "--layer", "concat14")["layers"]
    assert "concat14, in the graph as headrace cuts it" in result.stdout
    if file.suffix == ".hrp":
        assert [layer["numbered_in"] for layer in layers] == ["cut"]
        assert "note[layer-uncut]" in result.stderr
    else:
        assert [layer["numbered_in"] for layer in layers] == ["cut", "uncut"]
        assert layers[0]["onnx_nodes"][0] != layers[1]["onnx_nodes"][0]
        assert "concat14, in the uncut graph" in result.stdout


def test_with_end_nodes_there_is_one_numbering(cli, detector):
    (layer,) = cli.json("inspect", detector, "--layer", HEAD, "--end-node-names", HEAD)["layers"]
    # The backbone has 27 convolutions, the way up 8, and the branch 3.
    assert (layer["name"], layer["numbered_in"]) == ("conv38", "cut")


def test_host_layers_are_numbered_after_the_npus(cli, detector):
    layers = cli.json("inspect", detector)["layers"]
    assert len({layer["name"] for layer in layers}) == len(layers)
    for kind in ("conv", "concat"):
        numbered = sorted(
            (int(x["name"].removeprefix(kind)), x["device"]) for x in layers if x["type"] == kind
        )
        devices = [device for _, device in numbered]
        assert devices == sorted(devices, reverse=True) and set(devices) == {"npu", "host"}


@pytest.mark.parametrize(
    ("derived", "originals"),
    [
        ("conv41_d0", ["conv41"]),
        ("conv_feature_splitter1_2", ["feature_splitter1"]),
        ("auto_spatial_reshape_from_conv1_to_conv2", ["conv1", "conv2"]),
    ],
)
def test_a_name_that_the_vendors_mapper_derived(cli, detector, derived, originals):
    layers = cli.json("inspect", detector, "--layer", derived)["layers"]
    assert [layer["name"] for layer in layers] == originals
    assert "note[layer-derived]" in cli("inspect", detector, "--layer", derived).stderr


def test_a_wrong_name_gets_suggestions(cli, detector):
    cli.fails("inspect", detector, "--layer", "cnv41", code="layer-name", says="`conv41`")
    cli.fails("inspect", detector, "--layer", HEAD[:-1], code="layer-name", says=f"`{HEAD}`")
