"""Between the vendor's data sets, which stack samples as NHWC, and a program's own inputs and outputs."""

import glob
import itertools
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace import _core
from headrace._convert import Path, numpy_type, pack, text, unpack
from headrace._error import error
from headrace.dfc._exceptions import with_help

Array = NDArray[Any]
Dataset = Path | ArrayLike | Mapping[str, ArrayLike] | Iterable[Any] | Callable[[], Iterable[Any]]


class _Input(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    sample_shape: tuple[int, ...]
    channel_axis: int

    def check(self, stack: Array, layer: str) -> Array:
        """The stack with its channels last, and without the axes of size 1 that only pad it to NHWC."""
        sizes = list(self.sample_shape)
        if sizes:
            sizes.append(sizes.pop(self.channel_axis))
        nhwc = [1] * (3 - len(sizes)) + sizes
        if stack.ndim == 0 or list(stack.shape[1:]) not in (sizes, nhwc):
            wanted = ", ".join(map(str, nhwc))
            message = f"`{layer}` takes [N, {wanted}], but its data is {list(stack.shape)}"
            raise error("input-shape", with_help(message, "stack the samples, with their channels last"))
        return stack.reshape(len(stack), *sizes)

    def convert(self, stack: Array) -> Array:
        moved = np.moveaxis(stack, -1, self.channel_axis)
        return np.ascontiguousarray(moved, self.dtype if self.dtype.kind == "f" else None)


class Feeder:
    """Gives a data set to one stage of a model."""

    def __init__(self, session: _core.Session) -> None:
        self._session = session
        ports = session.inputs()
        # A model that was exported for several samples at once takes that many in each run.
        leading = {shape[0] if len(shape) > 1 else 1 for _, _, shape, _ in ports}
        self._batch = leading.pop() if len(leading) == 1 else 1
        self._shapes = [shape for _, _, shape, _ in ports]
        self._inputs = [
            _Input(text(name), numpy_type(dtype), tuple(shape[self._is_batch(shape) :]), axis)
            for name, dtype, shape, axis in ports
        ]

    def _is_batch(self, shape: Sequence[int]) -> bool:
        return len(shape) > 1 and shape[0] == self._batch

    def read(self, dataset: Dataset, limit: int | None = None) -> list[Array]:
        """A stack of samples for each input. Of a data set that is only iterated, up to `limit` are read."""
        arrays = _arrays_in(dataset, limit)
        layers = [f"input_layer{number}" for number in range(1, len(self._inputs) + 1)]
        if not isinstance(arrays, Mapping):
            arrays = dict.fromkeys(layers[:1], arrays)
        onnx_names = {port.name: layer for port, layer in zip(self._inputs, layers, strict=True)}
        by_layer = {onnx_names.get(key, str(key).rpartition("/")[2]): value for key, value in arrays.items()}
        if set(by_layer) != set(layers):
            message = f"the model's inputs are {layers}, but the data is for {list(arrays)}"
            raise error("input-name", with_help(message, "give a dict with an array for each input layer"))
        stacks = [
            port.check(_numbers(by_layer[at]), at) for port, at in zip(self._inputs, layers, strict=True)
        ]
        counts = [len(stack) for stack in stacks]
        if len(set(counts)) != 1 or counts[0] == 0:
            raise error("input-shape", f"each input needs the same number of samples, above 0, not {counts}")
        return stacks

    def spread(self, stacks: list[Array], count: int) -> dict[str, Array]:
        """Up to `count` of the samples, spread evenly, in the form that calibration takes."""
        available = len(stacks[0])
        count = min(count, available)
        picked = np.resize(np.arange(count) * available // count, -(-count // self._batch) * self._batch)
        return {
            port.name: port.convert(stack[picked]).reshape(-1, *shape)
            for port, shape, stack in zip(self._inputs, self._shapes, stacks, strict=True)
        }

    def run(self, stacks: list[Array]) -> list[Array]:
        """A stack of results for each output."""
        count = len(stacks[0])
        runs = []
        for first in range(0, count, self._batch):
            some = self.spread([stack[first : first + self._batch] for stack in stacks], self._batch)
            outputs = unpack(self._session.run(pack({name: array[0] for name, array in some.items()})))
            runs.append(list(map(self._to_nhwc, outputs.values(), self._session.channel_axes())))
        return [np.concatenate(parts)[:count] for parts in zip(*runs, strict=True)]

    def _to_nhwc(self, output: Array, channel_axis: int) -> Array:
        stack = output if self._is_batch(output.shape) else np.stack([output] * self._batch)
        stack = np.moveaxis(stack, channel_axis, -1)
        stack = stack.reshape(len(stack), *[1] * (4 - stack.ndim), *stack.shape[1:])
        return stack.astype(np.float32)


def _npy_files(folder: Path) -> list[str]:
    """In and below it, but for hidden ones."""
    found = glob.glob("**/*.[nN][pP][yY]", root_dir=folder, recursive=True)
    return [os.path.join(folder, name) for name in sorted(found)]


def load_arrays(path: Path) -> Array | Mapping[str, Array]:
    """An .npy or .npz file, or a folder with an .npy file for each sample."""
    try:
        if os.path.isdir(path):
            return np.stack([np.load(file) for file in _npy_files(path)])
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return dict(loaded)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as reason:
        message = f"{os.fspath(path)!r} cannot be read as arrays: {reason}"
        raise error("array-read", with_help(message, "give an .npy or .npz file of plain numbers")) from None


def _arrays_in(dataset: Any, limit: int | None) -> Any:
    if callable(dataset):
        dataset = dataset()
    if isinstance(dataset, str | os.PathLike):
        return load_arrays(dataset)
    if isinstance(dataset, Mapping) or hasattr(dataset, "__array__") or not isinstance(dataset, Iterable):
        return dataset
    samples = dataset if isinstance(dataset, Sequence) else itertools.islice(dataset, limit)
    # TensorFlow's data sets pair each sample with its labels.
    samples = [sample[0] if isinstance(sample, tuple) else sample for sample in samples]
    if samples and isinstance(samples[0], Mapping):
        return {name: [sample[name] for sample in samples] for name in samples[0]}
    return samples


def _numbers(values: Any) -> Array:
    try:
        array = np.asarray(values)
    except ValueError as reason:
        raise error("input-shape", f"the data is no regular array: {reason}") from None
    if array.dtype.kind not in "biuf":
        raise error("input-shape", f"the data must be an array of numbers, not {type(values).__name__}")
    return array
