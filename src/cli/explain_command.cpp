#include "cli/commands.h"
#include "report/explanation_report.h"

namespace headrace {

void explain_command(const Arguments& arguments, Terminal& terminal) {
  ExplainRequest request = {{arguments.log}};
  if (arguments.log == "-") request.log = {"stdin", Bytes(read_all_input())};
  if (!arguments.model.path.empty()) request.model = arguments.model;
  if (!arguments.har.empty()) request.har = {arguments.har};
  const Explanation explanation = explain(request, arguments.options, terminal);
  print(arguments.json ? explanation_json(explanation) : explanation_text(explanation));
}

}  // namespace headrace
