"""Properties that hold of any graph. A failure's seed rebuilds its graph."""

import numpy as np
import pytest

import headrace
from random_graphs import RandomGraph
from support import reference, snr

SEEDS = [*range(60), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(60, 1000))]


def worst_snr(wanted, got):
    return min(snr(wanted[name], got[name]) for name in wanted)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph_runs_in_float_and_in_integers(tmp_path, seed):
    graph = RandomGraph(seed)
    wanted = reference(graph.model, {"x": graph.sample})
    exact = headrace.load(graph.model, threads=1).run(graph.sample)
    assert list(exact) == graph.outputs
    assert worst_snr(wanted, exact) > 90

    samples = np.stack([graph.sample, *graph.net.random(15, *graph.shape)])
    program = headrace.compile(graph.model, samples, opt_level=seed % 4, threads=1, quiet=True)
    rounded = program.run(graph.sample)
    if worst_snr(wanted, rounded) < 20:
        # Some graphs magnify any noise. Unlike a fault, that goes away with more bits.
        wide = headrace.compile(graph.model, samples, min_snr=90, threads=1, quiet=True)
        assert worst_snr(wanted, rounded) > 3
        assert worst_snr(wanted, wide.run(graph.sample)) > 35

    program.save(tmp_path / "model.hrp")
    loaded = headrace.load(tmp_path / "model.hrp", threads=2).run(graph.sample)
    assert all(np.array_equal(loaded[name], rounded[name]) for name in wanted)
