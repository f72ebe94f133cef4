"""`headrace zoo`, with a made-up zoo, with the vendor's, and with none."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import detectors
import headrace
from directives import read_index
from scenery import pictures
from support import Net, reference, snr

PIXELS = pictures(8, 64)
ENDS = [f"/model.23/cv{side}.{level}/cv{side}.{level}.2/Conv" for level in range(3) for side in (2, 3)]
STAGE = ["--ckpt=best.onnx", "--hw-arch", "hailo8", "--calib-path", "images"]


@pytest.fixture(autouse=True)
def no_installed_zoo(monkeypatch, tmp_path):
    """An empty package hides any that is installed."""
    (tmp_path / "site/hailo_model_zoo").mkdir(parents=True)
    (tmp_path / "site/hailo_model_zoo/__init__.py").write_text("raise SystemExit('it must not be imported')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def train(monkeypatch, tmp_path):
    """Writes calibration images, and a YOLO11 with so many classes as best.onnx."""
    (tmp_path / "images").mkdir()
    for index, pixels in enumerate(PIXELS):
        Image.fromarray(pixels.transpose(1, 2, 0)).save(tmp_path / f"images/{index}.png")

    def write(classes):
        monkeypatch.setattr(detectors, "CLASSES", classes)
        net = detectors.Detector()
        outputs = net.ultralytics(11)
        net.save(tmp_path / "best.onnx", *outputs)
        return net

    return write


@pytest.fixture
def zoo(tmp_path):
    nms = {
        "classes": 80,
        "nms_scores_th": 0.125,
        "bbox_decoders": [
            {"stride": 8 << level, "reg_layer": ENDS[2 * level], "cls_layer": ENDS[2 * level + 1]}
            for level in range(3)
        ],
    }
    files = {
        "base/yolo.yaml": "preprocessing: {meta_arch: yolo_v5}\npaths: {alls_script: absent.alls}",
        "networks/tiny.yaml": "base: [base/yolo.yaml]\nnetwork: {network_name: tiny}\n"
        f"paths: {{alls_script: tiny.alls}}\nparser: {{nodes: [null, {ENDS}]}}",
        "alls/generic/tiny.alls": "normalization1 = normalization([0, 0, 0], [255, 255, 255])\n"
        'nms_postprocess("../../postprocess_config/tiny.json", meta_arch=yolov8, engine=cpu)\n',
        "alls/hailo8l/base/tiny.alls": "",
        "postprocess_config/tiny.json": json.dumps(nms),
    }
    for name, text in files.items():
        path = tmp_path / "checkout/hailo_model_zoo/cfg" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "checkout"


def check_program(path, net):
    """It takes pixels, and gives the head's convolutions."""
    wanted = reference(net.model(*net.ends), {"images": PIXELS[:1] / np.float32(255)})
    got = headrace.load(path).run({"images": PIXELS[:1].astype(np.float32)})
    assert sorted(got) == sorted(wanted)
    for name, values in wanted.items():
        assert max(snr(values, got[name]), snr(1 / (1 + np.exp(-values)), got[name])) > 20


@pytest.mark.parametrize("classes", [1, 11, 80])
@pytest.mark.parametrize("version", [None, "v2.18"])
def test_a_retrained_yolo11_compiles(classes, version, cli, train, tmp_path, request):
    net = train(classes)
    where = ["--zoo-dir", request.getfixturevalue("vendor") / "zoo" / version] if version else []
    slow = ["--performance"] if version and classes == 11 else []
    result = cli("zoo", "compile", "yolov11n", *STAGE, "--classes", classes, *slow, *where)
    assert f"yolov8, {classes} class" in result.stdout
    assert ("note[zoo-derived]" in result.stderr) == (version is None)
    assert re.findall(r"warning\[(.*?)\]", result.stderr) == ["calib-few"]
    check_program(tmp_path / "yolov11n.hrp", net)


def test_exporting_an_archive_for_performance_keeps_its_script(cli, train, tmp_path):
    train(3)
    (tmp_path / "own.alls").write_text("normalization1 = normalization([1, 2, 3], [250, 251, 252])\n")
    cli("zoo", "optimize", "net", *STAGE, "--model-script", "own.alls")
    cli("zoo", "export", "net", "--har", "net.hra", *STAGE[1:], "--performance")
    script = (tmp_path / "net_dfc/npu1.alls").read_text()
    assert re.search(r"normalization\(\[1\S*, 2\S*, 3\S*\], \[250", script)
    assert "compiler_optimization_level=max" in script


@pytest.mark.parametrize("layer", ["[yolov11n/matmul2]", "yolov11n/matmul2"])
def test_the_zoos_script_with_forced_ranges(layer, cli, train, vendor, tmp_path):
    train(11)
    zoo, ranges = vendor / "zoo/v2.18", [[0.003, 0.019], [-7.904, 6.357]]
    script = (zoo / "cfg/alls/generic/yolov11n.alls").read_text()
    for index, forced in enumerate(ranges):
        script += f"\nquantization_param({layer}, force_range_in={forced}, force_range_index={index})"
    (tmp_path / "mine.alls").write_text(script)
    flags = ["yolov11n", *STAGE, "--zoo-dir", zoo, "--classes", 11, "--model-script", "mine.alls"]
    assert cli("zoo", "compile", *flags).stderr.count("[forced-range]") == 2
    cli("zoo", "optimize", *flags)
    (function,) = read_index(tmp_path / "yolov11n.hra")["archive"]["quantized"]["functions"]
    (product,) = (entry for entry in function["layers"] if entry["name"] == "matmul2")
    for value, (low, high) in zip(product["inputs"], ranges, strict=True):
        grid = function["values"][value]["type"]["quantization"]
        held = (np.array([0, 2 ** grid["bits"] - 1]) - grid["zero_points"]) * grid["scales"]
        assert held == pytest.approx([min(low, 0), high], abs=grid["scales"][0])


def test_a_class_count_must_be_the_models(cli, train, zoo):
    train(11)
    command = ["zoo", "compile", "tiny", *STAGE]
    for where in [], ["--zoo-dir", zoo]:
        cli.fails(*command, *where, "--classes", 3, code="zoo-classes", says="is 3, but `best.onnx` has 11")
    message = cli(*command, "--zoo-dir", zoo, status=2).stderr.split("error[")[1]
    assert "80" in message
    assert "11" in message


def test_the_stages_follow_each_other(cli, train, zoo, tmp_path):
    net, recipe = train(11), ["tiny", "--zoo-dir", zoo]
    cli("zoo", "parse", *recipe, "--ckpt", "best.onnx")
    result = cli("zoo", "optimize", *recipe, "--har", "tiny.har", "--calib-path", "images", "--classes", 11)
    assert "note[zoo-archive]" in result.stderr
    cli("zoo", "compile", *recipe, "--har", "tiny.hra")
    check_program(tmp_path / "tiny.hrp", net)
    assert cli.json("zoo", "profile", *recipe, "--har", "tiny.hra")["estimated_fps"] > 0
    assert (tmp_path / "tiny.html").exists()
    scoring = ["zoo", "eval", *recipe, "--data-path", "images", "--data-count", 3, "--target"]
    scores = cli.json(*scoring, "emulator", "--har", "tiny.hra")
    assert scores["samples"] == 3
    assert min(scores["snr"].values()) > 20
    cli.fails(*scoring, "hardware", code="usage", says="Hailo chip")
    cli.fails(*scoring, "emulator", "--ckpt=best.onnx", "--classes=11", code="calib-needed", says="in float")


def test_the_stages_with_no_zoo(cli, train, tmp_path):
    net = train(1)
    cli("zoo", "parse", "mine", "--ckpt", "best.onnx")
    cli("zoo", "optimize", "mine", "--har", "mine.hra", "--calib-path", "images", "--classes", 1)
    cli("zoo", "compile", "mine", "--har", "mine.hra", "--classes", 1)
    check_program(tmp_path / "mine.hrp", net)


def test_a_renamed_recipe_and_a_copied_script(cli, train, zoo, tmp_path):
    net = train(80)
    recipe = "base: [networks/tiny.yaml]\nnetwork: {network_name: mine}\nparser: {nodes: [null, [Conv_9]]}"
    (tmp_path / "mine.yaml").write_text(recipe)
    (tmp_path / "mine.alls").write_text((zoo / "hailo_model_zoo/cfg/alls/generic/tiny.alls").read_text())
    result = cli("zoo", "compile", "--yaml=mine.yaml", "--model-script=mine.alls", "--zoo-dir", zoo, *STAGE)
    assert "warning[zoo-nodes]: the model lacks the recipe's end node `Conv_9`" in result.stderr
    check_program(tmp_path / "mine.hrp", net)
    assert "warning[zoo-derived]" in cli("zoo", "compile", "--yaml=mine.yaml", *STAGE).stderr
    check_program(tmp_path / "mine.hrp", net)


def test_frames_of_another_size_and_format(cli, train):
    train(1)
    flags = ["--resize", 48, 96, "--input-conversion", "rgbx_to_rgb"]
    (port,) = cli.json("zoo", "compile", *STAGE, *flags)["inputs"]
    assert port["shape"] == [1, 4, 48, 96]


def test_an_added_normalization_follows_the_scripts_conversions(cli, train, tmp_path):
    train(1)
    (tmp_path / "mine.alls").write_text("input_conversion(yuv_to_rgb)")
    cli("zoo", "optimize", "mine", *STAGE, "--model-script=mine.alls")
    steps = read_index(tmp_path / "mine.hra")["archive"]["directives"]["edits"]["inputs"]
    assert [step["step"] for step in steps] == ["yuv_to_rgb", "normalize"]


def test_images_reach_the_model_in_its_stated_order_through_a_colour_swap(cli, train, tmp_path):
    net = train(1)
    net.save(tmp_path / "best.onnx", *net.ends, author="Ultralytics")
    (tmp_path / "mine.alls").write_text("normalization([0], [255])\ninput_conversion(bgr_to_rgb)")
    assert "preprocess  BGR," in cli("zoo", "optimize", "mine", *STAGE, "--model-script=mine.alls").stdout


def test_a_pasted_recipe_means_the_same(cli, tmp_path):
    recipe = "parser:\u00a0\n\u00a0 nodes:\u00a0[null, [last]]\n\u200bnetwork\u00a0: {network_name: ours}\n"
    for encoding in ("utf-8", "utf-16"):
        (tmp_path / "mine.yaml").write_text(recipe, encoding)
        shown = cli.json("zoo", "info", "--yaml=mine.yaml")
        assert (shown["name"], shown["end_nodes"]) == ("ours", ["last"])


@pytest.mark.parametrize(
    ("parser", "flags", "shape", "warns"),
    [
        ("start_node_shapes: [1, 3, 6, 10]", [], [1, 3, 6, 10], False),
        ("start_node_shapes: {x: [-1, 3, 6, 10]}", [], [1, 3, 6, 10], False),
        ("nodes: [last, null], start_node_shapes: {last: [1, 4, 6, 10]}", [], [1, 4, 6, 10], False),
        ("start_node_shapes: [1, 3, 6, 10]", ["--input-shape=x=1,3,5,5"], [1, 3, 5, 5], False),
        ("start_node_shapes: [1, 3, 6, 10]", ["--start-node-names=last"], [1, 4, 8, 8], True),
        ("start_node_shapes: {images: [1, 3, 6, 10]}", [], [1, 3, 8, 8], True),
    ],
)
def test_start_node_shapes_are_used_or_reported(parser, flags, shape, warns, cli, tmp_path):
    net = Net()
    net.save(
        tmp_path / "best.onnx", net.conv(net.conv(net.input("x", [1, 3, 8, 8]), 3, 4), 4, 4, name="last")
    )
    (tmp_path / "mine.yaml").write_text(f"parser: {{{parser}}}")
    result = cli("zoo", "parse", "--yaml=mine.yaml", "--ckpt=best.onnx", "--json", *flags)
    assert [port["shape"] for port in json.loads(result.stdout)["inputs"]] == [shape]
    assert bool(re.search(r"warning\[zoo-nodes\].*`start_node_shapes` is not used", result.stderr)) == warns


def test_a_faulty_nms_file_is_not_looked_for_in_the_zoo(cli, train, zoo, tmp_path):
    train(1)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/nms.json").write_text('{"nms_iou_th": 70}')
    (tmp_path / "mine/net.alls").write_text('nms_postprocess("nms.json", meta_arch=yolov8)')
    flags = ["tiny", *STAGE, "--zoo-dir", zoo, "--model-script=mine/net.alls"]
    cli.fails("zoo", "compile", *flags, code="script-argument", says="from 0 to 1")


def test_an_installed_zoo_is_found(cli, zoo):
    cli.fails("zoo", "info", "tiny", code="zoo-dir", says="no model zoo is installed")
    shown = json.loads(cli("zoo", "info", "tiny", "--json", env={"PYTHONPATH": str(zoo)}).stdout)
    assert (shown["end_nodes"], shown["resize_mode"]) == (ENDS, "letterbox")
    assert shown["script"].endswith("alls/generic/tiny.alls")
    recipe = zoo / "hailo_model_zoo/cfg/networks/tiny.yaml"
    assert "alls/hailo8l/base/tiny.alls" in cli("zoo", "info", "--yaml", recipe, "--hw-arch=hailo8l").stdout


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("base: [mine.yaml]", "among its own bases"),
        ("base: [base/absent.yaml]", "based on `base/absent.yaml`"),
        ("base: [base/yolo.yaml]", "the script `absent.alls`"),
        ("parser: {nodes: [null, {a: b}]}", "wrong kind"),
        ("parser: {nodes: [a, b, c]}", "not [start nodes, [end nodes]]"),
        ("parser: {start_node_shapes: {x: [1, 3, -1, -1]}}", "below 1 in `start_node_shapes`"),
        ("parser: {start_node_shapes: large}", "wrong kind"),
        ("base: [", "cannot be read"),
        ("words", "is no recipe"),
    ],
)
def test_a_faulty_recipe(text, says, cli, zoo, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    cli.fails("zoo", "info", "--yaml", "mine.yaml", "--zoo-dir", zoo, code="zoo-recipe", says=says)


def test_mistakes_on_the_command_line(cli, zoo):
    cli.fails("zoo", "parse", "tinny", "--zoo-dir", zoo, code="zoo-recipe", says="did you mean `tiny`")
    cli.fails("zoo", "parse", "tiny", "--zoo-dir", ".", code="zoo-dir", says="is no model zoo")
    cli.fails("zoo", "parse", "tiny", code="zoo-model", says="--ckpt")
    cli.fails("zoo", "compil", code="usage", says="did you mean `compile`")
    cli.fails("zoo", "compile", "--clases=3", code="usage", says="`zoo compile` has no flag `--clases`")
    cli.fails("zoo", "compile", "--performance", "--model-script=a", code="usage", says="cannot go with")
    cli.fails("zoo", "compile", "--calib-path=a.tfrecord", code="usage", says="TFRecord")


@pytest.mark.parametrize(("version", "chip"), [("v2.18", "hailo8"), ("v5.2", "hailo15h")])
def test_every_recipe_of_the_vendors_zoo_loads(version, chip, cli, vendor):
    zoo = vendor / "zoo" / version
    names = [path.stem for path in (zoo / "cfg/networks").glob("*.yaml")]
    assert len(names) > 150
    shown = {name: cli.json("zoo", "info", name, "--zoo-dir", zoo, "--hw-arch", chip) for name in names}
    assert all(Path(recipe["script"]).is_file() for recipe in shown.values() if recipe["script"])
    assert (shown["yolov11n"]["end_nodes"], shown["yolov11n"]["std"]) == (ENDS, [255] * 3)
    assert (shown["resnet_v1_18"]["end_nodes"], shown["resnet_v1_18"]["resize_mode"]) == (["191"], "crop")
