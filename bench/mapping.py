"""The allocator's time and quality, and the emulator beside the CPU engine and the cost model."""

import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import headrace
from bench import report, speed
from bench.catalogue import CORPUS, MODELS, Array
from bench.command_line import BUILD, THREADS

RANDOM_GRAPHS = 10_000
BRANCHING_GRAPHS = 300
# For the corpus's models whose sizes are open.
SHAPES: dict[str, dict[str, tuple[int, ...]]] = {
    "ppocr_v2_rec_en": {"x": (1, 3, 32, 320)},
    "ppocr_v3_det": {"x": (1, 3, 480, 640)},
    "silero_vad_16k": {"input": (1, 576), "state": (2, 1, 128)},
}


def built(program: str, *arguments: int) -> str:
    """What one of tests/programs prints."""
    command = [str(BUILD / "bin" / program), *map(str, arguments)]
    result = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        raise SystemExit(f"{result.stdout}\nbench: {program} failed")
    return result.stdout


def measure_allocator() -> None:
    report.heading("Seconds to map", "Network", "Target", "Layers", "Contexts", "Seconds")
    for name in ("yolov8n_640", "yolo11n_320"):
        for target in ("hailo8", "hailo8l"):
            start = time.perf_counter()
            found = headrace.profile(MODELS[name].path, target=target, quiet=True)
            seconds = time.perf_counter() - start
            report.row(f"{name}, all of `profile`", target, len(found["layers"]), found["contexts"], seconds)
    for line in built("mapping_times").splitlines():
        *cells, last = line.split("\t")
        report.row(*cells, float(last))
    print("\n" + built("mapping_trials", RANDOM_GRAPHS, BRANCHING_GRAPHS))


def random_inputs(ports: Sequence[headrace.Port], count: int) -> dict[str, Array]:
    """Time does not depend on the values. The one integer input of these models is a sample rate."""
    numbers = np.random.default_rng(0)
    stacks = {port.name: numbers.random((count, *(size or 1 for size in port.shape))) for port in ports}
    return {
        port.name: (stacks[port.name] if port.dtype.kind == "f" else 0 * stacks[port.name] + 16000).astype(
            port.dtype
        )
        for port in ports
    }


def measure_emulator(only: Sequence[str]) -> None:
    columns = (
        "Contexts",
        "Equal bits",
        "CPU engine, ms",
        "Emulator, ms",
        "Ratio",
        "Cycles over the cost model's",
    )
    report.heading("The emulator", "Model", "Target", *columns)
    for path in sorted(CORPUS.glob("models/*.onnx")):
        if only and path.stem not in only:
            continue
        shapes = SHAPES.get(path.stem)
        stacks = random_inputs(headrace.load(path, input_shapes=shapes, quiet=True).inputs, 16)
        inputs = {name: stack[0] for name, stack in stacks.items()}
        for target in ("hailo8", "hailo8l"):
            with tempfile.TemporaryDirectory() as folder:
                saved = Path(folder) / "model.hrp"
                headrace.compile(path, stacks, input_shapes=shapes, target=target, quiet=True).save(saved)
                engines = {
                    name: headrace.load(saved, threads=THREADS, engine=name) for name in ("cpu", "dataflow")
                }
                modelled = headrace.profile(saved)
                wanted, got = (program.run(inputs) for program in engines.values())
            times = speed.medians({name: program.run for name, program in engines.items()}, inputs)
            cycles = modelled["estimated_latency_ms"] * 1000 * modelled["hardware"]["clock_mhz"]
            report.row(
                path.stem,
                target,
                modelled["contexts"],
                all(np.array_equal(wanted[name], got[name], equal_nan=True) for name in wanted),
                *times.values(),
                times["dataflow"] / times["cpu"],
                (engines["dataflow"].emulated_cycles or 0) / cycles,
            )
