"""The time and memory that compiling and loading take, each in a process of its own."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bench import peers, report
from bench.catalogue import CORPUS, MODELS
from bench.command_line import THREADS

MODEL = MODELS["yolov8n_640"]


def peak_megabytes() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def in_new_process(*arguments: object) -> tuple[float, float]:
    """The seconds and megabytes that `probe` reports. Starting Python and importing are not counted."""
    command = [sys.executable, "-m", "bench.costs", *map(str, arguments)]
    seconds, megabytes = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return seconds, megabytes


def probe(task: str, path: str, setting: str = "") -> tuple[float, float]:
    import headrace

    pixels = np.zeros((1, 3, MODEL.size, MODEL.size), np.float32) + 0.5
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak that importing reached
    idle = peak_megabytes()
    start = time.perf_counter()
    if task == "compile":
        headrace.compile(MODEL.path, CORPUS / "coco/calib", opt_level=int(setting), quiet=True).save(path)
    elif task == "quantize_static":
        peers.quantize_static(peers.float_file(MODEL), Path(path), MODEL.calibration(), setting)
    elif task == "load":
        headrace.load(path, threads=THREADS).run(pixels)
    else:
        peers.ort_runner(Path(path), THREADS)(pixels)
    return time.perf_counter() - start, peak_megabytes() - idle


def measure_compiling() -> None:
    report.heading(
        "Quantizing YOLOv8n on 64 JPEG files", "", "Seconds", "Peak MB", "Time over MinMax", "Over Percentile"
    )
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "model"
        peers.float_file(MODEL)  # so that making it is not timed
        theirs = {
            method: in_new_process("quantize_static", output, method) for method in ("MinMax", "Percentile")
        }
        for method, (seconds, megabytes) in theirs.items():
            report.row(f"ORT `quantize_static`, {method}", seconds, round(megabytes), "", "")
        for level in range(5):
            seconds, megabytes = in_new_process("compile", output, level)
            report.row(
                f"headrace, level {level}",
                seconds,
                round(megabytes),
                *(seconds / cost[0] for cost in theirs.values()),
            )


def measure_loading() -> None:
    report.heading("YOLOv8n int8, from its file to the first result", "", "ms", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "model.hrp"
        in_new_process("compile", program, 1)
        runs = [
            (in_new_process("load", program), in_new_process("session", peers.ort_int8_file(MODEL)))
            for _ in range(5)
        ]
    ours, theirs = (
        [statistics.median(run[side][index] for run in runs) for index in (0, 1)] for side in (0, 1)
    )
    report.row("headrace", 1000 * ours[0], ours[1])
    report.row("ONNX Runtime", 1000 * theirs[0], theirs[1])
    report.row("Ratio", ours[0] / theirs[0], ours[1] / theirs[1])


if __name__ == "__main__":
    results = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # the peer prints its progress
    with results:
        json.dump(probe(*sys.argv[1:]), results)
