"""COCO's mean average precision, for scenes without crowd regions. It spares the demo pycocotools."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scenes import Floats, Scene

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_POINTS = np.linspace(0, 1, 101)
MAX_DETECTIONS = 100  # for each image and class


@dataclass(frozen=True)
class Detection:
    class_index: int
    score: float
    box: Floats  # x0, y0, x1, y1


@dataclass(frozen=True)
class Accuracy:
    map50: float
    map50_95: float


def intersection_over_union(box: Floats, others: Floats) -> Floats:
    shared = (
        (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(min=0).prod(axis=1)
    )
    areas = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1)
    return np.asarray(shared / (areas - shared))


def match(ranked: Sequence[Detection], truth: Floats) -> NDArray[np.bool_]:
    """Whether each detection, best first, claims a box not yet claimed: [detections, IoU thresholds]."""
    hits = np.zeros((len(ranked), len(IOU_THRESHOLDS)), dtype=bool)
    if len(truth) == 0:
        return hits
    unclaimed = np.ones((len(IOU_THRESHOLDS), len(truth)), dtype=bool)
    for row, detection in enumerate(ranked):
        ious = intersection_over_union(detection.box, truth) * unclaimed
        hits[row] = ious.max(axis=1) >= IOU_THRESHOLDS
        unclaimed[hits[row], ious.argmax(axis=1)[hits[row]]] = False
    return hits


def average_precision(ranked_hits: NDArray[np.bool_], truth_count: int) -> float:
    found = ranked_hits.cumsum()
    precision = found / np.arange(1, len(found) + 1)
    # Each recall takes the best precision at or beyond it, and zero if it is never reached.
    envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0.0)
    return float(envelope[np.searchsorted(found / truth_count, RECALL_POINTS)].mean())


def class_precisions(
    class_index: int, scenes: Sequence[Scene], detections: Sequence[Sequence[Detection]]
) -> list[float]:
    """One class's average precision at each IoU threshold."""
    scores: list[float] = []
    hits = []
    truth_count = 0
    for scene, found in zip(scenes, detections, strict=True):
        truth = scene.boxes[scene.classes == class_index]
        candidates = [detection for detection in found if detection.class_index == class_index]
        ranked = sorted(candidates, key=lambda detection: -detection.score)[:MAX_DETECTIONS]
        scores.extend(detection.score for detection in ranked)
        hits.append(match(ranked, truth))
        truth_count += len(truth)
    order = np.argsort(-np.array(scores), kind="stable")
    return [average_precision(column, truth_count) for column in np.concatenate(hits)[order].T]


def evaluate(scenes: Sequence[Scene], detections: Sequence[Sequence[Detection]]) -> Accuracy:
    """Scores one list of detections for each scene, over the classes that the scenes hold."""
    present = sorted({int(class_index) for scene in scenes for class_index in scene.classes})
    table = np.array([class_precisions(class_index, scenes, detections) for class_index in present])
    return Accuracy(map50=float(table[:, 0].mean()), map50_95=float(table.mean()))
