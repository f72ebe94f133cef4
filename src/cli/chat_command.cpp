#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "cli/commands.h"
#include "cli/json.h"
#include "driver/language/assistant.h"

namespace headrace {
namespace {

constexpr std::string_view kChatHelp =
    "/lora NAME  go on with that adapter; with no name, list them\n"
    "/base       go on with no adapter\n"
    "/clear      forget the chat so far\n"
    "/quit       leave, as Ctrl-D does\n"
    "Ctrl-C stops a reply. To begin a message with a slash, type two.\n";

// While one exists, Ctrl-C does not end the program.
class InterruptCatcher {
 public:
  InterruptCatcher() {
    was_caught = 0;
    before_ = std::signal(SIGINT, [](int) { was_caught = 1; });
  }
  InterruptCatcher(const InterruptCatcher&) = delete;
  InterruptCatcher& operator=(const InterruptCatcher&) = delete;
  ~InterruptCatcher() { std::signal(SIGINT, before_); }

  inline static volatile std::sig_atomic_t was_caught = 0;

 private:
  void (*before_)(int);
};

// Of the control codes, a model may use only those that lay out text.
std::string printable_lines(std::string_view text) {
  std::string safe;
  for (size_t end = 0; (end = text.find_first_of("\n\t\r")) != std::string_view::npos;
       text.remove_prefix(end + 1))
    safe += printable(text.substr(0, end)).append(text[end] == '\r' ? 0 : 1, text[end]);
  return safe + printable(text);
}

std::string without_spaces_around(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r");
  return first == std::string_view::npos
             ? ""
             : std::string(text.substr(first, text.find_last_not_of(" \t\r") + 1 - first));
}

class ChatCommand {
 public:
  ChatCommand(const Arguments& arguments, Terminal& terminal)
      : arguments_(arguments),
        chat_(arguments.chat),
        terminal_(terminal),
        is_interactive_(!chat_.prompt && isatty(STDIN_FILENO) != 0),
        assistant_(arguments.model, arguments.options, arguments.adapters, terminal),
        adapter_(arguments.adapters.empty() ? "" : arguments.adapters.front().name) {
    if (!chat_.is_raw) assistant_.chat_format().check_supported();
    clear();
  }

  void run() {
    terminal_.note("on-cpu",
                   cat(printable(assistant_.facts().name), " runs on this CPU (", assistant_.engine(),
                       "), not on an NPU"),
                   is_interactive_ ? "/help lists the commands, and Ctrl-D leaves" : "");
    if (chat_.prompt) return answer(*chat_.prompt == "-" ? read_all_input() : *chat_.prompt);
    for (std::string line; !has_quit_ && has_reader() && read_line(line);) {
      try {
        take(line);
      } catch (const Error& error) {
        if (!is_interactive_) throw;
        terminal_.report(error.diagnostic());
      }
    }
  }

 private:
  static bool has_reader() { return std::ferror(stdout) == 0; }

  bool read_line(std::string& line) const {
    if (is_interactive_) std::cerr << printable(adapter_) << "> ";
    const bool has_line = static_cast<bool>(std::getline(std::cin, line));
    if (is_interactive_ && !has_line) std::cerr << "\n";
    if (line.ends_with('\r')) line.pop_back();
    return has_line;
  }

  void take(const std::string& line) {
    if (without_spaces_around(line).empty()) return;
    if (line.starts_with("//")) return answer(line.substr(1));
    if (!line.starts_with('/')) return answer(line);
    const std::string command = line.substr(0, line.find_first_of(" \t"));
    const std::string rest = without_spaces_around(line.substr(command.size()));
    if (command == "/lora") {
      rest.empty() ? list_adapters() : switch_to(rest);
    } else if (command == "/base" && rest.empty()) {
      switch_to("");
    } else if (command == "/clear" && rest.empty()) {
      clear();
    } else if (command == "/quit" && rest.empty()) {
      has_quit_ = true;
    } else if (command == "/help" && rest.empty()) {
      std::cerr << kChatHelp;
    } else {
      throw Error("usage", cat("there is no command ", ticked(line)),
                  "/help lists them; to begin a message with a slash, type two");
    }
  }

  void list_adapters() const {
    const std::vector<std::string> names = assistant_.adapters();
    if (names.empty()) std::cerr << "No adapter is loaded: start with --lora.\n";
    for (const std::string& name : names)
      std::cerr << (name == adapter_ ? "* " : "  ") << printable(name) << "\n";
  }

  void switch_to(const std::string& adapter) {
    assistant_.check_adapter(adapter);
    adapter_ = adapter;
  }

  void clear() {
    messages_.clear();
    if (chat_.system) messages_.push_back({"system", *chat_.system});
  }

  // A message that is refused leaves the chat as it was.
  void answer(const std::string& text) {
    Request request = {
        .adapter = adapter_, .generation = chat_.generation, .may_reason = !chat_.skips_reasoning};
    if (chat_.is_raw) {
      request.raw_prompt = text;
      return show_summary(generate(request));
    }
    request.messages = messages_;
    request.messages.push_back({"user", text});
    const int64_t dropped = make_room(request);
    assistant_.check(request);
    if (dropped > 0) {
      terminal_.note("context-full", cat("the context is full, so the model forgets the oldest ",
                                         count_of(dropped, "message")));
    }
    const Reply reply = generate(request);
    messages_ = std::move(request.messages);
    messages_.push_back({"assistant", reply.text});
    show_summary(reply);
  }

  // What is left must all be read again, so enough goes to make that rare.
  int64_t make_room(Request& request) const {
    const int64_t context = assistant_.facts().context_length;
    const int64_t dropped =
        assistant_.make_room(request, std::min(chat_.generation.max_tokens.value_or(context), context / 4));
    return dropped == 0 ? 0 : dropped + assistant_.make_room(request, context / 2);
  }

  Reply generate(const Request& request) {
    std::optional<InterruptCatcher> catcher;
    if (is_interactive_) catcher.emplace();
    return assistant_.generate(request, [&](std::string_view piece) {
      if (!arguments_.json) print(printable_lines(piece));
      return InterruptCatcher::was_caught == 0 && has_reader();
    });
  }

  void show_summary(const Reply& reply) {
    if (arguments_.json) {
      const Document json = {{"text", reply.text},
                             {"finish_reason", to_string(reply.reason)},
                             {"adapter", adapter_.empty() ? Document() : Document(adapter_)},
                             {"prompt_tokens", reply.prompt_tokens},
                             {"cached_tokens", reply.cached_tokens},
                             {"new_tokens", reply.new_tokens},
                             {"prompt_seconds", reply.prompt_seconds},
                             {"generation_seconds", reply.generation_seconds}};
      print(json_on_one_line(json));
    }
    print("\n");
    if (reply.reason == FinishReason::length && reply.new_tokens != chat_.generation.max_tokens) {
      terminal_.note("context-full",
                     cat("the reply was cut off at the end of the context, which holds ",
                         assistant_.facts().context_length, " tokens"),
                     "for longer ones, compile with a larger --context-length");
    }
    if (terminal_.verbosity() == Verbosity::verbose) {
      std::cerr << fmt::format(
          "prompt: {} tokens, {} of them cached, in {:.2f} s; reply: {} tokens in {:.2f} s\n",
          reply.prompt_tokens, reply.cached_tokens, reply.prompt_seconds, reply.new_tokens,
          reply.generation_seconds);
    }
  }

  const Arguments& arguments_;
  const ChatArguments& chat_;
  Terminal& terminal_;
  bool is_interactive_;
  Assistant assistant_;
  std::string adapter_;
  std::vector<Message> messages_;
  bool has_quit_ = false;
};

}  // namespace

void chat_command(const Arguments& arguments, Terminal& terminal) {
  if (arguments.chat.is_raw && (arguments.chat.system || arguments.chat.skips_reasoning)) {
    throw Error("usage",
                cat("--raw uses no chat format, so ", arguments.chat.system ? "--system" : "--no-think",
                    " would have no effect"),
                "leave one of them out");
  }
  check_generation_options(arguments.chat.generation);
  ChatCommand(arguments, terminal).run();
}

}  // namespace headrace
