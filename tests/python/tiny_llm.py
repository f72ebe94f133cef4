"""Tiny seeded language models as Hugging Face folders, and a NumPy forward pass to judge their logits by.

model = write_model(tmp_path / "model", "qwen2", shards=2, dtype="bfloat16", tied=True)
model.logits(model.encode("Hello"), lora={"model.layers.0.mlp.up_proj": (a, b, scale)})
"""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

# "llama" is Llama 3, with its RoPE scaling. "smollm2" has that architecture, with ChatML.
FAMILIES = ("qwen2", "qwen3", "llama", "smollm2")

CHATML_TEMPLATE = """\
{%- if messages[0].role != 'system' %}
    {{- '<|im_start|>system\\nYou are a tiny model.<|im_end|>\\n' }}
{%- endif %}
{%- for turn in messages %}
    {{- '<|im_start|>' ~ turn.role ~ '\\n' ~ turn.content ~ '<|im_end|>\\n' }}
{%- endfor %}
{{- '<|im_start|>assistant\\n' if add_generation_prompt else '' }}"""

# No default system prompt. Only the answers to the last question keep their reasoning.
THINKING_TEMPLATE = """\
{%- set seen = namespace(question=messages | length - 1) %}
{%- for turn in messages %}
    {%- if turn.role == 'user' %}{% set seen.question = loop.index0 %}{% endif %}
{%- endfor %}
{%- for turn in messages %}
    {%- set text = turn.content %}
    {%- if turn.role == 'assistant' %}
        {%- set thought = '' %}
        {%- if '</think>' in text %}
            {%- set thought = text.split('</think>')[0].split('<think>')[-1].strip('\\n') %}
            {%- set text = text.split('</think>')[-1].lstrip('\\n') %}
        {%- endif %}
        {%- if loop.index0 > seen.question and (thought or loop.last) %}
            {%- set text = '<think>\\n' + thought + '\\n</think>\\n\\n' + text.lstrip('\\n') %}
        {%- endif %}
    {%- endif %}
    {{- '<|im_start|>' + turn.role + '\\n' + text + '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}
{%- if enable_thinking is defined and not enable_thinking %}{{ '<think>\\n\\n</think>\\n\\n' }}{% endif %}"""

# Every chat opens with a dated system turn, and messages are trimmed.
LLAMA_TEMPLATE = """\
{%- set has_system = messages[0]['role'] == 'system' %}
{{- bos_token + '<|start_header_id|>system<|end_header_id|>\\n\\n' }}
{{- 'Today Date: ' + (date_string if date_string is defined else '1 Jan 2025') + '\\n\\n' }}
{{- (messages[0]['content'] | trim if has_system else '') + '<|eot_id|>' }}
{%- for turn in (messages[1:] if has_system else messages) %}
    {{- '<|start_header_id|>' + turn['role'] + '<|end_header_id|>\\n\\n' }}
    {{- turn['content'] | trim + '<|eot_id|>' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}{% endif %}"""

TEMPLATES = {
    "qwen2": CHATML_TEMPLATE,
    "qwen3": THINKING_TEMPLATE,
    "llama": LLAMA_TEMPLATE,
    "smollm2": CHATML_TEMPLATE,
}

TRAINING_TEXT = """\
The mill stands where the river bends, and the headrace brings the water to its wheel.
"It's turning," she said. "We'll have flour by noon, and they've ordered 1250 sacks for 2025!"
system user assistant: You are a tiny model. Hello there, what is the weather like today?
def grind(wheat):\n    for grain in wheat:\n        yield grain * 3.14  # slowly...\n\n\n
Le café du moulin est très agréable. Größe und Maß. Вода крутит колесо. 水车在河边转动。 🙂🙂 👍
"""


def word_pattern(digits):
    return (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
        + digits
        + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )


@functools.cache
def _tokenizer_json(family, size):
    tokenizer = Tokenizer(models.BPE(ignore_merges=family == "llama"))
    if family == "smollm2":
        steps = [pre.Digits(individual_digits=True), pre.ByteLevel(add_prefix_space=False)]
    else:
        words = Regex(word_pattern(r"\p{N}{1,3}" if family == "llama" else r"\p{N}"))
        steps = [pre.Split(words, "isolated"), pre.ByteLevel(add_prefix_space=False, use_regex=False)]
    tokenizer.pre_tokenizer = pre.Sequence(steps)
    tokenizer.decoder = decoders.ByteLevel()
    if family.startswith("qwen"):
        tokenizer.normalizer = normalizers.NFC()

    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    if family == "llama":
        names = ["begin_of_text", "end_of_text", "start_header_id", "end_header_id", "eot_id"]
        special = [f"<|{name}|>" for name in names]
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        initial_alphabet=pre.ByteLevel.alphabet(),
        special_tokens=special if family == "smollm2" else [],  # only it has them first
        show_progress=False,
    )
    tokenizer.train_from_iterator([TRAINING_TEXT], trainer)
    tokenizer.add_special_tokens(special)
    if family == "qwen3":
        tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("<think>", "</think>")])
    if family == "llama":
        begin = (special[0], tokenizer.token_to_id(special[0]))
        template = processors.TemplateProcessing(single=f"{begin[0]} $A", special_tokens=[begin])
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(trim_offsets=False), template])
    return tokenizer.to_str()


def make_tokenizer(family, size=400):
    """Byte-level BPE, set up as the family's is, with `size` tokens and a few added ones."""
    return Tokenizer.from_str(_tokenizer_json(family, size))


def as_stored(array, dtype):
    """The float32 values that are left of an array once it is stored in `dtype`."""
    array = np.asarray(array, np.float32)
    if dtype == "bfloat16":
        return ((array.view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)
    return array.astype(dtype).astype(np.float32)


def write_safetensors(path, tensors, dtype="float32"):
    header, blobs, offset = {"__metadata__": {"format": "pt"}}, [], 0
    for name, array in tensors.items():
        values = as_stored(array, dtype)
        stored = (values.view(np.uint32) >> 16).astype("<u2") if dtype == "bfloat16" else values.astype(dtype)
        blobs.append(stored.tobytes())
        header[name] = {
            "dtype": {"float32": "F32", "float16": "F16", "bfloat16": "BF16"}[dtype],
            "shape": list(values.shape),
            "data_offsets": [offset, offset + stored.nbytes],
        }
        offset += stored.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + b"".join(blobs))


def head_size(config):
    return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]


def linear_shapes(config):
    """(outputs, inputs) of each linear layer in the blocks, by its module's name."""
    width, hidden = config["hidden_size"], config["intermediate_size"]
    queries = config["num_attention_heads"] * head_size(config)
    keys = config["num_key_value_heads"] * head_size(config)
    shapes = {
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "mlp.gate_proj": (hidden, width),
        "mlp.up_proj": (hidden, width),
        "mlp.down_proj": (width, hidden),
    }
    blocks = range(config["num_hidden_layers"])
    return {f"model.layers.{block}.{name}": shape for block in blocks for name, shape in shapes.items()}


def _rotary_frequencies(config):
    size = head_size(config)
    frequencies = config["rope_theta"] ** -(np.arange(0, size, 2) / size)
    scaling = config.get("rope_scaling")
    if not scaling:
        return frequencies
    slow = frequencies / scaling["factor"]
    if scaling["rope_type"] == "linear":
        return slow
    waves = scaling["original_max_position_embeddings"] / (2 * np.pi / frequencies)
    share = np.interp(waves, [scaling["low_freq_factor"], scaling["high_freq_factor"]], [0, 1])
    return share * frequencies + (1 - share) * slow


@dataclass
class TinyModel:
    folder: Path
    config: dict
    weights: dict  # float32, with the values that the files hold
    tokenizer: Tokenizer
    template: str

    def encode(self, text):
        """With the begin token, if the family has one."""
        return self.tokenizer.encode(text).ids

    def linear_shapes(self):
        return linear_shapes(self.config)

    def chat_text(self, messages):
        """The prompt for a list of {"role", "content"}."""
        return render_template(self.template, messages)

    def chat_tokens(self, messages):
        return self.tokenizer.encode(self.chat_text(messages), add_special_tokens=False).ids

    def logits(self, tokens, lora=None):
        """float32 [tokens, vocabulary], computed in float64.

        `lora` maps a module's name, which may be "lm_head", to (A [rank, inputs], B [outputs, rank], scale).
        """
        config, count, size = self.config, len(tokens), head_size(self.config)
        weights = {"lm_head.weight": self.weights["model.embed_tokens.weight"], **self.weights}
        angles = np.arange(count)[:, None] * _rotary_frequencies(config)

        def linear(module, x):
            y = x @ weights[f"{module}.weight"].T + weights.get(f"{module}.bias", 0)
            if lora and module in lora:
                a, b, scale = lora[module]
                y = y + scale * (x @ a.T) @ b.T
            return y

        def norm(module, x):
            mean_square = (x * x).mean(-1, keepdims=True)
            return x / np.sqrt(mean_square + config["rms_norm_eps"]) * weights[f"{module}.weight"]

        def heads(prefix, x):
            x = linear(f"{prefix}_proj", x).reshape(count, -1, size).transpose(1, 0, 2)
            x = norm(f"{prefix}_norm", x) if f"{prefix}_norm.weight" in weights else x
            return np.repeat(x, config["num_attention_heads"] // len(x), axis=0)

        def turned(x):
            pairs = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * np.exp(1j * angles)
            return np.concatenate([pairs.real, pairs.imag], -1)

        x = weights["model.embed_tokens.weight"][np.asarray(tokens)].astype(np.float64)
        for index in range(config["num_hidden_layers"]):
            block = f"model.layers.{index}"
            normal = norm(f"{block}.input_layernorm", x)
            q, k, v = (heads(f"{block}.self_attn.{letter}", normal) for letter in "qkv")
            scores = turned(q) @ turned(k).transpose(0, 2, 1) / np.sqrt(size)
            shares = np.exp(scores - scores.max(-1, keepdims=True)) * np.tri(count)
            mixed = shares / shares.sum(-1, keepdims=True) @ v
            x = x + linear(f"{block}.self_attn.o_proj", mixed.transpose(1, 0, 2).reshape(count, -1))
            normal = norm(f"{block}.post_attention_layernorm", x)
            gate, up = linear(f"{block}.mlp.gate_proj", normal), linear(f"{block}.mlp.up_proj", normal)
            x = x + linear(f"{block}.mlp.down_proj", gate / (1 + np.exp(-gate)) * up)
        return linear("lm_head", norm("model.norm", x)).astype(np.float32)


def render_template(template, messages, **variables):
    """As `transformers` renders a chat template, up to the opening of the assistant's turn."""
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    variables = {"bos_token": "<|begin_of_text|>", "add_generation_prompt": True, "tools": None, **variables}
    # `transformers` adds this tag, which prints its body.
    template = template.replace("{% generation %}", "{% if 1 %}").replace("endgeneration", "endif")
    return environment.from_string(template).render(messages=messages, **variables)


def _config(family, tokenizer, tied, dtype):
    kind = family if family.startswith("qwen") else "llama"
    config = {
        "architectures": [f"{kind.capitalize()}ForCausalLM"],
        "model_type": kind,
        "hidden_act": "silu",
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 512,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000.0,
        "tie_word_embeddings": tied,
        "torch_dtype": dtype,
        # Qwen's models have more rows than their tokenizers have tokens.
        "vocab_size": tokenizer.get_vocab_size() + (13 if kind != "llama" else 0),
        "eos_token_id": tokenizer.token_to_id("<|end_of_text|>" if family == "llama" else "<|endoftext|>"),
    }
    if family == "qwen3":
        config["head_dim"] = 32
    if family == "llama":
        config["bos_token_id"] = tokenizer.token_to_id("<|begin_of_text|>")
        config["rope_scaling"] = {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 128,
        }
    return config


def _weights(config, random):
    width, vocabulary = config["hidden_size"], config["vocab_size"]

    def normal(*shape, deviation):
        return random.standard_normal(shape, np.float32) * np.float32(deviation)

    weights = {"model.embed_tokens.weight": normal(vocabulary, width, deviation=2 / np.sqrt(width))}
    if not config["tie_word_embeddings"]:
        weights["lm_head.weight"] = normal(vocabulary, width, deviation=2 / np.sqrt(width))
    for module, (outputs, inputs) in linear_shapes(config).items():
        weights[f"{module}.weight"] = normal(outputs, inputs, deviation=1 / np.sqrt(inputs))
        if config["model_type"] == "qwen2" and module.endswith(("q_proj", "k_proj", "v_proj")):
            weights[f"{module}.bias"] = normal(outputs, deviation=0.2)
    norms = {"model.norm": width}
    for index in range(config["num_hidden_layers"]):
        block = f"model.layers.{index}"
        norms |= {f"{block}.{name}_layernorm": width for name in ("input", "post_attention")}
        if config["model_type"] == "qwen3":
            norms |= {f"{block}.self_attn.{letter}_norm": head_size(config) for letter in "qk"}
    return weights | {f"{name}.weight": 1 + normal(size, deviation=0.1) for name, size in norms.items()}


def write_model(
    folder, family="qwen2", *, seed=0, shards=1, dtype="float32", tied=False, template=None, **settings
):
    """Writes the folder. `settings` replace keys of config.json, and a `template` of "" leaves it out."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = make_tokenizer(family)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = _config(family, tokenizer, tied, dtype) | settings
    weights = _weights(config, np.random.default_rng(seed))
    weights = {name: as_stored(array, dtype) for name, array in weights.items()}
    template = TEMPLATES[family] if template is None else template

    end = "<|eot_id|>" if family == "llama" else "<|im_end|>"
    tokenizer_config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": end}
    if family == "llama":
        tokenizer_config["bos_token"] = "<|begin_of_text|>"
    if template:
        tokenizer_config["chat_template"] = template
    files = {
        "config.json": config,
        "generation_config.json": {"eos_token_id": [tokenizer.token_to_id(end)]},
        "tokenizer_config.json": tokenizer_config,
    }
    names = [f"model-{shard + 1:05}-of-{shards:05}.safetensors" for shard in range(shards)]
    names = names if shards > 1 else ["model.safetensors"]
    places = {tensor: names[index % shards] for index, tensor in enumerate(weights)}
    for name in names:
        write_safetensors(folder / name, {key: weights[key] for key in places if places[key] == name}, dtype)
    if shards > 1:
        files["model.safetensors.index.json"] = {"metadata": {}, "weight_map": places}
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=2))
    return TinyModel(folder, config, weights, tokenizer, template)
