"""Language models on the command line: `compile`, `chat` and `bench`."""

import fcntl
import json
import os
import pty
import signal
import subprocess

import pytest

import headrace
from support import CLI, EXAMPLE, Cli
from talkers import write_adapter, write_reciter
from tiny_llm import write_model

SEEDED = ["--seed", 1, "--temperature", 1, "--top-k", 0, "--top-p", 1]
SHORT = [*SEEDED, "--max-tokens", 8]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The command line, in a folder with a model, its program and two adapters."""
    cli = Cli(tmp_path_factory.mktemp("chat"))
    model = write_model(cli.folder / "tiny")
    write_adapter(cli.folder / "pirate", model, 1)
    write_adapter(cli.folder / "rank=4", model, 2)
    cli("compile", "tiny", "--target", "cpu", "--context-length", 256, "-o", "tiny.hrp")
    return cli


def replies(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_compile_says_what_it_made_and_what_to_do_next(home):
    text = home("compile", "tiny", "--target", "hailo10h", "--weight-bits", 8, "-o", "my model.hrp").stdout
    for part in ["qwen2", "8 bits", "512 tokens", "ChatML", "on hailo10h", "runs on the CPU"]:
        assert part in text
    assert text.endswith("headrace chat 'my model.hrp'\n")


def test_tied_embeddings_count_once(cli):
    model = write_model(cli.folder / "tied", tied=True, vocab_size=448)
    facts = cli.json("compile", "tied", "--target", "cpu", "-o", "tied.hrp")["language"]
    assert facts["parameters"] == sum(array.size for array in model.weights.values() if array.ndim == 2)
    assert (facts["weight_bits"], facts["vocabulary"], facts["lora_rank"]) == (4, 448, 32)


def test_piped_lines_are_the_turns_of_one_chat(home):
    result = home("chat", "tiny.hrp", *SHORT, "--system", "Be brief.", "--json", stdin="Hello\r\n\n//etc")
    assert "runs on this CPU" in result.stderr
    assistant = headrace.Assistant(home.folder / "tiny.hrp")
    chat = [{"role": "system", "content": "Be brief."}]
    for line, reply in zip(["Hello", "/etc"], replies(result), strict=True):
        chat.append({"role": "user", "content": line})
        wanted = assistant.chat(chat, seed=1, temperature=1, top_k=0, top_p=1, max_tokens=8)
        assert (reply["text"], reply["cached_tokens"]) == (wanted.text, wanted.cached_tokens)
        chat.append({"role": "assistant", "content": wanted.text})


def test_one_prompt_comes_from_the_line_or_from_all_of_stdin(home):
    given = home.json("chat", "tiny.hrp", "two\nlines", *SHORT)
    [piped] = replies(home("chat", "tiny", "-", *SHORT, "--json", stdin="two\nlines"))
    assert given["text"] == piped["text"]
    no_system = home.json("chat", "tiny.hrp", "two\nlines", "--system", "", *SHORT)
    assert no_system["prompt_tokens"] < given["prompt_tokens"]


def test_commands_switch_adapters_and_clear_the_chat(home):
    script = "Hi\n/clear\n/base\nHi\n/clear\n/lora rank=4\nHi\n/clear\n/lora arr\nHi\n/lora\n/quit\nHi\n"
    result = home(
        "chat", "tiny.hrp", "--lora", "arr=pirate/", "--lora", "rank=4", *SHORT, "--json", stdin=script
    )
    found = replies(result)
    assert [reply["adapter"] for reply in found] == ["arr", None, "rank=4", "arr"]
    assert len({reply["text"] for reply in found}) == 3
    assert (found[3]["text"], found[3]["cached_tokens"]) == (found[0]["text"], found[0]["prompt_tokens"] - 1)
    assert "* arr\n  rank=4\n" in result.stderr


def test_old_turns_go_when_the_context_fills(home):
    result = home("chat", "tiny.hrp", *SHORT, "--json", stdin="Hello there\n" * 20)
    sizes = [reply["prompt_tokens"] for reply in replies(result)]
    assert len(sizes) == 20 and 200 < max(sizes) <= 256 - 8
    assert 1 <= result.stderr.count("note[context-full]: the context is full") <= 7


def test_a_reply_that_the_context_cuts_off_has_a_note(home):
    result = home("chat", "tiny", "The mill", "--raw", "--temperature", 0, "--context-length", 8)
    assert "cut off at the end of the context, which holds 8 tokens" in result.stderr


def test_replies_are_the_same_on_any_instruction_set_and_thread_count(home):
    chat = ["chat", "tiny.hrp", "mill " * 50, "--lora", "pirate", *SEEDED, "--max-tokens", 60]
    wanted = home(*chat, "--threads", 1, env={"HEADRACE_ISA": "scalar"})
    assert "(scalar, 1 thread)" in wanted.stderr
    assert home(*chat, "--threads", 3).stdout == wanted.stdout


def test_a_model_cannot_drive_the_terminal(cli):
    write_reciter(cli.folder / "loud", "\x1b[2J\x07\x9b\r\té")
    assert cli("chat", "loud", "Hi").stdout == "\\x1b[2J\\x07\\xc2\\x9b\té\n"
    assert cli.json("chat", "loud", "Hi")["text"] == "\x1b[2J\x07\x9b\r\té"
    assert cli("chat", "loud", "Hi", "--stop", "[2J]", "--stop", "2J").stdout == "\\x1b[\n"


def test_on_a_terminal_a_chat_outlives_ctrl_c_and_mistakes(tmp_path):
    # The pipe is too small for the whole reply, so the signal cannot come too late.
    folder = write_reciter(tmp_path / "endless", "\x01", repeats=True)
    keyboard, terminal = pty.openpty()
    command = [CLI, "chat", folder, "--context-length", "4000", "--max-tokens", "3000"]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as chat:
        is_small = fcntl.fcntl(chat.stdout, fcntl.F_SETPIPE_SZ, 4096) == 4096
        os.write(keyboard, b"/nothing\n/lora nobody\nHi\n")
        os.read(chat.stdout.fileno(), 1)
        chat.send_signal(signal.SIGINT)
        os.write(keyboard, b"/help\n\x04")
        reply, messages = chat.communicate()
    os.close(keyboard)
    os.close(terminal)
    assert chat.returncode == 0
    assert len(reply) < 5000 or not is_small
    for part in [b"no command `/nothing`", b"error[lora-name]", b"Ctrl-C stops a reply"]:
        assert part in messages


def test_a_model_with_no_chat_format_can_only_continue_text(cli):
    write_model(cli.folder / "base", template="")
    assert cli("compile", "base", "--target", "cpu", "-o", "base.hrp").stdout.endswith("base.hrp --raw\n")
    cli.fails("chat", "base.hrp", "Hi", code="chat-template", says="template")
    assert cli.json("chat", "base.hrp", "The mill", "--raw", *SHORT)["new_tokens"] == 8


def test_bench_times_the_prompt_the_reply_and_each_layer(home):
    lengths = ["--prompt-tokens", 65, "--reply-tokens", 5, "--runs", 2]
    timing = home.json("bench", "tiny.hrp", *lengths, "--lora", "pirate", "--layers")
    assert (timing["prompt_tokens"], timing["reply_tokens"], timing["runs"]) == (65, 5, 2)
    assert timing["prefill_tokens_per_second"] == pytest.approx(65_000 / timing["first_token_ms"])
    assert timing["generation_tokens_per_second"] > 0 and timing["adapter_load_ms"] > 0
    layers = {layer["name"]: layer for layer in timing["layers"]}
    assert layers["layers.1.mlp.up_proj"]["ms"] > 0 and layers["lm_head"]["prefill_ms"] > 0
    text = home("bench", "tiny", "--layers", "--context-length", 16).stdout
    assert "layers.*.mlp.up_proj" in text and "after a prompt of 8 tokens" in text


@pytest.mark.parametrize(
    ("words", "code", "says"),
    [
        (["run", "tiny.hrp", "Hello"], "file-kind", "headrace chat tiny.hrp"),
        (["chat", EXAMPLE, "Hi"], "file-kind", "not a language model"),
        (["chat", "pirate", "Hi"], "checkpoint-read", "it is an adapter"),
        (["chat", "tiny.hrp", "Hi", "--weight-bits", 8], "usage", "only for compiling"),
        (["chat", "tiny.hrp", "Hi", "--temperature", -1], "usage", "temperature is -1"),
        (["chat", "tiny.hrp", "Hi", "--seed", -1], "usage", "for a random one, leave it out"),
        (["chat", "tiny.hrp", "Hi", "--max-tokens", 0], "usage", "1 or more"),
        (["chat", "tiny.hrp", "Hi", "--stop", ""], "usage", "stop string is empty"),
        (["chat", "tiny.hrp", "Hi", "--raw", "--system", "x"], "usage", "no effect"),
        (["chat", "tiny.hrp", "Hi", "--lora", "=pirate"], "usage", "NAME=DIR"),
        (["chat", "tiny.hrp", "Hi", "--lora", "pirate", "--lora", "pirate/"], "usage", "two adapters"),
        (["chat", "tiny.hrp", "x " * 300], "context-length", "context holds 256"),
        (
            ["bench", "tiny.hrp", "--prompt-tokens", 250, "--reply-tokens", 7],
            "context-length",
            "context of 256",
        ),
        (["bench", "tiny.hrp", "--reply-tokens", 0], "usage", "--reply-tokens is 0"),
        (["bench", "tiny.hrp", "x.npy"], "usage", "made-up prompt"),
        (["bench", EXAMPLE, "--lora", "pirate"], "usage", "only for a language model"),
        (["compile", "tiny", "-o", "x.hrp", "--weight-bits", 5], "usage", "4 or 8"),
        (["compile", "tiny", "-o", "x.hrp", "--context-length", 513], "usage", "at most 512"),
        (["compile", "tiny", "-o", "x.hrp", "--opt-level", 2], "usage", "no effect on a language model"),
    ],
)
def test_mistakes_are_explained(home, words, code, says):
    home.fails(*words, code=code, says=says)


@pytest.mark.parametrize(
    ("settings", "code", "says"),
    [
        ({"model_type": "gpt2"}, "checkpoint-unsupported", "`gpt2`"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "checkpoint-unsupported", "`yarn`"),
        ({"use_sliding_window": True}, "checkpoint-unsupported", "sliding-window"),
        ({"num_hidden_layers": 3}, "checkpoint-read", "model.layers.2"),
        ({"intermediate_size": 128}, "checkpoint-read", "[128,64]"),
        ({"num_key_value_heads": 3}, "checkpoint-read", "cannot share"),
        ({"hidden_size": "wide"}, "checkpoint-read", "hidden_size"),
        ({"num_hidden_layers": 1}, "checkpoint-read", "1 block, but its weights also have `model.layers.1."),
        ({"num_hidden_layers": 2.5}, "checkpoint-read", "2.5 for `num_hidden_layers`, not a whole number"),
        ({"rms_norm_eps": -1}, "checkpoint-read", "-1 for `rms_norm_eps`"),
        ({"rms_norm_eps": 1e300}, "checkpoint-read", "1e+300 for `rms_norm_eps`"),
        ({"rope_scaling": {"type": "linear", "factor": -2}}, "checkpoint-read", "impossible RoPE"),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "checkpoint-unsupported", "partial rotary"),
        ({"rope_parameters": {}, "rope_scaling": {"type": "yarn"}}, "checkpoint-unsupported", "`yarn`"),
        (
            {"rope_parameters": {}, "rope_scaling": {"type": "linear", "factor": 2}},
            "checkpoint-read",
            "`rope_parameters` and `rope_scaling`, which disagree",
        ),
    ],
)
def test_a_config_that_does_not_fit_is_refused(cli, settings, code, says):
    model = write_model(cli.folder / "model")
    (model.folder / "config.json").write_text(json.dumps(model.config | settings))
    cli.fails("compile", "model", "-o", "x.hrp", code=code, says=says)


@pytest.mark.parametrize("shift", [-4, 0, 4])
def test_tensors_that_overlap_are_refused(cli, shift):
    """Together they are no larger than the file."""
    weights = write_model(cli.folder / "model").folder / "model.safetensors"
    content = weights.read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:end])
    queries, keys = (header[f"model.layers.0.self_attn.{name}_proj.weight"]["data_offsets"] for name in "qk")
    keys[:] = [offset - keys[0] + queries[0] + shift for offset in keys]
    text = json.dumps(header).encode()
    weights.write_bytes(len(text).to_bytes(8, "little") + text + content[end:])
    cli.fails("compile", "model", "-o", "x.hrp", code="safetensors-read", says="its tensors overlap, at `")


def test_an_unfinished_download_is_refused(cli):
    weights = write_model(cli.folder / "model").folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    cli.fails("chat", "model", "Hi", code="safetensors-read", says="model.safetensors")
    weights.unlink()
    cli.fails("chat", "model", "Hi", code="checkpoint-read", says="has no model.safetensors")
