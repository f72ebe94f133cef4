"""Running other programs on a list of files."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tools.sources import ROOT

RUFF = (sys.executable, "-m", "ruff", "--quiet")
MYPY = (sys.executable, "-m", "mypy", "--no-error-summary")


def run_on(files: Sequence[Path], *command: str) -> bool:
    """Whether the command succeeds. Given no files, most would read stdin or take the whole tree."""
    return not files or subprocess.run([*command, *files], cwd=ROOT, check=False).returncode == 0
