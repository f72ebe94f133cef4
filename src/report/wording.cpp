#include "report/wording.h"

#include <fmt/format.h>

namespace headrace {

std::string error_sentence(const Profile& profile) {
  if (!profile.error) return "The error of these estimates has not been measured for this target.";
  return fmt::format(
      "Against published frame rates, like-DFC estimates are off by {:.0f}% (median) and {:.0f}% (90th "
      "percentile).",
      100 * profile.error->median, 100 * profile.error->p90);
}

std::string caveat_sentences() {
  return "Our mapping does not prove that DFC will find one. Host layers are not timed.";
}

}  // namespace headrace
