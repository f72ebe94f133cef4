#include "base/file.h"
#include "cli/commands.h"
#include "driver/open.h"
#include "report/profile_report.h"

namespace headrace {

void profile_command(const Arguments& arguments, Terminal& terminal) {
  const std::string& page = arguments.output;
  if (!page.empty()) check_output_path(page, {arguments.model.path, arguments.options.target.value_or("")});
  const Profile result = profile(arguments.model, arguments.options, terminal);
  if (!page.empty()) write_file(page, profile_page(result));
  if (arguments.json) return print(profile_json(result) + "\n");
  print(profile_text(result));
  if (!page.empty()) print(cat("\nWrote ", printable(page), "\n"));
}

}  // namespace headrace
