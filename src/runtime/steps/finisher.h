#pragma once

#include <optional>

#include "runtime/codec.h"

namespace headrace {

// Takes the sums of a Conv or a Dense through its epilogue and into its output.
class Finisher {
 public:
  Finisher(const Epilogue& epilogue, const Setup& setup);

  // Floats of working memory for each element of a block.
  int64_t spare_floats() const {
    return 2 + std::max(epilogue_->activation.size(), epilogue_->after_add.size());
  }

  // Finishes `rows` by `channels` sums, which belong at `row` and `channel` of the output.
  void finish(const Frame& frame, const Source& sums, int64_t row, int64_t rows, int64_t channel,
              int64_t channels, float* spare) const;

 private:
  const Kernels* kernels_;
  const Epilogue* epilogue_;
  Codec out_;
  std::optional<Codec> addend_;
  std::optional<Transfer> fused_;  // the whole epilogue, if one kernel call can do it
};

}  // namespace headrace
