"""Measures headrace beside its peers. Run nothing else meanwhile."""

import argparse
import sys

from bench import accuracy, costs, growth, language_speed, mapping, perplexity, silicon, speed
from bench.catalogue import CORPUS, MODELS

# These take the names of the models to measure, or none for all.
SUITES_BY_MODEL = {
    "speed": speed.measure,
    "emulator": mapping.measure_emulator,
    "accuracy": accuracy.measure_small,
    "accuracy-large": accuracy.measure_large,
}
FIXED_SUITES = {
    "load": costs.measure_loading,
    "compile": costs.measure_compiling,
    "growth": growth.measure,
    "mapping": mapping.measure_allocator,
    "silicon": silicon.measure,
    "embeddings": accuracy.measure_embeddings,
    "language": language_speed.measure,
    "perplexity": perplexity.measure,
}
SUITES = [*SUITES_BY_MODEL, *FIXED_SUITES]
USUAL = ("speed", "load", "compile")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; by default {', '.join(USUAL)}"
    )
    parser.add_argument(
        "--models",
        nargs="+",
        default=[],
        choices=MODELS,
        metavar="NAME",
        help=f"only these, in {', '.join(SUITES_BY_MODEL)}",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}; choose from {', '.join(SUITES)}")
    suites = arguments.suites or (["speed"] if arguments.models else USUAL)
    if arguments.models and (fixed := set(suites) & set(FIXED_SUITES)):
        parser.error(f"the suite {min(fixed)} has no choice of --models")
    if not CORPUS.is_dir() and suites != ["growth"]:
        sys.exit(
            f"bench: the corpus of models and images is not at {CORPUS}; HEADRACE_CORPUS names its place"
        )
    for suite in suites:
        if suite in SUITES_BY_MODEL:
            SUITES_BY_MODEL[suite](arguments.models)
        else:
            FIXED_SUITES[suite]()


main()
