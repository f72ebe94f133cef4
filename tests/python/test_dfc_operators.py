"""The rules about ops and their forms: what `check` says, and that `export` keeps the model's function."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from checks import all_findings
from dfc_exports import assert_exports
from support import Net

SHAPE = [1, 4, 8, 8]
FLOAT = TensorProto.FLOAT


def floats(*values):
    return np.array(values, np.float32)


def sandwich(folder, middle, opset=17, channels=4, first=True, last=True):
    """`middle` between two convolutions, so that it cannot simply go to the host."""
    net = Net(opset=opset)
    x = net.input("x", SHAPE)
    y = middle(net, net.conv(x, 4, 4, name="first") if first else x)
    return net.save(folder / "model.onnx", net.conv(y, channels, 4, name="last") if last else y)


def parts_on(manifest, device):
    return [
        onnx.load(manifest["folder"] / part["file"]) for part in manifest["parts"] if part["device"] == device
    ]


def ops_on(manifest, device):
    return {node.op_type for part in parts_on(manifest, device) for node in part.graph.node}


def repairs(manifest):
    return {repair["code"] for repair in manifest["repairs"]}


def transposed(net, x, kernel, **attributes):
    return net.ConvTranspose(
        x,
        net.weights(4, 4, kernel, kernel),
        net.random(4),
        kernel_shape=[kernel] * 2,
        name="it",
        **attributes,
    )


def torch_group_norm(net, x, groups):
    rows = net.Reshape(x, [0, groups, -1])
    normalized = net.InstanceNormalization(
        rows, np.ones(groups, np.float32), np.zeros(groups, np.float32), name="it"
    )
    return net.Reshape(normalized, SHAPE)


def tanh_gelu(net, x, cube):
    gate = net.Tanh(net.Mul(net.Add(x, net.Mul(cube, 0.044715)), 0.7978846))
    return net.Mul(net.Mul(x, 0.5), net.Add(gate, 1.0))


def l2_normalized(net, x):
    return net.Div(x, net.Expand(net.Clip(net.ReduceL2(x, axes=[1]), 1e-12), SHAPE))


def branch(op, x):
    node = helper.make_node(op, [x], [op])
    return helper.make_graph([node], op, [], [helper.make_tensor_value_info(op, FLOAT, None)])


def case(code, middle, gone=None, **options):
    return pytest.param(code, middle, gone, options, id=f"{code}-{gone or ''}")


REWRITES = [
    case(
        "ceil-mode",
        lambda n, x: n.MaxPool(
            x, kernel_shape=[3, 2], strides=[2, 2], pads=[0, 0, 0, 1], ceil_mode=1, name="it"
        ),
    ),
    case(
        "fixed-branch",
        lambda n, x: n.If(
            np.array(False), then_branch=branch("Relu", x), else_branch=branch("Tanh", x), name="it"
        ),
        "If",
    ),
    case(
        "computed-constant",
        lambda n, x: n.Add(x, n.Tile(n.random(1, 2, 1, 1), [1, 2, 1, 1], name="it")),
        "Tile",
    ),
    case(
        "computed-constant",
        lambda n, x: n.Mul(x, n.Cast(n.Gather(n.Shape(x), 1), to=FLOAT, name="it")),
        "Shape",
    ),
    case("idle-node", lambda n, x: n.Cast(n.Dropout(n.Identity(x), name="it"), to=FLOAT), "Identity"),
    case("idle-node", lambda n, x: n.Identity(n.Dropout(x, name="it")), "Dropout", last=False),
    case("kernel-shape", lambda n, x: n.Conv(x, n.weights(4, 4, 3, 1), name="it")),
    case("omitted-attribute", lambda n, x: n.LeakyRelu(x, name="it")),
    case("omitted-attribute", lambda n, x: n.Add(*n.Split(x, axis=1, outputs=2, name="it")), channels=2),
    case(
        "omitted-attribute",
        lambda n, x: n.Conv(x, n.weights(4, 4, 3, 2), strides=[2, 1], auto_pad="SAME_LOWER", name="it"),
    ),
    case(
        "omitted-attribute",
        lambda n, x: n.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER", name="it"),
    ),
    case(
        "reshape-allowzero",
        lambda n, x: n.Reshape(n.Relu(n.Reshape(x, [1, 4, 64], allowzero=1, name="it")), SHAPE),
    ),
    case("resize-sizes", lambda n, x: n.Resize(x, "", "", [1, 4, 16, 24], mode="linear", name="it")),
    case("fused-op", lambda n, x: n.Gelu(x, name="it"), "Gelu", opset=20),
    case("fused-op", lambda n, x: n.Gelu(x, approximate="tanh", name="it"), "Gelu", opset=20),
    case("fused-op", lambda n, x: n.Mish(x, name="it"), "Mish", opset=18),
    case("fused-op", lambda n, x: n.Selu(x, name="it"), "Selu"),
    case("fused-op", lambda n, x: n.ReduceL1(x, [1], name="it"), "ReduceL1", opset=18, channels=1),
    case("fused-op", lambda n, x: n.Attention(x, n.Tanh(x), n.Sigmoid(x), name="it"), "Attention", opset=23),
    case(
        "recent-op",
        lambda n, x: n.GroupNormalization(x, n.random(4), n.random(4), num_groups=2, name="it"),
        "GroupNormalization",
        opset=21,
    ),
    case(
        "recent-op", lambda n, x: n.RMSNormalization(x, n.random(8), name="it"), "RMSNormalization", opset=23
    ),
    case("recent-op", lambda n, x: n.Swish(x, alpha=1.7, name="it"), "Swish", opset=24),
    case("einsum", lambda n, x: n.Einsum(x, n.Tanh(x), equation="bhid,bhjd->bhji", name="it"), "Einsum"),
    case("power", lambda n, x: n.Pow(x, 3.0, name="it")),
    case("power", lambda n, x: n.Pow(n.Sigmoid(x), -0.5, name="it"), "Pow"),
    case("noisy-arithmetic", lambda n, x: n.Max(x, n.Tanh(x), name="it"), "Max"),
    case("noisy-arithmetic", lambda n, x: n.Mul(x, x, name="it"), "Mul"),
    case(
        "comparison", lambda n, x: n.Cast(n.LessOrEqual(n.Relu(x), 0.0, name="it"), to=FLOAT), "LessOrEqual"
    ),
    case(
        "comparison",
        lambda n, x: n.Cast(n.GreaterOrEqual(n.Clip(x, -1.0, 0.5), 0.5, name="it"), to=FLOAT),
        "GreaterOrEqual",
    ),
    case("comparison", lambda n, x: n.Cast(n.Not(n.Greater(x, 0.0), name="it"), to=FLOAT), "Not"),
    case("transposed-conv", lambda n, x: transposed(n, x, 2, strides=[2, 2]), "ConvTranspose"),
    case("transposed-conv", lambda n, x: transposed(n, x, 4, strides=[4, 4]), "ConvTranspose"),
    case(
        "transposed-conv",
        lambda n, x: transposed(n, x, 3, strides=[2, 2], pads=[1] * 4, output_padding=[1, 1]),
    ),
    case("dilated-width", lambda n, x: n.Relu(n.conv(x, 4, 4, dilations=[3, 3], name="it"))),
    case("single-group-norm", lambda n, x: torch_group_norm(n, x, 1), "InstanceNormalization"),
    case("backward-slice", lambda n, x: n.Slice(x, [-1], [-99], [1], [-1], name="it"), "Slice"),
    case(
        "space-to-depth", lambda n, x: n.SpaceToDepth(x, blocksize=2, name="it"), "SpaceToDepth", channels=16
    ),
    case("pad-mode", lambda n, x: n.Pad(x, [0, 0, 2, 1, 0, 0, 0, 3], mode="reflect", name="it"), "Pad"),
    case("pad-mode", lambda n, x: n.Pad(x, [0, 0, 2, 1, 0, 0, 0, 3], mode="edge", name="it"), "Pad"),
    case(
        "pad-mode", lambda n, x: n.Pad(x, [0, 0, 2, 1, 0, 0, 0, 3], mode="wrap", name="it"), "Pad", opset=19
    ),
    case("expand", lambda n, x: n.Mul(x, n.Expand(n.GlobalAveragePool(x), SHAPE, name="it")), "Expand"),
    case("expand", lambda n, x: n.Expand(n.ReduceMean(x, axes=[1, 3]), SHAPE, name="it"), "Expand"),
    case("reduce-extreme", lambda n, x: n.ReduceMax(x, axes=[2, 3], name="it"), "ReduceMax"),
    case("reduce-extreme", lambda n, x: n.ReduceMin(x, axes=[-2], name="it"), "ReduceMin"),
]


@pytest.mark.parametrize(("code", "middle", "gone", "options"), REWRITES)
def test_a_form_is_found_and_rewritten_in_place(cli, code, middle, gone, options):
    path = sandwich(cli.folder, middle, **options)
    assert "it" in all_findings(cli, path)[code]["onnx_nodes"]
    manifest = assert_exports(cli, path)
    assert code in repairs(manifest)
    assert gone not in ops_on(manifest, "npu") | ops_on(manifest, "host")
    (part,) = [part for part in manifest["parts"] if part["device"] == "npu"]
    assert code not in all_findings(cli, manifest["folder"] / part["file"])


def test_attention_over_merged_heads_with_a_mask_is_spelled_out(cli):
    net = Net(opset=23)
    x = net.input("x", [1, 8, 16])
    operands = [net.MatMul(x, net.weights(16, 16)) for _ in range(3)]
    y = net.Attention(*operands, net.random(8, 8), q_num_heads=2, kv_num_heads=2)
    manifest = assert_exports(cli, net.save(cli.folder / "model.onnx", net.MatMul(y, net.weights(16, 16))))
    assert "Attention" not in ops_on(manifest, "npu") | ops_on(manifest, "host")


NEAR_MISSES = [
    case(
        "run-time-op",
        lambda n, x: n.If(np.array(True), then_branch=branch("Relu", x), else_branch=branch("Tanh", x)),
    ),
    case("kernel-shape", lambda n, x: n.conv(x, 4, 4)),
    case("ceil-mode", lambda n, x: n.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)),
    case("reshape-allowzero", lambda n, x: n.Reshape(x, SHAPE, allowzero=0)),
    case("resize-sizes", lambda n, x: n.Resize(x, "", "", [1, 4, 13, 13], mode="linear")),
    case("power", lambda n, x: n.Pow(x, 2.0)),
    case("power", lambda n, x: tanh_gelu(n, x, n.Pow(x, 3.0))),
    case("noisy-arithmetic", lambda n, x: tanh_gelu(n, x, n.Mul(x, n.Mul(x, x)))),
    case("noisy-arithmetic", lambda n, x: n.Max(x, 0.0)),
    case("comparison", lambda n, x: n.Cast(n.Greater(x, 0.0), to=FLOAT)),
    case("transposed-conv", lambda n, x: transposed(n, x, 4, strides=[2, 2], pads=[1] * 4)),
    case("dilated-width", lambda n, x: n.Conv(x, n.weights(4, 4, 3, 3), dilations=[2, 2], pads=[2] * 4)),
    case("single-group-norm", lambda n, x: torch_group_norm(n, x, 2)),
    case("backward-slice", lambda n, x: n.Slice(x, [0], [8], [2], [2])),
    case("pad-mode", lambda n, x: n.Pad(x, [0, 0, 1, 1] * 2)),
    case("bicubic-resize", lambda n, x: n.Resize(x, "", floats(1, 1, 2, 2), mode="linear")),
    case("expand", l2_normalized),
    case("reduce-extreme", lambda n, x: n.ReduceMax(x, axes=[1]), channels=1),
    case("unparsed-op", lambda n, x: n.Mul(n.Mul(x, n.Add(n.Erf(n.Div(x, 1.4142135)), 1.0)), 0.5)),
    case("unsigned-matmul", lambda n, x: n.MatMul(n.Relu(x), x)),
    case("renormalized-softmax", lambda n, x: n.Div(x, n.ReduceSum(x, [1]))),
    case("unknown-op", lambda n, x: n.HardSwish(x)),
]


@pytest.mark.parametrize(("code", "middle", "gone", "options"), NEAR_MISSES)
def test_a_near_miss_is_not_flagged(cli, code, middle, gone, options):
    assert code not in all_findings(cli, sandwich(cli.folder, middle, **options))


NO_REWRITE = [
    case("run-time-op", lambda n, x: run_time_branch(n, x, name="it"), "If"),
    case("unsupported-op", lambda n, x: n.GridSample(x, n.random(1, 8, 8, 2), name="it"), "GridSample"),
    case("unparsed-op", lambda n, x: n.Sin(x, name="it"), "Sin"),
    case("unparsed-op", lambda n, x: n.Erf(x, name="it"), "Erf"),
    case("floor", lambda n, x: n.Floor(x, name="it"), "Floor"),
    case("backward-slice", lambda n, x: n.Slice(x, [-1], [-99], [3], [-1], name="it"), "Slice"),
    case(
        "bicubic-resize", lambda n, x: n.Resize(x, "", floats(1, 1, 2, 2), mode="cubic", name="it"), "Resize"
    ),
]


@pytest.mark.parametrize(("code", "middle", "op", "options"), NO_REWRITE)
def test_an_op_with_no_rewrite_goes_to_the_host_only_at_an_edge(cli, code, middle, op, options):
    finding = all_findings(cli, sandwich(cli.folder, middle, **options))[code]
    assert (finding["severity"], finding["onnx_nodes"]) == ("error", ["it"])
    assert "--split-at" in finding["fix"]
    for edge in ("first", "last"):
        manifest = assert_exports(cli, sandwich(cli.folder, middle, **{edge: False}))
        assert op in ops_on(manifest, "host")
        assert op not in ops_on(manifest, "npu")
        assert "Conv" not in ops_on(manifest, "host")


@pytest.mark.parametrize(
    ("code", "middle"),
    [
        ("unknown-op", lambda n, x: n.Celu(x, name="it")),
        ("unsigned-matmul", lambda n, x: n.MatMul(x, n.Transpose(n.Relu(x), perm=[0, 1, 3, 2]), name="it")),
    ],
)
def test_a_doubt_is_only_a_warning(cli, code, middle):
    finding = all_findings(cli, sandwich(cli.folder, middle))[code]
    assert (finding["severity"], finding["onnx_nodes"]) == ("warning", ["it"])


def renormalized(net, x):
    u = net.Softmax(x, axis=3)
    return net.Div(u, net.Add(net.ReduceSum(u, [1]), 1e-4), name="it")


def fake_quantized(net, x):
    grid = (0.01, np.uint8(20))
    return net.DequantizeLinear(net.QuantizeLinear(x, *grid), *grid, name="it")


@pytest.mark.parametrize(
    ("code", "middle", "least_snr"),
    [
        ("renormalized-softmax", renormalized, 50),
        ("quantized-graph", fake_quantized, 35),
        (
            "bicubic-resize",
            lambda n, x: n.Resize(n.Sigmoid(x), "", floats(1, 1, 2, 2), mode="cubic", name="it"),
            20,
        ),
    ],
)
def test_an_approximation_is_made_on_request(cli, code, middle, least_snr):
    path = sandwich(cli.folder, middle)
    assert all_findings(cli, path)[code]["onnx_nodes"] == ["it"]
    assert code in repairs(assert_exports(cli, path, flags=["--approximate"], least_snr=least_snr))


def recurrent_model(folder, op, steps, **attributes):
    net = Net()
    features = net.conv(net.input("x", [1, 4, 1, steps]), 4, 4)
    sequence = net.Transpose(net.Squeeze(features, [2]), perm=[2, 0, 1])
    gates = 4 * (4 if op == "LSTM" else 3)
    y = net.node(
        op,
        sequence,
        net.weights(1, gates, 4),
        net.weights(1, gates, 4),
        hidden_size=4,
        name="it",
        **attributes,
    )
    return net.save(folder / "model.onnx", net.MatMul(y, net.weights(4, 3)))


@pytest.mark.parametrize(("op", "steps"), [("LSTM", 17), ("GRU", 4)])
def test_a_recurrence_goes_to_the_host_with_its_head(cli, op, steps):
    path = recurrent_model(cli.folder, op, steps)
    assert all_findings(cli, path)["recurrence"]["export_repairs"]
    assert {op, "MatMul"} <= ops_on(assert_exports(cli, path), "host")


def test_a_short_lstm_only_loses_its_default_activations(cli):
    path = recurrent_model(cli.folder, "LSTM", 16, activations=["Sigmoid", "Tanh", "Tanh"])
    found = all_findings(cli, path)
    assert "recurrence" not in found
    assert found["lstm-activations"]["onnx_nodes"] == ["it"]
    assert_exports(cli, path)


def run_time_branch(net, x, **attributes):
    condition = net.Greater(net.ReduceSum(x, keepdims=0), 0.0)
    return net.If(
        condition, then_branch=branch("Softmax", x), else_branch=branch("LogSoftmax", x), **attributes
    )


FORMS_BY_OPSET = [
    (7, lambda n, x: n.Upsample(x, scales=[1.0, 1.0, 2.0, 2.0])),
    (9, lambda n, x: n.Upsample(x, floats(1, 1, 2, 3), mode="linear")),
    (
        9,
        lambda n, x: n.Slice(
            n.Pad(n.Clip(x, max=0.5), pads=[0, 0, 1, 2] * 2, value=1.0), starts=[1], ends=[7], axes=[2]
        ),
    ),
    (9, lambda n, x: n.TopK(n.Dropout(x, ratio=0.3), k=3, outputs=2)[0]),
    (10, lambda n, x: n.Resize(x, floats(1, 1, 0.6, 0.6))),
    (11, lambda n, x: n.Resize(x, floats(), floats(), [1, 4, 11, 11])),
    (11, lambda n, x: n.Unsqueeze(n.Squeeze(n.ReduceSum(x, axes=[2]), axes=[2]), axes=[3])),
    (11, lambda n, x: n.Concat(*n.Split(x, axis=1, split=[1, 3], outputs=2)[::-1], axis=1)),
    (11, lambda n, x: n.Softmax(x)),
    (12, lambda n, x: n.Softmax(n.GlobalAveragePool(x))),
    (12, run_time_branch),
    (18, lambda n, x: n.ReduceMean(x, [-1])),
    (18, lambda n, x: n.Concat(*n.Split(x, axis=2, num_outputs=3, outputs=3)[::-1], axis=2)),
    (18, lambda n, x: n.Pad(x, [1, 2, 3, 0], "", [3, -2])),
    (18, lambda n, x: n.Resize(x, "", floats(2, 3), axes=[3, 2], antialias=0)),
    (19, lambda n, x: n.Resize(x, "", "", [5, 9], axes=[2, 3], mode="linear")),
    (19, lambda n, x: n.AveragePool(x, kernel_shape=[2, 2], dilations=[1, 1])),
    (20, lambda n, x: n.GridSample(x, n.random(1, 8, 8, 2), mode="linear")),
    # The host's part keeps opset 20 for the Gelu, so the nodes round it must get their newer forms back.
    (20, lambda n, x: n.ReduceMean(n.Gelu(n.GridSample(x, n.random(1, 8, 8, 2), mode="linear")), [1])),
    (21, run_time_branch),
]


@pytest.mark.parametrize(("opset", "middle"), FORMS_BY_OPSET)
def test_the_chip_gets_an_opset_from_13_to_17(cli, opset, middle):
    manifest = assert_exports(cli, sandwich(cli.folder, middle, opset, last=False))
    assert "opset" in repairs(manifest)
    for part in parts_on(manifest, "npu"):
        assert (part.opset_import[0].version, part.ir_version) == ((13, 7) if opset < 13 else (17, 8))


def test_dfc_5_gets_opset_15(cli):
    path = sandwich(cli.folder, lambda n, x: n.Clip(x, min=0.0), opset=9)
    (part,) = parts_on(assert_exports(cli, path, target="hailo10h"), "npu")
    assert part.opset_import[0].version == 15


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_floats_stay_on_the_host(cli, dtype):
    net = Net()
    y = net.Gemm(
        net.input("x", [1, 16], dtype), net.weights(16, 8).astype(dtype), net.random(8).astype(dtype)
    )
    onnx.save(onnx.shape_inference.infer_shapes(net.model(net.Relu(y))), cli.folder / "model.onnx")
    manifest = assert_exports(cli, "model.onnx", least_snr=60)
    (part,) = parts_on(manifest, "npu")
    assert {tensor.data_type for tensor in part.graph.initializer} == {FLOAT}
    assert {port.type.tensor_type.elem_type for port in [*part.graph.input, *part.graph.output]} == {FLOAT}
    assert ops_on(manifest, "host") == {"Cast"}
