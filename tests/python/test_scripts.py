"""What model scripts do to a compilation. The effects themselves are tested with the directives."""

import json
import tarfile

import numpy as np
import pytest

import headrace
import heads
from scenery import codes
from support import EXAMPLE, Net, reference, snr

RNG = np.random.default_rng(0)
PIXELS = RNG.uniform(0, 255, (16, 3, 8, 8)).astype(np.float32)
NORMALIZATION = "normalization1 = normalization([10, 20, 30], [50, 60, 70])\n"


def normalized(x):
    return ((x - np.reshape([10, 20, 30], (3, 1, 1))) / np.reshape([50, 60, 70], (3, 1, 1))).astype(
        np.float32
    )


@pytest.fixture
def model(cli):
    """conv1, conv2, feature_splitter1, ew_add1, conv3 and conv4, with `pixels.npy` beside it."""
    net = Net()
    x = net.Relu(net.conv(net.input("x", [1, 3, 8, 8]), 3, 8, name="/stem/Conv"))
    left, right = net.Split(net.conv(x, 8, 16, name="/body/Conv"), axis=1, outputs=2)
    x = net.Relu(net.conv(net.Add(left, right), 8, 8, name="/head/0/Conv"))
    np.save(cli.folder / "pixels.npy", PIXELS)
    return net.save(cli.folder / "m.onnx", net.conv(x, 8, 4, name="/head/1/Conv"))


def write(cli, text, name="m.alls"):
    (cli.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def translate(cli, model, script, *flags):
    """The directives that a script becomes, from the archive `m.hra`, and the messages."""
    messages = cli("parse", model, "--script", write(cli, script), *flags, "-o", "m.hra").stderr
    with tarfile.open(cli.folder / "m.hra") as archive:
        return json.load(archive.extractfile("headrace.json"))["archive"]["directives"], messages


def run(cli, x):
    return next(iter(headrace.load(cli.folder / "m.hra").run({"x": x}).values()))


def expected(model, x):
    return next(iter(reference(model, {"x": x}).values()))


@pytest.mark.parametrize(
    ("selector", "layers"),
    [
        ("conv3", ["conv3"]),
        ("[any_net/conv1, 'conv4']", ["conv1", "conv4"]),
        ("{conv[34]}", ["conv3", "conv4"]),
        ("{net/conv*}", ["conv1", "conv2", "conv3", "conv4"]),
        ("conv_feature_splitter1_2", ["conv2"]),
        ("{conv_feature_splitter*_1}", ["conv2"]),
        ("[conv3_sd1, first_half]", ["conv3", "conv1"]),
        ("/body/Conv", ["/body/Conv"]),
        ("{/head/*/Conv}", ["/head/0/Conv", "/head/1/Conv"]),
        ("[input_layer1, output_layer1]", ["x", "/head/1/Conv"]),
        ("a_shortcut", []),
    ],
)
def test_selectors(cli, model, selector, layers):
    script = f"""quantization_param({selector}, precision_mode=a16_w16)
                 first_half, other_half, joined = defuse(conv1, 2)
                 a_shortcut = shortcut(conv3, conv4)"""
    directives, messages = translate(cli, model, script)
    assert sorted(entry["layer"] for entry in directives["quantization"]["layers"]) == sorted(layers)
    assert "warning" not in messages


def test_a_name_that_selects_nothing_warns_unless_an_edit_needs_it(cli, model):
    _, messages = translate(cli, model, "quantization_param([conv1, conv9], precision_mode=a8_w4)")
    assert (
        "warning[no-such-layer]: the model has no layer `conv9`, so it is skipped\n  m.alls:1:28" in messages
    )
    assert "the last of that kind is `conv4`" in messages
    script = write(cli, "change_output_activation(cnov4, sigmoid)")
    cli.fails("parse", model, "--script", script, "-o", "m.hra", code="no-such-layer", says="mean `conv4`?")


def test_input_commands_run_from_the_last_to_the_first(cli, model):
    translate(cli, model, NORMALIZATION + "input_conversion(bgr_to_rgb)\nchange_output_activation(sigmoid)")
    x = PIXELS[:1]
    assert snr(heads.sigmoid(expected(model, normalized(x[:, ::-1]))), run(cli, x)) > 80


@pytest.mark.parametrize(
    ("earlier", "times", "warnings"),
    [
        ("normalization1 = normalization([0], [255])", 1, set()),
        (NORMALIZATION.replace("normalization1", "other"), 1, set()),
        ("normalization([10, 20, 30], [50, 60, 70])", 1, set()),
        ("other = normalization([0], [2])", 2, {"normalized-twice"}),
    ],
)
def test_a_second_normalization_applies_only_if_it_is_another_layer(cli, model, earlier, times, warnings):
    _, messages = translate(cli, model, f"{earlier}\n{NORMALIZATION}")
    assert codes(messages, "warning") == warnings
    assert snr(expected(model, normalized(PIXELS[:1]) / np.float32(times)), run(cli, PIXELS[:1])) > 80


def test_a_normalization_in_fractions_is_pointed_out(cli, model):
    _, messages = translate(cli, model, "normalization([0.5, 0.5, 0.5], [0.25, 0.25, 0.25])")
    assert codes(messages, "warning") == {"normalization-units"}
    assert "normalization([127.5, 127.5, 127.5], [63.75, 63.75, 63.75])" in messages


@pytest.mark.parametrize(
    ("deviation", "scale", "reached"),
    [(255, 255, None), (2, 2, None), (1, 255, "0..255"), (255, 1, "0..0.00392")],
)
def test_calibration_data_is_judged_after_the_scripts_normalization(cli, deviation, scale, reached):
    net = Net()
    path = net.save(cli.folder / "m.onnx", net.conv(net.input("x", [1, 3, 8, 8]), 3, 8), author="Ultralytics")
    np.save(cli.folder / "data.npy", (PIXELS > 128) * np.float32(scale))
    script = write(cli, f"normalization([0], [{deviation}])")
    messages = cli("optimize", path, "--script", script, "--calib", "data.npy", "-o", "m.hra").stderr
    assert ("calib-range" in codes(messages, "warning")) == bool(reached)
    assert not reached or f"is normalized to {reached}, but this model expects 0..1" in messages


def test_a_model_that_decodes_its_boxes_keeps_its_family(cli):
    script = write(cli, "nms_postprocess(meta_arch=yolov5)")
    result = cli("parse", EXAMPLE, "--script", script, "-o", "m.hra", "--json")
    assert codes(result.stderr, "warning") == {"detector-family"}
    assert json.loads(result.stdout)["postprocessing"] == {"head": "yolov8", "classes": 5}


def test_a_logits_layer_counts_axes_with_channels_last(cli, model):
    translate(cli, model, "logits_layer1 = logits_layer(net/conv4, softmax, -1, cpu)")
    x = normalized(PIXELS[:1])
    powers = np.exp(expected(model, x))
    assert snr(powers / powers.sum(1, keepdims=True), run(cli, x)) > 80


def test_pasted_text_means_the_same(cli, model):
    plain = 'normalization([-1], [2])\nquantization_param("conv2", precision_mode=a8_w4) # it\'s small\n'
    pasted = plain.replace('"', "\u201c", 1).replace('"', "\u201d").replace("'", "\u2019")
    pasted = pasted.replace(" ", "\u00a0").replace("-", "\u2013").replace("\n", "\r\n")
    wanted, _ = translate(cli, model, plain)
    assert wanted["edits"]["inputs"][0]["mean"] == [-1]
    fenced = "```\n" + pasted.replace("_param", "_\u200bparam") + "```"
    for script in (fenced.encode("utf-8-sig"), pasted.encode("utf-16"), pasted.encode("cp1252")):
        assert translate(cli, model, script)[0] == wanted


def test_an_archive_keeps_its_script_and_applies_it_once(cli, model):
    script = write(cli, NORMALIZATION * 2 + "quantization_param(conv3, precision_mode=a16_w16)")
    cli("compile", model, "--script", script, "--calib", "pixels.npy", "-o", "direct.hrp")
    cli("parse", model, "--script", script, "-o", "m.hra")
    cli("optimize", "m.hra", "--calib", "pixels.npy", "-o", "q.hra")
    cli("compile", "q.hra", "--script", script, "-o", "staged.hrp")
    assert (cli.folder / "direct.hrp").read_bytes() == (cli.folder / "staged.hrp").read_bytes()

    last_stage = write(cli, "performance_param(optimize_for_batch=4)", "last.alls")
    cli("compile", "q.hra", "--script", last_stage, "-o", "batched.hrp")
    assert cli.json("profile", "batched.hrp")["batch"] == 4
    (got,) = headrace.load(cli.folder / "batched.hrp").run({"x": PIXELS[:1]}).values()
    assert snr(expected(model, normalized(PIXELS[:1])), got) > 25
    assert cli.json("inspect", "batched.hrp", "--layer", "conv3")["layers"][0]["precision"] == "a16_w16"
    cli.fails("profile", "batched.hrp", "--script", script, code="usage", says="cannot change a compiled")


@pytest.mark.parametrize(
    ("flavor", "policies", "level"),
    [
        (0, {}, 0),
        (4, {}, 4),
        (0, {"finetune": "enabled"}, 2),
        (2, {"finetune": "disabled"}, 1),
        (2, {"finetune": "disabled", "adaround": "enabled"}, 3),
    ],
)
def test_levels(cli, model, flavor, policies, level):
    lines = [f"post_quantization_optimization({name}, policy={value})" for name, value in policies.items()]
    lines.append(f"model_optimization_flavor(optimization_level={flavor})")
    directives, messages = translate(cli, model, "\n".join(lines))
    assert directives["quantization"]["opt_level"] == level
    assert level < 2 or "each layer's rounding" in messages


def test_flags_override_the_script(cli, model):
    script = write(
        cli,
        NORMALIZATION
        + """post_quantization_optimization(finetune, policy=enabled)
             model_optimization_config(calibration, calibset_size=9)
             performance_param(optimize_for_batch=4)""",
    )
    command = ["compile", model, "--script", script, "--calib", "pixels.npy", "-o", "m.hrp"]
    for flags, wanted in [([], (2, 9)), (["--opt-level", 0, "--calib-size", 12], (0, 12))]:
        result = cli.json(*command, *flags)
        assert (result["opt_level"], result["calibration_samples"]) == wanted
    assert cli.json("profile", model, "--script", script)["batch"] == 4
    assert cli.json("profile", model, "--script", script, "--batch", 2)["batch"] == 2
    directives, messages = translate(cli, model, NORMALIZATION, "--std", "255")
    assert directives["edits"]["inputs"] == []
    assert "warning[script-overridden]" in messages


def test_a_small_model_is_compressed_only_by_a_ratio(cli, model):
    script = "model_optimization_flavor(compression_level=2)\n"
    directives, messages = translate(cli, model, script)
    assert directives["quantization"]["four_bit_share"] is None
    assert "note[compression-dropped]" in messages
    ratio = "model_optimization_config(compression_params, auto_4bit_weights_ratio=0.5)"
    directives, messages = translate(cli, model, script + ratio)
    assert directives["quantization"]["four_bit_share"] == 0.5
    assert "compression-dropped" not in messages

    net = Net()
    large = net.save(
        cli.folder / "large.onnx", net.MatMul(net.input("x", [1, 4000]), np.ones((4000, 5000), np.float32))
    )
    assert translate(cli, large, script)[0]["quantization"]["four_bit_share"] == pytest.approx(0.4)


@pytest.mark.parametrize(
    "script",
    [
        """quantization_param([net/matmul1], force_range_in=[0.25, 0.5], force_range_index=0)
           quantization_param(net/matmul1, force_range_in=[-7, 6], force_range_index=1)""",
        "quantization_param([matmul1], force_range_in=[-7, 6, 0.25, 0.5], force_range_index=[1, 0])",
    ],
)
def test_each_forced_range_keeps_its_input(cli, script):
    net = Net()
    product = net.MatMul(net.input("a", [1, 2, 8, 8]), net.input("b", [1, 2, 8, 4]))
    directives, _ = translate(cli, net.save(cli.folder / "m.onnx", product), script)
    ranges = [
        (entry["layer"], forced["input"], forced["range"]["low"], forced["range"]["high"])
        for entry in directives["quantization"]["layers"]
        for forced in entry["input_ranges"]
    ]
    assert sorted(ranges) == [("matmul1", 0, 0.25, 0.5), ("matmul1", 1, -7, 6)]


def test_a_range_on_the_input_is_in_pixels(cli, model):
    script = NORMALIZATION + "quantization_param(input_layer1, force_range_out=[0, 255])"
    (got,) = headrace.compile(model, PIXELS, script=script, target="cpu").run({"x": PIXELS[:1]}).values()
    assert snr(expected(model, normalized(PIXELS[:1])), got) > 25


def test_mapping_commands(cli, model):
    script = """performance_param(compiler_optimization_level=max, fps=null)
                resources_param(max_utilization=0.5, max_control_utilization=1.2, max_memory_utilization=0.0)
                context_0 = context([input_layer1, conv1, conv2_d0])
                context_1 = context([conv2_d1, conv3, conv4])"""
    mapping = translate(cli, model, script)[0]["mapping"]
    wanted = {"effort": 3, "fps": None, "max_controllers": 1, "max_subclusters": 0.5, "max_banks": 0.5}
    assert {key: mapping[key] for key in wanted} == wanted
    contexts = {layer["name"]: layer["context"] for layer in cli.json("profile", "m.hra")["layers"]}
    assert [contexts[f"conv{number}"] for number in (1, 2, 3, 4)] == [0, 0, 1, 1]
    assert translate(cli, model, "context_switch_param(mode=disabled)")[0]["mapping"]["max_contexts"] == 1


def test_a_context_with_no_name_replaces_no_other(cli, model):
    mapping = translate(cli, model, "context_1 = context([conv1])\ncontext([conv3])")[0]["mapping"]
    assert [context["layers"] for context in mapping["contexts"]] == [["conv1"], ["conv3"]]


@pytest.mark.parametrize("sigmoids", [False, True])
def test_nms_follows_its_file_and_squashes_scores_once(cli, sigmoids):
    detector = heads.Yolov8()
    model = detector.net.save(cli.folder / "m.onnx", *detector.outputs)
    layers = [[tensor.removesuffix(":0") for tensor in level] for level in detector.levels]
    decoders = [
        {"stride": stride, "reg_layer": boxes, "cls_layer": f"net/{scores}"}
        for stride, (boxes, scores) in zip(heads.STRIDES, layers, strict=True)
    ]
    config = {"nms_scores_th": 0.6, "nms_iou_th": "0.4", "classes": 80, "bbox_decoders": decoders}
    write(cli, json.dumps(config), "nms.json")
    script = 'normalization([128], [64])\nnms_postprocess("nms.json", meta_arch=yolov8, engine=cpu)\n'
    script += "".join(f"change_output_activation({scores}, sigmoid)\n" for _, scores in layers if sigmoids)
    message = cli("parse", model, "--script", write(cli, script), "-o", "m.hra", status=2).stderr
    assert "given as 80, but the model's is 3" in message

    translate(cli, model, script + "nms_postprocess(classes=3)")
    (cli.folder / "nms.json").unlink()
    pixels = RNG.integers(0, 256, (heads.HEIGHT, heads.WIDTH, 3), np.uint8)
    found = headrace.load(cli.folder / "m.hra").detect(pixels)
    got = [(one.class_index, one.score, *one.box) for one in found]
    assert len(got) > 3
    np.testing.assert_allclose(got, detector.detections(pixels, 0.6, 0.4), atol=0.01)


def test_python_takes_a_path_or_text(cli, model):
    for script in (NORMALIZATION, cli.folder / write(cli, NORMALIZATION)):
        (got,) = headrace.compile(model, PIXELS, script=script, target="cpu").run({"x": PIXELS[:1]}).values()
        assert snr(expected(model, normalized(PIXELS[:1])), got) > 25


def test_a_loaded_program_takes_no_script(model):
    with pytest.raises(headrace.Error, match="cannot change a compiled program") as caught:
        headrace.profile(headrace.load(model), script=NORMALIZATION)
    assert caught.value.code == "usage"


def test_eval_and_export_take_a_script(cli, model):
    flags = ["--script", write(cli, NORMALIZATION + "set_seed(1)"), "--calib", "pixels.npy"]
    assert cli("eval", model, *flags, "--data", "pixels.npy").stderr.count("script-ignored") == 1
    cli("export", model, *flags, "--to", "qdq", "-o", "q.onnx")
    assert snr(expected(model, normalized(PIXELS[:1])), expected(cli.folder / "q.onnx", PIXELS[:1])) > 25


@pytest.mark.parametrize(("name", "file"), [("yolov8n", "yolov8n_640"), ("yolov11n", "yolo11n_320")])
def test_the_zoos_script_names_the_head_of_a_real_export(cli, corpus, vendor, name, file):
    script = vendor / f"zoo/v2.18/cfg/alls/generic/{name}.alls"
    result = cli("parse", corpus / f"models/{file}.onnx", "--script", script, "-o", "m.hra", "--json")
    assert "warning" not in result.stderr
    summary = json.loads(result.stdout)
    assert summary["postprocessing"] == {"head": "yolov8", "classes": 80}
    assert sorted(port["shape"][1] for port in summary["outputs"]) == [64] * 3 + [80] * 3


@pytest.mark.parametrize(
    ("mistake", "code"),
    [
        ("change_output_activation(conv1, sigmoid)", "model-edit"),
        ("quantization_param(conv3, force_range_in=[0, 1], force_range_index=2)", "forced-range"),
    ],
)
def test_a_mistake_that_only_the_model_shows_is_placed_too(cli, model, mistake, code):
    script = write(cli, f"{NORMALIZATION}\n{mistake}\nmodel_optimization_flavor(optimization_level=0)\n")
    flags = ["--script", script, "--calib", "pixels.npy", "-o", "m.hrp"]
    assert f"| {mistake}\n  | ^^^" in cli.fails("compile", model, *flags, code=code, says="m.alls:3:1")
