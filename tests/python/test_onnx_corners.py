"""Attributes and sizes that ONNX's node tests leave out, against ONNX Runtime."""

import itertools

import numpy as np
import pytest

import headrace
from support import Net, reference


def check(net, outputs, inputs, tolerance=1e-5):
    model = net.model(*outputs)
    got = headrace.load(model).run(inputs)
    nodes = {node.output[0]: node for node in net.nodes}
    for name, wanted in reference(model, inputs).items():
        np.testing.assert_allclose(
            got[name], wanted, tolerance, tolerance, err_msg=str(nodes.get(name)), strict=True
        )


def given(net, *shape):
    name = net.input(f"x{len(net.inputs)}", shape)
    return name, {name: net.random(*shape)}


@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
@pytest.mark.parametrize("rule", ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"])
def test_nearest_neighbours_on_a_boundary(rule, rounding):
    net = Net()
    inputs = {net.input(f"x{size}", [size]): net.random(size) for size in (7, 14, 28, 38, 40)}
    outputs = [
        net.Resize(x, "", "", [size], coordinate_transformation_mode=rule, nearest_mode=rounding)
        for x, size in itertools.product(inputs, range(1, 65))
    ]
    check(net, outputs, inputs)


@pytest.mark.parametrize("opset", [9, 10])
def test_old_resizing(opset):
    net = Net(opset=opset)
    x, inputs = given(net, 1, 2, 7, 10)
    scales = [(2, 2), (1.5, 3)] + [(0.5, 0.7)] * (opset == 10)
    op = "Upsample" if opset == 9 else "Resize"
    settings = itertools.product(scales, ("nearest", "linear"))
    check(net, [net.node(op, x, [1.0, 1, *scale], mode=mode) for scale, mode in settings], inputs)


@pytest.mark.parametrize("padding", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_automatic_padding(padding):
    net = Net(opset=22)
    x, inputs = given(net, 1, 2, 7, 8)
    outputs = []
    for size, stride in itertools.combinations_with_replacement((5, 4, 3, 2), 2):
        window = {"auto_pad": padding, "strides": [stride] * 2, "kernel_shape": [size] * 2}
        outputs += [
            net.node(op, x, net.weights(2, 2, size, size), **window) for op in ("Conv", "ConvTranspose")
        ]
        outputs += [net.MaxPool(x, **window), net.AveragePool(x, count_include_pad=size % 2, **window)]
    check(net, outputs, inputs)


@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_recurrent_layers_with_every_operand(op, gates, direction):
    net = Net()
    x, inputs = given(net, 5, 3, 4)
    ways = 2 if direction == "bidirectional" else 1
    operands = [net.random(ways, gates * 6, size, scale=0.4) for size in (4, 6)]
    operands += [net.random(ways, gates * 12), np.int32([5, 2, 3]), net.random(ways, 3, 6)]
    if op == "LSTM":
        operands += [net.random(ways, 3, 6), net.random(ways, 18)]
    variants = [{}, {"clip": 0.8}, *([{"linear_before_reset": 1}] if op == "GRU" else [])]
    shared = {"hidden_size": 6, "direction": direction, "outputs": 3 if op == "LSTM" else 2}
    check(net, [y for own in variants for y in net.node(op, x, *operands, **shared, **own)], inputs, 1e-4)


def test_einsum_as_models_write_it():
    net = Net()
    sizes = dict(zip("bcdhijkmnqw", itertools.cycle((2, 3, 4, 5)), strict=False))
    outputs, inputs = [], {}
    for equation in (
        "bqnc,bnchw->bqnhw",
        "bmchw,bnmc->bmhwn",
        "bhid,bhjd->bhij",
        "bhwc,hkc->bhwk",
        "bchw,bkc->bkhw",
        "i,j->ij",
        "bi,ijk,bj->bk",
        "bii->b",
    ):
        operands = [given(net, *map(sizes.get, term)) for term in equation.split("->")[0].split(",")]
        outputs.append(net.Einsum(*(name for name, _ in operands), equation=equation))
        for _, feed in operands:
            inputs |= feed
    check(net, outputs, inputs)


@pytest.mark.parametrize("threshold", [0.0, 1.0, 99.0])
def test_work_on_rows_that_the_data_selects(threshold):
    """What detectors do after suppression, where there may be no row at all."""
    net = Net(opset=18)
    x, inputs = given(net, 30, 6)
    kept = net.Squeeze(net.Transpose(net.NonZero(net.Greater(net.Gather(x, 0, axis=1), threshold))), [1])
    rows = net.Gather(x, kept)
    count = net.Gather(net.Shape(rows), [0])
    corners = net.Split(rows, [2, 4], axis=1, outputs=2)
    outputs = [
        net.Concat(*corners[::-1], net.Unsqueeze(net.Cast(kept, to=1), [1]), axis=1),
        *net.TopK(net.ReduceMax(rows, [1], keepdims=0), net.Min(count, [4]), outputs=2),
        net.Reshape(
            net.Sigmoid(net.MatMul(rows, net.weights(6, 8))), net.Concat(count, [2, 4], axis=0), allowzero=1
        ),
        net.Add(net.ConstantOfShape(count), net.Cast(net.Range(0, net.Squeeze(count), 1), to=1)),
        net.Expand([[1.0, 2]], net.Concat(count, [2], axis=0)),
        net.ScatterND(x, net.Unsqueeze(kept, [1]), net.Neg(rows)),
        net.Slice(x, [0], count),
        net.Softmax(rows),
        net.Flatten(net.Tile(rows, [1, 2])),
        net.Pad(rows, [0, 1, 2, 0]),
        net.ArgMax(rows, axis=1),
    ]
    maps = net.Reshape(rows, [-1, 1, 2, 3])
    if threshold < 99:  # ONNX Runtime takes no empty batch of images
        outputs += [
            net.MaxPool(net.conv(maps, 1, 2), kernel_shape=[2, 2]),
            net.ConvTranspose(maps, net.weights(1, 2, 2, 2), strides=[2, 2]),
            net.Resize(maps, "", [1.0, 1, 2, 2], mode="linear"),
            net.LayerNormalization(rows, net.random(6)),
            net.Gemm(rows, net.weights(4, 6), net.random(4), transB=1),
        ]
    check(net, outputs, inputs)


def test_a_complex_short_time_transform():
    net = Net()
    x, inputs = given(net, 2, 50, 2)
    check(net, [net.STFT(x, 7, "", 12, onesided=0)], inputs, 1e-4)


def test_dynamic_range_of_log_softmax():
    net = Net()
    x = np.float32([[0, -18, -18], [3, 3, -200]])
    wanted = [[-2 * np.exp(-18.0), -18, -18], [-np.log(2), -np.log(2), -203 - np.log(2)]]
    (got,) = headrace.load(net.model(net.LogSoftmax(net.input("x", x.shape)))).run(x).values()
    np.testing.assert_allclose(got, wanted, 1e-6)


@pytest.mark.parametrize("pads", [[0, 0, 0, 0], [1, 0, 2, 3], [-1, 2, 1, -3], [2, -1, -3, 0]])
def test_padding_that_the_data_decides(pads):
    net = Net()
    x, inputs = given(net, 3, 4)
    y = net.Pad(x, net.input("pads", [4], np.int64), 1.5)
    check(net, [y], inputs | {"pads": np.int64(pads)}, tolerance=0)


def test_integers_that_a_float_cannot_hold():
    net = Net()
    x = net.input("x", [2], np.int64)
    program = headrace.load(net.model(net.ReduceL1(x), net.Pow(x, 2.0)))
    total, squares = program.run(np.int64([-(2**24 + 1), 4097])).values()
    assert (total.tolist(), squares.tolist()) == ([2**24 + 4098], [(2**24 + 1) ** 2, 4097**2])


def test_an_attention_mask_of_one_key_broadcasts_in_opset_23():
    def model(keys):
        net = Net(opset=23)
        x = net.input("x", [1, 2, 5, 4])
        return net.model(net.Attention(x, x, x, np.ones((5, keys), bool)))

    inputs = {"x": Net().random(1, 2, 5, 4)}
    (got,) = headrace.load(model(1)).run(inputs).values()
    np.testing.assert_allclose(got, *reference(model(5), inputs).values(), 1e-5, 1e-5)


@pytest.mark.parametrize(
    ("build", "says"),
    [
        (lambda net, x: [net.Slice(x, [0])], "it lacks input 2"),
        (lambda net, x: net.Split(x, num_outputs=3, outputs=2), "its num_outputs is 3, but it has 2 outputs"),
    ],
)
def test_what_a_node_leaves_open_is_not_guessed(build, says):
    net = Net(opset=18)
    with pytest.raises(headrace.Error, match=says) as refusal:
        headrace.load(net.model(*build(net, net.input("x", [6]))))
    assert refusal.value.code == "unsupported"
