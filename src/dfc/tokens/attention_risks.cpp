// Attention that resembles what has failed to compile. No limit is known, so these are warnings.
#include <algorithm>

#include "dfc/rules/sources.h"
#include "dfc/surgery/nodes.h"
#include "dfc/tokens/rules.h"

namespace headrace::tokens {
namespace {

struct AttentionSite {
  const SourceNode* scoring = nullptr;  // queries times keys
  const SourceNode* softmax = nullptr;
  const SourceNode* mixing = nullptr;  // weights times values
  int64_t queries = 0;
  int64_t keys = 0;
};

bool only_moves(const SourceNode& node) {
  return is_one_of(node,
                   {"Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"});
}

// Scales, masks and guards put a few nodes between a Softmax and its products.
constexpr int kMostNodesBetween = 6;

const SourceNode* nearest_product(const Survey& survey, const SourceNode& from, bool is_forward,
                                  int depth = 0) {
  std::vector<const SourceNode*> neighbours;
  if (is_forward) {
    std::ranges::copy(survey.consumers(from.outputs[0]), std::back_inserter(neighbours));
  } else {
    for (const std::string& input : from.inputs) neighbours.push_back(survey.producer(input));
  }
  for (const SourceNode* next : neighbours) {
    if (next == nullptr || !survey.is_on_chip(*next)) continue;
    if (multiplies_activations(survey, *next)) return next;
    if (depth == kMostNodesBetween || is_one_of(*next, {"Conv", "Gemm", "MatMul"})) continue;
    if (const SourceNode* found = nearest_product(survey, *next, is_forward, depth + 1)) return found;
  }
  return nullptr;
}

std::vector<AttentionSite> attention_sites(const Survey& survey) {
  std::vector<AttentionSite> sites;
  for (const SourceNode* softmax : survey.chip_nodes("Softmax")) {
    const Shape scores = shape_of(survey, softmax->inputs[0]);
    const SourceNode* scoring = nearest_product(survey, *softmax, false);
    const SourceNode* mixing = nearest_product(survey, *softmax, true);
    if (scores.rank() < 2 || scoring == nullptr || mixing == nullptr) continue;
    const int axis = softmax_axis(survey, *softmax);
    sites.push_back({scoring, softmax, mixing, scores[axis == scores.rank() - 1 ? -2 : -1], scores[axis]});
  }
  return sites;
}

// A match for each attention of which `applies` holds.
std::vector<Match> attention_matches(const Survey& survey,
                                     const std::function<bool(const AttentionSite&)>& applies) {
  std::vector<Match> matches;
  for (const AttentionSite& site : attention_sites(survey)) {
    if (applies(site))
      matches.push_back({{site.scoring, site.softmax, site.mixing},
                         cat(site.queries, " queries attend to ", site.keys, " keys")});
  }
  return matches;
}

// 1600 tokens have compiled, and 3600 have not.
constexpr int64_t kMostCompiledTokens = 1600;

std::vector<Match> find_long_attention(const Survey& survey) {
  return attention_matches(survey, [](const AttentionSite& site) {
    return std::min(site.queries, site.keys) > kMostCompiledTokens;
  });
}

std::vector<Match> find_large_cross_attention(const Survey& survey) {
  return attention_matches(survey, [](const AttentionSite& site) {
    constexpr int64_t kFailingScores = int64_t{4096} * 144;
    const auto [fewer, more] = std::minmax(site.queries, site.keys);
    return fewer <= kMostCompiledTokens && more > kMostCompiledTokens && fewer * more >= kFailingScores;
  });
}

// The last node that computes anything on the way to a tensor, or null if that is outside the reader's part.
const SourceNode* computing_source(const Survey& survey, const SourceNode& reader,
                                   const std::string& tensor) {
  const SourceNode* node = survey.producer(tensor);
  if (!shares_part(survey, reader, node)) return nullptr;
  return only_moves(*node) ? computing_source(survey, reader, node->inputs[0]) : node;
}

std::vector<Match> find_attention_on_inputs(const Survey& survey) {
  return attention_matches(survey, [&survey](const AttentionSite& site) {
    constexpr int64_t kFailingInputTokens = 784;
    const auto is_input = [&](const std::string& tensor) {
      return computing_source(survey, *site.scoring, tensor) == nullptr;
    };
    return site.keys >= kFailingInputTokens && std::ranges::any_of(site.scoring->inputs, is_input);
  });
}

// Its values come from a Conv and are also read for a position encoding; its masks are upsampled by a
// ConvTranspose, or by the DepthToSpace that repairs one.
std::vector<Match> find_segmentation_attention(const Survey& survey) {
  if (survey.chip_nodes("ConvTranspose").empty() && survey.chip_nodes("DepthToSpace").empty()) return {};
  return attention_matches(survey, [&survey](const AttentionSite& site) {
    return std::ranges::any_of(site.mixing->inputs, [&](const std::string& tensor) {
      const SourceNode* source = computing_source(survey, *site.mixing, tensor);
      return source != nullptr && is_one_of(*source, {"Conv", "BatchNormalization"}) &&
             survey.consumers(tensor).size() > 1;
    });
  });
}

// 42M weights with 516 tokens timed out, while ViT-B has 86M with 197 tokens and compiles.
std::vector<Match> find_slow_transformers(const Survey& survey) {
  constexpr int64_t kSlowWeights = 40'000'000;
  constexpr int64_t kSlowTokens = 512;
  std::map<int, int64_t> weights;
  for (const SourceNode* node : survey.chip_nodes()) {
    const Tensor* values =
        is_one_of(*node, {"Conv", "Gemm", "MatMul"}) ? survey.constant_input(*node, 1) : nullptr;
    if (values != nullptr) weights[survey.parted().part_of(*node)] += values->size();
  }
  std::vector<Match> matches;
  for (const AttentionSite& site : attention_sites(survey)) {
    const int64_t count = weights[survey.parted().part_of(*site.softmax)];
    if (site.queries >= kSlowTokens && count >= kSlowWeights)
      matches.push_back(
          {{site.softmax}, cat(site.queries, " tokens go through ", count / 1'000'000, "M weights")});
  }
  return matches;
}

// The Softmaxes of the attentions that a mask or a rotation reaches, with no weights on its way there.
std::vector<const SourceNode*> attentions_fed_by(const Survey& survey, const std::string& input,
                                                 const std::vector<AttentionSite>& sites) {
  std::set<const SourceNode*> reached;
  for (std::vector<std::string> waiting = {input}; !waiting.empty();) {
    const std::string tensor = std::move(waiting.back());
    waiting.pop_back();
    for (const SourceNode* reader : survey.consumers(tensor)) {
      const bool has_weights =
          is_one_of(*reader, {"Conv", "Gemm", "MatMul"}) && !multiplies_activations(survey, *reader);
      if (has_weights || !survey.is_on_chip(*reader) || !reached.insert(reader).second) continue;
      if (reader->op != "Softmax") std::ranges::copy(reader->outputs, std::back_inserter(waiting));
    }
  }
  std::vector<const SourceNode*> fed;
  for (const AttentionSite& site : sites) {
    if (reached.contains(site.softmax)) fed.push_back(site.softmax);
  }
  return fed;
}

// The two failing models have 24 and 28 blocks.
std::vector<Match> find_shared_block_inputs(const Survey& survey) {
  constexpr size_t kFailingBlocks = 24;
  const std::vector<AttentionSite> sites = attention_sites(survey);
  std::vector<Match> matches;
  for (const SourcePort& port : survey.model().graph.inputs) {
    const std::vector<const SourceNode*> fed = attentions_fed_by(survey, port.name, sites);
    if (fed.size() >= kFailingBlocks)
      matches.push_back({fed, cat("the input ", ticked(port.name), " goes to ", fed.size(), " attentions")});
  }
  return matches;
}

}  // namespace

std::vector<Rule> attention_risk_rules() {
  return {
      {{.code = "long-attention",
        .severity = Severity::warning,
        .title = "Attention over thousands of tokens",
        .dfc_error = "The allocation fails",
        .fix = "Use a smaller input or larger patches; 1600 tokens are the most that are known to compile",
        .source = "https://github.com/eldolor/vision-picar"},
       find_long_attention,
       DfcLine::hailo8},
      {{.code = "large-cross-attention",
        .severity = Severity::warning,
        .title = "Cross-attention with thousands of tokens on one side",
        .dfc_error = "The compiler aborts with SIGABRT",
        .fix = "No cure is known. Divide the model with --split-at, and run the parts that fail on the host",
        .source = "https://github.com/FeedOnMilkT/semantic-sensing-hailo-deployment"},
       find_large_cross_attention,
       DfcLine::hailo8},
      {{.code = "attention-on-input",
        .severity = Severity::warning,
        .title = "Attention takes 784 or more queries or keys straight from an input",
        .dfc_error = "Memory units exceeded",
        .fix = "Start the graph earlier, so that a layer that computes comes before the attention",
        .evidence = Evidence::single_source,
        .source = kOperatorProbes},
       find_attention_on_inputs,
       DfcLine::hailo8},
      {{.code = "segmentation-attention",
        .severity = Severity::warning,
        .title = "A segmentation YOLO has an attention block",
        .dfc_error = "More than one output is not supported, at matmul1",
        .fix = "No cure is known on this chip. YOLOv8-seg has no attention, and these models compile for the "
               "Hailo-10H",
        .source = "https://github.com/JabbaghYounes/Benchy"},
       find_segmentation_attention,
       DfcLine::hailo8},
      {{.code = "compile-timeout",
        .severity = Severity::warning,
        .title = "A transformer has both many weights and many tokens",
        .dfc_error = "The watchdog ends the compilation after an hour",
        .fix = "Divide it between blocks with --split-at, and compile each part alone",
        .source = kTokenReport},
       find_slow_transformers,
       DfcLine::hailo8},
      {{.code = "shared-block-input",
        .severity = Severity::warning,
        .title = "All the blocks of a deep transformer share a mask or RoPE input",
        .dfc_error = "Possibly a Context-Partition topology error, after many hours",
        .fix = "No cure is known. One project lost the error by dividing the output head in the graph, as "
               "`export` does, instead of with `defuse` in the script",
        .source = "https://github.com/l-nmch/hailo-10h-llm-compiler/blob/HEAD/docs/findings/"
                  "large-body-multicontext-topology.md"},
       find_shared_block_inputs,
       DfcLine::hailo10},
  };
}

}  // namespace headrace::tokens
