"""ONNX Runtime and OpenVINO, set up as their own guides say. What they quantize is kept between runs."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization.shape_inference import quant_pre_process

from bench.catalogue import EXPORTS, Array, Model

CACHE = EXPORTS.parent / "peers"
# Latency does not depend on how well a model is calibrated.
SAMPLES_FOR_TIMING = 8


class Samples(quantization.CalibrationDataReader):
    def __init__(self, path: Path, stack: Array) -> None:
        graph = onnx.load(path).graph
        constants = {tensor.name for tensor in graph.initializer}
        self._name = next(port.name for port in graph.input if port.name not in constants)
        self._stack = stack
        self.set_range(0, len(stack))

    def __len__(self) -> int:
        return len(self._stack)

    def set_range(self, start_index: int, end_index: int) -> None:
        self._left = iter(self._stack[start_index:end_index])

    def get_next(self) -> dict[str, Array] | None:
        return next(({self._name: sample[None]} for sample in self._left), None)


def cached(name: str, write: Callable[[Path], object]) -> Path:
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        write(path)
    return path


def float_file(model: Model) -> Path:
    """The model as a peer needs it: with float weights, and an opset that has scales by channel."""

    def write(path: Path) -> None:
        proto = onnx.load(model.path)
        stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in proto.graph.initializer}
        for node in [node for node in proto.graph.node if node.op_type == "DequantizeLinear"]:
            codes = stored[node.input[0]].astype(np.float32)
            axis = next((item.i for item in node.attribute if item.name == "axis"), 1)
            shape = [-1 if index == axis else 1 for index in range(codes.ndim)]
            scale, zero = stored[node.input[1]], stored[node.input[2]] if node.input[2:] else np.int8(0)
            values = (codes - zero.reshape(shape)) * scale.reshape(shape)
            proto.graph.initializer.append(numpy_helper.from_array(values, node.output[0]))
            proto.graph.node.remove(node)
        used = {name for node in proto.graph.node for name in node.input}
        for tensor in [tensor for tensor in proto.graph.initializer if tensor.name not in used]:
            proto.graph.initializer.remove(tensor)
        if proto.opset_import[0].version < 13:
            proto = onnx.version_converter.convert_version(proto, 13)
        onnx.save(proto, path)

    return cached(f"{model.name}.onnx", write)


def quantize_static(source: Path, destination: Path, stack: Array, method: str = "MinMax") -> None:
    """With uint8 activations and int8 weights by channel: ONNX Runtime's fastest form on x86-64."""
    logging.disable(logging.WARNING)
    quantization.quantize_static(
        source,
        destination,
        Samples(source, stack),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        calibrate_method=quantization.CalibrationMethod[method],
        # Percentiles would otherwise hold every activation of every sample.
        extra_options={"CalibStridedMinMax": 1} if method == "Percentile" else {},
    )


def ort_int8_file(model: Model) -> Path:
    def write(path: Path) -> None:
        quant_pre_process(float_file(model), path, skip_symbolic_shape=True)
        quantize_static(path, path, model.calibration(SAMPLES_FOR_TIMING))

    return cached(f"{model.name}.int8.onnx", write)


def ort_runner(path: Path, threads: int, saturates: bool = True) -> Callable[[Array], Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    if not saturates:
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options)
    name = session.get_inputs()[0].name
    return lambda pixels: session.run(None, {name: pixels})


def openvino_runner(model: Model, threads: int) -> Callable[[Array], Any]:
    # Both send usage statistics unless they take this for a CI job.
    os.environ.update(CI="true", NNCF_CI="1")
    import openvino

    def write(path: Path) -> None:
        import nncf

        kind = nncf.ModelType.TRANSFORMER if model.name.startswith("vit") else None
        samples = nncf.Dataset([sample[None] for sample in model.calibration(SAMPLES_FOR_TIMING)])
        source = openvino.Core().read_model(float_file(model))
        openvino.save_model(
            nncf.quantize(source, samples, model_type=kind, subset_size=SAMPLES_FOR_TIMING), path
        )

    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,
    }
    compiled = openvino.Core().compile_model(cached(f"{model.name}.int8.xml", write), "CPU", settings)
    request = compiled.create_infer_request()
    return lambda pixels: request.infer([pixels], share_inputs=True)
