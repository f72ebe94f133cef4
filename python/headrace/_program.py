import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace import _core
from headrace._convert import Arrays, Path, image_source, numpy_type, pack, text, unpack


class Port(NamedTuple):
    """An input or an output. A size that depends on the data is None."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]


class Detection(NamedTuple):
    """An object. Its box is left, top, right and bottom, in the image's own pixels."""

    class_index: int
    label: str
    score: float
    box: tuple[float, float, float, float]


class Guess(NamedTuple):
    """A class, and the probability that a classifier gives it."""

    class_index: int
    label: str
    score: float


class Program:
    """A model that can run, from `compile` or `load`. Several threads may run it at once."""

    __module__ = "headrace"

    def __init__(self, model: _core.Model) -> None:
        self._model = model

    @property
    def inputs(self) -> list[Port]:
        return _ports(self._model.inputs())

    @property
    def outputs(self) -> list[Port]:
        return _ports(self._model.outputs())

    @property
    def snr(self) -> float | None:
        """The signal-to-noise ratio against float, in dB: the worst over the tensors at the cut."""
        return self._model.snr()

    @property
    def emulated_cycles(self) -> float | None:
        """On the dataflow engine, an estimate of the device's cycles for one frame."""
        return self._model.emulated_cycles()

    def summary(self) -> str:
        """What `headrace compile` prints."""
        return self._model.summary()

    def save(self, path: Path) -> None:
        """Writes an .hrp file, but not over one that this was made of. A failure leaves the old file."""
        self._model.save(os.fsencode(path))

    def run(self, inputs: Arrays) -> dict[str, NDArray[Any]]:
        """The ONNX file's function: from arrays by input name, or a single array, to its outputs in order."""
        return unpack(self._model.run(pack(inputs)))

    def run_image(self, image: Path | ArrayLike) -> dict[str, NDArray[Any]]:
        """The outputs for an image file or a uint8 RGB array, after the program's preprocessing."""
        return unpack(self._model.run_image(image_source(image)))

    def detect(
        self,
        image: Path | ArrayLike,
        *,
        score_threshold: float | None = None,
        iou_threshold: float | None = None,
    ) -> list[Detection]:
        """The objects in an image file or a uint8 RGB array, best first.

        A model that selects its own boxes, as YOLOv10 does, has no use for `iou_threshold`.
        """
        found = self._model.detect(image_source(image), score_threshold, iou_threshold)
        return [Detection(index, text(label), score, box) for index, label, score, box in found]

    def classify(self, image: Path | ArrayLike, *, top_k: int = 5) -> list[Guess]:
        """The likeliest classes of an image file or a uint8 RGB array, best first."""
        ranked = self._model.classify(image_source(image), top_k)
        return [Guess(index, text(label), score) for index, label, score in ranked]


def _ports(described: list[tuple[bytes, str, list[int | None]]]) -> list[Port]:
    return [Port(text(name), numpy_type(dtype), tuple(shape)) for name, dtype, shape in described]
