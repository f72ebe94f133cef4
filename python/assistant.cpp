// The part of the private module that is under `headrace.Assistant`.
#include "driver/language/assistant.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "bridge.h"

namespace headrace {
namespace {

using MessagesFromPython = std::vector<std::tuple<std::string, std::string>>;

Request request_from(const nb::dict& settings) {
  Request request;
  MessagesFromPython messages;
  read_setting(settings, "messages", messages);
  for (const auto& [role, content] : messages) request.messages.push_back({role, content});
  read_setting(settings, "text", request.raw_prompt);
  read_setting(settings, "adapter", request.adapter);
  read_setting(settings, "think", request.may_reason);
  read_setting(settings, "stop", request.generation.stop);
  read_setting(settings, "max_tokens", request.generation.max_tokens);
  Sampling& sampling = request.generation.sampling;
  read_setting(settings, "temperature", sampling.temperature);
  read_setting(settings, "top_k", sampling.top_k);
  read_setting(settings, "top_p", sampling.top_p);
  read_setting(settings, "repeat_penalty", sampling.repeat_penalty);
  read_setting(settings, "repeat_last_n", sampling.repeat_last_n);
  read_setting(settings, "frequency_penalty", sampling.frequency_penalty);
  read_setting(settings, "presence_penalty", sampling.presence_penalty);
  read_setting(settings, "seed", sampling.seed);
  return request;
}

auto reply_to_python(const Reply& reply) {
  return std::tuple(reply.text, std::string(to_string(reply.reason)), reply.prompt_tokens,
                    reply.cached_tokens, reply.new_tokens, reply.prompt_seconds, reply.generation_seconds);
}

auto generate_reply(Assistant& self, const nb::dict& settings) {
  const Request request = request_from(settings);
  return reply_to_python(
      without_gil([&] { return self.generate(request, [](std::string_view) { return heed_signals(); }); }));
}

std::optional<std::string> next_piece(Assistant& self, Assistant::Stream& stream) {
  if (stream.generation.is_over()) return std::nullopt;
  return without_gil([&] { return self.advance(stream, [] { return heed_signals(); }); });
}

nb::bytes add_adapter(Assistant& self, const nb::bytes& folder, const std::optional<std::string>& name,
                      nb::handle listener) {
  const AdapterSource adapter =
      name ? AdapterSource{*name, from_bytes(folder)} : adapter_in(from_bytes(folder));
  PythonReporter reporter(listener);
  without_gil([&] { self.load_adapter(adapter, reporter); });
  return to_bytes(adapter.name);
}

auto logits_of(Assistant& self, const nb::dict& settings) {
  std::vector<Token> tokens;
  std::string adapter;
  read_setting(settings, "tokens", tokens);
  read_setting(settings, "adapter", adapter);
  return to_arrays({{"logits", without_gil([&] { return self.logits(tokens, adapter); })}});
}

}  // namespace

void define_assistant(nb::module_& module) {
  using nb::arg;
  [[maybe_unused]] const nb::class_<Assistant::Stream> stream(module, "Stream");
  nb::class_<Assistant>(module, "Assistant")
      .def("context_length", [](const Assistant& self) { return self.facts().context_length; })
      .def("adapters",
           [](const Assistant& self) {
             std::vector<nb::bytes> names;
             for (const std::string& name : self.adapters()) names.push_back(to_bytes(name));
             return names;
           })
      .def("load_adapter", add_adapter, arg("folder"), arg("name").none(), arg("listener"))
      .def("generate", generate_reply)
      .def("begin",
           [](const Assistant& self, const nb::dict& settings) {
             const Request request = request_from(settings);
             return without_gil([&] { return self.begin(request); });
           })
      .def("advance", next_piece)
      .def("encode",
           [](const Assistant& self, const nb::dict& settings) {
             const Request request = request_from(settings);
             return without_gil([&] { return self.prompt_of(request); });
           })
      .def("logits", logits_of);
}

}  // namespace headrace
