"""headrace as an ONNX backend, running models in float. It needs the `onnx` package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx.backend import base

from headrace import _core
from headrace._convert import Listener, pack, unpack
from headrace._error import Error, error

Inputs = Sequence[ArrayLike] | Mapping[str, ArrayLike] | NDArray[Any]


class BackendRep(base.BackendRep):
    """Compiles for each set of input shapes. Where a shape depends on the inputs' values, for each call."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._content = model.SerializeToString()
        constants = {tensor.name for tensor in model.graph.initializer}
        self._inputs = [port for port in model.graph.input if port.name not in constants]
        self._outputs = [port.name for port in model.graph.output]
        self._compiled: dict[tuple[tuple[int, ...], ...], _core.Model] = {}

    def run(self, inputs: Inputs, **kwargs: Any) -> tuple[NDArray[Any], ...]:
        arrays = self._by_name(inputs)
        packed = pack(arrays)
        shapes = tuple(array.shape for array in arrays.values())
        model = self._compiled.get(shapes)
        if model is None:
            settings = {"input_shapes": dict(zip(arrays, shapes, strict=True))}
            try:
                model = self._compiled[shapes] = _core.load(
                    b"model", self._content, settings, Listener(True), []
                )
            except Error as refusal:
                if refusal.code != "unsupported":
                    raise
                try:
                    model = _core.load(b"model", self._content, {}, Listener(True), packed)
                except Error as second:
                    # The arrays may be of the very type that was refused.
                    raise (refusal if second.code == "input-shape" else second) from None
        outputs = unpack(model.run(packed))
        results = base.namedtupledict("Outputs", self._outputs)(*(outputs[name] for name in self._outputs))
        assert isinstance(results, tuple)
        return results

    def _by_name(self, inputs: Inputs) -> dict[str, NDArray[Any]]:
        for port in self._inputs:
            kind = port.type.WhichOneof("value")
            if kind != "tensor_type" or port.type.tensor_type.elem_type == onnx.TensorProto.STRING:
                what = "strings" if kind == "tensor_type" else f"a {kind}".removesuffix("_type")
                raise error("unsupported", f"input `{port.name}` is {what}, which headrace does not have")
        if not isinstance(inputs, Mapping):
            given = [inputs] if isinstance(inputs, np.ndarray) else inputs
            if len(given) != len(self._inputs):
                raise error("input-name", f"the model takes {len(self._inputs)} inputs, not {len(given)}")
            inputs = {port.name: values for port, values in zip(self._inputs, given, strict=True)}
        return {name: _as_array(values) for name, values in inputs.items()}


def _as_array(values: Any) -> NDArray[Any]:
    return np.asarray(onnx.numpy_helper.to_array(values) if isinstance(values, onnx.TensorProto) else values)


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise error("usage", f"headrace runs on the CPU, not on {device!r}")
        return BackendRep(model)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Sequence[ArrayLike],
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[NDArray[Any], ...]:
        helper = onnx.helper
        arrays = dict(zip(filter(None, node.input), map(_as_array, inputs), strict=True))
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        model = helper.make_model(helper.make_graph([node], "node", ports, results), opset_imports=[opset])
        return cls.prepare(model, device).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
