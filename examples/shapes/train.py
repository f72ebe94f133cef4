"""Train the detector on generated scenes, and write it as ONNX with its decode tail attached.

python examples/shapes/train.py -o examples/shapes/shapes.onnx
"""

import argparse
import io
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from PIL import Image
from torch import Tensor

from loss import detection_loss
from model import IMAGE_SIZE, STRIDES, Detector
from scenes import CLASS_NAMES, MAX_SHAPES, Scene, Split, make_scene

BATCH_SIZE = 16
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.05
PADDING = (114, 114, 114)
# Pillow filters when it shrinks an image and OpenCV does not. Training on both smooth and aliased edges
# keeps the model indifferent to whose resize it is given.
RESAMPLING = (Image.Resampling.BILINEAR, Image.Resampling.BOX, Image.Resampling.NEAREST)


@dataclass(frozen=True)
class Examples:
    pixels: Tensor  # [examples, IMAGE_SIZE, IMAGE_SIZE, 3], uint8
    boxes: Tensor  # [examples, MAX_SHAPES, 4], zero in unused slots
    classes: Tensor  # [examples, MAX_SHAPES]


def letterbox(scene: Scene, resampling: Image.Resampling) -> Scene:
    gain = IMAGE_SIZE / max(scene.image.size)
    width, height = round(scene.image.width * gain), round(scene.image.height * gain)
    left, top = (IMAGE_SIZE - width) // 2, (IMAGE_SIZE - height) // 2
    canvas = Image.new("RGB", (IMAGE_SIZE, IMAGE_SIZE), PADDING)
    canvas.paste(scene.image.resize((width, height), resampling), (left, top))
    return Scene(canvas, scene.boxes * gain + [left, top, left, top], scene.classes)


def generate(count: int) -> Examples:
    pixels = torch.empty(count, IMAGE_SIZE, IMAGE_SIZE, 3, dtype=torch.uint8)
    boxes = torch.zeros(count, MAX_SHAPES, 4)
    classes = torch.zeros(count, MAX_SHAPES, dtype=torch.int64)
    for index in range(count):
        scene = letterbox(make_scene(Split.TRAIN, index), RESAMPLING[index % len(RESAMPLING)])
        pixels[index] = torch.from_numpy(np.array(scene.image))
        boxes[index, : len(scene.boxes)] = torch.from_numpy(scene.boxes)
        classes[index, : len(scene.classes)] = torch.from_numpy(scene.classes)
    return Examples(pixels, boxes, classes)


def random_batch(examples: Examples) -> Examples:
    """Draws a batch, transposed half of the time and with its colour channels shuffled."""
    chosen = torch.randint(len(examples.pixels), (BATCH_SIZE,))
    pixels, boxes = examples.pixels[chosen][..., torch.randperm(3)], examples.boxes[chosen]
    if torch.rand(()) < 0.5:
        pixels, boxes = pixels.transpose(1, 2), boxes[..., [1, 0, 3, 2]]
    return Examples(pixels.contiguous(), boxes, examples.classes[chosen])


def train(model: Detector, examples: Examples, steps: int) -> None:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {"params": [parameter for parameter in trained if parameter.ndim > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [parameter for parameter in trained if parameter.ndim == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=steps, pct_start=0.1)

    model.train()
    started = time.monotonic()
    losses: list[float] = []
    for step in range(1, steps + 1):
        batch = random_batch(examples)
        box_logits, class_logits = model.logits(batch.pixels.permute(0, 3, 1, 2) / 255)
        loss = detection_loss(box_logits, class_logits, batch.boxes, batch.classes)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 10.0)
        optimizer.step()
        schedule.step()

        losses.append(loss.item())
        if step % 200 == 0 or step == steps:
            elapsed = time.monotonic() - started
            print(f"step {step}/{steps}: loss {np.mean(losses):.3f}, {elapsed:.0f} s", file=sys.stderr)
            losses.clear()


def export(model: Detector, path: Path) -> None:
    buffer = io.BytesIO()
    torch.onnx.export(
        model.eval(),
        (torch.zeros(1, 3, IMAGE_SIZE, IMAGE_SIZE),),
        buffer,
        input_names=["images"],
        output_names=["output0"],
        opset_version=17,
        dynamo=False,  # YOLO files in the wild come from the TorchScript exporter.
    )
    exported = onnx.load_from_string(buffer.getvalue())
    metadata = {
        "description": "headrace's example: a YOLO11-shaped detector trained on generated scenes of shapes",
        "task": "detect",
        "names": repr(dict(enumerate(CLASS_NAMES))),
        "stride": str(max(STRIDES)),
        "imgsz": str([IMAGE_SIZE, IMAGE_SIZE]),
        "preprocess": "ultralytics",
    }
    onnx.helper.set_model_props(exported, metadata)
    onnx.checker.check_model(exported, full_check=True)
    onnx.save(exported, path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the example detector and write it as ONNX.")
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="FILE", help="ONNX file to write")
    parser.add_argument("--scenes", type=int, default=8000, help="training scenes (default %(default)s)")
    parser.add_argument("--steps", type=int, default=4000, help="optimizer steps (default %(default)s)")
    parser.add_argument("--threads", type=int, default=1, help="CPU threads (default %(default)s)")
    args = parser.parse_args()

    args.out.parent.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    print(f"generating {args.scenes} scenes", file=sys.stderr)
    examples = generate(args.scenes)
    model = Detector(len(CLASS_NAMES))
    train(model, examples, args.steps)
    export(model, args.out)
    print(f"wrote {args.out} ({args.out.stat().st_size} bytes)", file=sys.stderr)


if __name__ == "__main__":
    main()
