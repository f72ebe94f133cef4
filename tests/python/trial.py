"""Takes one model through the compiler, and holds the results against ONNX Runtime's."""

import numpy as np
from onnx import helper

import headrace
from support import reference, snr

FLOAT_SNR = 80
CONVERSIONS = {"transpose", "reshape", "cast", "quantize", "dequantize"}


def whole(outputs):
    return outputs


def random_samples(net, count=8):
    """Normal numbers for each float input of a Net, stacked along a new axis."""
    samples = {}
    for port in net.inputs:
        tensor = port.type.tensor_type
        if helper.tensor_dtype_to_np_dtype(tensor.elem_type) == np.float32:
            samples[port.name] = net.random(count, *(dim.dim_value for dim in tensor.shape.dim))
    return samples


class Trial:
    """`samples` are the inputs, stacked. `parts` splits the outputs into tensors that are judged apart."""

    def __init__(self, cli, path, samples, *, parts=whole):
        self.cli, self.path, self.samples, self.parts = cli, path, samples, parts
        self.inputs = {name: np.asarray(stack[0]) for name, stack in samples.items()}
        self.shapes = {name: array.shape for name, array in self.inputs.items() if array.ndim > 0}
        self.wanted = reference(path, self.inputs)
        flags = [f"--input-shape={name}={','.join(map(str, shape))}" for name, shape in self.shapes.items()]
        parsed = cli.json("inspect", path, *flags)
        self.layers, self.end_nodes = parsed["layers"], parsed["end_nodes"]

    @classmethod
    def of(cls, cli, net, *outputs, samples=None, parts=whole):
        path = net.save(cli.folder / "model.onnx", *outputs)
        return cls(cli, path, random_samples(net) | (samples or {}), parts=parts)

    def types(self, device=None):
        return [layer["type"] for layer in self.layers if device in (None, layer["device"])]

    def host_work(self):
        """What the host does besides changing layouts and types."""
        return [kind for kind in self.types("host") if kind not in CONVERSIONS]

    def worst_snr(self, program):
        outputs = program.run(self.inputs)
        assert list(outputs) == list(self.wanted)
        wanted, got = self.parts(self.wanted), self.parts(outputs)
        # Unlike Python's, NumPy's minimum is NaN if any part's is.
        return np.min([snr(wanted[name], got[name]) for name in wanted])

    def float_snr(self):
        return self.worst_snr(headrace.load(self.path, input_shapes=self.shapes, quiet=True))

    def compile(self, **options):
        """Afterwards `layers` are the program's."""
        program = headrace.compile(self.path, self.samples, input_shapes=self.shapes, quiet=True, **options)
        program.save(self.cli.folder / "model.hrp")
        self.layers = self.cli.json("inspect", "model.hrp")["layers"]
        return program

    def integer_share(self):
        in_integers = sum(layer["macs"] for layer in self.layers if layer["precision"] != "float")
        return in_integers / sum(layer["macs"] for layer in self.layers)

    def check(self, least_snr=20, **options):
        """The float model matches, and the compiled one is a sound quantization of it."""
        assert (in_float := self.float_snr()) >= FLOAT_SNR, in_float
        assert (in_integers := self.worst_snr(self.compile(**options))) >= least_snr, in_integers
        assert all(layer["precision"] != "float" for layer in self.layers if layer["device"] == "npu")
        return self
