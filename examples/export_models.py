"""Export pretrained Hugging Face models to ONNX, by short name.

    python examples/export_models.py resnet18 vit_b16 -o models

The graphs are left as the exporter writes them, because that is what users bring to the compiler.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

# The TorchScript exporter's usual choice, and the lowest that the dynamo exporter writes unconverted.
OPSETS = {"torchscript": 17, "dynamo": 18}


class SelectOutputs(nn.Module):
    """Turns the record that a transformers model returns into a tuple, which both exporters accept."""

    def __init__(self, model: nn.Module, names: tuple[str, ...]) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        record = self.model(x)
        return tuple(record[name] for name in self.names)


@dataclass(frozen=True)
class Checkpoint:
    """A model published as PyTorch weights."""

    repo: str
    load: Callable[[str], nn.Module]
    input_name: str
    input_shape: tuple[int, ...]
    output_names: tuple[str, ...]


@dataclass(frozen=True)
class PublishedOnnx:
    """A model published as ONNX. It is copied as it is, dynamic shapes included."""

    repo: str
    filename: str


def timm_classifier(repo: str) -> nn.Module:
    return timm.create_model(f"hf_hub:{repo}", pretrained=True)


def image_classifier(repo: str) -> nn.Module:
    return transformers.AutoModelForImageClassification.from_pretrained(repo)


def backbone(repo: str) -> nn.Module:
    return transformers.AutoModel.from_pretrained(repo)


def detector(repo: str) -> nn.Module:
    return transformers.AutoModelForObjectDetection.from_pretrained(repo)


def speech_encoder(repo: str) -> nn.Module:
    return transformers.AutoModel.from_pretrained(repo).get_encoder()


IMAGE_224 = (1, 3, 224, 224)

MODELS: dict[str, Checkpoint | PublishedOnnx] = {
    "resnet18": Checkpoint("timm/resnet18.a1_in1k", timm_classifier, "input", IMAGE_224, ("logits",)),
    "resnet50": Checkpoint("timm/resnet50.a1_in1k", timm_classifier, "input", IMAGE_224, ("logits",)),
    "vit_b16": Checkpoint(
        "google/vit-base-patch16-224", image_classifier, "pixel_values", IMAGE_224, ("logits",)
    ),
    "dinov2_small": Checkpoint(
        "facebook/dinov2-small", backbone, "pixel_values", IMAGE_224, ("last_hidden_state", "pooler_output")
    ),
    "detr_r50": Checkpoint(
        "facebook/detr-resnet-50", detector, "pixel_values", (1, 3, 480, 640), ("logits", "pred_boxes")
    ),
    "whisper_tiny_encoder": Checkpoint(
        "openai/whisper-tiny", speech_encoder, "input_features", (1, 80, 3000), ("last_hidden_state",)
    ),
    "minilm": PublishedOnnx("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
}


def export(checkpoint: Checkpoint, exporter: str, path: Path) -> None:
    model = checkpoint.load(checkpoint.repo)
    if isinstance(model, transformers.PreTrainedModel):
        model = SelectOutputs(model, checkpoint.output_names)
    torch.onnx.export(
        model.eval(),
        (torch.zeros(checkpoint.input_shape),),
        path,
        input_names=[checkpoint.input_name],
        output_names=list(checkpoint.output_names),
        opset_version=OPSETS[exporter],
        dynamo=exporter == "dynamo",
        external_data=False,
    )


def write_model(name: str, exporter: str, folder: Path) -> Path:
    source = MODELS[name]
    suffix = "_dynamo" if exporter == "dynamo" and isinstance(source, Checkpoint) else ""
    path = folder / f"{name}{suffix}.onnx"
    # Renamed into place, so that an interrupted export never passes for a model.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        partial = Path(scratch) / path.name
        if isinstance(source, Checkpoint):
            export(source, exporter, partial)
        else:
            shutil.copyfile(hf_hub_download(source.repo, source.filename), partial)
        partial.replace(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description="Export pretrained Hugging Face models to ONNX.")
    parser.add_argument("names", nargs="+", choices=list(MODELS), metavar="NAME", help=", ".join(MODELS))
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="DIR", help="folder to write into")
    parser.add_argument(
        "--exporter",
        choices=list(OPSETS),
        default="torchscript",
        help="torchscript (the default) writes NAME.onnx, dynamo writes NAME_dynamo.onnx",
    )
    args = parser.parse_args()

    args.out.mkdir(parents=True, exist_ok=True)
    for name in args.names:
        path = write_model(name, args.exporter, args.out)
        print(f"wrote {path} ({path.stat().st_size / 1e6:.1f} MB)", file=sys.stderr)


if __name__ == "__main__":
    main()
