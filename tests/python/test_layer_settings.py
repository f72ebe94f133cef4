"""Precisions, ranges and switches that are forced on the quantizer, and caps and pins on the mapper."""

import re

import numpy as np
import pytest

import headrace
from directives import between, directed, read_index
from profiled_models import heavy_net, residual_net
from support import Net, reference, snr

SAMPLES = np.random.default_rng(0).standard_normal((16, 3, 8, 8)).astype(np.float32)


@pytest.fixture
def chain(tmp_path):
    net = Net()
    x = net.input("x", [1, 3, 8, 8])
    for index in range(1, 6):
        x = net.Relu(net.conv(x, 3 if index == 1 else 8, 8, name=f"/{index}/Conv"))
    return net.save(tmp_path / "chain.onnx", x)


class Quantized:
    """A model after `optimize` at level 0, unless the settings say otherwise."""

    def __init__(self, cli, model, **settings):
        np.save(cli.folder / "x.npy", SAMPLES)
        archive = directed(cli, model, quantization={"opt_level": 0} | settings)
        self.messages = cli("optimize", archive, "--calib", "x.npy", "-o", "q.hra").stderr
        self.program = headrace.load(cli.folder / "q.hra")
        self.stored = read_index(cli.folder / "q.hra")["archive"]["quantized"]
        (self.function,) = self.stored["functions"]

    def grid(self, layer, side="outputs", index=0):
        (found,) = (item for item in self.function["layers"] if item["name"] == layer)
        return self.function["values"][found[side][index]]["type"]["quantization"]

    def range(self, *where):
        """The lowest and highest value that each channel can hold."""
        grid = self.grid(*where)
        return (np.array([[0], [2 ** grid["bits"] - 1]]) - grid["zero_points"]) * grid["scales"]

    def bits(self, layer):
        return tuple(self.grid(layer, *where)["bits"] for where in [("inputs", 0), ("inputs", 1), ()])

    def run(self):
        return np.concatenate([next(iter(self.program.run(x[None]).values())) for x in SAMPLES])


def float_outputs(model):
    outputs = [reference(model, {"x": x[None]}).values() for x in SAMPLES]
    return [np.concatenate(tensors) for tensors in zip(*outputs, strict=True)]


def attention(path, clips=None):
    """As in YOLO11: one layer gives queries, keys and values, and another reads the values too."""
    net = Net()
    features = net.Reshape(net.conv(net.input("x", [1, 3, 8, 8]), 3, 32, stride=2), [1, 2, 16, 16])
    queries, keys, values = net.Split(features, [4, 4, 8], axis=2, outputs=3)
    chances = net.Softmax(net.MatMul(net.Transpose(queries, perm=[0, 1, 3, 2]), keys), axis=-1)
    operands = [chances, net.Transpose(values, perm=[0, 1, 3, 2])]
    clipped = [net.Clip(x, *clip) for x, clip in zip(operands, clips, strict=True)] if clips else operands
    mixed = net.Reshape(net.Transpose(net.MatMul(*clipped), perm=[0, 1, 3, 2]), [1, 16, 4, 4])
    positions = net.conv(net.Reshape(values, [1, 16, 4, 4]), 16, 16, groups=16)
    result = net.conv(net.Add(mixed, positions), 16, 8, kernel=1)
    return net.save(path, result), net.save(path.with_name("operands.onnx"), *operands)


def test_each_forced_range_reaches_its_own_operand(cli):
    wanted, _ = attention(cli.folder / "clipped.onnx", [(0.0, 0.2), (-0.5, 0.75)])
    model, operands = attention(cli.folder / "a.onnx")
    layers = [
        {"layer": "matmul2", "input_ranges": [{"input": 0, "range": between(0.003, 0.2)}]},
        {"layer": "matmul2", "input_ranges": [{"input": 1, "range": between(-0.5, 0.75)}]},
    ]
    quantized = Quantized(cli, model, layers=[*layers, {"layer": "conv2", "output_bits": 16}])
    assert quantized.range("matmul2", "inputs", 0).ravel() == pytest.approx([0, 0.2], abs=1e-6)
    assert quantized.range("matmul2", "inputs", 1).ravel() == pytest.approx([-0.5, 0.75], abs=1e-6)
    # The values' other reader, and the keys beside them, are not clipped.
    assert snr(*float_outputs(wanted), quantized.run()) > 27
    assert snr(*float_outputs(model), quantized.run()) < 15

    assert "widened from 0.003..0.2 to include zero" in quantized.messages
    chances, values = float_outputs(operands)
    shares = re.findall(r"warning\[forced-range\].* of matmul2.* clips (\S+)%", quantized.messages)
    clipped = [np.mean(chances > 0.2), np.mean((values < -0.5) | (values > 0.75))]
    assert list(map(float, shares)) == pytest.approx(100 * np.array(clipped), abs=0.02)


def test_a_forced_output_range_and_another_on_its_reader(cli, chain):
    layers = [
        {"layer": "/2/Conv", "output_range": between(0, 100)},
        {"layer": "conv3", "input_ranges": [{"range": between(0, 50)}]},
    ]
    quantized = Quantized(cli, chain, layers=layers)
    assert quantized.range("conv2")[1] == pytest.approx(100)
    assert quantized.range("conv3", "inputs")[1] == pytest.approx(50)
    assert (
        "note[forced-range]: the range 0..100 forced on the output of conv2 clips none" in quantized.messages
    )


def test_a_class_that_calibration_never_shows_can_still_score(cli):
    net = Net()
    scores = net.Conv(net.input("x", [1, 3, 8, 8]), net.weights(2, 3, 1, 1), np.float32([0, -12]))
    archive = directed(
        cli, net.save(cli.folder / "m.onnx", scores), edits={"activations": [{"activation": "sigmoid"}]}
    )
    np.save(cli.folder / "x.npy", SAMPLES)
    cli("optimize", archive, "--calib", "x.npy", "-o", "q.hra")
    (function,) = read_index(cli.folder / "q.hra")["archive"]["quantized"]["functions"]
    layer = next(layer for layer in function["layers"] if layer["name"] == "conv1")
    grid = function["values"][layer["outputs"][0]]["type"]["quantization"]
    assert np.multiply(grid["scales"], 2 ** grid["bits"] - 1) == pytest.approx(1)


def test_percentiles_bound_a_range(cli, chain):
    quantized = Quantized(cli, chain, layers=[{"layer": "conv5", "output_percentiles": between(0, 90)}])
    assert quantized.run().max() == pytest.approx(np.percentile(*float_outputs(chain), 90), rel=0.02)


def test_weights_are_clipped(cli):
    def model(name, limit):
        net = Net()
        weights = net.weights(8, 3, 3, 3).clip(-limit, limit)
        return net.save(cli.folder / name, net.Conv(net.input("x", [1, 3, 8, 8]), weights))

    layers = [{"layer": "conv1", "weight_range": between(-0.1, 0.1)}]
    quantized = Quantized(cli, model("whole.onnx", 9), layers=layers)
    assert snr(*float_outputs(model("clipped.onnx", 0.1)), quantized.run()) > 30


PRECISIONS = [
    {"layer": "conv2", "input_bits": 16, "weight_bits": 16, "output_bits": 16},
    {"layer": "conv4", "input_bits": 8, "weight_bits": 4},
    {"layer": "conv5", "input_bits": 8, "weight_bits": 8, "output_bits": 8},
]


def test_forced_precisions_outlast_every_search(cli, chain):
    np.save(cli.folder / "x.npy", SAMPLES)
    archive = directed(cli, chain, quantization={"layers": PRECISIONS, "four_bit_share": 1})
    cli("optimize", archive, "--calib", "x.npy", "--min-snr", "90", "--opt-level", "2", "-o", "q.hra")
    precisions = {layer["name"]: layer["precision"] for layer in cli.json("profile", "q.hra")["layers"]}
    assert [precisions[f"conv{index}"] for index in range(2, 6)] == ["a16_w16", "a16_w4", "a8_w4", "a8_w8"]


def test_forced_precisions_count_in_a_profile_with_no_data(cli, chain):
    quantized = Quantized(cli, chain, layers=PRECISIONS)
    assert [quantized.bits(name) for name in ("conv2", "conv4", "conv5")] == [
        (16, 16, 16),
        (8, 4, 8),
        (8, 8, 8),
    ]
    plain, nominal, real = (cli.json("profile", model) for model in (chain, "m.hra", "q.hra"))
    assert nominal["context_details"] == real["context_details"]
    assert nominal["context_details"][0]["weight_bytes"] == plain["context_details"][0]["weight_bytes"] + 288


def test_a_share_of_the_weights_has_4_bits(cli, chain):
    quantized = Quantized(cli, chain, four_bit_share=0.3)
    assert sorted(quantized.bits(f"conv{index}")[1] for index in range(1, 6)) == [4, 4, 8, 8, 8]


def test_without_equalization_or_clipping_a_range_is_the_tensors_extremes(cli, chain):
    quantized = Quantized(cli, chain, equalizes=False, clips_ranges=False, calibration_size=16)
    fitted = np.delete(*float_outputs(chain), [4, 12], axis=0)
    assert quantized.range("conv5").ravel() == pytest.approx([0, fitted.max()], rel=1e-4)


def test_bias_correction_can_be_switched_at_any_level(cli):
    net = Net()
    model = net.save(cli.folder / "m.onnx", net.conv(net.Abs(net.input("x", [1, 3, 8, 8])), 3, 8, kernel=1))

    def mean_error(**settings):
        layers = [{"layer": "conv1", "weight_bits": 4}]
        errors = Quantized(cli, model, layers=layers, **settings).run() - float_outputs(model)[0]
        return np.abs(errors.mean((0, 2, 3))).mean()

    assert mean_error(corrects_bias=True) < 0.2 * mean_error()
    assert mean_error(opt_level=1) < 0.2 * mean_error(opt_level=1, corrects_bias=False)


def test_rounding_refinement_can_be_switched_at_any_level(cli, chain):
    def quality(**settings):
        return snr(*float_outputs(chain), Quantized(cli, chain, four_bit_share=1, **settings).run())

    assert quality(opt_level=1, refines_rounding=True) == quality(opt_level=2)
    assert quality(opt_level=2, refines_rounding=False) == quality(opt_level=1) < quality(opt_level=2) - 0.5


def test_settings_that_do_not_fit(cli, chain):
    messages = Quantized(cli, chain, layers=[{"layer": "conv9", "weight_bits": 4}]).messages
    assert "warning[no-such-layer]" in messages
    assert "`conv9`" in messages
    for entry, code, says in [
        ({"input_ranges": [{"input": 1, "range": between(0, 1)}]}, "forced-range", "which has 1 input"),
        ({"output_range": between(1, 1)}, "usage", "the range 1..1"),
        ({"weight_bits": 5}, "usage", "weights of 5 bits"),
    ]:
        archive = directed(cli, chain, quantization={"layers": [{"layer": "conv1", **entry}]})
        cli.fails("optimize", archive, "--calib", "x.npy", "-o", "q.hra", code=code, says=says)


def pinned(cli, model, **contexts):
    pins = [{"name": name, "layers": layers} for name, layers in contexts.items()]
    return directed(cli, model, mapping={"contexts": pins})


def branches(path):
    """Two chains of two layers, and a third that goes through the host."""
    net = Net()
    x = net.input("x", [1, 3, 8, 8])
    ends = []
    for name in "abc":
        first = net.Relu(net.conv(x, 3, 8, name=f"{name}1"))
        ends.append(net.conv(net.CumSum(first, 2) if name == "c" else first, 8, 8, name=f"{name}2"))
    return net.save(path, *ends)


def test_pins_reorder_and_cut_the_layers(cli):
    archive = pinned(cli, branches(cli.folder / "b.onnx"), late=["a2", "b2"], early=["a1", "b1"])
    np.save(cli.folder / "x.npy", SAMPLES)
    cli("compile", archive, "--calib", "x.npy", "-o", "m.hrp")
    layers = [layer for layer in cli.json("profile", "m.hrp")["layers"] if layer["device"] == "npu"]
    context = {layer["onnx_nodes"][0]: layer["context"] for layer in layers}
    assert context["a1"] == context["b1"] < context["a2"] == context["b2"]


def test_a_pin_takes_the_layers_between_and_knows_fused_ones(cli):
    model = residual_net(cli.folder / "r.onnx")
    layers = cli.json("profile", pinned(cli, model, first=["conv1", "ew_add1"], second=["conv4", "conv7"]))
    assert [layer["context"] for layer in layers["layers"] if layer["device"] == "npu"] == [0] * 3 + [1] * 4


@pytest.mark.parametrize(
    ("contexts", "says"),
    [
        ({"p": ["a1"], "q": ["a1"]}, "pinned to both `p` and `q`"),
        ({"p": ["c1", "c2"]}, "comes between them, and runs on the host"),
        ({"p": ["a1", "b2"], "q": ["b1", "a2"]}, "`p`, `q` cannot run in any order"),
    ],
)
def test_impossible_pins(cli, contexts, says):
    cli.fails(
        "profile", pinned(cli, branches(cli.folder / "b.onnx"), **contexts), code="constraint", says=says
    )


def test_a_pin_that_is_too_large(cli):
    archive = pinned(cli, heavy_net(cli.folder / "h.onnx"), all=["conv1", "conv9"])
    says = "pinned to `all` do not fit one context"
    assert "memory banks" in cli.fails(
        "profile", archive, "--target", "hailo8l", code="constraint", says=says
    )


@pytest.mark.parametrize("resource", ["controllers", "subclusters", "banks"])
def test_each_resource_has_its_own_cap(cli, resource):
    model = residual_net(cli.folder / "r.onnx", width=64, size=64)
    free = cli.json("profile", model)
    capacity = free["hardware"]["clusters"] * free["hardware"]["per_cluster"][resource]
    most = free["context_details"][0]["used"][resource] // 2
    capped = cli.json("profile", directed(cli, model, mapping={f"max_{resource}": most / capacity}))
    assert 0 < max(context["used"][resource] for context in capped["context_details"]) <= most
