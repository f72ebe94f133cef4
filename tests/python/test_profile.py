"""`headrace profile` and `headrace.profile`: the text, the JSON and the file."""

import re

import numpy as np
import pytest

import headrace
from profiled_models import HOSTILE_NAMES, heavy_net, host_only_net, hostile_net, long_net, residual_net
from support import EXAMPLE, ROOT

SAMPLES = np.random.default_rng(0).standard_normal((8, 3, 16, 16)).astype(np.float32)


@pytest.fixture
def small(tmp_path):
    return residual_net(tmp_path / "small.onnx")


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    return heavy_net(tmp_path_factory.mktemp("heavy") / "heavy.onnx")


def table_rows(text, title):
    lines = next(part for part in text.split("\n\n") if part.startswith(title)).splitlines()
    return [line.split() for line in lines if line.split()[0].isdigit()]


def test_the_summary_leads_with_the_like_dfc_estimate_and_its_error(cli, heavy):
    text = cli("profile", heavy, "--target", "hailo8l").stdout
    figures = cli.json("profile", heavy, "--target", "hailo8l")
    rates = [line for line in text.splitlines() if "FPS" in line]
    assert all("estimated" in line for line in rates)
    for line, label, speed in zip(
        rates, ["like DFC", "our mapping"], [figures["like_dfc"], figures], strict=False
    ):
        assert line.strip().startswith(label)
        shown = float(re.search(r"estimated (\S+) FPS", line)[1])
        assert shown == pytest.approx(speed["estimated_fps"], rel=0.01)
    assert f"median error {figures['measured_error']['median']:.0%}" in rates[0]
    assert "error not measured" in rates[1]
    assert "does not prove that DFC will find one" in text
    assert "mapped as 8-bit" in text
    assert figures["bottleneck"] in text


def test_a_target_that_was_never_compared_with_silicon_says_so(cli, small):
    assert cli.json("profile", small, "--target", "hailo15h")["measured_error"] is None
    assert "has not been measured" in cli("profile", small, "--target", "hailo15h").stdout


def test_the_json_adds_up(cli, heavy):
    figures = cli.json("profile", heavy, "--target", "hailo8l", "--batch", 4)
    contexts, layers = figures["context_details"], figures["layers"]
    assert figures["contexts"] == len(contexts) > 1
    batch_ms = sum(each["load_ms"] + each["latency_ms"] + 3 * each["interval_ms"] for each in contexts)
    assert figures["estimated_latency_ms"] == pytest.approx(batch_ms)
    assert figures["estimated_fps"] == pytest.approx(4000 / batch_ms)
    for context in contexts:
        for kind, capacity in figures["hardware"]["per_cluster"].items():
            by_cluster = [cluster["used"][kind] for cluster in context["clusters"]]
            assert (
                sum(by_cluster)
                == sum(node["used"][kind] for node in context["nodes"])
                == context["used"][kind]
            )
            assert max(by_cluster) <= capacity
    mapped = {node["layer"] for context in contexts for node in context["nodes"]}
    assert mapped == {index for index, layer in enumerate(layers) if layer["device"] == "npu"}
    assert layers[-1]["device"] == "host"


def test_like_dfc_shows_the_mapping_behind_the_leading_figure(cli, heavy):
    ours = cli.json("profile", heavy, "--target", "hailo8l")
    capped = cli.json("profile", heavy, "--target", "hailo8l", "--like-dfc")
    assert capped["is_like_dfc"] and not ours["is_like_dfc"]
    assert ours["like_dfc"] == capped["like_dfc"] == {key: capped[key] for key in ours["like_dfc"]}
    assert "our mapping " not in cli("profile", heavy, "--target", "hailo8l", "--like-dfc").stdout


def test_the_tables_list_every_context_but_only_the_clusters_of_a_few(cli, tmp_path):
    model = long_net(tmp_path / "long.onnx", 600)
    text = cli("profile", model, "--target", "hailo8l").stdout
    count = cli.json("profile", model, "--target", "hailo8l")["contexts"]
    assert count > 4
    assert [int(row[0]) for row in table_rows(text, "Contexts")] == list(range(count))
    assert len(table_rows(text, "Clusters of the 4 contexts that take longest")) == 4 * 4


def test_names_cannot_drive_the_terminal_or_break_the_json(cli, tmp_path):
    model = hostile_net(tmp_path / "hostile.onnx")
    text = cli("profile", model, "--net-name", "a\x1b[2Jb").stdout
    assert "a\\x1b[2Jb" in text and "\x1b" not in text
    names = {name for layer in cli.json("profile", model)["layers"] for name in layer["onnx_nodes"]}
    assert names >= set(HOSTILE_NAMES[:-1])
    assert any(name.startswith("bad \ufffd") for name in names)


def test_a_model_with_nothing_on_the_npu_has_no_estimate(cli, tmp_path):
    model = host_only_net(tmp_path / "host.onnx")
    assert "there is no estimate" in cli("profile", model).stdout
    assert cli.json("profile", model)["contexts"] == 0


def test_the_output_path_is_checked_before_the_model_is_read(cli, small):
    cli.fails("profile", "missing.onnx", "-o", "nowhere/report.html", code="file-write", says="nowhere")
    cli.fails("profile", "missing.onnx", "-o", "model.hef", code="no-hef", says="HEF")
    cli.fails("profile", small, "-o", small, code="usage", says="overwrite an input")
    cli.fails("profile", small, "--target", "cpu", "-o", "report.html", code="usage", says="cpu")
    assert not (cli.folder / "report.html").exists()
    with pytest.raises(headrace.Error, match="overwrite an input"):
        headrace.profile(small, output=small)


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({"batch": 8, "link_lanes": 1}, ["--batch", 8, "--link-lanes", 1]),
        ({"target": "hailo8l", "like_dfc": True}, ["--target", "hailo8l", "--like-dfc"]),
        ({"max_utilization": 0.02, "effort": 0}, ["--max-utilization", 0.02, "--effort", 0]),
        ({"end_node_names": "/block0/first/Conv"}, ["--end-node-names", "/block0/first/Conv"]),
    ],
)
def test_python_gives_the_same_json_and_page(cli, small, tmp_path, settings, flags):
    figures = headrace.profile(small, output=tmp_path / "python.html", **settings)
    assert figures == cli.json("profile", small, "-o", "cli.html", *flags)
    assert figures != headrace.profile(small)
    assert (tmp_path / "python.html").read_bytes() == (tmp_path / "cli.html").read_bytes()


@pytest.mark.parametrize("constraint", [{"max_contexts": 1}, {"fps": 1e9}])
def test_python_passes_constraints_on(heavy, constraint):
    with pytest.raises(headrace.Error) as raised:
        headrace.profile(heavy, target="hailo8l", **constraint)
    assert raised.value.code == "constraint"


def test_a_program_is_shown_with_its_noise(cli, small, tmp_path):
    program = headrace.compile(small, SAMPLES, target="hailo8l", analyze_noise=True, quiet=True)
    program.save(tmp_path / "small.hrp")
    figures = headrace.profile(program)
    assert figures == cli.json("profile", "small.hrp")
    assert figures["target"] == "hailo8l"
    assert not any("8-bit" in sentence for sentence in figures["caveats"])
    assert figures["snr_db"] == pytest.approx(program.snr, abs=0.01)
    assert all(layer["noise"]["alone_db"] > 10 for layer in figures["layers"] if layer["type"] == "conv")
    assert headrace.profile(program, target="hailo8")["hardware"]["clusters"] == 8
    assert all(layer["noise"] is None for layer in headrace.profile(small)["layers"])


def test_the_manual_names_every_key(small):
    def keys(tree):
        if isinstance(tree, dict):
            yield from tree
        for branch in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else []:
            yield from keys(branch)

    manual = (ROOT / "docs/profile.md").read_text()
    assert {key for key in keys(headrace.profile(small)) if f"`{key}`" not in manual} == set()


def test_the_example_target_maps_the_example_and_both_engines_agree(cli):
    pixels = np.random.default_rng(0).random((4, *headrace.load(EXAMPLE).inputs[0].shape), np.float32)
    np.save(cli.folder / "pixels.npy", pixels)
    np.save(cli.folder / "one.npy", pixels[0])
    target = ROOT / "examples/pocket.yaml"
    assert target.read_text() in (ROOT / "docs/targets.md").read_text()
    assert (
        cli.json("compile", EXAMPLE, "--calib", "pixels.npy", "--target", target, "-o", "net.hrp")["contexts"]
        > 1
    )
    cli("run", "net.hrp", "one.npy", "-o", "cpu.npz")
    assert (
        "cycles, an estimated"
        in cli("run", "net.hrp", "one.npy", "--engine", "dataflow", "-o", "dataflow.npz").stderr
    )
    np.testing.assert_equal(dict(np.load(cli.folder / "dataflow.npz")), dict(np.load(cli.folder / "cpu.npz")))
