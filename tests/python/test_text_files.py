"""Every text format that users edit gives the same result however their editor saves it."""

import json
import re

import numpy as np
import pytest

import headrace
from dfc_logs import mapping_failed
from scenery import CLASS_NAMES, conv_chain, fractions, write_scenes
from support import EXAMPLE, ROOT, Cli
from talkers import write_adapter
from tiny_llm import write_model


def with_tabs(text):
    return re.sub(r"(?m)^(  )+", lambda indent: "\t" * (len(indent[0]) // 2), text)


ENCODINGS = {
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}
LAYOUTS = {
    "tabs": lambda text: with_tabs(text).encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n") + " \t\n").encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
}

OBJECT = {"image_id": 1, "category_id": 1, "bbox": [10, 10, 80, 80]}
COCO = {
    "images": [{"id": 1, "file_name": "images/000.png"}],
    "categories": [{"id": index + 1, "name": name} for index, name in enumerate(CLASS_NAMES)],
    "annotations": [OBJECT],
}
FILES = {
    "s.alls": "# café\nnorm = normalization(\n  [1, 2, 3],\n  [50, 50, 50])\n"
    "quantization_param(conv1, precision_mode=a16_w16)\n",
    "nms.alls": 'nms_postprocess("nms.json", meta_arch=yolov8)\n',
    "nms.json": json.dumps({"nms_scores_th": 0.75, "classes": len(CLASS_NAMES)}, indent=2) + "\n",
    "pocket.yaml": (ROOT / "examples/pocket.yaml").read_text(),
    "recipe.yaml": "network:\n  network_name: café\nparser:\n  nodes:\n    - null\n    - [Conv_2]\n",
    "data.yaml": "val: images\nnames:\n"
    + "".join(f"  {at}: {name}\n" for at, name in enumerate(CLASS_NAMES)),
    "labels/000.txt": "0 0.5 0.5 0.4 0.4\n1 0.2 0.2 0.1 0.1\n",
    "coco.json": json.dumps(COCO, indent=2) + "\n",
    "names.txt": "".join(f"{name} é猫\n" for name in CLASS_NAMES),
    "list.txt": "images/000.png\nimages/001.png\n",
    "log.txt": mapping_failed("conv1 errors:\n\tAgent infeasible"),
    "prose.txt": "The mill grinds the wheat.\n\nThe river turns the wheel, in the café.\n" * 30,
}
# Each writes `out`, or prints its result.
SHAPES = ("shapes.hrp", "images/000.png")
TALK = ("compile", "llm", "--target", "cpu", "-o", "out")
USES = {
    "s.alls": (
        "compile",
        "net.onnx",
        "--script",
        "s.alls",
        "--calib",
        "x.npy",
        "--target",
        "cpu",
        "-o",
        "out",
    ),
    "nms.json": ("eval", EXAMPLE, "--script", "nms.alls", "--data", "coco.json"),
    "pocket.yaml": ("compile", "net.onnx", "--target", "pocket.yaml", "--calib", "x.npy", "-o", "out"),
    "recipe.yaml": ("zoo", "info", "--yaml", "recipe.yaml"),
    "data.yaml": ("eval", "shapes.hrp", "--data", "data.yaml"),
    "labels/000.txt": ("eval", "shapes.hrp", "--data", "data.yaml"),
    "coco.json": ("eval", "shapes.hrp", "--data", "coco.json"),
    "names.txt": ("run", *SHAPES, "--labels", "names.txt"),
    "list.txt": (
        "compile",
        "net.onnx",
        "--calib",
        "list.txt",
        "--preprocess",
        "raw",
        "--target",
        "cpu",
        "-o",
        "out",
    ),
    "log.txt": ("explain", "log.txt"),
    "prose.txt": (*TALK, "--calib", "prose.txt", "--calib-size", 1),
    "llm/config.json": TALK,
    "llm/generation_config.json": TALK,
    "llm/model.safetensors.index.json": TALK,
    "llm/tokenizer.json": TALK,
    "llm/tokenizer_config.json": TALK,
    "llm/chat_template.jinja": TALK,
    "adapter/adapter_config.json": (
        "chat",
        "llm",
        "Hi",
        "--lora",
        "adapter",
        "--temperature",
        0,
        "--max-tokens",
        8,
    ),
}
# Their white space is content.
VERBATIM = ("prose.txt", "llm/chat_template.jinja", "log.txt")


def write_project(cli):
    folder = cli.folder
    conv_chain(folder / "net.onnx")
    np.save(folder / "x.npy", fractions(4))
    write_scenes(folder / "images", 2)
    (folder / "labels").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    model = write_model(folder / "llm", shards=2, num_hidden_layers=1)
    (folder / "llm/chat_template.jinja").write_text(model.template, encoding="utf-8")
    write_adapter(folder / "adapter", model, seed=0)
    cli("compile", EXAMPLE, "--calib", "images", "--opt-level", 0, "--target", "cpu", "-o", "shapes.hrp")
    return cli


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return write_project(Cli(tmp_path_factory.mktemp("project")))


def result_of(cli, words):
    printed = cli(*words).stdout
    return (cli.folder / "out").read_bytes() if "out" in words else printed


@pytest.mark.parametrize("name", USES)
def test_every_way_of_saving_gives_the_same_result(project, name):
    path = project.folder / name
    text = path.read_text(encoding="utf-8")
    wanted = result_of(project, USES[name])
    try:
        for form, encode in (ENCODINGS if name in VERBATIM else ENCODINGS | LAYOUTS).items():
            if (name, form) == ("log.txt", "CR"):
                continue  # in a log, that redraws a line
            path.write_bytes(encode(text))
            assert result_of(project, USES[name]) == wanted, form
    finally:
        path.write_text(text, encoding="utf-8")


@pytest.mark.parametrize("name", [name for name in USES if name.endswith((".yaml", ".alls"))])
def test_the_spaces_of_pasted_text(project, name):
    path = project.folder / name
    text = path.read_text(encoding="utf-8")
    wanted = result_of(project, USES[name])
    try:
        path.write_text(text.replace("  ", "\xa0\xa0").replace(": ", "\xa0:\xa0"), encoding="utf-8")
        assert result_of(project, USES[name]) == wanted
    finally:
        path.write_text(text, encoding="utf-8")


def test_a_slip_in_a_models_json_is_located(cli):
    config = write_model(cli.folder / "llm").folder / "config.json"
    config.write_text('{\n  "model_type": "qwen2",\n}')
    cli.fails(*TALK, code="checkpoint-read", says="line 3")


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_python_reads_labels_as_the_command_line_does(project, tmp_path, encoding):
    (tmp_path / "names.txt").write_text("".join(f"{name} é\r\n" for name in CLASS_NAMES), encoding=encoding)
    program, image = (project.folder / name for name in SHAPES)
    found = headrace.load(program, labels=tmp_path / "names.txt").detect(image)
    printed = project.json("run", *SHAPES, "--labels", tmp_path / "names.txt")["results"][0]["detections"]
    assert found
    assert [detection.label for detection in found] == [detection["label"] for detection in printed]
