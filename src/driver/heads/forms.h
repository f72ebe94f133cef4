// The forms that a head's outputs take. Each function gives nothing if the graph has another form.
#pragma once

#include "driver/heads/trace.h"
#include "formats/onnx/source.h"

namespace headrace {

struct HeadSearch {
  const Graph& graph;
  const SourceModel& source;
  std::array<float, 2> image;  // the input's width and height
  std::optional<Head> named;   // by the user, which settles what the structure leaves open
  int64_t label_count = 0;

  ValueId output(int index) const { return graph.outputs()[index].value; }
  int output_count() const { return static_cast<int>(graph.outputs().size()); }
};

// A model before the user cut its tail off, and its head. The tail holds the anchors.
struct WholeModel {
  const Graph& graph;
  Postprocessing head;
};

// Lists of boxes that the graph has decoded.
std::optional<Postprocessing> find_decoded_head(const HeadSearch& search);

// On the user's word alone: the usual layout of the family's export, with more anchors than values.
std::optional<Postprocessing> assume_decoded_head(const HeadSearch& search, Head family);

// The last layers' own outputs for each level of a feature pyramid, flattened and joined or not.
std::optional<Postprocessing> find_pyramid_head(const HeadSearch& search, const WholeModel* whole);

std::optional<Postprocessing> find_classifier_head(const HeadSearch& search);

}  // namespace headrace
