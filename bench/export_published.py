"""Exports, with random weights, the architectures whose frame rates the vendor has published.

    python bench/export_published.py published.csv FOLDER

It needs PyTorch, so `./dev models` runs it. The table says which library builds each one.
"""

import csv
import sys
from pathlib import Path

import timm
import torch
import torchvision
from torch import nn


def build(builder: str) -> nn.Module:
    library, name = builder.split(":")
    if library == "timm":
        return timm.utils.reparameterize_model(timm.create_model(name).eval())
    if library == "torchvision":
        return torchvision.models.get_model(name)
    import ultralytics

    network: nn.Module = ultralytics.YOLO(name).model.fuse(verbose=False).eval()
    for module in network.modules():
        # As Ultralytics' own exporter sets them.
        if hasattr(module, "export"):
            module.export, module.format = True, "onnx"
        if hasattr(module, "forward_split"):
            module.forward = module.forward_split
    return network


def main() -> None:
    table, folder = map(Path, sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    with table.open(newline="") as lines:
        rows = [row for row in csv.DictReader(lines) if row["builder_match"] == "verified"]
    for row in rows:
        path = folder / f"{row['model']}.onnx"
        height, width, channels = map(int, row["input_shape"].split("x"))
        # The one video model has its frames folded into channels, which no library's version has.
        if path.exists() or channels != 3 or row["target"] not in ("hailo8", "hailo8l"):
            continue
        network = build(row["builder"]).eval()
        # Exporters and compilers drop what is all zeros or ones, which trained weights never are.
        for values in network.parameters():
            values.data += 0.01 * torch.rand_like(values) * values.requires_grad
        partial = path.with_suffix(".partial")
        torch.onnx.export(
            network, (torch.zeros(1, 3, height, width),), partial, opset_version=17, dynamo=False
        )
        partial.replace(path)
        print(f"wrote {path}", file=sys.stderr)


if __name__ == "__main__":
    main()
