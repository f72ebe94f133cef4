"""The vendor's forms of a runner's arguments, checked and made plain."""

from collections.abc import Mapping, Sequence

import numpy as np

from headrace._error import error
from headrace.dfc._definitions import Dims
from headrace.dfc._not_offered import refuse


def names_in(names: str | Sequence[str] | None) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(map(str, names))


def shapes_in(shapes: Mapping[str, Sequence[int]] | Sequence[int] | None) -> dict[str, list[int]]:
    """The shape of a model's only input needs no name, and a batch of -1 is 1."""
    named = {} if shapes is None else shapes if isinstance(shapes, Mapping) else {"": shapes}
    checked = {}
    for name, shape in named.items():
        sizes = np.asarray(shape)
        if sizes.ndim != 1 or sizes.dtype.kind not in "iu":
            raise error("input-shape", f"a shape in net_input_shapes is a list of integers, not {shape!r}")
        checked[name] = [1 if (axis, size) == (0, -1) else size for axis, size in enumerate(sizes.tolist())]
    return checked


def channel_axis_in(dims: Sequence[Dims]) -> int:
    others = [dim for dim in dims if dim != Dims.CHANNELS]
    usual = ([Dims.BATCH], [Dims.BATCH, Dims.WIDTH], [Dims.BATCH, Dims.HEIGHT, Dims.WIDTH])
    if others not in usual or len(dims) != len(others) + 1 or dims[0] != Dims.BATCH:
        refuse(
            "this net_input_format", "it must be BATCH, [HEIGHT,] WIDTH, with CHANNELS anywhere after BATCH"
        )
    return list(dims).index(Dims.CHANNELS)


def check_data_count(count: int | None) -> None:
    if count is not None and count < 1:
        raise error("usage", f"data_count is {count}, but must be at least 1")
