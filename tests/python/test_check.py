"""`headrace check`: the command, the cut, and models that cannot be read as they are."""

import json

import onnx
import pytest

import headrace
from checks import check, errors, findings
from detectors import CLASSES, Detector
from hars import HarBuilder
from headrace import _core
from support import EXAMPLE, ROOT, Net
from test_cut import FAMILIES

# These join no feature maps.
MILD_TAILS = {"raw-heads": "packed-heads", "detr": None, "detr-top-k": None}
CUT_CODES = {"decode-tail", "flattened-heads", "packed-heads"}


def save(cli, net, *outputs):
    return net.save(cli.folder / "model.onnx", *outputs)


def small_cnn(net, shape=(1, 3, 16, 16)):
    return net.Relu(net.conv(net.input("x", shape), 3, 8))


@pytest.mark.parametrize("family", FAMILIES)
def test_each_detector_is_told_where_to_end(cli, family):
    net = Detector()
    model = save(cli, net, *FAMILIES[family](net))
    result = check(cli, model)
    wanted = MILD_TAILS.get(family, "decode-tail")
    assert [finding["code"] for finding in result["findings"] if finding["code"] in CUT_CODES] == (
        [wanted] if wanted else []
    )
    if wanted:
        assert sorted(result["end_nodes"]) == net.end_nodes()
        assert not CUT_CODES & set(findings(cli, model, "--end-node-names", *result["end_nodes"]))


def test_concat14_is_named_as_dfc_names_it(cli):
    net = Detector()
    model = save(cli, net, *net.rtmdet())
    finding = findings(cli, model)["decode-tail"]
    assert "Agent infeasible" in finding["dfc_error"] and finding["export_repairs"]
    (first,) = (
        node for node in finding["onnx_nodes"] if f"`{node}` (probably concat1)" in finding["message"]
    )
    assert first in cli("inspect", model, "--layer", "concat1").stdout
    assert all(f"`{end}`" in finding["message"] for end in net.end_nodes())


def test_end_nodes_that_are_too_deep_are_flagged(cli):
    net = Detector()
    model = save(cli, net, *net.ultralytics(8))
    boxes, scores = (tensor.removesuffix(":0") for tensor in net.nodes[-1].input)
    result = check(cli, model, "--end-node-names", boxes, scores)
    assert result["findings"][0]["code"] == "decode-tail"
    assert sorted(result["end_nodes"]) == net.end_nodes()


def test_heads_that_are_only_flattened_get_a_warning(cli):
    net = Detector()
    heads = net.heads(net.maps(), "cls", CLASSES)
    found = findings(cli, save(cli, net, *(net.Sigmoid(net.Reshape(x, [1, CLASSES, -1])) for x in heads)))
    assert {code: finding["severity"] for code, finding in found.items()} == {"flattened-heads": "warning"}


def test_a_classifier_keeps_its_softmax(cli):
    net = Net()
    logits = net.Gemm(net.Flatten(net.GlobalAveragePool(small_cnn(net))), net.weights(5, 8), transB=1)
    text = cli("check", save(cli, net, net.Softmax(logits, name="last")), "--target", "hailo8l").stdout
    assert text.endswith("End nodes: last\nFor hailo8l: no known problem, and 1 note\n")
    assert "Conv leaves out dilations\n" in text


def test_an_archive_keeps_its_target_and_end_nodes(cli):
    net = Detector()
    model = save(cli, net, *net.yolox())
    cli("parse", model, "--target", "hailo10h", "--end-node-names", *net.end_nodes(), "-o", "model.hra")
    result = check(cli, "model.hra")
    assert (result["target"], result["findings"]) == ("hailo10h", [])


def test_bad_usage_is_no_finding(cli):
    net = Net()
    model = save(cli, net, small_cnn(net))
    cli.fails("check", model, "--target", "cpu", code="usage", says="no `cpu` target")
    cli.fails("check", model, "--calib-size", 8, code="usage", says="without --calib")
    cli.fails("check", model, "--end-node-names", "nothing", code="node-name", says="`nothing`")
    cli.fails("check", model, "--input-shape", "y=1", code="input-shape", says="no input `y`")
    har = HarBuilder(8, 8, 4).save(cli.folder / "model.har")
    cli.fails("check", har, code="file-kind", says="is a HAR")


def save_with_custom_ops(cli, net, *outputs):
    model = net.model(*outputs)
    model.opset_import.append(onnx.helper.make_opsetid("com.example", 1))
    onnx.save(model, cli.folder / "model.onnx")
    return "model.onnx"


def test_the_check_goes_on_past_a_custom_op(cli):
    net = Detector()
    outputs = net.yolox()
    net.nodes[1].op_type, net.nodes[1].domain = "Squash", "com.example"
    found = findings(cli, save_with_custom_ops(cli, net, *outputs))
    assert set(found) == {"unreadable-node", "decode-tail"}
    assert found["unreadable-node"]["onnx_nodes"] == [net.nodes[1].name]
    assert "com.example.Squash" in found["unreadable-node"]["message"]
    assert "assumes" in found["unreadable-node"]["message"]


def test_what_comes_before_a_plugin_is_checked(cli):
    net = Detector()
    outputs = net.node("Suppress", *net.yolox(), name="plugin\x1b[2J", domain="com.example", outputs=2)
    model = save_with_custom_ops(cli, net, *outputs)
    result = check(cli, model)
    assert [finding["code"] for finding in result["findings"]] == ["unreadable-node", "decode-tail"]
    assert sorted(result["end_nodes"]) == net.end_nodes()
    assert "\x1b" not in cli("check", model, status=1).stdout
    assert errors(cli, model, "--end-node-names", *result["end_nodes"]) == []
    assert "warning[check-partial]" in cli("check", model, "--calib", ".", status=1).stderr


def test_open_sizes_are_an_error_until_they_are_given(cli):
    net = Net()
    features = net.node("Squash", small_cnn(net, ["n", 3, "h", "w"]), name="custom", domain="com.example")
    model = save_with_custom_ops(cli, net, net.conv(features, 8, 8))
    found = findings(cli, model)
    assert list(found) == ["dynamic-shape", "unreadable-node"]
    assert "`x` is [n,3,h,w]" in found["dynamic-shape"]["message"]
    assert errors(cli, model, "--input-shape", "x=1,3,32,32") == ["unreadable-node"]


def test_an_open_batch_is_no_problem(cli):
    net = Net()
    assert findings(cli, save(cli, net, small_cnn(net, ["n", 3, 16, 16]))) == {}


def test_a_place_that_another_repair_removes_counts_as_repaired(cli):
    net = Net()
    codes = net.node("DynamicQuantizeLinear", net.Floor(small_cnn(net)), outputs=3)[0]
    found = findings(cli, save(cli, net, codes))
    assert found["floor"]["export_repairs"] and found["quantized-graph"]["export_repairs"]


def test_python_gives_what_the_command_does(cli):
    net = Detector()
    model = save(cli, net, *net.yolox())
    script = cli.folder / "model.alls"
    script.write_text("quantization_param(conv99, precision_mode=a8_w8)")
    result = headrace.check(model, target="hailo8l", script=script)
    run = cli("check", model, "--target", "hailo8l", "--script", script, "--json", status=1)
    assert result == json.loads(run.stdout)
    assert [finding["code"] for finding in result["findings"]] == [
        "decode-tail",
        "script-layer",
        "script-level",
        "omitted-attribute",
    ]


def test_the_rules_page_is_current():
    assert (ROOT / "docs/rules.md").read_text() == _core.rules_page(), "run `./dev docs`"


@pytest.mark.parametrize("name", ["jet_classifier", "xfeat_480x640"])
def test_what_dfc_has_compiled_has_no_error(cli, vendor, name):
    assert errors(cli, vendor / f"samples/onnx/{name}.onnx") == []


@pytest.mark.parametrize("target", ["hailo8l", "hailo10h"])
@pytest.mark.parametrize(("name", "head"), [("yolov8n_640", "/model.22"), ("yolo11n_320", "/model.23")])
def test_a_yolo_has_no_error_but_its_tail(cli, corpus, name, head, target):
    model = corpus / f"models/{name}.onnx"
    ends = [f"{head}/cv{branch}.{level}/cv{branch}.{level}.2/Conv" for branch in (2, 3) for level in range(3)]
    assert errors(cli, model, "--target", target) == ["decode-tail"]
    assert sorted(check(cli, model)["end_nodes"]) == ends
    assert errors(cli, model, "--target", target, "--end-node-names", *ends) == []


def test_image_flags_alone_are_said_to_have_no_effect(cli):
    message = cli("check", EXAMPLE, "--std", "255", status=1).stderr
    assert "warning[check-partial]: the flags about images have no effect without --calib" in message
