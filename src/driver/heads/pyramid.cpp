#include "driver/heads/pyramid.h"

#include <map>

namespace headrace {
namespace {

using LevelsByGrid = std::map<std::pair<int64_t, int64_t>, std::vector<LevelPart>, std::greater<>>;

class OutputSplitter {
 public:
  OutputSplitter(const HeadSearch& search, int output)
      : graph_(search.graph), output_(output), value_(search.output(output)), shape_(graph_.shape(value_)) {}

  // Adds nothing unless the whole output fits.
  bool split_into(LevelsByGrid& levels) const {
    if (!shape_.is_fixed() || shape_.rank() < 3 || shape_.elements() == 0) return false;
    const int64_t size = shape_.elements(1, shape_.rank());
    for (const bool channels_last : {true, false}) {
      const int64_t width = channels_last ? shape_.channels() : shape_[1];
      const Field all = channels_last ? Field{output_, 0, width, 1} : Field{output_, 0, 1, size / width};
      LevelsByGrid extended = levels;
      if (split(all, size / width, width, extended)) {
        levels = std::move(extended);
        return true;
      }
    }
    return false;
  }

 private:
  Lineage trace(const Field& field, int64_t anchor) const {
    return trace_element(graph_, value_, field.offset + anchor * field.anchor_step);
  }

  bool split(const Field& all, int64_t anchors, int64_t width, LevelsByGrid& levels) const {
    for (int64_t first = 0; first < anchors;) {
      Field level = all;
      level.offset = first * all.anchor_step;
      const Node* layer = trace(level, 0).layer;
      if (layer == nullptr || !layer->is<Conv>()) return false;
      const Shape& map = graph_.shape(layer->output());
      const int64_t cells = map[1] * map[2];
      if (first + cells > anchors || !add_parts(level, cells, width, levels[{map[1], map[2]}])) return false;
      first += cells;
    }
    return true;
  }

  bool add_parts(const Field& level, int64_t cells, int64_t width, std::vector<LevelPart>& parts) const {
    for (int64_t index = 0; index < width; ++index) {
      const Field column = level.from(index);
      const Lineage top = trace(column, 0);
      if (top.layer == nullptr || top.position != 0) return false;
      for (const int64_t cell : {std::min<int64_t>(1, cells - 1), cells - 1}) {
        const Lineage other = trace(column, cell);
        if (other.layer != top.layer || other.channel != top.channel || other.position != cell) return false;
      }
      if (index == 0 || parts.back().layer != top.layer || parts.back().treatment != top.treatment)
        parts.push_back({column, 0, top.treatment, top.layer});
      ++parts.back().width;
    }
    return true;
  }

  const Graph& graph_;
  int output_;
  ValueId value_;
  const Shape& shape_;
};

}  // namespace

Field LevelPart::squashed() const {
  Field scores = field;
  if (treatment == Treatment::raw) scores.squashing = Squashing::sigmoid;
  return scores;
}

std::vector<PyramidLevel> pyramid_of(const HeadSearch& search) {
  LevelsByGrid levels;
  for (int output = 0; output < search.output_count(); ++output) {
    if (!OutputSplitter(search, output).split_into(levels)) return {};
  }
  std::vector<PyramidLevel> pyramid;
  for (auto& [grid, parts] : levels) pyramid.push_back({grid.first, grid.second, std::move(parts)});
  return pyramid;
}

}  // namespace headrace
