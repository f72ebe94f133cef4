"""The script in an export's folder must mean what the user's own did, and an old folder is not trusted."""

import numpy as np
import pytest

from dfc_exports import export, small_cnn
from scenery import pictures


@pytest.fixture(autouse=True)
def model(tmp_path):
    small_cnn(tmp_path / "m.onnx")
    np.save(tmp_path / "calib.npy", pictures(8, 64))


def carried(cli, word, *lines):
    """The exported script's lines that have the word."""
    (cli.folder / "mine.alls").write_text("\n".join(lines))
    script = (export(cli, "--script=mine.alls") / "npu1.alls").read_text()
    return [line for line in script.splitlines() if word in line]


@pytest.mark.parametrize("level", ["optimization_level=0", "0"])
def test_a_second_flavor_keeps_the_level_of_the_first(cli, level):
    lines = [f"model_optimization_flavor({level})", "model_optimization_flavor(compression_level=0)"]
    wanted = "model_optimization_flavor(optimization_level=0, compression_level=0)"
    assert carried(cli, "optimization", *lines)[0] == wanted
    assert "finetune" not in (cli.folder / "out/npu1.alls").read_text()


def test_a_line_that_overrides_by_repeating_stays_last(cli):
    wide, narrow = (f"quantization_param(conv1, precision_mode={mode})" for mode in ("a16_w16", "a8_w8"))
    assert carried(cli, "precision_mode", wide, narrow, wide) == [narrow, wide]


def test_a_normalization_with_its_numbers_in_quotes_is_kept(cli):
    line = 'normalization(["1"], ["255"])'
    assert carried(cli, "normalization", line) == [line]


def test_a_deeply_nested_manifest_is_none_of_ours(cli, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/export.json").write_text('{"a": ' + "[" * 300_000 + "]" * 300_000 + ', "b": 1, "c": 2}')
    command = ["export", "m.onnx", "--to=dfc", "--target=hailo8", "--calib=calib.npy", "-o", "out"]
    cli.fails(*command, code="export-folder", says="is not from an earlier export")
