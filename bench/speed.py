"""Latency beside the peers, from a float array to float arrays, with all of them taking turns."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import headrace
from bench import peers, report
from bench.catalogue import Array, Model
from bench.command_line import THREADS

NAMES = ("resnet18", "resnet50", "mobilenet_v2_224_w8", "yolov8n_640", "yolo11n_320", "vit_b16")
ROUNDS = 5
SECONDS_PER_TURN = 0.15
# The peers' workers spin after a run, and would take a core from whoever is next.
SECONDS_TO_SETTLE = 0.06

Runners = dict[str, Callable[[Any], Any]]


def medians(runners: Runners, pixels: Array | dict[str, Array]) -> dict[str, float]:
    """In milliseconds."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(ROUNDS):
        for name, run in runners.items():
            time.sleep(SECONDS_TO_SETTLE)
            run(pixels)
            deadline = time.perf_counter() + SECONDS_PER_TURN
            while (start := time.perf_counter()) < deadline:
                run(pixels)
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(values) for name, values in times.items()}


def runners_for(model: Model) -> Runners:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "model.hrp"
        headrace.compile(model.path, model.calibration(), quiet=True).save(program)
        runners: Runners = {
            "ours": headrace.load(program, threads=THREADS).run,
            "ours alone": headrace.load(program, threads=1).run,
        }
    runners["our float"] = headrace.load(model.path, threads=THREADS, quiet=True).run
    runners["ort float"] = peers.ort_runner(peers.float_file(model), THREADS)
    runners["ort"] = peers.ort_runner(peers.ort_int8_file(model), THREADS)
    runners["openvino"] = peers.openvino_runner(model, THREADS)
    try:
        runners["ort exact"] = peers.ort_runner(peers.ort_int8_file(model), THREADS, saturates=False)
    except Exception as refusal:  # ONNX Runtime's errors share no narrower base
        print(f"{model.name} does not load with saturation off: {str(refusal)[:80]}")
    return runners


def measure(only: Sequence[str]) -> None:
    results = {
        model.name: medians(runners_for(model), model.calibration(1)) for model in report.present(NAMES, only)
    }
    columns = {
        "ours": "headrace int8",
        "ort": "ORT int8",
        "ort exact": "ORT int8, saturation off",
        "openvino": "OpenVINO int8",
        "ours alone": "headrace int8, 1 thread",
        "our float": "headrace float",
        "ort float": "ORT float",
    }
    report.heading(f"Latency in ms, {THREADS} threads", "Model", *columns.values())
    for name, times in results.items():
        report.row(name, *(times.get(key, "") for key in columns))

    ratios = {
        "ORT float": ("ort float", "ours"),
        "ORT int8": ("ort", "ours"),
        "Saturation off": ("ort exact", "ours"),
        "OpenVINO int8": ("openvino", "ours"),
        "1 thread": ("ours alone", "ours"),
        "Float against float": ("ort float", "our float"),
    }
    report.heading("Times as fast as", "Model", *ratios)
    found: dict[str, list[float]] = {title: [] for title in ratios}
    for name, times in results.items():
        speedups = {
            title: times[peer] / times[ours] for title, (peer, ours) in ratios.items() if peer in times
        }
        report.row(name, *(speedups.get(title, "") for title in ratios))
        for title, speedup in speedups.items():
            found[title].append(speedup)
    report.row(
        "Geometric mean", *(statistics.geometric_mean(values) if values else "" for values in found.values())
    )
