// Sequences whose length is not a multiple of 8.
#include <algorithm>

#include "dfc/tokens/rules.h"
#include "dfc/tokens/sequence.h"

namespace headrace::tokens {
namespace {

// The failures begin at 500 tokens of 768 channels. The vendor's zoo has edges of 77x640, 100x92, 250x512 and
// 500x384, and class-token Concats of 197 and 257, so shorter and narrower sequences are left alone.
constexpr int64_t kFailingTokens = 500;
constexpr int64_t kFailingChannels = 768;
constexpr int64_t kHarmlessTokens = 100;

bool is_wide(const Shape& shape, int axis) { return shape.elements() / shape[axis] >= kFailingChannels; }

bool is_known_to_fail(const Shape& shape, int axis) {
  return shape[axis] > kFailingTokens || (shape[axis] == kFailingTokens && is_wide(shape, axis));
}

bool is_untried(const Shape& shape, int axis) {
  return shape[axis] > kHarmlessTokens && is_wide(shape, axis) && !is_known_to_fail(shape, axis);
}

// An axis that may be an odd number of tokens.
struct Suspect {
  const SourceNode* node = nullptr;
  std::string tensor;
  int axis = 0;
  std::string_view role;
};

// Channels-last images have rows that go through dense layers and norms too, but nothing attends along them.
bool is_token_axis(const Survey& survey, const Sequence& sequence, const Suspect& suspect) {
  const Shape shape = shape_of(survey, suspect.tensor);
  // With no other sign, only an input of the reported form counts.
  if (!sequence.holds_tokens) {
    return survey.producer(suspect.tensor) == nullptr && shape.rank() == 3 && suspect.axis == 1 &&
           is_wide(shape, 1) && sequence.obstacle == nullptr;
  }
  return shape.rank() <= 3 ||
         std::ranges::any_of(sequence.nodes, [](const auto& entry) { return entry.first->op == "Softmax"; });
}

// Sequences share nodes, as in cross-attention, so one match stands for all that can be padded. It pads the
// first, and the others are found again.
std::vector<Match> padding_matches(const Survey& survey, const std::vector<Suspect>& suspects) {
  std::vector<Match> matches;
  Match repairable;
  std::vector<std::string> details;
  std::vector<Sequence> sequences;
  for (const Suspect& suspect : suspects) {
    const int part = survey.parted().part_of(*suspect.node);
    auto sequence = std::ranges::find_if(sequences, [&](const Sequence& known) {
      return known.part == part && known.has(suspect.tensor, suspect.axis);
    });
    const bool is_new = sequence == sequences.end();
    if (is_new)
      sequence = sequences.insert(sequence, follow_axis(survey, part, suspect.tensor, suspect.axis));
    if (!is_token_axis(survey, *sequence, suspect)) continue;
    const std::string detail =
        cat(suspect.role, " ", ticked(suspect.tensor), " has ", sequence->length, " tokens");
    if (const SourceNode* obstacle = sequence->obstacle) {
      matches.push_back({{suspect.node},
                         cat(detail, ", and padding them would change the result of ",
                             printable(obstacle->op), " ", ticked(obstacle->name))});
      continue;
    }
    repairable.nodes.push_back(suspect.node);
    if (is_new) details.push_back(detail);
    if (repairable.repair) continue;
    repairable.repair = [&survey, found = *sequence](SourceEditor& editor) {
      pad_sequence(survey, editor, found, round_up(found.length, kTokenMultiple));
    };
  }
  repairable.detail = join(details, "; ");
  if (repairable.repair) matches.push_back(std::move(repairable));
  return matches;
}

std::vector<Match> find_odd_edges(const Survey& survey, bool (*is_at_risk)(const Shape&, int)) {
  std::vector<Suspect> suspects;
  const auto add = [&](const SourceNode* node, const std::string& tensor, std::string_view role) {
    const Shape shape = shape_of(survey, tensor);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] % kTokenMultiple != 0 && is_at_risk(shape, axis))
        suspects.push_back({node, tensor, axis, role});
    }
  };
  for (const int part : survey.parts()) {
    if (!is_chip_part(part)) continue;
    const auto is_inside = [&](const SourceNode* node) { return is_in_part(survey, node, part); };
    for (const std::string& tensor : survey.inputs_of(part)) {
      const auto readers = survey.consumers(tensor);
      add(*std::ranges::find_if(readers, is_inside), tensor, "the input");
    }
    for (const std::string& tensor : survey.outputs_of(part))
      add(survey.producer(tensor), tensor, "the output");
  }
  return padding_matches(survey, suspects);
}

std::vector<Match> find_odd_concats(const Survey& survey) {
  std::vector<Suspect> suspects;
  for (const SourceNode* concat : survey.chip_nodes("Concat")) {
    const Shape shape = shape_of(survey, concat->outputs[0]);
    const int axis = axis_of(survey, *concat, 0);
    if (shape.rank() > 0 && shape[axis] % kTokenMultiple != 0 && is_known_to_fail(shape, axis))
      suspects.push_back({concat, concat->outputs[0], axis, "the result"});
  }
  return padding_matches(survey, suspects);
}

constexpr std::string_view kPaddingFix =
    "Pad the tokens to a multiple of 8 with copies of a real one, add -16 to the added keys' scores before "
    "each Softmax, and crop on the host";

}  // namespace

std::vector<Rule> token_count_rules() {
  return {
      {{.code = "token-concat",
        .title = "A Concat makes a long sequence whose length is not a multiple of 8",
        .dfc_error = "Agent infeasible",
        .fix = kPaddingFix,
        .source = kTokenReport,
        .repair_evidence = Evidence::unconfirmed},
       find_odd_concats,
       DfcLine::hailo8},
      {{.code = "token-edge",
        .title = "An input or output is a long sequence whose length is not a multiple of 8",
        .dfc_error = "Agent infeasible, at a layer named auto_spatial_reshape_from_...",
        .fix = kPaddingFix,
        .source = kTokenReport,
        .repair_evidence = Evidence::unconfirmed},
       [](const Survey& survey) { return find_odd_edges(survey, is_known_to_fail); },
       DfcLine::hailo8},
      {{.code = "token-edge-risk",
        .severity = Severity::warning,
        .title = "An input or output is a wide sequence whose length is not a multiple of 8",
        .dfc_error = "Agent infeasible, which is reported only for 500 tokens or more",
        .fix = kPaddingFix,
        .evidence = Evidence::unconfirmed,
        .source = kTokenReport,
        .repair_evidence = Evidence::unconfirmed},
       [](const Survey& survey) { return find_odd_edges(survey, is_untried); },
       DfcLine::hailo8},
  };
}

}  // namespace headrace::tokens
