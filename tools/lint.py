"""Runs every static check, the quick ones first, and carries on past a failure."""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

from tools.commands import MYPY, RUFF, run_on
from tools.includes import check_includes
from tools.sources import find_sources
from tools.tidy import check_tidy
from tools.type_names import check_type_names


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--clang-format", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--clang-tidy", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--build", required=True, type=Path, help=argparse.SUPPRESS)
    parser.add_argument("folders", nargs="*", metavar="FOLDER")
    options = parser.parse_args()
    sources = find_sources(options.folders)
    typed = [path for path in sources.python if path.parts[0] != "tests"]

    checks: dict[str, Callable[[], bool]] = {
        "include order": lambda: check_includes(sources.cpp),
        "type names": lambda: check_type_names(sources.cpp),
        "clang-format": lambda: run_on(sources.cpp, options.clang_format, "--dry-run", "--Werror"),
        "ruff format": lambda: run_on(sources.python, *RUFF, "format", "--diff"),
        "ruff check": lambda: run_on(sources.python, *RUFF, "check"),
        "mypy": lambda: run_on(typed, *MYPY),
        "clang-tidy": lambda: check_tidy(sources.cpp, options.clang_tidy, options.build),
    }
    failed = []
    for name, check in checks.items():
        start = time.monotonic()
        passed = check()
        print(
            f"lint: {name} {'passed' if passed else 'FAILED'} ({time.monotonic() - start:.0f} s)", flush=True
        )
        if not passed:
            failed.append(name)
    if failed:
        print(f"lint: failed: {', '.join(failed)}. `./dev format` fixes formatting.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
