#include "allocate/boundary.h"

#include <algorithm>

namespace headrace {

std::vector<ValueTrace> trace_values(const Function& function, std::span<const MappedNode> nodes) {
  std::vector<ValueTrace> traces(function.values.size());
  std::vector<int> last_writers(function.values.size(), ValueTrace::kNone);
  for (int position = 0; position < std::ssize(nodes); ++position) {
    const Layer& layer = function.layers[nodes[position].layer];
    for (const int input : layer.inputs) traces[input].last_reader = position;
    if (nodes[position].first_channel == 0) traces[layer.outputs[0]].first_writer = position;
    last_writers[layer.outputs[0]] = position;
  }
  for (const Layer& layer : function.layers) {
    if (is_any<UpdateState>(layer.op)) traces[layer.outputs[0]].last_reader = ValueTrace::kForever;
    if (layer.device != Device::host) continue;
    int awaited = ValueTrace::kNone;
    for (const int input : layer.inputs) {
      awaited = std::max({awaited, traces[input].awaited, last_writers[input]});
      traces[input].last_reader = ValueTrace::kForever;
    }
    for (const int output : layer.outputs) traces[output].awaited = awaited;
  }
  for (const Port& port : function.outputs) traces[port.value].last_reader = ValueTrace::kForever;
  return traces;
}

void ContextBoundary::add(const MappedNode& node) {
  const int position = end_++;
  const Layer& layer = function_->layers[node.layer];
  for (const int input : layer.inputs) {
    const Storage storage = function_->values[input].storage;
    if (storage == Storage::constant || storage == Storage::slot) continue;  // loaded with the context
    const ValueTrace& trace = traces_[input];
    if (trace.first_writer < first_ && !interleaved_inputs_.contains(input)) inputs_.insert(input);
    if (trace.last_reader == position) outputs_.erase(input);
    awaits_itself_ = awaits_itself_ || trace.awaited >= first_;
  }
  if (traces_[layer.outputs[0]].last_reader > position) outputs_.insert(layer.outputs[0]);
  spill_streams_in_ += node.resources.spill_streams_in();
  spill_streams_out_ += node.resources.spill_streams_out();

  // No context could give this layer a stream for each input, so they share one.
  if (position == first_ && input_stream_count() > target_->streams_in) interleaved_inputs_.swap(inputs_);
}

int64_t ContextBoundary::input_stream_count() const {
  return std::ssize(inputs_) + (interleaved_inputs_.empty() ? 0 : 1) + spill_streams_in_;
}

bool ContextBoundary::can_be_fed() const {
  return !awaits_itself_ && input_stream_count() <= target_->streams_in;
}

bool ContextBoundary::can_be_drained() const {
  return std::ssize(outputs_) + spill_streams_out_ <= target_->streams_out;
}

std::vector<HostStream> ContextBoundary::input_streams() const {
  std::vector<HostStream> streams;
  if (!interleaved_inputs_.empty())
    streams.push_back({{interleaved_inputs_.begin(), interleaved_inputs_.end()}});
  for (const int value : inputs_) streams.push_back({{value}});
  return streams;
}

std::vector<HostStream> ContextBoundary::output_streams() const {
  std::vector<HostStream> streams;
  for (const int value : outputs_) streams.push_back({{value}});
  return streams;
}

}  // namespace headrace
