"""Any model's export passes the checker, keeps its function, and leaves no error for `check`."""

import numpy as np
import onnx
import pytest

from checks import all_findings
from detectors import Detector
from dfc_exports import assert_exports
from random_graphs import RandomGraph
from test_cut import FAMILIES
from test_real_models import CORPUS
from test_reported_failures import GRAPHS
from test_token_rules import RISKS

# These are one recurrent layer, which leaves nothing for the chip.
ALL_ON_THE_HOST = ("C11-long-LSTM", "C11-long-GRU")


def model_of(net, outputs):
    return net.model(*([outputs] if isinstance(outputs, str) else outputs))


def assert_exports_as_advised(cli, model, inputs=None):
    """Splits at each node with an error that `export` does not repair."""
    onnx.save(model, cli.folder / "model.onnx")
    findings = all_findings(cli, "model.onnx").values()
    refused = [each for each in findings if each["severity"] == "error" and not each["export_repairs"]]
    flags = [f"--split-at={node}" for each in refused for node in each["onnx_nodes"]]
    assert_exports(cli, "model.onnx", inputs, flags)


@pytest.mark.parametrize("label", [label for label in GRAPHS if label not in ALL_ON_THE_HOST])
def test_a_reported_failure(cli, label):
    make, build, *_ = GRAPHS[label]
    net = make()
    assert_exports_as_advised(cli, model_of(net, build(net)))


@pytest.mark.parametrize("label", ALL_ON_THE_HOST)
def test_a_model_with_nothing_for_the_chip(cli, label):
    make, build, *_ = GRAPHS[label]
    net = make()
    net.save(cli.folder / "model.onnx", build(net))
    np.save(cli.folder / "calib.npy", net.random(2, 100, 1, 8))
    flags = ["--to=dfc", "--target=hailo8", "--calib=calib.npy", "-o", "out"]
    cli.fails("export", "model.onnx", *flags, code="export-empty", says="nothing of the model is left")
    found = all_findings(cli, "model.onnx")
    assert not any(finding["export_repairs"] for finding in found.values())
    assert "the repairs would leave nothing for the chip" in found["recurrence"]["details"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_detector(cli, family):
    net = Detector()
    assert_exports_as_advised(cli, model_of(net, FAMILIES[family](net)))


@pytest.mark.parametrize("seed", range(25))
def test_a_random_graph(cli, seed):
    graph = RandomGraph(seed)
    assert_exports_as_advised(cli, graph.model, {"x": graph.sample})


@pytest.mark.slow
@pytest.mark.parametrize("code", RISKS)
def test_a_risk(cli, code):
    assert_exports_as_advised(cli, model_of(*RISKS[code](True)))


@pytest.mark.slow
@pytest.mark.parametrize("name", CORPUS)
def test_corpus(cli, corpus, name):
    path = corpus / f"models/{name}.onnx"
    inputs = {port: np.asarray(stack[0]) for port, stack in CORPUS[name](corpus).items()}
    flags = [f"--input-shape={port}={','.join(map(str, array.shape))}" for port, array in inputs.items()]
    assert_exports(cli, path, inputs, flags)
