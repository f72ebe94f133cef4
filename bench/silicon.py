"""Estimates against the vendor's published frame rates, and the fit of the cost model's free constants.

Every point of a grid of constants is scored on every row. A family's error is then taken at the point that
suits the other families best, so no figure is measured on a row that helped to choose its constants.
"""

import csv
import itertools
import re
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import headrace
from bench import report
from bench.catalogue import CORPUS, EXPORTS, Array

TABLE = CORPUS.parent / "vendor/published.csv"
BATCHES = (1, 8)
GRID = {
    "mac_efficiency": (0.65, 0.75, 0.85),
    "weight_load_gb_per_s": (3.2, 3.9),
    "context_switch_ms": (0.6, 0.8, 1.0, 1.2),
}
# Models that share an architecture are left out together. All the others are families of their own.
FAMILIES = ("yolov8", "yolov11", "resnet_v1", "mobilenet", "repghost", "(?<!da)vit")


@dataclass(frozen=True)
class Row:
    model: str
    target: str
    fps: tuple[float, ...]
    is_single: bool

    @property
    def family(self) -> str:
        return next((family for family in FAMILIES if re.search(family, self.model)), self.model)


def published_rows() -> list[Row]:
    with TABLE.open(newline="") as lines:
        return [
            Row(
                row["model"],
                row["target"],
                tuple(float(row[f"fps_batch{n}"]) for n in BATCHES),
                row["regime"] == "single",
            )
            for row in csv.DictReader(lines)
            if row["builder_match"] == "verified"
            and row["target"] in ("hailo8", "hailo8l")
            and row["model"] != "r3d_18"
        ]


def estimates(program: headrace.Program, target: str, constants: Mapping[str, float]) -> list[float]:
    """The frame rate at each batch size, and then the number of contexts."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "target.yaml"
        path.write_text(
            "".join(
                f"{key}: {value}\n" for key, value in {"name": "trial", "like": target, **constants}.items()
            )
        )
        found = headrace.profile(program, target=path, like_dfc=True)
    # The mapping is the same for every batch, and each further frame adds an interval to each context.
    intervals = sum(context["interval_ms"] for context in found["context_details"])
    first = intervals if found["contexts"] == 1 else found["estimated_latency_ms"]
    return [*(1000 * batch / (first + (batch - 1) * intervals) for batch in BATCHES), found["contexts"]]


def summarise(title: str, rows: Sequence[Row], found: Array) -> None:
    errors = np.abs(found[:, :-1] / [row.fps for row in rows] - 1)
    single = np.array([row.is_single for row in rows])
    right = (found[:, -1] == 1) == single
    shares = (f"{100 * np.percentile(errors, rank):.0f}%" for rank in (50, 90))
    report.row(title, *shares, *(f"{right[kind].sum()} of {kind.sum()}" for kind in (single, ~single)))


def measure() -> None:
    if not (EXPORTS / "published").is_dir():
        print("skipping silicon: `./dev models` exports the published architectures")
        return
    rows = published_rows()
    points = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]

    def score(row: Row) -> list[list[float]]:
        program = headrace.load(EXPORTS / f"published/{row.model}.onnx", quiet=True)
        return [estimates(program, row.target, constants) for constants in [*points, {}]]

    with ThreadPoolExecutor(2) as pool:
        scores = np.array(list(pool.map(score, rows)))  # [row, point, figure]
    built_in = scores[:, -1]
    losses = np.square(np.log(scores[:, :-1, :-1] / np.array([row.fps for row in rows])[:, None])).sum(axis=2)
    families = np.array([row.family for row in rows])
    left_out = np.array(
        [scores[index, losses[families != row.family].sum(axis=0).argmin()] for index, row in enumerate(rows)]
    )

    report.heading(
        "Frames a second, published and estimated",
        "Model",
        "Target",
        "Batch 1",
        "Estimated",
        "Batch 8",
        "Estimated",
        "Contexts",
    )
    for row, found in zip(rows, built_in, strict=True):
        report.row(
            row.model,
            row.target,
            *(round(fps) for pair in zip(row.fps, found, strict=False) for fps in pair),
            int(found[-1]),
        )
    report.heading(
        "Error", "Constants", "Median", "90th percentile", "Right about one context", "About several"
    )
    summarise("Fitted without the row's family", rows, left_out)
    summarise("Those of the built-in targets", rows, built_in)
    print(f"\nThe best constants for all rows: {points[losses.sum(axis=0).argmin()]}")
