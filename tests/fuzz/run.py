"""Runs the fuzzers side by side, each on a corpus that it keeps and adds to."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import seeds


def seed_corpus(target, corpus):
    if not any(corpus.glob("seed-*")):
        corpus.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            seeds.write_seeds(target, Path(scratch), corpus)


def fuzz(target, arguments):
    """Prints a line of figures, and returns whether nothing was found."""
    corpus, log = arguments.corpus / target, arguments.corpus / f"{target}.log"
    command = [str(arguments.program), f"--target={target}", f"--fixtures={arguments.corpus / 'fixtures'}"]
    flags = [
        f"--cpu-seconds={arguments.seconds}",
        f"-artifact_prefix={arguments.corpus}/{target}-",
        "-malloc_limit_mb=512",
        "-rss_limit_mb=3072",
        "-print_final_stats=1",
    ]
    with log.open("w") as file, subprocess.Popen([*command, *flags, corpus], stderr=file) as fuzzer:
        _, status, usage = os.wait4(fuzzer.pid, 0)
    text = log.read_text(errors="replace")
    inputs = re.findall(r"number_of_executed_units: (\d+)", text) or ["no"]
    print(f"{target}: {inputs[-1]} inputs in {usage.ru_utime + usage.ru_stime:.0f} s", flush=True)
    if status != 0:
        finding = re.findall(r"Test unit written to (.*)", text)
        print(f"  failed: see {log}\n  to repeat it: {shlex.join([*command, *finding])}", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--program", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--corpus", type=Path, required=True, help="the folder for inputs, logs and findings")
    parser.add_argument("--seconds", type=int, default=600, help="of the processor, for each target")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="targets at a time")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(seeds.SEEDS))
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(seeds.SEEDS):
        parser.error(f"there is no target {min(unknown)}; choose among {', '.join(seeds.SEEDS)}")
    if min(arguments.seconds, arguments.jobs) < 1:
        parser.error("--seconds and --jobs must be at least 1")
    (arguments.corpus / "fixtures").mkdir(parents=True, exist_ok=True)
    seeds.write_fixtures(arguments.corpus / "fixtures")
    targets = dict.fromkeys(arguments.targets or seeds.SEEDS)
    for target in targets:
        seed_corpus(target, arguments.corpus / target)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda target: fuzz(target, arguments), targets))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
