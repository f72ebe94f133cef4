#include "server/guard.h"

#include <algorithm>

#include "base/error.h"
#include "server/listener.h"

namespace headrace {
namespace {

// Takes a host with an optional port, in lower case.
bool names_loopback(std::string host) {
  const size_t colon = host.find_last_not_of("0123456789");
  if (colon != std::string::npos && host[colon] == ':') host.resize(colon);
  if (host.starts_with('[') && host.ends_with(']'))
    return is_loopback_address(host.substr(1, host.size() - 2));
  return host == "localhost" || is_loopback_address(host);
}

// Its time tells nothing of how much of a guess was right.
bool is_same_secret(std::string_view guess, std::string_view secret) {
  size_t difference = guess.size() ^ secret.size();
  for (size_t index = 0; index < guess.size(); ++index)
    difference |= static_cast<unsigned char>(guess[index] ^ secret[index % secret.size()]);
  return difference == 0;
}

std::string bearer_token(const HttpRequest& request) {
  const std::string value = request.header("authorization").value_or("");
  const size_t start = value.find_first_not_of(' ', value.find(' '));
  return start != std::string::npos && lower_case(value).starts_with("bearer ") ? value.substr(start) : "";
}

}  // namespace

Guard::Guard(bool is_loopback, std::optional<std::string> api_key)
    : is_loopback_(is_loopback), api_key_(std::move(api_key)) {
  // Some versions of the library decode `%41` in a header, and some do not.
  const auto travels = [](unsigned char letter) { return letter > ' ' && letter <= '~' && letter != '%'; };
  if (api_key_ && (api_key_->empty() || !std::ranges::all_of(*api_key_, travels))) {
    throw Error("usage", "the API key must be printable ASCII, with no space or `%`, and not empty",
                "check --api-key and HEADRACE_API_KEY; `openssl rand -hex 16` makes a key");
  }
}

bool Guard::allows_origin(const std::string& origin) const {
  if (!is_loopback_ && api_key_) return true;
  const std::string url = lower_case(origin);
  return (url.starts_with("http://") || url.starts_with("https://")) &&
         names_loopback(url.substr(url.find("//") + 2));
}

void Guard::check(const HttpRequest& request) const {
  if (const auto host = request.header("host"); host && is_loopback_ && !names_loopback(lower_case(*host))) {
    throw Refusal(403, cat("the Host ", excerpt(*host),
                           " is refused: call the server as localhost, or start it with --host"));
  }
  if (const auto origin = request.header("origin"); origin && !allows_origin(*origin)) {
    throw Refusal(403, cat("the Origin ", excerpt(*origin),
                           " is refused: pages that are not on localhost need both --host and --api-key"));
  }
  if (api_key_ && request.method != "OPTIONS" && !is_same_secret(bearer_token(request), *api_key_)) {
    throw Refusal(401, "the API key is missing or wrong: send `Authorization: Bearer KEY`",
                  "invalid_api_key");
  }
}

void Guard::share(const HttpRequest& request, HttpResponse& response) const {
  const std::optional<std::string> origin = request.header("origin");
  if (!origin || !allows_origin(*origin)) return;
  response.headers["Access-Control-Allow-Origin"] = printable(*origin);
  response.headers["Vary"] = "Origin";
  if (const auto wanted = request.header("access-control-request-headers"))
    response.headers["Access-Control-Allow-Headers"] = printable(*wanted);
}

}  // namespace headrace
