"""The example detector as a program, and frames for it, for the tests that run outside the command line."""

import os
from pathlib import Path

import numpy as np

from scenery import Split, make_scene, write_scenes
from support import EXAMPLE, ROOT

BUILD = Path(os.environ.get("HEADRACE_BUILD_DIR", ROOT / "build")).resolve()


def compile_shapes(cli, *options):
    write_scenes(cli.folder / "calib", 8)
    cli("compile", EXAMPLE, "--calib", "calib", "--target", "cpu", "-o", "shapes.hrp", *options)
    return cli.folder / "shapes.hrp"


def frame():
    """Rows of RGB pixels."""
    return np.asarray(make_scene(Split.VALIDATION, 1).image)
