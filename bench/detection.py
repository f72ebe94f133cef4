"""Boxes from a detector's outputs, in NumPy, and their mAP by pycocotools."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from bench.catalogue import Array, Framing, Model

STRIDES = (8, 16, 32)
MOST_CANDIDATES = 3000
MOST_DETECTIONS = 300


def cells(size: int) -> tuple[Array, Array]:
    """The column and row of each anchor, and its stride."""
    grids = [np.indices((size // stride,) * 2)[::-1].reshape(2, -1).T for stride in STRIDES]
    strides = [np.full((len(grid), 1), stride) for grid, stride in zip(grids, STRIDES, strict=True)]
    return np.concatenate(grids), np.concatenate(strides)


def corners_and_scores(model: Model, outputs: Sequence[Array]) -> tuple[Array, Array]:
    grid, strides = cells(model.size)
    if model.head == "nanodet":
        scores, bins = (np.concatenate([output[0] for output in part]) for part in (outputs[:3], outputs[3:]))
        weights = np.exp(bins.reshape(-1, 4, 8))
        distances = weights @ np.arange(8) / weights.sum(axis=2)
        return (np.tile(grid + 0.5, 2) + distances * [-1, -1, 1, 1]) * strides, scores
    if model.head == "yolox":
        rows = outputs[0][0]
        centres, sizes = (rows[:, :2] + grid) * strides, np.exp(rows[:, 2:4]) * strides
        scores = rows[:, 4:5] * rows[:, 5:]
    else:
        rows = outputs[0][0].T
        centres, sizes, scores = rows[:, :2], rows[:, 2:4], rows[:, 4:]
    return np.hstack([centres - sizes / 2, centres + sizes / 2]), scores


def suppress(boxes: Array, classes: Array, iou_limit: float) -> list[int]:
    """The boxes that survive, of ones that are sorted best first."""
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    alive = np.ones(len(boxes), bool)
    kept: list[int] = []
    while alive.any() and len(kept) < MOST_DETECTIONS:
        best = int(alive.argmax())
        kept.append(best)
        rivals = np.flatnonzero(alive & (classes == classes[best]))
        sides = np.minimum(boxes[rivals, 2:], boxes[best, 2:]) - np.maximum(
            boxes[rivals, :2], boxes[best, :2]
        )
        shared = np.prod(sides.clip(0), axis=1)
        alive[rivals[shared > iou_limit * (areas[rivals] + areas[best] - shared)]] = False
        alive[best] = False
    return kept


def detect(model: Model, outputs: Sequence[Array], framing: Framing) -> Array:
    """Rows of left, top, width, height, score and class, in the image's pixels."""
    corners, scores = corners_and_scores(model, outputs)
    anchors, classes = np.nonzero(scores > model.least_score)
    order = np.argsort(-scores[anchors, classes], kind="stable")[:MOST_CANDIDATES]
    order = order[suppress(corners[anchors[order]], classes[order], model.iou_limit)]
    anchors, classes = anchors[order], classes[order]
    boxes = ((corners[anchors] - framing.corner * 2) / (framing.scale * 2)).clip(0, framing.image_size * 2)
    return np.column_stack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2], scores[anchors, classes], classes])


def open_truth(path: str) -> Any:
    with contextlib.redirect_stdout(io.StringIO()):
        return COCO(path)


class Matches:
    """Detections as pycocotools matches them, so that any resampling of the images can be scored."""

    def __init__(self, truth: Any, detections: dict[int, Array]) -> None:
        categories = np.array(sorted(truth.getCatIds()))
        rows = [
            np.column_stack([np.full(len(found), image), found[:, :5], categories[found[:, 5].astype(int)]])
            for image, found in detections.items()
        ]
        with contextlib.redirect_stdout(io.StringIO()):
            scorer = COCOeval(truth, truth.loadRes(np.concatenate(rows)), "bbox")
            scorer.params.areaRng, scorer.params.areaRngLbl = scorer.params.areaRng[:1], ["all"]
            scorer.evaluate()
            scorer.accumulate()
        precision = scorer.eval["precision"][..., 0, -1]
        self.map = 100 * float(precision[precision > -1].mean())
        self.images = len(scorer.params.imgIds)
        self._classes = [
            self._ranked(scorer.evalImgs[first : first + self.images])
            for first in range(0, len(scorer.evalImgs), self.images)
        ]

    @staticmethod
    def _ranked(by_image: list[Any]) -> tuple[Array, Array, Array, Array]:
        truths = np.array([0 if entry is None else np.sum(entry["gtIgnore"] == 0) for entry in by_image])
        entries = [(index, entry) for index, entry in enumerate(by_image) if entry is not None]
        order = np.argsort([-score for _, entry in entries for score in entry["dtScores"]], kind="stable")
        images = np.array([index for index, entry in entries for _ in entry["dtScores"]], int)[order]
        matched, ignored = (
            np.hstack([entry[key] for _, entry in entries])[:, order] > 0 for key in ("dtMatches", "dtIgnore")
        )
        return truths, images, matched & ~ignored, ~matched & ~ignored

    def resampled(self, counts: Array) -> float:
        """The mAP with each image taken as many times as `counts` says."""
        averages = []
        for truths, images, hits, misses in self._classes:
            if (total := truths @ counts) == 0:
                continue
            found, wrong = (np.cumsum(kind * counts[images], axis=1) for kind in (hits, misses))
            best_later = np.maximum.accumulate((found / np.maximum(found + wrong, 1))[:, ::-1], axis=1)[
                :, ::-1
            ]
            # Each detection gives its precision to the recall levels, of 101, that it is the first to reach.
            levels = np.diff(100 * found // total + 1, axis=1, prepend=0)
            averages.append((levels * best_later).sum(axis=1).mean() / 101)
        return 100 * float(np.mean(averages))
