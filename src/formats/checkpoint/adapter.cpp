#include "formats/checkpoint/adapter.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "formats/checkpoint/peft.h"
#include "kernels/kernels.h"
#include "program/attachments.h"

namespace headrace {
namespace {

// A carried adapter is two attachments, with these before its name.
constexpr std::string_view kCarriedConfig = "adapter_config:";
constexpr std::string_view kCarriedWeights = "adapter_weights:";

struct SlottedLayers {
  LinearSizes sizes;
  DType dtype = DType::float32;
};

SlottedLayers slotted_layers(const Program& program) {
  if (reserved_rank(program) == 0) {
    throw Error("adapter-no-slots", cat(ticked(program.name), " has no slots for an adapter"),
                is_language_model(program) ? "compile it again without --lora-rank 0, or with --merge-lora"
                                           : "only a language model takes one");
  }
  SlottedLayers layers = {.dtype = program.slots.front().type.dtype};
  for (const auto& [name, type] : program.slots) {
    if (type.shape.rank() != 3) continue;
    const std::string module = name.substr(0, name.rfind('.'));
    if (name.ends_with(".down")) layers.sizes[module].inputs = type.shape[1];
    if (name.ends_with(".up")) layers.sizes[module].outputs = type.shape[0] * kStripColumns;
  }
  // Its slot is padded to whole strips.
  if (const Function& main = program.main(); layers.sizes.contains(kLogitsModule) && !main.outputs.empty())
    layers.sizes[kLogitsModule].outputs = main.type(main.outputs[0].value).shape.channels();
  return layers;
}

struct FloatMatrix {
  explicit FloatMatrix(const Tensor& tensor)
      : rows(tensor.shape()[0]), columns(tensor.shape()[1]), values(tensor.to_vector<float>()) {}

  // `factor` times the matrix, as [rows / n, depth, n] for n = kStripColumns, and padded with zeros.
  Tensor in_strips(float factor, int64_t depth, DType dtype) const {
    const Shape shape = {ceil_div(rows, kStripColumns), depth, kStripColumns};
    std::vector<float> strip(depth * kStripColumns);
    return Tensor::build(dtype, shape, [&](std::byte* out) {
      for (int64_t first = 0; first < rows; first += kStripColumns) {
        if (first + kStripColumns > rows) std::ranges::fill(strip, 0.0F);
        for (int64_t row = first; row < std::min(rows, first + kStripColumns); ++row) {
          const float* from = &values[row * columns];
          float* to = &strip[row - first];
          for (int64_t column = 0; column < columns; ++column)
            to[column * kStripColumns] = from[column] * factor;
        }
        convert_elements(DType::float32, strip.data(), dtype, out + first * depth * size_of(dtype),
                         std::ssize(strip));
      }
    });
  }

  int64_t rows;
  int64_t columns;
  std::vector<float> values;
};

void add_slot_tensors(const LoraLayer& layer, DType dtype, std::vector<NamedTensor>& tensors) {
  const FloatMatrix down(layer.down);
  const FloatMatrix up(layer.up);
  const double largest_down = largest_weight(down.values, layer.module);
  const double largest_up = largest_weight(up.values, layer.module) * std::abs(layer.scale);
  constexpr double kLargestProduct = 1e8;
  if (largest_down * largest_up > kLargestProduct) {
    throw Error(
        "adapter-read",
        cat("the adapter changes weights of ", ticked(layer.module), " by ", largest_down * largest_up),
        "its training has diverged, or `lora_alpha` is wrong");
  }
  // Only their product matters, so a power of two that evens their sizes keeps both within float16's range.
  const bool is_nothing = largest_down * largest_up < 1e-30;
  const double shift = is_nothing ? 0 : std::exp2(std::round(std::log2(largest_up / largest_down) / 2));
  tensors.push_back({layer.module + ".down", down.in_strips(static_cast<float>(shift), down.columns, dtype)});
  tensors.push_back(
      {layer.module + ".up", up.in_strips(is_nothing ? 0 : static_cast<float>(layer.scale / shift),
                                          round_up(up.columns, kStripColumns), dtype)});
}

std::optional<PeftFiles> carried_files(const Program& program, const std::string& name) {
  const auto config = std::ranges::find(program.attachments, cat(kCarriedConfig, name), &Attachment::name);
  const auto weights = std::ranges::find(program.attachments, cat(kCarriedWeights, name), &Attachment::name);
  if (config == program.attachments.end() || weights == program.attachments.end()) return std::nullopt;
  return PeftFiles{name, config->bytes.bytes(), weights->bytes.bytes()};
}

PeftFiles files_of(const std::string& folder, const Program& program) {
  if (std::error_code unknown; !std::filesystem::exists(folder, unknown)) {
    if (std::optional<PeftFiles> files = carried_files(program, folder)) return *std::move(files);
    if (const std::vector<std::string> names = carried_adapters(program); !names.empty()) {
      throw Error("adapter-read", cat("there is no folder ", ticked(folder), ", nor an adapter of that name"),
                  cat("the program carries ", printable(join(names))));
    }
  }
  return open_peft_folder(folder);
}

std::vector<NamedTensor> slot_tensors(const PeftFiles& files, const Program& program, Reporter& reporter) {
  const SlottedLayers slotted = slotted_layers(program);
  const LoraAdapter adapter = read_lora(files, slotted.sizes, reporter);
  std::vector<NamedTensor> tensors;
  int64_t rank = 0;
  for (const LoraLayer& layer : adapter.layers) {
    add_slot_tensors(layer, slotted.dtype, tensors);
    rank = std::max(rank, layer.rank());
  }
  if (program.mapping && rank > reserved_rank(program)) {
    reporter.note("adapter-rank",
                  cat(ticked(files.name), " has rank ", rank, ", and the mapping has room for ",
                      reserved_rank(program), ": it runs on the CPU, but would not fit that mapping"),
                  cat("compile with --lora-rank ", rank, " to map it"));
  }
  files.weights.evict();
  return tensors;
}

}  // namespace

std::vector<NamedTensor> load_adapter(const std::string& folder, const Program& program, Reporter& reporter) {
  return slot_tensors(files_of(folder, program), program, reporter);
}

int64_t reserved_rank(const Program& program) {
  for (const auto& [name, type] : program.slots) {
    if (name.ends_with(".up") && type.shape.rank() == 3) return type.shape[1];
  }
  return 0;
}

void carry_adapter(Program& program, const std::string& name, const std::string& folder, Reporter& reporter) {
  if (name.empty() || name.find_first_of("=/") != std::string::npos || printable(name) != name)
    throw Error("usage", cat(ticked(name), " cannot be an adapter's name"), "give a word with no `=` or `/`");
  const PeftFiles files = open_peft_folder(folder);
  slot_tensors(files, program, reporter);  // refuses one that could not be loaded
  for (const auto& [kind, bytes] :
       {std::pair(kCarriedConfig, files.config), {kCarriedWeights, files.weights}}) {
    const std::string key = cat(kind, name);
    std::erase_if(program.attachments, [&](const Attachment& other) { return other.name == key; });
    attach(program, key, std::string(bytes.text()));
  }
}

std::vector<std::string> carried_adapters(const Program& program) {
  std::vector<std::string> names;
  for (const Attachment& attachment : program.attachments) {
    if (attachment.name.starts_with(kCarriedConfig))
      names.push_back(attachment.name.substr(kCarriedConfig.size()));
  }
  return names;
}

void copy_adapters(const Program& from, Program& to) {
  for (const Attachment& attachment : from.attachments) {
    if (attachment.name.starts_with(kCarriedConfig) || attachment.name.starts_with(kCarriedWeights))
      to.attachments.push_back(attachment);
  }
}

}  // namespace headrace
