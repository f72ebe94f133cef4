"""A language model of Qwen2-1.5B's shapes: what compiling it costs, and its speed beside llama.cpp's Q4_0."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from bench import checkpoints, llama_cpp, random_checkpoint, report
from bench.catalogue import EXPORTS
from bench.command_line import THREADS, command, headrace

PROMPT_TOKENS = 256
REPLY_TOKENS = 32
ROUNDS = 3
# llama.cpp sends a prompt's products to BLAS unless it is told not to, and either may be the faster.
PEER_SETTINGS = {
    "llama.cpp, Q4_0": (),
    "with its own kernels only": ("--no-op-offload", 1, "--flash-attn", 1),
}

Rates = tuple[float, float]  # tokens a second, of prefill and of generation


def large_model() -> tuple[Path, Path]:
    """The folders of the model and of its adapter, which are made the first time."""
    model, adapter = EXPORTS / "qwen2-1.5b-random", EXPORTS / "qwen2-1.5b-random-lora"
    if not (adapter / "adapter_config.json").exists():
        random_checkpoint.write_checkpoint(model, text_from=checkpoints.downloaded())
        random_checkpoint.write_adapter(adapter)
    return model, adapter


def compiling_cost(model: Path, program: Path) -> tuple[float, float]:
    """Seconds, and the peak resident size in gigabytes."""
    start = time.perf_counter()
    words = command("compile", model, "--target", "hailo10h", "-o", program)
    _, status, usage = os.wait4(subprocess.Popen(words, stdout=subprocess.DEVNULL).pid, 0)
    if status != 0:
        raise SystemExit("bench: compiling failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def our_rates(program: Path, *flags: object) -> tuple[Rates, float | None]:
    """Also the milliseconds that an adapter took to load."""
    lengths = ("--prompt-tokens", PROMPT_TOKENS, "--reply-tokens", REPLY_TOKENS)
    result = json.loads(headrace("bench", program, *lengths, "--runs", 1, *flags, "--json"))
    rates = result["prefill_tokens_per_second"], result["generation_tokens_per_second"]
    return rates, result["adapter_load_ms"]


def their_rates(gguf: Path, *flags: object) -> Rates:
    lengths = ("--n-prompt", PROMPT_TOKENS, "--n-gen", REPLY_TOKENS)
    settings = ("--threads", THREADS, "--repetitions", 1, "--output", "json")
    prefill, generation = json.loads(
        llama_cpp.run("llama-bench", "--model", gguf, *lengths, *settings, *flags).stdout
    )
    return prefill["avg_ts"], generation["avg_ts"]


def medians(runs: Sequence[Rates]) -> Rates:
    return statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs)


def measure() -> None:
    model, adapter = large_model()
    gguf = llama_cpp.gguf_file(model, "Q4_0")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "model.hrp"
        report.heading("Compiling Qwen2-1.5B's shapes", "Seconds", "Peak GB", "File, bytes", "Q4_0's file")
        report.row(*compiling_cost(model, program), f"{program.stat().st_size:,}", f"{gguf.stat().st_size:,}")

        runs: dict[str, list[Rates]] = {name: [] for name in (*PEER_SETTINGS, "headrace", "with the adapter")}
        loads = []
        for _round in range(ROUNDS):
            for name, flags in PEER_SETTINGS.items():
                runs[name].append(their_rates(gguf, *flags))
            runs["headrace"].append(our_rates(program)[0])
            adapted, load = our_rates(program, "--lora", adapter)
            runs["with the adapter"].append(adapted)
            loads.append(load or 0)

    rates = {name: medians(each) for name, each in runs.items()}
    best = [max(rates[name][phase] for name in PEER_SETTINGS) for phase in range(2)]
    title = f"Tokens a second, for a prompt of {PROMPT_TOKENS} and a reply of {REPLY_TOKENS}"
    report.heading(title, "", "Prefill", "Generation", "Prefill over the peer's best", "Generation over it")
    for name, (prefill, generation) in rates.items():
        report.row(name, prefill, generation, prefill / best[0], generation / best[1])
    report.heading("The adapter", "Loads in, ms", "Slows prefill by", "Slows generation by")
    costs = (1 - slow / fast for slow, fast in zip(rates["with the adapter"], rates["headrace"], strict=True))
    report.row(round(statistics.median(loads)), *(f"{cost:.1%}" for cost in costs))
