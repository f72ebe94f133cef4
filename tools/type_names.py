"""Checks that no two types have one name.

The linker would take the destructor of one for both without a word, and no compiler sees the two together.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tools.sources import ROOT, find_sources

# clang-format leaves these at the start of their lines.
OPENING = re.compile(r"namespace ?([\w:]*) \{$")
DEFINITION = re.compile(r"(?:struct|class|enum class) (\w+)(?: final)? [{:]")


def types_in(path: Path) -> Iterator[str]:
    """The full names of those that other files can see."""
    scopes: list[str] = []
    for line in (ROOT / path).read_text(encoding="utf-8").splitlines():
        if match := OPENING.match(line):
            scopes.append(match[1])
        elif line.startswith("}  // namespace") and scopes:
            scopes.pop()
        elif (match := DEFINITION.match(line)) and "" not in scopes:
            yield "::".join([*scopes, match[1]])


def check_type_names(files: Sequence[Path]) -> bool:
    places: dict[str, set[Path]] = {}
    for path in find_sources(["src", "python"]).cpp:
        for name in types_in(path):
            places.setdefault(name, set()).add(path)
    clashes = {name: paths for name, paths in places.items() if len(paths) > 1 and paths & set(files)}
    for name, paths in clashes.items():
        print(f"{name} is defined in {' and '.join(sorted(map(str, paths)))}")
    return not clashes
