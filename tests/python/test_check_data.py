"""`headrace check` with calibration data and with a script."""

import json

import numpy as np
import pytest

from checks import errors, findings
from detectors import BINS, CLASSES, STRIDES, Detector
from sequences import Transformer
from support import Net, reference

LEVEL = "model_optimization_flavor(optimization_level=1)\n"
NORMALIZATION = "normalization1 = normalization([0, 0, 0], [255, 255, 255])\n"
SIDE = 16


def pictures(count=32):
    """Smooth, distinct and in 0..1, with their channels last."""
    coarse = np.random.default_rng(0).random((count, 2, 2, 3), np.float32)
    return coarse.repeat(SIDE // 2, axis=1).repeat(SIDE // 2, axis=2)


def calib(cli, array):
    np.save(cli.folder / "calib.npy", array)
    return "--calib", "calib.npy"


def script(cli, text):
    (cli.folder / "model.alls").write_text(text)
    return "--script", "model.alls"


def attention(cli, sharpness=1.0):
    """YOLO11's form, with the weights on the right. Returns the file, and a model of the two operands."""
    net = Net()
    x = net.conv(net.input("x", [1, 3, SIDE, SIDE]), 3, 8)
    q, k, v = (net.Reshape(net.conv(x, 8, 8, kernel=1), [1, 2, 4, -1]) for _ in "qkv")
    scores = net.Mul(net.MatMul(net.Transpose(q, perm=[0, 1, 3, 2]), k, name="scores"), sharpness)
    weights = net.Transpose(net.Softmax(scores, axis=-1), perm=[0, 1, 3, 2])
    y = net.conv(net.Reshape(net.MatMul(v, weights, name="mix"), [1, 8, SIDE, SIDE]), 8, 8, name="last")
    return net.save(cli.folder / "model.onnx", y, preprocess="ultralytics"), net.model(weights, v)


def test_uniform_attention_is_flagged_with_its_ranges(cli):
    model, operands = attention(cli, 0.05)
    runs = [reference(operands, {"x": picture.transpose(2, 0, 1)[None]}) for picture in pictures()]
    weights, values = (np.stack([run[name] for run in runs]) for name in runs[0])
    finding = findings(cli, model, *calib(cli, pictures()))["shift-delta"]
    assert (finding["severity"], finding["onnx_nodes"]) == ("warning", ["mix"])
    assert f"weights in [{weights.min():.3g}, {weights.max():.3g}]" in finding["message"]
    assert f"values in [{values.min():.3g}, {values.max():.3g}]" in finding["message"]

    line = finding["message"].split("; try ")[1]
    assert line.startswith("quantization_param([matmul2], force_range_in=[0, ")
    scripted = findings(cli, model, *script(cli, LEVEL + NORMALIZATION + line), *calib(cli, 255 * pictures()))
    assert not any(code.startswith(("script-", "calib-")) for code in scripted)
    assert f"values in [{values.min():.3g}, " in scripted["shift-delta"]["message"]


def test_sharp_attention_is_not_flagged(cli):
    model, _ = attention(cli, 200.0)
    peaked = pictures()
    peaked[:, 0, 0] = 1
    assert not any(code.startswith("shift-delta") for code in findings(cli, model, *calib(cli, peaked)))


def test_without_data_attention_gets_a_note(cli, corpus):
    finding = findings(cli, corpus / "models/yolo11n_320.onnx")["shift-delta-unmeasured"]
    assert (finding["severity"], finding["onnx_nodes"]) == ("note", ["/model.10/m/m.0/attn/MatMul_1"])
    assert "matmul2" in finding["message"] and "--calib" in finding["fix"]


@pytest.mark.parametrize(
    ("code", "risky", "safe"),
    [
        (
            "matmul-range",
            lambda net, x: net.MatMul(net.Relu(x), net.Mul(x, 1e6), name="it"),
            lambda net, x: net.MatMul(net.Relu(x), x),
        ),
        (
            "matmul-signed",
            lambda net, x: net.MatMul(x, net.Relu(x), name="it"),
            lambda net, x: net.MatMul(x, net.Transpose(x, perm=[0, 1, 3, 2])),
        ),
        (
            "divisor-range",
            lambda net, x: net.Div(x, net.Add(net.Relu(x), 1e-6), name="it"),
            lambda net, x: net.Div(x, net.Add(net.Relu(x), 1.0)),
        ),
    ],
)
def test_other_risky_ranges(cli, code, risky, safe):
    def nodes_flagged(build):
        net = Net()
        y = net.conv(build(net, net.conv(net.input("x", [1, 3, SIDE, SIDE]), 3, 4)), 4, 4)
        found = findings(cli, net.save(cli.folder / "model.onnx", y), *calib(cli, pictures()))
        return found.get(code, {}).get("onnx_nodes")

    assert (nodes_flagged(risky), nodes_flagged(safe)) == (["it"], None)


@pytest.fixture
def cnn(cli):
    net = Net()
    y = net.conv(net.Relu(net.conv(net.input("x", [1, 3, SIDE, SIDE]), 3, 8, name="first")), 8, 8)
    return net.save(cli.folder / "model.onnx", y, preprocess="ultralytics")


@pytest.mark.parametrize(
    ("array", "text", "wanted"),
    [
        (pictures(), None, {"calib-level": "note"}),
        (255 * pictures(), LEVEL + NORMALIZATION, {}),
        (255 * pictures(), LEVEL, {"calib-range": "error", "script-normalization": "warning"}),
        (pictures(), LEVEL + NORMALIZATION, {"calib-range": "warning"}),
        (255 * pictures(4), LEVEL + NORMALIZATION, {"calib-few": "warning"}),
        (255 * pictures().transpose(0, 3, 1, 2), LEVEL + NORMALIZATION, {"calib-layout": "warning"}),
        (pictures()[:, :8], None, {"calib-shape": "error"}),
        (np.nan * pictures(), LEVEL + NORMALIZATION, {"calib-not-finite": "error"}),
    ],
    ids=["alone", "right", "unnormalized", "normalized-twice", "few", "channels-first", "unresized", "nan"],
)
def test_the_calibration_audit_gives_findings(cli, cnn, array, text, wanted):
    found = findings(cli, cnn, *calib(cli, array), *(script(cli, text) if text else ()))
    assert {code: finding["severity"] for code, finding in found.items()} == wanted


def test_files_that_cannot_be_read_are_no_findings(cli, cnn):
    cli.fails("check", cnn, "--calib", "absent.npy", code="file-read", says="absent.npy")
    cli.fails("check", cnn, *script(cli, "normalization([0"), code="script-syntax", says="never closed")


@pytest.mark.parametrize(
    ("text", "code", "says"),
    [
        (
            "quantization_param([conv1, net/conv9], precision_mode=a8_w8)",
            "script-layer",
            "3:28: no layer before",
        ),
        ("change_output_activation(conv9, sigmoid)", "script-layer", "`conv9`"),
        ("quantization_param(last, precision_mode=a8_w8)", "script-layer", "DFC's is probably conv5"),
        ("quantization_param({dw*}, precision_mode=a8_w8)", "script-layer-doubtful", "`dw*`"),
        (
            "quantization_param([net/matmul2], force_range_in=[0, 0.019], force_range_index=0)\n"
            "quantization_param([net/matmul2], force_range_in=[-7.904, 6.357], force_range_index=1)",
            "script-range-repeated",
            "model.alls:4:",
        ),
        ("quantization_param(matmul2, force_range_in=[0.003, 0.019])", "script-range-zero", "0.003..0.019"),
        ("quantization_param({*}, precision_mode=a16_w16)", "script-16-bit-matmul", "matmul1, matmul2"),
        ("quantization_param(softmax1, precision_mode=a16_w16)", "script-16-bit-attention", "softmax1"),
        (
            "quantization_param({conv*}, precision_mode=a16_w16)",
            "script-16-bit-attention",
            "conv2, conv3, conv4 w",
        ),
        ("model_optimization_config(negative_exponent, layers=[conv9], rank=0)", "script-layer", "`conv9`"),
        ("normalization2 = normalization([1, 1, 1], [2, 2, 2])", "normalized-twice", "model.alls:3:"),
        ("nms_postprocess(meta_arch=yolov8)", "nms-inferred", "model.alls:3:1"),
    ],
)
def test_a_script_fault_points_at_its_line(cli, text, code, says):
    found = findings(cli, attention(cli)[0], *script(cli, LEVEL + NORMALIZATION + text))
    assert says in found[code]["message"]


@pytest.mark.parametrize(
    "text",
    [
        "quantization_param([conv1, conv5, input_layer1, normalization1], precision_mode=a16_w16)",
        "quantization_param({conv1, matmul*}, precision_mode=a16_w16)\n"
        "quantization_param({matmul*}, precision_mode=a8_w8)",
        "quantization_param(reduce_sum_softmax1, precision_mode=a16_w16)",
        "quantization_param(matmul1, force_range_in=[-1, 1])\n"
        "quantization_param(matmul2, force_range_in=[0, 1])",
        "change_output_activation(sigmoid)",
    ],
)
def test_a_sound_script_has_no_finding(cli, text):
    model, _ = attention(cli)
    assert findings(cli, model, *script(cli, LEVEL + NORMALIZATION + text)) == findings(cli, model)


@pytest.mark.parametrize(("tokens", "is_flagged"), [(784, True), (256, False)])
def test_16_bits_in_a_long_sequence(cli, tokens, is_flagged):
    net = Transformer(tokens, width=256)
    model = net.save(cli.folder / "model.onnx", net.dense(net.sequence()))
    found = findings(cli, model, *script(cli, LEVEL + "quantization_param(conv1, precision_mode=a16_w16)"))
    assert ("script-16-bit-tokens" in found) == is_flagged


def test_one_context_for_too_many_layers(cli):
    net = Net()
    x = net.input("x", [1, 4, 8, 8])
    for _ in range(70):
        x = net.Relu(net.conv(x, 4, 4))
    model = net.save(cli.folder / "model.onnx", x)
    flags = script(cli, LEVEL + "context_switch_param(mode=disabled)")
    finding = findings(cli, model, *flags, "--target", "hailo8l")["script-one-context"]
    assert "70 layers have weights, and there are 64 controllers" in finding["message"]
    assert findings(cli, model, *flags, "--target", "hailo8") == {}


def test_missing_lines_are_warnings(cli, cnn):
    found = findings(cli, cnn, *script(cli, "set_seed(seed=1)"))
    assert list(found) == ["script-level", "script-normalization"]
    trains = "post_quantization_optimization(finetune, policy=enabled)"
    assert findings(cli, cnn, *script(cli, NORMALIZATION + trains)) == {}
    forbids = trains.replace("enabled", "disabled")
    assert list(findings(cli, cnn, *script(cli, NORMALIZATION + forbids))) == ["script-level"]


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({}, None),
        ({"classes": 80}, "`classes` is 80"),
        ({"regression_length": 8}, "needs 32 channels"),
        ({"image_dims": [640, 640]}, "images are [64,64]"),
        ({"stride": 4}, "`stride` is 4"),
        ({"reg_layer": "conv1"}, "`conv1` is not one of the model's last convs"),
        ({"cls_layer": "output_layer1"}, "`output_layer1` is not one"),
    ],
)
def test_an_nms_file_is_compared_with_the_heads(cli, change, says):
    net = Detector()
    model = net.save(cli.folder / "model.onnx", *net.ultralytics(8))
    layers = {
        node: layer["name"] for layer in cli.json("inspect", model)["layers"] for node in layer["onnx_nodes"]
    }
    names = [layers[end.removesuffix(":0")] for end in net.ends]
    decoders = [
        {"stride": stride, "reg_layer": boxes, "cls_layer": scores}
        for stride, boxes, scores in zip(STRIDES, names[:3], names[3:], strict=True)
    ]
    config = {
        "classes": CLASSES,
        "regression_length": BINS,
        "image_dims": [64, 64],
        "bbox_decoders": decoders,
    }
    (config if change.keys() <= config.keys() else decoders[0]).update(change)
    (cli.folder / "nms.json").write_text(json.dumps(config, indent=1))
    found = findings(cli, model, *script(cli, LEVEL + 'nms_postprocess("nms.json", meta_arch=yolov8)'))
    assert set(found) - {"decode-tail"} == ({"nms-config"} if says else set())
    if says:
        [detail] = found["nms-config"]["details"]
        assert detail.startswith("nms.json:") and says in detail


def test_a_zoo_script_fits_its_own_model_and_no_other(cli, corpus, vendor):
    scripts = vendor / "zoo/v2.18/cfg/alls/generic"
    model = corpus / "models/yolov8n_640.onnx"
    assert errors(cli, model, "--script", scripts / "yolov8n.alls") == ["decode-tail"]
    assert errors(cli, model, "--script", scripts / "yolov11n.alls") == [
        "decode-tail",
        "script-layer",
        "nms-config",
    ]
