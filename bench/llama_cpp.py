"""llama.cpp from conda-forge, the peer for language models. It and its files are kept between runs."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from bench.command_line import BUILD, THREADS
from bench.gguf_files import write_gguf

PACKAGE = "llama.cpp=*=cpu*"


@functools.cache
def prefix() -> Path:
    """HEADRACE_LLAMA_CPP may name an installation: the folder that has its `bin`."""
    if given := os.environ.get("HEADRACE_LLAMA_CPP"):
        return Path(given)
    folder = BUILD / "llama.cpp"
    if not (folder / "bin/llama-quantize").exists():
        if not shutil.which("micromamba"):
            sys.exit("bench: installing llama.cpp needs micromamba; or name yours in HEADRACE_LLAMA_CPP")
        create = ["micromamba", "create", "--quiet", "--yes", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, "--prefix", str(folder), PACKAGE], check=True, stdout=sys.stderr)
    return folder


def run(tool: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    """A tool's output is shown only if it fails."""
    command = [str(prefix() / "bin" / tool), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        sys.exit(f"{result.stderr[-2000:]}\nbench: {tool} failed with status {result.returncode}")
    return result


def gguf_file(checkpoint: Path, kind: str | None = None) -> Path:
    """The model with its stored weights, or as plain `llama-quantize` gives it for a kind such as "Q4_0"."""
    path = BUILD / "gguf" / f"{checkpoint.name}.{kind or 'stored'}.gguf"
    changed = max(shard.stat().st_mtime for shard in checkpoint.glob("*.safetensors"))
    if path.exists() and path.stat().st_mtime >= changed:
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    if kind is None:
        write_gguf(checkpoint, unfinished)
    else:
        run("llama-quantize", gguf_file(checkpoint), unfinished, kind, THREADS)
    return unfinished.replace(path)
