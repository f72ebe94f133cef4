// Heads whose graph decodes the boxes.
#include <algorithm>
#include <cmath>

#include "driver/heads/forms.h"

namespace headrace {
namespace {

constexpr int64_t kMostAnchorsInACell = 9;

// An output of shape [batch, anchors, width] or [batch, width, anchors].
struct AnchorTable {
  const HeadSearch& search;
  Field field;
  int64_t anchors;
  int64_t width;

  Lineage column(int64_t index) const {
    return trace_element(search.graph, search.output(field.output), index * field.value_step);
  }
  // How many columns, from `first` on, have had this treatment.
  int64_t run(int64_t first, Treatment treatment) const {
    int64_t end = first;
    while (end < width && column(end).treatment == treatment) ++end;
    return end - first;
  }
};

std::vector<AnchorTable> readings_as_table(const HeadSearch& search, int output) {
  const Shape& shape = search.graph.shape(search.output(output));
  if (!shape.is_fixed() || shape.rank() < 3 || shape.elements() == 0) return {};
  const int64_t inner = shape.elements(2, shape.rank());
  if (std::ranges::count(shape.sizes(), inner) == 0) return {};
  const AnchorTable by_rows = {search, {output, 0, inner, 1}, shape[1], inner};
  const AnchorTable by_columns = {search, {output, 0, 1, inner}, inner, shape[1]};
  return shape[1] >= inner ? std::vector{by_rows, by_columns} : std::vector{by_columns, by_rows};
}

template <class... Ops>
bool tail_has(const HeadSearch& search, int output) {
  return std::ranges::any_of(tail_of(search.graph, search.output(output)),
                             [](const Node* node) { return node->is<Ops...>(); });
}

// Sets how the boxes are written, from where the anchors come out. False if they do not lie on a grid.
bool read_box_coding(const AnchorTable& boxes, Postprocessing& head) {
  const std::vector<float> values =
      outputs_at_level(boxes.search.graph, 0)[boxes.field.output].to_vector<float>();
  const auto at = [&](int64_t anchor, int64_t index) {
    return values[anchor * boxes.field.anchor_step + index * boxes.field.value_step];
  };
  // From a cell to the next, a right edge moves with the left edge, and a width stays.
  int64_t as_edge = 0;
  int64_t as_width = 0;
  float rightmost = 0;
  for (int64_t anchor = 1; anchor < boxes.anchors; ++anchor) {
    rightmost = std::max(rightmost, at(anchor, 0));
    for (int64_t earlier = std::max<int64_t>(0, anchor - kMostAnchorsInACell); earlier < anchor; ++earlier) {
      const float step = at(anchor, 0) - at(earlier, 0);
      const float change = at(anchor, 2) - at(earlier, 2);
      as_edge += std::abs(change - step) < step / 100 ? 1 : 0;
      as_width += std::abs(change) < step / 100 ? 1 : 0;
    }
  }
  if (2 * std::max(as_edge, as_width) < boxes.anchors) return false;
  head.coding = as_edge > as_width ? BoxCoding::corners : BoxCoding::centre_size;
  if (rightmost > 0 && rightmost < 2) head.groups[0].unit = boxes.search.image;
  return true;
}

// The width of the widest layer under a sigmoid, or 0. A layer that is alone on its grid also gives the
// boxes, and says nothing of the number of classes.
int64_t classes_before_selection(const HeadSearch& search) {
  const Graph& graph = search.graph;
  const std::vector<const Node*> tail = tail_of(graph, search.output(0));
  int64_t classes = 0;
  for (const Node* node : tail) {
    const Lineage lineage = trace_element(graph, node->output(), 0);
    if (lineage.treatment != Treatment::sigmoid || lineage.layer == nullptr) continue;
    const Shape& map = graph.shape(lineage.layer->output());
    const auto shares_the_grid = [&](const Node* other) {
      return other->is<Conv>() && graph.shape(other->output()).with(-1, 1) == map.with(-1, 1);
    };
    if (std::ranges::count_if(tail, shares_the_grid) > 1) classes = std::max(classes, map.channels());
  }
  return classes;
}

// Rows of corners, a score and a class; or rows of corners and a score, with the classes in a second output.
std::optional<Postprocessing> selected_boxes(const HeadSearch& search) {
  const Shape& shape = search.graph.shape(search.output(0));
  if (shape.rank() != 3 || !shape.dim(2).fixed || shape[2] < 5) return std::nullopt;
  if (search.named != Head::yolov10 && !tail_has<TopK, NonMaxSuppression>(search, 0)) return std::nullopt;
  const Field rows = {0, 0, shape[2], 1};
  AnchorGroup group = {.box = rows, .scores = rows.from(4), .class_index = rows.from(5)};
  if (shape.dim(1).fixed) group.count = shape[1];
  if (shape[2] == 5) {
    if (search.output_count() < 2 || is_float(search.graph.dtype(search.output(1))) ||
        search.graph.rank(search.output(1)) != 2) {
      return std::nullopt;
    }
    group.class_index = Field{1, 0, 1, 1};
  } else if (shape[2] > 6 && search.named != Head::yolov10 &&
             trace_element(search.graph, search.output(0), 5).treatment != Treatment::index) {
    return std::nullopt;
  }
  const bool has_extras = shape[2] > 6 || search.output_count() > 2;
  return Postprocessing{.head = shape[2] == 5 ? Head::rtmdet : Head::yolov10,
                        .classes = has_extras ? 0 : classes_before_selection(search),
                        .groups = {group},
                        .coding = BoxCoding::corners,
                        .is_selected = true,
                        .has_extras = has_extras};
}

Postprocessing joined_head(const AnchorTable& table, Head family, int64_t classes) {
  const bool has_objectness = family != Head::yolov8;
  const int64_t first_score = has_objectness ? 5 : 4;
  AnchorGroup group = {.count = table.anchors, .box = table.field, .scores = table.field.from(first_score)};
  if (has_objectness) group.objectness = table.field.from(4);
  return {.head = family,
          .classes = classes,
          .groups = {group},
          .has_extras = first_score + classes < table.width};
}

// Four box values, perhaps an objectness, the classes' scores, and perhaps more.
std::optional<Postprocessing> joined_boxes(const AnchorTable& table) {
  if (table.width < 5 || table.run(0, Treatment::computed) != 4) return std::nullopt;
  const Lineage fifth = table.column(4);
  const int64_t later_scores = table.run(5, Treatment::sigmoid);
  Head family = Head::yolov8;
  if (later_scores > 0) {
    // An objectness follows the box in the layer that gives both, or has a layer of its own.
    if (fifth.treatment == Treatment::constant || fifth.channel == 4) {
      family = Head::yolov5;
    } else if (fifth.layer != table.column(5).layer) {
      family = Head::yolox;
    }
  }
  if (family == Head::yolov8 && fifth.treatment != Treatment::sigmoid) return std::nullopt;
  Postprocessing head = joined_head(table, family, later_scores + (family == Head::yolov8 ? 1 : 0));
  return read_box_coding(table, head) ? std::optional(head) : std::nullopt;
}

std::optional<Postprocessing> boxes_beside_scores(const AnchorTable& boxes, const AnchorTable& scores) {
  if (boxes.width != 4 || boxes.anchors != scores.anchors || boxes.run(0, Treatment::computed) != 4)
    return std::nullopt;
  const bool has_background = scores.width > 1 && scores.run(0, Treatment::softmax) == scores.width;
  if (!has_background && scores.run(0, Treatment::sigmoid) != scores.width) return std::nullopt;
  const Head with_sigmoids = tail_has<Softmax>(boxes.search, boxes.field.output) ? Head::damo : Head::rtmdet;
  Postprocessing head = {.head = has_background ? Head::ssd : with_sigmoids,
                         .classes = scores.width - (has_background ? 1 : 0),
                         .groups = {{.count = boxes.anchors, .box = boxes.field, .scores = scores.field}},
                         .has_background = has_background};
  return read_box_coding(boxes, head) ? std::optional(head) : std::nullopt;
}

}  // namespace

std::optional<Postprocessing> find_decoded_head(const HeadSearch& search) {
  if (auto head = selected_boxes(search)) return head;
  for (int output = 0; output < search.output_count(); ++output) {
    for (const AnchorTable& table : readings_as_table(search, output)) {
      if (auto head = joined_boxes(table)) return head;
      if (search.output_count() != 2) continue;
      for (const AnchorTable& scores : readings_as_table(search, 1 - output)) {
        if (auto head = boxes_beside_scores(table, scores)) return head;
      }
    }
  }
  return std::nullopt;
}

std::optional<Postprocessing> assume_decoded_head(const HeadSearch& search, Head family) {
  const std::vector<AnchorTable> first = readings_as_table(search, 0);
  if (first.empty() || search.graph.rank(search.output(0)) != 3) return std::nullopt;
  if (family == Head::yolov8 || family == Head::yolov5 || family == Head::yolox) {
    const int64_t room = first[0].width - (family == Head::yolov8 ? 4 : 5);
    return room > 0 ? std::optional(joined_head(first[0], family, room)) : std::nullopt;
  }
  if (search.output_count() != 2 || (family != Head::rtmdet && family != Head::damo)) return std::nullopt;
  const std::vector<AnchorTable> second = readings_as_table(search, 1);
  if (second.empty() || first[0].anchors != second[0].anchors) return std::nullopt;
  const AnchorTable& boxes = first[0].width == 4 ? first[0] : second[0];
  const AnchorTable& scores = first[0].width == 4 ? second[0] : first[0];
  if (boxes.width != 4) return std::nullopt;
  return Postprocessing{.head = family,
                        .classes = scores.width,
                        .groups = {{.count = boxes.anchors, .box = boxes.field, .scores = scores.field}},
                        .coding = BoxCoding::corners};
}

}  // namespace headrace
