// Tensors that cannot be at a chip part's edge. DFC takes each input and output as a batch of frames of
// quantized floats.
#include <algorithm>

#include "dfc/operators/groups.h"

namespace headrace {
namespace {

bool is_integer_data(const Survey& survey, const std::string& tensor) {
  const Type* type = survey.type(tensor);
  return type != nullptr && survey.constant(tensor) == nullptr && !is_float(type->dtype);
}

// The zoo's segmentation models end in an ArgMax, and quantized ops have a rule of their own.
std::optional<Match> inspect_edge_types(const OpSite& site) {
  const Survey& survey = site.survey;
  if (is_quantized_op(site.node.op) || site.node.op == "ArgMax") return std::nullopt;
  const auto is_outside = [&](const SourceNode* other) { return !shares_part(survey, site.node, other); };
  for (const std::string& tensor : site.node.inputs) {
    if (is_integer_data(survey, tensor) && is_outside(survey.producer(tensor)))
      return site.match(cat("it reads ", ticked(tensor), " as ", survey.type(tensor)->dtype),
                        site.move_to_host());
  }
  for (const std::string& tensor : site.node.outputs) {
    if (is_integer_data(survey, tensor) &&
        (survey.is_output(tensor) || std::ranges::any_of(survey.consumers(tensor), is_outside)))
      return site.match(cat("it gives ", ticked(tensor), " as ", survey.type(tensor)->dtype),
                        site.move_to_host());
  }
  return std::nullopt;
}

// 0 for a tensor that has no batch axis.
int64_t leading_size(const Survey& survey, const std::string& tensor) {
  const Shape shape = shape_of(survey, tensor);
  return shape.rank() < 2 ? 0 : shape[0];
}

// Recurrent models stack their states on the first axis. The nodes that take them apart or stack them can go.
std::vector<Match> find_stacked_edges(const Survey& survey) {
  std::vector<Match> matches;
  const auto add = [&](const SourceNode& node, int part, const std::string& tensor, std::string_view ops) {
    if (survey.parted().part_of(node) != part || !is_op_among(node.op, ops)) return;
    const OpSite site(survey, node);
    matches.push_back(site.match(cat(ticked(tensor), " is ", *survey.shape(tensor)), site.move_to_host()));
  };
  for (const int part : survey.parts()) {
    if (!is_chip_part(part)) continue;
    const std::vector<std::string> inputs = survey.inputs_of(part);
    const auto has_batch_of_one = [&](const std::string& tensor) {
      return leading_size(survey, tensor) == 1;
    };
    if (std::ranges::none_of(inputs, has_batch_of_one)) continue;
    for (const std::string& tensor : inputs) {
      if (leading_size(survey, tensor) <= 1) continue;
      for (const SourceNode* reader : survey.consumers(tensor))
        add(*reader, part, tensor, "Gather Slice Split");
    }
    for (const std::string& tensor : survey.outputs_of(part)) {
      if (leading_size(survey, tensor) > 1) add(*survey.producer(tensor), part, tensor, "Concat");
    }
  }
  return matches;
}

}  // namespace

std::vector<Rule> edge_type_rules() {
  return {
      {{.code = "integer-edge",
        .severity = Severity::warning,
        .title = "An input or output is no float, as token ids and masks are not",
        .dfc_error =
            "Perhaps an unsupported op in the parser, since its inputs and outputs are quantized floats",
        .fix = "Look up embeddings, convert types and compare on the host",
        .evidence = Evidence::unconfirmed,
        .source = "the zoo's text encoders start after their embeddings",
        .repair_evidence = Evidence::reported},
       [](const Survey& survey) { return find_at_ops(survey, "", inspect_edge_types); }},
      {{.code = "stacked-edge",
        .severity = Severity::warning,
        .title =
            "An input or output stacks tensors on its first axis, where the other inputs have a batch of 1",
        .dfc_error = "None is known; DFC takes every first axis to be the batch",
        .fix = "Take the stack apart, or build it, on the host",
        .evidence = Evidence::unconfirmed,
        .source = "the layers in public HAR files all have the batch first",
        .repair_evidence = Evidence::unconfirmed},
       find_stacked_edges}};
}

}  // namespace headrace
