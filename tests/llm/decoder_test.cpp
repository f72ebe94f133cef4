#include "llm/decoder.h"

#include <random>

#include "formats/checkpoint/decoder.h"
#include "lower/lower.h"
#include "quant/grouped/quantize.h"
#include "support/errors.h"

namespace headrace {
namespace {

constexpr int64_t kContext = 150;
constexpr int64_t kVocabulary = 70;

// Two blocks of random weights, in float if `bits` is 32.
std::shared_ptr<const Executable> small_model(int bits) {
  Checkpoint checkpoint = {.config = {.architecture = "llama",
                                      .blocks = 2,
                                      .width = 96,
                                      .hidden = 64,
                                      .heads = 6,
                                      .cache_heads = 2,
                                      .head_size = 16,
                                      .vocabulary = kVocabulary,
                                      .norm_epsilon = 1e-5F,
                                      .frequencies = std::vector(8, 0.3F),
                                      .ties_embeddings = true}};
  std::mt19937 random(1);
  const auto add = [&](const std::string& module, const Shape& shape) {
    std::vector<float> values(shape.elements());
    for (float& value : values)
      value = std::normal_distribution<float>(shape.rank() == 1 ? 1 : 0, 0.1F)(random);
    checkpoint.tensors[cat("model.", module, ".weight")] = Tensor::of(shape, std::move(values));
  };
  add("embed_tokens", {kVocabulary, 96});
  add("norm", {96});
  for (const std::string block : {"layers.0.", "layers.1."}) {
    for (const char* name : {"input_layernorm", "post_attention_layernorm"}) add(block + name, {96});
    for (const char* name : {"self_attn.q_proj", "self_attn.o_proj"}) add(block + name, {96, 96});
    for (const char* name : {"self_attn.k_proj", "self_attn.v_proj"}) add(block + name, {32, 96});
    for (const char* name : {"mlp.gate_proj", "mlp.up_proj"}) add(block + name, {64, 96});
    add(block + "mlp.down_proj", {96, 64});
  }
  DecoderGraphs decoder = build_decoder(checkpoint, {.context_length = kContext});
  ThreadPool pool(1);
  Reporter silent;
  if (bits != 32) quantize_to_groups(decoder.graphs, {.bits = bits}, {pool, silent});
  std::vector<EntryPoint> entries;
  for (const Graph& graph : decoder.graphs)
    entries.push_back({cat(static_cast<DecoderEntry>(entries.size())), &graph});
  return std::make_shared<const Executable>(lower(entries, decoder.modules));
}

std::vector<Token> random_text(std::mt19937& random, size_t length) {
  std::vector<Token> text(length);
  for (Token& token : text) token = static_cast<Token>(random() % kVocabulary);
  return text;
}

TEST(DecoderSession, GivesTheSameBitsHoweverATextIsRead) {
  for (const int bits : {4, 8, 32}) {
    const auto model = small_model(bits);
    std::mt19937 random(bits);
    const std::vector<Token> whole = random_text(random, kContext);
    std::vector<float> scored;
    DecoderSession(model, 1).score(whole, [&](int64_t, const View& rows) {
      scored.insert(scored.end(), rows.as<float>(), rows.as<float>() + rows.shape.elements());
    });

    DecoderSession decoder(model, 2);
    const auto matches_up_to = [&](size_t length) {
      const std::span<const Token> text = std::span(whole).first(length);
      return std::ranges::equal(decoder.append(text.subspan(decoder.rewind_to(text))),
                                std::span(scored).subspan((length - 1) * kVocabulary, kVocabulary));
    };
    for (size_t length = 1; length <= kContext; ++length)
      ASSERT_TRUE(matches_up_to(length)) << length << " tokens, one by one, at " << bits << " bits";
    for (int trial = 0; trial < 30; ++trial) {
      // Another text leaves its rows in the cache.
      const int64_t kept = decoder.rewind_to(std::span(whole).first(random() % kContext));
      decoder.append(random_text(random, kContext - kept));
      const size_t length = 1 + random() % kContext;
      ASSERT_TRUE(matches_up_to(length)) << length << " tokens, at " << bits << " bits";
    }
  }
}

TEST(DecoderSession, KeepsWhatItReadBeforeItWasCancelled) {
  DecoderSession decoder(small_model(4), 1);
  const std::vector<Token> text(kContext, 3);
  int runs = 0;
  EXPECT_TRUE(decoder.append(text, [&] { return ++runs < 2; }).empty());
  EXPECT_EQ(decoder.rewind_to(text), decoder.sizes().chunk);
  EXPECT_THAT([&] { decoder.append(text); }, testing::fails_with("context-length", "214 tokens"));
  EXPECT_THAT([&] { decoder.append(std::vector{kVocabulary}); },
              testing::fails_with("index-range", "token 70"));
}

TEST(DecoderSession, RefusesLogitsOfTheWrongShape) {
  Program program = small_model(4)->program();
  std::swap(program.functions[program.entry_index("prefill")].name,
            program.functions[program.entry_index("score")].name);
  DecoderSession decoder(std::make_shared<const Executable>(program), 1);
  EXPECT_THAT([&] { decoder.append(std::vector<Token>(2)); },
              testing::fails_with("program-invalid", "`prefill` gives [2,70], not [1,70]"));
}

}  // namespace
}  // namespace headrace
