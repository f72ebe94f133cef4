"""Checks that includes follow the architecture.

1. A folder of src includes only itself and the folders before it in HEADRACE_FOLDERS.
2. The folders up to `runtime` include no third-party header, so they cross-compile and embed anywhere.
3. A header that brings in a slow library is private to its folder.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from tools.sources import ROOT

LAST_SELF_CONTAINED_FOLDER = "runtime"
SLOW_LIBRARIES = {
    "Eigen": r"(eigen3/|unsupported/)*Eigen/.*",
    "nlohmann-json": r"nlohmann/(?!json_fwd).*",
    "CLI11": r"CLI/.*",
    "protobuf": r"google/protobuf/.*|.*\.pb\.h",
}
# The C++ library, POSIX and the compiler's intrinsics.
SYSTEM_HEADER = re.compile(
    r"[a-z_]+|(sys|asm|linux)/\w+\.h|(\w+intrin|arm_\w+|cpuid|dlfcn|fcntl|pthread|sched|strings|unistd)\.h"
)
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def folder_order() -> list[str]:
    match = re.search(r"set\(HEADRACE_FOLDERS\s([^)]*)\)", (ROOT / "CMakeLists.txt").read_text())
    if match is None:
        raise SystemExit("lint: CMakeLists.txt does not set HEADRACE_FOLDERS")
    return match[1].split()


@cache
def includes_of(path: Path) -> list[tuple[int, str]]:
    """Line numbers and header names."""
    lines = enumerate((ROOT / path).read_text(encoding="utf-8").splitlines(), start=1)
    return [(number, match[1]) for number, line in lines if (match := INCLUDE.match(line))]


def slow_library_behind(header: str, seen: set[str]) -> str | None:
    """The slow library that `header` is part of, or brings in through any chain of our headers."""
    for library, pattern in SLOW_LIBRARIES.items():
        if re.fullmatch(pattern, header):
            return library
    if header in seen or not (ROOT / "src" / header).is_file():
        return None
    seen.add(header)
    libraries = (slow_library_behind(inner, seen) for _, inner in includes_of(Path("src", header)))
    return next(filter(None, libraries), None)


def fault_of(header: str, folder: str, order: list[str]) -> str | None:
    """Why `folder` may not include `header`."""
    owner = header.partition("/")[0] if "/" in header else None
    if owner == "..":
        return "name it by its path from src"
    if owner not in order:
        self_contained = order.index(folder) <= order.index(LAST_SELF_CONTAINED_FOLDER)
        if self_contained and not SYSTEM_HEADER.fullmatch(header):
            return f"the folders up to `{LAST_SELF_CONTAINED_FOLDER}` use no third-party library"
    elif order.index(owner) > order.index(folder):
        return f"`{owner}` comes after `{folder}` in HEADRACE_FOLDERS"
    elif owner != folder and (library := slow_library_behind(header, set())):
        return f"it brings in {library}, so it is private to `{owner}`"
    return None


def include_faults(files: Sequence[Path]) -> Iterator[str]:
    order = [*folder_order(), "python"]
    for path in files:
        if path.parts[0] not in ("src", "python"):
            continue
        folder = path.parts[1] if path.parts[0] == "src" else "python"
        if folder not in order:
            yield f"{path}: `{folder}` is not in HEADRACE_FOLDERS"
            continue
        for line, header in includes_of(path):
            if fault := fault_of(header, folder, order):
                yield f"{path}:{line}: cannot include {header}: {fault}"


def check_includes(files: Sequence[Path]) -> bool:
    faults = list(include_faults(files))
    for fault in faults:
        print(fault)
    return not faults
