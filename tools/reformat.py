"""Rewrites C++ and Python files in the project's format."""

import argparse
import sys

from tools.commands import RUFF, run_on
from tools.sources import find_sources


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev format", description=__doc__)
    parser.add_argument("--clang-format", required=True, help=argparse.SUPPRESS)
    parser.add_argument("folders", nargs="*", metavar="FOLDER")
    options = parser.parse_args()
    sources = find_sources(options.folders)
    done = [
        run_on(sources.cpp, options.clang_format, "-i"),
        run_on(sources.python, *RUFF, "check", "--select=I", "--fix"),
        run_on(sources.python, *RUFF, "format"),
    ]
    return 0 if all(done) else 1


if __name__ == "__main__":
    sys.exit(main())
