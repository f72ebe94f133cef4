"""Generated scenes of coloured shapes on cluttered backgrounds, with their boxes.

A scene is a function of its split and index alone, so no data set is stored or downloaded.
"""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

Floats = NDArray[np.float64]
Colour = tuple[int, int, int]

# Landscape and portrait, none square, so that every scene needs letterboxing.
SCENE_SIZES = ((320, 240), (320, 180), (352, 288), (300, 200), (384, 216), (240, 320), (216, 288))
MAX_SHAPES = 7
RADIUS_RANGE = (14, 90)
# The share of a box that another may cover. Beyond it, a hidden shape's class would be a guess.
MAX_OVERLAP = 0.15
# The least distance, in RGB, between a shape and the mean of what lies behind it.
MIN_CONTRAST = 80
# Pillow draws polygons without anti-aliasing, so masks are drawn this much larger and reduced.
SUPERSAMPLING = 3


class Split(IntEnum):
    """Part of every scene's seed, which keeps the three sets disjoint at any size."""

    TRAIN = 0
    CALIBRATION = 1
    VALIDATION = 2


@dataclass(frozen=True)
class Scene:
    image: Image.Image
    boxes: Floats  # [shapes, 4]: x0, y0, x1, y1 in pixels
    classes: NDArray[np.int64]  # [shapes]: indices into CLASS_NAMES


def radial_outline(radii: list[float]) -> Floats:
    angles = np.linspace(0, 2 * math.pi, len(radii), endpoint=False)
    return np.stack([np.cos(angles) * radii, np.sin(angles) * radii], axis=1)


def rotated(points: Floats, angle: float) -> Floats:
    cos, sin = math.cos(angle), math.sin(angle)
    return np.asarray(points @ np.array([[cos, sin], [-sin, cos]]))


def cross_outline() -> Floats:
    arm = np.array([[0.95, -0.3], [0.95, 0.3], [0.3, 0.3]])
    return np.concatenate([rotated(arm, turn * math.pi / 2) for turn in range(4)])


# Polygons within the unit circle. Colour is random, so only the outline tells the class.
OUTLINES = {
    "circle": radial_outline([0.85] * 64),
    "square": radial_outline([1.0] * 4),
    "triangle": radial_outline([1.0] * 3),
    "star": radial_outline([1.0, 0.42] * 5),
    "cross": cross_outline(),
}
CLASS_NAMES = tuple(OUTLINES)


def random_colour(rng: np.random.Generator) -> Colour:
    red, green, blue = rng.integers(0, 256, 3).tolist()
    return red, green, blue


def contrasting_colour(rng: np.random.Generator, behind: Image.Image) -> Colour:
    mean = np.asarray(behind.resize((1, 1), Image.Resampling.BOX))[0, 0].tolist()
    while math.dist(colour := random_colour(rng), mean) < MIN_CONTRAST:
        pass
    return colour


def background(rng: np.random.Generator, width: int, height: int) -> Image.Image:
    """Smooth patches of colour, crossed by lines that give edges which belong to no shape."""
    cells = int(rng.integers(2, 9))
    patches = rng.uniform(20, 235, 3) + rng.normal(0, rng.uniform(5, 40), (cells, cells, 3))
    image = Image.fromarray(patches.clip(0, 255).astype(np.uint8))
    image = image.resize((width, height), Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(image)
    for _ in range(rng.integers(0, 7)):
        ends = rng.uniform(-0.2, 1.2, 4) * [width, height, width, height]
        draw.line(ends.tolist(), fill=random_colour(rng), width=int(rng.integers(1, 4)))
    return image


def place_outline(rng: np.random.Generator, outline: Floats, width: int, height: int) -> Floats:
    """Gives an outline a size, an angle and a position wholly inside the scene."""
    largest = min(RADIUS_RANGE[1], 0.45 * min(width, height))
    radius = math.exp(rng.uniform(math.log(RADIUS_RANGE[0]), math.log(largest)))
    points = rotated(outline * radius, rng.uniform(0, 2 * math.pi))
    points += rng.uniform(-points.min(axis=0), np.array([width, height]) - points.max(axis=0))
    return points


def overlap(a: Floats, b: Floats) -> float:
    """The intersection of two boxes, as a share of the smaller."""
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(min=0).prod()
    return float(shared / min((a[2:] - a[:2]).prod(), (b[2:] - b[:2]).prod()))


def paint_polygon(rng: np.random.Generator, image: Image.Image, points: Floats) -> None:
    left, top = np.floor(points.min(axis=0)).astype(int).tolist()
    right, bottom = np.ceil(points.max(axis=0)).astype(int).tolist()
    mask = Image.new("L", ((right - left) * SUPERSAMPLING, (bottom - top) * SUPERSAMPLING))
    ImageDraw.Draw(mask).polygon(((points - [left, top]) * SUPERSAMPLING).ravel().tolist(), fill=255)
    region = (left, top, right, bottom)
    image.paste(contrasting_colour(rng, image.crop(region)), region, mask.reduce(SUPERSAMPLING))


def photograph(rng: np.random.Generator, image: Image.Image) -> Image.Image:
    """Adds a little of a camera's blur and noise."""
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.8))))
    noise = (rng.random(pixels.shape, dtype=np.float32) - 0.5) * rng.uniform(0, 24)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def make_scene(split: Split, index: int) -> Scene:
    rng = np.random.default_rng([int(split), index])
    width, height = SCENE_SIZES[rng.integers(len(SCENE_SIZES))]
    image = background(rng, width, height)

    boxes: list[Floats] = []
    classes: list[int] = []
    for _ in range(rng.integers(3, 2 * MAX_SHAPES)):
        label = int(rng.integers(len(CLASS_NAMES)))
        points = place_outline(rng, OUTLINES[CLASS_NAMES[label]], width, height)
        box = np.concatenate([points.min(axis=0), points.max(axis=0)])
        if len(boxes) < MAX_SHAPES and all(overlap(box, other) <= MAX_OVERLAP for other in boxes):
            paint_polygon(rng, image, points)
            boxes.append(box)
            classes.append(label)
    return Scene(photograph(rng, image), np.stack(boxes), np.array(classes, dtype=np.int64))
