"""Compile the example detector, score it in float and in int8, and draw what it finds in one scene.

    python examples/shapes/demo.py --headrace PATH_TO_CLI --out DIR

Every step is a headrace command, printed before it runs so that it can be repeated by hand.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scenes import Scene, Split, make_scene
from scoring import Accuracy, Detection, evaluate

MODEL = Path(__file__).resolve().with_name("shapes.onnx")
CALIBRATION_SCENES = 64
VALIDATION_SCENES = 200

# A list stands for all of the images in one folder, and is printed as a glob.
Argument = str | Path | list[Path]


def shown(argument: Argument) -> str:
    """An argument as a user would type it in the current folder."""
    if isinstance(argument, list):
        return f"{shown(argument[0].parent)}/*{argument[0].suffix}"
    if isinstance(argument, Path) and argument.is_relative_to(Path.cwd()):
        argument = argument.relative_to(Path.cwd())
    return shlex.quote(str(argument))


def run(headrace: str, *arguments: Argument, capture: bool = False) -> str:
    """Prints and runs one command, and ends the demo if it fails. Returns stdout if it is captured."""
    print(f"\n$ headrace {' '.join(map(shown, arguments))}", flush=True)
    command = [headrace]
    for argument in arguments:
        command.extend(map(str, argument if isinstance(argument, list) else [argument]))
    result = subprocess.run(command, stdout=subprocess.PIPE if capture else None, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"demo: `headrace {arguments[0]}` failed with exit status {result.returncode}")
    return result.stdout or ""


def write_scenes(split: Split, count: int, folder: Path) -> dict[Path, Scene]:
    folder.mkdir(parents=True, exist_ok=True)
    scenes = {folder / f"{index:03}.png": make_scene(split, index) for index in range(count)}
    for path, scene in scenes.items():
        scene.image.save(path, compress_level=1)
    print(f"wrote {count} {split.name.lower()} scenes to {shown(folder)}")
    return scenes


def score(headrace: str, model: Path, scenes: dict[Path, Scene]) -> Accuracy:
    # mAP covers the whole precision-recall curve, so it needs the low scores as well.
    output = run(headrace, "run", model, list(scenes), "--json", "--score-threshold", "0.001", capture=True)
    found = {Path(result["input"]): result["detections"] for result in json.loads(output)["results"]}
    detections = [
        [
            Detection(entry["class"], entry["score"], np.array(entry["box"], dtype=float))
            for entry in found[path]
        ]
        for path in scenes
    ]
    return evaluate(list(scenes.values()), detections)


def print_accuracy(rows: Sequence[tuple[str, Accuracy]]) -> None:
    print(f"\nAccuracy on {VALIDATION_SCENES} scenes that neither training nor calibration saw:")
    print(f"  {'':5}  {'mAP50':>8}  {'mAP50-95':>8}")
    for name, accuracy in rows:
        print(f"  {name:5}  {100 * accuracy.map50:8.1f}  {100 * accuracy.map50_95:8.1f}")


def demo(headrace: str, out: Path) -> None:
    program, sample, picture = out / "shapes.hrp", out / "scene.png", out / "detections.png"
    write_scenes(Split.CALIBRATION, CALIBRATION_SCENES, out / "calib")
    validation = write_scenes(Split.VALIDATION, VALIDATION_SCENES, out / "val")
    # The scene with the most kinds of shape makes the most telling picture.
    max(validation.values(), key=lambda scene: len(set(scene.classes))).image.save(sample)

    run(headrace, "compile", MODEL, "--calib", out / "calib", "-o", program)
    rows = [("float", score(headrace, MODEL, validation)), ("int8", score(headrace, program, validation))]
    run(headrace, "run", program, sample, "--draw", picture)

    print_accuracy(rows)
    print(f"\nprogram:    {shown(program)}")
    print(f"detections: {shown(picture)}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Compile, score and run the example detector.")
    parser.add_argument("--headrace", required=True, metavar="PATH", help="the headrace executable")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="folder to write into")
    args = parser.parse_args()
    if shutil.which(args.headrace) is None:
        parser.error(f"{args.headrace} is not an executable; `./dev demo` builds headrace, then runs this")
    try:
        demo(args.headrace, args.out)
    except OSError as error:
        sys.exit(f"demo: {error}")


if __name__ == "__main__":
    main()
