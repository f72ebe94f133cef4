"""Small graphs with what the vendor's compiler is reported to refuse or get wrong, by the report's label.

Left out are the reports whose trigger is unknown: A03, A15, B02, B16, C03, C04 and I08. The decoding of the
rest of A is in test_cut.py, and the tokens of F01 and F02 are in test_attention.py.
"""

import numpy as np
import pytest

from detectors import Detector
from sequences import Transformer
from support import Net
from trial import Trial

GRAPHS = {}


def report(label, builder=Net, host=(), least_snr=20, **settings):
    """Registers a graph. `host` are the kinds of layer that may compute on the host."""

    def register(build):
        GRAPHS[label] = (lambda: builder(**settings), build, set(host), least_snr)
        return build

    return register


def image(net, channels=4, height=8, width=8):
    return net.input("x", [1, channels, height, width])


def between_convs(label, operation, channels=4, size=(8, 8), **settings):
    """`channels` are those that the operation gives, from four."""

    @report(label, **settings)
    def build(net):
        return net.conv(operation(net, net.conv(image(net, 4, *size), 4, 4)), channels, 4, kernel=1)


def conv1d(net, x, inputs, outputs, kernel=3, **attributes):
    weights = net.weights(outputs, inputs // attributes.get("group", 1), kernel)
    return net.Conv(x, weights, net.random(outputs, scale=0.1), **{"pads": [kernel // 2] * 2, **attributes})


def positive(net, x):
    return net.Add(net.Abs(x), 0.5)


# Reshape, Transpose and rank.


@report("B01-traced-unfold")
def _(net):
    x = net.conv(image(net, 1, 16, 24), 1, 1)
    for axis, extent, order in ((2, 16, [0, 1, 2, 4, 3]), (3, 24, [0, 1, 2, 3, 5, 4])):
        strips = [net.Slice(x, [first], [first + 8], [axis]) for first in range(0, extent, 8)]
        x = net.Transpose(
            net.Concat(*(net.Unsqueeze(strip, [axis]) for strip in strips), axis=axis), perm=order
        )
    x = net.Transpose(net.Reshape(x, [1, 1, 2, 3, 64]), perm=[0, 1, 4, 2, 3])
    return net.conv(net.Reshape(x, [1, 64, 2, 3]), 64, 4, kernel=1)


@report("B03-keras-dense", Transformer)
def _(net):
    x = net.sequence()
    flat = [net.Reshape(net.dense(net.Reshape(x, [-1, net.width])), [1, -1, net.width]) for _ in "qkv"]
    return net.attend(*map(net.split_heads, flat))


@report("B04-channels-last-input", Transformer)
def _(net):
    x = net.Transpose(net.input("x", [1, 16, 16, 3]), perm=[0, 3, 1, 2])
    patches = net.Conv(x, net.weights(net.width, 3, 4, 4), strides=[4, 4])
    return net.dense(net.norm(net.Transpose(patches, perm=[0, 2, 3, 1])))


@report("B05-convnext-block", Transformer)
def _(net):
    x = net.conv(image(net), 4, net.width)
    y = net.norm(net.Transpose(net.conv(x, net.width, net.width, 7, groups=net.width), perm=[0, 2, 3, 1]))
    y = net.Mul(net.random(net.width), net.dense(net.gelu(net.dense(y, 64)), inputs=64))
    return net.Add(x, net.Transpose(y, perm=[0, 3, 1, 2]))


@report("B06-norm-of-each-head", Transformer)
def _(net):
    x = net.sequence()
    q, k = (net.Reshape(net.dense(x), [1, -1, net.heads, net.depth]) for _ in "qk")
    q, k = (net.Transpose(net.rms_norm(y, net.depth), perm=[0, 2, 1, 3]) for y in (q, k))
    return net.attend(q, k, net.split_heads(net.dense(x)))


@report("B07-repeated-keys", Transformer)
def _(net):
    x = net.sequence()
    k, v = (net.repeated(net.split_heads(net.dense(x, 2 * net.depth), 2), 2) for _ in "kv")
    return net.attend(net.split_heads(net.dense(x)), k, v)


@report("B08-attention-on-one-row")
def _(net):
    x = image(net, 8, 1, 12)
    q, k, v = (net.conv(x, 8, 8, kernel=1) for _ in "qkv")
    scores = net.Einsum(q, net.Transpose(k, perm=[0, 3, 2, 1]), equation="bchq,bkhc->bkhq")
    mixed = net.Einsum(net.Softmax(net.Mul(scores, 0.35), axis=1), v, equation="bkhq,bchk->bchq")
    return net.conv(mixed, 8, 8, kernel=1)


@report("B09-windows-on-the-batch-axis", Transformer)
def _(net):
    windows = net.Reshape(net.dense(net.sequence(tokens=16)), [4, 4, net.width])
    x = net.Concat(net.Tile(net.random(1, 1, net.width), [4, 1, 1]), windows, axis=1)
    return net.attend(*net.separate_qkv(x))


@report("B10-conv1d-chain")
def _(net):
    x = net.LeakyRelu(conv1d(net, net.input("x", [1, 4, 20]), 4, 8, 7), alpha=0.1)
    x = net.ConvTranspose(x, net.random(8, 4, 4, scale=0.3), strides=[2], pads=[1, 1])
    x = net.Add(x, conv1d(net, net.Squeeze(net.Unsqueeze(x, [1]), [1]), 4, 4, dilations=[3], pads=[3, 3]))
    return net.Squeeze(net.Tanh(conv1d(net, x, 4, 1)), [1])


@report("B11-conv1d-and-lstm", host=["recurrent"])
def _(net):
    x = net.Transpose(net.Relu(conv1d(net, net.input("x", [1, 6, 20]), 6, 8)), perm=[2, 0, 1])
    return net.LSTM(x, net.random(1, 16, 8, scale=0.3), net.random(1, 16, 4, scale=0.3), hidden_size=4)


@report("B12-flattened-row")
def _(net):
    x = net.Conv(image(net, 4, 1, 7), net.weights(8, 4, 1, 1))
    x = net.BatchNormalization(x, net.random(8), net.random(8), net.random(8), 1 + net.random(8) ** 2)
    return net.Gemm(net.Flatten(x), net.weights(12, 56), transB=1)


@report("B13-wide-depthwise-conv1d")
def _(net):
    x = net.Transpose(net.input("x", [1, 6, 8192]), perm=[0, 2, 1])
    x = net.Slice(conv1d(net, x, 8192, 8192, 4, group=8192, pads=[3, 3]), [0], [6], [2])
    return net.Transpose(x, perm=[0, 2, 1])


@report("B14-speech-encoder", Transformer)
def _(net):
    x = net.gelu(conv1d(net, net.input("x", [1, 80, 24]), 80, net.width))
    x = net.Transpose(net.gelu(conv1d(net, x, net.width, net.width, strides=[2])), perm=[0, 2, 1])
    return net.sdpa(*net.separate_qkv(net.norm(x)), np.zeros((12, 12), np.float32))


@report("B15-zero-in-a-reshape", Transformer)
def _(net):
    x = net.Unsqueeze(net.dense(net.input("x", [12, net.width])), [0])
    return net.dense(net.Reshape(x, [0, 0, 2, -1]), inputs=net.width // 2)


# Operators, and the forms that exporters give them. No Conv in this file has a kernel_shape, which is C02.


def newer_forms(net, x):
    low, high = net.Split(net.Resize(x, "", "", [1, 4, 16, 16]), [1, 3], axis=1, outputs=2)
    return net.Reshape(net.Concat(high, low, axis=1), [1, 4, 8, 32], allowzero=1)


between_convs("C01-newer-forms", newer_forms)


@report("C05-deformable-decoder", host=["top_k", "grid_sample", "gather_elements", "scatter_nd"])
def _(net):
    # The ranks come from an input, which no rounding can reorder.
    _, picks = net.TopK(net.input("ranks", [1, 4, 8, 8]), [6], outputs=2)
    grid = net.input("grid", [1, 8, 8, 2])
    x = net.GatherElements(net.GridSample(net.conv(image(net), 4, 4), grid), picks, axis=3)
    return net.conv(net.ScatterND(x, [[0, 1]], net.random(1, 8, 6)), 4, 4)


@report("C06-comparisons", host=["compare", "integer_binary"])
def _(net):
    x = image(net)
    inside = net.And(net.GreaterOrEqual(x, -1.0), net.Not(net.LessOrEqual(1.0, x)))
    return net.conv(net.Mul(net.conv(x, 4, 4), net.Cast(inside, to=1)), 4, 4)


@report("C07-bidirectional-lstm", Transformer, host=["recurrent"])
def _(net):
    x = net.Transpose(net.sequence(), perm=[1, 0, 2])
    weights = net.random(2, 16, net.width, scale=0.2), net.random(2, 16, 4, scale=0.3)
    gates = ["Sigmoid", "Tanh", "Tanh"] * 2
    y = net.LSTM(x, *weights, hidden_size=4, direction="bidirectional", activations=gates)
    both = [net.Squeeze(net.Slice(y, [way], [way + 1], [1]), [1]) for way in range(2)]
    return net.dense(net.Concat(*both, axis=2), inputs=8)


between_convs("C08-reversed-channels", lambda net, x: net.Slice(x, [-1], [-(2**62)], [1], [-1]))


@report("C09-final-maximum")
def _(net):
    return net.ReduceMax(net.conv(image(net), 4, 4), axes=[2, 3], keepdims=0)


between_convs("C10-gelu", lambda net, x: net.Gelu(x), opset=20)
between_convs("C10-mish", lambda net, x: net.Mish(x), opset=18)
between_convs("C10-cube", lambda net, x: net.Pow(x, 3.0))
between_convs("C10-expand", lambda net, x: net.Expand(net.GlobalMaxPool(x), [1, 4, 3, 3]))
between_convs("C10-space-to-depth", lambda net, x: net.SpaceToDepth(x, blocksize=2), channels=16)
for op in ("ReduceMax", "ReduceMin", "ReduceL1"):
    between_convs(f"C10-{op}", lambda net, x, op=op: net.node(op, x, axes=[2, 3]))
for op in ("Erf", "Sin", "Cos", "LeakyRelu", "HardSigmoid", "Elu", "Softmax"):
    between_convs(f"C10-{op}", lambda net, x, op=op: net.node(op, x))

for cell, gates in (("LSTM", 4), ("GRU", 3)):

    @report(f"C11-long-{cell}", host=["recurrent"])
    def _(net, cell=cell, gates=gates):
        weights = (net.random(1, gates * 8, 8, scale=0.3) for _ in range(2))
        return net.node(cell, net.input("x", [100, 1, 8]), *weights, hidden_size=8)


@report("C12-unsimplified-shapes", Transformer)
def _(net):
    x = net.Identity(net.dense(net.sequence()))
    batch, tokens = (net.Unsqueeze(net.Gather(net.Shape(x), axis), [0]) for axis in range(2))
    x = net.Reshape(x, net.Concat(batch, net.Mul(tokens, 2), [-1], axis=0))
    return net.dense(net.Add(x, net.ConstantOfShape(net.Shape(x))), inputs=net.width // 2)


@report("C13-fake-quantization", host=["activation"])
def _(net):
    def rounded(x, scale):
        return net.DequantizeLinear(net.QuantizeLinear(x, scale, np.int8(0)), scale, np.int8(0))

    return rounded(net.Conv(rounded(image(net), 1 / 32), rounded(net.weights(4, 4, 3, 3), 1 / 256)), 1 / 32)


# Tokens and attention.


@report("F03-3600-patches", Transformer, width=16, heads=1)
def _(net):
    patches = net.Conv(net.input("x", [1, 3, 960, 960]), net.weights(16, 3, 16, 16), strides=[16, 16])
    x = net.Transpose(net.Reshape(patches, [1, 16, -1]), perm=[0, 2, 1])
    return net.Add(x, net.attend(*net.separate_qkv(x)))


@report("F04-cross-attention", Transformer, width=128, heads=1)
def _(net):
    queries, memory = net.sequence("x", 4096), net.sequence("memory", 144)
    return net.attend(*(net.split_heads(net.dense(x)) for x in (queries, memory, memory)))


@report("F05-F06-values-with-two-users", Detector)
def _(net):
    return net.c2psa(net.maps()[2], "psa", depth=1)


@report("F07-attention-on-an-input", Transformer, least_snr=15, tokens=784, width=16, heads=1)
def _(net):
    return net.attend(*[net.split_heads(net.sequence())] * 3)


@report("F08-784-tokens", Transformer, tokens=784, width=256, heads=2)
def _(net):
    x = net.sequence()
    return net.norm(net.Add(x, net.attend(*net.separate_qkv(x))))


@report("F09-one-long-row")
def _(net):
    encoded = net.Relu(conv1d(net, net.input("x", [1, 1, 16000]), 1, 8, 16, strides=[8]))
    skips = net.Concat(encoded, conv1d(net, encoded, 8, 8, group=8), axis=1)
    kept = net.Mul(encoded, net.Sigmoid(conv1d(net, skips, 16, 8, 1)))
    return net.ConvTranspose(kept, net.random(8, 1, 16), strides=[8], group=2)


# Wrong results.

for mode in ("reflect", "edge"):
    between_convs(f"I01-{mode}", lambda net, x, mode=mode: net.Pad(x, [0, 0, 2, 1, 0, 0, 1, 2], mode=mode))
for step in (2, 4):
    between_convs(
        f"I02-stride-{step}",
        lambda net, x, k=step: net.ConvTranspose(x, net.random(4, 4, k, k), strides=[k, k]),
    )
between_convs(
    "I03-output-padding",
    lambda net, x: net.ConvTranspose(
        x, net.random(4, 4, 3, 3), strides=[2, 2], pads=[1] * 4, output_padding=[1, 1]
    ),
)
for dilation, width in ((2, 9), (3, 10), (3, 18), (4, 50)):
    between_convs(
        f"I04-dilation-{dilation}-width-{width}",
        lambda net, x, d=dilation: net.Conv(x, net.weights(4, 4, 3, 3), dilations=[d, d], pads=[d] * 4),
        size=(8, width),
    )
between_convs("I05-non-negative-operand", lambda net, x: net.MatMul(x, net.Relu(x)))


def one_group(net, x):
    normal = net.InstanceNormalization(net.Reshape(x, [0, 1, -1]), [1.0], [0.0])
    return net.Add(net.Mul(net.Reshape(normal, net.Shape(x)), net.random(4, 1, 1)), net.random(4, 1, 1))


between_convs("I06-one-group", one_group)
between_convs("I07-inverse-root", lambda net, x: net.Pow(positive(net, x), -0.5))
between_convs("I07-maximum", lambda net, x: net.Max(x, net.conv(x, 4, 4)))
between_convs("I07-floor", lambda net, x: net.Floor(net.Mul(x, 4.0)))
between_convs("I07-square", lambda net, x: net.Mul(x, x))


@report("I09-huge-box-logits", Detector, host=["softmax", "conv"])
def _(net):
    logits = net.Add(net.conv("images", 3, 64, stride=8), 100.0)
    return net.expectation(net.Transpose(net.Reshape(net.Relu(logits), [1, 4, 16, -1]), perm=[0, 2, 1, 3]))


LARGE = ("F03", "F08")


@pytest.mark.parametrize(
    "label", [pytest.param(label, marks=[pytest.mark.slow] * label.startswith(LARGE)) for label in GRAPHS]
)
def test_it_compiles_and_matches(cli, label):
    make, build, host, least_snr = GRAPHS[label]
    net = make()
    trial = Trial.of(cli, net, build(net)).check(least_snr, target="hailo8l")
    assert set(trial.host_work()) <= host
