"""`headrace.dfc` with model scripts, on detectors."""

import json

import cv2
import numpy as np
import pytest

import headrace
from headrace import dfc
from headrace.dfc import ClientRunner, InferenceContext, States
from scenery import Split, codes, make_scene, write_scenes
from support import EXAMPLE, reference, snr
from test_client_runner import NATIVE, QUANTIZED, SAMPLES, cube, expected, infer, nhwc, refused, translated

FP_OPTIMIZED = InferenceContext.SDK_FP_OPTIMIZED
NORMALIZATION = "normalization0 = normalization([0, 0, 0],[255, 255, 255])\n"
HALVING = f"normalization({[0] * 8}, {[2] * 8})"
HEADS = [f"/heads.{level}/{branch}/Conv" for level in range(3) for branch in ("box/box.2", "score/score.4")]


def scenes(split, count, size=(160, 160)):
    return np.stack([make_scene(split, index).image.resize(size) for index in range(count)])


def usual_flow(folder, model, end_nodes, pixels):
    """Three runners, as three scripts would have them. Gives the last, and the file that it compiles."""
    script = NORMALIZATION + "model_optimization_flavor(optimization_level=2, compression_level=0)\n"
    runner = ClientRunner(hw_arch="hailo8")
    runner.translate_onnx_model(
        str(model),
        start_node_names=["images"],
        end_node_names=end_nodes,
        net_input_shapes={"images": [1, 3, *pixels.shape[1:3]]},
    )
    runner.save_har(str(folder / "parsed.har"))

    runner = ClientRunner(har=str(folder / "parsed.har"))
    runner.load_model_script(script)
    runner.optimize(calib_data=pixels)
    runner.save_har(str(folder / "quantized.har"))

    runner = ClientRunner(har=str(folder / "quantized.har"))
    runner.load_model_script(script)
    (folder / "model.hef").write_bytes(runner.compile())
    return runner, folder / "model.hef"


def test_the_usual_flow_normalizes_once_and_finds_the_objects(cli):
    runner, path = usual_flow(cli.folder, EXAMPLE, HEADS, scenes(Split.CALIBRATION, 16))
    assert "is no HEF" in cli("inspect", path).stderr
    pixels = scenes(Split.VALIDATION, 2)
    heads = infer(runner, QUANTIZED, pixels)
    assert [head.shape for head in heads] == [(2, side, side, c) for side in (20, 10, 5) for c in (64, 5)]
    assert min(map(snr, infer(runner, NATIVE, pixels / 255), heads)) > 20
    found, wanted = (headrace.load(model).detect(pixels[0], score_threshold=0.5) for model in (path, EXAMPLE))
    assert wanted
    write_scenes(cli.folder / "scenes", 4)
    assert min(cli.json("eval", path, "--float", EXAMPLE, "--data", "scenes")["snr"].values()) > 20
    assert sorted(box.class_index for box in found) == sorted(box.class_index for box in wanted)


def letterboxed(path, side):
    image = cv2.imread(str(path))[..., ::-1]
    height, width = (round(size * side / max(image.shape[:2])) for size in image.shape[:2])
    top, left = (side - height) // 2, (side - width) // 2
    square = np.full((side, side, 3), 114, np.float32)
    square[top : top + height, left : left + width] = cv2.resize(image, (width, height))
    return square


@pytest.mark.slow
def test_the_usual_flow_keeps_the_accuracy_of_yolov8n(cli, corpus):
    model = corpus / "models/yolov8n_640.onnx"
    heads = [f"/model.22/cv{kind}.{level}/cv{kind}.{level}.2/Conv" for level in range(3) for kind in (2, 3)]
    pixels = np.stack([letterboxed(path, 640) for path in sorted((corpus / "coco/calib").iterdir())])
    _, path = usual_flow(cli.folder, model, heads, pixels)
    data = ["--data", corpus / "coco/instances_val.json", "--images", corpus / "coco/val"]
    scores = cli.json("eval", path, "--float", model, *data)["metrics"]["map"]
    assert scores["float"] == pytest.approx(40.4, abs=0.1)
    assert scores["loss"] < 0.5


def boxes_by_opencv(pixels, threshold):
    """For each class, rows of y_min, x_min, y_max, x_max and score, from the model's own decoding."""
    image = np.float32(pixels / 255).transpose(2, 0, 1)[None]
    centres, sizes, scores = np.split(reference(EXAMPLE, {"images": image})["output0"][0].T, [2, 4], axis=1)
    corners = np.hstack([(centres - sizes / 2)[:, ::-1], (centres + sizes / 2)[:, ::-1]]).clip(0, 160) / 160
    table = np.zeros((5, 5, 20))
    for index, column in enumerate(scores.T):
        kept = list(cv2.dnn.NMSBoxes(np.hstack([centres - sizes / 2, sizes]), column, threshold, 0.6))
        table[index, :, : len(kept)] = np.column_stack([corners[kept], column[kept]]).T
    return table


def nms_script(runner, folder, classes=5):
    layers = runner.get_hn_dict()["layers"]
    names = [next(name for name in layers if node in layers[name]["original_names"]) for node in HEADS]
    decoders = [
        {"name": f"level{level}", "stride": 8 << level, "reg_layer": boxes, "cls_layer": scores}
        for level, (boxes, scores) in enumerate(zip(names[::2], names[1::2], strict=True))
    ]
    config = {"nms_scores_th": 0.3, "nms_iou_th": 0.6, "image_dims": [160, 160], "classes": classes}
    config |= {"max_proposals_per_class": 20, "regression_length": 16, "bbox_decoders": decoders}
    (folder / "nms.json").write_text(json.dumps(config))
    (folder / "net.alls").write_text(
        NORMALIZATION + 'nms_postprocess("nms.json", meta_arch=yolov8, engine=cpu)'
    )
    return folder / "net.alls"


@pytest.mark.parametrize("end_nodes", [HEADS, None])
def test_nms_has_the_vendors_layout(tmp_path, end_nodes):
    runner = translated(EXAMPLE, end_node_names=end_nodes)
    runner.load_model_script(nms_script(runner, tmp_path))
    runner.optimize_full_precision()
    pixels = scenes(Split.VALIDATION, 3)
    for threshold in (None, 0.9):
        wanted = np.stack([boxes_by_opencv(image, threshold or 0.3) for image in pixels])
        assert wanted.any()
        found = infer(runner, FP_OPTIMIZED, pixels, nms_score_threshold=threshold)
        np.testing.assert_allclose(found, wanted, atol=1e-4)
    layers = runner.get_hn_dict()["layers"]
    assert layers["net/input_layer1"]["output"] == ["net/normalization0"]
    assert layers["net/output_layer1"]["input"] == ["net/yolov8_nms_postprocess"]
    assert layers["net/output_layer1"]["output_shapes"] == [[-1, 5, 5, 20]]


def test_a_resized_input_gives_boxes_as_shares_of_the_image(tmp_path):
    runner = translated(EXAMPLE, end_node_names=HEADS)
    runner.load_model_script(nms_script(runner, tmp_path))
    pixels = scenes(Split.VALIDATION, 1)
    wanted = infer(runner, FP_OPTIMIZED, pixels)
    runner.load_model_script("resize(resize_shapes=[160, 320])", append=True)
    found = infer(runner, FP_OPTIMIZED, pixels.repeat(2, axis=2))
    np.testing.assert_allclose(found[:, :, :4].sum(-1), wanted[:, :, :4].sum(-1), atol=0.05)


@pytest.mark.parametrize("start", ["images", "/backbone/stem/conv/Conv"])
def test_a_start_node_takes_a_shape_and_does_not_hide_a_missing_normalization(start):
    runner = ClientRunner()
    runner.translate_onnx_model(EXAMPLE, start_node_names=[start], net_input_shapes={start: [1, 3, 160, 160]})
    with refused("calib-range", "0..1"):
        runner.optimize(scenes(Split.CALIBRATION, 2))


def test_a_script_replaces_the_last_unless_it_is_appended():
    runner = translated(cube())
    for _ in range(2):
        runner.load_model_script(HALVING, append=True)
    runner.load_model_script("model_optimization_config(calibration, calibset_size=17)", append=True)
    assert snr(nhwc(expected(cube(), SAMPLES / 2)[0]), infer(runner, FP_OPTIMIZED, nhwc(SAMPLES))[0]) > 100
    assert snr(nhwc(expected(cube(), SAMPLES)[0]), infer(runner, NATIVE, nhwc(SAMPLES))[0]) > 100
    runner.optimize(nhwc(SAMPLES))
    assert "17 samples" in headrace.load(runner.compile()).summary()
    script = runner.model_script
    runner = translated(cube())
    runner.load_model_script(script)
    runner.load_model_script("")
    assert not runner.model_script
    assert snr(nhwc(expected(cube(), SAMPLES)[0]), infer(runner, FP_OPTIMIZED, nhwc(SAMPLES))[0]) > 100


def test_an_appended_script_goes_on_from_the_last():
    runner = translated(EXAMPLE, end_node_names=HEADS)
    runner.load_model_script(NORMALIZATION + "nms_postprocess(meta_arch=yolov8)")
    runner.load_model_script("nms_postprocess(max_proposals_per_class=7)", append=True)
    assert infer(runner, FP_OPTIMIZED, scenes(Split.VALIDATION, 1)).shape == (1, 5, 5, 7)


def test_an_archive_remembers_that_its_script_was_applied(tmp_path):
    def saved_and_loaded(runner):
        runner.save_har(tmp_path / "net.har")
        return ClientRunner(har=tmp_path / "net.har")

    runner = translated(cube())
    runner.load_model_script(HALVING)
    runner.optimize_full_precision()
    runner = saved_and_loaded(runner)
    assert runner.state == States.FP_OPTIMIZED_MODEL
    assert "net/normalization1" in runner.get_hn_dict()["layers"]
    runner.load_model_script(HALVING.replace("2", "3"))
    assert saved_and_loaded(runner).state == States.HAILO_MODEL
    runner.optimize(nhwc(SAMPLES))
    assert saved_and_loaded(runner).state == States.QUANTIZED_MODEL


def test_after_optimizing_only_a_script_for_another_model_discards_the_work(capsys):
    runner = translated(cube())
    runner.load_model_script(HALVING)
    runner.optimize(nhwc(SAMPLES))
    before = infer(runner, QUANTIZED, nhwc(SAMPLES))
    runner.load_model_script("performance_param(fps=1e9)")
    np.testing.assert_equal(infer(runner, QUANTIZED, nhwc(SAMPLES)), before)
    with refused("constraint", "frames a second", dfc.BackendAllocatorException):
        runner.compile()
    runner.load_model_script("performance_param(optimize_for_batch=2)")
    assert "fps" not in runner.model_script
    runner.compile()
    np.testing.assert_equal(infer(runner, QUANTIZED, nhwc(SAMPLES)), before)
    runner.load_model_script(HALVING.replace("2", "3"))
    assert runner.state == States.HAILO_MODEL
    assert "quantization-discarded" in codes(capsys.readouterr().err, "warning")


def test_a_bad_script_raises_the_vendors_exception_and_changes_nothing(tmp_path):
    runner = translated(EXAMPLE, end_node_names=HEADS)
    runner.load_model_script(NORMALIZATION)
    with refused("script-syntax", "script:1:", dfc.AllocatorScriptParserException):
        runner.load_model_script("normalization([0, 0, 0)")
    with refused("postprocess", "80", dfc.NMSConfigPostprocessException):
        runner.load_model_script(nms_script(runner, tmp_path, classes=80))
    assert runner.model_script == NORMALIZATION


def test_a_vendors_archive_runs_and_compiles(vendor):
    runner = ClientRunner(har=vendor / "samples/har/jet_classifier_parsed.har")
    ours = ClientRunner()
    hn, params = ours.translate_onnx_model(vendor / "samples/onnx/jet_classifier.onnx", "jet_classifier")
    assert list(runner.get_hn_dict()["layers"]) == list(hn["layers"])
    for key, values in runner.get_params().items():
        np.testing.assert_allclose(values, params.pop(key), atol=1e-6)
    assert not params
    data = scenes(Split.CALIBRATION, 16, (32, 32)) / 255
    assert snr(infer(ours, NATIVE, data), infer(runner, NATIVE, data)) > 80
    for each in (runner, ours):
        each.load_params({"conv1/kernel:0": each.get_params()["jet_classifier/conv1/kernel:0"][::-1]})
    assert snr(infer(ours, NATIVE, data), infer(runner, NATIVE, data)) > 80
    runner.optimize(data)
    assert headrace.load(runner.compile()).snr > 15
