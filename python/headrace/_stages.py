"""`compile`, `load`, `profile` and `check`. Their arguments mirror the command line's flags."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from headrace import _core
from headrace._convert import Arrays, Listener, ModelLike, Path, model_source, pack, script_source
from headrace._error import error
from headrace._hub import from_hub
from headrace._program import Program

Shapes = Mapping[str, Sequence[int]]
Names = str | Sequence[str]
ChannelValues = float | Sequence[float]


def compile(
    model: ModelLike,
    calib: Path | Arrays | None = None,
    *,
    target: Path | None = None,
    script: Path | None = None,
    opt_level: int | None = None,
    compression_level: int | None = None,
    min_snr: float | None = None,
    analyze_noise: bool = False,
    context_length: int | None = None,
    weight_bits: int | None = None,
    lora_rank: int | None = None,
    merge_lora: Path | None = None,
    batch: int | None = None,
    link_lanes: int | None = None,
    like_dfc: bool = False,
    effort: int | None = None,
    max_contexts: int | None = None,
    fps: float | None = None,
    max_utilization: float | None = None,
    calib_size: int | None = None,
    net_name: str | None = None,
    input_shapes: Shapes | None = None,
    start_node_names: Names | None = None,
    end_node_names: Names | None = None,
    preprocess: str | None = None,
    mean: ChannelValues | None = None,
    std: ChannelValues | None = None,
    bgr: bool = False,
    resize_mode: str | None = None,
    postprocess: str | None = None,
    labels: Path | Sequence[str] | None = None,
    dump_dir: Path | None = None,
    threads: int = 0,
    quiet: bool = False,
) -> Program:
    """Parses, quantizes and maps an ONNX model, an archive, or a language model's folder or hub name.

    `calib` is a folder of images, a file of arrays, an array, or a dict of arrays by input name. Arrays stack
    the model's inputs along a new axis 0, or along a batch axis of 1. The target is "hailo8" and the level 1,
    unless they are given here or by an archive. `script` is a model script (.alls), as a path or as text; the
    other arguments override it. Notes go to stderr, unless `quiet`. For a language model, `calib` is a text
    file, and `Assistant` talks to the result.
    """
    settings = _settings(locals())
    return Program(_core.compile(*model_source(from_hub(model, settings)), settings, Listener(quiet)))


def load(
    model: ModelLike,
    *,
    threads: int = 0,
    engine: str = "cpu",
    context_length: int | None = None,
    input_shapes: Shapes | None = None,
    start_node_names: Names | None = None,
    end_node_names: Names | None = None,
    preprocess: str | None = None,
    mean: ChannelValues | None = None,
    std: ChannelValues | None = None,
    bgr: bool = False,
    resize_mode: str | None = None,
    postprocess: str | None = None,
    labels: Path | Sequence[str] | None = None,
    quiet: bool = False,
) -> Program:
    """Opens a program, an archive as far as it has come, or in float an ONNX model or a language model.

    The engine "dataflow" emulates a compiled program's mapping, and gives the same bits as "cpu".
    """
    settings = _settings(locals())
    return Program(_core.load(*model_source(from_hub(model, settings)), settings, Listener(quiet), []))


def profile(
    model: ModelLike | Program,
    *,
    target: Path | None = None,
    script: Path | None = None,
    context_length: int | None = None,
    weight_bits: int | None = None,
    lora_rank: int | None = None,
    batch: int | None = None,
    like_dfc: bool = False,
    link_lanes: int | None = None,
    effort: int | None = None,
    max_contexts: int | None = None,
    fps: float | None = None,
    max_utilization: float | None = None,
    input_shapes: Shapes | None = None,
    start_node_names: Names | None = None,
    end_node_names: Names | None = None,
    output: Path | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """The mapping and its estimated speed, as `headrace profile --json` prints them. It needs no data.

    A program is shown with its own mapping, unless the arguments ask for another. `output` is a path for the
    HTML report.
    """
    settings = _settings(locals())
    page = b"" if output is None else os.fsencode(output)
    if isinstance(model, Program):
        text = model._model.profile(settings, Listener(quiet), page)
    else:
        text = _core.profile(*model_source(from_hub(model, settings)), settings, Listener(quiet), page)
    figures: dict[str, Any] = json.loads(text)
    return figures


def check(
    model: ModelLike,
    calib: Path | Arrays | None = None,
    *,
    target: Path | None = None,
    script: Path | None = None,
    calib_size: int | None = None,
    input_shapes: Shapes | None = None,
    start_node_names: Names | None = None,
    end_node_names: Names | None = None,
    preprocess: str | None = None,
    mean: ChannelValues | None = None,
    std: ChannelValues | None = None,
    bgr: bool = False,
    resize_mode: str | None = None,
    threads: int = 0,
    quiet: bool = False,
) -> dict[str, Any]:
    """What the vendor's compiler is known to fail on, as `headrace check --json` prints it.

    "findings" has the gravest first, each with its "code", "severity", "onnx_nodes" and "message". A finding
    raises nothing, even if it is an error. `calib` and `script` are checked too, and are as for `compile`.
    """
    settings = _settings(locals())
    result: dict[str, Any] = json.loads(_core.check(*model_source(model), settings, Listener(quiet)))
    return result


def _settings(arguments: Mapping[str, object]) -> dict[str, object]:
    """The arguments in the one form that the compiled module takes for each."""
    settings = dict(arguments)
    for key, value in arguments.items():
        if key in ("calib", "merge_lora", "dump_dir", "output") and isinstance(value, str) and not value:
            raise error("usage", f"`{key}` is an empty path")
        if key in ("start_node_names", "end_node_names") and isinstance(value, str):
            settings[key] = [value]
        elif key == "calib" and isinstance(value, str | os.PathLike):
            settings["calib_path"] = os.fsencode(value)
        elif key == "calib" and value is not None:
            settings["calib_arrays"] = pack(cast(Arrays, value))
        elif key == "script" and value is not None:
            settings["scripts"] = [script_source(cast(Path, value))]
        elif key in ("mean", "std") and value is not None:
            settings[key] = np.asarray(value).ravel().tolist()
        elif key == "input_shapes" and isinstance(value, Mapping):
            settings[key] = {name: np.asarray(shape).tolist() for name, shape in value.items()}
        elif isinstance(value, str | os.PathLike):
            if key == "labels":
                settings[key], settings["labels_path"] = None, os.fsencode(value)
            elif key in ("dump_dir", "merge_lora"):
                settings[key] = os.fsencode(value)
            elif key == "target":
                settings[key] = os.fspath(value)
    return settings
