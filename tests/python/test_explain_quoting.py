"""The flag that `headrace explain` offers must give a shell the model's own names."""

import subprocess

import onnx

from detectors import Detector
from dfc_logs import infeasible


def test_the_offered_end_nodes_survive_a_shell(cli):
    net = Detector()
    model = net.model(*net.ultralytics(8))
    ends = [node for node in model.graph.node if node.name in net.end_nodes()]
    for node, suffix in zip(ends, ["", " two words", "'s", "\ttab", "\x1b[2J", "$HOME"], strict=True):
        node.name += suffix
    onnx.save(model, cli.folder / "model.onnx")
    (cli.folder / "dfc.log").write_text(infeasible("concat14"))

    text = cli("explain", "dfc.log", "--model", "model.onnx").stdout
    (flag,) = (line for line in text.splitlines() if line.lstrip().startswith("--end-node-names"))
    assert flag.isprintable()
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {flag}"], text=True).split("\0")
    assert sorted(words[1:-1]) == sorted(node.name for node in ends)
