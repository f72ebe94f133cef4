"""Data and small models for the tests of the command line, the Python API and the quantizer."""

import re
import sys

import numpy as np
from PIL import Image

from support import ROOT, Net

sys.path.append(str(ROOT / "examples/shapes"))
from scenes import CLASS_NAMES, Split, make_scene

__all__ = ["CLASS_NAMES", "Split", "make_scene"]

SIDE = 32


def write_scenes(folder, count):
    folder.mkdir()
    for index in range(count):
        make_scene(Split.CALIBRATION, index).image.save(folder / f"{index:03}.png", compress_level=1)
    return folder


def pictures(count, side=SIDE, seed=0):
    """Smooth, distinct images: uint8 [count, 3, side, side]."""
    patches = np.random.default_rng(seed).integers(0, 256, (count, 4, 4, 3), np.uint8)
    images = [Image.fromarray(patch).resize((side, side), Image.Resampling.BICUBIC) for patch in patches]
    return np.stack(images).transpose(0, 3, 1, 2).copy()


def fractions(count, side=SIDE, seed=0):
    return pictures(count, side, seed).astype(np.float32) / 255


def write_pictures(folder, pixels):
    folder.mkdir()
    for index, image in enumerate(pixels):
        Image.fromarray(image.transpose(1, 2, 0)).save(folder / f"{index:03}.png")
    return folder


def conv_chain(path, layers=3, side=SIDE, **metadata):
    """From the image `x` to eight channels of half its size."""
    net = Net()
    y = net.conv(net.input("x", [1, 3, side, side]), 3, 8, stride=2)
    for _ in range(layers - 1):
        y = net.conv(net.Relu(y), 8, 8)
    return net.save(path, y, **metadata)


def codes(messages, kind):
    return set(re.findall(rf"^{kind}\[([a-z-]+)\]", messages, re.MULTILINE))
