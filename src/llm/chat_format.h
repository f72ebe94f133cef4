// The messages of a chat as the prompt that a model was trained on: docs/text.md.
#pragma once

#include <string>

#include "llm/tokenizer.h"

namespace headrace {

struct Message {
  std::string role;  // "system", "user" or "assistant"
  std::string content;
};

struct ChatStyle;

// It never changes, so any number of threads may use it. Copies are cheap, and it outlives its program.
class ChatFormat {
 public:
  // A model with no supported template has one too, which refuses to make prompts.
  // Throws Error `program-invalid`.
  explicit ChatFormat(const Program& program);

  // "ChatML" or "Llama 3". Empty if there is no supported template.
  std::string_view name() const;
  // Throws Error `chat-template` if there is no supported template.
  void check_supported() const;

  // The whole prompt, from any begin token to the opening of the assistant's turn. Special tokens in a
  // message stay text. Throws as check_supported does, and Error `usage` for no messages, an unknown role, or
  // reasoning that cannot be turned off.
  std::vector<Token> prompt(std::span<const Message> messages, const Tokenizer& tokenizer,
                            bool may_reason = true) const;

 private:
  std::shared_ptr<const ChatStyle> style_;
};

}  // namespace headrace
