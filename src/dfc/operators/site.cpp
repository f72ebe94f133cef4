#include "dfc/operators/site.h"

#include <algorithm>
#include <numeric>

namespace headrace {

int64_t OpSite::integer(const std::string& attribute, int64_t fallback) const {
  return attribute_or(node, attribute, fallback);
}

float OpSite::number(const std::string& attribute, float fallback) const {
  return attribute_or(node, attribute, fallback);
}

std::string OpSite::text(const std::string& attribute, const std::string& fallback) const {
  const std::string given = attribute_or(node, attribute, fallback);
  return given.empty() ? fallback : given;
}

OpSite::Ints OpSite::integers(const std::string& attribute, const Ints& fallback) const {
  const Ints given = attribute_or(node, attribute, fallback);
  return given.empty() ? fallback : given;
}

OpSite::Ints OpSite::listed(const std::string& attribute, size_t index) const {
  return headrace::listed(survey, node, attribute, index);
}

std::optional<float> OpSite::scalar(size_t index) const {
  const Tensor* values = constant(index);
  return values != nullptr && values->size() == 1 ? std::optional(values->to_vector<float>()[0])
                                                  : std::nullopt;
}

OpSite::Ints OpSite::sizes(size_t index) const { return shape_of(survey, input(index)).to_vector(); }

OpSite::Ints OpSite::output_sizes() const { return shape_of(survey, output()).to_vector(); }

OpSite::Ints OpSite::reduced_axes() const {
  const auto rank = std::ssize(sizes());
  Ints axes = listed("axes", 1);
  if (axes.empty() && integer("noop_with_empty_axes", 0) == 0) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  std::ranges::sort(axes);
  return axes;
}

std::optional<OpSite> OpSite::before(std::string_view ops, size_t index) const {
  const SourceNode* producer = survey.producer(input(index));
  if (producer == nullptr || !is_op_among(producer->op, ops) || !survey.is_on_chip(*producer))
    return std::nullopt;
  return OpSite(survey, *producer);
}

std::optional<OpSite> OpSite::after(std::string_view ops) const {
  const SourceNode* reader = survey.sole_consumer(output());
  if (!shares_part(survey, node, reader) || !is_op_among(reader->op, ops)) return std::nullopt;
  return OpSite(survey, *reader);
}

Repair OpSite::move_to_host(std::string_view layers) const {
  if (!leads_to(survey, node, layers)) return to_host_after(survey, node);
  if (!comes_after(survey, node, layers)) return to_host_before(survey, node);
  return {};
}

Match OpSite::match(std::string detail, Repair repair) const {
  return {{&node}, std::move(detail), std::move(repair)};
}

std::vector<Match> find_at_ops(const Survey& survey, std::string_view ops,
                               std::optional<Match> (*inspect)(const OpSite&)) {
  std::vector<Match> matches;
  for (const SourceNode* node : survey.chip_nodes()) {
    if (!ops.empty() && !is_op_among(node->op, ops)) continue;
    if (std::optional<Match> match = inspect({survey, *node})) matches.push_back(std::move(*match));
  }
  return matches;
}

}  // namespace headrace
