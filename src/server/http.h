// HTTP as the routes see it, with nothing of the library that speaks it.
#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>

#include "base/function_ref.h"
#include "server/connection.h"

namespace headrace {

// Why a request gets no answer. Each API puts it in a shape of its own.
struct Refusal : std::runtime_error {
  Refusal(int http_status, const std::string& message, std::string short_code = {}, std::string culprit = {})
      : std::runtime_error(message),
        status(http_status),
        code(std::move(short_code)),
        field(std::move(culprit)) {}

  int status;
  std::string code;   // OpenAI's, if it has one for this
  std::string field;  // of the request, if one is at fault
};

inline Refusal shutting_down() { return {503, "the server is shutting down"}; }

// `ticked`, and cut short if it is long: a client's text, for a message.
std::string excerpt(std::string_view text);

struct HttpRequest {
  const Connection& connection;
  std::string method;
  std::string path;                            // decoded, without the query
  std::map<std::string, std::string> headers;  // by lower-case name; repeats are joined with commas
  // To be called at most once, so a request that is refused first is never read. Throws Refusal.
  std::function<std::string()> read_body;

  std::optional<std::string> header(const std::string& name) const;
};

using SendText = FunctionRef<void(std::string_view)>;

struct HttpResponse {
  int status = 200;
  std::string content_type;
  std::string body;
  std::function<void(SendText)> stream;  // if set, it sends the body, after the headers have gone
  std::map<std::string, std::string> headers;
};

class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  virtual HttpResponse respond(const HttpRequest& request) = 0;
  // For a request that is not valid HTTP, or is over a limit. It may lack anything, even its path.
  virtual HttpResponse refuse(const HttpRequest& request, const Refusal& refusal) = 0;
};

// Reads one request and writes its reply. There is no keep-alive: a connection costs nothing beside a
// generation, an idle one would hold a thread, and an unread body cannot be taken for the next request.
void exchange_http(Connection& connection, HttpHandler& handler);

}  // namespace headrace
