"""Each op runs where docs/operators.md says, in the middle of a network, and computes what it should."""

import re

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import headrace
from forms import HOST_FORMS, IMAGE, NPU_FORMS, OPSETS, is_bright, rows_of
from headrace import _core
from support import Net, reference, snr

DEVICES = dict(re.findall(r"^\| (\S+) \| (npu|host) \|", _core.operators_page(), re.MULTILINE))


def layers_between_convolutions(cli, op, form, least_snr):
    """Checks the numbers in float and in integers, and returns the program's layers."""
    net = Net(opset=OPSETS.get(op, 23))
    model = net.model(net.conv(form(net, net.conv(net.input("x", IMAGE), 8, 8)), 8, 8))
    samples = net.random(16, *IMAGE)
    inputs = {"x": samples[1]}
    # ONNX Runtime lags behind the newest opsets.
    (wanted,) = (
        ReferenceEvaluator(model).run(None, inputs) if net.opset > 24 else reference(model, inputs).values()
    )
    assert snr(wanted, *headrace.load(model).run(samples[1]).values()) > 100
    program = headrace.compile(model, samples, quiet=True)
    assert snr(wanted, *program.run(samples[1]).values()) > least_snr
    program.save(cli.folder / "model.hrp")
    return cli.json("inspect", "model.hrp")["layers"]


@pytest.mark.parametrize("name", NPU_FORMS)
def test_on_the_npu(cli, name):
    op = name.split()[0]
    assert DEVICES[op] == "npu"
    layers = layers_between_convolutions(cli, op, NPU_FORMS[name], least_snr=25)
    on_host = [layer["name"].rstrip("0123456789") for layer in layers if layer["device"] == "host"]
    assert on_host == ["transpose", "quantize", "dequantize", "transpose"]


@pytest.mark.parametrize("name", HOST_FORMS)
def test_on_the_host(cli, name):
    op = name.split()[0]
    assert DEVICES[op] == "host" or name == "Pow of activations"
    layers = layers_between_convolutions(cli, op, HOST_FORMS[name], least_snr=22)
    on_host = [node for layer in layers if layer["device"] == "host" for node in layer["onnx_nodes"]]
    assert any(node.startswith(f"{op}_") for node in on_host)
    assert {layer["device"] for layer in layers if layer["type"] == "conv"} == {"npu"}


def test_an_output_whose_size_depends_on_the_data(tmp_path):
    net = Net(opset=18)
    x = net.conv(net.input("x", IMAGE), 8, 8)
    rows = net.Compress(rows_of(net, x), is_bright(net, x), axis=0)
    model = net.model(net.MatMul(rows, net.weights(8, 3)), net.NonZero(net.Greater(x, 100.0)))
    samples = net.random(16, *IMAGE)
    headrace.compile(model, samples, min_snr=70, quiet=True).save(tmp_path / "model.hrp")
    program = headrace.load(tmp_path / "model.hrp")
    assert [port.shape for port in program.outputs] == [(None, 3), (4, None)]
    sizes = set()
    for sample in samples[:6]:
        wanted, _ = reference(model, {"x": sample}).values()
        got, nothing = program.run(sample).values()
        assert snr(wanted, got) > 35
        assert (nothing.shape, nothing.dtype) == ((4, 0), np.int64)
        sizes.add(len(got))
    assert len(sizes) > 1


def test_every_listed_op_has_its_place_checked():
    shown = {name.split()[0] for name in NPU_FORMS | HOST_FORMS}
    fold_away = "Constant ConstantOfShape EyeLike Range Shape Size SequenceLength"
    inside_other_forms = "ConcatFromSequence SequenceConstruct SequenceEmpty"
    elsewhere = re.compile("If|Loop|.*Window|.*QLinear.*|.*QGemm|.*uantizeLinear")
    rest = set(DEVICES) - shown - set(fold_away.split()) - set(inside_other_forms.split())
    assert {op for op in rest if not elsewhere.fullmatch(op)} == set()
