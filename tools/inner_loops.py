"""Checks with llvm-mca that the inner loops of the aarch64 dot tiles come near the peak of their multiplies.

An emulator proves results, not speed. This reads the loops out of the built kernels, and holds each against
a loop of nothing but its multiply instruction on the same model of a processor. Caches are not modelled.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

LEAST_SHARE = 0.8
# LLVM has no model of the Cortex-A76, and gives it the Cortex-A57's, as it does the A72.
# The Neoverse N1, which is derived from the A76 and has its pipelines, does have a model of its own.
PI_5, PI_4 = ("cortex-a76", "neoverse-n1"), ("cortex-a72",)


@dataclass(frozen=True)
class Family:
    dot: str  # its name in src/kernels/neon/tiles.h
    mnemonic: str
    peak: str  # an instruction, for the accumulator `{}`
    cpus: tuple[str, ...]


FAMILIES = (
    Family("QuadDot", "udot", "sdot v{}.4s, v0.16b, v1.4b[0]", PI_5),
    Family("PairDot", "smlal", "smlal v{}.4s, v0.4h, v1.h[0]", PI_4),
    Family("FloatDot", "fmla", "fmla v{}.4s, v0.4s, v1.s[0]", PI_5 + PI_4),
)

Listing = list[tuple[int, str]]  # addresses and instructions


def tallest_tiles(disassembly: str, dot: str) -> dict[int, tuple[int, Listing]]:
    """The rows and the code of the tallest tile for each number of vectors. The others only end a batch."""
    tiles: dict[int, tuple[int, Listing]] = {}
    heading = rf"^\w+ <headrace::neon::LaneTile<headrace::neon::{dot}, (\d+), (\d+)>::run\(.*\n((?:.+\n)+)"
    for rows, vectors, body in re.findall(heading, disassembly, re.MULTILINE):
        code = [(int(at, 16), text.strip()) for at, text in re.findall(r"(?m)^ *(\w+):\t([^<\n]+)", body)]
        tiles[int(vectors)] = max(tiles.get(int(vectors), (0, [])), (int(rows), code))
    return tiles


def innermost_loops(code: Listing) -> Iterator[list[str]]:
    """The stretches that end in a branch to their start, and hold no other."""
    branch = re.compile(r"(b|b\.\w+|[ct]bn?z)\s")
    for end, text in code:
        if branch.match(text) and (start := int(text.split("//")[0].split()[-1], 16)) < end:
            body = [text for at, text in code if start <= at < end]
            if not any(map(branch.match, body)):
                yield [*body, "b.ne ."]


def cycles(llvm_mca: str, cpu: str, loop: list[str]) -> float:
    iterations = 200
    command = [llvm_mca, "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={iterations}"]
    report = subprocess.check_output(command, input="\n".join(loop), text=True)
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / iterations


def check_family(family: Family, disassembly: str, llvm_mca: str) -> bool:
    tiles = tallest_tiles(disassembly, family.dot)
    if not tiles:
        raise SystemExit(f"inner loops: there are no tiles of {family.dot}")
    passed = True
    for cpu in family.cpus:
        peak = 24 / cycles(llvm_mca, cpu, [family.peak.format(register) for register in range(8, 32)])
        shares = []
        for vectors, (rows, code) in sorted(tiles.items()):
            loop = max(innermost_loops(code), key=lambda loop: sum(family.mnemonic in text for text in loop))
            # Four steps. Only products that reach a sum count, and not those that correct it.
            useful = 4 * rows * vectors * (2 if family.mnemonic == "smlal" else 1)
            if sum(family.mnemonic in text for text in loop) < useful:
                raise SystemExit(f"inner loops: cannot find the loop of {family.dot}, {rows} by {vectors}")
            share = useful / cycles(llvm_mca, cpu, loop) / peak
            # A single vector is for layers of at most four outputs.
            slow = vectors > 1 and share < LEAST_SHARE
            passed = passed and not slow
            shares.append(f"{rows}x{4 * vectors} {share:.0%}{' TOO SLOW' if slow else ''}")
        print(f"{family.mnemonic:5} {cpu:11} peak {peak:.1f} a cycle: {', '.join(shares)}")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llvm-mca", required=True)
    parser.add_argument("kernels", type=Path, help="libheadrace_kernels.a, built for aarch64")
    options = parser.parse_args()
    objdump = ["aarch64-linux-gnu-objdump", "--disassemble", "--demangle", "--no-show-raw-insn"]
    disassembly = subprocess.check_output([*objdump, options.kernels], text=True)
    verdicts = [check_family(family, disassembly, options.llvm_mca) for family in FAMILIES]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
