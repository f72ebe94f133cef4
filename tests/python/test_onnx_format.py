"""The ways in which an ONNX file may be written, and the ways in which it may be broken."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import headrace
from support import Net, reference, snr

SHAPE = (1, 3, 8, 8)


def small_network(shape=SHAPE, opset=17):
    net = Net(opset=opset)
    x = net.Relu(net.conv(net.input("x", shape), 3, 4, name="stem"), name="stem_relu")
    return net, net.model(net.conv(net.Tanh(net.conv(x, 4, 4, name="body")), 4, 2, name="head"))


def check(model, inputs, oracle=None, **options):
    """The model matches ONNX Runtime in float, and compiles to something close."""
    wanted = reference(oracle or model, inputs).values()
    samples = {name: values[None] for name, values in inputs.items()}
    program = headrace.compile(model, samples, quiet=True, **options)
    for runner, least in ((headrace.load(model, quiet=True, **options), 100), (program, 25)):
        assert min(snr(a, b) for a, b in zip(wanted, runner.run(inputs).values(), strict=True)) > least


def body(net, outputs, inputs=()):
    """Moves the nodes of `net` into a subgraph."""
    ports = [helper.make_tensor_value_info(*port) for port in inputs]
    graph = helper.make_graph(net.nodes, "body", ports, map(helper.make_empty_tensor_value_info, outputs))
    net.nodes = []
    return graph


@pytest.mark.parametrize("opset", range(7, onnx.defs.onnx_opset_version() + 1))
def test_every_opset(opset):
    def written_in(opset):
        net = Net(opset=opset)

        def node(op, x, since, **operands):
            return net.node(op, x, **operands) if opset < since else net.node(op, x, *operands.values())

        x = node("Clip", net.conv(net.input("x", SHAPE), 3, 4), 11, min=-1.0, max=2.0)
        x = node("Pad", x, 11, pads=[0, 0, 1, 0, 0, 0, 0, 1])
        if opset < 10:
            x = node("Upsample", x, 9, scales=[1.0, 1.0, 2.0, 2.0])
        else:
            x = net.Resize(x, *([np.float32([])] if opset > 10 else []), [1.0, 1, 2, 2])
        x = node("Slice", net.Dropout(x), 10, starts=[1], ends=[-2], axes=[3])
        x = node("Squeeze", node("ReduceMean", net.conv(x, 4, 4), 18, axes=[2]), 13, axes=[2])
        return net, net.model(net.Softmax(node("Unsqueeze", x, 13, axes=[1]), axis=2))

    net, model = written_in(opset)
    check(model, {"x": net.random(*SHAPE)}, oracle=written_in(min(opset, 21))[1])


def test_an_opset_from_the_future_is_refused(cli):
    onnx.save(small_network(opset=99)[1], cli.folder / "m.onnx")
    cli.fails("parse", "m.onnx", "-o", "m.hra", code="unsupported", says="of opset 99")


@pytest.fixture
def external(cli):
    """A model whose weights are in `weights.bin`, and an input."""
    net, model = small_network()
    onnx.save(
        model, cli.folder / "m.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0
    )
    return cli.folder / "m.onnx", {"x": net.random(*SHAPE)}


def test_external_data(external):
    check(*external)


def test_an_archive_holds_the_external_data(cli, external):
    wanted = reference(*external).values()
    cli("parse", "m.onnx", "-o", "m.hra")
    (cli.folder / "weights.bin").unlink()
    assert snr(*wanted, *headrace.load(cli.folder / "m.hra").run(external[1]).values()) > 100


def test_external_data_that_is_short_or_missing(cli, external):
    data = cli.folder / "weights.bin"
    data.write_bytes(data.read_bytes()[:-1])
    cli.fails(
        "parse", "m.onnx", "-o", "m.hra", code="external-data", says="`weights.bin`, which is too short"
    )
    data.unlink()
    cli.fails("parse", "m.onnx", "-o", "m.hra", code="external-data", says="`weights.bin`, which is missing")


@pytest.mark.parametrize(
    ("key", "value", "says"),
    [
        ("length", "216", "has 216 bytes of external data, but its type and shape need 432"),
        ("offset", "0x40", "has the offset `0x40` for its external data"),
    ],
)
def test_external_data_that_is_wrongly_described(cli, external, key, value, says):
    model = onnx.load(external[0], load_external_data=False)
    (entry,) = (entry for entry in model.graph.initializer[0].external_data if entry.key == key)
    entry.value = value
    external[0].write_bytes(model.SerializeToString())
    cli.fails("parse", "m.onnx", "-o", "m.hra", code="onnx-invalid", says=says)


@pytest.mark.parametrize("location", ["../weights.bin", "a/../../weights.bin", "{folder}/weights.bin"])
def test_external_data_outside_the_folder(cli, external, location):
    model = onnx.load(external[0], load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location.format(folder=cli.folder)
    (cli.folder / "inner").mkdir()
    (cli.folder / "inner/m.onnx").write_bytes(model.SerializeToString())
    cli.fails("parse", "inner/m.onnx", "-o", "m.hra", code="external-data", says="outside the model's folder")


@pytest.mark.slow
def test_a_model_of_over_two_gigabytes(tmp_path):
    rows, width = 600_000, 1024
    net = Net()
    last = net.random(width)
    with open(tmp_path / "table.bin", "wb") as file:
        file.seek((rows - 1) * width * 4)
        file.write(last.tobytes())
    table = TensorProto(
        name="table", data_type=TensorProto.FLOAT, dims=[rows, width], data_location=TensorProto.EXTERNAL
    )
    table.external_data.add(key="location", value="table.bin")
    net.initializers.append(table)
    weights = net.weights(16, width).T.copy()
    model = net.model(net.MatMul(net.Gather("table", net.input("ids", [1, 2], np.int64)), weights))
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    ids = np.int64([[5, rows - 1]])
    wanted = np.stack([np.zeros(16), last @ weights])[None]
    assert snr(wanted, *headrace.load(tmp_path / "m.onnx").run(ids).values()) > 100
    assert snr(wanted, *headrace.compile(tmp_path / "m.onnx", ids[None], quiet=True).run(ids).values()) > 30


@pytest.mark.parametrize("code", [TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE])
def test_other_floats(code):
    dtype = helper.tensor_dtype_to_np_dtype(code)
    net, wide = small_network()
    _, model = small_network()
    for stored, copy in zip(model.graph.initializer, wide.graph.initializer, strict=True):
        values = numpy_helper.to_array(stored).astype(dtype)
        stored.CopyFrom(numpy_helper.from_array(values, stored.name))
        copy.CopyFrom(numpy_helper.from_array(values.astype(np.float32), stored.name))
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.elem_type = code
    x = net.random(*SHAPE).astype(dtype)
    (wanted,) = reference(wide, {"x": x.astype(np.float32)}).values()
    for program, least in ((headrace.load(model), 50), (headrace.compile(model, x[None], quiet=True), 25)):
        (got,) = program.run(x).values()
        assert got.dtype == dtype
        assert snr(wanted, got) > least


def test_initializers_listed_as_inputs():
    net, model = small_network()
    model.graph.input.extend(
        helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in net.initializers
    )
    assert [port.name for port in headrace.load(model).inputs] == ["x"]
    check(model, {"x": net.random(*SHAPE)})


@pytest.mark.parametrize("name", ["", "same"])
def test_nodes_without_names_of_their_own(cli, name):
    net, model = small_network()
    for node in model.graph.node:
        node.name = name
    check(model, {"x": net.random(*SHAPE)}, oracle=small_network()[1])
    onnx.save(model, cli.folder / "m.onnx")
    names = [node for layer in cli.json("inspect", "m.onnx")["layers"] for node in layer["onnx_nodes"]]
    assert len(set(names) - {""}) == len(model.graph.node)


def test_nodes_out_of_order():
    net, model = small_network()
    model.graph.node.reverse()
    check(model, {"x": net.random(*SHAPE)}, oracle=small_network()[1])


def test_local_functions_with_defaults_and_overloads():
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]

    def function(name, node, overload="", **defaults):
        node.attribute.extend(helper.make_attribute_ref(key, onnx.AttributeProto.FLOAT) for key in defaults)
        for attribute in node.attribute:
            attribute.ref_attr_name = attribute.name
        protos = [helper.make_attribute(*default) for default in defaults.items()]
        return helper.make_function(
            "local", name, ["a"], ["b"], [node], opsets, [], protos, overload=overload
        )

    net = Net()
    x = net.conv(net.input("x", SHAPE), 3, 4)
    calls = [net.Act(x), net.Act(x, alpha=0.5), net.Act(x), net.Outer(x)]
    for node in net.nodes[1:]:
        node.domain = "local"
    net.nodes[3].overload = "smooth"
    model = net.model(*calls)
    model.opset_import.append(opsets[1])
    model.functions.append(function("Act", helper.make_node("LeakyRelu", ["a"], ["b"]), alpha=0.25))
    model.functions.append(function("Act", helper.make_node("Elu", ["a"], ["b"]), "smooth", alpha=2.0))
    model.functions.append(
        function("Outer", helper.make_node("Act", ["a"], ["b"], domain="local"), alpha=0.75)
    )

    plain = Net()
    x = plain.conv(plain.input("x", SHAPE), 3, 4)
    spelled = [plain.LeakyRelu(x, alpha=0.25), plain.LeakyRelu(x, alpha=0.5), plain.Elu(x, alpha=2.0)]
    check(model, {"x": net.random(*SHAPE)}, oracle=plain.model(*spelled, plain.LeakyRelu(x, alpha=0.75)))


@pytest.mark.parametrize("condition", ["given", "constant"])
@pytest.mark.parametrize("truth", [False, True])
def test_if(condition, truth):
    net = Net()
    taken = body(net, [net.conv("stem:0", 4, 4, name="taken")])
    other = body(net, [net.Tanh("stem:0")])
    net.conv(net.input("x", SHAPE), 3, 4, name="stem")
    inputs = {"x": net.random(*SHAPE)} | ({"flag": np.array(truth)} if condition == "given" else {})
    flag = net.input("flag", [], bool) if condition == "given" else np.array(truth)
    check(net.model(net.conv(net.If(flag, then_branch=taken, else_branch=other), 4, 2)), inputs)


@pytest.mark.parametrize("ending", ["count", "given count", "condition"])
def test_loop(ending):
    net = Net()
    state = net.Tanh(net.conv("state", 4, 4, name="turn_conv"))
    goes_on = net.Less("turn", 2) if ending == "condition" else net.Identity("going")
    ports = [
        ("turn", TensorProto.INT64, []),
        ("going", TensorProto.BOOL, []),
        ("state", TensorProto.FLOAT, None),
    ]
    turn = body(net, [goes_on, state, net.Abs(state)], ports)
    x = net.conv(net.input("x", SHAPE), 3, 4)
    inputs = {"x": net.random(*SHAPE)} | ({"turns": np.array(3)} if ending == "given count" else {})
    turns = net.input("turns", [], np.int64) if "turns" in inputs else 3 if ending == "count" else ""
    last, history = net.Loop(turns, np.array(True), x, body=turn, outputs=2)
    check(net.model(net.conv(last, 4, 2), history), inputs)


def test_several_inputs_of_several_types():
    net = Net()
    words = net.Gather(net.random(20, 8), net.input("ids", [1, 5], np.int32))
    pixels = net.Div(net.Cast(net.input("pixels", [1, 5, 8], np.uint8), to=1), 255.0)
    model = net.model(net.MatMul(net.Sum(words, pixels, net.input("bias", [8])), net.weights(8, 8)))
    inputs = {"ids": np.int32([[3, 0, 19, -1, 7]]), "pixels": net.rng.integers(0, 256, (1, 5, 8), np.uint8)}
    check(model, inputs | {"bias": net.random(8)})


def test_channels_last_needs_no_transposes(cli):
    net = Net()
    x = net.input("x", [1, 8, 6, 3])
    for channels in (3, 4):
        x = net.Transpose(net.conv(net.Transpose(x, perm=[0, 3, 1, 2]), channels, 4), perm=[0, 2, 3, 1])
        x = net.Relu(net.Add(x, net.random(4)))
    check(net.save(cli.folder / "m.onnx", x), {"x": net.random(1, 8, 6, 3)})
    assert [layer["type"] for layer in cli.json("inspect", "m.onnx")["layers"]] == ["conv", "conv"]


@pytest.mark.parametrize("rank", range(1, 7))
def test_ranks(rank):
    net = Net()
    shape = [2, 3, 2, 4, 3, 8][-rank:]
    x = net.Relu(net.MatMul(net.input("x", shape), net.weights(8, 8)))
    x = net.Add(x, net.ReduceMean(x, axes=[0]))
    x = net.MatMul(net.Transpose(net.Softmax(x, axis=0)), net.weights(shape[0], 5))
    check(net.model(x), {"x": net.random(*shape)})


@pytest.mark.parametrize("batch", ["batch", None, -1])
def test_a_dynamic_batch_becomes_one(cli, batch):
    onnx.save(small_network([batch, 3, 8, 8])[1], cli.folder / "m.onnx")
    assert "its batch is taken as 1" in cli("parse", "m.onnx", "-o", "m.hra").stderr
    assert headrace.load(cli.folder / "m.hra", quiet=True).inputs[0].shape == SHAPE


def test_other_dynamic_sizes_are_asked_for(cli):
    net = Net()
    image = net.conv(net.input("x", ["batch", 3, "height", "width"]), 3, 4)
    path = net.save(cli.folder / "m.onnx", net.Mul(image, net.input("mask", ["batch", 1, "height", "width"])))
    message = cli.fails(
        "parse", path, "-o", "m.hra", code="input-shape", says="`x` is [batch,3,height,width]"
    )
    assert "--input-shape x=1,3,N,N --input-shape mask=1,1,N,N" in message
    cli.fails(
        "parse", path, "-o", "m.hra", "--input-shape", "y=1,3,4,4", code="input-shape", says="no input `y`"
    )
    cli.fails(
        "parse", path, "-o", "m.hra", "--input-shape", "x=3,4,4", code="input-shape", says="give 4 sizes"
    )
    check(
        path, {"x": net.random(2, 3, 5, 7), "mask": net.random(2, 1, 5, 7)}, input_shapes={"x": (2, 3, 5, 7)}
    )


def test_all_unsupported_nodes_are_listed_at_once(cli):
    net = Net()
    x = net.input("x", SHAPE)
    noisy = net.RandomUniformLike(net.Relu(x), name="noise")
    custom = net.Warp(net.Relu(noisy), name="warp")
    net.nodes[-1].domain = "com.example"
    padded = net.Pad(x, net.input("pads", [8], np.int64), mode="reflect", name="pad")
    net.save(cli.folder / "m.onnx", custom, padded)
    message = cli.fails("parse", "m.onnx", "-o", "m.hra", code="unsupported", says="has 3 nodes that")
    assert "RandomUniformLike `noise`: headrace does not have this op" in message
    assert "com.example.Warp `warp`: it is not one of ONNX's standard ops" in message
    assert "Pad `pad`: its input `pads` depends on the data" in message
    cli("parse", "m.onnx", "-o", "m.hra", "--end-node-names", "Relu_0")


@pytest.mark.parametrize(("start", "end"), [("body", "Tanh_3"), ("stem_relu:0", "Tanh_3:0")])
def test_start_and_end_nodes(start, end):
    net, model = small_network()
    whole = reference(net.model("stem_relu:0", "Tanh_3:0"), {"x": net.random(*SHAPE)})
    part = headrace.load(model, start_node_names=start, end_node_names=end)
    assert [(port.name, port.shape) for port in part.inputs] == [("stem_relu:0", (1, 4, 8, 8))]
    assert snr(whole["Tanh_3:0"], part.run(whole["stem_relu:0"])["Tanh_3:0"]) > 100


@pytest.mark.parametrize("flag", ["--start-node-names", "--end-node-names"])
def test_a_wrong_node_name_gets_near_matches(cli, flag):
    onnx.save(small_network()[1], cli.folder / "m.onnx")
    cli.fails("parse", "m.onnx", "-o", "m.hra", flag, "stem_rleu", code="node-name", says="mean `stem_relu`")


def test_a_truncated_file(cli):
    content = small_network()[1].SerializeToString()
    for length in (2, 40, len(content) // 2, len(content) - 1):
        (cli.folder / "m.onnx").write_bytes(content[:length])
        cli.fails("parse", "m.onnx", "-o", "m.hra", code="onnx-read", says="truncated or damaged")
