import contextlib
import io
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import headrace
import heads
from scenery import conv_chain, fractions, pictures
from support import Net, snr

SIDE, ROWS = 96, 256
RAW = ("--preprocess", "raw")
NAMES = ["cat", "dog", "hot dog"]


def coco_scores(annotations, detections):
    """mAP and AP50 by pycocotools, in percent."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(annotations)
        scorer = COCOeval(truth, truth.loadRes(detections), "bbox")
        scorer.evaluate()
        scorer.accumulate()
        scorer.summarize()
    return 100 * scorer.stats[:2]


def coco_detection(image_id, category, score, box):
    left, top, right, bottom = map(float, box)
    return {
        "image_id": image_id,
        "category_id": category,
        "score": float(score),
        "bbox": [left, top, right - left, bottom - top],
    }


def scores_in(report, column="float"):
    return [metric[column] for metric in report["metrics"].values()]


class Scenes:
    """Random objects and detections. The detections are written in each image's pixels, for a model that only
    reads them back. Whole coordinates and coarse scores make many ties."""

    CATEGORIES = (3, 7, 20)

    def __init__(self, folder, seed, crowds=0.15):
        rng = np.random.default_rng(seed)
        net = Net()
        first = net.Slice(net.Reshape(net.input("image", [1, 3, SIDE, SIDE]), [1, -1, 6]), [0], [ROWS], [1])
        net.save(folder / "m.onnx", net.Div(first, [1.0, 1, 1, 1, 32, 1]), names=str(NAMES))
        self.folder, self.detections = folder, []
        self.images, self.objects = [], []
        (folder / "images/val").mkdir(parents=True)
        for image_id in map(int, rng.permutation(12) + 1):
            self.images.append(
                {"id": image_id, "file_name": f"{image_id:02}.png", "width": SIDE, "height": SIDE}
            )
            rows = []
            for _ in range(rng.integers(0, 7)):
                index, box = int(rng.choice(3, p=[0.8, 0.1, 0.1])), rng.integers(1, 8, 4) * 6
                self.objects.append(
                    {
                        "id": len(self.objects) + 1,
                        "image_id": image_id,
                        "category_id": self.CATEGORIES[index],
                        "bbox": box.tolist(),
                        "area": int(box[2] * box[3]),
                        "iscrowd": int(rng.random() < crowds),
                    }
                )
                for _ in range(rng.choice([0, 1, 2, 40], p=[0.1, 0.4, 0.2, 0.3])):
                    edges = np.concatenate([box[:2], box[:2] + box[2:]]) + rng.integers(-2, 3, 4)
                    rows.append(
                        [*edges, rng.integers(1, 33), index if rng.random() < 0.9 else rng.integers(3)]
                    )
            pixels = np.zeros(3 * SIDE * SIDE, np.uint8)
            pixels[: 6 * len(rows)] = np.ravel(rows)
            image = Image.fromarray(pixels.reshape(3, SIDE, SIDE).transpose(1, 2, 0))
            image.save(folder / "images/val" / self.images[-1]["file_name"])
            self.detections += [
                coco_detection(image_id, self.CATEGORIES[r[5]], r[4] / 32, r[:4]) for r in rows
            ]
        self.write_json(NAMES)

    def write_json(self, names):
        categories = [
            {"id": number, "name": name} for number, name in zip(self.CATEGORIES, names, strict=True)
        ]
        content = {
            "info": {},
            "images": self.images,
            "annotations": self.objects,
            "categories": categories[::-1],
        }
        (self.folder / "truth.json").write_text(json.dumps(content))

    def write_yolo(self, as_outlines=False):
        (self.folder / "labels/val").mkdir(parents=True)
        for one in self.objects:
            left, top, width, height = np.array(one["bbox"]) / SIDE
            values = [left + width / 2, top + height / 2, width, height]
            if as_outlines:
                values = [left, top, left + width, top, left + width / 2, top + height]
            with open(self.folder / f"labels/val/{one['image_id']:02}.txt", "a", newline="\r\n") as file:
                print(self.CATEGORIES.index(one["category_id"]), *values, file=file)

    def wanted(self):
        return coco_scores(self.folder / "truth.json", self.detections)


SCENES = ("eval", "m.onnx", *RAW, "--postprocess", "yolov10")


@pytest.mark.parametrize("seed", range(12))
def test_map_is_that_of_pycocotools(cli, seed):
    scenes = Scenes(cli.folder, seed)
    report = cli.json(*SCENES, "--data", "truth.json", "--images", "images/val")
    assert (report["task"], report["samples"]) == ("detection", 12)
    assert 1 < scenes.wanted()[0] < 99
    np.testing.assert_allclose(scores_in(report), scenes.wanted(), atol=1e-9)


@pytest.mark.parametrize(
    ("text", "as_outlines"),
    [
        ("path: .\nval: images/val\nnames:\n  0: cat\n  1: dog\n  2: hot dog\n", False),
        ("\ufeffpath: /elsewhere\r\nval: [images/val]\r\nnc: 3\r\n", True),
        ("train: ../train/images\nval: ../images/val\nnames: ['Cat', 'Dog', 'hot_dog']\n", False),
        ('"val": "images/val"\n"nc": 3\n', False),
        ("val: val.txt\nnames: [cat, dog, hot dog]\n", False),
    ],
)
def test_yolo_labels_score_as_the_same_boxes_in_coco_json(cli, text, as_outlines):
    scenes = Scenes(cli.folder, 0, crowds=0)
    for one in scenes.objects:
        # Off the ties, which fractions of the image cannot hold exactly.
        one["bbox"] = [value + 0.0137 for value in one["bbox"]]
    scenes.write_json(NAMES)
    scenes.write_yolo(as_outlines)
    (cli.folder / "val.txt").write_text("".join(f"./images/val/{number:02}.png\n" for number in range(1, 13)))
    (cli.folder / "data.yaml").write_bytes(text.encode())
    np.testing.assert_allclose(
        scores_in(cli.json(*SCENES, "--data", "data.yaml")), scenes.wanted(), atol=1e-6
    )


def test_images_with_no_file_of_labels_are_counted(cli):
    Scenes(cli.folder, 0, crowds=0).write_yolo()
    (cli.folder / "data.yaml").write_text("val: images/val\nnc: 3\n")
    wanted = cli.json(*SCENES, "--data", "data.yaml")
    labels = sorted((cli.folder / "labels/val").iterdir())
    labels[0].rename(labels[0].with_suffix(".TXT"))
    assert cli.json(*SCENES, "--data", "data.yaml") == wanted
    for path in labels[1:3]:
        path.unlink()
    said = cli(*SCENES, "--data", "data.yaml").stderr
    assert f"note[eval-data]: no objects are expected in {14 - len(labels)} images" in said


def test_deeply_nested_coco_json_is_refused(cli):
    Scenes(cli.folder, 0)
    text = (cli.folder / "truth.json").read_text()
    nested = "[" * 100000 + "]" * 100000
    (cli.folder / "truth.json").write_text(text.replace('"id": 1,', f'"id": {nested},', 1))
    cli.fails(*SCENES, "--data", "truth.json", code="eval-data", says="is nested more than 100 deep")


def test_a_folder_of_images_stands_for_all_of_vals_entries(cli):
    Scenes(cli.folder, 0, crowds=0).write_yolo()
    (cli.folder / "data.yaml").write_text("val: [day, night]\nnc: 3\n")
    assert cli.json(*SCENES, "--data", "data.yaml", "--images", "images/val")["samples"] == 12


def test_outlines_in_coco_json_are_passed_over(cli):
    scenes = Scenes(cli.folder, 2)
    wanted = scenes.wanted()
    outlines = [[[1.5, 2, 3, 4], [5, 6]], {"counts": ']"}\\', "size": [9, 9]}, [], None, "segmentation"]
    for index, one in enumerate(scenes.objects):
        one["segmentation"] = outlines[index % len(outlines)]
    scenes.write_json(NAMES)
    report = cli.json(*SCENES, "--data", "truth.json", "--images", "images/val")
    np.testing.assert_allclose(scores_in(report), wanted, atol=1e-9)


def test_categories_are_matched_by_name(cli):
    scenes = Scenes(cli.folder, 1)
    scenes.write_json(NAMES[::-1])
    for one in scenes.detections:
        one["category_id"] = {3: 20, 7: 7, 20: 3}[one["category_id"]]
    report = cli.json(*SCENES, "--data", "truth.json", "--images", "images/val")
    np.testing.assert_allclose(scores_in(report), scenes.wanted(), atol=1e-9)


def test_faults_in_detection_data_are_named(cli):
    Scenes(cli.folder, 0).write_yolo()
    cli.fails(*SCENES, "--data", "truth.json", code="eval-data", says="with --images")
    for name, text, code, says in [
        ("a.json", '{"images": []}', "eval-data", "'categories' not found"),
        ("a.yaml", "train: images/val\nnames: [a]", "eval-data", "no `val` entry"),
        ("a.yaml", "val: nowhere\nnc: 3", "eval-data", "`val: nowhere`"),
        ("a.yaml", "val: images/val\nnames: [a, b]", "eval-classes", "has 3 classes and `a.yaml` has 2"),
    ]:
        (cli.folder / name).write_text(text)
        cli.fails(*SCENES, "--data", name, code=code, says=says)
    (cli.folder / "a.yaml").write_text("val: images/val\nnc: 3")
    for line, says in [
        ("3 .5 .5 .1 .1", "0 to 2"),
        ("0 40 40 9 9", "not within 0..1"),
        ("0 0,5 .5 .1 .1", "`0,5`"),
    ]:
        (cli.folder / "labels/val/01.txt").write_text(line)
        assert "01.txt" in cli.fails(*SCENES, "--data", "a.yaml", code="eval-data", says=says)


class Pictures:
    """A classifier of 10 classes, compiled coarsely, and images in class folders that it often gets right."""

    FLAGS = ("--mean", 128, "--std", 64)

    def __init__(self, cli):
        net = Net()
        features = net.Relu(net.conv(net.input("image", [1, 3, 8, 8]), 3, 8))
        features = net.Relu(net.conv(features, 8, 8))
        output = net.Gemm(net.Flatten(net.conv(features, 8, 8)), net.weights(10, 512), transB=1)
        model = net.save(
            cli.folder / "m.onnx", output, names=str([f"kind {9 - index}" for index in range(10)])
        )
        in_float = headrace.load(model, mean=128, std=64)
        self.paths, self.truth = [], []
        for number, pixels in enumerate(net.rng.integers(0, 256, (200, 8, 8, 3), np.uint8)):
            self.truth.append(
                in_float.classify(pixels, top_k=10)[net.rng.choice([0, 0, 0, 1, 4, 5])].class_index
            )
            self.paths.append(cli.folder / f"val/kind_{9 - self.truth[-1]}/a {number}.png")
            self.paths[-1].parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(self.paths[-1])
        self.quantizing = (*self.FLAGS, "--calib", "val", "--opt-level", 0, "--compression-level", 5)
        cli("compile", model, *self.quantizing, "-o", "m.hrp")
        self.logits = [
            np.concatenate([program.run_image(path)[output] for path in self.paths])
            for program in (in_float, headrace.load(cli.folder / "m.hrp"))
        ]
        order = np.argsort(-np.array(self.logits), axis=2, kind="stable")
        self.ranks = np.argmax(order == np.array(self.truth)[:, None], axis=2)


def test_top_k_agreement_and_interval(cli):
    pictures = Pictures(cli)
    report = cli.json("eval", "m.hrp", "--float", "m.onnx", "--data", "val")
    for column, ranks in zip(("float", "quantized"), pictures.ranks, strict=True):
        np.testing.assert_allclose(scores_in(report, column), [100 * np.mean(ranks < top) for top in (1, 5)])
    assert report["agreement"] == pytest.approx(100 * np.mean(np.equal(*np.argmax(pictures.logits, 2))))
    assert list(report["snr"].values()) == [pytest.approx(snr(*pictures.logits), abs=0.01)]

    losses = 100 * np.subtract(*(pictures.ranks < 1).astype(float))
    means = np.random.default_rng(0).choice(losses, (20000, len(losses))).mean(1)
    assert losses.any()
    assert report["metrics"]["top1"]["loss"] == pytest.approx(losses.mean())
    np.testing.assert_allclose(
        report["metrics"]["top1"]["loss_interval"], np.percentile(means, [2.5, 97.5]), atol=0.51
    )
    text = cli("eval", "m.hrp", "--float", "m.onnx", "--data", "val").stdout
    assert all(f"{score:.2f}" in text for score in scores_in(report, "quantized"))


def test_every_route_and_thread_count_gives_the_same_report(cli):
    pictures = Pictures(cli)
    cli("optimize", "m.onnx", *pictures.quantizing, "-o", "m.hra")
    wanted = cli.json("eval", "m.hrp", "--float", "m.onnx", "--data", "val", "--threads", 1)
    assert cli.json("eval", "m.hra", "--data", "val", "--threads", 3) == wanted
    assert cli.json("eval", "m.onnx", *pictures.quantizing, "--data", "val") == wanted
    alone = cli.json("eval", "m.hrp", "--data", "val")
    assert (scores_in(alone), scores_in(alone, "quantized")) == ([None, None], scores_in(wanted, "quantized"))
    assert cli.json("eval", "m.hra", "--data", "val", "--limit", 7)["samples"] == 7

    for heading, row, encoding in [
        ("", "{path}\t{index}\n", "utf-8"),
        ("", "{path} {index}\r\n", "utf-16"),
        ("file,class\n", '"{path}",kind {name}\n', "utf-8-sig"),
    ]:
        rows = [
            row.format(path=path.relative_to(cli.folder), index=index, name=9 - index)
            for path, index in zip(pictures.paths, pictures.truth, strict=True)
        ]
        (cli.folder / "list.txt").write_bytes((heading + "".join(rows)).encode(encoding))
        assert scores_in(cli.json("eval", "m.hra", "--data", "list.txt")) == scores_in(wanted)


def test_faults_in_models_and_lists_are_named(cli):
    pictures = Pictures(cli)
    first = pictures.paths[0]
    (cli.folder / "list.txt").write_text(f"{first} 10")
    cli.fails(
        "eval", "m.hrp", "--data", "list.txt", code="eval-classes", says="`10`, but the model's are 0 to 9"
    )
    (cli.folder / "list.txt").write_text(f"lost.png 1\n{first} 1")
    cli.fails("eval", "m.hrp", "--data", "list.txt", code="eval-data", says="`lost.png 1`")
    cli.fails("eval", "m.hrp", "--data", first.parent, code="eval-model", says="--float")
    cli.fails(
        "eval", "m.onnx", "--float", "m.onnx", "--data", "val", code="eval-model", says="compiled program"
    )
    cli.fails("eval", "m.hrp", "--calib", "val", "--data", "val", code="usage", says="compiled already")
    net = Net()
    net.save(cli.folder / "other.onnx", net.Relu(net.input("image", [1, 3, 8, 8])))
    cli.fails(
        "eval", "m.hrp", "--float", "other.onnx", "--data", "val", code="eval-model", says="is not the model"
    )


@pytest.mark.parametrize("is_cut", [False, True])
def test_without_labels_boxes_and_scores_are_compared_apart(cli, is_cut):
    detector = heads.Yolov8()
    model = detector.net.save(cli.folder / "m.onnx", *detector.outputs)
    samples, ends = detector.net.random(6, 3, heads.HEIGHT, heads.WIDTH), detector.ends if is_cut else None
    np.save(cli.folder / "x.npy", samples)
    programs = (
        headrace.load(model, end_node_names=ends),
        headrace.compile(model, samples, end_node_names=ends, quiet=True),
    )
    programs[1].save(cli.folder / "m.hrp")
    report = cli.json("eval", "m.hrp", "--float", model, "--data", "x.npy")
    name = programs[0].outputs[0].name
    wanted, got = (np.concatenate([program.run(x)[name] for x in samples]) for program in programs)
    parts = (
        {name: np.s_[:]} if is_cut else {f"{name} (boxes)": np.s_[:, :4], f"{name} (scores)": np.s_[:, 4:]}
    )
    for key, part in parts.items():
        assert report["snr"][key] == pytest.approx(snr(wanted[part], got[part]), abs=0.01)
    assert report["metrics"] == {}
    assert 60 < report["agreement"] <= 100


def test_arrays_in_other_units_than_the_models_are_warned_of(cli):
    conv_chain(cli.folder / "m.onnx", preprocess="ultralytics")
    np.save(cli.folder / "x.npy", fractions(4))
    np.save(cli.folder / "pixels.npy", np.float32(pictures(4)))
    words = ("eval", "m.onnx", "--calib", "x.npy", "--data")
    assert "eval-data" not in cli(*words, "x.npy").stderr
    warning = "warning[eval-data]: the array of --data spans 0..255, but this model expects 0..1"
    assert warning in cli(*words, "pixels.npy").stderr


def test_a_resize_mode_is_said_to_have_no_effect_on_arrays(cli):
    net = Net()
    net.save(cli.folder / "m.onnx", net.conv(net.input("image", [1, 3, 8, 8]), 3, 4))
    np.save(cli.folder / "x.npy", net.rng.uniform(0, 255, (4, 3, 8, 8)))
    words = ("eval", "m.onnx", "--calib", "x.npy", "--data", "x.npy", *RAW)
    assert "eval-data" not in cli(*words).stderr
    assert "warning[eval-data]: --resize-mode has no effect" in cli(*words, "--resize-mode", "crop").stderr


@pytest.mark.parametrize("data", ["x.npy", "images"])
@pytest.mark.parametrize(
    ("script", "side"),
    [
        ("normalization([120, 110, 100], [60, 50, 40])", 8),
        ("normalization([120, 110, 100], [60, 50, 40])\ninput_conversion(bgr_to_rgb)", 8),
        ("normalization([0, 0, 0], [255, 255, 255])\nresize(resize_shapes=[20, 20])", 20),
        ("normalization([0, 0, 0], [255, 255, 255])\nchange_output_activation(sigmoid)", 8),
    ],
    ids=["normalized", "swapped", "resized", "sigmoid"],
)
def test_the_float_model_gets_the_programs_edits(cli, script, side, data):
    net = Net()
    features = net.Relu(net.conv(net.input("image", [1, 3, "height", "width"]), 3, 8))
    net.save(cli.folder / "m.onnx", net.conv(features, 8, 4))
    pixels = net.rng.integers(0, 256, (16, side, side, 3), np.uint8)
    np.save(cli.folder / "x.npy", np.float32(pixels.transpose(0, 3, 1, 2)))
    (cli.folder / "images").mkdir()
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(cli.folder / f"images/{number}.png")
    (cli.folder / "m.alls").write_text(script)
    settings = ("--script", "m.alls", "--input-shape", "image=1,3,8,8", "--calib", "x.npy")
    cli("optimize", "m.onnx", *settings, "-o", "m.hra")
    cli("compile", "m.hra", "-o", "m.hrp")
    wanted = cli.json("eval", "m.hra", "--data", data)
    assert min(wanted["snr"].values()) > 25
    for model in ("m.onnx", "m.hra"):
        assert cli.json("eval", "m.hrp", "--float", model, "--data", data) == wanted


NANODET = ("--bgr", "--mean", "103.53,116.28,123.675", "--std", "57.375,57.12,58.395")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flags", "published"),
    [
        ("yolov8n_640", ("--preprocess", "ultralytics"), 40.4),
        ("yolo11n_320", ("--preprocess", "ultralytics"), 29.1),
        ("yolov5n_640_fp16", ("--preprocess", "ultralytics"), 30.5),
        ("yolox_nano_416", (*RAW, "--bgr", "--resize-mode", "letterbox-corner"), 29.1),
        ("nanodet_m_320", (*NANODET, "--score-threshold", 0.025), 23.3),
    ],
)
def test_trained_detectors_score_as_in_onnx_runtime(cli, corpus, name, flags, published):
    report = cli.json(
        "eval", corpus / f"models/{name}.onnx", "--data", corpus / "coco/instances_val.json", *flags
    )
    assert report["metrics"]["map"]["float"] == pytest.approx(published, abs=0.15)
