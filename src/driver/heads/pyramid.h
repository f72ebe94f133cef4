// A model's outputs, taken apart into the levels of a feature pyramid.
#pragma once

#include "driver/heads/forms.h"

namespace headrace {

// Neighbouring channels of one Conv, treated alike, at every cell of a grid.
struct LevelPart {
  Field field;
  int64_t width = 0;
  Treatment treatment = Treatment::raw;
  const Node* layer = nullptr;

  // As scores, with a sigmoid unless the graph has squashed them.
  Field squashed() const;
  LevelPart columns(int64_t first, int64_t count) const {
    return {field.from(first), count, treatment, layer};
  }
};

struct PyramidLevel {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<LevelPart> parts;  // in the order of the outputs
};

// Finest first. Empty unless every output is made of whole maps of Convs.
std::vector<PyramidLevel> pyramid_of(const HeadSearch& search);

}  // namespace headrace
