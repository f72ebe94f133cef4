"""How CPU time and peak memory grow at ten times the images, the layers or the pixels."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench import command_line, report

CHANNELS = 16

# A child's peak starts at its parent's size, so the parent is a bare Python.
LAUNCHER = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""

DATA = "--calib images --calib-size 1000 --preprocess ultralytics"
COMMANDS = {
    "`compile`": f"compile net.onnx {DATA} -o net.hrp",
    "`compile --opt-level 2`": f"compile net.onnx {DATA} --opt-level 2 -o refined.hrp",
    "`run`": "run net.hrp images",
    "`eval`": "eval net.hrp --float net.onnx --data images",
    "`profile`": "profile net.onnx -o net.html",
    "`check`": f"check net.onnx {DATA}",
    "`export --to dfc`": f"export net.onnx {DATA} --to dfc --hw-arch hailo8 -o dfc",
}


class Job(NamedTuple):
    images: int = 16
    layers: int = 30
    height: int = 32
    width: int = 32


JOBS = {
    "1x": Job(),
    "10x images": Job(images=160),
    "10x layers": Job(layers=300),
    "10x pixels": Job(height=80, width=128),
}


def write_network(path: Path, job: Job) -> None:
    """3x3 convolutions with ReLU, and a skip around every second one."""
    random = np.random.default_rng(0)
    # Without it a deep network's values would fade into denormals, which are slow.
    weights = [numpy_helper.from_array(np.full(CHANNELS, 0.1, np.float32), "bias")]
    nodes, x = [], "x"
    for layer in range(job.layers):
        inputs = CHANNELS if layer else 3
        gain = 0.1 if layer % 2 else 1
        kernel = random.normal(0, gain / np.sqrt(9 * inputs), (CHANNELS, inputs, 3, 3))
        weights.append(numpy_helper.from_array(kernel.astype(np.float32), f"w{layer}"))
        y = f"c{layer}"
        nodes.append(
            helper.make_node("Conv", [x, f"w{layer}", "bias"], [y], y, kernel_shape=[3, 3], pads=[1] * 4)
        )
        if layer % 2:
            nodes.append(helper.make_node("Add", [x, y], [f"a{layer}"], f"a{layer}"))
            y = f"a{layer}"
        x = f"r{layer}"
        nodes.append(helper.make_node("Relu", [y], [x], x))
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, channels, job.height, job.width])]
        for name, channels in (("x", 3), (x, CHANNELS))
    ]
    graph = helper.make_graph(nodes, "net", *ports, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def write_images(folder: Path, job: Job) -> None:
    folder.mkdir()
    random = np.random.default_rng(1)
    for index in range(job.images):
        coarse = random.integers(0, 256, (8, 8, 3), np.uint8)
        cv2.imwrite(str(folder / f"{index}.jpg"), cv2.resize(coarse, (job.width, job.height)))


def cost(command: str, folder: Path) -> tuple[float, float]:
    """CPU seconds and peak megabytes, on one thread, since idle threads spin."""
    words = [sys.executable, "-S", "-c", LAUNCHER, command_line.CLI, *command.split(), "--threads", "1", "-q"]
    result = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"bench: `headrace {command}` failed\n{result.stderr}")
    seconds, megabytes = map(float, result.stdout.split())
    return seconds, megabytes


def measure() -> None:
    report.heading("Growth: CPU seconds and peak MB", "", *JOBS)
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(index)) for index in range(len(JOBS))]
        for folder, job in zip(folders, JOBS.values(), strict=True):
            folder.mkdir()
            write_network(folder / "net.onnx", job)
            write_images(folder / "images", job)
        for title, command in COMMANDS.items():
            costs = [cost(command, folder) for folder in folders]
            report.row(title, *(f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in costs))
