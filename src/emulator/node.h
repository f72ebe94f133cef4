#pragma once

#include <deque>

#include "emulator/ring.h"
#include "runtime/step.h"
#include "target/flow.h"

namespace headrace {

// What a mapped node computes: a row of its share at a time, from the rows in its buffers.
class EmulatedNode final : public Frame {
 public:
  // `flow` must outlive it. Its stored inputs must be constants.
  EmulatedNode(const Program& program, const LayerFlow& flow, const MappedNode& node);
  EmulatedNode(const EmulatedNode&) = delete;
  EmulatedNode& operator=(const EmulatedNode&) = delete;

  // Its buffers, numbered as in MappedNode, for the caller to give memory to. A joining node has none for its
  // partial sums, but one in `partial_sums` for each node that sends them.
  std::vector<Ring> buffers;
  std::vector<Ring> partial_sums;

  // A row of what it gives, with no memory.
  Ring result() const { return {nullptr, 1, share_.output, size_of(output_.dtype)}; }
  // What `compute` needs for a window that has padding, or that wraps round its buffer.
  int64_t staging_bytes() const { return staging_bytes_; }
  void compute(int64_t row, std::byte* result, std::byte* staging, Workers& workers);

 private:
  // The layer as some of its rows have it. A step refers to both.
  struct Variant {
    Function function;
    Step step;
  };

  void add_operand(const Program& program, int index);
  void add_variants();
  Step step_for(const Function& function) const;

  std::byte* rows_together(int index, Span rows, std::byte* staging) const;
  std::byte* filter_lines(const Conv& conv, int64_t row, std::byte* staging) const;
  std::byte* broadcast_part(int index, int64_t row) const;
  void add_partial_sums(int64_t row, std::byte* total) const;
  void locate_inputs(int64_t row, std::byte* staging);

  int input_count() const override { return static_cast<int>(inputs_.size()); }
  const View& input(int index) const override { return inputs_[index]; }
  const View& output(int /*index*/) const override { return output_; }
  Workers& workers() const override { return *workers_; }
  // A node's shapes are fixed, and it has no bodies.
  const View& resize_output(int /*index*/, const Shape& /*shape*/) override {
    throw InternalError("a node sizes its output");
  }
  Operands operands() override { throw InternalError("a node types itself"); }
  std::span<const View> call(int /*body*/, std::span<const View> /*arguments*/) override {
    throw InternalError("a node calls a body");
  }

  const LayerFlow& flow_;
  Share share_;
  Duty duty_;
  Workers* workers_ = nullptr;
  Program weights_;    // only its constants, cropped
  Function function_;  // the layer's values, cropped
  std::deque<Variant> variants_;
  std::vector<const Step*> steps_;  // by row, or one for all
  std::vector<Region> regions_;     // by input
  std::vector<View> inputs_;
  View output_;
  std::vector<std::byte> padding_;  // a row of real zeros, for a Conv
  int64_t staging_bytes_ = 0;
};

}  // namespace headrace
