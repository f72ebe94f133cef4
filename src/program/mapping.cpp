#include "program/mapping.h"

namespace headrace {

std::vector<std::optional<int>> layer_contexts(const Mapping& mapping, size_t layer_count) {
  std::vector<std::optional<int>> contexts(layer_count);
  for (int index = 0; index < std::ssize(mapping.contexts); ++index) {
    for (const MappedNode& node : mapping.contexts[index].nodes) {
      const bool exists = node.layer >= 0 && node.layer < std::ssize(contexts);
      if (exists && !contexts[node.layer]) contexts[node.layer] = index;
    }
  }
  return contexts;
}

}  // namespace headrace
