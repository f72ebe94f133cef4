"""The HTML report, used in headless Chromium as a reader would use it."""

import json
import re

import numpy as np
import pytest

import headrace
from browser import CHROMIUM, CTRL, Browser
from profiled_models import HOSTILE_NAMES, heavy_net, host_only_net, hostile_net, long_net, residual_net

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")

WHITE = [255, 255, 255]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a model's report and gives its JSON. A script error or any request fails the test."""
    page = tmp_path / "report.html"

    def open_report(model, **settings):
        figures = headrace.profile(model, target="hailo8l", output=page, **settings)
        browser.open(page)
        return figures

    yield open_report
    assert browser.faults == []
    assert browser.requests == [page.as_uri()]


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    return heavy_net(tmp_path_factory.mktemp("heavy") / "heavy.onnx")


def layer_of(figures, onnx_node):
    return next(each for each in figures["layers"] if onnx_node in each["onnx_nodes"] and each["macs"] > 0)


def canvas_point(layer):
    name = json.dumps(layer["name"])
    return f"report.graph.pointOf(report.profile.layers.find(layer => layer.name === {name}))"


def window_point(browser, layer):
    return np.add(browser.box("#graph")[:2], browser.evaluate(canvas_point(layer))).tolist()


def painted_colour(browser, layer):
    """Of a pixel in the layer's box, clear of its text."""
    x, y = browser.evaluate(canvas_point(layer))
    scale = browser.evaluate("report.graph.camera.scale")
    pixel = f"report.graph.painter.pen.getImageData({x + 38 * scale}, {y + 10 * scale}, 1, 1)"
    return browser.evaluate(f"[...{pixel}.data]")[:3]


def column(browser, title):
    place = browser.texts("#layers th").index(title) + 1
    return browser.texts(f"#layers .row td:nth-child({place})")


def sort_by(browser, title):
    browser.click(f"#layers th:nth-child({browser.texts('#layers th').index(title) + 1})")


def test_the_summary_leads_with_like_dfc_and_calls_every_rate_estimated(browser, show, heavy):
    figures = show(heavy)
    leading = browser.texts(".figure")[0]
    assert leading.startswith("Like DFC")
    shown = float(browser.texts(".figure b")[0].replace(",", ""))
    assert shown == pytest.approx(figures["like_dfc"]["estimated_fps"], rel=0.01)
    assert f"Median error {figures['measured_error']['median']:.0%}" in leading
    assert all("estimated" in line for line in browser.text("body").splitlines() if "FPS" in line)
    assert browser.text("#bottleneck") == figures["bottleneck"]
    assert "does not prove that DFC will find one" in browser.text("#caveats")


def test_search_takes_either_name(browser, show, heavy):
    figures = show(heavy)
    wanted = layer_of(figures, "/block2/first/Conv")
    for query in (wanted["name"], "BLOCK2/first"):
        browser.fill("#search", query)
        assert browser.text("#details h3") == wanted["name"]
        assert "/block2/first/Conv" in browser.text("#details")
        assert column(browser, "Layer") == [wanted["name"]]

    browser.fill("#search", "/first/")
    browser.press("Enter")
    assert browser.text("#matches").startswith("2 of 4")
    assert browser.text("#details h3") == layer_of(figures, "/block1/first/Conv")["name"]

    browser.fill("#search", "nothing like it")
    assert browser.text("#matches").startswith("No layer")
    assert column(browser, "Layer") == []


def test_the_graph_zooms_and_pans_and_a_click_still_finds_its_layer(browser, show, heavy):
    layer = layer_of(show(heavy), "/block1/second/Conv")
    fitted, start = browser.text("#zoom-level"), window_point(browser, layer)
    browser.wheel(*start, -100, CTRL)
    assert int(browser.text("#zoom-level")[:-1]) > int(fitted[:-1])
    assert window_point(browser, layer) == pytest.approx(start, abs=1)

    browser.drag(start, (start[0] - 50, start[1] + 30))
    assert window_point(browser, layer) == pytest.approx([start[0] - 50, start[1] + 30], abs=1)
    assert browser.evaluate("byId('details').hidden")
    browser.click_at(*window_point(browser, layer))
    assert browser.text("#details h3") == layer["name"]
    browser.click("#details .link")
    assert browser.text("#details h3") == layer["inputs"][0]

    browser.click("#details .close")
    browser.click("#zoom-fit")
    assert browser.text("#zoom-level") == fitted
    browser.click("#zoom-out")
    assert int(browser.text("#zoom-level")[:-1]) < int(fitted[:-1])


def test_colours_follow_context_and_cost_and_mark_the_host(browser, show, heavy):
    figures = show(heavy)
    layers = figures["layers"]
    on_npu = [layer for layer in layers if layer["device"] == "npu"]
    colours = {(layer["context"], *painted_colour(browser, layer)) for layer in on_npu}
    assert len(colours) == len({pair[1:] for pair in colours}) == len({pair[0] for pair in colours}) > 1
    assert painted_colour(browser, layers[-1]) == WHITE

    browser.click("#colour-cost")
    nodes = [node for context in figures["context_details"] for node in context["nodes"]]
    slowest = layers[max(nodes, key=lambda node: node["busy_ms"])["layer"]]
    greens = [painted_colour(browser, layer)[1] for layer in on_npu]
    assert painted_colour(browser, slowest)[1] == min(greens) < max(greens)

    browser.click("#colour-noise")
    assert "--analyze-noise" in browser.text("#legend")
    assert "SNR" not in browser.texts("#layers th")


def test_a_program_has_noise_colours_without_an_analysis(browser, show, tmp_path):
    samples = np.random.default_rng(0).standard_normal((8, 3, 16, 16)).astype(np.float32)
    program = headrace.compile(residual_net(tmp_path / "net.onnx"), samples, quiet=True)
    measured = [layer for layer in show(program)["layers"] if layer["noise"]]
    measured.sort(key=lambda layer: layer["noise"]["accumulated_db"])
    browser.click("#colour-noise")
    assert "SNR at the layer's output" in browser.text("#legend")
    assert painted_colour(browser, measured[0])[1] < painted_colour(browser, measured[-1])[1]


def test_a_program_is_coloured_and_sorted_by_noise(browser, show, tmp_path):
    samples = np.random.default_rng(0).standard_normal((8, 3, 16, 16)).astype(np.float32)
    program = headrace.compile(residual_net(tmp_path / "net.onnx"), samples, analyze_noise=True, quiet=True)
    measured = [layer for layer in show(program)["layers"] if layer["noise"] and layer["device"] == "npu"]
    measured.sort(key=lambda layer: layer["noise"]["alone_db"])
    browser.click("#colour-noise")
    greens = [painted_colour(browser, layer)[1] for layer in measured]
    assert greens == sorted(greens) and greens[0] < greens[-1]

    sort_by(browser, "SNR alone")
    sort_by(browser, "SNR alone")
    names = [layer["name"] for layer in measured]
    assert [name for name in column(browser, "Layer") if name in names] == names


def test_the_table_sorts_by_number_and_keeps_blanks_last(browser, show, heavy):
    show(heavy)
    for is_descending in (True, False):
        sort_by(browser, "Banks")
        cells = column(browser, "Banks")
        banks = sorted((int(cell) for cell in cells if cell), reverse=is_descending)
        assert len(set(banks)) > 1 and len(banks) < len(cells)
        assert cells[: len(banks)] == [str(count) for count in banks]
    browser.click("#layers .row")
    assert browser.text("#details h3") == column(browser, "Layer")[0]


def test_choosing_a_context_shows_its_clusters_and_nodes(browser, show, heavy):
    figures = show(heavy, batch=4)
    last = figures["context_details"][-1]
    widths = [browser.box(f"#contexts .row:last-child .{phase}")[2] for phase in ("load", "fill", "batch")]
    times = [last["load_ms"], last["latency_ms"], 3 * last["interval_ms"]]
    pixels_per_ms = browser.box("#contexts .track")[2] / figures["estimated_latency_ms"]
    assert widths == pytest.approx([time * pixels_per_ms for time in times], abs=1)

    browser.click("#contexts .row:last-child")
    assert browser.text("#context-choice :checked") == f"Context {figures['contexts'] - 1}"
    assert len(browser.texts("#nodes .row")) == len(last["nodes"])
    for place, cluster in enumerate(last["clusters"], 1):
        assert len(browser.texts(f".cluster:nth-child({place}) .units [title]")) == sum(
            cluster["used"].values()
        )

    browser.fill("#search", layer_of(figures, "/stem/Conv")["name"])
    assert browser.text("#context-choice :checked") == "Context 0"
    assert browser.texts("#nodes .chosen")[0].startswith(browser.text("#details h3"))


def test_hostile_names_are_only_text(browser, show, tmp_path):
    show(hostile_net(tmp_path / f"{HOSTILE_NAMES[2]}.onnx"))
    escaped = "bell\\x07 escape\\x1b[2J newline\\x0a nul\\x00 \\u202e"
    for name in [*HOSTILE_NAMES[:4], escaped, "__proto__", "bad \ufffd"]:
        browser.fill("#search", name)
        assert name in browser.text("#details")
    assert browser.evaluate("[window.broken ?? 0, document.scripts.length, document.images.length]") == [
        0,
        2,
        0,
    ]
    assert "onerror" in browser.text("h1")


def test_a_model_on_the_host_alone_has_a_graph_but_no_estimate(browser, show, tmp_path):
    layers = show(host_only_net(tmp_path / "host.onnx"))["layers"]
    assert "FPS" not in browser.text("body") and "Timeline" not in browser.text("body")
    browser.click("#colour-cost")
    assert not re.search("NaN|Infinity|undefined", browser.text("body"))
    assert painted_colour(browser, layers[0]) == WHITE


def test_three_thousand_layers_stay_quick(browser, show, tmp_path):
    figures = show(long_net(tmp_path / "long.onnx", 3000), effort=0)
    count = len(figures["layers"])
    assert count >= 3000
    # The limits are several times what a slow machine takes. They catch work that grows with the square.
    assert browser.evaluate("performance.getEntriesByType('navigation')[0].loadEventEnd") < 5000
    assert (
        browser.evaluate("new Set(report.graph.layout.boxes.map(box => `${box.x},${box.y}`)).size") == count
    )
    for action in ("#colour-cost", "#zoom-in", "#layers th:nth-child(2)", "#layers th:first-child"):
        start = browser.evaluate("performance.now()")
        browser.click(action)
        assert browser.evaluate("performance.now()") - start < 2000

    browser.evaluate("byId('layer-scroller').scrollTop = 1e9")
    browser.box("#layer-scroller")
    assert column(browser, "#")[-1] == str(count - 1)
    assert len(column(browser, "#")) < 100

    browser.fill("#search", "/step2996/")
    wanted = layer_of(figures, "/step2996/Conv")
    assert browser.text("#details h3") == wanted["name"]
    x, y = browser.evaluate(canvas_point(wanted))
    _, _, width, height = browser.box("#graph")
    assert 0 < x < width and 0 < y < height and browser.text("#zoom-level") == "100%"
