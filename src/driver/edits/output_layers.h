// The layers that give a model's outputs, which are what output edits and detector levels name.
#pragma once

#include "driver/network.h"

namespace headrace {

struct OutputLayer {
  int port = 0;
  const Node* layer = nullptr;
  // From the output back to the layer: changes of layout and type, and activations that the host applies.
  std::vector<const Node*> tail;
  bool channels_first = false;  // of the output
};

class OutputLayers {
 public:
  // The network must outlive it, unchanged.
  OutputLayers(const Network& network, const SourceModel& source);

  // The outputs of the layer or port with this name, or all of them for no name.
  std::vector<OutputLayer> find(const std::string& name) const;
  // The same, but throws Error `model-edit` if there are none. `purpose` is what needs them.
  std::vector<OutputLayer> get(const std::string& name, std::string_view purpose) const;

 private:
  const Graph& graph_;
  std::vector<const Node*> nodes_;
  Program program_;
  std::vector<OutputLayer> outputs_;
};

}  // namespace headrace
