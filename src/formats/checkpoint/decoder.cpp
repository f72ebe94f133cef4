#include "formats/checkpoint/decoder.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/function_ref.h"
#include "base/group_layout.h"
#include "kernels/kernels.h"

namespace headrace {
namespace {

// The checkpoint's tensors as the layers take them. Each is made once, so that the graphs share it.
class DecoderWeights {
 public:
  explicit DecoderWeights(const Checkpoint& checkpoint) : checkpoint_(checkpoint) {}

  bool has(const std::string& name) const { return checkpoint_.tensors.contains(name); }

  // In its stored type, with rows of zeros to fill its last panel.
  const Tensor& matrix(const std::string& name, int64_t outputs, int64_t inputs) {
    return once(name, [&] { return padded(stored(name, {outputs, inputs})); });
  }
  const Tensor& vector(const std::string& name, int64_t size) {
    return once(name, [&] { return padded(stored(name, {size}).cast(DType::float32)); });
  }
  const Tensor& zeros(int64_t size) {
    return once(cat("zeros ", size), [&] { return Tensor::zeros(DType::float32, {size}); });
  }
  const Tensor& frequencies() {
    return once("frequencies", [&] { return Tensor::of(checkpoint_.config.frequencies); });
  }

 private:
  const Tensor& once(const std::string& key, FunctionRef<Tensor()> make) {
    const auto found = made_.find(key);
    return found != made_.end() ? found->second : made_.emplace(key, make()).first->second;
  }

  const Tensor& stored(const std::string& name, const Shape& shape) const {
    const auto found = checkpoint_.tensors.find(name);
    if (found != checkpoint_.tensors.end() && found->second.shape() == shape &&
        is_float(found->second.dtype()))
      return found->second;
    throw Error("checkpoint-read",
                cat("the config of ", ticked(checkpoint_.folder), " calls for the floats ", ticked(name),
                    " of shape ", shape, ", but its weights have ",
                    has(name) ? to_string(Type::of(found->second)) : "no such tensor"),
                "download the whole model again, into an empty folder");
  }

  static Tensor padded(const Tensor& tensor) {
    const Shape shape = tensor.shape().with(0, round_up(tensor.shape()[0], kPanelRows));
    if (shape == tensor.shape()) return tensor;
    return Tensor::build(tensor.dtype(), shape, [&](std::byte* data) {
      std::memcpy(data, tensor.bytes().data(), tensor.bytes().size());
    });
  }

  const Checkpoint& checkpoint_;
  TensorsByName made_;
};

class DecoderWriter {
 public:
  DecoderWriter(const DecoderConfig& config, const DecoderOptions& options, DecoderWeights& weights,
                std::vector<std::string>& modules)
      : config_(config), options_(options), weights_(weights), modules_(modules) {}

  Graph write(DecoderEntry entry) && {
    const Dim count = entry == DecoderEntry::decode ? Dim(1) : Dim::up_to(options_.most_tokens);
    const ValueId tokens = graph_.add_input("tokens", {DType::int64, Shape{1}.with(0, count)});
    position_ = graph_.add_input("position", {DType::int64, {}});
    const std::string table = "model.embed_tokens";
    ValueId x = add(table, "", Embedding{}, {matrix(table, config_.vocabulary, config_.width), tokens});
    graph_.annotate(*graph_.value(x).producer).device = Device::host;
    for (int64_t block = 0; block < config_.blocks; ++block)
      x = feed_forward(cat("model.layers.", block), attention(cat("model.layers.", block), x));
    if (entry == DecoderEntry::prefill)
      x = add("model.norm", ".last", Gather{0}, {x, graph_.add_constant(Tensor::of<int64_t>({-1}))});
    x = linear("lm_head", norm("model.norm", x), config_.vocabulary, {},
               config_.ties_embeddings ? table : "lm_head");
    if (graph_.shape(x)[1] != config_.vocabulary)
      x = add("lm_head", ".vocabulary", Slice{{{1, 0, config_.vocabulary}}}, {x});
    graph_.add_output("logits", x);
    return std::move(graph_);
  }

 private:
  ValueId attention(const std::string& block, ValueId x) {
    const std::string module = block + ".self_attn";
    const ValueId normal = norm(block + ".input_layernorm", x);
    const auto project = [&](const std::string& letter, int64_t heads) {
      return linear(cat(module, ".", letter, "_proj"), normal, heads * config_.head_size);
    };
    const auto turned = [&](const std::string& letter, int64_t heads) {
      const ValueId projected = norm_heads(cat(module, ".", letter, "_norm"), project(letter, heads));
      return add(module, cat(".", letter, "_rotary"), Rotary{},
                 {projected, graph_.add_constant(weights_.frequencies()), position_});
    };
    const ValueId queries = turned("q", config_.heads);
    const ValueId keys = cached(module, ".keys", turned("k", config_.cache_heads));
    const ValueId values = cached(module, ".values", project("v", config_.cache_heads));
    const CausalAttention attend = {config_.head_size, 1 / std::sqrt(static_cast<float>(config_.head_size))};
    return linear(module + ".o_proj", add(module, "", attend, {queries, keys, values, position_}),
                  config_.width, x);
  }

  ValueId feed_forward(const std::string& block, ValueId x) {
    const std::string module = block + ".mlp";
    const ValueId normal = norm(block + ".post_attention_layernorm", x);
    const ValueId gate = add(module, ".act_fn", Unary{Activation::of(Math::silu)},
                             {linear(module + ".gate_proj", normal, config_.hidden)});
    const ValueId gated = add(module, ".gated", Binary{Math::multiply},
                              {gate, linear(module + ".up_proj", normal, config_.hidden)});
    return linear(module + ".down_proj", gated, config_.width, x);
  }

  ValueId linear(const std::string& module, ValueId x, int64_t outputs, std::optional<ValueId> residual = {},
                 const std::string& weights_of = {}) {
    const int64_t inputs = graph_.shape(x)[1];
    const int64_t padded = round_up(outputs, kPanelRows);
    const Tensor& bias =
        weights_.has(module + ".bias") ? weights_.vector(module + ".bias", outputs) : weights_.zeros(padded);
    std::vector<ValueId> operands = {x, matrix(weights_of.empty() ? module : weights_of, outputs, inputs),
                                     graph_.add_constant(bias)};
    if (residual) operands.push_back(*residual);
    const ValueId base = add(module, "", Dense{}, operands);
    if (options_.adapter_rank == 0) return base;

    const int64_t strips = ceil_div(options_.adapter_rank, kStripColumns);
    const auto slot = [&](const std::string& name, const Shape& shape) {
      return graph_.add_value({{options_.adapter_dtype, shape}, Storage::slot, module + name});
    };
    const Shape down = Shape{0, inputs, kStripColumns}.with(0, Dim::up_to(strips));
    const Shape up =
        Shape{padded / kStripColumns, 0, kStripColumns}.with(1, Dim::up_to(strips * kStripColumns));
    return add(module, ".lora", LowRank{}, {base, x, slot(".down", down), slot(".up", up)});
  }

  ValueId norm(const std::string& module, ValueId x) {
    const int64_t channels = graph_.shape(x).channels();
    return add(module, "", LayerNorm{.centre = false, .epsilon = config_.norm_epsilon},
               {x, graph_.add_constant(weights_.vector(module + ".weight", channels)),
                graph_.add_constant(weights_.zeros(channels))});
  }

  ValueId norm_heads(const std::string& module, ValueId x) {
    if (!config_.norms_heads) return x;
    const ValueId heads = add(module, ".split", Reshape{{-1, config_.head_size}}, {x});
    return add(module, ".join", Reshape{{-1, graph_.shape(x)[1]}}, {norm(module, heads)});
  }

  ValueId cached(const std::string& module, const std::string& part, ValueId rows) {
    const Type cache = {DType::float32, {options_.context_length, graph_.shape(rows)[1]}};
    return add(module, part, UpdateState{0},
               {graph_.add_value({cache, Storage::state, module + part}), rows, position_});
  }

  ValueId matrix(const std::string& module, int64_t outputs, int64_t inputs) {
    return graph_.add_constant(weights_.matrix(module + ".weight", outputs, inputs));
  }

  // A layer that does `part` of a module's work, and is named after both.
  ValueId add(const std::string& module, const std::string& part, Op op, std::vector<ValueId> inputs) {
    const ValueId result = graph_.add(std::move(op), std::move(inputs));
    const auto origin = std::ranges::find(modules_, module) - modules_.begin();
    if (origin == std::ssize(modules_)) modules_.push_back(module);
    Node& node = graph_.annotate(*graph_.value(result).producer);
    node.origins = {static_cast<int>(origin)};
    node.device = Device::npu;
    node.name = (module.starts_with("model.") ? module.substr(module.find('.') + 1) : module) + part;
    return result;
  }

  const DecoderConfig& config_;
  const DecoderOptions& options_;
  DecoderWeights& weights_;
  std::vector<std::string>& modules_;
  Graph graph_;
  ValueId position_{};
};

}  // namespace

DecoderGraphs build_decoder(const Checkpoint& checkpoint, const DecoderOptions& options) {
  DecoderWeights weights(checkpoint);
  DecoderGraphs decoder;
  for (const DecoderEntry entry : {DecoderEntry::prefill, DecoderEntry::decode, DecoderEntry::score})
    decoder.graphs.push_back(
        DecoderWriter(checkpoint.config, options, weights, decoder.modules).write(entry));
  return decoder;
}

}  // namespace headrace
