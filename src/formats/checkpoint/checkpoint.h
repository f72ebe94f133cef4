// A language model as a Hugging Face folder holds it: docs/language-models.md.
#pragma once

#include "formats/checkpoint/safetensors.h"

namespace headrace {

// A decoder in the manner of Llama. Which of its layers have biases shows in its tensors.
struct DecoderConfig {
  std::string architecture;
  int64_t blocks = 0;
  int64_t width = 0;
  int64_t hidden = 0;
  int64_t heads = 0;
  int64_t cache_heads = 0;
  int64_t head_size = 0;
  int64_t vocabulary = 0;
  int64_t longest_context = 0;
  float norm_epsilon = 0;
  std::vector<float> frequencies;  // of the rotary embedding
  bool ties_embeddings = false;
  bool norms_heads = false;  // of the queries and the keys
};

struct Checkpoint {
  std::string folder;
  DecoderConfig config;
  TensorsByName tensors;  // views of the files, unread until they are needed
};

// Throws Error `checkpoint-read`, `checkpoint-unsupported` or `safetensors-read`.
Checkpoint read_checkpoint(const std::string& folder);

}  // namespace headrace
