"""Language models from Python: logits against NumPy, and replies against the logits."""

import json
import signal
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import headrace
from support import EXAMPLE, snr
from talkers import write_adapter, write_reciter
from tiny_llm import FAMILIES, write_model

HELLO = [{"role": "user", "content": "Hello there"}]
# Every token may be drawn, so the least change to the logits soon shows.
WILD = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "max_tokens": 40}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="module")
def program(model):
    return headrace.compile(model.folder, target="cpu", context_length=256)


def some_tokens(model, count=150):
    return np.random.default_rng(1).integers(model.config["vocab_size"], size=count)


def in_groups(array, bits):
    if array.ndim == 1:
        return array
    groups = array.reshape(-1, 32)
    scales = np.abs(groups).max(1, keepdims=True) / (2 ** (bits - 1) - 1)
    return (np.round(groups / scales) * scales).reshape(array.shape)


def refusal(code, says, work, *arguments, **settings):
    with pytest.raises(headrace.Error, match=says) as caught:
        work(*arguments, **settings)
    assert caught.value.code == code


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("form", [{}, {"dtype": "bfloat16", "shards": 3, "tied": True}])
def test_float_logits_match_numpy(tmp_path, family, form):
    model = write_model(tmp_path, family, **form)
    tokens = some_tokens(model)
    assert snr(model.logits(tokens), headrace.Assistant(headrace.load(tmp_path)).logits(tokens)) > 60


@pytest.mark.parametrize("keeps_older", [False, True])
def test_rope_settings_under_their_newer_key(tmp_path, keeps_older):
    model = write_model(tmp_path, "llama", rope_theta=500.0)
    config = dict(model.config)
    config["rope_parameters"] = config["rope_scaling"] | {"rope_theta": config.pop("rope_theta")}
    if not keeps_older:
        del config["rope_scaling"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    tokens = some_tokens(model)
    assert snr(model.logits(tokens), headrace.Assistant(headrace.load(tmp_path)).logits(tokens)) > 60


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("bits", "slack"), [(8, 5), (4, 0)])
def test_a_saved_program_loses_what_rounding_its_weights_would(tmp_path, family, bits, slack):
    """At 8 bits, the activations add as much noise again as the weights."""
    model = write_model(tmp_path / "model", family)
    program = headrace.compile(model.folder, target="hailo10h", weight_bits=bits)
    program.save(tmp_path / "model.hrp")
    tokens = some_tokens(model)
    logits = headrace.Assistant(tmp_path / "model.hrp").logits(tokens)
    rounded = replace(model, weights={name: in_groups(array, bits) for name, array in model.weights.items()})
    expected = snr(model.logits(tokens), rounded.logits(tokens))
    assert expected - slack < snr(model.logits(tokens), logits) < expected + 6
    assert np.array_equal(logits, headrace.Assistant(program).logits(tokens))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_greedy_reply_follows_numpy(tmp_path, family):
    model = write_model(tmp_path, family)
    tokens = model.chat_tokens(HELLO)
    start = len(tokens)
    ends = json.loads((tmp_path / "generation_config.json").read_text())["eos_token_id"]
    while len(tokens) < start + 30 and (token := int(model.logits(tokens)[-1].argmax())) not in ends:
        tokens.append(token)
    reply = headrace.Assistant(headrace.load(tmp_path)).chat(HELLO, temperature=0, max_tokens=30)
    assert (reply.prompt_tokens, reply.text) == (start, model.tokenizer.decode(tokens[start:]))


def test_logits_do_not_depend_on_threads_or_on_what_follows(model, program):
    tokens = some_tokens(model)
    wanted = headrace.Assistant(program, threads=1).logits(tokens)
    assistant = headrace.Assistant(program, threads=3)
    for count in (0, 1, 2, 63, 65, 150):
        assert np.array_equal(assistant.logits(tokens[:count]), wanted[:count])


def test_the_next_turn_reads_only_what_is_new(program):
    assistant = headrace.Assistant(program)
    first = assistant.chat(HELLO, seed=1, **WILD)
    chat = [*HELLO, {"role": "assistant", "content": first.text}, {"role": "user", "content": "And then?"}]
    warm, cold = (each.chat(chat, seed=2, **WILD) for each in (assistant, headrace.Assistant(program)))
    assert (first.cached_tokens, cold.cached_tokens) == (0, 0)
    assert first.prompt_tokens <= warm.cached_tokens < warm.prompt_tokens
    assert warm.text == cold.text
    again = assistant.chat(chat, seed=2, **WILD)
    assert (again.text, again.cached_tokens) == (warm.text, warm.prompt_tokens - 1)
    assert assistant.chat(chat, seed=3, **WILD).text != warm.text


def test_each_adapter_keeps_its_own_cache(tmp_path, model, program):
    lora = {name: write_adapter(tmp_path / name, model, seed) for seed, name in enumerate(["one", "two"])}
    assistant = headrace.Assistant(program, lora={"one": lora["one"]})
    assert assistant.load_adapter(lora["two"]) == "two"
    assert assistant.adapters == ["one", "two"]
    cold, warm = (
        [assistant.chat(HELLO, adapter=name, seed=1, **WILD) for name in (None, "one", "two")]
        for _ in range(2)
    )
    assert len({reply.text for reply in cold}) == 3
    assert [reply.text for reply in warm] == [reply.text for reply in cold]
    assert all(reply.cached_tokens == reply.prompt_tokens - 1 for reply in warm)
    assistant.load_adapter(lora["two"], "one")
    assert assistant.chat(HELLO, adapter="one", seed=1, **WILD).text == cold[2].text
    refusal("lora-name", "`three`(.|\n)*`one`, `two`", assistant.chat, HELLO, adapter="three")


def test_threads_and_interleaved_streams_get_the_replies_that_they_get_alone(program):
    assistant = headrace.Assistant(program)
    prompts = [f"{count} " * count for count in range(1, 33, 4)]
    alone = [assistant.chat(prompt, seed=1, **WILD).text for prompt in prompts]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda prompt: assistant.chat(prompt, seed=1, **WILD).text, prompts)) == alone
    streams = [assistant.stream(prompt, seed=1, **WILD) for prompt in prompts]
    turns = [[next(stream, "") for stream in streams] for _ in range(WILD["max_tokens"])]
    assert ["".join(pieces) for pieces in zip(*turns, strict=True)] == alone


def test_a_stream_has_whole_characters_and_ends_at_a_stop_string(tmp_path):
    write_reciter(tmp_path, "Ω≈𝄞 xyz")
    assistant = headrace.Assistant(tmp_path)
    assert list(assistant.stream("Hi", temperature=0))[:3] == ["Ω", "≈", "𝄞"]
    assert assistant.chat("Hi", temperature=0)[:2] == ("Ω≈𝄞 xyz", "stop")
    assert list(assistant.stream("Hi", temperature=0, stop=["𝄞 x", "never"])) == ["Ω", "≈"]
    assert assistant.chat("Hi", temperature=0, stop="z!").text == "Ω≈𝄞 xyz"
    assert assistant.chat("Hi", temperature=0, max_tokens=3)[:2] == ("Ω\ufffd", "length")


def test_a_reply_ends_with_the_context(model):
    assistant = headrace.Assistant(headrace.load(model.folder, context_length=12))
    assert assistant.encode("The mill") == model.encode("The mill")
    assert assistant.encode(HELLO) == model.chat_tokens(HELLO)
    reply = assistant.complete("The mill", temperature=0)
    assert (reply.finish_reason, reply.prompt_tokens + reply.new_tokens) == (
        "length",
        assistant.context_length,
    )
    refusal("context-length", "context holds 12", assistant.stream, HELLO)
    refusal("context-length", "13 tokens", assistant.logits, [1] * 13)


def test_a_signal_ends_a_reply_and_leaves_the_assistant_usable(program):
    def interrupt(*_):
        raise KeyboardInterrupt

    assistant = headrace.Assistant(program)
    wanted = assistant.chat(HELLO, seed=1, **WILD).text
    before = signal.signal(signal.SIGALRM, interrupt)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        while True:
            assistant.chat(HELLO, **WILD)
    signal.signal(signal.SIGALRM, before)
    assert assistant.chat(HELLO, seed=1, **WILD).text == wanted


def test_bad_requests_are_refused(program):
    assistant = headrace.Assistant(program)
    refusal("usage", "no setting 'temprature'", assistant.chat, "Hi", temprature=1)
    refusal("usage", "`seed` cannot be -1", assistant.chat, "Hi", seed=-1)
    refusal("usage", "top-p is 2", assistant.stream, "Hi", top_p=2)
    refusal("usage", '"role" and "content"', assistant.chat, ["Hi"])
    refusal("usage", "prompt is empty", assistant.complete, "")
    refusal("index-range", "token 9999", assistant.logits, [1, 9999])
    refusal("usage", "`tokens` cannot be", assistant.logits, [[1, 2]])
    refusal("usage", "dict of folders", headrace.Assistant, program, lora="persona")
    refusal("file-kind", "not a language model", headrace.Assistant, EXAMPLE)


def test_a_hub_name_is_fetched_but_a_mistyped_path_is_not(model, monkeypatch, tmp_path):
    asked = []

    def snapshot_download(name, allow_patterns):
        asked.append(name)
        if name != "someone/Tiny-0.5B":
            raise OSError("no such repository")
        return str(model.folder)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    monkeypatch.setitem(
        sys.modules, "huggingface_hub", types.SimpleNamespace(snapshot_download=snapshot_download)
    )
    headrace.compile("someone/Tiny-0.5B", target="cpu").save("tiny.hrp")
    assert b"Tiny-0.5B" in (tmp_path / "tiny.hrp").read_bytes()
    refusal("hub", "no such repository", headrace.Assistant, "someone/other")
    for path in ("modles/yolo.onnx", "models/qwen", "./a/b"):
        refusal("file-read", path, headrace.compile, path)
    assert asked == ["someone/Tiny-0.5B", "someone/other"]
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    refusal("hub", "pip install huggingface_hub", headrace.load, "someone/Tiny-0.5B")
