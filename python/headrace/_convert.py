"""Between what Python users pass and what the compiled module takes."""

import importlib
import os
import sys
import time
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace._error import error

Path = str | os.PathLike[str]
Arrays = ArrayLike | Mapping[str, ArrayLike]
PackedArray = tuple[str, str, tuple[int, ...], NDArray[np.uint8]]


class Serializable(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


ModelLike = Path | bytes | Serializable


def model_source(model: ModelLike) -> tuple[bytes, bytes | None]:
    """The model's path, and its content if it is in memory."""
    if isinstance(model, str | os.PathLike):
        return os.fsencode(model), None
    if isinstance(model, bytes):
        return b"model", model
    if not hasattr(model, "SerializeToString"):
        raise error("usage", f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")
    return b"model", model.SerializeToString()


def script_source(script: Path) -> tuple[bytes, bytes | None, bytes]:
    """A model script's name, its text unless it is a file, and the folder of the files that it names."""
    if not isinstance(script, str | os.PathLike):
        raise error("usage", f"a model script is a path or its text, not {type(script).__name__}")
    is_text = isinstance(script, str) and (not script or "(" in script or "\n" in script)
    if is_text and not os.path.isfile(script):
        return b"script", str(script).encode(errors="replace"), b""
    return os.fsencode(script), None, b""


def pack(arrays: Arrays) -> list[PackedArray]:
    packed = []
    for name, values in arrays.items() if isinstance(arrays, Mapping) else [("", arrays)]:
        if not isinstance(name, str):
            raise error("input-name", f"an input is named by a string, not by {name!r}")
        try:
            array = np.asarray(values, order="C")
        except ValueError as reason:
            raise error("input-shape", f"the data is no regular array: {reason}") from None
        if array.dtype.hasobject:
            raise error("input-shape", "headrace takes arrays of numbers, not of objects")
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        packed.append((name, array.dtype.name, array.shape, array.reshape(-1).view(np.uint8)))
    return packed


def numpy_type(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        # NumPy knows the name only once this package, which `onnx` depends on, has been imported.
        importlib.import_module("ml_dtypes")
    return np.dtype(name)


def text(name: bytes) -> str:
    return name.decode(errors="replace")


def unpack(arrays: Iterable[tuple[bytes, str, list[int], NDArray[np.uint8]]]) -> dict[str, NDArray[Any]]:
    return {text(name): data.view(numpy_type(dtype)).reshape(shape) for name, dtype, shape, data in arrays}


def image_source(image: Path | ArrayLike) -> bytes | NDArray[np.uint8]:
    if isinstance(image, str | os.PathLike):
        return os.fsencode(image)
    pixels = np.ascontiguousarray(image)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or pixels.size == 0:
        given = f"{pixels.dtype}{list(pixels.shape)}"
        raise error("input-shape", f"an image is a path or a uint8 RGB array [height, width, 3], not {given}")
    return pixels


class Listener:
    """Prints messages to stderr, and the progress of work that takes long. Quiet keeps only warnings."""

    SECONDS_BETWEEN_LINES = 5

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._last_line = time.monotonic()

    def report(self, is_note: bool, message: str) -> None:
        if not (is_note and self._quiet):
            print(message, file=sys.stderr)

    def progress(self, task: str, done: int, total: int) -> None:
        if not self._quiet and time.monotonic() - self._last_line > self.SECONDS_BETWEEN_LINES:
            print(f"{task}: {done}/{total}", file=sys.stderr)
            self._last_line = time.monotonic()
