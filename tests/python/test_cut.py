"""The cut is found by structure, for each family of detectors."""

import numpy as np
import pytest
from onnx import helper

import headrace
from detectors import CLASSES, Detector
from support import Net, reference, snr
from trial import FLOAT_SNR, Trial

TASKS = ("detect", "segment", "pose", "oriented")

FAMILIES = {
    "yolov5": Detector.yolov5_family,
    "yolov5-segment": lambda net: net.yolov5_family(masks=4),
    "yolov6": Detector.yolov6,
    "yolov7": lambda net: net.yolov5_family(implicit=True),
    # YOLOv9 has YOLOv8's head.
    **{
        f"yolo{version}-{task}": lambda net, version=version, task=task: net.ultralytics(version, task)
        for version, tasks in ((8, TASKS), (10, ["detect"]), (11, TASKS), (26, TASKS))
        for task in tasks
    },
    "yolo8-nms": Detector.ultralytics_with_nms,
    "raw-heads": Detector.raw_heads,
    "yolox": Detector.yolox,
    "nanodet": Detector.nanodet,
    "rtmdet": Detector.rtmdet,
    "rtmdet-exponential": lambda net: net.rtmdet(exponential=True),
    "rtmdet-nms": lambda net: net.rtmdet(nms=True),
    "damo-yolo": Detector.damo_yolo,
    "ssd": Detector.ssd,
    "ssd-raw": lambda net: net.ssd(decoded=False),
    "detr": Detector.detr,
    "detr-top-k": lambda net: net.detr(nms_free=True),
}
# Rounding reorders what these pick, so their integer results cannot be compared element by element.
PICKING = ("yolo8-nms", "yolo10", "yolo26", "rtmdet-nms", "detr-top-k")


def by_channel(outputs):
    """Splits each list of detections along its short axis, so that boxes cannot hide ruined scores."""
    parts = {}
    for name, array in outputs.items():
        if array.ndim != 3:
            parts[name] = array
            continue
        for index, channel in enumerate(np.moveaxis(array, 1 + np.argmin(array.shape[1:]), 0)):
            parts[name, index] = channel
    return parts


@pytest.mark.parametrize("family", FAMILIES)
def test_the_cut_is_after_the_last_trained_layers(cli, family):
    net = Detector()
    trial = Trial.of(cli, net, *FAMILIES[family](net), parts=by_channel)
    assert sorted(trial.end_nodes) == net.end_nodes()
    if not family.startswith(PICKING):
        trial.check(least_snr=15)
        return
    assert trial.float_snr() >= FLOAT_SNR
    program = trial.compile()
    assert program.snr >= 20
    for name, array in program.run(trial.inputs).items():
        assert array.ndim == trial.wanted[name].ndim and array.size > 0 and np.isfinite(array).all()


def test_names_play_no_part(cli):
    net = Detector()
    outputs = net.damo_yolo()
    ends = {f"n{index}" for index, node in enumerate(net.nodes) if node.output[0] in net.ends}
    for index, node in enumerate(net.nodes):
        node.name = f"n{index}"
    assert set(Trial.of(cli, net, *outputs).end_nodes) == ends


def test_a_transpose_after_a_head_is_beyond_the_cut(cli):
    net = Detector()
    heads = net.heads(net.maps(), "cls", CLASSES)
    outputs = [net.Sigmoid(net.rows([head], CLASSES)) for head in heads]
    assert sorted(Trial.of(cli, net, *outputs).end_nodes) == net.end_nodes()


def test_a_node_that_is_read_only_for_its_shape_makes_no_end(cli):
    net = Net()
    hidden = net.conv(net.input("x", [1, 3, 4, 4]), 3, 4)
    last = net.conv(hidden, 4, 4, name="last")
    output = net.Reshape(net.Sigmoid(last), net.Shape(net.Transpose(hidden)))
    assert Trial.of(cli, net, output).end_nodes == ["last"]


@pytest.mark.parametrize("depth", [1, 2])
def test_trained_layers_count_at_any_depth_of_subgraphs(cli, depth):
    net = Net()

    def branch(y):
        nodes, net.nodes = net.nodes, []
        return helper.make_graph(nodes, "branch", [], [helper.make_empty_tensor_value_info(y)])

    y = net.conv("gate:0", 4, 4, name="inner")
    for level in range(depth):
        taken, other = branch(y), branch(net.Neg("gate:0", name=f"other{level}"))
        y = net.If("flag:0", then_branch=taken, else_branch=other, name=f"if{level}")
    x = net.input("x", [1, 3, 4, 4])
    net.Less(net.ReduceSum(x, keepdims=0), 0.0, name="flag")
    net.Sigmoid(net.conv(x, 3, 4), name="gate")
    assert cli.json("inspect", net.save(cli.folder / "m.onnx", y))["end_nodes"] == [f"if{depth - 1}"]


def test_end_nodes_override_the_cut(cli):
    net = Detector()
    boxes, scores = net.rtmdet()
    trial = Trial.of(cli, net, boxes, scores)
    layers = cli.json("inspect", trial.path, "--end-node-names", scores.removesuffix(":0"))["layers"]
    assert (layers[-1]["type"], layers[-1]["device"]) == ("activation", "npu")

    wanted = reference(net.model(*net.ends), trial.inputs)
    got = headrace.load(trial.path, end_node_names=net.ends).run(trial.inputs)
    assert list(got) == net.ends
    assert all(snr(wanted[name], got[name]) >= FLOAT_SNR for name in got)
    cli.fails("inspect", trial.path, "--end-node-names", "cls0/Cnv", code="node-name", says="cls0/Conv")


def test_anchors_that_are_marked_invalid_spoil_no_scale(cli):
    net = Detector()
    anchors = net.random(1, net.anchors, 4)
    anchors[0, ::5] = np.finfo(np.float32).max
    proposals = net.Sigmoid(net.Add(net.rows(net.heads(net.maps(), "box", 4), 4), anchors))
    Trial.of(cli, net, net.MatMul(proposals, net.weights(4, 4))).check(least_snr=30)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("spelled_out", [False, True])
def test_a_last_pixel_shuffle_is_before_the_cut(cli, channels, spelled_out):
    net = Net()
    x = net.conv(net.input("x", [1, channels, 6, 5]), channels, 4 * channels)
    if spelled_out:
        blocks = net.Transpose(net.Reshape(x, [1, channels, 2, 2, 6, 5]), perm=[0, 1, 4, 2, 5, 3])
        y = net.Reshape(blocks, [1, channels, 12, 10], name="shuffle")
    else:
        y = net.DepthToSpace(x, blocksize=2, mode="CRD", name="shuffle")
    trial = Trial.of(cli, net, y).check(least_snr=30)
    assert trial.end_nodes == ["shuffle"]
    assert trial.types("npu") == ["conv", "reshape", "transpose", "reshape"]
