// Tensors as large as some that have failed to compile. No limit is known, so these are warnings.
#include <algorithm>

#include "dfc/rules/sources.h"
#include "dfc/surgery/nodes.h"
#include "dfc/tokens/rules.h"

namespace headrace::tokens {
namespace {

// The length of a channels-first tensor that is a single row, or else 0.
int64_t one_row_length(const Shape& shape) {
  return shape.rank() == 3 || (shape.rank() == 4 && shape[2] == 1) ? shape[-1] : 0;
}

// The report gives no length. The vendor's speech encoders compile with rows of 1000.
std::vector<Match> find_long_rows(const Survey& survey) {
  constexpr int64_t kLongRow = 2000;
  std::set<std::string> convolved;
  std::vector<Match> matches;
  for (const SourceNode* node : survey.chip_nodes()) {
    const int64_t length = one_row_length(shape_of(survey, node->outputs[0]));
    if (length < kLongRow) continue;
    const auto branches =
        std::ranges::count_if(node->inputs, [&](const std::string& in) { return convolved.contains(in); });
    if (node->op == "Conv" || branches > 0) convolved.insert(node->outputs[0]);
    if (branches > 1 && is_one_of(*node, {"Concat", "Mul"}))
      matches.push_back({{node}, cat("its row is ", length, " long")});
  }
  return matches;
}

std::vector<Match> find_grouped_deconvolutions(const Survey& survey) {
  std::vector<Match> matches;
  for (const SourceNode* node : survey.chip_nodes("ConvTranspose")) {
    const auto groups = attribute_or<int64_t>(*node, "group", 1);
    if (groups > 1) matches.push_back({{node}, cat("it has ", groups, " groups")});
  }
  return matches;
}

// 64x2048 compiles, and 64x4096 does not.
std::vector<Match> find_wide_rows(const Survey& survey) {
  constexpr int64_t kFailingRow = int64_t{64} * 4096;
  std::vector<Match> matches;
  for (const SourceNode* conv : survey.chip_nodes("Conv")) {
    for (const std::string& tensor : {conv->inputs[0], conv->outputs[0]}) {
      const Shape shape = shape_of(survey, tensor);
      if (shape.rank() == 4 && shape[3] * shape[1] >= kFailingRow)
        matches.push_back({{conv}, cat("a row is ", shape[3], " wide, with ", shape[1], " channels")});
    }
  }
  return matches;
}

std::vector<Match> find_large_depthwise(const Survey& survey) {
  constexpr int64_t kFailingKernel = 7;
  constexpr int64_t kFailingSide = 80;
  std::vector<Match> matches;
  for (const SourceNode* conv : survey.chip_nodes("Conv")) {
    const Shape kernel = shape_of(survey, conv->inputs[1]);
    const Shape result = shape_of(survey, conv->outputs[0]);
    if (result.rank() != 4 || kernel[1] != 1 || attribute_or<int64_t>(*conv, "group", 1) == 1) continue;
    if (std::min(kernel[2], kernel[3]) >= kFailingKernel && std::min(result[2], result[3]) >= kFailingSide)
      matches.push_back(
          {{conv}, cat("it is ", kernel[2], "x", kernel[3], " on ", result[2], "x", result[3])});
  }
  return matches;
}

// The report is of 4064x3040.
std::vector<Match> find_huge_images(const Survey& survey) {
  constexpr int64_t kFailingPixels = 12'000'000;
  std::vector<Match> matches;
  for (const SourceNode* conv : survey.chip_nodes("Conv")) {
    const Shape image = shape_of(survey, conv->inputs[0]);
    if (image.rank() == 4 && image[2] * image[3] >= kFailingPixels)
      matches.push_back({{conv}, cat("its input is ", image[2], "x", image[3])});
  }
  return matches;
}

}  // namespace

std::vector<Rule> size_risk_rules() {
  constexpr std::string_view kSeparatorReport = "a public user report on Conv-TasNet";
  return {
      {{.code = "long-row",
        .severity = Severity::warning,
        .title = "Branches that are one long row meet in a Concat or a Mul",
        .dfc_error = "Reshape is needed for layers",
        .fix = "No cure is known. Try a shorter window, or time along the height",
        .source = kSeparatorReport},
       find_long_rows},
      {{.code = "grouped-deconv",
        .severity = Severity::warning,
        .title = "A ConvTranspose has groups",
        .dfc_error = "A grouped super-deconv is not supported",
        .fix = "No cure is known. End the graph before it, and run it on the host",
        .source = kSeparatorReport},
       find_grouped_deconvolutions},
      {{.code = "wide-row",
        .severity = Severity::warning,
        .title = "A row's width times its channels is 262144 or more",
        .dfc_error = "The row is too wide",
        .fix = "Use a narrower input or fewer channels; half as much is known to compile",
        .evidence = Evidence::single_source,
        .source = kOperatorProbes},
       find_wide_rows,
       DfcLine::hailo8},
      {{.code = "large-depthwise",
        .severity = Severity::warning,
        .title = "A depthwise Conv of 7x7 or more makes a map of 80x80 or more",
        .dfc_error = "The layer's microcode is too large",
        .fix = "Divide the layer with `defuse` in the model script",
        .evidence = Evidence::single_source,
        .source = kOperatorProbes},
       find_large_depthwise,
       DfcLine::hailo8},
      {{.code = "huge-input",
        .severity = Severity::warning,
        .title = "An image has 12 megapixels or more",
        .dfc_error = "A value does not fit in its field, or Agent infeasible",
        .fix = "Set the compiler's optimization level to 0, above all with an NV12 or I420 conversion, or "
               "tile the image",
        .source = "https://community.hailo.ai/t/19842, known only through another user's report"},
       find_huge_images,
       DfcLine::hailo10},
  };
}

}  // namespace headrace::tokens
