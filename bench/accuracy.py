"""What quantizing loses, on the integer engine, with the same settings for every model."""

import functools
import re
import statistics
from collections.abc import Sequence

import numpy as np
import onnxruntime

import headrace
from bench import report, scoring
from bench.catalogue import CORPUS, EXPORTS, Array, Model

DETECTORS = ("yolov8n_640", "yolo11n_320", "yolox_nano_416", "nanodet_m_320")
CLASSIFIERS = ("squeezenet_v11_227", "mobilenet_v1_025_224")
COLUMNS = ("Model", "Level", "Float", "Loss", "95% interval", "Agreement", "SNR", "Wide MACs")
TOKENS = 64


def wide_share(program: headrace.Program) -> str:
    """The multiply-accumulates that are 16-bit or float."""
    line = next(line for line in program.summary().splitlines() if line.split()[0] == "NPU")
    return f"{max(0, 100 - sum(map(float, re.findall(r'([0-9.e+-]+)% a8(?:_w[48])?(?:,|$)', line)))):.1f}%"


def scored(model: Model, program: headrace.Program) -> scoring.Scored:
    return scoring.score(model, lambda pixels: list(program.run(pixels).values()))


@functools.cache
def scored_in_float(model: Model) -> scoring.Scored:
    return scored(model, headrace.load(model.path, quiet=True))


def report_loss(model: Model, level: int, compression: int = 0) -> float:
    program = headrace.compile(
        model.path, model.calibration(), opt_level=level, compression_level=compression, quiet=True
    )
    in_float = scored_in_float(model)
    loss = scoring.compare(model, in_float, scored(model, program))
    setting = f"{level}, compression {compression}" if compression else level
    interval = "{:.2f} to {:.2f}".format(*loss.interval)
    report.row(
        model.name,
        setting,
        in_float.score,
        loss.points,
        interval,
        f"{loss.agreement:.1f}%",
        f"{program.snr:.1f}",
        wide_share(program),
    )
    return loss.points


def measure_small(only: Sequence[str]) -> None:
    for title, names in (("Detectors, mAP", DETECTORS), ("Classifiers, top-1", CLASSIFIERS)):
        report.heading(title, *COLUMNS)
        for level in (1, 3):
            if losses := [report_loss(model, level) for model in report.present(names, only)]:
                report.row("Mean", level, "", statistics.mean(losses), "", "", "", "")


def measure_large(only: Sequence[str]) -> None:
    report.heading("Larger classifiers, top-1", *COLUMNS)
    for name, level, compression in (("resnet50", 2, 0), ("resnet50", 3, 5), ("vit_b16", 2, 0)):
        for model in report.present([name], only):
            report_loss(model, level, compression)


def sentences(file: str, count: int) -> dict[str, Array]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained("Xenova/all-MiniLM-L6-v2")
    texts = [
        part
        for part in (CORPUS / "text" / file).read_text().replace("\n", " ").split(" . ")
        if len(part) > 40
    ]
    ids = np.zeros((count, TOKENS), np.int64)
    for row, text in zip(ids, texts[:: len(texts) // count], strict=False):
        tokens = [token for token in tokenizer.encode(text).ids if token != 0][:TOKENS]
        row[: len(tokens)] = tokens
    return {"input_ids": ids, "attention_mask": (ids != 0).astype(np.int64), "token_type_ids": ids * 0}


def measure_embeddings() -> None:
    path = EXPORTS / "minilm.onnx"
    if not path.exists():
        print(f"skipping MiniLM: there is no {path}; `./dev models` exports it")
        return
    calibration, test = sentences("wikitext2_calib.txt", 64), sentences("wikitext2_test_raw.txt", 200)
    program = headrace.compile(path, calibration, input_shapes=dict.fromkeys(test, (1, TOKENS)), quiet=True)
    session = onnxruntime.InferenceSession(path)
    cosines = []
    for index in range(200):
        inputs = {name: values[index : index + 1] for name, values in test.items()}
        outputs = (session.run(None, inputs)[0], next(iter(program.run(inputs).values())))
        wanted, got = (inputs["attention_mask"][0] @ tokens[0] for tokens in outputs)
        cosines.append(float(wanted @ got / np.linalg.norm(wanted) / np.linalg.norm(got)))
    report.heading("Sentence embeddings, cosine to float", "Model", "Level", "Mean", "Least", "Wide MACs")
    report.row("minilm", 1, f"{statistics.mean(cosines):.4f}", f"{min(cosines):.4f}", wide_share(program))
