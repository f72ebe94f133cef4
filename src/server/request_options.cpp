#include "server/request_options.h"

#include "server/bounds.h"

namespace headrace {
namespace {

// A string, or OpenAI's list of parts.
std::string message_content(Fields& message) {
  const Json* content = message.find("content");
  if (content == nullptr || !content->is_array()) return message.text("content").value_or("");
  std::vector<std::string> texts;
  for (Fields& part : message.objects("content")) {
    if (part.required_text("type") != "text")
      throw part.refusal("type", "must be `text`: the model reads only text");
    texts.push_back(part.text("text").value_or(""));
    part.finish();
  }
  return join(texts, "\n");
}

}  // namespace

std::vector<Message> read_messages(Fields& body) {
  std::vector<Message> messages;
  for (Fields& message : body.objects("messages")) {
    std::string role = lower_case(message.required_text("role"));
    if (role == "developer") role = "system";
    if (role != "system" && role != "user" && role != "assistant")
      throw message.refusal("role", cat("must be system, user or assistant, not ", excerpt(role)));
    messages.push_back({role, message_content(message)});
    message.ignore({"name", "id", "thinking"});
    message.finish();
  }
  return messages;
}

GenerationOptions read_generation_options(Fields& fields) {
  GenerationOptions options;
  Sampling& sampling = options.sampling;
  sampling.temperature = fields.number("temperature").value_or(sampling.temperature);
  sampling.top_k = fields.integer("top_k").value_or(sampling.top_k);
  sampling.top_p = fields.number("top_p").value_or(sampling.top_p);
  sampling.repeat_penalty = fields.number("repeat_penalty").value_or(sampling.repeat_penalty);
  sampling.repeat_last_n = fields.integer("repeat_last_n").value_or(sampling.repeat_last_n);
  sampling.frequency_penalty = fields.number("frequency_penalty").value_or(sampling.frequency_penalty);
  sampling.presence_penalty = fields.number("presence_penalty").value_or(sampling.presence_penalty);
  if (const int64_t seed = fields.integer("seed").value_or(-1); seed != -1)
    sampling.seed = static_cast<uint64_t>(seed);
  options.stop = fields.texts("stop");
  if (options.stop.size() > kMaxStopStrings)
    throw fields.refusal("stop", cat("is over the limit of ", kMaxStopStrings, " strings"));
  return options;
}

}  // namespace headrace
