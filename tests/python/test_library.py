"""The runtime as a user gets it: installed, found by CMake, and linked into examples/camera."""

import re
import subprocess

import numpy as np
import pytest
from PIL import Image

from shapes_program import BUILD, compile_shapes, frame
from support import ROOT


def output_of(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", BUILD, "--component", "runtime", "--strip", "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def camera(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("camera")
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wpedantic -Werror"]
    output_of("cmake", "-S", ROOT / "examples/camera", "-B", folder, "-G", "Ninja", *settings)
    output_of("cmake", "--build", folder)
    return folder / "camera"


def test_the_package_is_one_header_and_one_small_library(prefix):
    assert list(prefix.rglob("*.h")) == [prefix / "include/headrace/runtime.h"]
    [library] = prefix.rglob("libheadrace.so")
    assert library.stat().st_size < 1_500_000
    needed = set(re.findall(r"NEEDED +([a-z_+]+)", output_of("objdump", "-p", library)))
    assert needed <= {"libstdc++", "libgcc_s", "libm", "libc", "ld"}
    exported = output_of("nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", library)
    assert "headrace::runtime::Session::detect" in exported
    assert [
        name for name in exported.splitlines() if not re.match(r"([a-z ]+ )?headrace::runtime::", name)
    ] == []


def test_the_example_finds_in_padded_frames_what_the_command_line_finds(camera, cli):
    program = compile_shapes(cli)
    pixels = frame()
    height, width, _ = pixels.shape
    Image.fromarray(pixels).save(cli.folder / "frame.png")
    wanted = cli.json("run", program, "frame.png")["results"][0]["detections"]
    assert wanted

    padded = np.pad(pixels.reshape(height, -1), [(0, 0), (0, 37)], constant_values=255)
    command = [camera, program, str(width), str(height), str(padded.shape[1])]
    printed = subprocess.check_output(command, input=padded.tobytes() * 2).decode()
    for index in range(2):
        found = re.findall(rf"frame {index}: (\S+) (\S+) at (.*)", printed)
        for (label, score, box), one in zip(found, wanted, strict=True):
            assert label == one["label"]
            assert float(score) == pytest.approx(one["score"], abs=1e-3)
            assert list(map(float, box.split())) == pytest.approx(one["box"], abs=0.06)


def test_the_example_catches_the_librarys_errors(camera):
    result = subprocess.run([camera, "no-such.hrp", "4", "4"], capture_output=True, text=True)
    assert result.returncode == 2
    assert "error[file-read]" in result.stderr
    assert "no-such.hrp" in result.stderr
