#pragma once

#include "ops/activation.h"
#include "ops/typing.h"

namespace headrace {

HEADRACE_ENUM(Cell, rnn, gru, lstm)

// One direction of a recurrent layer, with gates in ONNX's order. The inputs' own product with their weights
// needs no recurrence, so it is an ordinary Dense before this op, and can run in integers.
struct Recurrent {
  enum Input : int {
    kProjected,  // [time, batch, gates * hidden]
    kWeights,    // [gates * hidden, hidden]
    kBias,       // [gates * hidden]
    kLengths,    // int64 [batch]
    kHidden,     // [batch, hidden]
    kMemory,     // [batch, hidden]; LSTM only
    kPeepholes,  // [3 * hidden]; LSTM only
  };

  Cell cell = Cell::lstm;
  bool reverse = false;
  std::vector<Activation> activations;  // ONNX's f, g and h, as many as the cell has
  bool linear_before_reset = false;
  bool couple_input_and_forget = false;
  // Gives every hidden state [time, batch, hidden], the last one, and for an LSTM the last memory.
  HEADRACE_OP("recurrent", host, cell, reverse, activations, linear_before_reset, couple_input_and_forget)

  int64_t gates() const { return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1; }
};

}  // namespace headrace
