"""A quantized model's loss against float on the corpus, with its uncertainty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bench.catalogue import CORPUS, Array, Model
from bench.detection import Matches, detect, open_truth

Runner = Callable[[Array], Sequence[Array]]

RESAMPLINGS = 200
# A detection that a user would see, for agreement.
VISIBLE_SCORE = 0.25


@dataclass(frozen=True)
class Scored:
    """Top-1 or mAP, in points."""

    score: float
    images: int
    resampled: Callable[[Array], float]
    answers: list[Array]


@dataclass(frozen=True)
class Loss:
    points: float
    interval: tuple[float, float]
    agreement: float


def score(model: Model, run: Runner) -> Scored:
    return score_detector(model, run) if model.is_detector else score_classifier(model, run)


def score_classifier(model: Model, run: Runner) -> Scored:
    folder = CORPUS / "imagenet/val"
    labelled = [line.split("\t") for line in (folder / "labels.tsv").read_text().splitlines()]
    answers = [
        run(model.prepare(folder / name)[0])[0].ravel()[-1000:].argmax(0, keepdims=True)
        for name, _ in labelled
    ]
    right = 100.0 * (np.concatenate(answers) == [int(label) for _, label in labelled])
    return Scored(right.mean(), len(right), lambda counts: float(right @ counts / counts.sum()), answers)


def score_detector(model: Model, run: Runner) -> Scored:
    truth = open_truth(str(CORPUS / "coco/instances_val.json"))
    detections = {}
    for image in truth.dataset["images"]:
        pixels, framing = model.prepare(CORPUS / "coco/val" / image["file_name"])
        detections[image["id"]] = detect(model, run(pixels), framing)
    matches = Matches(truth, detections)
    return Scored(matches.map, matches.images, matches.resampled, list(detections.values()))


def boxes_kept(wanted: Array, got: Array) -> list[bool]:
    """For each visible float detection, whether one of its class overlaps it by half and is half as sure."""
    kept = []
    for box in wanted[wanted[:, 4] > VISIBLE_SCORE]:
        rivals = got[(got[:, 5] == box[5]) & (got[:, 4] > box[4] / 2)]
        sides = np.minimum(rivals[:, :2] + rivals[:, 2:4], box[:2] + box[2:4]) - np.maximum(
            rivals[:, :2], box[:2]
        )
        shared = np.prod(sides.clip(0), axis=1)
        kept.append(bool(np.any(3 * shared >= np.prod(rivals[:, 2:4], axis=1) + np.prod(box[2:4]))))
    return kept


def compare(model: Model, in_float: Scored, quantized: Scored) -> Loss:
    """The interval is a paired bootstrap over images, at 95%."""
    draws = np.random.default_rng(0).multinomial(
        in_float.images, np.full(in_float.images, 1 / in_float.images), RESAMPLINGS
    )
    low, high = np.percentile(
        [in_float.resampled(counts) - quantized.resampled(counts) for counts in draws], [2.5, 97.5]
    )
    pairs = zip(in_float.answers, quantized.answers, strict=True)
    agreed = np.concatenate([boxes_kept(a, b) if model.is_detector else a == b for a, b in pairs])
    return Loss(in_float.score - quantized.score, (low, high), 100 * float(agreed.mean()))
