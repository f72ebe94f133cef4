"""Runs the `headrace` command on as many threads as its peers have."""

import os
import subprocess
from pathlib import Path

BUILD = Path(os.environ.get("HEADRACE_BUILD_DIR", Path(__file__).resolve().parents[1] / "build"))
CLI = os.environ.get("HEADRACE_CLI", str(BUILD / "bin/headrace"))
THREADS = 2


def command(*arguments: object) -> list[str]:
    return list(map(str, [CLI, *arguments, "--quiet", "--threads", THREADS]))


def headrace(*arguments: object) -> str:
    return subprocess.run(command(*arguments), check=True, stdout=subprocess.PIPE, text=True).stdout
