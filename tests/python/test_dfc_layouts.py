"""The rules on reshapes, transposes and ranks: what `check` flags, and what `export` makes of it."""

import numpy as np
import onnx
import pytest

from checks import all_findings
from dfc_exports import assert_exports
from sequences import Transformer
from support import SHARED
from test_reported_failures import GRAPHS, conv1d, image

CODES = {
    "traced-unfold", "conv1d", "flattened-dense", "channels-last-block", "channels-last-input", "head-norm",
    "head-arithmetic", "attention-on-channels", "roundabout-layout", "zero-in-reshape", "layout-at-edge",
    "flattened-row", "batched-concat", "batched-windows", "unknown-layout", "high-rank",
}  # fmt: skip
LAYOUT_OPS = {"Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze"}
FIRST, LAST = [0, 3, 1, 2], [0, 2, 3, 1]


def saved(cli, build, **settings):
    """`build` is a function of a Transformer, or the label of a reported failure."""
    if isinstance(build, str):
        make, build, *_ = GRAPHS[build]
        net = make()
    else:
        net = Transformer(**{"tokens": 16, **settings})
    outputs = build(net)
    return net.save(cli.folder / "model.onnx", *([outputs] if isinstance(outputs, str) else outputs))


def findings(cli, path):
    """The nodes of each finding of this family."""
    return {code: each["onnx_nodes"] for code, each in all_findings(cli, path).items() if code in CODES}


def chip_graphs(cli, path, *flags):
    """Exports the model, and returns each NPU part with its path."""
    manifest = assert_exports(cli, path, flags=flags)
    paths = [manifest["folder"] / part["file"] for part in manifest["parts"] if part["device"] == "npu"]
    return [(onnx.shape_inference.infer_shapes(onnx.load(part)).graph, part) for part in paths]


def shapes_in(graph):
    ports = [*graph.input, *graph.value_info, *graph.output]
    constants = {tensor.name for tensor in graph.initializer}
    return [
        [dim.dim_value for dim in port.type.tensor_type.shape.dim]
        for port in ports
        if port.name not in constants
    ]


def layout_ops(graph):
    return [node.op_type for node in graph.node if node.op_type in LAYOUT_OPS]


def unfolded(net, x, axis, extent, rank, size=4, step=4):
    """As PyTorch traces `x.unfold(axis, size, step)`."""
    order = [other for other in range(rank) if other != axis] + [axis]
    windows = [net.Slice(x, [first], [first + size], [axis]) for first in range(0, extent - size + 1, step)]
    return net.Concat(
        *(net.Unsqueeze(net.Transpose(window, perm=order), [axis]) for window in windows), axis=axis
    )


def pytorch_unfold(net):
    x = unfolded(net, unfolded(net, net.conv(image(net, 3, 8, 12), 3, 2), 2, 8, 4), 3, 12, 5)
    x = net.Transpose(net.Reshape(x, [1, 2, 2, 3, 16]), perm=[0, 1, 4, 2, 3])
    return net.conv(net.Reshape(x, [1, 32, 2, 3]), 32, 4)


def every_1d_layer(net):
    x = conv1d(net, net.Mul(net.input("x", [1, 4, 32]), net.random(4, 1)), 4, 8)
    x = net.BatchNormalization(x, net.random(8), net.random(8), net.random(8), 1 + net.random(8) ** 2)
    x = net.MaxPool(net.PRelu(x, net.random(8, 1)), kernel_shape=[3], strides=[2], pads=[1, 1])
    x = net.InstanceNormalization(net.Add(x, net.random(1, 8, 16)), net.random(8), net.random(8))
    gate, value = net.Split(net.Pad(x, [0, 0, 3, 0, 0, 1]), [4, 4], axis=-2, outputs=2)
    x = net.Concat(net.Mul(net.Softmax(gate, axis=1), value), net.random(1, 2, 20), axis=1)
    x = net.Resize(
        net.AveragePool(net.Slice(x, [2], [18], [-1]), kernel_shape=[2], strides=[2]), "", [1.0, 1.0, 2.0]
    )
    x = net.Mul(x, net.Sigmoid(conv1d(net, net.GlobalAveragePool(x), 6, 6, 1)))
    x = conv1d(net, net.Sub(x, net.ReduceMean(x, axes=[1])), 6, 6)
    return x, net.Gemm(net.ReduceMean(x, axes=[-1], keepdims=0), net.weights(6, 3))


def traced_shapes(net):
    """Shape nodes read tensors whose rank the repair changes."""
    x = conv1d(net, net.input("x", [1, 4, 20]), 4, 8, 4, auto_pad="SAME_UPPER", pads=None)
    return conv1d(net, net.Reshape(net.Relu(x), net.Shape(x)), 8, 4)


def tensorflow_network(net):
    x = net.Sub(net.Mul(net.input("x", [1, 8, 12, 3]), net.random(3)), 0.5)
    x = net.Transpose(net.conv(net.Transpose(x, perm=FIRST), 3, 8), perm=LAST)
    skip = net.Pad(net.Relu(net.Add(x, net.random(8))), [0, 1, 0, 0, 0, 0, 2, 0])
    x = net.Transpose(net.conv(net.Transpose(skip, perm=FIRST), 8, 8), perm=LAST)
    return net.Softmax(net.Concat(net.Add(x, skip), skip, axis=3))


def channels_last_input(net, channels=3):
    x = net.input("x", [1, 8, 12, channels])
    return net.conv(
        net.Transpose(x, perm=FIRST) if channels > 1 else net.Reshape(x, [1, 1, 8, 12]), channels, 4
    )


def keras_gemm(net):
    rows = net.Reshape(net.norm(net.sequence()), [-1, 32])
    rows = net.Relu(net.Gemm(rows, net.weights(24, 32), net.random(24), transB=1))
    return net.dense(net.Reshape(rows, [1, 16, 24]), inputs=24)


def biased_heads(net):
    x = net.sequence()
    q, k, v = (net.Add(net.Reshape(net.dense(x), [1, 16, 4, 8]), net.random(4, 8)) for _ in "qkv")
    q, v = (net.Transpose(y, perm=[0, 2, 1, 3]) for y in (q, v))
    return net.merge_heads(net.MatMul(net.Softmax(net.MatMul(q, net.Transpose(k, perm=LAST))), v))


def between_convs(change, channels=8):
    return lambda net: net.conv(change(net, net.conv(image(net), 4, 8)), channels, 4)


def shuffled(split, order, shape):
    return between_convs(
        lambda net, x: net.Reshape(net.Transpose(net.Reshape(x, split), perm=order), shape), shape[1]
    )


SHUFFLE = ["Reshape", "Transpose", "Reshape"]
# The code, an op that it names, and the layout ops left on the chip, unless there are many.
REPAIRED = {
    "B01": ("B01-traced-unfold", "traced-unfold", "Concat", SHUFFLE),
    "pytorch-unfold": (pytorch_unfold, "traced-unfold", "Slice", SHUFFLE),
    "B03": ("B03-keras-dense", "flattened-dense", "MatMul", None),
    "keras-gemm": (keras_gemm, "flattened-dense", "Gemm", []),
    "B04": ("B04-channels-last-input", "channels-last-input", "Transpose", []),
    "channels-last-input": (channels_last_input, "channels-last-input", "Transpose", []),
    "grey-input": (lambda net: channels_last_input(net, 1), "channels-last-input", "Reshape", []),
    "B05": ("B05-convnext-block", "channels-last-block", "LayerNormalization", []),
    "tensorflow": (tensorflow_network, "channels-last-block", "Pad", []),
    "B06": ("B06-norm-of-each-head", "head-norm", "ReduceMean", None),
    "biased-heads": (biased_heads, "head-arithmetic", "Add", None),
    "B08": ("B08-attention-on-one-row", "attention-on-channels", "Softmax", None),
    "B10": ("B10-conv1d-chain", "conv1d", "ConvTranspose", []),
    "B12": ("B12-flattened-row", "flattened-row", "Flatten", []),
    "B13": ("B13-wide-depthwise-conv1d", "conv1d", "Conv", []),
    "B14": ("B14-speech-encoder", "conv1d", "Conv", None),
    "every-1d-layer": (every_1d_layer, "conv1d", "MaxPool", ["Reshape"]),
    "traced-shapes": (traced_shapes, "conv1d", "Conv", []),
    "zero": (shuffled([0, 2, 4, 8, 8], [0, 2, 1, 3, 4], [0, 8, 8, 8]), "zero-in-reshape", "Reshape", SHUFFLE),
    "stray-axis": (
        between_convs(lambda net, x: net.Squeeze(net.Unsqueeze(x, [2]), [2])),
        "roundabout-layout", "Squeeze", [],
    ),
    "shuffle-of-rows": (
        shuffled([1, 2, 4, 64], [0, 2, 1, 3], [1, 8, 8, 8]), "roundabout-layout", "Transpose", SHUFFLE
    ),
    "last-transpose": (
        lambda net: net.Sigmoid(net.Transpose(net.conv(image(net), 4, 4), perm=[0, 2, 1, 3])),
        "layout-at-edge", "Transpose", [],
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", REPAIRED)
def test_it_is_flagged_and_repaired(cli, case):
    build, code, op, left = REPAIRED[case]
    path = saved(cli, build)
    found = findings(cli, path)
    assert any(node.startswith(f"{op}_") for node in found[code])
    assert "unknown-layout" not in found
    for graph, part in chip_graphs(cli, path):
        assert findings(cli, part) == {}
        assert left is None or layout_ops(graph) == left


@pytest.mark.parametrize("opset", [11, 13, 18])
def test_1d_layers_are_repaired_in_any_opset(cli, opset):
    def build(net):
        x = net.Softmax(conv1d(net, net.input("x", [1, 4, 20]), 4, 8), axis=-1)
        x = net.Resize(x, np.zeros(0, np.float32), [1.0, 1.0, 2.0], mode="linear")
        mean = net.ReduceMean(x, [1]) if opset >= 18 else net.ReduceMean(x, axes=[1])
        return conv1d(net, net.Sub(x, mean), 8, 4)

    [(graph, _)] = chip_graphs(cli, saved(cli, build, opset=opset))
    assert layout_ops(graph) == []


def test_a_1d_resize_keeps_its_region(cli):
    def build(net):
        x = conv1d(net, net.input("x", [1, 4, 20]), 4, 8)
        region, crops = [0.0, 0.0, 0.25, 1.0, 1.0, 0.75], "tf_crop_and_resize"
        x = net.Resize(x, region, "", [1, 8, 30], mode="linear", coordinate_transformation_mode=crops)
        return conv1d(net, x, 8, 4)

    [(graph, _)] = chip_graphs(cli, saved(cli, build))
    assert layout_ops(graph) == []


def test_a_conv1d_before_a_recurrence_reads_a_map(cli):
    path = saved(cli, "B11-conv1d-and-lstm")
    assert "Conv_0" in findings(cli, path)["conv1d"]
    [(graph, _)] = chip_graphs(cli, path)
    assert shapes_in(graph)[0] == [1, 6, 1, 20]


def test_a_stray_batch_axis_and_zeros_are_removed(cli):
    path = saved(cli, "B15-zero-in-a-reshape")
    assert {"flattened-dense", "zero-in-reshape"} <= set(findings(cli, path))
    [(graph, _)] = chip_graphs(cli, path)
    assert layout_ops(graph) == ["Reshape"]


@pytest.mark.parametrize(("flags", "unit_axis"), [((), 2), (("--time-axis", "height"), 3)])
@pytest.mark.parametrize("build", ["B10-conv1d-chain", every_1d_layer])
def test_time_lies_along_the_chosen_axis(cli, build, flags, unit_axis):
    [(graph, _)] = chip_graphs(cli, saved(cli, build), *flags)
    maps = [shape for shape in shapes_in(graph) if len(shape) > 2]
    assert maps
    assert all(len(shape) == 4 and shape[unit_axis] == 1 for shape in maps)


def test_the_users_nodes_keep_their_names(cli):
    path = saved(cli, "B05-convnext-block")
    [(graph, _)] = chip_graphs(cli, path)
    ops = {node.name: node.op_type for node in graph.node}
    assert [ops[node.name] for node in onnx.load(path).graph.node if node.op_type == "MatMul"] == ["Conv"] * 2


def windows(net):
    x = net.dense(net.Reshape(net.dense(net.sequence()), [1, 4, 4, 32]))
    return net.dense(net.windowed(x, 4, 2))


def five_axes(net, x):
    return net.ReduceSum(net.Mul(net.Reshape(x, [1, 2, 4, 8, 8]), net.random(2, 4, 1, 1)), [1], keepdims=0)


@pytest.mark.parametrize(
    ("build", "code"),
    [
        ("B09-windows-on-the-batch-axis", "batched-concat"),
        (windows, "batched-windows"),
        (between_convs(lambda net, x: net.Transpose(x, perm=[0, 2, 1, 3])), "unknown-layout"),
        (shuffled([1, 8, 4, 2, 4, 2], [0, 1, 5, 3, 2, 4], [1, 32, 4, 4]), "unknown-layout"),
        (between_convs(five_axes, 4), "high-rank"),
        (
            lambda net: net.dense(unfolded(net, net.conv(image(net), 4, 4), 2, 8, 4, step=2), inputs=4),
            "traced-unfold",
        ),
    ],
)
def test_what_has_no_repair_is_reported(cli, build, code):
    assert code in findings(cli, saved(cli, build))


def vision_transformer(net, qkv):
    patches = net.Conv(image(net, 3, 16, 16), net.weights(32, 3, 4, 4), strides=[4, 4])
    x = net.Concat(
        net.random(1, 1, 32), net.Transpose(net.Reshape(patches, [1, 32, -1]), perm=[0, 2, 1]), axis=1
    )
    return net.dense(net.Gather(net.Add(x, net.attend(*qkv(net.norm(x)))), 0, axis=1))


def excited(net, x):
    gate = net.Sigmoid(net.Gemm(net.Flatten(net.GlobalAveragePool(x)), net.weights(8, 8)))
    return net.Mul(x, net.Reshape(gate, [1, 8, 1, 1]))


def group_norm(net, x):
    return net.Reshape(
        net.InstanceNormalization(net.Reshape(x, [0, 2, -1]), [1.0] * 2, [0.0] * 2), [1, 8, 8, 8]
    )


KNOWN_GOOD = {
    "channel-shuffle": shuffled([1, 2, 4, 8, 8], [0, 2, 1, 3, 4], [1, 8, 8, 8]),
    "pixel-shuffle": shuffled([1, 2, 2, 2, 8, 8], [0, 1, 4, 2, 5, 3], [1, 2, 16, 16]),
    "pixel-unshuffle": shuffled([1, 8, 4, 2, 4, 2], [0, 1, 3, 5, 2, 4], [1, 32, 4, 4]),
    "flatten": lambda net: net.Gemm(net.Flatten(net.conv(image(net), 4, 2)), net.weights(128, 4)),
    "squeeze-and-excite": between_convs(excited),
    "group-norm": between_convs(group_norm),
    "batch-of-rows": lambda net: net.dense(net.input("x", [8, 32])),
    "separate-qkv": lambda net: vision_transformer(net, net.separate_qkv),
    "fused-qkv": lambda net: vision_transformer(net, net.fused_qkv),
    "rotary": lambda net: net.rope_block(net.sequence()),
    "c2psa": "F05-F06-values-with-two-users",
}


@pytest.mark.parametrize("case", KNOWN_GOOD)
def test_known_patterns_are_not_flagged(cli, case):
    # These two are notes: the builder's Reshape into heads has a 0, and it transposes the keys twice.
    notes = {"zero-in-reshape", "roundabout-layout"} if case.endswith(("qkv", "rotary")) else set()
    assert set(findings(cli, saved(cli, KNOWN_GOOD[case]))) <= notes


@pytest.mark.parametrize("seed", range(8))
def test_random_reshapes_and_transposes_keep_their_function(cli, seed):
    rng = np.random.default_rng(seed)

    def scrambled(net, x):
        for _ in range(2):
            x = net.Reshape(x, [1, *map(int, rng.permutation([2, 3, 4, 6]))])
            for _ in range(rng.integers(3)):
                x = net.Transpose(x, perm=[0, *map(int, 1 + rng.permutation(4))])
        return net.Reshape(x, [1, 6, 4, 6])

    path = saved(cli, lambda net: net.conv(scrambled(net, net.conv(image(net, 4, 4, 6), 4, 6)), 6, 4))
    [(graph, _)] = chip_graphs(cli, path)
    assert len(layout_ops(graph)) <= 5


@pytest.mark.parametrize(
    "name",
    [
        "vendor/samples/onnx/jet_classifier",
        "vendor/samples/onnx/xfeat_480x640",
        "corpus/models/nanodet_m_320",
        "corpus/models/yolo11n_320",
        "corpus/models/kws_dscnn",
    ],
)
def test_real_models_have_no_finding_in_mid_graph(cli, name):
    path = SHARED / f"{name}.onnx"
    if not path.exists():
        pytest.skip("needs the shared models")
    assert set(findings(cli, path)) <= {"layout-at-edge"}
