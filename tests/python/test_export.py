import json

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import headrace
import heads
from support import Net, reference, snr
from test_eval import coco_detection, coco_scores


def optimized_session(path):
    """ONNX Runtime as users run it, with its integer kernels, but not those that saturate."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def exported(cli, program):
    program.save(cli.folder / "m.hrp")
    cli("export", "m.hrp", "--to", "qdq", "-o", "qdq.onnx")
    model = onnx.load(cli.folder / "qdq.onnx")
    onnx.checker.check_model(model, full_check=True)
    for ports, written in ((program.inputs, model.graph.input), (program.outputs, model.graph.output)):
        for port, value in zip(ports, written, strict=True):
            kind = value.type.tensor_type
            sizes = tuple(dim.dim_value if dim.HasField("dim_value") else None for dim in kind.shape.dim)
            assert port == (value.name, helper.tensor_dtype_to_np_dtype(kind.elem_type), sizes)
    return model


def convolutional(net):
    x = net.input("x", [1, 3, 16, 16])
    x = net.Conv(
        x,
        net.weights(16, 3, 3, 3) * heads.floats(np.geomspace(0.1, 3, 16))[:, None, None, None],
        pads=[1] * 4,
    )
    x = net.Mul(x, net.Sigmoid(x))
    left, right = net.Split(net.HardSwish(net.conv(x, 16, 16, groups=16)), axis=1, outputs=2)
    right = net.Relu(net.Add(right, net.conv(right, 8, 8)))
    small = net.MaxPool(net.Concat(left, right, axis=1), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    gate = net.Sigmoid(net.conv(net.GlobalAveragePool(small), 16, 16, kernel=1))
    large = net.Resize(net.Mul(small, gate), "", [1.0, 1, 2, 2])
    return [net.conv(net.LeakyRelu(net.conv(net.Concat(large, x, axis=1), 32, 16)), 16, 5, stride=2)]


def attention(net):
    x = net.input("x", [1, 12, 32])
    normal = net.LayerNormalization(x, net.random(32), net.random(32))
    q, k, v = (
        net.Transpose(net.Reshape(net.MatMul(normal, net.weights(32, 32)), [1, 12, 4, 8]), perm=order)
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    mask = heads.floats(np.triu(np.full((12, 12), -1e4), 1))
    mixed = net.MatMul(net.Softmax(net.Add(net.Mul(net.MatMul(q, k), 0.35), mask)), v)
    x = net.Add(
        x, net.MatMul(net.Reshape(net.Transpose(mixed, perm=[0, 2, 1, 3]), [1, 12, 32]), net.weights(32, 32))
    )
    return [net.MatMul(net.Erf(net.MatMul(x, net.weights(32, 32))), net.weights(32, 7))]


@pytest.mark.parametrize(
    ("settings", "stored"),
    [
        ({}, TensorProto.UINT8),
        ({"min_snr": 60}, TensorProto.UINT16),
        ({"compression_level": 5}, TensorProto.INT4),
    ],
    ids=["8 bits", "16 bits", "4 bits"],
)
@pytest.mark.parametrize("build", [convolutional, attention])
def test_the_export_rounds_as_the_engine_does(cli, build, settings, stored):
    net = Net()
    source = net.model(*build(net))
    samples = net.random(16, *(dim.dim_value for dim in source.graph.input[0].type.tensor_type.shape.dim))
    program = headrace.compile(source, samples, target="cpu", quiet=True, **settings)
    model = exported(cli, program)
    assert stored in {tensor.data_type for tensor in model.graph.initializer}

    fused = optimized_session(cli.folder / "qdq.onnx")
    runs = [
        [
            *program.run(x).values(),
            *reference(source, {"x": x}).values(),
            *reference(model, {"x": x}).values(),
            *fused.run(None, {"x": x}),
        ]
        for x in samples
    ]
    engine, in_float, plain, optimized = np.stack(runs, 1)
    # Sums in float fall on the other side of a rounding now and then.
    assert snr(engine, plain) > snr(in_float, engine) + 6
    assert snr(in_float, optimized) > snr(in_float, engine) - 1


def body(nodes, inputs, outputs):
    ports = [helper.make_tensor_value_info(*port) for port in inputs]
    return helper.make_graph(nodes, "body", ports, list(map(helper.make_empty_tensor_value_info, outputs)))


def control(net, x):
    then, otherwise = (body([helper.make_node(op, [x], [op])], [], [op]) for op in ("Neg", "Abs"))
    chosen = net.If(net.Less(net.ReduceSum(x, keepdims=0), 0.0), then_branch=then, else_branch=otherwise)
    turn = body(
        [
            helper.make_node("Mul", ["sum", x], ["next"]),
            helper.make_node("Tanh", ["sum"], ["item"]),
            helper.make_node("Identity", ["go"], ["on"]),
        ],
        [
            ("turn", TensorProto.INT64, []),
            ("go", TensorProto.BOOL, []),
            ("sum", TensorProto.FLOAT, [1, 4, 6, 8]),
        ],
        ["on", "next", "item"],
    )
    return net.Loop(
        net.Add(net.ArgMax(net.Reshape(x, [-1]), keepdims=0), 2), True, net.Tanh(chosen), body=turn, outputs=2
    )


def recurrent(op, gates, outputs, **attributes):
    def build(net, x):
        weights = net.weights(2, gates * 5, 8), net.weights(2, gates * 5, 5), net.random(2, gates * 10)
        return net.node(
            op,
            net.Reshape(x, [6, 4, 8]),
            *weights,
            hidden_size=5,
            direction="bidirectional",
            outputs=outputs,
            **attributes,
        )

    return build


def integers(net, x):
    whole = net.Cast(net.Mul(x, 20.0), to=TensorProto.INT64)
    small = net.Cast(net.Abs(net.Mul(x, 20.0)), to=TensorProto.UINT8)
    results = [
        net.node(op, whole, 7)
        for op in ("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "BitwiseXor", "Equal")
    ]
    either = net.Or(net.Less(x, -1.0), net.Not(net.LessOrEqual(x, 1.0)))
    return [
        *results,
        net.Mod(whole, 7, fmod=1),
        net.BitShift(small, np.uint8(3), direction="LEFT"),
        net.Where(either, x, 0.5),
        either,
    ]


def dynamic(net, x):
    found = net.NonZero(net.Greater(x, 1.0))
    count = net.Shape(found, start=1)
    flat = net.Slice(net.Reshape(x, [-1]), [0], count)
    return [
        net.Reshape(flat, net.Concat([1], count, axis=0)),
        net.Expand([1.0], count),
        net.Range(0, net.Squeeze(count), 2),
        net.GatherND(x, net.Transpose(found)),
    ]


def indexing(net, x):
    best, places = net.TopK(x, [3], axis=2, outputs=2)
    return [
        net.GatherElements(x, places, axis=2),
        net.ScatterElements(x, places, best, axis=2, reduction="add"),
        net.ScatterND(x, [[0, 2]], net.random(1, 6, 8)),
        net.Gather(x, [[1, 0], [3, 3]], axis=1),
        net.CumSum(x, 2, reverse=1, exclusive=1),
    ]


def moves(net, x):
    y = net.conv(x, 4, 4)
    return [
        net.Slice(y, [-1, 1], [-99, 3], [3, 1], [-2, 1]),
        net.Pad(y, [0, 1, 0, 2, 0, 0, 3, 0], 1.5),
        net.Pad(y, [0, 0, 1, 2, 0, 0, 3, 0], mode="reflect"),
        net.Expand(y, [2, 1, 1, 1]),
        net.DepthToSpace(y, blocksize=2),
        net.Add(y, net.random(6, 1)),
        x,
    ]


def windows(net, x):
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
    pools = [net.AveragePool(x, count_include_pad=counted, **window) for counted in (0, 1)]
    resized = [net.Resize(x, "", "", [1, 4, 9, 5], mode=mode) for mode in ("nearest", "linear", "cubic")]
    return [
        *pools,
        *resized,
        net.MaxPool(x, **window),
        net.ConvTranspose(x, net.weights(4, 2, 3, 3), strides=[2, 2]),
    ]


def statistics(net, x):
    power = net.ReduceMean(net.Pow(x, 2.0), [-1])
    reductions = [net.node(f"Reduce{kind}", x, [1, 2]) for kind in ("Sum", "Mean", "Max", "Min", "Prod")]
    return [
        *reductions,
        net.Mul(net.Div(x, net.Sqrt(net.Add(power, 1e-5))), net.random(8)),
        net.InstanceNormalization(x, net.random(4), net.random(4)),
        net.LogSoftmax(x, axis=1),
    ]


def functions(net, x):
    names = "Elu Softplus Exp Sin Cos Abs Sign Floor Ceil Round "
    names += "Tan Atan Sinh Cosh Asinh ThresholdedRelu Reciprocal Gelu"
    inside = [net.node(op, net.Sigmoid(x)) for op in ("Log", "Sqrt", "Asin", "Acos", "Atanh")]
    pairs = [net.node(op, x, net.Cos(x)) for op in ("PRelu", "Min", "Max", "Div")]
    return [
        *(net.node(op, x) for op in names.split()),
        *inside,
        *pairs,
        net.Mod(x, 0.3, fmod=1),
        net.Softsign(x),
    ]


def vision(net, x):
    boxes, scores = net.Reshape(x, [1, 48, 4]), net.Reshape(x, [1, 4, 48])
    return [
        net.NonMaxSuppression(boxes, scores, [5], [0.3]),
        net.GridSample(x, net.random(1, 3, 5, 2), padding_mode="border"),
        net.RoiAlign(x, [[0.5, 1, 6, 4]], [0], output_height=2, output_width=3),
    ]


BUILDERS = {
    build.__name__: build
    for build in (control, integers, dynamic, indexing, moves, windows, statistics, functions, vision)
}
BUILDERS |= {
    "rnn": recurrent("RNN", 1, 2),
    "gru": recurrent("GRU", 3, 2, linear_before_reset=1),
    "lstm": recurrent("LSTM", 4, 3, clip=1.0),
}


@pytest.mark.parametrize("name", BUILDERS)
def test_every_op_keeps_its_meaning(cli, name):
    net = Net(opset=20)
    source = net.model(*BUILDERS[name](net, net.input("x", [1, 4, 6, 8])))
    model = exported(cli, headrace.load(source))
    for x in net.random(3, 1, 4, 6, 8) / 2:
        got = reference(model, {"x": x})
        for key, wanted in reference(source, {"x": x}).items():
            np.testing.assert_allclose(got[key], wanted, rtol=1e-4, atol=1e-5, err_msg=key, strict=True)


def test_each_kind_of_file_gives_the_same_export_with_its_class_names(cli):
    detector = heads.Yolov8()
    detector.net.save(cli.folder / "m.onnx", *detector.outputs, names=str(["a", "b's", "c"]))
    np.save(cli.folder / "x.npy", detector.net.random(8, 3, heads.HEIGHT, heads.WIDTH))
    cli("compile", "m.onnx", "--calib", "x.npy", "-o", "m.hrp")
    cli("optimize", "m.onnx", "--calib", "x.npy", "-o", "m.hra")
    files = set()
    for source in (["m.hrp"], ["m.hra"], ["m.onnx", "--calib", "x.npy"]):
        cli("export", *source, "--to", "qdq", "-o", "qdq.onnx")
        files.add((cli.folder / "qdq.onnx").read_bytes())
    (file,) = files
    assert onnx.load_from_string(file).metadata_props[0].value == r"{0: 'a', 1: 'b\'s', 2: 'c'}"

    cli.fails("export", "m.onnx", "--to", "qdq", "-o", "q.onnx", code="calib-needed", says="--calib")
    cli.fails("export", "m.hrp", "--to", "tflite", "-o", "q.onnx", code="usage", says="the choices are qdq")
    cli.fails(
        "export", "m.onnx", "--to", "qdq", "-o", "m.onnx", code="usage", says="would overwrite an input"
    )


def test_what_cannot_be_said_is_refused_by_name(cli):
    net = Net()
    states = net.RNN(
        net.input("x", [2, 1, 3]),
        net.weights(1, 4, 3),
        net.weights(1, 4, 4),
        hidden_size=4,
        activations=["Softsign"],
        name="memory",
    )
    headrace.load(net.model(states)).save(cli.folder / "m.hrp")
    cli.fails("export", "m.hrp", "--to", "qdq", "-o", "q.onnx", code="export-unsupported", says="(memory)")
    assert not (cli.folder / "q.onnx").exists()


def test_unsigned_weights_of_four_bits_stay_unsigned(cli):
    net = Net(opset=21)
    net.initializers.append(helper.make_tensor("codes", TensorProto.UINT4, [4, 1, 1], [15, 0, 8, 7]))
    scores = net.Sigmoid(net.conv(net.input("x", [1, 3, 8, 8]), 3, 4))
    y = net.Mul(scores, net.DequantizeLinear("codes", net.ReduceMax(scores, keepdims=0)))
    net.save(cli.folder / "m.onnx", y)
    np.save(cli.folder / "x.npy", net.random(16, 3, 8, 8))
    cli("export", "m.onnx", "--calib", "x.npy", "--to", "dfc", "--hw-arch", "hailo8", "-o", "dfc")
    stored = [t for path in (cli.folder / "dfc").rglob("*.onnx") for t in onnx.load(path).graph.initializer]
    assert {tensor.data_type for tensor in stored if tensor.name == "codes"} == {TensorProto.UINT4}


def preparation(program, settings):
    """From an image file to the program's inputs."""
    net, (port,) = Net(), program.inputs
    identity = headrace.load(net.model(net.input(port.name, port.shape)), **settings)
    return identity.run_image


def yolov8_boxes(output):
    return output[0, :4].T, output[0, 4:].T


def yolox_boxes(output):
    sides = [416 // stride for stride in heads.STRIDES]
    cells = np.concatenate([np.indices((side, side))[::-1].reshape(2, -1).T for side in sides])
    strides = np.repeat(heads.STRIDES, np.square(sides))[:, None]
    boxes = np.concatenate([output[0, :, :2] + cells, np.exp(output[0, :, 2:4])], 1) * strides
    return boxes, output[0, :, 4:5] * output[0, :, 5:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings", "decode"),
    [
        ("yolox_nano_416", {"preprocess": "raw", "bgr": True}, yolox_boxes),
        ("yolo11n_320", {"preprocess": "ultralytics"}, yolov8_boxes),
    ],
)
def test_a_trained_detector_scores_the_same_in_onnx_runtime(cli, corpus, name, settings, decode):
    settings = {"resize_mode": "letterbox-corner", "quiet": True, **settings}
    program = headrace.compile(corpus / f"models/{name}.onnx", corpus / "coco/calib", **settings)
    exported(cli, program)
    session, prepare = optimized_session(cli.folder / "qdq.onnx"), preparation(program, settings)
    annotations = json.loads((corpus / "coco/instances_val.json").read_text())
    categories = sorted(category["id"] for category in annotations["categories"])
    found = [], []
    for image in annotations["images"]:
        x = prepare(corpus / "coco/val" / image["file_name"])
        scale = max(image["width"], image["height"]) / program.inputs[0].shape[-1]
        for kept, output in zip(found, [*program.run(x).values(), *session.run(None, x)], strict=True):
            boxes, scores = decode(output)
            anchors, classes = np.nonzero(scores > 0.01)
            edges, scores = heads.corners(*np.split(boxes[anchors] * scale, 2, 1)), scores[anchors, classes]
            sized = np.concatenate([edges[:, :2], edges[:, 2:] - edges[:, :2]], 1)
            for at in cv2.dnn.NMSBoxesBatched(sized.tolist(), scores.tolist(), classes.tolist(), 0, 0.65):
                kept.append(coco_detection(image["id"], categories[classes[at]], scores[at], edges[at]))
    ours, theirs = (coco_scores(corpus / "coco/instances_val.json", kept)[0] for kept in found)
    assert ours > 25
    assert theirs == pytest.approx(ours, abs=0.3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("mobilenet_v1_025_224", {"mean": 127.5, "std": 127.5}),
        ("squeezenet_v11_227", {"mean": (104, 117, 123), "bgr": True}),
    ],
)
def test_a_trained_classifier_scores_the_same_in_onnx_runtime(cli, corpus, name, settings):
    program = headrace.compile(
        corpus / f"models/{name}.onnx", corpus / "imagenet/train", quiet=True, **settings
    )
    exported(cli, program)
    session, prepare = optimized_session(cli.folder / "qdq.onnx"), preparation(program, settings)
    right = []
    for line in (corpus / "imagenet/val/labels.tsv").read_text().splitlines():
        file, index = line.split("\t")
        x = prepare(corpus / "imagenet/val" / file)
        outputs = [*program.run(x).values(), *session.run(None, x)]
        right.append([output[0, -1000:].argmax() == int(index) for output in outputs])
    ours, theirs = 100 * np.mean(right, 0)
    assert ours > 50
    assert theirs == pytest.approx(ours, abs=0.3)
