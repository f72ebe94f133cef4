#include "dfc/client/nms_layout.h"

namespace headrace {

Tensor boxes_by_class(std::span<const NamedTensor> outputs, const NmsLayout& layout) {
  std::vector<View> views;
  for (const NamedTensor& output : outputs) views.push_back(View::of(output.tensor));
  const int64_t classes = layout.head.classes;
  std::vector<float> table(layout.shape().elements());
  std::vector<int> counts(classes);
  // An image of one pixel, stretched over the input, has its boxes in 0..1.
  for (const Detection& found : detect(layout.head, views, {1, 1, layout.width, layout.height})) {
    if (found.class_index >= classes || counts[found.class_index] == layout.proposals) continue;
    const int column = counts[found.class_index]++;
    int64_t row = found.class_index * 5;
    for (const float value : {found.box.y0, found.box.x0, found.box.y1, found.box.x1, found.score})
      table[row++ * layout.proposals + column] = value;
  }
  return Tensor::of(layout.shape(), std::move(table));
}

}  // namespace headrace
