#include "formats/checkpoint/checkpoint.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numbers>
#include <set>

#include "base/file.h"
#include "base/group_layout.h"
#include "formats/checkpoint/json_file.h"
#include "kernels/kernels.h"

namespace headrace {
namespace {

Error unsupported_checkpoint(std::string_view what) {
  return {"checkpoint-unsupported", cat("the model has ", what, ", which headrace does not support"),
          "it takes Qwen2, Qwen2.5, Qwen3, Llama 3 and SmolLM2, with float weights"};
}

int64_t config_size(const JsonFile& config, const std::string& key, std::optional<int64_t> otherwise = {}) {
  constexpr int64_t kLargest = 1 << 24;
  const auto size = otherwise ? config.get(key, *otherwise) : config.get<int64_t>(key);
  if (size < 1 || size > kLargest) throw config.fault(cat("gives ", size, " for ", ticked(key)));
  return size;
}

// Llama 3 slows the long waves, keeps the short ones, and blends those between.
double slowed_as_llama3(double frequency, const JsonFile& scaling) {
  const auto low = scaling.get<double>("low_freq_factor");
  const auto high = scaling.get<double>("high_freq_factor");
  const double turns =
      scaling.get<double>("original_max_position_embeddings") * frequency / (2 * std::numbers::pi);
  const double kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
  return frequency * (kept + (1 - kept) / scaling.get<double>("factor"));
}

// `usual_base` is for settings that name none.
std::vector<float> frequencies_of(const JsonFile& rope, double usual_base, int64_t head_size) {
  const auto kind = rope.get("rope_type", rope.get<std::string>("type", "default"));
  if (kind != "default" && kind != "linear" && kind != "llama3")
    throw unsupported_checkpoint(cat("the RoPE scaling ", ticked(kind)));
  const double base = rope.get("rope_theta", usual_base);
  std::vector<float> frequencies;
  for (int64_t channel = 0; channel < head_size; channel += 2) {
    double frequency = std::pow(base, -static_cast<double>(channel) / static_cast<double>(head_size));
    if (kind == "linear") frequency /= rope.get<double>("factor");
    if (kind == "llama3") frequency = slowed_as_llama3(frequency, rope);
    if (!std::isnormal(frequencies.emplace_back(frequency)) || frequency < 0)
      throw rope.fault("has impossible RoPE settings");
  }
  return frequencies;
}

// `transformers` 5 writes `rope_parameters`, and earlier versions `rope_scaling`. Model cards have users add
// the older key by hand, so a file may have both.
std::vector<float> rotary_frequencies(const JsonFile& config, int64_t head_size) {
  const JsonFile newer = config.inner("rope_parameters");
  const JsonFile older = config.inner("rope_scaling");
  for (const JsonFile& settings : {config, newer, older}) {
    if (settings.get("partial_rotary_factor", 1.0) != 1)
      throw unsupported_checkpoint("a partial rotary embedding");
  }
  const double base = newer.get("rope_theta", config.get("rope_theta", 10000.0));
  std::vector<float> frequencies =
      frequencies_of(config.has("rope_parameters") ? newer : older, base, head_size);
  if (config.has("rope_scaling") && frequencies_of(older, base, head_size) != frequencies)
    throw config.fault("has `rope_parameters` and `rope_scaling`, which disagree", "keep only one of them");
  return frequencies;
}

float norm_epsilon_of(const JsonFile& config) {
  const double epsilon = config.get("rms_norm_eps", 1e-6);
  if (epsilon < 0 || epsilon > 1) throw config.fault(cat("gives ", epsilon, " for `rms_norm_eps`"));
  return static_cast<float>(epsilon);
}

DecoderConfig read_decoder_config(const JsonFile& file) {
  DecoderConfig config = {file.get<std::string>("model_type")};
  if (config.architecture != "llama" && config.architecture != "qwen2" && config.architecture != "qwen3")
    throw unsupported_checkpoint(cat("the architecture ", ticked(config.architecture)));
  if (const auto activation = file.get<std::string>("hidden_act", "silu"); activation != "silu")
    throw unsupported_checkpoint(cat("the activation ", ticked(activation)));
  if (file.get("use_sliding_window", false)) throw unsupported_checkpoint("sliding-window attention");
  if (file.has("quantization_config"))
    throw unsupported_checkpoint("weights that another tool has quantized");

  constexpr int64_t kQwen3HeadSize = 128;
  const bool is_qwen3 = config.architecture == "qwen3";
  config.blocks = config_size(file, "num_hidden_layers");
  config.width = config_size(file, "hidden_size");
  config.hidden = config_size(file, "intermediate_size");
  config.heads = config_size(file, "num_attention_heads");
  config.cache_heads = config_size(file, "num_key_value_heads", config.heads);
  config.head_size = config_size(file, "head_dim", is_qwen3 ? kQwen3HeadSize : config.width / config.heads);
  config.vocabulary = config_size(file, "vocab_size");
  config.longest_context = config_size(file, "max_position_embeddings");
  config.norm_epsilon = norm_epsilon_of(file);
  config.ties_embeddings = file.get("tie_word_embeddings", false);
  config.norms_heads = is_qwen3;
  if (config.heads % config.cache_heads != 0)
    throw file.fault(
        cat("has ", config.heads, " heads, which cannot share ", config.cache_heads, " of the cache"));
  if (config.head_size % kStripColumns != 0)
    throw unsupported_checkpoint(cat("heads of ", config.head_size, ", not a multiple of ", kStripColumns));
  for (const int64_t size : {config.width, config.hidden, config.heads * config.head_size}) {
    if (size % kWeightGroup != 0)
      throw unsupported_checkpoint(cat("a layer of ", size, " inputs, not a multiple of ", kWeightGroup));
  }
  config.frequencies = rotary_frequencies(file, config.head_size);
  return config;
}

std::set<std::string> weight_files(const std::filesystem::path& folder) {
  std::error_code unknown;
  if (exists(folder / "model.safetensors", unknown)) return {"model.safetensors"};
  if (!exists(folder / "model.safetensors.index.json", unknown)) {
    throw Error("checkpoint-read",
                cat(ticked(folder.string()), " has no model.safetensors, nor an index of shards"),
                "download the weights too; `save_pretrained` turns a pytorch_model.bin into safetensors");
  }
  const JsonFile index(folder / "model.safetensors.index.json", "checkpoint-read");
  std::set<std::string> files;
  for (const auto& [tensor, file] : index.get<std::map<std::string, std::string>>("weight_map")) {
    if (file.find('/') != std::string::npos) throw index.fault(cat("names a file elsewhere: ", ticked(file)));
    files.insert(file);
  }
  return files;
}

// A tensor that is missing is found when the decoder is built, but one that is left over would not be.
void refuse_extra_blocks(const Checkpoint& checkpoint) {
  const std::string block = cat("model.layers.", checkpoint.config.blocks, ".");
  const auto extra = checkpoint.tensors.lower_bound(block);
  if (extra == checkpoint.tensors.end() || !extra->first.starts_with(block)) return;
  throw Error(
      "checkpoint-read",
      cat("the config of ", ticked(checkpoint.folder), " calls for ",
          count_of(checkpoint.config.blocks, "block"), ", but its weights also have ", ticked(extra->first)),
      "mend `num_hidden_layers`; to drop blocks, load the model and save it again with `save_pretrained`");
}

}  // namespace

Checkpoint read_checkpoint(const std::string& folder) {
  const std::filesystem::path root = folder;
  if (std::error_code unknown; !exists(root / "config.json", unknown)) {
    throw Error("checkpoint-read", cat(ticked(folder), " is a folder, but has no config.json"),
                exists(root / "adapter_config.json", unknown)
                    ? "it is an adapter: compile its base model, and give this folder to --lora"
                    : "give an ONNX file, or the folder of a Hugging Face model");
  }
  Checkpoint checkpoint = {folder, read_decoder_config(JsonFile(root / "config.json", "checkpoint-read"))};
  for (const std::string& file : weight_files(root))
    checkpoint.tensors.merge(parse_safetensors(read_file(root / file), root / file));
  refuse_extra_blocks(checkpoint);
  return checkpoint;
}

}  // namespace headrace
