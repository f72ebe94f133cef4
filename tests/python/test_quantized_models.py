"""Models that were quantized elsewhere keep their scales, and need no calibration."""

import itertools

import numpy as np
import onnx
import pytest
from onnxruntime import quantization as ort
from PIL import Image

import headrace
import support
from support import Net, snr

SHAPE = (1, 3, 16, 16)
FORMS = [
    pytest.param(
        form, codes, per_channel, id=f"{form.name}-{codes.name}-{'channel' if per_channel else 'tensor'}"
    )
    for form, codes, per_channel in itertools.product(
        (ort.QuantFormat.QDQ, ort.QuantFormat.QOperator),
        (ort.QuantType.QUInt8, ort.QuantType.QInt8),
        (False, True),
    )
]


class Reader(ort.CalibrationDataReader):
    def __init__(self, name, samples):
        self.feeds = ({name: sample} for sample in samples)

    def get_next(self):
        return next(self.feeds, None)


def quantized(folder, model, samples, form, codes, per_channel, **settings):
    onnx.save(model, folder / "float.onnx")
    ort.quantize_static(
        folder / "float.onnx",
        folder / "model.onnx",
        Reader(model.graph.input[0].name, samples),
        quant_format=form,
        activation_type=codes,
        per_channel=per_channel,
        **settings,
    )
    return folder / "model.onnx"


def reference(source, inputs):
    """ONNX Runtime, with weights made unsigned where its product of signed ones would saturate."""
    model = (
        onnx.load_from_string(source.SerializeToString())
        if isinstance(source, onnx.ModelProto)
        else onnx.load(source)
    )
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type not in ("QLinearConv", "QLinearMatMul", "QGemm") or node.input[3] not in stored:
            continue
        if (stored[node.input[2]].data_type, stored[node.input[3]].data_type) == (
            onnx.TensorProto.UINT8,
            onnx.TensorProto.INT8,
        ):
            for index in (3, 5):
                codes = onnx.numpy_helper.to_array(stored[node.input[index]]).astype(np.int16) + 128
                node.input[index] = f"{node.output[0]}:unsigned:{index}"
                model.graph.initializer.append(
                    onnx.numpy_helper.from_array(codes.astype(np.uint8), node.input[index])
                )
    return support.reference(model, inputs)


def compiled(cli, path):
    """The program, and its layers."""
    assert "keeps its own scales" in cli("compile", path, "-o", "model.hrp").stderr
    return headrace.load(cli.folder / "model.hrp"), cli.json("inspect", "model.hrp")["layers"]


def nodes_on_npu(layers):
    return {name for layer in layers if layer["device"] == "npu" for name in layer["onnx_nodes"]}


def classifier(net, x):
    x = net.MaxPool(net.Relu(net.conv(x, 3, 8)), kernel_shape=[2, 2], strides=[2, 2])
    x = net.Relu(net.Add(x, net.conv(net.Clip(net.conv(x, 8, 8, groups=8), 0.0, 6.0), 8, 8, kernel=1)))
    x = net.AveragePool(net.conv(x, 8, 16), kernel_shape=[3, 3], strides=[2, 2])
    return net.Gemm(net.Flatten(net.GlobalAveragePool(x)), net.weights(40, 16), net.random(40), transB=1)


def pyramid(net, x):
    fine = net.conv(x, 3, 8)
    fine = net.Mul(fine, net.Sigmoid(fine))
    coarse = net.LeakyRelu(net.conv(fine, 8, 8, stride=2), alpha=0.1)
    left, right = net.Split(coarse, [4, 4], axis=1, outputs=2)
    coarse = net.Concat(left, net.conv(right, 4, 4), axis=1)
    x = net.Concat(fine, net.Resize(coarse, "", [1.0, 1, 2, 2]), axis=1)
    x = net.conv(net.Pad(x, [0, 0, 1, 0, 0, 0, 0, 1]), 16, 8)
    return net.conv(net.HardSwish(net.conv(x, 8, 8)), 8, 4)


def attention(net, x):
    tokens = net.Transpose(net.Reshape(net.conv(x, 3, 16, stride=4), [1, 16, 16]), perm=[0, 2, 1])
    queries, keys, values = (net.MatMul(tokens, net.weights(16, 16)) for _ in range(3))
    scores = net.Mul(net.MatMul(queries, net.Transpose(keys, perm=[0, 2, 1])), 0.25)
    return net.MatMul(net.MatMul(net.Softmax(scores, axis=-1), values), net.weights(16, 16))


@pytest.mark.parametrize(("form", "codes", "per_channel"), FORMS)
@pytest.mark.parametrize("build", [classifier, pyramid, attention])
def test_small_networks(cli, build, form, codes, per_channel):
    net = Net()
    model = net.model(build(net, net.input("x", SHAPE)))
    samples = net.random(8, *SHAPE)
    path = quantized(cli.folder, model, samples, form, codes, per_channel)
    program, layers = compiled(cli, path)

    products = {n.name for n in onnx.load(path).graph.node if n.op_type.endswith(("Conv", "Gemm", "MatMul"))}
    assert products <= nodes_on_npu(layers)
    assert [layer["name"] for layer in layers if "quantize" in layer["name"]] == ["quantize1", "dequantize1"]
    assert (
        headrace.profile(path, quiet=True)["context_details"] == headrace.profile(program)["context_details"]
    )
    (wanted,) = reference(path, {"x": samples[0]}).values()
    (got,) = program.run(samples[0]).values()
    # On other grids nearly every value would differ. On the same, only a tie can round the other way.
    assert np.mean(np.isclose(got, wanted, atol=1e-5)) > 0.9
    assert snr(wanted, got) > 40


@pytest.mark.parametrize(
    "settings",
    [
        {"codes": ort.QuantType.QUInt16},
        {"codes": ort.QuantType.QUInt8, "weight_type": ort.QuantType.QUInt8},
        {
            "codes": ort.QuantType.QInt8,
            "extra_options": {"ActivationSymmetric": True, "AddQDQPairToWeight": True},
        },
        {"codes": ort.QuantType.QInt8, "extra_options": {"DedicatedQDQPair": True}},
        {"codes": ort.QuantType.QInt8, "op_types_to_quantize": ["Conv", "Gemm"]},
    ],
    ids=["16-bit", "weight-zero-points", "float-weights", "pair-for-each-reader", "only-products"],
)
def test_other_settings_of_the_quantizer(cli, settings):
    net = Net()
    model = net.model(classifier(net, net.input("x", SHAPE)))
    samples = net.random(8, *SHAPE)
    path = quantized(cli.folder, model, samples, ort.QuantFormat.QDQ, per_channel=True, **settings)
    program, layers = compiled(cli, path)
    assert {node.name for node in net.nodes if node.op_type in ("Conv", "Gemm")} <= nodes_on_npu(layers)
    assert snr(*reference(path, {"x": samples[0]}).values(), *program.run(samples[0]).values()) > 45


def test_only_the_inputs_of_products_are_rounded(cli):
    """As quantization-aware training for TensorRT leaves a model."""
    net = Net()

    def rounded(x, scale):
        return net.DequantizeLinear(net.QuantizeLinear(x, scale, np.int8(0)), scale, np.int8(0))

    def conv(x, inputs, outputs):
        weights = np.clip(net.weights(outputs, inputs, 3, 3), -0.5, 0.5)
        return net.Conv(rounded(x, 0.03), rounded(weights, 0.004), net.random(outputs), pads=[1] * 4)

    x = net.MaxPool(net.Relu(conv(net.input("x", SHAPE), 3, 8)), kernel_shape=[2, 2], strides=[2, 2])
    x = net.Relu(net.Add(conv(net.Relu(conv(x, 8, 8)), 8, 8), rounded(x, 0.03)))
    path = net.save(cli.folder / "model.onnx", conv(x, 8, 4))
    program, layers = compiled(cli, path)
    assert {node.name for node in net.nodes if node.op_type == "Conv"} <= nodes_on_npu(layers)
    sample = net.random(*SHAPE)
    assert snr(*reference(path, {"x": sample}).values(), *program.run(sample).values()) > 55


@pytest.mark.parametrize("form", [ort.QuantFormat.QDQ, ort.QuantFormat.QOperator])
def test_interpolation_stays_on_the_npu(cli, form):
    net = Net()
    x = net.Resize(net.conv(net.input("x", SHAPE), 3, 8), "", [1.0, 1, 2, 2], mode="linear", name="resize")
    samples = net.random(8, *SHAPE)
    path = quantized(cli.folder, net.model(net.conv(x, 8, 4)), samples, form, ort.QuantType.QUInt8, True)
    program, layers = compiled(cli, path)
    assert [layer["type"] for layer in layers if layer["device"] == "npu"] == ["conv", "resize", "conv"]
    # Interpolation makes many ties, and ONNX Runtime truncates integers where ONNX rounds them.
    assert snr(*reference(path, {"x": samples[0]}).values(), *program.run(samples[0]).values()) > 28


def test_where_between_quantized_tensors(tmp_path):
    net = Net()
    x = net.input("x", SHAPE)
    model = net.model(net.Where(net.random(*SHAPE) > 0, net.conv(x, 3, 3), net.conv(x, 3, 3)))
    samples = net.random(8, *SHAPE)
    forced = {"ForceQuantizeNoInputCheck": True}
    path = quantized(
        tmp_path, model, samples, ort.QuantFormat.QOperator, ort.QuantType.QUInt8, True, extra_options=forced
    )
    assert "QLinearWhere" in {node.op_type for node in onnx.load(path).graph.node}
    assert (
        snr(*reference(path, {"x": samples[0]}).values(), *headrace.compile(path).run(samples[0]).values())
        > 50
    )


@pytest.mark.parametrize("source", ["initializer", "Constant", "Identity"])
def test_activations_of_four_bits_are_refused_wherever_their_type_comes_from(source):
    net = Net(opset=21)
    stored = onnx.helper.make_tensor("zero", onnx.TensorProto.INT4, [], [0])
    if source == "Constant":
        zero = net.Constant(value=stored)
    else:
        net.initializers.append(stored)
        zero = net.Identity("zero") if source == "Identity" else "zero"
    y = net.DequantizeLinear(net.QuantizeLinear(net.input("x", SHAPE), 0.1, zero), 0.1, zero)
    with pytest.raises(headrace.Error, match="it gives 4-bit integers") as refusal:
        headrace.load(net.model(y))
    assert refusal.value.code == "unsupported"


def test_dynamic_quantization_runs_in_float(tmp_path):
    net = Net()
    net.save(tmp_path / "float.onnx", attention(net, net.input("x", SHAPE)))
    ort.quantize_dynamic(tmp_path / "float.onnx", tmp_path / "model.onnx", weight_type=ort.QuantType.QUInt8)
    samples = net.random(8, *SHAPE)
    (wanted,) = reference(tmp_path / "model.onnx", {"x": samples[0]}).values()
    assert snr(wanted, *headrace.load(tmp_path / "model.onnx").run(samples[0]).values()) > 45
    assert snr(wanted, *headrace.compile(tmp_path / "model.onnx", samples).run(samples[0]).values()) > 20


@pytest.mark.slow
@pytest.mark.parametrize(("form", "codes", "per_channel"), FORMS)
@pytest.mark.parametrize(
    ("name", "size", "divisor"), [("squeezenet_v11_227", 227, 1), ("yolo11n_320", 320, 255)]
)
def test_corpus_models(cli, corpus, name, size, divisor, form, codes, per_channel):
    photos = sorted((corpus / "coco/calib").iterdir())[:4]
    pixels = np.stack([Image.open(photo).convert("RGB").resize((size, size)) for photo in photos])
    samples = np.float32(pixels.transpose(0, 3, 1, 2)[:, None] / divisor)
    model = onnx.load(corpus / f"models/{name}.onnx")
    # Scales by channel came with opset 13.
    model = onnx.version_converter.convert_version(model, max(model.opset_import[0].version, 13))
    path = quantized(cli.folder, model, samples, form, codes, per_channel)
    program, layers = compiled(cli, path)

    convolutions = [layer for layer in layers if layer["type"] in ("conv", "dw")]
    assert sum(layer["device"] == "host" for layer in convolutions) <= 1  # a detector's box distribution
    inputs = {model.graph.input[0].name: samples[0]}
    (wanted,) = reference(path, inputs).values()
    (got,) = program.run(inputs).values()
    # One tie that rounds the other way spreads through a deep network, so its own noise is the bound.
    own = snr(*reference(model, inputs).values(), wanted)
    print(f"{snr(wanted, got):.1f} dB from ONNX Runtime, which is {own:.1f} dB from float")
    assert snr(wanted, got) > own
