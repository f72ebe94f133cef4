"""Checking a folder that `export --to dfc` has written, against ONNX Runtime."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx

from checks import errors
from sequences import Transformer
from support import Net, reference, snr


def random_inputs(model_path):
    """Normal values for floats, and 0 or 1 otherwise. An axis with no size has 1."""
    graph = onnx.load(model_path).graph
    rng = np.random.default_rng(0)
    inputs = {}
    for port in graph.input:
        if any(port.name == initializer.name for initializer in graph.initializer):
            continue
        shape = [dim.dim_value or 1 for dim in port.type.tensor_type.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        values = rng.standard_normal(shape) if dtype.kind == "f" else rng.integers(0, 2, shape)
        inputs[port.name] = np.asarray(values, dtype)
    return inputs


def run_parts(folder, manifest, inputs):
    tensors = dict(inputs)
    for part in manifest["parts"]:
        tensors |= reference(folder / part["file"], {name: tensors[name] for name in part["inputs"]})
    return tensors


def assert_exports(cli, model_path, inputs=None, flags=(), target="hailo8l", least_snr=80):
    """Exports the model with `inputs` as its one sample. Returns export.json, with the path as "folder"."""
    model_path = cli.folder / model_path
    inputs = random_inputs(model_path) if inputs is None else inputs
    work = Path(tempfile.mkdtemp(dir=cli.folder))
    folder = work / "export"
    np.savez(work / "sample.npz", **{name: np.asarray(array)[None] for name, array in inputs.items()})
    cli(
        "export",
        model_path,
        "--to=dfc",
        "--target",
        target,
        "--calib",
        work / "sample.npz",
        "-o",
        folder,
        *flags,
    )

    manifest = json.loads((folder / "export.json").read_text())
    for part in manifest["parts"]:
        onnx.checker.check_model(folder / part["file"], full_check=True)
        if part["device"] == "npu":
            assert errors(cli, folder / part["file"], "--target", target) == [], part["file"]
    got = run_parts(folder, manifest, inputs)
    for name, values in reference(model_path, inputs).items():
        assert got[name].dtype == values.dtype, name
        assert snr(values, got[name]) >= least_snr, name
    return manifest | {"folder": folder}


def export(cli, *flags, model="m.onnx", target="hailo8l"):
    """Of a model and calib.npy in the test's folder."""
    cli("export", model, "--to=dfc", "--target", target, "--calib=calib.npy", "-o", "out", *flags)
    return cli.folder / "out"


def small_cnn(path):
    net = Net()
    x = net.Relu(net.conv(net.input("x", [1, 3, 64, 64]), 3, 8, stride=2), name="relu1")
    return net.save(path, net.conv(net.Relu(net.conv(x, 8, 8, stride=2), name="relu2"), 8, 4))


def with_attention(folder, scale=1.0):
    """Writes m.onnx and calib.npy. At a small scale, the attention is nearly uniform."""
    net = Transformer(tokens=32)
    x = net.dense(net.sequence())
    net.save(folder / "m.onnx", net.dense(net.attend(*net.separate_qkv(x))))
    np.save(folder / "calib.npy", net.random(8, 32, 32, scale=scale))
