"""`headrace.dfc`: the vendor's Python interface, against ONNX Runtime and the vendor's own files."""

import io
import json
import tarfile

import numpy as np
import pytest

import headrace
from headrace import dfc
from headrace.dfc import ClientRunner, Dims, InferenceContext, States
from scenery import codes, fractions
from support import EXAMPLE, Net, reference, snr

NATIVE, QUANTIZED = InferenceContext.SDK_NATIVE, InferenceContext.SDK_QUANTIZED


def nhwc(array):
    return np.moveaxis(array, 1, -1)


def translated(model, **arguments):
    runner = ClientRunner(hw_arch="hailo8")
    runner.translate_onnx_model(model, "net", **arguments)
    return runner


def infer(runner, kind, data, **arguments):
    with runner.infer_context(kind, **arguments) as context:
        return runner.infer(context, data)


def expected(model, samples):
    """ONNX Runtime's outputs for the input `x`, stacked."""
    runs = [reference(model, {"x": sample[None]}).values() for sample in samples]
    return [np.concatenate(parts) for parts in zip(*runs, strict=True)]


def refused(code, says, kind=headrace.Error):
    return pytest.raises(kind, match=rf"(?s)error\[{code}\].*{says}")


def cube(batch=1):
    """Every axis has the size 8, so that no shape gives a wrong layout away."""
    net = Net()
    features = net.Relu(net.conv(net.input("x", [batch, 8, 8, 8]), 8, 8, name="first"))
    scores = net.Gemm(net.Flatten(features), net.weights(5, 512), transB=1)
    return net.model(net.conv(features, 8, 8, groups=8, name="last"), scores)


SAMPLES = Net(1).random(20, 8, 8, 8)


def test_arrays_are_nhwc_both_ways():
    maps, scores = infer(translated(cube()), NATIVE, nhwc(SAMPLES))
    wanted = expected(cube(), SAMPLES)
    assert snr(nhwc(wanted[0]), maps) > 100
    assert snr(wanted[1][:, None, None], scores) > 100


def test_a_model_with_a_fixed_batch_takes_any_number_of_samples():
    runner = translated(cube(batch=3))
    runner.optimize(nhwc(SAMPLES))
    wanted = nhwc(expected(cube(), SAMPLES)[0])
    assert snr(wanted, infer(runner, NATIVE, nhwc(SAMPLES))[0]) > 100
    assert snr(wanted, infer(runner, QUANTIZED, nhwc(SAMPLES))[0]) > 25


def test_a_channels_last_model_keeps_its_layout():
    net = Net()
    y = net.conv(net.Transpose(net.input("x", [1, 8, 8, 8]), perm=[0, 3, 1, 2]), 8, 8)
    model = net.model(net.Transpose(y, perm=[0, 2, 3, 1]))
    assert snr(expected(model, SAMPLES)[0], infer(translated(model), NATIVE, SAMPLES)) > 100


def test_net_input_format_places_the_channels_and_is_saved(tmp_path):
    net = Net()
    model = net.model(net.Relu(net.input("x", [1, 4, 6])))
    for dims, shape in [((Dims.WIDTH, Dims.CHANNELS), [1, 4, 6]), ((Dims.CHANNELS, Dims.WIDTH), [1, 6, 4])]:
        translated(model, net_input_format={"x": [Dims.BATCH, *dims]}).save_har(tmp_path / "net.har")
        runner = ClientRunner(har=tmp_path / "net.har")
        assert runner.get_hn_dict()["layers"]["net/input_layer1"]["input_shapes"] == [[-1, *shape]]
        data = net.random(2, *shape)
        assert np.array_equal(infer(runner, NATIVE, data), data.clip(0))


def test_every_form_of_data_set_gives_the_same_program(tmp_path):
    data = nhwc(SAMPLES)
    np.save(tmp_path / "data.npy", data)
    forms = [data, {"net/input_layer1": data}, {"x": data}, list(data), tmp_path / "data.npy"]
    forms.append(lambda: (({"net/input_layer1": sample}, {}) for sample in data))
    programs = set()
    for form in forms:
        runner = translated(cube())
        runner.optimize(form)
        programs.add(runner.compile())
    assert len(programs) == 1


def test_the_steps_survive_their_files_and_end_in_a_program_that_is_no_hef(cli, capsys):
    runner = ClientRunner(hw_arch="hailo8l")
    assert runner.state == States.UNINITIALIZED
    hn, _ = runner.translate_onnx_model(cube(), "net")
    runner.save_har(cli.folder / "net.har")
    runner = ClientRunner(har=cli.folder / "net.har")
    assert (runner.state, runner.model_name, runner.hw_arch) == ("hailo_model", "net", "hailo8l")
    assert runner.get_hn_dict() == hn
    runner.optimize(nhwc(SAMPLES))
    runner.save_har(cli.folder / "net.har")
    runner = ClientRunner()
    runner.load_har(cli.folder / "net.har")
    assert runner.state == States.QUANTIZED_MODEL
    (cli.folder / "net.hef").write_bytes(runner.compile())
    assert runner.state == States.COMPILED_MODEL
    assert "not-a-hef" in codes(capsys.readouterr().err, "warning")

    maps = infer(runner, QUANTIZED, nhwc(SAMPLES))[0]
    assert 25 < snr(nhwc(expected(cube(), SAMPLES)[0]), maps) < 70
    assert np.array_equal(maps, infer(runner, InferenceContext.SDK_BIT_EXACT, nhwc(SAMPLES))[0])
    ran = headrace.load(runner.hef, engine="dataflow").run(SAMPLES[:1])
    assert np.array_equal(nhwc(ran["last:0"]), maps[:1])


def test_layers_and_weights_are_those_of_the_vendors_own_archive(vendor):
    with tarfile.open(vendor / "samples/har/jet_classifier_parsed.har") as har:
        theirs = json.load(har.extractfile("jet_classifier.hn"))
        weights = np.load(io.BytesIO(har.extractfile("jet_classifier.npz").read()))
    runner = ClientRunner()
    hn, params = runner.translate_onnx_model(vendor / "samples/onnx/jet_classifier.onnx", "jet_classifier")
    assert list(hn["layers"]) == list(theirs["layers"])
    assert hn["net_params"].items() <= theirs["net_params"].items()
    for name, layer in hn["layers"].items():
        for key in ("type", "input", "output", "input_shapes", "output_shapes", "original_names"):
            assert layer[key] == theirs["layers"][name][key]
        assert layer.get("params", {}).items() <= theirs["layers"][name].get("params", {}).items()
    assert set(params) == {key for key in weights if key.endswith(("kernel:0", "bias:0"))}
    for key, values in params.items():
        np.testing.assert_allclose(values, weights[key], atol=1e-6)
    runner.load_params(weights)


def test_the_decoding_after_the_cut_is_one_layer():
    layers = translated(EXAMPLE).get_hn_dict()["layers"]
    assert layers["net/output_layer1"]["input"] == ["net/postprocess1"]
    assert "/decode/dfl/Conv" in layers["net/postprocess1"]["original_names"]
    assert [layers[name]["type"] for name in layers["net/postprocess1"]["input"]] == ["conv"] * 6
    assert layers["net/conv1"]["params"]["activation"] == "silu"


@pytest.mark.parametrize(("top", "activation"), [(6.0, "relu6"), (5.0, "clip")])
@pytest.mark.parametrize("opset", [10, 17])
def test_a_clip_from_0_to_6_is_relu6(opset, top, activation):
    net = Net(opset=opset)
    y = net.conv(net.input("x", [1, 4, 8, 8]), 4, 4)
    y = net.Clip(y, min=0.0, max=top) if opset < 11 else net.Clip(y, 0.0, top)
    layers = translated(net.model(net.conv(y, 4, 4))).get_hn_dict()["layers"]
    assert layers["net/conv1"]["params"]["activation"] == activation


def test_a_start_nodes_shape_is_that_of_its_data():
    net = Net()
    y = net.conv(net.input("x", [1, 4, 8, 8]), 4, 4)
    model = net.model(net.conv(net.Mul(net.Constant(value_float=2.0), y, name="scale"), 4, 4))
    runner = translated(model, start_node_names="scale", net_input_shapes={"scale": [1, 4, 6, 10]})
    assert runner.get_hn_dict()["layers"]["net/input_layer1"]["input_shapes"] == [[-1, 6, 10, 4]]


def every_weighted_layer(seed):
    net = Net(seed)
    y = net.conv(net.input("x", [1, 8, 8, 8]), 8, 6, groups=2)
    y = net.BatchNormalization(y, *(1 + net.random(6, scale=0.1) for _ in range(4)))
    y = net.ConvTranspose(net.conv(y, 6, 12, stride=2, groups=6), net.weights(12, 3, 2, 2), strides=[2, 2])
    y = net.Add(net.MatMul(net.Flatten(y), net.random(192, 7)), net.random(7))
    return net.model(net.Gemm(net.Relu(y), net.weights(4, 7), net.random(4), transB=1))


def test_loaded_weights_take_effect_and_are_saved(tmp_path):
    runner, other = translated(every_weighted_layer(0)), every_weighted_layer(1)
    params = translated(other).get_params()
    assert params["net/dw1/kernel:0"].shape == (3, 3, 6, 2)
    np.savez(tmp_path / "params.npz", **params)
    runner.load_params(tmp_path / "params.npz")
    runner.save_har(tmp_path / "net.har")
    runner = ClientRunner(har=tmp_path / "net.har")
    assert snr(expected(other, SAMPLES)[0], infer(runner, NATIVE, nhwc(SAMPLES))[:, 0, 0]) > 90
    np.testing.assert_equal(runner.get_params(), params)


def test_a_change_reaches_only_its_own_layer_and_only_when_it_is_loaded():
    net = Net()
    x, shared = net.input("x", [1, 8, 8, 8]), net.constant(net.weights(8, 8, 1, 1))
    runner = translated(net.model(net.Conv(x, shared, name="a"), net.Conv(x, shared, name="b")))
    params = runner.get_params()
    params["net/conv1/kernel:0"] *= 2
    params["net/conv1/bias:0"] += 1
    assert np.array_equal(*infer(runner, NATIVE, SAMPLES))
    runner.load_params(params)
    params["net/conv1/bias:0"] += 1
    changed, kept = infer(runner, NATIVE, SAMPLES)
    assert snr(2 * kept + 1, changed) > 100


def test_only_new_weights_discard_the_quantized_model(capsys):
    runner = translated(cube())
    runner.optimize(nhwc(SAMPLES))
    runner.load_params(runner.get_params())
    assert runner.state == States.QUANTIZED_MODEL
    runner.load_params({"conv1/bias:0": np.ones(8)})
    assert runner.state == States.HAILO_MODEL
    assert "quantization-discarded" in codes(capsys.readouterr().err, "warning")


def test_bad_weights_change_nothing():
    runner = translated(cube())
    before = runner.get_params()
    for key, values, says in [
        ("net/conv1/kernal:0", np.ones(8), "did you mean `net/conv1/kernel:0`"),
        ("net/conv1/kernel:0", np.ones((8, 8, 3, 3)), r"must be \[3,3,8,8\], not \[8,8,3,3\]"),
        ("net/fc1/bias:0", np.full(5, np.nan), "NaN"),
        ("params_kind", [2], "quantized model"),
    ]:
        with refused("params", says):
            runner.load_params({"net/conv1/bias:0": np.ones(8), key: values})
    np.testing.assert_equal(runner.get_params(), before)


def test_analyze_noise_agrees_with_infer():
    runner = translated(cube())
    ratios = runner.analyze_noise(nhwc(SAMPLES), batch_size=2, data_count=20)
    assert runner.state == States.HAILO_MODEL
    runner.optimize(nhwc(SAMPLES))
    measured = snr(nhwc(expected(cube(), SAMPLES)[0]), infer(runner, QUANTIZED, nhwc(SAMPLES))[0])
    assert ratios["net/dw1"] == pytest.approx(measured, abs=3)


def test_mistakes_say_what_to_do():
    with refused("runner-state", "translate_onnx_model"):
        ClientRunner().compile()
    runner = translated(EXAMPLE)
    with refused("runner-state", r"call optimize\(calib_data\) first"):
        runner.compile()
    with refused("runner-state", "optimize"):
        infer(runner, QUANTIZED, SAMPLES)
    with refused("input-shape", r"takes \[N, 160, 160, 3\], but its data is \[2, 3, 160, 160\]"):
        runner.optimize(fractions(2, 160))
    with refused("input-name", "input_layer1.*input_layer2"):
        runner.optimize({"net/input_layer2": SAMPLES})
    with refused("calib-range", "add normalization"):
        runner.optimize(nhwc(fractions(2, 160) * 255).astype(np.uint8))
    with refused("usage", "infer_context"):
        runner.infer(NATIVE, SAMPLES)
    with refused("not-offered", "SDK_QUANTIZED"):
        infer(runner, InferenceContext.SDK_HAILO_HW, SAMPLES)


def test_a_truncated_npz_file_is_refused(tmp_path):
    path = tmp_path / "data.npz"
    np.savez(path, x=nhwc(SAMPLES))
    path.write_bytes(path.read_bytes()[:100])
    with refused("array-read", "cannot be read as arrays"):
        translated(cube()).optimize(path)


def test_an_unknown_op_raises_the_vendors_exception():
    net = Net()
    model = net.model(net.Mystery(net.Relu(net.input("x", [1, 4]), name="known")))
    with refused("unsupported", "Mystery.*end_node_names", dfc.ParsingWithRecommendationException):
        translated(model)
    assert translated(model, end_node_names=["known"]).state == States.HAILO_MODEL


def test_a_refused_node_raises_the_exception_of_its_op():
    net = Net()
    x = net.input("x", [1, 4])
    with refused("unsupported", "Reshape", dfc.UnsupportedShuffleLayerError):
        translated(net.model(net.Reshape(x, [3, 3])))
    net = Net()
    with refused("unsupported", "Mystery", dfc.UnsupportedOperationError):
        translated(net.model(net.Mystery(net.input("x", [1, 4]))))


@pytest.mark.parametrize("method", ["translate_tf_model", "get_keras_model", "set_hn", "profile", "join"])
def test_a_method_that_is_not_offered_says_so(method):
    with refused("not-offered", rf"{method}\(\).*help"):
        getattr(ClientRunner(), method)("anything", key=1)


def test_a_method_that_headrace_has_never_heard_of_says_so_too():
    assert not hasattr(ClientRunner(), "save_params")
    with refused("not-offered", "does not offer ClientRunner.save_params"):
        ClientRunner().save_params("params.npz")
