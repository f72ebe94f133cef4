"""The perplexity of a quantized language model, beside llama.cpp's on the same windows of tokens."""

import json
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import checkpoints, llama_cpp, report
from bench.catalogue import CORPUS
from bench.command_line import THREADS, headrace

CALIBRATION_TEXT = CORPUS / "text/wikitext2_calib.txt"
SCORED_TEXT = CORPUS / "text/wikitext2_test_raw.txt"
WINDOWS = 24
WINDOW_LENGTH = 512


@dataclass(frozen=True)
class Score:
    perplexity: float
    in_float: float  # on the same engine
    file_bytes: int

    @property
    def increase(self) -> float:
        return 100 * (self.perplexity / self.in_float - 1)


def our_score(checkpoint: Path, *flags: object, in_float: float | None = None) -> Score:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "model.hrp"
        headrace("compile", checkpoint, "--target", "hailo10h", "-o", program, *flags)
        windows = ("--data", SCORED_TEXT, "--window-length", WINDOW_LENGTH, "--limit", WINDOWS)
        twin = () if in_float else ("--float", checkpoint)
        figures = json.loads(headrace("eval", program, *windows, *twin, "--json"))["metrics"]["perplexity"]
        return Score(figures["quantized"], in_float or figures["float"], program.stat().st_size)


def their_perplexity(gguf: Path) -> float:
    windows = ("--file", SCORED_TEXT, "--ctx-size", WINDOW_LENGTH, "--chunks", WINDOWS, "--no-escape")
    result = llama_cpp.run("llama-perplexity", "--model", gguf, *windows, "--threads", THREADS)
    return float(re.findall(r"Final estimate: PPL = ([\d.]+)", result.stdout + result.stderr)[0])


def shown(title: str, score: Score) -> Score:
    figures = (f"{score.in_float:.3f}", f"{score.perplexity:.3f}", f"{score.increase:.2f}%")
    report.row(title, *figures, f"{score.file_bytes:,}")
    return score


def measure() -> None:
    checkpoint = checkpoints.downloaded()
    q4_0_file = llama_cpp.gguf_file(checkpoint, "Q4_0")
    title = f"Perplexity of {checkpoint.name}, on {WINDOWS} windows of {WINDOW_LENGTH} tokens"
    report.heading(title, "", "Float", "Quantized", "Increase", "File, bytes")
    their_float = their_perplexity(llama_cpp.gguf_file(checkpoint, "F32"))
    q4_0 = shown("llama.cpp, Q4_0", Score(their_perplexity(q4_0_file), their_float, q4_0_file.stat().st_size))
    plain = shown("headrace, 4 bits", our_score(checkpoint))
    in_float = plain.in_float
    calibrated = shown(
        "with `--calib`", our_score(checkpoint, "--calib", CALIBRATION_TEXT, in_float=in_float)
    )
    wide = shown("headrace, 8 bits", our_score(checkpoint, "--weight-bits", 8, in_float=in_float))

    claims = {
        # Other windows would move it by several percent.
        "The float figures agree within 0.1%": abs(in_float / their_float - 1) <= 0.001,
        "8 bits are within 1% of float": abs(wide.increase) <= 1,
        "4 bits lose no more than Q4_0": plain.increase <= q4_0.increase,
        "With `--calib` they lose a fifth less than Q4_0": calibrated.increase <= 0.8 * q4_0.increase,
        "and a fifth less than without": calibrated.increase <= 0.8 * plain.increase,
        "Neither file is larger than Q4_0's": max(plain.file_bytes, calibrated.file_bytes) <= q4_0.file_bytes,
    }
    report.heading("What is claimed", "", "Holds")
    for claim, holds in claims.items():
        report.row(claim, "yes" if holds else "NO")
    if not all(claims.values()):
        sys.exit("bench: a claim about perplexity does not hold")
