"""What every Python test shares: the command line, ONNX Runtime as a reference, and a graph builder."""

import ctypes
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
EXAMPLE = ROOT / "examples/shapes/shapes.onnx"
CLI = os.environ.get("HEADRACE_CLI", ROOT / "build/bin/headrace")
# Where examples/export_models.py has written the Hugging Face models, for the slow tests.
EXPORTS = Path(os.environ.get("HEADRACE_MODELS", Path.home() / ".cache/headrace/models"))


class Cli:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0, env=None, stdin=None):
        command = [CLI, *map(str, arguments)]
        result = subprocess.run(
            command,
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            env={**os.environ, **(env or {})},
        )
        assert status in (None, result.returncode), result.stderr
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def fails(self, *arguments, code, says):
        """Expects exit status 2, with this code and this text in the message."""
        message = self(*arguments, status=2).stderr
        assert f"error[{code}]" in message
        assert says in message
        return message


def obey_permissions():
    """Root does too, without these capabilities."""
    drop_from_bounding_set, override_permissions, read_anything = 24, 1, 2
    for capability in (override_permissions, read_anything):
        ctypes.CDLL(None).prctl(drop_from_bounding_set, capability, 0, 0, 0)


def snr(wanted, got):
    """In decibels."""
    assert np.shape(wanted) == np.shape(got)
    wanted = np.asarray(wanted, np.float64)
    noise = np.sum((np.asarray(got, np.float64) - wanted) ** 2)
    return np.inf if noise == 0 else 10 * np.log10(np.sum(wanted**2) / noise)


def reference_session(model):
    """ONNX Runtime with its rewrites off, on a path or a ModelProto."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options)


def reference(model, inputs):
    session = reference_session(model)
    return dict(zip((port.name for port in session.get_outputs()), session.run(None, inputs), strict=True))


class Net:
    """Builds an ONNX model: `net.Relu(net.Conv(x, weights, pads=[1] * 4))`. Arrays become initializers."""

    def __init__(self, seed=0, opset=17):
        self.rng = np.random.default_rng(seed)
        self.opset = opset
        self.nodes, self.inputs, self.initializers = [], [], []

    def input(self, name, shape, dtype=np.float32):
        self.inputs.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        )
        return name

    def constant(self, values):
        """Python's floats become float32, and its integers int64."""
        array = np.asarray(values)
        if array.dtype == np.float64 and not isinstance(values, np.ndarray | np.generic):
            array = array.astype(np.float32)
        self.initializers.append(numpy_helper.from_array(array, f"constant{len(self.initializers)}"))
        return self.initializers[-1].name

    def random(self, *shape, scale=1.0):
        return (self.rng.standard_normal(shape) * scale).astype(np.float32)

    def weights(self, *shape):
        """Scaled so that a layer with these weights, outputs first, keeps its input's size."""
        return self.random(*shape, scale=1 / np.sqrt(np.prod(shape[1:])))

    def conv(self, x, inputs, outputs, kernel=3, stride=1, groups=1, **attributes):
        weights = self.weights(outputs, inputs // groups, kernel, kernel)
        bias = self.random(outputs, scale=0.1)
        attributes.setdefault("kernel_shape", [kernel] * 2)
        return self.Conv(
            x, weights, bias, pads=[kernel // 2] * 4, strides=[stride] * 2, group=groups, **attributes
        )

    def node(self, op, *inputs, name=None, outputs=1, **attributes):
        name = name or f"{op}_{len(self.nodes)}"
        results = [f"{name}:{index}" for index in range(outputs)]
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(op, names, results, name, **attributes))
        return results[0] if outputs == 1 else results

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)
        return lambda *inputs, **attributes: self.node(op, *inputs, **attributes)

    def model(self, *outputs, **metadata):
        graph = helper.make_graph(
            self.nodes,
            "net",
            self.inputs,
            map(helper.make_empty_tensor_value_info, outputs),
            self.initializers,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)
        helper.set_model_props(model, metadata)
        return model

    def save(self, path, *outputs, **metadata):
        onnx.save(self.model(*outputs, **metadata), path)
        return path
