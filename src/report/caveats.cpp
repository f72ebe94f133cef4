#include "report/caveats.h"

#include <fmt/format.h>

#include <algorithm>

namespace headrace {
namespace {

std::string error_sentence(const Profile& profile) {
  if (!profile.error) return "The error of these estimates has not been measured for this target.";
  return fmt::format(
      "Against published frame rates, like-DFC estimates are off by {:.0f}% (median) and {:.0f}% (90th "
      "percentile).",
      100 * profile.error->median, 100 * profile.error->p90);
}

}  // namespace

std::vector<std::string> caveats(const Profile& profile) {
  if (profile.frame_tokens > 0) {
    return {
        cat("A frame is ", profile.frame_tokens,
            " tokens of a prompt, with a full cache. Host layers are not timed."),
        "The error of these estimates has not been measured for language models.",
        "headrace runs this model on the CPU, and cannot export it for the chip: `headrace bench` times it."};
  }
  const bool is_float =
      std::ranges::all_of(profile.layers, [](const LayerInfo& layer) { return layer.precision == "float"; });
  return {error_sentence(profile), "Our mapping does not prove that DFC will find one.",
          is_float ? "Float layers are mapped as 8-bit ones, and host layers are not timed."
                   : "Host layers are not timed."};
}

}  // namespace headrace
