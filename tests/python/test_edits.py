"""Edits to a model's inputs and outputs, against NumPy, OpenCV and ONNX Runtime."""

import cv2
import numpy as np
import pytest

import headrace
import heads
from directives import directed, read_index
from support import Net, reference, snr

RNG = np.random.default_rng(0)
MEAN, STD = [10, 20, 30], [50, 60, 70]
NORMALIZE = {"step": "normalize", "mean": MEAN, "std": STD}
IMAGE = RNG.integers(0, 256, (8, 12, 3), np.uint8)


def small_net(path, channels_last=False, last="Identity", **metadata):
    net = Net()
    x = net.input("x", [1, 8, 12, 3] if channels_last else [1, 3, 8, 12])
    x = net.Relu(net.conv(net.Transpose(x, perm=[0, 3, 1, 2]) if channels_last else x, 3, 8))
    return net.save(path, net.node(last, net.conv(x, 8, 5, name="/head/Conv")), **metadata)


@pytest.fixture
def model(tmp_path):
    return small_net(tmp_path / "m.onnx")


def batch(image):
    return heads.floats(image.transpose(2, 0, 1)[None])


def only(outputs):
    (output,) = outputs.values()
    return output


def expected(model, image):
    return only(reference(model, {"x": batch(image)}))


def run(archive, image):
    return only(headrace.load(archive).run(batch(image)))


def steps(*names):
    return {"inputs": [{"step": name} | ({"size": [16, 20]} if name == "resize" else {}) for name in names]}


def test_a_normalization_takes_arrays_and_images_of_pixels(cli, tmp_path):
    model = small_net(tmp_path / "m.onnx", preprocess="ultralytics")
    program = headrace.load(directed(cli, model, edits={"inputs": [NORMALIZE]}))
    wanted = expected(model, (IMAGE.astype(float) - MEAN) / STD)
    assert snr(wanted, only(program.run(batch(IMAGE)))) > 100
    assert snr(wanted, only(program.run_image(IMAGE))) > 100


def test_calibration_takes_pixels_and_flags_do_not_normalize_again(cli, tmp_path):
    model = small_net(tmp_path / "m.onnx", preprocess="ultralytics")
    np.save(tmp_path / "pixels.npy", RNG.uniform(0, 255, (16, 8, 12, 3)).astype(np.float32))
    archive = directed(cli, model, edits={"inputs": [{"step": "normalize", "mean": [0], "std": [255]}]})
    assert "warning" not in cli("optimize", archive, "--calib", "pixels.npy", "-o", "q.hra").stderr
    messages = cli("compile", "q.hra", "--preprocess", "ultralytics", "-o", "m.hrp").stderr
    assert "warning[normalized-once]" in messages
    assert snr(expected(model, IMAGE / 255), only(headrace.load(tmp_path / "m.hrp").run_image(IMAGE))) > 30


def test_nor_do_flags_for_a_compiled_program(cli, model):
    headrace.load(directed(cli, model, edits={"inputs": [NORMALIZE]})).save(cli.folder / "m.hrp")
    cv2.imwrite(str(cli.folder / "x.png"), IMAGE[..., ::-1])
    messages = cli("run", "m.hrp", "x.png", "--preprocess", "ultralytics", "-o", "y.npz").stderr
    assert "warning[normalized-once]" in messages
    assert snr(expected(model, (IMAGE.astype(float) - MEAN) / STD), only(np.load(cli.folder / "y.npz"))) > 100

    headrace.load(directed(cli, model, edits=steps("yuv_to_rgb"))).save(cli.folder / "m.hrp")
    cli.fails("run", "m.hrp", "x.png", "--preprocess", "raw", code="preprocess", says="raw frames")


def test_steps_run_in_order_in_a_channels_last_model(cli, tmp_path):
    model = small_net(tmp_path / "m.onnx", channels_last=True)
    edits = {"inputs": [{"step": "rgbx_to_rgb"}, {"step": "swap_red_blue"}, NORMALIZE]}
    x = RNG.uniform(0, 255, (1, 8, 12, 4)).astype(np.float32)
    wanted = only(reference(model, {"x": heads.floats((x[..., 2::-1] - MEAN) / STD)}))
    assert snr(wanted, only(headrace.load(directed(cli, model, edits=edits)).run(x))) > 100


def test_images_reach_a_model_in_the_colour_order_that_it_states(cli, tmp_path):
    model = small_net(tmp_path / "m.onnx", preprocess="imagenet")
    program = headrace.load(directed(cli, model, edits=steps("swap_red_blue")))
    assert snr(only(headrace.load(model).run_image(IMAGE)), only(program.run_image(IMAGE))) > 100
    program.save(tmp_path / "m.hrp")
    again = headrace.load(tmp_path / "m.hrp", resize_mode="crop")
    np.testing.assert_equal(again.run_image(IMAGE), program.run_image(IMAGE))


@pytest.mark.parametrize("size", [(19, 31), (5, 6)])
def test_resize(cli, model, size):
    image = RNG.uniform(0, 1, (*size, 3)).astype(np.float32)
    archive = directed(cli, model, edits={"inputs": [{"step": "resize", "size": size}]})
    assert snr(expected(model, cv2.resize(image, (12, 8))), run(archive, image)) > 90


@pytest.mark.parametrize(
    ("step", "code"),
    [
        ("nv12_to_yuv", cv2.COLOR_YUV2RGB_NV12),
        ("nv21_to_yuv", cv2.COLOR_YUV2RGB_NV21),
        ("i420_to_yuv", cv2.COLOR_YUV2RGB_I420),
        ("yuy2_to_yuv", cv2.COLOR_YUV2RGB_YUY2),
    ],
)
def test_camera_formats(cli, model, step, code):
    is_packed = step == "yuy2_to_yuv"
    frame = RNG.integers(16, 236, (8, 12, 2) if is_packed else (12, 12), np.uint8)
    archive = directed(cli, model, edits=steps(step, "yuv_to_rgb"))
    got = run(archive, frame if is_packed else frame.reshape(4, 12, 3))
    assert snr(expected(model, cv2.cvtColor(frame, code)), got) > 48  # OpenCV rounds to bytes


@pytest.mark.parametrize(
    "names",
    [
        ["nv12_to_yuv", "yuv_to_rgb"],
        ["yuy2_to_yuv", "yuv_to_rgb"],
        ["rgbx_to_rgb"],
        ["resize", "yuv_to_rgb"],
        ["resize", "rgbx_to_rgb"],
        ["nv12_to_yuv"],
    ],
)
def test_images_calibrate_a_program_that_takes_frames(cli, model, names):
    colour = [200, 90, 30]
    cv2.imwrite(str(cli.folder / "plain.png"), np.full((20, 20, 3), colour[::-1], np.uint8))
    archive = directed(cli, model, edits=steps(*names), quantization={"clips_ranges": False, "opt_level": 0})
    cli("optimize", archive, "--calib", "plain.png", "-o", "q.hra")
    (function,) = read_index(cli.folder / "q.hra")["archive"]["quantized"]["functions"]
    first = next(layer for layer in function["layers"] if layer["name"] == "conv1")
    scales = function["values"][first["inputs"][0]]["type"]["quantization"]["scales"]
    yuv = cv2.cvtColor(np.full((2, 2, 3), colour, np.uint8), cv2.COLOR_RGB2YUV_I420).ravel()[3:]
    assert 255 * np.array(scales) == pytest.approx(colour if names[-1].endswith("rgb") else yuv, abs=1.5)


@pytest.mark.parametrize(
    ("last", "activation", "function"),
    [
        ("Identity", "sigmoid", heads.sigmoid),
        ("Relu", "tanh", np.tanh),
        ("Sigmoid", "sigmoid", heads.sigmoid),
        ("Sigmoid", "linear", lambda x: x),
    ],
)
@pytest.mark.parametrize("layer", ["", "conv2", "/head/Conv"])
def test_an_activation_replaces_the_layers_own(cli, model, tmp_path, last, activation, function, layer):
    edits = {"activations": [{"layer": layer, "activation": activation}]}
    archive = directed(cli, small_net(tmp_path / "other.onnx", last=last), edits=edits)
    assert snr(function(expected(model, IMAGE / 255)), run(archive, IMAGE / 255)) > 100


@pytest.mark.parametrize(("axis", "onnx_axis"), [(-1, 1), (1, 2)])
def test_logits_layers_count_axes_with_the_channels_last(cli, model, axis, onnx_axis):
    logits = expected(model, IMAGE / 255)
    chances = np.exp(logits) / np.exp(logits).sum(onnx_axis, keepdims=True)
    assert snr(chances, run(directed(cli, model, edits={"logits": [{"axis": axis}]}), IMAGE / 255)) > 100
    archive = directed(cli, model, edits={"logits": [{"function": "argmax", "axis": axis}]})
    np.testing.assert_array_equal(run(archive, IMAGE / 255), logits.argmax(onnx_axis, keepdims=True))


@pytest.mark.parametrize(
    ("edits", "code", "says"),
    [
        ({"inputs": [{**NORMALIZE, "mean": [1, 2]}]}, "model-edit", "needs 2 channels"),
        ({"inputs": [{**NORMALIZE, "std": [0]}]}, "usage", "not zero"),
        ({"inputs": [{**NORMALIZE, "input": "y"}]}, "model-edit", "no input `y`"),
        (steps("yuv_to_rgb", "rgbx_to_rgb"), "model-edit", "needs 3 channels"),
        ({"activations": [{"layer": "conv1"}]}, "model-edit", "`conv1`, which gives none of the model's"),
        ({"logits": [{"layer": "fc9"}]}, "model-edit", "`fc9`, which is no layer"),
        ({"logits": [{"axis": 4}]}, "model-edit", "the axis 4"),
    ],
)
def test_an_edit_that_does_not_fit(cli, model, edits, code, says):
    cli.fails("inspect", directed(cli, model, edits=edits), code=code, says=says)


def node_of(tensor):
    return tensor.split(":")[0]


def described(detector, **settings):
    """The directive for one of the detectors in `heads`, by its ONNX nodes."""
    roles = {"yolov8": ["boxes", "scores"], "yolov5": ["boxes"], "yolox": ["boxes", "objectness", "scores"]}
    levels = [
        {
            "stride": stride,
            "anchor_widths": (heads.PRIORS[:, 0] * stride / 8).tolist(),
            "anchor_heights": (heads.PRIORS[:, 1] * stride / 8).tolist(),
            **dict(zip(roles[detector.family], map(node_of, level), strict=True)),
        }
        for stride, level in zip(detector.strides, detector.levels, strict=True)
    ]
    return {
        "head": detector.family,
        "levels": levels,
        "score_threshold": 0.4,
        "iou_threshold": 0.5,
    } | settings


def detections(archive, pixels):
    found = headrace.load(archive).detect(pixels)
    return np.array([[item.class_index, item.score, *item.box] for item in found])


PIXELS = RNG.integers(0, 256, (heads.HEIGHT, heads.WIDTH, 3), np.uint8)
CENTRE = {"step": "normalize", "mean": [128], "std": [64]}


@pytest.mark.parametrize("family", [heads.Yolov8, heads.Yolov5, heads.Yolox])
@pytest.mark.parametrize("has_tail", [False, True])
@pytest.mark.parametrize("squashes", [False, True])
def test_a_described_detector_squashes_its_scores_once(cli, family, has_tail, squashes):
    detector = family()
    model = detector.net.save(cli.folder / "d.onnx", *(detector.outputs if has_tail else detector.ends))
    sigmoids = [{"layer": node_of(level[-1]), "activation": "sigmoid"} for level in detector.levels]
    edits = {"inputs": [CENTRE], "detector": described(detector), "activations": sigmoids * squashes}
    wanted = detector.detections(PIXELS, 0.4, 0.5)
    np.testing.assert_allclose(detections(directed(cli, model, edits=edits), PIXELS), wanted, atol=2e-3)


def test_boxes_are_in_the_pixels_before_a_resize(cli):
    detector = heads.Yolov5()
    model = detector.net.save(cli.folder / "d.onnx", *detector.outputs)
    resize = {"step": "resize", "size": [2 * heads.HEIGHT, 2 * heads.WIDTH]}
    edits = {"inputs": [resize, CENTRE], "detector": described(detector, levels=[])}
    got = detections(directed(cli, model, edits=edits), PIXELS.repeat(2, 0).repeat(2, 1))
    np.testing.assert_allclose(got, detector.detections(PIXELS, 0.4, 0.5) * [1, 1, 2, 2, 2, 2], atol=4e-3)


def test_an_ssd_has_y_first_and_a_background(cli):
    net = Net()
    features = net.Conv(net.input("x", [1, 3, 64, 96]), net.weights(8, 3, 32, 32), strides=[32, 32])
    ends = [net.conv(features, 8, 4, name="boxes"), net.conv(features, 8, 2, name="scores")]
    model = net.save(cli.folder / "d.onnx", *ends)
    level = {"boxes": "boxes", "scores": "scores", "anchor_widths": [0.1], "anchor_heights": [0.2]}
    detector = {"head": "ssd", "levels": [level], "has_background": True, "score_threshold": 0}
    got = detections(directed(cli, model, edits={"inputs": [CENTRE], "detector": detector}), PIXELS)

    maps = reference(model, {"x": batch((PIXELS - 128.0) / 64)})
    offsets, scores = (maps[name].reshape(-1, 6).T for name in ends)
    prior = np.array([9.6, 12.8])
    centres = (heads.cells(32) + 0.5) * 32 + offsets[:, [1, 0]] * 0.1 * prior
    boxes = heads.corners(centres, np.exp(offsets[:, [3, 2]] * 0.2) * prior)
    wanted = np.column_stack([np.zeros(6), heads.sigmoid(scores[:, 1]), boxes])
    np.testing.assert_allclose(got, wanted[np.argsort(-scores[:, 1])], atol=2e-3)


def test_a_description_that_contradicts_the_model(cli):
    detector = heads.Yolov8()
    model = detector.net.save(cli.folder / "d.onnx", *detector.outputs)
    archive = directed(cli, model, edits={"detector": described(detector, classes=80)})
    cli.fails("inspect", archive, code="postprocess", says="given as 80, but the model's is 3")
    wrong = described(detector)
    wrong["levels"][0]["stride"] = 16
    cli.fails(
        "inspect", directed(cli, model, edits={"detector": wrong}), code="postprocess", says="stride of 16"
    )
