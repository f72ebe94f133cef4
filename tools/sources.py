"""Which files the checks look at."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE_FOLDERS = ("bench", "examples", "include", "python", "src", "tests", "tools")


@dataclass(frozen=True)
class Sources:
    """Paths from the root."""

    cpp: list[Path]
    python: list[Path]


def find_sources(folders: Sequence[str] = ()) -> Sources:
    """The files in `folders`, or all. A name such as `io` stands for both src/io and tests/io."""
    files: set[Path] = set()
    for name in folders or SOURCE_FOLDERS:
        places = [
            place for place in (ROOT / name, ROOT / "src" / name, ROOT / "tests" / name) if place.is_dir()
        ]
        if folders and not places:
            raise SystemExit(f"dev: there is no folder `{name}`, at the root or in src or tests")
        files.update(path.relative_to(ROOT) for place in places for path in place.rglob("*"))
    ours = sorted(path for path in files if path.parts[0] in SOURCE_FOLDERS)
    return Sources(
        cpp=[path for path in ours if path.suffix in (".cpp", ".h")],
        python=[path for path in ours if path.suffix in (".py", ".pyi")],
    )
