"""Folders, lists and pipes of samples: nothing stray changes a result, and nothing is left out in silence."""

import os
import subprocess

import numpy as np
import pytest
from PIL import Image

from scenery import conv_chain, pictures, write_pictures
from support import CLI, obey_permissions

COMPILE = ("compile", "net.onnx", "--preprocess", "raw", "--target", "cpu", "-o", "net.hrp", "--calib")
RUN = ("run", "net.hrp", "--json")
EVAL = ("eval", "net.hrp", "--float", "net.onnx", "--json", "--data")


@pytest.fixture
def clean(cli):
    """The program that the folder `images` gives. `arrays` has the same samples."""
    conv_chain(cli.folder / "net.onnx")
    write_pictures(cli.folder / "images", pictures(4))
    (cli.folder / "arrays").mkdir()
    for index, pixels in enumerate(pictures(4)):
        np.save(cli.folder / f"arrays/{index}.npy", pixels)
    return compiled(cli, "images")


def compiled(cli, *words):
    cli(*COMPILE, *words)
    return (cli.folder / "net.hrp").read_bytes()


@pytest.mark.parametrize("command", [COMPILE, RUN, EVAL])
def test_images_of_other_formats_are_counted(cli, clean, command):
    for name in ("a.TIF", "b.gif", "c.tiff"):
        Image.new("RGB", (8, 8)).save(cli.folder / "images" / name)
    said = cli(*command, "images").stderr
    assert said.count("warning[files-left-out]: left out 3 images of a format") == 1
    assert "`images/a.TIF`" in said
    assert (cli.folder / "net.hrp").read_bytes() == clean


@pytest.mark.parametrize("command", [COMPILE, RUN, EVAL])
def test_a_picture_among_arrays_is_named_and_left_out(cli, clean, command):
    wanted = cli(*command, "arrays").stdout if command != COMPILE else None
    Image.new("RGB", (8, 8)).save(cli.folder / "arrays/preview.png")
    result = cli(*command, "arrays")
    assert result.stderr.count("the arrays of `arrays` are taken, and not `arrays/preview.png`") == 1
    assert wanted in (None, result.stdout)
    assert (cli.folder / "net.hrp").read_bytes() == clean


def test_images_win_over_an_array_beside_each(cli, clean):
    for index in range(4):
        np.save(cli.folder / f"images/{index:03}.npy", np.zeros(3))
    assert compiled(cli, "images") == clean


@pytest.mark.usefixtures("clean")
def test_an_array_that_does_not_fit_is_named(cli):
    np.save(cli.folder / "arrays/labels.npy", np.arange(4))
    cli.fails(*COMPILE, "arrays", code="calib-shape", says="in `arrays/labels.npy`")


def test_what_a_system_keeps_in_a_folder_is_passed_over(cli, clean):
    for name in ("@eaDir", "$RECYCLE.BIN"):
        write_pictures(cli.folder / "images" / name, pictures(2, seed=1))
    (cli.folder / "images/lost+found").mkdir(mode=0)
    (cli.folder / "images/desktop.ini").touch(mode=0)
    subprocess.run([CLI, *COMPILE, "images"], cwd=cli.folder, preexec_fn=obey_permissions, check=True)
    (cli.folder / "images/lost+found").rmdir()
    assert (cli.folder / "net.hrp").read_bytes() == clean


def test_a_list_that_was_written_on_windows(cli, clean):
    (cli.folder / "list.txt").write_text("".join(f"images\\{index:03}.png\r\n" for index in range(4)))
    assert compiled(cli, "list.txt") == clean
    assert cli(*EVAL, "list.txt").stdout == cli(*EVAL, "images").stdout


@pytest.mark.usefixtures("clean")
@pytest.mark.parametrize("size", [1, 3, 4])
def test_earlier_images_stand_in_when_the_last_are_damaged(cli, size):
    for index in range(4, 10):
        (cli.folder / f"images/{index:03}.png").touch()
    assert cli.json(*COMPILE, "images", "--calib-size", size)["calibration_samples"] == size


@pytest.mark.usefixtures("clean")
@pytest.mark.parametrize(
    ("command", "name"),
    [(RUN, "images/000.png"), *((command, "arrays/0.npy") for command in (COMPILE, RUN, EVAL))],
)
def test_a_pipe_gives_what_its_file_does(cli, command, name):
    def result_for(path, **how):
        words = [CLI, *command, path]
        printed = subprocess.run(words, cwd=cli.folder, capture_output=True, check=True, **how).stdout
        made = (cli.folder / "net.hrp").read_bytes()
        return made if command == COMPILE else printed.replace(os.fsencode(path), b"")

    assert result_for("/dev/stdin", input=(cli.folder / name).read_bytes()) == result_for(name)
