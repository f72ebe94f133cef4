"""The commands as a user meets them, on the trained example detector and on a tiny network."""

import contextlib
import os
import pty
import re
import subprocess

import numpy as np
import pytest
from PIL import Image

from scenery import CLASS_NAMES, Split, codes, conv_chain, fractions, make_scene, pictures, write_scenes
from support import EXAMPLE, ROOT, Cli, Net, reference, snr


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with the example's program and calibration images, and what compiling it printed."""
    folder = tmp_path_factory.mktemp("example")
    write_scenes(folder / "calib", 16)
    return folder, Cli(folder)("compile", EXAMPLE, "--calib", "calib", "-o", "shapes.hrp")


@pytest.fixture
def tiny(cli):
    """The arguments that compile a tiny network."""
    conv_chain(cli.folder / "net.onnx")
    np.save(cli.folder / "calib.npy", fractions(16))
    np.save(cli.folder / "x.npy", fractions(1, seed=1))
    return "compile", "net.onnx", "--calib", "calib.npy", "-o", "net.hrp"


def test_the_summary(built):
    _, result = built
    for line in (
        r"cut after +conv\d+ \(/heads.0/box/box.2/Conv\)",
        r"host +\d+ layers in float",
        r"preprocess +RGB, letterbox, pixel / 255",
        r"SNR +\d\d\.\d dB against float, on 2 held-out samples",
        r"mapping +\d+ contexts? on hailo8",
        r"It is no HEF",
    ):
        assert re.search(line, result.stdout), line
    assert "preprocess-metadata" in codes(result.stderr, "note")
    assert not codes(result.stderr, "warning")


@pytest.mark.parametrize("zoom", [1, 3])
def test_boxes_are_printed_and_drawn_in_the_photos_own_coordinates(cli, built, zoom):
    scene = make_scene(Split.VALIDATION, 0)
    photo = scene.image.resize((scene.image.width * zoom, scene.image.height * zoom))
    photo.save(cli.folder / "photo.png")
    program = built[0] / "shapes.hrp"
    found = cli.json("run", program, "photo.png")["results"][0]["detections"]
    largest = np.argmax(np.prod(scene.boxes[:, 2:] - scene.boxes[:, :2], axis=1))
    truth = scene.boxes[largest] * zoom
    match = min(found, key=lambda entry: np.abs(entry["box"] - truth).max())
    assert match["label"] == CLASS_NAMES[scene.classes[largest]]
    assert np.abs(match["box"] - truth).max() < 0.15 * min(truth[2:] - truth[:2])

    printed = cli("run", program, "photo.png", "--draw", "boxes.png").stdout
    assert re.search(" +".join([match["label"], r"\S+", *(f"{edge:.0f}" for edge in match["box"])]), printed)
    changed = (np.asarray(Image.open(cli.folder / "boxes.png")) != np.asarray(photo)).any(axis=2)
    left, _, right, bottom = np.round(match["box"]).astype(int)
    assert changed[bottom - 3 : bottom + 3, left:right].any(axis=0).mean() > 0.9
    assert changed.mean() < 0.4


def test_the_stages_give_the_same_program_as_compile(cli, built):
    folder, _ = built
    cli("parse", EXAMPLE, "-o", "parsed.hra")
    cli("optimize", "parsed.hra", "--calib", folder / "calib", "-o", "optimized.hra")
    cli("compile", "optimized.hra", "-o", "staged.hrp")
    assert (cli.folder / "staged.hrp").read_bytes() == (folder / "shapes.hrp").read_bytes()


@pytest.mark.parametrize("flag", ["--opt-level", "--calib-size", "--min-snr", "--compression-level"])
def test_an_optimized_archive_ignores_no_flag_of_the_quantizer(cli, tiny, flag):
    cli("optimize", "net.onnx", "--calib", "calib.npy", "-o", "net.hra")
    cli.fails("compile", "net.hra", flag, 2, "-o", "net.hrp", code="calib-needed", says="--calib")


@pytest.mark.parametrize("level", range(5))
def test_a_program_is_the_same_at_any_thread_count(cli, tiny, level):
    programs = set()
    for threads in (1, 2):
        cli(*tiny, "--opt-level", level, "--threads", threads)
        programs.add((cli.folder / "net.hrp").read_bytes())
    assert len(programs) == 1


@pytest.mark.slow
@pytest.mark.parametrize("level", range(5))
def test_the_example_is_the_same_at_any_thread_count(cli, built, level):
    for threads in (1, 2):
        flags = "--calib", built[0] / "calib", "--opt-level", level, "--threads", threads
        cli("compile", EXAMPLE, *flags, "-o", f"{threads}.hrp")
    assert (cli.folder / "1.hrp").read_bytes() == (cli.folder / "2.hrp").read_bytes()


def test_outputs_are_the_same_on_any_instruction_set_and_thread_count(cli, built):
    folder, _ = built
    ends = ",".join(cli.json("inspect", folder / "shapes.hrp")["end_nodes"])
    cli("compile", EXAMPLE, "--calib", folder / "calib", "--end-node-names", ends, "-o", "cut.hrp")
    results = set()
    for isa in ("scalar", "avx2"):
        for threads in (1, 2):
            flags = "-o", "y.npz", "--threads", threads
            cli("run", "cut.hrp", folder / "calib/000.png", *flags, env={"HEADRACE_ISA": isa})
            results.add(b"".join(array.tobytes() for array in np.load(cli.folder / "y.npz").values()))
    assert len(results) == 1


def test_run_saves_what_the_model_computes(cli, tiny):
    cli(*tiny)
    [(name, wanted)] = reference(cli.folder / "net.onnx", {"x": np.load(cli.folder / "x.npy")}).items()
    for model, least in (("net.onnx", 80), ("net.hrp", 30)):
        cli("run", model, "x.npy", "-o", "y.npz")
        assert snr(wanted, np.load(cli.folder / "y.npz")[name]) > least


def test_json_reports_the_settings(cli, tiny):
    result = cli.json(*tiny, "--hw-arch", "hailo8l", "--net-name", "mine", "--opt-level", 2)
    wanted = {"name": "mine", "target": "hailo8l", "opt_level": 2, "calibration_samples": 16, "contexts": 1}
    assert {key: result[key] for key in wanted} == wanted
    assert result["inputs"] == [{"name": "x", "dtype": "float32", "shape": [1, 3, 32, 32]}]
    assert cli.json(*tiny, "--target", "cpu")["contexts"] is None


def test_bench(cli, tiny):
    cli(*tiny)
    result = cli.json("bench", "net.hrp", "x.npy", "--runs", 5, "--threads", 2, "--layers")
    assert (result["runs"], result["threads"]) == (5, 2)
    assert result["macs"] == 16 * 16 * 8 * 9 * (3 + 8 + 8)
    assert sum(layer["macs"] for layer in result["layers"]) == result["macs"]
    assert 0 < result["fastest_ms"] <= result["latency_ms"] <= result["p90_ms"]
    assert "scalar" in cli("bench", "net.hrp", "--runs", 1, env={"HEADRACE_ISA": "scalar"}).stdout
    cli.fails("bench", "net.hrp", "--runs", 0, code="usage", says="at least 1")


def test_the_ir_is_dumped_up_to_quantization(cli, tiny):
    cli(*tiny, "--dump-dir", "dumps/here")
    dumps = sorted((cli.folder / "dumps/here").iterdir())
    assert len(dumps) > 2
    assert "quantize" in dumps[-1].name
    assert all("conv" in dump.read_text().lower() for dump in dumps)


def test_progress_is_plain_lines_off_a_terminal(cli, tiny):
    messages = cli(*tiny).stderr
    assert "reading samples: 0/16\n" in messages
    assert "\033" not in messages
    assert cli(*tiny, "-q").stderr == ""
    assert re.search(r"reading samples: 16 in [\d.]+ s", cli(*tiny, "-v").stderr)


def test_progress_is_a_bar_on_a_terminal(cli, tiny):
    ours, theirs = pty.openpty()
    command = [os.environ.get("HEADRACE_CLI", ROOT / "build/bin/headrace"), *tiny]
    shown = b""
    with subprocess.Popen(command, cwd=cli.folder, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as run:
        os.close(theirs)
        with contextlib.suppress(OSError):  # how a terminal says that its other end has closed
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert run.returncode == 0
    assert re.search(rb"\rreading samples \[\.+\] 0/16", shown)
    assert shown.endswith(b"\r\033[K")


@pytest.mark.parametrize(
    ("content", "code", "says"),
    [
        (None, "file-read", "bad.onnx"),
        (lambda model: model[: len(model) // 2], "onnx-read", "truncated"),
        (lambda _: b"just some words\n", "onnx-read", "not an ONNX file"),
        (lambda _: b"", "file-kind", "empty"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\n", "file-kind", "git lfs pull"),
        (lambda _: b"<!DOCTYPE html>", "file-kind", "a web page"),
    ],
)
def test_a_bad_model(cli, tiny, content, code, says):
    if content:
        (cli.folder / "bad.onnx").write_bytes(content((cli.folder / "net.onnx").read_bytes()))
    cli.fails("compile", "bad.onnx", *tiny[2:], code=code, says=says)
    cli.fails("run", "bad.onnx", "x.npy", code=code, says=says)


def test_an_unsupported_op(cli):
    net = Net()
    net.save(cli.folder / "odd.onnx", net.node("Frobnicate", net.input("x", [1, 4]), name="mine"))
    assert "mine" in cli.fails("parse", "odd.onnx", "-o", "odd.hra", code="unsupported", says="Frobnicate")


@pytest.mark.parametrize(
    ("flags", "code", "says"),
    [
        (["--opt-level", 5], "usage", "from 0 to 4"),
        (["--compression-level", 6], "usage", "from 0 to 5"),
        (["--calib-size", 0], "usage", "--calib-size is 0"),
        (["--threads", -1], "usage", "--threads is -1"),
        (["--min-snr", "nan"], "usage", "decibels"),
        (["--std", "0"], "usage", "positive"),
        (["--mean", "red"], "usage", "numbers with commas"),
        (["--mean", ""], "usage", "numbers with commas"),
        (["--mean", "1,2"], "preprocess", "3 channels"),
        (["--preprocess", "yolo"], "usage", "ultralytics"),
        (["--opt-levl", 1], "usage", "did you mean `--opt-level`"),
        (["--target", "hailo9"], "target-unknown", "hailo8"),
        (["--end-node-names", "nowhere"], "node-name", "nowhere"),
    ],
)
def test_a_bad_flag(cli, tiny, flags, code, says):
    cli.fails(*tiny, *flags, code=code, says=says)


def test_the_end_of_the_flags_is_not_blamed_for_a_bad_one(cli):
    cli.fails("parse", "--threads", "x", "-o", "net.hra", "--", "net.onnx", code="usage", says="--threads")


def test_bad_inputs_to_run(cli, built):
    folder, _ = built
    program = folder / "shapes.hrp"
    (cli.folder / "cut.png").write_bytes((folder / "calib/000.png").read_bytes()[:500])
    cli.fails("run", program, "cut.png", code="image-read", says="cut.png")
    cli.fails("run", program, "absent.jpg", code="file-read", says="absent.jpg")
    np.save(cli.folder / "small.npy", fractions(1))
    cli.fails("run", program, "small.npy", code="input-shape", says="[1,3,160,160]")
    np.save(cli.folder / "last.npy", pictures(1, 160).transpose(0, 2, 3, 1))
    cli.fails("run", program, "last.npy", code="input-shape", says="channels are on the other side")
    (cli.folder / "cut.hrp").write_bytes(program.read_bytes()[:-100])
    cli.fails("run", "cut.hrp", "small.npy", code="program-damaged", says="cut.hrp")
    cli.fails("compile", program, "-o", "again.hrp", code="file-kind", says="compiled program")


def test_bad_outputs_are_refused_before_any_work(cli, tiny):
    for name, code, says in (
        ("net.hef", "no-hef", "export"),
        ("net.onnx", "usage", "would overwrite an input"),
        ("calib.npy", "usage", "would overwrite an input"),
        ("absent/net.hrp", "file-write", "create its folder"),
    ):
        assert "reading samples" not in cli.fails(*tiny[:-1], name, code=code, says=says)


def test_a_failure_leaves_the_old_output_alone(cli, tiny):
    cli(*tiny)
    np.save(cli.folder / "calib.npy", fractions(16) * np.nan)
    before = {path: path.read_bytes() for path in cli.folder.iterdir()}
    cli.fails(*tiny, code="calib-not-finite", says="NaN")
    assert {path: path.read_bytes() for path in cli.folder.iterdir()} == before
