#include "cli/commands.h"
#include "cli/json.h"
#include "driver/export.h"
#include "driver/preprocessing.h"

namespace headrace {

void export_command(const Arguments& arguments, Terminal& terminal) {
  const auto format = parse_choice<ExportFormat>("--to", arguments.format);
  const Program program =
      export_model(arguments.model, arguments.options, format, arguments.output, terminal);
  if (arguments.json) {
    Document json = program_json(program);
    json["output"] = arguments.output;
    return print_json(json);
  }
  print(cat("Exported ", printable(program.name), " to ", printable(arguments.output), "\n"));
  if (program.preprocessing)
    print(cat("It takes arrays, so prepare images for it: ", *program.preprocessing, ".\n"));
}

}  // namespace headrace
