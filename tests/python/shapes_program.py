"""The example detector as a program, and frames for it, for the tests that run outside the command line."""

import os
import sys
from pathlib import Path

import numpy as np

from support import EXAMPLE, ROOT

sys.path.append(str(EXAMPLE.parent))
from scenes import Split, make_scene

BUILD = Path(os.environ.get("HEADRACE_BUILD_DIR", ROOT / "build")).resolve()


def compile_shapes(cli, *options):
    (cli.folder / "calib").mkdir()
    for index in range(8):
        make_scene(Split.CALIBRATION, index).image.save(cli.folder / f"calib/{index}.png", compress_level=1)
    cli("compile", EXAMPLE, "--calib", "calib", "--target", "cpu", "-o", "shapes.hrp", *options)
    return cli.folder / "shapes.hrp"


def frame():
    """Rows of RGB pixels."""
    return np.asarray(make_scene(Split.VALIDATION, 1).image)
