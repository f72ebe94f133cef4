"""Trained models, as they were exported, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from PIL import Image, ImageDraw

import headrace
from support import EXPORTS
from trial import CONVERSIONS, FLOAT_SNR, Trial, whole

IMAGENET = ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
UNIT, SIGNED, BYTES = (0, 255), (127.5, 127.5), (0, 1)
SAMPLES = 4
# Far above what a wrong scale leaves, and below what the hardest of these models reach on so few samples.
SOUND_SNR = 10


def photo(corpus, index, size):
    return Image.open(sorted((corpus / "coco/calib").iterdir())[index]).convert("RGB").resize(size)


def page(_, index, size):
    picture = Image.new("RGB", size, "white")
    ImageDraw.Draw(picture).text((4, 2), f"Mill {index}7\n\nwater wheel\n\nrace", "black", font_size=24)
    return picture


def images(name, height, width, scaling, channels=3, dtype=np.float32, picture=photo):
    def load(corpus):
        pixels = np.stack([picture(corpus, index, (width, height)) for index in range(SAMPLES)])
        scaled = (pixels - np.array(scaling[0])) / np.array(scaling[1])
        return {name: scaled.transpose(0, 3, 1, 2)[:, None, :channels].astype(dtype)}

    return load


def noise(scale=1.0, **shapes):
    rng = np.random.default_rng(0)
    return lambda _: {
        name: np.float32(rng.normal(0, scale, (SAMPLES, *shape))) for name, shape in shapes.items()
    }


def speech(corpus):
    return noise(0.1, input=(1, 576), state=(2, 1, 128))(corpus) | {"sr": np.full(SAMPLES, 16000)}


def sentences(_):
    words = np.random.default_rng(0).integers(1000, 20000, (SAMPLES, 1, 32))
    mask = np.int64(np.arange(32) < np.arange(20, 20 + SAMPLES)[:, None, None])
    return {"input_ids": words * mask, "attention_mask": mask, "token_type_ids": 0 * words}


def boxes_and_scores(axis):
    def split(outputs):
        (detections,) = outputs.values()
        return dict(zip(("boxes", "scores"), np.split(detections, [4], axis), strict=True))

    return split


def in_float32(path):
    model = onnx.load(path)
    graph = model.graph
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(numpy_helper.from_array(np.float32(numpy_helper.to_array(tensor)), tensor.name))
    for port in [*graph.input, *graph.output, *graph.value_info]:
        if port.type.tensor_type.elem_type == TensorProto.FLOAT16:
            port.type.tensor_type.elem_type = TensorProto.FLOAT
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
    return model


# How each model's samples are made.
CORPUS = {
    "deeplabv3_mnv2_257": images("input", 257, 257, SIGNED),
    "espcn_x3_224": images("input", 224, 224, UNIT, channels=1),
    "kws_dscnn": noise(10, input=(1, 1, 49, 10)),
    "mobilenet_v1_025_224": images("input", 224, 224, SIGNED),
    "mobilenet_v2_224_w8": images("input", 224, 224, SIGNED),
    "nanodet_m_320": images("input.1", 320, 320, IMAGENET),
    "ppocr_v2_rec_en": images("x", 32, 96, SIGNED, picture=page),
    "ppocr_v3_det": images("x", 192, 256, IMAGENET, picture=page),
    "silero_vad_16k": speech,
    "squeezenet_v11_227": images("input", 227, 227, (117, 1)),
    "yolo11n_320": images("images", 320, 320, UNIT),
    "yolov5n_640_fp16": images("images", 640, 640, UNIT, dtype=np.float16),
    "yolov8n_640": images("images", 640, 640, UNIT),
    "yolox_nano_416": images("images", 416, 416, BYTES),
    "yunet_n_320": images("input", 320, 320, BYTES),
}
SAMPLE_MODELS = {
    "jet_classifier": noise(0.01, input=(1, 3, 32, 32)),
    "xfeat_480x640": images("INPUT_1", 480, 640, UNIT),
}
PRETRAINED = {
    "resnet50": images("input", 224, 224, IMAGENET),
    "vit_b16": images("pixel_values", 224, 224, SIGNED),
    "dinov2_small": images("pixel_values", 224, 224, IMAGENET),
    "detr_r50": images("pixel_values", 480, 640, IMAGENET),
    "whisper_tiny_encoder": noise(0.3, input_features=(1, 80, 3000)),
    "minilm": sentences,
}
PARTS = {
    "yolo11n_320": boxes_and_scores(1),
    "yolov5n_640_fp16": boxes_and_scores(2),
    "yolov8n_640": boxes_and_scores(1),
    "yolox_nano_416": boxes_and_scores(2),
}
# Attention spread over 1,500 keys is lost in 8-bit probabilities.
NEED_WIDENING = ("whisper_tiny_encoder",)
# Their LSTMs run on the host.
RECURRENT = ("ppocr_v2_rec_en", "silero_vad_16k")


def on_the_host_before_the_cut(trial):
    """The host layers from which an NPU layer is reached."""
    needed, found = set(), []
    for layer in reversed(trial.layers):
        if layer["device"] == "npu" or layer["name"] in needed:
            needed.update(layer["inputs"])
            found += [layer["type"]] * (layer["device"] == "host")
    return found


def check(cli, path, samples):
    parts = PARTS.get(path.stem, whole)
    if all(stack.dtype != np.float16 for stack in samples.values()):
        trial = Trial(cli, path, samples, parts=parts)
        assert trial.float_snr() >= FLOAT_SNR
    else:
        wide = {name: np.float32(stack) for name, stack in samples.items()}
        onnx.save(in_float32(path), cli.folder / "wide.onnx")
        copy = Trial(cli, cli.folder / "wide.onnx", wide, parts=parts)
        assert copy.float_snr() >= FLOAT_SNR
        # The model's own outputs are float16, so that is what the copy's are rounded to.
        trial = Trial(cli, path, samples, parts=parts)
        trial.wanted = {name: np.float16(array) for name, array in copy.wanted.items()}
        assert trial.float_snr() >= FLOAT_SNR
    program = trial.compile(min_snr=SOUND_SNR + 5 if path.stem.startswith(NEED_WIDENING) else None)
    assert trial.worst_snr(program) >= SOUND_SNR and program.snr >= SOUND_SNR
    program.save(cli.folder / "mapped.hrp")
    first = {name: stack[0] for name, stack in samples.items()}
    emulated = headrace.load(cli.folder / "mapped.hrp", engine="dataflow").run(first)
    np.testing.assert_equal(emulated, program.run(first))
    if path.stem not in RECURRENT:
        assert trial.integer_share() >= 0.98
    if path.stem not in (*RECURRENT, "minilm"):
        assert set(on_the_host_before_the_cut(trial)) <= CONVERSIONS


def test_no_model_is_left_out(corpus, vendor):
    assert {path.stem for path in corpus.glob("models/*.onnx")} == set(CORPUS)
    assert {path.stem for path in vendor.glob("samples/onnx/*.onnx")} == set(SAMPLE_MODELS)


@pytest.mark.parametrize("name", CORPUS)
def test_corpus(cli, corpus, name):
    check(cli, corpus / f"models/{name}.onnx", CORPUS[name](corpus))


@pytest.mark.parametrize("name", SAMPLE_MODELS)
def test_users_models(cli, corpus, vendor, name):
    check(cli, vendor / f"samples/onnx/{name}.onnx", SAMPLE_MODELS[name](corpus))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "exporter"),
    [(name, "torchscript") for name in PRETRAINED]
    + [(name, "dynamo") for name in PRETRAINED if name != "minilm"],
)
def test_pretrained(cli, corpus, name, exporter):
    path = EXPORTS / f"{name}{'_dynamo' * (exporter == 'dynamo')}.onnx"
    if not path.exists():
        pytest.skip(f"needs `examples/export_models.py {name} --exporter {exporter} -o {EXPORTS}`")
    check(cli, path, PRETRAINED[name](corpus))
