#include "server/service.h"

#include <algorithm>

namespace headrace {
namespace {

std::string with_tag(const std::string& name) {
  return name.find(':') == std::string::npos ? name + ":latest" : name;
}

bool is_same_model(const std::string& one, const std::string& other) {
  return lower_case(with_tag(one)) == lower_case(with_tag(other));
}

bool is_awaited(const Connection& connection) {
  return !connection.is_stopping() && !connection.is_abandoned();
}

// A client that has closed only its sending half can still read this.
Refusal interruption(const Connection& connection) {
  return connection.is_stopping()
             ? shutting_down()
             : Refusal(400, "the client closed its end of the connection before the reply");
}

}  // namespace

Service::Service(Assistant& assistant, Reporter& reporter, bool logs_requests)
    : assistant_(assistant), reporter_(reporter), logs_requests_(logs_requests) {
  models_.push_back({with_tag(facts().name), ""});
  for (const std::string& adapter : assistant.adapters()) {
    if (std::ranges::any_of(models_,
                            [&](const ServedModel& other) { return is_same_model(other.name, adapter); })) {
      throw Error("usage", cat("two models would have the name ", ticked(with_tag(adapter))),
                  "give the adapter another with --lora NAME=DIR");
    }
    models_.push_back({with_tag(adapter), adapter});
  }
}

std::vector<std::string> Service::model_names() const {
  std::vector<std::string> names;
  names.reserve(models_.size());
  for (const ServedModel& served : models_) names.push_back(served.name);
  return names;
}

const ServedModel& Service::model(const std::string& name) const {
  for (const ServedModel& served : models_) {
    if (is_same_model(served.name, name)) return served;
  }
  throw Refusal(404, cat("model ", excerpt(name), " not found; this server has ", join(model_names())),
                "model_not_found", "model");
}

Reply Service::generate(const HttpRequest& http, const Request& request, SendText send) {
  Reply reply = assistant_.generate(request, [&](std::string_view text) {
    if (send && !text.empty()) send(text);
    return is_awaited(http.connection);
  });
  log(http, cat(reply.reason, " after ", count_of(reply.new_tokens, "token"), ", with ", reply.prompt_tokens,
                " in the prompt"));
  if (reply.reason == FinishReason::cancelled) throw interruption(http.connection);
  return reply;
}

HttpResponse Service::answer(const HttpRequest& http, const Request& request, bool streams,
                             const std::shared_ptr<const ReplyFormat>& format) {
  // The place comes first, since to check a long prompt is work as well.
  const auto place = std::make_shared<RequestQueue::Place>(queue_);
  assistant_.check(request);
  log(http, "queued");
  if (!place->wait([&] { return is_awaited(http.connection); })) throw interruption(http.connection);
  if (!streams) return format->whole(generate(http, request, {}));

  const auto stream = [this, &http, request, format, place](SendText send) {
    try {
      send(format->opening());
      send(
          format->ending(generate(http, request, [&](std::string_view text) { send(format->piece(text)); })));
    } catch (const std::exception&) {
      send(format->failure(current_refusal()));
    }
  };
  return {
      .content_type = format->stream_type(), .stream = stream, .headers = {{"Cache-Control", "no-cache"}}};
}

Refusal Service::current_refusal() {
  const auto out_of_memory = [&] {
    report({Severity::error, "out-of-memory", "there is not enough memory for a request"});
    return Refusal(503, "the server is out of memory");
  };
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const Error& error) {
    if (error.code() == "out-of-memory") return out_of_memory();
    const Diagnostic& diagnostic = error.diagnostic();
    return {400, cat(diagnostic.message, diagnostic.help.empty() ? "" : "; ", diagnostic.help),
            error.code() == "context-length" ? "context_length_exceeded" : ""};
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::exception& bug) {
    const std::string message = cat("a bug in headrace, ", printable(bug.what()));
    report({Severity::error, "internal", message, {}, "please report it, with the request and the model"});
    return {500, message};
  }
}

void Service::log(const HttpRequest& http, std::string_view outcome) {
  if (logs_requests_)
    report({Severity::note, "request", cat(http.method, " ", excerpt(http.path), ": ", outcome)});
}

void Service::report(const Diagnostic& diagnostic) {
  const std::lock_guard lock(reporter_mutex_);
  reporter_.report(diagnostic);
}

}  // namespace headrace
