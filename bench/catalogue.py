"""The models that are measured, and how each takes images. Everything here is independent of headrace."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CORPUS = Path(os.environ.get("HEADRACE_CORPUS", Path(__file__).resolve().parents[2] / "shared/corpus"))
EXPORTS = Path(os.environ.get("HEADRACE_MODELS", Path.home() / ".cache/headrace/models"))

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


@dataclass(frozen=True)
class Framing:
    """Where an image lies in the input: input = image * scale + corner."""

    scale: tuple[float, float]
    corner: tuple[int, int]
    image_size: tuple[int, int]


@dataclass(frozen=True)
class Model:
    name: str
    size: int
    fit: str  # letterbox, corner, stretch, or crop (with no resizing)
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)
    bgr: bool = False
    head: str = "classes"
    least_score: float = 0.001
    iou_limit: float = 0.7

    @property
    def path(self) -> Path:
        in_corpus = CORPUS / "models" / f"{self.name}.onnx"
        return in_corpus if in_corpus.exists() else EXPORTS / f"{self.name}.onnx"

    @property
    def is_detector(self) -> bool:
        return self.head != "classes"

    def prepare(self, path: Path) -> tuple[Array, Framing]:
        image = cv2.imread(str(path))
        height, width = image.shape[:2]
        ratio = 1 if self.fit == "crop" else self.size / max(width, height)
        scaled = (self.size,) * 2 if self.fit == "stretch" else (round(width * ratio), round(height * ratio))
        left, top = (0 if self.fit == "corner" else int((self.size - side) / 2) for side in scaled)
        shift = np.array([[1, 0, left], [0, 1, top]], np.float32)
        pixels = cv2.warpAffine(
            cv2.resize(image, scaled),
            shift,
            (self.size,) * 2,
            flags=cv2.INTER_NEAREST,
            borderValue=(114,) * 3,
        )
        values = (pixels[..., :: 1 if self.bgr else -1] - np.array(self.mean, "f")) / np.array(self.std, "f")
        framing = Framing((scaled[0] / width, scaled[1] / height), (left, top), (width, height))
        return np.ascontiguousarray(values.transpose(2, 0, 1)[None], np.float32), framing

    def calibration(self, count: int = 64) -> Array:
        paths = sorted(
            path
            for path in (CORPUS / ("coco/calib" if self.is_detector else "imagenet/train")).iterdir()
            if path.suffix != ".tsv"
        )
        picks = np.linspace(0, len(paths) - 1, min(count, len(paths))).round().astype(int)
        return np.concatenate([self.prepare(paths[index])[0] for index in picks])


MODELS = {
    model.name: model
    for model in (
        Model("yolov8n_640", 640, "letterbox", std=(255,), head="yolov8"),
        Model("yolo11n_320", 320, "letterbox", std=(255,), head="yolov8"),
        Model("yolox_nano_416", 416, "corner", bgr=True, head="yolox", iou_limit=0.65),
        Model(
            "nanodet_m_320",
            320,
            "stretch",
            IMAGENET_MEAN[::-1],
            IMAGENET_STD[::-1],
            True,
            "nanodet",
            0.025,
            0.6,
        ),
        Model("squeezenet_v11_227", 227, "crop", (104, 117, 123), bgr=True),
        Model("mobilenet_v1_025_224", 224, "crop", (127.5,), (127.5,)),
        Model("mobilenet_v2_224_w8", 224, "crop", (127.5,), (127.5,)),
        Model("resnet18", 224, "crop", IMAGENET_MEAN, IMAGENET_STD),
        Model("resnet50", 224, "crop", IMAGENET_MEAN, IMAGENET_STD),
        Model("vit_b16", 224, "crop", (127.5,), (127.5,)),
    )
}
