"""`eval` on a language model, and calibrating one on text."""

import json
import random

import numpy as np
import pytest

import headrace
from support import Net, snr
from tiny_llm import FAMILIES, TRAINING_TEXT, write_model, write_safetensors

CPU = ("--target", "cpu")


def shuffled_words(seed, count):
    return " ".join(random.Random(seed).choices(TRAINING_TEXT.split(), k=count))


@pytest.fixture
def text(tmp_path):
    words = shuffled_words(0, 300)
    (tmp_path / "text.txt").write_text(words, encoding="utf-8")
    (tmp_path / "calib.txt").write_text(shuffled_words(1, 3000), encoding="utf-8")
    return words


def perplexity(model, text, length, windows):
    """By the rules of llama-perplexity."""
    tokens, begin, surprises = model.encode(text), model.encode(""), []
    for start in range(0, windows * length, length):
        window = begin + tokens[start + len(begin) : start + length]
        logits = model.logits(window).astype(np.float64)
        logits -= np.log(np.exp(logits).sum(1, keepdims=True))
        surprises += [-logits[at, window[at + 1]] for at in range(length // 2, length - 1)]
    return np.exp(np.mean(surprises))


@pytest.mark.parametrize(("family", "length"), [*zip(FAMILIES, (200, 65, 131, 3), strict=True)])
def test_perplexity_is_numpys(cli, tmp_path, text, family, length):
    model = write_model(tmp_path / "model", family)
    flags = ("--window-length", length, "--limit", 3, "--weight-bits", 8)
    result = cli.json("eval", "model", "--data", "text.txt", *flags)
    assert (result["windows"], result["scored_tokens"]) == (3, 3 * (length - 1 - length // 2))
    figures = result["metrics"]["perplexity"]
    assert figures["float"] == pytest.approx(perplexity(model, text, length, 3), rel=1e-4)
    assert figures["quantized"] == pytest.approx(figures["float"], rel=0.1)
    assert figures["increase"] == pytest.approx(100 * (figures["quantized"] / figures["float"] - 1))
    low, high = figures["increase_interval"]
    assert low < figures["increase"] < high


def test_a_program_scores_as_its_folder_does(cli, tmp_path, text):
    model = write_model(tmp_path / "model")
    cli("compile", "model", *CPU, "--context-length", 100, "-o", "model.hrp")
    wanted = cli.json("eval", "model", "--data", "text.txt", "--window-length", 100, "--threads", 1)
    assert wanted["windows"] == len(model.encode(text)) // 100
    assert cli.json("eval", "model.hrp", "--float", "model", "--data", "text.txt", "--threads", 3) == wanted
    piped = cli("eval", "model.hrp", "--float", "model", "--data", "/dev/stdin", "--json", stdin=text)
    assert json.loads(piped.stdout) == wanted

    figures = wanted["metrics"]["perplexity"]
    assert (
        f"{figures['increase']:.2f}%"
        in cli("eval", "model.hrp", "--float", "model", "--data", "text.txt").stdout
    )
    (tmp_path / "wide.txt").write_text(text, encoding="utf-16")
    alone = cli("eval", "model.hrp", "--data", "wide.txt")
    assert f"perplexity  {figures['quantized']:.3f}" in alone.stdout
    assert "note[eval-alone]" in alone.stderr


def test_eval_refuses_what_it_cannot_score(cli, tmp_path, text):
    write_model(tmp_path / "model")
    write_model(tmp_path / "other", "llama")
    cli("compile", "model", *CPU, "-o", "model.hrp")
    (tmp_path / "empty.txt").write_text("")
    for data, says in {"empty.txt": "has 0 tokens", "other": "is a folder", "model.hrp": "is binary"}.items():
        cli.fails("eval", "model", "--data", data, code="eval-data", says=says)
    for flags, code, says in [
        (("model", "--window-length", 513), "usage", "the context length, 512"),
        (("model", "--window-length", 2), "usage", "from 3"),
        (("model", "--limit", 0), "usage", "at least 1"),
        (("model", "--iou-threshold", 0.5), "usage", "no effect on a language model"),
        (("model", "--float", "model"), "eval-model", "is the float model"),
        (("model.hrp", "--float", "model.hrp"), "eval-model", "not a folder"),
        (("model.hrp", "--float", "other"), "eval-model", "not the model"),
        (("model.hrp", "--calib", "calib.txt"), "usage", "compiled already"),
    ]:
        cli.fails("eval", *flags, "--data", "text.txt", code=code, says=says)


def test_only_a_language_model_has_windows(cli, tmp_path):
    net = Net()
    (tmp_path / "net.onnx").write_bytes(net.model(net.Relu(net.input("x", [1, 4]))).SerializeToString())
    flags = ("--data", "x.npy", "--window-length", 8)
    cli.fails("eval", "net.onnx", *flags, code="usage", says="only for a language model")


@pytest.mark.parametrize(("family", "tied"), [("qwen3", False), ("llama", True)])
def test_calibration_brings_unseen_logits_closer(tmp_path, text, family, tied):
    model = write_model(tmp_path / "model", family, tied=tied, dtype="bfloat16")
    tokens = model.encode(text)[:400]

    def logits_snr(**settings):
        program = headrace.compile(model.folder, target="cpu", quiet=True, **settings)
        return snr(model.logits(tokens), headrace.Assistant(program).logits(tokens))

    # Random weights leave the channels little in common, so there is not much to gain.
    assert logits_snr(calib=tmp_path / "calib.txt") > logits_snr() + 0.5
    with pytest.raises(headrace.Error, match="on text, not on arrays") as refusal:
        logits_snr(calib=np.array([tokens]))
    assert refusal.value.code == "calib-data"


def test_calibration_is_the_same_with_any_threads_or_encoding(cli, tmp_path, text):
    write_model(tmp_path / "model")
    (tmp_path / "wide.txt").write_text((tmp_path / "calib.txt").read_text("utf-8"), encoding="utf-16")

    def compiled(*flags):
        result = cli("compile", "model", *CPU, *flags, "-o", "model.hrp")
        return (tmp_path / "model.hrp").read_bytes(), result.stdout + result.stderr

    program, said = compiled("--calib", "calib.txt", "--calib-size", 5, "--threads", 1)
    assert "calibrating on 5 of" in said
    assert "warning[calib-few]" in said
    assert "5 windows of text" in said
    assert compiled("--calib", "wide.txt", "--calib-size", 5, "--threads", 3)[0] == program
    assert compiled("--calib", "calib.txt", "--calib-size", 6)[0] != program
    assert compiled("--threads", 1)[0] == compiled("--threads", 3)[0]


def test_calibration_refuses_what_is_not_enough_text(cli, tmp_path):
    write_model(tmp_path / "model")
    (tmp_path / "short.txt").write_text("The mill")
    np.save(tmp_path / "tokens.npy", np.arange(1000))
    for flags, code, says in [
        (("--calib", "short.txt"), "calib-data", "a window takes 256"),
        (("--calib", "tokens.npy"), "calib-data", "is binary"),
        (("--calib", "model"), "calib-data", "is a folder"),
        (("--calib", "absent.txt"), "file-read", "absent.txt"),
        (("--calib-size", 8), "usage", "--calib"),
    ]:
        cli.fails("compile", "model", *flags, "-o", "model.hrp", code=code, says=says)


def test_broken_weights_are_named(cli, tmp_path, text):
    model = write_model(tmp_path / "model")
    model.weights["model.layers.1.post_attention_layernorm.weight"][:] = 0
    write_safetensors(model.folder / "model.safetensors", model.weights)
    said = cli("compile", "model", *CPU, "--calib", "calib.txt", "-o", "model.hrp").stderr
    assert said.count("warning[float-not-finite]") == 1
    assert "layers.1.mlp.gate_proj" in said

    model.weights["model.layers.1.self_attn.o_proj.weight"][3, 5] = np.nan
    write_safetensors(model.folder / "model.safetensors", model.weights)
    cli.fails(
        "compile", "model", "-o", "model.hrp", code="weights-not-finite", says="layers.1.self_attn.o_proj"
    )
