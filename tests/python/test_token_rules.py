"""What `check` finds in sequences, attention and oversized layers, and how `export` repairs it."""

import json

import numpy as np
import onnx
import pytest

from checks import all_findings
from dfc_exports import assert_exports, random_inputs, run_parts
from sequences import Transformer, grouped_queries, rotary, split_channels, token_model
from support import Net, reference, snr

TOKENS = 516
COUNTS = {"selection-matmul", "token-concat", "token-edge", "token-edge-risk"}


def vit(tokens=TOKENS, width=32, heads=2):
    return Transformer(tokens, width, heads)


def saved(cli, net, *outputs):
    model = onnx.shape_inference.infer_shapes(net.model(*outputs), data_prop=True)
    onnx.save(model, cli.folder / "model.onnx")
    return cli.folder / "model.onnx"


def node_of(tensor):
    return tensor.removesuffix(":0")


def chip_graphs(manifest):
    files = [manifest["folder"] / part["file"] for part in manifest["parts"] if part["device"] == "npu"]
    assert files
    return [onnx.shape_inference.infer_shapes(onnx.load(file), data_prop=True).graph for file in files]


def shapes_in(graph):
    values = [*graph.input, *graph.value_info, *graph.output]
    shapes = {value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in values}
    return shapes | {constant.name: list(constant.dims) for constant in graph.initializer}


def nodes_of(manifest, op):
    return [node for graph in chip_graphs(manifest) for node in graph.node if node.op_type == op]


def assert_pads(cli, path, attentions=0, **settings):
    """No edge or Concat has an odd long axis, and the attention is still on the NPU."""
    manifest = assert_exports(cli, path, **settings)
    for graph in chip_graphs(manifest):
        shapes = shapes_in(graph)
        joined = [node.output[0] for node in graph.node if node.op_type == "Concat"]
        for name in [*(port.name for port in [*graph.input, *graph.output]), *joined]:
            assert all(size > 0 and (size < 100 or size % 8 == 0) for size in shapes[name]), (
                name,
                shapes[name],
            )
    assert len(nodes_of(manifest, "Softmax")) == attentions
    return manifest


def patches(net, height, width):
    image = net.input("image", [1, 3, 2 * height, 2 * width])
    grid = net.Conv(image, net.weights(net.width, 3, 2, 2), kernel_shape=[2, 2], strides=[2, 2])
    return net.Transpose(net.Reshape(grid, [1, net.width, -1]), perm=[0, 2, 1])


def with_learned_tokens(net, x, *counts):
    x = net.Concat(*(net.random(1, count, net.width) for count in counts), x, axis=1)
    return net.Add(x, net.random(1, net.tokens, net.width))


# The three forms of the report.


@pytest.mark.parametrize(("form", "blocks"), [("assembly", 0), ("whole", 2)])
@pytest.mark.parametrize(("width", "heads"), [(32, 2), pytest.param(768, 12, marks=pytest.mark.slow)])
def test_selection_matrices(cli, form, blocks, width, heads):
    net = vit(width=width, heads=heads)
    path = saved(cli, net, token_model(net, form, blocks))
    finding = all_findings(cli, path)["selection-matmul"]
    assert finding["severity"] == "error" and "MatMul_0" in finding["onnx_nodes"]
    manifest = assert_pads(cli, path, attentions=blocks)
    for graph in chip_graphs(manifest):
        constants = {constant.name for constant in graph.initializer}
        assert not any(node.op_type == "MatMul" and node.input[0] in constants for node in graph.node)
        pieces = [name for node in graph.node if node.op_type == "Concat" for name in node.input]
        assert pieces and all(shapes_in(graph)[name][-2] % 8 == 0 for name in pieces)


def test_a_token_concat(cli):
    net = vit()
    x = net.rope_block(with_learned_tokens(net, patches(net, 16, 32), 1, 3))
    path = saved(cli, net, net.dense(net.Gather(net.norm(x), 0, axis=1)))
    finding = all_findings(cli, path)["token-concat"]
    assert finding["severity"] == "error" and "Concat_3" in finding["onnx_nodes"]
    (graph,) = chip_graphs(assert_pads(cli, path, attentions=1))
    (concat,) = (node for node in graph.node if node.name == "Concat_3")
    assert [shapes_in(graph)[piece][1] for piece in concat.input] == [8, 512]


@pytest.mark.parametrize(("width", "heads"), [(32, 2), pytest.param(768, 12, marks=pytest.mark.slow)])
def test_a_sequence_at_the_edges(cli, width, heads):
    net = vit(width=width, heads=heads)
    y = token_model(net, "block")
    path = saved(cli, net, y)
    finding = all_findings(cli, path)["token-edge"]
    assert finding["severity"] == "error" and node_of(y) in finding["onnx_nodes"]
    (graph,) = chip_graphs(assert_pads(cli, path, attentions=1))
    assert [shapes_in(graph)[port.name] for port in [*graph.input, *graph.output]] == [[1, 520, width]] * 2


@pytest.mark.parametrize(
    ("tokens", "width", "severity"),
    [
        *((tokens, 768, "error") for tokens in (500, 508, 513, 516, 524)),
        *((tokens, 768, None) for tokens in (512, 520, 528)),
        *((tokens, width, None) for tokens, width in ((77, 640), (250, 512), (500, 384))),
        (197, 768, "warning"),
    ],
)
def test_which_edges_are_flagged(cli, tokens, width, severity):
    net = vit(tokens, width)
    found = all_findings(cli, saved(cli, net, net.dense(net.sequence())))
    assert [found[code]["severity"] for code in COUNTS & set(found)] == ([severity] if severity else [])


def test_an_edge_at_risk_is_padded_too(cli):
    net = vit(197, 768)
    manifest = assert_pads(cli, saved(cli, net, net.dense(net.sequence())))
    assert "token-edge-risk" in [repair["code"] for repair in manifest["repairs"]]


def test_a_vit_of_197_tokens_is_left_alone(cli):
    net = vit(197)
    x = with_learned_tokens(net, patches(net, 14, 14), 1)
    x = net.Add(x, net.attend(*net.fused_qkv(net.norm(x))))
    found = all_findings(cli, saved(cli, net, net.dense(net.Gather(x, 0, axis=1))))
    assert not COUNTS & set(found)
    assert [code for code, finding in found.items() if finding["severity"] == "error"] == []


def test_channels_and_rows_are_not_tokens(cli):
    net = Net()
    spectrum = net.Conv(net.input("x", [1, 513, 1001]), net.weights(513, 513, 1), kernel_shape=[1])
    picture = net.conv(net.input("y", [1, 1, 513, 769]), 1, 1, kernel_shape=[3, 3])
    assert not COUNTS & set(all_findings(cli, saved(cli, net, spectrum, picture)))


# What padding goes through.

FORMS = {
    "separate": lambda net, x: net.attend(*net.separate_qkv(x)),
    "fused-gather": lambda net, x: net.attend(*net.fused_qkv(x, by_gather=True)),
    "fused-channels": split_channels,
    "rope-interleaved": lambda net, x: rotary(net, x, interleaved=True),
    "grouped-queries": grouped_queries,
    "one-key-head": lambda net, x: grouped_queries(net, x, groups=1),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_attention(cli, form):
    net = vit(heads=4)
    assert_pads(cli, saved(cli, net, FORMS[form](net, net.sequence())), attentions=1)


def test_causal_attention_as_pytorch_decomposes_it(cli):
    net = vit()
    causal = np.triu(np.full((TOKENS, TOKENS), -np.inf, np.float32), 1)
    assert_pads(cli, saved(cli, net, net.sdpa(*net.separate_qkv(net.sequence()), causal)), attentions=1)


@pytest.mark.parametrize("first_key", [0, -1], ids=["causal", "an-empty-row"])
def test_the_guard_against_nan_goes_only_if_it_does_nothing(cli, first_key):
    net = Transformer()
    mask = np.triu(np.full((net.tokens, net.tokens), -np.inf, np.float32), first_key + 1)
    path = saved(cli, net, net.sdpa(*net.separate_qkv(net.sequence()), mask))
    assert ("with no key" in json.dumps(all_findings(cli, path)["softmax-nan-guard"])) == (first_key < 0)
    if first_key == 0:
        assert nodes_of(assert_exports(cli, path), "Where") == []


def test_tokens_first_as_in_multihead_attention(cli):
    net = vit()
    x = net.Transpose(net.sequence(), perm=[1, 0, 2])
    q, k, v = (net.Reshape(net.dense(x), [TOKENS, net.heads, net.depth]) for _ in "qkv")
    weights = net.Softmax(
        net.MatMul(net.Transpose(q, perm=[1, 0, 2]), net.Transpose(k, perm=[1, 2, 0])), axis=-1
    )
    mixed = net.Transpose(net.MatMul(weights, net.Transpose(v, perm=[1, 0, 2])), perm=[1, 0, 2])
    y = net.Gemm(net.Reshape(mixed, [TOKENS, net.width]), net.weights(net.width, net.width), transB=1)
    assert_pads(cli, saved(cli, net, y), attentions=1)


def test_the_mask_is_enough_for_huge_scores(cli):
    """Every real key scores about -400, so a key of zeros would take all the weight."""
    net = vit()
    q, k, v = net.separate_qkv(net.sequence())
    path = saved(cli, net, net.attend(net.Add(net.Abs(q), 1.0), net.Mul(net.Add(net.Abs(k), 1.0), -30.0), v))
    manifest = assert_pads(cli, path, attentions=1)
    (graph,) = chip_graphs(manifest)
    (mask,) = (onnx.numpy_helper.to_array(c) for c in graph.initializer if list(c.dims[-2:]) == [520, 520])
    assert np.all(mask[..., :TOKENS] == 0) and np.all(mask[..., TOKENS:] == -16)
    inputs = {"x": 3 * random_inputs(path)["x"]}
    got = run_parts(manifest["folder"], manifest, inputs)
    assert all(snr(wanted, got[name]) >= 80 for name, wanted in reference(path, inputs).items())


def counted(net, x):
    return net.Cast(net.Gather(net.Shape(x), 1), to=1)


READERS = {
    "class-token": lambda net, x: net.Slice(x, [0], [1], [1]),
    "last-token": lambda net, x: net.Gather(x, -1, axis=1),
    "patches": lambda net, x: net.Slice(x, [4], [2**62], [1]),
    "odd-patches": lambda net, x: net.Slice(x, [1], [-2], [1]),
    "split": lambda net, x: net.Split(x, [4, 512], axis=1, outputs=2)[1],
    "mean": lambda net, x: net.ReduceMean(x, axes=[1]),
    "scaled-by-its-length": lambda net, x: net.Div(x, counted(net, x)),
    "token-mixing": lambda net, x: net.MatMul(net.Transpose(x, perm=[0, 2, 1]), net.weights(TOKENS, 16)),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("learned", [False, True], ids=["added-last", "added-first"])
def test_readers_see_only_real_tokens(cli, reader, learned):
    net = vit()
    x = with_learned_tokens(net, net.sequence(tokens=512), 4) if learned else net.sequence()
    y = READERS[reader](net, net.attend(*net.separate_qkv(x)))
    assert_pads(
        cli, saved(cli, net, net.dense(y, inputs=16 if reader == "token-mixing" else None)), attentions=1
    )


def test_rope_on_the_patches_alone(cli):
    net = vit()

    def turned(x):
        prefix, rest = net.Slice(x, [0], [4], [2]), net.Slice(x, [4], [TOKENS], [2])
        return net.Concat(prefix, net.Mul(rest, net.random(512, net.depth)), axis=2)

    q, k, v = net.fused_qkv(with_learned_tokens(net, net.sequence(tokens=512), 1, 3))
    assert_pads(cli, saved(cli, net, net.attend(turned(q), turned(k), v)), attentions=1)


def test_an_odd_grid_of_patches(cli):
    net = vit(23 * 23)
    assert_pads(cli, saved(cli, net, net.attend(*net.separate_qkv(patches(net, 23, 23)))), attentions=1)


def test_several_inputs_of_different_lengths(cli):
    net = vit()
    queries, memory = net.Add(net.sequence(), net.sequence("positions")), net.sequence("memory", 507)
    y = net.attend(*(net.split_heads(net.dense(x)) for x in (queries, memory, memory)))
    (graph,) = chip_graphs(assert_pads(cli, saved(cli, net, y), attentions=1))
    assert sorted(shapes_in(graph)[port.name][1] for port in graph.input) == [512, 520, 520]


def test_edges_that_a_split_makes(cli):
    net = vit()
    middle = net.rope_block(net.assembled(net.sequence(tokens=512)))
    path = saved(cli, net, net.patches_of(net.rope_block(middle)))
    assert len(chip_graphs(assert_pads(cli, path, attentions=2, flags=["--split-at", node_of(middle)]))) == 2


OBSTACLES = {
    "Conv": lambda net, x: net.Conv(
        net.Transpose(x, perm=[0, 2, 1]), net.weights(8, net.width, 3), kernel_shape=[3], pads=[1, 1]
    ),
    "MatMul": lambda net, x: net.MatMul(net.Transpose(x, perm=[0, 2, 1]), x),
}


@pytest.mark.parametrize("op", OBSTACLES)
def test_an_op_that_padding_cannot_cross_is_named(cli, op):
    net = vit()
    y = OBSTACLES[op](net, net.dense(net.sequence()))
    finding = all_findings(cli, saved(cli, net, y))["token-edge"]
    assert f"would change the result of {op} `{node_of(y)}`" in json.dumps(finding)


def test_tokens_from_a_table_of_varying_size_are_not_padded(cli):
    net = vit()
    table = net.Compress(net.input("rows", [40, net.width]), net.input("kept", [40], np.bool_), axis=0)
    x = net.Gather(table, net.input("ids", [1, TOKENS], np.int64), name="lookup")
    finding = all_findings(cli, saved(cli, net, net.dense(x)))["token-edge"]
    assert "would change the result of Gather `lookup`" in finding["message"]


@pytest.mark.parametrize("seed", range(4))
def test_any_selection_of_runs(cli, seed):
    net = vit(21)
    rng = np.random.default_rng(seed)
    runs = [np.eye(rng.integers(1, 6), 21, rng.integers(-3, 21), np.float32) for _ in range(seed + 1)]
    x = net.dense(net.sequence())
    y = net.MatMul(np.concatenate([np.eye(2, 21, seed, np.float32), *runs]), x)
    path = saved(cli, net, net.dense(y))
    assert all_findings(cli, path)["selection-matmul"]["onnx_nodes"] == [node_of(y)]
    assert len(nodes_of(assert_exports(cli, path), "MatMul")) == 2


@pytest.mark.parametrize(
    "matrix", [np.eye(16, 24, 8), np.eye(12, 24) / 2], ids=["multiples-of-8", "not-ones"]
)
def test_other_matrices_are_no_selection(cli, matrix):
    net = vit(24)
    y = net.MatMul(np.float32(matrix), net.sequence())
    assert "selection-matmul" not in all_findings(cli, saved(cli, net, y))


def test_an_idle_nan_guard_is_one_finding_that_export_repairs(cli):
    net = Transformer()
    path = saved(cli, net, net.sdpa(*net.separate_qkv(net.sequence()), np.zeros((12, 12), np.float32)))
    found = all_findings(cli, path)
    assert [code for code in found if found[code]["severity"] != "note"] == ["softmax-nan-guard"]
    assert found["softmax-nan-guard"]["export_repairs"]
    assert nodes_of(assert_exports(cli, path), "Where") == []


# Layers that become several.


@pytest.mark.parametrize("form", ["grouped-queries", "one-key-head"])
def test_repeated_heads(cli, form):
    net = Transformer()
    path = saved(cli, net, FORMS[form](net, net.sequence()))
    expands = {node.name for node in net.nodes if node.op_type == "Expand"}
    assert expands <= set(all_findings(cli, path, "hailo10h")["repeated-heads"]["onnx_nodes"])
    manifest = assert_exports(cli, path, target="hailo10h")
    assert "repeated-heads" in [repair["code"] for repair in manifest["repairs"]]
    assert nodes_of(manifest, "Expand") == [] and len(nodes_of(manifest, "Softmax")) == 1


def test_heads_that_are_also_an_output_cannot_be_duplicated(cli):
    net = Transformer()
    x = net.sequence()
    k = net.split_heads(net.dense(x, 2 * net.depth), 2)
    y = net.attend(net.split_heads(net.dense(x)), *[net.repeated(k, 2)] * 2)
    assert "other readers" in json.dumps(all_findings(cli, saved(cli, net, y, k))["repeated-heads"])


def patch_conv(net, side):
    image = net.input("x", [1, 3, side, side])
    return net.Conv(image, net.weights(8, 3, 16, 16), net.random(8), kernel_shape=[16, 16], strides=[16, 16])


@pytest.mark.parametrize("side", [640, 650])
def test_a_large_patch_conv(cli, side):
    net = Net()
    path = saved(cli, net, patch_conv(net, side))
    assert all_findings(cli, path)["large-patch-conv"]["onnx_nodes"] == ["Conv_0"]
    (graph,) = chip_graphs(assert_exports(cli, path))
    assert [shapes_in(graph)[node.input[1]] for node in graph.node] == [[48, 3, 4, 4], [8, 48, 4, 4]]


def test_the_patch_conv_of_vit_b_is_left_alone(cli):
    net = Net()
    assert "large-patch-conv" not in all_findings(cli, saved(cli, net, patch_conv(net, 224)))


HEADS = {
    "matmul": lambda net, x, words: net.dense(x, words),
    "gemm": lambda net, x, words: net.Gemm(
        net.Gather(x, 0, axis=1), net.weights(words, net.width), net.random(words), transB=1
    ),
}


@pytest.mark.parametrize("head", HEADS)
def test_a_vocabulary_is_sharded(cli, head):
    net = vit(8, 8)
    path = saved(cli, net, HEADS[head](net, net.dense(net.sequence()), 51865))
    assert all_findings(cli, path)["wide-matmul"]["severity"] == "error"
    (graph,) = chip_graphs(assert_exports(cli, path))
    assert [shapes_in(graph)[port.name][-1] for port in graph.output] == [12967, 12967, 12967, 12964]


def test_berts_vocabulary_is_left_alone(cli):
    net = vit(8, 8)
    assert "wide-matmul" not in all_findings(cli, saved(cli, net, net.dense(net.sequence(), 30522)))


# Warnings. Each graph is built once as reported, and once as a near miss.


def self_attention(tokens, projected=True):
    net = vit(tokens, 16, 1)
    x = net.sequence()
    return net, net.attend(*(net.separate_qkv(x) if projected else [net.split_heads(x)] * 3))


def cross_attention(queries):
    net = vit(queries, 16, 1)
    x, memory = net.sequence(), net.sequence("memory", 144)
    return net, net.attend(*(net.split_heads(net.dense(source)) for source in (x, memory, memory)))


def yolo_attention(with_masks):
    net = Net()
    x = net.conv(net.input("x", [1, 8, 4, 4]), 8, 24, kernel=1)
    q, k, v = net.Split(net.Reshape(x, [1, 1, 24, 16]), [8, 8, 8], axis=2, outputs=3)
    weights = net.Softmax(net.MatMul(net.Transpose(q, perm=[0, 1, 3, 2]), k), axis=-1)
    mixed = net.Reshape(net.MatMul(v, net.Transpose(weights, perm=[0, 1, 3, 2])), [1, 8, 4, 4])
    y = net.Add(mixed, net.conv(net.Reshape(v, [1, 8, 4, 4]), 8, 8, groups=8))
    return net, net.conv(
        net.ConvTranspose(y, net.weights(8, 8, 2, 2), strides=[2, 2]) if with_masks else y, 8, 8
    )


def heavy_block(tokens):
    """Its layers share their weights, which keeps the file small."""
    net = vit(tokens, 512, 1)
    x, weights = net.attend(*net.separate_qkv(net.sequence())), net.constant(net.weights(512, 512))
    for _ in range(160):
        x = net.Relu(net.MatMul(x, weights))
    return net, x


def convolved(shape, kernel=1, groups=1):
    net = Net()
    return net, net.conv(net.input("x", shape), shape[1], groups, kernel, groups=groups)


def masked_row(length):
    net, x = convolved([1, 4, 1, length])
    return net, net.conv(net.Mul(x, net.Sigmoid(net.conv(x, 1, 1, kernel=1))), 1, 1, kernel=1)


def deconvolved(groups):
    net = Net()
    return net, net.ConvTranspose(
        net.input("x", [1, 4, 8, 8]), net.weights(4, 2, 4, 4), strides=[2, 2], group=groups
    )


def masked_blocks(count):
    net = vit(8, 8, 1)
    x, mask = net.sequence(), net.input("mask", [1, 1, 8, 8])
    for _ in range(count):
        x = net.Add(x, net.attend(*net.separate_qkv(x), lambda scores: net.Add(scores, mask)))
    return net, x


def short_lstm(ways):
    net = Net()
    direction = "bidirectional" if ways == 2 else "forward"
    weights = net.random(ways, 16, 1), net.random(ways, 16, 4)
    return net, net.LSTM(net.input("x", [5, 1, 1]), *weights, hidden_size=4, direction=direction)


RISKS = {
    "shared-block-input": lambda risky: masked_blocks(24 if risky else 12),
    "bidirectional-lstm": lambda risky: short_lstm(2 if risky else 1),
    "long-attention": lambda risky: self_attention(3600 if risky else 1600),
    "large-cross-attention": lambda risky: cross_attention(4096 if risky else 1024),
    "attention-on-input": lambda risky: self_attention(784, projected=not risky),
    "segmentation-attention": yolo_attention,
    "compile-timeout": lambda risky: heavy_block(520 if risky else 200),
    "long-row": lambda risky: masked_row(4000 if risky else 1000),
    "grouped-deconv": lambda risky: deconvolved(2 if risky else 1),
    "wide-row": lambda risky: convolved([1, 4096 if risky else 2048, 2, 64]),
    "large-depthwise": lambda risky: convolved([1, 4, *[80 if risky else 56] * 2], kernel=7, groups=4),
    "huge-input": lambda risky: convolved([1, 3, 3040, 4064] if risky else [1, 3, 1080, 1920]),
}


@pytest.mark.parametrize("code", RISKS)
def test_risks_are_warnings(cli, code):
    target = "hailo10h" if code in ("huge-input", "shared-block-input") else "hailo8"
    assert all_findings(cli, saved(cli, *RISKS[code](True)), target)[code]["severity"] == "warning"
    assert code not in all_findings(cli, saved(cli, *RISKS[code](False)), target)


def test_segmentation_with_attention_is_no_risk_on_the_hailo_10h(cli):
    assert "segmentation-attention" not in all_findings(cli, saved(cli, *yolo_attention(True)), "hailo10h")
