"""A program compiled on x86-64 gives the same bits on aarch64. `./dev test-arm` runs this."""

import os
import subprocess

import pytest

from shapes_program import BUILD, compile_shapes, frame
from support import Cli

SETTINGS = {"8 bits": [], "16 bits": ["--min-snr", "45"], "4-bit weights": ["--compression-level", "3"]}


def checksums(command, program, isa=""):
    """The instruction set, and a line for each output of each layer."""
    pixels = frame()
    arguments = [*command, program, str(pixels.shape[1]), str(pixels.shape[0])]
    text = subprocess.check_output(arguments, input=pixels.tobytes(), env={**os.environ, "HEADRACE_ISA": isa})
    chosen, *lines = text.decode().splitlines()
    return chosen, lines


@pytest.fixture(scope="module", params=SETTINGS)
def compiled(request, tmp_path_factory):
    program = compile_shapes(Cli(tmp_path_factory.mktemp("shapes")), *SETTINGS[request.param])
    _, lines = checksums([BUILD / "bin/layer_checksums"], program)
    codes = "uint16" if request.param == "16 bits" else "uint8"
    assert sum(line.startswith(codes) for line in lines) > 20
    return program, lines


@pytest.mark.parametrize(
    ("cpu", "cap", "isa"),
    [("cortex-a76", "", "neon_dot"), ("cortex-a72", "", "neon"), ("cortex-a72", "scalar", "scalar")],
)
def test_every_layer_has_the_same_bits(compiled, cpu, cap, isa):
    program, wanted = compiled
    qemu = ["qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu"]
    assert checksums([*qemu, BUILD / "aarch64/bin/layer_checksums"], program, cap) == (isa, wanted)
