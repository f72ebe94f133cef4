#include "cli/commands.h"
#include "cli/json.h"
#include "driver/language/assistant.h"
#include "server/server.h"

namespace headrace {

void serve_command(const Arguments& arguments, Terminal& terminal) {
  ServerOptions options = arguments.server;
  options.logs_requests = arguments.verbosity == Verbosity::verbose;
  Server server(options);
  Assistant assistant(arguments.model, arguments.options, arguments.adapters, terminal);
  terminal.note("on-cpu", cat(printable(assistant.facts().name), " runs on this CPU (", assistant.engine(),
                              "), not on an NPU"));
  server.run(assistant, terminal, [&](const std::vector<std::string>& models) {
    if (!arguments.json) return print(cat("serving ", printable(join(models)), " at ", server.url(), "\n"));
    // On one line, so that a script knows when it has all of it.
    const Document json = {{"url", server.url()}, {"port", server.port()}, {"models", models}};
    print(json_on_one_line(json) + "\n");
  });
}

}  // namespace headrace
